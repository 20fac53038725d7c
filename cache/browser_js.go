package cache

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/base/pace"
	"github.com/satchel/satchel/internal/store/lease"
	"github.com/satchel/satchel/internal/store/webdb"
)

const (
	// sweepDelay keeps the search for garbage out of the game's start.
	sweepDelay = 10 * time.Second

	// rowsPerSlice is how many rows to go through between calls of pace.Yield.
	rowsPerSlice = 1024
)

// browser is the store in IndexedDB. Objects and drafts are rows that name content
// in pieces, so committing a draft moves no bytes.
type browser struct {
	name     string
	refs     int // guarded by openBrowsers
	identity uint64
	runs     liveRuns
	db       *webdb.DB
	leaseTable
	sweeper *time.Timer

	// mu guards the fields below. It is never held while waiting for the browser, so
	// closing an object, which the game loop does, never waits.
	mu        sync.Mutex
	closed    bool
	lastUse   int64
	readers   map[webdb.ID]int
	deleted   map[webdb.ID]bool     // deleted, but still being read
	writing   map[Key]*browserDraft // nil while one is being resumed or deleted
	tailTimer *time.Timer           // nil if no draft has unsaved bytes
	fresh     freshObjects
}

func openBrowser(name string) (_ *browser, err error) {
	s := &browser{name: name, identity: newIdentity(), readers: map[webdb.ID]int{}, deleted: map[webdb.ID]bool{}, writing: map[Key]*browserDraft{}}
	if s.db, err = webdb.Open("satchel-cache/"+name, s.saveTails); err != nil {
		return nil, err
	}
	s.table = lease.NewTable(s.db.Locker())
	s.sweeper = time.AfterFunc(sweepDelay, func() { _ = s.sweep() }) // the next run tries again
	return s, nil
}

func (s *browser) shutDown() error {
	s.sweeper.Stop()
	s.runs.close()
	s.saveTails()
	s.dropFresh()
	s.mu.Lock()
	s.closed = true
	for id := range s.deleted {
		s.db.Drop(id)
	}
	s.mu.Unlock()
	return browserError(s.db.Close())
}

// locked runs f under the lock, unless the store is closed.
func (s *browser) locked(f func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return ErrClosed
	}
	return f()
}

func (s *browser) usable() error { return s.locked(func() error { return nil }) }

// room waits until the store takes more writes.
func (s *browser) room() error {
	if err := s.usable(); err != nil {
		return err
	}
	return browserError(s.db.Room())
}

// numbers encodes a row's value, and number decodes part of one.
func numbers(values ...int64) string {
	b := make([]byte, 0, 24)
	for _, v := range values {
		b = binary.LittleEndian.AppendUint64(b, uint64(v))
	}
	return string(b)
}

func number(row string, i int) int64 {
	if len(row) < 8*i+8 {
		return 0
	}
	return int64(binary.LittleEndian.Uint64([]byte(row[8*i : 8*i+8])))
}

// An object's row is its content's ID, its size and when it was written. The time
// of its last use is a row apart, so that saving it cannot bring back an object
// that another tab has deleted.
func runOfRow(row string) pieceRun {
	return pieceRun{id: webdb.ID(number(row, 0)), size: max(number(row, 1), 0)}
}

func (s *browser) describe(key, row string) Entry {
	e := Entry{Size: runOfRow(row).size, Used: time.Unix(0, max(number(row, 2), number(s.db.Get(webdb.Uses, key), 0)))}
	copy(e.Digest[:], key)
	return e
}

// use returns a time later than any before it in this run, however coarse the clock is.
func (s *browser) use() int64 {
	s.lastUse = max(s.lastUse+1, time.Now().UnixNano())
	return s.lastUse
}

func (s *browser) ReadAll(d Digest) ([]byte, error) { return readAll(s, d) }

func (s *browser) Stat(d Digest) (e Entry, err error) {
	err = s.locked(func() error {
		key := string(d[:])
		row := s.db.Get(webdb.Objects, key)
		if row == "" {
			return missingObject(d)
		}
		e = s.describe(key, row)
		return nil
	})
	return e, err
}

