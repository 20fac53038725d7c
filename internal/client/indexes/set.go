// Package indexes holds a loader's indexes, and moves it from one to the next.
//
// A [Set] has up to four: the current one, a pending one, the previous one and the baked one.
// A refresh fetches an index and makes it pending. The set then prepares it, by downloading
// its core and kept content, and only then may it become current.
//
// # Locks
//
// They are taken in this order: the cache's EditKept, records.mu or Set.verdictsMu, and Set.mu. All but the
// last are held across I/O. Set.mu never is, so the game's goroutine may take it. Nor is
// refreshQueue.mu, under which no other lock of this package is taken.
package indexes

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/client/embedded"
	"github.com/satchel/satchel/internal/client/keeping"
	"github.com/satchel/satchel/internal/client/probe"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/client/workers"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/transport"
)

// A Host is where heads and indexes come from. A [transport.Client] is one.
type Host interface {
	Open(context.Context, transport.Request) (*transport.Stream, error)
}

// A Locator is the part of a [locate.Locator] that a set needs.
type Locator interface {
	ReadIndex(context.Context, release.Object, view.Base, transport.Class) ([]byte, error)
	Required(*view.View, view.Selection) []string
}

// A Keeper is the part of a [keeping.Keeper] that a set needs.
type Keeper interface {
	Retain(keeping.Retained)
	Prepare(context.Context, *view.View, transport.Class) error
	IsLocal(*view.View) bool
	Kept() view.Selection
	Saved(indexObjects []cache.Digest) error
}

// Owner stands for the index URL in the names of records.
func (s Source) Owner() string { return cmp.Or(s.Original, s.Address).owner() }

// A Source says where indexes come from, and which are trusted.
type Source struct {
	Address     Address // the zero value means baked files only
	Original    Address // whose records to use, if not those of Address
	Credentials string  // any text that changes when the request's headers do
	Keys        []ed25519.PublicKey
	Channel     string
}

// Options configures a [Set].
type Options struct {
	Source
	Profile               index.Profile
	Manual, Pinned, Watch bool
	MustConfirm           bool // an index that is never confirmed is set aside
	RefreshEvery          time.Duration

	Host    Host
	Locator Locator
	Keeper  Keeper
	Cache   *retention.Cache
	Baked   *embedded.Files // or nil
	Group   *workers.Group
	Changes *view.Changes
	Events  *probe.Tracer
	Log     *slog.Logger
}

// A Set is safe for concurrent use. Its methods say if they wait for the disk or the network.
type Set struct {
	manual, pinned, mustConfirm bool
	updatable                   bool // a release can change what the game reads

	locator Locator
	keeper  Keeper
	cache   *retention.Cache
	group   *workers.Group
	changes *view.Changes
	events  *probe.Tracer
	log     *slog.Logger

	remote    remote
	records   records
	refreshes refreshQueue

	// view is the current index as the profile sees it. It changes only under mu.
	view atomic.Pointer[view.View]

	// loaded is closed when the stored indexes have been read whole. ready is closed with it,
	// unless the set is provisional: then the first refresh gets a moment first.
	loaded, ready chan struct{}
	provisional   time.Duration // that moment, if the first index is not from this URL or for this client version

	// unproven means that the game has not survived a run like this one. No request is then
	// answered before the start has been recorded.
	unproven, recall bool
	openedWith       index.Profile
	startedWith      atomic.Pointer[runStart]
	verdictsMu       sync.Mutex // orders the changes to that record

	viewChanged workers.Signal

	mu    sync.Mutex // guards the fields below
	state state
}

// Open reads the cached and the baked index, and starts the first refresh. It waits for the disk.
func Open(o Options) (*Set, error) {
	owner := o.Owner()
	s := &Set{
		manual: o.Manual, pinned: o.Pinned || o.Baked.IsPinned(), mustConfirm: o.MustConfirm,
		updatable: !o.Pinned && !o.Baked.IsPinned() && !o.Watch && !o.Address.IsZero(),
		locator:   o.Locator, keeper: o.Keeper, cache: o.Cache, group: o.Group, changes: o.Changes, events: o.Events, log: o.Log,
		remote: remote{
			address: o.Address, credentials: o.Credentials, trust: trust{o.Keys, o.Channel}, randomID: rand.Text(),
			host: o.Host, locator: o.Locator, cache: o.Cache, log: o.Log,
		},
		records:   records{cache: o.Cache, keeper: o.Keeper, owner: owner},
		refreshes: newRefreshQueue(), openedWith: o.Profile,
		loaded: make(chan struct{}), ready: make(chan struct{}),
	}
	start, provisional, err := s.restore(o.Profile, o.Baked)
	if err != nil {
		return nil, err
	}
	if start.current != nil && s.updatable {
		last, known := s.lastStart(start.setup())
		// Another loader's run has not ended early. It has not ended at all.
		s.recall = known && !last.Survived && !s.cache.OthersAreRunning(s.records.owner)
		s.unproven, start.recalling = !last.Survived || s.mustConfirm && start.current.origin.Text != start.confirmed, s.recall
	}
	switch {
	case s.recall:
		s.provisional = recallWait
	case o.Watch && !s.pinned && start.current != nil:
		// The server lacks the objects of a baked or cached release, or has newer ones.
		s.provisional = watchStartWait
	case provisional:
		s.provisional = briefWait
	}
	s.edit(func(st *state) { *st = start })
	o.Changes.Subscribe(func(c view.Change) {
		if c == view.NetworkBack {
			s.retryNow()
		}
	})
	s.group.Go(func() { s.run(o) })
	return s, nil
}

