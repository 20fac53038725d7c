// Package readahead fetches the files that a game is about to open.
//
// A blocking read that misses leaves the link idle for a round trip, and a game that opens its files one
// after another makes hundreds of them. So, as a kernel does for a disk, a run of misses opens a
// window over the neighbours by name, which also lie together in packs. The run ends when the game stops reading.
//
// Guesses only fill the part of the link that nothing else is using. They are not counted as
// loads, raise no events, and take no room from anything that was asked for.
package readahead

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/client/download"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/client/workers"
)

const (
	// runGap is the pause between two reads that ends a run. It allows for decoding on a slow device.
	runGap = time.Second

	// minTrip keeps the measuring of a very near host from being all noise.
	minTrip = 10 * time.Millisecond

	// A run adds guesses several times in each round trip, and looks at up to maxScan concepts for them.
	stepsPerTrip = 4
	maxScan      = 50_000
)

// Options configures a [Reader].
type Options struct {
	Queue *download.Queue
	Cache *retention.Cache
	Quota int64 // of the cache, or 0
	Group *workers.Group

	// Describe returns a concept's object, or nil if that is local, or has no digest or no size in the index.
	Describe func(v *view.View, concept string) *download.Object
}

// A Reader watches a game's blocking reads, and fetches ahead of them. It is safe for concurrent use.
type Reader struct {
	Options
	run atomic.Pointer[run] // or nil

	mu     sync.Mutex // guards paused, and the start of a run
	paused bool
}

// SetPaused stops the guesses that are on their way, and makes no more until it is undone. It never waits.
func (r *Reader) SetPaused(paused bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.paused = paused
	if run := r.run.Load(); run != nil && paused {
		run.end()
	}
}

// NoteHit is for a read that the cache has served. Outside a run it costs one atomic load.
func (r *Reader) NoteHit(concept string, d cache.Digest) {
	if run := r.run.Load(); run != nil {
		run.mu.Lock()
		defer run.mu.Unlock()
		run.takeGuess(concept, d)
	}
}

// NoteMiss is for a read that is about to download an object, of about wire bytes as it travels. If a guess is
// just bringing the object, NoteMiss waits for that. The caller must call done when the download has ended.
func (r *Reader) NoteMiss(ctx context.Context, v *view.View, concept string, d cache.Digest, wire, stored int64) (done func(error)) {
	run := r.join(v)
	if run == nil {
		return func(error) {}
	}
	start, size := time.Now(), costOf(wire, stored)
	run.mu.Lock()
	g := run.takeGuess(concept, d)
	// Only reads that wait for earlier ones leave the link idle.
	counts := g == nil && (run.waiting == 0 || run.ended > 0)
	run.ended = max(run.ended-1, 0)
	if g == nil {
		run.seen[concept] = true
		run.noteRead(concept, size)
	}
	if counts {
		run.noteMiss(size)
	}
	run.waiting++
	run.asked, run.exhausted = wire, false
	// The queue would take the object out of its range and ask for it again. That is quicker only if the link is slow.
	patience, isQuick := flightTrips*run.trip, run.flight > minFlight
	run.mu.Unlock()
	run.signal()
	if g != nil && isQuick && run.requests.IsInRange(g.request) {
		resume := workers.ReleaseSlot(ctx)
		workers.Sleep(ctx, patience, g.ended)
		resume()
	}
	return func(err error) {
		run.mu.Lock()
		defer run.mu.Unlock()
		run.waiting, run.ended, run.lastRead = run.waiting-1, run.ended+1, time.Now()
		if took := max(time.Since(start), minTrip); counts && (run.trip == 0 || took < run.trip) {
			run.trip = took
		}
		if err != nil {
			run.end()
		}
	}
}

// join returns the run of a view's reads, which it starts if need be, or nil if there is to be none.
func (r *Reader) join(v *view.View) *run {
	r.mu.Lock()
	defer r.mu.Unlock()
	old := r.run.Load()
	switch {
	case r.paused:
		return nil
	case old != nil && old.ctx.Err() == nil && old.view == v:
		return old
	case old != nil:
		old.end()
	}
	next := &run{
		Options: r.Options, view: v, began: time.Now(), requests: r.Queue.NewGuessSet(), wake: make(chan struct{}, 1),
		seen: map[string]bool{}, guesses: map[cache.Digest]*guess{}, lastRead: time.Now(),
	}
	next.ctx, next.end = context.WithCancel(r.Group.Context())
	r.run.Store(next)
	r.Group.Go(func() {
		defer r.run.CompareAndSwap(next, nil)
		next.keepAhead()
	})
	return next
}
