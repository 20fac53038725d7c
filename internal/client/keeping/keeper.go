// Package keeping decides what stays in the cache for one loader: it owns the kept list,
// protects and downloads what the loader's indexes require, and deletes what is of no more use.
//
// # Locks
//
// Keeper.mu is never held across I/O, and no other lock is taken under it.
package keeping

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/client/workers"
	"github.com/satchel/satchel/transport"
)

// A Locator is the part of a [locate.Locator] that a keeper needs.
type Locator interface {
	Required(*view.View, view.Selection) []string
	AllLocal(*view.View, []string) bool
	Objects(v *view.View, concepts []string, standIns bool) []retention.ID
	CopyBaked(context.Context, *view.View, []string) error
	Download(context.Context, transport.Class, []string, ...*view.View) error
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
	Dev     bool             // Current came from a development server
}

// A Keeper is safe for concurrent use. Its methods wait for the disk unless they say otherwise.
type Keeper struct {
	Options
	list keptList
	grew func()

	recheck     workers.Signal // required content may be missing
	networkBack workers.Signal

	mu        sync.Mutex // guards the fields below
	retained  Retained
	saved     *view.View // the index with which the next run starts
	objects   []cache.Digest
	needsRoom bool // for the pending index, at the cost of the last good one
	release   func()
}

// New returns a keeper that does nothing by itself until [Keeper.Start].
func New(o Options) *Keeper {
	return &Keeper{Options: o, list: keptList{cache: o.Cache, record: retention.KeptPrefix + o.Owner}, grew: func() {}, release: func() {}}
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
	k.Group.Go(k.repairEveryMinute)
}

// Close ends the keeper's protection. The group must have stopped.
func (k *Keeper) Close() error {
	k.Retain(Retained{})
	return k.Cache.RestoreRecords()
}

// Retain says which indexes the loader holds. It never waits for I/O.
func (k *Keeper) Retain(r Retained) {
	var all []retention.Index
	for _, v := range []*view.View{r.Current, r.Pending, r.LastGood} {
		if v != nil {
			all = append(all, v.Snapshot)
		}
	}
	for _, s := range r.Others {
		all = append(all, s)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	old, release := k.retained, k.release
	k.retained, k.release = r, k.Cache.UseIndexes(all...)
	release()
	k.needsRoom = k.needsRoom && r.Pending != nil
	if k.saved == nil || r.Current != nil && k.saved.Digest == r.Current.Digest {
		k.saved = r.Current
	}
	if r.Current != old.Current || r.Settled != old.Settled || (r.LastGood == nil) != (old.LastGood == nil) {
		k.recheck.Fire()
	}
}

func (k *Keeper) held() Retained {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.retained
}

// Use makes collection spare what a view's index names, until done is called. It never waits for I/O.
func (k *Keeper) Use(v *view.View) (done func()) { return k.Cache.UseIndexes(v.Snapshot) }

// Saved says that the state record names exactly these index objects, and agrees with the last Retain.
func (k *Keeper) Saved(indexObjects []cache.Digest) error {
	k.mu.Lock()
	earlier, moved := k.objects, k.saved != k.retained.Current
	k.saved, k.objects = k.retained.Current, indexObjects
	k.mu.Unlock()
	var pins []retention.ID
	for _, d := range indexObjects {
		pins = append(pins, retention.ByDigest(d))
	}
	err := k.Cache.SetPins(retention.IndexPins, k.Owner, pins, false)
	if moved { // what the game loads next may need the room that the old index's kept objects had
		err = errors.Join(err, k.Cache.EditKept(k.replacePins))
	}
	if err != nil || slices.Equal(earlier, indexObjects) {
		return err
	}
	return k.Cache.DeleteUnpinned(slices.Clone(earlier))
}

// Prepare protects and downloads the core and kept content of the pending index's view, and
// makes it durable. It returns nil only when all that is kept at that moment is local.
func (k *Keeper) Prepare(ctx context.Context, v *view.View, class transport.Class) error {
	for {
		changed := k.list.changed.Next()
		err := k.downloadRequired(ctx, v, class, k.Kept)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if errors.Is(err, cache.ErrDiskFull) && k.giveUpLastGood() { // the new index may be the fix
			if err = k.Cache.EditKept(k.replacePins); err == nil {
				continue
			}
		}
		select {
		case <-changed:
		default:
			return err
		}
	}
}

func (k *Keeper) giveUpLastGood() (had bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	had = k.retained.LastGood != nil && !k.needsRoom
	k.needsRoom = true
	return had
}

// downloadRequired downloads a view's core and kept content, and makes it durable. It gives
// up with [workers.ErrInterrupted] if the kept list changes.
func (k *Keeper) downloadRequired(ctx context.Context, v *view.View, class transport.Class, kept func() view.Selection) error {
	ctx, cancel := workers.Until(ctx, k.list.changed.Next())
	defer cancel()
	concepts := k.Locator.Required(v, kept())
	if len(concepts) == 0 {
		return nil
	}
	if err := k.Cache.EditKept(k.addPins); err != nil {
		return err
	}
	if err := k.Locator.Download(ctx, class, concepts, v.Upcoming()...); err != nil {
		return err
	}
	return errors.Join(k.CopyBaked(ctx, v, kept()), k.Cache.Sync())
}
