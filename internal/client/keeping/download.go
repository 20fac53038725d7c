package keeping

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/base/backoff"
	"github.com/satchel/satchel/internal/client/download"
	"github.com/satchel/satchel/internal/client/locate"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/client/workers"
	"github.com/satchel/satchel/transport"
)

// burstPause is how long the background work waits after a change of the kept list, or an edit on
// a development server. Those come in bursts, and each would start that work again.
const burstPause = 250 * time.Millisecond

// Prepare protects and downloads the core and kept content of the pending index's view, and
// makes it durable. It returns nil only when all that is kept at that moment is local, but for what
// is not local now either, and does not fit.
func (k *Keeper) Prepare(parent context.Context, v *view.View, class transport.Class) error {
	k.preparing.Add(1)
	if k.held().LastGood != nil { // its downloads give way, since this index may need their room
		k.recheck.Fire()
		defer k.recheck.Fire()
	}
	defer k.preparing.Add(-1)
	for {
		changed := k.listChanged.Next()
		ctx, cancel := workers.Until(parent, changed)
		err := k.downloadForUpdate(ctx, v, class)
		if err == nil {
			err = k.downloadForOtherPlayers(ctx, class)
		}
		cancel()
		if parent.Err() != nil {
			return context.Cause(parent)
		}
		select {
		case <-changed:
		default:
			return err
		}
	}
}

// downloadForUpdate first brings what the player can play now, and would otherwise lose. Other kept
// content holds the update up unless there is no room for it.
func (k *Keeper) downloadForUpdate(ctx context.Context, v *view.View, class transport.Class) error {
	kept := k.Kept()
	playable, all := k.playableNow(kept)
	err := k.downloadRequired(ctx, v, class, playable)
	if err != nil || all {
		return err
	}
	if err = k.downloadRequired(ctx, v, class, kept); errors.Is(err, cache.ErrDiskFull) {
		k.Log.Warn("kept content does not fit, and the update goes on without it", "error", err)
		return k.Cache.Sync()
	}
	return err
}

// playableNow returns the kept content that the current index can serve with no network.
func (k *Keeper) playableNow(kept view.Selection) (playable view.Selection, all bool) {
	v := k.held().Current
	if v == nil || k.Locator.AllPlayable(v, expand(v, kept)) {
		return kept, true
	}
	for _, p := range partsOf(kept) {
		concepts := expand(v, p.names)
		if k.Locator.AllPlayable(v, concepts) {
			playable.Bundles, playable.Concepts = append(playable.Bundles, p.names.Bundles...), append(playable.Concepts, p.names.Concepts...)
			continue
		}
		concepts = slices.DeleteFunc(concepts, func(concept string) bool { return !k.Locator.AllPlayable(v, []string{concept}) })
		playable.Concepts = append(playable.Concepts, concepts...)
	}
	return playable, false
}

// downloadRequired protects and downloads a view's core and kept content, and makes it durable.
func (k *Keeper) downloadRequired(ctx context.Context, v *view.View, class transport.Class, kept view.Selection) error {
	concepts, err := k.Locator.Required(v, kept), k.Protect()
	if len(concepts) == 0 || err != nil {
		return err
	}
	// With no holds of its own, the download does not stand in the way of a Remove.
	if err := k.Locator.Download(ctx, class, locate.BatchOptions{Pinned: !k.held().Dev, Repin: k.Protect}, concepts, v.Upcoming()...); err != nil {
		return err
	}
	return errors.Join(k.Locator.CopyBaked(ctx, v, expand(v, kept)), k.Protect(), k.Cache.Sync())
}

// downloadForOtherPlayers brings the pending index for them. Only a failure that may pass holds the update up.
func (k *Keeper) downloadForOtherPlayers(ctx context.Context, class transport.Class) error {
	for v, concepts := range k.updatesOfOtherPlayers() {
		if err := k.Locator.Download(ctx, class, locate.BatchOptions{}, concepts, v.Upcoming()...); download.MayPass(err) {
			return err
		}
	}
	return nil
}

// updatesOfOtherPlayers returns their views of the pending index, each with the parts that they have now.
func (k *Keeper) updatesOfOtherPlayers() map[*view.View][]string {
	updates := map[*view.View][]string{}
	for _, player := range k.extraViews().players {
		for _, p := range partsOf(k.Kept()) {
			if player.pending != nil && k.Locator.AllLocal(player.current, k.conceptsOf(player.current, p)) {
				updates[player.pending] = append(updates[player.pending], k.conceptsOf(player.pending, p)...)
			}
		}
	}
	return updates
}

