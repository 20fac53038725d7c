package download

import (
	"context"
	"errors"
	"io"

	"github.com/klauspost/compress/zstd"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/base/pace"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/format/chunks"
	"github.com/satchel/satchel/transport"
)

// salvage turns the unfinished download of a version into a part of that version, so
// that its chunks can be reused. The bytes are not verified yet; each chunk is when it is read.
func (f *fetcher) salvage(ctx context.Context, v retention.Version) error {
	id := retention.ByDigest(v.Digest)
	isWhole, isCompressed := f.cache.HasDraft(id, retention.Whole), f.cache.HasDraft(id, retention.Compressed)
	if !isWhole && !isCompressed {
		return nil
	}
	tableFile, _ := f.cache.ReadAll(v.Table) // a missing table does not parse
	table, err := chunks.ParseTable(tableFile)
	if err != nil {
		return err
	}
	ended, cancel := context.WithCancel(ctx)
	cancel() // so that this does not wait for a download that is still running
	lease, err := f.cache.Lease(ended, id, transport.Background)
	if err != nil {
		return err
	}
	defer lease.Release()
	plain, err := f.cache.Draft(id.DraftKey(retention.Whole), -1)
	if err != nil {
		return err
	}
	defer plain.Close()
	if isCompressed {
		size, _ := table.Sizes()
		room := f.cache.NewReservation(f.quota)
		defer room.Release()
		if err := f.decompressDraft(ctx, plain, id.DraftKey(retention.Compressed), size, room); err != nil {
			return err
		}
	}
	return f.cache.CommitPart(v.Digest, plain)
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
	err = f.withDecoder(func(dec *zstd.Decoder) error {
		defer func() { _ = dec.Reset(nil) }() // it only lets go of the file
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
