//go:build !js

package ebitenasset_test

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"testing"

	"github.com/satchel/satchel/internal/pipeline/build"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/internal/testing/testenv"
	"github.com/satchel/satchel/loader"
	"github.com/satchel/satchel/loader/ebitenasset"
	"github.com/satchel/satchel/loader/loadertest"
)

// publishMusic returns a host with a built release of the concept "music", and a loader that has its index.
func publishMusic(t *testing.T, file []byte) (*loadertest.Origin, *loader.Loader) {
	out, origin := t.TempDir(), loadertest.NewOrigin()
	t.Cleanup(origin.Close)
	must(build.Run(t.Context(), build.Options{Source: sample.Tree(t, sample.Files{"music": string(file)}), Out: out}))
	origin.ServeFS(os.DirFS(out))
	l := must(loader.Open(loader.Config{IndexURL: origin.URL("live.json"), CacheDir: t.TempDir()}))
	t.Cleanup(func() { _ = l.Close() })
	sample.Must(t, l.Refresh(t.Context()))
	return origin, l
}

// listen reads a stream as a mixer does, and returns its sound without the gaps. It stops at
// the end, at the size limit, or once inGap, which is called in each gap, reports false.
func listen(t *testing.T, s *ebitenasset.Stream, limit int, inGap func(heard int) bool) (sound []byte) {
	t.Helper()
	for buf := make([]byte, 20_000); len(sound) < limit; {
		before := must(s.Seek(0, io.SeekCurrent))
		n, err := s.Read(buf[:min(len(buf), limit-len(sound))])
		switch {
		case errors.Is(err, io.EOF):
			sample.Must(t, s.Err())
			return sound
		case must(s.Seek(0, io.SeekCurrent)) != before:
			sound = append(sound, buf[:n]...)
		case n == 0 || n%8 != 0 || bytes.Count(buf[:n], []byte{0}) != n:
			t.Fatalf("a gap gave %d bytes that are not frames of silence", n)
		case !inGap(len(sound)):
			return sound
		}
		runtime.Gosched()
	}
	return sound
}

func keepListening(int) bool { return true }

func TestStreamedMusicHasAGapWhereTheNetworkFails(t *testing.T) {
	testenv.Slow(t)
	const rate, everything = 44100, 1 << 30
	noise := rand.New(rand.NewPCG(1, 2))
	file := wavFile{Rate: rate, Frames: 800_000, Sample: func(int, int) float64 { return 1.8*noise.Float64() - 0.9 }}.encode()
	want := must(io.ReadAll(must(decode(t, file, ebitenasset.Music)).Stream(rate)))
	origin, l := publishMusic(t, file)

	l.SetOffline(true)
	scope := l.NewScope()
	if _, err := loader.Load(scope, "music", ebitenasset.Music, loader.Stream).Wait(t.Context()); !errors.Is(err, loader.ErrOffline) {
		t.Fatalf("offline, the load gave %v", err)
	}
	scope.Close()
	l.SetOffline(false)

	origin.Always(loadertest.AnyPath, loadertest.Stall(400_000))
	s := must(loader.Load(l.NewScope(), "music", ebitenasset.Music, loader.Stream).Wait(t.Context())).Stream(rate)
	got := listen(t, s, everything, func(heard int) bool { return heard < 400_000 })
	l.SetOffline(true)
	gaps := 0
	got = append(got, listen(t, s, everything, func(int) bool { gaps++; return gaps < 1000 })...)
	if len(got) >= len(want) {
		t.Fatal("the whole track played although the host stalled")
	}
	must(s.Seek(0, io.SeekStart))
	if again := listen(t, s, 100_000, keepListening); !bytes.Equal(again, want[:100_000]) {
		t.Fatal("a rewind during the gap gave other sound")
	}
	must(s.Seek(int64(len(got)), io.SeekStart))
	origin.Heal()
	l.SetOffline(false)
	if got = append(got, listen(t, s, everything, keepListening)...); !bytes.Equal(got, want) {
		t.Errorf("without its gaps the track has %d other bytes, want %d", len(got), len(want))
	}
}

// Bytes that follow the sound make a file large enough to stream, and must not be waited for.
func TestStreamedMusicLoopsAndSeeksAsWholeMusicDoes(t *testing.T) {
	const rate, size = 48000, 48000 * 8 * 2
	for name, file := range (files{"MP3": slices.Concat(fixture("loop-lame.mp3"), []byte(sample.Noise(1, 3<<20))), "WAV": append(toneWAV(), sample.Noise(1, 3<<20)...)}) {
		whole := fixture("loop-lame.mp3")
		if name == "WAV" {
			whole = toneWAV()
		}
		want := must(io.ReadAll(io.LimitReader(must(decode(t, whole, ebitenasset.Music)).Loop(rate, 0), size)))
		origin, l := publishMusic(t, file)
		s := must(loader.Load(l.NewScope(), "music", ebitenasset.Music, loader.Stream).Wait(t.Context())).Loop(rate, 0)
		if got := listen(t, s, size, keepListening); !bytes.Equal(got, want) {
			t.Errorf("%s: the loop differs", name)
		}
		must(s.Seek(80_000, io.SeekStart))
		if got := listen(t, s, 8000, keepListening); difference(got, want[80_000:][:8000]) > 1e-4 {
			t.Errorf("%s: the sound differs after a seek", name)
		}
		if sent := origin.BodyBytes(loadertest.AnyPath); sent > 2<<20 {
			t.Errorf("%s: %d bytes were downloaded", name, sent)
		}
	}
}
