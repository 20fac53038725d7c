package media

import (
	"encoding/binary"
	"errors"
	"io"
	"math"
	"slices"

	"github.com/hajimehoshi/go-mp3"
)

// A codec decodes one kind of sound file. A frame is one sample of each channel.
type codec interface {
	// Read gives whole frames of samples from -1 to 1.
	Read(samples []float32) (int, error)
	SetPosition(frame int64) error
	Length() (frames int64)
}

func openCodec(file io.ReaderAt, h Sound) (codec, error) {
	encoded := io.NewSectionReader(file, h.Offset, h.Size)
	switch h.Format {
	case Vorbis:
		return openVorbis(encoded)
	case MP3:
		if h.sequential {
			return openSequentialMP3(encoded, h)
		}
		blocks := new(joined)
		for _, run := range h.runs {
			blocks.add(io.NewSectionReader(file, run.start, run.end-run.start), run.end-run.start)
		}
		return openMP3(io.NewSectionReader(blocks, 0, blocks.size()), h)
	}
	return &rawCodec{source: encoded, frames: h.Frames, channels: len(h.Speakers), sampleBytes: h.SampleBytes, float: h.Float, low24: h.low24}, nil
}

// A rawCodec reads samples that are stored as they are, as in a WAV.
type rawCodec struct {
	source                io.ReadSeeker
	frames                int64
	channels, sampleBytes int
	float, low24          bool
	raw                   []byte
}

func (c *rawCodec) Length() int64 { return c.frames }

func (c *rawCodec) SetPosition(frame int64) error {
	_, err := c.source.Seek(frame*int64(c.channels*c.sampleBytes), io.SeekStart)
	return err
}

func (c *rawCodec) Read(samples []float32) (int, error) {
	size := len(samples) * c.sampleBytes
	c.raw = slices.Grow(c.raw[:0], size)[:size]
	size, err := io.ReadFull(c.source, c.raw)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = io.EOF
	}
	n := size / (c.sampleBytes * c.channels) * c.channels
	for i := range n {
		samples[i] = c.sample(c.raw[i*c.sampleBytes:])
	}
	return n, err
}

func (c *rawCodec) sample(b []byte) float32 {
	le := binary.LittleEndian
	switch {
	case c.sampleBytes == 2:
		return float32(int16(le.Uint16(b))) / (1 << 15)
	case c.sampleBytes == 1:
		return (float32(b[0]) - 128) / (1 << 7)
	case c.sampleBytes == 3, c.low24:
		return float32(int32(int8(b[2]))<<16|int32(le.Uint16(b))) / (1 << 23)
	case !c.float:
		return float32(int32(le.Uint32(b))) / (1 << 31)
	case c.sampleBytes == 4:
		return clamp(math.Float32frombits(le.Uint32(b)))
	}
	return clamp(float32(math.Float64frombits(le.Uint64(b))))
}

// clamp also removes a NaN, which would silence every sound that it is mixed with.
func clamp(sample float32) float32 {
	if math.IsNaN(float64(sample)) {
		return 0
	}
	return min(max(sample, -1), 1)
}

// mp3FrameBytes is the size of a frame as go-mp3 gives it: two channels of int16.
const mp3FrameBytes = 4

// mp3RunUp is how many frames before a position decoding starts. A block keeps some of its
// bits in the blocks before it, and at the lowest bit rate those span about this much.
const mp3RunUp = 12 * 1152

// An mp3Codec leaves out what the encoder added at both ends of the sound.
type mp3Codec struct {
	rawCodec
	delay int64
}

func openMP3(encoded io.ReadSeeker, h Sound) (codec, error) {
	decoder, err := mp3.NewDecoder(encoded)
	if err != nil {
		return nil, err
	}
	frames := decoder.Length()/mp3FrameBytes - h.Delay
	if h.Frames >= 0 {
		frames = min(frames, h.Frames)
	}
	c := &mp3Codec{rawCodec{source: decoder, frames: frames, channels: 2, sampleBytes: 2}, h.Delay}
	return c, c.skip(h.Delay)
}

func (c *mp3Codec) SetPosition(frame int64) error {
	frame += c.delay
	// The first blocks of a run-up lack their bits. They give noise, and now and then an error.
	for runUp := int64(mp3RunUp); ; runUp *= 2 {
		from := max(frame-runUp, 0)
		err := c.rawCodec.SetPosition(from)
		if err == nil {
			err = c.skip(frame - from)
		}
		if err == nil || from == 0 {
			return err
		}
	}
}

func (c *mp3Codec) skip(frames int64) error {
	_, err := io.CopyN(io.Discard, c.source, frames*mp3FrameBytes)
	return err
}

// A sequentialMP3 is for a file that is still arriving. Given a way to seek, go-mp3 reads the
// whole file first. So this one gets there by decoding, from the start if it must go back.
type sequentialMP3 struct {
	mp3Codec
	encoded  io.ReadSeeker
	position int64
}

func openSequentialMP3(encoded io.ReadSeeker, h Sound) (codec, error) {
	c := &sequentialMP3{mp3Codec: mp3Codec{rawCodec{frames: h.Frames, channels: 2, sampleBytes: 2}, h.Delay}, encoded: encoded}
	return c, c.SetPosition(0)
}

func (c *sequentialMP3) Read(samples []float32) (int, error) {
	n, err := c.rawCodec.Read(samples)
	c.position += int64(n / c.channels)
	return n, err
}

func (c *sequentialMP3) SetPosition(frame int64) error {
	if c.source == nil || frame < c.position {
		if _, err := c.encoded.Seek(0, io.SeekStart); err != nil {
			return err
		}
		decoder, err := mp3.NewDecoder(struct{ io.Reader }{c.encoded})
		if err != nil {
			return err
		}
		c.source, c.position = decoder, -c.delay
	}
	err := c.skip(frame - c.position)
	c.position = frame
	return err
}
