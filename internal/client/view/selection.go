package view

import (
	"errors"
	"slices"
	"strings"

	"github.com/satchel/satchel/index"
)

// A Selection names content without naming an index.
type Selection struct {
	Concepts []string `json:"concepts,omitempty"`
	Bundles  []string `json:"bundles,omitempty"`
	All      bool     `json:"all,omitempty"`
}

// IsEmpty reports whether the selection names nothing.
func (s Selection) IsEmpty() bool { return !s.All && len(s.Concepts)+len(s.Bundles) == 0 }

// Plus returns the union of two selections.
func (s Selection) Plus(other Selection) Selection {
	union := func(a, b []string) []string { return slices.Concat(a, without(b, a)) }
	return Selection{union(s.Concepts, other.Concepts), union(s.Bundles, other.Bundles), s.All || other.All}
}

// Minus returns s without what other names in the same words.
func (s Selection) Minus(other Selection) Selection {
	if other.All {
		return Selection{}
	}
	return Selection{without(s.Concepts, other.Concepts), without(s.Bundles, other.Bundles), s.All}
}

func without(list, unwanted []string) []string {
	set := make(map[string]bool, len(unwanted))
	for _, name := range unwanted {
		set[name] = true
	}
	return slices.DeleteFunc(slices.Clone(list), func(name string) bool { return set[name] })
}

// Lacks reports whether the view does not have one of the names.
func (v *View) Lacks(s Selection) bool {
	return slices.ContainsFunc(s.Concepts, v.lacksConcept) || slices.ContainsFunc(s.Bundles, v.lacksBundle)
}

// HasFolder reports whether the name of some concept lies under a folder's.
func (v *View) HasFolder(name string) bool {
	prefix := index.Normalize(name) + "/"
	for first := range v.Concepts(prefix) {
		return strings.HasPrefix(first, prefix)
	}
	return false
}

// SameObject reports whether two views both have a concept, and give it the same object.
func (v *View) SameObject(other *View, concept string) bool {
	first, firstErr := v.Resolver.Resolve(concept)
	second, secondErr := other.Resolver.Resolve(concept)
	return firstErr == nil && secondErr == nil && v.ID(first) == other.ID(second)
}

// Known returns a selection without the names that the view lacks.
func (v *View) Known(s Selection) Selection {
	return Selection{slices.DeleteFunc(slices.Clone(s.Concepts), v.lacksConcept), slices.DeleteFunc(slices.Clone(s.Bundles), v.lacksBundle), s.All}
}

func (v *View) lacksConcept(name string) bool {
	_, err := v.Resolver.Resolve(name)
	return err != nil && !errors.Is(err, index.ErrNoVariant) && !v.Overrides.Has(name)
}

func (v *View) lacksBundle(name string) bool {
	_, err := v.members(name)
	return err != nil
}

// Expand returns the concepts that a selection names, in download order and perhaps
// more than once. The error lists the names that the view cannot serve; the rest
// are returned all the same.
//
// A bundle holds content for every player, so a member with no variant for this
// player is not an error. A concept that is named by itself and has none is one.
// What mods add to a folder is in the bundle of that name.
func (v *View) Expand(s Selection) ([]string, error) {
	var concepts []string
	var errs []error
	for _, name := range s.Concepts {
		if _, err := v.Resolver.Resolve(name); err != nil && !v.Overrides.Has(name) {
			errs = append(errs, ForConcept(name, err))
		} else {
			concepts = append(concepts, name)
		}
	}
	bundles := s.Bundles
	if s.All {
		bundles = slices.Clone(bundles)
		for _, b := range v.Index.Bundles() {
			bundles = append(bundles, b.Name)
		}
	}
	for _, name := range bundles {
		members, err := v.members(name)
		concepts, errs = append(append(concepts, members...), v.addedUnder(name)...), append(errs, err)
	}
	if s.All {
		concepts = slices.AppendSeq(concepts, v.Concepts(""))
	}
	return concepts, errors.Join(errs...)
}

// Closure calls visit once for each of the concepts that has a variant, and for
// each that they depend on.
func (v *View) Closure(concepts []string, visit func(index.Variant)) {
	seen := make(map[string]bool, len(concepts))
	var stack []string
	for _, name := range concepts {
		for stack = append(stack, name); len(stack) > 0; {
			name, stack = stack[len(stack)-1], stack[:len(stack)-1]
			variant, err := v.Resolver.Resolve(name)
			if err != nil || seen[variant.Concept()] {
				continue
			}
			seen[variant.Concept()] = true
			visit(variant)
			needs := variant.Needs()
			slices.Reverse(needs)
			stack = append(stack, needs...)
		}
	}
}
