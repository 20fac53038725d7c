package locate

import (
	"crypto/sha256"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/client/download"
	"github.com/satchel/satchel/internal/client/probe"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/format/release"
)

// A want is what stands between a concept and its best copy.
type want struct {
	view    *view.View
	concept string

	// tries are the candidates to ask the host for, in order. With none, copy is final.
	tries []candidate

	// copy stands in if they all fail.
	copy    Copy
	hasCopy bool
}

type candidate struct {
	variant index.Variant
	id      retention.ID
}

// identity is the same for two wants only if whatever serves one serves the other.
func (w *want) identity() retention.ID {
	switch {
	case len(w.tries) == 0:
		return retention.ByDigest(w.copy.Digest)
	case len(w.tries) == 1 && !w.hasCopy:
		return w.tries[0].id
	}
	all := w.copy.Digest[:]
	for _, c := range w.tries {
		all = append(all, c.id.Key[:]...)
	}
	return retention.ByDigest(sha256.Sum256(all))
}

// find works out a want, without the network.
func (s *Supply) find(v *view.View, concept string) (*want, error) {
	w := &want{view: v, concept: concept}
	best, err := v.Resolver.Resolve(concept)
	if err == nil {
		concept = best.Concept()
	}
	if w.copy, w.hasCopy = s.Overridden(concept); w.hasCopy {
		return w, nil
	}
	if err != nil {
		return nil, err
	}
	variants := []index.Variant{best}
	if _, hashed := best.Digest(); !hashed {
		if variants, err = v.Resolver.Candidates(concept); err != nil {
			return nil, err
		}
	}
	for _, variant := range variants {
		c := candidate{variant, v.ID(variant)}
		// The answer is read first: a download that ended in between would otherwise
		// vouch for the copy that it has just replaced.
		known := s.answer(c.id.Key)
		w.copy, w.hasCopy = s.local(v, c)
		if shouldAsk(v, c, known, w.hasCopy) {
			w.tries = append(w.tries, c)
		}
		// An index that gives a hash has promised that the object exists.
		if w.hasCopy || !c.id.Hashless {
			break
		}
	}
	if len(w.tries) == 0 && !w.hasCopy { // all were missing when some other concept fell past them
		w.tries = []candidate{{best, v.ID(best)}}
	}
	if _, hashed := best.Digest(); !hashed && len(w.tries) == 0 && w.copy.Source == probe.FromCache {
		v.Settle(w.concept, w.copy.Digest)
	}
	return w, nil
}

// AtHand returns the copy that would serve with no download.
func (s *Supply) AtHand(v *view.View, concept string) (Copy, bool) {
	w, err := s.find(v, concept)
	if err != nil {
		return Copy{}, false
	}
	return w.copy, w.hasCopy
}

// Cached is like AtHand, but also accepts a variant that would stand in offline.
func (s *Supply) Cached(v *view.View, concept string) (Copy, bool) {
	if c, ok := s.AtHand(v, concept); ok {
		return c, true
	}
	return s.rescue(v, concept)
}

// Final is AtHand for a copy that the host has nothing to add to.
func (s *Supply) Final(v *view.View, concept string) (Copy, bool) {
	w, err := s.find(v, concept)
	if err != nil {
		return Copy{}, false
	}
	return w.copy, len(w.tries) == 0
}

// Has reports whether one variant is at hand.
func (s *Supply) Has(v *view.View, variant index.Variant) (Copy, bool) {
	return s.local(v, candidate{variant, v.ID(variant)})
}

func (s *Supply) local(v *view.View, c candidate) (Copy, bool) {
	size := c.variant.Size()
	digest, known := cache.Digest(c.id.Key), true
	if c.id.Hashless {
		var alias retention.Alias
		alias, known = s.Stock.Alias(c.id)
		known = known && (size < 0 || size == alias.Size)
		if digest = alias.Digest; known {
			size = alias.Size
		}
	}
	if known {
		if found, ok := s.ByDigest(digest, size); ok {
			return found, true
		}
	}
	if c.id.Hashless && s.Baked != nil {
		return s.bakedByURL(v, c.variant)
	}
	return Copy{}, false
}

// ByDigest returns the copy with that content. size may be -1.
func (s *Supply) ByDigest(d cache.Digest, size int64) (Copy, bool) {
	if e, err := s.Stock.Stat(d); err == nil {
		return Copy{Digest: d, Size: e.Size, Source: probe.FromCache}, true
	}
	file, ok := s.Baked.ByDigest(d, size)
	return Copy{d, file.Size, probe.FromBaked, file.Name}, ok
}

