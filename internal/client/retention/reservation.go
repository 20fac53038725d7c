package retention

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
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

// It also waits for the downloads of other processes, and looks again about every othersPoll. If they
// give no sign of life for othersPatience, as when one is suspended, their room counts as free.
const (
	othersPoll     = 50 * time.Millisecond
	othersPatience = 3 * time.Second
)

// HoldBriefly is [Cache.Hold] for an object that is about to be read. A download that needs
// its room waits for the release instead of failing.
func (c *Cache) HoldBriefly(d cache.Digest) (release func()) {
	c.mu.Lock()
	c.brief++
	c.mu.Unlock()
	end := c.Hold(d)
	return sync.OnceFunc(func() {
		end()
		c.mu.Lock()
		c.brief, c.briefEnded = c.brief-1, c.briefEnded+1
		c.mu.Unlock()
		c.changed.Fire()
	})
}

// A Reservation is space under a quota, set aside for one download.
type Reservation struct {
	cache       *Cache
	quota, size int64
	arriving    int64 // its share of the account's
	mustEvict   bool  // the room is set aside, but not yet free
	replaced    int64 // the size of what will be deleted when the download ends
	surplus     int64 // by how much that is more than the download needs

	newGuessesFrom time.Time // see [demand]

	unreserve  []func() // tell other processes of its end
	others     int64    // what they had reserved at the last try
	othersGone bool     // they have stood still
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
	return r.await(ctx, max(size, r.size), func() (bool, error) { return r.take(size, nil, spare, evict) })
}

// TakeFree is Grow for what nobody has asked for. It never waits, and evicts only derived objects,
// and what was read ahead before a time and never used.
func (r *Reservation) TakeFree(size int64, before time.Time) (fits bool) {
	if r.quota <= 0 {
		return true
	}
	r.cache.deleteMu.Lock()
	defer r.cache.deleteMu.Unlock()
	r.newGuessesFrom = before
	fits, _ = r.take(size, nil, readAhead, true) // a download that is asked for reports the fault
	return fits
}

// NoteReadAhead says that nobody has asked for an object that has just been committed. Until it
// is read, it counts as never used.
func (r *Reservation) NoteReadAhead(d cache.Digest) error {
	if r.quota <= 0 {
		return nil
	}
	return r.cache.noteRank(readAhead, note{kind: aheadNote, owner: d, object: d})
}

// SetAsideForUpdate is SetAside for an object that is made from others, which it holds until end
// is called. If the cache is full, the object takes their place and its patch gets no room: the
// cache is above its quota meanwhile, and end deletes them if the object has arrived.
func (r *Reservation) SetAsideForUpdate(ctx context.Context, size, patchSize int64, sources []cache.Digest) (end func(arrived bool), err error) {
	c, release := r.cache, func() {}
	var replaced deletion
	end = func(arrived bool) {
		release()
		r.replaced, r.surplus = 0, 0
		if arrived {
			_ = c.deleteUnpinned(replaced.digests()) // otherwise the next download evicts them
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
		replaced, r.replaced = deletion{}, 0
		plan, short, err := c.planEviction(demand{quota: r.quota, size: size + patchSize, others: c.ReservedByOthers(), upTo: spare, sources: sources})
		if err != nil {
			return false, err
		}
		if short > 0 || plan.size() > 0 {
			replaced = c.evictableAmong(sources)
			r.replaced = replaced.size() + patchSize
		}
		// Other downloads wait only for a reservation that is not empty.
		r.surplus = max(r.replaced+1-size-patchSize, 0)
		fits, err := r.take(size+patchSize+r.surplus, sources, spare, false)
		if fits {
			release = c.Hold(sources...)
		}
		return fits, err
	})
}

// take makes the reservation that large if the quota allows it. It needs deleteMu.
func (r *Reservation) take(size int64, sources []cache.Digest, upTo rank, evict bool) (fits bool, _ error) {
	c, more := r.cache, max(size-r.replaced-r.size, 0)
	if r.others = 0; more > 0 {
		// Each process reserves first and looks second, so of two, at least one sees the other.
		unreserve := c.Reserve(more)
		defer func() {
			if fits {
				r.unreserve = append(r.unreserve, unreserve)
			} else {
				unreserve()
			}
		}()
		if !r.othersGone {
			r.others = c.ReservedByOthers()
		}
	}
	var plan deletion
	for again := true; again; { // a victim may be held just before it is deleted
		var short int64
		var err error
		plan, short, err = c.planEviction(demand{r.quota, more - r.surplus, r.size, r.others, upTo, sources, r.newGuessesFrom})
		// Another download counts twice for a moment as it ends, which must not take back room that was set aside.
		if err != nil || short > 0 && (more > 0 || !r.mustEvict || short > c.account.arriving-r.arriving) {
			return false, err
		}
		if evict {
			if err := c.deleteAll(plan); err != nil {
				return false, err
			}
		}
		again = evict && slices.ContainsFunc(plan.objects, func(e cache.Entry) bool { return c.account.sizes[e.Digest] > 0 })
	}
	c.account.reserved += more
	r.size, r.mustEvict = r.size+more, !evict && plan.size() > 0
	c.account.arriving += r.size + r.replaced - r.arriving
	r.arriving = r.size + r.replaced
	return true, nil
}

// await calls take with deleteMu, until it succeeds or there is nothing left to wait for.
func (r *Reservation) await(ctx context.Context, size int64, take func() (bool, error)) error {
	c, start, ended := r.cache, time.Now(), -1
	othersMoved, othersAt := start, int64(0)
	for giveUp := start.Add(briefHoldWait); size <= r.quota; {
		changed := c.changed.Next()
		c.deleteMu.Lock()
		fits, err := take()
		// Only an empty reservation waits for others, so two that grow never wait for each other.
		busy := err == nil && r.size == 0 && c.account.reserved+r.others > 0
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
		wait := briefHoldWait
		if r.others > 0 {
			if at := c.othersProgress(); at != othersAt {
				othersMoved, othersAt = time.Now(), at
			}
			wait, r.othersGone = othersPoll/2+rand.N(othersPoll), time.Since(othersMoved) > othersPatience
		}
		if !workers.Sleep(ctx, wait, changed) {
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

// othersProgress returns a number that changes while other processes download.
func (c *Cache) othersProgress() int64 {
	drafts, _ := c.idleDrafts() // what cannot be listed shows no life
	return c.OutsideChanges() + totalSize(drafts)
}

// Release gives the reserved space back.
func (r *Reservation) Release() {
	if r.size > 0 {
		r.cache.deleteMu.Lock()
		r.cache.account.reserved -= r.size
		r.cache.account.arriving -= r.arriving
		r.cache.deleteMu.Unlock()
		for _, unreserve := range r.unreserve {
			unreserve()
		}
		r.size, r.arriving, r.mustEvict, r.unreserve = 0, 0, false, nil
		r.cache.changed.Fire()
	}
}
