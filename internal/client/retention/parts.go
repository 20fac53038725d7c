package retention

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/format/release"
)

// The parts and the chunk table of a large object are objects themselves, so a store and a
// quota treat them like any other. A record ties each to its owner. All that such a record says
// is in its name, so two writers never change the same one, and one listing reads them all.
const (
	partPrefix    = "v1/part/"    // OWNER/PART/OFFSET
	versionPrefix = "v1/version/" // CONCEPT/OWNER/TABLE/TABLESIZE
)

// An attachment is a record of a part or of a version.
type attachment struct {
	name          string
	owner, object cache.Digest
	number        int64
}

func (a attachment) isPart() bool { return strings.HasPrefix(a.name, partPrefix) }

func (c *Cache) attach(prefix string, a attachment) error {
	name := fmt.Sprintf("%s%s/%s/%d", prefix, a.owner, a.object, a.number)
	if _, err := c.Record(name); err == nil {
		return nil
	}
	return c.SetRecord(name, []byte{1})
}

// attachments lists the records under some prefixes. What cannot be read is left out, and
// costs only a download.
func (c *Cache) attachments(prefixes ...string) (all []attachment) {
	for _, prefix := range prefixes {
		names, _ := c.ListRecords(prefix)
		for _, name := range names {
			fields := strings.Split(name, "/")
			fields = fields[len(fields)-3:]
			var owner, object release.Digest
			number, err := strconv.ParseInt(fields[2], 10, 64)
			if errors.Join(err, owner.UnmarshalText([]byte(fields[0])), object.UnmarshalText([]byte(fields[1]))) == nil && number >= 0 {
				all = append(all, attachment{name, cache.Digest(owner), cache.Digest(object), number})
			}
		}
	}
	return all
}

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
	return c.attach(partPrefix, attachment{owner: owner, object: part, number: offset})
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
	for _, a := range c.attachments(partPrefix + owner.String()) {
		if e, err := c.Stat(a.object); err == nil {
			parts = append(parts, Part{a.object, a.number, e.Size})
		}
	}
	return parts
}

// DeleteLeftovers deletes the drafts and the parts of an object that has arrived whole.
// A part stays if an object with the same run of bytes still needs it.
func (c *Cache) DeleteLeftovers(owner cache.Digest) error {
	id, parts := ByDigest(owner), c.attachments(partPrefix+owner.String())
	unneeded := map[cache.Digest]bool{}
	for _, a := range parts {
		unneeded[a.object] = true
	}
	if len(parts) > 0 {
		for _, a := range c.attachments(partPrefix) {
			if unneeded[a.object] && !c.Has(a.owner) {
				delete(unneeded, a.object)
			}
		}
	}
	return errors.Join(c.DeleteDrafts(id.DraftKey(Whole), id.DraftKey(Compressed), id.DraftKey(Patched)),
		c.DeleteUnpinned(slices.Collect(maps.Keys(unneeded))), c.deleteStaleAttachments(parts))
}

// A Version is an object that a concept has had, and its chunk table.
type Version struct {
	Digest, Table cache.Digest
	TableSize     int64
}

func versionsOf(concept string) string {
	return fmt.Sprintf("%s%x/", versionPrefix, sha256.Sum256([]byte(concept)))
}

// AddVersion records that the store has all or part of a version, or its table. No index may
// name that version any more by the time that a later one can reuse its chunks.
func (c *Cache) AddVersion(concept string, v Version) error {
	return c.attach(versionsOf(concept), attachment{owner: v.Digest, object: v.Table, number: v.TableSize})
}

// Versions returns the versions of a concept of which the store has all or part.
func (c *Cache) Versions(concept string) (versions []Version) {
	for _, a := range c.attachments(versionsOf(concept)) {
		if c.hasSomeOf(a.owner) {
			versions = append(versions, Version{a.owner, a.object, a.number})
		}
	}
	return versions
}

// withAttachments extends a choice of objects to spare, so that parts and tables share their owner's fate.
func (c *Cache) withAttachments(all []attachment, spare, inUse func(cache.Digest) bool) func(cache.Digest) bool {
	attached := map[cache.Digest]bool{}
	for _, a := range all {
		useless := a.isPart() && c.Has(a.owner)
		attached[a.object] = attached[a.object] || (spare(a.owner) || inUse(a.owner)) && !useless
	}
	return func(d cache.Digest) bool {
		if spared, ok := attached[d]; ok {
			return spared
		}
		return spare(d)
	}
}

func (c *Cache) deleteStaleAttachments(all []attachment) (err error) {
	for _, a := range all {
		if !c.Has(a.object) && (a.isPart() || !c.hasSomeOf(a.owner)) {
			err = errors.Join(err, c.SetRecord(a.name, nil))
		}
	}
	return err
}
