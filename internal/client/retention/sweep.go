package retention

import (
	"errors"
	"iter"
	"maps"
	"slices"

	"github.com/satchel/satchel/cache"
)

// takeInventory reads what is known about some objects. They are listed first, so whatever
// protects one that has just arrived is seen too.
func (c *Cache) takeInventory(objects []cache.Entry, kinds ...noteKind) (*inventory, error) {
	inv := &inventory{objects: objects, isHeld: c.heldNow(), urlsOf: c.books.urlsOf, stat: func(d cache.Digest) (cache.Entry, bool) {
		e, err := c.Stat(d)
		return e, err == nil
	}}
	for _, kind := range kinds {
		inv.notes = append(inv.notes, c.notes(kind, "")...)
	}
	var draftsErr, pinsErr error
	inv.drafts, draftsErr = c.idleDrafts()
	inv.pinOf, pinsErr = c.pinsNow()
	return inv, errors.Join(draftsErr, pinsErr)
}

// idleDrafts returns the drafts that no download of this process is writing.
func (c *Cache) idleDrafts() ([]cache.DraftEntry, error) {
	drafts, err := c.ListDrafts()
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(drafts, func(d cache.DraftEntry) bool {
		return ownedBy(d.Key, func(key cache.Key) bool { return c.leases[key] != nil })
	}), err
}

func (c *Cache) statAll(digests map[cache.Digest]bool) (entries []cache.Entry) {
	for d := range paced(slices.Collect(maps.Keys(digests))) {
		if e, err := c.Stat(d); err == nil {
			entries = append(entries, e)
		}
	}
	return entries
}

// Usage lists the store.
func (c *Cache) Usage() (Usage, error) {
	objects, listErr := c.List()
	drafts, draftsErr := c.ListDrafts()
	inv, err := c.takeInventory(objects, allNotes...)
	if err = errors.Join(listErr, draftsErr, err); err != nil {
		return Usage{}, err
	}
	inv.drafts = drafts
	return inv.usage(), nil
}

// Collect deletes all that is not pinned, held, named, or the newest local version of something
// named. It returns the bytes freed. It calls names after it has listed the store, so that an
// object cannot be newer than the indexes by which it is judged.
func (c *Cache) Collect(names func() (iter.Seq[Named], error)) (freed int64, _ error) {
	c.replaced.Store(false)
	objects, err := c.listDeletable()
	if err != nil {
		return 0, err
	}
	named, err := names()
	if err != nil {
		return 0, err
	}
	inv, err := c.takeInventory(objects, allNotes...)
	if err != nil {
		return 0, err
	}
	wanted := inv.wanted(named)
	urls, err := c.recordedURLs()
	if err != nil {
		return 0, err
	}
	urls = slices.DeleteFunc(urls, func(id ID) bool { return wanted[id] })
	return c.carryOut(inv.garbage(func(id ID) bool { return wanted[id] }), inv.notes, urls)
}

// Remove deletes objects, their earlier versions and all that goes with them, except what is
// pinned or held. It returns the bytes freed. It looks at no other object.
func (c *Cache) Remove(named iter.Seq[Named]) (freed int64, _ error) {
	r, err := c.findRemoval(named)
	if err != nil {
		return 0, err
	}
	return c.carryOut(r.plan(), r.ownNotes, r.urls)
}

// Footprint returns the bytes that Remove would consider, and those that it would free once each
// of some Pins had been set to other groups.
func (c *Cache) Footprint(named iter.Seq[Named], after map[*Pins][]PinGroup) (size, freed int64, _ error) {
	r, err := c.findRemoval(named)
	if err != nil {
		return 0, 0, err
	}
	pins, holds := map[cache.Digest]int{}, map[cache.Digest]int{}
	for p, groups := range after {
		p.countChanges(groups, pins, holds)
	}
	r.isHeld = c.heldAfter(holds)
	r.pinOf = func(d cache.Digest) PinKind { return min(PinKind(c.books.pinsOn(d)+pins[d]), KeptPin) } // any kind will do
	return deletion{r.objects, r.drafts}.size(), r.plan().size(), nil
}

// A removal is the inventory of some objects, their earlier versions and all that goes with them.
type removal struct {
	*inventory
	keys     map[cache.Key]bool
	ownNotes []note
	urls     []ID
}

func (r removal) plan() deletion {
	return deletion{r.garbage(func(id ID) bool { return !r.keys[id.Key] }).objects, r.drafts}
}

func (c *Cache) findRemoval(named iter.Seq[Named]) (removal, error) {
	inv, err := c.takeInventory(nil, partNote, versionNote, derivedNote)
	if err != nil {
		return removal{}, err
	}
	versions, keys, digests := inv.versions(), map[cache.Key]bool{}, map[cache.Digest]bool{}
	var urls []ID
	for n := range named {
		keys[n.ID.Key] = true
		if d, ok := c.DigestOf(n.ID); ok {
			digests[d] = true
		}
		if n.ID.Hashless {
			urls = append(urls, n.ID)
		}
		for _, d := range slices.Concat(n.Sources, versions[conceptKey(n.Concept)]) {
			digests[d] = true
		}
	}
	notes := slices.DeleteFunc(slices.Clone(inv.notes), func(n note) bool { return !digests[n.owner] })
	maps.Copy(digests, objectsOf(notes))
	for d := range digests {
		keys[cache.Key(d)] = true
	}
	inv.objects = c.statAll(digests)
	inv.drafts = slices.DeleteFunc(inv.drafts, func(d cache.DraftEntry) bool { return !ownedBy(d.Key, func(k cache.Key) bool { return keys[k] }) })
	return removal{inv, keys, notes, urls}, nil
}

// carryOut deletes, and then forgets those of the notes and URLs whose objects are gone.
func (c *Cache) carryOut(g deletion, notes []note, urls []ID) (freed int64, _ error) {
	c.deleteMu.Lock()
	err := c.deleteAll(g)
	c.deleteMu.Unlock()
	// Only the first Sync tells which objects another process's use has saved.
	if err := errors.Join(err, c.Sync(), c.forgetGone(notes, urls...), c.Sync()); err != nil {
		return 0, err
	}
	left, _ := c.ListDrafts() // another process may be writing some
	g.objects = slices.DeleteFunc(g.objects, func(e cache.Entry) bool { return c.Has(e.Digest) })
	g.drafts = slices.DeleteFunc(g.drafts, func(d cache.DraftEntry) bool {
		return slices.ContainsFunc(left, func(other cache.DraftEntry) bool { return other.Key == d.Key })
	})
	return g.size(), nil
}

// deleteAll needs deleteMu.
func (c *Cache) deleteAll(g deletion) (err error) {
	for _, d := range g.drafts {
		err = errors.Join(err, c.DeleteDrafts(d.Key))
	}
	return errors.Join(err, c.delete(g.digests()))
}
