package devcmd

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/store/diskfs"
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
	lock, err := diskfs.Acquire(filepath.Join(folder, lockFile), 0)
	if err != nil {
		return state{}, err
	}
	if err := os.WriteFile(filepath.Join(folder, sourceFile), []byte(source), 0o600); err != nil {
		lock.Release()
		return state{}, err
	}
	return state{folder, lock.Release}, nil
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
		if lock, err := diskfs.Acquire(filepath.Join(folder, lockFile), 0); err == nil {
			lock.Release()
			_ = os.RemoveAll(folder) // the next run tries again
		}
	}
}
