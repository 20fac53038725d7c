package webdb

import (
	"encoding/binary"
	"maps"
	"syscall/js"

	"github.com/cespare/xxhash/v2"

	"github.com/satchel/satchel/internal/base/jsbridge"
	"github.com/satchel/satchel/internal/base/pace"
)

// An entry is its kind, then rows, then an xxhash of both. A row is its table, its
// key and its value, the last two after a 4-byte length each.
const (
	changeEntry   = 0 // applies to what came before
	snapshotEntry = 1 // replaces what came before
)

const (
	// The journal is compacted when it has this many entries, or has outgrown its
	// snapshot twice over and by this many bytes.
	maxEntries = 128
	slackBytes = 1 << 20

	rowsPerSlice = 1024
	sumSize      = 8
)

var le = binary.LittleEndian

type journalState struct {
	seen                    float64 // the key of the last entry that the rows reflect
	entries, bytes, compact int     // compact is the size of the snapshot
	damaged                 bool
}

func (j *journalState) count(kind byte, size int) {
	if kind == snapshotEntry {
		*j = journalState{seen: j.seen, compact: size}
	}
	j.entries++
	j.bytes += size
}

func appendRow(entry []byte, name rowName, value string) []byte {
	entry = append(le.AppendUint32(append(entry, byte(name.table)), uint32(len(name.key))), name.key...)
	return append(le.AppendUint32(entry, uint32(len(value))), value...)
}

func seal(entry []byte) js.Value { return jsbridge.Bytes(le.AppendUint64(entry, xxhash.Sum64(entry))) }

// unseal returns a stored entry without its checksum, or nil if it is damaged.
func unseal(stored js.Value) []byte {
	if !stored.InstanceOf(jsbridge.Uint8Array) || stored.Length() <= sumSize {
		return nil
	}
	entry := make([]byte, stored.Length())
	js.CopyBytesToGo(entry, stored)
	jsbridge.Free(stored)
	end := len(entry) - sumSize
	if le.Uint64(entry[end:]) != xxhash.Sum64(entry[:end]) {
		return nil
	}
	return entry[:end]
}

func cutField(b []byte) (field string, rest []byte, ok bool) {
	if len(b) < 4 || uint64(le.Uint32(b)) > uint64(len(b)-4) {
		return "", nil, false
	}
	end := 4 + int(le.Uint32(b))
	return string(b[4:end]), b[end:], true
}

func eachRow(entry []byte, f func(rowName, string)) {
	for n, rest := 1, entry[1:]; len(rest) > 0; n++ {
		table := Table(rest[0])
		key, after, _ := cutField(rest[1:])
		value, after, ok := cutField(after)
		if !ok || table >= tableCount {
			return
		}
		f(rowName{table, key}, value)
		rest = after
		if n%rowsPerSlice == 0 {
			pace.Yield()
		}
	}
}

// reconnect makes sure of a connection. A new one starts from no rows but the
// unsaved ones, because the database may be a new one too.
func (db *DB) reconnect() error {
	if db.conn != nil && !db.conn.lost.Load() {
		return nil
	}
	conn, err := connect(db.name, db.refreshSoon)
	if err != nil {
		return err
	}
	if db.conn != nil {
		db.losses.Add(1)
	}
	defer db.outside.Add(1)
	db.journal = journalState{}
	db.mu.Lock()
	db.conn = conn
	db.epoch++
	db.mu.Unlock()
	db.replaceRows(newTables())
	return nil
}

// catchUp replays the entries that this tab has not seen.
func (db *DB) catchUp() error {
	if err := db.reconnect(); err != nil {
		return err
	}
	var keys, entries js.Value
	// A transaction of its own for each would let a compaction come between them.
	err := jsbridge.Try(func() {
		journal := db.conn.db.Call("transaction", journalStore).Call("objectStore", journalStore)
		unseen := keyRange("bound", db.journal.seen, js.Global().Get("Infinity"), true)
		keys, entries = journal.Call("getAllKeys", unseen), journal.Call("getAll", unseen)
	})
	if err != nil {
		db.conn.close() // so that the next try starts afresh
		return err
	}
	keysDone, entriesDone := outcome(keys, "onsuccess", "onerror"), outcome(entries, "onsuccess", "onerror")
	if err := <-keysDone; err != nil {
		return err
	}
	if err := <-entriesDone; err != nil {
		return db.replaySingly(keys.Get("result"))
	}
	db.replay(keys.Get("result"), entries.Get("result"))
	return nil
}

// replaySingly is for when an entry cannot be read at all, which fails a read of many.
// A browser keeps a long value in a file of its own, and that can go missing.
func (db *DB) replaySingly(keys js.Value) error {
	array := js.Global().Get("Array")
	for i := range keys.Length() {
		entry, err := db.conn.read(journalStore, "get", keys.Index(i))()
		switch {
		case err != nil && db.conn.lost.Load():
			return err
		case err == nil && entry.IsUndefined(): // a later snapshot has replaced it
			return db.catchUp()
		}
		db.replay(array.Call("of", keys.Index(i)), array.Call("of", entry))
	}
	return nil
}

// replay leaves alone the rows that have unsaved changes: those will come later in
// the journal, and win.
func (db *DB) replay(keys, entries js.Value) {
	for i := range keys.Length() {
		db.journal.seen = keys.Index(i).Float()
		entry := unseal(entries.Index(i))
		switch {
		case entry == nil:
			db.journal.damaged = true
			db.losses.Add(1)
			db.mu.Lock()
			db.damage++
			db.mu.Unlock()
			continue
		case entry[0] == snapshotEntry:
			rows := newTables()
			eachRow(entry, rows.set)
			db.replaceRows(rows)
		default:
			eachRow(entry, func(name rowName, value string) {
				db.mu.Lock()
				defer db.mu.Unlock()
				if db.dirty[name] == 0 {
					db.rows.set(name, value)
				}
			})
		}
		db.journal.count(entry[0], len(entry))
		db.outside.Add(1)
		pace.Yield()
	}
}

func (db *DB) replaceRows(rows tables) {
	db.mu.Lock()
	defer db.mu.Unlock()
	for name := range db.dirty {
		rows.set(name, db.rows[name.table][name.key])
	}
	db.rows = rows
}

// compactIfDue replaces the entries seen so far with one that has the same effect,
// which is right whatever other tabs have added or compacted meanwhile.
func (db *DB) compactIfDue() {
	j := &db.journal
	if !j.damaged && j.entries < maxEntries && j.bytes < 2*j.compact+slackBytes {
		return
	}
	var rows tables
	db.mu.Lock()
	settled := len(db.dirty) == 0
	for i := 0; settled && i < len(rows); i++ {
		rows[i] = maps.Clone(db.rows[i])
	}
	db.mu.Unlock()
	if !settled {
		return
	}
	entry, n := []byte{snapshotEntry}, 0
	for table := range tableCount {
		for key, value := range rows[table] {
			entry = appendRow(entry, rowName{table, key}, value)
			n++
			if n%rowsPerSlice == 0 {
				pace.Yield()
			}
		}
	}
	sealed := seal(entry)
	defer jsbridge.Free(sealed)
	err := db.conn.write(false, func(journal, _ js.Value) {
		journal.Call("delete", keyRange("upperBound", j.seen))
		journal.Call("put", sealed, j.seen)
	})
	if err == nil { // if not, the journal is only longer than it need be
		j.count(snapshotEntry, len(entry))
	}
}
