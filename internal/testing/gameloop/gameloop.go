// Package gameloop calls a loader's Update in tests, as a game does once a frame.
package gameloop

import (
	"context"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/base/parallel"
)

const (
	frame = time.Millisecond

	// timeout is a time that only a broken test reaches.
	timeout = time.Minute
)

// An Updater is a loader.
type Updater interface{ Update(budget time.Duration) }

// Start runs frames on another goroutine until stop is called.
func Start(l Updater) (stop func()) {
	return parallel.Every(context.Background(), frame, func(context.Context) { l.Update(2 * frame) })
}

// Until runs frames on the caller's goroutine until a condition holds.
func Until(t testing.TB, l Updater, what string, holds func() bool) {
	t.Helper()
	frames, limit := time.Tick(frame), time.After(timeout)
	for l.Update(2 * frame); !holds(); l.Update(2 * frame) {
		select {
		case <-frames:
		case <-limit:
			t.Fatalf("timed out waiting for this: %s", what)
		}
	}
}
