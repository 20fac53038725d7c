package locate

import (
	"context"
	"sync/atomic"

	"github.com/satchel/satchel/internal/client/workers"
	"github.com/satchel/satchel/transport"
)

// A Gate pauses a batch. The zero value is open.
type Gate struct {
	shut    atomic.Bool
	changed workers.Signal
}

// SetShut shuts or opens the gate.
func (g *Gate) SetShut(shut bool) {
	if g.shut.Swap(shut) != shut {
		g.changed.Fire()
	}
}

// IsShut reports whether the gate is shut.
func (g *Gate) IsShut() bool { return g.shut.Load() }

// RunGated runs a batch to its end. While the gate is shut the batch has no place
// in the queue, so it holds no connection.
func (b *Batch) RunGated(parent context.Context, class transport.Class, g *Gate) error {
	for !b.Finished() {
		ctx, cancel := workers.Until(parent, g.changed.Next())
		if g.IsShut() {
			<-ctx.Done()
		} else {
			order := b.s.NewOrder(class)
			_ = b.Run(ctx, order) // the contexts and Err tell more
			order.Cancel()
		}
		if cancel(); parent.Err() != nil {
			return context.Cause(parent)
		}
	}
	return b.Err()
}
