package locate

import (
	"context"
	"errors"
	"strings"

	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/client/probe"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/format/locale"
	"github.com/satchel/satchel/internal/format/release"
)

// serve counts a copy that is about to be returned to a caller, and returns it.
func (l *Locator) serve(ctx context.Context, v *view.View, concept string, c Copy) Copy {
	if c.Source == probe.FromNetwork {
		l.misses.Add(1)
	} else {
		l.hits.Add(1)
	}
	if !l.events.HasSubscribers() {
		return c
	}
	if when := l.conditionsOf(v, concept, c); c.Reason != nil && !c.mayBeRight || isFallback(when, v.Profile) {
		l.events.Emit(probe.Event{Concept: concept, Stage: probe.Fallback, When: when, Err: c.Reason, Awaited: errors.Is(c.Reason, errSlowHost)})
	}
	l.events.Emit(probe.Event{Concept: concept, Stage: probe.Local, Source: c.Source, Bytes: c.Size, Object: c.Digest, Override: c.layer, Wait: probe.Waited(ctx)})
	return c
}

// conditionsOf returns the variables of the variant that a copy is.
func (l *Locator) conditionsOf(v *view.View, concept string, c Copy) map[string]string {
	for _, variant := range l.allVariants(v, concept) {
		digest, hashed := variant.Digest()
		if !hashed {
			local, _ := l.Has(v, variant)
			digest = local.Digest
		}
		if digest == c.Digest {
			return variant.When()
		}
	}
	return nil
}

// isFallback reports whether a variant is for another language or tier than the player's.
// Another region's form of the player's language does not count.
func isFallback(when map[string]string, p index.Profile) bool {
	base := func(language string) string {
		first, _, _ := strings.Cut(locale.Key(language), "-")
		return first
	}
	language, quality := when[release.Language], when[release.Quality]
	return language != "" && base(language) != base(p.Language) || quality != "" && !strings.EqualFold(quality, p.Quality)
}

// report counts and publishes the outcome of get, and returns it.
func (l *Locator) report(ctx context.Context, v *view.View, concept string, c Copy, err error) (Copy, error) {
	switch {
	case err == nil:
		return l.serve(ctx, v, concept, c), nil
	case ctx.Err() != nil:
		l.events.Emit(probe.Event{Concept: concept, Stage: probe.Cancelled})
	default:
		l.events.Fail(concept, err)
	}
	return Copy{}, err
}
