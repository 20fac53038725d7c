package loader

import (
	"sync"
	"time"

	"github.com/satchel/satchel/internal/client/probe"
)

// An Event tells [Config.OnEvent] what the loader has done. It is a [LoadEvent], a
// [FallbackEvent], a [FailureEvent] or an [IndexEvent]. Later versions may add others.
type Event interface{ isEvent() }

// A LoadEvent says that the game has got a concept's bytes. A prefetch causes none.
type LoadEvent struct {
	Time     time.Time
	Concept  string
	From     LoadSource
	Override string // with FromOverride, which one: see [Config.Overrides]
	Bytes    int64
	Wait     time.Duration // from the game's request until the bytes were there; decoding is not included
}

// A LoadSource is where a concept's bytes came from.
type LoadSource string

// The sources.
const (
	FromBaked    LoadSource = "baked"
	FromCache    LoadSource = "cache"
	FromNetwork  LoadSource = "network"
	FromOverride LoadSource = "override" // a mod, or a file that was pushed through the console
)

// A FallbackEvent says that the game is getting another variant than the player's own, such as
// English text for a French player. The [LoadEvent] follows.
type FallbackEvent struct {
	Time    time.Time
	Concept string
	Variant map[string]string // the variables of the variant that serves, such as "language": "en"
	Err     error             // why a better variant could not be downloaded, or nil if there is none
}

// A FailureEvent says that a concept could not be loaded, prefetched or decoded, or that a refresh failed.
type FailureEvent struct {
	Time    time.Time
	Concept string // empty for a refresh
	Err     error
}

// An IndexEvent says that an index has been found, has come into use, or has gone out of it.
type IndexEvent struct {
	Time     time.Time
	Change   IndexChange
	ID       string // as in [IndexInfo]
	Sequence uint64 // the release number, or 0 if the index has no head
}

// An IndexChange is what has happened to an index.
type IndexChange string

const (
	// IndexFound means that the host has an update, which waits for the game: see [Manual] and [Ask].
	IndexFound IndexChange = "found"

	// IndexActivated means that the index has become the current one. The one with which a run starts counts too.
	IndexActivated IndexChange = "activated"

	// IndexRejected means that the game has called [Loader.RejectIndex] for it.
	IndexRejected IndexChange = "rejected"

	// IndexSetAside means that the loader has stopped using it, because it was rejected or never confirmed.
	IndexSetAside IndexChange = "set aside"
)

func (LoadEvent) isEvent()     {}
func (FallbackEvent) isEvent() {}
func (FailureEvent) isEvent()  {}
func (IndexEvent) isEvent()    {}

// publicEvent returns nil for a step that only the console shows.
func publicEvent(e probe.Event) Event {
	switch {
	case e.Stage == probe.Local && !e.Prefetch:
		return LoadEvent{e.Time, e.Concept, LoadSource(e.Source), e.Override, e.Bytes, e.Wait}
	case e.Stage == probe.Fallback:
		return FallbackEvent{e.Time, e.Concept, e.When, e.Err}
	case e.Stage == probe.Failed || e.Stage == probe.RefreshFailed:
		return FailureEvent{e.Time, e.Concept, e.Err}
	case e.Stage == probe.Found || e.Stage == probe.Activated || e.Stage == probe.Rejected || e.Stage == probe.SetAside:
		return IndexEvent{e.Time, IndexChange(e.Stage), e.Object.String(), e.Release}
	}
	return nil
}

// eventBacklog is how many events may wait for a slow [Config.OnEvent].
const eventBacklog = 10_000

// deliverEvents calls onEvent with each event from now on, on a goroutine of its own.
func (l *Loader) deliverEvents(onEvent func(Event)) {
	backlog := make(chan Event, eventBacklog)
	warn := sync.OnceFunc(func() { l.log.Warn("events are being dropped, because Config.OnEvent is too slow") })
	l.events.Subscribe(func(e probe.Event) {
		if public := publicEvent(e); public != nil {
			select {
			case backlog <- public:
			default:
				warn()
			}
		}
	})
	l.group.Go(func() {
		for {
			select {
			case e := <-backlog:
				onEvent(e)
			case <-l.group.Context().Done():
				for range len(backlog) {
					onEvent(<-backlog)
				}
				return
			}
		}
	})
}
