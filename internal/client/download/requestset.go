package download

import (
	"slices"
	"sync"

	"github.com/satchel/satchel/internal/base/pace"
	"github.com/satchel/satchel/transport"
)

// requestsPerLock keeps a large prefetch from holding the queue's lock, which the
// game may want, for more than a fraction of a millisecond.
const requestsPerLock = 1024

// A RequestSet is the requests of one caller. They have one priority, and are cancelled
// together. It is safe for concurrent use, and never waits for I/O.
type RequestSet struct {
	queue *Queue

	mu        sync.Mutex // guards the fields below
	class     transport.Class
	requests  []*Request
	cancelled bool
}

// NewRequestSet returns an empty set. Its owner must Cancel it, unless every request in it is done.
func (q *Queue) NewRequestSet(class transport.Class) *RequestSet {
	return &RequestSet{queue: q, class: class}
}

// Add queues requests, in order. Those that are added together can share a range. They are
// never done if the set has been cancelled, or the queue's group has stopped.
func (s *RequestSet) Add(requests ...*Request) {
	var reports []func()
	s.mu.Lock()
	if !s.cancelled {
		if len(s.requests)+len(requests) > cap(s.requests) {
			s.forgetDone()
		}
		s.requests = append(s.requests, requests...)
		reports = s.queue.add(s.class, requests)
	}
	s.mu.Unlock()
	for _, report := range reports {
		report()
	}
}

// forgetDone lets the requests that are done be collected. The set's lock is held.
func (s *RequestSet) forgetDone() {
	s.queue.mu.Lock()
	defer s.queue.mu.Unlock()
	s.requests = slices.DeleteFunc(s.requests, func(r *Request) bool { return r.transfer == nil })
}

// Remove withdraws one request, even one that is yet to be added.
func (s *RequestSet) Remove(r *Request) { s.queue.remove(r) }

// IsRunning reports whether a request's transfer has a connection.
func (s *RequestSet) IsRunning(r *Request) bool { return s.queue.isRunning(r) }

// SetClass changes the priority of the set's requests.
func (s *RequestSet) SetClass(class transport.Class) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if class != s.class {
		s.class = class
		s.queue.setClass(class, s.requests...)
	}
}

// Cancel withdraws the set's requests, and stops the transfers that nobody else wants.
// It yields while it works, so it is not for the game's goroutine.
func (s *RequestSet) Cancel() {
	s.mu.Lock()
	requests := s.requests
	s.requests, s.cancelled = nil, true
	s.mu.Unlock()
	// The last go first. Otherwise each removal would start the next download.
	slices.Reverse(requests)
	for chunk := range slices.Chunk(requests, requestsPerLock) {
		s.queue.remove(chunk...)
		if len(chunk) == requestsPerLock {
			pace.Yield()
		}
	}
}

// IsCancelled reports whether Cancel has been called.
func (s *RequestSet) IsCancelled() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.cancelled
}
