package cache

import (
	"context"

	"github.com/satchel/satchel/internal/store/lease"
)

// A LeaseRequest asks for a [Lease].
type LeaseRequest struct {
	Key Key

	// Small says that the download is not worth a lock unless another process is there.
	Small bool

	// Arrived is called again and again during the wait, which it ends by returning true.
	Arrived func() bool
}

// A Lease asks other processes to wait for a download rather than repeat it. They do so while
// it makes progress. The methods do nothing on a nil Lease.
type Lease lease.Lease

// Progress notes that the download is moving. It is cheap enough to call for every read.
func (l *Lease) Progress() { (*lease.Lease)(l).Progress() }

// Release ends the lease, as soon as other processes can see what has been stored.
func (l *Lease) Release() { (*lease.Lease)(l).Release() }

// leaseTable gives a shared store its method Lease.
type leaseTable struct{ table *lease.Table }

func (t leaseTable) Lease(ctx context.Context, r LeaseRequest) (*Lease, error) {
	l, err := t.table.Acquire(ctx, r.Key, r.Small, r.Arrived)
	return (*Lease)(l), err
}
