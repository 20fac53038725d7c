//go:build !js

package cache

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"sync"
)

// A draftSet knows which drafts exist, so that starting one needs no system call.
type draftSet struct {
	mu       sync.Mutex        // guards the three maps
	stored   map[[32]byte]bool // drafts that may have files; nil until first needed
	writing  map[Key]bool
	unsynced map[Key]bool // closed since the last Sync
	syncing  sync.Mutex   // makes one Sync wait for another; taken before mu
}

// withDrafts runs f with the set locked and loaded.
func (s *disk) withDrafts(f func(*draftSet) error) error {
	set := &s.drafts
	set.mu.Lock()
	defer set.mu.Unlock()
	if s.closed.Load() {
		return ErrClosed
	}
	if set.stored == nil {
		stored, err := s.ids(draftsName)
		if err != nil {
			return err
		}
		set.stored, set.writing, set.unsynced = stored, map[Key]bool{}, map[Key]bool{}
	}
	return f(set)
}

func (s *disk) Draft(key Key, size int64) (Draft, error) {
	d := &diskDraft{store: s, key: key, expected: size}
	err := s.withDrafts(func(set *draftSet) error {
		if set.writing[key] {
			return errDraftInUse
		}
		set.writing[key], d.onDisk = true, set.stored[key]
		return nil
	})
	if err != nil {
		return nil, err
	}
	if d.onDisk {
		if err := d.resume(); err != nil {
			d.end()
			return nil, storageError(err)
		}
	}
	return d, nil
}

func (s *disk) ListDrafts() (list []DraftEntry, err error) {
	err = s.withDrafts(func(set *draftSet) error {
		for key := range set.stored {
			name := s.file(draftsName, key)
			if info, err := os.Stat(name); err == nil && info.Size() > 0 {
				list = append(list, DraftEntry{Key: key, Size: info.Size()})
			} else if !set.writing[key] && (err == nil || errors.Is(err, fs.ErrNotExist)) && s.removePair(name) == nil {
				delete(set.stored, key) // left by a crash
			}
		}
		return nil
	})
	return list, err
}

func (s *disk) DeleteDrafts(keys ...Key) error {
	return s.withDrafts(func(set *draftSet) (first error) {
		for _, key := range keys {
			if !set.stored[key] || set.writing[key] {
				continue
			}
			err := s.removePair(s.file(draftsName, key))
			first = cmp.Or(first, err)
			if err == nil {
				delete(set.stored, key)
			}
		}
		return first
	})
}

// syncDrafts makes closed drafts durable. Open ones are left to the system, so
// that a Sync does not wait for someone else's long download.
func (s *disk) syncDrafts() (err error) {
	set := &s.drafts
	set.syncing.Lock()
	defer set.syncing.Unlock()
	set.mu.Lock()
	keys := slices.Collect(maps.Keys(set.unsynced))
	clear(set.unsynced)
	set.mu.Unlock()
	if len(keys) == 0 {
		return nil
	}
	for _, key := range keys {
		name := s.file(draftsName, key)
		err = cmp.Or(err, s.syncFile(name), s.syncFile(name+sumSuffix))
	}
	if dirErr := s.fs.SyncDir(s.path(draftsName)); !errors.Is(dirErr, fs.ErrNotExist) {
		err = cmp.Or(err, dirErr)
	}
	if err != nil {
		set.mu.Lock()
		defer set.mu.Unlock()
		for _, key := range keys {
			set.unsynced[key] = true
		}
	}
	return err
}

func (s *disk) syncFile(name string) error {
	f, err := s.fs.OpenFile(name, os.O_RDWR)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // committed or deleted since
	} else if err != nil {
		return err
	}
	return cmp.Or(f.Sync(), f.Close())
}
