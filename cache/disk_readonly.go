//go:build !js

package cache

import (
	"errors"
	"slices"

	"github.com/satchel/satchel/internal/store/catalog"
)

// overlayLimit is the most that a store in a folder that cannot be written keeps in memory.
const overlayLimit = 256 << 20

// An overlay is the store in a folder that cannot be written. It reads what is there, and
// keeps new objects and drafts in memory. New records and deletions wait for good in the
// catalogue's pending set.
type overlay struct {
	*disk
	memory *memory
}

func (o *overlay) ReadOnly() (inMemory Objects, limit int64, cause error) {
	return o.memory, overlayLimit, o.refusal
}

func (o *overlay) ReadAll(d Digest) ([]byte, error) {
	if data, err := readAll(o.memory, d); !errors.Is(err, ErrMissing) {
		return data, err
	}
	return o.disk.ReadAll(d)
}

func (o *overlay) Open(d Digest) (Object, error) {
	if object, err := o.memory.Open(d); !errors.Is(err, ErrMissing) {
		return object, err
	}
	return o.disk.Open(d)
}

func (o *overlay) Stat(d Digest) (Entry, error) {
	if entry, err := o.memory.Stat(d); !errors.Is(err, ErrMissing) {
		return entry, err
	}
	return o.disk.Stat(d)
}

func (o *overlay) List() ([]Entry, error) { return o.withMemory(o.disk.List()) }

func (o *overlay) listRecorded() ([]Entry, error) { return o.withMemory(o.disk.listRecorded()) }

func (o *overlay) withMemory(onDisk []Entry, diskErr error) ([]Entry, error) {
	inMemory, err := o.memory.List()
	onDisk = slices.DeleteFunc(onDisk, func(e Entry) bool {
		_, err := o.memory.Stat(e.Digest)
		return err == nil
	})
	return append(onDisk, inMemory...), errors.Join(diskErr, err)
}

// Delete only hides what is in the folder.
func (o *overlay) Delete(digests ...Digest) error {
	err := o.memory.Delete(digests...)
	for _, d := range digests {
		if _, missing := o.disk.Stat(d); missing == nil && err == nil {
			err = o.catalog.Delete(catalog.Objects, string(d[:]))
		}
	}
	return storageError(err)
}

func (o *overlay) Draft(key Key, size int64) (Draft, error) { return o.memory.Draft(key, size) }
func (o *overlay) ListDrafts() ([]DraftEntry, error)        { return o.memory.ListDrafts() }
func (o *overlay) DeleteDrafts(keys ...Key) error           { return o.memory.DeleteDrafts(keys...) }

func (o *overlay) Close() error {
	err := o.disk.Close()
	if o.closed.Load() {
		_ = o.memory.Close() // it fails only if it is closed already
	}
	return err
}
