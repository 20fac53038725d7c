package download

import (
	"context"
	"crypto/sha256"
	"path"

	"github.com/satchel/satchel/internal/store/lease"
	"github.com/satchel/satchel/transport"
)

// Processes that share a cache, and tabs in a browser, take a lease before they download,
// so that only one of them does. Each cuts its ranges differently, so the objects of a pack
// have one lease together. Only an urgent one has its own, and never waits for a range.

func packKey(o *Object) [32]byte { return sha256.Sum256([]byte(path.Base(o.Pack))) }

// awaitOthers waits while another process is downloading the object. It sets d.lease.
func (d *objectFetch) awaitOthers() (err error) {
	o := d.o
	d.lease = nil
	// A revalidation most likely has nothing to download either.
	if _, cached := d.findCached(); cached || o.Mutable && o.Known.Size > 0 {
		return nil
	}
	key := [32]byte(o.ID.Key)
	if o.Pack != "" && o.Patch == nil && d.Class() != transport.Urgent {
		key = packKey(o)
	}
	// A small patch may make a large object, and a quota has no room for two processes to do that.
	small := o.Size <= smallSize && 0 <= o.WireSize() && o.WireSize() <= smallSize
	before, _ := d.cache.DigestOf(o.ID)
	d.lease, err = d.cache.AwaitOtherProcesses(d.ctx, lease.Request{
		Key: key, Small: small,
		Arrived: func() bool {
			d.Progress(0, o.WireSize()) // or a caller with a stand-in would take the wait for a silent host
			digest, ok := d.cache.DigestOf(o.ID)
			return ok && d.cache.Has(digest) && (!o.Mutable || digest != before)
		},
	})
	// A mutable file that another process has only just downloaded needs no revalidation.
	if now, ok := d.cache.DigestOf(o.ID); ok && o.Mutable && now != before {
		d.revalidated.Store(o.ID, now)
	}
	return err
}

// awaitOthersRange waits while another process is downloading from the range's pack, or
// until arrived reports that nothing is left to download.
func (f *fetcher) awaitOthersRange(ctx context.Context, r packRange, arrived func() bool) (*lease.Lease, error) {
	if r.Class == transport.Urgent {
		return nil, nil
	}
	return f.cache.AwaitOtherProcesses(ctx, lease.Request{Key: packKey(r.Objects[0]), Arrived: arrived})
}
