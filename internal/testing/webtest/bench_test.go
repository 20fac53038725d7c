//go:build !js

package webtest

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"image"
	"image/png"
	"io/fs"
	"math/rand/v2"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/satchel/satchel/internal/pipeline/build"
	"github.com/satchel/satchel/internal/testing/browser"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/internal/testing/shaper"
	"github.com/satchel/satchel/internal/testing/testenv"
)

var rounds = flag.Int("rounds", 3, "how many samples the benchmarks take")

// A cdn is nginx, with TLS and HTTP/2, on a folder. Given a source, its content/ is a release of that.
type cdn struct {
	*testenv.Nginx
	root string
}

func newCDN(b *testing.B, source string) cdn {
	testenv.Program(b, "chromium")
	root := b.TempDir()
	if source != "" {
		_, err := build.Run(b.Context(), build.Options{Source: source, Out: filepath.Join(root, "content")})
		sample.Must(b, err)
	}
	cert, err := testenv.NewCert(b.TempDir())
	sample.Must(b, err)
	return cdn{testenv.NginxFor(b, testenv.NginxOptions{
		Root: root, CertFile: cert.CertFile, KeyFile: cert.KeyFile, Directives: "gzip_static on; add_header Access-Control-Allow-Origin * always;",
	}), root}
}

func (c cdn) newLink(b *testing.B) string {
	return c.shaped(b, shaper.Link{RTT: 50 * time.Millisecond, BitsPerSecond: 100e6})
}

// shaped returns a way to the host over a link. It is a new origin, so the browser has
// neither a connection to it nor anything stored.
func (c cdn) shaped(b *testing.B, link shaper.Link) string {
	proxy, err := shaper.Start(c.Addr, link)
	sample.Must(b, err)
	b.Cleanup(proxy.Close)
	return "https://" + proxy.Addr
}

func (c cdn) assetBytes(b *testing.B) (total int64) {
	log, err := c.Log()
	sample.Must(b, err)
	for _, a := range log {
		if strings.HasPrefix(a.Path, "/content/") && a.Path != "/content/live.json" {
			total += a.BodyBytes
		}
	}
	return total
}

func filesIn(b *testing.B, dir string) (names []string) {
	sample.Must(b, fs.WalkDir(os.DirFS(dir), ".", func(name string, e fs.DirEntry, err error) error {
		if err == nil && !e.IsDir() {
			names = append(names, name)
		}
		return err
	}))
	return names
}

// figures collects samples by unit, and reports their medians.
type figures map[string][]float64

func (f figures) add(unit string, value float64) { f[unit] = append(f[unit], value) }

func (f figures) median(unit string) float64 {
	return slices.Sorted(slices.Values(f[unit]))[len(f[unit])/2]
}

func (f figures) report(b *testing.B, ours, peer string) {
	b.ReportMetric(0, "ns/op")
	for unit := range f {
		b.ReportMetric(f.median(unit), unit)
	}
	b.ReportMetric(f.median(ours)/f.median(peer), "ratio")
}

// BenchmarkPrefetch compares a cold prefetch of the corpus, from Open until it is
// durable, with a page that fetches the same files and stores nothing. The target
// for the ratio is 1.3, and for the second visit's bytes 0.
func BenchmarkPrefetch(b *testing.B) { prefetch(b, filepath.Join(testenv.Corpus(b), "game")) }

// BenchmarkPrefetchSmallFiles is BenchmarkPrefetch for 3,000 files of up to 3 KB.
func BenchmarkPrefetchSmallFiles(b *testing.B) {
	files := sample.Files{}
	for i := range 3000 {
		files[fmt.Sprintf("d%d/f%d", i%10, i)] = sample.Noise(i, 100+i)
	}
	prefetch(b, sample.Tree(b, files))
}

