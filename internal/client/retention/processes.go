package retention

import (
	"context"
	"crypto/sha256"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/store/lease"
)

// AwaitOtherProcesses waits while another process or browser tab is downloading the same
// thing. The caller then downloads what is still missing, reports its progress to the
// lease, and releases it. The lease may be nil, and is usable all the same.
func (c *Cache) AwaitOtherProcesses(ctx context.Context, r lease.Request) (*lease.Lease, error) {
	l, err := c.Store.Lease(ctx, cache.LeaseRequest{Key: r.Key, Small: r.Small, Arrived: r.Arrived})
	return (*lease.Lease)(l), err
}

// A run is marked as in use like an object, under a digest that no content has.
func runMark(owner string) cache.Digest { return sha256.Sum256([]byte("a run of " + owner)) }

// MarkRunning makes [Cache.OthersAreRunning] true in other processes, until the last Detach.
func (c *Cache) MarkRunning(owner string) {
	c.deleteMu.Lock()
	defer c.deleteMu.Unlock()
	if name := "run/" + owner; c.marks[name].release == nil {
		c.marks[name] = pinMarks{release: c.MarkInUse([]cache.Digest{runMark(owner)})}
	}
}

// OthersAreRunning reports whether another loader in this process uses the cache, or another
// process has marked itself as running with that index URL.
func (c *Cache) OthersAreRunning(owner string) bool {
	return c.IsShared() || c.UsedByOthers()(runMark(owner))
}
