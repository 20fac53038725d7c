package main

import (
	"context"
	"io/fs"
	"log"
	"slices"
	"sync/atomic"
	"time"

	"github.com/satchel/satchel/loader"
)

// retryAfter is how long something that has failed rests.
const retryAfter = 3 * time.Second

// A download is a level's way to the player. It is safe for concurrent use.
type download struct {
	number  int
	ready   atomic.Bool                     // the level plays without a network
	attempt atomic.Pointer[loader.Prefetch] // the latest, or nil
	failure atomic.Pointer[error]           // of the last that has ended

	locked, bought atomic.Bool // see unlock.go
}

// keepLevels brings levels into the cache, one after another, and returns when all are there.
//
// It uses Keep, and not Prefetch, so a level that is ready stays ready: the loader gives up
// its files only once those of a new release, language or quality have arrived.
func keepLevels(ctx context.Context, l *loader.Loader, levels []*download) {
	for _, d := range levels {
		if isLocal(l, levelName(d.number)) && isLocal(l, "play") {
			d.setReady()
		}
	}
	for missing := slices.Clone(levels); ; {
		missing = slices.DeleteFunc(missing, func(d *download) bool { return d.keep(ctx, l) == nil })
		if len(missing) == 0 || !rest(ctx) {
			return
		}
	}
}

// rest waits before another attempt. It reports false if the game has ended.
func rest(ctx context.Context) bool {
	select {
	case <-time.After(retryAfter):
		return true
	case <-ctx.Done():
		return false
	}
}

// isLocal reports whether a folder's concepts can be read offline, if only in another quality.
func isLocal(l *loader.Loader, folder string) bool {
	all, _ := fs.ReadDir(l.FS(), folder) // an error gives none
	cached, _ := fs.ReadDir(l.CachedFS(), folder)
	return len(all) > 0 && len(cached) == len(all)
}

func (d *download) keep(ctx context.Context, l *loader.Loader) error {
	p := l.Keep(loader.Bundles(levelName(d.number)), loader.Background)
	d.attempt.Store(p)
	err := p.Wait(ctx)
	d.failure.Store(&err)
	if err == nil {
		d.setReady()
	}
	return err
}

func (g *game) readyLevels() (n int) {
	for _, d := range g.downloads {
		if d.ready.Load() {
			n++
		}
	}
	return n
}

func (d *download) setReady() {
	if !d.ready.Swap(true) {
		log.Printf("level %d ready", d.number)
	}
}

// progress returns how far the level has come, and why the last attempt has failed, unless another is under way.
func (d *download) progress() (fraction float64, err error) {
	if p := d.attempt.Load(); p != nil {
		if progress := p.Progress(); !progress.Done && progress.Fraction() > 0 {
			return progress.Fraction(), nil
		}
	}
	if failure := d.failure.Load(); failure != nil {
		err = *failure
	}
	return 0, err
}
