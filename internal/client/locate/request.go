package locate

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/satchel/satchel/internal/client/download"
	"github.com/satchel/satchel/internal/client/probe"
	"github.com/satchel/satchel/transport"
)

// A mode says who waits for a request, and so how soon a stand-in serves.
type mode int

const (
	direct mode = iota
	prefetch
	background
)

// A request asks the host for a want's tries, one after the other. It has no
// goroutine, so a prefetch can have a hundred thousand of them.
type request struct {
	s        *Supply
	w        *want
	order    *Order
	mode     mode
	progress func(done, total int64) // may be nil
	done     func(Copy, error)       // called at most once

	pulse    *pulse           // the batch's, in a prefetch
	object   *download.Object // of the first try, if the caller has made it already
	firstErr error
	started  atomic.Bool
	answered atomic.Bool

	// The clock runs only if there is a stand-in.
	mu       sync.Mutex
	clock    *time.Timer
	deadline time.Time
	beats    int64 // the pulse's, when the clock was last wound
	ticket   *download.Ticket
}

// first returns the ticket with which the request starts.
func (r *request) first() *download.Ticket {
	if r.w.hasCopy && r.mode == direct {
		r.deadline = time.Now().Add(patience)
		r.wind()
	}
	r.s.Trace.Emit(probe.Event{Concept: r.w.concept, Stage: probe.Queued})
	return r.try(0)
}

func (r *request) try(i int) *download.Ticket {
	o := r.object
	if i > 0 || o == nil {
		o = r.s.object(r.w, r.w.tries[i])
	}
	t := &download.Ticket{Object: o, Progress: r.report, Done: func(result download.Result) { r.tried(i, result) }}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ticket = t
	return t
}

func (r *request) report(done, total int64) {
	if !r.started.Swap(true) {
		r.s.Trace.Emit(probe.Event{Concept: r.w.concept, Stage: probe.Downloading})
	}
	if r.mode == prefetch && done > 0 {
		r.pulse.beat()
	}
	if r.w.hasCopy && r.mode != background && !r.answered.Load() {
		r.wind()
	}
	if r.progress != nil {
		r.progress(done, total)
	}
}

// wind gives the host more time.
func (r *request) wind() {
	r.mu.Lock()
	defer r.mu.Unlock()
	wait := min(silence, time.Until(r.deadline))
	if r.mode == prefetch {
		if wait, r.beats = patience, r.pulse.beats.Load(); r.pulse.stopped.Load() {
			wait = silence / 10
		}
	}
	if r.clock == nil {
		r.clock = time.AfterFunc(wait, r.timeUp)
	} else {
		r.clock.Reset(wait)
	}
}

func (r *request) stopClock() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.clock != nil {
		r.clock.Stop()
	}
}

func (r *request) timeUp() {
	if r.answered.Load() || r.order.cancelled() {
		return
	}
	r.mu.Lock()
	ticket, beats := r.ticket, r.beats
	r.mu.Unlock()
	if r.mode == prefetch && !r.s.Queue.IsRunning(ticket) {
		return // it has been sent back to wait, and its next start winds the clock
	}
	if r.mode == direct || r.pulse.check(beats) {
		r.s.SetHostSlow(true)
	}
	if r.mode == direct {
		r.s.improve(r.w) // joins the transfer before this request leaves it
	}
	r.s.Log.Info("the host is slow, so the cached copy stands in", "concept", r.w.concept)
	r.s.Queue.Leave(ticket)
	r.finish(r.w.copy, nil)
}

func (r *request) tried(i int, result download.Result) {
	w, s := r.w, r.s
	notFound := errors.Is(result.Err, transport.ErrNotFound)
	if r.firstErr == nil {
		r.firstErr = result.Err
	}
	offline := errors.Is(result.Err, transport.ErrOffline)
	if r.mode == prefetch && !offline {
		r.pulse.beat()
	}
	switch {
	case result.Err == nil:
		r.passedOver(i)
		r.finish(r.arrived(w.tries[i], result), nil)
	case notFound && i+1 < len(w.tries):
		if !r.answered.Load() {
			r.order.add(r.try(i + 1))
		}
	case notFound && w.hasCopy:
		r.passedOver(i + 1)
		r.finish(w.copy, nil)
	case w.hasCopy:
		s.Log.Info("the cached copy stands in", "concept", w.concept, "error", result.Err)
		if offline {
			s.SetHostSlow(true)
		} else {
			s.noteRefusal(w.tries[0].id.Key)
		}
		r.finish(w.copy, nil)
	case notFound && i > 0:
		r.finish(Copy{}, fmt.Errorf("%w; its %d fallbacks are missing too", r.firstErr, i))
	default:
		r.finish(Copy{}, result.Err)
	}
}

// passedOver notes that the first n tries are missing. That is noted only when
// something else serves, so a concept that fails works as soon as the host is fixed.
func (r *request) passedOver(n int) {
	for _, c := range r.w.tries[:n] {
		r.s.setAnswer(c.id.Key, missing)
	}
	if n > 0 {
		_ = r.s.Stock.SetFellBack(r.w.tries[0].id) // without it, the next run just waits a moment
	}
}

func (r *request) arrived(c candidate, result download.Result) Copy {
	s, arrived := r.s, Copy{Digest: result.Digest, Size: c.variant.Size(), Source: probe.FromNetwork}
	if !c.id.Hashless && arrived.Size >= 0 {
		return arrived
	}
	if e, err := s.Stock.Stat(result.Digest); err == nil {
		arrived.Size = e.Size
	}
	if c.id.Hashless {
		s.setAnswer(c.id.Key, fresh)
	}
	old := r.w.copy
	if r.w.hasCopy && old.Digest == result.Digest {
		return old
	}
	// A baked file has no validators, so the only way to revalidate it is to download it.
	if old.Source == probe.FromBaked {
		if _, same := s.Baked.ByDigest(result.Digest, arrived.Size); same && s.Stock.Delete(result.Digest) == nil {
			if found, ok := s.ByDigest(result.Digest, arrived.Size); ok {
				return found
			}
		}
	}
	return arrived
}

func (r *request) finish(c Copy, err error) {
	if !r.answered.Swap(true) {
		r.stopClock()
		r.done(c, err)
	}
}
