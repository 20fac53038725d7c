package inspect

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/satchel/satchel/internal/base/units"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/format/seal"
	"github.com/satchel/satchel/internal/pipeline/destination"
)

// This file holds one rule: what a published release has locked stays locked, under the same key.
//
// Without the key nobody can tell whether an open file is a locked one, which is the point of the
// lock. So a file is suspect if it is new in the open while something has left the lock.

// A Breach is a way in which a release defeats the lock of a bundle.
type Breach struct {
	Bundle       string
	Exposes      bool // or else it only changes the key
	What, Advice string
}

const keepLocked = "Keep it in a bundle with locked = true or, to give that bundle to all players, add open = true"

// A lockCheck compares indexes with the locks of published ones.
type lockCheck struct {
	files   destination.Reader
	secrets map[string]seal.Secret

	indexes  map[release.Digest]*release.Index // with their open locks joined; nil if lost
	readable map[release.Digest]bool           // the objects that anyone can read already
	breaches []Breach
}

// Breaches compares the next head of a channel with the locks in every range of the published heads.
// Secrets are optional, and make the answer exact. An index or an inventory that is missing or
// damaged must not hold up a fix, so it is only listed as lost.
func Breaches(ctx context.Context, files destination.Reader, next *release.Head, published []*release.Head, secrets map[string]seal.Secret) (_ []Breach, lost []error, _ error) {
	c := &lockCheck{files: files, secrets: secrets, indexes: map[release.Digest]*release.Index{}, readable: map[release.Digest]bool{}}
	tolerate := func(err error) error {
		if destination.IsLost(err) {
			lost, err = append(lost, err), nil
		}
		return err
	}
	var holders []release.Digest
	for _, head := range published {
		for _, r := range head.AllRanges() {
			if _, seen := c.indexes[r.SHA256]; seen {
				continue
			}
			if err := tolerate(c.readPublished(ctx, r.Object)); err != nil {
				return nil, nil, err
			}
			if x := c.indexes[r.SHA256]; x != nil && len(x.Locks) > 0 {
				holders = append(holders, r.SHA256)
			}
		}
	}
	var inBase []string
	for _, r := range next.AllRanges() {
		replaced := servedTo(r, next.Channel, published)
		if slices.Contains(replaced, r.SHA256) {
			continue
		}
		if len(holders) > 0 {
			forebears := replaced
			if len(replaced) == 0 || next.Basis != nil && next.Basis.Channel == destination.DefaultChannel {
				forebears = slices.Concat(replaced, servedTo(r, destination.DefaultChannel, published))
			}
			if err := tolerate(c.compare(ctx, r.Object, holders, replaced, forebears)); err != nil {
				return nil, nil, err
			}
		}
		if next.Basis != nil {
			inBase = next.Basis.Exposes
		}
	}
	for _, bundle := range inBase { // last, since it names no file
		c.add(Breach{bundle, true, fmt.Sprintf("what locked bundle %s has in the build's base may become readable by anyone", bundle), keepLocked})
	}
	return c.breaches, lost, nil
}

// servedTo returns the indexes that a channel gives to the oldest clients of a range, or else to its own oldest.
func servedTo(clients release.Range, channel string, published []*release.Head) (indexes []release.Digest) {
	for _, head := range published {
		if head.Channel != channel {
			continue
		}
		served := destination.IndexesFor(head, clients)
		if served == nil {
			served = []release.Object{head.Indexes[0].Object}
		}
		for _, o := range served {
			indexes = append(indexes, o.SHA256)
		}
	}
	return indexes
}

func (c *lockCheck) readPublished(ctx context.Context, o release.Object) error {
	_, open, err := c.read(ctx, o)
	if c.indexes[o.SHA256] = open; err != nil {
		return err
	}
	for _, concept := range open.Concepts {
		for _, v := range concept.Variants {
			c.readable[v.SHA256] = true
		}
	}
	return nil
}

// read returns an index as it is, and as it is for anyone without a key.
func (c *lockCheck) read(ctx context.Context, o release.Object) (x, open *release.Index, err error) {
	if x, err = destination.ReadIndex(ctx, c.files, o); err == nil {
		open, _, err = destination.Unlock(ctx, c.files, x, nil)
	}
	return x, open, err
}

// add keeps the first breach of each kind for a bundle.
func (c *lockCheck) add(b Breach) {
	if !slices.ContainsFunc(c.breaches, func(other Breach) bool { return other.Bundle == b.Bundle && other.Exposes == b.Exposes }) {
		c.breaches = append(c.breaches, b)
	}
}

