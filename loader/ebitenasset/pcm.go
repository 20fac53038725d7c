package ebitenasset

import (
	"io"
	"time"

	"github.com/satchel/satchel/internal/format/media"
)

const frameBytes = media.FrameBytes

// An extent is an amount of sound.
type extent struct {
	frames int64
	rate   int
}

func (e extent) duration() time.Duration {
	return time.Duration(float64(e.frames) * float64(time.Second) / float64(e.rate))
}

func (e extent) frameAt(d time.Duration) int64 { return int64(d.Seconds()*float64(e.rate) + 0.5) }

// bytesAt returns the sound's size at a sample rate.
func (e extent) bytesAt(rate int) int64 { return e.frames * int64(rate) / int64(e.rate) * frameBytes }

// endless is the length in frames of a sound that repeats: years.
const endless = 1 << 40

// A repeater is a sound that goes on for ever: after its end comes the part from start on.
type repeater struct {
	sound      io.ReaderAt
	start, end int64
}

func (r repeater) ReadAt(p []byte, offset int64) (n int, err error) {
	for n < len(p) && err == nil {
		at := offset + int64(n)
		if at >= r.end {
			at = r.start + (at-r.start)%(r.end-r.start)
		}
		var more int
		more, err = r.sound.ReadAt(p[n:][:min(int64(len(p)-n), r.end-at)], at)
		n += more
	}
	return n, err
}