// run finishes what Open left undone, and starts the set's other goroutines.
func (s *Set) run(o Options) {
	s.finishLoading(o.Baked)
	if s.provisional == 0 {
		s.beginRunDurably()
	}
	close(s.loaded)
	if s.provisional > 0 {
		firstFetch := s.refreshes.fetched.Next()
		s.group.Go(func() {
			workers.Sleep(s.group.Context(), s.provisional, s.refreshes.first.done)
			if s.recall {
				s.endRecall(firstFetch)
			}
			if s.group.Context().Err() == nil { // a game that quits now has not tried the index
				s.beginRunDurably()
			}
			close(s.ready)
		})
	} else {
		close(s.ready)
	}
	s.group.Go(s.awaitSurvival)
	s.group.Go(s.followClock)
	s.group.Go(func() {
		if s.wait(context.Background(), s.refreshes.first.done) == nil {
			s.edit(func(*state) {})
		}
	})
	s.group.Go(s.prepareEach)
	s.group.Go(s.saveEveryMinute)
	if o.Watch && !s.pinned {
		s.group.Go(s.watch)
	}
	s.fetchEach(o.RefreshEvery)
}

// Close saves what is not saved yet. The group must have stopped. failed says that the game is
// panicking or could not decode an asset, so that this is no clean end.
func (s *Set) Close(failed bool) error {
	if !failed {
		s.noteSurvival(false)
	}
	s.records.verify(s.copyOfState().current)
	return s.save()
}

func (s *Set) copyOfState() state {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state
}

// edit changes the state under the lock. It then updates the view, and publishes a new one.
func (s *Set) edit(change func(*state)) {
	s.mu.Lock()
	was := s.state.active()
	change(&s.state)
	now := s.state.active()
	old := s.view.Load()
	v := s.state.viewOf(s.state.shown(), old)
	s.view.Store(v)
	st, r := s.state, keeping.Retained{Settled: s.refreshes.first.isDone(), Dev: s.state.current.isDev()}
	r.Current, r.Pending = st.viewOf(st.current, v), st.viewOf(st.pending, v)
	if st.previousIsLastGood() {
		r.LastGood = st.viewOf(st.previous, nil)
	}
	for _, x := range st.revisions() {
		if x.isLoaded() {
			r.Others = append(r.Others, x.Snapshot)
		}
	}
	s.keeper.Retain(r)
	s.mu.Unlock()
	if now != nil && (was == nil || was.origin.Text != now.origin.Text) {
		s.emit(probe.Activated, now)
	}
	if v != old {
		s.viewChanged.Fire()
		s.changes.Publish(view.Replaced)
	}
}

// wait waits until done is closed, ctx ends or the loader closes.
func (s *Set) wait(ctx context.Context, done <-chan struct{}) error {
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

// Profile returns the profile.
func (s *Set) Profile() index.Profile { return s.copyOfState().profile }

// SetProfile changes the profile. If that calls for another index, a refresh starts.
func (s *Set) SetProfile(p index.Profile) error {
	url, err := s.remote.address.Expand(p)
	if err = errors.Join(err, p.Validate()); err != nil {
		return err
	}
	var old index.Profile
	s.edit(func(st *state) {
		old = st.profile
		st.setProfile(p)
	})
	oldURL, _ := s.remote.address.Expand(old)
	st := s.copyOfState()
	last := cmp.Or(st.pending, st.current)
	inRollout := last != nil && last.head != nil && last.head.Rollout != nil
	if url != oldURL || p.ClientVersion != old.ClientVersion || p.User != old.User && (inRollout || s.Refreshing()) {
		s.refreshes.request()
	}
	return nil
}

// Activate makes the pending index current, if it is the one with that digest and it is prepared.
func (s *Set) Activate(id string) (err error) {
	s.edit(func(st *state) {
		switch {
		case st.current != nil && st.current.Digest.String() == id:
		case st.pending != nil && st.prepared && st.pending.Digest.String() == id:
			st.activate(st.pending)
		default:
			err = fmt.Errorf("index %.16s is not ready to be activated: wait until PendingIndex reports it", id)
		}
	})
	if err == nil {
		s.group.Go(s.saveOrLog)
	}
	return err
}

// An Info describes an index.
type Info struct {
	*view.Snapshot
	Head *release.Head // nil unless it came with one
}

// Current describes the current index, if there is one.
func (s *Set) Current() (Info, bool) { return s.copyOfState().active().info() }

// Pending describes the index that Activate would take, if there is one.
func (s *Set) Pending() (Info, bool) {
	if st := s.copyOfState(); st.prepared {
		return st.pending.info()
	}
	return Info{}, false
}
