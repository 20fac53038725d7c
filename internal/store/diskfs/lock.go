//go:build !js

package diskfs

import (
	"errors"
	"os"
	"time"
)

// ErrLocked means that another process holds a lock.
var ErrLocked = errors.New("locked by another process")

// A Lock is an exclusive lock on a file. It ends with the process at the latest.
type Lock struct{ file *os.File }

// Acquire locks the named file, creating it if need be. It waits for another
// holder, which may be a process that is just exiting, no longer than patience.
func Acquire(name string, patience time.Duration) (*Lock, error) {
	f, err := os.OpenFile(name, os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		var readErr error
		if f, readErr = os.Open(name); readErr != nil {
			return nil, err
		}
	}
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		if err = tryLock(f); err == nil {
			return &Lock{f}, nil
		}
		if !errors.Is(err, ErrLocked) || !time.Now().Before(deadline) {
			_ = f.Close()
			return nil, err
		}
	}
}

// Holds reports whether the lock still keeps others out, which it does not once
// its file has been deleted.
func (l *Lock) Holds() bool { return l != nil && Names(l.file.Name(), l.file) }

// Release ends the lock, if there is one.
func (l *Lock) Release() {
	if l != nil {
		unlock(l.file) // closing is not enough while a forked child shares the descriptor
		_ = l.file.Close()
	}
}
