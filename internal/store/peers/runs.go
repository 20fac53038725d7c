//go:build !js

package peers

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/satchel/satchel/internal/store/diskfs"
)

// A run's note is a file, which is locked while the run is alive. It is empty until it is locked
// and again before it is unlocked for removal, so only a dead run's is both unlocked and not empty.

// beginTries is far more than it takes: only the first run and a race of microseconds need a second.
const beginTries = 10

// BeginRun writes the note of a run in dir. It returns what ends the run, once, or nil if it fails.
func BeginRun(dir, name string) (end func(clean bool)) {
	for range beginTries {
		lock, err := diskfs.TryLock(filepath.Join(dir, name+"."+rand.Text()))
		switch {
		case err == nil:
			lock.Touch()
			return func(clean bool) {
				if clean {
					lock.Empty()
					lock.Remove()
				}
				lock.Release()
			}
		case errors.Is(err, diskfs.ErrLocked): // TakeDeadRuns is clearing the new file away
		case !errors.Is(err, fs.ErrNotExist) || os.MkdirAll(dir, 0o777) != nil:
			return nil
		}
	}
	return nil
}

// TakeDeadRuns counts and removes the notes of dead runs.
func TakeDeadRuns(dir, name string) (dead int) {
	entries, _ := os.ReadDir(dir) // without the folder, there are none
	for _, e := range entries {
		if id, ok := strings.CutPrefix(e.Name(), name+"."); ok && IsID(id) {
			lock, _ := diskfs.TryLock(filepath.Join(dir, e.Name())) // nil if the run is alive
			if lock.Empty() {
				dead++
			}
			lock.Remove()
		}
	}
	return dead
}
