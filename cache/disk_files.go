//go:build !js

package cache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"
	"syscall"

	"github.com/satchel/satchel/internal/base/pace"
	"github.com/satchel/satchel/internal/store/blocksum"
	"github.com/satchel/satchel/internal/store/catalog"
	"github.com/satchel/satchel/internal/store/diskfs"
)

// objectFiles keeps the files of large objects and their rows in the catalogue
// in agreement.
//
// Another process sees a new row only from its commit, and might remove the file before that.
// So a file is marked as in use from before it gets its row until the row is committed.
type objectFiles struct {
	folder  *folder
	catalog *catalog.Catalog

	// mu guards the fields below, and is held while a file or its row changes. It is
	// taken before the catalogue's locks, and those before the folder's.
	mu      sync.Mutex
	closed  bool
	readers map[Digest]int
	deleted map[Digest]deletion // files that have no row, and go when they have no reader
}

// A deletion says why a file is to go.
type deletion int

const (
	rowPending deletion = iota // its object was deleted, but that has not been committed
	rowGone
	fileDamaged
)

func newObjectFiles(f *folder, c *catalog.Catalog) *objectFiles {
	return &objectFiles{folder: f, catalog: c, readers: map[Digest]int{}, deleted: map[Digest]deletion{}}
}

func (f *objectFiles) name(d Digest) string { return f.folder.file(objectsName, d) }

// install makes an object of a finished draft whose files have been synced.
func (f *objectFiles) install(draft string, d Digest, size int64) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return ErrClosed
	}
	if err := cmp.Or(f.folder.makeDir(objectsName), f.folder.markUnsaved()); err != nil {
		return err
	}
	defer f.catalog.AfterCommit(f.folder.peers.Hold([][32]byte{d}))
	// The content goes first: without its sidecar it can still be adopted.
	name := f.name(d)
	err := f.folder.fs.Rename(draft, name)
	if err == nil {
		if err = f.folder.fs.Rename(draft+sumSuffix, name+sumSuffix); err != nil && f.intact(d) {
			err = f.folder.removePair(draft) // another process's sidecar is open, and as good
		} else if err != nil {
			f.folder.unlisted.Add(1)
		}
	} else if _, statErr := os.Stat(name); statErr == nil && !errors.Is(err, fs.ErrNotExist) {
		err = f.overwriteDamaged(draft, d)
	}
	f.folder.noteMoved()
	if err != nil {
		return err
	}
	delete(f.deleted, d)
	return f.catalog.Link(catalog.Objects, string(d[:]), size)
}

// overwriteDamaged is for Windows, which cannot replace an open file but can write to it. If
// that is interrupted, the files are merely still damaged.
func (f *objectFiles) overwriteDamaged(draft string, d Digest) error {
	if !f.intact(d) {
		for _, suffix := range []string{"", sumSuffix} {
			if err := diskfs.Overwrite(f.folder.fs, draft+suffix, f.name(d)+suffix); err != nil {
				return err
			}
		}
	}
	return f.folder.removePair(draft)
}

func (f *objectFiles) intact(d Digest) bool {
	o, err := f.openPair(d)
	if err != nil {
		return false
	}
	defer o.closeFiles()
	return o.readAll(nil, o.reader) == nil
}

func (f *objectFiles) open(d Digest) (Object, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if _, err := f.catalog.Stat(catalog.Objects, d[:]); err != nil { // deleted just now?
		return nil, lookupError(err, missingObject(d))
	}
	o, err := f.openOrRehash(d)
	if isFileDamage(err) {
		return nil, f.dropLocked(d, err)
	} else if err != nil {
		return nil, fmt.Errorf("opening object %s: %w", d, storageError(err))
	}
	f.readers[d]++
	return o, nil
}

// isFileDamage tells a bad file from a passing problem, like too many open files.
func isFileDamage(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOTDIR) ||
		errors.Is(err, blocksum.ErrDamaged)
}

// openPair opens an object's content and sidecar, and checks that they belong together.
func (f *objectFiles) openPair(d Digest) (_ *fileObject, err error) {
	o := &fileObject{files: f, digest: d, name: f.name(d)}
	defer func() {
		if err != nil {
			o.closeFiles()
		}
	}()
	if o.content, err = f.folder.fs.OpenFile(o.name, os.O_RDONLY); err != nil {
		return nil, err
	}
	if o.sidecar, err = f.folder.fs.OpenFile(o.name+sumSuffix, os.O_RDONLY); err != nil {
		return nil, err
	}
	h, err := blocksum.ReadHeader(o.sidecar)
	if err != nil {
		return nil, err
	}
	info, err := o.content.Stat()
	if err != nil {
		return nil, err
	}
	if h.Digest != d || h.Size != info.Size() {
		return nil, fmt.Errorf("%w: the file has the wrong size or sidecar", blocksum.ErrDamaged)
	}
	o.size, o.reader = h.Size, blocksum.NewReader(o.content, o.sidecar, h)
	return o, nil
}

// openOrRehash replaces a lost sidecar, which is cheaper than a download.
func (f *objectFiles) openOrRehash(d Digest) (*fileObject, error) {
	o, err := f.openPair(d)
	if !isFileDamage(err) {
		return o, err
	}
	if err := f.rehash(d); err != nil {
		return nil, err
	}
	if _, err := f.catalog.Stat(catalog.Objects, d[:]); err == nil {
		f.folder.noteRepair(fmt.Sprintf("the checksums of object %s had to be made anew", d))
	}
	return f.openPair(d)
}

