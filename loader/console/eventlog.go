package console

import (
	"slices"
	"strings"
	"sync"
	"time"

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
	mu    sync.Mutex // guards both fields
	count uint64     // of all events so far
	ring  [eventLogSize]probe.Event
}

func (j *eventLog) add(e probe.Event) {
	e.Concept, e.Error = shorten(e.Concept, maxEventText), shorten(e.Error, maxEventText)
	j.mu.Lock()
	defer j.mu.Unlock()
	j.ring[j.count%eventLogSize] = e
	j.count++
}

// since returns up to limit events from number from on, and the number after them.
func (j *eventLog) since(from uint64, limit int) (batch protocol.Events, next uint64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	next = max(from, j.count-min(j.count, eventLogSize))
	batch = protocol.Events{Lost: next - from, Events: make([]probe.Event, min(j.count-next, uint64(limit)))}
	for i := range batch.Events {
		batch.Events[i] = j.ring[next%eventLogSize]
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
		batch.Events = slices.DeleteFunc(batch.Events, func(e probe.Event) bool { return !strings.HasPrefix(e.Concept, prefix) })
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
