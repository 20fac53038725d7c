package locate

import (
	"context"
	"sync/atomic"

	"github.com/satchel/satchel/internal/client/workers"
	"github.com/satchel/satchel/transport"
)

// A PauseSwitch pauses a batch. The zero value is not paused.
type PauseSwitch struct {
	paused  atomic.Bool
	changed workers.Signal
}

// SetPaused pauses or resumes.
func (s *PauseSwitch) SetPaused(paused bool) {
	was := s.paused.Swap(paused)
	if was != paused {
		s.changed.Fire()
	}
}

// IsPaused reports whether the switch is set.
func (s *PauseSwitch) IsPaused() bool { return s.paused.Load() }

// RunPausable runs a batch to its end. While it is paused the batch has no place
// in the queue, so it holds no connection.
func (b *Batch) RunPausable(parent context.Context, class transport.Class, s *PauseSwitch) error {
	for !b.Finished() {
		ctx, cancel := workers.Until(parent, s.changed.Next())
		if s.IsPaused() {
			<-ctx.Done()
		} else {
			requests := b.locator.NewRequestSet(class)
			_ = b.Run(ctx, requests) // the contexts and Err tell more
			requests.Cancel()
		}
		cancel()
		if parent.Err() != nil {
			return context.Cause(parent)
		}
	}
	return b.Err()
}
