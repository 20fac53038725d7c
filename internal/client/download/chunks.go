package download

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/zstd"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/base/pace"
	"github.com/satchel/satchel/internal/format/chunks"
	"github.com/satchel/satchel/transport"
)

// A chunkRequest is a run of chunks to be read with one range request.
type chunkRequest struct {
	run
	class func() transport.Class

	// arrived is called after each chunk, with the verified bytes of the run so far. They never change.
	arrived func(i int, data []byte)
}

// fetchChunks returns the bytes of a run, or with an error those of the chunks that did arrive.
// After a chunk that fails verification, each mirror gets a turn, and then the first host another.
func (f *fetcher) fetchChunks(ctx context.Context, m *chunkMap, r chunkRequest) (data []byte, err error) {
	data = make([]byte, 0, m.table.At(r.to-1).End()-m.table.At(r.from).Offset)
	for skipHosts := 0; ; skipHosts++ {
		data, err = f.receiveChunks(ctx, m, &r, skipHosts, data)
		if errors.Is(err, transport.ErrMismatch) {
			err = fmt.Errorf("%w: %w", cache.ErrCorrupt, err)
		}
		if !errors.Is(err, cache.ErrCorrupt) || skipHosts == f.hosts {
			return data, err
		}
		f.log.Warn("a chunk failed verification; trying again", "concept", m.o.Name)
	}
}

// receiveChunks makes one request. It appends each chunk to data, and takes it off the run.
func (f *fetcher) receiveChunks(ctx context.Context, m *chunkMap, r *chunkRequest, skipHosts int, data []byte) ([]byte, error) {
	offset := m.table.At(r.from).Stored.Offset
	stream, err := f.host.Open(ctx, transport.Request{
		URL: m.o.Chunks.URL, Offset: offset, Length: m.table.At(r.to-1).Stored.End() - offset, Size: m.o.Chunks.Stored,
		Verified: true, Class: r.class, SkipHosts: skipHosts,
	})
	if err != nil {
		return data, err
	}
	defer stream.Close()
	var stored []byte
	for ; r.from < r.to; r.from++ {
		c := m.table.At(r.from)
		stored = slices.Grow(stored[:0], int(c.Stored.Size))[:c.Stored.Size]
		if _, err := io.ReadFull(stream, stored); err != nil {
			return data, err
		}
		end := len(data) + int(c.Size)
		if err := f.compute(ctx, r.class(), func() error { return f.decodeChunk(data[len(data):end:end], stored, c, m.o.Chunks.Compressed) }); err != nil {
			return data, err
		}
		data = data[:end]
		r.arrived(r.from, data)
		pace.Yield()
	}
	_, _ = stream.Read(stored[:1]) // meeting the end lets the connection serve again
	return data, nil
}

// decodeChunk fills dst with a chunk, and verifies it.
func (f *fetcher) decodeChunk(dst, stored []byte, c chunks.Chunk, compressed bool) error {
	if compressed {
		err := f.withDecoder(func(dec *zstd.Decoder) (err error) {
			stored, err = dec.DecodeAll(stored, dst[:0]) // the capacity is the decoder's limit
			return err
		})
		if err != nil {
			return undecodable(err)
		}
	}
	copy(dst, stored)
	if sha256.Sum256(dst) != c.SHA256 {
		return fmt.Errorf("%w: the %d bytes at offset %d do not have the hash that the index gives", cache.ErrCorrupt, c.Size, c.Offset)
	}
	return nil
}
