// Package keeping decides what stays in the cache for one loader. It owns the kept list, pins and
// downloads what the loader's indexes require, and collects when an index is no longer retained.
//
// # Locks
//
// They are taken in this order: Keeper.sweeping, Keeper.protecting, keptList.mu, Keeper.mu. Only
// the last is never held across I/O, so the game's goroutine may take it.
package keeping

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/client/locate"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/client/workers"
	"github.com/satchel/satchel/transport"
)

// A Locator is the part of a [locate.Locator] that a keeper needs.
type Locator interface {
	Required(*view.View, view.Selection) []string
	AllLocal(*view.View, []string) bool
	AllPlayable(*view.View, []string) bool
	Objects(*view.View, []string) (ids, standIns []retention.ID)
	CopyBaked(context.Context, *view.View, []string) error
	Download(context.Context, transport.Class, locate.BatchOptions, []string, ...*view.View) error
}

// Stored returns the indexes that any state record in a cache names.
type Stored func(*retention.Cache) ([]*view.Snapshot, error)

// Options configures a [Keeper].
type Options struct {
	Owner   string // stands for the index URL in the names of records
	Stored  Stored
	Cache   *retention.Cache
	Locator Locator
	Group   *workers.Group
	Changes *view.Changes
	Log     *slog.Logger
}

// Retained says which indexes a loader holds.
type Retained struct {
	// Current and Pending are as this player sees them. Either may be nil, and Pending may
	// already be serving the game.
	Current, Pending *view.View

	// LastGood is the index that a reject would go back to, or nil. Its core and kept content
	// stays local too, unless a quota needs the room for Pending or Current.
	LastGood *view.View

	Others  []*view.Snapshot // such as the baked one
	Settled bool             // the first refresh has ended
	Dev     bool             // Current came from a development server: nothing is pinned or deleted

	saved *view.View // of the index with which the next run would start; the keeper fills it in
}

// A Keeper is safe for concurrent use. Its methods wait for the disk unless they say otherwise.
type Keeper struct {
	Options
	list        keptList
	grew        func()
	preparing   atomic.Int32
	prefetching workers.List[*view.Selection]

	listChanged workers.Signal
	recheck     workers.Signal // required content may be missing
	networkBack workers.Signal
	untidy      workers.Signal // there is work for [Keeper.tidy]

	sweeping sync.Mutex // held during a collection

	protecting sync.Mutex // guards protection
	protection

	mu       sync.Mutex // guards the fields below
	retained Retained
	used     map[*view.Snapshot]int // by scopes, prefetches and file systems
}

// New returns a keeper that does nothing by itself until [Keeper.Start]. It comes before the
// loader reads its stored indexes.
func New(o Options) *Keeper {
	return &Keeper{
		Options: o, list: keptList{cache: o.Cache, owner: o.Owner}, grew: func() {},
		protection: newProtection(o.Cache, o.Owner), used: map[*view.Snapshot]int{},
	}
}

// Start starts the keeper's goroutines. It will call grew after the kept list has gained something.
func (k *Keeper) Start(grew func()) {
	k.grew = grew
	k.Changes.Subscribe(func(c view.Change) {
		if c == view.NetworkBack {
			k.networkBack.Fire()
		}
	})
	k.Group.Go(k.downloadInBackground)
	k.Group.Go(k.tidyInBackground)
}

// Close finishes the keeper's work, and ends its holds. The group must have stopped.
func (k *Keeper) Close() error {
	k.mu.Lock()
	clear(k.used)
	k.mu.Unlock()
	err := k.repair()
	k.tidy()
	k.protecting.Lock()
	defer k.protecting.Unlock()
	k.release()
	return err
}

// Retain says which indexes the loader holds. It never waits for I/O.
func (k *Keeper) Retain(r Retained) {
	k.mu.Lock()
	defer k.mu.Unlock()
	old := k.retained
	if r.saved = old.saved; r.saved == nil || r.Current != nil && r.saved.Digest == r.Current.Digest {
		r.saved = r.Current
	}
	k.retained = r
	if r.Current != old.Current || r.LastGood != old.LastGood || r.Settled != old.Settled || r.Pending == nil && old.Pending != nil {
		k.recheck.Fire()
	}
	k.untidy.Fire()
}

