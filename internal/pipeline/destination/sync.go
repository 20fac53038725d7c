package destination

import (
	"context"

	"github.com/satchel/satchel/internal/base/parallel"
)

const (
	// Syncs that wait together share one commit of the file system's journal.
	syncWorkers = 32

	// Above this many files, syncing the whole file system is faster, although it
	// also waits for other programs' writes.
	manyFiles = 512
)

// syncAll makes files or folders on root's file system durable.
func syncAll(ctx context.Context, root string, paths []string, syncOne func(string) error) error {
	if len(paths) > manyFiles && syncFileSystem(root) == nil {
		return nil
	}
	return parallel.Each(ctx, syncWorkers, paths, func(_ context.Context, path string) error { return syncOne(path) })
}
