package loader

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/satchel/satchel/internal/client/locate"
	"github.com/satchel/satchel/internal/client/view"
)

// Content names assets to prefetch, keep, measure or remove. [Concepts], [Bundles]
// and [Everything] make the usual ones.
//
// It covers the variants that the profile gets, and what they depend on. A member of
// a bundle that has no variant for the profile is left out; a concept that is named
// by itself and has none is an error.
type Content struct {
	Concepts []string
	Bundles  []string // in download order
	All      bool     // every concept, in a bundle or not

	// At judges date windows at another time, so that a season can be fetched before
	// it starts. Zero means the profile's time.
	At time.Time

	// Pending looks in the pending index, if there is one, instead of the current one.
	Pending bool
}

// Concepts returns the content of those concepts.
func Concepts(names ...string) Content { return Content{Concepts: names} }

// Bundles returns the content of those bundles, in that order.
func Bundles(names ...string) Content { return Content{Bundles: names} }

// Everything returns the content of every concept.
func Everything() Content { return Content{All: true} }

func (c Content) selection() view.Selection {
	return view.Selection{Concepts: slices.Clone(c.Concepts), Bundles: slices.Clone(c.Bundles), All: c.All}
}

// viewFor returns the view that content is to be found in. current may be nil.
func (l *Loader) viewFor(ctx context.Context, c Content, current *view.View) (v *view.View, err error) {
	v = current
	if v == nil {
		if v, err = l.indexes.View(ctx, c.selection()); err != nil {
			return nil, err
		}
	}
	if c.Pending {
		if pending := l.indexes.PendingView(); pending != nil {
			v = pending
		}
	}
	if c.At.IsZero() {
		return v, nil
	}
	return v.At(c.At), nil
}

// afterPrune returns the view in which to go on with content after a batch has found that
// an object of v has left the host, or nil.
func (l *Loader) afterPrune(ctx context.Context, c Content, v *view.View, err error) *view.View {
	newer := l.indexes.AfterPrune(ctx, v, v.Known(c.selection()), err)
	if newer == nil {
		return nil
	}
	if newer, _ = l.viewFor(ctx, c, newer); newer.Digest == v.Digest { // given a view, it cannot fail
		return nil
	}
	return newer
}

// expand returns the concepts of some content, and the view that they are in.
func (l *Loader) expand(ctx context.Context, c Content) (*view.View, []string, error) {
	v, err := l.viewFor(ctx, c, nil)
	if err != nil {
		return nil, nil, err
	}
	concepts, err := v.Expand(c.selection())
	return v, concepts, err
}

// A Shortfall is what a prefetch would have to download.
type Shortfall struct {
	Files int   `json:"files"` // distinct objects
	Bytes int64 `json:"bytes"` // as they travel, compressed or as patches, less what has partly arrived

	// Unsized counts the files whose size the index does not give. Bytes leaves them out.
	Unsized int `json:"unsized"`
}

// Missing tells how much of some content is neither cached nor baked. It downloads no asset.
func (l *Loader) Missing(ctx context.Context, c Content) (Shortfall, error) {
	v, concepts, err := l.expand(ctx, c)
	if err != nil {
		return Shortfall{}, err
	}
	b := l.locator.NewBatch(locate.BatchOptions{})
	defer b.Close()
	b.Add(v, concepts)
	missing, err := b.Missing()
	return Shortfall{Files: missing.Files, Bytes: missing.Bytes, Unsized: missing.Unsized}, errors.Join(err, b.Err())
}

// Cached reports whether all of some content can be read with no network.
func (l *Loader) Cached(ctx context.Context, c Content) (bool, error) {
	s, err := l.Missing(ctx, c)
	return err == nil && s.Files == 0, err
}
