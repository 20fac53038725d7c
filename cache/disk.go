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
)

// inlineLimit is the size of the largest object kept in the catalogue. Above it,
// a file of its own is quicker to write and as quick to read.
const inlineLimit = 64 << 10

// disk is the persistent store. docs/reference/cache.md has its format and write order.
type disk struct {
	*folder
	catalog *catalog.Catalog
	files   *objectFiles
	drafts  draftSet
	refs    int
	closed  atomic.Bool

	export       exporter
	sweepExports sync.Once
}

func openDisk(root string, fsys diskfs.FS) (*disk, error) {
	s := &disk{folder: &folder{fs: fsys, root: root}}
	used, err := s.acquire(lockWait)
	if err != nil {
		return nil, err
	}
	if s.marked || !used {
		s.unlisted.Add(1)
	}
	badFormat := used && !s.formatOK
	if s.catalog, err = catalog.Open(fsys, root, s.folder, used); err != nil {
		s.release(false)
		return nil, err
	}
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

// ReadInline is Open and Bytes for an object in the catalogue. It is the loader's way to
// a cache hit, and saves it a copy.
func (s *disk) ReadInline(d Digest) (data []byte, inline bool, err error) {
	item, err := s.find(d, catalog.WithData)
	if err != nil || item.Size > inlineLimit {
		return nil, false, err
	}
	s.catalog.Use(d)
	return item.Data, true, nil
}

func (s *disk) Open(d Digest) (Object, error) {
	data, inline, err := s.ReadInline(d)
	if err != nil {
		return nil, err
	}
	if inline {
		return &bytesObject{size: int64(len(data)), data: data, export: s.export}, nil
	}
	o, err := s.files.open(d)
	if err == nil {
		s.catalog.Use(d)
	}
	return o, err
}

// exportInline prefers the cache's folder, since Android has no temporary one.
func (s *disk) exportInline(data []byte) (string, func(), error) {
	dir := s.path(exportsName)
	if !s.closed.Load() && s.makeDir(exportsName) == nil {
		s.sweepExports.Do(func() {
			entries, _ := os.ReadDir(dir)
			for _, e := range entries {
				if strings.HasPrefix(e.Name(), exportPrefix) {
					_ = s.fs.Remove(filepath.Join(dir, e.Name()))
				}
			}
		})
		if name, release, err := exportFile(dir, data); err == nil {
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

func (s *disk) List() ([]Entry, error) {
	if s.closed.Load() {
		return nil, ErrClosed
	}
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

func (s *disk) Delete(digests ...Digest) error {
	if s.closed.Load() {
		return ErrClosed
	}
	var large []Digest
	for _, d := range digests {
		item, err := s.find(d, catalog.RowOnly)
		if err == nil && item.Size > inlineLimit {
			large = append(large, d)
		} else if err == nil {
			err = s.catalog.Delete(catalog.Objects, string(d[:]))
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
	s.files.adopt() // so that the next Open has nothing to compare
	err := s.syncDrafts()
	removed, closeErr := s.files.close()
	err = cmp.Or(closeErr, s.syncMoves(), err)
	s.release(err == nil && removed)
	return storageError(err)
}
