package retention

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/base/units"
	"github.com/satchel/satchel/internal/client/workers"
)

// The wait for brief holds is bounded, since one of their owners may itself be waiting for
// this download: by briefPatience while none ends, and by longPatience in all.
const (
	briefPatience = 2 * time.Second
	longPatience  = time.Minute
)

// A ledger counts what the store holds, so that a quota need not list it for
// every download. Its methods do nothing on a nil ledger.
type ledger struct {
	sizes    map[cache.Digest]int64
	used     int64
	reserved int64

	// victims is what was evictable when the store was last listed, least recently
	// used first. Everything that came later is newer than all of them.
	victims []cache.Entry
	listed  int  // Stock.frees at that time
	stale   bool // objects or pins have changed since

	reprieved map[cache.Digest]bool // victims that may have been pinned since
}

func (l *ledger) add(d cache.Digest, size int64) {
	if l != nil {
		l.used += size - l.sizes[d]
		l.sizes[d], l.stale = size, true
	}
}

func (l *ledger) remove(d cache.Digest) {
	if l != nil {
		l.used -= l.sizes[d]
		delete(l.sizes, d)
	}
}

func (l *ledger) reprieve(d cache.Digest) {
	if l != nil {
		l.reprieved[d] = true
	}
}

func (l *ledger) forgetVictims() {
	if l != nil {
		l.victims, l.stale = nil, true
	}
}

// A Room is space under a quota, set aside for one download.
type Room struct {
	s           *Stock
	quota, size int64
}

// Room returns an empty room. With a quota of zero, it can grow without limit.
func (s *Stock) Room(quota int64) *Room { return &Room{s: s, quota: quota} }

// Grow makes the room at least that large, and evicts what it must. If the quota
// cannot be met it evicts nothing, and the error matches [cache.ErrDiskFull].
func (r *Room) Grow(ctx context.Context, size int64) error {
	if r.quota <= 0 || size <= r.size {
		return nil
	}
	s, start, ended := r.s, time.Now(), -1
	for giveUp := time.Now().Add(briefPatience); size <= r.quota; {
		changed := s.changed.Next()
		s.tidy.Lock()
		fits, err := s.makeRoom(r.quota, size-r.size)
		if fits {
			s.ledger.reserved += size - r.size
			r.size = size
		}
		// Only an empty room waits for others, so two that grow never wait for each other.
		busy := err == nil && r.size == 0 && s.ledger.reserved > 0
		s.tidy.Unlock()
		if fits || err != nil {
			return err
		}
		s.mu.Lock()
		brief, moved := s.brief > 0, s.briefEnded != ended && time.Since(start) < longPatience
		ended = s.briefEnded
		s.mu.Unlock()
		if busy || brief && moved {
			giveUp = time.Now().Add(briefPatience)
		} else if !brief || time.Now().After(giveUp) {
			break
		}
		if !workers.Sleep(ctx, briefPatience, changed) {
			return context.Cause(ctx)
		}
	}
	return fmt.Errorf("%w: %s does not fit in the quota of %s beside what is kept or in use",
		cache.ErrDiskFull, units.Bytes(size), units.Bytes(r.quota))
}

// Release gives the room back.
func (r *Room) Release() {
	if r.size > 0 {
		r.s.tidy.Lock()
		r.s.ledger.reserved -= r.size
		r.s.tidy.Unlock()
		r.size = 0
		r.s.changed.Fire()
	}
}

// makeRoom evicts until size more bytes fit, and reports whether they do.
func (s *Stock) makeRoom(quota, size int64) (bool, error) {
	if s.ledger == nil {
		if err := s.relist(); err != nil {
			return false, err
		}
	}
	drafts, err := s.idleDrafts()
	if err != nil {
		return false, err
	}
	var draftBytes int64
	for _, d := range drafts {
		draftBytes += d.Size
	}
	l := s.ledger
	excess := func() int64 { return l.used + l.reserved + draftBytes + size - quota }
	victims, freed := s.pickVictims(excess())
	if freed < excess() && (l.stale || l.listed != s.freeCount()) {
		if err := s.relist(); err != nil {
			return false, err
		}
		victims, freed = s.pickVictims(excess())
	}
	// Partial downloads go last: somebody wanted them recently.
	short := excess() - freed
	var abandoned []cache.Key
	for _, d := range drafts {
		if short > 0 {
			abandoned, short = append(abandoned, d.Key), short-d.Size
		}
	}
	if short > 0 {
		return false, nil
	}
	if len(abandoned) > 0 {
		if err := s.DeleteDrafts(abandoned...); err != nil {
			return false, err
		}
	}
	err = s.delete(victims)
	return err == nil, err
}

func (s *Stock) freeCount() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.frees
}

// idleDrafts returns the drafts that no download is writing, and so no room covers.
func (s *Stock) idleDrafts() ([]cache.DraftEntry, error) {
	drafts, err := s.ListDrafts()
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(drafts, func(d cache.DraftEntry) bool {
		return ownedBy(d.Key, func(key cache.Key) bool { return s.locked[key] != nil })
	}), err
}

// ownedBy reports whether a draft is for one of the objects in a set.
func ownedBy(draft cache.Key, has func(cache.Key) bool) bool {
	return slices.ContainsFunc([]Form{Whole, Compressed, Patched}, func(f Form) bool { return has(ID{Key: draft}.DraftKey(f)) })
}

// relist builds the ledger from the store.
func (s *Stock) relist() error {
	frees := s.freeCount()
	entries, err := s.List()
	if err != nil {
		return err
	}
	pins, err := s.pins()
	if err != nil {
		return err
	}
	if s.ledger == nil {
		s.ledger = new(ledger)
	}
	l := s.ledger
	l.sizes, l.used = make(map[cache.Digest]int64, len(entries)), 0
	for _, e := range entries {
		l.add(e.Digest, e.Size)
	}
	l.victims = slices.DeleteFunc(entries, func(e cache.Entry) bool { return pins[e.Digest] != "" || s.isHeld(e.Digest) })
	slices.SortFunc(l.victims, func(a, b cache.Entry) int { return a.Used.Compare(b.Used) })
	l.listed, l.stale, l.reprieved = frees, false, map[cache.Digest]bool{}
	return nil
}

// pickVictims returns the least recently used objects that free the bytes needed,
// or all that may go if those are not enough.
func (s *Stock) pickVictims(needed int64) (victims []cache.Digest, freed int64) {
	l := s.ledger
	for i := 0; i < len(l.victims) && freed < needed; {
		listed := l.victims[i]
		now, err := s.Stat(listed.Digest)
		if err == nil && !now.Used.After(listed.Used) && !s.isHeld(listed.Digest) && !l.reprieved[listed.Digest] {
			victims, freed, i = append(victims, listed.Digest), freed+listed.Size, i+1
			continue
		}
		if err != nil {
			needed -= l.sizes[listed.Digest]
			l.remove(listed.Digest)
		}
		// Drop it by moving the few before it, not the many after it.
		copy(l.victims[1:], l.victims[:i])
		l.victims, l.stale = l.victims[1:], true
	}
	return victims, freed
}

func (s *Stock) delete(digests []cache.Digest) error {
	if len(digests) == 0 {
		return nil
	}
	if err := s.Delete(digests...); err != nil {
		return err
	}
	for _, d := range digests {
		s.ledger.remove(d)
	}
	return nil
}
