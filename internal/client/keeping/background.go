package keeping

import (
	"context"
	"errors"
	"time"

	"github.com/satchel/satchel/internal/base/backoff"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/client/workers"
	"github.com/satchel/satchel/transport"
)

// It costs nothing to ask a network that is down, so that is tried again soon. A host that
// answers with errors, or a full disk, is left alone for longer.
var (
	quickRetry = backoff.Policy{First: 1500 * time.Millisecond, Max: 90 * time.Second}
	slowRetry  = backoff.Policy{First: 90 * time.Second, Max: 90 * time.Minute}
)

// burstPause is how long the background downloads wait after an edit on a development server.
// They look through the whole index, and would compete with showing the save.
const burstPause = 250 * time.Millisecond

// downloadInBackground keeps the current index's core and kept content local, and then downloads
// its automatic bundles. It starts after the first refresh, which may replace that index.
func (k *Keeper) downloadInBackground() {
	parent := k.Group.Context()
	var failures int
	for parent.Err() == nil {
		networkBack := k.networkBack.Next()
		ctx, cancel := workers.Until(parent, k.recheck.Next())
		switch err := k.downloadWanted(ctx); {
		case errors.Is(err, workers.ErrInterrupted) || ctx.Err() != nil:
		case err != nil:
			k.Log.Info("background downloads failed", "error", err)
			failures++
			policy := slowRetry
			if errors.Is(err, transport.ErrOffline) {
				policy = quickRetry
			}
			workers.Sleep(ctx, policy.Wait(failures), networkBack)
		default:
			failures = 0
			<-ctx.Done()
		}
		cancel()
	}
}

func (k *Keeper) downloadWanted(ctx context.Context) error {
	r := k.held()
	v := r.Current
	if v == nil || !r.Settled {
		return nil
	}
	if r.Dev && !workers.Sleep(ctx, burstPause, nil) {
		return workers.ErrInterrupted
	}
	err := k.downloadRequired(ctx, v, transport.Background, k.list.notBeingPrefetched)
	if err == nil {
		err = k.Cache.EditKept(k.replacePins)
	}
	var auto view.Selection
	for _, b := range v.Index.Bundles() {
		if b.Auto {
			auto.Bundles = append(auto.Bundles, b.Name)
		}
	}
	if auto.IsEmpty() || ctx.Err() != nil {
		return err
	}
	concepts, _ := v.Expand(auto) // the names are the index's own
	return errors.Join(err, k.Locator.Download(ctx, transport.Background, concepts, v))
}

// BeginPrefetch says that the caller downloads some kept content itself, so that pausing its
// prefetch really stops those downloads. If it ends incomplete, the rest arrives in the background.
func (k *Keeper) BeginPrefetch(names view.Selection) (end func(complete bool)) {
	changed := k.recheck.Next()
	k.list.prefetching.Add(&names)
	return func(complete bool) {
		k.list.prefetching.Remove(&names)
		select {
		case <-changed: // the new view may need other objects
			complete = false
		default:
		}
		if !complete {
			k.recheck.Fire()
		}
	}
}

// repairEveryMinute repairs damage, for the sake of a game that never gets to Close. After a
// loss, such as that of the cache's folder, it has core and kept content downloaded again.
func (k *Keeper) repairEveryMinute() {
	k.Kept() // now it is in memory, where damage to the store cannot reach it
	var known int64
	for ctx := k.Group.Context(); workers.Sleep(ctx, time.Minute, nil); {
		if err := k.Cache.RestoreRecords(); err != nil {
			k.Log.Warn("what is kept could not be saved", "error", err)
		}
		if v := k.held().Current; v != nil && v.Baked != nil {
			_ = k.CopyBaked(ctx, v, k.Kept()) // the binary serves meanwhile
		}
		if losses := k.Cache.Losses(); losses != known {
			known = losses
			k.recheck.Fire()
		}
	}
}