func (k *Keeper) held() Retained {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.retained
}

// Use retains a view's index until done is called, once. Neither waits for I/O.
func (k *Keeper) Use(v *view.View) (done func()) {
	count := func(step int) {
		k.mu.Lock()
		defer k.mu.Unlock()
		if k.used[v.Snapshot] += step; k.used[v.Snapshot] <= 0 {
			delete(k.used, v.Snapshot)
		}
		if now := k.retained.Current; now == nil || now.Snapshot != v.Snapshot {
			k.untidy.Fire()
		}
	}
	count(+1)
	return func() { count(-1) }
}

// Kept returns what is kept.
func (k *Keeper) Kept() view.Selection { return k.list.read() }

// Keep adds to what is kept, and pins it. The caller downloads it, and then calls [Keeper.Complete].
func (k *Keeper) Keep(names view.Selection) error {
	grew, err := k.list.add(names)
	k.listChanged.Fire()
	k.untidy.Fire()
	if grew {
		k.grew()
	}
	return errors.Join(err, k.Protect())
}

// Unkeep takes from what is kept, durably. If the store refuses that, it holds for this run all the same.
func (k *Keeper) Unkeep(names view.Selection) error {
	err := errors.Join(k.list.drop(names), k.Protect())
	k.listChanged.Fire()
	k.untidy.Fire()
	return errors.Join(err, k.Cache.Sync())
}

// Requires reports whether all of a selection is core or kept in the current index.
func (k *Keeper) Requires(names view.Selection) bool {
	v := k.held().Current
	if v == nil {
		return false
	}
	required := map[string]bool{}
	v.Closure(k.Locator.Required(v, k.Kept()), func(variant index.Variant) { required[variant.Concept()] = true })
	concepts, err := v.Expand(names)
	all := err == nil
	v.Closure(concepts, func(variant index.Variant) { all = all && required[variant.Concept()] })
	return all
}

// IsLocal reports whether a view's form of the kept content is local.
func (k *Keeper) IsLocal(v *view.View) bool { return k.Locator.AllLocal(v, expand(v, k.Kept())) }

// expand leaves out what the index lacks, which is not required of it.
func expand(v *view.View, names view.Selection) []string {
	concepts, _ := v.Expand(names)
	return concepts
}

// Saved says that the state record names exactly these index objects, and agrees with the last Retain.
func (k *Keeper) Saved(indexObjects []cache.Digest) error {
	k.mu.Lock()
	moved := k.retained.saved != k.retained.Current
	k.retained.saved = k.retained.Current
	k.mu.Unlock()
	defer k.untidy.Fire()
	_, err := k.holdIndexes()
	err = errors.Join(err, k.pinIndexes(indexObjects))
	if moved { // what the game loads next may need the room that the old index's kept objects had
		err = errors.Join(err, k.Protect())
		k.recheck.Fire()
	}
	return err
}

// repairEvery is how often a keeper mends the cache, for the sake of a game that never gets to Close.
const repairEvery = time.Minute

func (k *Keeper) tidyInBackground() {
	ctx, repairs, losses := k.Group.Context(), time.NewTicker(repairEvery), int64(0)
	defer repairs.Stop()
	for {
		untidy := k.untidy.Next()
		k.tidy()
		workers.Sleep(ctx, burstPause, nil)
		select {
		case <-ctx.Done():
			return
		case <-untidy:
			continue
		case <-repairs.C:
		}
		if err := k.repair(); err != nil {
			k.Log.Warn("what is kept could not be saved", "error", err)
		}
		if v := k.held().Current; v != nil && v.Baked != nil {
			_ = k.Locator.CopyBaked(ctx, v, expand(v, k.Kept())) // the binary serves meanwhile
		}
		if now := k.Cache.Losses(); now != losses { // as when the cache's folder has been deleted
			losses = now
			k.recheck.Fire()
		}
	}
}
