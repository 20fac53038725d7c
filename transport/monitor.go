package transport

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/satchel/satchel/internal/base/health"
)

func init() {
	health.Of = func(c interface{ Close() }) health.Monitor { return c.(interface{ monitor() *monitor }).monitor() }
}

func (c *Client) monitor() *monitor { return &c.health }

// A fact is something that the client has learnt, and forgets after a time.
type fact[T any] struct{ last atomic.Pointer[learnt[T]] }

type learnt[T any] struct {
	value T
	until time.Time
}

func (f *fact[T]) set(value T, lasts time.Duration) {
	f.last.Store(&learnt[T]{value, time.Now().Add(lasts)})
}

// get returns the zero value once the fact has expired.
func (f *fact[T]) get() (value T) {
	if l := f.last.Load(); l != nil && time.Now().Before(l.until) {
		return l.value
	}
	return value
}

// A monitor implements [health.Monitor].
type monitor struct {
	client      *Client
	origin      string
	multiplexed atomic.Bool
	slow        fact[bool]
	obstacle    fact[*error]
	asking      *semaphore.Weighted // held while obstacle is found out

	mu      sync.Mutex    // guards the fields below; no other lock is taken under it
	streams int           // that are open
	silence time.Duration // for which some were, since the last byte
	counted time.Time     // when silence was brought up to date
}

// count brings the silence up to date and returns it. It then adds to the open streams.
func (m *monitor) count(streams int) time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	if passed := time.Since(m.counted); m.streams > 0 {
		m.silence += passed
	} else if passed > stateLasts {
		m.silence = 0
	} else if streams == 0 {
		return m.silence
	}
	m.streams, m.counted = m.streams+streams, time.Now()
	return m.silence
}

func (m *monitor) heard() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.silence, m.counted = 0, time.Now()
}

func (m *monitor) AfterSilence(d time.Duration, f func()) (stop func()) {
	var mu sync.Mutex // guards timer, which is nil once it is stopped
	var timer *time.Timer
	mu.Lock()
	defer mu.Unlock()
	timer = time.AfterFunc(d, func() {
		left := d - m.count(0)
		mu.Lock()
		defer mu.Unlock()
		switch {
		case timer == nil || m.client.life.Err() != nil:
		case left > 0:
			timer.Reset(max(left, d/10)) // the silence may be standing still
		default:
			go f()
		}
	})
	return func() {
		mu.Lock()
		defer mu.Unlock()
		if timer != nil {
			timer.Stop()
			timer = nil
		}
	}
}

func (m *monitor) SetSlow(slow bool) { m.slow.set(slow, stateLasts) }
func (m *monitor) IsSlow() bool      { return m.slow.get() }
func (m *monitor) Multiplexed() bool { return inBrowser || m.multiplexed.Load() }

func (m *monitor) Rate() int64 {
	if limiter := m.client.flow.limiter.Load(); limiter != nil {
		return int64(min(limiter.Limit(), 1<<62)) // a float cannot hold the largest int64
	}
	return 0
}

func (m *monitor) Obstacle(ctx context.Context) error {
	if err := m.asking.Acquire(ctx, 1); err != nil {
		return err
	}
	defer m.asking.Release(1)
	if known := m.obstacle.get(); known != nil {
		return *known
	}
	var obstacle error
	switch s, err := m.client.Open(ctx, Request{URL: m.origin, Fresh: true, NoHTML: true, Attempts: 1}); {
	case err == nil:
		_ = s.Close() // its start has shown that it is no page
	case errors.Is(err, ErrIntercepted):
		obstacle = fmt.Errorf("%w: even the index comes as a web page, as from a captive portal", ErrIntercepted)
	case errors.Is(err, health.ErrDenied):
		obstacle = fmt.Errorf("%w: even the index gets HTTP 403, as for a token that has expired", health.ErrDenied)
	}
	m.obstacle.set(&obstacle, stateLasts)
	return obstacle
}
