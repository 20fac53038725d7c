package webdb

import (
	"crypto/rand"
	"encoding/hex"
	"strconv"
	"strings"
	"sync"
	"syscall/js"
	"time"

	"github.com/satchel/satchel/internal/base/jsbridge"
)

// What a tab tells the others about itself is in the names of the Web Locks that it holds, so
// the browser takes it back however the tab ends.

const (
	usesPrefix = "uses/" // then the tab's ID, a "/" and a mark for each object
	roomPrefix = "room/" // then the tab's ID, a "/" and a number of bytes
	runPrefix  = "run/"  // then the run's name, a "/" and an ID

	// markSize is how much of a digest marks it. Two objects with one mark only protect each other.
	markSize = 6

	// sayDelay spares a tab that is alone a lock for each file that it opens for a moment, which
	// would cost as much as reading a small one.
	sayDelay = 500 * time.Millisecond
)

// Use tells other tabs that these objects are in use, until release is called. Neither waits.
func (db *DB) Use(digests [][32]byte) (release func()) {
	var marks []byte
	for _, d := range digests {
		marks = hex.AppendEncode(marks, d[:markSize])
	}
	return db.say(usesPrefix, string(marks))
}

// UsedByOthers reads which objects other tabs are using now.
func (db *DB) UsedByOthers() (isUsed func(digest [32]byte) bool) {
	used := map[[markSize]byte]bool{}
	for _, text := range db.saidByOthers(usesPrefix) {
		for marks, _ := hex.DecodeString(text); len(marks) >= markSize; marks = marks[markSize:] {
			used[[markSize]byte(marks)] = true
		}
	}
	return func(digest [32]byte) bool { return used[[markSize]byte(digest[:])] }
}

// Reserve tells other tabs that this one is about to add that many bytes, until what it has
// written before release is stored.
func (db *DB) Reserve(bytes int64) (release func()) {
	end := db.say(roomPrefix, strconv.FormatInt(bytes, 10))
	return func() { db.locker.AfterCommit(end) }
}

// ReservedByOthers reads how many bytes other tabs have reserved now.
func (db *DB) ReservedByOthers() (sum int64) {
	for _, text := range db.saidByOthers(roomPrefix) {
		bytes, _ := strconv.ParseInt(text, 10, 64)
		sum += bytes
	}
	return sum
}

// say shows other tabs a text until release is called.
func (db *DB) say(prefix, text string) (release func()) {
	lock := sync.OnceValue(func() func() {
		release, _ := db.lock(prefix+db.tab+"/"+text, map[string]any{"mode": "shared"})
		return release
	})
	if !db.locker.Alone() {
		return lock()
	}
	timer := time.AfterFunc(sayDelay, func() { lock() })
	return func() {
		if !timer.Stop() {
			lock()()
		}
	}
}

func (db *DB) saidByOthers(prefix string) (texts []string) {
	for _, name := range db.lockNames(prefix) {
		if tab, text, _ := strings.Cut(name, "/"); tab != db.tab {
			texts = append(texts, text)
		}
	}
	return texts
}

// lockNames returns what follows prefix in the names of the locks that any tab holds.
func (db *DB) lockNames(prefix string) (names []string) {
	if !locks.Truthy() {
		return nil
	}
	state, err := jsbridge.AwaitCall(locks, "query")
	if err != nil {
		return nil
	}
	held := state.Get("held")
	for i := range held.Length() {
		if rest, ok := strings.CutPrefix(held.Index(i).Get("name").String(), db.name+"/"+prefix); ok {
			names = append(names, rest)
		}
	}
	return names
}

// A run's note is in localStorage, which unlike the database is written at once. It has the name of
// a lock that the run holds. A lock takes a moment to end, so a run that gives up also says so.
const runGivenUp = "dead"

// BeginRun writes the note of a run. It returns what ends the run, once, or nil if it fails.
func (db *DB) BeginRun(name string) (end func(clean bool)) {
	notes := jsbridge.Property("localStorage")
	if !notes.Truthy() {
		return nil
	}
	name = runPrefix + name + "/" + rand.Text()
	key := db.name + "/" + name
	release, _ := db.lock(name, map[string]any{})
	write := func(text string) error { return jsbridge.Try(func() { notes.Call("setItem", key, text) }) }
	if write(db.tab) != nil {
		release()
		return nil
	}
	return func(clean bool) {
		defer release()
		if clean {
			notes.Call("removeItem", key)
		} else {
			_ = write(runGivenUp) // if not, the end of the lock shows it
		}
	}
}

// TakeDeadRuns counts and removes the notes of dead runs. Without Web Locks, those of other tabs
// all count.
func (db *DB) TakeDeadRuns(name string) (dead int) {
	notes := jsbridge.Property("localStorage")
	if !notes.Truthy() {
		return 0
	}
	keys := js.Global().Get("Object").Call("keys", notes)
	for i := range keys.Length() {
		key := keys.Index(i).String()
		if !strings.HasPrefix(key, db.name+"/"+runPrefix+name+"/") {
			continue
		}
		if note := notes.Call("getItem", key).String(); note == db.tab || note != runGivenUp && db.isHeld(key[len(db.name)+1:]) {
			continue
		}
		if notes.Call("getItem", key).Truthy() { // the run may have ended well meanwhile
			notes.Call("removeItem", key)
			dead++
		}
	}
	return dead
}

func (db *DB) isHeld(name string) bool { return len(db.lockNames(name)) > 0 }
