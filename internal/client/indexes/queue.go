package indexes

import (
	"cmp"
	"sync"
	"sync/atomic"

	"github.com/satchel/satchel/internal/client/workers"
	"github.com/satchel/satchel/transport"
)

// A refresh has two steps: it fetches the index, and then it prepares whichever index is pending.
type refresh struct {
	done chan struct{}
	err  error // set before done is closed

	// waitedFor is set once a call has waited briefWait for this refresh in vain. Later calls
	// do not wait, so a game that probes for many optional files is delayed only once.
	waitedFor atomic.Bool
}

func newRefresh() *refresh { return &refresh{done: make(chan struct{})} }

func (r *refresh) isDone() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

// A refreshQueue passes refreshes from those who request them to the goroutine that fetches,
// and from there to the one that prepares.
type refreshQueue struct {
	first    *refresh    // the one that Open requested
	answered atomic.Bool // a fetch has succeeded

	// The first two are fired under mu. A late one would look like the end of a wait, and start a needless refresh.
	requested workers.Signal
	fetched   workers.Signal
	replan    workers.Signal // what is being prepared, or its priority, is out of date

	mu        sync.Mutex // guards the fields below
	next      *refresh   // requested, and not started
	fetching  *refresh
	preparing []*refresh // oldest first
	awaited   bool       // a caller waits for one of these
	paused    bool       // background downloads are paused
	lastErr   error      // of the last refresh that has ended
}

func newRefreshQueue() refreshQueue {
	first := newRefresh()
	return refreshQueue{first: first, next: first}
}

// request returns a refresh that has not yet asked the host, so that its caller sees
// whatever was published before the call.
func (q *refreshQueue) request() *refresh {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.requested.Fire()
	if q.next == nil {
		q.next = newRefresh()
	}
	return q.next
}

// oldest returns the refresh that will end first, or nil if none is under way.
func (q *refreshQueue) oldest() *refresh {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.preparing) > 0 {
		return q.preparing[0]
	}
	return cmp.Or(q.fetching, q.next)
}

// startFetch starts the next refresh, or a new one. It reports whether that had been requested since Open.
func (q *refreshQueue) startFetch() (requested bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	requested = q.next != nil && q.next != q.first
	q.fetching, q.next = cmp.Or(q.next, newRefresh()), nil
	return requested
}

// endFetch passes the refresh on to be prepared. It does so even after an error, since an index
// from an earlier run may be pending. It reports whether another refresh has been requested.
func (q *refreshQueue) endFetch(err error) (more bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.fetched.Fire()
	if err == nil {
		q.answered.Store(true)
	}
	q.fetching.err = err
	q.preparing, q.fetching = append(q.preparing, q.fetching), nil
	return q.next != nil
}

// countFetched returns how many refreshes wait for the pending index to be prepared.
func (q *refreshQueue) countFetched() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.preparing)
}

// finish ends the first n of those refreshes.
func (q *refreshQueue) finish(n int, prepareErr error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, r := range q.preparing[:n] {
		r.err = cmp.Or(r.err, prepareErr)
		q.lastErr = r.err
		close(r.done)
	}
	q.preparing = q.preparing[n:]
	q.awaited = q.awaited && (q.fetching != nil || q.next != nil || len(q.preparing) > 0)
}

func (q *refreshQueue) lastError() error {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.lastErr
}

// class returns the priority at which to prepare. While background downloads are paused,
// an update that nobody waits for is one of them.
func (q *refreshQueue) class() transport.Class {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.paused && !q.awaited {
		return transport.Background
	}
	return transport.Bulk
}

func (q *refreshQueue) setPaused(paused bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.paused != paused && !q.awaited {
		q.replan.Fire()
	}
	q.paused = paused
}

func (q *refreshQueue) markAwaited(r *refresh) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if r.isDone() {
		return
	}
	if q.paused && !q.awaited {
		q.replan.Fire()
	}
	q.awaited = true
}
