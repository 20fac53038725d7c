package locate

import (
	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/client/probe"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/client/view"
)

// Required returns the concepts that must be local in a view: the kept ones and the
// core ones. A kept name that the index no longer has is left out.
func (l *Locator) Required(v *view.View, kept view.Selection) []string {
	concepts, _ := v.Expand(kept)
	concepts = append(concepts, v.Index.Core()...)
	if v.Baked == nil || v.Baked.Index.Kind() == index.Built {
		return concepts
	}
	// An index that was not built cannot mark concepts as core. Whatever was baked counts as such.
	baked := v.OfBaked()
	for name := range baked.Index.Concepts("") {
		if p, err := l.plan(baked, name); err == nil && p.hasCopy && p.copy.Source == probe.FromBaked {
			concepts = append(concepts, name)
		}
	}
	return concepts
}

// AllLocal reports whether concepts, and what they depend on, can be read with no network.
func (l *Locator) AllLocal(v *view.View, concepts []string) bool {
	all := true
	v.Closure(concepts, func(variant index.Variant) {
		p, err := l.plan(v, variant.Concept())
		all = all && err == nil && p.hasCopy
	})
	return all
}

// Objects returns the objects that may serve concepts and what they depend on. With standIns,
// it adds those that keep a concept playable until its best variant has arrived, such as
// the one in the player's previous language.
func (l *Locator) Objects(v *view.View, concepts []string, standIns bool) (ids []retention.ID) {
	v.Closure(concepts, func(best index.Variant) {
		for _, variant := range possibleVariants(v, best) {
			ids = append(ids, v.ID(variant))
		}
		if _, present := l.Has(v, best); standIns && !present {
			if c, ok := l.LocalOrStandIn(v, best.Concept()); ok && c.Source == probe.FromCache {
				ids = append(ids, retention.ByDigest(c.Digest))
			}
		}
	})
	return ids
}
