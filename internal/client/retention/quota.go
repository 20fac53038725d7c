package retention

import (
	"slices"
	"time"

	"github.com/satchel/satchel/cache"
)

// An account counts what the store holds, so that a quota need not list it for
// every download. Its methods do nothing on a nil account.
type account struct {
	sizes    map[cache.Digest]int64
	used     int64
	pinned   int64 // the part of used that was pinned at the last count
	reserved int64
	arriving int64 // what the downloads with a reservation will add, before they delete what they replace

	// queues hold what was evictable at the last count. Whatever came later is newer than all of it.
	queues [ranks][]cache.Entry
	tables map[cache.Digest]cache.Digest // by owner
	stale  bool                          // objects have come, or been used, since

	// At the last count: the store's OutsideChanges, and a sum that changes with holds and pins.
	outside, protection int64

	// recountAt keeps counts that can wait to a tenth of the time.
	recountAt time.Time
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

// entries returns an object and its chunk table.
func (a *account) entries(d cache.Digest) []cache.Entry {
	entries := []cache.Entry{{Digest: d, Size: a.sizes[d]}}
	if table, ok := a.tables[d]; ok {
		entries = append(entries, cache.Entry{Digest: table, Size: a.sizes[table]})
	}
	return entries
}

// noteRank records the rank of an object that has just arrived, and puts it in its place in the
// order of eviction.
func (c *Cache) noteRank(r rank, n note) error {
	e, err := c.Stat(n.object)
	if err != nil {
		return err
	}
	if r == readAhead {
		n.number = e.Used.UnixNano()
	}
	c.deleteMu.Lock()
	defer c.deleteMu.Unlock()
	if a := c.account; a != nil {
		a.queues[r] = append(a.queues[r], e)
	}
	return c.addNote(n, "1")
}

// A demand is a request for room under a quota.
type demand struct {
	quota, size int64
	granted     int64          // to the same download before
	others      int64          // what other processes have reserved
	upTo        rank           // the last that it may evict
	sources     []cache.Digest // which it may not evict

	// newGuessesFrom spares what has been read ahead since, if upTo is readAhead.
	newGuessesFrom time.Time
}

// planEviction returns what must go for a demand to fit, and how many bytes would still not.
// It needs deleteMu.
func (c *Cache) planEviction(d demand) (e deletion, short int64, _ error) {
	drafts, err := c.idleDrafts()
	if err == nil && c.account == nil {
		err = c.recount()
	}
	if err != nil {
		return e, 0, err
	}
	a, draftBytes, pressing := c.account, totalSize(drafts), d.upTo >= asked
	// The drafts of other processes are part of what they have reserved.
	excess := func() int64 { return a.used + a.reserved + max(draftBytes, d.others) + d.size - d.quota }
	// Only a count finds what other processes have added. That can wait while half of the quota is free.
	if a.outside != c.OutsideChanges() && (pressing && excess() > -d.quota/2 || time.Now().After(a.recountAt)) {
		err = c.recount()
	}
	if err == nil {
		e, err = c.pickVictims(excess, min(d.upTo, asked), d)
	}
	if err == nil && e.size() < excess() && (pressing || time.Now().After(a.recountAt)) {
		if a.stale || a.protection != c.protectionChanges() {
			err = c.recount()
		}
		if a.pinned+d.granted+d.size <= d.quota { // waiting can make room, so nothing pinned need go
			d.upTo = min(d.upTo, asked)
		}
		if err == nil {
			e, err = c.pickVictims(excess, d.upTo, d)
		}
	}
	// Partial downloads go last: somebody wanted them recently.
	short = excess() - e.size()
	for _, draft := range drafts {
		if short > 0 && pressing && d.others == 0 {
			e.drafts, short = append(e.drafts, draft), short-draft.Size
		}
	}
	return e, max(short, 0), err
}

func (c *Cache) protectionChanges() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.releases + c.books.pinWrites.Load()
}

// recount builds the account from the store.
func (c *Cache) recount() error {
	start, protection, outside := time.Now(), c.protectionChanges(), c.OutsideChanges()
	objects, err := c.listDeletable()
	if err != nil {
		return err
	}
	inv, err := c.takeInventory(objects, versionNote, derivedNote, aheadNote)
	if err != nil {
		return err
	}
	if c.account == nil {
		c.account = new(account)
	}
	a := c.account
	a.sizes, a.used, a.pinned = make(map[cache.Digest]int64, len(objects)), 0, 0
	for e := range paced(objects) {
		if a.add(e.Digest, e.Size); inv.pinOf(e.Digest) != Unpinned {
			a.pinned += e.Size
		}
	}
	a.queues, a.tables = inv.victims()
	a.stale, a.protection, a.outside, a.recountAt = false, protection, outside, start.Add(10*time.Since(start))
	_ = c.deleteStaleNotes(slices.DeleteFunc(inv.notes, func(n note) bool { return n.kind == versionNote })) // or the next count does
	return nil
}

// pickVictims takes objects from the queues until they cover the excess. It drops those that have
// gone or become wanted since the count.
func (c *Cache) pickVictims(excess func() int64, upTo rank, d demand) (e deletion, _ error) {
	if excess() <= 0 {
		return e, nil
	}
	pinOf, err := c.pinsNow()
	if err != nil {
		return e, err
	}
	a, isHeld, picked, size := c.account, c.heldNow(), map[cache.Digest]bool{}, int64(0)
	for r := range upTo + 1 {
		for i := 0; i < len(a.queues[r]) && size < excess(); {
			queue := a.queues[r]
			v := queue[i]
			if r == readAhead && upTo == readAhead && !v.Used.Before(d.newGuessesFrom) {
				break // the rest are newer still
			}
			now, err := c.Stat(v.Digest)
			pin := pinOf(v.Digest)
			wanted := r != derived && now.Used.After(v.Used) || pin > SparePin || pin == SparePin && r != spare ||
				isHeld(v.Digest) || slices.Contains(d.sources, v.Digest)
			if err == nil && !wanted && !picked[v.Digest] {
				more := deletion{objects: a.entries(v.Digest)}
				e.objects, size, picked[v.Digest] = append(e.objects, more.objects...), size+more.size(), true
				i++
				continue
			}
			if err != nil {
				a.remove(v.Digest)
			}
			// Drop it by moving the few before it, not the many after it.
			copy(queue[1:], queue[:i])
			a.queues[r], a.stale = queue[1:], true
		}
	}
	return e, nil
}

// evictableAmong returns those of the objects that the quota may evict.
func (c *Cache) evictableAmong(objects []cache.Digest) (e deletion) {
	pinOf, err := c.pinsNow()
	isHeld := c.heldNow()
	for _, d := range objects {
		if err == nil && pinOf(d) == Unpinned && !isHeld(d) {
			e.objects = append(e.objects, c.account.entries(d)...)
		}
	}
	return e
}
