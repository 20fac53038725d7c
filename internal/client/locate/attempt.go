package locate

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/client/download"
	"github.com/satchel/satchel/internal/client/probe"
	"github.com/satchel/satchel/transport"
)

// How long an attempt that has a stand-in waits for something better. A caller gets the stand-in
// after standInAfterSilence without a byte, or standInAfter in all. Nobody waits for a prefetch,
// so it allows standInAfter without a byte, and has no limit in all.
const (
	standInAfterSilence = time.Second
	standInAfter        = 3 * time.Second
)

// A mode says who waits for an attempt, and so how soon a stand-in serves.
type mode int

const (
	forCaller mode = iota
	forPrefetch
	inBackground
)

// An attempt asks the host for a plan's candidates, one after the other. It has no
// goroutine, so a prefetch can have thousands of them.
type attempt struct {
	locator  *Locator
	plan     *plan
	requests *download.RequestSet
	mode     mode
	progress func(done, total int64) // may be nil
	done     func(Copy, error)       // called at most once

	activity *hostActivity // the batch's, in a prefetch
	firstErr error
	started  atomic.Bool
	answered atomic.Bool

	mu       sync.Mutex
	current  *download.Request
	timer    *time.Timer // runs only if there is a stand-in
	deadline time.Time
	answers  int64 // the host's, when the timer was last started
}

// start returns the attempt's first request, which the caller adds to the request set.
func (a *attempt) start() *download.Request {
	if a.plan.hasCopy && a.mode == forCaller {
		a.deadline = time.Now().Add(standInAfter)
		a.restartTimer()
	}
	a.locator.events.Emit(probe.Event{Concept: a.plan.concept, Stage: probe.Queued})
	return a.try(0)
}

func (a *attempt) try(i int) *download.Request {
	o := a.locator.describe(a.plan, a.plan.candidates[i])
	r := &download.Request{Object: o, Progress: a.report, Done: func(result download.Result) { a.handleResult(i, result) }}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.current = r
	return r
}

func (a *attempt) report(done, total int64) {
	reported := a.started.Swap(true)
	if !reported {
		a.locator.events.Emit(probe.Event{Concept: a.plan.concept, Stage: probe.Downloading})
	}
	if a.mode == forPrefetch && done > 0 {
		a.activity.noteAnswer()
	}
	if a.plan.hasCopy && a.mode != inBackground && !a.answered.Load() {
		a.restartTimer()
	}
	if a.progress != nil {
		a.progress(done, total)
	}
}

// restartTimer gives the host more time.
func (a *attempt) restartTimer() {
	a.mu.Lock()
	defer a.mu.Unlock()
	wait := min(standInAfterSilence, time.Until(a.deadline))
	if a.mode == forPrefetch {
		wait, a.answers = standInAfter, a.activity.answers.Load()
		if a.activity.silent.Load() {
			wait = standInAfterSilence / 10
		}
	}
	if a.timer == nil {
		a.timer = time.AfterFunc(wait, a.timeOut)
	} else {
		a.timer.Reset(wait)
	}
}

func (a *attempt) stopTimer() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.timer != nil {
		a.timer.Stop()
	}
}

func (a *attempt) timeOut() {
	if a.answered.Load() || a.requests.IsCancelled() {
		return
	}
	a.mu.Lock()
	current, answers := a.current, a.answers
	a.mu.Unlock()
	if a.mode == forPrefetch && !a.requests.IsRunning(current) {
		return // it is back in the queue, and the timer starts again when it does
	}
	hostSilent := a.mode == forCaller || a.activity.silentSince(answers)
	if hostSilent {
		a.locator.host.noteSlow(errSlowHost)
	}
	if a.mode == forCaller {
		a.locator.improveInBackground(a.plan) // joins the transfer before this attempt leaves it
	}
	a.locator.log.Info("the host is slow, so the cached copy stands in", "concept", a.plan.concept)
	a.requests.Remove(current)
	a.finish(a.plan.copy.because(errSlowHost), nil)
}

func (a *attempt) handleResult(i int, result download.Result) {
	p, l := a.plan, a.locator
	notFound := errors.Is(result.Err, transport.ErrNotFound)
	if notFound && p.hasCopy && errors.Is(result.Err, transport.ErrIntercepted) {
		if portal := l.isBehindPortal(); portal { // so the page does not mean that the file is missing
			notFound, result.Err = false, errPortal
		}
	}
	if a.firstErr == nil {
		a.firstErr = result.Err
	}
	offline := errors.Is(result.Err, transport.ErrOffline)
	if a.mode == forPrefetch && !offline {
		a.activity.noteAnswer()
	}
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
		if offline || errors.Is(result.Err, errPortal) {
			l.host.noteSlow(result.Err)
		} else {
			l.host.noteRefusal(p.candidates[0].id.Key, result.Err)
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
		a.locator.host.setState(c.id.Key, missing)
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
		l.host.setState(c.id.Key, fresh)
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
	already := a.answered.Swap(true)
	if !already {
		a.stopTimer()
		a.done(c, err)
	}
}
