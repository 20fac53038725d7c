package retention

import (
	"context"
	"fmt"
	"time"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/base/units"
	"github.com/satchel/satchel/internal/client/workers"
)

// A download that does not fit waits for brief holds to end. The owner of such a hold may
// itself be waiting for this download, so the wait is bounded: by briefHoldWait while
// no hold ends, and by longestHoldWait in all.
const (
	briefHoldWait   = 2 * time.Second
	longestHoldWait = time.Minute
)

// A Reservation is space under a quota, set aside for one download.
type Reservation struct {
	cache       *Cache
	quota, size int64
	arriving    int64 // its share of the account's
	mustEvict   bool  // the room is set aside, but not yet free
	replaced    int64 // the size of what will be deleted when the download ends
	surplus     int64 // by how much that is more than the download needs
}

// NewReservation returns an empty reservation. With a quota of zero, it can grow without limit.
func (c *Cache) NewReservation(quota int64) *Reservation { return &Reservation{cache: c, quota: quota} }

// Grow makes the reservation at least that large, and evicts what it must. If the quota
// cannot be met it evicts nothing, and the error matches [cache.ErrDiskFull].
func (r *Reservation) Grow(ctx context.Context, size int64) error { return r.grow(ctx, size, true) }

// SetAside is like Grow, but leaves the evicting to the next Grow. So a download that
// cannot reach its host costs the player no cached asset.
func (r *Reservation) SetAside(ctx context.Context, size int64) error {
	return r.grow(ctx, size, false)
}

func (r *Reservation) grow(ctx context.Context, size int64, evict bool) error {
	if r.quota <= 0 || size-r.replaced <= r.size && (!evict || !r.mustEvict) {
		return nil
	}
	return r.await(ctx, max(size, r.size), func() (bool, error) { return r.take(size, nil, evict) })
}

// SetAsideForUpdate is SetAside for an object that is made from others, which it holds until end
// is called. If the cache is full, the object takes their place and its patch gets no room: the
// cache is above its quota meanwhile, and end deletes them if the object has arrived.
func (r *Reservation) SetAsideForUpdate(ctx context.Context, size, patchSize int64, sources []cache.Digest) (end func(arrived bool), err error) {
	c, release := r.cache, func() {}
	var replaced []cache.Digest
	end = func(arrived bool) {
		release()
		r.replaced, r.surplus = 0, 0
		if arrived {
			_ = c.DeleteUnpinned(replaced) // otherwise the next download evicts them
		} else {
			r.Release() // so that the next way can wait for room
		}
	}
	if r.quota <= 0 {
		release = c.Hold(sources...)
		return end, nil
	}
	// While this waits it holds nothing, or it would leave no room for the downloads that it waits for.
	return end, r.await(ctx, size, func() (bool, error) {
		replaced, r.replaced = nil, 0
		plan, short, err := c.planEviction(r.quota, size+patchSize, sources)
		if err != nil {
			return false, err
		}
		if short > 0 || !plan.isEmpty() {
			replaced, r.replaced = c.evictableAmong(sources)
			r.replaced += patchSize
		}
		// Other downloads wait only for a reservation that is not empty.
		r.surplus = max(r.replaced+1-size-patchSize, 0)
		fits, err := r.take(size+patchSize+r.surplus, sources, false)
		if fits {
			release = c.Hold(sources...)
		}
		return fits, err
	})
}

// take makes the reservation that large if the quota allows it. It needs deleteMu.
func (r *Reservation) take(size int64, spare []cache.Digest, evict bool) (bool, error) {
	c, more := r.cache, max(size-r.replaced-r.size, 0)
	plan, short, err := c.planEviction(r.quota, more-r.surplus, spare)
	if err != nil {
		return false, err
	}
	// Another download counts twice for a moment as it ends, which must not take back room that was set aside.
	if short > 0 && (more > 0 || !r.mustEvict || short > c.account.arriving-r.arriving) {
		return false, nil
	}
	if evict {
		if err := c.evict(plan); err != nil {
			return false, err
		}
	}
	c.account.reserved += more
	r.size, r.mustEvict = r.size+more, !evict && !plan.isEmpty()
	c.account.arriving += r.size + r.replaced - r.arriving
	r.arriving = r.size + r.replaced
	return true, nil
}

// await calls take with deleteMu, until it succeeds or there is nothing left to wait for.
func (r *Reservation) await(ctx context.Context, size int64, take func() (bool, error)) error {
	c, start, ended := r.cache, time.Now(), -1
	for giveUp := time.Now().Add(briefHoldWait); size <= r.quota; {
		changed := c.changed.Next()
		c.deleteMu.Lock()
		fits, err := take()
		// Only an empty reservation waits for others, so two that grow never wait for each other.
		busy := err == nil && r.size == 0 && c.account.reserved > 0
		c.deleteMu.Unlock()
		if fits || err != nil {
			return err
		}
		c.mu.Lock()
		brief, moved := c.brief > 0, c.briefEnded != ended && time.Since(start) < longestHoldWait
		ended = c.briefEnded
		c.mu.Unlock()
		if busy || brief && moved {
			giveUp = time.Now().Add(briefHoldWait)
		} else if !brief || time.Now().After(giveUp) {
			break
		}
		if !workers.Sleep(ctx, briefHoldWait, changed) {
			return context.Cause(ctx)
		}
	}
	if cause := c.ReadOnly(); cause != nil {
		return fmt.Errorf("%w: its folder cannot be written (%s), and %s does not fit in %s of memory beside what is kept or in use",
			cache.ErrDiskFull, cause.Error(), units.Bytes(size), units.Bytes(r.quota))
	}
	return fmt.Errorf("%w: %s does not fit in the quota of %s beside what is kept or in use",
		cache.ErrDiskFull, units.Bytes(size), units.Bytes(r.quota))
}

// Release gives the reserved space back.
func (r *Reservation) Release() {
	if r.size > 0 {
		r.cache.deleteMu.Lock()
		r.cache.account.reserved -= r.size
		r.cache.account.arriving -= r.arriving
		r.cache.deleteMu.Unlock()
		r.size, r.arriving, r.mustEvict = 0, 0, false
		r.cache.changed.Fire()
	}
}
