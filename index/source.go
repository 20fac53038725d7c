package index

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/base/pace"
	"github.com/satchel/satchel/internal/format/jsontext"
	"github.com/satchel/satchel/internal/format/locale"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/format/table"
	"github.com/satchel/satchel/internal/format/urlpath"
)

// Limits far above real use. They bound the memory that a small index can cost.
const (
	maxConcepts = jsontext.MaxItems
	maxVariants = 10_000 // of one concept
)

var errTooManyConcepts = fmt.Errorf("the index has more than the limit of %d concepts", maxConcepts)

// A draft collects what a parser finds, in any order, and turns it into a source
// for the compiler.
type draft struct {
	table.Source
	selectors map[string]uint32 // by the conditions' compared form
	spellings map[string]uint32 // by the conditions as typed, which saves parsing languages
	bundles   map[string]int
	variables map[string]bool
}

func newDraft(kind table.Kind) *draft {
	d := &draft{selectors: map[string]uint32{"": 0}, spellings: map[string]uint32{}, bundles: map[string]int{}, variables: map[string]bool{}}
	d.Rules = table.Rules{Kind: kind, Selectors: []map[string]string{{}}}
	return d
}

// add appends a concept and returns its number, which holds until finish.
func (d *draft) add(c table.SourceConcept) (uint32, error) {
	if len(d.Concepts) >= maxConcepts {
		return 0, errTooManyConcepts
	}
	if len(c.Variants) > maxVariants {
		return 0, fmt.Errorf("concept %q has more than the limit of %d variants", c.Name, maxVariants)
	}
	if len(d.Concepts)%256 == 255 {
		pace.Yield()
	}
	if len(d.Concepts) == cap(d.Concepts) {
		d.Concepts = slices.Grow(d.Concepts, len(d.Concepts)) // append alone would copy a long list five times over
	}
	d.Concepts = append(d.Concepts, c)
	return uint32(len(d.Concepts) - 1), nil
}

// selector returns the number of a variant's conditions. Two spellings of the
// same conditions get one number.
func (d *draft) selector(when map[string]string) uint32 {
	if len(when) == 0 {
		return 0
	}
	typed := describe(when)
	if n, ok := d.spellings[typed]; ok {
		return n
	}
	kept, compared := map[string]string{}, map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(when)) {
		if value := strings.TrimSpace(when[name]); value != "" {
			name = urlpath.VariableName(name)
			kept[name], compared[name] = value, comparedValue(name, value)
		}
	}
	n, ok := d.selectors[describe(compared)]
	if !ok {
		n = uint32(len(d.Rules.Selectors))
		d.selectors[describe(compared)] = n
		d.Rules.Selectors = append(d.Rules.Selectors, kept)
	}
	d.spellings[typed] = n
	return n
}

// comparedValue returns the form in which two spellings of a value are equal.
func comparedValue(name, value string) string {
	switch name {
	case release.Language:
		return locale.Key(value)
	case release.Quality, release.Platform:
		return strings.ToLower(value)
	}
	return value
}

// describe writes conditions as "language=de, quality=low".
func describe(when map[string]string) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(when)) {
		value := when[name]
		if strings.ContainsAny(value, `,="`) {
			value = fmt.Sprintf("%q", value)
		}
		parts = append(parts, name+"="+value)
	}
	return strings.Join(parts, ", ")
}

// bundle returns the bundle of that name, which it adds if it is new.
func (d *draft) bundle(name string) (b *table.SourceBundle, isNew bool) {
	i, known := d.bundles[name]
	if !known {
		i = len(d.Bundles)
		d.bundles[name] = i
		d.Bundles = append(d.Bundles, table.SourceBundle{Name: name})
	}
	return &d.Bundles[i], !known
}

// finish sorts the concepts by name. If two have one name, it returns the error
// that duplicate makes of their numbers.
func (d *draft) finish(duplicate func(first, second uint32) error) (*table.Source, error) {
	order := byName(d.Concepts)
	for i := 1; i < len(order); i++ {
		if d.Concepts[order[i]].Name == d.Concepts[order[i-1]].Name {
			return nil, duplicate(order[i-1], order[i])
		}
	}
	if slices.IsSorted(order) { // as a built index is
		return &d.Source, nil
	}
	sorted, moved := make([]table.SourceConcept, len(order)), make([]uint32, len(order))
	for i, n := range order {
		sorted[i], moved[n] = d.Concepts[n], uint32(i)
	}
	renumber := func(numbers []uint32) {
		for i, n := range numbers {
			numbers[i] = moved[n]
		}
	}
	for _, c := range sorted {
		renumber(c.Needs)
	}
	for _, b := range d.Bundles {
		renumber(b.Concepts)
	}
	d.Concepts = sorted
	return &d.Source, nil
}

// pathFlags says which variables a typed path uses.
func (d *draft) pathFlags(path string) (flags table.Flags) {
	for name := range urlpath.Variables(path) {
		if !d.variables[name] {
			d.variables[name], d.Rules.Variables = true, append(d.Rules.Variables, name)
		}
		flags |= table.UsesVariables
		switch name {
		case release.Language:
			flags |= table.UsesLanguage
		case release.Quality:
			flags |= table.UsesQuality
		}
	}
	return flags
}
