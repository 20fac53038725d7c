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

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/base/health"
	"github.com/satchel/satchel/internal/client/download"
	"github.com/satchel/satchel/internal/client/embedded"
	"github.com/satchel/satchel/internal/client/probe"
	"github.com/satchel/satchel/internal/client/readahead"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/client/workers"
)

// Options configures a [Locator].
type Options struct {
	Cache     *retention.Cache
	Kept      func() view.Selection
	Baked     *embedded.Files // or nil
	Downloads *download.Queue
	Client    download.Host
	Quota     int64 // of the cache, or 0
	Volatile  bool  // the cache is in memory

	Group   *workers.Group
	Changes *view.Changes
	Events  *probe.Tracer
	Log     *slog.Logger
}

// A Locator finds concepts' content. It is safe for concurrent use.
type Locator struct {
	*download.Queue
	cache    *retention.Cache
	baked    *embedded.Files
	health   health.Monitor
	quota    int64 // with one, objects may be evicted, so they are held until they are read
	volatile bool
	kept     func() view.Selection
	group    *workers.Group
	changes  *view.Changes
	events   *probe.Tracer
	log      *slog.Logger

	hits, misses atomic.Int64
	ahead        readahead.Reader
	urls         urlNotes
}

// New returns a locator.
func New(o Options) *Locator {
	l := &Locator{
		Queue: o.Downloads, cache: o.Cache, baked: o.Baked, health: health.Of(o.Client), quota: o.Quota, volatile: o.Volatile, kept: o.Kept,
		group: o.Group, changes: o.Changes, events: o.Events, log: o.Log, urls: urlNotes{notes: map[cache.Key]urlNote{}},
	}
	l.ahead.Options = readahead.Options{Queue: o.Downloads, Cache: o.Cache, Quota: o.Quota, Group: o.Group, Describe: l.describeIfMissing}
	o.Changes.Subscribe(func(c view.Change) {
		if c == view.NetworkBack {
			l.health.SetSlow(false)
			l.urls.forgetRefusals()
		}
	})
	return l
}

// PauseBackground stops or resumes every background download, and reading ahead.
func (l *Locator) PauseBackground(paused bool) {
	l.ahead.SetPaused(paused)
	l.Queue.PauseBackground(paused)
}

// Counts returns how many copies were local when they were asked for, and how many were not.
func (l *Locator) Counts() (hits, misses int64) { return l.hits.Load(), l.misses.Load() }

// A Copy is an object that is in the cache, the baked files or a mod.
type Copy struct {
	// Digest identifies the content. For a baked file with no hash, it is made from the name.
	Digest cache.Digest
	Size   int64
	Source probe.Source

	// Reason is nil unless the copy is a stand-in. Then it says why the host gave nothing better.
	Reason error

	mayBeRight bool            // it is the right variant, and only its revalidation failed
	files      *embedded.Files // which hold it under that name, unless it is in the cache
	name       string
	url        *retention.ID // if the cache finds it through an alias
	layer      string        // the override that it is from
	stream     *streamPlan   // set if the copy is yet to arrive, from GetStream
}

// because marks the copy as a stand-in.
func (c Copy) because(reason error) Copy {
	c.Reason = reason
	return c
}

// AwaitsHost reports whether the copy is another variant that serves only until the host can be reached.
func (c Copy) AwaitsHost() bool {
	return download.MayPass(c.Reason) && !c.mayBeRight
}

// Get returns a copy of a concept for a handle, and downloads it through requests if it must. With nil
// requests it downloads nothing. The quota spares the copy until ctx ends.
func (l *Locator) Get(ctx context.Context, v *view.View, concept string, requests *download.RequestSet) (Copy, error) {
	c, err := l.get(ctx, v, concept, requests, l.download)
	return l.report(ctx, v, concept, l.preferEarlier(v, concept, c), err)
}

// A downloader carries out a plan, and waits for it.
type downloader func(context.Context, *plan, *download.RequestSet) (Copy, error)

func (l *Locator) get(ctx context.Context, v *view.View, concept string, requests *download.RequestSet, download downloader) (Copy, error) {
	p, err := l.plan(v, concept)
	if err != nil {
		return Copy{}, err
	}
	if p.hasCopy {
		c, serveNow := p.copy, true
		if requests != nil {
			c, serveNow = l.servesAtOnce(p)
		}
		if serveNow {
			l.holdUntilDone(ctx, c)
			return c, nil
		}
	}
	c, err := Copy{}, cache.ErrMissing
	if requests != nil {
		c, err = download(ctx, p, requests)
	}
	if err == nil || ctx.Err() != nil {
		return c, err
	}
	if c, ok := l.lastStandIn(v, concept); ok {
		l.log.Info("another variant stands in", "concept", concept, "error", err)
		return c.because(err), nil
	}
	return Copy{}, err
}

func (l *Locator) holdUntilDone(ctx context.Context, c Copy) {
	if l.quota > 0 {
		context.AfterFunc(ctx, l.cache.HoldBriefly(c.Digest))
	}
}
