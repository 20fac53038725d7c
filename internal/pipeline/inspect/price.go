package inspect

import (
	"context"

	"github.com/satchel/satchel/internal/format/chunks"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
)

// holdings is the set of objects that a player has.
type holdings map[release.Digest]bool

// A reuse is what an object costs a player who takes the matching chunks of an earlier version.
type reuse struct {
	from  release.Digest
	bytes int64
}

// reuses holds the reuse of each changed object that has one.
type reuses map[release.Digest]reuse

// price returns what a client downloads for an object. It chooses as the client does.
func (h holdings) price(o release.Object, r reuses) (bytes int64, patch bool) {
	if h[o.SHA256] {
		return 0, false
	}
	bytes = o.StoredSize()
	for _, patches := range [][]release.Patch{o.Deltas, o.Patches} {
		for _, p := range patches {
			if h[p.From] && p.Size < bytes {
				bytes, patch = p.Size, true
			}
		}
		if patch {
			break
		}
	}
	if reuse, ok := r[o.SHA256]; ok && !patch && h[reuse.from] {
		return reuse.bytes, reuse.bytes < bytes
	}
	if o.Size > release.LargeSize {
		bytes += o.Chunks.Size
	}
	return bytes, patch
}

// add compares the chunks of two versions. If a table cannot be read, as after a prune,
// it adds nothing, and the price is that of the whole object.
func (r reuses) add(ctx context.Context, oldIndex, nextIndex *Index, old, next release.Object) {
	if !old.HasChunks() || !next.HasChunks() {
		return
	}
	held, oldErr := oldIndex.chunkTable(ctx, old)
	wanted, nextErr := nextIndex.chunkTable(ctx, next)
	if oldErr != nil || nextErr != nil {
		return
	}
	var missing int64
	for i, match := range wanted.Match(held) {
		if match < 0 {
			missing += wanted.At(i).Stored.Size
		}
	}
	tables := next.Chunks.Size
	if old.Size <= release.LargeSize { // the player has not kept its table
		tables += old.Chunks.Size
	}
	r[next.SHA256] = reuse{old.SHA256, min(missing, next.StoredSize()) + tables}
}

func (x *Index) chunkTable(ctx context.Context, o release.Object) (chunks.Table, error) {
	data, err := destination.ReadObject(ctx, x.files, o.Chunks.TableObject())
	if err != nil {
		return chunks.Table{}, err
	}
	return chunks.ParseTable(data)
}
