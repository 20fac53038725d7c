package ebitenasset

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/hajimehoshi/ebiten/v2/audio"

	"github.com/satchel/satchel/internal/client/handles"
	"github.com/satchel/satchel/internal/format/media"
	"github.com/satchel/satchel/loader"
)

// maxClipBytes is nearly three minutes at 48 kHz.
const maxClipBytes = 64 << 20

// Sound decodes the whole of an Ogg Vorbis, MP3 or WAV file into memory, for effects that
// must start at once. If the game has made its [audio.Context] by then, the sound is also
// converted to that sample rate, which otherwise happens each time it plays. The samples are
// kept in the cache, as [loader.Source.DecodeOnce] says.
//
// Tags and cover pictures are skipped. A chained Ogg or joined MP3s play in full if their sample
// rate stays the same. A WAV may hold integers of 8 to 32 bits, or floats.
//
// A sound of more than 64 MiB decoded (174 seconds at 48 kHz) fails with [ErrTooLarge].
var Sound = loader.Decoder[*Clip](handles.Lazy(newSoundDecoder))

func newSoundDecoder() handles.Typed[*Clip] {
	return newDecoder(loader.Phases[*Clip, *Clip]{
		Decode: decodeSound,
		Size:   func(c *Clip) int64 { return int64(cap(c.pcm)) },
	})
}

// A Clip is a sound in memory. It is safe for concurrent use, and one that is playing
// plays to its end even if it is released.
type Clip struct {
	pcm    []byte
	extent extent
}

// Duration returns how long the clip plays.
func (c *Clip) Duration() time.Duration { return c.extent.duration() }

// Stream returns a new stream of the clip at a sample rate, for one player.
func (c *Clip) Stream(sampleRate int) *Stream {
	return newStream(c.extent, sampleRate, noRepeat, func(context.Context) (io.ReaderAt, error) { return bytes.NewReader(c.pcm), nil })
}

// NewPlayer returns a new, paused player of the clip. Any number may play at once.
func (c *Clip) NewPlayer(context *audio.Context) (*audio.Player, error) {
	return context.NewPlayerF32(c.Stream(context.SampleRate()))
}

// soundRecipe must change whenever the same file comes to give other samples.
const soundRecipe = "ebitenasset.Sound 3"

func decodeSound(src *loader.Source) (*Clip, error) {
	h, err := media.ReadSound(src, src.Size())
	if err != nil {
		return nil, err
	}
	rate := h.SampleRate
	if context := audio.CurrentContext(); context != nil {
		rate = context.SampleRate()
	}
	pcm, err := src.DecodeOnce(fmt.Sprint(soundRecipe, " at ", rate), func() ([]byte, error) { return decodePCM(src, h, rate) })
	if err != nil {
		return nil, err
	}
	return &Clip{pcm, extent{int64(len(pcm)) / frameBytes, rate}}, nil
}

func decodePCM(src *loader.Source, h media.Sound, rate int) ([]byte, error) {
	h, err := media.Survey(src, h, false)
	if err != nil {
		return nil, err
	}
	file, frames, err := media.OpenPCM(src, h)
	if err != nil {
		return nil, err
	}
	whole := extent{frames, h.SampleRate}
	size := whole.bytesAt(rate)
	if frames > maxClipBytes/frameBytes || size > maxClipBytes {
		return nil, fmt.Errorf("a sound of %v is %w to hold in memory; load it with ebitenasset.Music", whole.duration().Round(time.Second), ErrTooLarge)
	}
	const sliceBytes = 512 * frameBytes // resampling this much takes a fraction of a millisecond
	pcm, r := make([]byte, size), resample(file, whole, rate)
	for slice := range slices.Chunk(pcm, sliceBytes) {
		if err := src.Yield(); err != nil {
			return nil, err
		}
		if _, err := io.ReadFull(r, slice); err != nil {
			return nil, err
		}
	}
	return pcm, nil
}
