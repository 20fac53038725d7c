// Package handles is the machinery behind scopes and handles. It knows nothing of the
// values' types: package loader wraps it in generics.
//
// A [Scope] owns entries, and a handle points at an [Entry]. An entry shows one value, and may
// have a load under way for the next. Entries that want the same object from the same decoder
// share the value. Loads and decoders run on other goroutines, and post their results as tasks,
// which [Manager.Update] runs on the game's goroutine.
//
// # Locks
//
// Manager.mu guards every scope, entry, load and value. The game's goroutine takes it, so it is
// never held across I/O or a call of the game's code. Under it, code may take updater.tasksMu,
// and the locks of other packages that are never held across I/O.
// Where a comment says "the lock", it means this one.
//
// sharedValue.slotMu is held while a decoder waits for its slot, and so never under Manager.mu.
package handles

import (
	"cmp"
	"container/list"
	"context"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/satchel/satchel/internal/base/lean"
	"github.com/satchel/satchel/internal/client/download"
	"github.com/satchel/satchel/internal/client/locate"
	"github.com/satchel/satchel/internal/client/probe"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/client/workers"
	"github.com/satchel/satchel/transport"
)

// Views is the part of an indexes.Set that a manager needs. Only View and Newer may wait.
type Views interface {
	View(context.Context, view.Selection) (*view.View, error)
	TryView() *view.View
	Use(*view.View) (done func())
	Newer(ctx context.Context, v *view.View, concept string, err error) *view.View
	NoteRead(*view.View)
	RefreshErr() error
}

// A Locator is the part of a [locate.Locator] that a manager needs.
type Locator interface {
	NewRequestSet(transport.Class) *download.RequestSet
	DownloadNeeds(context.Context, *view.View, []string, *download.RequestSet) error
	GetIfFinal(context.Context, *view.View, string) (_ locate.Copy, release func())
	Get(context.Context, *view.View, string, *download.RequestSet) (locate.Copy, error)
	GetStream(context.Context, *view.View, string, transport.Class) (locate.Copy, bool)
	OpenFrom(context.Context, *view.View, string, locate.Copy) (*locate.File, error)
	Interim(*view.View, string) (locate.Copy, bool)
	LocalIfFinal(*view.View, string) (locate.Copy, bool)
	LocalOrStandIn(*view.View, string) (locate.Copy, bool)
}

// Options configures a [Manager].
type Options struct {
	Views   Views
	Locator Locator
	Pool    *workers.Pool
	Group   *workers.Group
	Changes *view.Changes
	Events  *probe.Tracer
	Log     *slog.Logger

	Owner        io.Closer // the loader, which a decoder's [Source] hands back
	MemoryBudget int64     // for values that no entry holds
	FollowAll    bool      // every scope follows changes
}

// A Manager holds a loader's scopes. It is safe for concurrent use.
type Manager struct {
	views        Views
	locator      Locator
	pool         *workers.Pool
	group        *workers.Group
	events       *probe.Tracer
	log          *slog.Logger
	owner        io.Closer
	memoryBudget int64
	followAll    bool

	decodedBytes atomic.Int64
	decodeFailed atomic.Bool
	openAhead    atomic.Int32 // see openFile
	viewChanged  workers.Signal
	updater

	mu          sync.Mutex // guards the fields below; see the package comment
	closed      bool
	scopes      map[*Scope]struct{}     // those that the game made; a decoder's scope is in sharedValue.children
	fresh       [workers.Levels][]*load // that have yet to begin
	beginning   bool                    // the goroutine that begins them is running
	lastScope   int
	epoch       int // counts the changes that give a concept other content within one view
	values      map[valueKey][]*sharedValue
	unused      list.List // of *sharedValue that no entry holds, oldest first
	unusedBytes int64
	retrying    bool     // the goroutine that retries failed loads is running
	applying    bool     // apply is making a change
	callbacks   []func() // OnChange callbacks, run after that change
}

// NewManager returns a manager with no scopes.
func NewManager(o Options) *Manager {
	m := &Manager{
		views: o.Views, locator: o.Locator, pool: o.Pool, group: o.Group, events: o.Events, log: o.Log,
		owner: o.Owner, memoryBudget: o.MemoryBudget, followAll: o.FollowAll,
		scopes: map[*Scope]struct{}{}, values: map[valueKey][]*sharedValue{},
	}
	o.Changes.Subscribe(m.handleChange)
	return m
}

// DecodeFailed reports whether a decoder has ever failed or panicked, in either phase.
func (m *Manager) DecodeFailed() bool { return m.decodeFailed.Load() }

func (m *Manager) handleChange(c view.Change) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch c {
	case view.Replaced:
		m.viewChanged.Fire()
		m.followView()
	case view.Improved, view.Overridden:
		m.recheck(c == view.Overridden)
	case view.NetworkBack:
		m.retryDue(time.Now().Add(retryDelays.Max))
	}
}

// DecodedBytes returns the size of the decoded values in memory.
func (m *Manager) DecodedBytes() int64 { return m.decodedBytes.Load() }

// apply makes a change to what the game sees, and calls its callbacks in the same task. If
// the budget could end between the two, a game would go on drawing a value that has been released.
func (m *Manager) apply(change func()) {
	m.mu.Lock()
	m.applying = true
	change()
	callbacks := m.callbacks
	m.applying, m.callbacks = false, nil
	m.mu.Unlock()
	for _, f := range callbacks {
		f()
	}
}

// Close closes every scope, and runs the release steps that are due.
func (m *Manager) Close() {
	m.mu.Lock()
	m.closed = true
	for s := range m.scopes {
		s.close()
	}
	m.trimUnused(-1)
	m.mu.Unlock()
	m.drain()
}

// Handles lists what the game's scopes hold.
func (m *Manager) Handles() []probe.Handle {
	var all []probe.Handle
	var errs []error
	m.mu.Lock()
	for s := range m.scopes {
		for _, e := range s.entries {
			if e.decoder != nil && !e.decoder.Job {
				h := probe.Handle{Scope: s.id, Concept: e.concept, Type: e.decoder.Type, State: e.Status().State.String()}
				if e.value != nil {
					h.Bytes = e.value.size
				}
				all, errs = append(all, h), append(errs, e.Status().Err)
			}
		}
	}
	m.mu.Unlock()
	for i, err := range errs { // outside the lock, as an error's text may take a search of the index
		if err != nil {
			all[i].Error = err.Error()
		}
	}
	lean.SortFunc(all, func(a, b probe.Handle) int {
		return cmp.Or(cmp.Compare(a.Scope, b.Scope), cmp.Compare(a.Concept, b.Concept), cmp.Compare(a.Type, b.Type))
	})
	return all
}
