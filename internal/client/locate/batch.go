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

// A Batch brings many concepts, and what they depend on. Add to it, then Run it,
// then Close it. Its counters may be read at any time, without a lock.
type Batch struct {
	// What the batch has to download. These are set by Add.
	Files, Unsized int
	Bytes          int64
	AtHand         int // distinct objects that need no download

	FilesDone, FilesFailed, BytesDone atomic.Int64
	Unchanged                         atomic.Int64 // of FilesDone, those whose copy at hand stayed

	// Moved, if not nil, is called whenever a counter has changed.
	Moved func()

	s     *Supply
	seen  map[retention.ID]bool
	items []*item
	left  atomic.Int64
	over  chan struct{}
	pulse pulse

	mu       sync.Mutex
	errs     []error
	releases []func()
	closed   bool
}

// An item is one distinct object of a batch.
type item struct {
	want     *want
	object   *download.Object
	counted  atomic.Int64 // its share of BytesDone
	finished atomic.Bool
}

// NewBatch returns an empty batch.
func (s *Supply) NewBatch() *Batch {
	return &Batch{s: s, seen: map[retention.ID]bool{}, over: make(chan struct{})}
}

// Add plans for concepts. It reads the store, and not the network.
func (b *Batch) Add(v *view.View, concepts []string) {
	b.holdAhead(v, concepts)
	var present []cache.Digest
	n := 0
	v.Closure(concepts, func(variant index.Variant) {
		if n++; n%128 == 0 {
			pace.Yield()
		}
		w, err := b.s.find(v, variant.Concept())
		if err != nil {
			b.Fail(view.Blame(variant.Concept(), err))
			return
		}
		id := w.identity()
		if b.seen[id] {
			return
		}
		if b.seen[id] = true; w.hasCopy && b.s.HasQuota {
			present = append(present, w.copy.Digest)
		}
		if len(w.tries) == 0 {
			b.AtHand++
			return
		}
		it := &item{want: w, object: b.s.object(w, w.tries[0])}
		b.items = append(b.items, it)
		b.left.Add(1)
		if b.Files++; it.object.WireSize() < 0 {
			b.Unsized++
		}
		b.Bytes += max(0, it.object.WireSize())
	})
	b.hold(present...)
}

// holdAhead holds objects before they are looked for or downloaded, so that another
// download cannot evict one just after the batch has counted it.
func (b *Batch) holdAhead(v *view.View, concepts []string) {
	if !b.s.HasQuota {
		return
	}
	var digests []cache.Digest
	n := 0
	v.Closure(concepts, func(variant index.Variant) {
		if d, ok := b.s.Stock.DigestOf(v.ID(variant)); ok {
			digests = append(digests, d)
		}
		if n++; n%128 == 0 {
			pace.Yield()
		}
	})
	release := b.s.Stock.HoldFirmly(digests...)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.releases = append(b.releases, release)
}

// hold keeps a batch that is larger than the quota from evicting its own start,
// and then reporting success.
func (b *Batch) hold(digests ...cache.Digest) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.s.HasQuota && !b.closed {
		b.releases = append(b.releases, b.s.Stock.Hold(digests...))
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

// Missing counts what has no copy at all, less the partial downloads.
func (b *Batch) Missing() (files, unsized int, bytes int64, err error) {
	drafts, err := b.s.Stock.ListDrafts()
	partial := map[cache.Key]int64{}
	for _, d := range drafts {
		partial[d.Key] = d.Size
	}
	for _, it := range b.items {
		if it.want.hasCopy {
			continue
		}
		o, form := it.object, retention.Whole
		if o.Patch != nil {
			form = retention.Patched
		} else if o.Compressed {
			form = retention.Compressed
		}
		if files++; o.WireSize() < 0 {
			unsized++
		}
		bytes += max(0, o.WireSize()-partial[o.ID.DraftKey(form)])
	}
	return files, unsized, bytes, err
}

// Run downloads under an order until every object has arrived or failed. If ctx
// ends first, the caller cancels the order, and may Run again with another.
func (b *Batch) Run(ctx context.Context, order *Order) error {
	if len(b.items) == 0 {
		return b.Err()
	}
	for chunk := range slices.Chunk(b.items, ticketsPerLock) {
		tickets := make([]*download.Ticket, 0, len(chunk))
		for _, it := range chunk {
			if !it.finished.Load() && ctx.Err() == nil {
				tickets = append(tickets, b.request(it, order).first())
			}
		}
		order.add(tickets...)
		pace.Yield()
	}
	select {
	case <-b.over:
		return b.Err()
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-b.s.Group.Context().Done():
		return cache.ErrClosed
	}
}

// Finished reports whether every object has arrived or failed.
func (b *Batch) Finished() bool { return b.left.Load() == 0 }

func (b *Batch) request(it *item, order *Order) *request {
	planned := it.object.WireSize()
	return &request{
		s: b.s, w: it.want, order: order, mode: prefetch, object: it.object, pulse: &b.pulse,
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

// count raises an item's share. A download that starts again does not lower it.
func (b *Batch) count(it *item, done int64) {
	for old := it.counted.Load(); done > old; old = it.counted.Load() {
		if it.counted.CompareAndSwap(old, done) {
			b.BytesDone.Add(done - old)
			b.moved()
		}
	}
}

func (b *Batch) moved() {
	if b.Moved != nil {
		b.Moved()
	}
}

func (b *Batch) finish(it *item, c Copy, err error) {
	if it.finished.Swap(true) {
		return
	}
	if concept := it.want.concept; err != nil {
		b.s.Trace.Fail(concept, err)
		b.Fail(view.Blame(concept, err))
		b.FilesFailed.Add(1)
	} else {
		b.hold(c.Digest)
		b.s.Trace.Emit(probe.Event{Concept: concept, Stage: probe.Local, Source: c.Source, Bytes: c.Size})
		if planned := it.object.WireSize(); planned >= 0 {
			b.count(it, planned)
		} else if c.Source == probe.FromNetwork {
			b.count(it, c.Size)
		}
		if b.FilesDone.Add(1); c.Source != probe.FromNetwork {
			b.Unchanged.Add(1)
		}
	}
	b.moved()
	if b.left.Add(-1) == 0 {
		close(b.over)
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

// Bring runs a batch of concepts to its end.
func (s *Supply) Bring(ctx context.Context, class transport.Class, concepts []string, views ...*view.View) error {
	b, order := s.NewBatch(), s.NewOrder(class)
	defer b.Close()
	defer order.Cancel()
	for _, v := range views {
		b.Add(v, concepts)
	}
	return b.Run(ctx, order)
}

// warm sends for a concept's dependencies, once, and does not wait for them.
func (s *Supply) warm(v *view.View, variant index.Variant, class transport.Class) {
	if v.SetWarm(variant.Concept(), true) {
		return
	}
	s.Group.Go(func() {
		if err := s.Bring(s.Group.Context(), max(class, transport.Normal), variant.Needs(), v); err != nil {
			s.Log.Info("dependencies did not arrive", "concept", variant.Concept(), "error", err)
			v.SetWarm(variant.Concept(), false)
		}
	})
}
