package build

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/loader"
)

// textUpdate returns 1,500 of Go's own source files, and the same after 300 have had three lines
// changed and 200 have been added.
func textUpdate(b *testing.B) (before, after sample.Files) {
	root, err := exec.CommandContext(b.Context(), "go", "env", "GOROOT").Output()
	sample.Must(b, err)
	all := sample.Read(b, filepath.Join(strings.TrimSpace(string(root)), "src", "internal"))
	maps.Copy(all, sample.Read(b, filepath.Join(strings.TrimSpace(string(root)), "src", "runtime")))
	maps.DeleteFunc(all, func(name, text string) bool { return !strings.HasSuffix(name, ".go") || len(text) > 16<<10 })
	names, dice := slices.Sorted(maps.Keys(all)), rand.New(rand.NewPCG(1, 1))
	dice.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	before, after = sample.Files{}, sample.Files{}
	for i, name := range names[:1700] {
		lines := strings.SplitAfter(all[name], "\n")
		for edit := 0; i < 300 && edit < 3; edit++ {
			lines[dice.IntN(len(lines))] = fmt.Sprintf("\tlimit%d := %d\n", edit, dice.Int())
		}
		if after["scripts/"+name] = strings.Join(lines, ""); i < 1500 {
			before["scripts/"+name] = all[name]
		}
	}
	return before, after
}

type countingWriter struct {
	http.ResponseWriter
	sent *atomic.Int64
}

func (w countingWriter) Write(p []byte) (int, error) {
	w.sent.Add(int64(len(p)))
	return w.ResponseWriter.Write(p)
}

// BenchmarkTextUpdate counts what a player downloads for textUpdate, without HTTP's headers, beside
// a patch that zstd makes between tars of the two folders. The target for satchel/zstd is 1.
func BenchmarkTextUpdate(b *testing.B) {
	before, after := textUpdate(b)
	sources := []string{sample.Tree(b, before), sample.Tree(b, after)}
	var requests, sent atomic.Int64
	for b.Loop() {
		out, cacheDir := b.TempDir(), b.TempDir()
		host := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			requests.Add(1)
			http.FileServer(http.Dir(out)).ServeHTTP(countingWriter{w, &sent}, r)
		}))
		for _, source := range sources {
			timeBuild(b, Options{Source: source, Out: out})
			requests.Store(0)
			sent.Store(0)
			l, err := loader.Open(loader.Config{IndexURL: host.URL + "/live.json", CacheDir: cacheDir})
			sample.Must(b, err)
			sample.Must(b, l.Refresh(b.Context()))
			sample.Must(b, l.Prefetch(loader.Bundles("scripts")).Wait(b.Context()))
			sample.Must(b, l.Close())
		}
		host.Close()
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(requests.Load()), "requests")
	b.ReportMetric(float64(sent.Load())/1e3, "kB")

	const peer = `t() { tar --sort=name --mtime=@0 -cf "$1" -C "$2" .; }; t old "$1" && t new "$2" && zstd -q -c --patch-from=old new`
	zstd := exec.CommandContext(b.Context(), "sh", "-c", peer, "sh", sources[0], sources[1])
	zstd.Dir = b.TempDir()
	if patch, err := zstd.Output(); err == nil {
		b.ReportMetric(float64(sent.Load())/float64(len(patch)), "satchel/zstd")
	}
}
