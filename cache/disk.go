//go:build !js

package cache

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/satchel/satchel/internal/store/catalog"
	"github.com/satchel/satchel/internal/store/diskfs"
	"github.com/satchel/satchel/internal/store/lease"
)

// inlineLimit is the size of the largest object kept in the catalogue. Above it,
// a file of its own is quicker to write and as quick to read.
const inlineLimit = 64 << 10

// disk is the persistent store. docs/reference/cache.md has its format and write order.
type disk struct {
	*folder
	identity uint64
	runs     liveRuns
	catalog  *catalog.Catalog
	files    *objectFiles
	drafts   draftSet
	leaseTable
	overlay *overlay // what Open returns if the folder cannot be written
	refs    int
	closed  atomic.Bool

	findCrashesOnce sync.Once // not at Open, since a warm start has no need of it

	export       exporter
	sweepExports sync.Once
}

// openDisk only reads the folder if refusal, the reason for that, is not nil. Then nothing but a
// newer format makes it fail.
func openDisk(root string, fsys diskfs.FS, refusal error) (*disk, error) {
	if refusal != nil {
		fsys = diskfs.ReadOnly{}
	}
	s := &disk{folder: newFolder(root, fsys), identity: newIdentity()}
	s.refusal = refusal
	// Before anything else, so as not even to create the lock in a newer cache.
	used, err := s.checkFormat()
	if refusal == nil && err == nil {
		err = s.enter(used)
	}
	if errors.Is(err, ErrNewerFormat) || err != nil && refusal == nil {
		s.release(false)
		return nil, err
	}
	if !used {
		s.unlisted.Add(1)
	}
	badFormat := used && !s.formatOK
	if s.catalog, err = catalog.Open(fsys, root, s.folder, catalog.Options{Expected: used, ReadOnly: refusal != nil}); err != nil {
		s.release(false)
		return nil, err
	}
	s.table = lease.NewTable(diskLocker{s.folder, s.catalog})
	if badFormat {
		s.noteRepair("the format file was damaged")
	}
	if badFormat || !used && s.catalog.Exists() {
		_ = s.writeFormat() // a read-only cache serves without
	}
	s.files = newObjectFiles(s.folder, s.catalog)
	s.export = s.exportInline
	return s, nil
}

// storageError gives an error from below the name that callers test for.
func storageError(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, catalog.ErrClosed):
		return ErrClosed
	case diskfs.IsFull(err) && !errors.Is(err, ErrDiskFull):
		return fmt.Errorf("%w: %w", ErrDiskFull, err)
	}
	return err
}

// lookupError is storageError for a lookup, where missing is the error for a miss.
func lookupError(err, missing error) error {
	switch {
	case errors.Is(err, catalog.ErrAbsent):
		return missing
	case errors.Is(err, catalog.ErrLost):
		return damaged(missing, err)
	}
	return storageError(err)
}

// damaged returns an error that matches both ErrMissing and ErrCorrupt.
func damaged(missing, cause error) error {
	return fmt.Errorf("%w: %w: %s", missing, ErrCorrupt, cause.Error())
}

// find looks an object up, and on a miss looks for files that the catalogue lacks.
func (s *disk) find(d Digest, part catalog.Part) (catalog.Item, error) {
	unlisted := s.unlisted.Load() != 0
	item, err := s.catalog.Get(catalog.Objects, d[:], part)
	if err != nil {
		s.findCrashesOnce.Do(s.findCrashes)
	}
	if err != nil && (unlisted || s.unlisted.Load() != 0) && !s.closed.Load() {
		s.files.adopt()
		if item, again := s.catalog.Get(catalog.Objects, d[:], part); again == nil {
			return item, nil
		}
	}
	if err != nil {
		return item, lookupError(err, missingObject(d))
	}
	return item, nil
}

// read returns the content of an object in the catalogue, or else opens its file.
func (s *disk) read(d Digest) ([]byte, Object, error) {
	item, err := s.find(d, catalog.WithData)
	var file Object
	if err == nil && item.Size > inlineLimit {
		file, err = s.files.open(d)
	}
	if err == nil {
		s.catalog.Use(d)
	}
	return item.Data, file, err
}

func (s *disk) Open(d Digest) (Object, error) {
	data, file, err := s.read(d)
	if err != nil || file != nil {
		return file, err
	}
	return &bytesObject{size: int64(len(data)), data: data, export: s.export}, nil
}

func (s *disk) ReadAll(d Digest) ([]byte, error) {
	data, file, err := s.read(d)
	if err != nil || file == nil {
		return data, err
	}
	defer file.Close()
	return file.Bytes()
}

