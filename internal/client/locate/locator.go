// Package locate turns a concept into a local copy of the right object. It looks in the
// cache and the baked files, and otherwise has the object downloaded.
//
// With hashes in the index that is all. Without them, only the host knows which variants
// exist, so this package also tries the fallbacks in turn, and revalidates files that may change.
//
// A stand-in is a copy that serves because the right one cannot be had in time.
//
// # Locks
//
// Each lock here guards the fields below it in its struct. None is held across I/O, and no
// two are held together.
package locate

import (
	"context"
	"log/slog"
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

// Downloads is the part of a [download.Queue] that a locator needs.
type Downloads interface {
	NewRequestSet(transport.Class) *download.RequestSet
}

// Options configures a [Locator].
type Options struct {
	Cache     *retention.Cache
	Baked     *embedded.Files // or nil
	Downloads Downloads
	HasQuota  bool // objects may be evicted, so they must be held until they are read

	Group   *workers.Group
	Changes *view.Changes
	Events  *probe.Tracer
	Log     *slog.Logger
}

// A Locator finds concepts' content. It is safe for concurrent use.
type Locator struct {
	Downloads
	cache    *retention.Cache
	baked    *embedded.Files
	hasQuota bool
	group    *workers.Group
	changes  *view.Changes
	events   *probe.Tracer
	log      *slog.Logger

	hits, misses atomic.Int64
	host         hostState
	overrides    overrides
}

// New returns a locator.
func New(o Options) *Locator {
	l := &Locator{
		Downloads: o.Downloads, cache: o.Cache, baked: o.Baked, hasQuota: o.HasQuota,
		group: o.Group, changes: o.Changes, events: o.Events, log: o.Log,
		host: hostState{urls: map[cache.Key]urlState{}, refusedUntil: map[cache.Key]time.Time{}},
	}
	o.Changes.Subscribe(func(c view.Change) {
		if c == view.NetworkBack {
			l.host.forgetTrouble()
		}
	})
	return l
}

// Counts returns how many copies were local when they were asked for, and how many were not.
func (l *Locator) Counts() (hits, misses int64) { return l.hits.Load(), l.misses.Load() }

// A Copy is an object that is in the cache or the baked files.
type Copy struct {
	// Digest identifies the content. For a baked file with no hash, it is made from the name.
	Digest cache.Digest
	Size   int64
	Source probe.Source
	baked  string // the file's name
}

// Get returns a copy of a concept, and downloads it through requests if it must. With nil
// requests it downloads nothing. The quota spares the copy until ctx ends.
func (l *Locator) Get(ctx context.Context, v *view.View, concept string, requests *download.RequestSet) (Copy, error) {
	p, err := l.plan(v, concept)
	if err != nil {
		return Copy{}, err
	}
	if p.hasCopy && (requests == nil || !l.worthWaiting(p)) {
		l.holdUntilDone(ctx, p.copy)
		return l.serve(concept, p.copy), nil
	}
	c, err := Copy{}, cache.ErrMissing
	if requests != nil {
		c, err = l.download(ctx, p, requests)
	}
	if err == nil {
		return l.serve(concept, c), nil
	}
	if ctx.Err() != nil {
		l.events.Emit(probe.Event{Concept: concept, Stage: probe.Cancelled})
		return Copy{}, err
	}
	if c, ok := l.standIn(v, concept); ok {
		l.log.Info("another variant stands in", "concept", concept, "error", err)
		return l.serve(concept, c), nil
	}
	l.events.Fail(concept, err)
	return Copy{}, err
}

func (l *Locator) holdUntilDone(ctx context.Context, c Copy) {
	if l.hasQuota {
		context.AfterFunc(ctx, l.cache.HoldBriefly(c.Digest))
	}
}

// serve counts a copy that is about to be returned, and returns it.
func (l *Locator) serve(concept string, c Copy) Copy {
	if c.Source == probe.FromNetwork {
		l.misses.Add(1)
	} else {
		l.hits.Add(1)
	}
	l.events.Emit(probe.Event{Concept: concept, Stage: probe.Local, Source: c.Source, Bytes: c.Size})
	return c
}

// An outcome is a copy, or the reason why there is none.
type outcome struct {
	copy Copy
	err  error
}

// download carries out a plan, and waits for it.
func (l *Locator) download(ctx context.Context, p *plan, requests *download.RequestSet) (Copy, error) {
	done := make(chan outcome, 1)
	a := &attempt{locator: l, plan: p, requests: requests, done: func(c Copy, err error) {
		if err == nil {
			l.holdUntilDone(ctx, c)
		}
		done <- outcome{c, err}
	}}
	requests.Add(a.start())
	defer workers.ReleaseSlot(ctx)()
	defer a.stopTimer()
	return l.await(ctx, done)
}

func (l *Locator) await(ctx context.Context, done <-chan outcome) (Copy, error) {
	select {
	case o := <-done:
		return o.copy, o.err
	case <-ctx.Done():
		return Copy{}, context.Cause(ctx)
	case <-l.group.Context().Done():
		return Copy{}, cache.ErrClosed
	}
}
