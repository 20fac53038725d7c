package chunks

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/klauspost/compress/zstd"

	"github.com/satchel/satchel/internal/format/release"
)

// A delta is a series of steps, each of which gives the next bytes of the new version. These
// limits on a step bound the memory that applying a delta takes, whatever the object's size.
const (
	// MaxStepSource bounds the bytes that a step reads from the old version.
	MaxStepSource = 4 << 20

	// MaxStepResult bounds what a step's frame decodes to.
	MaxStepResult = 1 << 20

	maxStepFrame = MaxStepResult + 4<<10
)

// DeltaMagic is the start of every delta.
const DeltaMagic = "SATDELT1"

// AppendStep appends one step of a delta. source names parts of the old version. With no frame
// the step copies them. Otherwise they are, end to end, the raw dictionary of that zstd frame.
func AppendStep(delta []byte, source []Span, frame []byte) []byte {
	delta = binary.AppendUvarint(delta, uint64(len(source)))
	for _, s := range source {
		delta = binary.AppendUvarint(binary.AppendUvarint(delta, uint64(s.Offset)), uint64(s.Size))
	}
	return append(binary.AppendUvarint(delta, uint64(len(frame))), frame...)
}

// AppendSpan appends a part of old to data.
func AppendSpan(data []byte, old io.ReaderAt, s Span) ([]byte, error) {
	start := len(data)
	data = slices.Grow(data, int(s.Size))[:start+int(s.Size)]
	_, err := io.ReadFull(io.NewSectionReader(old, s.Offset, s.Size), data[start:])
	return data, err
}

// ApplyDelta returns a reader of the version that a delta makes of an old one. The caller
// checks the result's size and digest.
func ApplyDelta(delta io.Reader, old io.ReaderAt) (io.Reader, error) {
	r := &deltaReader{delta: bufio.NewReader(delta), old: old}
	magic := make([]byte, len(DeltaMagic))
	if _, err := io.ReadFull(r.delta, magic); err != nil || string(magic) != DeltaMagic {
		return nil, errors.Join(fmt.Errorf("the delta is %w, or of a later version", ErrMalformed), err)
	}
	var err error
	// With a concurrency of one the decoder starts no goroutines, and so needs no Close.
	r.decoder, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true),
		zstd.WithDecoderMaxWindow(release.MaxWindow), zstd.WithDecodeAllCapLimit(true))
	return r, err
}

type deltaReader struct {
	delta   *bufio.Reader
	old     io.ReaderAt
	decoder *zstd.Decoder

	source, frame, decoded []byte // of the current step
	unread                 []byte // part of source or of decoded
	err                    error
}

func (r *deltaReader) Read(p []byte) (int, error) {
	if len(r.unread) == 0 && r.err == nil {
		r.unread, r.err = r.nextStep()
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, r.err
}

// nextStep returns the result of the next step, which is never empty.
func (r *deltaReader) nextStep() ([]byte, error) {
	if _, err := r.delta.Peek(1); err != nil {
		return nil, err
	}
	err := errors.Join(r.readSource(), r.readFrame())
	result := r.source
	if err == nil && len(r.frame) > 0 {
		result, err = r.decodeFrame()
	}
	if err == nil && len(result) == 0 {
		err = errors.New("it gives no bytes")
	}
	if err != nil {
		return nil, fmt.Errorf("a step of the delta is %w: %s", ErrMalformed, err.Error()) // not wrapped, as it may be io.EOF
	}
	return result, nil
}

func (r *deltaReader) readSource() error {
	r.source = r.source[:0]
	count, err := r.readNumber(MaxStepSource)
	for ; count > 0 && err == nil; count-- {
		offset, offsetErr := r.readNumber(math.MaxInt64 - MaxStepSource)
		size, sizeErr := r.readNumber(MaxStepSource - int64(len(r.source)))
		if err = errors.Join(offsetErr, sizeErr); err == nil {
			r.source, err = AppendSpan(r.source, r.old, Span{offset, size})
		}
	}
	return err
}

func (r *deltaReader) readFrame() error {
	size, err := r.readNumber(maxStepFrame)
	if err == nil {
		r.frame = slices.Grow(r.frame[:0], int(size))[:size]
		_, err = io.ReadFull(r.delta, r.frame)
	}
	return err
}

func (r *deltaReader) decodeFrame() ([]byte, error) {
	if err := r.decoder.ResetWithOptions(nil, zstd.WithDecoderDictRaw(0, r.source)); err != nil {
		return nil, err
	}
	r.decoded = slices.Grow(r.decoded, MaxStepResult)
	return r.decoder.DecodeAll(r.frame, r.decoded[:0:MaxStepResult]) // the capacity is the decoder's limit
}

func (r *deltaReader) readNumber(limit int64) (int64, error) {
	n, err := binary.ReadUvarint(r.delta)
	if err == nil && n > uint64(limit) {
		err = fmt.Errorf("%d is above the limit of %d", n, limit)
	}
	return int64(n), err
}
