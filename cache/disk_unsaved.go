//go:build !js

package cache

import (
	"cmp"
	"os"
	"path/filepath"

	"github.com/satchel/satchel/internal/store/peers"
)

// A process leaves a marker before it changes objects/, and removes it at a clean Close.
// The marker of a dead process says that objects/ may be ahead of the catalogue.

// Markers have a folder of their own, since the top one is listed at every commit.
func (f *folder) markerPath(id string) string { return filepath.Join(f.root, writersName, id) }

// markUnsaved makes this process's marker durable.
func (f *folder) markUnsaved() error {
	if err := cmp.Or(f.peers.Join(), f.makeDir(writersName)); err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.restore(); err != nil || f.marked {
		return err
	}
	file, err := f.fs.OpenFile(f.markerPath(f.peers.ID()), os.O_WRONLY|os.O_CREATE)
	if err != nil {
		return err
	}
	err = cmp.Or(file.Close(), f.fs.SyncDir(f.path(writersName)))
	f.marked = err == nil
	return err
}

// findCrashes looks for markers of dead processes that it has not seen yet.
func (f *folder) findCrashes() {
	if _, err := os.Lstat(f.path(unsavedName)); err == nil { // the marker in a cache of the first release
		f.noteCrash(f.path(unsavedName))
	}
	entries, _ := os.ReadDir(f.path(writersName)) // without the folder, there are none
	for _, e := range entries {
		if id := e.Name(); peers.IsID(id) && !f.peers.IsAlive(id) {
			f.noteCrash(f.markerPath(id))
		}
	}
}

func (f *folder) noteCrash(marker string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.crashes[marker] {
		f.crashes[marker] = true
		f.unlisted.Add(1)
	}
}

// removeMarkers says that catalogue and files agree. It needs mu. A marker that stays
// only makes the next run do needless work.
func (f *folder) removeMarkers() {
	for marker := range f.crashes {
		_ = f.fs.Remove(marker)
	}
	if f.marked {
		_ = f.fs.Remove(f.markerPath(f.peers.ID()))
	}
}
