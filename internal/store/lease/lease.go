// Package lease lets one of the processes or tabs that share a cache download an object
// while the others wait for it.
//
// A lease only saves work: the cache is correct without one. So nobody waits for a
// holder whose download has stopped, be it suspended, paused or cut off.
package lease

import (
	"context"
	"encoding/hex"
	"strconv"
	"sync"
	"time"
)

const (
	// StallLimit is how long a holder may give no sign of life before one waiter takes over.
	StallLimit = 3 * time.Second

	// TouchEvery is the time between those signs. They come from a timer, so that a busy
	// machine or a slow commit is not taken for a stall.
	TouchEvery = StallLimit / 8

	// quietLimit ends the signs of a holder that makes no progress.
	quietLimit = 2 * StallLimit

	// giveUpAfter ends the wait when no holder gets a byte, as in an outage. Each waiter would
	// otherwise sit through the failures of all those before it.
	giveUpAfter = quietLimit + 2*StallLimit
)

// pause returns the time until a waiter looks again. It grows with the time waited, which
// keeps a hundred waiters from taking the processor that the holder needs.
func pause(waited time.Duration) time.Duration {
	return min(5*time.Millisecond+waited/4, 500*time.Millisecond)
}

// A Locker is a store's means of locking names against other processes.
type Locker interface {
	// TryLock returns the lock, or nil and what is known of its holder. Where nothing
	// can be locked, it fails.
	TryLock(name string) (Lock, Holder, error)

	// Alone reports whether no other process is using the store.
	Alone() bool

	// Refresh makes visible what other processes have stored.
	Refresh()

	// AfterCommit calls f once other processes can see what has been stored so far.
	AfterCommit(f func())
}

// A Lock ends with its process at the latest.
type Lock interface {
	// Touch tells the waiters that the holder is at work, and whether it has had a byte yet.
	Touch(progressed bool)

	// Remove ends the lock.
	Remove()
}

// A Holder describes the other process that has a lock.
type Holder struct {
	Idle       time.Duration // since it took or touched the lock
	Progressed bool
}

// A Table holds one process's leases. It is safe for concurrent use.
type Table struct {
	locker Locker

	mu   sync.Mutex // guards held and the fields of its leases; never held across I/O
	held map[[32]byte]*Lease
}

// NewTable returns an empty table.
func NewTable(locker Locker) *Table { return &Table{locker: locker, held: map[[32]byte]*Lease{}} }

// A Lease belongs to a process, and all its downloads with that key share it. The
// methods do nothing on a nil Lease.
type Lease struct {
	table   *Table
	key     [32]byte
	lock    Lock
	users   int
	started bool        // it has had a byte
	active  time.Time   // when it was taken, or last made progress
	toucher *time.Timer // nil while the lock is not being touched
}

// Acquire waits while another process is downloading under the same key, as cache.Sharing's Lease says.
func (t *Table) Acquire(ctx context.Context, key [32]byte, small bool, arrived func() bool) (*Lease, error) {
	if small && t.locker.Alone() {
		return nil, nil
	}
	start := time.Now()
	for progressed := start; ; {
		l, holder, err := t.try(key)
		if l != nil {
			t.locker.Refresh()
			return l, nil
		}
		if holder.Progressed {
			progressed = time.Now()
		}
		if err != nil || time.Since(progressed) > giveUpAfter {
			return nil, nil //nolint:nilerr // the download goes ahead without a lease
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(pause(time.Since(start))):
		}
		if arrived() {
			return nil, nil
		}
	}
}

// try returns a lease, or else the holder to wait for. A stalled holder cannot be made
// to let go, so a key has a series of locks, and the first that is not stalled counts.
func (t *Table) try(key [32]byte) (*Lease, Holder, error) {
	if l := t.share(key); l != nil {
		return l, Holder{}, nil
	}
	for n := 0; ; n++ {
		lock, holder, err := t.locker.TryLock(hex.EncodeToString(key[:]) + "." + strconv.Itoa(n))
		if lock != nil {
			l := &Lease{table: t, key: key, lock: lock, users: 1, active: time.Now()}
			t.mu.Lock()
			defer t.mu.Unlock()
			t.held[key], l.toucher = l, time.AfterFunc(TouchEvery, l.touch)
			return l, Holder{}, nil
		}
		if err != nil || holder.Idle < StallLimit {
			return nil, holder, err
		}
	}
}

func (t *Table) share(key [32]byte) *Lease {
	t.mu.Lock()
	defer t.mu.Unlock()
	l := t.held[key]
	if l != nil {
		l.users++
	}
	return l
}

// Progress notes that the download is moving. It is cheap enough to call for every read.
func (l *Lease) Progress() {
	if l == nil {
		return
	}
	l.table.mu.Lock()
	defer l.table.mu.Unlock()
	l.started, l.active = true, time.Now()
	if l.toucher == nil {
		l.toucher = time.AfterFunc(0, l.touch)
	}
}

// touch runs again and again, until the lease ends or its download has long stood still.
func (l *Lease) touch() {
	l.table.mu.Lock()
	started := l.started
	l.table.mu.Unlock()
	l.lock.Touch(started)
	l.table.mu.Lock()
	defer l.table.mu.Unlock()
	if l.users > 0 && time.Since(l.active) < quietLimit {
		l.toucher.Reset(TouchEvery)
	} else {
		l.toucher = nil
	}
}

// Release ends one Acquire, as soon as other processes can see what it has stored.
func (l *Lease) Release() {
	if l != nil {
		l.table.locker.AfterCommit(l.end)
	}
}

func (l *Lease) end() {
	t := l.table
	t.mu.Lock()
	l.users--
	last := l.users == 0
	if last && l.toucher != nil {
		l.toucher.Stop()
	}
	if last && t.held[l.key] == l {
		delete(t.held, l.key)
	}
	t.mu.Unlock()
	if last {
		l.lock.Remove()
	}
}
