package retention

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/base/units"
	"github.com/satchel/satchel/internal/client/workers"
)

// A download that does not fit waits for brief holds to end. The owner of such a hold may
// itself be waiting for this download, so the wait is bounded: by briefHoldWait while
// no hold ends, and by longestHoldWait in all.
const (
	briefHoldWait   = 2 * time.Second
	longestHoldWait = time.Minute
)

// An account counts what the store holds, so that a quota need not list it for
// every download. Its methods do nothing on a nil account.
type account struct {
	sizes    map[cache.Digest]int64
	used     int64
	reserved int64

	// evictable is what was evictable when the store was last listed, least recently
	// used first. Everything that came later is newer than all of them.
	evictable []cache.Entry
	listed    int  // Cache.frees at that time
	stale     bool // objects or pins have changed since

	// Other processes add and pin objects too, which only a recount finds. One that merely
	// corrects the total waits for recountAt, so that counting takes a small share of the time.
	changes   int64 // the store's OutsideChanges at the last count
	recountAt time.Time

	repinned map[cache.Digest]bool // evictable objects that may have been pinned since
}

func (a *account) add(d cache.Digest, size int64) {
	if a != nil {
		a.used += size - a.sizes[d]
		a.sizes[d], a.stale = size, true
	}
}

func (a *account) remove(d cache.Digest) {
	if a != nil {
		a.used -= a.sizes[d]
		delete(a.sizes, d)
	}
}

func (a *account) notePinned(d cache.Digest) {
	if a != nil {
		a.repinned[d] = true
	}
}

func (a *account) forgetEvictable() {
	if a != nil {
		a.evictable, a.stale = nil, true
	}
}

// A Reservation is space under a quota, set aside for one download.
type Reservation struct {
	cache       *Cache
	quota, size int64
}

// NewReservation returns an empty reservation. With a quota of zero, it can grow without limit.
func (c *Cache) NewReservation(quota int64) *Reservation { return &Reservation{cache: c, quota: quota} }

// Grow makes the reservation at least that large, and evicts what it must. If the quota
// cannot be met it evicts nothing, and the error matches [cache.ErrDiskFull].
func (r *Reservation) Grow(ctx context.Context, size int64) error {
	if r.quota <= 0 || size <= r.size {
		return nil
	}
	c, start, ended := r.cache, time.Now(), -1
	for giveUp := time.Now().Add(briefHoldWait); size <= r.quota; {
		changed := c.changed.Next()
		c.deleteMu.Lock()
		fits, err := c.evictFor(r.quota, size-r.size)
		if fits {
			c.account.reserved += size - r.size
			r.size = size
		}
		// Only an empty reservation waits for others, so two that grow never wait for each other.
		busy := err == nil && r.size == 0 && c.account.reserved > 0
		c.deleteMu.Unlock()
		if fits || err != nil {
			return err
		}
		c.mu.Lock()
		brief, moved := c.brief > 0, c.briefEnded != ended && time.Since(start) < longestHoldWait
		ended = c.briefEnded
		c.mu.Unlock()
		if busy || brief && moved {
			giveUp = time.Now().Add(briefHoldWait)
		} else if !brief || time.Now().After(giveUp) {
			break
		}
		if !workers.Sleep(ctx, briefHoldWait, changed) {
			return context.Cause(ctx)
		}
	}
	if cause := c.ReadOnly(); cause != nil {
		return fmt.Errorf("%w: its folder cannot be written (%s), and %s does not fit in %s of memory beside what is kept or in use",
			cache.ErrDiskFull, cause.Error(), units.Bytes(size), units.Bytes(r.quota))
	}
	return fmt.Errorf("%w: %s does not fit in the quota of %s beside what is kept or in use",
		cache.ErrDiskFull, units.Bytes(size), units.Bytes(r.quota))
}

// Release gives the reserved space back.
func (r *Reservation) Release() {
	if r.size > 0 {
		r.cache.deleteMu.Lock()
		r.cache.account.reserved -= r.size
		r.cache.deleteMu.Unlock()
		r.size = 0
		r.cache.changed.Fire()
	}
}

