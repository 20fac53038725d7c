package locate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/client/download"
	"github.com/satchel/satchel/internal/client/probe"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/client/view"
)

// A Batch downloads many concepts, and what they depend on. Add to it, then Run it, then Close it.
type Batch struct {
	locator        *Locator
	moved          func()
	waitForNetwork bool
	holds          bool
	repin          func() error

	// These are set by Add.
	totals     Totals
	seen       map[retention.ID]bool
	items      []*item
	wantTables []*item // see MeasureReuse
	added      []addition

	filesDone, filesFailed, filesGone, unchanged, bytesDone atomic.Int64

	// unplanned is what downloads have turned out to need beyond the totals, as after a bad patch. It is
	// negative if a stream has brought some of the bytes.
	unplanned atomic.Int64

	waiting atomic.Bool
	gone    atomic.Pointer[view.Error]

	mu       sync.Mutex
	errs     []error
	local    []cache.Digest // what is in the cache, as far as the batch knows
	urls     []retention.ID // through whose aliases some of that is found
	releases []func()
	closed   bool
}

// Totals is what a batch has to download, in distinct objects and bytes as they travel.
type Totals struct {
	Files   int
	Unsized int // of Files; Bytes leaves them out
	Bytes   int64
	Present int // objects that need no download, and are not among Files
}

// Progress is how far a batch has come.
type Progress struct {
	Files, Failed int
	Gone          int // failures, not among Failed, for want of a file on the host
	Unchanged     int // of Files, those for which the local copy stayed
	Bytes         int64
	Waiting       bool // for the network
}

// An item is one distinct object of a batch. It is small, because a batch may have a million.
type item struct {
	view    *view.View
	concept string
	draft   shortKey // where part of it may have arrived

	size    atomic.Int64 // as it is expected to travel, or -1
	counted atomic.Int64 // its share of bytesDone

	finished atomic.Bool
	hadCopy  bool // so the download only improves on that
	chunked  bool // so a stream may bring some of it
	inPieces bool // all of it is local, and it only has to be put together
}

// A shortKey is the start of a draft's key, which is enough for an estimate.
type shortKey [8]byte

// BatchOptions configures a [Batch].
type BatchOptions struct {
	// Moved, if not nil, is called whenever the progress changes.
	Moved func()

	// WaitForNetwork keeps trying what fails for a reason that may pass.
	WaitForNetwork bool

	// Pinned says that the caller protects the objects from the quota, so the batch need not.
	Pinned bool

	// Repin, if not nil, is called once the batch is durable, if it has objects that are known only
	// by their URLs. It holds them meanwhile.
	Repin func() error
}

// NewBatch returns an empty batch.
func (l *Locator) NewBatch(o BatchOptions) *Batch {
	if o.Moved == nil {
		o.Moved = func() {}
	}
	return &Batch{locator: l, moved: o.Moved, waitForNetwork: o.WaitForNetwork, repin: o.Repin, holds: l.quota > 0 && !o.Pinned, seen: map[retention.ID]bool{}}
}

// Totals may be called from any goroutine, once the last Add has returned.
func (b *Batch) Totals() Totals {
	totals := b.totals
	totals.Bytes += b.unplanned.Load()
	return totals
}

// Progress may be called at any time. It neither locks nor allocates.
func (b *Batch) Progress() Progress {
	// Unchanged is read first, so that it is never above Files.
	return Progress{
		Unchanged: int(b.unchanged.Load()), Files: int(b.filesDone.Load()), Failed: int(b.filesFailed.Load()), Gone: int(b.filesGone.Load()),
		Bytes: b.bytesDone.Load(), Waiting: b.waiting.Load(),
	}
}

// Add plans for concepts. It reads the store, and not the network.
func (b *Batch) Add(v *view.View, concepts []string) {
	b.added = append(b.added, addition{v, concepts})
	b.holdAhead(v, concepts)
	var present []cache.Digest
	var pacer view.Pacer
	v.Closure(concepts, func(variant index.Variant) {
		pacer.Step()
		p, err := b.locator.plan(v, variant.Concept())
		if err != nil {
			b.Fail(view.ForConcept(variant.Concept(), err))
			return
		}
		id := p.identity()
		if b.seen[id] {
			b.noteURL(p.copy)
			return
		}
		b.seen[id] = true
		if p.hasCopy && b.holds {
			present = append(present, p.copy.Digest)
		}
		if len(p.candidates) == 0 {
			b.totals.Present++
			b.noteLocal(p.copy)
			return
		}
		b.addItem(p)
	})
	b.hold(present...)
}

func (b *Batch) addItem(p *plan) {
	o := b.locator.describe(p, p.candidates[0])
	ways := b.locator.Plan(o)
	way, it := ways.Expected(), &item{view: p.view, concept: p.concept, hadCopy: p.hasCopy, inPieces: ways.IsLocal(), chunked: o.Chunks != nil}
	if way.Kind != download.ByChunks { // whose size leaves its draft out already
		key := o.ID.DraftKey(way.Form)
		it.draft = shortKey(key[:])
	}
	it.size.Store(way.Size)
	b.items = append(b.items, it)
	if ways.WantsTables() {
		b.wantTables = append(b.wantTables, it)
	}
	b.totals.add(way.Size, 0)
}