func (s *browser) List() (list []Entry, err error) {
	if err := s.usable(); err != nil {
		return nil, err
	}
	for key, row := range s.db.Rows(webdb.Objects) {
		list = append(list, s.describe(key, row))
		if len(list)%rowsPerSlice == 0 {
			pace.Yield()
		}
	}
	return list, nil
}

// listRecorded makes Verify read what is stored.
func (s *browser) listRecorded() ([]Entry, error) {
	s.dropFresh()
	return s.List()
}

func (s *browser) Delete(digests ...Digest) error {
	usedByOthers := sync.OnceValue(s.db.UsedByOthers)
	for i, d := range digests {
		if (i+1)%rowsPerSlice == 0 {
			pace.Yield()
		}
		if usedByOthers()(d) {
			continue
		}
		if err := s.locked(func() error { s.remove(d); return nil }); err != nil {
			return err
		}
	}
	return s.usable()
}

func (s *browser) remove(d Digest) {
	key := string(d[:])
	row := s.db.Get(webdb.Objects, key)
	if row == "" {
		return
	}
	s.db.Set(webdb.Objects, key, "")
	s.db.Set(webdb.Uses, key, "")
	if id := runOfRow(row).id; s.readers[id] > 0 {
		s.deleted[id] = true
	} else {
		s.db.Drop(id)
	}
}

func (s *browser) Record(name string) (value []byte, err error) {
	err = s.locked(func() error {
		row := s.db.Get(webdb.Records, name)
		if row == "" {
			return missingRecord(name)
		}
		value = []byte(row)
		return nil
	})
	return value, err
}

func (s *browser) SetRecord(name string, value []byte) error {
	if err := checkRecordName(name); err != nil {
		return err
	}
	// Making room may start with a shorter record, such as fewer pins.
	if len(value) > len(s.db.Get(webdb.Records, name)) {
		if err := s.room(); err != nil {
			return err
		}
	}
	return s.locked(func() error {
		s.db.Set(webdb.Records, name, string(value))
		return nil
	})
}

func (s *browser) ListRecords(prefix string) (names []string, err error) {
	if err := s.usable(); err != nil {
		return nil, err
	}
	names = s.db.Keys(webdb.Records, prefix)
	slices.Sort(names)
	return names, nil
}

func (s *browser) Sync() error {
	if err := s.usable(); err != nil {
		return err
	}
	return browserError(s.db.Sync())
}

func (s *browser) Compact() error                  { return nil } // the browser sees to that
func (s *browser) Losses() int64                   { return s.db.Losses() }
func (*browser) ReadOnly() (Objects, int64, error) { return nil, 0, nil }

// sweep deletes the pieces that no row names. They are left when a tab closes with
// a deleted object open, and when two tabs store the same object at once.
func (s *browser) sweep() error {
	garbage, err := s.db.Stored()
	if err != nil {
		return browserError(err)
	}
	// Drafts come first: content moves from them to objects, and never back.
	for key := range s.db.Rows(webdb.Drafts) {
		_, id := splitDraftKey(key)
		delete(garbage, id)
	}
	n := 0
	for _, row := range s.db.Rows(webdb.Objects) {
		delete(garbage, runOfRow(row).id)
		n++
		if n%rowsPerSlice == 0 {
			pace.Yield()
		}
	}
	return s.locked(func() error {
		for id := range garbage {
			if s.readers[id] == 0 {
				s.db.Drop(id)
			}
		}
		return nil
	})
}

func (s *browser) audit(context.Context) (repairs []string, err error) {
	if err := s.sweep(); err != nil {
		return nil, err
	}
	if n := s.db.Damage(); n > 0 {
		repairs = append(repairs, fmt.Sprintf("Damaged entries of the catalogue were dropped, with what they recorded: %d.", n))
	}
	return repairs, nil
}
