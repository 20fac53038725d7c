//go:build !js

package catalog

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/base/backoff"
	"github.com/satchel/satchel/internal/store/diskfs"
)

const (
	// A commit waits for more writes, so that one pair of syncs serves many. The
	// wait is a multiple of the last commit's duration, which bounds the share of
	// time that commits take as the tables grow.
	minDelay    = 100 * time.Millisecond
	maxDelay    = time.Second
	delayFactor = 8

	eagerSize   = 4 << 20 // a pending set this large is committed at once
	maxPending  = 8 << 20 // and at this size, writers wait
	changeExtra = 200     // memory that a change takes beside its key and data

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
	ifUnused bool                // a deletion spares an object that another process is using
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

// Delete removes an item, unless another process has written or used it anew by the time of
// the commit. It is never refused.
func (c *Catalog) Delete(t Table, key string) error { return c.delete(t, key, false) }

// DeleteUnused is Delete for an object that also stays if another process is using it.
func (c *Catalog) DeleteUnused(key [32]byte) error { return c.delete(Objects, string(key[:]), true) }

func (c *Catalog) delete(t Table, key string, ifUnused bool) error {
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

// commitPending commits the pending set, which stays readable if that fails.
// Like the rest of this file, it needs writing.
func (c *Catalog) commitPending() error {
	if c.readOnly {
		return nil
	}
	c.mu.Lock()
	changes := c.changes()
	defer c.runAfterCommit(len(c.afterCommit))
	c.mu.Unlock()

	start := time.Now()
	err := c.commit(changes)
	if diskfs.IsFull(err) && c.commitDeletions(changes) {
		c.mu.Lock()
		changes = c.changes()
		c.mu.Unlock()
		err = c.commit(changes)
	}
	if err != nil {
		c.retry.failed(c.fs, c.dir, start)
	} else if len(changes) > 0 {
		c.retry = retryState{}
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	c.failure, c.commitDue = err, time.Time{}
	if c.commitTimer != nil {
		c.commitTimer.Stop()
	}
	c.delay = min(max(delayFactor*time.Since(start), minDelay), maxDelay)
	switch {
	case err != nil:
		c.schedule(idleRetry.Ceiling(c.retry.failures))
	case c.pendingSize >= eagerSize || len(c.afterCommit) >= 2*maxAfterCommit:
		c.schedule(0)
	case c.pendingSize > 0:
		c.schedule(c.delay)
	}
	return err
}

// commitDeletions lets deletions overtake writes that do not fit. Even deleting
// needs free pages, so it takes smaller steps until one fits, which frees pages
// for a larger one. It reports whether any went through.
func (c *Catalog) commitDeletions(changes []*change) (progress bool) {
	changes = slices.DeleteFunc(changes, func(ch *change) bool { return !ch.deletion })
	// In the order of their bodies, deletions empty pages instead of rewriting them.
	body := make(map[*change]uint64, len(changes))
	_, _ = c.read(func(view *snapshot) error {
		for _, ch := range changes {
			r, _, _ := view.row(ch.table, []byte(ch.key))
			body[ch] = r.body
		}
		return nil
	})
	slices.SortFunc(changes, func(a, b *change) int { return cmp.Compare(body[a], body[b]) })
	for step := len(changes); len(changes) > 0; {
		n := min(step, len(changes))
		switch err := c.commit(changes[:n]); {
		case err == nil:
			changes, step, progress = changes[n:], 2*n, true
		case n == 1:
			return progress
		default:
			step = (n + 3) / 4
		}
	}
	return progress
}

func (c *Catalog) commit(changes []*change) error {
	if len(changes) == 0 {
		return nil
	}
	if err := c.transact(func(p *plan) error { return p.addChanges(changes, sync.OnceValue(c.owner.UsedByOthers)) }); err != nil {
		return err
	}
	c.mu.Lock()
	for _, ch := range changes {
		if set := c.pending[ch.table]; set[ch.key] == ch {
			delete(set, ch.key)
			c.pendingSize -= ch.cost()
		}
	}
	c.mu.Unlock()
	_ = c.compactIf(mostlyFree) // the old file will do
	return nil
}

// commitUses stores use times. Failing to is no error: a cache on a read-only
// disk still serves.
func (c *Catalog) commitUses() {
	c.mu.Lock()
	c.usesTimer = nil
	uses := maps.Clone(c.uses)
	// The use of a pending object must wait until the object has a row.
	maps.DeleteFunc(uses, func(key [32]byte, _ int64) bool { return c.pending[Objects][string(key[:])] != nil })
	c.mu.Unlock()
	if len(uses) == 0 || c.readOnly || c.transact(func(p *plan) error { return p.addUses(uses) }) != nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.uses, func(key [32]byte, used int64) bool { return uses[key] == used })
}

// idleRetry spaces the attempts at a failed commit while no writer asks for one.
var idleRetry = backoff.Policy{First: time.Second, Max: time.Minute}

// A retryState keeps a failing disk from being tried by every writer in turn.
type retryState struct {
	notBefore time.Time
	free      uint64
	failures  int
}

func (b *retryState) failed(fsys diskfs.FS, dir string, start time.Time) {
	b.notBefore = time.Now().Add(min(max(delayFactor*time.Since(start), minDelay), maxDelay))
	b.free = fsys.Free(dir)
	b.failures++
}

// due reports whether time has passed or room has appeared since the failure.
func (b *retryState) due(fsys diskfs.FS, dir string) bool {
	return time.Now().After(b.notBefore) || fsys.Free(dir) > b.free
}
