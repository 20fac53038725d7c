package ebitenasset

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/hajimehoshi/ebiten/v2/audio"

	"github.com/satchel/satchel/loader"
)

// A Stream is sound as [github.com/hajimehoshi/ebiten/v2/audio.Context.NewPlayerF32] takes
// it: two channels of little-endian float32. It is for one player.
//
// Ebitengine ends the game if a player's source fails. So a Stream that meets trouble
// just ends, and [Stream.Err] says why. One whose track is still arriving never waits for the
// network: it gives silence, which does not move its position, and then goes on.
type Stream struct {
	length   int64 // of the first pass
	loop     bool
	released *atomic.Bool // nil for a clip
	ahead    *decodeAhead // nil unless the track streams from the network

	position atomic.Int64 // counts on through repeats; Seek never waits for a Read
	err      atomic.Pointer[error]

	readMu sync.Mutex // guards reader
	reader pcmReader  // ahead has readers of its own
}

// noRepeat is the repeatFrom of a stream that plays once.
const noRepeat = -1

// newStream returns a stream of the sound that open gives. After its end, it goes on from
// the frame repeatFrom.
func newStream(e extent, sampleRate int, repeatFrom int64, open func(context.Context) (io.ReaderAt, error)) *Stream {
	if sampleRate <= 0 {
		s := &Stream{}
		s.fail(fmt.Errorf("a sample rate must be positive, not %d", sampleRate))
		return s
	}
	reader := pcmReader{ctx: context.Background(), open: func(ctx context.Context) (io.ReadSeeker, error) {
		sound, err := open(ctx)
		if err != nil {
			return nil, err
		}
		if repeatFrom == noRepeat {
			return resample(sound, e, sampleRate), nil
		}
		// The repeats come before the resampler, whose filter then sees across each joint.
		return resample(repeater{sound, repeatFrom * frameBytes, e.frames * frameBytes}, extent{endless, e.rate}, sampleRate), nil
	}}
	return &Stream{length: e.bytesAt(sampleRate), loop: repeatFrom != noRepeat, reader: reader}
}

// resample returns a sound of that extent at a sample rate.
func resample(sound io.ReaderAt, e extent, rate int) io.ReadSeeker {
	size := e.frames * frameBytes
	return audio.ResampleReaderF32(io.NewSectionReader(sound, 0, size), size, e.rate, rate).(io.ReadSeeker) // it seeks if its source does
}

// Err returns why the stream ended early, or nil. It is safe for concurrent use.
func (s *Stream) Err() error {
	if err := s.err.Load(); err != nil {
		return *err
	}
	return nil
}

func (s *Stream) fail(err error) { s.err.CompareAndSwap(nil, &err) }

// Read implements io.Reader. Its only error is io.EOF.
func (s *Stream) Read(p []byte) (int, error) {
	s.readMu.Lock()
	defer s.readMu.Unlock()
	if s.released != nil && s.released.Load() {
		s.fail(fmt.Errorf("the track was released: %w", loader.ErrClosed))
	}
	if s.Err() != nil || s.length == 0 {
		return 0, io.EOF
	}
	at := s.position.Load()
	if !s.loop {
		if at >= s.length {
			return 0, io.EOF
		}
		p = p[:min(int64(len(p)), s.length-at)]
	}
	n := len(p)
	if s.ahead != nil {
		n = s.ahead.read(p, at)
	} else if err := s.reader.decode(p, at); err != nil {
		s.fail(err)
		return 0, io.EOF
	}
	if n == 0 {
		silence := p[:min(len(p), silenceBytes)/frameBytes*frameBytes]
		clear(silence)
		return len(silence), nil
	}
	s.position.CompareAndSwap(at, at+int64(n)) // unless a Seek came meanwhile
	return n, nil
}

// Seek implements io.Seeker. It returns at once. The end of a loop is that of its first pass.
func (s *Stream) Seek(offset int64, whence int) (int64, error) {
	switch whence {
	case io.SeekStart:
	case io.SeekCurrent:
		offset += s.position.Load()
	case io.SeekEnd:
		offset += s.length
	default:
		return 0, fmt.Errorf("ebitenasset: Seek: invalid whence %d", whence)
	}
	if offset < 0 {
		return 0, errors.New("ebitenasset: Seek: negative position")
	}
	s.position.Store(offset)
	return offset, nil
}
