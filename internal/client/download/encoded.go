package download

import (
	"context"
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

// withDecoder lends use a decoder. With a dictionary, it is one for a patch from that content.
func (f *fetcher) withDecoder(dictionary []byte, use func(*zstd.Decoder) error) (err error) {
	var dec *zstd.Decoder
	options := []zstd.DOption{ // with these it starts no goroutines, and so needs no Close
		zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecodeBuffersBelow(0),
		zstd.WithDecoderMaxWindow(release.MaxWindow), zstd.WithDecoderMaxMemory(math.MaxInt64), zstd.WithDecodeAllCapLimit(true),
	}
	if dictionary != nil {
		options = append(options, zstd.WithDecoderMaxWindow(2*release.MaxPatchSize), zstd.WithDecoderDictRaw(0, dictionary))
	} else {
		dec, _ = f.decoders.Get().(*zstd.Decoder)
	}
	if dec == nil {
		if dec, err = zstd.NewReader(nil, options...); err != nil {
			return err
		}
	}
	err = use(dec)
	if dictionary == nil && dec.Reset(nil) == nil { // which lets go of the file
		f.decoders.Put(dec)
	}
	return err
}

// openSource opens the object that a patch starts from, and sets room aside for the result. The caller must call end.
func openSource(ctx context.Context, o *Object, p *Patch, room *retention.Reservation) (from cache.Object, end func(arrived bool), err error) {
	endUpdate, err := room.SetAsideForUpdate(ctx, o.Size, p.Size, []cache.Digest{p.From})
	if err == nil {
		from, err = o.Local.Open(p.From)
	}
	if err != nil {
		endUpdate(false)
		return nil, nil, err
	}
	return from, func(arrived bool) {
		_ = from.Close() // only read
		endUpdate(arrived)
	}, nil
}

// fetchFile downloads the object's own file, or the way's patch. An encoded file goes into a draft of its
// own, and is decoded afterwards. A decoder's state cannot be saved, so this is what lets the download resume.
func (d *objectFetch) fetchFile() (err error) {
	file, patch, from := d.o.File, d.way.patch, cache.Object(nil)
	if patch != nil {
		var end func(bool)
		if from, end, err = openSource(d.ctx, d.o, patch, d.space); err != nil {
			return err
		}
		defer func() { end(err == nil) }()
		file = patch.File
	}
	draft, err := d.cache.Draft(d.o.ID.DraftKey(d.way.Form), file.Size)
	if err != nil {
		return err
	}
	defer draft.Close()
	if d.way.Form == retention.Whole {
		if _, err = d.receiveAny(draft, transport.Request{Verified: true}); err == nil {
			_, err = d.cache.Commit(draft, d.o.digest())
		}
		return err
	}
	// An object has several patches, and a file's name tells which bytes it holds.
	if name := path.Base(file.URL); draft.Note() != name {
		if err := draft.Reset(name); err != nil {
			return err
		}
	}
	if _, err := d.receive(draft, file, transport.Request{Verified: true}, d.o.Size); err != nil {
		return err
	}
	if err = d.decode(io.NewSectionReader(draft, 0, file.Size), from); err == nil || !d.isFinal(err) {
		_ = draft.Discard() // if this fails, collection gets it
	}
	return err
}

// decode commits the object that a compressed file gives, or a patch from an object that is not nil.
func (d *objectFetch) decode(file io.Reader, from cache.Object) (err error) {
	if d.o.Size > release.MaxPackedSize {
		if err := d.windows.Acquire(d.ctx, 1); err != nil {
			return err
		}
		defer d.windows.Release(1)
	}
	var dictionary []byte
	if from != nil && d.way.patch.IsDelta {
		if file, err = chunks.ApplyDelta(file, from); err != nil {
			return undecodable(err)
		}
		return d.commitDecoded(file)
	} else if from != nil {
		if dictionary, err = from.Bytes(); err != nil {
			return err
		}
	}
	return d.withDecoder(dictionary, func(dec *zstd.Decoder) error {
		if err := dec.Reset(file); err != nil {
			return err
		}
		return d.commitDecoded(dec)
	})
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
