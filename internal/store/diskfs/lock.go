//go:build !js

package diskfs

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"runtime"
	"time"

	"github.com/gofrs/flock"
)

// ErrLocked means that another process holds a lock.
var ErrLocked = errors.New("locked by another process")

// A Lock is a lock on a file. It ends with the process at the latest. The methods
// do nothing on a nil Lock.
type Lock struct{ file *flock.Flock }

func newLock(name string, flag int) *Lock {
	return &Lock{flock.New(name, flock.SetFlag(flag), flock.SetPermissions(0o666))}
}

// TryLock takes an exclusive lock on the named file, which it creates if need be.
func TryLock(name string) (*Lock, error) {
	l := newLock(name, os.O_RDWR|os.O_CREATE)
	locked, err := l.file.TryLock()
	if runtime.GOOS == "windows" && errors.Is(err, fs.ErrPermission) {
		time.Sleep(10 * time.Millisecond) // Windows also says so of a file that is being removed
		locked, err = l.file.TryLock()
	}
	if err != nil {
		return nil, err
	}
	if !locked || !l.Holds() { // the last holder may have removed the file that was opened
		l.Release()
		return nil, ErrLocked
	}
	return l, nil
}

// Share takes a shared lock on the named file, which it opens with flag.
func Share(name string, flag int) (*Lock, error) {
	l := newLock(name, flag)
	if locked, err := l.file.TryRLock(); !locked {
		return nil, cmp.Or(err, ErrLocked)
	}
	return l, nil
}

// IsLocked reports whether somebody holds an exclusive lock on the named file. If it
// cannot tell, it reports true.
func IsLocked(name string) bool {
	l, err := Share(name, os.O_RDONLY)
	l.Release()
	return err != nil && !errors.Is(err, fs.ErrNotExist)
}

// Holds reports whether the lock still keeps others out, which it does not once
// its file has been deleted.
func (l *Lock) Holds() bool { return l != nil && Names(l.file.Path(), l.file) }

// Touch shows those who wait for the lock that its holder is at work: it changes the
// file's size, which is then never zero, and its time. That takes no room on the disk.
func (l *Lock) Touch() {
	if l == nil {
		return
	}
	if info, err := l.file.Stat(); err == nil && l.file.Locked() {
		_ = os.Truncate(l.file.Path(), info.Size()%64+1) // at worst, they stop waiting
	}
}

// Empty undoes Touch, and reports whether it had to.
func (l *Lock) Empty() bool {
	if l == nil {
		return false
	}
	info, err := l.file.Stat()
	return err == nil && info.Size() > 0 && os.Truncate(l.file.Path(), 0) == nil
}

// TouchTime is Touch for the time alone.
func (l *Lock) TouchTime() {
	if l != nil && l.file.Locked() {
		_ = os.Chtimes(l.file.Path(), time.Time{}, time.Now())
	}
}

// Release ends the lock.
func (l *Lock) Release() {
	if l != nil {
		_ = l.file.Unlock()
	}
}

// Remove ends an exclusive lock and deletes its file.
func (l *Lock) Remove() {
	if l != nil && runtime.GOOS == "windows" {
		l.Release()
		_ = os.Remove(l.file.Path()) // refused if the next holder has opened it
		return
	}
	if l.Holds() {
		_ = os.Remove(l.file.Path())
	}
	l.Release()
}