// compare looks at one index. Its forebears are those that it replaces, and for a new channel or a build on live, their peers there.
func (c *lockCheck) compare(ctx context.Context, o release.Object, holders, replaced, forebears []release.Digest) (lost error) {
	next, open, err := c.read(ctx, o)
	if err != nil {
		return err
	}
	var before []*release.Index
	for _, digest := range replaced {
		before = append(before, cmp.Or(c.indexes[digest], new(release.Index)))
	}
	for _, holder := range holders {
		fresh := c.newlyOpen(open, append(slices.Clip(before), c.indexes[holder]))
		for _, was := range c.indexes[holder].Locks {
			is, stays := next.Lock(was.Bundle)
			if is.KeyID == was.KeyID && is.IsOpen() {
				continue
			}
			hasKey := func(x *release.Index) bool { l, _ := x.Lock(is.Bundle); return l.KeyID == is.KeyID }
			if stays && is.KeyID != was.KeyID && !slices.ContainsFunc(before, hasKey) {
				c.add(Breach{was.Bundle, false, fmt.Sprintf("buyers lose locked bundle %s, which has another key", was.Bundle), "Build with the key that players have"})
			}
			unlocks := !stays && hasBundle(next, was.Bundle) && !slices.ContainsFunc(before, func(x *release.Index) bool { return hasBundle(x, was.Bundle) })
			switch key, fits := seal.Fit(was, c.secrets[was.Bundle]); {
			case len(fresh) == 0:
			case unlocks:
				c.add(Breach{was.Bundle, true, fmt.Sprintf("bundle %s loses its lock, and becomes readable by anyone: %s", was.Bundle, namesOf(fresh, was.Bundle)), keepLocked})
			case fits:
				err = c.identify(ctx, was, key, fresh)
			default:
				err = c.suspect(ctx, was, is, fresh, slices.Contains(forebears, holder))
			}
			if err != nil && !destination.IsLost(err) {
				return err
			}
			lost = cmp.Or(lost, err)
		}
	}
	return lost
}

func hasBundle(x *release.Index, name string) bool {
	return slices.ContainsFunc(x.Bundles, func(b release.Bundle) bool { return b.Name == name })
}

// newlyOpen returns the concepts of an index, with only the variants that none of the others has,
// and whose bytes are not public yet.
func (c *lockCheck) newlyOpen(x *release.Index, others []*release.Index) []release.Concept {
	return keepVariants(x.Concepts, func(name string, v release.Variant) bool {
		return !c.readable[v.SHA256] && !slices.ContainsFunc(others, func(other *release.Index) bool { return hasVariant(other, name, v) })
	})
}

// identify reports the fresh variants that have the name or the bytes of a locked one.
func (c *lockCheck) identify(ctx context.Context, was release.Lock, key seal.Key, fresh []release.Concept) error {
	part, _, err := destination.ReadPart(ctx, c.files, was, key)
	if err != nil {
		return err
	}
	locked := map[release.Digest]bool{}
	for _, concept := range part.Concepts {
		for _, v := range concept.Variants {
			locked[v.SHA256] = v.Size > 0
		}
	}
	exposed := keepVariants(fresh, func(name string, v release.Variant) bool { return locked[v.SHA256] || hasVariant(part, name, v) })
	if len(exposed) > 0 {
		c.add(Breach{was.Bundle, true, fmt.Sprintf("content of locked bundle %s becomes readable by anyone: %s", was.Bundle, namesOf(exposed, "")), keepLocked})
	}
	return nil
}

// suspect reports the fresh variants, if something has left the lock. A release may never have had
// what a lock outside its forebears holds, such as a DLC that is still on qa. Then the sizes must fit too.
func (c *lockCheck) suspect(ctx context.Context, was, is release.Lock, fresh []release.Concept, inForebear bool) error {
	before, err := destination.ReadInventory(ctx, c.files, was)
	var after release.Inventory
	if err == nil && is.KeyID == was.KeyID {
		after, err = destination.ReadInventory(ctx, c.files, is)
	}
	if err != nil {
		return err
	}
	left := countLeavers(release.Outlines(before, after))
	if !inForebear {
		sizes := map[int64]bool{}
		for name, size := range before.Sizes {
			if _, stays := after.Sizes[name]; !stays {
				sizes[size] = true
			}
		}
		// In a large bundle some sizes fit by chance, but not those of half of what has left.
		if fresh = keepVariants(fresh, func(_ string, v release.Variant) bool { return sizes[v.File().Size] }); 2*len(fresh) < left {
			return nil
		}
	}
	if left > 0 && len(fresh) > 0 {
		c.add(Breach{was.Bundle, true, fmt.Sprintf("locked bundle %s loses %s, and what has moved to these new open files becomes readable by anyone: %s",
			was.Bundle, units.Count(left, "concept"), namesOf(fresh, "")), keepLocked})
	}
	return nil
}

// countLeavers counts the concepts of which something may have left a lock. A lock takes every
// language, tier and platform of a variant, so one that is gone by itself was deleted.
func countLeavers(before, after release.Outline) (count int) {
	own := func(when map[string]string) string {
		when = maps.Clone(when)
		maps.DeleteFunc(when, func(variable, _ string) bool { return release.IsStandard(variable) })
		return Describe(when)
	}
	for mark, variants := range before {
		if slices.ContainsFunc(variants, func(was map[string]string) bool {
			return !slices.ContainsFunc(after[mark], func(is map[string]string) bool { return own(is) == own(was) })
		}) {
			count++
		}
	}
	return count
}

func hasVariant(x *release.Index, name string, v release.Variant) bool {
	c := (&Index{Index: x}).Concept(name)
	return c != nil && slices.ContainsFunc(c.Variants, func(other release.Variant) bool { return maps.Equal(other.When, v.When) })
}

func keepVariants(concepts []release.Concept, keep func(name string, v release.Variant) bool) (kept []release.Concept) {
	for _, c := range concepts {
		if c.Variants = slices.DeleteFunc(slices.Clone(c.Variants), func(v release.Variant) bool { return !keep(c.Name, v) }); len(c.Variants) > 0 {
			kept = append(kept, c)
		}
	}
	return kept
}

// namesOf lists some concepts, those of one bundle first.
func namesOf(concepts []release.Concept, bundle string) string {
	var first, rest []string
	for _, c := range concepts {
		if slices.Contains(c.Bundles, bundle) {
			first = append(first, c.Name)
		} else {
			rest = append(rest, c.Name)
		}
	}
	return ListNames(append(first, rest...))
}
