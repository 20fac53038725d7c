//go:build !js

package webtest

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/testing/browser"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/loader/loadertest"
)

var record = flag.Bool("record", false, "make the golden database, if there is none")

const (
	// goldenDatabase is every row that commit 3de713d left in IndexedDB, for a German
	// player who kept all of goldenRelease.
	goldenDatabase = "../policy/testdata/format1/browser.json"
	goldenRelease  = "../policy/testdata/format1/release"
	// A cache files its indexes under their URL, so this one never changes.
	goldenHost = "http://127.0.0.1:1/"
)

func releasedDatabase(t *testing.T, b *browser.Browser) {
	origin := loadertest.NewOrigin()
	defer origin.Close()
	origin.SetCORS(true)
	origin.ServeFS(os.DirFS(goldenRelease))
	newTab := func() player {
		p := player{b.NewTab(t), t}
		p.OnEveryPage(fmt.Sprintf(`{ const real = fetch; fetch = (url, init) => real(url.replace(%q, %q), init) }`, goldenHost, origin.URL("")))
		return p
	}
	if _, err := os.Stat(goldenDatabase); *record && errors.Is(err, fs.ErrNotExist) {
		page, _ := servePage(t)
		p := newTab()
		p.load(page, goldenHost+"live.json")
		p.must(command{Do: "keep"})
		sample.Must(t, os.WriteFile(goldenDatabase, []byte(browser.Eval[string](p.Tab, `dump("satchel-cache/game").then(JSON.stringify)`)), 0o644))
	}
	rows, err := os.ReadFile(goldenDatabase)
	sample.Must(t, err)

	origin.Down()
	page, _ := servePage(t)
	p := newTab()
	p.Go(page + "?arg=game")
	browser.Eval[bool](p.Tab, fmt.Sprintf(`restore("satchel-cache/game", %s).then(() => true)`, rows))
	p.load(page, goldenHost+"live.json")
	var story strings.Builder
	for i := range 9000 {
		fmt.Fprintln(&story, "line", i)
	}
	p.reads(sample.Files{
		"menu/title": "title", "text/hello": "hallo", "level/map": "map", "level/tiles": "tiles",
		"level/story": story.String() + "edition 2",
	})
	if r := p.must(command{Do: "kept"}); r.Text != "true" || strings.Contains(r.Warning, "damage") {
		t.Errorf("everything is kept: %s; the log says %q", r.Text, r.Warning)
	}
}
