package ebitenasset

import (
	"cmp"
	"context"
	"io"
	"sync/atomic"
	"time"

	"github.com/hajimehoshi/ebiten/v2/audio"

	"github.com/satchel/satchel/internal/client/handles"
	"github.com/satchel/satchel/internal/client/locate"
	"github.com/satchel/satchel/internal/format/media"
	"github.com/satchel/satchel/loader"
)

// Music opens an Ogg Vorbis, MP3 or WAV file, to be decoded from the cache as it plays.
// The handle is ready once the whole file is there, and the file cannot be evicted until
// the track is released.
//
// With [loader.Stream] it is ready once the start of the file is there. A slow or lost link
// then gives a gap in the track, which goes on when its bytes arrive.
var Music = loader.Decoder[*Track](handles.Lazy(newMusicDecoder))

func newMusicDecoder() handles.Typed[*Track] {
	return newDecoder(loader.Phases[*Track, *Track]{
		Decode:  decodeMusic,
		Release: func(t *Track) { t.released.Store(true) },
		// An open file holds a block of its content, and keeps the rest from eviction. So the
		// memory budget counts it in full, and does not keep thousands of them open.
		Size: func(t *Track) int64 { return t.size },
	})
}

// A Track is music that streams from the cache. It is safe for concurrent use. When it is
// released, its streams end.
type Track struct {
	file   io.ReaderAt
	size   int64
	header media.Sound
	extent extent

	arriving context.Context // nil unless reading the file may wait for the network

	released atomic.Bool
}

func decodeMusic(src *loader.Source) (*Track, error) {
	t := &Track{file: src.Retain(), size: src.Size()}
	if f, ok := t.file.(*locate.File); ok && f.IsStream() {
		t.arriving = src.Context()
	}
	file := &watchedFile{file: src}
	err := t.readHeader(file)
	return t, cmp.Or(file.err, err)
}

func (t *Track) readHeader(file io.ReaderAt) (err error) {
	if t.header, err = media.ReadSound(file, t.size); err != nil {
		return err
	}
	pcm, err := openPCM(file, t.header, t.arriving != nil)
	if err == nil {
		t.extent = pcm.extent
	}
	return err
}

// Duration returns how long the track plays.
func (t *Track) Duration() time.Duration { return t.extent.duration() }

// Stream returns a new stream of the track at a sample rate, for one player.
func (t *Track) Stream(sampleRate int) *Stream { return t.stream(sampleRate, noRepeat) }

// Loop is like [Track.Stream], but repeats for ever, with no seam. The intro plays only the
// first time; one that is not within the track counts as none.
func (t *Track) Loop(sampleRate int, intro time.Duration) *Stream {
	start := int64(intro.Seconds()*float64(t.extent.rate) + 0.5)
	if start < 0 || start >= t.extent.frames {
		start = 0
	}
	return t.stream(sampleRate, start)
}

func (t *Track) stream(sampleRate int, repeatFrom int64) *Stream {
	s := newStream(t.extent, sampleRate, repeatFrom, t.open)
	s.released = &t.released
	if t.arriving != nil {
		s.ahead = &decodeAhead{stream: s, ctx: t.arriving}
	}
	return s
}

func (t *Track) open(ctx context.Context) (io.ReaderAt, error) {
	if t.arriving != nil {
		return openPCM(patientFile{ctx, t.file}, t.header, true)
	}
	return openPCM(t.file, t.header, false)
}

// NewPlayer returns a new, paused player of the track, which plays it once. To repeat it,
// give [Track.Loop] to [audio.Context.NewPlayerF32].
func (t *Track) NewPlayer(context *audio.Context) (*audio.Player, error) {
	return context.NewPlayerF32(t.Stream(context.SampleRate()))
}
