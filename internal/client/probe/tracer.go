package probe

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/satchel/satchel/internal/client/workers"
)

// A Tracer hands events to observers. With none, an event costs one atomic load.
// The zero value is ready for use.
type Tracer struct {
	workers.Feed[Event]
	failures atomic.Int64
}

// Failures returns how many Failed events there have been, observed or not.
func (t *Tracer) Failures() int64 { return t.failures.Load() }

// Emit stamps an event with the time, and publishes it.
func (t *Tracer) Emit(e Event) {
	if e.Stage == Failed {
		t.failures.Add(1)
	}
	if !t.HasSubscribers() {
		return
	}
	e.Time = time.Now()
	if e.Stage == Failed {
		e.Error = e.Err.Error()
	}
	t.Publish(e)
}

// Fail emits a Failed event.
func (t *Tracer) Fail(concept string, err error) {
	t.Emit(Event{Concept: concept, Stage: Failed, Err: err})
}

type startKey struct{}

// StartRequest returns a context from which [Waited] can tell when the game made a request.
func (t *Tracer) StartRequest(ctx context.Context) context.Context {
	if !t.HasSubscribers() {
		return ctx
	}
	return context.WithValue(ctx, startKey{}, time.Now())
}

// Waited returns the time since [Tracer.StartRequest], or zero if nobody was observing then.
func Waited(ctx context.Context) time.Duration {
	if start, ok := ctx.Value(startKey{}).(time.Time); ok {
		return time.Since(start)
	}
	return 0
}
