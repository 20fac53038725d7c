package retention

import "github.com/satchel/satchel/cache"

// A readOnlyStore is a store in a folder that cannot be written. It keeps what is new in
// memory, and only that can be evicted or counts against a quota.
type readOnlyStore interface {
	ReadOnly() (inMemory cache.Objects, limit int64, cause error)
}

// ReadOnly returns why the store's folder cannot be written, or nil.
func (c *Cache) ReadOnly() (cause error) {
	if store, ok := c.Store.(readOnlyStore); ok {
		_, _, cause = store.ReadOnly()
	}
	return cause
}

// Quota returns the quota to apply in place of the one that the game has set, which may be 0.
// In a read-only store that is half of its memory, which leaves room for indexes.
func (c *Cache) Quota(configured int64) int64 {
	if store, ok := c.Store.(readOnlyStore); ok {
		if _, limit, _ := store.ReadOnly(); configured == 0 || configured > limit/2 {
			return limit / 2
		}
	}
	return configured
}

// listDeletable lists the objects whose deletion would free room.
func (c *Cache) listDeletable() ([]cache.Entry, error) {
	if store, ok := c.Store.(readOnlyStore); ok {
		inMemory, _, _ := store.ReadOnly()
		return inMemory.List()
	}
	return c.List()
}
