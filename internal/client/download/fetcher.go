package download

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/transport"
)

// An Object is something to download. Its URLs are absolute.
type Object struct {
	ID   retention.ID
	Name string // for people: the first concept that asked for it
	Size int64  // or -1

	URL        string
	Spellings  []string // to try in turn if the host has nothing at URL
	Stored     int64    // the size of the file at URL, or -1
	Compressed bool

	Pack                 string // or ""
	PackSize, PackOffset int64

	Patch *Patch // or nil

	// For a hashless object.
	When    map[string]string // the variables in its URL
	NoHTML  bool
	Mutable bool
	Known   retention.Alias // the copy to revalidate, if it is mutable and there is one

	Optional   bool // there is a stand-in, so one attempt will do
	AboveQuota bool // an index: without it no asset could be found
}

// A Patch leads to an object from one that is at hand.
type Patch struct {
	URL  string
	Size int64
	From func() ([]byte, error)
}

// WireSize returns how many bytes the download is expected to move, or -1.
func (o *Object) WireSize() int64 {
	if o.Patch != nil {
		return o.Patch.Size
	}
	return o.Stored
}

// A Control connects a running download to its scheduler.
type Control struct {
	Class func() transport.Class

	// Progress reports how much of a file has arrived. total may be -1.
	Progress func(done, total int64)
}

// A Fetcher is safe for concurrent use.
type Fetcher struct {
	client *transport.Client
	stock  *retention.Stock
	quota  int64
	log    *slog.Logger

	hosts      int
	maxUnsized int64
	claimant   retention.Claimant

	// cores is held for each slice of hashing or decompression, so that however
	// many downloads run, they leave the game a core.
	cores *semaphore.Weighted

	// windows bounds how many large objects are being decompressed, for memory's sake.
	windows *semaphore.Weighted

	// fresh maps each mutable object that this run has revalidated to its digest. A
	// request that was planned before that must not ask the host again.
	fresh sync.Map
}

// Limits bounds what a fetcher uses.
type Limits struct {
	Quota    int64 // of the store, or 0
	Cores    int
	Mirrors  int
	Volatile bool // the store is in memory
}

// A body whose length neither the index nor the host gives may be endless. It is cut
// off at these sizes, before it has taken all of the disk or the memory.
const (
	maxUnsizedOnDisk   = 4 << 30
	maxUnsizedInMemory = 128 << 20
)

func newFetcher(client *transport.Client, s *retention.Stock, limits Limits, log *slog.Logger) *Fetcher {
	f := &Fetcher{
		client: client, stock: s, quota: limits.Quota, log: log, hosts: 1 + limits.Mirrors, maxUnsized: maxUnsizedOnDisk,
		cores: semaphore.NewWeighted(int64(limits.Cores)), windows: semaphore.NewWeighted(2),
	}
	if limits.Volatile {
		f.maxUnsized = maxUnsizedInMemory
	}
	return f
}

// Multiplexed reports whether many small requests at once are cheap.
func (f *Fetcher) Multiplexed() bool { return f.client.Multiplexed() }

// A Result is the outcome of a download.
type Result struct {
	Digest cache.Digest
	Err    error
}

// One downloads an object, and calls done while it cannot be evicted.
func (f *Fetcher) One(ctx context.Context, o *Object, c Control, done func(Result)) {
	d := &download{Fetcher: f, Control: c, ctx: ctx, o: o, room: f.room(o), unhold: func() {}}
	defer f.holdAhead(o)()
	digest, err := d.run()
	defer d.unhold()
	f.deliver(Result{digest, err}, d.room, done)
}

func (f *Fetcher) room(o *Object) *retention.Room {
	if o.AboveQuota {
		return f.stock.Room(0)
	}
	return f.stock.Room(f.quota)
}

