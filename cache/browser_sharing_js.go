package cache

import (
	"slices"

	"github.com/satchel/satchel/internal/store/webdb"
)

func (s *browser) Identity() uint64      { return s.identity }
func (s *browser) OutsideChanges() int64 { return s.db.OutsideCommits() }

func (s *browser) UpdateRecord(name string, update func([]byte) []byte) error {
	if err := checkRecordName(name); err != nil {
		return err
	}
	defer s.db.ClaimRecords()()
	return s.locked(func() error {
		s.db.Set(webdb.Records, name, string(update([]byte(s.db.Get(webdb.Records, name)))))
		return nil
	})
}

func (s *browser) DeleteUnusedRecord(name string, about ...Digest) error {
	if slices.ContainsFunc(about, s.UsedByOthers()) {
		return nil
	}
	return s.SetRecord(name, nil)
}

func (s *browser) MarkInUse(digests []Digest) func() { return s.db.Use(plainDigests(digests)) }

func (s *browser) UsedByOthers() func(Digest) bool {
	isUsed := s.db.UsedByOthers()
	return func(d Digest) bool { return isUsed(d) }
}

func (s *browser) Reserve(bytes int64) func() { return s.db.Reserve(bytes) }
func (s *browser) ReservedByOthers() int64    { return s.db.ReservedByOthers() }

func (s *browser) BeginRun(name string) func(clean bool) {
	return s.runs.begin(func() func(bool) { return s.db.BeginRun(name) })
}

func (s *browser) TakeDeadRuns(name string) int {
	if s.usable() != nil {
		return 0
	}
	return s.db.TakeDeadRuns(name)
}
