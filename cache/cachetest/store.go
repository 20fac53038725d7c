package cachetest

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/satchel/satchel/cache"
)

var storeChecks = []check{
	{"AClosedStoreRefusesEverything", func(s *suite) {
		d := s.put(content(1, small))
		draft := s.draft(key, -1, nil)
		s.ok(s.store.Close())
		for what, err := range map[string]error{
			"Open": errorOf(s.store.Open(d)), "Stat": errorOf(s.store.Stat(d)),
			"List": errorOf(s.store.List()), "Delete": s.store.Delete(d),
			"Draft": errorOf(s.store.Draft(cache.Key{}, 1)), "ListDrafts": errorOf(s.store.ListDrafts()),
			"DeleteDrafts": s.store.DeleteDrafts(key), "Commit": errorOf(draft.Commit(cache.Digest{})),
			"Record": errorOf(s.store.Record("a")), "SetRecord": s.store.SetRecord("a", []byte{1}),
			"ListRecords": errorOf(s.store.ListRecords("")), "ReadAll": errorOf(s.store.ReadAll(d)),
			"UpdateRecord": s.store.UpdateRecord("a", bytes.Clone), "Sync": s.store.Sync(), "Close": s.store.Close(),
		} {
			s.is(what, err, cache.ErrClosed)
		}
	}},
	{"VerifyPassesASoundStoreAndKeepsTheOrderOfUse", func(s *suite) {
		order := s.useInSomeOrder()
		s.ok(s.store.SetRecord("a", []byte{1}))
		r := must(cache.Verify(s.Context(), s.store))(s)
		if !r.OK() || r.Objects != len(order) || r.Bytes != 4*(small+10+large) {
			s.Errorf("Verify = %+v", r)
		}
		s.usedIn(order)
	}},
	{"ManyGoroutinesShareAStore", func(s *suite) {
		var g errgroup.Group
		for worker := range byte(6) {
			g.Go(func() error {
				for round := range 24 {
					if err := churn(s.store, worker, round); err != nil {
						return fmt.Errorf("worker %d, round %d: %w", worker, round, err)
					}
				}
				return nil
			})
		}
		s.ok(g.Wait())
		if r := must(cache.Verify(s.Context(), s.store))(s); !r.OK() {
			s.Errorf("Verify = %+v", r)
		}
	}},
	{"ManyGoroutinesShareAnObject", func(s *suite) {
		data := content(1, large)
		o := s.object(s.put(data))
		var g errgroup.Group
		for worker := range 4 {
			g.Go(func() error {
				p := make([]byte, 500)
				for i := range 100 {
					off := (worker*70_001 + i*9_973) % (large - len(p))
					if _, err := o.ReadAt(p, int64(off)); err != nil || !bytes.Equal(p, data[off:off+len(p)]) {
						return errors.Join(fmt.Errorf("bad read at %d", off), err)
					}
				}
				return nil
			})
		}
		s.ok(g.Wait())
	}},
}

// churn writes, reads and deletes objects that other workers use too.
func churn(store cache.Store, worker byte, round int) error {
	data := content(byte(round%3), []int{small, 70_000}[round%2])
	d, err := store.Draft(cache.Key{worker}, -1)
	if err != nil {
		return err
	}
	_, writeErr := d.Write(data)
	digest, err := d.Commit(sha256.Sum256(data))
	if err = errors.Join(writeErr, err); err != nil {
		return err
	}
	if o, err := store.Open(digest); err == nil {
		got, err := o.Bytes()
		if err = errors.Join(err, o.Close()); err != nil || !bytes.Equal(got, data) {
			return errors.Join(errors.New("bad read"), err)
		}
	} else if !errors.Is(err, cache.ErrMissing) || errors.Is(err, cache.ErrCorrupt) {
		return err
	}
	name := fmt.Sprint(worker)
	if err := store.SetRecord(name, data[:round+1]); err != nil {
		return err
	}
	if got, err := store.Record(name); err != nil || !bytes.Equal(got, data[:round+1]) {
		return errors.Join(errors.New("bad record"), err)
	}
	switch (round + int(worker)) % 5 {
	case 0:
		return store.Delete(digest)
	case 1:
		return store.Sync()
	}
	return errorOf(store.List())
}

var persistenceChecks = []check{
	{"ObjectsRecordsAndDeletionsOutliveTheStore", func(s *suite) {
		for _, size := range sizes {
			s.put(content(1, size))
		}
		gone := []cache.Digest{s.put(content(2, small)), s.put(content(2, large))}
		s.ok(s.store.SetRecord("kept", content(1, large)))
		s.ok(s.store.SetRecord("gone", []byte{1}))
		s.reopen()
		s.ok(s.store.Delete(gone...))
		s.ok(s.store.SetRecord("gone", nil))
		s.reopen()
		for _, size := range sizes {
			s.holds(content(1, size))
		}
		s.lacks(gone[0])
		s.lacks(gone[1])
		s.hasRecords("", "kept")
		s.same("Record", must(s.store.Record("kept"))(s), content(1, large))
	}},
	{"DraftsOutliveTheStore", func(s *suite) { s.resumes(s.reopen) }},
	{"TheOrderOfUseOutlivesTheStore", func(s *suite) {
		order := s.useInSomeOrder()
		s.reopen()
		s.usedIn(order)
		s.ok(s.object(order[0]).Close())
		s.reopen()
		s.usedIn(append(order[1:], order[0]))
	}},
}
