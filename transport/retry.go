package transport

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/satchel/satchel/internal/base/backoff"
	http "github.com/satchel/satchel/internal/base/slimhttp"
)

// A verdict says what to do about a failed attempt.
type verdict int

const (
	again     verdict = iota // spend an attempt and retry, on the next source if there is one
	elsewhere                // this source will not do, but another may
	adjusted                 // the stream changed what it asks for: ask at once
	fatal
)

// A failure is why an attempt gave no usable answer, or why its body broke.
type failure struct {
	verdict verdict
	err     error
	busy    bool          // the host says that it cannot serve now
	wait    time.Duration // what its Retry-After asks for, with jitter
}

// retryState is one budget for failures before and after the headers.
type retryState struct {
	name      string    // the URL, fit to show
	sources   []source  // those still in play; the first is the current one
	queued    time.Time // when the file was first asked for
	furthest  int64     // the highest offset reached
	failures  int       // since furthest last grew
	excused   int       // those of them that were waited out, and cost no attempt
	busySince time.Time // when the first busy host among them became so
	wait      time.Duration
	retrying  bool  // the next attempt follows a failure
	doubted   bool  // see doubt
	failover  bool  // a source was unhealthy, so the one that works is worth remembering
	refusal   error // the most telling reason for which a source was dropped
}

// reached refills the budget on progress. Bytes received a second time are not progress.
func (r *retryState) reached(offset int64) {
	if offset > r.furthest {
		r.furthest, r.failures, r.excused, r.busySince, r.doubted = offset, 0, 0, time.Time{}, false
	}
}

// note plans the next attempt, or returns the error that ends the stream.
func (r *retryState) note(f *failure, attempts int, patience time.Duration) error {
	r.wait = 0
	switch f.verdict {
	case fatal:
		return f.err
	case adjusted:
		return nil
	case elsewhere:
		// What a host said tells more than that another could not be reached.
		if r.refusal == nil || errors.Is(r.refusal, ErrOffline) {
			r.refusal = f.err
		}
		r.failover = r.failover || !errors.Is(f.err, ErrNotFound)
		r.sources = r.sources[1:]
		if len(r.sources) == 0 {
			return r.refusal
		}
	case again:
		n := len(r.sources)
		r.failures++
		switch budget := max(attempts, n); {
		case f.busy && time.Since(r.busySince) < patience:
			r.excused++
		case f.busy && r.failures >= budget, r.failures-r.excused >= budget:
			return f.err
		}
		r.rotate(1)
		if r.failures%n == 0 { // every source has had its turn
			r.wait = max(backoff.Attempt.Wait(r.failures/n), f.wait)
		}
	}
	r.retrying = true
	return nil
}

// doubt asks once more after an answer that may be an accident, and believes it the second time.
func (r *retryState) doubt(err error) *failure {
	if r.doubted {
		return &failure{verdict: elsewhere, err: err}
	}
	r.doubted = true
	return &failure{verdict: adjusted, err: err}
}

// rotate passes over the first n sources, which then come last.
func (r *retryState) rotate(n int) {
	if n > 0 {
		r.sources, r.failover = slices.Concat(r.sources[n:], r.sources[:n]), true
	}
}

// retryAfter returns the wait that the header asks for, capped, and up to a quarter more, so that
// clients do not return together.
func retryAfter(h http.Header) time.Duration {
	wait := min(max(parseRetryAfter(h), 0), maxRetryAfter)
	return wait + rand.N(wait/4+1)
}

// parseRetryAfter reads the header in either of its forms.
func parseRetryAfter(h http.Header) time.Duration {
	value := h.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second
	}
	when, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	now, err := http.ParseTime(h.Get("Date")) // the player's clock may be wrong
	if err != nil {
		now = time.Now()
	}
	return when.Sub(now)
}

// broke drops the current answer and charges f to the budget. An error is final.
func (s *Stream) broke(f *failure) error {
	s.dropBody()
	if s.ctx.Err() != nil {
		return context.Cause(s.ctx)
	}
	from := s.retry.sources[0].url
	if err := s.retry.note(f, s.req.Attempts, s.patience(s.req.class())); err != nil {
		return err
	}
	s.client.log.Debug("retrying", "url", display(from), "offset", s.offset, "wait", s.retry.wait, "cause", f.err)
	return nil
}

// connect sends requests until one gets a usable answer, which becomes s.body. That stays nil if
// nothing is left to read.
func (s *Stream) connect() error {
	if err := sleep(s.ctx, s.retry.wait); err != nil { // after a body that broke
		return err
	}
	req := &http.Request{}
	if err := s.prepare(req); err != nil {
		return err
	}
	err := s.send(req)
	if err != nil && s.ctx.Err() != nil {
		return context.Cause(s.ctx)
	}
	return err
}

// checkRetry judges the result of an attempt, and reports whether to make another.
func (s *Stream) checkRetry(_ context.Context, resp *http.Response, err error) (bool, error) {
	b := s.body
	f := s.judge(resp, err)
	if err == nil && (f == nil || f.verdict != again) {
		s.client.health.heard()
	}
	if f != nil && f.busy {
		began := b.host.outage.refused(b, f)
		s.retry.busySince = cmp.Or(s.retry.busySince, began)
	} else if s.ctx.Err() == nil {
		b.host.outage.end(b)
	}
	if f != nil {
		err = s.broke(f)
		return err == nil, err
	}
	s.badRanges, s.retry.wait = 0, 0
	if folder := s.retry.sources[0].folder; s.retry.failover && folder >= 0 {
		s.client.routes.preferred.set(folder, habitLasts)
	}
	return false, nil
}

func sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return context.Cause(ctx)
	}
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
