// Package codec compresses objects, cuts them into chunks, and makes patches and deltas
// between them. Its output depends only on its input, never on the machine or on earlier calls.
package codec

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/satchel/satchel/internal/format/release"
)

const (
	// MaxInMemory is the size up to which [Compress] is used; larger objects stream.
	MaxInMemory = release.MaxWindow

	// minSaving pays for the description of an encoded file in the index.
	minSaving = 24

	// minDictionary is the least that zstd takes as a dictionary.
	minDictionary = 8

	// The best level is slow to start and to run. It is used where its gain counts.
	minBestSize   = 4 << 10
	maxBetterSize = 256 << 20
)

// Worthwhile reports whether an object of one size should be published at another:
// it must save a tenth.
func Worthwhile(size, compressed int64) bool {
	return compressed <= size-max((size+9)/10, minSaving)
}

// LooksLikeGzip reports whether a file starts as gzip does. Some hosts, such as itch.io,
// serve such a file with Content-Encoding: gzip, and a browser then hands over other
// bytes. So it is always published inside a zstd frame, even if that saves nothing.
func LooksLikeGzip(r io.ReaderAt) bool {
	var start [2]byte
	n, _ := r.ReadAt(start[:], 0) // the caller meets any error when it reads the rest
	return string(start[:n]) == "\x1f\x8b"
}

// promising reports whether a quick attempt came near enough to try in earnest.
func promising(size, compressed int) bool { return compressed <= size-size/25 }

func newEncoder(level zstd.EncoderLevel, more ...zstd.EOption) *zstd.Encoder {
	e, err := zstd.NewWriter(nil, append([]zstd.EOption{
		zstd.WithEncoderLevel(level),
		zstd.WithEncoderConcurrency(1),
		zstd.WithWindowSize(release.MaxWindow),
		zstd.WithAllLitEntropyCompression(true),
		zstd.WithEncoderCRC(false), // the client checks the SHA-256
	}, more...)...)
	if err != nil {
		panic(err) // only an invalid option fails
	}
	return e
}

// encoders holds idle encoders by level.
var encoders [zstd.SpeedBestCompression + 1]sync.Pool

func encode(level zstd.EncoderLevel, data []byte) []byte {
	e, ok := encoders[level].Get().(*zstd.Encoder)
	if !ok {
		e = newEncoder(level)
	}
	defer encoders[level].Put(e)
	return e.EncodeAll(data, nil)
}

// Compress returns data as one zstd frame, or nil if it is better published as it is.
func Compress(data []byte) []byte {
	if LooksLikeGzip(bytes.NewReader(data)) {
		return encode(zstd.SpeedDefault, data)
	}
	if len(data) <= minSaving || !promising(len(data), len(encode(zstd.SpeedFastest, data))) {
		return nil
	}
	level := zstd.SpeedBestCompression
	if len(data) < minBestSize || len(data) > MaxInMemory {
		level = zstd.SpeedBetterCompression
	}
	if out := encode(level, data); Worthwhile(int64(len(data)), int64(len(out))) {
		return out
	}
	return nil
}

// Probe reports whether a file above [MaxInMemory] may be worth compressing, from
// samples spread over it.
func Probe(r io.ReaderAt, size int64) (bool, error) {
	const samples, sampleSize = 64, 64 << 10
	data := make([]byte, samples*sampleSize)
	for i := range int64(samples) {
		if _, err := r.ReadAt(data[i*sampleSize:][:sampleSize], (size-sampleSize)/(samples-1)*i); err != nil {
			return false, err
		}
	}
	return promising(len(data), len(encode(zstd.SpeedFastest, data))), nil
}

func streamLevel(size int64) zstd.EncoderLevel {
	if size > maxBetterSize {
		return zstd.SpeedDefault
	}
	return zstd.SpeedBetterCompression
}

// Stream compresses size bytes from r as one zstd frame.
func Stream(w io.Writer, r io.Reader, size int64) error {
	e := newEncoder(streamLevel(size))
	e.ResetContentSize(w, size)
	if _, err := io.Copy(e, r); err != nil {
		return err
	}
	return e.Close()
}

// PatchLimit returns the largest patch worth publishing beside a file of this size. Every player
// downloads a patch's entry in the index, so it must save more than that costs. A small one need
// save no more, since it also saves a request by being packed with others.
func PatchLimit(stored int64) int64 {
	const entry, small = 32, 16 << 10
	if stored <= small {
		return stored - entry
	}
	return stored - stored/4
}

// Patch returns one zstd frame that decodes to the bytes of to, given from as its
// raw dictionary, or nil if it would be larger than limit.
func Patch(from, to []byte, limit int64) ([]byte, error) {
	if len(from) < minDictionary || limit <= 0 {
		return nil, nil
	}
	// The encoder must reach back over the whole dictionary. A single segment makes
	// the decoder's window no larger than the result.
	window := max(zstd.MinWindowSize, 1<<bits.Len(uint(len(from)+len(to)-1)))
	attempt := func(level zstd.EncoderLevel) []byte {
		return newEncoder(level, zstd.WithEncoderDictRaw(0, from), zstd.WithWindowSize(window),
			zstd.WithSingleSegment(true), zstd.WithLowerEncoderMem(true)).EncodeAll(to, nil)
	}
	patch := attempt(zstd.SpeedBetterCompression)
	const worthTrying = 256 // a smaller patch has little left to gain
	if size := int64(len(patch)); len(to) >= 2*minBestSize && size > worthTrying && size < limit+limit/4 {
		if best := attempt(zstd.SpeedBestCompression); len(best) < len(patch) {
			patch = best
		}
	}
	if int64(len(patch)) > limit {
		return nil, nil
	}
	if result, err := Apply(from, patch); err != nil || !bytes.Equal(result, to) {
		return nil, errors.Join(errors.New("a patch does not give back its object"), err)
	}
	return patch, nil
}

// Apply returns the object that a patch makes of from.
func Apply(from, patch []byte) ([]byte, error) {
	d, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderDictRaw(0, from),
		zstd.WithDecoderMaxMemory(release.MaxPatchSize))
	if err != nil {
		return nil, err
	}
	defer d.Close()
	return d.DecodeAll(patch, nil)
}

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
