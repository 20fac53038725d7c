package handles

import (
	"errors"
	"time"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/base/backoff"
	"github.com/satchel/satchel/internal/client/download"
	"github.com/satchel/satchel/internal/client/workers"
	"github.com/satchel/satchel/transport"
)

// Failed loads are retried together, in rounds. A load that the host has refused also waits
// for a delay of its own, and so may skip rounds.
var retryDelays = backoff.Policy{First: time.Second, Max: 5 * time.Minute}

// A retryPlan says when a failing entry is tried again without being asked.
type retryPlan struct {
	wanted    bool
	refusals  int
	notBefore time.Time
}

// mayPass reports whether the cause of a failure may go away without a new release.
func mayPass(err error) bool { return download.MayPass(err) || errors.Is(err, cache.ErrDiskFull) }

// planRetry decides whether and when to retry a load that has failed or found a stand-in.
// A missing file is retried only in a swap, because a CDN may still answer 404 for an
// object just after it is published.
func (e *Entry) planRetry(l *load) {
	switch p := &e.retry; {
	case e.isJob(): // it may have side effects
	case l.err == nil || errors.Is(l.err, transport.ErrOffline):
		*p = retryPlan{wanted: true}
	case mayPass(l.err) || l.replacement && errors.Is(l.err, transport.ErrNotFound):
		*p = retryPlan{true, p.refusals + 1, time.Now().Add(retryDelays.Ceiling(p.refusals))}
	default:
		*p = retryPlan{}
	}
	if e.retry.wanted {
		e.scope.manager.scheduleRetry()
	}
}

// scheduleRetry starts the goroutine that retries, unless it is running. The lock is held.
func (m *Manager) scheduleRetry() {
	if m.retrying {
		return
	}
	m.retrying = m.group.Go(func() {
		for round := 1; workers.Sleep(m.group.Context(), backoff.Reconnect.Wait(round), nil); round++ {
			m.mu.Lock()
			m.retrying = m.retryDue(time.Now())
			more := m.retrying
			m.mu.Unlock()
			if !more {
				return
			}
		}
	})
}

// retryDue starts the retries that are due by now. It reports whether any entry wants a
// retry, now or later. The lock is held.
func (m *Manager) retryDue(now time.Time) (found bool) {
	for s := range m.scopes {
		for e := range s.failing {
			found = found || e.retry.wanted
			if e.retry.wanted && !now.Before(e.retry.notBefore) && (e.load == nil || e.load.done) {
				e.start()
			}
		}
	}
	return found
}
