//go:build !js

package diskfs

import (
	"errors"
	"time"

	"github.com/gofrs/flock"
)

// ErrLocked means that another process holds a lock.
var ErrLocked = errors.New("locked by another process")

// A Lock is an exclusive lock on a file. It ends with the process at the latest.
type Lock struct{ file *flock.Flock }

// Acquire locks the named file, creating it if need be. It gives another holder,
// which may be a process that is just exiting, up to wait to release it.
func Acquire(name string, wait time.Duration) (*Lock, error) {
	file := flock.New(name, flock.SetPermissions(0o666))
	for deadline := time.Now().Add(wait); ; time.Sleep(10 * time.Millisecond) {
		locked, err := file.TryLock()
		switch {
		case err != nil:
			return nil, err
		case locked:
			return &Lock{file}, nil
		case !time.Now().Before(deadline):
			return nil, ErrLocked
		}
	}
}

// Holds reports whether the lock still keeps others out, which it does not once
// its file has been deleted.
func (l *Lock) Holds() bool { return l != nil && Names(l.file.Path(), l.file) }

// Release ends the lock, if there is one.
func (l *Lock) Release() {
	if l != nil {
		_ = l.file.Unlock()
	}
}
