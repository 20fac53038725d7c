//go:build !js

package ebitenasset_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"github.com/hajimehoshi/ebiten/v2/audio"

	"github.com/satchel/satchel/loader"
	"github.com/satchel/satchel/loader/ebitenasset"
)

// toneWAV is half a second of 440 Hz at half of full scale, in mono. The files in
// testdata were made from it with lame and oggenc.
func toneWAV() []byte {
	return wavFile{Rate: 22050, Frames: 11025, Sample: func(frame, _ int) float64 {
		return 0.5 * math.Sin(2*math.Pi*440*float64(frame)/22050)
	}}.encode()
}

func tones() files {
	return files{"WAV": toneWAV(), "Ogg": fixture("tone.ogg"), "MP3": fixture("tone.mp3")}
}

// checkTone looks at the right channel, from 0.1 to 0.4 seconds.
func checkTone(t *testing.T, pcm []byte, rate int) {
	t.Helper()
	if seconds := float64(len(pcm)/8) / float64(rate); seconds < 0.49 || seconds > 0.58 {
		t.Fatalf("it lasts %.3f s at %d Hz", seconds, rate)
	}
	var cycles int
	var last, peak float32
	for i := rate / 10; i < 4*rate/10; i++ {
		v := math.Float32frombits(binary.LittleEndian.Uint32(pcm[8*i+4:]))
		if last < 0 && v >= 0 {
			cycles++
		}
		last, peak = v, max(peak, v)
	}
	if cycles < 131 || cycles > 133 || peak < 0.44 || peak > 0.56 {
		t.Errorf("at %d Hz: %d cycles with a peak of %.2f, want 132 and 0.5", rate, cycles, peak)
	}
}

func TestSoundsAndMusicPlayTheirToneAtAnyRate(t *testing.T) {
	for name, file := range tones() {
		t.Run(name, func(t *testing.T) {
			clip, track := must(decode(t, file, ebitenasset.Sound)), must(decode(t, file, ebitenasset.Music))
			for _, d := range []time.Duration{clip.Duration(), track.Duration()} {
				if d < 490*time.Millisecond || d > 580*time.Millisecond {
					t.Errorf("it says that it lasts %v", d)
				}
			}
			for _, rate := range []int{22050, 44100, 48000} {
				for _, s := range []*ebitenasset.Stream{clip.Stream(rate), track.Stream(rate)} {
					checkTone(t, must(io.ReadAll(s)), rate)
					if s.Err() != nil {
						t.Error(s.Err())
					}
				}
			}
		})
	}
}

// The window stays idle here, so it never finds out whether there is a sound device.
func TestASoundIsStoredAtTheRateOfTheAudioContext(t *testing.T) {
	if _, parent := inOwnProcess(t); parent {
		return
	}
	speakers := audio.NewContext(48000)
	l := open(t, files{"whole": toneWAV(), "cut": toneWAV()[:5044]})
	s := l.NewScope()
	clip := must(loader.Load(s, "whole", ebitenasset.Sound).Wait(t.Context()))
	checkTone(t, must(io.ReadAll(clip.Stream(48000))), 48000)
	if got := l.Stats().DecodedBytes; got != 24000*8 {
		t.Errorf("it takes %d bytes, want 24,000 frames", got)
	}
	if _, err := loader.Load(s, "cut", ebitenasset.Sound).Wait(t.Context()); err == nil {
		t.Error("resampling hid that a file is cut short")
	}
	track := must(loader.Load(s, "whole", ebitenasset.Music).Wait(t.Context()))
	for _, player := range []*audio.Player{must(clip.NewPlayer(speakers)), must(track.NewPlayer(speakers))} {
		if err := player.SetPosition(time.Second / 4); err != nil || player.IsPlaying() {
			t.Errorf("a new player must be paused, and able to seek: %v", err)
		}
	}
}

func TestAStreamReadsAndSeeksLikeAFile(t *testing.T) {
	track := must(decode(t, toneWAV(), ebitenasset.Music))
	if err := iotest.TestReader(track.Stream(22050), must(io.ReadAll(track.Stream(22050)))); err != nil {
		t.Errorf("%.200s", err)
	}
}

func TestEachPlayerOfATrackHasItsOwnPosition(t *testing.T) {
	for name, file := range tones() {
		track := must(decode(t, file, ebitenasset.Music))
		want := must(io.ReadAll(track.Stream(44100)))
		var players sync.WaitGroup
		for range 3 {
			players.Go(func() {
				if !bytes.Equal(must(io.ReadAll(track.Stream(44100))), want) {
					t.Errorf("%s: players disturbed each other", name)
				}
			})
		}
		players.Wait()
	}
}

func TestALoopRepeatsAllButItsIntro(t *testing.T) {
	const rate = 22050
	for name, file := range tones() {
		track := must(decode(t, file, ebitenasset.Music))
		once := must(io.ReadAll(track.Stream(rate)))
		for intro, skipped := range map[time.Duration]int{0: 0, 400 * time.Millisecond: 8 * rate * 4 / 10, -time.Second: 0, time.Hour: 0} {
			want := bytes.Join([][]byte{once, once[skipped:], once[skipped:]}, nil)
			loop := track.Loop(rate, intro)
			got := must(io.ReadAll(io.LimitReader(loop, int64(len(want)))))
			if worst := difference(got, want); worst > 0.001 {
				t.Errorf("%s with an intro of %v is off by %.3f: %v", name, intro, worst, loop.Err())
			}
		}
	}
}

