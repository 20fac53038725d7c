package devserver_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/dev/devserver"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/loader"
)

// BenchmarkScale times a folder of 10,000 files of 1 kB and one of 100,000, and reports how
// much longer the second takes for each of these:
//
//	start    from an empty state folder until the server has given a head
//	restart  the same with the digests of the last run
//	update   the server's rebuild after one file is edited
//	save     from before that file is written until a game's handle shows it
//	add      the same for a new file
func BenchmarkScale(b *testing.B) {
	small := map[string]time.Duration{}
	for _, n := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			files := sample.Files{}
			for i := range n {
				files[fmt.Sprintf("level%03d/room%d/thing%06d.txt", i/200, i%4, i)] = sample.Text(i, 1000)
			}
			o, times := devserver.Options{Source: sample.Tree(b, files)}, map[string][]time.Duration{}
			for range 3 {
				o.State = b.TempDir()
				for _, what := range []string{"start", "restart"} {
					runtime.GC()
					began := time.Now()
					s, err := devserver.Start(b.Context(), o)
					sample.Must(b, err)
					s.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "http://localhost"+devserver.HeadPath, nil))
					times[what] = append(times[what], time.Since(began))
					sample.Must(b, s.Close())
				}
			}
			r := startRig(b, o)
			g := r.play(loader.Config{CacheDir: b.TempDir()})
			for i := range 200 {
				name := fmt.Sprintf("level000/room%d/thing%06d.txt", i%4, i)
				g.shows(name, files[name])
			}
			save := func(what, name string) {
				content, began := sample.Text(-1-len(times[what]), 2000)+what, time.Now()
				r.save(name, content)
				g.shows(name, content)
				times[what] = append(times[what], time.Since(began))
			}
			for b.Loop() {
				save("save", "level000/room0/thing000000.txt")
				times["update"] = append(times["update"], r.Edition().Took)
			}
			for i := range 5 {
				save("add", fmt.Sprintf("level000/new%d.txt", i))
			}
			for what, list := range times {
				slices.Sort(list)
				median := list[len(list)/2]
				b.ReportMetric(median.Seconds()*1e3, what+"-ms")
				if n == 10_000 {
					small[what] = median
				} else if small[what] > 0 {
					b.ReportMetric(float64(median)/float64(small[what]), what+"/small")
				}
			}
		})
	}
}
