package locate

import (
	"crypto/sha256"
	"path"
	"slices"
	"strings"

	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/client/download"
	"github.com/satchel/satchel/internal/client/probe"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/format/table"
)

// A plan says what must be downloaded before a concept's best copy is local.
type plan struct {
	view    *view.View
	concept string

	// candidates are the variants to ask the host for, in order. With none, copy is the best.
	candidates []candidate

	// copy is the best that is local now. It stands in if all the candidates fail.
	copy    Copy
	hasCopy bool
}

type candidate struct {
	variant index.Variant
	id      retention.ID
}

// identity is equal for two plans only if whatever completes one also completes the other.
func (p *plan) identity() retention.ID {
	switch {
	case len(p.candidates) == 0:
		return retention.ByDigest(p.copy.Digest)
	case len(p.candidates) == 1 && !p.hasCopy:
		return p.candidates[0].id
	}
	all := p.copy.Digest[:]
	for _, c := range p.candidates {
		all = append(all, c.id.Key[:]...)
	}
	return retention.ByDigest(sha256.Sum256(all))
}

// isForeseeable reports whether there is a download, of which the index says exactly what it brings.
func (p *plan) isForeseeable() bool {
	return len(p.candidates) > 0 && !p.candidates[0].id.Hashless && p.candidates[0].variant.Size() >= 0
}

// plan works out a concept's plan, without the network.
func (l *Locator) plan(v *view.View, concept string) (*plan, error) {
	p := &plan{view: v, concept: concept}
	best, err := v.Resolver.Resolve(concept)
	if err == nil {
		concept = best.Concept()
	}
	p.copy, p.hasCopy = overridden(v, concept) // even if the index lacks the concept
	if p.hasCopy {
		return p, nil
	}
	if err != nil {
		return nil, err
	}
	for _, variant := range possibleVariants(v, best) {
		c := candidate{variant, v.ID(variant)}
		// The state is read first. A download that ended between the two reads would otherwise
		// make the copy that it has just replaced look up to date.
		state, _ := l.urls.state(c.id.Key)
		p.copy, p.hasCopy = l.localCopy(v, c)
		if shouldAsk(v, c, state, p.hasCopy) {
			p.candidates = append(p.candidates, c)
		}
		// An index that gives a hash has promised that the object exists.
		if p.hasCopy || !c.id.Hashless {
			break
		}
	}
	p.copy.mayBeRight = v.Index.Kind() == index.Manifest
	if len(p.candidates) == 0 && !p.hasCopy { // all were missing when another concept tried them
		p.candidates = []candidate{{best, v.ID(best)}}
	}
	if _, hashed := best.Digest(); !hashed && len(p.candidates) == 0 && p.copy.Source == probe.FromCache {
		v.SetKnownDigest(p.concept, p.copy.Digest)
	}
	return p, nil
}

// possibleVariants returns the best variant and, if it has no hash, its fallbacks.
func possibleVariants(v *view.View, best index.Variant) []index.Variant {
	if _, hashed := best.Digest(); hashed {
		return []index.Variant{best}
	}
	all, _ := v.Resolver.Candidates(best.Concept()) // it has just resolved
	return all
}

func shouldAsk(v *view.View, c candidate, state urlState, isLocal bool) bool {
	switch {
	case !c.id.Hashless:
		return !isLocal
	case v.Index.Kind() == index.Manifest: // its files may change, so each run asks once
		return !isLocal || state < missing
	}
	return !isLocal && state != missing
}

// describe returns what the download queue needs to know about one of a plan's candidates.
func (l *Locator) describe(p *plan, c candidate) *download.Object {
	d, at := c.variant.Delivery(), siteOf(p.view)
	o := &download.Object{
		ID: c.id, Name: p.concept, Size: c.variant.Size(), Optional: p.hasCopy,
		File: at.file(release.File{Path: d.Path, Size: d.Size}), Compressed: d.Compressed,
	}
	if d.Pack != "" {
		o.Pack = download.Place{File: at.file(release.File{Path: d.Pack, Size: d.PackSize}), Offset: d.PackOffset}
	}
	for _, spelling := range d.Spellings {
		o.Spellings = append(o.Spellings, at.base.Resolve(spelling))
	}
	published := table.ObjectOf(c.variant)
	l.offerPatches(o, at, published)
	if published.HasChunks() {
		l.offerChunks(o, p.view, published)
	}
	if c.id.Hashless {
		o.When, o.NoHTML = c.variant.When(), !isHTML(d.Path) && !isHTML(p.concept)
		o.Mutable = p.view.Index.Kind() == index.Manifest
	}
	if o.Mutable && p.hasCopy {
		if alias, ok := l.cache.Alias(c.id); ok && alias.Digest == p.copy.Digest {
			o.Known = alias
		}
	}
	return o
}

func isHTML(name string) bool {
	name, _, _ = strings.Cut(name, "?")
	return strings.HasSuffix(name, "/") || slices.Contains([]string{".html", ".htm", ".xhtml"}, strings.ToLower(path.Ext(name)))
}
