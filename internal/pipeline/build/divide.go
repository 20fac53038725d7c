package build

import (
	"slices"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/format/seal"
	"github.com/satchel/satchel/internal/pipeline/config"
	"github.com/satchel/satchel/internal/pipeline/problem"
	"github.com/satchel/satchel/internal/pipeline/scan"
)

// This file divides a plan into what is public and a part for each locked bundle. Each is then
// written as a release of its own, so nothing is ever shared, patched or packed across a lock.

// A lockedBundle is one that is yet to be written.
type lockedBundle struct {
	config.Bundle
	key   seal.Key
	place int
	part  *release.Index
	has   map[string]bool // the part's concepts, and whether the public index lacks each
}

// setLockedAside takes the locked bundles out of the writer's plan.
func (w *writer) setLockedAside() error {
	public := *w.plan.Index
	public.Bundles, public.Concepts = nil, nil
	for _, b := range w.plan.Manifest.Bundles {
		if !b.Locked {
			public.Bundles = append(public.Bundles, b.Bundle)
			continue
		}
		w.locked = append(w.locked, &lockedBundle{
			Bundle: b, key: w.BundleKeys[b.Name].KeyFor(b.Name), place: len(public.Bundles), has: map[string]bool{},
			part: &release.Index{Format: release.Format, Bundles: []release.Bundle{b.Bundle}, Links: map[string][]string{}},
		})
	}
	if w.locked == nil {
		return nil
	}
	isPublic := map[string]bool{}
	for _, c := range w.plan.Index.Concepts {
		if c = w.divide(c); len(c.Variants) > 0 {
			public.Concepts, isPublic[c.Name] = append(public.Concepts, c), true
		}
	}
	problems := w.divideNeeds(&public, isPublic)
	w.plan = w.planOf(&public)
	w.result.Warnings = append(w.result.Warnings, problems...)
	return problems.Err()
}

// planOf returns the writer's plan with another index.
func (w *writer) planOf(x *release.Index) *scan.Plan {
	p := *w.plan
	p.Index = x
	return &p
}

// divide gives each locked bundle its variants of a concept, and returns the rest.
func (w *writer) divide(c release.Concept) (rest release.Concept) {
	selected := w.plan.Locked[c.Name]
	if selected == nil {
		return c
	}
	variants := func(keep func(release.Variant) bool) []release.Variant {
		return slices.DeleteFunc(slices.Clone(c.Variants), func(v release.Variant) bool { return !keep(v) })
	}
	takes := func(b *lockedBundle, v release.Variant) bool {
		return slices.ContainsFunc(selected, func(s scan.LockedVariant) bool { return s.Bundle == b.Name && covers(s.When, v.When) })
	}
	rest = c
	rest.Template = "" // it may be the path of a locked file
	rest.Variants = variants(func(v release.Variant) bool {
		return !slices.ContainsFunc(w.locked, func(b *lockedBundle) bool { return takes(b, v) })
	})
	rest.Bundles = slices.DeleteFunc(slices.Clone(c.Bundles), func(name string) bool {
		return slices.ContainsFunc(w.locked, func(b *lockedBundle) bool { return b.Name == name })
	})
	for _, b := range w.locked {
		own := c
		if own.Variants = variants(func(v release.Variant) bool { return takes(b, v) }); len(own.Variants) == 0 {
			continue
		}
		own.Bundles = append([]string{b.Name}, rest.Bundles...)
		for _, name := range rest.Bundles {
			if open := (release.Bundle{Name: name}); !slices.Contains(b.part.Bundles, open) {
				b.part.Bundles = append(b.part.Bundles, open)
			}
		}
		b.part.Concepts, b.has[c.Name] = append(b.part.Concepts, own), len(rest.Variants) == 0
	}
	return rest
}

// covers reports whether a lock on one variant holds for another. It holds for every language, tier and
// platform, and leaves open only what differs in a variable of the game's, such as the season.
func covers(locked, other map[string]string) bool {
	for variable, value := range locked {
		if !release.IsStandard(variable) && other[variable] != value {
			return false
		}
	}
	return true
}

// divideNeeds leaves the public index the dependencies between its own concepts. Any other is
// known only to the holders of the key without which one of its ends does not exist.
func (w *writer) divideNeeds(public *release.Index, isPublic map[string]bool) (problems problem.List) {
	for _, b := range w.locked {
		for i := range b.part.Concepts {
			c := &b.part.Concepts[i]
			needs := c.Needs
			c.Needs = nil
			for _, need := range needs {
				switch _, inPart := b.has[need]; {
				case isPublic[c.Name]:
				case inPart:
					c.Needs = append(c.Needs, need)
				case isPublic[need]:
					b.part.Links[c.Name] = append(b.part.Links[c.Name], need)
				default:
					problems.Add(c.Name, 0, "it is in locked bundle %q and needs %s, which only another locked bundle has: include that in both", b.Name, need)
				}
			}
		}
	}
	for i := range public.Concepts {
		c := &public.Concepts[i]
		c.Needs = slices.DeleteFunc(slices.Clone(c.Needs), func(need string) bool {
			for _, b := range w.locked {
				if !b.has[need] {
					continue
				}
				b.part.Links[c.Name] = append(b.part.Links[c.Name], need)
				if _, hasVariant := b.has[c.Name]; !hasVariant && !b.Open {
					problems.Warn(c.Name, 0, "it needs %s, which does not exist for players without the key of bundle %q", need, b.Name)
				}
			}
			return !isPublic[need]
		})
	}
	return problems
}
