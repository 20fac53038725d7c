package build

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/codec"
)

// store puts an object's files in the folder, and completes its description.
func (w *writer) store(ctx context.Context, t *task) error {
	if err := w.storeWhole(ctx, t); err != nil {
		return err
	}
	if err := w.storeChunks(ctx, t); err != nil {
		return err
	}
	return w.storePatches(ctx, t)
}

func (w *writer) storeWhole(ctx context.Context, t *task) error {
	if !t.published {
		return w.encode(ctx, t)
	}
	if !t.object.Compressed() && t.looksLikeGzip() { // as earlier versions published it
		if err := w.encode(ctx, t); err != nil {
			return err
		}
	} else if !t.object.Compressed() && !t.isIndex {
		return w.storeAsItIs(ctx, t)
	} else if old := t.object; !w.out.has(old.File()) {
		if err := w.encode(ctx, t); err != nil {
			return err
		}
		// Another version of the compressor made the published file. Keeping that
		// one keeps the index as it is.
		if t.object.Zstd != old.Zstd {
			if err := w.out.obtain(ctx, old.File()); err == nil {
				t.object = old
			} else if !errors.Is(err, errLacking) {
				return err
			}
		}
	}
	return nil
}

func (t *task) looksLikeGzip() bool {
	f, err := os.Open(t.source)
	if err != nil {
		return false
	}
	defer f.Close()
	return codec.LooksLikeGzip(f)
}

func (t *task) changed() error {
	return fmt.Errorf("%s changed during the build: build again", t.source)
}

// load reads the object into t.data.
func (t *task) load() error {
	if t.data != nil {
		return nil
	}
	data, err := os.ReadFile(t.source)
	if err != nil {
		return err
	}
	if release.Sum(data) != t.object.SHA256 {
		return t.changed()
	}
	t.data = data
	return nil
}

// encode stores the whole object, compressed if that is worthwhile.
func (w *writer) encode(ctx context.Context, t *task) error {
	t.object.Zstd = release.Encoded{}
	if t.data == nil && t.object.Size > codec.MaxInMemory {
		return w.encodeLarge(ctx, t)
	}
	if err := t.load(); err != nil {
		return err
	}
	stored := t.data
	if compressed := codec.Compress(t.data); compressed != nil {
		stored, t.object.Zstd = compressed, describe(compressed)
	}
	return w.out.put(t.object.File(), stored)
}

func describe(encoded []byte) release.Encoded {
	return release.Encoded{Size: int64(len(encoded)), Tag: release.TagOf(release.Sum(encoded))}
}

// encodeLarge is encode in constant memory.
func (w *writer) encodeLarge(ctx context.Context, t *task) error {
	f, err := os.Open(t.source)
	if err != nil {
		return err
	}
	defer f.Close()
	size := t.object.Size
	promising, err := codec.Probe(f, size)
	if errors.Is(err, io.EOF) {
		return t.changed()
	}
	required := codec.LooksLikeGzip(f)
	if err == nil && (promising || required) {
		err = w.out.stage(func(to io.Writer) (release.File, error) {
			encoded, err := writeEncoded(to, func(to io.Writer) error {
				return t.readSource(ctx, func(r io.Reader) error { return codec.Stream(to, r, size) })
			})
			if err != nil || !required && !codec.Worthwhile(size, encoded.Size) {
				return release.File{}, err
			}
			t.object.Zstd = encoded
			return t.object.File(), nil
		})
	}
	if err != nil {
		return err
	}
	return w.storeAsItIs(ctx, t)
}

// storeAsItIs copies the object's source into the folder, unless that has its file.
func (w *writer) storeAsItIs(ctx context.Context, t *task) error {
	if w.out.has(t.object.File()) {
		return nil
	}
	return w.out.stage(func(to io.Writer) (release.File, error) {
		return t.object.File(), t.readSource(ctx, func(r io.Reader) error {
			_, err := io.CopyBuffer(struct{ io.Writer }{to}, r, make([]byte, min(t.object.Size+1, 1<<20)))
			return err
		})
	})
}

// readSource hands the object's file to use, which reads all of it, and then checks what that read.
func (t *task) readSource(ctx context.Context, use func(io.Reader) error) error {
	f, err := os.Open(t.source)
	if err != nil {
		return err
	}
	defer f.Close()
	h := sha256.New()
	if err := use(io.TeeReader(cancellable{ctx, io.LimitReader(f, t.object.Size)}, h)); err != nil {
		return fmt.Errorf("store %s: %w", t.source, err)
	}
	if release.Digest(h.Sum(nil)) != t.object.SHA256 {
		return t.changed()
	}
	return nil
}

// writeEncoded lets encode write a file to w, and describes that file.
func writeEncoded(w io.Writer, encode func(io.Writer) error) (release.Encoded, error) {
	h, size := sha256.New(), new(counter)
	err := encode(io.MultiWriter(w, h, size))
	return release.Encoded{Size: int64(*size), Tag: release.TagOf(release.Digest(h.Sum(nil)))}, err
}

type counter int64

func (c *counter) Write(p []byte) (int, error) {
	*c += counter(len(p))
	return len(p), nil
}

// cancellable stops a long copy when its context ends.
type cancellable struct {
	ctx context.Context
	r   io.Reader
}

func (c cancellable) Read(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.r.Read(p)
}