// exportInline prefers the cache's folder, since Android has no temporary one.
func (s *disk) exportInline(data []byte) (string, func(), error) {
	dir := s.path(exportsName)
	if !s.closed.Load() && s.makeDir(exportsName) == nil && s.peers.Join() == nil {
		s.sweepExports.Do(func() {
			entries, _ := os.ReadDir(dir)
			for _, e := range entries {
				rest, ours := strings.CutPrefix(e.Name(), exportPrefix)
				if id, _, _ := strings.Cut(rest, "-"); ours && !s.peers.IsAlive(id) {
					_ = s.fs.Remove(filepath.Join(dir, e.Name()))
				}
			}
		})
		if name, release, err := exportFile(dir, exportPrefix+s.peers.ID()+"-", data); err == nil {
			return name, release, nil
		}
	}
	name, release, err := exportTemporary(data)
	return name, release, storageError(err)
}

func describe(d Digest, item catalog.Item) Entry {
	return Entry{Digest: d, Size: item.Size, Used: time.Unix(0, item.Used)}
}

func (s *disk) Stat(d Digest) (Entry, error) {
	item, err := s.find(d, catalog.RowOnly)
	if err == nil && item.Size > inlineLimit {
		err = s.files.checkPresent(d, item.Size)
	}
	if err != nil {
		return Entry{}, err
	}
	return describe(d, item), nil
}

// List leaves out the objects whose files a cleaner has deleted.
func (s *disk) List() ([]Entry, error) {
	list, err := s.listRecorded()
	if err != nil {
		return nil, err
	}
	files, _ := s.ids(objectsName) // without them, each file is looked for
	return slices.DeleteFunc(list, func(e Entry) bool {
		return e.Size > inlineLimit && !files[e.Digest] && s.files.checkPresent(e.Digest, e.Size) != nil
	}), nil
}

func (s *disk) listRecorded() ([]Entry, error) {
	if s.closed.Load() {
		return nil, ErrClosed
	}
	s.findCrashes()
	s.files.adopt()
	items, err := s.catalog.Scan(catalog.Objects, "")
	if err == nil && s.unlisted.Load() != 0 { // the scan met damage
		s.files.adopt()
		items, err = s.catalog.Scan(catalog.Objects, "")
	}
	list := make([]Entry, 0, len(items))
	for key, item := range items {
		list = append(list, describe(Digest([]byte(key)), item))
	}
	return list, storageError(err)
}

// Delete spares the objects that another process has marked as in use.
func (s *disk) Delete(digests ...Digest) error {
	if s.closed.Load() {
		return ErrClosed
	}
	var large []Digest
	usedByOthers := sync.OnceValue(s.UsedByOthers)
	for _, d := range digests {
		if usedByOthers()(d) {
			continue
		}
		item, err := s.find(d, catalog.RowOnly)
		if err == nil && item.Size > inlineLimit {
			large = append(large, d)
		} else if err == nil {
			err = s.catalog.Delete(catalog.Objects, string(d[:]), d)
		}
		if err != nil && !errors.Is(err, ErrMissing) {
			return storageError(err)
		}
	}
	return storageError(s.files.delete(large))
}

// recordKey has a prefix because bbolt has no empty key.
func recordKey(name string) string { return "/" + name }

func (s *disk) Record(name string) ([]byte, error) {
	item, err := s.catalog.Get(catalog.Records, []byte(recordKey(name)), catalog.WithData)
	if err != nil {
		return nil, lookupError(err, missingRecord(name))
	}
	return item.Data, nil
}

func (s *disk) SetRecord(name string, value []byte) error {
	if err := checkRecordName(name); err != nil {
		return err
	}
	if len(value) == 0 {
		return storageError(s.catalog.Delete(catalog.Records, recordKey(name)))
	}
	return storageError(s.catalog.Put(catalog.Records, recordKey(name), int64(len(value)), bytes.Clone(value)))
}

func (s *disk) ListRecords(prefix string) ([]string, error) {
	if prefix != "" {
		prefix = recordKey(prefix) // without one, the scan also counts the rows
	}
	items, err := s.catalog.Scan(catalog.Records, prefix)
	var names []string
	for key := range items {
		names = append(names, key[1:])
	}
	slices.Sort(names)
	return names, storageError(err)
}

func (s *disk) Sync() error {
	if s.closed.Load() {
		return ErrClosed
	}
	return storageError(cmp.Or(s.catalog.Sync(), s.syncMoves(), s.syncDrafts()))
}

func (s *disk) Compact() error { return storageError(s.catalog.Compact()) }

func (*disk) ReadOnly() (Objects, int64, error) { return nil, 0, nil }

func (s *disk) Losses() int64 {
	_ = s.Prepare() // which notices a deleted folder; the next write reports a failure
	return s.losses.Load()
}

func (s *disk) audit(ctx context.Context) ([]string, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	err := s.catalog.Audit()
	if err == nil {
		s.unlisted.Add(1)
		s.files.adopt()
	}
	return s.takeRepairs(), storageError(err)
}

func (s *disk) shutDown() error {
	s.closed.Store(true)
	s.runs.close()
	s.findCrashesOnce.Do(s.findCrashes)
	s.files.adopt() // so that the next Open has nothing to compare
	err := s.syncDrafts()
	removed, closeErr := s.files.close()
	err = cmp.Or(closeErr, s.syncMoves(), err)
	s.release(err == nil && removed)
	return storageError(err)
}
