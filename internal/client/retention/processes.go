package retention

import (
	"context"
	"crypto/sha256"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/store/lease"
)

// A sharedStore is a store that other processes use at the same time. The store on disk
// is one, and documents these methods.
type sharedStore interface {
	MarkInUse([]cache.Digest) (release func())
	UsedByOthers() func([32]byte) bool
	OutsideChanges() int64
	UpdateRecord(name string, update func(old []byte) []byte) error
}

// unshared is the sharedStore for any other store.
type unshared struct{ cache.Records }

func (unshared) MarkInUse([]cache.Digest) func()   { return func() {} }
func (unshared) UsedByOthers() func([32]byte) bool { return func([32]byte) bool { return false } }
func (unshared) OutsideChanges() int64             { return 0 }

func (u unshared) UpdateRecord(name string, update func([]byte) []byte) error {
	old, _ := u.Record(name) // an unreadable one counts as none
	return u.SetRecord(name, update(old))
}

func sharingOf(store cache.Store) sharedStore {
	if shared, ok := store.(sharedStore); ok {
		return shared
	}
	return unshared{store}
}

// AwaitOtherProcesses waits while another process or browser tab is downloading the same
// thing. The caller then downloads what is still missing, reports its progress to the
// lease, and releases it. The lease may be nil, and is usable all the same.
func (c *Cache) AwaitOtherProcesses(ctx context.Context, r lease.Request) (*lease.Lease, error) {
	var table *lease.Table
	if store, ok := c.Store.(interface{ Leases() *lease.Table }); ok {
		table = store.Leases()
	}
	return table.Acquire(ctx, r)
}

// Losses returns a number that changes when the store finds that it has lost something.
func (c *Cache) Losses() int64 {
	if store, ok := c.Store.(interface{ Losses() int64 }); ok {
		return store.Losses()
	}
	return 0
}

// A run is marked as in use like an object, under a digest that no content has.
func runMark(owner string) cache.Digest { return sha256.Sum256([]byte("a run of " + owner)) }

// MarkRunning makes [Cache.OthersAreRunning] true in other processes, until the last Detach.
func (c *Cache) MarkRunning(owner string) {
	c.deleteMu.Lock()
	defer c.deleteMu.Unlock()
	if name := "run/" + owner; c.marks[name].release == nil {
		c.marks[name] = pinMarks{release: c.shared.MarkInUse([]cache.Digest{runMark(owner)})}
	}
}

// OthersAreRunning reports whether another loader in this process uses the cache, or another
// process has marked itself as running with that index URL.
func (c *Cache) OthersAreRunning(owner string) bool {
	return c.IsShared() || c.shared.UsedByOthers()(runMark(owner))
}
