package protocol

import (
	"encoding/json"
	"time"

	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/client/probe"
	"github.com/satchel/satchel/loader"
)

// Status is the result of status.
type Status struct {
	Name      string            `json:"name"`
	PID       int               `json:"pid"`
	Profile   Profile           `json:"profile"`
	Index     *loader.IndexInfo `json:"index"` // nil while there is none
	Pending   *loader.IndexInfo `json:"pending,omitempty"`
	Stats     loader.Stats      `json:"stats"` // with Offline
	Cache     loader.Usage      `json:"cache"`
	Overrides []string          `json:"overrides,omitempty"`

	// BytesPerSecond is the limit on downloads, whether the game or throttle set it.
	BytesPerSecond int64 `json:"bytesPerSecond,omitempty"`
}

// Profile is the result of profile, arm and date.
type Profile struct {
	Language      string            `json:"language"`
	Quality       string            `json:"quality"`
	Platform      string            `json:"platform"`
	User          string            `json:"user,omitempty"`
	ClientVersion string            `json:"clientVersion,omitempty"`
	Variables     map[string]string `json:"variables,omitempty"`
	Time          time.Time         `json:"time,omitzero"`       // the forced date
	Qualities     []string          `json:"qualities,omitempty"` // if the game names its own tiers
}

// Events is a batch from the command events.
type Events struct {
	// Lost counts the events that were dropped just before these.
	Lost   uint64  `json:"lost,omitempty"`
	Events []Event `json:"events"`
}

// An Event says that a request for a concept has reached a stage.
type Event struct {
	Time    time.Time   `json:"time"`
	Concept string      `json:"concept"`
	Stage   probe.Stage `json:"stage"`

	// These come with the stage [probe.Local].
	Source   probe.Source      `json:"source,omitempty"`
	Bytes    int64             `json:"bytes,omitempty"`
	WaitMS   float64           `json:"waitMs,omitempty"`
	Shared   bool              `json:"shared,omitempty"`  // an earlier event has reported the same download
	Fallback map[string]string `json:"fallback,omitzero"` // the variant that serves, if it is not the player's own
	Awaited  bool              `json:"awaited,omitempty"` // the player's own is only slow

	Prefetch bool   `json:"prefetch,omitempty"` // with [probe.Local] and [probe.Failed]
	Error    string `json:"error,omitempty"`    // with [probe.Failed], or why a fallback serves
}

// A List is the result of list.
type List[Row any] struct {
	Rows []Row `json:"rows"`
	More bool  `json:"more,omitempty"` // the limit left some out
}

// A Concept is a row of list concepts, used and unused.
type Concept struct {
	Concept    string            `json:"concept"`
	Size       int64             `json:"size"` // -1 if unknown
	Variant    map[string]string `json:"variant,omitempty"`
	Overridden bool              `json:"overridden,omitempty"`
	Error      string            `json:"error,omitempty"`
}

// A Bundle is a row of list bundles.
type Bundle struct {
	Bundle   string `json:"bundle"`
	Concepts int    `json:"concepts"`
	Auto     bool   `json:"auto"`
}

// Sized is the result of push, and a row of load's.
type Sized struct {
	Concept string `json:"concept"`
	Size    int64  `json:"size"`
}

// Help is a row of help's result.
type Help struct {
	Command string `json:"command"`
	Usage   string `json:"usage"`
	Help    string `json:"help"`
}

// Network is the result of offline and throttle. Each sets its own field.
type Network struct {
	Offline        *bool  `json:"offline,omitempty"`
	BytesPerSecond *int64 `json:"bytesPerSecond,omitempty"`
}

// Refreshed is the result of refresh.
type Refreshed struct {
	Changed bool              `json:"changed"`
	Index   *loader.IndexInfo `json:"index"`
	Pending *loader.IndexInfo `json:"pending,omitempty"`
}

// Evicted is the result of evict.
type Evicted struct {
	FreedBytes int64 `json:"freedBytes"`
}

// Held is the result of hold, and a row of list held.
type Held struct {
	Handle int    `json:"handle"` // zero for an item that read or watch was given by name
	Kind   string `json:"kind"`
	Name   string `json:"name"`
}

// A Change is an event of watch: an item's new value, or why it has none.
type Change struct {
	Held
	Value json.RawMessage `json:"value,omitempty"`
	Error string          `json:"error,omitempty"`
}

// ConceptState is the value of a held concept.
type ConceptState struct {
	Concept
	Cached bool           `json:"cached"`
	Loaded []probe.Handle `json:"loaded"`
}

// DownloadState is the value of a held download.
type DownloadState struct {
	State    string `json:"state"` // idle, queued, running or done
	Priority string `json:"priority,omitempty"`
	Bytes    int64  `json:"bytes"`
	Total    int64  `json:"total"` // -1 if unknown
}

// Explanation is the result of explain.
type Explanation struct {
	index.Explanation
	Overridden bool `json:"overridden,omitempty"` // the game gets a pushed file or a mod's instead
}
