//go:build !js

// Package catalog is a checksummed, self-repairing table of small items in one
// bbolt file, written by group commit.
//
// A write lands in a bounded pending set, where reads see it at once. A commit
// takes the whole set in one transaction, so writes become durable in order.
// bbolt does the writing, and is open only for the length of a commit, so that other
// processes can take turns. Reads take no file lock. They go through package boltpage,
// which damage cannot crash.
package catalog

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/satchel/satchel/internal/store/diskfs"
)

// Errors of a [Catalog].
var (
	ErrAbsent = errors.New("no such item")
	ErrLost   = errors.New("its catalogue entry was damaged")
	ErrClosed = errors.New("catalogue is closed")
)

// An Owner is the store around a catalogue. Its methods must not call the catalogue.
type Owner interface {
	// Prepare runs before anything is written. It makes sure that the folder is
	// there and ours, and that whatever the items refer to is durable.
	Prepare() error

	// Exists runs before each commit, when there is a file.
	Exists()

	// Damaged runs before an attempt to rebuild, which may lose items.
	Damaged(cause error)

	// UsedByOthers says which objects other processes are using, and so must stay.
	UsedByOthers() func([32]byte) bool
}

// A Catalog is safe for concurrent use. Keys must not be empty.
type Catalog struct {
	fs       diskfs.FS
	dir      string
	owner    Owner
	readOnly bool
	opened   time.Time
	listedAt atomic.Int64 // time from opened to the last Refresh
	outside  atomic.Int64 // commits and new files seen, less this process's own
	resident residency

	// writing guards this group of fields, and is held by whoever changes the file. The
	// locks are taken in the order writing, a generation's file lock, loading, mu, viewing.
	writing     sync.Mutex
	damage      error // why damagedFile needs rebuilding
	damagedFile *file // nil if the damage is that there is no file
	dirUnsynced bool  // the newest file's name may not be durable
	settled     *file // the last for which retireOlder has succeeded
	retry       retryState

	mu          sync.Mutex // guards this group of fields, and is never held across I/O
	closed      bool
	pending     [tableCount]map[string]*change
	pendingSize int
	failure     error // of the last commit
	lastUse     int64
	uses        map[[32]byte]int64 // use times of objects, not yet stored
	delay       time.Duration      // from a write to its commit
	commitTimer *time.Timer
	commitDue   time.Time // zero if the timer is not running
	usesTimer   *time.Timer
	afterCommit []func()

	loading sync.Mutex   // held while the next view is loaded
	viewing sync.RWMutex // held while a reader counts itself among the users of view
	view    *snapshot    // replaced under loading, mu and viewing; nil once closed
}

// Options say how to open a catalogue.
type Options struct {
	// Expected makes the absence of a file count as damage.
	Expected bool

	// ReadOnly keeps every write in the pending set for good.
	ReadOnly bool
}

// Open opens the catalogue in dir. It writes only to repair damage.
func Open(fsys diskfs.FS, dir string, owner Owner, o Options) (*Catalog, error) {
	c := &Catalog{
		fs: fsys, dir: dir, owner: owner, readOnly: o.ReadOnly, opened: time.Now(), view: &snapshot{},
		uses: map[[32]byte]int64{}, delay: minDelay,
	}
	for t := range c.pending {
		c.pending[t] = map[string]*change{}
	}
	if err := c.Refresh(); err != nil && !o.ReadOnly {
		c.view.users.done()
		return nil, err
	}
	if view := c.view; view.damage != nil {
		c.repair(view, view.damage)
	} else if view.file == nil && o.Expected {
		c.repair(view, errors.New("the file is missing"))
	}
	return c, nil
}

// Exists reports whether there is a file yet.
func (c *Catalog) Exists() bool {
	c.viewing.RLock()
	defer c.viewing.RUnlock()
	return c.view != nil && c.view.file != nil
}

// OutsideCommits returns a number that changes when another process commits, and
// seldom otherwise.
func (c *Catalog) OutsideCommits() int64 {
	c.refreshIfDue()
	_ = c.loadLastCommit() // whatever is read next meets the same fault
	return c.outside.Load()
}

// now returns a time later than any before it, in this run or an earlier one,
// whatever the wall clock does. The caller holds mu.
func (c *Catalog) now() int64 {
	c.lastUse = max(c.lastUse+1, c.opened.UnixNano()+int64(time.Since(c.opened)))
	return c.lastUse
}

// A Part says how much of an item to read.
type Part bool

// The parts.
const (
	RowOnly  Part = false
	WithData Part = true
)

// Stat returns an item without its data.
func (c *Catalog) Stat(t Table, key []byte) (Item, error) { return c.Get(t, key, RowOnly) }

// Get returns an item, whose data is a checked copy. If that is damaged, it deletes the
// item and returns [ErrLost].
func (c *Catalog) Get(t Table, key []byte, part Part) (Item, error) {
	if t == Records { // unlike an object, one that is found may be out of date
		c.refreshIfDue()
	}
	item, view, err := c.lookup(t, key, part)
	if t == Objects && errors.Is(err, ErrAbsent) && c.refreshIfDue() {
		item, view, err = c.lookup(t, key, part)
	}
	if err == nil || view == nil {
		return item, err
	}
	if isDamage(err) {
		c.repair(view, err)
		if item, view, err = c.lookup(t, key, part); err == nil || errors.Is(err, ErrClosed) {
			return item, err
		}
	}
	if errors.Is(err, errBadData) {
		c.drop(t, string(key), view)
	}
	return Item{}, ErrLost
}

