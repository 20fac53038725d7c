package retention

import (
	"sync"

	"github.com/satchel/satchel/cache"
)

// Hold keeps objects from being evicted, collected or removed, by any process, until
// release is called, which may be done more than once. Release never waits for I/O.
func (c *Cache) Hold(digests ...cache.Digest) (release func()) { return c.hold(digests, 0) }

// HoldAfterDeletions is like Hold, but first waits for any deletion that is under way. An
// object that the caller finds afterwards is sure to stay until the release.
func (c *Cache) HoldAfterDeletions(digests ...cache.Digest) (release func()) {
	c.deleteMu.Lock()
	defer c.deleteMu.Unlock()
	return c.hold(digests, 0)
}

// HoldBriefly is Hold for an object that is about to be read. A download that needs
// its room waits for the release instead of failing. Other processes do not see this hold.
func (c *Cache) HoldBriefly(d cache.Digest) (release func()) { return c.hold([]cache.Digest{d}, 1) }

func (c *Cache) hold(digests []cache.Digest, brief int) func() {
	unmark := func() {}
	if brief == 0 && len(digests) > 0 {
		unmark = c.MarkInUse(digests)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, d := range digests {
		c.holds[d]++
	}
	c.brief += brief
	return sync.OnceFunc(func() {
		unmark()
		c.mu.Lock()
		for _, d := range digests {
			c.holds[d]--
			if c.holds[d] == 0 {
				delete(c.holds, d)
			}
		}
		c.brief, c.briefEnded = c.brief-brief, c.briefEnded+brief
		c.frees++
		c.mu.Unlock()
		c.changed.Fire()
	})
}

func (c *Cache) isHeld(d cache.Digest) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.holds[d] > 0
}

// An Index names objects. Collection spares those of every index that is in use.
type Index interface {
	// Key is equal for two indexes that name the same objects.
	Key() string

	// VisitObjects visits every variant's object. It fills a path that has variables with
	// each of the sets of values.
	VisitObjects(values []map[string]string, visit func(ID))
}

// UseIndexes marks indexes as in use until done is called, which may be done more than once.
// It never waits for I/O.
func (c *Cache) UseIndexes(indexes ...Index) (done func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.indexes[&indexes] = struct{}{}
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.indexes, &indexes)
	}
}

// IndexesInUse returns the indexes that the loaders of this cache are using, by key.
func (c *Cache) IndexesInUse() map[string]Index {
	c.mu.Lock()
	defer c.mu.Unlock()
	all := map[string]Index{}
	for indexes := range c.indexes {
		for _, x := range *indexes {
			all[x.Key()] = x
		}
	}
	return all
}
