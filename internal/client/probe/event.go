package probe

import (
	"slices"
	"time"

	"github.com/satchel/satchel/cache"
)

// A Stage is a step on a request's way.
type Stage string

// The stages. A request skips those that it does not need.
const (
	Queued      Stage = "queued"
	Downloading Stage = "downloading"
	Local       Stage = "local" // the bytes are local: the end for all but a handle
	Decoding    Stage = "decoding"
	Ready       Stage = "ready"
	Failed      Stage = "failed"
	Cancelled   Stage = "cancelled"
)

// These stages are no steps of a request, and the console's protocol leaves them out.
const (
	Fallback      Stage = "fallback" // the Local that follows is of another variant than the player's
	RefreshFailed Stage = "refresh failed"
	Found         Stage = "found"
	Activated     Stage = "activated"
	Rejected      Stage = "rejected"
	SetAside      Stage = "set aside"
)

// IsStep reports whether the stage is one of a request's.
func (s Stage) IsStep() bool {
	return !slices.Contains([]Stage{Fallback, RefreshFailed, Found, Activated, Rejected, SetAside}, s)
}

// A Source is where bytes came from.
type Source string

// The sources.
const (
	FromBaked    Source = "baked"
	FromCache    Source = "cache"
	FromNetwork  Source = "network"
	FromOverride Source = "override"
)

// An Event says that a request for a concept, or an index, has reached a stage. The game's
// events, the console and the inspector are all fed from these.
type Event struct {
	Time     time.Time
	Concept  string
	Stage    Stage
	Source   Source            // with Local
	Override string            // with Local: the layer
	Bytes    int64             // with Local
	Error    string            // with Failed
	Err      error             // with Failed, RefreshFailed and Fallback
	Prefetch bool              // with Local and Failed: nobody asked for the content itself
	Wait     time.Duration     // with Local
	Object   cache.Digest      // with Local, and of an index
	Release  uint64            // of an index
	When     map[string]string // with Fallback
	Awaited  bool              // with Fallback: the host is slow, and has not failed
}
