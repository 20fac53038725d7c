package loader

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/client/device"
	"github.com/satchel/satchel/internal/client/indexes"
	"github.com/satchel/satchel/internal/client/view"
)

// Refresh fetches the index now. It returns when a newer one has been activated or, in
// [Manual] mode, is pending and ready. After an error the last good index stays in use.
// If ctx ends first, the refresh goes on in the background.
func (l *Loader) Refresh(ctx context.Context) error { return l.indexes.Refresh(ctx) }

// IndexInfo describes an index.
type IndexInfo struct {
	// ID is the SHA-256 of the index, in hexadecimal. Equal IDs mean equal content.
	ID string `json:"id"`

	Concepts int      `json:"concepts"`
	Bundles  []string `json:"bundles"` // in download order

	// These come from the head of a built release, and are otherwise zero.
	Channel   string    `json:"channel,omitempty"`
	Sequence  uint64    `json:"sequence,omitempty"` // the release number
	Published time.Time `json:"published,omitzero"`

	// Problems are the build errors that a satchel dev server reports.
	Problems []string `json:"problems,omitempty"`
}

func describeIndex(i indexes.Info, ok bool) (IndexInfo, bool) {
	if !ok {
		return IndexInfo{}, false
	}
	info := IndexInfo{ID: i.Digest.String(), Concepts: i.Index.Len()}
	for _, b := range i.Index.Bundles() {
		info.Bundles = append(info.Bundles, b.Name)
	}
	if h := i.Head; h != nil {
		info.Channel, info.Sequence, info.Published, info.Problems = h.Channel, h.Sequence, h.Published, slices.Clone(h.Problems)
	}
	return info, true
}

// Index describes the current index. It reports false while there is none, which
// includes the moment after Open in which a cached one is being read. It allocates
// its result, as PendingIndex does when it has one.
func (l *Loader) Index() (IndexInfo, bool) {
	if l.indexes.TryView() == nil {
		return IndexInfo{}, false
	}
	return describeIndex(l.indexes.Current())
}

// PendingIndex describes the index that is ready for [Loader.Activate], if there is one.
func (l *Loader) PendingIndex() (IndexInfo, bool) { return describeIndex(l.indexes.Pending()) }

// Activate makes the pending index current, at once. It takes the index's ID, so that
// peers who agreed on one never get a later one instead: it fails unless that index is
// pending, or current already.
func (l *Loader) Activate(id string) error {
	if l.isClosed() {
		return ErrClosed
	}
	return l.indexes.Activate(id)
}

// ConfirmIndex says that the index from which the game has last loaded something is good. Call it
// once the game has loaded and checked what it needs to start. See [Config.RequireConfirmation].
func (l *Loader) ConfirmIndex(ctx context.Context) error { return l.indexes.Confirm(ctx) }

// RejectIndex says that the current or the pending index, given by its ID, is bad. The loader goes back
// to the last good one at once, offline too, and stays with it until the host has a newer release or
// the game a new binary. It fails if there is no earlier index, cached or baked.
func (l *Loader) RejectIndex(ctx context.Context, id string) error { return l.indexes.Reject(ctx, id) }

// Profile returns the profile, with what was detected filled in.
func (l *Loader) Profile() Profile { return detected(l.indexes.Profile()) }

// SetProfile changes the profile. Blocking calls see it at once, and so do scopes, file
// systems and prefetches that have not been used yet. Of the others, only a scope made
// with [Follow] changes. If the profile fills in another IndexURL or has another client
// version, a refresh starts, and the present index serves until that one is activated.
func (l *Loader) SetProfile(p Profile) error { return l.indexes.SetProfile(detected(p)) }

// Variable returns a variable's current value: the profile's, or else the one that a
// date window or an A/B split gives it. That is how a game reads its arm. It returns ""
// if there is no value, or no index yet.
func (l *Loader) Variable(name string) string {
	if v := l.indexes.TryView(); v != nil {
		return v.Resolver.Variable(name)
	}
	return l.indexes.Profile().Variable(name)
}

// Explain says which variant of a concept the profile gets, and why. It downloads no
// asset, so where only the host knows which variants exist, the chosen one is the best
// that is local, or else the first that would be asked for.
func (l *Loader) Explain(ctx context.Context, concept string) (index.Explanation, error) {
	v, err := l.indexes.View(ctx, view.Selection{Concepts: []string{concept}})
	if err != nil {
		return index.Explanation{}, err
	}
	e, err := v.Resolver.Explain(concept)
	if f, ok := v.Overrides.Find(concept); ok {
		e.Concept, e.Override, err = index.Normalize(concept), f.Layer, nil
	}
	if err != nil {
		return e, err
	}
	candidates, _ := v.Resolver.Candidates(concept) // with none, nothing is chosen
	open := true                                    // a later candidate could still be the one that serves
	for i, candidate := range candidates {
		if c, ok := l.locator.Has(v, candidate); ok {
			e.Choices[i].Held = string(c.Source)
			if open {
				e.Choices[0].Chosen = false
				e.Choices[i].Chosen, open = true, false
			}
		}
		if _, hashed := candidate.Digest(); hashed {
			open = false
		}
	}
	return e, nil
}

// The system is asked once: on some, that reads a file.
var systemLanguages, systemQuality = sync.OnceValue(device.Languages), sync.OnceValue(device.Quality)

// detected returns a copy of a profile with its empty fields filled in.
func detected(p Profile) Profile {
	p.FallbackLanguages = slices.Clone(p.FallbackLanguages)
	if p.Language == "" && len(systemLanguages()) > 0 {
		p.Language = systemLanguages()[0]
		if p.FallbackLanguages == nil {
			p.FallbackLanguages = append(p.FallbackLanguages, systemLanguages()[1:]...)
		}
	}
	if p.Quality == "" {
		p.Quality = systemQuality()
	}
	p.Platform = cmp.Or(p.Platform, device.Platform())
	p.Variables, p.Qualities = maps.Clone(p.Variables), slices.Clone(p.Qualities)
	return p
}