// rehash makes a new sidecar, if the content has the digest d.
func (f *objectFiles) rehash(d Digest) error {
	content, err := f.folder.fs.OpenFile(f.name(d), os.O_RDONLY)
	if err != nil {
		return err
	}
	defer content.Close()
	// Another process may be about to put a good sidecar in place, and a third to read it. So
	// the new one takes the name only when it is whole. After a crash it is swept up as a
	// sidecar without content.
	temp := f.folder.file(objectsName, randomKey()) + sumSuffix
	sidecar, err := f.folder.fs.OpenFile(temp, os.O_RDWR|os.O_CREATE)
	if err != nil {
		return fmt.Errorf("%w, and no new sidecar: %w", blocksum.ErrDamaged, err)
	}
	if err = cmp.Or(writeSums(sidecar, content, d), sidecar.Close()); err == nil {
		err = f.folder.fs.Rename(temp, f.name(d)+sumSuffix)
		f.folder.noteMoved()
	}
	if err != nil {
		_ = f.folder.fs.Remove(temp)
	}
	return err
}

func writeSums(sidecar, content diskfs.File, d Digest) error {
	sums, err := blocksum.NewWriter(sidecar, "")
	if err != nil {
		return err
	}
	all := io.NewSectionReader(content, 0, 1<<62)
	got, err := hashAll(context.Background(), io.TeeReader(all, sums), make([]byte, pace.Slice))
	if diskfs.IsFull(err) {
		return err
	} else if err != nil || got != d || sums.Header().Size <= inlineLimit {
		return fmt.Errorf("%w: the file does not have its digest", blocksum.ErrDamaged)
	}
	return cmp.Or(sums.Finish(d), sidecar.Sync())
}

// checkPresent drops an object whose file is gone, as phones do to save room.
func (f *objectFiles) checkPresent(d Digest, size int64) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if info, err := os.Stat(f.name(d)); !errors.Is(err, fs.ErrNotExist) && (err != nil || info.Size() == size) {
		return nil
	}
	if _, err := f.catalog.Stat(catalog.Objects, d[:]); err != nil {
		return lookupError(err, missingObject(d))
	}
	return f.dropLocked(d, errors.New("its file is gone or has the wrong size"))
}

// drop forgets the object in which o met damage, unless it has been replaced.
func (f *objectFiles) drop(o *fileObject, cause error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if _, err := os.Stat(o.name); f.closed || err == nil && !diskfs.Names(o.name, o.content) {
		return damaged(missingObject(o.digest), cause)
	}
	return f.dropLocked(o.digest, cause)
}

func (f *objectFiles) dropLocked(d Digest, cause error) error {
	if f.catalog.Delete(catalog.Objects, string(d[:])) == nil {
		f.folder.losses.Add(1)
		f.deleted[d] = fileDamaged
		f.removeDeleted()
	}
	return damaged(missingObject(d), cause)
}

// delete commits the rows' removal before it removes the files. Otherwise a crash
// could undo an earlier write, say of the index that replaces these objects, and
// yet leave them deleted.
func (f *objectFiles) delete(digests []Digest) error {
	if len(digests) == 0 {
		return nil
	}
	marks := make([][32]byte, len(digests))
	for i, d := range digests {
		marks[i] = removalMark(d)
	}
	defer f.folder.peers.Hold(marks)()

	f.mu.Lock()
	for _, d := range digests {
		if err := f.catalog.Delete(catalog.Objects, string(d[:]), d); err != nil {
			f.mu.Unlock()
			return err
		}
		f.deleted[d] = rowPending
	}
	_ = f.folder.markUnsaved()
	f.mu.Unlock()

	_ = f.catalog.Sync() // on a full disk, making room comes first

	f.mu.Lock()
	defer f.mu.Unlock()
	for _, d := range digests {
		if state, still := f.deleted[d]; still && state == rowPending {
			f.deleted[d] = rowGone
		}
	}
	f.removeDeleted()
	return nil
}

// removalMark stands for an object's file while a process is deleting it. Others would
// otherwise take a file that has just lost its row for one that a crash has left without.
func removalMark(d Digest) [32]byte {
	for i := range d {
		d[i] = ^d[i]
	}
	return d
}

// removeDeleted removes the files of deleted objects, except those that another process
// has stored again or has begun to use. One that Windows refuses stays listed.
func (f *objectFiles) removeDeleted() {
	usedByOthers := sync.OnceValue(f.folder.UsedByOthers)
	for d, state := range f.deleted {
		if state == rowPending || f.closed {
			continue
		}
		used := usedByOthers()(d) // first, since a mark ends when its row appears
		_, noRow := f.catalog.Stat(catalog.Objects, d[:])
		switch {
		case noRow == nil:
			delete(f.deleted, d)
		case used && (state == rowGone || f.readers[d] == 0 && f.rehash(d) == nil):
			delete(f.deleted, d)
			f.folder.unlisted.Add(1) // which gives it a row again
		case f.readers[d] == 0 && f.folder.removePair(f.name(d)) == nil:
			delete(f.deleted, d)
			f.folder.noteMoved()
		default:
			_ = f.folder.markUnsaved()
		}
	}
}

func (f *objectFiles) release(d Digest) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.readers[d]--
	if f.readers[d] == 0 {
		delete(f.readers, d)
		if f.deleted[d] != rowPending {
			f.removeDeleted()
		}
	}
}

// close closes the catalogue, and reports whether every deleted file is gone.
func (f *objectFiles) close() (removed bool, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	clear(f.readers)
	f.removeDeleted()
	f.closed = true
	return len(f.deleted) == 0, f.catalog.Close()
}
