package probe

import (
	"time"

	"github.com/satchel/satchel/internal/client/workers"
)

// A Tracer hands events to observers. With none, an event costs one atomic load.
// The zero value is ready for use.
type Tracer struct{ workers.Feed[Event] }

// Emit stamps an event with the time, and publishes it.
func (t *Tracer) Emit(e Event) {
	if t.HasSubscribers() {
		e.Time = time.Now()
		t.Publish(e)
	}
}

// Fail emits a Failed event.
func (t *Tracer) Fail(concept string, err error) {
	if t.HasSubscribers() {
		t.Emit(Event{Concept: concept, Stage: Failed, Error: err.Error()})
	}
}
