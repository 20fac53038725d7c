package retention

import (
	"errors"
	"maps"
	"slices"

	"github.com/satchel/satchel/cache"
)

// The parts and the chunk table of a large object are objects themselves, so a store and a
// quota treat them like any other. A note ties each to its owner.

// A Part is an object that holds a run of another object's bytes.
type Part struct {
	Digest       cache.Digest
	Offset, Size int64
}

// AddPart stores bytes of an object that start at an offset.
func (c *Cache) AddPart(owner cache.Digest, offset int64, data []byte) (Part, error) {
	digest, err := c.Put(data, cache.Digest{})
	if err == nil {
		err = c.attachPart(owner, digest, offset)
	}
	return Part{digest, offset, int64(len(data))}, err
}

// CommitPart commits a draft that holds the start of an object.
func (c *Cache) CommitPart(owner cache.Digest, d cache.Draft) error {
	digest, err := c.Commit(d, cache.Digest{})
	if err != nil {
		return err
	}
	return c.attachPart(owner, digest, 0)
}

func (c *Cache) attachPart(owner, part cache.Digest, offset int64) error {
	if part == owner { // it is all of the object
		return nil
	}
	return c.addNote(note{kind: partNote, owner: owner, object: part, number: offset}, "1")
}

// HasDraft reports whether some of one form of an object has arrived.
func (c *Cache) HasDraft(id ID, form Form) bool { return c.DraftSize(id, form) > 0 }

// DraftSize returns how much of one form of an object has arrived.
func (c *Cache) DraftSize(id ID, form Form) int64 {
	drafts, _ := c.ListDrafts() // what cannot be listed cannot be used
	if i := slices.IndexFunc(drafts, func(d cache.DraftEntry) bool { return d.Key == id.DraftKey(form) }); i >= 0 {
		return drafts[i].Size
	}
	return 0
}

func (c *Cache) hasSomeOf(owner cache.Digest) bool {
	return len(c.Parts(owner)) > 0 || c.HasDraft(ByDigest(owner), Whole) || c.HasDraft(ByDigest(owner), Compressed)
}

// Parts returns what the store has of an object. If it has all of it, that is the only part.
func (c *Cache) Parts(owner cache.Digest) (parts []Part) {
	if e, err := c.Stat(owner); err == nil {
		return []Part{{owner, 0, e.Size}}
	}
	for _, a := range c.notes(partNote, owner.String()) {
		if e, err := c.Stat(a.object); err == nil {
			parts = append(parts, Part{a.object, a.number, e.Size})
		}
	}
	return parts
}

// DeleteLeftovers deletes the drafts and the parts of an object that has arrived whole.
// A part stays if an object with the same run of bytes still needs it.
func (c *Cache) DeleteLeftovers(owner cache.Digest) error {
	id, parts := ByDigest(owner), c.notes(partNote, owner.String())
	unneeded := objectsOf(parts)
	if len(parts) > 0 {
		for _, a := range c.notes(partNote, "") {
			if unneeded[a.object] && !c.Has(a.owner) {
				delete(unneeded, a.object)
			}
		}
	}
	return errors.Join(c.DeleteDrafts(id.DraftKey(Whole), id.DraftKey(Compressed), id.DraftKey(Patched)),
		c.deleteUnpinned(slices.Collect(maps.Keys(unneeded))), c.forgetGone(parts))
}

// A Version is an object that a concept has had, and its chunk table.
type Version struct {
	Digest, Table cache.Digest
	TableSize     int64
}

// AddVersion records that the store has all or part of a version, or its table. No index may
// name that version any more by the time that a later one can reuse its chunks.
func (c *Cache) AddVersion(concept string, v Version) error {
	return c.addNote(note{versionNote, conceptKey(concept), v.Digest, v.Table, v.TableSize}, "1")
}

// Versions returns the versions of a concept of which the store has all or part.
func (c *Cache) Versions(concept string) (versions []Version) {
	for _, a := range c.notes(versionNote, conceptKey(concept)) {
		if c.hasSomeOf(a.owner) {
			versions = append(versions, Version{a.owner, a.object, a.number})
		}
	}
	return versions
}
