package locate

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/base/backoff"
	"github.com/satchel/satchel/internal/base/health"
	"github.com/satchel/satchel/internal/base/pace"
	"github.com/satchel/satchel/internal/client/download"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/client/workers"
	"github.com/satchel/satchel/transport"
)

const (
	// requestsAtOnce is how many requests a batch adds to the queue before it lets the game run.
	requestsAtOnce = 1024

	// maxQueued bounds a batch's requests in the queue, and with them its memory. It is
	// several megabytes of even the smallest files, which keeps any link busy.
	maxQueued = 4 * requestsAtOnce
)

// A batchRun is one call of [Batch.Run].
type batchRun struct {
	*Batch
	requests *download.RequestSet
	wake     chan struct{} // Run may have something to do

	mu        sync.Mutex
	queued    int
	postponed []*item // to be tried again, in a batch that waits for the network
	failures  int     // in a row, for reasons that may pass
	lastErr   error
}

// Run downloads through requests until every object has arrived or failed. If ctx
// ends first, the caller cancels the set, and may Run again with another.
func (b *Batch) Run(ctx context.Context, requests *download.RequestSet) error {
	b.seen = nil
	todo := slices.DeleteFunc(slices.Clone(b.items), func(it *item) bool { return it.finished.Load() })
	r := &batchRun{Batch: b, requests: requests, wake: make(chan struct{}, 1)}
	if b.waitForNetwork {
		defer b.locator.changes.Subscribe(r.handleChange)()
		defer b.waiting.Store(false)
	}
	for round := 0; ctx.Err() == nil; {
		r.mu.Lock()
		todo, r.postponed = append(todo, r.postponed...), nil
		queued, failures, lastErr := r.queued, r.failures, r.lastErr
		r.mu.Unlock()
		waiting := b.waitForNetwork && failures > 0
		b.setWaiting(waiting && queued == 0 || waiting && b.waiting.Load())

		switch {
		case len(todo) == 0 && queued == 0:
			return b.Err()
		case waiting && queued == 0: // one object finds out whether the trouble has passed
			round++
			if workers.Sleep(ctx, backoff.Reconnect.Wait(round), r.wake) {
				todo = r.send(ctx, todo, 1)
			}
		case !waiting && len(todo) > 0 && failures >= requestsAtOnce && !todo[0].hadCopy:
			b.finish(todo[0], Copy{}, lastErr) // or each lot would wait for the host in turn
			todo = todo[1:]
		case !waiting && len(todo) > 0 && queued <= maxQueued-requestsAtOnce:
			todo, round = r.send(ctx, todo, requestsAtOnce), 0
			pace.Yield()
		default:
			select {
			case <-r.wake:
			case <-ctx.Done():
			case <-b.locator.group.Context().Done():
				return cache.ErrClosed
			}
		}
	}
	return context.Cause(ctx)
}

func (r *batchRun) handleChange(c view.Change) {
	if c == view.NetworkBack {
		r.signal()
	}
}

// settleIfSilent lets an attempt's local copy serve if the host falls silent before ctx ends.
func (r *batchRun) settleIfSilent(ctx context.Context, a *attempt) {
	l := r.locator
	context.AfterFunc(ctx, l.health.AfterSilence(prefetchPatience, func() {
		if _, running := l.Depth(); running == 0 && !l.health.IsSlow() { // the game has paused the downloads
			r.settleIfSilent(ctx, a)
		} else {
			a.settleFor(a.plan.copy)
		}
	}))
}

func (r *batchRun) signal() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// send adds up to n items to the queue, and returns the rest.
func (r *batchRun) send(ctx context.Context, todo []*item, n int) (rest []*item) {
	n = min(n, len(todo))
	r.mu.Lock()
	r.queued += n
	r.mu.Unlock()
	requests := make([]*download.Request, 0, n)
	for _, it := range todo[:n] {
		// The plan is made again. Keeping it would take ten times the memory of an item.
		p, err := r.locator.plan(it.view, it.concept)
		switch {
		case err != nil:
			r.done(it, Copy{}, err)
		case len(p.candidates) == 0:
			r.leave(it, 0)
			r.done(it, p.copy, nil)
		default:
			requests = append(requests, r.request(ctx, it, p))
		}
	}
	r.requests.Add(requests...)
	return todo[n:]
}

func (r *batchRun) request(ctx context.Context, it *item, p *plan) *download.Request {
	a := &attempt{locator: r.locator, plan: p, requests: r.requests, progress: func(done, total int64) { r.countProgress(it, done, total) }}
	a.done = func(c Copy, err error) { r.done(it, c, err) }
	request := a.start()
	if p.hasCopy {
		ctx, ended := context.WithCancel(ctx)
		a.done = func(c Copy, err error) {
			ended()
			r.done(it, c, err)
		}
		r.settleIfSilent(ctx, a)
	}
	if it.chunked {
		if way := r.locator.Plan(request.Object).Expected(); way.Kind == download.ByChunks {
			r.leave(it, way.Size)
		}
	}
	return request
}

// leave says how much of an item is left. What a stream has brought meanwhile is no part of the batch's progress.
func (r *batchRun) leave(it *item, left int64) {
	if it.chunked {
		r.resize(it, it.counted.Load()+left)
	}
}

func (r *batchRun) done(it *item, c Copy, err error) {
	// If the host denies one file and serves the index, waiting for the network is unlikely to help.
	denied := errors.Is(err, health.ErrDenied) && errors.Is(err, transport.ErrNotFound)
	postpone := r.waitForNetwork && (download.MayPass(err) && !denied || c.AwaitsHost())
	if !postpone {
		r.finish(it, c, err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if postpone || download.MayPass(err) {
		r.failures, r.lastErr = r.failures+1, err
	} else {
		r.failures = 0
	}
	if postpone {
		r.postponed = append(r.postponed, it)
	}
	r.queued--
	if r.queued%requestsAtOnce == 0 {
		r.signal()
	}
}
