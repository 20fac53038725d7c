package ebitenasset

import (
	"context"
	"fmt"
	"io"
)

// A pcmReader decodes a sound from any position, for one goroutine at a time.
type pcmReader struct {
	open func(context.Context) (io.ReadSeeker, error)
	ctx  context.Context // ends its wait for a host that cannot be reached

	source   io.ReadSeeker // opened by the first read, which keeps that work off the game's goroutine
	sourceAt int64
}

// decode fills p from an offset.
func (r *pcmReader) decode(p []byte, at int64) (err error) {
	defer func() {
		// A damaged file must not take the game down.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the sound's decoder panicked: %v", cause)
		}
	}()
	return r.fill(p, at)
}

// fill reads all of p from an offset. The decoders deal only in whole frames.
func (r *pcmReader) fill(p []byte, at int64) (err error) {
	if skip := at % frameBytes; skip != 0 || len(p)%frameBytes != 0 {
		frames := make([]byte, (int(skip)+len(p)+frameBytes-1)/frameBytes*frameBytes)
		err := r.fill(frames, at-skip)
		copy(p, frames[skip:])
		return err
	}
	if r.source == nil {
		if r.source, err = r.open(r.ctx); err != nil {
			return err
		}
	}
	if at != r.sourceAt {
		if _, err := r.source.Seek(at, io.SeekStart); err != nil {
			return err
		}
	}
	n, err := io.ReadFull(r.source, p)
	r.sourceAt = at + int64(n)
	return err
}
