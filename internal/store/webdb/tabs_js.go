package webdb

import (
	"crypto/rand"
	"encoding/hex"
	"strings"
	"syscall/js"

	"github.com/satchel/satchel/internal/base/jsbridge"
)

// What a tab tells the others about itself is in the names of the Web Locks that it holds, so
// the browser takes it back however the tab ends.

const (
	usesPrefix = "uses/" // then the tab's ID, a "/" and a mark for each object
	runPrefix  = "run/"  // then the run's name, a "/" and an ID

	// markSize is how much of a digest marks it. Two objects with one mark only protect each other.
	markSize = 6
)

// Use tells other tabs that these objects are in use, until release is called. Neither waits.
func (db *DB) Use(digests [][32]byte) (release func()) {
	name := []byte(usesPrefix + db.tab + "/")
	for _, d := range digests {
		name = hex.AppendEncode(name, d[:markSize])
	}
	release, _ = db.lock(string(name), map[string]any{"mode": "shared"})
	return release
}

// UsedByOthers reads which objects other tabs are using now.
func (db *DB) UsedByOthers() (isUsed func(digest [32]byte) bool) {
	used := map[[markSize]byte]bool{}
	for _, name := range db.lockNames(usesPrefix) {
		if tab, text, _ := strings.Cut(name, "/"); tab != db.tab {
			for marks, _ := hex.DecodeString(text); len(marks) >= markSize; marks = marks[markSize:] {
				used[[markSize]byte(marks)] = true
			}
		}
	}
	return func(digest [32]byte) bool { return used[[markSize]byte(digest[:])] }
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