// VisitUpdate visits what the keeper downloads by itself for the pending index's view, before and after its activation.
func (k *Keeper) VisitUpdate(v *view.View, visit func(*view.View, []string)) {
	_ = k.Protect() // this works the other players out, whether or not it can be stored
	updates := k.updatesOfOtherPlayers()
	updates[v] = k.Locator.Required(v, k.Kept())
	for v, concepts := range updates {
		for _, v := range v.Upcoming() {
			visit(v, concepts)
		}
	}
	visit(v, automatic(v))
}

// downloadForOtherIndexes brings some kept content, and the core, of the indexes that the next run may
// start with or go back to. The host may have pruned those, so nothing fails for it.
func (k *Keeper) downloadForOtherIndexes(ctx context.Context, class transport.Class, kept view.Selection) (mayPass error) {
	for _, v := range distinct(append([]*view.View{k.held().LastGood}, k.extraViews().stored...)...) {
		if err := k.Locator.Download(ctx, class, locate.BatchOptions{}, k.Locator.Required(v, kept), v.Upcoming()...); download.MayPass(err) {
			mayPass = err
		} else if err != nil {
			k.Log.Info("kept content of another index did not arrive", "error", err)
		}
	}
	return mayPass
}

// BeginPrefetch says that the caller downloads some kept content itself, so that pausing its
// prefetch really stops those downloads. If it ends incomplete, the rest arrives in the background.
func (k *Keeper) BeginPrefetch(names view.Selection) (end func(complete bool)) {
	changed := k.recheck.Next()
	k.prefetching.Add(&names)
	return func(complete bool) {
		k.prefetching.Remove(&names)
		select {
		case <-changed: // a new view may need other objects
			complete = false
		default:
		}
		if !complete {
			k.recheck.Fire()
		}
	}
}

// Complete follows the download of what has been kept. It copies what only the binary has, which the
// game's next one may not carry, and brings the same content for the other indexes.
func (k *Keeper) Complete(ctx context.Context, v *view.View, names view.Selection, class transport.Class) error {
	err := k.Locator.CopyBaked(ctx, v, expand(v, names))
	if k.downloadForOtherIndexes(ctx, class, names) != nil {
		k.recheck.Fire()
	}
	return errors.Join(err, k.Protect())
}

// downloadInBackground keeps the current index's core and kept content local, and then downloads
// its automatic bundles. It starts after the first refresh, which may replace that index.
func (k *Keeper) downloadInBackground() {
	for parent, failures := k.Group.Context(), 0; parent.Err() == nil; {
		networkBack := k.networkBack.Next()
		ctx, cancel := workers.Until(parent, k.recheck.Next())
		switch err := k.downloadWanted(ctx); {
		case errors.Is(err, workers.ErrInterrupted) || ctx.Err() != nil:
			workers.Sleep(ctx, burstPause, nil)
		case err != nil:
			k.Log.Info("background downloads failed", "error", err)
			policy := backoff.Refused
			if failures++; errors.Is(err, transport.ErrOffline) {
				policy = backoff.Reconnect
			}
			workers.Sleep(ctx, policy.Wait(failures), networkBack)
		default:
			failures = 0
			<-ctx.Done()
		}
		cancel()
	}
}

func (k *Keeper) downloadWanted(parent context.Context) error {
	r := k.held()
	v := r.Current
	// Until a new index is saved, the old one's content is pinned, and may have the room.
	if v == nil || !r.Settled || !r.Dev && r.saved != v || r.Dev && !workers.Sleep(parent, burstPause, nil) {
		return nil
	}
	ctx, cancel := workers.Until(parent, k.listChanged.Next())
	defer cancel()
	kept := k.Kept()
	for _, names := range k.prefetching.All() {
		kept = kept.Minus(*names)
	}
	err := k.downloadRequired(ctx, v, transport.Background, kept)
	if err == nil && (r.LastGood == nil || k.preparing.Load() == 0) {
		err = k.downloadForOtherIndexes(ctx, transport.Background, kept)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if auto := automatic(v); len(auto) > 0 {
		err = errors.Join(err, k.Locator.Download(parent, transport.Background, locate.BatchOptions{}, auto, v))
	}
	return err
}

// automatic returns the members of the automatic bundles.
func automatic(v *view.View) []string {
	var auto view.Selection
	for _, b := range v.Index.Bundles() {
		if b.Auto {
			auto.Bundles = append(auto.Bundles, b.Name)
		}
	}
	return expand(v, auto)
}
