package inspect

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/format/release"
)

// A ChangeKind says what happened to a variant.
type ChangeKind string

// The kinds of change.
const (
	Added   ChangeKind = "added"
	Changed ChangeKind = "changed"
	Removed ChangeKind = "removed"
)

// A Change is one variant that differs.
type Change struct {
	Kind    ChangeKind `json:"kind"`
	Concept string     `json:"concept"`
	When    string     `json:"when,omitempty"`
	Size    int64      `json:"size"`

	// Download is what the variant costs a player who has the old release.
	Download int64 `json:"download"`
	Patch    bool  `json:"patch,omitempty"`
}

// A Cost is what a player downloads, without the head.
type Cost struct {
	Objects    int   `json:"objects"`
	Bytes      int64 `json:"bytes"` // with the index
	IndexBytes int64 `json:"indexBytes"`
}

// A Difference is what changed between two releases.
type Difference struct {
	Changes []Change `json:"changes"`

	// Settings names what changed besides content, such as "date windows".
	Settings []string `json:"settings"`

	// OtherRanges is from [OtherRanges].
	OtherRanges []string `json:"otherRanges"`

	// Update is for a player who has everything of the old release for the profile,
	// and wants everything of the new. Fresh is for one who has nothing.
	Update Cost `json:"update"`
	Fresh  Cost `json:"fresh"`
}

// Compare returns what changed from one release to another.
func Compare(ctx context.Context, old, next *Index, p index.Profile) (*Difference, error) {
	r := &Difference{Changes: []Change{}, Settings: []string{}}
	reuses := r.compareVariants(ctx, old, next)
	r.compareSettings(old, next)
	had, err := objectsFor(old, p)
	if err != nil {
		return nil, err
	}
	wanted, err := objectsFor(next, p)
	if err != nil {
		return nil, err
	}
	held := holdings{old.Object.SHA256: true}
	for digest := range had {
		held[digest] = true
	}
	r.Update, r.Fresh = held.cost(next.Object, wanted, reuses), holdings{}.cost(next.Object, wanted, nil)
	return r, nil
}

func (h holdings) cost(indexObject release.Object, wanted map[release.Digest]release.Object, r reuses) (c Cost) {
	c.IndexBytes, _ = h.price(indexObject, nil)
	c.Bytes = c.IndexBytes
	for digest, o := range wanted {
		if !h[digest] {
			bytes, _ := h.price(o, r)
			c.Objects, c.Bytes = c.Objects+1, c.Bytes+bytes
		}
	}
	return c
}

func objectsFor(s *Index, p index.Profile) (map[release.Digest]release.Object, error) {
	objects := map[release.Digest]release.Object{}
	for i := range s.Concepts {
		o, err := s.Resolve(p, &s.Concepts[i])
		if err == nil {
			objects[o.SHA256] = o
		} else if !errors.Is(err, index.ErrNoVariant) {
			return nil, err
		}
	}
	return objects, nil
}

func (r *Difference) compareVariants(ctx context.Context, old, next *Index) reuses {
	reuses := reuses{}
	type key struct{ concept, when string }
	held, before := holdings{}, map[key]release.Object{}
	for _, c := range old.Concepts {
		for _, v := range c.Variants {
			held[v.SHA256], before[key{c.Name, Describe(v.When)}] = true, v.Object
		}
	}
	for _, c := range next.Concepts {
		for _, v := range c.Variants {
			k := key{c.Name, Describe(v.When)}
			was, existed := before[k]
			delete(before, k)
			if was.SHA256 == v.SHA256 {
				continue
			}
			change := Change{Kind: Added, Concept: k.concept, When: k.when, Size: v.Size}
			if existed {
				change.Kind = Changed
				reuses.add(ctx, old, next, was, v.Object)
			}
			change.Download, change.Patch = held.price(v.Object, reuses)
			r.Changes = append(r.Changes, change)
		}
	}
	for k := range maps.Keys(before) {
		r.Changes = append(r.Changes, Change{Kind: Removed, Concept: k.concept, When: k.when, Size: before[k].Size})
	}
	slices.SortFunc(r.Changes, func(a, b Change) int { return strings.Compare(a.Concept+"\x00"+a.When, b.Concept+"\x00"+b.When) })
	return reuses
}

func (r *Difference) compareSettings(old, next *Index) {
	note := func(what string, same bool) {
		if !same {
			r.Settings = append(r.Settings, what)
		}
	}
	note("default language", old.DefaultLanguage == next.DefaultLanguage)
	note("quality tiers", slices.Equal(old.Qualities, next.Qualities))
	note("date windows", reflect.DeepEqual(old.Windows, next.Windows))
	note("A/B splits", reflect.DeepEqual(old.Splits, next.Splits))
	note("bundles", slices.Equal(old.Bundles, next.Bundles))
	contents := [2]map[string]release.Digest{{}, {}}
	for i, x := range []*Index{old, next} {
		for _, l := range x.Locks {
			contents[i][l.Bundle] = l.Content
		}
	}
	either := maps.Clone(contents[0])
	maps.Copy(either, contents[1])
	for _, name := range slices.Sorted(maps.Keys(either)) {
		note("locked bundle "+name, contents[0][name] == contents[1][name])
	}
	for _, c := range next.Concepts {
		if was := old.Concept(c.Name); was != nil {
			note("whether "+c.Name+" is core", was.Core == c.Core)
			note("bundles of "+c.Name, slices.Equal(was.Bundles, c.Bundles))
			note("dependencies of "+c.Name, slices.Equal(was.Needs, c.Needs))
		}
	}
}
