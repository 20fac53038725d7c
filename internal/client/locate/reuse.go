package locate

import (
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/client/download"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/format/table"
	"github.com/satchel/satchel/transport"
)

// offerEarlierVersions tells an object how it can be made from what is local.
func (l *Locator) offerEarlierVersions(o *download.Object, v *view.View, published release.Object) {
	for _, delta := range published.Deltas {
		l.offerPatch(o, download.Patch{From: cache.Digest(delta.From), URL: v.Base.Resolve(published.DeltaFile(delta).Path), Size: delta.Size, IsDelta: true})
	}
	if o.Patch == nil { // a patch needs both versions in memory, and a delta does not
		for _, patch := range published.Patches {
			l.offerPatch(o, download.Patch{From: cache.Digest(patch.From), URL: v.Base.Resolve(published.PatchFile(patch).Path), Size: patch.Size})
		}
	}
	if published.HasChunks() {
		own, file := versionOf(published), published.ChunkFile()
		earlier := slices.DeleteFunc(l.cache.Versions(o.Name), func(e retention.Version) bool { return e.Digest == own.Digest })
		baked, ok := l.bakedVersion(v, o.Name)
		if ok {
			earlier = append(earlier, baked)
		}
		o.Chunks = &download.Chunks{
			Version: own, Earlier: earlier, Baked: baked.Digest,
			Base: v.Base.String(), URL: v.Base.Resolve(file.Path), Stored: file.Size, Compressed: published.Chunks.Zstd.Size > 0,
		}
		o.OpenLocal = l.openLocal
		l.ChooseWay(o)
	}
}

func versionOf(o release.Object) retention.Version {
	return retention.Version{Digest: cache.Digest(o.SHA256), Table: cache.Digest(o.Chunks.SHA256), TableSize: o.Chunks.Size}
}

// offerPatch gives an object a patch, if that is its smallest download so far and the
// patch's source is local.
func (l *Locator) offerPatch(o *download.Object, p download.Patch) {
	if p.Size >= o.WireSize() {
		return
	}
	if c, ok := l.byDigest(p.From, -1); ok && (p.IsDelta || max(c.Size, o.Size) <= release.MaxPatchSize) {
		o.Patch, o.OpenLocal = &p, l.openLocal
	}
}

// bakedVersion returns the version of a concept that the binary holds, if that has chunks.
func (l *Locator) bakedVersion(v *view.View, concept string) (none retention.Version, _ bool) {
	baked := v.OfBaked()
	if baked == nil {
		return none, false
	}
	variant, err := baked.Resolver.Resolve(concept)
	if err != nil {
		return none, false
	}
	c, ok := l.Has(baked, variant)
	if o := table.ObjectOf(variant); ok && c.baked != "" && o.HasChunks() {
		return versionOf(o), true
	}
	return none, false
}

// JoinIfInPieces makes a copy of a concept whose chunks are all local, as they are when a game has quit
// at the end of a stream. It does not use the network.
func (l *Locator) JoinIfInPieces(v *view.View, concept string) {
	p, err := l.plan(v, concept)
	if err != nil || len(p.candidates) == 0 {
		return
	}
	if o := l.describe(p, p.candidates[0]); o.IsLocalInPieces() {
		l.JoinPieces(o)
	}
}

// openLocal opens an object of the cache or the baked files.
func (l *Locator) openLocal(d cache.Digest) (cache.Object, error) {
	c, _ := l.byDigest(d, -1) // if neither has it, opening says so
	o, _, err := l.openCopy(c)
	return o, err
}

// tablesAtOnce is how many chunk tables a batch downloads at a time.
const tablesAtOnce = 8

// MeasureReuse makes the batch's totals exact, by downloading the chunk tables of the objects
// that can reuse local chunks. It is called between the last Add and the first Totals.
func (b *Batch) MeasureReuse(ctx context.Context, class transport.Class) {
	group, ctx := errgroup.WithContext(ctx)
	var mu sync.Mutex // guards b.totals
	group.SetLimit(tablesAtOnce)
	for _, it := range b.wantTables {
		group.Go(func() error {
			p, err := b.locator.plan(it.view, it.concept)
			if err != nil || len(p.candidates) == 0 {
				return nil //nolint:nilerr // Run meets the same error
			}
			fetched, err := b.locator.FetchTables(ctx, b.locator.describe(p, p.candidates[0]), class)
			size := b.locator.describe(p, p.candidates[0]).WireSize()
			b.bytesDone.Add(fetched)
			mu.Lock()
			defer mu.Unlock()
			b.totals.Bytes += fetched + size - it.size.Swap(size)
			return err
		})
	}
	_ = group.Wait() // the totals stay on the high side, and Run reports the cause if it lasts
}