// lookup returns, if it meets damage, the snapshot in which it did.
func (c *Catalog) lookup(t Table, key []byte, part Part) (item Item, damaged *snapshot, err error) {
	var used int64
	c.mu.Lock()
	closed, ch := c.closed, c.pending[t][string(key)]
	if t == Objects && part == RowOnly {
		used = c.uses[[32]byte(key)]
	}
	c.mu.Unlock()
	switch {
	case closed:
		return item, nil, ErrClosed
	case ch != nil && ch.deletion:
		return item, nil, ErrAbsent
	case ch != nil && ch.update == nil:
		item = Item{Used: max(ch.Used, used), Size: ch.Size}
		if part == WithData {
			item.Data = append([]byte{}, ch.Data...)
		}
		return item, nil, nil
	}

	view, err := c.read(func(view *snapshot) error {
		r, short, err := view.row(t, key)
		item = Item{Used: max(r.used, used), Size: r.size}
		if err == nil && part == WithData {
			item.Data, err = view.data(r, short)
		}
		return err
	})
	if ch != nil && (err == nil || errors.Is(err, ErrAbsent) || errors.Is(err, errBadData)) {
		data := ch.update(item.Data)
		if len(data) == 0 {
			return Item{}, nil, ErrAbsent
		}
		return Item{ch.Used, int64(len(data)), data}, nil, nil
	}
	if err == nil || errors.Is(err, ErrAbsent) {
		return item, nil, err
	}
	return item, view, err
}

// Scan returns the items whose keys start with prefix, without their data.
func (c *Catalog) Scan(t Table, prefix string) (map[string]Item, error) {
	items, view, err := c.scan(t, prefix)
	if isDamage(err) {
		c.repair(view, err)
		if items, _, err = c.scan(t, prefix); isDamage(err) {
			err = nil // it cannot be rebuilt now, so serve what is readable
		}
	}
	return items, err
}

func (c *Catalog) scan(t Table, prefix string) (map[string]Item, *snapshot, error) {
	if err := c.Refresh(); err != nil && !c.readOnly {
		return nil, nil, err
	}
	// The pending set comes first, since a commit moves changes from there to the file.
	c.mu.Lock()
	if c.closed {
		c.mu.Unlock()
		return nil, nil, ErrClosed
	}
	var changes []*change
	for key, ch := range c.pending[t] {
		if strings.HasPrefix(key, prefix) {
			changes = append(changes, ch)
		}
	}
	var uses map[[32]byte]int64
	if t == Objects {
		uses = maps.Clone(c.uses)
	}
	c.mu.Unlock()

	items := map[string]Item{}
	view, err := c.read(func(view *snapshot) error {
		clear(items)
		return view.walk(t, prefix, func(key string, r row, _ []byte) {
			items[key] = Item{Used: r.used, Size: r.size}
		})
	})

	for _, ch := range changes {
		item, gone := ch.Item, ch.deletion
		if ch.update != nil { // only the stored data can tell whether it deletes
			var missing error
			item, _, missing = c.lookup(t, []byte(ch.key), WithData)
			gone = missing != nil
		}
		if items[ch.key] = (Item{Used: item.Used, Size: item.Size}); gone {
			delete(items, ch.key)
		}
	}
	for key, used := range uses {
		if item, ok := items[string(key[:])]; ok && used > item.Used {
			items[string(key[:])] = Item{Used: used, Size: item.Size}
		}
	}
	return items, view, err
}

// Audit checks the whole file but for the items' data, and rebuilds it if need be.
func (c *Catalog) Audit() error {
	c.writing.Lock()
	defer c.writing.Unlock()
	if err := c.Refresh(); err != nil {
		return err
	}
	view, err := c.read(func(view *snapshot) error {
		if view.file == nil {
			return nil
		}
		return view.audit()
	})
	if view == nil {
		return err
	}
	if err != nil {
		c.damage, c.damagedFile = err, view.file
	}
	if c.damageOf(view) == nil {
		return nil
	}
	if err := c.withFile(nil, nil); err != nil {
		return fmt.Errorf("rebuilding the damaged catalogue: %w", err)
	}
	return nil
}

// Close commits what is pending, and releases the file even if that fails.
func (c *Catalog) Close() error {
	c.writing.Lock()
	defer c.writing.Unlock()
	c.mu.Lock()
	wasClosed := c.closed
	c.closed = true
	for _, timer := range []*time.Timer{c.commitTimer, c.usesTimer} {
		if timer != nil {
			timer.Stop()
		}
	}
	c.mu.Unlock()
	if wasClosed {
		return ErrClosed
	}
	err := c.commitPending()
	if err == nil {
		c.commitUses()
	}
	c.loading.Lock()
	defer c.loading.Unlock()
	c.show(nil)
	return err
}