// bakedByURL finds a hashless object among baked files that are laid out as on the host.
func (s *Supply) bakedByURL(v *view.View, variant index.Variant) (Copy, bool) {
	address := v.Base.Resolve(variant.Path())
	u, err := url.Parse(address)
	base, baseErr := url.Parse(v.Base.String())
	// A query or another host is part of the identity, and a file's name shows neither.
	if err != nil || baseErr != nil || (u.RawQuery != "" || u.Host != base.Host) && !s.baseNames(v, variant) {
		return Copy{}, false
	}
	for _, name := range []string{strings.TrimPrefix(u.Path, base.Path), u.Path} {
		if file, ok := s.Baked.ByName(name); ok && (variant.Size() < 0 || variant.Size() == file.Size) {
			return Copy{sha256.Sum256([]byte("baked " + file.Name)), file.Size, probe.FromBaked, file.Name}, true
		}
	}
	return Copy{}, false
}

// baseNames reports whether the baked index gives a concept the same path.
func (s *Supply) baseNames(v *view.View, variant index.Variant) bool {
	base := s.BaseIndex.Load()
	if base == nil {
		return false
	}
	r, err := base.Index.For(v.Profile)
	if err != nil {
		return false
	}
	variants, _ := r.Variants(variant.Concept()) // an unknown concept has none
	return slices.ContainsFunc(variants, func(other index.Variant) bool { return other.Path() == variant.Path() })
}

// rescue finds another variant of a concept that must stay playable: one that is
// baked, core or kept. The player may have changed language with no network, or a
// season may have begun.
func (s *Supply) rescue(v *view.View, concept string) (Copy, bool) {
	variants := s.variants(v, concept)
	for _, variant := range variants {
		if platform, ok := variant.When()[release.Platform]; ok && !strings.EqualFold(platform, v.Profile.Platform) {
			continue
		}
		if c, ok := s.Has(v, variant); ok && (variant.Core() || c.Source == probe.FromBaked || s.Stock.IsKept(c.Digest)) {
			return c, true
		}
	}
	// The index may be older than the binary, whose predecessor held its core assets.
	if base := s.BaseIndex.Load(); base != nil && base != v.Snapshot && len(variants) > 0 && (variants[0].Core() || v.Index.Kind() != index.Built) {
		if baked, err := base.View(v.Profile); err == nil {
			if c, ok := s.rescue(baked, concept); ok && c.Source == probe.FromBaked {
				return c, true
			}
		}
	}
	return Copy{}, false
}

// Interim returns another variant of a concept that can show while the best one
// downloads. It reports false if the best one is at hand, or nothing is.
func (s *Supply) Interim(v *view.View, concept string) (Copy, bool) {
	if w, err := s.find(v, concept); err != nil || w.hasCopy {
		return Copy{}, false
	}
	candidates, _ := v.Resolver.Candidates(concept) // find has just succeeded
	for _, variant := range candidates {
		if c, ok := s.Has(v, variant); ok {
			return c, true
		}
	}
	return s.rescue(v, concept)
}

// object describes one of a want's tries to the fetcher.
func (s *Supply) object(w *want, c candidate) *download.Object {
	d, base := c.variant.Delivery(), w.view.Base
	o := &download.Object{
		ID: c.id, Name: w.concept, Size: c.variant.Size(),
		URL: base.Resolve(d.Path), Stored: d.Size, Compressed: d.Compressed,
		PackSize: d.PackSize, PackOffset: d.PackOffset, Optional: w.hasCopy,
	}
	if d.Pack != "" {
		o.Pack = base.Resolve(d.Pack)
	}
	for _, spelling := range d.Spellings {
		o.Spellings = append(o.Spellings, base.Resolve(spelling))
	}
	for _, p := range d.Patches {
		s.OfferPatch(o, p.From, base.Resolve(p.Path), p.Size)
	}
	if c.id.Hashless {
		o.When, o.NoHTML = c.variant.When(), !isHTML(d.Path) && !isHTML(w.concept)
		if o.Mutable = w.view.Index.Kind() == index.Manifest; o.Mutable && w.hasCopy {
			if alias, ok := s.Stock.Alias(c.id); ok && alias.Digest == w.copy.Digest {
				o.Known = alias
			}
		}
	}
	return o
}

// OfferPatch gives an object a patch, if that is its smallest way so far and the
// patch's source is at hand.
func (s *Supply) OfferPatch(o *download.Object, from cache.Digest, url string, size int64) {
	if size >= o.WireSize() || o.Size > release.MaxPatchSize {
		return
	}
	if c, ok := s.ByDigest(from, -1); ok && c.Size <= release.MaxPatchSize {
		o.Patch = &download.Patch{URL: url, Size: size, From: func() ([]byte, error) { return s.ReadCopy(c) }}
	}
}

// ReadCopy returns a copy's content.
func (s *Supply) ReadCopy(c Copy) ([]byte, error) {
	o, err := s.OpenCopy(c)
	if err != nil {
		return nil, err
	}
	defer o.Close()
	return o.Bytes()
}

func isHTML(name string) bool {
	name, _, _ = strings.Cut(name, "?")
	return strings.HasSuffix(name, "/") || slices.Contains([]string{".html", ".htm", ".xhtml"}, strings.ToLower(path.Ext(name)))
}
