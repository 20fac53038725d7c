//go:build !js

package webtest

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/pipeline/build"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/pipeline/web"
	"github.com/satchel/satchel/internal/testing/browser"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/internal/testing/shaper"
	"github.com/satchel/satchel/internal/testing/testenv"
)

// firstScreen returns the first sprites of a folder that come to 500 kB.
func firstScreen(b *testing.B, dir string) (names []string) {
	var total int64
	for _, name := range filesIn(b, dir) {
		if info, err := os.Stat(filepath.Join(dir, name)); err == nil && strings.HasPrefix(name, "sprites/") && filepath.Ext(name) == ".png" {
			names, total = append(names, name), total+info.Size()
		}
		if total >= 500_000 {
			return names
		}
	}
	b.Fatalf("%s has only %d bytes of sprites", dir, total)
	return nil
}

// addSite runs satchel web into a folder of the host, and compresses the page as
// a host would. It returns the program's compressed size.
func (c cdn) addSite(b *testing.B, folder string, o web.Options) (gzipped float64) {
	o.Out = filepath.Join(c.root, folder)
	r, err := web.Build(b.Context(), o)
	sample.Must(b, err)
	page, err := os.ReadFile(filepath.Join(o.Out, "index.html"))
	sample.Must(b, err)
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(page) // a buffer never fails
	_ = w.Close()
	sample.Write(b, o.Out, sample.Files{"index.html.gz": packed.String()})
	return float64(r.Download)
}

// sentSince returns the bytes of the answers after the first n, and whether one was for an object.
func (c cdn) sentSince(b *testing.B, n int, digest string) (total int64, sent bool) {
	log, err := c.Log()
	sample.Must(b, err)
	for _, a := range log[n:] {
		total, sent = total+a.BodyBytes, sent || strings.Contains(a.Path, digest)
	}
	return total, sent
}

// BenchmarkFirstScreen times a first visit, over 20 Mbit/s and 50 ms, until 500 kB of the
// corpus's sprites are on the screen. The peer is the same game with the corpus in go:embed,
// and the target for the ratio is 0.28. Then one sprite changes, and it counts all that a
// returning player downloads.
func BenchmarkFirstScreen(b *testing.B) {
	corpus, source, release := filepath.Join(testenv.Corpus(b), "game"), b.TempDir(), b.TempDir()
	sample.Must(b, os.CopyFS(source, os.DirFS(corpus)))
	sprites := firstScreen(b, corpus)
	list, _ := json.Marshal(sprites)
	timing, err := os.ReadFile("testdata/page/timing.js")
	sample.Must(b, err)
	page := sample.Tree(b, sample.Files{"index.html": fmt.Sprintf(`<link rel="icon" href="data:,"><body><script>%s args = ["0", ...%s]</script>`, timing, list)})

	host, f := newCDN(b, ""), figures{}
	publish := func(changed sample.Files) (gzipped float64) {
		sample.Write(b, source, changed)
		_, err := build.Run(b.Context(), build.Options{Source: source, Out: release})
		sample.Must(b, err)
		return host.addSite(b, "satchel", web.Options{
			Package: "testdata/streamed", Page: page, Content: &web.Content{Files: destination.NewFolder(release), Channel: "live"},
		})
	}
	f.add("satchel-program-gzip-MB", publish(sample.Files{"satchel.toml": fmt.Sprintf("core = %s", list)})/1e6)
	flags := os.Getenv("GOFLAGS")
	b.Setenv("GOFLAGS", flags+" -overlay="+embedding(b, corpus))
	f.add("embedded-program-gzip-MB", host.addSite(b, "embedded", web.Options{Package: "testdata/embedded", Page: page})/1e6)
	b.Setenv("GOFLAGS", flags)

	link := shaper.Link{RTT: 50 * time.Millisecond, BitsPerSecond: 20e6}
	chromium := browser.Start(b, browser.Options{AnyCertificate: true, WebGL: true})
	visit := func(unit, url string) *browser.Tab {
		tab := chromium.NewTab(b)
		f.add(unit, show(tab, url).At)
		return tab
	}
	var site string
	for b.Loop() {
		for range *rounds {
			visit("embedded-ms", host.shaped(b, link)+"/embedded").Close()
			site = host.shaped(b, link) + "/satchel"
			tab := visit("satchel-ms", site)
			tab.Await(savedForOffline)
			tab.Close()
		}
	}

	changed := sample.PNG(16, 16)
	publish(sample.Files{sprites[0]: changed})
	before, err := host.Log()
	sample.Must(b, err)
	tab := visit("returning-ms", site)
	tab.Await(fmt.Sprintf(`performance.getEntriesByType("resource").some((r) => r.name.includes(%q))`, sum(changed)))
	tab.Await(`caches.keys().then((names) => names.length === 2)`)
	sent, hasChange := host.sentSince(b, len(before), sum(changed))
	if !hasChange {
		b.Fatal("the returning player did not get the change")
	}
	f.add("returning-kB", float64(sent)/1e3)
	f.add("sprites", float64(len(sprites)))
	f.report(b, "satchel-ms", "embedded-ms")
}
