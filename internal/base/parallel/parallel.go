// Package parallel runs one function over many items on a few goroutines.
package parallel

import (
	"context"
	"runtime"
	"sync/atomic"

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
