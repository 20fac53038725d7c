package download

import (
	"container/list"
	"context"
	"slices"
	"time"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/base/pace"
	"github.com/satchel/satchel/transport"
)

// requestsPerLock keeps a large prefetch from holding the queue's lock, which the
// game may want, for more than a fraction of a millisecond.
const requestsPerLock = 1024

// A Request is one caller's wish for an object. It is made through a [RequestSet].
type Request struct {
	Object *Object

	// Progress, if not nil, is called when the transfer starts, or at once if it has, and
	// as bytes arrive.
	Progress func(done, total int64)

	// Done is called once, on a download's goroutine, unless the request was removed.
	// Neither function is called with the queue's lock held.
	Done func(Result)

	// work, if not nil, uses the connection in place of the object's download, and is shared with
	// no other request. What it returns is called once the connection is free again.
	work func(context.Context) (after func())

	// These are guarded by Queue.mu.
	set      *RequestSet
	transfer *transfer // nil before it is added, and once it is removed or done
	removed  bool
}

// A RequestSet is the requests of one caller. They have one priority, and are cancelled
// together. It is safe for concurrent use.
type RequestSet struct {
	queue   *Queue
	guesses bool

	// These are guarded by Queue.mu.
	class     transport.Class
	requests  []*Request
	cancelled bool
}

// NewRequestSet returns an empty set. Its owner must Cancel it, unless every request in it is done.
func (q *Queue) NewRequestSet(class transport.Class) *RequestSet {
	return &RequestSet{queue: q, class: class}
}

// NewGuessSet returns a set for what nobody has asked for yet. Its transfers run as a prefetch's do, but
// give their connections up to loads.
func (q *Queue) NewGuessSet() *RequestSet {
	return &RequestSet{queue: q, class: transport.Bulk, guesses: true}
}

// Fetch downloads one object, and waits for it.
func (q *Queue) Fetch(ctx context.Context, o *Object, class transport.Class) error {
	done, requests := make(chan error, 1), q.NewRequestSet(class)
	defer requests.Cancel()
	requests.Add(&Request{Object: o, Done: func(r Result) { done <- r.Err }})
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-q.group.Context().Done():
		return cache.ErrClosed
	}
}

// Add plans and queues requests, in order, and so reads the store. Those that are added together can
// share a range. They are never done if the set has been cancelled, or the queue's group has stopped.
func (s *RequestSet) Add(requests ...*Request) {
	q, now, ways := s.queue, time.Now(), make([]Way, len(requests))
	for i, r := range requests {
		ways[i] = q.Plan(r.Object).Expected()
	}
	var reports []func()
	q.mu.Lock()
	if len(s.requests)+len(requests) > cap(s.requests) { // let those that are done be collected
		s.requests = slices.DeleteFunc(s.requests, func(r *Request) bool { return r.transfer == nil })
	}
	for i, r := range requests {
		if r.removed || s.cancelled {
			continue
		}
		t := q.transfers[r.Object.ID]
		if t == nil || r.work != nil {
			t = &transfer{object: r.Object, work: r.work, way: ways[i], class: s.class, total: ways[i].Size}
			q.enqueue(t, (*list.List).PushBack)
		}
		r.set, s.requests = s, append(s.requests, r)
		r.transfer, t.requests, t.queued = t, append(slices.Clip(t.requests), r), now
		q.updateTransfer(t)
		if done, total := t.done, t.total; t.task != nil && r.Progress != nil {
			reports = append(reports, func() { r.Progress(done, total) })
		}
	}
	q.dispatchAdded()
	q.mu.Unlock()
	for _, report := range reports {
		report()
	}
}

// Remove withdraws requests, even ones that are yet to be added. It never waits for I/O.
func (s *RequestSet) Remove(requests ...*Request) {
	q := s.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, r := range requests {
		q.withdraw(r)
	}
	q.dispatch()
}

// IsInRange reports whether a request's object is on its way together with others.
func (s *RequestSet) IsInRange(r *Request) bool {
	s.queue.mu.Lock()
	defer s.queue.mu.Unlock()
	return r.transfer != nil && r.transfer.task != nil && len(r.transfer.task.members) > 1
}

// withdrawIfWaiting empties a set of one request, if that has no connection yet, and reports whether it did.
func (s *RequestSet) withdrawIfWaiting() bool {
	s.queue.mu.Lock()
	defer s.queue.mu.Unlock()
	waiting := len(s.requests) > 0 && s.requests[0].transfer != nil && s.requests[0].transfer.task == nil
	if waiting {
		s.queue.withdraw(s.requests[0])
	}
	return waiting
}

func (q *Queue) withdraw(r *Request) {
	r.removed = true
	if t := r.transfer; t != nil {
		r.transfer, t.requests = nil, slices.DeleteFunc(slices.Clone(t.requests), func(other *Request) bool { return other == r })
		q.updateTransfer(t)
	}
}

// SetClass changes the priority of the set's requests. It never waits for I/O.
func (s *RequestSet) SetClass(class transport.Class) {
	q := s.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if class == s.class {
		return
	}
	s.class = class
	for _, r := range s.requests {
		if r.transfer != nil {
			q.updateTransfer(r.transfer)
		}
	}
	q.dispatch()
}

// Cancel withdraws the set's requests, and stops the transfers that nobody else wants.
// It yields while it works, so it is not for the game's goroutine.
func (s *RequestSet) Cancel() {
	s.queue.mu.Lock()
	requests := s.requests
	s.requests, s.cancelled = nil, true
	s.queue.mu.Unlock()
	// The last go first. Otherwise each removal would start the next download.
	slices.Reverse(requests)
	for chunk := range slices.Chunk(requests, requestsPerLock) {
		s.Remove(chunk...)
		if len(chunk) == requestsPerLock {
			pace.Yield()
		}
	}
}
