package devserver_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/dev/devserver"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/internal/testing/testenv"
	"github.com/satchel/satchel/loader"
)

// BenchmarkSaveToHandle times a small file from before it is written until a handle
// shows it, in a game with a cache on disk that holds 200 other handles and calls Update
// every millisecond. The peer is the first build of the same tree.
func BenchmarkSaveToHandle(b *testing.B) {
	b.Run("corpus", func(b *testing.B) {
		source := b.TempDir()
		sample.Must(b, os.CopyFS(source, os.DirFS(filepath.Join(testenv.Corpus(b), "game"))))
		saveToHandle(b, source)
	})
	b.Run("10000", func(b *testing.B) {
		files := sample.Files{}
		for i := range 10_000 {
			files[fmt.Sprintf("level%02d/room%d/thing%05d.txt", i%50, i%4, i)] = sample.Text(i, 1000)
		}
		saveToHandle(b, sample.Tree(b, files))
	})
}

func saveToHandle(b *testing.B, source string) {
	const edited = "notes/edited.txt"
	sample.Write(b, source, sample.Files{edited: "first"})
	r := startRig(b, devserver.Options{Source: source})
	first := r.Edition()
	g := r.play(loader.Config{CacheDir: b.TempDir()})
	for _, c := range first.Index().Concepts[:200] {
		h := loader.Load(g.scope, c.Name, text)
		g.until(c.Name, func() bool { return h.State() == loader.Ready })
	}
	g.shows(edited, "first")
	var whole, server []time.Duration
	for b.Loop() {
		content := sample.Text(-1-len(whole), 2000)
		began := time.Now()
		r.save(edited, content)
		g.shows(edited, content)
		whole, server = append(whole, time.Since(began)), append(server, r.Edition().Took)
	}
	slices.Sort(whole)
	slices.Sort(server)
	b.ReportMetric(whole[len(whole)/2].Seconds()*1e3, "median-ms")
	b.ReportMetric(whole[len(whole)-1].Seconds()*1e3, "worst-ms")
	b.ReportMetric(server[len(server)/2].Seconds()*1e3, "rebuild-ms")
	b.ReportMetric(float64(server[len(server)/2])/float64(first.Took), "rebuild/first-build")
}
