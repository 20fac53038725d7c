//go:build !js

package webtest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/pipeline/web"
	"github.com/satchel/satchel/internal/testing/browser"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/loader/loadertest"
)

// A portal is a host like itch.io: one origin for all games, and a new folder for each upload.
type portal struct {
	*loadertest.Origin
	root    string
	uploads int
}

func newPortal(t *testing.T) *portal {
	root := t.TempDir()
	return &portal{Origin: hostOf(t, root), root: root}
}

// upload returns the folder's path.
func (p *portal) upload(t *testing.T, site string) string {
	p.uploads++
	folder := fmt.Sprintf("html/%d/", p.uploads)
	sample.Must(t, os.CopyFS(filepath.Join(p.root, folder), os.DirFS(site)))
	p.ClearLog()
	return folder
}

func (p *portal) sent(part string) (bytes int64) {
	for _, r := range p.Requests(loadertest.AnyPath) {
		if strings.Contains(r.Path, part) {
			bytes += r.BodyBytes
		}
	}
	return bytes
}

// run has the reader do as a query says, and returns the tab once it has ended.
func (p *portal) run(t *testing.T, b *browser.Browser, folder, query, line string) *browser.Tab {
	t.Helper()
	tab := visitPage(t, b, p.URL(folder+"index.html")+newsQuery+query)
	tab.AwaitConsole(line)
	tab.AwaitConsole("all is stored")
	return tab
}

func TestAGameOutlastsItsFolder(t *testing.T) {
	inOneChromium(t, browser.Options{}, []browserTest{
		{"EachUploadHasWhatTheLastOneStored", uploads},
		{"TwoGamesWithOneCacheNameStayApart", twoGames},
		{"AGameThatIsRenamedKeepsItsStorage", renamed},
		{"WhatWasFiledByFolderIsCarriedOver", filedByFolder},
		{"TheLastUploadStartsIfTheNewOneCannotBeHad", lastUpload},
	})
}

// The quota has room for what three editions keep.
const (
	keeping = "&keep&quota=700000"
	isKept  = "everything was kept: true"
	notKept = "everything was kept: false"
)

func uploads(t *testing.T, b *browser.Browser) {
	p := newPortal(t)
	for i, n := range []int{0, 0, 1, 2, 3, 4} {
		e, line := editionOf(t, n), isKept
		if i == 0 {
			line = notKept
		}
		tab := p.run(t, b, p.upload(t, e.dir), keeping, line)
		e.runsIn(tab)
		tab.Await(isSavedAlone)
		tab.Await(`navigator.serviceWorker.getRegistrations().then((all) => all.length === 1)`)
		tab.Close()
		if i > 0 && p.sent(".wasm.") > 0 || i == 1 && p.sent("/objects/") > 0 {
			t.Errorf("upload %d cost %d bytes of pieces and %d of objects", i, p.sent(".wasm."), p.sent("/objects/"))
		}
	}
	p.Down()
	p.run(t, b, fmt.Sprintf("html/%d/", p.uploads), "&single=level", "level is "+sum(editionOf(t, 4).level))
}

// otherGame has the reader's code and the first edition's content, under another title.
func otherGame(t *testing.T) string {
	out := t.TempDir()
	content := contentOf(t, t.TempDir(), sample.Files{"news": "news 0", "level": editionOf(t, 0).level})
	_, err := web.Build(t.Context(), web.Options{Package: "testdata/reader", Out: out, Title: "Another", Content: content})
	sample.Must(t, err)
	return out
}

func twoGames(t *testing.T, b *browser.Browser) {
	p, e := newPortal(t), editionOf(t, 0)
	ours := p.upload(t, e.dir)
	p.run(t, b, ours, keeping, notKept).Await(isSavedAlone)
	tab := p.run(t, b, p.upload(t, otherGame(t)), "&clear", notKept)
	tab.Await(savedForOffline)
	if n := browser.Eval[int](tab, `indexedDB.databases().then((all) => all.length)`); n != 2 {
		t.Errorf("the origin has %d databases", n)
	}
	p.Down()
	e.runsIn(p.run(t, b, ours, "", isKept))
}

func renamed(t *testing.T, b *browser.Browser) {
	p, site := newPortal(t), otherGame(t)
	folder := p.upload(t, editionOf(t, 0).dir)
	p.run(t, b, folder, keeping, notKept).Await(isSavedAlone)
	sample.Write(t, filepath.Join(p.root, folder), sample.Read(t, site))
	p.run(t, b, folder, "", isKept).Await(isSavedAlone)
	p.run(t, b, p.upload(t, site), "", isKept)
}

// A game in a page that gives it no home files its records by its folder, in the cache that the
// origin shares. The pages of commit ad7056a gave none, and saved themselves as this test does.
func filedByFolder(t *testing.T, b *browser.Browser) {
	const savedPage = `<title>reader</title><script>((settings) => {
})({"build":"0123456789abcdef","program":"game-0123456789abcdef.wasm","early":{"game":"github.com/satchel/satchel/internal/testing/webtest/testdata/reader"}});
</script>`
	p := newPortal(t)
	for n, query := range []string{keeping, ""} { // the second upload has lost the list
		tab := b.NewTab(t)
		tab.OnEveryPage(`Object.defineProperty(globalThis, "satchelPage", { set() {} }); var storage = caches;
			Object.defineProperty(globalThis, "caches", { value: undefined });
			Storage.prototype.setItem = () => {};`)
		folder := p.URL(p.upload(t, editionOf(t, n).dir))
		tab.Go(folder + "index.html" + newsQuery + query + "&single=level")
		tab.AwaitConsole(notKept)
		tab.AwaitConsole("all is stored")
		tab.Await(fmt.Sprintf(`storage.open(%[1]q + " 0123456789abcdef").then((c) => c.put(%[1]q, new Response(%q))).then(() => true)`, folder, savedPage))
		tab.Close()
	}
	p.run(t, b, p.upload(t, otherGame(t)), "", notKept).Await(savedForOffline)

	for range 2 {
		tab := p.run(t, b, p.upload(t, editionOf(t, 1).dir), keeping, isKept)
		tab.AwaitConsole("bytes kept: 200006") // the first upload's level is not among them
		tab.Await(savedForOffline)
		tab.Await(`caches.keys().then((names) => !names.some((name) => name.endsWith("0123456789abcdef")))`)
		if sent := p.sent("/objects/"); sent > 0 {
			t.Errorf("%d bytes of objects were sent again", sent)
		}
		tab.Close()
	}
}

func lastUpload(t *testing.T, b *browser.Browser) {
	p, old, now := newPortal(t), editionOf(t, 0), editionOf(t, 1)
	old.play(t, b, p.URL(p.upload(t, old.dir)+"index.html"))
	folder := p.upload(t, now.dir)
	p.Always(folder+patchPath(old, now), loadertest.Silence())
	old.runsIn(visitPage(t, b, p.URL(folder+"index.html")+newsQuery))
}
