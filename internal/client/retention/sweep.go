package retention

import (
	"errors"
	"slices"

	"github.com/satchel/satchel/cache"
)

// Usage is what a store holds.
type Usage struct {
	Objects      int   // assets, not indexes
	Bytes        int64 // their size
	KeptBytes    int64 // the part of Bytes that is pinned
	IndexBytes   int64
	PartialBytes int64
}

// Usage lists the store.
func (s *Stock) Usage() (Usage, error) {
	var u Usage
	entries, listErr := s.List()
	drafts, draftsErr := s.ListDrafts()
	pins, pinsErr := s.pins()
	if err := errors.Join(listErr, draftsErr, pinsErr); err != nil {
		return u, err
	}
	for _, e := range entries {
		switch pins[e.Digest] {
		case IndexPins:
			u.IndexBytes += e.Size
			continue
		case KeptPins:
			u.KeptBytes += e.Size
		}
		u.Objects++
		u.Bytes += e.Size
	}
	for _, d := range drafts {
		u.PartialBytes += d.Size
	}
	return u, nil
}

// Sweep deletes the objects and drafts that spare does not vouch for, except what is
// pinned or held, and returns the bytes freed. spare is asked about digests and
// about hashless identities; vouching for one of those spares its object.
func (s *Stock) Sweep(spare func(ID) bool) (int64, error) {
	aliases, err := s.Aliases()
	if err != nil {
		return 0, err
	}
	aliased := map[cache.Digest]bool{}
	for _, id := range aliases {
		if d, ok := s.DigestOf(id); ok && spare(id) {
			aliased[d] = true
		}
	}
	// A draft is of no use once its object has come by another way, such as a pack.
	spareKey := func(key cache.Key) bool {
		return spare(ID{Key: key}) && !s.Has(cache.Digest(key)) || spare(ID{key, true})
	}
	return s.sweep(
		func(d cache.Digest) bool { return aliased[d] || spare(ByDigest(d)) },
		func(draft cache.Key) bool { return ownedBy(draft, spareKey) },
		spare)
}

// Remove deletes those objects and their drafts, except what is pinned or held,
// and returns the bytes freed.
func (s *Stock) Remove(ids []ID) (int64, error) {
	doomed, digests := map[cache.Key]bool{}, map[cache.Digest]bool{}
	for _, id := range ids {
		doomed[id.Key] = true
		if d, ok := s.DigestOf(id); ok {
			digests[d] = true
		}
	}
	return s.sweep(
		func(d cache.Digest) bool { return !digests[d] },
		func(draft cache.Key) bool { return !ownedBy(draft, func(key cache.Key) bool { return doomed[key] }) },
		func(id ID) bool { return !doomed[id.Key] })
}

func (s *Stock) sweep(spareObject func(cache.Digest) bool, spareDraft func(cache.Key) bool, spareRecords func(ID) bool) (freed int64, err error) {
	s.tidy.Lock()
	defer s.tidy.Unlock()
	entries, listErr := s.List()
	drafts, draftsErr := s.idleDrafts()
	pins, pinsErr := s.pins()
	if err := errors.Join(listErr, draftsErr, pinsErr); err != nil {
		return 0, err
	}
	var objects []cache.Digest
	for _, e := range entries {
		if pins[e.Digest] == "" && !spareObject(e.Digest) && !s.isHeld(e.Digest) {
			objects, freed = append(objects, e.Digest), freed+e.Size
		}
	}
	var keys []cache.Key
	for _, d := range drafts {
		if !spareDraft(d.Key) {
			keys, freed = append(keys, d.Key), freed+d.Size
		}
	}
	if err := errors.Join(s.delete(objects), s.DeleteDrafts(keys...), s.sweepRecords(spareRecords), s.Sync()); err != nil {
		return 0, err
	}
	return freed, nil
}

// sweepRecords deletes what is recorded about URLs whose objects are gone.
func (s *Stock) sweepRecords(spare func(ID) bool) error {
	for _, prefix := range []string{aliasPrefix, fallbackPrefix} {
		ids, err := s.listIDs(prefix)
		if err != nil {
			return err
		}
		for _, id := range ids {
			if spare(id) {
				continue
			}
			if d, ok := s.DigestOf(id); ok && s.Has(d) {
				continue
			}
			if err := s.SetRecord(recordName(prefix, id), nil); err != nil {
				return err
			}
		}
	}
	return nil
}

// DeleteUnpinned deletes those of the objects that are neither pinned nor held.
func (s *Stock) DeleteUnpinned(digests []cache.Digest) error {
	if len(digests) == 0 {
		return nil
	}
	s.tidy.Lock()
	defer s.tidy.Unlock()
	pins, err := s.pins()
	if err != nil {
		return err
	}
	return s.delete(slices.DeleteFunc(digests, func(d cache.Digest) bool { return pins[d] != "" || s.isHeld(d) }))
}
