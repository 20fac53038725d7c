package codec

import (
	"bytes"
	"errors"
	"io"

	"github.com/klauspost/compress/zstd"

	"github.com/satchel/satchel/internal/format/chunks"
	"github.com/satchel/satchel/internal/format/release"
)

// ErrTooLarge means that a delta would be larger than its limit.
var ErrTooLarge = errors.New("the delta saves too little")

// Delta writes a delta of at most limit bytes that leads from one version to the next. Chunks
// that the old version has are copied. Each run of other chunks is compressed against the old
// chunks that resemble it. Only the list of the old chunks grows with the size of the object.
func Delta(w io.Writer, from *io.SectionReader, to io.Reader, limit int64) error {
	old, err := readOldVersion(from, from.Size())
	if err != nil {
		return err
	}
	// The best level would triple the time and the memory.
	d := &deltaWriter{w: w, room: limit, from: from, old: old, encoder: newEncoder(zstd.SpeedBetterCompression)}
	if err := d.write([]byte(chunks.DeltaMagic)); err != nil {
		return err
	}
	if err := cut(to, d.add); err != nil {
		return err
	}
	return errors.Join(d.flushCopy(), d.flushChanged())
}

// A deltaWriter gathers chunks into steps. At most one of copied and changed is not empty.
type deltaWriter struct {
	w       io.Writer
	room    int64
	from    io.ReaderAt
	old     *oldVersion
	encoder *zstd.Encoder

	copied     []chunks.Span
	copiedSize int
	changed    []byte
	next       int // the old chunk after the last that was copied, where a change most likely lies
	dictionary []byte
}

func (d *deltaWriter) add(chunk []byte) (err error) {
	number, held := d.old.numbers[release.Sum(chunk)]
	if !held || d.copiedSize+len(chunk) > chunks.MaxStepSource {
		err = d.flushCopy()
	}
	if held || len(d.changed)+len(chunk) > chunks.MaxStepResult {
		err = errors.Join(err, d.flushChanged())
	}
	if held {
		d.copied, d.copiedSize, d.next = appendMerged(d.copied, d.old.chunks[number]), d.copiedSize+len(chunk), number+1
	} else {
		d.changed = append(d.changed, chunk...)
	}
	return err
}

func (d *deltaWriter) flushCopy() error {
	if d.copiedSize == 0 {
		return nil
	}
	step := chunks.AppendStep(nil, d.copied, nil)
	d.copied, d.copiedSize = d.copied[:0], 0
	return d.write(step)
}

func (d *deltaWriter) flushChanged() error {
	if len(d.changed) == 0 {
		return nil
	}
	source := d.old.resembling(d.changed, d.next)
	frame, err := d.compressChanged(source)
	if err != nil {
		return err
	}
	step := chunks.AppendStep(nil, source, frame)
	if err := d.checkStep(step); err != nil {
		return err
	}
	d.changed = d.changed[:0]
	return d.write(step)
}

func (d *deltaWriter) compressChanged(source []chunks.Span) (frame []byte, err error) {
	d.dictionary = d.dictionary[:0]
	for _, s := range source {
		if d.dictionary, err = chunks.AppendSpan(d.dictionary, d.from, s); err != nil {
			return nil, err
		}
	}
	dictionary := zstd.WithEncoderDictRaw(0, d.dictionary)
	if len(d.dictionary) < minDictionary {
		dictionary = zstd.WithEncoderDictDelete()
	}
	var out bytes.Buffer
	if err := d.encoder.ResetWithOptions(&out, dictionary); err != nil {
		return nil, err
	}
	_, err = d.encoder.Write(d.changed) // EncodeAll would index the dictionary a second time
	err = errors.Join(err, d.encoder.Close())
	return out.Bytes(), err
}

// checkStep applies a step as a client would.
func (d *deltaWriter) checkStep(step []byte) error {
	r, err := chunks.ApplyDelta(bytes.NewReader(append([]byte(chunks.DeltaMagic), step...)), d.from)
	if err != nil {
		return err
	}
	if result, err := io.ReadAll(r); err != nil || !bytes.Equal(result, d.changed) {
		return errors.Join(errors.New("a delta does not give back its object"), err)
	}
	return nil
}

func (d *deltaWriter) write(data []byte) error {
	d.room -= int64(len(data))
	if d.room < 0 {
		return ErrTooLarge
	}
	_, err := d.w.Write(data)
	return err
}
