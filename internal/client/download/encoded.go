package download

import (
	"errors"
	"io"
	"math"
	"path"

	"github.com/klauspost/compress/zstd"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/base/pace"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/format/chunks"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/transport"
)

// newDecoder returns a decoder that starts no goroutines, and so needs no Close.
func newDecoder(window uint64, options ...zstd.DOption) (*zstd.Decoder, error) {
	return zstd.NewReader(nil, append(options,
		zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecodeBuffersBelow(0),
		zstd.WithDecoderMaxWindow(window), zstd.WithDecoderMaxMemory(math.MaxInt64), zstd.WithDecodeAllCapLimit(true))...)
}

func (f *fetcher) withDecoder(use func(*zstd.Decoder) error) error {
	dec, ok := f.decoders.Get().(*zstd.Decoder)
	if !ok {
		var err error
		if dec, err = newDecoder(release.MaxWindow); err != nil {
			return err
		}
	}
	defer f.decoders.Put(dec)
	return use(dec)
}

func (d *objectFetch) fetchPatched() (err error) {
	patch := d.way.patch
	end, err := d.space.SetAsideForUpdate(d.ctx, d.o.Size, patch.Size, []cache.Digest{patch.From})
	defer func() { end(err == nil) }()
	if err != nil {
		return err
	}
	from, err := d.o.Local.Open(patch.From)
	if err != nil {
		return err
	}
	defer from.Close()
	return d.fetchEncoded(patch.File, func(file io.Reader) error {
		if patch.IsDelta {
			content, err := chunks.ApplyDelta(file, from)
			if err != nil {
				return undecodable(err)
			}
			return d.commitDecoded(content)
		}
		dictionary, err := from.Bytes()
		if err != nil {
			return err
		}
		dec, err := newDecoder(2*release.MaxPatchSize, zstd.WithDecoderDictRaw(0, dictionary))
		if err != nil {
			return err
		}
		defer dec.Close()
		return d.decompress(dec, file)
	})
}

func (d *objectFetch) decompress(dec *zstd.Decoder, file io.Reader) error {
	if err := dec.Reset(file); err != nil {
		return err
	}
	defer func() { _ = dec.Reset(nil) }() // it only lets go of the file
	return d.commitDecoded(dec)
}

// fetchEncoded receives an encoded file into a draft of its own, and then decodes it. A
// decoder's state cannot be saved, so this is what lets the download resume.
func (d *objectFetch) fetchEncoded(file File, decode func(io.Reader) error) error {
	draft, err := d.cache.Draft(d.o.ID.DraftKey(d.way.Form), file.Size)
	if err != nil {
		return err
	}
	defer draft.Close()
	// An object has several patches, and a file's name tells which bytes it holds.
	if name := path.Base(file.URL); draft.Note() != name {
		if err := draft.Reset(name); err != nil {
			return err
		}
	}
	if _, err := d.receive(draft, file, transport.Request{Verified: true}, d.o.Size); err != nil {
		return err
	}
	if d.o.Size > release.MaxPackedSize {
		if err := d.windows.Acquire(d.ctx, 1); err != nil {
			return err
		}
		defer d.windows.Release(1)
	}
	err = decode(io.NewSectionReader(draft, 0, file.Size))
	if err == nil || !d.isFinal(err) {
		_ = draft.Discard() // if this fails, collection gets it
	}
	return err
}

// commitDecoded commits the object that a decoder gives. It stops at the declared size.
func (d *objectFetch) commitDecoded(content io.Reader) error {
	draft, err := d.cache.Draft(d.o.ID.DraftKey(retention.Whole), d.o.Size)
	if err != nil {
		return err
	}
	defer func() { _ = draft.Discard() }() // a no-op after a commit, and nothing to add to an error
	if draft.Size() > 0 {
		if err := draft.Reset(""); err != nil {
			return err
		}
	}
	buf := buffers.Get().(*[pace.Slice]byte)
	defer buffers.Put(buf)
	for draft.Size() < d.o.Size {
		slice := buf[:min(int64(len(buf)), d.o.Size-draft.Size())]
		err := d.work(func() error {
			if _, err := io.ReadFull(content, slice); err != nil {
				return undecodable(err)
			}
			_, err := draft.Write(slice)
			return err
		})
		if err = errors.Join(err, d.ctx.Err()); err != nil {
			return err
		}
	}
	_, err = d.cache.Commit(draft, d.o.digest())
	return err
}
