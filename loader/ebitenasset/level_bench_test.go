//go:build !js

package ebitenasset_test

import (
	"bytes"
	"image"
	"image/draw"
	"image/png"
	"io"
	"maps"
	"path"
	"runtime/debug"
	"slices"
	"testing"
	"time"

	"github.com/hajimehoshi/ebiten/v2"
	"github.com/hajimehoshi/ebiten/v2/audio/vorbis"

	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/internal/testing/testenv"
	"github.com/satchel/satchel/loader"
	"github.com/satchel/satchel/loader/ebitenasset"
)

// BenchmarkLevel times a level in a real loop, from the first call until a frame has drawn all of
// it: 300 sprites and the Ogg effects of the corpus, and 8 backgrounds. The peer has the files in
// memory, as go:embed does, and decodes them in one tick. For Satchel they are in the cache.
//
// The target is a second-ratio of at most a third. first-ratio is that of the launch that decodes,
// and plain-ratio that of one whose cache is in memory, and so keeps no results. upload-ratio is
// the least that is possible: the peer with its pixels decoded beforehand.
func BenchmarkLevel(b *testing.B) {
	testenv.NeedDisplay(b)
	level := files{}
	for name, content := range sample.Level(b, testenv.Corpus(b)) {
		level[name] = []byte(content)
	}
	names, indexURL := slices.Sorted(maps.Keys(level)), serveHashed(b, level)
	figures := map[string][]float64{}
	add := func(unit string, d time.Duration) { figures[unit] = append(figures[unit], d.Seconds()*1000) }
	for b.Loop() {
		add("embed", timeEmbedded(b, names, level, nil))
		add("upload", timeEmbedded(b, names, nil, decodeAll(level)))
		dir := b.TempDir()
		for _, launch := range [][2]string{{"plain", ""}, {"first", dir}, {"second", dir}} {
			l := must(loader.Open(loader.Config{IndexURL: indexURL, CacheDir: launch[1]}))
			if err := l.Prefetch(loader.Everything()).Wait(b.Context()); err != nil {
				b.Fatal(err)
			}
			add(launch[0], timeLevel(b, l, names))
			if launch[0] != "second" { // the frames during which the results are written
				run := timeFrames(b, func(frame int) bool { l.Update(2 * time.Millisecond); return frame == 90 }, nil)
				add(launch[0]+"-next-worst-frame", run[len(run)-1])
			}
			if err := l.Close(); err != nil {
				b.Fatal(err)
			}
		}
	}
	median := func(unit string) float64 { return slices.Sorted(slices.Values(figures[unit]))[len(figures[unit])/2] }
	b.ReportMetric(0, "ns/op")
	for unit := range figures {
		b.ReportMetric(median(unit), unit+"-ms")
	}
	for _, unit := range []string{"upload", "plain", "first", "second"} {
		b.ReportMetric(median(unit)/median("embed"), unit+"-ratio")
	}
}

// timeUntilDrawn runs frames at 60 Hz until load has all the images and they are drawn.
func timeUntilDrawn(b *testing.B, load func() (images []*ebiten.Image)) (took time.Duration) {
	for range 10 { // the last run's textures are freed in these frames
		window.once(b, func() {})
	}
	debug.FreeOSMemory()
	start := time.Now()
	var frame time.Time
	window.play(b, func() bool {
		time.Sleep(time.Until(frame.Add(frameTime))) // Xvfb has no vertical sync
		frame = time.Now()
		images := load()
		if images == nil {
			return false
		}
		target := ebiten.NewImage(8, 8)
		for _, img := range images {
			target.DrawImage(img, nil)
		}
		target.At(0, 0) // which waits for the driver
		took = time.Since(start)
		target.Deallocate()
		return true
	}, nil)
	return took
}

// timeEmbedded decodes level, or else takes the images that are decoded.
func timeEmbedded(b *testing.B, names []string, level files, decoded map[string]*image.RGBA) time.Duration {
	var images []*ebiten.Image
	var sounds [][]byte
	took := timeUntilDrawn(b, func() []*ebiten.Image {
		for _, name := range names {
			switch file := bytes.NewReader(level[name]); {
			case decoded[name] != nil:
				images = append(images, ebiten.NewImageFromImage(decoded[name]))
			case level == nil:
			case path.Ext(name) == ".png":
				images = append(images, ebiten.NewImageFromImage(must(png.Decode(file))))
			default:
				stream := must(vorbis.DecodeF32(file))
				sounds = append(sounds, make([]byte, stream.Length()))
				must(io.ReadFull(stream, sounds[len(sounds)-1]))
			}
		}
		return images
	})
	window.once(b, func() {
		for _, img := range images {
			img.Deallocate()
		}
	})
	return took
}

func decodeAll(level files) map[string]*image.RGBA {
	decoded := map[string]*image.RGBA{}
	for name, file := range level {
		if path.Ext(name) == ".png" {
			img := must(png.Decode(bytes.NewReader(file)))
			decoded[name] = image.NewRGBA(img.Bounds())
			draw.Draw(decoded[name], img.Bounds(), img, image.Point{}, draw.Src)
		}
	}
	return decoded
}

func timeLevel(b *testing.B, l *loader.Loader, names []string) time.Duration {
	s := l.NewScope()
	var handles []loader.Handle[*ebiten.Image]
	took := timeUntilDrawn(b, func() (images []*ebiten.Image) {
		if handles == nil {
			for _, name := range names {
				if path.Ext(name) == ".png" {
					handles = append(handles, loader.Load(s, name, ebitenasset.Image))
				} else {
					loader.Load(s, name, ebitenasset.Sound)
				}
			}
		}
		l.Update(12 * time.Millisecond) // as on a loading screen
		if s.Err() != nil {
			return []*ebiten.Image{}
		}
		for i := 0; s.Ready() && i < len(handles); i++ {
			img, _ := handles[i].Get()
			images = append(images, img)
		}
		return images
	})
	if err := s.Err(); err != nil {
		b.Fatal(err)
	}
	return took
}
