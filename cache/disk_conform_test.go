//go:build !js

package cache_test

import (
	"testing"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/cache/cachetest"
	"github.com/satchel/satchel/internal/testing/testenv"
)

func TestDiskConforms(t *testing.T) {
	cachetest.Run(t, cachetest.Config{Persistent: true, New: func(t *testing.T) func() (cache.Store, error) {
		dir := t.TempDir()
		return func() (cache.Store, error) { return cache.Open(dir) }
	}})
}

// The disk store stands for a game's own storage, of which NewStore sees only the basic methods.
func TestStorageOfAGamesOwnConforms(t *testing.T) {
	testenv.Slow(t)
	cachetest.Run(t, cachetest.Config{Persistent: true, New: func(t *testing.T) func() (cache.Store, error) {
		dir := t.TempDir()
		return func() (cache.Store, error) {
			storage, err := cache.Open(dir)
			return cache.NewStore(storage), err
		}
	}})
}
