package bake

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/pipeline/build"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/testing/sample"
)

// BenchmarkBake compares a bake of 1,690 files, half of them text, with cp and sync of the same
// files. The target for bake/cp is 3.
func BenchmarkBake(b *testing.B) {
	files := sample.Files{"satchel.toml": "core = '**'"}
	for i := range 1690 / 2 {
		files[fmt.Sprintf("%d/%d.txt", i%20, i)], files[fmt.Sprintf("%d/%d.bin", i%20, i)] = sample.Text(i, 8000), sample.Noise(i, 8000)
	}
	source, dist := sample.Tree(b, files), b.TempDir()
	_, err := build.Run(b.Context(), build.Options{Source: source, Out: dist})
	sample.Must(b, err)
	command := func(name string, args ...string) {
		if err := exec.CommandContext(b.Context(), name, args...).Run(); err != nil {
			b.Skipf("%s: %v", name, err)
		}
	}
	var baking, copying time.Duration
	for b.Loop() {
		out := b.TempDir()
		command("sync", "-f", out)
		start := time.Now()
		command("cp", "-r", source, filepath.Join(out, "copy"))
		command("sync", "-f", out)
		copied := time.Now()
		_, err := Run(b.Context(), Options{Release: destination.NewFolder(dist), Out: filepath.Join(out, "baked")})
		sample.Must(b, err)
		baking, copying = baking+time.Since(copied), copying+copied.Sub(start)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(baking.Seconds()/float64(b.N), "bake-s")
	b.ReportMetric(float64(baking)/float64(copying), "bake/cp")
}
