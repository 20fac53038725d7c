package probe

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A Tracer hands events to observers. With none, an event costs one atomic load.
// The zero value is ready for use.
type Tracer struct {
	mu        sync.Mutex
	observers atomic.Pointer[[]*func(Event)]
}

// Observe implements [Probe.Observe].
func (t *Tracer) Observe(f func(Event)) (stop func()) {
	t.edit(func(list []*func(Event)) []*func(Event) { return append(list, &f) })
	return func() {
		t.edit(func(list []*func(Event)) []*func(Event) {
			return slices.DeleteFunc(list, func(other *func(Event)) bool { return other == &f })
		})
	}
}

func (t *Tracer) edit(change func([]*func(Event)) []*func(Event)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var list []*func(Event)
	if old := t.observers.Load(); old != nil {
		list = slices.Clone(*old)
	}
	if list = change(list); len(list) == 0 {
		t.observers.Store(nil)
	} else {
		t.observers.Store(&list)
	}
}

// Emit stamps an event and hands it on.
func (t *Tracer) Emit(e Event) {
	if list := t.observers.Load(); list != nil {
		e.Time = time.Now()
		for _, f := range *list {
			(*f)(e)
		}
	}
}

// Fail emits a Failed event.
func (t *Tracer) Fail(concept string, err error) {
	if t.observers.Load() != nil {
		t.Emit(Event{Concept: concept, Stage: Failed, Error: err.Error()})
	}
}
