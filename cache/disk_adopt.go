//go:build !js

package cache

import "github.com/satchel/satchel/internal/store/catalog"

// adopt gives a row to each good file that has none, after a crash or a rebuild.
func (f *objectFiles) adopt() {
	if f.folder.unlisted.Load() == 0 {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	// A lookup here can itself meet damage, which takes one more pass.
	for range 2 {
		reasons := f.folder.unlisted.Load()
		if reasons == 0 || f.closed {
			return
		}
		unlisted, err := f.withoutRows()
		if err != nil {
			return
		}
		f.adoptEach(unlisted)
		f.removeDeleted()
		f.folder.unlisted.CompareAndSwap(reasons, 0)
	}
}

// withoutRows lists the files that have no row, except those that this process is to remove.
func (f *objectFiles) withoutRows() (unlisted [][32]byte, _ error) {
	ids, err := f.folder.ids(objectsName)
	for d := range ids {
		if _, deleted := f.deleted[d]; deleted {
			continue
		}
		if _, err := f.catalog.Stat(catalog.Objects, d[:]); err != nil {
			unlisted = append(unlisted, d)
		}
	}
	return unlisted, err
}

func (f *objectFiles) adoptEach(unlisted [][32]byte) {
	if len(unlisted) == 0 {
		return
	}
	defer f.catalog.AfterCommit(f.folder.peers.Hold(unlisted))
	markedByOthers := f.folder.UsedByOthers()
	for _, d := range unlisted {
		if markedByOthers(removalMark(d)) {
			continue
		}
		o, err := f.openOrRehash(d)
		if err == nil {
			o.closeFiles()
			f.folder.noteMoved() // whoever renamed it may not have synced the folder
			_ = f.catalog.Link(catalog.Objects, string(d[:]), o.size)
		} else if isFileDamage(err) {
			f.deleted[d] = fileDamaged
		}
	}
}
