package indexes

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"

	"github.com/satchel/satchel/internal/client/workers"
)

// A run is one refresh: a fetch, and then the advance of whatever is pending.
type run struct {
	done      chan struct{}
	err       error // set before done is closed
	waitedOut atomic.Bool
}

func newRun() *run { return &run{done: make(chan struct{})} }

func (r *run) isDone() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

// request returns a run that has not yet asked the host, so that its caller sees
// whatever was published before the call.
func (s *Shelf) request() *run {
	s.mu.Lock()
	if s.next == nil {
		s.next = newRun()
	}
	r := s.next
	s.mu.Unlock()
	s.requested.Fire()
	return r
}

func (s *Shelf) inFlight() *run {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.advancing) > 0 {
		return s.advancing[0]
	}
	return cmp.Or(s.fetching, s.next)
}

// Refreshing reports whether a refresh is in flight.
func (s *Shelf) Refreshing() bool { return s.inFlight() != nil }

// Refresh fetches the index, and returns when it has been activated or declined.
func (s *Shelf) Refresh(ctx context.Context) error { return s.await(ctx, s.request()) }

// AwaitFirst is Refresh for the one that Open started.
func (s *Shelf) AwaitFirst(ctx context.Context) error { return s.await(ctx, s.first) }

func (s *Shelf) await(ctx context.Context, r *run) error {
	s.mu.Lock()
	hurry := s.paused && !s.awaited && !r.isDone()
	s.awaited = s.awaited || !r.isDone()
	s.mu.Unlock()
	if hurry {
		s.replan.Fire()
	}
	defer workers.StandAside(ctx)()
	if err := s.wait(ctx, r.done); err != nil {
		return err
	}
	return r.err
}

// Online tells the shelf that the network may be back.
func (s *Shelf) Online() {
	if s.Failure() != nil {
		s.request()
	}
	s.online.Fire()
}

// Failure returns the error of the last refresh that has ended.
func (s *Shelf) Failure() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.failure
}

// fetchForever starts the runs that are requested. It adds its own after a failure, and
// at the configured interval.
func (s *Shelf) fetchForever(ctx context.Context) {
	var retry retries
	for {
		s.mu.Lock()
		r := s.next
		if r == nil {
			r = newRun()
		} else if r != s.first {
			retry.discount()
		}
		s.fetching, s.next = r, nil
		s.mu.Unlock()

		err := s.fetchAndOffer(ctx)
		if err != nil && ctx.Err() == nil {
			s.opts.Log.Warn("the index was not refreshed", "error", err)
		}

		// An index from an earlier run may be ready, whatever became of this one.
		requested := s.requested.Next()
		s.mu.Lock()
		r.err, s.fetching, s.advancing = err, nil, append(s.advancing, r)
		again, empty := s.next != nil, s.current == nil
		s.mu.Unlock()
		s.fetched.Fire()

		wait := retry.after(err, empty)
		if s.opts.Every > 0 {
			wait = min(wait, workers.Jitter(s.opts.Every))
		}
		if ctx.Err() != nil || !again && !workers.Sleep(ctx, wait, requested) {
			return
		}
	}
}

func (s *Shelf) fetchAndOffer(ctx context.Context) error {
	if _, exists := s.Current(); s.opts.Address.IsZero() || s.opts.Pinned && exists {
		return nil
	}
	e, err := s.fetch(ctx)
	if err != nil {
		return fmt.Errorf("refresh the index: %w", err)
	}
	if e != nil {
		s.offer(e)
	}
	return nil
}

// offer puts a fetched edition on the shelf.
func (s *Shelf) offer(e *edition) {
	var withdrawn bool
	s.edit(func() {
		withdrawn = s.pending != nil && s.pending.Snapshot != e.Snapshot
		if e.head != nil && !e.head.Dev {
			s.seen = s.seen.with(sighting{e.ref.From, e.ref.Head})
		}
		switch {
		case s.current != nil && s.current.Snapshot == e.Snapshot:
			s.current, s.pending, s.prepared = e, nil, false
		case s.pending != nil && s.pending.Snapshot == e.Snapshot:
			s.pending = e
		case s.current == nil, e.isDev() && !s.opts.Manual:
			// There is nothing to keep playable, or an artist is waiting.
			s.activate(e)
		default:
			s.pending, s.prepared = e, false
		}
	})
	if withdrawn {
		s.replan.Fire()
	}
}
