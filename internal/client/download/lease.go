package download

import (
	"context"

	"github.com/satchel/satchel/cache"
)

// A processLease asks other processes to wait for a download rather than repeat it. The methods do
// nothing on a nil one.
type processLease struct{ progress, release func() }

// leaseAmongProcesses is the store's Lease.
func leaseAmongProcesses(ctx context.Context, store cache.Store, key cache.Key, small bool, arrived func() bool) (*processLease, error) {
	progress, release, err := store.Lease(ctx, key, small, arrived)
	if release == nil {
		return nil, err
	}
	return &processLease{progress, release}, nil
}

func (l *processLease) Progress() {
	if l != nil {
		l.progress()
	}
}

func (l *processLease) Release() {
	if l != nil {
		l.release()
	}
}
