package handles

import (
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/client/view"
)

// An identity is what a concept means in a view: its object, and those of the
// concepts that the index says it needs. A folder has no digest, and needs the names in it.
// Zero stands for no such concept.
type identity struct {
	digest cache.Digest
	needs  uint64
}

// identityOf reports false if only a download can tell.
func (m *Manager) identityOf(v *view.View, concept string) (identity, bool) {
	id := identity{needs: m.needsOf(v, concept)}
	variant, err := v.Resolver.Resolve(concept)
	if err == nil {
		concept = variant.Concept()
	} else {
		id.needs = listingOf(v, concept)
	}
	if c, ok := m.locator.Overridden(concept); ok || err != nil {
		id.digest = c.Digest
		return id, true
	}
	var known bool
	id.digest, known = variant.Digest()
	if !known {
		c, final := m.locator.LocalIfFinal(v, concept)
		id.digest, known = c.Digest, final
	}
	return id, known
}

// listingOf sums up the names under a folder, for a decoder that has listed it.
func listingOf(v *view.View, folder string) (sum uint64) {
	prefix := index.Normalize(folder + "/")
	for name := range v.Index.Concepts(prefix) {
		if !strings.HasPrefix(name, prefix) {
			break
		}
		sum += xxhash.Sum64String(name)
	}
	return sum
}

// needsOf sums up the objects that a concept depends on. Only a built release has
// dependencies, so each has a digest.
func (m *Manager) needsOf(v *view.View, concept string) uint64 {
	variant, err := v.Resolver.Resolve(concept)
	if err != nil || len(variant.Needs()) == 0 {
		return 0
	}
	sum := xxhash.New()
	v.Closure(variant.Needs(), func(need index.Variant) {
		digest, _ := need.Digest()
		if c, ok := m.locator.Overridden(need.Concept()); ok {
			digest = c.Digest
		}
		_, _ = sum.Write(digest[:]) // a hash never fails
	})
	return sum.Sum64()
}

// isCurrent reports whether a finished value is what a concept decodes to in a view.
func (m *Manager) isCurrent(val *sharedValue, v *view.View, concept string) bool {
	id, known := m.identityOf(v, concept)
	return known && id == val.key.identity && m.isReusable(val, v, concept)
}

// isReusable reports whether a finished value of the right object would have come out
// the same for this concept in this view. It would unless its decoder looked further.
func (m *Manager) isReusable(val *sharedValue, v *view.View, concept string) bool {
	m.mu.Lock()
	stale, same := val.unshared && val.err == nil, val.view == v && val.epoch == m.epoch
	named, reads := val.sawName, val.reads
	m.mu.Unlock()
	if stale || named && val.concept != concept {
		return false
	}
	for name, was := range reads {
		if same {
			break
		}
		if id, known := m.identityOf(v, name); !known || id != was {
			return false
		}
	}
	return true
}
