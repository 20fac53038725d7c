// Package indexes keeps a loader's indexes: which is current, which is pending, how
// a newer one is fetched and checked, and what must be at hand before it may
// become current.
package indexes

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/client/locate"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/client/workers"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/transport"
)

// Options configures a shelf.
type Options struct {
	Address Address // the zero value means baked files only
	Home    Address // whose records to use, if not those of Address
	Profile index.Profile

	Manual, Pinned, Watch bool
	Keys                  []ed25519.PublicKey
	Channel               string
	Credentials           string // any text that changes when the request's headers do
	Every                 time.Duration

	Client *transport.Client
	Supply *locate.Supply
	Log    *slog.Logger

	// Changed is called, with no lock held, after the current view has changed.
	Changed func()
}

// A Shelf is safe for concurrent use. Its lock is never held across I/O, so the
// methods that take no context may be called from the game loop.
type Shelf struct {
	opts  Options
	group *workers.Group
	owner string // names this index URL's records

	// view is current as the profile sees it. Until ready is closed it may still be
	// paging in, or be in doubt.
	view          atomic.Pointer[view.View]
	loaded, ready chan struct{}
	doubtful      bool // the cached index was fetched for another URL or client version

	changed     workers.Signal // the view has changed
	keptChanged workers.Signal
	errands     workers.Signal // something that is required may be missing
	online      workers.Signal // the network may be back
	requested   workers.Signal // there is a next run
	fetched     workers.Signal // there is another run to advance
	replan      workers.Signal // what advance is downloading, or its priority, is out of date

	mu                                sync.Mutex
	profile                           index.Profile
	current, pending, previous, baked *edition
	prepared                          bool // what pending needs is at hand
	showPending                       bool // view is of pending
	seen                              sightings
	retired                           []*view.Snapshot // no longer on the shelf, and perhaps in use
	keptVersion                       int
	attended                          []*view.Selection // kept, and being brought by a prefetch of their own
	first, fetching, next             *run
	advancing                         []*run // fetched, oldest first
	awaited                           bool   // a caller waits for one of these runs
	paused                            bool   // background downloads are
	failure                           error  // of the last run

	saving sync.Mutex
	saved  []byte // the state record as last written
}

// Open reads the cached and the baked index. The caller must Start the shelf.
func Open(o Options) (*Shelf, error) {
	s := &Shelf{opts: o, group: o.Supply.Group, profile: o.Profile, loaded: make(chan struct{}), ready: make(chan struct{}), owner: cmp.Or(o.Home, o.Address).owner()}
	if b := o.Supply.Baked; b != nil && b.Head != nil && b.Head.Pinned {
		s.opts.Pinned = true
	}
	if err := s.restore(); err != nil {
		return nil, err
	}
	s.first = newRun()
	s.next = s.first
	return s, nil
}

// Start begins the first refresh.
func (s *Shelf) Start() {
	s.register()
	s.group.Go(s.serve)
}

// serve is the shelf's main goroutine.
func (s *Shelf) serve() {
	ctx := s.group.Context()
	s.finishLoading()
	s.Kept() // from here on, damage cannot take it
	close(s.loaded)
	if s.doubtful {
		s.group.Go(func() {
			workers.Sleep(ctx, briefWait, s.first.done)
			close(s.ready)
		})
	} else {
		close(s.ready)
	}
	s.group.Go(s.followClock)
	s.group.Go(s.maintain)
	s.group.Go(s.advanceForever)
	s.group.Go(s.keepSaved)
	if s.opts.Watch && !s.opts.Pinned {
		s.group.Go(s.watch)
	}
	s.fetchForever(ctx)
}

// Close saves what is not saved yet. The group must have stopped.
func (s *Shelf) Close() error {
	s.unregister()
	s.checkStored()
	return s.save()
}

func (s *Shelf) wait(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-s.group.Context().Done():
	case <-ctx.Done():
	case <-done:
	}
	if s.group.Context().Err() != nil {
		return cache.ErrClosed
	}
	return context.Cause(ctx)
}

// edit changes the shelf under its lock, and then brings the view into line.
func (s *Shelf) edit(change func()) {
	s.mu.Lock()
	was := []*edition{s.current, s.pending, s.previous}
	change()
	s.retire(was)
	shown, old := s.current, s.view.Load()
	if s.showPending && s.pending != nil && s.pending.Snapshot != nil {
		shown = s.pending
	}
	var v *view.View
	if shown != nil {
		v = s.viewOf(shown.Snapshot, old)
	}
	s.view.Store(v)
	s.mu.Unlock()
	if v != old {
		s.changed.Fire()
		s.errands.Fire()
		s.opts.Changed()
	}
}

// Profile returns the profile.
func (s *Shelf) Profile() index.Profile {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.profile
}

// SetProfile changes the profile. One that names another index starts a refresh.
func (s *Shelf) SetProfile(p index.Profile) error {
	url, err := s.opts.Address.Expand(p)
	if err = errors.Join(err, p.Validate()); err != nil {
		return err
	}
	var old index.Profile
	s.edit(func() { old, s.profile = s.profile, p })
	if oldURL, _ := s.opts.Address.Expand(old); url != oldURL || p.ClientVersion != old.ClientVersion {
		s.request()
	}
	return nil
}

// Activate makes the pending index current, if it is the one with that digest and
// what it needs is at hand.
func (s *Shelf) Activate(id string) (err error) {
	s.edit(func() {
		switch {
		case s.current != nil && s.current.Digest.String() == id:
		case s.pending != nil && s.prepared && s.pending.Digest.String() == id:
			s.activate(s.pending)
		default:
			err = fmt.Errorf("index %.16s is not ready to be activated: wait until PendingIndex reports it", id)
		}
	})
	if err == nil {
		s.group.Go(s.saveOrLog)
	}
	return err
}

func (s *Shelf) activate(e *edition) {
	if s.current != nil && !s.current.isDev() {
		s.previous = s.current
	}
	s.current, s.pending, s.prepared = e, nil, false
}

// An Info describes an index.
type Info struct {
	*view.Snapshot
	Head *release.Head // nil unless it came with one
}

// Current describes the current index, if there is one.
func (s *Shelf) Current() (Info, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.current.info()
}

// Pending describes the index that Activate would take, if there is one.
func (s *Shelf) Pending() (Info, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.prepared {
		return Info{}, false
	}
	return s.pending.info()
}
