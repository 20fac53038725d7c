package locate

import (
	"context"
	"errors"
	"io"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/base/pace"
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

// AllPlayable is AllLocal, but lets other variants stand in.
func (l *Locator) AllPlayable(v *view.View, concepts []string) bool {
	all := true
	v.Closure(concepts, func(variant index.Variant) {
		if all {
			_, all = l.LocalOrStandIn(v, variant.Concept())
		}
	})
	return all
}

// Objects returns the objects that may serve concepts and what they depend on. standIns keep a concept
// playable until its best variant has arrived, such as the one in the player's previous language.
func (l *Locator) Objects(v *view.View, concepts []string) (ids, standIns []retention.ID) {
	v.Closure(concepts, func(best index.Variant) {
		for _, variant := range possibleVariants(v, best) {
			ids = append(ids, v.ID(variant))
		}
		if _, present := l.Has(v, best); !present {
			if c, ok := l.LocalOrStandIn(v, best.Concept()); ok && c.Source == probe.FromCache {
				standIns = append(standIns, retention.ByDigest(c.Digest))
			}
		}
	})
	return ids, standIns
}

// CopyBaked copies into the cache those of some concepts, and of their dependencies, that only
// the binary has. It is for kept content, which the game's next binary may not carry.
func (l *Locator) CopyBaked(ctx context.Context, v *view.View, concepts []string) (err error) {
	if l.baked == nil || l.cache.ReadOnly() != nil || v.Index.Kind() == index.Manifest { // a manifest's files may have changed
		return nil
	}
	v.Closure(concepts, func(best index.Variant) {
		for _, variant := range possibleVariants(v, best) {
			if c, ok := l.Has(v, variant); ok {
				if c.Source == probe.FromBaked && err == nil {
					err = view.ForConcept(best.Concept(), l.copyBaked(ctx, c, candidate{variant, v.ID(variant)}))
				}
				return
			}
		}
	})
	return err
}

func (l *Locator) copyBaked(ctx context.Context, c Copy, as candidate) error {
	space := l.cache.NewReservation(l.quota)
	defer space.Release()
	if err := space.Grow(ctx, c.Size); err != nil {
		return err
	}
	o, size, err := l.openCopy(c)
	if err != nil {
		return err
	}
	defer o.Close()
	digest, _, err := l.store(io.NewSectionReader(o, 0, size))
	if err == nil && as.id.Hashless {
		err = l.cache.SetAlias(as.id, retention.Alias{Digest: digest, Size: size, When: as.variant.When()})
	}
	return err
}

// store puts content into the cache.
func (l *Locator) store(content io.Reader) (_ cache.Digest, size int64, _ error) {
	draft, err := l.cache.TempDraft(-1)
	if err != nil {
		return cache.Digest{}, 0, err
	}
	defer func() { _ = draft.Discard() }() // if this fails, collection gets it
	for n := int64(0); err == nil; size += n {
		n, err = io.CopyN(draft, content, pace.Slice)
		pace.Yield()
	}
	if !errors.Is(err, io.EOF) {
		return cache.Digest{}, 0, err
	}
	digest, err := l.cache.Commit(draft, cache.Digest{})
	return digest, size, err
}
