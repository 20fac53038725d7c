package build

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/codec"
	"github.com/satchel/satchel/internal/pipeline/destination"
)

// makeDelta adds a delta from p's source, if that still exists and the delta is clearly
// smaller than the whole object.
func (w *writer) makeDelta(ctx context.Context, t *task, p release.Patch) error {
	from, err := w.out.createTemp()
	if err != nil {
		return err
	}
	defer os.Remove(from.Name())
	defer from.Close()
	var size counter
	_, err = w.out.read(func(r destination.Reader) ([]byte, error) {
		size = 0
		return nil, destination.CopyDeltaSource(ctx, io.MultiWriter(io.NewOffsetWriter(from, 0), &size), r, p)
	})
	if errors.Is(err, errLacking) {
		return ctx.Err() // pruned
	}
	if err != nil {
		return err
	}
	err = w.out.stage(func(to io.Writer) (_ release.File, err error) {
		p.Encoded, err = writeEncoded(to, func(to io.Writer) error {
			return t.readSource(ctx, func(r io.Reader) error {
				return codec.Delta(to, io.NewSectionReader(from, 0, int64(size)), r, codec.PatchLimit(t.object.StoredSize()))
			})
		})
		return t.object.DeltaFile(p), err
	})
	if errors.Is(err, codec.ErrTooLarge) {
		return nil
	}
	t.object.Deltas = append(t.object.Deltas, p)
	return err
}
