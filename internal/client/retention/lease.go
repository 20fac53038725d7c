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
	s       *Stock
	key     cache.Key
	waiting [transport.Background - transport.Urgent + 1]atomic.Int32 // by class
}

// Lock waits for an object's lease, and meanwhile lends its class to whoever has it.
func (s *Stock) Lock(ctx context.Context, id ID, class transport.Class) (*Lease, error) {
	mine, lent := &Lease{s: s, key: id.Key}, new(atomic.Int32)
	defer func() { lent.Add(-1) }()
	err := s.await(ctx, func() bool {
		other := s.locked[id.Key]
		if other == nil {
			s.locked[id.Key] = mine
			return true
		}
		if count := &other.waiting[class-transport.Urgent]; count != lent {
			lent = count // an earlier one was of a lease that has ended
			lent.Add(1)
		}
		return false
	})
	return mine, err
}

// Wanted returns the most urgent class with which another loader waits for the object.
func (l *Lease) Wanted() transport.Class {
	class := transport.Urgent
	for class < transport.Background && l.waiting[class-transport.Urgent].Load() == 0 {
		class++
	}
	return class
}

// Unlock ends the lease.
func (l *Lease) Unlock() {
	l.s.mu.Lock()
	delete(l.s.locked, l.key)
	l.s.mu.Unlock()
	l.s.changed.Fire()
}

// await calls try under the lock, and again after each change, until it succeeds.
func (s *Stock) await(ctx context.Context, try func() bool) error {
	for {
		changed := s.changed.Next()
		s.mu.Lock()
		ok := try()
		s.mu.Unlock()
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

// A Claimant stands for one loader. Its address is its identity.
type Claimant struct{ _ byte }

// Claim says that a loader's range is about to bring these objects. It first waits for
// the ranges of other loaders that bring one of them. Unlike [Stock.Lock] it holds up no
// single download, so an urgent object never waits for a range.
func (s *Stock) Claim(ctx context.Context, by *Claimant, ids []ID) (release func(), err error) {
	claimedByOther := func(id ID) bool { return s.claims[id.Key] != nil && s.claims[id.Key] != by }
	err = s.await(ctx, func() bool {
		if slices.ContainsFunc(ids, claimedByOther) {
			return false
		}
		for _, id := range ids {
			s.claims[id.Key] = by
		}
		return true
	})
	if err != nil {
		return nil, err
	}
	return func() {
		s.mu.Lock()
		for _, id := range ids {
			delete(s.claims, id.Key)
		}
		s.mu.Unlock()
		s.changed.Fire()
	}, nil
}

// IsShared reports whether more than one loader uses the stock.
func (s *Stock) IsShared() bool {
	registry.Lock()
	defer registry.Unlock()
	return s.users > 1
}
