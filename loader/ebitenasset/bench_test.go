//go:build !js

package ebitenasset_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"testing"
	"time"

	"github.com/hajimehoshi/ebiten/v2"

	"github.com/satchel/satchel/internal/testing/testenv"
	"github.com/satchel/satchel/loader"
	"github.com/satchel/satchel/loader/ebitenasset"
	"github.com/satchel/satchel/loader/loadertest"
)

const (
	benchImages = 40
	benchSide   = 2048
	frameTime   = time.Second / 60
)

// wholeImage returns a peer. It has the same download and the same pool, so that all that
// differs is the way to the texture.
func wholeImage(options *ebiten.NewImageFromImageOptions) loader.Decoder[*ebiten.Image] {
	return loader.NewDecoder(loader.Phases[image.Image, *ebiten.Image]{
		Decode: func(src *loader.Source) (image.Image, error) { return png.Decode(src) },
		Finish: func(img image.Image, _ loader.Tick) (*ebiten.Image, bool, error) {
			return ebiten.NewImageFromImageWithOptions(img, options), true, nil
		},
		Release: (*ebiten.Image).Deallocate,
	})
}

// BenchmarkFrames times whole frames of a 60 Hz loop, from one Update through Draw and the
// buffer swap to the next, while 40 PNGs of 2048x2048 download, verify, decode and are drawn.
// The target is a worst-ratio of at most 0.25 to plain NewImageFromImage. Much of that
// peer's worst is an atlas that grows, so a second peer keeps its images out of atlases.
func BenchmarkFrames(b *testing.B) {
	testenv.NeedDisplay(b)
	indexURL := serveLargeImages(b)
	var idle, paced, unmanaged, plain []frames
	for b.Loop() {
		idle = append(idle, timeFrames(b, func(frame int) bool { return frame == 240 }, nil))
		paced = append(paced, timeLoading(b, indexURL, ebitenasset.Image))
		unmanaged = append(unmanaged, timeLoading(b, indexURL, wholeImage(&ebiten.NewImageFromImageOptions{Unmanaged: true})))
		plain = append(plain, timeLoading(b, indexURL, wholeImage(nil)))
	}
	b.ReportMetric(0, "ns/op")
	report(b, "idle", idle)
	worst := report(b, "satchel", paced)
	b.ReportMetric(worst/report(b, "plain", plain), "worst-ratio")
	b.ReportMetric(worst/report(b, "unmanaged", unmanaged), "worst-ratio-unmanaged")
}

// frames are the times of one run, sorted.
type frames []time.Duration

// report reports the run whose worst frame is the median, and returns that frame.
func report(b *testing.B, name string, runs []frames) (worst float64) {
	slices.SortFunc(runs, func(x, y frames) int { return int(x[len(x)-1] - y[len(y)-1]) })
	run := runs[len(runs)/2]
	ms := func(share float64) float64 { return run[int(share*float64(len(run)-1))].Seconds() * 1000 }
	inTime, _ := slices.BinarySearch(run, frameTime)
	b.Logf("%-9s median %5.1f ms, 99%% %5.1f ms, worst %6.1f ms; %d of %d frames over 16.7 ms", name, ms(0.5), ms(0.99), ms(1), len(run)-inTime, len(run))
	b.ReportMetric(ms(1), name+"-worst-ms")
	return ms(1)
}

func timeLoading(b *testing.B, indexURL string, d loader.Decoder[*ebiten.Image]) frames {
	l := must(loader.Open(loader.Config{IndexURL: indexURL, CacheDir: b.TempDir()}))
	s := l.NewScope()
	var handles []loader.Handle[*ebiten.Image]
	var framesSinceReady int
	run := timeFrames(b, func(frame int) bool {
		for i := 0; frame == 0 && i < benchImages; i++ {
			handles = append(handles, loader.Load(s, fmt.Sprint(i, ".png"), d))
		}
		l.Update(2 * time.Millisecond)
		if s.Ready() {
			framesSinceReady++ // an upload that was put off shows in these
		}
		return framesSinceReady > 10 || s.Err() != nil
	}, func(screen *ebiten.Image) {
		for i, h := range handles {
			if img, ready := h.Get(); ready {
				var op ebiten.DrawImageOptions
				op.GeoM.Scale(32.0/benchSide, 32.0/benchSide)
				op.GeoM.Translate(float64(i%8*40), float64(i/8*40))
				screen.DrawImage(img, &op)
			}
		}
	})
	if err := s.Err(); err != nil {
		b.Fatal(err)
	}
	if err := l.Close(); err != nil {
		b.Fatal(err)
	}
	return run
}

func timeFrames(b *testing.B, update func(frame int) (done bool), draw func(*ebiten.Image)) frames {
	for range 10 { // the last run's textures are freed in these frames
		window.once(b, func() {})
	}
	debug.FreeOSMemory()
	var run frames
	var start time.Time
	window.play(b, func() bool {
		if !start.IsZero() {
			run = append(run, time.Since(start))
			time.Sleep(time.Until(start.Add(frameTime))) // Xvfb has no vertical sync
		}
		start = time.Now()
		return update(len(run))
	}, draw)
	slices.Sort(run)
	return run
}

// serveLargeImages serves grainy gradients with a translucent edge.
func serveLargeImages(b *testing.B) (indexURL string) {
	img, random := image.NewNRGBA(image.Rect(0, 0, benchSide, benchSide)), rand.New(rand.NewPCG(1, 1))
	for i := 0; i < len(img.Pix); i += 4 {
		x, y := i/4%benchSide, i/4/benchSide
		copy(img.Pix[i:], []byte{byte(x/8 + random.IntN(3)), byte(y / 8), byte((x + y) / 16), byte(min(x, y, 255))})
	}
	file, content := encodePNG(img), files{}
	for i := range benchImages {
		content[fmt.Sprint(i, ".png")] = append(slices.Clip(file), byte(i)) // which makes each a different object
	}
	return serveHashed(b, content)
}

// serveHashed is serve with the hash of each file.
func serveHashed(b testing.TB, content files) (indexURL string) {
	origin := loadertest.NewOrigin()
	b.Cleanup(origin.Close)
	type entry struct {
		Concept string `json:"concept"`
		Path    string `json:"concrete-asset"`
		Size    int    `json:"size"`
		SHA256  string `json:"sha256"`
	}
	var entries []entry
	for name, data := range content {
		origin.Put(name, data)
		entries = append(entries, entry{name, name, len(data), fmt.Sprintf("%x", sha256.Sum256(data))})
	}
	origin.Put("index.json", must(json.Marshal(entries)))
	return origin.URL("index.json")
}
