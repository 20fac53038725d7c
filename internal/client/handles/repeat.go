package handles

import (
	"context"
	"slices"
	"sync/atomic"
)

// A Repeat is a job that runs once for each Update that finds it idle.
type Repeat struct {
	scope  *Scope
	swap   func()
	cancel context.CancelFunc
	wake   chan struct{} // starts the next step

	finished atomic.Bool // a step has ended, and Update has not taken its result
	running  bool        // used only by the game's goroutine
	err      atomic.Pointer[error]
}

// Repeat starts a repeating job. step runs on the pool, and swap in Update after
// each step; never both at once.
func (s *Scope) Repeat(step, swap func()) *Repeat {
	m := s.manager
	ctx, cancel := context.WithCancel(m.group.Context())
	r := &Repeat{scope: s, swap: swap, cancel: cancel, wake: make(chan struct{}, 1)}
	m.mu.Lock()
	defer m.mu.Unlock()
	started := !s.closed && m.group.Go(func() { r.loop(ctx, step) })
	if !started {
		cancel()
		return r
	}
	s.repeats = append(s.repeats, r)
	m.repeats.Add(r)
	return r
}

func (r *Repeat) loop(ctx context.Context, step func()) {
	slot := r.scope.manager.pool.NewSlot(0)
	defer slot.Release()
	run := func() error { step(); return nil }
	for {
		select {
		case <-r.wake:
		case <-ctx.Done():
			return
		}
		if err := slot.Acquire(ctx); err != nil {
			return
		}
		if err := guard("job", run); err != nil {
			r.err.Store(&err)
			return
		}
		slot.Release()
		r.finished.Store(true)
	}
}

// turn takes a finished step's result, and starts the next step. Update calls it.
func (r *Repeat) turn() {
	finished := r.finished.Swap(false)
	if finished {
		r.swap()
		r.running = false
	}
	if !r.running {
		r.running = true
		r.wake <- struct{}{}
	}
}

// Err returns the panic that ended the job, or nil.
func (r *Repeat) Err() error {
	if err := r.err.Load(); err != nil {
		return *err
	}
	return nil
}

// Stop ends the job.
func (r *Repeat) Stop() {
	r.scope.manager.mu.Lock()
	defer r.scope.manager.mu.Unlock()
	r.stop()
}

func (r *Repeat) stop() {
	r.cancel()
	r.scope.repeats = slices.DeleteFunc(r.scope.repeats, func(other *Repeat) bool { return other == r })
	r.scope.manager.repeats.Remove(r)
}
