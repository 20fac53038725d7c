package build

import (
	"context"
	"errors"
	"io"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/codec"
)

// storeChunks makes the folder hold an object's chunk table and, if the object is compressed,
// a copy that can be read from any chunk. Compressing chunks one by one saves less, so whole
// downloads keep a file of their own.
func (w *writer) storeChunks(ctx context.Context, t *task) error {
	o := &t.object
	if t.isIndex || o.Size <= release.MinChunkedSize || o.Size > release.MaxChunkedSize {
		return nil
	}
	if o.HasChunks() && o.Compressed() == (o.Chunks.Zstd.Size > 0) {
		err := w.out.obtainAll(ctx, []release.File{o.Chunks.TableObject().File(), o.ChunkFile()})
		if !errors.Is(err, errLacking) {
			return err
		}
	}
	var table []byte
	cut := func(frames io.Writer) error {
		return t.readSource(ctx, func(r io.Reader) error {
			chunks, err := codec.Cut(r, o.Size, frames)
			table = chunks.Encode()
			return err
		})
	}
	var err error
	o.Chunks = release.Chunks{}
	if o.Compressed() {
		err = w.out.stage(func(to io.Writer) (_ release.File, err error) {
			o.Chunks.Zstd, err = writeEncoded(to, cut)
			return o.ChunkFile(), err
		})
	} else {
		err = cut(nil)
	}
	if err != nil {
		return err
	}
	o.Chunks.SHA256, o.Chunks.Size = release.Sum(table), int64(len(table))
	return w.out.put(o.Chunks.TableObject().File(), table)
}
