package inspect

import (
	"cmp"
	"slices"

	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/format/release"
)

// A Size is what some concepts take, with each object counted once.
type Size struct {
	Name     string `json:"name,omitempty"`
	Concepts int    `json:"concepts"`
	Stored   int64  `json:"stored"`   // in a player's cache
	Download int64  `json:"download"` // on the way there, for a new player
}

// Sizes measure a release for one player.
type Sizes struct {
	Total     Size   `json:"total"`
	Bundles   []Size `json:"bundles"` // in download order, each with what it depends on
	Unbundled Size   `json:"unbundled"`
	Largest   []Size `json:"largest"` // every concept, the largest download first
}

// Measure returns the sizes for a profile. With nil, the largest variant of each concept counts, so that no player has more.
func (x *Index) Measure(p *index.Profile) Sizes {
	s := Sizes{Bundles: []Size{}, Largest: []Size{}}
	objects, members := map[string]release.Object{}, map[string][]string{}
	var all, unbundled []string
	for i := range x.Concepts {
		c := &x.Concepts[i]
		o := slices.MaxFunc(c.Variants, func(a, b release.Variant) int { return cmp.Compare(a.StoredSize(), b.StoredSize()) }).Object
		if p != nil {
			var err error
			if o, err = x.Resolve(*p, c); err != nil {
				continue // it is not for this player
			}
		}
		objects[c.Name], all, s.Largest = o, append(all, c.Name), append(s.Largest, Size{c.Name, 1, o.Size, o.StoredSize()})
		for _, name := range c.Bundles {
			members[name] = append(members[name], c.Name)
		}
		if len(c.Bundles) == 0 {
			unbundled = append(unbundled, c.Name)
		}
	}
	sum := func(name string, concepts []string) Size {
		size, seen, counted := Size{Name: name}, map[string]bool{}, map[release.Digest]bool{}
		for i := 0; i < len(concepts); i++ {
			o, ok := objects[concepts[i]]
			if !ok || seen[concepts[i]] {
				continue
			}
			if size.Concepts++; !counted[o.SHA256] {
				size.Stored, size.Download = size.Stored+o.Size, size.Download+o.StoredSize()
			}
			seen[concepts[i]], counted[o.SHA256] = true, true
			if c := x.Concept(concepts[i]); c != nil {
				concepts = append(concepts, c.Needs...)
			}
		}
		return size
	}
	for _, b := range x.Bundles {
		s.Bundles = append(s.Bundles, sum(b.Name, members[b.Name]))
	}
	s.Total, s.Unbundled = sum("", all), sum("", unbundled)
	slices.SortStableFunc(s.Largest, func(a, b Size) int { return cmp.Compare(b.Download, a.Download) })
	return s
}
