//go:build !js

package cache

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"

	"github.com/satchel/satchel/internal/store/blocksum"
	"github.com/satchel/satchel/internal/store/catalog"
	"github.com/satchel/satchel/internal/store/diskfs"
)

// A diskDraft stays in memory while it may end up inline, and writes through to
// files otherwise.
type diskDraft struct {
	store    *disk
	key      Key
	fileKey  Key          // names the files: key, unless another process is writing under that
	lock     *diskfs.Lock // on key, from the first use of files
	expected int64
	note     string
	data     []byte      // the content, unless there are files
	files    *draftFiles // nil while in memory
	onDisk   bool        // files may exist
	ended    bool
}

var errDraftDeleted = fmt.Errorf("%w: %w: the cache's files were deleted during the download", ErrMissing, ErrCorrupt)

// draftError is storageError for a draft, whose files a cleaner may delete at any step.
func draftError(err error) error {
	if errors.Is(err, os.ErrNotExist) {
		return errDraftDeleted
	}
	return storageError(err)
}

func randomKey() (key Key) {
	_, _ = rand.Read(key[:]) // never fails
	return key
}

func (d *diskDraft) name() string { return d.store.file(draftsName, d.fileKey) }
func (d *diskDraft) Note() string { return d.note }

func (d *diskDraft) Size() int64 {
	if d.files != nil {
		return d.files.size()
	}
	return int64(len(d.data))
}

func (d *diskDraft) usable() error {
	if d.ended || d.store.closed.Load() {
		return ErrClosed
	}
	return nil
}

// lockFiles keeps other processes from the draft's files. If one of them has those, the
// draft starts afresh under a key of its own, and cannot be resumed.
func (d *diskDraft) lockFiles() (err error) {
	if d.lock != nil {
		return nil
	}
	d.lock, err = d.store.lockDraft(d.key)
	for errors.Is(err, diskfs.ErrLocked) { // even a new lock is taken if a sweep for dead ones meets it first
		d.fileKey, d.onDisk = randomKey(), false
		d.lock, err = d.store.lockDraft(d.fileKey)
	}
	return err
}

func (d *diskDraft) resume() (err error) {
	if err := d.lockFiles(); err != nil || !d.onDisk {
		return err
	}
	d.files, err = resumeDraftFiles(d.store.fs, d.name())
	if err == nil && d.files.size() > 0 {
		d.note = d.files.sums.Header().Note
		return nil
	}
	if err == nil || isFileDamage(err) {
		return d.removeFiles()
	}
	return err
}

// spill moves the content to files.
func (d *diskDraft) spill() error {
	if err := cmp.Or(d.store.makeDir(draftsName), d.lockFiles()); err != nil {
		return err
	}
	err := d.store.withDrafts(func(set *draftSet) error {
		set.stored[d.fileKey], d.onDisk = true, true
		return nil
	})
	if err == nil {
		d.files, err = createDraftFiles(d.store.fs, d.name(), d.note)
	}
	if err == nil {
		err = d.files.write(d.data)
	}
	if err != nil {
		_ = d.removeFiles()
		return err
	}
	d.data = nil
	return nil
}

func (d *diskDraft) removeFiles() error {
	d.files.close()
	d.files = nil
	if !d.onDisk || d.store.closed.Load() { // the folder may be another process's by now
		return nil
	}
	err := d.store.removePair(d.name())
	d.onDisk = err != nil
	return err
}

func (d *diskDraft) Write(p []byte) (int, error) {
	if err := d.usable(); err != nil || len(p) == 0 {
		return 0, err
	}
	if d.files == nil && d.expected <= inlineLimit && len(d.data)+len(p) <= inlineLimit {
		if d.data == nil && d.expected > 0 {
			d.data = make([]byte, 0, d.expected)
		}
		d.data = append(d.data, p...)
		return len(p), nil
	}
	var err error
	if d.files == nil {
		err = d.spill()
	}
	if err == nil {
		err = d.files.write(p)
	}
	if err != nil {
		return 0, draftError(err)
	}
	return len(p), nil
}

func (d *diskDraft) ReadAt(p []byte, off int64) (int, error) {
	if err := d.usable(); err != nil {
		return 0, err
	}
	if d.files == nil {
		return readBytesAt(d.data, p, off)
	}
	return d.files.readAt(p, off)
}

func (d *diskDraft) Reset(note string) error {
	if err := d.usable(); err != nil {
		return err
	}
	if len(note) > blocksum.MaxNote {
		return fmt.Errorf("a draft's note has %d bytes; the limit is %d", len(note), blocksum.MaxNote)
	}
	d.data, d.note = d.data[:0], note
	return storageError(d.removeFiles())
}

func (d *diskDraft) Commit(want Digest) (Digest, error) {
	if d.ended {
		return Digest{}, ErrClosed
	}
	got, err := d.commit(want)
	if err == nil {
		d.end()
		return got, nil
	}
	err = draftError(err)
	if errors.Is(err, ErrCorrupt) {
		_ = d.Discard()
	} else {
		d.end() // what is in files stays, for another attempt
	}
	return Digest{}, err
}

func (d *diskDraft) commit(want Digest) (got Digest, err error) {
	if err := d.usable(); err != nil {
		return got, err
	}
	if d.Size() > inlineLimit {
		return d.commitFiles(want)
	}
	data := d.data
	if d.files != nil {
		data = make([]byte, d.Size())
		if _, err := d.files.readAt(data, 0); err != nil {
			return got, err
		}
	}
	got = sha256.Sum256(data)
	if err := checkDigest(got, want); err != nil {
		return got, err
	}
	if err := d.store.catalog.Put(catalog.Objects, string(got[:]), int64(len(data)), data); err != nil {
		return got, err
	}
	_ = d.removeFiles() // if they stay, they are listed and can be deleted
	return got, nil
}

func (d *diskDraft) commitFiles(want Digest) (Digest, error) {
	f := d.files
	got := f.hash.sum()
	if err := cmp.Or(f.damage, checkDigest(got, want)); err != nil {
		return got, err
	}
	if !diskfs.Names(d.name(), f.content) || !diskfs.Names(d.name()+sumSuffix, f.sidecar) {
		return got, errDraftDeleted
	}
	if err := f.finish(got); err != nil {
		// After a failed sync, the system may show bytes that the disk does not hold.
		_ = d.removeFiles()
		return got, err
	}
	f.close() // Windows cannot rename an open file
	if err := d.store.files.install(d.name(), got, f.size()); err != nil {
		return got, err
	}
	d.onDisk = false
	return got, nil
}

func (d *diskDraft) Discard() error {
	if d.ended {
		return nil
	}
	defer d.end()
	return storageError(d.removeFiles())
}

func (d *diskDraft) Close() error {
	if d.ended {
		return nil
	}
	if d.Size() == 0 || d.fileKey != d.key {
		return d.Discard()
	}
	defer d.end()
	if d.files != nil {
		return nil
	}
	if err := d.usable(); err != nil {
		return err
	}
	return draftError(d.spill())
}

// end frees the key for another writer.
func (d *diskDraft) end() {
	d.ended = true
	d.files.close()
	d.lock.Remove()
	set := &d.store.drafts
	set.mu.Lock()
	defer set.mu.Unlock()
	delete(set.writing, d.key)
	if d.onDisk {
		set.unsynced[d.fileKey] = true
	} else {
		delete(set.stored, d.fileKey)
		delete(set.unsynced, d.fileKey)
	}
}
