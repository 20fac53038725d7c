package locate

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/base/backoff"
	"github.com/satchel/satchel/internal/base/pace"
	"github.com/satchel/satchel/internal/client/download"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/client/workers"
)

const (
	// requestsAtOnce is how many requests a batch adds to the queue before it lets the game run.
	requestsAtOnce = 1024

	// maxQueued bounds a batch's requests in the queue, and with them its memory. It is
	// several megabytes of even the smallest files, which keeps any link busy.
	maxQueued = 4 * requestsAtOnce
)

// networkRetry spaces out the attempts of a batch that waits for the network.
var networkRetry = backoff.Policy{First: 1500 * time.Millisecond, Max: 24 * time.Second}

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
			if workers.Sleep(ctx, networkRetry.Wait(round), r.wake) {
				todo = r.send(todo, 1)
			}
		case !waiting && len(todo) > 0 && failures >= requestsAtOnce && !todo[0].hadCopy:
			b.finish(todo[0], Copy{}, lastErr) // or each lot would wait for the host in turn
			todo = todo[1:]
		case !waiting && len(todo) > 0 && queued <= maxQueued-requestsAtOnce:
			todo, round = r.send(todo, requestsAtOnce), 0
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

func (r *batchRun) signal() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// send adds up to n items to the queue, and returns the rest.
func (r *batchRun) send(todo []*item, n int) (rest []*item) {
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
			r.done(it, p.copy, nil)
		default:
			a := &attempt{
				locator: r.locator, plan: p, requests: r.requests, mode: forPrefetch, activity: &r.activity,
				progress: func(done, total int64) { r.countProgress(it, done, total) },
				done:     func(c Copy, err error) { r.done(it, c, err) },
			}
			requests = append(requests, a.start())
		}
	}
	r.requests.Add(requests...)
	return todo[n:]
}

func (r *batchRun) done(it *item, c Copy, err error) {
	postpone := r.waitForNetwork && (download.MayPass(err) || c.AwaitsHost())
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
