package retention

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/transport"
)

// A Lease is the right to download one object, which one caller in the process has at a time.
type Lease struct {
	cache   *Cache
	key     cache.Key
	waiting [transport.Background - transport.Urgent + 1]atomic.Int32 // by class
}

// Lease waits until it can take an object's lease. Meanwhile the holder sees the waiter's
// class in [Lease.UrgentWaiter], and can download at that priority.
func (c *Cache) Lease(ctx context.Context, id ID, class transport.Class) (*Lease, error) {
	mine, waiting := &Lease{cache: c, key: id.Key}, new(atomic.Int32)
	defer func() { waiting.Add(-1) }()
	err := c.waitUntil(ctx, func() bool {
		other := c.leases[id.Key]
		if other == nil {
			c.leases[id.Key] = mine
			return true
		}
		if count := &other.waiting[class-transport.Urgent]; count != waiting {
			waiting = count // an earlier one was of a lease that has ended
			waiting.Add(1)
		}
		return false
	})
	return mine, err
}

// UrgentWaiter returns the most urgent class with which another loader waits for the object.
func (l *Lease) UrgentWaiter() transport.Class {
	class := transport.Urgent
	for class < transport.Background && l.waiting[class-transport.Urgent].Load() == 0 {
		class++
	}
	return class
}

// Release ends the lease.
func (l *Lease) Release() {
	l.cache.mu.Lock()
	delete(l.cache.leases, l.key)
	l.cache.mu.Unlock()
	l.cache.changed.Fire()
}

// waitUntil calls try under the lock, and again after each change, until it succeeds.
func (c *Cache) waitUntil(ctx context.Context, try func() bool) error {
	for {
		changed := c.changed.Next()
		c.mu.Lock()
		ok := try()
		c.mu.Unlock()
		if ok {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// A RangeOwner stands for one loader. Its address is its identity.
type RangeOwner struct{ _ byte }

// ClaimRange says that a loader's range is about to bring these objects. It first waits for
// the ranges of other loaders that bring one of them. Unlike [Cache.Lease] it holds up no
// single download, so an urgent object never waits for a range.
func (c *Cache) ClaimRange(ctx context.Context, by *RangeOwner, ids []ID) (release func(), err error) {
	claimedByOther := func(id ID) bool { return c.claims[id.Key] != nil && c.claims[id.Key] != by }
	err = c.waitUntil(ctx, func() bool {
		if slices.ContainsFunc(ids, claimedByOther) {
			return false
		}
		for _, id := range ids {
			c.claims[id.Key] = by
		}
		return true
	})
	if err != nil {
		return nil, err
	}
	return func() {
		c.mu.Lock()
		for _, id := range ids {
			delete(c.claims, id.Key)
		}
		c.mu.Unlock()
		c.changed.Fire()
	}, nil
}
