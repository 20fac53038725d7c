// Package locate turns a concept into a local copy of the right object: from the
// baked files, from the store, or by way of the download queue. It is where an
// index without hashes gets its fallbacks and its revalidation.
package locate

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/client/download"
	"github.com/satchel/satchel/internal/client/embedded"
	"github.com/satchel/satchel/internal/client/probe"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/client/workers"
	"github.com/satchel/satchel/transport"
)

// A Supply is safe for concurrent use once its exported fields are set.
type Supply struct {
	Stock    *retention.Stock
	Queue    *download.Queue
	Baked    *embedded.Files
	Group    *workers.Group
	HasQuota bool
	Log      *slog.Logger

	// Improved is called when a better copy arrives after a stand-in has served.
	Improved func()

	// BaseIndex is the baked index, once it has been read.
	BaseIndex atomic.Pointer[view.Snapshot]

	Trace        probe.Tracer
	Hits, Misses atomic.Int64

	overrides atomic.Pointer[map[string]override]

	// What this run has learnt from the host about hashless objects.
	mu       sync.Mutex
	asked    map[cache.Key]answer
	slowTill time.Time
	restTill map[cache.Key]time.Time
}

// A Copy is an object at hand.
type Copy struct {
	// Digest identifies the content. For a hashless baked file it is made of the name.
	Digest cache.Digest
	Size   int64
	Source probe.Source
	baked  string
}

// maxTries bounds how often one call downloads an object that is gone or damaged
// again by the time that it is read.
const maxTries = 3

// Access says how a call may get what is not at hand.
type Access struct {
	Class      transport.Class
	CachedOnly bool
}

// Read returns a concept's content.
func (s *Supply) Read(ctx context.Context, v *view.View, concept string, a Access) ([]byte, error) {
	digest, known, err := s.locate(v, concept, a)
	if err != nil {
		return nil, err
	}
	var damage error
	if known { // the path of every cache hit
		data, err := s.Stock.ReadAll(digest)
		if err == nil {
			s.served(concept, Copy{Digest: digest, Size: int64(len(data)), Source: probe.FromCache})
			return data, nil
		}
		if errors.Is(err, cache.ErrCorrupt) {
			damage = s.noteDamage(concept, err)
		}
	}
	for range maxTries {
		o, _, err := s.obtain(ctx, v, concept, a)
		if err != nil {
			return nil, errors.Join(err, damage)
		}
		data, err := o.Bytes()
		_ = o.Close() // only read
		if !errors.Is(err, cache.ErrMissing) {
			return data, err
		}
		damage = s.noteDamage(concept, err)
	}
	return nil, damage
}

func (s *Supply) noteDamage(concept string, err error) error {
	s.Log.Warn("a cached object is damaged", "concept", concept, "error", err)
	return fmt.Errorf("the cached copy was unusable: %w", err)
}

// locate returns a concept's digest, if that is known without the store or the host. It
// also sends for the concept's dependencies.
func (s *Supply) locate(v *view.View, concept string, a Access) (digest cache.Digest, known bool, err error) {
	variant, err := v.Resolver.Resolve(concept)
	if err == nil && !a.CachedOnly && len(variant.Needs()) > 0 {
		s.warm(v, variant, a.Class)
	}
	switch {
	case s.overrides.Load() != nil: // one of them may be for a concept that the index lacks
		return digest, false, nil
	case err != nil:
		return digest, false, err
	}
	if digest, known = variant.Digest(); !known {
		digest, known = v.Settled(concept)
	}
	return digest, known, nil
}

// open returns a concept's object.
func (s *Supply) open(ctx context.Context, v *view.View, concept string, a Access) (cache.Object, Copy, error) {
	digest, known, err := s.locate(v, concept, a)
	if err != nil {
		return nil, Copy{}, err
	}
	var damage error
	if known {
		o, err := s.Stock.Open(digest)
		if err == nil {
			c := Copy{Digest: digest, Size: o.Size(), Source: probe.FromCache}
			s.served(concept, c)
			return o, c, nil
		}
		if errors.Is(err, cache.ErrCorrupt) {
			damage = s.noteDamage(concept, err)
		}
	}
	o, c, err := s.obtain(ctx, v, concept, a)
	if err != nil && damage != nil {
		err = errors.Join(err, damage)
	}
	return o, c, err
}

func (s *Supply) obtain(ctx context.Context, v *view.View, concept string, a Access) (o cache.Object, c Copy, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var order *Order
	if !a.CachedOnly {
		order = s.NewOrder(a.Class)
		defer order.Cancel()
	}
	var damage error
	for range maxTries {
		if c, err = s.Get(ctx, v, concept, order); err != nil {
			return nil, c, errors.Join(err, damage)
		}
		if o, err = s.OpenCopy(c); !errors.Is(err, cache.ErrMissing) {
			return o, c, err
		}
		damage = s.noteDamage(concept, err)
	}
	return nil, c, damage
}

// OpenCopy opens a copy. If that has gone since, the error matches [cache.ErrMissing].
func (s *Supply) OpenCopy(c Copy) (cache.Object, error) {
	if c.baked != "" {
		return s.Baked.Open(embedded.File{Name: c.baked, Size: c.Size})
	}
	return s.Stock.Open(c.Digest)
}

func (s *Supply) served(concept string, c Copy) {
	if c.Source == probe.FromNetwork {
		s.Misses.Add(1)
	} else {
		s.Hits.Add(1)
	}
	s.Trace.Emit(probe.Event{Concept: concept, Stage: probe.Local, Source: c.Source, Bytes: c.Size})
}

// Get returns a copy of a concept, and downloads it under order if it must. With a
// nil order it does not. The quota spares the copy until ctx ends.
func (s *Supply) Get(ctx context.Context, v *view.View, concept string, order *Order) (Copy, error) {
	w, err := s.find(v, concept)
	if err != nil {
		return Copy{}, err
	}
	hold := func(c Copy) {
		if s.HasQuota {
			context.AfterFunc(ctx, s.Stock.HoldBriefly(c.Digest))
		}
	}
	if w.hasCopy && (order == nil || !s.worthWaiting(w)) {
		hold(w.copy)
		s.served(concept, w.copy)
		return w.copy, nil
	}
	c, err := Copy{}, cache.ErrMissing
	if order != nil {
		c, err = s.await(ctx, w, order, hold)
	}
	if err != nil && ctx.Err() != nil {
		s.Trace.Emit(probe.Event{Concept: concept, Stage: probe.Cancelled})
		return Copy{}, err
	}
	if err != nil {
		var rescued bool
		if c, rescued = s.rescue(v, concept); !rescued {
			s.Trace.Fail(concept, err)
			return Copy{}, err
		}
		s.Log.Info("another variant stands in", "concept", concept, "error", err)
	}
	s.served(concept, c)
	return c, nil
}

func (s *Supply) await(ctx context.Context, w *want, order *Order, hold func(Copy)) (Copy, error) {
	type outcome struct {
		copy Copy
		err  error
	}
	done := make(chan outcome, 1)
	r := &request{s: s, w: w, order: order, done: func(c Copy, err error) {
		if err == nil {
			hold(c)
		}
		done <- outcome{c, err}
	}}
	order.add(r.first())
	defer workers.StandAside(ctx)()
	defer r.stopClock()
	select {
	case o := <-done:
		return o.copy, o.err
	case <-ctx.Done():
		return Copy{}, context.Cause(ctx)
	case <-s.Group.Context().Done():
		return Copy{}, cache.ErrClosed
	}
}
