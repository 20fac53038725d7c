package download

import (
	"context"
	"errors"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/base/pace"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/transport"
)

// maxFolderLosses is how often a download starts again because its files were deleted.
const maxFolderLosses = 3

// An objectFetch is one object on its way.
type objectFetch struct {
	*Queue
	ctx       context.Context
	o         *Object
	class     func() transport.Class
	progress  func(done, total int64) // may be nil
	localOnly bool                    // it may only put the object together

	way             Way
	arrived, wasted int64 // bytes of that way, and of those that failed
	table           int64 // bytes of the chunk table that comes after the object
	skipHosts       int

	space       *retention.Reservation
	lease       *processLease // against other processes; may be nil
	releaseHold func()        // ends the hold on a hashless object that has just been committed
}

// fetch downloads the object, and calls done while it cannot be evicted.
func (d *objectFetch) fetch(done func(Result)) {
	d.releaseHold = func() {}
	defer func() { d.releaseHold() }()
	d.store(d.o, func(room *retention.Reservation) (r Result) {
		d.space = room
		for losses := 0; ; losses++ {
			r.Digest, r.Err = d.fetchInTurn()
			if !errors.Is(r.Err, cache.ErrMissing) || losses == maxFolderLosses { // a cleaner has deleted the cache's folder
				return r
			}
		}
	}, done)
}

// fetchInTurn waits for the other loaders and processes that are downloading the object, and then does.
func (d *objectFetch) fetchInTurn() (cache.Digest, error) {
	if s := d.sharedSource(d.o); s != nil {
		s.takeOverDraft(d.ctx) // which needs the lease
	}
	own := d.class
	defer func() { d.class = own }()
	turn, err := d.cache.Lease(d.ctx, d.o.ID, own())
	if err != nil {
		return cache.Digest{}, err
	}
	defer turn.Release()
	d.class = func() transport.Class { return min(own(), turn.UrgentWaiter()) }
	if err := d.awaitOtherProcesses(); err != nil {
		return cache.Digest{}, err
	}
	defer d.lease.Release()
	switch digest, cached := d.findCached(); {
	case cached: // since it was queued
		return digest, nil
	case d.o.ID.Hashless:
		d.begin(d.Plan(d.o)[0])
		return d.fetchHashless()
	case d.o.Size == 0:
		return d.cache.Put(nil, digest)
	case d.o.Chunks != nil:
		return digest, d.followPlanAndKeepTable()
	}
	return d.o.digest(), d.follow(d.Plan(d.o))
}

// follow tries the ways in turn.
func (d *objectFetch) follow(ways Plan) (err error) {
	for _, way := range ways {
		switch way.Kind {
		case ByPack:
			continue
		case ByPatch:
			d.begin(way)
			err = d.fetchFile()
		case ByChunks:
			d.begin(way)
			err = d.fetchByChunks()
		case Whole:
			return d.onEachHost(d.o, func(skipHosts int) error {
				d.skipHosts = skipHosts
				d.begin(way)
				return d.fetchFile()
			})
		}
		if err == nil || d.isFinal(err) || d.localOnly || way.Kind == ByChunks && isBusyHost(err) {
			break
		}
		if !errors.Is(err, errNoGain) {
			d.log.Warn("a patch or the missing chunks did not arrive; trying the next way", "concept", d.o.Name, "error", err)
		}
	}
	return err
}

// followPlanAndKeepTable also makes the object known to later updates, and deletes its parts and drafts.
func (d *objectFetch) followPlanAndKeepTable() error {
	ways, version := d.Plan(d.o), d.o.Chunks.Version
	if d.localOnly && !ways.IsLocal() {
		return errChunkLost
	}
	_ = d.cache.AddVersion(d.o.Name, version) // so that even an unfinished download is reused; it is tried again below
	d.table = ways.Expected().table
	if err := d.follow(ways); err != nil {
		return err
	}
	if d.table > 0 {
		_ = d.fetchHere(tableOf(d.o, version, true)) // an update asks for it again
	}
	if err := errors.Join(d.cache.AddVersion(d.o.Name, version), d.cache.DeleteLeftovers(version.Digest)); err != nil {
		d.log.Warn("the records of an object's chunks were not updated", "concept", d.o.Name, "error", err)
	}
	return nil
}

// fetchHere downloads another object on this one's connection.
func (d *objectFetch) fetchHere(o *Object) (err error) {
	(&objectFetch{Queue: d.Queue, ctx: d.ctx, o: o, class: d.class}).fetch(func(r Result) { err = r.Err })
	return err
}

// begin starts on a way. The bytes of one that has failed have travelled, so they stay in the progress.
func (d *objectFetch) begin(way Way) {
	d.way, d.wasted, d.arrived = way, d.wasted+d.arrived, 0
	if !way.unproven {
		d.report(0, way.Size-way.table)
	}
}

// report tells how far the current way has come. total may be -1.
func (d *objectFetch) report(done, total int64) {
	d.arrived = done
	if total >= 0 {
		total += d.wasted + d.table
	}
	if d.progress != nil {
		d.progress(d.wasted+done, total)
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

// awaitOtherProcesses waits while another process, or tab of a browser, downloads the object. It sets d.lease.
func (d *objectFetch) awaitOtherProcesses() (err error) {
	o := d.o
	d.lease = nil
	// A revalidation most likely has nothing to download either.
	if _, cached := d.findCached(); cached || o.Mutable && o.Known.Size > 0 {
		return nil
	}
	key := o.ID.Key
	if o.Pack.URL != "" && d.class() != transport.Urgent {
		key = packKey(o.Pack)
	}
	before, _ := d.cache.DigestOf(o.ID)
	d.lease, err = leaseAmongProcesses(d.ctx, d.cache.Store, key, 0 <= o.Size && o.Size <= smallSize, func() bool {
		digest, ok := d.cache.DigestOf(o.ID)
		return ok && d.cache.Has(digest) && (!o.Mutable || digest != before)
	})
	// A mutable file that another process has only just downloaded needs no revalidation.
	if now, ok := d.cache.DigestOf(o.ID); ok && o.Mutable && now != before {
		d.revalidated.Store(o.ID, now)
	}
	return err
}

func (d *objectFetch) isFinal(err error) bool { return d.ctx.Err() != nil || isFinal(err) }

// work runs one slice of CPU-heavy work, and shows the processes that wait for this download that it is moving.
func (d *objectFetch) work(slice func() error) error {
	d.lease.Progress()
	defer pace.Yield()
	return d.compute(d.ctx, d.class(), slice)
}

func (d *objectFetch) write(draft cache.Draft, data []byte) error {
	if len(data) == 0 {
		return nil
	}
	return d.work(func() error {
		_, err := draft.Write(data)
		return err
	})
}