// holdAhead holds objects before they are looked for or downloaded, so that another
// download cannot evict one just after the batch has counted it.
func (b *Batch) holdAhead(v *view.View, concepts []string) {
	if !b.holds {
		return
	}
	var digests []cache.Digest
	var pacer view.Pacer
	v.Closure(concepts, func(variant index.Variant) {
		if d, ok := b.locator.cache.DigestOf(v.ID(variant)); ok {
			digests = append(digests, d)
		}
		pacer.Step()
	})
	b.hold(digests...)
}

// hold keeps a batch that is larger than the quota from evicting its own start,
// and then reporting success.
func (b *Batch) hold(digests ...cache.Digest) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.holds && !b.closed {
		b.releases = append(b.releases, b.locator.cache.Hold(digests...))
	}
}

// Close lets the quota evict the batch's objects again.
func (b *Batch) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, release := range b.releases {
		release()
	}
	b.releases, b.closed = nil, true
}

// Fail adds an error to those that Run returns. It ignores nil.
func (b *Batch) Fail(err error) {
	if err != nil {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.errs = append(b.errs, err)
	}
}

// Missing counts the objects that have no copy at all. Its Bytes leaves out what has partly arrived.
func (b *Batch) Missing() (missing Totals, err error) {
	drafts, err := b.locator.cache.ListDrafts()
	partial := map[shortKey]int64{}
	for _, d := range drafts {
		partial[shortKey(d.Key[:])] = d.Size
	}
	for _, it := range b.items {
		if !it.hadCopy && !it.inPieces {
			missing.add(it.size.Load(), partial[it.draft])
		}
	}
	return missing, err
}

// add counts a file whose size may be -1.
func (t *Totals) add(size, arrived int64) {
	t.Files++
	t.Bytes += max(0, size-arrived)
	if size < 0 {
		t.Unsized++
	}
}

// Finished reports whether every object has arrived or failed.
func (b *Batch) Finished() bool {
	return b.filesDone.Load()+b.filesFailed.Load()+b.filesGone.Load() == int64(len(b.items))
}

// resize changes what an item is expected to move.
func (b *Batch) resize(it *item, size int64) {
	b.unplanned.Add(size - it.size.Swap(size))
	b.moved()
}

// countProgress goes by what is left, since a download that has changed its way counts from zero again.
func (b *Batch) countProgress(it *item, done, total int64) {
	if size := it.size.Load(); size >= 0 && total > size {
		b.resize(it, total)
	} else if size >= 0 {
		done = min(size, done+size-cmp.Or(max(total, 0), size))
	}
	b.count(it, done)
}

func (b *Batch) setWaiting(waiting bool) {
	was := b.waiting.Swap(waiting)
	if was != waiting {
		b.moved()
	}
}

// count raises an item's share of the bytes done. A download that starts again does not lower it.
func (b *Batch) count(it *item, done int64) {
	for old := it.counted.Load(); done > old; old = it.counted.Load() {
		if it.counted.CompareAndSwap(old, done) {
			b.bytesDone.Add(done - old)
			b.moved()
		}
	}
}

func (b *Batch) finish(it *item, c Copy, err error) {
	already := it.finished.Swap(true)
	if already {
		return
	}
	if concept := it.concept; err != nil {
		b.locator.events.Emit(probe.Event{Concept: concept, Stage: probe.Failed, Err: err, Prefetch: true})
		b.Fail(view.ForConcept(concept, err))
		if download.MayHaveLeft(err) {
			b.gone.CompareAndSwap(nil, &view.Error{Concept: concept, Err: err})
			b.filesGone.Add(1)
		} else {
			b.filesFailed.Add(1)
		}
	} else {
		b.hold(c.Digest)
		b.noteLocal(c)
		b.locator.events.Emit(probe.Event{Concept: concept, Stage: probe.Local, Source: c.Source, Bytes: c.Size, Object: c.Digest, Prefetch: true})
		if size := it.size.Load(); size >= 0 {
			b.count(it, size)
		} else if c.Source == probe.FromNetwork {
			b.count(it, c.Size)
		}
		b.filesDone.Add(1)
		if it.hadCopy && c.Source != probe.FromNetwork {
			b.unchanged.Add(1)
		}
	}
	b.moved()
}

// Gone returns the first failure for want of a file on the host, or nil.
func (b *Batch) Gone() *view.Error { return b.gone.Load() }

// Err returns the failures so far, or nil.
func (b *Batch) Err() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.errs) == 0 {
		return nil
	}
	return failures(slices.Clone(b.errs))
}

// failures is like errors.Join, but its message stays short.
type failures []error

func (f failures) Unwrap() []error { return f }

func (f failures) Error() string {
	const shown = 5
	if len(f) <= shown {
		return errors.Join(f...).Error()
	}
	return fmt.Sprintf("%v\nand %d more", errors.Join(f[:shown]...), len(f)-shown)
}
