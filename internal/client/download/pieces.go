package download

import (
	"bufio"
	"context"
	"io"
	"slices"

	"github.com/klauspost/compress/zstd"

	"github.com/satchel/satchel/internal/base/pace"
	"github.com/satchel/satchel/internal/format/chunks"
	"github.com/satchel/satchel/transport"
)

// A piece is a run of a file on the host that decodes by itself: an object in a pack, or a chunk.
type piece struct {
	stored     chunks.Span
	size       int64
	compressed bool
	dictionary []byte // the object that it is a patch from, or nil
}

// A pieceReader cuts one range request into pieces.
type pieceReader struct {
	*fetcher
	ctx    context.Context
	class  func() transport.Class
	stream *fileStream
	wire   *bufio.Reader

	offset, end     int64 // in the file, of what has yet to be read
	stored, decoded []byte
	worked          int // bytes since the last yield
}

// openPieces requests the range of a file from one piece to another.
func (f *fetcher) openPieces(ctx context.Context, file File, first, last piece, class func() transport.Class, skipHosts int) (*pieceReader, error) {
	offset, end := first.stored.Offset, last.stored.End()
	stream, err := f.open(ctx, file, transport.Request{Offset: offset, Length: end - offset, Verified: true, Class: class, SkipHosts: skipHosts})
	if err != nil {
		return nil, err
	}
	wire := bufio.NewReaderSize(stream, int(min(end-offset, largeRead)))
	return &pieceReader{fetcher: f, ctx: ctx, class: class, stream: stream, wire: wire, offset: offset, end: end}, nil
}

// receive reads on to the end of a piece.
func (r *pieceReader) receive(p piece) error {
	if _, err := r.wire.Discard(int(p.stored.Offset - r.offset)); err != nil {
		return err
	}
	r.offset, r.stored = p.stored.End(), slices.Grow(r.stored[:0], int(p.stored.Size))[:p.stored.Size]
	_, err := io.ReadFull(r.wire, r.stored)
	return err
}

// decode gives verify the content of the piece that was received last. It is valid only during the call.
func (r *pieceReader) decode(p piece, verify func(content []byte) error) error {
	// A piece costs about as much as hashing a few kilobytes, however small it is.
	if r.worked += int(p.size) + 4096; r.worked >= pace.Slice {
		r.worked = 0
		defer pace.Yield()
	}
	return r.compute(r.ctx, r.class(), func() error {
		if !p.compressed {
			return verify(r.stored)
		}
		return r.withDecoder(p.dictionary, func(dec *zstd.Decoder) error {
			r.decoded = slices.Grow(r.decoded[:0], int(p.size))
			content, err := dec.DecodeAll(r.stored, r.decoded[:0:p.size]) // the capacity is the decoder's limit
			if err != nil {
				return undecodable(err)
			}
			return verify(content)
		})
	})
}

func (r *pieceReader) close() {
	if r.offset == r.end {
		_, _ = r.wire.ReadByte() // meeting the end lets the connection serve again
	}
	_ = r.stream.Close() // it cannot fail
}
