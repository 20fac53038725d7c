// Package probe lets Satchel's own tools look inside a loader. What only they need
// can then stay out of the loader's public API.
package probe

import (
	"context"
	"io"

	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/client/realfiles"
)

// Of returns the probe of a *loader.Loader. Package loader sets it.
var Of func(loader io.Closer) Probe

// A Probe is safe for concurrent use.
type Probe interface {
	// Post runs f inside a later Update.
	Post(f func())

	// Tasks returns how many things wait for Update.
	Tasks() int

	// Closed returns a channel that is closed when the loader closes.
	Closed() <-chan struct{}

	// Observe calls f for every event until stop is called. f runs on whatever
	// goroutine the event happens on, the game's included, and must not block.
	Observe(f func(Event)) (stop func())

	// Resolver returns the current index as the profile sees it, or nils if there is none yet.
	Resolver() (*index.Index, *index.Resolver)

	// Downloads lists up to limit transfers, the running ones first.
	Downloads(limit int) []Download

	// Bandwidth returns the limit on downloads in bytes a second, or zero.
	Bandwidth() int64

	// Handles lists what the open scopes hold, in order of scope, concept and type.
	Handles() []Handle

	// Reload decodes a concept again in every scope that holds it, with what depends on it.
	Reload(concept string)

	// Override makes a concept mean the content of r, in every scope, until the
	// loader closes. A nil r ends the override. No index's stored state changes.
	Override(ctx context.Context, concept string, r io.Reader) error

	// Overrides lists the concepts that Override has been given.
	Overrides() []string

	// AwaitRefresh waits for the refresh that Open started, and returns its error.
	AwaitRefresh(ctx context.Context) error

	// ReceivingIndex reports whether the host has answered a refresh, whose index is not there yet.
	ReceivingIndex() bool

	// HasIndex reports whether there is an index. It waits for the disk, and not for the network.
	HasIndex() bool

	// UsePending makes later calls see the pending index, without activating it, or
	// the current one again. It reports whether there is a pending index.
	UsePending(use bool) bool

	// Release returns the number of the index that calls see, or zero.
	Release() uint64

	// WithFiles downloads some bundles, or everything, and calls use with the files.
	WithFiles(ctx context.Context, bundles []string, all bool, use func([]realfiles.File) error) error

	// Requires reports whether all of that content is core or kept in the current index.
	Requires(concepts, bundles []string, all bool) bool
}

// A Download is one transfer.
type Download struct {
	Concept  string `json:"concept"`
	Priority string `json:"priority"`
	Running  bool   `json:"running"`
	Bytes    int64  `json:"bytes"`
	Total    int64  `json:"total"` // -1 if unknown
}

// A Handle is one concept, loaded with one decoder in one scope.
type Handle struct {
	Scope   int    `json:"scope"`
	Concept string `json:"concept"`
	Type    string `json:"type"`
	State   string `json:"state"`
	Bytes   int64  `json:"bytes"`
	Error   string `json:"error,omitempty"`
}
