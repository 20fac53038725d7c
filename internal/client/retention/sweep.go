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
func (c *Cache) Usage() (Usage, error) {
	var u Usage
	entries, listErr := c.List()
	drafts, draftsErr := c.ListDrafts()
	pins, pinsErr := c.pins()
	if err := errors.Join(listErr, draftsErr, pinsErr); err != nil {
		return u, err
	}
	attached := map[cache.Digest]*int64{}
	for _, a := range c.attachments(partPrefix, versionPrefix) {
		attached[a.object] = &u.IndexBytes
		if a.isPart() {
			attached[a.object] = &u.PartialBytes
		}
	}
	for _, e := range entries {
		if sum := attached[e.Digest]; sum != nil {
			*sum += e.Size
			continue
		}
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

// DeleteExcept deletes every object and draft for which spare reports false, except what
// is pinned or held, and returns the bytes freed. spare is asked about digests and about
// URLs. An object stays if either of them is spared.
func (c *Cache) DeleteExcept(spare func(ID) bool) (int64, error) {
	aliases, err := c.Aliases()
	if err != nil {
		return 0, err
	}
	aliased := map[cache.Digest]bool{}
	for _, id := range aliases {
		if d, ok := c.DigestOf(id); ok && spare(id) {
			aliased[d] = true
		}
	}
	// A draft is of no use once its object has come by another way, such as a pack.
	spareKey := func(key cache.Key) bool {
		return spare(ID{Key: key}) && !c.Has(cache.Digest(key)) || spare(ID{key, true})
	}
	return c.deleteUnless(
		func(d cache.Digest) bool { return aliased[d] || spare(ByDigest(d)) },
		func(draft cache.Key) bool { return ownedBy(draft, spareKey) },
		spare)
}

// Remove deletes those objects and their drafts, except what is pinned or held,
// and returns the bytes freed.
func (c *Cache) Remove(ids []ID) (int64, error) {
	unwanted, digests := map[cache.Key]bool{}, map[cache.Digest]bool{}
	for _, id := range ids {
		unwanted[id.Key] = true
		if d, ok := c.DigestOf(id); ok {
			digests[d] = true
		}
	}
	return c.deleteUnless(
		func(d cache.Digest) bool { return !digests[d] },
		func(draft cache.Key) bool { return !ownedBy(draft, func(key cache.Key) bool { return unwanted[key] }) },
		func(id ID) bool { return !unwanted[id.Key] })
}

func (c *Cache) deleteUnless(spareObject func(cache.Digest) bool, spareDraft func(cache.Key) bool, spareRecords func(ID) bool) (freed int64, err error) {
	c.deleteMu.Lock()
	defer c.deleteMu.Unlock()
	entries, listErr := c.listDeletable()
	drafts, draftsErr := c.idleDrafts()
	pins, pinsErr := c.pins()
	if err := errors.Join(listErr, draftsErr, pinsErr); err != nil {
		return 0, err
	}
	usedByOthers := c.UsedByOthers()
	inUse := func(d cache.Digest) bool { return pins[d] != "" || c.isHeld(d) || usedByOthers(d) }
	attachments := c.attachments(partPrefix, versionPrefix)
	spareObject = c.withAttachments(attachments, spareObject, inUse)
	var objects []cache.Digest
	for _, e := range entries {
		if !inUse(e.Digest) && !spareObject(e.Digest) {
			objects, freed = append(objects, e.Digest), freed+e.Size
		}
	}
	var keys []cache.Key
	var sizes []int64
	for _, d := range drafts {
		if !spareDraft(d.Key) {
			keys, sizes, freed = append(keys, d.Key), append(sizes, d.Size), freed+d.Size
		}
	}
	// Only the first Sync tells which objects another process's use has saved.
	if err := errors.Join(c.delete(objects), c.DeleteDrafts(keys...), c.Sync(), c.deleteURLRecords(spareRecords), c.deleteStaleAttachments(attachments), c.Sync()); err != nil {
		return 0, err
	}
	drafts, _ = c.ListDrafts() // another process may be writing some, which have stayed
	for _, d := range drafts {
		if i := slices.Index(keys, d.Key); i >= 0 {
			freed -= sizes[i]
		}
	}
	_ = c.Compact() // otherwise later downloads use the room
	return freed, nil
}

// deleteURLRecords deletes what is recorded about URLs whose objects are gone.
func (c *Cache) deleteURLRecords(spare func(ID) bool) error {
	for _, prefix := range []string{aliasPrefix, fallbackPrefix} {
		ids, err := c.listIDs(prefix)
		if err != nil {
			return err
		}
		for _, id := range ids {
			if spare(id) {
				continue
			}
			if d, ok := c.DigestOf(id); ok && c.Has(d) {
				continue
			}
			if err := c.SetRecord(recordName(prefix, id), nil); err != nil {
				return err
			}
		}
	}
	return nil
}

// DeleteUnpinned deletes those of the objects that are neither pinned nor held.
func (c *Cache) DeleteUnpinned(digests []cache.Digest) error {
	if len(digests) == 0 {
		return nil
	}
	c.deleteMu.Lock()
	defer c.deleteMu.Unlock()
	pins, err := c.pins()
	if err != nil {
		return err
	}
	return c.delete(slices.DeleteFunc(digests, func(d cache.Digest) bool { return pins[d] != "" || c.isHeld(d) }))
}
