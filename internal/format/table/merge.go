package table

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/base/lean"
	"github.com/satchel/satchel/internal/base/pace"
	"github.com/satchel/satchel/internal/format/release"
)

// A Part is the table of a locked bundle.
type Part struct {
	*Table
	Lock  release.Lock
	Links map[string][]string // see [release.Index.Links]
}

// A merger collects loaded tables of built indexes. It knows concepts by name until all are there.
type merger struct {
	Source
	needs, members map[string][]string // by concept, and by bundle
}

// Merge returns the table that a built index would have if those of its bundles were not locked.
// The parts are in the order of the index's locks.
func Merge(public *Table, parts []Part) (*Table, error) {
	m := &merger{Source: Source{Rules: public.Rules}, needs: map[string][]string{}, members: map[string][]string{}}
	m.Rules.Selectors, m.Concepts = nil, make([]SourceConcept, 0, public.Len())
	m.add(public)
	for i := range public.Bundles() {
		name, auto := public.Bundle(i)
		m.Bundles = append(m.Bundles, SourceBundle{Name: name, Auto: auto})
	}
	for before, p := range parts {
		m.add(p.Table)
		for from, to := range p.Links {
			m.needs[from] = append(m.needs[from], to...)
		}
		own := SourceBundle{Name: p.Lock.Bundle}
		for i := range p.Bundles() {
			name, auto := p.Bundle(i)
			own.Auto = own.Auto || auto && name == own.Name
		}
		m.Bundles = slices.Insert(m.Bundles, min(max(p.Lock.Place, 0), public.Bundles())+before, own)
	}
	m.joinNamesakes()
	for name, needs := range m.needs {
		for _, n := range m.numbers([]string{name}) {
			m.Concepts[n].Needs = m.numbers(needs)
		}
	}
	for i, b := range m.Bundles {
		m.Bundles[i].Concepts = m.numbers(m.members[b.Name])
	}
	return Compile(&m.Source)
}

func (m *merger) add(t *Table) {
	selectors, packs := uint32(len(m.Rules.Selectors)), len(m.Packs)
	m.Rules.Selectors = append(m.Rules.Selectors, t.Rules.Selectors...)
	for i := range int(t.packs.count) {
		m.Packs = append(m.Packs, t.Pack(Place{Pack: i + 1}))
	}
	for i := range t.Len() {
		c := t.Concept(i)
		variants := make([]SourceVariant, c.Variants().Len())
		for j := range variants {
			v := c.Variants().At(j)
			o, place := t.Delivery(v)
			if place.Pack != 0 {
				place.Pack += packs
			}
			variants[j] = SourceVariant{Selector: selectors + v.Selector(), Scale: v.Scale(), Object: o, Place: place}
		}
		m.Concepts = append(m.Concepts, SourceConcept{Name: c.Name(), Template: c.Template(), Core: c.Core(), Variants: variants})
		for _, need := range c.Needs() {
			m.needs[c.Name()] = append(m.needs[c.Name()], need.Name())
		}
		if i%1024 == 1023 {
			pace.Yield()
		}
	}
	for i := range t.Bundles() {
		name, _ := t.Bundle(i)
		for _, c := range t.Members(i) {
			m.members[name] = append(m.members[name], c.Name())
		}
	}
}

// joinNamesakes sorts the concepts, and makes one of those that several tables have.
func (m *merger) joinNamesakes() {
	lean.SortStableFunc(m.Concepts, func(a, b SourceConcept) int { return strings.Compare(a.Name, b.Name) })
	joined := m.Concepts[:0]
	for _, c := range m.Concepts {
		if len(joined) == 0 || joined[len(joined)-1].Name != c.Name {
			joined = append(joined, c)
			continue
		}
		first := &joined[len(joined)-1]
		first.Template, first.Core = cmp.Or(c.Template, first.Template), first.Core || c.Core
		for _, v := range c.Variants {
			if !slices.ContainsFunc(first.Variants, func(other SourceVariant) bool { return maps.Equal(m.when(v), m.when(other)) }) {
				first.Variants = append(first.Variants, v)
			}
		}
	}
	m.Concepts = joined
}

func (m *merger) when(v SourceVariant) map[string]string {
	return m.Rules.Selectors[min(v.Selector, uint32(len(m.Rules.Selectors)-1))]
}

// numbers returns those of the concepts that exist, in order and each once.
func (m *merger) numbers(names []string) (numbers []uint32) {
	for _, name := range names {
		if i, ok := slices.BinarySearchFunc(m.Concepts, name, func(c SourceConcept, name string) int { return strings.Compare(c.Name, name) }); ok {
			numbers = append(numbers, uint32(i))
		}
	}
	slices.Sort(numbers)
	return slices.Compact(numbers)
}
