package cache

import (
	"context"

	"github.com/satchel/satchel/internal/store/lease"
)

// leaseTable gives a shared store its method Lease.
type leaseTable struct{ table *lease.Table }

func (t leaseTable) Lease(ctx context.Context, key Key, small bool, arrived func() bool) (progress, release func(), _ error) {
	l, err := t.table.Acquire(ctx, key, small, arrived)
	if l == nil {
		return nil, nil, err
	}
	return l.Progress, l.Release, nil
}
