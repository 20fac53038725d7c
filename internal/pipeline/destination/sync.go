package destination

import (
	"context"
	"errors"
	"os"
	"runtime"
	"syscall"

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

func syncFile(path string) error { return openAndSync(path, os.O_RDWR) }

func syncFolder(path string) error {
	if runtime.GOOS == "windows" {
		return nil // it cannot sync a folder, and NTFS journals renames in order
	}
	err := openAndSync(path, os.O_RDONLY)
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil // nor can some network file systems
	}
	return err
}

func openAndSync(path string, flag int) error {
	f, err := os.OpenFile(path, flag, 0)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
