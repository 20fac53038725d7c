package console

import (
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/client/probe"
	"github.com/satchel/satchel/internal/client/workers"
	"github.com/satchel/satchel/internal/console/protocol"
)

const (
	eventLogSize = 4096
	batchSize    = 256
	maxEventText = 1 << 10

	// Watchers poll, so that an event never wakes a goroutine on the game's time.
	eventInterval = 20 * time.Millisecond
)

// An eventLog holds the latest events. All watchers read the one ring, each at its own pace,
// so a slow one costs no memory and holds nobody up.
type eventLog struct {
	mu        sync.Mutex // guards the fields below
	count     uint64     // of all events so far
	ring      [eventLogSize]loggedEvent
	fallbacks map[string]probe.Event // by concept, until the event of its bytes
}

type loggedEvent struct {
	protocol.Event
	object cache.Digest
}

func (j *eventLog) add(e probe.Event) {
	logged := loggedEvent{protocol.Event{
		Time: e.Time, Concept: shorten(e.Concept, maxEventText), Stage: e.Stage, Source: e.Source, Bytes: e.Bytes,
		WaitMS: milliseconds(e.Wait), Prefetch: e.Prefetch, Error: shorten(e.Error, maxEventText),
	}, e.Object}
	j.mu.Lock()
	defer j.mu.Unlock()
	switch {
	case e.Stage == probe.Fallback:
		j.fallbacks[e.Concept] = e
	case e.Stage == probe.Local && !e.Prefetch:
		fallback := j.fallbacks[e.Concept]
		logged.Fallback, logged.Awaited = fallback.When, fallback.Awaited
		if fallback.Err != nil {
			logged.Error = shorten(fallback.Err.Error(), maxEventText)
		}
		delete(j.fallbacks, e.Concept)
	}
	if e.Stage.IsStep() {
		logged.Shared = e.Source == probe.FromNetwork && j.arrivedSinceQueued(logged)
		j.ring[j.count%eventLogSize] = logged
		j.count++
	}
}

func milliseconds(d time.Duration) float64 {
	return float64(d.Round(100*time.Microsecond).Microseconds()) / 1000
}

// arrivedSinceQueued reports whether an event's object has already come from the network
// since its concept was last queued. One download serves every request that waits for the object.
func (j *eventLog) arrivedSinceQueued(e loggedEvent) bool {
	for back := range min(j.count, eventLogSize) {
		switch earlier := &j.ring[(j.count-1-back)%eventLogSize]; {
		case earlier.Source == probe.FromNetwork && earlier.object == e.object:
			return true
		case earlier.Stage == probe.Queued && earlier.Concept == e.Concept:
			return false
		}
	}
	return false
}

// since returns up to limit events from number from on, and the number after them.
func (j *eventLog) since(from uint64, limit int) (batch protocol.Events, next uint64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	next = max(from, j.count-min(j.count, eventLogSize))
	batch = protocol.Events{Lost: next - from, Events: make([]protocol.Event, min(j.count-next, uint64(limit)))}
	for i := range batch.Events {
		batch.Events[i] = j.ring[next%eventLogSize].Event
		next++
	}
	return batch, next
}

func (c *call) events() Answer {
	prefix := strings.Join(c.Args, "")
	var next uint64
	for first := true; c.ctx.Err() == nil; first = false {
		var batch protocol.Events
		batch, next = c.server.events.since(next, batchSize)
		caughtUp := len(batch.Events) < batchSize
		batch.Events = slices.DeleteFunc(batch.Events, func(e protocol.Event) bool { return !strings.HasPrefix(e.Concept, prefix) })
		if first {
			batch.Lost = 0 // events from before the watcher came do not count as lost
		}
		if first || batch.Lost > 0 || len(batch.Events) > 0 {
			if err := c.emit(Succeeded(batch)); err != nil {
				return Failed(err)
			}
		}
		if caughtUp && !workers.Sleep(c.ctx, eventInterval, nil) {
			break
		}
	}
	return Failed(c.ctx.Err())
}
