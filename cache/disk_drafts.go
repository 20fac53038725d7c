//go:build !js

package cache

import (
	"cmp"
	"encoding/hex"
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"sync"

	"github.com/satchel/satchel/internal/store/diskfs"
)

// A draftSet knows which drafts exist, so that starting a small one needs no system call.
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
	d := &diskDraft{store: s, key: key, fileKey: key, expected: size}
	err := s.withDrafts(func(set *draftSet) error {
		if set.writing[key] {
			return ErrInUse
		}
		set.writing[key], d.onDisk = true, set.stored[key]
		return nil
	})
	if err != nil {
		return nil, err
	}
	if !d.onDisk && (size < 0 || size > inlineLimit) { // another process may have left one since
		_, err := os.Lstat(d.name())
		d.onDisk = err == nil
	}
	if d.onDisk {
		if err := d.resume(); err != nil {
			d.end()
			return nil, draftError(err)
		}
	}
	return d, nil
}

func (s *disk) lockDraft(key Key) (*diskfs.Lock, error) {
	return s.tryLock(hex.EncodeToString(key[:]) + ".draft")
}

// removeDraft deletes a draft's files, unless this process or another is writing them. It
// goes ahead on a disk that is too full even for a lock.
func (s *disk) removeDraft(set *draftSet, key Key) error {
	if set.writing[key] {
		return nil
	}
	lock, err := s.lockDraft(key)
	if errors.Is(err, diskfs.ErrLocked) {
		return nil
	}
	defer lock.Remove()
	if err = s.removePair(s.file(draftsName, key)); err == nil {
		delete(set.stored, key)
	}
	return err
}

func (s *disk) ListDrafts() (list []DraftEntry, err error) {
	err = s.withDrafts(func(set *draftSet) error {
		stored, err := s.ids(draftsName) // other processes add and remove drafts too
		if err != nil {
			return err
		}
		set.stored = stored
		for key := range stored {
			if info, err := os.Stat(s.file(draftsName, key)); err == nil && info.Size() > 0 {
				list = append(list, DraftEntry{Key: key, Size: info.Size()})
			} else if err == nil || errors.Is(err, fs.ErrNotExist) {
				_ = s.removeDraft(set, key) // left by a crash; the next listing tries again
			}
		}
		return nil
	})
	return list, err
}

func (s *disk) DeleteDrafts(keys ...Key) error {
	return s.withDrafts(func(set *draftSet) (first error) {
		for _, key := range keys {
			first = cmp.Or(first, s.removeDraft(set, key))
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
