//go:build !js

package catalog

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/base/backoff"
	"github.com/satchel/satchel/internal/store/diskfs"
)

// commitPending commits the pending set, which stays readable if that fails.
// Like the rest of this file, it needs c.writing.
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
