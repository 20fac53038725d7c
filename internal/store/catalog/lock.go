//go:build !js

package catalog

import (
	"errors"
	"os"
	"time"

	"github.com/satchel/satchel/internal/base/backoff"
	"github.com/satchel/satchel/internal/store/diskfs"
)

// Each generation has a lock, which a process holds for one transaction or one copy. A
// suspended holder cannot be made to let go. So a process that has waited too long takes
// the next generation's lock instead, and copies the catalogue to that generation.
//
// Two rules keep that from losing a write. A copy creates its file before it reads the old
// one. And a commit counts only if, afterwards, the folder has no file of a higher
// generation; otherwise it is made again there.
const (
	// stallLimit is how long a holder may give no sign of life. The signs come from a
	// timer, so a slow disk is not taken for a suspended process.
	stallLimit = 2 * time.Second
	touchEvery = stallLimit / 10
)

var (
	errReplaced = errors.New("another process keeps replacing the catalogue")

	lockPoll = backoff.Policy{First: time.Millisecond, Max: 100 * time.Millisecond}
)

// A writeLock is the right to change or create one generation's file.
type writeLock struct {
	generation uint64
	release    func()
}

// lockNewest locks the newest generation. If there is none, or its holder is suspended,
// it locks a higher one that the caller must create.
func (c *Catalog) lockNewest() (writeLock, error) {
	for {
		before := c.list().highest
		l, err := c.waitForLock(max(before, 1), before)
		if errors.Is(err, errReplaced) {
			continue
		} else if err != nil {
			return l, err
		}
		switch now := c.list(); {
		case now.highest != before:
		case now.newest == l.generation || now.highest < l.generation:
			return l, nil
		default: // an unfinished file, whose writer has died
			err = c.fs.Remove(c.name(l.generation, unfinishedSuffix))
		}
		l.release()
		if err != nil {
			return writeLock{}, err
		}
	}
}

// waitForLock takes the first lock, from that generation on, whose holder is not suspended.
// It fails with errReplaced if the folder's highest generation changes meanwhile.
func (c *Catalog) waitForLock(generation, highest uint64) (writeLock, error) {
	var size int64
	since := time.Now()
	for waits := 1; ; waits++ {
		name := c.name(generation, lockSuffix)
		lock, err := diskfs.TryLock(name)
		if err == nil {
			return writeLock{generation, keepTouching(lock)}, nil
		} else if !errors.Is(err, diskfs.ErrLocked) {
			return writeLock{}, err
		}
		if info, err := os.Stat(name); err == nil && info.Size() != size {
			size, since = info.Size(), time.Now()
		} else if time.Since(since) > stallLimit {
			generation, since = generation+1, time.Now()
		}
		if time.Since(since) > touchEvery && c.list().highest != highest {
			return writeLock{}, errReplaced
		}
		time.Sleep(lockPoll.Wait(waits))
	}
}

// keepTouching gives signs of life until the lock is released.
func keepTouching(lock *diskfs.Lock) (release func()) {
	lock.Touch()
	stop := make(chan struct{})
	go func() {
		for ticks := time.Tick(touchEvery); ; {
			select {
			case <-ticks:
				lock.Touch()
			case <-stop:
				return
			}
		}
	}()
	return func() {
		stop <- struct{}{}
		lock.Release()
	}
}
