package devcmd

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/satchel/satchel/internal/format/release"
)

// The files that mark a state folder.
const (
	lockFile   = "lock"
	sourceFile = "source" // holds the path of the source folder
)

// A state is a folder that one server has to itself.
type state struct {
	folder  string
	release func()
}

// claimState takes the source folder's place in the user's cache, so that the next run
// need not hash and generate everything again. If it cannot, it takes a temporary folder.
func claimState(source string) (state, error) {
	if s, err := claimCached(source); err == nil {
		return s, nil
	}
	folder, err := os.MkdirTemp("", "satchel-dev-")
	if err != nil {
		return state{}, fmt.Errorf("make a folder for the server's own files: %w", err)
	}
	return state{folder, func() { _ = os.RemoveAll(folder) }}, nil
}

func claimCached(source string) (state, error) {
	cache, cacheErr := os.UserCacheDir()
	source, absErr := filepath.Abs(source)
	_, statErr := os.Stat(source)
	if err := errors.Join(cacheErr, absErr, statErr); err != nil {
		return state{}, err
	}
	if rel, err := filepath.Rel(source, cache); err == nil && filepath.IsLocal(rel) {
		return state{}, errors.New("the cache is in the source folder")
	}
	parent := filepath.Join(cache, "satchel-dev", "v1")
	removeOrphans(parent)
	folder := filepath.Join(parent, release.Sum([]byte(source)).String()[:16])
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return state{}, err
	}
	lock := flock.New(filepath.Join(folder, lockFile))
	if locked, err := lock.TryLock(); !locked {
		return state{}, cmp.Or(err, errors.New("another server is using the folder"))
	}
	if err := os.WriteFile(filepath.Join(folder, sourceFile), []byte(source), 0o600); err != nil {
		return state{}, errors.Join(err, lock.Unlock())
	}
	return state{folder, func() { _ = lock.Unlock() }}, nil
}

// removeOrphans deletes the state of source folders that no longer exist.
func removeOrphans(parent string) {
	entries, _ := os.ReadDir(parent) // there is none before the first run
	for _, e := range entries {
		folder := filepath.Join(parent, e.Name())
		source, err := os.ReadFile(filepath.Join(folder, sourceFile))
		if _, statErr := os.Stat(string(source)); err != nil || !errors.Is(statErr, fs.ErrNotExist) {
			continue
		}
		lock := flock.New(filepath.Join(folder, lockFile))
		if locked, _ := lock.TryLock(); locked {
			_ = lock.Unlock()        // Windows cannot delete an open file
			_ = os.RemoveAll(folder) // the next run tries again
		}
	}
}
