package locate

import (
	"maps"
	"slices"

	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/format/release"
)

// variants returns every variant of a concept that the player may hold, best first. A
// template is also filled in with the languages and qualities that the cache has seen.
func (s *Supply) variants(v *view.View, concept string) []index.Variant {
	all, _ := v.Resolver.Variants(concept) // an unknown concept has none
	if !slices.ContainsFunc(all, mayBeFilled) {
		return all
	}
	fills, _ := s.Stock.Fills() // what cannot be listed cannot stand in
	for _, fill := range fills {
		more, _ := v.Refilled(fill[release.Language], fill[release.Quality]).Candidates(concept)
		if i := slices.IndexFunc(more, func(variant index.Variant) bool { return maps.Equal(variant.When(), fill) }); i >= 0 {
			all = append(all, more[i])
		}
	}
	return all
}

func mayBeFilled(variant index.Variant) bool {
	_, hashed := variant.Digest()
	return !hashed && len(variant.When()) > 0
}
