package build

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/testing/sample"
)

var benchFiles = flag.Int("files", 10_000, "the number of files in BenchmarkRebuild's tree")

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
