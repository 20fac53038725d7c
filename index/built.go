package index

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/satchel/satchel/internal/format/jsontext"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/format/table"
)

func parseBuilt(root, format, concepts jsontext.Value) (*table.Source, error) {
	version, err := strconv.Atoi(format.Text())
	if err != nil {
		return nil, format.Errorf("unknown format version %.40s", format.Raw())
	}
	if err := release.CheckFormat("index", version); err != nil {
		return nil, err
	}
	if !concepts.IsArray() {
		return nil, errors.New(`the index has no "concepts": if this is a head, remove any comments and trailing commas from it, or parse the index that it names`)
	}
	rest, err := decodeAllBut(root, concepts)
	if err != nil {
		return nil, err
	}
	d := newDraft(table.Built)
	if err := d.setRules(rest); err != nil {
		return nil, err
	}
	// Concepts are decoded one at a time, so that a large index can yield to the game.
	needs := map[uint32][]string{}
	for item := range concepts.Elements() {
		var c release.Concept
		if err := decodeConcept(item.Raw(), &c); err != nil {
			return nil, item.Errorf("%w", err)
		}
		if len(c.Needs) > 0 {
			needs[uint32(len(d.Concepts))] = c.Needs
		}
		if err := d.addBuilt(&c); err != nil {
			return nil, item.Errorf("%w", err)
		}
	}
	if err := errors.Join(d.linkNeeds(needs), d.placeInPacks(rest.Packs)); err != nil {
		return nil, err
	}
	return d.finish(func(first, _ uint32) error { return fmt.Errorf("duplicate concept %q", d.Concepts[first].Name) })
}

// decodeAllBut decodes an index without one of its members.
func decodeAllBut(root, skipped jsontext.Value) (*release.Index, error) {
	text := []byte(`{"":0`)
	for name, value := range root.Members() {
		if &value.Raw()[0] != &skipped.Raw()[0] {
			text = fmt.Appendf(text, ",%s:%s", name.Raw(), value.Raw())
		}
	}
	return release.DecodeIndex(append(text, '}'))
}

func (d *draft) setRules(x *release.Index) error {
	d.Rules.DefaultLanguage, d.Rules.Qualities = x.DefaultLanguage, x.Qualities
	d.Rules.Windows, d.Rules.Splits, d.Rules.Locks = x.Windows, x.Splits, x.Locks
	for _, s := range x.Splits {
		if totalWeight(s) == 0 {
			return fmt.Errorf("split %q has no arm with a weight", s.Variable)
		}
	}
	for _, declared := range x.Bundles {
		b, isNew := d.bundle(Normalize(declared.Name))
		if !isNew {
			return fmt.Errorf("duplicate bundle %q", declared.Name)
		}
		b.Auto = declared.Auto
	}
	return nil
}

func (d *draft) addBuilt(c *release.Concept) error {
	name := Normalize(c.Name)
	if name == "" || len(name) > maxNameLength || len(c.Variants) == 0 {
		return fmt.Errorf("concept %.80q has no usable name, or no variant", c.Name)
	}
	variants := make([]table.SourceVariant, len(c.Variants))
	for i, v := range c.Variants {
		if err := v.Validate(); err != nil {
			return fmt.Errorf("concept %q: %w", name, err)
		}
		variants[i] = table.SourceVariant{Selector: d.selector(v.When), Scale: v.Scale, Object: v.Object}
	}
	n, err := d.add(table.SourceConcept{Name: name, Template: c.Template, Core: c.Core, Variants: variants})
	if err != nil {
		return err
	}
	for _, bundle := range c.Bundles {
		b, isNew := d.bundle(Normalize(bundle))
		if isNew {
			return fmt.Errorf("concept %q is in the undeclared bundle %q", name, bundle)
		}
		b.Concepts = append(b.Concepts, n)
	}
	return nil
}

func (d *draft) linkNeeds(needs map[uint32][]string) error {
	if len(needs) == 0 {
		return nil
	}
	numbers := make(map[string]uint32, len(d.Concepts))
	for i, c := range d.Concepts {
		numbers[c.Name] = uint32(i)
	}
	for i := range d.Concepts {
		c := &d.Concepts[i]
		for _, name := range needs[uint32(i)] {
			n, ok := numbers[Normalize(name)]
			if !ok {
				return fmt.Errorf("concept %q needs the unknown concept %q", c.Name, name)
			}
			c.Needs = append(c.Needs, n)
		}
	}
	return nil
}

// placeInPacks gives each packed variant its offset.
func (d *draft) placeInPacks(packs []release.Pack) error {
	if d.Packs = packs; len(packs) == 0 {
		return nil
	}
	variants := make([]*table.SourceVariant, 0, len(d.Concepts))
	for _, c := range d.Concepts {
		for i := range c.Variants {
			variants = append(variants, &c.Variants[i])
		}
	}
	places := make(map[release.Digest]table.Place, len(variants))
	for i, pack := range packs {
		var offset int64
		for _, n := range pack.Members() {
			if n < 0 || n >= len(variants) {
				return fmt.Errorf("pack %s holds variant %d, which does not exist", pack.SHA256, n)
			}
			o := variants[n].Object
			if max(o.Size, o.StoredSize()) > release.MaxPackedSize {
				return fmt.Errorf("pack %s holds an object above the limit of %d bytes", pack.SHA256, release.MaxPackedSize)
			}
			places[o.SHA256] = table.Place{Pack: i + 1, Offset: offset}
			offset += o.StoredSize()
		}
		if offset != pack.Size {
			return fmt.Errorf("pack %s has %d bytes, but its members have %d", pack.SHA256, pack.Size, offset)
		}
	}
	for _, v := range variants {
		v.Place = places[v.Object.SHA256]
	}
	return nil
}
