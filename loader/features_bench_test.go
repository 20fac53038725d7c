package loader_test

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/pipeline/build"
	"github.com/satchel/satchel/loader"
)

// BenchmarkFeatures times mods, offers and real files on games of 4 kB files, each as a ratio to a
// yardstick of the same run.
func BenchmarkFeatures(b *testing.B) {
	for _, n := range []int{100, 10_000} {
		b.Run(fmt.Sprint(n, " files"), func(b *testing.B) {
			for b.Loop() {
				timeFeatures(b, n)
			}
		})
	}
}

func timeFeatures(b *testing.B, n int) {
	ctx, source, out := b.Context(), b.TempDir(), b.TempDir()
	names := make([]string, n)
	publish := func(release, every int) {
		for i := 0; i < n; i += every {
			names[i] = fmt.Sprintf("level%d/%d.bin", i/100, i)
			is(b, os.MkdirAll(filepath.Dir(filepath.Join(source, names[i])), 0o755), nil)
			is(b, os.WriteFile(filepath.Join(source, names[i]), noise(uint64(release*n+i), 4096), 0o644), nil)
		}
		_, err := build.Run(ctx, build.Options{Source: source, Out: out})
		is(b, err, nil)
	}
	timed := func(work func() error) float64 {
		start := time.Now()
		is(b, work(), nil)
		return time.Since(start).Seconds()
	}
	report := func(name string, took, yardstick float64) {
		b.ReportMetric(took*1000, name+"-ms")
		b.ReportMetric(took/yardstick, name+"-ratio")
	}
	open := func(c loader.Config) *loader.Loader {
		c.IndexURL, c.Activation = filepath.Join(out, "live.json"), loader.Ask
		l, err := loader.Open(c)
		is(b, err, nil)
		b.Cleanup(func() { _ = l.Close() })
		is(b, l.Refresh(ctx), nil)
		return l
	}
	readAll := func(fsys fs.FS) func() error {
		return func() (err error) {
			for i := 0; i < n && err == nil; i++ {
				_, err = fs.ReadFile(fsys, names[i])
			}
			return err
		}
	}
	publish(1, 1)
	l := open(loader.Config{CacheDir: b.TempDir()})
	is(b, l.Keep(loader.Everything()).Wait(ctx), nil)

	modded := open(loader.Config{Overrides: []fs.FS{os.DirFS(source)}})
	report("mod/ReadFile", timed(readAll(modded.FS())), timed(readAll(os.DirFS(source))))

	is(b, exec.CommandContext(ctx, "sync").Run(), nil)
	cp := timed(exec.CommandContext(ctx, "sh", "-c", `cp -r "$0" "$1" && sync`, source, b.TempDir()).Run)
	folder := func() error {
		_, release, err := l.Folder(ctx, loader.Everything())
		if err == nil {
			release()
		}
		return err
	}
	report("folder/cp", timed(folder), cp)
	report("again/cp", timed(folder), cp)

	publish(2, 10)
	var offer *loader.Offer
	check := timed(func() (err error) { offer, err = l.CheckForUpdate(ctx); return err })
	report("check/download", check, timed(func() error { return offer.Download().Wait(ctx) }))
}
