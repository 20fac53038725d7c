package retention

import (
	"slices"
	"sync"
	"time"

	"github.com/satchel/satchel/cache"
)

// An account counts what the store holds, so that a quota need not list it for
// every download. Its methods do nothing on a nil account.
type account struct {
	sizes    map[cache.Digest]int64
	used     int64
	reserved int64
	arriving int64 // what the downloads with a reservation will add, before they delete what they replace

	// evictable is what was evictable when the store was last listed, least recently
	// used first. Everything that came later is newer than all of them.
	evictable []cache.Entry
	tables    map[cache.Digest]cache.Digest // by owner. They are not among evictable, and go with their owners
	listed    int                           // Cache.frees at that time
	stale     bool                          // objects or pins have changed since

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

// appendWithTable adds an object and its chunk table to a list, and their sizes to the list's.
func (a *account) appendWithTable(list []cache.Digest, size int64, d cache.Digest) ([]cache.Digest, int64) {
	if table, ok := a.tables[d]; ok {
		list, size = append(list, table), size+a.sizes[table]
	}
	return append(list, d), size + a.sizes[d]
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

// An eviction is what must be deleted to make room.
type eviction struct {
	objects []cache.Digest
	drafts  []cache.Key
}

func (e eviction) isEmpty() bool { return len(e.objects)+len(e.drafts) == 0 }

// planEviction returns what must go for size more bytes to fit, and how many would still not.
func (c *Cache) planEviction(quota, size int64, spare []cache.Digest) (_ eviction, short int64, _ error) {
	if c.account == nil {
		if err := c.recount(); err != nil {
			return eviction{}, 0, err
		}
	}
	drafts, err := c.idleDrafts()
	if err != nil {
		return eviction{}, 0, err
	}
	var draftBytes int64
	for _, d := range drafts {
		draftBytes += d.Size
	}
	a := c.account
	excess := func() int64 { return a.used + a.reserved + draftBytes + size - quota }
	if a.changes != c.OutsideChanges() && (excess() > 0 || time.Now().After(a.recountAt)) {
		if err := c.recount(); err != nil {
			return eviction{}, 0, err
		}
	}
	evictions, freed := c.pickEvictions(excess(), spare)
	if freed < excess() && (a.stale || a.listed != c.freeCount()) {
		if err := c.recount(); err != nil {
			return eviction{}, 0, err
		}
		evictions, freed = c.pickEvictions(excess(), spare)
	}
	// Partial downloads go last: somebody wanted them recently.
	short = excess() - freed
	var abandoned []cache.Key
	for _, d := range drafts {
		if short > 0 {
			abandoned, short = append(abandoned, d.Key), short-d.Size
		}
	}
	return eviction{evictions, abandoned}, max(short, 0), nil
}

func (c *Cache) evict(e eviction) error {
	if len(e.drafts) > 0 {
		if err := c.DeleteDrafts(e.drafts...); err != nil {
			return err
		}
	}
	return c.delete(e.objects)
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
	start, frees, changes := time.Now(), c.freeCount(), c.OutsideChanges()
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
	a.tables = map[cache.Digest]cache.Digest{}
	isTable := map[cache.Digest]bool{}
	for _, v := range c.attachments(versionPrefix) {
		if c.Has(v.owner) {
			a.tables[v.owner], isTable[v.object] = v.object, true
		}
	}
	a.evictable = slices.DeleteFunc(entries, func(e cache.Entry) bool { return pins[e.Digest] != "" || c.isHeld(e.Digest) || isTable[e.Digest] })
	slices.SortFunc(a.evictable, func(a, b cache.Entry) int { return a.Used.Compare(b.Used) })
	a.listed, a.stale, a.repinned = frees, false, map[cache.Digest]bool{}
	a.changes, a.recountAt = changes, start.Add(10*time.Since(start))
	return nil
}

// pickEvictions returns the least recently used objects that free the bytes needed,
// or all that may go if those are not enough.
func (c *Cache) pickEvictions(needed int64, spare []cache.Digest) (evictions []cache.Digest, freed int64) {
	a, usedByOthers := c.account, sync.OnceValue(c.UsedByOthers)
	for i := 0; i < len(a.evictable) && freed < needed; {
		listed := a.evictable[i]
		now, err := c.Stat(listed.Digest)
		wanted := c.isHeld(listed.Digest) || a.repinned[listed.Digest] || slices.Contains(spare, listed.Digest)
		if err == nil && !now.Used.After(listed.Used) && !wanted && !usedByOthers()(listed.Digest) {
			evictions, freed = a.appendWithTable(evictions, freed, listed.Digest)
			i++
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

// evictableAmong returns those of the objects that the quota may evict, and their size.
func (c *Cache) evictableAmong(objects []cache.Digest) (evictable []cache.Digest, size int64) {
	pins, err := c.pins()
	if err != nil {
		return nil, 0
	}
	usedByOthers := c.UsedByOthers()
	for _, d := range objects {
		if pins[d] == "" && !c.isHeld(d) && !usedByOthers(d) {
			evictable, size = c.account.appendWithTable(evictable, size, d)
		}
	}
	return evictable, size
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
