package retention

import (
	"slices"
	"sync"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/base/pace"
)

// Hold keeps objects from being deleted, by any process, until release is called, which may be
// done more than once. An object that the caller finds after Hold stays until then, and so does
// one that arrives later. Release never waits for I/O.
func (c *Cache) Hold(digests ...cache.Digest) (release func()) {
	if len(digests) == 0 {
		return func() {}
	}
	unmark, doomed := c.MarkInUse(digests), false
	c.mu.Lock()
	for _, d := range digests {
		c.holds[d]++
		doomed = doomed || c.deleting[d]
	}
	c.mu.Unlock()
	if doomed {
		c.deleteMu.Lock()
		defer c.deleteMu.Unlock()
	}
	return sync.OnceFunc(func() {
		unmark()
		c.mu.Lock()
		for _, d := range digests {
			if c.holds[d]--; c.holds[d] == 0 {
				delete(c.holds, d)
			}
		}
		c.releases++
		c.mu.Unlock()
		c.changed.Fire()
	})
}

// heldNow returns a test of whether any process holds an object. It asks the others once.
func (c *Cache) heldNow() func(cache.Digest) bool { return c.heldAfter(nil) }

// heldAfter is heldNow as if this process had that many more holds on each object.
func (c *Cache) heldAfter(more map[cache.Digest]int) func(cache.Digest) bool {
	usedByOthers := sync.OnceValue(c.UsedByOthers)
	return func(d cache.Digest) bool {
		c.mu.Lock()
		held := c.holds[d]+more[d] > 0
		c.mu.Unlock()
		return held || usedByOthers()(d)
	}
}

// delete is the only place that deletes objects. It passes over those that this process holds,
// as the store does for other processes. It needs deleteMu.
func (c *Cache) delete(digests []cache.Digest) error {
	for batch := range slices.Chunk(digests, 4*paceEvery) {
		batch, done := c.doom(batch)
		err := c.Delete(batch...)
		if done(); err != nil {
			return err
		}
		for _, d := range batch {
			c.account.remove(d)
		}
		pace.Yield()
	}
	return nil
}

// forget deletes a record about some objects if it is stale, unless any process holds one of them.
// It needs deleteMu.
func (c *Cache) forget(record string, isStale func() bool, about ...cache.Digest) error {
	unheld, done := c.doom(about)
	defer done()
	if len(unheld) < len(about) || !isStale() {
		return nil
	}
	return c.DeleteUnusedRecord(record, about...)
}

// doom returns those of the objects that this process does not hold. Until done, a new hold of one
// waits for deleteMu, which the caller has.
func (c *Cache) doom(digests []cache.Digest) (unheld []cache.Digest, done func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	unheld = slices.DeleteFunc(slices.Clone(digests), func(d cache.Digest) bool { return c.holds[d] > 0 })
	c.deleting = setOf(unheld)
	return unheld, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.deleting = nil
	}
}

// deleteUnpinned deletes those of the objects that are neither pinned nor held.
func (c *Cache) deleteUnpinned(digests []cache.Digest) error {
	if len(digests) == 0 {
		return nil
	}
	c.deleteMu.Lock()
	defer c.deleteMu.Unlock()
	pinOf, err := c.pinsNow()
	if err != nil {
		return err
	}
	return c.delete(slices.DeleteFunc(slices.Clone(digests), func(d cache.Digest) bool { return pinOf(d) != Unpinned }))
}

func setOf[T comparable](list []T) map[T]bool {
	set := make(map[T]bool, len(list))
	for _, item := range list {
		set[item] = true
	}
	return set
}
