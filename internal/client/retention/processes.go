package retention

import (
	"context"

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
