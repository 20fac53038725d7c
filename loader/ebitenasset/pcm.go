package ebitenasset

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/satchel/satchel/internal/format/media"
)

// frameBytes is the size of one instant of sound: two channels of float32.
const frameBytes = 8

// An extent is an amount of sound.
type extent struct {
	frames int64
	rate   int
}

func (e extent) duration() time.Duration {
	return time.Duration(float64(e.frames) * float64(time.Second) / float64(e.rate))
}

// bytesAt returns the sound's size at a sample rate.
func (e extent) bytesAt(rate int) int64 { return e.frames * int64(rate) / int64(e.rate) * frameBytes }

// A pcmFile decodes a sound file to stereo, at the file's own rate. It has exactly its
// stated length, and is read in whole frames.
type pcmFile struct {
	extent
	codec    codec
	gains    [][2]float32 // of each channel, on the left and on the right
	position int64        // the frame that the codec gives next
	samples  []float32
}

// maxFrames is years of sound, and keeps a damaged length from overflowing.
const maxFrames = 1 << 40

// openPCM opens a sound. Of a file that is still arriving, it reads as little as it can.
func openPCM(file io.ReaderAt, h media.Sound, arriving bool) (*pcmFile, error) {
	c, err := openCodec(file, h, arriving)
	if err != nil {
		return nil, fmt.Errorf("decoding %s: %w", h.Format, err)
	}
	if c.Length() <= 0 || c.Length() > maxFrames {
		return nil, fmt.Errorf("decoding %s: the file has no samples, or is cut short", h.Format)
	}
	const framesAtOnce = 2048
	return &pcmFile{
		extent: extent{c.Length(), h.SampleRate}, codec: c,
		gains: stereoGains(h.Speakers), samples: make([]float32, framesAtOnce*len(h.Speakers)),
	}, nil
}

// stereoGains mixes as ITU-R BS.775 does, scaled so that nothing can clip.
func stereoGains(speakers []media.Speaker) [][2]float32 {
	const halfPower = math.Sqrt2 / 2
	gains := make([][2]float32, len(speakers))
	var left, right float32
	for i, speaker := range speakers {
		switch speaker {
		case media.Left:
			gains[i] = [2]float32{1, 0}
		case media.Right:
			gains[i] = [2]float32{0, 1}
		case media.Centre:
			gains[i] = [2]float32{halfPower, halfPower}
		case media.SurroundLeft:
			gains[i] = [2]float32{halfPower, 0}
		case media.SurroundRight:
			gains[i] = [2]float32{0, halfPower}
		}
		left, right = left+gains[i][0], right+gains[i][1]
	}
	for i, gain := range gains {
		gains[i] = [2]float32{gain[0] / max(left, right), gain[1] / max(left, right)}
	}
	return gains
}

// ReadAt is quick when each call continues the last. It is not safe for concurrent use.
func (f *pcmFile) ReadAt(p []byte, offset int64) (n int, err error) {
	if frame := offset / frameBytes; frame != f.position {
		if err := f.codec.SetPosition(frame); err != nil {
			return 0, err
		}
		f.position = frame
	}
	for n < len(p) {
		wanted := min((len(p)-n)/frameBytes*len(f.gains), len(f.samples))
		got, err := f.codec.Read(f.samples[:wanted])
		frames := f.mix(p[n:], f.samples[:got])
		n, f.position = n+frames*frameBytes, f.position+int64(frames)
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			if err := media.CheckLength(f.position, f.frames); err != nil {
				return n, err
			}
			clear(p[n:])
			f.position += int64(len(p)-n) / frameBytes
			return len(p), nil
		} else if err != nil {
			return n, fmt.Errorf("decoding a sound: %w", err)
		}
	}
	return n, nil
}

func (f *pcmFile) mix(p []byte, samples []float32) (frames int) {
	for ; len(samples) >= len(f.gains); samples = samples[len(f.gains):] {
		var left, right float32
		for i, gain := range f.gains {
			left, right = left+gain[0]*samples[i], right+gain[1]*samples[i]
		}
		binary.LittleEndian.PutUint32(p[frames*frameBytes:], math.Float32bits(left))
		binary.LittleEndian.PutUint32(p[frames*frameBytes+4:], math.Float32bits(right))
		frames++
	}
	return frames
}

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
