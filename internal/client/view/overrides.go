package view

import (
	"iter"
	"slices"

	"github.com/satchel/satchel/index"
)

// Published returns the view without its overrides: what the player has once those are gone.
func (v *View) Published() *View {
	if v == nil || v.Overrides == nil {
		return v
	}
	v.published.once.Do(func() {
		s := v.Setting
		s.Overrides = nil
		v.published.view = New(v.Snapshot, s)
	})
	return v.published.view
}

// WithNeeds returns the concepts that have content, and those that they depend on, each once and as
// the index spells it. Unlike [View.Closure], it includes those that only an override has.
func (v *View) WithNeeds(concepts []string) (all []string) {
	v.Closure(concepts, func(variant index.Variant) { all = append(all, variant.Concept()) })
	for _, name := range concepts {
		if _, ok := v.Overrides.Find(name); ok {
			all = append(all, index.Normalize(name))
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// addedUnder returns the concepts in a folder and below that only an override has.
func (v *View) addedUnder(folder string) []string {
	return slices.DeleteFunc(v.Overrides.Under(folder), func(name string) bool { return !v.Published().lacksConcept(name) })
}

// merged returns the names of a sorted sequence and, from one on, those of a sorted list.
func merged(names iter.Seq[string], more []string, from string) iter.Seq[string] {
	first, _ := slices.BinarySearch(more, from)
	if first == len(more) {
		return names
	}
	return func(yield func(string) bool) {
		more := more[first:]
		for name := range names {
			for ; len(more) > 0 && more[0] <= name; more = more[1:] {
				if more[0] != name && !yield(more[0]) {
					return
				}
			}
			if !yield(name) {
				return
			}
		}
		slices.Values(more)(yield)
	}
}
