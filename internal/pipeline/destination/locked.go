package destination

import (
	"cmp"
	"context"
	"crypto/cipher"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/format/seal"
)

// ReadInventory returns what can be known of a locked bundle without its key.
func ReadInventory(ctx context.Context, r Reader, l release.Lock) (release.Inventory, error) {
	data, err := ReadObject(ctx, r, l.Inventory)
	if err != nil {
		return release.Inventory{}, fmt.Errorf("read the inventory of locked bundle %q: %w", l.Bundle, err)
	}
	return release.DecodeInventory(data)
}

// LockedFiles returns the encrypted files of an index's locked bundles. It needs no key.
func LockedFiles(ctx context.Context, r Reader, x *release.Index) (files []release.File, _ error) {
	for _, l := range x.Locks {
		inventory, err := ReadInventory(ctx, r, l)
		if err != nil {
			return nil, err
		}
		files = append(files, inventory.Files()...)
	}
	return files, nil
}

// Unsealed returns a reader that gives encrypted files under their open paths. find works as [seal.Find] does.
func Unsealed(r Reader, find func(release.File) (release.File, seal.Cipher, error)) Reader {
	return unsealed{r, find}
}

type unsealed struct {
	Reader
	find func(release.File) (release.File, seal.Cipher, error)
}

func (u unsealed) Open(ctx context.Context, f release.File) (io.ReadCloser, error) {
	stored, c, err := u.find(f)
	if err != nil {
		return nil, err
	}
	body, err := u.Reader.Open(ctx, stored)
	if err != nil || stored == f {
		return body, err
	}
	return struct {
		io.Reader
		io.Closer
	}{cipher.StreamReader{S: c.From(0), R: body}, body}, nil
}

func withBundles(r Reader, bundles ...seal.Files) Reader {
	return Unsealed(r, func(f release.File) (release.File, seal.Cipher, error) {
		stored, c := seal.Find(f, bundles...)
		return stored, c, nil
	})
}

// ReadPart returns a locked bundle's part of the index, and the entry that describes it.
func ReadPart(ctx context.Context, r Reader, l release.Lock, key seal.Key) (*release.Index, seal.Entry, error) {
	entry, err := key.OpenEntry(l)
	if err != nil {
		return nil, entry, err
	}
	part, err := ReadIndex(ctx, withBundles(r, seal.Files{Key: key, Names: entry.Sealed}), entry.Object)
	if err != nil {
		return nil, entry, fmt.Errorf("locked bundle %q: %w", l.Bundle, err)
	}
	return part, entry, nil
}

// Unlock returns an index as it would be if the bundles that are open, or whose secrets are given by
// name, were not locked, and a reader of its files. If there are any, the index lists no packs.
func Unlock(ctx context.Context, r Reader, x *release.Index, secrets map[string]seal.Secret) (*release.Index, Reader, error) {
	whole := *x
	whole.Packs, whole.Locks, whole.Bundles = nil, nil, slices.Clone(x.Bundles)
	var opened []seal.Files
	var added []release.Concept
	links := map[string][]string{}
	for _, l := range x.Locks {
		key, ok := seal.Fit(l, secrets[l.Bundle])
		if !ok {
			whole.Locks = append(whole.Locks, l)
			continue
		}
		part, _, err := ReadPart(ctx, r, l, key)
		if err != nil {
			return nil, nil, err
		}
		own := release.Bundle{Name: l.Bundle, Auto: slices.Contains(part.Bundles, release.Bundle{Name: l.Bundle, Auto: true})}
		whole.Bundles = slices.Insert(whole.Bundles, min(max(l.Place, 0), len(x.Bundles))+len(opened), own)
		opened, added = append(opened, seal.Files{Key: key, Names: part.Sealed}), append(added, part.Concepts...)
		for from, to := range part.Links {
			links[from] = append(links[from], to...)
		}
	}
	if opened == nil {
		return x, r, nil
	}
	whole.Concepts = joinConcepts(slices.Concat(x.Concepts, added), links)
	return &whole, withBundles(r, opened...), nil
}

// CheckKeys fails unless each secret fits the bundle of its name in one of the indexes.
func CheckKeys(secrets map[string]seal.Secret, indexes ...*release.Index) error {
	for _, name := range slices.Sorted(maps.Keys(secrets)) {
		fits := func(l release.Lock) bool { return l.KeyID == secrets[name].KeyFor(name).ID() }
		if !slices.ContainsFunc(indexes, func(x *release.Index) bool { return slices.ContainsFunc(x.Locks, fits) }) {
			return fmt.Errorf("%w: the release has no locked bundle %q that it fits", seal.ErrWrongKey, name)
		}
	}
	return nil
}

// joinConcepts sorts concepts, makes one of those that have the same name, and adds to what they need.
func joinConcepts(all []release.Concept, links map[string][]string) (joined []release.Concept) {
	union := func(a, b []string) []string { return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b)))) }
	slices.SortStableFunc(all, func(a, b release.Concept) int { return strings.Compare(a.Name, b.Name) })
	for _, c := range all {
		if len(joined) == 0 || joined[len(joined)-1].Name != c.Name {
			c.Needs = union(c.Needs, links[c.Name])
			joined = append(joined, c)
			continue
		}
		first := &joined[len(joined)-1]
		first.Template, first.Bundles, first.Needs = cmp.Or(c.Template, first.Template), union(first.Bundles, c.Bundles), union(first.Needs, c.Needs)
		for _, v := range c.Variants {
			if !slices.ContainsFunc(first.Variants, func(other release.Variant) bool { return maps.Equal(v.When, other.When) }) {
				first.Variants = append(slices.Clip(first.Variants), v)
			}
		}
	}
	return joined
}
