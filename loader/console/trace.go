package console

import (
	"bytes"
	"cmp"
	"encoding/json"
	"runtime"
	"slices"
	"time"

	"github.com/satchel/satchel/internal/client/probe"
	"github.com/satchel/satchel/internal/console/protocol"
)

const traceVersion = 1

// A traceFile is a diagnostics trace. With traceEvents it is also a file in the Trace
// Event Format, whose viewers ignore the other fields.
type traceFile struct {
	Version   int              `json:"version"`
	Time      time.Time        `json:"time"`
	System    string           `json:"system"`
	Status    protocol.Status  `json:"status"`
	Loaded    []probe.Handle   `json:"loaded"`
	Downloads []probe.Download `json:"downloads"`
	protocol.Events
	TraceEvents []traceEvent `json:"traceEvents"`
}

type traceEvent struct {
	Name     string `json:"name"`
	Category string `json:"cat"`
	Phase    string `json:"ph"`
	Micros   int64  `json:"ts"`
	PID      int    `json:"pid"`
	ID       int    `json:"id"`
}

func (c *call) trace() Answer {
	status, err := c.gameStatus()
	if err != nil {
		return Failed(err)
	}
	file := traceFile{
		Version: traceVersion, System: runtime.GOOS + "/" + runtime.GOARCH + " " + runtime.Version(),
		Status: status, Loaded: c.loaded(), Downloads: c.server.probe.Downloads(maxQueueSearch),
	}
	file.Events, _ = c.server.events.since(0, eventLogSize)
	file.Time = time.Now()
	file.TraceEvents = spans(file.Events.Events, status.PID, file.Time)
	data, err := json.Marshal(file)
	if err != nil {
		return Failed(err)
	}
	return HasData(bytes.NewReader(data), int64(len(data)))
}

// spans gives each stage that takes time a span, which lasts until the concept's next event.
// Every other stage is an instant.
func spans(events []protocol.Event, pid int, now time.Time) []traceEvent {
	all := []traceEvent{}
	for i, e := range events {
		all = append(all, traceEvent{e.Concept + ": " + string(e.Stage), string(e.Stage), "n", e.Time.UnixMicro(), pid, i + 1})
	}
	following := map[string]time.Time{}
	for i, e := range slices.Backward(events) {
		if e.Stage == probe.Queued || e.Stage == probe.Downloading || e.Stage == probe.Decoding {
			until := cmp.Or(following[e.Concept], now)
			end := all[i]
			all[i].Phase, end.Phase, end.Micros = "b", "e", max(end.Micros, until.UnixMicro())
			all = append(all, end)
		}
		following[e.Concept] = e.Time
	}
	return all
}
