// Package overlay lays the files of a partial source folder over a published index.
package overlay

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/config"
	"github.com/satchel/satchel/internal/pipeline/problem"
)

// A Base is a published index. It is not safe for concurrent use.
type Base struct {
	index     *release.Index
	byName    map[string]*release.Concept
	byPath    map[string]*release.Concept // those whose template has no variable
	templated []*release.Concept
	places    map[string]place // by source path, as they are asked for
}

// New prepares an index, which it never changes.
func New(published *release.Index) *Base {
	b := &Base{index: published, byName: map[string]*release.Concept{}, byPath: map[string]*release.Concept{}, places: map[string]place{}}
	for i := range published.Concepts {
		c := &published.Concepts[i]
		b.byName[c.Name] = c
		if variable.MatchString(c.Template) {
			b.templated = append(b.templated, c)
		} else {
			b.byPath[cmp.Or(c.Template, c.Name)] = c
		}
	}
	return b
}

// Local is what a partial source folder holds.
type Local struct {
	Index *release.Index

	// Absent gives each concept's dependencies that are not in Index, by name or path.
	Absent map[string][]string

	// Mapped says that a manifest has made concepts and variants of the files.
	// Otherwise each concept is a file's path, and the published templates decide.
	Mapped bool
}

// Apply returns the published index with the local variants in it. It has no packs,
// since those number the variants.
func (b *Base) Apply(local Local) (*release.Index, problem.List) {
	var problems problem.List
	edited := map[string]*release.Concept{}
	targets := map[string]string{} // from a local concept to the one that it went into
	for _, c := range local.Index.Concepts {
		at := place{concept: b.byName[c.Name]}
		if !local.Mapped {
			at = b.locate(c.Name)
		}
		if at.warning != "" {
			problems.Warn(c.Name, 0, "%s; copy %s and the other files that it needs here to build it as released", at.warning, config.FileName)
		}
		if at.concept == nil {
			c.Needs, targets[c.Name], edited[c.Name] = nil, c.Name, &c
			continue
		}
		into := edited[at.concept.Name]
		if into == nil {
			into = new(*at.concept)
			into.Variants, into.Needs, edited[into.Name] = slices.Clone(into.Variants), slices.Clone(into.Needs), into
		}
		targets[c.Name] = into.Name
		for _, v := range c.Variants {
			if local.Mapped {
				put(into, v)
			}
			for _, when := range at.conditions {
				edit := release.Variant{When: when, Object: v.Object}
				if len(at.conditions) == 1 { // the file is one tier, and not the source of several
					edit.Scale = scaleOf(into, when)
				}
				put(into, edit)
			}
		}
	}
	for _, c := range local.Index.Concepts {
		into := edited[targets[c.Name]]
		for _, need := range slices.Concat(c.Needs, local.Absent[c.Name]) {
			switch name := cmp.Or(targets[need], b.conceptFor(need)); {
			case name == "":
				problems.Warn(c.Name, 0, "it refers to %s, which is neither in the source folder nor in the release", need)
			case name != into.Name && !slices.Contains(into.Needs, name):
				into.Needs = append(into.Needs, name)
			}
		}
	}
	return b.assemble(local.Index, edited), problems
}

func (b *Base) conceptFor(nameOrPath string) string {
	if c := cmp.Or(b.byName[nameOrPath], b.locate(nameOrPath).concept); c != nil {
		return c.Name
	}
	return ""
}

func (b *Base) assemble(local *release.Index, edited map[string]*release.Concept) *release.Index {
	x := *b.index
	x.Packs, x.Bundles, x.Concepts = nil, slices.Clone(x.Bundles), slices.Clone(x.Concepts)
	if len(local.Windows)+len(local.Splits) > 0 {
		x.Windows, x.Splits = local.Windows, local.Splits
	}
	for _, name := range slices.Sorted(maps.Keys(edited)) {
		c := edited[name]
		if i, ok := slices.BinarySearchFunc(b.index.Concepts, name, compareName); ok {
			x.Concepts[i] = *c
		} else {
			x.Concepts = append(x.Concepts, *c)
		}
		for _, bundle := range c.Bundles {
			if !slices.ContainsFunc(x.Bundles, func(b release.Bundle) bool { return b.Name == bundle }) {
				x.Bundles = append(x.Bundles, release.Bundle{Name: bundle})
			}
		}
	}
	slices.SortFunc(x.Concepts, func(a, b release.Concept) int { return compareName(a, b.Name) })
	return &x
}

func compareName(c release.Concept, name string) int { return strings.Compare(c.Name, name) }

func placeOf(c *release.Concept, when map[string]string) int {
	return slices.IndexFunc(c.Variants, func(v release.Variant) bool { return len(v.When) == len(when) && satisfies(v.When, when) })
}

func scaleOf(c *release.Concept, when map[string]string) float64 {
	if i := placeOf(c, when); i >= 0 {
		return c.Variants[i].Scale
	}
	return 0
}

// put replaces the variant with the same conditions, or else adds one.
func put(c *release.Concept, v release.Variant) {
	if i := placeOf(c, v.When); i < 0 {
		c.Variants = append(c.Variants, v)
	} else if c.Variants[i].SHA256 != v.SHA256 { // else the published form serves as well
		c.Variants[i].Object, c.Variants[i].Scale = v.Object, v.Scale
	}
}

// satisfies reports whether when has all of the wanted conditions, however spelt.
func satisfies(when, wanted map[string]string) bool {
	for name, value := range wanted {
		a, errA := config.SameValue(name, value)
		b, errB := config.SameValue(name, when[name])
		if errA != nil || errB != nil || !strings.EqualFold(a, b) {
			return false
		}
	}
	return true
}
