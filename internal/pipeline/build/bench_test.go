package build

import (
	"flag"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/internal/testing/testenv"
)

var benchFiles = flag.Int("files", 10_000, "the number of files in the trees of BenchmarkRebuild and BenchmarkManyPatterns")

// BenchmarkRebuild compares a first build with the median of three that follow it
// with nothing to do. The target for rebuild/first is 0.1. The files are the
// hardest case for that ratio: small and incompressible, so a first build is cheap.
func BenchmarkRebuild(b *testing.B) {
	source, dice := b.TempDir(), rand.New(rand.NewPCG(1, 1))
	for i := range *benchFiles {
		sample.Write(b, source, sample.Files{fmt.Sprintf("d%02d/f%06d.bin", i%50, i): sample.Noise(i, int(1024*math.Exp(dice.NormFloat64())))})
	}
	var first, again time.Duration
	for b.Loop() {
		o := Options{Source: source, Out: b.TempDir()}
		timed := func(wantChange bool) time.Duration {
			start := time.Now()
			if r, err := Run(b.Context(), o); err != nil || r.Changed != wantChange {
				b.Fatalf("got %+v, %v", r, err)
			}
			return time.Since(start)
		}
		first += timed(true)
		rebuilds := []time.Duration{timed(false), timed(false), timed(false)}
		slices.Sort(rebuilds)
		again += rebuilds[1]
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(first.Seconds()/float64(b.N), "first-s")
	b.ReportMetric(again.Seconds()/float64(b.N), "rebuild-s")
	b.ReportMetric(float64(again)/float64(first), "rebuild/first")
}

func timeBuild(b *testing.B, o Options) (*Result, time.Duration) {
	start := time.Now()
	r, err := Run(b.Context(), o)
	sample.Must(b, err)
	return r, time.Since(start)
}

// BenchmarkFreshCheckout compares a first build of the corpus, with tiers, to what CI does later:
// a build into an empty folder, with one new file and the first as its base on a host 20 ms
// away. The target for ci/first is 0.2.
func BenchmarkFreshCheckout(b *testing.B) {
	files := sample.Read(b, filepath.Join(testenv.Corpus(b), "game"))
	files["satchel.toml"] = "generate = [{ files = '**/*.png', scale = { low = 0.25, medium = 0.5 }, scale-sheets = true }]"
	b.Run("sprites", func(b *testing.B) { freshCheckout(b, files) })
	for i := range 20 {
		files[fmt.Sprintf("backdrops/%d.png", i)] = backdrop(b, i)
	}
	b.Run("sprites and backdrops", func(b *testing.B) { freshCheckout(b, files) })
}

// backdrop returns a picture of a whole screen: gradients, with a little grain.
func backdrop(b *testing.B, seed int) string {
	img := image.NewNRGBA(image.Rect(0, 0, 1920, 1080))
	for i, grain := range []byte(sample.Noise(seed, len(img.Pix)/4)) {
		x, y := i%1920, i/1920
		img.SetNRGBA(x, y, color.NRGBA{uint8(x/9) + grain>>7, uint8(y / 5), uint8((x + y) / 14), 255})
	}
	var file strings.Builder
	sample.Must(b, png.Encode(&file, img))
	return file.String()
}

func freshCheckout(b *testing.B, files sample.Files) {
	var first, ci time.Duration
	for b.Loop() {
		o := Options{Source: sample.Tree(b, files), Out: b.TempDir()}
		published, took := timeBuild(b, o)
		first += took
		sample.Write(b, o.Source, sample.Files{"new.txt": "new"})
		host, requests := serve(b, o.Out, 20*time.Millisecond)
		_, took = timeBuild(b, Options{Source: o.Source, Out: b.TempDir(), Base: &Base{host, published.Head}})
		ci += took
		b.ReportMetric(float64(requests.Load()), "requests")
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(first.Seconds()/float64(b.N), "first-s")
	b.ReportMetric(float64(ci)/float64(first), "ci/first")
}

// BenchmarkManyPatterns builds a tree with a **/ pattern for each hundred files, and one a tenth
// of its size. With -files 100000, the target for large/small is 12.
func BenchmarkManyPatterns(b *testing.B) {
	tree := func(count int) string {
		files := sample.Files{}
		for i := range count {
			files[fmt.Sprintf("world%d/level%d/f%d.bin", i/100%10, i/100, i)] = sample.Noise(i, 200)
			if i%100 == 0 {
				files["satchel.toml"] += fmt.Sprintf("[[bundle]]\nname = 'b%d'\ninclude = '**/level%[1]d/**'\n", i/100)
			}
		}
		return sample.Tree(b, files)
	}
	sources := []string{tree(*benchFiles / 10), tree(*benchFiles)}
	var took [2]time.Duration
	for b.Loop() {
		for i, source := range sources {
			_, once := timeBuild(b, Options{Source: source, Out: b.TempDir()})
			took[i] += once
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(took[1].Seconds()/float64(b.N), "large-s")
	b.ReportMetric(float64(took[1])/float64(took[0]), "large/small")
}
