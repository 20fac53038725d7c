// Package indexes decides which index a game runs, and moves it from one to the next.
//
// The decisions are two pure functions. start (start.go) chooses among the indexes that the device
// has, and step (step.go) takes the state and an event (events.go) to the next state and the
// effects that it calls for (effects.go). A [Set] holds the state, and runs the effects.
// docs/guide/updates.md has the rules.
//
// # Locks
//
// Set.turn is held across I/O, by whoever runs effects. Set.mu is taken after it, and never held
// across I/O, so the game's goroutine may take it.
package indexes

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"log/slog"
	mathrand "math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/client/embedded"
	"github.com/satchel/satchel/internal/client/keeping"
	"github.com/satchel/satchel/internal/client/overrides"
	"github.com/satchel/satchel/internal/client/page"
	"github.com/satchel/satchel/internal/client/probe"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/client/workers"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/format/seal"
	"github.com/satchel/satchel/transport"
)

// A Host is where heads and indexes come from. A [transport.Client] is one.
type Host interface {
	Open(context.Context, transport.Request) (*transport.Stream, error)
}

// A Locator is the part of a [locate.Locator] that a set needs.
type Locator interface {
	ReadIndex(context.Context, release.Object, view.Base, transport.Class, ...seal.Files) ([]byte, error)
}

// A Keeper is the part of a [keeping.Keeper] that a set needs.
type Keeper interface {
	Retain(keeping.Retained)
	Use(*view.View) (done func())
	Prepare(context.Context, *view.View, transport.Class) error
	IsLocal(*view.View) bool
	Kept() view.Selection
	Saved(indexObjects []cache.Digest) error
}

// A Source says where indexes come from, and which are trusted.
type Source struct {
	Address     Address // the zero value means baked files only
	Original    Address // whose records to use, if not those of Address
	Credentials string  // any text that changes when the request's headers do
	Keys        []ed25519.PublicKey
	Channel     string
	Page        page.Page
}

// Owner stands for the index URL in the names of records.
func (s Source) Owner() string { return s.Owners()[0] }

// Owners returns the owner, and then those under which a cache may have its records.
func (s Source) Owners() []string { return cmp.Or(s.Original, s.Address).owners(s.Page) }

// Options configures a [Set].
type Options struct {
	Source
	Profile      index.Profile // one with which the address expands
	Activation   Activation
	Watch        bool
	MustConfirm  bool // an index that is never confirmed is set aside
	RefreshEvery time.Duration

	Host      Host
	Locator   Locator
	Keeper    Keeper
	Cache     *retention.Cache
	Overrides *overrides.Layers // or nil
	Baked     *embedded.Files   // or nil
	Group     *workers.Group
	Changes   *view.Changes
	Events    *probe.Tracer
	Log       *slog.Logger
}

// A Set is safe for concurrent use. Its methods say if they wait for the disk or the network.
type Set struct {
	owner     string
	updatable bool
	remote    remote
	keeper    Keeper
	cache     *retention.Cache
	group     *workers.Group
	changes   *view.Changes
	events    *probe.Tracer
	log       *slog.Logger

	view     atomic.Pointer[view.View]     // of the shown index; it changes only under mu
	early    atomic.Pointer[view.View]     // the same, while that index is being read and may answer already
	lastRead atomic.Pointer[view.Snapshot] // from which the game has last read

	lastGoodRefresh atomic.Pointer[time.Time]
	failedRefreshes atomic.Int64

	loaded, ready chan struct{}  // closed when the stored indexes have been read whole, and when requests are answered
	bakedErr      error          // set before loaded is closed
	changed       workers.Signal // the state has, or lastRefresh

	turn             sync.Mutex // guards the fields below, and each content's stored forms
	saved            []byte     // the state record as last read or written
	stopPreparing    func()
	endRun, endTrial func(clean bool)

	mu          sync.Mutex // guards the fields below
	state       state
	effects     []effect
	retained    keeping.Retained
	lastRefresh endRefresh
	waitedFor   int // the last refresh that a request has waited for in vain
}

