//go:build !js

package cache

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/store/catalog"
	"github.com/satchel/satchel/internal/store/diskfs"
	"github.com/satchel/satchel/internal/store/lease"
	"github.com/satchel/satchel/internal/store/peers"
)

func (s *disk) Identity() uint64 { return s.identity }

func (s *disk) MarkInUse(digests []Digest) func() { return s.peers.Use(plainDigests(digests)) }

func (s *disk) UsedByOthers() func(Digest) bool {
	isUsed := s.peers.UsedByOthers()
	return func(d Digest) bool { return isUsed(d) }
}

// UsedByOthers implements catalog.Owner.
func (f *folder) UsedByOthers() func([32]byte) bool { return f.peers.UsedByOthers() }

func (s *disk) Reserve(bytes int64) func() {
	release := s.peers.Reserve(bytes)
	return func() { s.catalog.AfterCommit(release) }
}

func (s *disk) ReservedByOthers() int64 { return s.peers.ReservedByOthers() }

func (s *disk) BeginRun(name string) func(clean bool) {
	return s.runs.begin(func() func(bool) {
		if s.refusal != nil {
			return nil
		}
		return peers.BeginRun(s.path(runsName), name)
	})
}

func (s *disk) TakeDeadRuns(name string) int {
	if s.refusal != nil || s.closed.Load() {
		return 0
	}
	return peers.TakeDeadRuns(s.path(runsName), name)
}

func (s *disk) OutsideChanges() int64 { return s.catalog.OutsideCommits() }

func (s *disk) UpdateRecord(name string, update func(old []byte) []byte) error {
	if err := checkRecordName(name); err != nil {
		return err
	}
	return storageError(s.catalog.Update(recordKey(name), update))
}

func (s *disk) DeleteUnusedRecord(name string, about ...Digest) error {
	if err := checkRecordName(name); err != nil {
		return err
	}
	return storageError(s.catalog.Delete(catalog.Records, recordKey(name), plainDigests(about)...))
}

// diskLocker implements lease.Locker with a file for each lock.
type diskLocker struct {
	folder  *folder
	catalog *catalog.Catalog
}

func (l diskLocker) TryLock(name string) (lease.Lock, lease.Holder, error) {
	var holder lease.Holder
	info, absent := os.Stat(l.folder.lockPath(name))
	if absent == nil {
		holder = lease.Holder{Idle: time.Since(info.ModTime()).Abs(), Progressed: info.Size() > 0}
	}
	if holder.Progressed && holder.Idle < 2*lease.TouchEvery { // which saves a waiter most of its work
		return nil, holder, nil
	}
	lock, err := l.folder.tryLock(name)
	if err == nil {
		if absent == nil { // a holder that was killed may have finished the download
			l.folder.findCrashes()
		}
		return leaseFile{lock}, lease.Holder{}, nil
	} else if errors.Is(err, diskfs.ErrLocked) {
		return nil, holder, nil
	}
	return nil, holder, err
}

// A leaseFile's time is that of its holder's last sign of life. It is empty until the first byte.
type leaseFile struct{ *diskfs.Lock }

func (f leaseFile) Touch(progressed bool) {
	if progressed {
		f.Lock.Touch()
	} else {
		f.TouchTime()
	}
}

func (l diskLocker) Alone() bool {
	l.folder.joinOnce()
	return l.folder.peers.Alone()
}

func (l diskLocker) Refresh()             { _ = l.catalog.Refresh() } // a lookup meets the same fault
func (l diskLocker) AfterCommit(f func()) { l.catalog.AfterCommit(f) }

func (f *folder) lockPath(name string) string {
	return filepath.Join(f.root, locksName, name+lockSuffix)
}

// tryLock takes a lock of that name, which the caller must Remove.
func (f *folder) tryLock(name string) (*diskfs.Lock, error) {
	if f.refusal != nil {
		return nil, diskfs.ErrReadOnly
	}
	f.joinOnce() // so that the file is cleared away if this process dies
	lock, err := diskfs.TryLock(f.lockPath(name))
	if errors.Is(err, os.ErrNotExist) {
		if err = errors.Join(f.makeDir(locksName), f.peers.Join()); err == nil {
			lock, err = diskfs.TryLock(f.lockPath(name))
		}
	}
	if err != nil {
		return nil, err
	}
	// A dead holder's file has that holder's time, and would look stalled.
	if info, err := os.Stat(f.lockPath(name)); err == nil && time.Since(info.ModTime()) > time.Second {
		lock.TouchTime()
	}
	return lock, nil
}

// recoverFromKills notes the objects that killed processes may have left unlisted, and
// deletes their lock files.
func (f *folder) recoverFromKills() {
	f.findCrashes()
	entries, _ := os.ReadDir(f.path(locksName)) // without the folder, there are none
	for _, e := range entries {
		if name, ok := strings.CutSuffix(e.Name(), lockSuffix); ok {
			lock, _ := diskfs.TryLock(f.lockPath(name)) // nil if it is in use
			lock.Remove()
		}
	}
}
