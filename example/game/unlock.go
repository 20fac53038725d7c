package main

import (
	_ "embed"
	"errors"
	"log"

	"github.com/satchel/satchel/loader"
)

// storeKey stands in for a store, which would send the key once the player has paid. Do not
// copy this part: a key in the program is a key that everyone has.
//
//go:embed origin/level4.key
var storeKey string

// buy gets the last level's key, and saves it, since every run must unlock the level again.
func (g *game) buy() {
	g.choose(settings{Key: storeKey})
	g.unlock(storeKey)
}

// unlock opens the last level in the background. After that it is a level like any other.
func (g *game) unlock(key string) {
	d := g.downloads[levelCount-1]
	if key == "" || d.bought.Swap(true) {
		return
	}
	go func() {
		for {
			switch err := g.loader.Unlock(g.ctx, key); {
			case err == nil:
				d.locked.Store(false)
				keepLevels(g.ctx, g.loader, []*download{d})
				return
			case errors.Is(err, loader.ErrWrongKey):
				d.bought.Store(false)
				log.Print(err)
				return
			default:
				if d.failure.Store(&err); !rest(g.ctx) {
					return
				}
			}
		}
	}()
}

// lastLevel returns the number of the last level that the player has.
func (g *game) lastLevel() int {
	if g.downloads[levelCount-1].locked.Load() {
		return levelCount - 1
	}
	return levelCount
}
