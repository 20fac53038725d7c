// Package destination reads and writes the places that hold releases: a build's output
// folder, a bucket, or a host. [WriteHead] is the one way to write a head.
package destination

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/satchel/satchel/internal/format/release"
)

// StateFolder holds what tools keep at a destination, and no client reads.
const StateFolder = ".satchel"

// What a host should tell caches. No-transform stops image optimisers.
const (
	HeadCacheControl = "no-cache, no-transform"
	FileCacheControl = "public, max-age=31536000, immutable, no-transform"
)

// ErrConflict means that a file changed between being read and being replaced.
var ErrConflict = errors.New("someone else wrote it in the meantime")

// A Reader gives a destination's files. For a missing
// file the error matches [io/fs.ErrNotExist]. It is safe for concurrent use.
type Reader interface {
	// Open reads a file. Its Size is zero if the caller does not know it.
	Open(ctx context.Context, f release.File) (io.ReadCloser, error)

	// String names the destination in messages.
	String() string
}

// A Version identifies what a file held when it was read. The empty one stands for
// a file that does not exist.
type Version string

// An Entry is one file of a listing.
type Entry struct {
	release.File
	Modified time.Time
}

// A ReadWriter can be listed and written too.
type ReadWriter interface {
	Reader

	// List returns the files in a folder and below it, in no order. For "" it
	// returns only those at the top.
	List(ctx context.Context, folder string) ([]Entry, error)

	// Put stores an immutable file, whole or not at all. The file may not appear,
	// or survive a crash, until Flush has returned.
	Put(ctx context.Context, f release.File, content io.ReaderAt) error
	Flush(ctx context.Context) error

	// Get reads a small file that may change.
	Get(ctx context.Context, path string) ([]byte, Version, error)

	// Swap durably replaces such a file if it still has the version old, and
	// otherwise returns ErrConflict.
	Swap(ctx context.Context, path string, data []byte, old Version) error

	// Delete removes a file, if it exists.
	Delete(ctx context.Context, path string) error
}

// Inventory returns every object, patch and pack at a destination, by path.
func Inventory(ctx context.Context, s ReadWriter) (map[string]Entry, error) {
	files := map[string]Entry{}
	for _, folder := range []string{"objects", "packs"} {
		entries, err := s.List(ctx, folder)
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			if release.IsFilePath(e.Path) {
				files[e.Path] = e
			}
		}
	}
	return files, nil
}
