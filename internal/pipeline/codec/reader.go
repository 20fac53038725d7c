package codec

import (
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"

	"github.com/satchel/satchel/internal/format/release"
)

// ErrCorrupt means that a file could be read, but not decompressed.
var ErrCorrupt = errors.New("not valid zstd")

// NewReader returns the object that a compressed file holds. Its errors are those of
// r, or else match [ErrCorrupt].
func NewReader(r io.Reader) (io.ReadCloser, error) {
	in := &source{r: r}
	d, err := zstd.NewReader(in, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(release.MaxWindow))
	if err != nil {
		return nil, err
	}
	return reader{d.IOReadCloser(), in}, nil
}

// A source remembers how its reader failed.
type source struct {
	r   io.Reader
	err error
}

func (s *source) Read(p []byte) (int, error) {
	n, err := s.r.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		s.err = err
	}
	return n, err
}

type reader struct {
	io.ReadCloser
	in *source
}

func (r reader) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) && r.in.err == nil {
		err = fmt.Errorf("%w: %w", ErrCorrupt, err)
	}
	return n, err
}