func prefetch(b *testing.B, source string) {
	host, f := newCDN(b, source), figures{}
	sample.Must(b, os.CopyFS(filepath.Join(host.root, "plain"), os.DirFS(source)))
	chromium := browser.Start(b, browser.Options{AnyCertificate: true})
	timed := func(unit string, work func()) {
		start := time.Now()
		work()
		f.add(unit, time.Since(start).Seconds())
	}
	for b.Loop() {
		for range *rounds {
			page, _ := servePage(b)
			p, index := player{chromium.NewTab(b), b}, host.newLink(b)+"/content/live.json"
			visit := func(unit string) {
				p.Go(page + "?arg=game")
				p.Await("globalThis.obey")
				timed(unit, func() {
					p.must(command{Do: "open", Index: index})
					p.must(command{Do: "prefetch"})
				})
			}
			visit("satchel-s")
			before := host.assetBytes(b)
			visit("second-visit-s")
			p.must(command{Do: "refresh"})
			f.add("second-visit-asset-bytes", float64(host.assetBytes(b)-before))

			var urls []string
			link := host.newLink(b)
			for _, name := range filesIn(b, source) {
				urls = append(urls, link+(&url.URL{Path: "/plain/" + name}).EscapedPath())
			}
			list, _ := json.Marshal(urls)
			timed("plain-s", func() { browser.Eval[int](p.Tab, fmt.Sprintf("fetchAll(%s)", list)) })
			p.Close()
		}
	}
	// Tracing costs time, so it has a visit of its own.
	page, _ := servePage(b)
	p := player{chromium.NewTab(b), b}
	p.Go(page + "?arg=game")
	p.Await("globalThis.obey")
	worst := traceTasks(b, p.Tab, func() {
		p.Await("loadingBegins(), true")
		p.must(command{Do: "open", Index: host.newLink(b) + "/content/live.json"})
		p.must(command{Do: "prefetch"})
	})
	f.add("longest-task-ms", worst.wall)
	f.add("longest-task-cpu-ms", worst.cpu)
	f.report(b, "satchel-s", "plain-s")
}

// embedding returns an overlay for go build that puts a folder into testdata/embedded.
func embedding(b *testing.B, assets string) (overlayFile string) {
	here, err := filepath.Abs("testdata/embedded/assets")
	sample.Must(b, err)
	replace := map[string]string{}
	for _, name := range filesIn(b, assets) {
		replace[filepath.Join(here, name)] = filepath.Join(assets, name)
	}
	overlay, _ := json.Marshal(struct{ Replace map[string]string }{replace})
	return filepath.Join(sample.Tree(b, sample.Files{"overlay": string(overlay)}), "overlay")
}

// A showing is what a game of testdata measured, in milliseconds.
type showing struct {
	At, Took float64 // since navigation, and since loading began
}

func show(tab *browser.Tab, page string, args ...string) showing {
	browser.Run(tab, chromedp.EmulateViewport(64, 64)) // the renderer is software
	tab.Go(page + "/index.html?" + url.Values{"arg": args}.Encode())
	// Await would ask so often that it took time from the game.
	browser.Eval[bool](tab, `new Promise((resolve) => setInterval(() => {
		if (globalThis.shown ?? globalThis.exitCode ?? document.querySelector("[data-state=failed]")) resolve(true)
	}, 250))`)
	return browser.Eval[showing](tab, "shown")
}

// BenchmarkLargeImages finds the longest task on the main thread, whole frames
// included, while six PNGs of 2048x2048 download, decode and reach the screen.
// The target is 50 ms. The peer decodes embedded files with image/png.
func BenchmarkLargeImages(b *testing.B) {
	files, args := sample.Files{}, []string{"30"} // ticks, for the engine to warm up
	for i := range 6 {
		name := fmt.Sprintf("%d.png", i)
		files[name], args = largePNG(uint64(i)), append(args, name)
	}
	source := sample.Tree(b, files)
	host, f := newCDN(b, source), figures{}
	sample.Must(b, buildPage(host.root, "build", "./testdata/streamed"))
	sample.Must(b, buildPage(filepath.Join(host.root, "embedded"), "build", "-overlay", embedding(b, source), "./testdata/embedded"))
	chromium := browser.Start(b, browser.Options{AnyCertificate: true, WebGL: true})
	for b.Loop() {
		for range *rounds {
			for game, folder := range map[string]string{"satchel": "", "embedded": "/embedded"} {
				tab := chromium.NewTab(b)
				worst := traceTasks(b, tab, func() { f.add(game+"-load-ms", show(tab, host.newLink(b)+folder, args...).Took) })
				f.add(game+"-longest-ms", worst.wall)
				f.add(game+"-longest-cpu-ms", worst.cpu)
				tab.Close()
			}
		}
	}
	f.report(b, "satchel-longest-ms", "embedded-longest-ms")
	b.ReportMetric(slices.Max(f["satchel-longest-ms"]), "satchel-worst-ms")
}

// largePNG returns a gradient with some noise, and with alpha that varies.
func largePNG(seed uint64) string {
	const side = 2048
	img, dice := image.NewNRGBA(image.Rect(0, 0, side, side)), rand.New(rand.NewPCG(seed, 0))
	for i := range side * side {
		x, y := i%side, i/side
		copy(img.Pix[4*i:], []byte{byte(x / 8), byte(y/8 + dice.IntN(4)), byte((x + y) / 16), byte(255 - x/16)})
	}
	var out bytes.Buffer
	_ = (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(&out, img) // a buffer never fails
	return out.String()
}
