// Package gameloop calls a loader's Update in tests, as a game does once a frame.
package gameloop

import (
	"sync"
	"testing"
	"time"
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
	done := make(chan struct{})
	var loop sync.WaitGroup
	loop.Go(func() {
		for frames := time.Tick(frame); ; {
			select {
			case <-frames:
				l.Update(2 * frame)
			case <-done:
				return
			}
		}
	})
	return func() { close(done); loop.Wait() }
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
