package download

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/base/pace"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/format/chunks"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/transport"
)

// tableOf returns the chunk table of a version of an object. An optional one gets a single attempt.
func tableOf(o *Object, v retention.Version, optional bool) *Object {
	return &Object{
		ID: retention.ByDigest(v.Table), Name: o.Name, Size: v.TableSize, Optional: optional,
		File:       o.Chunks.TableFile(v),
		AboveQuota: len(o.Chunks.Earlier) > 0, // or it might evict the very version that it is to reuse
	}
}

// FetchTables brings the chunk tables that tell what an object's download can reuse, with one attempt
// each, and returns how many bytes that took. It fails only if the host cannot serve now.
func (q *Queue) FetchTables(ctx context.Context, o *Object, class transport.Class) (fetched int64, _ error) {
	err := q.fetchTables(ctx, o, true, func(table *Object) error {
		table.Optional = true
		err := q.Fetch(ctx, table, class)
		if err == nil {
			fetched += table.Size
		}
		return err
	})
	if isFinal(err) || isBusyHost(err) {
		return fetched, err
	}
	return fetched, nil
}

// fetchTables has fetch download an object's chunk table and, with reuse, those of its earlier versions.
func (f *fetcher) fetchTables(ctx context.Context, o *Object, reuse bool, fetch func(*Object) error) error {
	bring := func(v retention.Version, optional bool) error {
		if v.TableSize > release.MaxChunkTableSize {
			return fmt.Errorf("the chunk table is %w: it has %d bytes", chunks.ErrMalformed, v.TableSize)
		}
		if _, err := localTable(o, v); err == nil {
			return nil
		}
		if err := fetch(tableOf(o, v, optional)); err != nil {
			return err
		}
		_ = f.cache.AddVersion(o.Name, v) // without this record, collection takes the table
		return nil
	}
	if err := bring(o.Chunks.Version, false); err != nil || !reuse {
		return err
	}
	for _, v := range o.Chunks.Earlier {
		err := bring(v, true)
		if isFinal(err) || isBusyHost(err) {
			break
		}
		if table, err := localTable(o, v); err == nil { // without one, the version is not reused
			size, _ := table.Sizes()
			f.salvage(ctx, o.Name, v.Digest, size)
		}
	}
	return nil
}

// localTable returns the table of a version, from the cache or the baked files.
func localTable(o *Object, v retention.Version) (chunks.Table, error) {
	file, err := o.Local.Open(v.Table)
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

// mapChunks finds an object's local chunks. It needs the object's table, and looks in the
// earlier versions whose tables are local.
func (f *fetcher) mapChunks(o *Object) (*chunkMap, error) {
	table, err := localTable(o, o.Chunks.Version)
	if err != nil {
		return nil, err
	}
	if size, stored := table.Sizes(); size != o.Size || stored != o.Chunks.File.Size {
		return nil, fmt.Errorf("the chunk table is %w: it does not fit the object's size", chunks.ErrMalformed)
	}
	m := newChunkMap(o.Local, table, f.cache.Parts(o.digest()))
	for _, v := range o.Chunks.Earlier {
		if table, err := localTable(o, v); err == nil {
			parts := f.cache.Parts(v.Digest)
			if v.Digest == o.Chunks.Baked {
				size, _ := table.Sizes()
				parts = []retention.Part{{Digest: v.Digest, Size: size}}
			}
			m.addMatches(newChunkMap(nil, table, parts))
		}
	}
	return m, nil
}

// salvage turns the unfinished download of a version into a part of that version, so
// that its chunks can be reused. The bytes are not verified yet; each chunk is when it is read.
func (f *fetcher) salvage(ctx context.Context, name string, version cache.Digest, size int64) {
	id := retention.ByDigest(version)
	isCompressed := f.cache.HasDraft(id, retention.Compressed)
	if !isCompressed && !f.cache.HasDraft(id, retention.Whole) {
		return
	}
	ended, cancel := context.WithCancel(ctx)
	cancel() // so that this does not wait for a download that is still running
	lease, err := f.cache.Lease(ended, id, transport.Background)
	if err != nil {
		return
	}
	defer lease.Release()
	plain, err := f.cache.Draft(id.DraftKey(retention.Whole), -1)
	if err != nil {
		return // another process is writing it
	}
	defer plain.Close()
	if isCompressed {
		room := f.cache.NewReservation(f.quota)
		defer room.Release()
		err = f.decompressDraft(ctx, plain, id.DraftKey(retention.Compressed), size, room)
	}
	if err == nil && plain.Size() > 0 {
		err = f.cache.CommitPart(version, plain)
	}
	if err != nil {
		f.log.Info("an unfinished download is not reused", "concept", name, "error", err)
	}
}

// decompressDraft moves as much of an unfinished compressed file into plain as can be decoded.
func (f *fetcher) decompressDraft(ctx context.Context, plain cache.Draft, key cache.Key, maxSize int64, room *retention.Reservation) error {
	compressed, err := f.cache.Draft(key, -1)
	if err != nil {
		return err
	}
	defer compressed.Close()
	buf := buffers.Get().(*[pace.Slice]byte)
	defer buffers.Put(buf)
	err = f.withDecoder(nil, func(dec *zstd.Decoder) error {
		err := errors.Join(plain.Reset(""), dec.Reset(io.NewSectionReader(compressed, 0, compressed.Size())))
		for n := len(buf); n == len(buf) && err == nil; pace.Yield() {
			n, _ = io.ReadFull(dec, buf[:min(int64(len(buf)), maxSize-plain.Size())]) // the file breaks off somewhere
			_, err = plain.Write(buf[:n])
			err = errors.Join(err, room.Grow(ctx, plain.Size()), ctx.Err())
		}
		return err
	})
	if err != nil {
		return errors.Join(err, plain.Discard())
	}
	return compressed.Discard()
}
