package workers

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"
)

// A Group is a set of goroutines with one lifetime. Unlike a sync.WaitGroup, it
// may be given work while it closes.
type Group struct {
	ctx    context.Context
	cancel context.CancelCauseFunc

	mu      sync.Mutex
	running int
	idle    chan struct{} // closed once the group has stopped and nothing runs
}

// NewGroup returns an empty group.
func NewGroup() *Group {
	g := &Group{idle: make(chan struct{})}
	g.ctx, g.cancel = context.WithCancelCause(context.Background())
	return g
}

// Context returns a context that ends when the group stops.
func (g *Group) Context() context.Context { return g.ctx }

// Go runs f on a new goroutine. It reports false, and does not, if the group has stopped.
func (g *Group) Go(f func()) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ctx.Err() != nil {
		return false
	}
	g.running++
	go func() {
		defer g.done()
		f()
	}()
	return true
}

func (g *Group) done() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.running--; g.running == 0 && g.ctx.Err() != nil {
		close(g.idle)
	}
}

// Stop ends the group's context, and returns a channel that is closed when its
// last goroutine has returned.
func (g *Group) Stop(cause error) <-chan struct{} {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ctx.Err() == nil {
		if g.cancel(cause); g.running == 0 {
			close(g.idle)
		}
	}
	return g.idle
}

// Jitter returns a time between half of d and one and a half, so that clients that
// failed together do not try again together.
func Jitter(d time.Duration) time.Duration { return d/2 + rand.N(d+1) }

// Forever is a time to [Sleep] that never passes.
const Forever time.Duration = 1 << 60

// Sleep waits for d, or until wake delivers or is closed. It reports false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	t := time.NewTimer(d)
	defer t.Stop()
	select {
	case <-t.C:
	case <-wake:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// A Signal wakes everyone who waits for the next change of something. The zero
// value is ready for use.
type Signal struct {
	mu sync.Mutex
	ch chan struct{}
}

// Next returns a channel that the next Fire closes.
func (s *Signal) Next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ch == nil {
		s.ch = make(chan struct{})
	}
	return s.ch
}

// Fire wakes the waiters.
func (s *Signal) Fire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ch != nil {
		close(s.ch)
		s.ch = nil
	}
}

// ErrOvertaken is the cause of a context that [Until] has ended.
var ErrOvertaken = errors.New("overtaken by a change")

// Until returns a context that also ends, with ErrOvertaken, when a channel is closed.
func Until(parent context.Context, changed <-chan struct{}) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(parent)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		select {
		case <-changed:
			cancel(ErrOvertaken)
		case <-ctx.Done():
		}
	}()
	return ctx, func() {
		cancel(nil)
		<-stopped
	}
}
