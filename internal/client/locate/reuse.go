package locate

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/client/download"
	"github.com/satchel/satchel/internal/client/probe"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/format/seal"
	"github.com/satchel/satchel/internal/format/table"
	"github.com/satchel/satchel/transport"
)

// A site says where the files of a release are.
type site struct {
	base   view.Base
	sealed []seal.Files
}

func siteOf(v *view.View) site { return site{v.Base, v.Sealed} }

func (s site) file(f release.File) download.File {
	stored, cipher := seal.Find(f, s.sealed...)
	return download.File{URL: s.base.Resolve(stored.Path), Size: f.Size, Cipher: cipher}
}

func (s site) table(v retention.Version) download.File {
	return s.file(release.Chunks{SHA256: release.Digest(v.Table), Size: v.TableSize}.TableObject().File())
}

// offerPatches tells an object from which others it can be made.
func (l *Locator) offerPatches(o *download.Object, at site, published release.Object) {
	o.Local = (*localObjects)(l)
	for _, p := range published.Deltas {
		o.Patches = append(o.Patches, download.Patch{File: at.file(published.DeltaFile(p)), From: cache.Digest(p.From), IsDelta: true})
	}
	for _, p := range published.Patches {
		patch := download.Patch{File: at.file(published.PatchFile(p)), From: cache.Digest(p.From)}
		if p.Packed() {
			patch.Pack = download.Place{File: at.file(p.Pack.Pack()), Offset: p.Pack.Offset}
		}
		o.Patches = append(o.Patches, patch)
	}
}

// offerChunks tells an object where its chunks are, and which earlier versions may have some of them.
func (l *Locator) offerChunks(o *download.Object, v *view.View, published release.Object) {
	own, at := versionOf(published), siteOf(v)
	isSealed := func(e retention.Version) bool { return at.table(e).Cipher != seal.Cipher{} }
	earlier := slices.DeleteFunc(l.cache.Versions(o.Name), func(e retention.Version) bool {
		// The host has no open path for the table of a locked version, and must not be told its digest.
		return e.Digest == own.Digest || isSealed(own) && !isSealed(e) && !l.cache.Has(e.Table)
	})
	baked, ok := l.bakedVersion(v, o.Name)
	if ok {
		earlier = append(earlier, baked)
	}
	o.Chunks = &download.Chunks{
		Version: own, Earlier: earlier, Baked: baked.Digest,
		TableFile: at.table, File: at.file(published.ChunkFile()), Compressed: published.Chunks.Zstd.Size > 0,
	}
}

func versionOf(o release.Object) retention.Version {
	return retention.Version{Digest: cache.Digest(o.SHA256), Table: cache.Digest(o.Chunks.SHA256), TableSize: o.Chunks.Size}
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
	if o := table.ObjectOf(variant); ok && c.Source == probe.FromBaked && o.HasChunks() {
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
	if o := l.describe(p, p.candidates[0]); l.Plan(o).IsLocal() {
		l.JoinPieces(o)
	}
}

// localObjects implements [download.Local].
type localObjects Locator

func (l *localObjects) Size(d cache.Digest) (int64, bool) {
	c, ok := (*Locator)(l).byDigest(d, -1)
	return c.Size, ok
}

func (l *localObjects) Open(d cache.Digest) (cache.Object, error) {
	c, _ := (*Locator)(l).byDigest(d, -1) // if neither has it, opening says so
	o, _, err := (*Locator)(l).openCopy(c)
	return o, err
}

// tablesAtOnce is how many chunk tables a batch downloads at a time.
const tablesAtOnce = 8

// MeasureReuse makes the batch's totals exact, by downloading the chunk tables of the objects
// that can reuse local chunks. It is called between the last Add and the first Totals.
func (b *Batch) MeasureReuse(ctx context.Context, class transport.Class) {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(tablesAtOnce)
	for _, it := range b.wantTables {
		group.Go(func() error {
			p, err := b.locator.plan(it.view, it.concept)
			if err != nil || len(p.candidates) == 0 {
				return nil //nolint:nilerr // Run meets the same error
			}
			o := b.locator.describe(p, p.candidates[0])
			fetched, err := b.locator.FetchTables(ctx, o, class)
			b.resize(it, fetched+b.locator.Plan(o).Expected().Size)
			b.count(it, fetched)
			return err
		})
	}
	_ = group.Wait() // the totals stay on the high side, and Run reports the cause if it lasts
}
