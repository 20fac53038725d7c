//go:build !js

package realfiles

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/satchel/satchel/internal/store/diskfs"
)

// Size returns the bytes of all the copies.
func (a *Area) Size() (size int64) {
	a.eachTree(func(t *tree, _ bool) {
		for _, s := range t.ledger {
			size += s.Size
		}
	})
	return size
}

// Footprint returns the bytes of some concepts' copies, and those that Remove would free.
func (a *Area) Footprint(concepts []string) (size, freed int64) {
	a.eachTree(func(t *tree, unused bool) {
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
func (a *Area) Remove(concepts []string) (freed int64) {
	a.eachTree(func(t *tree, unused bool) {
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

// eachTree visits the folders that can be read. An unused one stays so during its visit.
func (a *Area) eachTree(visit func(t *tree, unused bool)) {
	entries, _ := os.ReadDir(a.dir) // there may be no such folder
	for _, e := range entries {
		if dir := filepath.Join(a.dir, e.Name()); e.IsDir() && !strings.HasPrefix(e.Name(), scratchPrefix) {
			lock, lockErr := diskfs.TryLock(dir + lockSuffix)
			if t, err := openTree(dir); err == nil {
				visit(t, lockErr == nil)
				_ = t.root.Close() // only names were used
			}
			lock.Release()
		}
	}
}
