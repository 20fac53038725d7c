package locate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/base/pace"
	"github.com/satchel/satchel/internal/client/download"
	"github.com/satchel/satchel/internal/client/probe"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/transport"
)

// requestsPerYield is how many requests a batch queues at a time, before it lets the game run.
const requestsPerYield = 1024

// A Batch downloads many concepts, and what they depend on. Add to it, then Run it, then Close it.
type Batch struct {
	locator *Locator
	moved   func()

	// These are set by Add.
	totals Totals
	seen   map[retention.ID]bool
	items  []*item

	filesDone, filesFailed, unchanged, bytesDone, left atomic.Int64

	finished chan struct{} // closed when left reaches zero
	activity hostActivity

	mu       sync.Mutex
	errs     []error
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
	Unchanged     int // of Files, those for which the copy local stayed
	Bytes         int64
}

// An item is one distinct object of a batch.
type item struct {
	plan     *plan
	object   *download.Object
	counted  atomic.Int64 // its share of bytesDone
	finished atomic.Bool
}

// NewBatch returns an empty batch. It calls moved, unless that is nil, whenever its progress changes.
func (l *Locator) NewBatch(moved func()) *Batch {
	if moved == nil {
		moved = func() {}
	}
	return &Batch{locator: l, moved: moved, seen: map[retention.ID]bool{}, finished: make(chan struct{})}
}

// Totals may be called from any goroutine, once the last Add has returned.
func (b *Batch) Totals() Totals { return b.totals }

// Progress may be called at any time. It neither locks nor allocates.
func (b *Batch) Progress() Progress {
	// Unchanged is read first, so that it is never above Files.
	return Progress{Unchanged: int(b.unchanged.Load()), Files: int(b.filesDone.Load()), Failed: int(b.filesFailed.Load()), Bytes: b.bytesDone.Load()}
}

// Add plans for concepts. It reads the store, and not the network.
func (b *Batch) Add(v *view.View, concepts []string) {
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
			return
		}
		b.seen[id] = true
		if p.hasCopy && b.locator.hasQuota {
			present = append(present, p.copy.Digest)
		}
		if len(p.candidates) == 0 {
			b.totals.Present++
			return
		}
		it := &item{plan: p, object: b.locator.describe(p, p.candidates[0])}
		b.items = append(b.items, it)
		b.left.Add(1)
		b.totals.add(it.object.WireSize(), 0)
	})
	b.hold(present...)
}

// holdAhead holds objects before they are looked for or downloaded, so that another
// download cannot evict one just after the batch has counted it.
func (b *Batch) holdAhead(v *view.View, concepts []string) {
	if !b.locator.hasQuota {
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
	release := b.locator.cache.HoldAfterDeletions(digests...)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.releases = append(b.releases, release)
}

// hold keeps a batch that is larger than the quota from evicting its own start,
// and then reporting success.
func (b *Batch) hold(digests ...cache.Digest) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.locator.hasQuota && !b.closed {
		b.releases = append(b.releases, b.locator.cache.Hold(digests...))
	}
}

// Close lets the quota have the batch's objects.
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
	partial := map[cache.Key]int64{}
	for _, d := range drafts {
		partial[d.Key] = d.Size
	}
	for _, it := range b.items {
		if o := it.object; !it.plan.hasCopy {
			missing.add(o.WireSize(), partial[o.ID.DraftKey(o.Form())])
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

// Run downloads through requests until every object has arrived or failed. If ctx
// ends first, the caller cancels the set, and may Run again with another.
func (b *Batch) Run(ctx context.Context, requests *download.RequestSet) error {
	if len(b.items) == 0 {
		return b.Err()
	}
	for chunk := range slices.Chunk(b.items, requestsPerYield) {
		chunkRequests := make([]*download.Request, 0, len(chunk))
		for _, it := range chunk {
			if !it.finished.Load() && ctx.Err() == nil {
				chunkRequests = append(chunkRequests, b.newAttempt(it, requests).start())
			}
		}
		requests.Add(chunkRequests...)
		pace.Yield()
	}
	select {
	case <-b.finished:
		return b.Err()
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-b.locator.group.Context().Done():
		return cache.ErrClosed
	}
}

// Finished reports whether every object has arrived or failed.
func (b *Batch) Finished() bool { return b.left.Load() == 0 }

func (b *Batch) newAttempt(it *item, requests *download.RequestSet) *attempt {
	planned := it.object.WireSize()
	return &attempt{
		locator: b.locator, plan: it.plan, requests: requests, mode: forPrefetch, object: it.object, activity: &b.activity,
		progress: func(done, total int64) {
			// A failed patch turns into a larger download, which counts as the planned size.
			if planned >= 0 && total > 0 && total != planned {
				done = int64(float64(done) / float64(total) * float64(planned))
			}
			if planned >= 0 {
				done = min(done, planned)
			}
			b.count(it, done)
		},
		done: func(c Copy, err error) { b.finish(it, c, err) },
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
	if concept := it.plan.concept; err != nil {
		b.locator.events.Fail(concept, err)
		b.Fail(view.ForConcept(concept, err))
		b.filesFailed.Add(1)
	} else {
		b.hold(c.Digest)
		b.locator.events.Emit(probe.Event{Concept: concept, Stage: probe.Local, Source: c.Source, Bytes: c.Size})
		if planned := it.object.WireSize(); planned >= 0 {
			b.count(it, planned)
		} else if c.Source == probe.FromNetwork {
			b.count(it, c.Size)
		}
		b.filesDone.Add(1)
		if c.Source != probe.FromNetwork {
			b.unchanged.Add(1)
		}
	}
	b.moved()
	left := b.left.Add(-1)
	if left == 0 {
		close(b.finished)
	}
}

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

// Download runs a batch of concepts to its end.
func (l *Locator) Download(ctx context.Context, class transport.Class, concepts []string, views ...*view.View) error {
	b, requests := l.NewBatch(nil), l.NewRequestSet(class)
	defer b.Close()
	defer requests.Cancel()
	for _, v := range views {
		b.Add(v, concepts)
	}
	return b.Run(ctx, requests)
}