// Open chooses the index to start with, and begins the first refresh. It waits for the disk.
func Open(o Options) (*Set, error) {
	c := config{
		activation: o.Activation, mustConfirm: o.MustConfirm, watch: o.Watch, refreshEvery: o.RefreshEvery,
		address: o.Address, overrides: o.Overrides, trust: trust{o.Keys, o.Channel}, builtWith: o.Page.Build, jitter: mathrand.Float64(),
	}
	if o.Baked.IsPinned() {
		c.activation = Pinned
	}
	s := &Set{
		owner: o.Owner(), updatable: c.updatable(),
		keeper: o.Keeper, cache: o.Cache, group: o.Group, changes: o.Changes, events: o.Events, log: o.Log,
		loaded: make(chan struct{}), ready: make(chan struct{}),
		stopPreparing: func() {}, endRun: func(bool) {}, endTrial: func(bool) {},
	}
	s.remote = remote{
		credentials: o.Credentials, randomID: rand.Text(), answered: func() { s.post(hostAnswered{}) },
		host: o.Host, locator: o.Locator, cache: o.Cache, log: o.Log,
	}
	f, err := s.find(c, o.Baked, c.address.first(o.Profile))
	if err != nil {
		return nil, err
	}
	now := time.Now()
	s.state, _ = start(f, c, o.Profile, now) // its effects wait until the indexes have proved readable
	if s.openEarly(&f, s.state) {
		s.state, _ = start(f, c, o.Profile, now)
		s.view.Store(s.state.viewOf(s.state.current, now))
		s.early.Store(s.view.Load())
	}
	s.effects = []effect{load{f, s.state, o.Baked}}
	o.Changes.Subscribe(func(c view.Change) {
		if c == view.NetworkBack {
			s.post(networkBack{})
		}
	})
	s.group.Go(s.runEffects)
	if c.watch && c.activation != Pinned {
		s.group.Go(s.watch)
	}
	return s, nil
}

// dispatch takes one step, publishes its view, and queues its effects. It never waits for I/O.
func (s *Set) dispatch(e event) (state, error) {
	s.mu.Lock()
	now := time.Now()
	st, effects, err := step(s.state, e, now)
	s.state = st
	old := s.view.Load()
	v := old
	if st.phase != reading || old != nil {
		v = st.viewOf(st.shown(), now, old, s.retained.Pending, s.retained.Current)
		s.view.Store(v)
	}
	if st.phase == reading {
		s.early.Store(v)
	} else {
		s.early.Store(nil)
		s.retained = st.retained(now, s.retained, v)
		kept := s.retained // what is kept must be playable without the mods
		kept.Current, kept.Pending, kept.LastGood = kept.Current.Published(), kept.Pending.Published(), kept.LastGood.Published()
		s.keeper.Retain(kept)
	}
	var notices []notice
	for _, e := range effects {
		if n, ok := e.(notice); ok {
			notices = append(notices, n)
		} else {
			s.effects = append(s.effects, e)
		}
	}
	s.mu.Unlock()
	for _, n := range notices {
		_ = n.run(s) // it cannot fail
	}
	if v != old {
		s.changes.Publish(view.Replaced)
	}
	s.changed.Fire()
	return st, err
}

// post dispatches an event that cannot be refused.
func (s *Set) post(e event) state {
	st, _ := s.dispatch(e)
	return st
}

func (s *Set) copyOfState() state {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state
}

// Sync makes the indexes, and everything stored so far, durable. It waits for the disk.
func (s *Set) Sync() error {
	s.turn.Lock()
	defer s.turn.Unlock()
	return errors.Join(s.drain(), s.save(), s.cache.Sync())
}

// Linger is for the start of Close. A game that finds its content bad may close and exit at once,
// time after time, and so never get the fix. If this run and an earlier one have both been
// too short for a refresh, it waits a moment for this one's.
func (s *Set) Linger(ending Ending) {
	st := s.copyOfState()
	if !s.updatable || st.ended > 0 || st.countsAsDeath(ending) {
		return
	}
	again := s.cache.TakeDeadRuns(s.noteName(cutShort)) > 0
	if time.Since(st.opened) >= survivalTime {
		return
	}
	if again {
		ctx, cancel := context.WithTimeout(context.Background(), briefWait)
		defer cancel()
		if err := s.AwaitFirstRefresh(ctx); err == nil {
			return
		}
	}
	s.cache.BeginRun(s.noteName(cutShort))(false)
}

// Close saves what is not saved yet. The group must have stopped.
func (s *Set) Close(ending Ending) error {
	s.turn.Lock()
	defer s.turn.Unlock()
	s.joinRemembered()
	s.logFailure(s.drain())
	st := s.copyOfState()
	s.endRun(!st.countsAsDeath(ending))
	s.endTrial(false)
	s.verify(st.current)
	return s.save()
}
