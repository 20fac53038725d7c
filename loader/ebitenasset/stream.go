package ebitenasset

import (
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
	open     func() (io.ReadSeeker, error)
	length   int64 // of the first pass
	loop     bool
	released *atomic.Bool // nil for a clip
	ahead    *decodeAhead // nil unless the track streams from the network

	position atomic.Int64 // counts on through repeats; Seek never waits for a Read
	err      atomic.Pointer[error]

	readMu   sync.Mutex    // guards source and sourceAt, unless they are ahead's
	source   io.ReadSeeker // opened by the first Read, which keeps that work off the game's goroutine
	sourceAt int64
}

// noRepeat is the repeatFrom of a stream that plays once.
const noRepeat = -1

// newStream returns a stream of the sound that open gives. After its end, it goes on from
// the frame repeatFrom.
func newStream(e extent, sampleRate int, repeatFrom int64, open func() (io.ReaderAt, error)) *Stream {
	if sampleRate <= 0 {
		s := &Stream{}
		s.fail(fmt.Errorf("a sample rate must be positive, not %d", sampleRate))
		return s
	}
	return &Stream{length: e.bytesAt(sampleRate), loop: repeatFrom != noRepeat, open: func() (io.ReadSeeker, error) {
		sound, err := open()
		if err != nil {
			return nil, err
		}
		if repeatFrom == noRepeat {
			return resample(sound, e, sampleRate), nil
		}
		// The repeats come before the resampler, whose filter then sees across each joint.
		return resample(repeater{sound, repeatFrom * frameBytes, e.frames * frameBytes}, extent{maxFrames, e.rate}, sampleRate), nil
	}}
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
	} else if err := s.decode(p, at); err != nil {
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

// decode fills p from an offset, or else ends the stream.
func (s *Stream) decode(p []byte, at int64) (err error) {
	defer func() {
		// A damaged file must not take the game down.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the sound's decoder panicked: %v", cause)
		}
		if err != nil {
			s.fail(err)
		}
	}()
	return s.fill(p, at)
}

// fill reads all of p from an offset. The decoders deal only in whole frames.
func (s *Stream) fill(p []byte, at int64) (err error) {
	if skip := at % frameBytes; skip != 0 || len(p)%frameBytes != 0 {
		frames := make([]byte, (int(skip)+len(p)+frameBytes-1)/frameBytes*frameBytes)
		err := s.fill(frames, at-skip)
		copy(p, frames[skip:])
		return err
	}
	if s.source == nil {
		if s.source, err = s.open(); err != nil {
			return err
		}
	}
	if at != s.sourceAt {
		if _, err := s.source.Seek(at, io.SeekStart); err != nil {
			return err
		}
	}
	n, err := io.ReadFull(s.source, p)
	s.sourceAt = at + int64(n)
	return err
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
