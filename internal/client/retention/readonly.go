package retention

import "github.com/satchel/satchel/cache"

// ReadOnly returns why the store's folder cannot be written, or nil.
func (c *Cache) ReadOnly() (cause error) {
	_, _, cause = c.Store.ReadOnly()
	return cause
}

// Quota returns the quota to apply in place of the one that the game has set, which may be 0.
// In a read-only store that is half of its memory, which leaves room for indexes.
func (c *Cache) Quota(configured int64) int64 {
	if _, limit, cause := c.Store.ReadOnly(); cause != nil && (configured == 0 || configured > limit/2) {
		return limit / 2
	}
	return configured
}

// listDeletable lists the objects whose deletion would free room.
func (c *Cache) listDeletable() ([]cache.Entry, error) {
	if inMemory, _, cause := c.Store.ReadOnly(); cause != nil {
		return inMemory.List()
	}
	return c.List()
}
