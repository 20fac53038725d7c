package webdb

import (
	"crypto/rand"
	"errors"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"syscall/js"
	"time"

	"github.com/satchel/satchel/internal/base/jsbridge"
)

// A Table is a set of rows.
type Table byte

// The tables. Their numbers are stored. Package cache fills them as follows, with numbers of
// 8 bytes, little-endian:
//
//	Objects  by digest: the content's ID, the size and the time of writing
//	Uses     by digest: the time of last use
//	Drafts   by key and content ID: the size and the note
//	Records  by name: the record
const (
	Objects Table = iota
	Uses
	Drafts
	Records
	tableCount
)

type tables [tableCount]map[string]string

func newTables() (t tables) {
	for i := range t {
		t[i] = map[string]string{}
	}
	return t
}

func (t tables) set(name rowName, value string) {
	if value == "" {
		delete(t[name.table], name.key)
	} else {
		t[name.table][name.key] = value
	}
}

type rowName struct {
	table Table
	key   string
}

// A DB is safe for concurrent use. Only the methods that return an error can
// wait for the browser.
type DB struct {
	name    string
	tab     string   // names this DB among those of the same name
	channel js.Value // a BroadcastChannel, or undefined
	unhook  []func()
	locker  *locker

	outside, losses atomic.Int64
	updating        sync.Mutex // held from ClaimRecords to its release, and taken before io

	// io is held across commits and replays. It guards journal, and is taken before mu.
	io      sync.Mutex
	journal journalState

	// mu guards the fields below. It is never held while waiting for the browser.
	mu     sync.Mutex
	closed bool
	conn   *connection
	epoch  int
	rows   tables
	damage int // journal entries found damaged and not yet reported
	claims map[ID]*claim
	pending
}

// Open opens or creates a database, and reads its rows. leaving is called, and must
// not block, when the page is hidden and so may never run again.
func Open(name string, leaving func()) (*DB, error) {
	db := &DB{name: name, tab: rand.Text(), rows: newTables(), claims: map[ID]*claim{}}
	db.dirty, db.pieces = map[rowName]uint64{}, map[ID]map[int64]*piece{}

	db.io.Lock()
	defer db.io.Unlock()
	// Listening comes first, so that no commit falls between reading and listening.
	if class := jsbridge.Property("BroadcastChannel"); class.Truthy() && jsbridge.Try(func() { db.channel = class.New(name) }) == nil {
		db.listen(db.channel, db.refreshSoon, "message")
	}
	if err := db.catchUp(); err != nil {
		db.release()
		return nil, err
	}
	db.locker = newLocker(db)
	if document := jsbridge.Property("document"); document.Truthy() {
		hidden := func() {
			leaving()
			go db.commitNow()
		}
		db.listen(document, hidden, "visibilitychange")
		db.listen(js.Global(), hidden, "pagehide")
	}
	return db, nil
}

func (db *DB) listen(target js.Value, f func(), event string) {
	db.unhook = append(db.unhook, jsbridge.Listen(target, func(js.Value) { f() }, event))
}

// Get returns a row's value, or "".
func (db *DB) Get(t Table, key string) string {
	db.mu.Lock()
	defer db.mu.Unlock()
	return db.rows[t][key]
}

// Rows returns a copy of a table.
func (db *DB) Rows(t Table) map[string]string {
	db.mu.Lock()
	defer db.mu.Unlock()
	return maps.Clone(db.rows[t])
}

// Keys returns those of a table that start with prefix, in no order.
func (db *DB) Keys(t Table, prefix string) (keys []string) {
	db.mu.Lock()
	defer db.mu.Unlock()
	for key := range db.rows[t] {
		if strings.HasPrefix(key, prefix) {
			keys = append(keys, key)
		}
	}
	return keys
}

// Set replaces a row, or with an empty value deletes it.
func (db *DB) Set(t Table, key, value string) {
	db.mu.Lock()
	defer db.mu.Unlock()
	name := rowName{t, key}
	db.rows.set(name, value)
	db.changes++
	db.dirty[name] = db.changes
	if t == Uses {
		db.commitIn(useDelay)
	} else {
		db.queue(0, len(value))
	}
}

// Epoch changes when the connection has been lost, and with it perhaps every piece.
func (db *DB) Epoch() int {
	db.mu.Lock()
	defer db.mu.Unlock()
	return db.epoch
}

// OutsideCommits returns a number that changes when another tab commits.
func (db *DB) OutsideCommits() int64 { return db.outside.Load() }

// Losses returns a number that changes when rows or pieces may have been lost.
func (db *DB) Losses() int64 { return db.losses.Load() }

// Damage returns how many journal entries were skipped since it was last called.
func (db *DB) Damage() int {
	db.mu.Lock()
	defer db.mu.Unlock()
	n := db.damage
	db.damage = 0
	return n
}

var errClosed = errors.New("the database is closed")

// exclusively runs f under io, unless the database is closed.
func (db *DB) exclusively(f func() error) error {
	db.io.Lock()
	defer db.io.Unlock()
	db.mu.Lock()
	closed := db.closed
	db.mu.Unlock()
	if closed {
		return errClosed
	}
	return f()
}

// Refresh reads what other tabs have committed.
func (db *DB) Refresh() error { return db.exclusively(db.catchUp) }

func (db *DB) refreshSoon() {
	go func() { _ = db.Refresh() }() // the next commit reports what is wrong
}

// Close syncs, and closes the database.
func (db *DB) Close() error {
	return db.exclusively(func() error {
		defer db.release()
		return db.commit(true)
	})
}

func (db *DB) release() {
	db.mu.Lock()
	defer db.mu.Unlock()
	db.closed = true
	for _, unhook := range db.unhook {
		unhook()
	}
	if db.channel.Truthy() {
		db.channel.Call("close")
	}
	if db.conn != nil {
		db.conn.close()
	}
	for _, c := range db.claims {
		c.release()
	}
	if db.timer != nil {
		db.timer.Stop()
	}
	db.due = time.Time{}
}
