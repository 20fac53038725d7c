package download

import (
	"context"
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/format/chunks"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/transport"
)

// fetchTable returns the chunk table of a version of an object, from the cache or the host.
// An optional one gets a single attempt.
func (f *fetcher) fetchTable(ctx context.Context, o *Object, v retention.Version, class func() transport.Class, optional bool) ([]byte, error) {
	data, err := f.cache.ReadAll(v.Table)
	if err == nil {
		return data, nil
	}
	if v.TableSize > release.MaxChunkTableSize {
		return nil, fmt.Errorf("the chunk table is %w: it has %d bytes", chunks.ErrMalformed, v.TableSize)
	}
	table := &Object{
		ID: retention.ByDigest(v.Table), Name: o.Name, Size: v.TableSize, Stored: v.TableSize, Optional: optional,
		AboveQuota: len(o.Chunks.Earlier) > 0, // or it might evict the very version that it is to reuse
		URL:        o.Chunks.Base + release.Object{SHA256: release.Digest(v.Table)}.File().Path,
	}
	f.fetchObject(ctx, table, fetchControl{Class: class, Progress: func(_, _ int64) {}}, func(r Result) {
		if err = r.Err; err == nil {
			_ = f.cache.AddVersion(o.Name, v) // without this record, collection takes the table
			data, err = f.cache.ReadAll(v.Table)
		}
	})
	return data, err
}

// FetchTables brings the chunk tables that tell what an object's download can reuse, and
// returns how many bytes that took. It fails only if the host cannot be reached.
func (q *Queue) FetchTables(ctx context.Context, o *Object, class transport.Class) (fetched int64, _ error) {
	return q.fetcher.fetchTables(ctx, o, func() transport.Class { return class })
}

func (f *fetcher) fetchTables(ctx context.Context, o *Object, class func() transport.Class) (fetched int64, _ error) {
	for _, v := range slices.Concat([]retention.Version{o.Chunks.Version}, o.Chunks.Earlier) {
		if file, err := o.OpenLocal(v.Table); err == nil {
			_ = file.Close() // not even read
			continue
		}
		_, err := f.fetchTable(ctx, o, v, class, true)
		if err == nil {
			fetched += v.TableSize
		} else if isFinal(err) || isBusyHost(err) {
			return fetched, err
		}
	}
	for _, v := range o.Chunks.Earlier {
		if err := f.salvage(ctx, v); err != nil {
			f.log.Info("an unfinished download of an earlier version is not reused", "concept", o.Name, "error", err)
		}
	}
	return fetched, nil
}

// mapChunks finds the local chunks of an object with that table. It looks in the earlier
// versions whose tables are local.
func (f *fetcher) mapChunks(o *Object, tableFile []byte) (*chunkMap, error) {
	table, err := chunks.ParseTable(tableFile)
	if err != nil {
		return nil, err
	}
	if size, stored := table.Sizes(); size != o.Size || stored != o.Chunks.Stored {
		return nil, fmt.Errorf("the chunk table is %w: it does not fit the object's size", chunks.ErrMalformed)
	}
	return f.mapLocal(o, table), nil
}

func (f *fetcher) mapLocal(o *Object, table chunks.Table) *chunkMap {
	m := newChunkMap(o, table)
	m.addParts(f.cache.Parts(o.Chunks.Digest)...)
	for _, v := range o.Chunks.Earlier {
		if table, err := localTable(o, v); err == nil {
			earlier, parts := newChunkMap(nil, table), f.cache.Parts(v.Digest)
			if v.Digest == o.Chunks.Baked {
				size, _ := table.Sizes()
				parts = []retention.Part{{Digest: v.Digest, Size: size}}
			}
			earlier.addParts(parts...)
			m.addMatches(earlier)
		}
	}
	return m
}

// localTable returns the table of a version, from the cache or the baked files.
func localTable(o *Object, v retention.Version) (chunks.Table, error) {
	file, err := o.OpenLocal(v.Table)
	if err != nil {
		return chunks.Table{}, err
	}
	defer file.Close()
	data, err := file.Bytes()
	if err != nil {
		return chunks.Table{}, err
	}
	return chunks.ParseTable(data)
}

// mayReuse reports whether some of an object's chunks may be local.
func (f *fetcher) mayReuse(o *Object) bool {
	return o.Chunks != nil && (len(o.Chunks.Earlier) > 0 || len(f.cache.Parts(o.Chunks.Digest)) > 0)
}

// ChooseWay completes the description of an object that has chunks. It settles whether the
// object comes as a patch, by its missing chunks or whole, and does not use the network.
func (q *Queue) ChooseWay(o *Object) {
	f, c := q.fetcher, o.Chunks
	if o.Patch != nil && f.hasGivenUpPatch(o) {
		o.Patch = nil
	}
	if f.mayReuse(o) {
		data, _ := f.cache.ReadAll(c.Table) // a missing table does not parse
		if m, err := f.mapChunks(o, data); err == nil && m.savesOver(f.bytesLeft(o)) {
			o.Patch, c.reuses, c.missing = nil, true, m.missingBytes(m.table.Len())
		}
		c.WantsTables = o.Patch == nil
	}
	if o.Size > release.LargeSize && !f.cache.Has(c.Table) {
		c.tableToKeep = c.TableSize
	}
}

// bytesLeft returns what a download that uses no local chunks has yet to move. The bytes of a
// draft of the object itself stay in, since an assembly goes on from those too.
func (f *fetcher) bytesLeft(o *Object) int64 {
	if o.Form() == retention.Whole {
		return o.WireSize()
	}
	return o.WireSize() - f.cache.DraftSize(o.ID, o.Form())
}

// hasGivenUpPatch reports whether an earlier run went on to another way. Trying
// the patch again would throw that run's bytes away.
func (f *fetcher) hasGivenUpPatch(o *Object) bool {
	has := func(form retention.Form) bool { return f.cache.HasDraft(o.ID, form) }
	return !has(retention.Patched) && (has(retention.Whole) || has(retention.Compressed))
}

// keepTable downloads a large object's table beside the object. The host may have pruned it by
// the time that an update needs it. The caller must call finish.
func (d *objectFetch) keepTable() (finish func(arrived bool)) {
	if d.o.tableToKeep() == 0 {
		return func(bool) {}
	}
	ctx, cancel := context.WithCancel(d.ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		_, _ = d.fetchTable(ctx, d.o, d.o.Chunks.Version, d.Class, true) // an update asks for it again
	}()
	return func(arrived bool) {
		if !arrived {
			cancel()
		}
		<-done
		cancel()
	}
}
