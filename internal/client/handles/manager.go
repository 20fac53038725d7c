// Package handles is the machinery behind scopes and handles. It knows no types:
// package loader wraps it in generics.
//
// A [Scope] owns entries. An [Entry] is what a handle points at: it shows one
// asset, and may have a load under way for the next. An asset is one decoded value,
// shared by every entry that wants the same object from the same decoder. Loads and
// decodes are goroutines; they post their results as tasks, which [Stage.Update] runs.
//
// One mutex guards all of it. It is never held across I/O or a call of the game's code.
package handles

import (
	"cmp"
	"container/list"
	"io"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/client/indexes"
	"github.com/satchel/satchel/internal/client/locate"
	"github.com/satchel/satchel/internal/client/probe"
	"github.com/satchel/satchel/internal/client/workers"
)

// A Stage holds a loader's scopes. Set its exported fields before use.
type Stage struct {
	Owner        io.Closer // the loader, for the sources that decoders get
	Supply       *locate.Supply
	Shelf        *indexes.Shelf
	Pool         *workers.Pool
	Group        *workers.Group
	Log          *slog.Logger
	MemoryBudget int64
	FollowAll    bool

	decodedBytes atomic.Int64

	mu        sync.Mutex
	closed    bool
	scopes    map[*Scope]struct{} // the game's; an asset owns its own
	lastScope int
	epoch     int // counts the changes of meaning that leave the view as it is
	assets    map[assetKey][]*asset
	recent    list.List // of *asset that no entry holds, oldest first
	recentSum int64
	retrying  bool
	showing   bool     // show is making a change
	toTell    []func() // the callbacks that it has earned

	updater
}

// DecodedBytes returns the size of the decoded values in memory.
func (st *Stage) DecodedBytes() int64 { return st.decodedBytes.Load() }

// show makes a change to what the game sees, and calls its callbacks in the same task. If
// the budget could end in between, a game would go on drawing a value that is released.
func (st *Stage) show(change func()) {
	st.mu.Lock()
	st.showing = true
	change()
	toTell := st.toTell
	st.showing, st.toTell = false, nil
	st.mu.Unlock()
	for _, tell := range toTell {
		tell()
	}
}

// Close closes every scope, and runs the release steps that are due.
func (st *Stage) Close() {
	st.mu.Lock()
	st.closed = true
	for s := range st.scopes {
		s.close()
	}
	st.trimRecent(-1)
	st.mu.Unlock()
	st.drain()
}

// Handles lists what the game's scopes hold.
func (st *Stage) Handles() []probe.Handle {
	var all []probe.Handle
	var errs []error
	st.mu.Lock()
	for s := range st.scopes {
		for _, e := range s.entries {
			if e.decoder != nil && !e.decoder.Job {
				h := probe.Handle{Scope: s.id, Concept: e.concept, Type: e.decoder.Type, State: e.Shown().State.String()}
				if e.showing != nil {
					h.Bytes = e.showing.size
				}
				all, errs = append(all, h), append(errs, e.Shown().Err)
			}
		}
	}
	st.mu.Unlock()
	for i, err := range errs { // outside the lock, as an error's text may take a search of the index
		if err != nil {
			all[i].Error = err.Error()
		}
	}
	slices.SortFunc(all, func(a, b probe.Handle) int {
		return cmp.Or(cmp.Compare(a.Scope, b.Scope), cmp.Compare(a.Concept, b.Concept), cmp.Compare(a.Type, b.Type))
	})
	return all
}

// A State is how far an entry has come.
type State int

// The states. Package loader documents them.
const (
	Pending State = iota
	Interim
	Ready
	Failed
	Released
)

func (s State) String() string {
	return [...]string{"pending", "interim", "ready", "failed", "released"}[s]
}

// Shown is what the game sees of an entry. It never changes: a new one replaces it.
type Shown struct {
	State   State
	Product Product // nil unless the state is Interim or Ready
	Err     error
}

var (
	pending  = &Shown{}
	released = &Shown{State: Released, Err: cache.ErrClosed}
)
