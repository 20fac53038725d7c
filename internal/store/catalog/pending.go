//go:build !js

package catalog

import (
	"errors"
	"slices"
	"time"

	"github.com/satchel/satchel/internal/store/boltpage"
)

const (
	// A commit waits for more writes, so that one pair of syncs serves many. The
	// wait is a multiple of the last commit's duration, which bounds the share of
	// time that commits take as the tables grow.
	minDelay    = 100 * time.Millisecond
	maxDelay    = time.Second
	delayFactor = 8

	eagerSize  = 4 << 20 // a pending set this large is committed at once
	maxPending = 8 << 20 // and at this size, writers wait

	// changeExtra is the memory that a change takes beside its key and data. Keys are random,
	// so in a large table nearly each has bbolt copy a page of its own.
	changeExtra = boltpage.PageSize

	// maxAfterCommit bounds the open files of those who wait for a commit.
	maxAfterCommit = 128

	// usesDelay is how long use times stay in memory. A crash that loses them only
	// makes eviction less exact.
	usesDelay = 2 * time.Minute
)

// A change is a pending write. It is not modified once it is in the set.
type change struct {
	Item
	table    Table
	key      string
	deletion bool                // of the item as it was at Used
	ifUnused [][32]byte          // a deletion is void if another process is using one of these objects
	update   func([]byte) []byte // if not nil, gives the data from what is stored
}

func (ch *change) cost() int {
	if ch == nil {
		return 0
	}
	return len(ch.key) + len(ch.Data) + changeExtra
}

// Put stores an item and takes over data. It waits only if the pending set is
// full, and is refused for as long as commits fail.
func (c *Catalog) Put(t Table, key string, size int64, data []byte) error {
	c.mu.Lock()
	for !c.closed && !c.readOnly && (c.failure != nil || c.pendingSize >= maxPending) {
		c.mu.Unlock()
		if err := c.makeRoom(); err != nil {
			return err
		}
		c.mu.Lock()
	}
	defer c.mu.Unlock()
	return c.add(&change{Item: Item{c.now(), size, data}, table: t, key: key})
}

// Link stores an item that has no data. It never waits and is never refused.
func (c *Catalog) Link(t Table, key string, size int64) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.add(&change{Item: Item{Used: c.now(), Size: size}, table: t, key: key})
}

// Update replaces a record's data with a function of it, as one step even if other
// processes write the record too. Nil data stands for no record. The function may be
// called several times, also on its own result, and must not change its argument. Update
// never waits and is never refused.
func (c *Catalog) Update(key string, update func([]byte) []byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	ch := &change{Item: Item{Used: c.now()}, table: Records, key: key, update: update}
	if earlier := c.pending[Records][key]; earlier != nil && earlier.update != nil {
		ch.update = func(data []byte) []byte { return update(earlier.update(data)) }
	} else if earlier != nil {
		ch = ch.appliedTo(earlier.Data)
	}
	return c.add(ch)
}

// appliedTo returns the plain change that an update makes to that data.
func (ch *change) appliedTo(data []byte) *change {
	data = ch.update(data)
	return &change{Item: Item{ch.Used, int64(len(data)), data}, table: ch.table, key: ch.key, deletion: len(data) == 0}
}

// Delete removes an item, unless by the time of the commit another process has written or used it
// anew, or is using one of the objects ifUnused. It is never refused.
func (c *Catalog) Delete(t Table, key string, ifUnused ...[32]byte) error {
	if t == Records {
		c.refreshIfDue()
	}
	seen, _, err := c.lookup(t, []byte(key), RowOnly)
	if errors.Is(err, ErrAbsent) {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil {
		seen.Used = c.now()
	}
	return c.add(&change{Item: Item{Used: seen.Used}, table: t, key: key, deletion: true, ifUnused: ifUnused})
}

// drop deletes an item found damaged in view, unless it may have been replaced.
func (c *Catalog) drop(t Table, key string, view *snapshot) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.view == view && c.pending[t][key] == nil {
		_ = c.add(&change{Item: Item{Used: c.now()}, table: t, key: key, deletion: true})
	}
}

