package publish

import (
	"bytes"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/build"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/testing/sample"
)

func TestGraceGoesByWhenAReleaseWasReplacedWhateverItsHeadSays(t *testing.T) {
	now := time.Now()
	longAgo, future := now.Add(-48*time.Hour), now.AddDate(70, 0, 0)
	for _, c := range []struct {
		name    string
		year    string      // in every head
		written []time.Time // of each release's record and files
		expired int
	}{
		{"heads from the future", "2099", []time.Time{longAgo, longAgo, longAgo, now}, 2},
		{"heads from the past", "1999", []time.Time{longAgo, now, now, now}, 0},
		{"files from the future", "2099", []time.Time{longAgo, future, longAgo, longAgo}, 3},
	} {
		to := destination.NewFolder(t.TempDir())
		var results []*Result
		for n := range c.written {
			results = append(results, publishVersion(t, to, "live", n))
		}
		files := 0
		for n, r := range results {
			record := to.Path(destination.RecordPath("live", r.Head.Sequence))
			text, err := os.ReadFile(record)
			sample.Must(t, err)
			text = bytes.Replace(text, fmt.Appendf(nil, `"published":"%d`, r.Head.Published.Year()), []byte(`"published":"`+c.year), 1)
			sample.Must(t, os.WriteFile(record, text, 0o666))
			sample.Must(t, os.Chtimes(record, time.Time{}, c.written[n]))
			for _, f := range r.Uploads {
				sample.Must(t, os.Chtimes(to.Path(f.Path), time.Time{}, c.written[n]))
			}
			if n < c.expired {
				files += len(results[1].Uploads) // the first also brought the file that all have
			}
		}
		g, _, err := Prune(t.Context(), to, PruneOptions{Keep: 1, Grace: 24 * time.Hour, Confirm: agree})
		if err != nil || len(g.Releases) != c.expired || len(g.Files) != files {
			t.Errorf("%s: got %+v, %v; want %d releases and %d files", c.name, g, err, c.expired, files)
		}
		whole(t, to, "live")
	}
}

// BenchmarkPrune plans a prune after 100 releases of 10,000 files, each of which changed ten. The
// yardstick decodes each of the 100 indexes, and does nothing else.
func BenchmarkPrune(b *testing.B) {
	files := sample.Files{}
	name := func(i int) string { return fmt.Sprintf("folder%d/file%d", i%100, i) }
	for i := range 10_000 {
		files[name(i)] = sample.Text(i, 200)
	}
	o := build.Options{Source: sample.Tree(b, files), Out: b.TempDir()}
	var indexes []release.Object
	for n := range 100 {
		for i := range 10 {
			sample.Write(b, o.Source, sample.Files{name(n*97 + i): fmt.Sprint("changed ", n, i)})
		}
		built, err := build.Run(b.Context(), o)
		sample.Must(b, err)
		indexes = append(indexes, built.Head.Indexes[0].Object)
	}
	site := destination.NewFolder(o.Out)
	b.Run("yardstick", func(b *testing.B) {
		for b.Loop() {
			for _, index := range indexes {
				_, err := destination.ReadIndex(b.Context(), site, index)
				sample.Must(b, err)
			}
		}
	})
	for _, keep := range []int{100, 10} {
		b.Run(fmt.Sprint("keep=", keep), func(b *testing.B) {
			for b.Loop() {
				g, _, err := Prune(b.Context(), site, PruneOptions{Keep: keep, Confirm: func(*Garbage) bool { return false }})
				if err != nil || g.Retained != keep {
					b.Fatalf("got %+v, %v", g, err)
				}
			}
		})
	}
}