// evictFor evicts until size more bytes fit, and reports whether they do.
func (c *Cache) evictFor(quota, size int64) (bool, error) {
	if c.account == nil {
		if err := c.recount(); err != nil {
			return false, err
		}
	}
	drafts, err := c.idleDrafts()
	if err != nil {
		return false, err
	}
	var draftBytes int64
	for _, d := range drafts {
		draftBytes += d.Size
	}
	a := c.account
	excess := func() int64 { return a.used + a.reserved + draftBytes + size - quota }
	if a.changes != c.shared.OutsideChanges() && (excess() > 0 || time.Now().After(a.recountAt)) {
		if err := c.recount(); err != nil {
			return false, err
		}
	}
	evictions, freed := c.pickEvictions(excess())
	if freed < excess() && (a.stale || a.listed != c.freeCount()) {
		if err := c.recount(); err != nil {
			return false, err
		}
		evictions, freed = c.pickEvictions(excess())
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
		if err := c.DeleteDrafts(abandoned...); err != nil {
			return false, err
		}
	}
	err = c.delete(evictions)
	return err == nil, err
}

func (c *Cache) freeCount() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.frees
}

// idleDrafts returns the drafts that no download is writing, and so no reservation covers.
func (c *Cache) idleDrafts() ([]cache.DraftEntry, error) {
	drafts, err := c.ListDrafts()
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(drafts, func(d cache.DraftEntry) bool {
		return ownedBy(d.Key, func(key cache.Key) bool { return c.leases[key] != nil })
	}), err
}

// ownedBy reports whether a draft is for one of the objects in a set.
func ownedBy(draft cache.Key, has func(cache.Key) bool) bool {
	return slices.ContainsFunc([]Form{Whole, Compressed, Patched}, func(f Form) bool { return has(ID{Key: draft}.DraftKey(f)) })
}

// recount builds the account from the store.
func (c *Cache) recount() error {
	start, frees, changes := time.Now(), c.freeCount(), c.shared.OutsideChanges()
	entries, err := c.listDeletable()
	if err != nil {
		return err
	}
	pins, err := c.pins()
	if err != nil {
		return err
	}
	if c.account == nil {
		c.account = new(account)
	}
	a := c.account
	a.sizes, a.used = make(map[cache.Digest]int64, len(entries)), 0
	for _, e := range entries {
		a.add(e.Digest, e.Size)
	}
	a.evictable = slices.DeleteFunc(entries, func(e cache.Entry) bool { return pins[e.Digest] != "" || c.isHeld(e.Digest) })
	slices.SortFunc(a.evictable, func(a, b cache.Entry) int { return a.Used.Compare(b.Used) })
	a.listed, a.stale, a.repinned = frees, false, map[cache.Digest]bool{}
	a.changes, a.recountAt = changes, start.Add(10*time.Since(start))
	return nil
}

// pickEvictions returns the least recently used objects that free the bytes needed,
// or all that may go if those are not enough.
func (c *Cache) pickEvictions(needed int64) (evictions []cache.Digest, freed int64) {
	a, usedByOthers := c.account, sync.OnceValue(c.shared.UsedByOthers)
	for i := 0; i < len(a.evictable) && freed < needed; {
		listed := a.evictable[i]
		now, err := c.Stat(listed.Digest)
		if err == nil && !now.Used.After(listed.Used) && !c.isHeld(listed.Digest) && !a.repinned[listed.Digest] && !usedByOthers()(listed.Digest) {
			evictions, freed, i = append(evictions, listed.Digest), freed+listed.Size, i+1
			continue
		}
		if err != nil {
			needed -= a.sizes[listed.Digest]
			a.remove(listed.Digest)
		}
		// Drop it by moving the few before it, not the many after it.
		copy(a.evictable[1:], a.evictable[:i])
		a.evictable, a.stale = a.evictable[1:], true
	}
	return evictions, freed
}

func (c *Cache) delete(digests []cache.Digest) error {
	if len(digests) == 0 {
		return nil
	}
	if err := c.Delete(digests...); err != nil {
		return err
	}
	for _, d := range digests {
		c.account.remove(d)
	}
	return nil
}
