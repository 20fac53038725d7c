package handles

import (
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/client/view"
)

// An identity tells whether a concept has the same content in two views. It holds the digest
// of the concept's object, and a hash of its dependencies' digests. For a folder, it holds only
// a hash of the names in it. It is zero if there is no such concept or folder.
type identity struct {
	digest cache.Digest
	needs  uint64
}

// identityOf returns a concept's identity in a view. It reports false if the digest will not
// be known until the concept is downloaded.
func (m *Manager) identityOf(v *view.View, concept string) (identity, bool) {
	id := identity{needs: m.needsOf(v, concept)}
	variant, err := v.Resolver.Resolve(concept)
	if err == nil {
		concept = variant.Concept()
	} else {
		id.needs = listingOf(v, concept)
	}
	if c, ok := v.Overrides.Find(concept); ok || err != nil {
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

// listingOf hashes the names under a folder, for a decoder that has listed it.
func listingOf(v *view.View, folder string) (sum uint64) {
	prefix := index.Normalize(folder + "/")
	for name := range v.Concepts(prefix) {
		if !strings.HasPrefix(name, prefix) {
			break
		}
		sum += xxhash.Sum64String(name)
	}
	return sum
}

// needsOf hashes the digests of a concept's dependencies. Only a built index has
// dependencies, so each has a digest.
func (m *Manager) needsOf(v *view.View, concept string) uint64 {
	variant, err := v.Resolver.Resolve(concept)
	if err != nil || len(variant.Needs()) == 0 {
		return 0
	}
	sum := xxhash.New()
	v.Closure(variant.Needs(), func(need index.Variant) {
		digest, _ := need.Digest()
		if c, ok := v.Overrides.Find(need.Concept()); ok {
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

// isReusable reports whether a finished value, made from the right object, can serve for this
// concept in this view. It cannot if it was reloaded, if its decoder asked for the name of
// another concept with the same object, or if a concept that its decoder read has changed.
func (m *Manager) isReusable(val *sharedValue, v *view.View, concept string) bool {
	m.mu.Lock()
	stale, sameView := val.unshared && val.err == nil, val.view == v && val.epoch == m.epoch
	named, reads := val.sawName, val.reads
	m.mu.Unlock()
	if stale || named && val.concept != concept {
		return false
	}
	if sameView {
		return true
	}
	for name, was := range reads {
		if id, known := m.identityOf(v, name); !known || id != was {
			return false
		}
	}
	return true
}
