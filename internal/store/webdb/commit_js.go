package webdb

import (
	"maps"
	"slices"
	"syscall/js"
	"time"

	"github.com/satchel/satchel/internal/base/jsbridge"
	"github.com/satchel/satchel/internal/base/pace"
)

const (
	// A closing tab gives no time to save, so changes wait only long enough to share
	// a transaction. Use times are worth less.
	commitDelay = 50 * time.Millisecond
	useDelay    = 5 * time.Second

	// A transaction is filled in one task, which these keep to a few milliseconds.
	// At half of either a commit starts, and at the whole writers wait.
	maxPieces = 192
	maxBytes  = 4 << 20

	// retryDelay spaces out the attempts of writers after a failed commit.
	retryDelay = time.Second
)

// pending is what has not been committed.
type pending struct {
	changes uint64
	dirty   map[rowName]uint64 // the value of changes when the row was last set
	pieces  map[ID]map[int64]*piece
	drops   []ID

	// What has been queued since the last commit began.
	queuedPieces, queuedBytes int

	timer *time.Timer
	due   time.Time // zero if no commit is planned

	unsynced bool  // a commit may not have reached the disk
	failure  error // of the last commit
	failedAt time.Time
}

// queue counts a change, and plans its commit.
func (db *DB) queue(pieces, bytes int) {
	db.queuedPieces += pieces
	db.queuedBytes += bytes
	if db.queuedPieces >= maxPieces/2 || db.queuedBytes >= maxBytes/2 {
		db.commitIn(0)
	} else {
		db.commitIn(commitDelay)
	}
}

func (db *DB) commitIn(delay time.Duration) {
	due := time.Now().Add(delay)
	if db.closed || !db.due.IsZero() && !due.Before(db.due) {
		return
	}
	db.due = due
	if db.timer == nil {
		db.timer = time.AfterFunc(delay, db.commitNow)
	} else {
		db.timer.Reset(delay)
	}
}

// commitNow leaves a failure for Room and Sync to report.
func (db *DB) commitNow() { _ = db.exclusively(func() error { return db.commit(false) }) }

// Sync makes every earlier change durable.
func (db *DB) Sync() error { return db.exclusively(func() error { return db.commit(true) }) }

// Room waits until more may be written. While commits fail it returns their error.
func (db *DB) Room() error {
	check := func() (commit bool, err error) {
		db.mu.Lock()
		defer db.mu.Unlock()
		if db.failure != nil {
			return len(db.drops) > 0 || time.Since(db.failedAt) > retryDelay, db.failure
		}
		return db.queuedPieces >= maxPieces || db.queuedBytes >= maxBytes, nil
	}
	if commit, err := check(); !commit {
		return err
	}
	defer pace.Yield() // all the waiting writers wake in one task
	return db.exclusively(func() error {
		if commit, err := check(); !commit {
			return err
		}
		return db.commit(false)
	})
}

// A batch is the changes that one commit takes.
type batch struct {
	entry  []byte
	rows   map[rowName]uint64
	pieces []*piece
	drops  []ID
	claims map[ID]*claim // to give up once it is stored
	stale  bool          // earlier commits have not been synced
}

func (db *DB) takeBatch() batch {
	db.mu.Lock()
	defer db.mu.Unlock()
	b := batch{entry: []byte{changeEntry}, rows: maps.Clone(db.dirty), drops: db.drops, claims: db.idleClaims(), stale: db.unsynced}
	for name := range db.dirty {
		b.entry = appendRow(b.entry, name, db.rows[name.table][name.key])
	}
	for _, pieces := range db.pieces {
		b.pieces = slices.AppendSeq(b.pieces, maps.Values(pieces))
	}
	db.drops, db.due, db.queuedPieces, db.queuedBytes = nil, time.Time{}, 0, 0
	return b
}

// commit stores what is pending, and then deletes the pieces that it has freed. On
// failure everything stays pending, and readable.
func (db *DB) commit(durable bool) error {
	if db.conn.lost.Load() {
		if err := db.catchUp(); err != nil {
			return db.finish(batch{}, durable, err)
		}
	}
	b := db.takeBatch()
	err := db.store(b, durable)
	// Deleting takes no room, so it goes ahead even of rows that did not fit. If
	// those are lost, what they still name is a miss. Sweep finds what is left over.
	dropErr := db.deletePieces(b.drops)
	if err != nil && (db.conn.lost.Load() || len(b.drops) > 0 && dropErr == nil) {
		if err = db.catchUp(); err == nil {
			b = db.takeBatch()
			err = db.store(b, durable)
			_ = db.deletePieces(b.drops)
		}
	}
	if db.finish(b, durable, err) == nil {
		db.compactIfDue()
	}
	return err
}

func (db *DB) store(b batch, durable bool) error {
	if len(b.rows)+len(b.pieces) == 0 && (!durable || !b.stale) {
		return nil
	}
	sealed := seal(b.entry)
	defer jsbridge.Free(sealed)
	var added js.Value
	err := db.conn.write(durable, func(journal, pieces js.Value) {
		for _, p := range b.pieces {
			pieces.Call("put", p.array, pieceKey(p.id, p.number))
		}
		added = journal.Call("add", sealed)
	})
	if err != nil {
		return err
	}
	if db.channel.Truthy() {
		db.channel.Call("postMessage", 0)
	}
	if added.Get("readyState").String() == "done" && added.Get("result").Float() == db.journal.seen+1 {
		db.journal.seen++
		db.journal.count(changeEntry, len(b.entry))
	} else { // another tab has committed too
		_ = db.catchUp() // the batch is stored, and the next commit tries this again
	}
	return nil
}

// finish forgets the changes of a stored batch, unless they have been replaced since.
func (db *DB) finish(b batch, durable bool, err error) error {
	db.mu.Lock()
	defer db.mu.Unlock()
	db.failure = err
	if err != nil {
		db.failedAt, db.due = time.Now(), time.Time{}
		return err
	}
	db.unsynced = !durable && (b.stale || len(b.rows)+len(b.pieces) > 0)
	for name, change := range b.rows {
		if db.dirty[name] == change {
			delete(db.dirty, name)
		}
	}
	for _, p := range b.pieces {
		if db.pieces[p.id][p.number] == p {
			if delete(db.pieces[p.id], p.number); len(db.pieces[p.id]) == 0 {
				delete(db.pieces, p.id)
			}
		}
		jsbridge.Free(p.array)
	}
	db.releaseClaims(b.claims)
	return nil
}
