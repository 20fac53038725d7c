package locate

import (
	"context"
	"crypto/sha256"
	"net/url"
	"slices"
	"strings"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/client/probe"
	"github.com/satchel/satchel/internal/client/view"
)

// LocalOrStandIn returns the copy that would serve if the host could not be reached.
func (l *Locator) LocalOrStandIn(v *view.View, concept string) (Copy, bool) {
	if p, err := l.plan(v, concept); err == nil && p.hasCopy {
		return p.copy, true
	}
	return l.standIn(v, concept)
}

// LocalIfFinal returns a concept's copy, if it is local and the host can have nothing better.
func (l *Locator) LocalIfFinal(v *view.View, concept string) (Copy, bool) {
	p, err := l.plan(v, concept)
	if err != nil {
		return Copy{}, false
	}
	return p.copy, len(p.candidates) == 0
}

// GetIfFinal is [Locator.Get] for what [Locator.LocalIfFinal] finds. The quota spares the copy until
// release is called. If there is none, release is nil.
func (l *Locator) GetIfFinal(ctx context.Context, v *view.View, concept string) (_ Copy, release func()) {
	c, final := l.LocalIfFinal(v, concept)
	if !final {
		return c, nil
	}
	if release = func() {}; l.quota > 0 {
		release = l.cache.HoldBriefly(c.Digest)
	}
	return l.serve(ctx, v, concept, c), release
}

// Has returns the copy of one variant, if it is local.
func (l *Locator) Has(v *view.View, variant index.Variant) (Copy, bool) {
	return l.localCopy(v, candidate{variant, v.ID(variant)})
}

func (l *Locator) localCopy(v *view.View, c candidate) (Copy, bool) {
	size := c.variant.Size()
	if !c.id.Hashless {
		return l.byDigest(cache.Digest(c.id.Key), size)
	}
	if alias, ok := l.cache.Alias(c.id); ok && (size < 0 || size == alias.Size) {
		if found, ok := l.byDigest(alias.Digest, alias.Size); ok {
			found.url = new(c.id)
			return found, true
		}
	}
	return l.bakedByURL(v, c.variant)
}

// byDigest returns the copy with that content. size may be -1.
func (l *Locator) byDigest(d cache.Digest, size int64) (Copy, bool) {
	if e, err := l.cache.Stat(d); err == nil {
		return Copy{Digest: d, Size: e.Size, Source: probe.FromCache}, true
	}
	file, ok := l.baked.ByDigest(d, size)
	return Copy{Digest: d, Size: file.Size, Source: probe.FromBaked, files: l.baked, name: file.Name}, ok
}

// bakedByURL finds an object with no hash among baked files that are laid out as on the host.
func (l *Locator) bakedByURL(v *view.View, variant index.Variant) (Copy, bool) {
	if l.baked == nil {
		return Copy{}, false
	}
	u, err := url.Parse(v.Base.Resolve(variant.Path()))
	base, baseErr := url.Parse(v.Base.String())
	// A query or another host is part of the object's identity, and a file's name shows neither.
	if err != nil || baseErr != nil || (u.RawQuery != "" || u.Host != base.Host) && !bakedHasSamePath(v, variant) {
		return Copy{}, false
	}
	for _, name := range []string{strings.TrimPrefix(u.Path, base.Path), u.Path} {
		if file, ok := l.baked.ByName(name); ok && (variant.Size() < 0 || variant.Size() == file.Size) {
			return Copy{Digest: sha256.Sum256([]byte("baked " + file.Name)), Size: file.Size, Source: probe.FromBaked, files: l.baked, name: file.Name}, true
		}
	}
	return Copy{}, false
}

// bakedHasSamePath reports whether the baked index gives a variant's concept the same path.
func bakedHasSamePath(v *view.View, variant index.Variant) bool {
	baked := v.OfBaked()
	if baked == nil {
		return false
	}
	variants, _ := baked.Resolver.Variants(variant.Concept()) // an unknown concept has none
	return slices.ContainsFunc(variants, func(other index.Variant) bool { return other.Path() == variant.Path() })
}
