package locate

import (
	"cmp"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/base/health"
	"github.com/satchel/satchel/internal/client/download"
	"github.com/satchel/satchel/internal/client/probe"
	"github.com/satchel/satchel/transport"
)

// An attempt asks the host for a plan's candidates, one after the other. It has no
// goroutine, so a prefetch can have thousands of them.
type attempt struct {
	locator  *Locator
	plan     *plan
	requests *download.RequestSet
	progress func(done, total int64) // may be nil
	done     func(Copy, error)       // called at most once

	firstErr error
	current  atomic.Pointer[download.Request]
	started  atomic.Bool
	answered atomic.Bool
}

// start returns the attempt's first request, which the caller adds to the request set.
func (a *attempt) start() *download.Request {
	a.locator.events.Emit(probe.Event{Concept: a.plan.concept, Stage: probe.Queued})
	return a.try(0)
}

func (a *attempt) try(i int) *download.Request {
	o := a.locator.describe(a.plan, a.plan.candidates[i])
	r := &download.Request{Object: o, Progress: a.report, Done: func(result download.Result) { a.handleResult(i, result) }}
	a.current.Store(r)
	return r
}

func (a *attempt) report(done, total int64) {
	if !a.started.Swap(true) {
		a.locator.events.Emit(probe.Event{Concept: a.plan.concept, Stage: probe.Downloading})
	}
	if a.progress != nil {
		a.progress(done, total)
	}
}

// settleFor ends the attempt with a stand-in, because the host is slow.
func (a *attempt) settleFor(c Copy) {
	a.locator.log.Info("the host is slow, so a local copy stands in", "concept", a.plan.concept)
	a.locator.health.SetSlow(true)
	a.finish(c.because(errSlowHost), nil)
	a.requests.Remove(a.current.Load())
}

func (a *attempt) handleResult(i int, result download.Result) {
	p, l := a.plan, a.locator
	notFound := errors.Is(result.Err, transport.ErrNotFound)
	var obstacle error
	if errors.Is(result.Err, health.ErrDenied) || notFound && p.hasCopy && errors.Is(result.Err, transport.ErrIntercepted) {
		if obstacle = l.health.Obstacle(l.group.Context()); obstacle != nil { // so the answer does not mean that the file is missing
			notFound, result.Err = false, obstacle
		}
	}
	a.firstErr = cmp.Or(a.firstErr, result.Err)
	switch {
	case result.Err == nil:
		a.markMissing(i)
		a.finish(a.arrived(p.candidates[i], result), nil)
	case notFound && i+1 < len(p.candidates):
		if !a.answered.Load() {
			a.requests.Add(a.try(i + 1))
		}
	case notFound && p.hasCopy:
		a.markMissing(i + 1)
		a.finish(p.copy, nil)
	case p.hasCopy:
		l.log.Info("the cached copy stands in", "concept", p.concept, "error", result.Err)
		if obstacle != nil || errors.Is(result.Err, transport.ErrOffline) {
			l.health.SetSlow(true)
		} else {
			l.urls.noteRefusal(p.candidates[0].id.Key, result.Err)
		}
		a.finish(p.copy.because(result.Err), nil)
	case notFound && i > 0:
		a.finish(Copy{}, fmt.Errorf("%w; its %d fallbacks are missing too", a.firstErr, i))
	case errors.Is(result.Err, cache.ErrCorrupt) && p.candidates[i].variant.Size() < 0:
		// With no size to compare, the hash is the first sign of a captive portal's page.
		a.finish(Copy{}, fmt.Errorf("%w (%w)", result.Err, transport.ErrIntercepted))
	default:
		a.finish(Copy{}, result.Err)
	}
}

// markMissing notes that the first n candidates are missing. It is called only when something
// else serves, so a concept that fails altogether works as soon as the host is fixed.
func (a *attempt) markMissing(n int) {
	for _, c := range a.plan.candidates[:n] {
		a.locator.urls.setState(c.id.Key, missing)
	}
	if n > 0 {
		_ = a.locator.cache.SetFellBack(a.plan.candidates[0].id) // without it, the next run just waits a moment
	}
}

func (a *attempt) arrived(c candidate, result download.Result) Copy {
	l, arrived := a.locator, Copy{Digest: result.Digest, Size: c.variant.Size(), Source: probe.FromNetwork}
	if !c.id.Hashless && arrived.Size >= 0 {
		return arrived
	}
	if e, err := l.cache.Stat(result.Digest); err == nil {
		arrived.Size = e.Size
	}
	if c.id.Hashless {
		arrived.url = new(c.id)
		l.urls.setState(c.id.Key, fresh)
	}
	old := a.plan.copy
	if a.plan.hasCopy && old.Digest == result.Digest {
		return old
	}
	// A baked file has no validators, so the only way to revalidate it is to download it.
	if old.Source == probe.FromBaked {
		if _, same := l.baked.ByDigest(result.Digest, arrived.Size); same {
			_ = l.cache.Delete(result.Digest) // if this fails, the cached copy serves
			if found, ok := l.byDigest(result.Digest, arrived.Size); ok {
				return found
			}
		}
	}
	return arrived
}

func (a *attempt) finish(c Copy, err error) {
	if !a.answered.Swap(true) {
		a.done(c, err)
	}
}