// Use notes that an object was used now.
func (c *Catalog) Use(key [32]byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.uses[key] = c.now()
	if c.usesTimer == nil && !c.closed && !c.readOnly {
		c.usesTimer = time.AfterFunc(usesDelay, func() {
			c.writing.Lock()
			defer c.writing.Unlock()
			c.commitUses()
		})
	}
}

// Sync commits every earlier write. What is found in the catalogue afterwards is durable,
// also if another process wrote it, and no deletion is under way that began before.
func (c *Catalog) Sync() error {
	c.writing.Lock()
	defer c.writing.Unlock()
	c.mu.Lock()
	closed, idle := c.closed, c.pendingSize == 0
	c.mu.Unlock()
	if closed {
		return ErrClosed
	}
	if err := c.commitPending(); err != nil || !idle || c.readOnly || !c.Exists() {
		return err
	}
	// Taking the lock waits for another process's commit, and restores a deleted file.
	return c.withFile(nil, nil)
}

// commitInBackground does not queue behind a writer, which may be waiting for another process.
func (c *Catalog) commitInBackground() {
	if !c.writing.TryLock() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.commitDue = time.Time{}
		c.schedule(minDelay)
		return
	}
	defer c.writing.Unlock()
	_ = c.commitPending() // the next writer or Sync reports it
}

// AfterCommit calls f once every earlier write has been committed, or has failed to be.
// f must not call the catalogue.
func (c *Catalog) AfterCommit(f func()) {
	c.mu.Lock()
	now := c.closed || c.readOnly || c.failure != nil || c.pendingSize == 0
	if !now {
		c.afterCommit = append(c.afterCommit, f)
	}
	if len(c.afterCommit) >= maxAfterCommit {
		c.schedule(0)
	}
	c.mu.Unlock()
	if now {
		f()
	}
}

// runAfterCommit calls the first n of the functions that wait, or all if nothing is left
// for them to wait for.
func (c *Catalog) runAfterCommit(n int) {
	c.mu.Lock()
	if c.closed || c.failure != nil || c.pendingSize == 0 {
		n = len(c.afterCommit)
	}
	due := c.afterCommit[:n]
	c.afterCommit = slices.Clone(c.afterCommit[n:])
	c.mu.Unlock()
	for _, f := range due {
		f()
	}
}

// add, changes and schedule need mu.
func (c *Catalog) add(ch *change) error {
	if c.closed {
		return ErrClosed
	}
	set := c.pending[ch.table]
	c.pendingSize += ch.cost() - set[ch.key].cost()
	set[ch.key] = ch
	if c.pendingSize >= eagerSize && c.failure == nil {
		c.schedule(0)
	} else if c.commitDue.IsZero() {
		c.schedule(c.delay)
	}
	return nil
}

func (c *Catalog) changes() []*change {
	all := make([]*change, 0, len(c.pending[Objects])+len(c.pending[Records]))
	for _, set := range c.pending {
		for _, ch := range set {
			all = append(all, ch)
		}
	}
	return all
}

// schedule arranges for a commit to start within wait.
func (c *Catalog) schedule(wait time.Duration) {
	due := time.Now().Add(wait)
	if c.closed || c.readOnly || !c.commitDue.IsZero() && c.commitDue.Before(due) {
		return
	}
	c.commitDue = due
	if c.commitTimer == nil {
		c.commitTimer = time.AfterFunc(wait, c.commitInBackground)
	} else {
		c.commitTimer.Reset(wait)
	}
}

// makeRoom commits on behalf of a writer that cannot go on otherwise.
func (c *Catalog) makeRoom() error {
	c.writing.Lock()
	defer c.writing.Unlock()
	c.mu.Lock()
	closed, failure, full := c.closed, c.failure, c.pendingSize >= maxPending
	c.mu.Unlock()
	switch {
	case closed || failure == nil && !full:
		return nil
	case failure != nil && !c.retry.due(c.fs, c.dir):
		return failure
	}
	return c.commitPending()
}
