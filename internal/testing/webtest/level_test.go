//go:build !js

package webtest

import (
	"testing"
	"time"

	"github.com/satchel/satchel/internal/testing/browser"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/internal/testing/testenv"
)

// BenchmarkLevel is that of package ebitenasset, in a browser. It also finds the longest task while
// the first launch writes what it has decoded.
func BenchmarkLevel(b *testing.B) {
	host, f := newCDN(b, sample.Tree(b, sample.Level(b, testenv.Corpus(b)))), figures{}
	sample.Must(b, buildPage(host.root, "build", "./testdata/level"))
	chromium := browser.Start(b, browser.Options{AnyCertificate: true, WebGL: true})
	for b.Loop() {
		for range *rounds {
			tab, page := chromium.NewTab(b), host.newLink(b)
			for _, way := range []string{"embed", "first", "second"} {
				loading := traceTasks(b, tab, func() { f.add(way+"-ms", show(tab, page, way).Took) })
				f.add(way+"-cpu-ms", loading.allCPU)
				f.add(way+"-longest-cpu-ms", loading.cpu)
				worst := traceTasks(b, tab, func() {
					tab.Await("loadingBegins(), true")
					time.Sleep(4 * time.Second)
				})
				f.add(way+"-next-longest-cpu-ms", worst.cpu)
			}
			tab.Close()
		}
	}
	f.report(b, "second-ms", "embed-ms")
}
