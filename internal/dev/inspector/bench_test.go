package inspector_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/satchel/satchel/internal/dev/devserver"
	"github.com/satchel/satchel/internal/dev/inspector"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/testing/browser"
)

// serveMany serves n concepts as a published release, which takes no files.
func serveMany(t testing.TB, n int) string {
	x := new(release.Index)
	for i := range n {
		bundle := fmt.Sprintf("level%03d", i*100/n)
		if i%(n/100) == 0 {
			x.Bundles = append(x.Bundles, release.Bundle{Name: bundle})
		}
		name := fmt.Sprintf("%s/thing%06d.txt", bundle, i)
		o := release.Object{SHA256: release.Sum([]byte(name)), Size: int64(i)}
		x.Concepts = append(x.Concepts, release.Concept{Name: name, Bundles: []string{bundle}, Variants: []release.Variant{{Object: o}}})
	}
	return serve(t, devserver.Options{Source: t.TempDir(), Base: &devserver.Base{Site: destination.NewFolder(t.TempDir()), Index: x}}, inspector.Options{})
}

// BenchmarkPage times, in Chromium, from opening, searching and jumping in the list to the
// frame that shows the result. A list of 1,000 concepts is the peer of one of 100,000.
func BenchmarkPage(b *testing.B) {
	const timed = `new Promise((done) => {
		const began = %s;
		const check = () => texts('.row .path').some((name) => name.endsWith('thing%06d.txt')) ? done(performance.now() - began) : requestAnimationFrame(check);
		check();
	})`
	small := map[string]float64{}
	for _, n := range []int{1000, 100_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			url := serveMany(b, n)
			tab, times := open(b, url), map[string][]float64{}
			measure := func(what, start string, wanted int) {
				times[what] = append(times[what], browser.Eval[float64](tab, fmt.Sprintf(timed, start, wanted)))
			}
			for i := 0; b.Loop(); i++ {
				far := n/2 + i*101%(n/4)
				tab.Go(url)
				measure("open", "0", 0)
				measure("jump", fmt.Sprintf("(one('#list').scrollTop = %d * one('.row').offsetHeight, performance.now())", far), far)
				measure("search", fmt.Sprintf("(enter('#search', 'thing%06d', 'input'), performance.now())", far/2), far/2)
			}
			for what, list := range times {
				slices.Sort(list)
				median := list[len(list)/2]
				b.ReportMetric(median, what+"-ms")
				if n == 1000 {
					small[what] = median
				} else if small[what] > 0 {
					b.ReportMetric(median/small[what], what+"/small")
				}
			}
		})
	}
}
