//go:build !js

package realfiles

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/satchel/satchel/internal/store/diskfs"
)

// Size returns the bytes of all the copies.
func (a *Area) Size() (size int64) {
	for _, dir := range a.folders() {
		withTree(dir, func(t *tree) {
			for _, s := range t.ledger {
				size += s.Size
			}
		})
	}
	return size
}

// Footprint returns the bytes of some concepts' copies, and those that Remove would free.
func (a *Area) Footprint(ctx context.Context, concepts []string) (size, freed int64) {
	a.eachTree(ctx, func(t *tree, unused bool) {
		for _, concept := range concepts {
			if size += t.ledger[concept].Size; unused {
				freed += t.ledger[concept].Size
			}
			delete(t.ledger, concept) // it may be listed twice
		}
	})
	return size, freed
}

// Remove deletes some concepts' copies from the folders that nobody is using, and returns the bytes freed.
func (a *Area) Remove(ctx context.Context, concepts []string) (freed int64) {
	a.eachTree(ctx, func(t *tree, unused bool) {
		before := len(t.ledger)
		for _, concept := range concepts {
			if s, listed := t.ledger[concept]; listed && unused && t.remove(concept) == nil {
				freed += s.Size
				delete(t.ledger, concept)
			}
		}
		if len(t.ledger) < before {
			_ = t.saveLedger() // a file that is listed and missing is written again
		}
	})
	return freed
}

// eachTree visits the folders. An unused one stays so during its visit, for which [Area.Folder] waits.
func (a *Area) eachTree(ctx context.Context, visit func(t *tree, unused bool)) {
	for _, dir := range a.folders() {
		stem, _, _ := strings.Cut(filepath.Base(dir), "-")
		turn, err := awaitTurn(ctx, filepath.Join(a.dir, stem))
		if err != nil {
			return
		}
		lock, lockErr := diskfs.TryLock(dir + lockSuffix)
		withTree(dir, func(t *tree) { visit(t, lockErr == nil) })
		lock.Release()
		turn.Remove()
	}
}

// folders lists those that [Area.Folder] has made.
func (a *Area) folders() (dirs []string) {
	entries, _ := os.ReadDir(a.dir) // there may be no such folder
	for _, e := range entries {
		if e.IsDir() && !strings.HasPrefix(e.Name(), scratchPrefix) {
			dirs = append(dirs, filepath.Join(a.dir, e.Name()))
		}
	}
	return dirs
}

// withTree passes over a folder that cannot be read, or has just been swept away.
func withTree(dir string, use func(*tree)) {
	if t, err := readTree(dir); err == nil {
		use(t)
		_ = t.root.Close() // only names were used
	}
}
