package cache

import (
	"context"
	"errors"
	"sync"
)

// NewStore makes a Store of storage that only this process uses. Call it once for each
// storage, and use the result in its place from then on. It notes runs in records whose names
// start with "runs/".
func NewStore(storage Storage) Store {
	return &private{Storage: storage, identity: newIdentity(), alive: map[string]int{}}
}

// private is a store that no other process uses.
type private struct {
	Storage
	identity uint64
	writing  sync.Mutex // held while a record changes

	mu    sync.Mutex // guards alive, and is held while the record of runs changes
	alive map[string]int
}

func (s *private) ReadAll(d Digest) ([]byte, error) { return readAll(s, d) }

func (s *private) SetRecord(name string, value []byte) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.Storage.SetRecord(name, value)
}

func (s *private) UpdateRecord(name string, update func([]byte) []byte) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	old, err := s.Record(name)
	if err != nil && !errors.Is(err, ErrMissing) {
		return err
	}
	return s.Storage.SetRecord(name, update(old))
}

func (s *private) DeleteUnusedRecord(name string, _ ...Digest) error { return s.SetRecord(name, nil) }

// countRuns changes the number of runs that are alive, and of those that have a note. It returns
// how many more had one than were alive. The record has a byte for each note.
func (s *private) countRuns(name string, alive int, notes func(old int) int) (dead int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	old, _ := s.Record("runs/" + name) // a lost one counts as none
	dead = max(len(old)-s.alive[name], 0)
	s.alive[name] += alive
	if n := max(notes(len(old)), 0); n != len(old) {
		_ = s.SetRecord("runs/"+name, make([]byte, n)) // a store that cannot write does nothing
	}
	return dead
}

func (s *private) BeginRun(name string) func(clean bool) {
	s.countRuns(name, +1, func(notes int) int { return notes + 1 })
	_ = s.Sync() // nothing less promises to outlast a crash
	var once sync.Once
	return func(clean bool) {
		once.Do(func() {
			s.countRuns(name, -1, func(notes int) int {
				if clean {
					return notes - 1
				}
				return notes
			})
		})
	}
}

func (s *private) TakeDeadRuns(name string) int {
	return s.countRuns(name, 0, func(notes int) int { return min(notes, s.alive[name]) })
}

func (s *private) Identity() uint64                      { return s.identity }
func (*private) MarkInUse([]Digest) func()               { return func() {} }
func (*private) UsedByOthers() func(Digest) bool         { return func(Digest) bool { return false } }
func (*private) Reserve(int64) func()                    { return func() {} }
func (*private) ReservedByOthers() int64                 { return 0 }
func (*private) OutsideChanges() int64                   { return 0 }
func (*private) Compact() error                          { return nil }
func (*private) Losses() int64                           { return 0 }
func (*private) ReadOnly() (Objects, int64, error)       { return nil, 0, nil }
func (s *private) listRecorded() ([]Entry, error)        { return s.List() }
func (*private) audit(context.Context) ([]string, error) { return nil, nil }

func (*private) Lease(context.Context, Key, bool, func() bool) (progress, release func(), _ error) {
	return nil, nil, nil
}
