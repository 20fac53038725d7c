//go:build !js

package cache_test

import (
	"testing"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/cache/cachetest"
)

func TestDiskConforms(t *testing.T) {
	cachetest.Run(t, cachetest.Config{Persistent: true, PersistentRuns: true, New: func(t *testing.T) func() (cache.Store, error) {
		dir := t.TempDir()
		return func() (cache.Store, error) { return cache.Open(dir) }
	}})
}
