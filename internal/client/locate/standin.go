package locate

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/client/probe"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/format/release"
)

// standIn finds another variant of a concept that must stay playable: one that is
// baked, core or kept. The player may have changed language with no network, or a
// season may have begun.
func (l *Locator) standIn(v *view.View, concept string) (Copy, bool) {
	return l.standInIf(v, concept, l.cache.IsKept)
}

// lastStandIn is standIn for a request that would otherwise fail. It also asks the kept list, which is slow,
// since an update by any process may have unpinned what this view's reader still needs.
func (l *Locator) lastStandIn(v *view.View, concept string) (Copy, bool) {
	isRequired := sync.OnceValue(func() (found bool) {
		name := index.Normalize(concept)
		v.Closure(l.Required(v, l.kept()), func(variant index.Variant) { found = found || variant.Concept() == name })
		return found
	})
	return l.standInIf(v, concept, func(d cache.Digest) bool { return l.cache.IsKept(d) || isRequired() })
}

func (l *Locator) standInIf(v *view.View, concept string, isKept func(cache.Digest) bool) (Copy, bool) {
	variants := l.allVariants(v, concept)
	// What the player had before a change of language or tier comes first.
	if earlier := v.EarlierResolver(); earlier != nil {
		had, _ := earlier.Candidates(concept) // it may have had none
		variants = append(had, variants...)
	}
	for _, variant := range variants {
		if platform, ok := variant.When()[release.Platform]; ok && !strings.EqualFold(platform, v.Profile.Platform) {
			continue
		}
		if c, ok := l.Has(v, variant); ok && (variant.Core() || c.Source == probe.FromBaked || isKept(c.Digest)) {
			return c, true
		}
	}
	// The binary may have another release's version, since the index is older or newer than it.
	if baked := v.OfBaked(); baked != nil && baked != v && len(variants) > 0 {
		if c, ok := l.standIn(baked, concept); ok && c.Source == probe.FromBaked {
			return c, true
		}
	}
	// What was kept under an index that has been set aside must not be lost by going back.
	if aside := v.OfSetAside(); aside != nil && len(variants) > 0 {
		return l.standIn(aside, concept)
	}
	return Copy{}, false
}

// preferEarlier returns c, unless that is a fallback which serves only because the host cannot
// be reached, and the variant that the player had before a change of language or tier is local.
// That keeps a new handle in step with those that are showing already.
func (l *Locator) preferEarlier(v *view.View, concept string, c Copy) Copy {
	if !c.AwaitsHost() || v.Earlier == nil {
		return c
	}
	had, _ := v.EarlierResolver().Candidates(concept) // it may have had none
	for _, variant := range had {
		if earlier, ok := l.Has(v, variant); ok {
			return earlier.because(c.Reason)
		}
	}
	return c
}

// Interim returns another variant of a concept that can show while the best one
// downloads. It reports false if the best one is local, or nothing is.
func (l *Locator) Interim(v *view.View, concept string) (Copy, bool) {
	if p, err := l.plan(v, concept); err != nil || p.hasCopy {
		return Copy{}, false
	}
	candidates, _ := v.Resolver.Candidates(concept) // it has just resolved
	for _, variant := range candidates {
		if c, ok := l.Has(v, variant); ok {
			return c, true
		}
	}
	return l.standIn(v, concept)
}

// allVariants returns every variant of a concept that the player may hold, best first. A path
// with variables is also filled in with the languages and qualities that the cache has seen.
func (l *Locator) allVariants(v *view.View, concept string) []index.Variant {
	all, _ := v.Resolver.Variants(concept) // an unknown concept has none
	if !slices.ContainsFunc(all, mayHaveVariables) {
		return all
	}
	sets, _ := l.cache.PathVariables() // what cannot be listed cannot stand in
	for _, values := range sets {
		more, _ := v.ResolverFor(values[release.Language], values[release.Quality]).Candidates(concept)
		if i := slices.IndexFunc(more, func(variant index.Variant) bool { return maps.Equal(variant.When(), values) }); i >= 0 {
			all = append(all, more[i])
		}
	}
	return all
}

func mayHaveVariables(variant index.Variant) bool {
	_, hashed := variant.Digest()
	return !hashed && len(variant.When()) > 0
}