// Each file holds a whole number of cycles, so a loop with no seam is one long cosine.
// The MP3s were made from the WAV, by lame -b 128 and by ffmpeg -q:a 2 -ar 22050.
// Their low-pass filter rounds off the first and the last samples.
func TestALoopHasNoSeam(t *testing.T) {
	const fileRate, frames, cycles = 44100, 11026, 110
	const hertz = float64(cycles) * fileRate / frames
	wav := wavFile{Rate: fileRate, Frames: frames, Sample: func(frame, _ int) float64 {
		return 0.5 * math.Cos(2*math.Pi*hertz*float64(frame)/fileRate)
	}}.encode()
	for name, c := range map[string]struct {
		file      []byte
		tolerance float64
	}{"WAV": {wav, 0.005}, "lame": {fixture("loop-lame.mp3"), 0.11}, "ffmpeg": {fixture("loop-ffmpeg.mp3"), 0.11}} {
		track := must(decode(t, c.file, ebitenasset.Music))
		if got, want := track.Duration().Seconds(), float64(frames)/fileRate; math.Abs(got-want) > 1e-6 {
			t.Errorf("%s lasts %f s, want %f", name, got, want)
		}
		for _, rate := range []int{44100, 48000, 32000} {
			pcm, worst := must(io.ReadAll(io.LimitReader(track.Loop(rate, 0), int64(8*rate)))), 0.0
			for i := 100; i < rate; i++ { // silence comes before the first frames
				want := 0.5 * math.Cos(2*math.Pi*hertz*float64(i)/float64(rate))
				worst = max(worst, math.Abs(sampleAt(pcm, 2*i)-want))
			}
			if worst > c.tolerance {
				t.Errorf("%s at %d Hz is off by %.3f", name, rate, worst)
			}
		}
	}
}

func sampleAt(pcm []byte, i int) float64 {
	return float64(math.Float32frombits(binary.LittleEndian.Uint32(pcm[4*i:])))
}

func difference(a, b []byte) (worst float64) {
	if len(a) != len(b) {
		return math.Inf(1)
	}
	for i := range len(a) / 4 {
		worst = max(worst, math.Abs(sampleAt(a, i)-sampleAt(b, i)))
	}
	return worst
}

func TestReleasingATrackEndsItsStreamsQuietly(t *testing.T) {
	for name, file := range tones() {
		l := open(t, files{"music": file})
		s := l.NewScope()
		track := must(loader.Load(s, "music", ebitenasset.Music).Wait(t.Context()))
		playing := track.Loop(44100, 0)
		must(playing.Read(make([]byte, 800)))
		s.Close()
		if err := l.Close(); err != nil {
			t.Fatal(err)
		}
		for _, stream := range []*ebitenasset.Stream{playing, track.Stream(44100)} {
			if n, err := io.CopyN(io.Discard, stream, 1<<20); !errors.Is(err, io.EOF) || !errors.Is(stream.Err(), loader.ErrClosed) {
				t.Errorf("%s: read %d bytes, then %v; Err is %v", name, n, err, stream.Err())
			}
		}
	}
}

func TestDamagedMusicNeverFailsItsPlayer(t *testing.T) {
	random, content := rand.New(rand.NewPCG(1, 2)), files{}
	for name, file := range tones() {
		for i := range 25 {
			damaged := bytes.Clone(file[:len(file)-random.IntN(2)*random.IntN(len(file))])
			for range 1 + random.IntN(8) {
				damaged[random.IntN(min(len(damaged), 64<<(i%10)))] = byte(random.Uint32())
			}
			content[name+string(rune('a'+i))] = damaged
		}
	}
	s, played := open(t, content).NewScope(), 0
	for name := range content {
		if track, err := loader.Load(s, name, ebitenasset.Music).Wait(t.Context()); err == nil {
			played++
			if _, err := io.Copy(io.Discard, io.LimitReader(track.Loop(44100, 0), 250_000)); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
	if played < 10 {
		t.Errorf("only %d files got as far as playing", played)
	}
}

func TestBrokenSoundsSayWhatIsWrong(t *testing.T) {
	with := func(offset int, value uint32) []byte {
		file := toneWAV()
		binary.LittleEndian.PutUint32(file[offset:], value)
		return file
	}
	for want, file := range (files{
		"not an Ogg Vorbis, MP3 or WAV":  []byte("x"),
		"decoding Ogg Vorbis":            fixture("tone.ogg")[:100],
		"a sample rate of 1 Hz":          with(24, 1),
		"no samples":                     with(40, 0),
		"load it with ebitenasset.Music": with(40, 1<<30),
		"cut short: 22% of it is there":  toneWAV()[:5044],
	}) {
		if _, err := decode(t, file, ebitenasset.Sound); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
