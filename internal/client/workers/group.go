package workers

import (
	"context"
	"sync"
)

// A Group owns a loader's goroutines, so that Close can stop them all. Unlike a
// sync.WaitGroup, it may be given work while it closes.
type Group struct {
	ctx    context.Context
	cancel context.CancelCauseFunc

	mu      sync.Mutex // guards running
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

// Go runs f on a new goroutine. If the group has stopped, it reports false and f does not run.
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
	g.running--
	if g.running == 0 && g.ctx.Err() != nil {
		close(g.idle)
	}
}

// Stop ends the group's context, and returns a channel that is closed when its
// last goroutine has returned.
func (g *Group) Stop(cause error) <-chan struct{} {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ctx.Err() == nil {
		g.cancel(cause)
		if g.running == 0 {
			close(g.idle)
		}
	}
	return g.idle
}
