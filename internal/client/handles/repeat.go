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
	kick   chan struct{}

	finished atomic.Bool // a step has ended, and Update has not taken its result
	running  bool        // the game's goroutine's
	err      atomic.Pointer[error]
}

// Repeat starts a repeating job. step runs on the pool, and swap in Update after
// each step; never both at once.
func (s *Scope) Repeat(step, swap func()) *Repeat {
	st := s.st
	ctx, cancel := context.WithCancel(st.Group.Context())
	r := &Repeat{scope: s, swap: swap, cancel: cancel, kick: make(chan struct{}, 1)}
	st.mu.Lock()
	defer st.mu.Unlock()
	if s.closed || !st.Group.Go(func() { r.loop(ctx, step) }) {
		cancel()
		return r
	}
	s.repeats = append(s.repeats, r)
	st.editRepeats(func(all []*Repeat) []*Repeat { return append(all, r) })
	return r
}

// editRepeats replaces the list that Update reads without a lock. The lock is held.
func (st *Stage) editRepeats(change func([]*Repeat) []*Repeat) {
	var all []*Repeat
	if old := st.repeats.Load(); old != nil {
		all = slices.Clone(*old)
	}
	all = change(all)
	st.repeats.Store(&all)
}

func (r *Repeat) loop(ctx context.Context, step func()) {
	slot := r.scope.st.Pool.NewSlot(0)
	defer slot.Release()
	run := func() error { step(); return nil }
	for {
		select {
		case <-r.kick:
		case <-ctx.Done():
			return
		}
		if slot.Acquire(ctx) != nil {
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

// turn is Update's part.
func (r *Repeat) turn() {
	if r.finished.Swap(false) {
		r.swap()
		r.running = false
	}
	if !r.running {
		r.running = true
		r.kick <- struct{}{}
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
	r.scope.st.mu.Lock()
	defer r.scope.st.mu.Unlock()
	r.stop()
}

func (r *Repeat) stop() {
	r.cancel()
	without := func(all []*Repeat) []*Repeat {
		return slices.DeleteFunc(all, func(other *Repeat) bool { return other == r })
	}
	r.scope.repeats = without(r.scope.repeats)
	r.scope.st.editRepeats(without)
}
