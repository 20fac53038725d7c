package media

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
)

// FrameBytes is the size of one instant of decoded sound: two channels of float32.
const FrameBytes = 8

// maxFrames is years of sound, and keeps a damaged length from overflowing.
const maxFrames = 1 << 40

// OpenPCM returns a decoder of a file whose header [Survey] has completed, and its length. It gives
// whole frames in stereo, at the file's own rate. It is quick when each read continues the last,
// and is not safe for concurrent use.
func OpenPCM(file io.ReaderAt, h Sound) (pcm io.ReaderAt, frames int64, err error) {
	whole := new(joined)
	for _, link := range append([]Sound{h}, h.chained...) {
		c, err := openCodec(file, link)
		if err != nil {
			return nil, 0, fmt.Errorf("decoding %s: %w", h.Format, err)
		}
		if c.Length() <= 0 || c.Length() > maxFrames-frames {
			return nil, 0, fmt.Errorf("decoding %s: the file has no samples, or is cut short", h.Format)
		}
		const framesAtOnce = 2048
		frames += c.Length()
		whole.add(&pcmFile{
			frames: c.Length(), codec: c,
			gains: stereoGains(link.Speakers), samples: make([]float32, framesAtOnce*len(link.Speakers)),
		}, c.Length()*FrameBytes)
	}
	return whole, frames, nil
}

// A joined reads several parts as one.
type joined struct {
	parts []io.ReaderAt
	ends  []int64
}

func (j *joined) add(part io.ReaderAt, size int64) {
	j.parts, j.ends = append(j.parts, part), append(j.ends, j.size()+size)
}

func (j *joined) size() int64 { return j.start(len(j.parts)) }

func (j *joined) start(part int) int64 {
	if part == 0 {
		return 0
	}
	return j.ends[part-1]
}

func (j *joined) ReadAt(p []byte, offset int64) (n int, err error) {
	for i, _ := slices.BinarySearch(j.ends, offset+1); n < len(p) && err == nil; i++ {
		if i == len(j.parts) {
			return n, io.EOF
		}
		at, more := offset+int64(n), 0
		more, err = j.parts[i].ReadAt(p[n:][:min(int64(len(p)-n), j.ends[i]-at)], at-j.start(i))
		n += more
	}
	return n, err
}

// A pcmFile mixes what one codec gives to stereo. It has exactly its stated length.
type pcmFile struct {
	frames   int64
	codec    codec
	gains    [][2]float32 // of each channel, on the left and on the right
	position int64        // the frame that the codec gives next
	samples  []float32
}

// stereoGains mixes as ITU-R BS.775 does, scaled so that nothing can clip.
func stereoGains(speakers []Speaker) [][2]float32 {
	const halfPower = math.Sqrt2 / 2
	gains := make([][2]float32, len(speakers))
	var left, right float32
	for i, speaker := range speakers {
		switch speaker {
		case Left:
			gains[i] = [2]float32{1, 0}
		case Right:
			gains[i] = [2]float32{0, 1}
		case Centre:
			gains[i] = [2]float32{halfPower, halfPower}
		case SurroundLeft:
			gains[i] = [2]float32{halfPower, 0}
		case SurroundRight:
			gains[i] = [2]float32{0, halfPower}
		}
		left, right = left+gains[i][0], right+gains[i][1]
	}
	for i, gain := range gains {
		gains[i] = [2]float32{gain[0] / max(left, right), gain[1] / max(left, right)}
	}
	return gains
}

func (f *pcmFile) ReadAt(p []byte, offset int64) (n int, err error) {
	if frame := offset / FrameBytes; frame != f.position {
		if err := f.codec.SetPosition(frame); err != nil {
			return 0, err
		}
		f.position = frame
	}
	for n < len(p) {
		wanted := min((len(p)-n)/FrameBytes*len(f.gains), len(f.samples))
		got, err := f.codec.Read(f.samples[:wanted])
		frames := f.mix(p[n:], f.samples[:got])
		n, f.position = n+frames*FrameBytes, f.position+int64(frames)
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			if err := checkLength(f.position, f.frames); err != nil {
				return n, err
			}
			clear(p[n:])
			f.position += int64(len(p)-n) / FrameBytes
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
		binary.LittleEndian.PutUint32(p[frames*FrameBytes:], math.Float32bits(left))
		binary.LittleEndian.PutUint32(p[frames*FrameBytes+4:], math.Float32bits(right))
		frames++
	}
	return frames
}
