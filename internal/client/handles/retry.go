package handles

import (
	"errors"
	"time"

	"github.com/satchel/satchel/internal/client/workers"
	"github.com/satchel/satchel/transport"
)

// The rounds of retries wait twice as long each time, between the first two bounds. What
// a host has refused sits rounds out, for a time that doubles up to the third.
const (
	firstRetry  = time.Second
	lastRetry   = 16 * time.Second
	longestRest = 5 * time.Minute
)

// A retryPlan says when a troubled entry is tried again unasked.
type retryPlan struct {
	wanted    bool
	rest      time.Duration
	notBefore time.Time
}

func isOffline(err error) bool { return errors.Is(err, transport.ErrOffline) }

// isRefusal reports an HTTP error, or a file of the wrong size, as a captive portal's page is.
func isRefusal(err error) bool {
	_, refused := errors.AsType[*transport.StatusError](err)
	return refused || errors.Is(err, transport.ErrMismatch)
}

// planRetry decides about a load that has failed or found a stand-in. A missing file
// stays missing, except in a swap: just after a publish, a CDN may still remember it so.
func (e *Entry) planRetry(l *load) {
	switch p := &e.retry; {
	case e.isJob(): // it may have side effects
	case l.err == nil || isOffline(l.err):
		*p = retryPlan{wanted: true}
	case isRefusal(l.err) && (l.staged || !errors.Is(l.err, transport.ErrNotFound)):
		*p = retryPlan{true, min(max(2*p.rest, firstRetry), longestRest), time.Now().Add(p.rest)}
	default:
		*p = retryPlan{}
	}
	if e.retry.wanted {
		e.scope.st.scheduleRetry()
	}
}

// Online tries at once whatever would be tried again later.
func (st *Stage) Online() {
	st.mu.Lock()
	defer st.mu.Unlock()
	st.retryDue(time.Now().Add(longestRest))
}

// scheduleRetry makes sure that retries are coming. The lock is held.
func (st *Stage) scheduleRetry() {
	if st.retrying {
		return
	}
	st.retrying = st.Group.Go(func() {
		for wait := firstRetry; workers.Sleep(st.Group.Context(), workers.Jitter(wait), nil); wait = min(2*wait, lastRetry) {
			st.mu.Lock()
			st.retrying = st.retryDue(time.Now())
			more := st.retrying
			st.mu.Unlock()
			if !more {
				return
			}
		}
	})
}

// retryDue reports whether anything wants a retry, now or later. The lock is held.
func (st *Stage) retryDue(now time.Time) (found bool) {
	for s := range st.scopes {
		for e := range s.troubled {
			found = found || e.retry.wanted
			if e.retry.wanted && !now.Before(e.retry.notBefore) && (e.load == nil || e.load.done) {
				e.start()
			}
		}
	}
	return found
}