// holdAhead keeps the quota from evicting an object between its commit and its delivery.
func (f *Fetcher) holdAhead(o *Object) (release func()) {
	if f.quota <= 0 || o.ID.Hashless {
		return func() {}
	}
	return f.stock.Hold(cache.Digest(o.ID.Key))
}

// deliver gives the room back first: the caller's next download would otherwise find the
// object counted twice, and evict more than it must.
func (f *Fetcher) deliver(r Result, room *retention.Room, done func(Result)) {
	if r.Err == nil && f.quota > 0 {
		defer f.stock.HoldBriefly(r.Digest)()
	}
	room.Release()
	done(r)
}

// A download is one object on its way.
type download struct {
	*Fetcher
	Control
	ctx  context.Context
	o    *Object
	room *retention.Room

	skipHosts int
	unhold    func() // ends the hold on a hashless object that has just been committed
}

func (d *download) run() (cache.Digest, error) {
	own := d.Class
	lease, err := d.stock.Lock(d.ctx, d.o.ID, own())
	if err != nil {
		return cache.Digest{}, err
	}
	defer lease.Unlock()
	d.Class = func() transport.Class { return min(own(), lease.Wanted()) }
	if d.o.Optional {
		d.reportWhileHeldBack()
	}
	// Another loader, or a range, may have brought it since it was queued.
	if digest, ok := d.present(); ok {
		return digest, nil
	}
	d.Progress(0, d.o.WireSize())
	if d.o.ID.Hashless {
		digest, err := d.hashless()
		if err == nil && d.o.Mutable {
			d.fresh.Store(d.o.ID, digest)
		}
		return digest, err
	}
	digest := cache.Digest(d.o.ID.Key)
	if d.o.Size == 0 {
		return d.stock.Put(nil, digest)
	}
	if d.o.Patch != nil {
		err := d.patched()
		if err == nil || d.isFinal(err) {
			return digest, err
		}
		d.log.Warn("a patch failed; downloading the whole object", "concept", d.o.Name, "error", err)
	}
	whole := d.whole
	if d.o.Compressed {
		whole = d.compressed
	}
	// The bad bytes may have been an earlier run's, or a passing fault's. So each mirror
	// gets a turn, and then the first host another.
	for err = whole(); errors.Is(err, cache.ErrCorrupt) && d.skipHosts < d.hosts; err = whole() {
		d.log.Warn("a download failed verification; trying again", "concept", d.o.Name)
		d.skipHosts++
	}
	return digest, err
}

// reportWhileHeldBack repeats the last progress whenever the transport asks for the class,
// as it keeps doing while the download waits for the rate limit or for more urgent ones.
// Whoever has a stand-in ready must not take that wait for the host's silence.
func (d *download) reportWhileHeldBack() {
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

func (d *download) present() (cache.Digest, bool) {
	if known, ok := d.fresh.Load(d.o.ID); ok {
		digest := known.(cache.Digest)
		return digest, d.o.Optional || d.stock.Has(digest) // a stand-in may be the baked copy of it
	}
	digest, ok := d.stock.DigestOf(d.o.ID)
	if !ok || d.o.Mutable {
		return digest, false
	}
	e, err := d.stock.Stat(digest)
	return digest, err == nil && (!d.o.ID.Hashless || d.o.Size < 0 || e.Size == d.o.Size)
}

func (d *download) isFinal(err error) bool { return d.ctx.Err() != nil || IsFinal(err) }

// IsFinal reports whether an error would strike any other way of getting the object too.
func IsFinal(err error) bool {
	return errors.Is(err, transport.ErrOffline) || errors.Is(err, cache.ErrDiskFull) || errors.Is(err, cache.ErrClosed)
}

// compute runs one slice of CPU-heavy work.
func (f *Fetcher) compute(ctx context.Context, class transport.Class, work func() error) error {
	if class != transport.Urgent {
		if err := f.cores.Acquire(ctx, 1); err != nil {
			return err
		}
		defer f.cores.Release(1)
	}
	return work()
}
