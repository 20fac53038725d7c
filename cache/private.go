package cache

import (
	"context"
	"errors"
	"sync"
)

// NewStore makes a Store of storage that only this process uses. Call it once for each
// storage, and use the result in its place from then on. Dead runs last until it is closed.
func NewStore(storage Storage) Store {
	return &private{Storage: storage, identity: newIdentity(), dead: map[string]int{}}
}

// private is a store that no other process uses.
type private struct {
	Storage
	identity Identity
	writing  sync.Mutex // held while a record changes

	mu   sync.Mutex // guards dead
	dead map[string]int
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

func (s *private) BeginRun(name string) func(clean bool) {
	var once sync.Once
	return func(clean bool) {
		once.Do(func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			if !clean {
				s.dead[name]++
			}
		})
	}
}

func (s *private) TakeDeadRuns(name string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer delete(s.dead, name)
	return s.dead[name]
}

func (s *private) Identity() Identity                                { return s.identity }
func (*private) MarkInUse([]Digest) func()                           { return func() {} }
func (*private) UsedByOthers() func(Digest) bool                     { return func(Digest) bool { return false } }
func (*private) Reserve(int64) func()                                { return func() {} }
func (*private) ReservedByOthers() int64                             { return 0 }
func (*private) OutsideChanges() int64                               { return 0 }
func (*private) Lease(context.Context, LeaseRequest) (*Lease, error) { return nil, nil }
func (*private) Compact() error                                      { return nil }
func (*private) Losses() int64                                       { return 0 }
func (*private) ReadOnly() (Objects, int64, error)                   { return nil, 0, nil }
func (s *private) listRecorded() ([]Entry, error)                    { return s.List() }
func (*private) audit(context.Context) ([]string, error)             { return nil, nil }
