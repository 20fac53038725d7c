// Package parallel runs one function on other goroutines: over many items, or again and again.
package parallel

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// Cores is the number of workers for work that the processor bounds. The cap
// bounds memory, since a worker may hold a compressor or a large image.
func Cores() int { return min(runtime.GOMAXPROCS(0), 8) }

// Each calls do for every item, and stops at the first error.
func Each[T any](ctx context.Context, workers int, items []T, do func(context.Context, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	var next atomic.Int64
	for range min(workers, len(items)) {
		group.Go(func() error {
			for i := next.Add(1) - 1; i < int64(len(items)); i = next.Add(1) - 1 {
				if err := ctx.Err(); err != nil {
					return err
				}
				if err := do(ctx, items[i]); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// Every calls do on another goroutine at each interval, until ctx ends or stop is called.
// stop ends the context of a running call, and waits for that call.
func Every(ctx context.Context, interval time.Duration, do func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var loop sync.WaitGroup
	loop.Go(func() {
		for ticks := time.Tick(interval); ; {
			select {
			case <-ticks:
				do(ctx)
			case <-ctx.Done():
				return
			}
		}
	})
	return func() { cancel(); loop.Wait() }
}
