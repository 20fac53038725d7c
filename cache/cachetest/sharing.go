package cachetest

import (
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/satchel/satchel/cache"
)

var sharingChecks = []check{
	{"AStoreHasAnIdentityOfItsOwn", func(s *suite) {
		other := cache.NewMemory()
		defer other.Close()
		if id := s.store.Identity(); id == other.Identity() || id != (struct{ cache.Store }{s.store}).Identity() {
			s.Errorf("Identity = %d, and another store's is %d", id, other.Identity())
		}
	}},
	{"SimultaneousUpdatesOfARecordAreAllKept", func(s *suite) {
		var g errgroup.Group
		want := []byte("abcdefghijklmnop")
		for _, b := range want {
			g.Go(func() error {
				return s.store.UpdateRecord("set", func(old []byte) []byte {
					return slices.Compact(slices.Sorted(slices.Values(append([]byte{b}, old...))))
				})
			})
		}
		s.ok(g.Wait())
		s.beforeAndAfterSync(func() { s.same("Record", must(s.store.Record("set"))(s), want) })
		s.ok(s.store.UpdateRecord("set", func([]byte) []byte { return nil }))
		s.beforeAndAfterSync(func() {
			s.is("Record", errorOf(s.store.Record("set")), cache.ErrMissing)
			s.hasRecords("")
		})
	}},
	{"AStoresOwnMarksDoNotHoldItBack", func(s *suite) {
		d := s.put(content(1, small))
		defer s.store.MarkInUse([]cache.Digest{d})()
		if s.store.UsedByOthers()(d) {
			s.Error("UsedByOthers counts the store's own mark")
		}
		s.ok(s.store.SetRecord("about", d[:]))
		s.ok(s.store.Delete(d))
		s.ok(s.store.DeleteUnusedRecord("about", d))
		s.beforeAndAfterSync(func() {
			s.lacks(d)
			s.hasRecords("")
		})
	}},
	{"CompactingLosesNothing", func(s *suite) {
		kept, gone := content(1, small), s.put(content(2, large))
		s.put(kept)
		losses := s.store.Losses()
		s.ok(s.store.Delete(gone))
		s.ok(s.store.Compact())
		s.holds(kept)
		if s.store.Losses() != losses {
			s.Error("Losses has changed")
		}
	}},
	{"OnlyRunsThatEndBadlyAreDeadAndOnlyOnce", func(s *suite) {
		alive := s.store.BeginRun("a")
		for _, clean := range []bool{false, true, false} {
			end := s.store.BeginRun("a")
			end(clean)
			end(!clean)
		}
		s.store.BeginRun("a-1")(false)
		s.hasDeadRuns("a", 2)
		s.hasDeadRuns("a", 0)
		s.hasDeadRuns("a-1", 1)
		alive(false)
		s.hasDeadRuns("a", 1)
	}},
}

var persistentRunChecks = []check{
	{"ClosingAStoreLeavesItsRunsDead", func(s *suite) {
		late, closed := s.store.BeginRun("a"), s.store
		s.store.BeginRun("a")(true)
		s.reopen()
		late(true)
		closed.BeginRun("a")(false)
		s.hasDeadRuns("a", 1)
	}},
}

func (s *suite) hasDeadRuns(name string, want int) {
	s.Helper()
	if got := s.store.TakeDeadRuns(name); got != want {
		s.Errorf("TakeDeadRuns(%q) = %d, want %d", name, got, want)
	}
}
