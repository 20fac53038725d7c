package download

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/store/lease"
	"github.com/satchel/satchel/transport"
)

// A fetchControl connects a running download to the queue.
type fetchControl struct {
	Class func() transport.Class

	// Progress reports how much of a file has arrived. total may be -1.
	Progress func(done, total int64)
}

// A fetcher brings objects when the queue tells it to. It is safe for concurrent use.
type fetcher struct {
	host  Host
	cache *retention.Cache
	quota int64
	log   *slog.Logger

	hosts      int
	maxUnsized int64
	rangeOwner retention.RangeOwner

	// decoders holds *zstd.Decoder values with no dictionary. Each fetcher has its own, as the
	// channel in a decoder must not pass from one testing/synctest bubble to another.
	decoders sync.Pool

	// cores is held for each slice of hashing or decompression, so that however
	// many downloads run, they leave the game a core.
	cores *semaphore.Weighted

	// windows bounds how many large objects are being decompressed, for memory's sake.
	windows *semaphore.Weighted

	// spare holds the ranges that an assembly may request beyond its first.
	spare *semaphore.Weighted

	// revalidated maps each mutable object that this run has revalidated to its digest. A
	// request that was planned before that must not ask the host again.
	revalidated sync.Map
}

// A body whose length neither the index nor the host gives may be endless. It is cut
// off at these sizes, before it has taken all of the disk or the memory.
const (
	maxUnsizedOnDisk   = 4 << 30
	maxUnsizedInMemory = 128 << 20
)

func newFetcher(o Options) *fetcher {
	f := &fetcher{
		host: o.Host, cache: o.Cache, quota: o.Quota, log: o.Log, hosts: 1 + o.Mirrors, maxUnsized: maxUnsizedOnDisk,
		cores: semaphore.NewWeighted(int64(o.Cores)), windows: semaphore.NewWeighted(2),
	}
	f.spare = semaphore.NewWeighted(spareRanges)
	if o.Connections > 0 { // the game has said how many requests it wants
		f.spare = semaphore.NewWeighted(0)
	}
	if o.Volatile {
		f.maxUnsized = maxUnsizedInMemory
	}
	return f
}

// maxFolderLosses is how often a download starts again because its files were deleted.
const maxFolderLosses = 3

// fetchObject downloads an object, and calls done while it cannot be evicted.
func (f *fetcher) fetchObject(ctx context.Context, o *Object, c fetchControl, done func(Result)) {
	d := &objectFetch{fetcher: f, fetchControl: c, ctx: ctx, o: o, space: f.newReservation(o), releaseHold: func() {}}
	defer f.holdAhead(o)()
	digest, err := d.run()
	for range maxFolderLosses {
		if errors.Is(err, cache.ErrMissing) { // a cleaner has deleted the cache's folder
			d.startOver()
			digest, err = d.run()
		}
	}
	defer d.releaseHold()
	f.deliver(Result{digest, err}, d.space, done)
}

func (f *fetcher) newReservation(o *Object) *retention.Reservation {
	if o.AboveQuota {
		return f.cache.NewReservation(0)
	}
	return f.cache.NewReservation(f.quota)
}

// holdAhead keeps the quota from evicting an object between its commit and its delivery.
func (f *fetcher) holdAhead(o *Object) (release func()) {
	if f.quota <= 0 || o.ID.Hashless {
		return func() {}
	}
	return f.cache.Hold(cache.Digest(o.ID.Key))
}

// deliver ends the reservation before it calls done. The caller's next download would otherwise find the
// object counted twice, and evict more than it must.
func (f *fetcher) deliver(r Result, room *retention.Reservation, done func(Result)) {
	if r.Err == nil && f.quota > 0 {
		defer f.cache.HoldBriefly(r.Digest)()
	}
	room.Release()
	done(r)
}

// An objectFetch is one object on its way.
type objectFetch struct {
	*fetcher
	fetchControl
	ctx   context.Context
	o     *Object
	space *retention.Reservation

	arrived, wasted int64 // bytes of the current way, and of those that failed

	lease       *lease.Lease // against other processes; may be nil
	skipHosts   int
	releaseHold func() // ends the hold on a hashless object that has just been committed
}

func (d *objectFetch) run() (cache.Digest, error) {
	own := d.Class
	defer func() { d.Class = own }()
	turn, err := d.cache.Lease(d.ctx, d.o.ID, own())
	if err != nil {
		return cache.Digest{}, err
	}
	defer turn.Release()
	d.Class = func() transport.Class { return min(own(), turn.UrgentWaiter()) }
	if d.o.Optional {
		d.reportWhileHeldBack()
	}
	if err := d.awaitOthers(); err != nil {
		return cache.Digest{}, err
	}
	defer d.lease.Release()
	// Another loader or process, or a range, may have brought it since it was queued.
	if digest, ok := d.findCached(); ok {
		return digest, nil
	}
	d.Progress(0, d.o.WireSize())
	if d.o.ID.Hashless {
		digest, err := d.fetchHashless()
		if err == nil && d.o.Mutable {
			d.revalidated.Store(d.o.ID, digest)
		}
		return digest, err
	}
	digest := cache.Digest(d.o.ID.Key)
	if d.o.Size == 0 {
		return d.cache.Put(nil, digest)
	}
	finishTable := d.keepTable()
	err = d.fetchHashed()
	finishTable(err == nil)
	if err == nil && d.o.Chunks != nil {
		d.noteArrival()
	}
	return digest, err
}

// reportWhileHeldBack repeats the last progress whenever the transport asks for the class,
// as it keeps doing while the download waits for the rate limit or for more urgent ones.
// Otherwise a caller with a stand-in would mistake that wait for a silent host.
func (d *objectFetch) reportWhileHeldBack() {
	class, report := d.Class, d.Progress
	done, total := int64(0), d.o.WireSize()
	d.Progress = func(newDone, newTotal int64) {
		done, total = newDone, newTotal
		report(done, total)
	}
	d.Class = func() transport.Class {
		report(done, total)
		return class()
	}
}

func (d *objectFetch) findCached() (cache.Digest, bool) {
	if known, ok := d.revalidated.Load(d.o.ID); ok {
		digest := known.(cache.Digest)
		return digest, d.o.Optional || d.cache.Has(digest) // a stand-in may be the baked copy of it
	}
	digest, ok := d.cache.DigestOf(d.o.ID)
	if !ok || d.o.Mutable {
		return digest, false
	}
	e, err := d.cache.Stat(digest)
	return digest, err == nil && (!d.o.ID.Hashless || d.o.Size < 0 || e.Size == d.o.Size)
}

func (d *objectFetch) isFinal(err error) bool { return d.ctx.Err() != nil || isFinal(err) }

// isFinal reports whether an error would strike any other way of getting the object too.
func isFinal(err error) bool {
	return errors.Is(err, transport.ErrOffline) || errors.Is(err, cache.ErrDiskFull) || errors.Is(err, cache.ErrClosed)
}

// compute also shows the processes that wait for this download that it is moving.
func (d *objectFetch) compute(ctx context.Context, class transport.Class, work func() error) error {
	d.lease.Progress()
	return d.fetcher.compute(ctx, class, work)
}

// compute runs one slice of CPU-heavy work.
func (f *fetcher) compute(ctx context.Context, class transport.Class, work func() error) error {
	if class != transport.Urgent {
		if err := f.cores.Acquire(ctx, 1); err != nil {
			return err
		}
		defer f.cores.Release(1)
	}
	return work()
}
