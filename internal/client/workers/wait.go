package workers

import (
	"context"
	"errors"
	"sync"
	"time"
)

// Forever makes [Sleep] wait with no time limit.
const Forever time.Duration = 1 << 60

// Sleep waits for d, or until wake delivers or is closed. It reports false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	select {
	case <-time.After(d):
	case <-wake:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// A Signal wakes everyone who waits for the next change of something. The zero
// value is ready for use.
type Signal struct {
	mu sync.Mutex // guards ch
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

// ErrInterrupted is the cause of a context that [Until] has ended.
var ErrInterrupted = errors.New("interrupted by a change")

// Until returns a context that also ends, with ErrInterrupted, when changed is closed.
// The caller must call the returned function when it is done.
func Until(parent context.Context, changed <-chan struct{}) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(parent)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		select {
		case <-changed:
			cancel(ErrInterrupted)
		case <-ctx.Done():
		}
	}()
	return ctx, func() {
		cancel(nil)
		<-stopped
	}
}
