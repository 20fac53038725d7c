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
	loop   media.Loop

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
	if t.header, err = media.Survey(file, t.header, t.arriving != nil); err != nil {
		return err
	}
	t.extent.rate = t.header.SampleRate
	if _, t.extent.frames, err = media.OpenPCM(file, t.header); err != nil {
		return err
	}
	t.loop, _ = media.ReadLoop(file, t.header, t.extent.frames) // the build names a loop that is wrong
	return nil
}

// Duration returns how long the track plays.
func (t *Track) Duration() time.Duration { return t.extent.duration() }

// Stream returns a new stream of the track at a sample rate, for one player.
func (t *Track) Stream(sampleRate int) *Stream {
	return t.stream(sampleRate, noRepeat, t.extent.frames)
}

// Loop is like [Track.Stream], but repeats for ever, with no seam. With an intro of zero it follows
// the file's own loop points, if it has any. Any other intro is the start for [Track.LoopBetween].
func (t *Track) Loop(sampleRate int, intro time.Duration) *Stream {
	if intro == 0 {
		return t.stream(sampleRate, t.loop.Start, t.loop.End)
	}
	return t.LoopBetween(sampleRate, intro, 0)
}

// LoopBetween plays the track as far as end, and then repeats the part from start to end for ever,
// whatever the file states. An end that is zero or not within the track is the track's end.
// A start that is not before the end is the track's start.
func (t *Track) LoopBetween(sampleRate int, start, end time.Duration) *Stream {
	from, to := t.extent.frameAt(start), t.extent.frameAt(end)
	if to <= 0 || to > t.extent.frames {
		to = t.extent.frames
	}
	if from < 0 || from >= to {
		from = 0
	}
	return t.stream(sampleRate, from, to)
}

func (t *Track) stream(sampleRate int, repeatFrom, end int64) *Stream {
	s := newStream(extent{end, t.extent.rate}, sampleRate, repeatFrom, t.open)
	s.released = &t.released
	if t.arriving != nil {
		s.ahead = &decodeAhead{stream: s, ctx: t.arriving}
	}
	return s
}

func (t *Track) open(ctx context.Context) (io.ReaderAt, error) {
	file := t.file
	if t.arriving != nil {
		file = patientFile{ctx, file}
	}
	pcm, _, err := media.OpenPCM(file, t.header)
	return pcm, err
}

// NewPlayer returns a new, paused player of the track, which plays it once. To repeat it,
// give [Track.Loop] to [audio.Context.NewPlayerF32].
func (t *Track) NewPlayer(context *audio.Context) (*audio.Player, error) {
	return context.NewPlayerF32(t.Stream(context.SampleRate()))
}
