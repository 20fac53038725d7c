// Package workdir gives a command a private folder for what it works out from a source folder.
package workdir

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

// The files that mark such a folder.
const (
	lockFile   = "lock"
	sourceFile = "source" // holds the path of the source folder
)

// A Dir is a folder that one process has to itself, until it calls Release.
type Dir struct {
	Path    string
	Release func()
}

// Claim takes the source folder's place in the user's cache, so that the next run of the verb
// need not hash and generate everything again. If it cannot, it takes a temporary folder.
func Claim(verb, source string) (Dir, error) {
	if s, err := claimCached(verb, source); err == nil {
		return s, nil
	}
	folder, err := os.MkdirTemp("", "satchel-"+verb+"-")
	if err != nil {
		return Dir{}, fmt.Errorf("make a folder for the command's own files: %w", err)
	}
	return Dir{folder, func() { _ = os.RemoveAll(folder) }}, nil
}

func claimCached(verb, source string) (Dir, error) {
	cache, cacheErr := os.UserCacheDir()
	source, absErr := filepath.Abs(source)
	_, statErr := os.Stat(source)
	if err := errors.Join(cacheErr, absErr, statErr); err != nil {
		return Dir{}, err
	}
	if rel, err := filepath.Rel(source, cache); err == nil && filepath.IsLocal(rel) {
		return Dir{}, errors.New("the cache is in the source folder")
	}
	parent := filepath.Join(cache, "satchel-"+verb, "v1")
	removeOrphans(parent)
	folder := filepath.Join(parent, release.Sum([]byte(source)).String()[:16])
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return Dir{}, err
	}
	lock := flock.New(filepath.Join(folder, lockFile))
	if locked, err := lock.TryLock(); !locked {
		return Dir{}, cmp.Or(err, errors.New("another process is using the folder"))
	}
	if err := os.WriteFile(filepath.Join(folder, sourceFile), []byte(source), 0o600); err != nil {
		return Dir{}, errors.Join(err, lock.Unlock())
	}
	return Dir{folder, func() { _ = lock.Unlock() }}, nil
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
