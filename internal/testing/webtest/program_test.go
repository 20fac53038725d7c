//go:build !js

package webtest

import (
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/satchel/satchel/internal/pipeline/build"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/pipeline/web"
	"github.com/satchel/satchel/internal/testing/browser"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/loader/loadertest"
)

// An edition is a site of testdata/reader. Its program and its concept "news" have its number.
type edition struct {
	*web.Result
	number int
	dir    string
	level  string // too large for a pack
}

var editions struct {
	sync.Mutex
	built []edition
}

// editionOf builds each edition once, into an empty folder, as an update of the one before.
func editionOf(t *testing.T, number int) edition {
	t.Helper()
	editions.Lock()
	defer editions.Unlock()
	for n := len(editions.built); n <= number; n++ {
		e := edition{number: n, dir: filepath.Join(scratch, fmt.Sprint("edition", n)), level: sample.Noise(n, 200_000)}
		o := web.Options{
			Package: "testdata/reader", Out: e.dir, LinkerFlags: "-X main.version=" + fmt.Sprint(n) + strings.Repeat(".", 40*n),
			Content: contentOf(t, filepath.Join(scratch, "editions"), sample.Files{"news": fmt.Sprint("news ", n), "level": e.level}),
		}
		if n > 0 {
			o.Base = editions.built[n-1].dir
		}
		var err error
		e.Result, err = web.Build(t.Context(), o)
		sample.Must(t, err)
		editions.built = append(editions.built, e)
	}
	return editions.built[number]
}

func contentOf(t *testing.T, release string, files sample.Files) *web.Content {
	t.Helper()
	_, err := build.Run(t.Context(), build.Options{Source: sample.Tree(t, files), Out: release, Rehash: true})
	sample.Must(t, err)
	return &web.Content{Files: destination.NewFolder(release), Channel: "live"}
}

// hostOf serves a site at a new origin, and lets nothing into the browser's HTTP cache.
func hostOf(t testing.TB, dir string) *loadertest.Origin {
	host := loadertest.NewOrigin()
	t.Cleanup(host.Close)
	host.ServeFS(os.DirFS(dir))
	host.Always(loadertest.AnyPath, noStore)
	return host
}

var noStore = loadertest.Header("Cache-Control", "no-store")

// newsQuery has the reader log its news.
const newsQuery = "?single=news"

func (e edition) runsIn(tab interface{ AwaitConsole(string) }) {
	tab.AwaitConsole(fmt.Sprint("version ", e.number))
	tab.AwaitConsole("news is " + sum(fmt.Sprint("news ", e.number)))
}

// isSavedAlone is true once the page has saved one build and one program, and no more.
const isSavedAlone = `navigator.serviceWorker.ready.then(async (worker) => {
	const names = await caches.keys();
	return worker.active.state === "activated" && names.length === 2 && names.some((name) => document.scripts[0].text.includes('"build":"' + name.split(" ")[1]));
})`

// play visits a page that has the edition, and closes it once it is saved.
func (e edition) play(t *testing.T, b *browser.Browser, page string) {
	t.Helper()
	tab := visitPage(t, b, page+newsQuery)
	e.runsIn(tab)
	tab.Await(isSavedAlone)
	tab.Close()
}

// returning returns a host that has one edition, and whose player has saved another.
func returning(t *testing.T, b *browser.Browser, saved, now edition) *loadertest.Origin {
	t.Helper()
	host := hostOf(t, saved.dir)
	saved.play(t, b, host.URL("index.html"))
	host.ServeFS(os.DirFS(now.dir))
	host.ClearLog()
	return host
}

func (e edition) piecesSent(host *loadertest.Origin) (bytes int64) {
	for _, piece := range e.Pieces {
		bytes += host.BodyBytes(piece)
	}
	return bytes
}

func patchPath(from, to edition) string {
	return strings.TrimSuffix(to.Program, ".wasm") + ".from-" + strings.TrimSuffix(from.Program, ".wasm") + ".gz"
}

func TestTheProgramTravelsLikeContent(t *testing.T) {
	inOneChromium(t, browser.Options{}, []browserTest{
		{"ItIsCompressedAndResumesOnAnyHost", anyHost},
		{"ItCompilesWhileItArrivesAndAReloadKeepsItsPieces", compilesEarly},
		{"APlayerOfTheLastThreeBuildsGetsAPatch", patches},
		{"ABadPatchOrABadSavedProgramNeverRuns", badPatch},
		{"ItWaitsForTheContentThatItWasBuiltWith", waitsForItsContent},
		{"AHeadThatIsUploadedLateIsStillWaitedFor", lateHead},
		{"TheSavedBuildStartsIfTheNewOneCannotBeHad", fallsBack},
		{"AMaintenancePageDoesNotReplaceTheGame", maintenance},
		{"ItStartsOverPlainHTTP", plainHTTP},
		{"ItIsFoundWithNoSlashAfterTheFolder", noSlash},
	})
}

func anyHost(t *testing.T, b *browser.Browser) {
	const drop = 150_000 // less than a piece
	e := editionOf(t, 0)
	if e.Download > e.ProgramSize/3 {
		t.Errorf("the download is %d bytes of %d", e.Download, e.ProgramSize)
	}
	unpacks := loadertest.Header("Content-Encoding", "gzip")
	for name, c := range map[string]struct {
		first, always loadertest.Fault
		most          int64
	}{
		"plain":             {most: e.Download},
		"drops often":       {loadertest.Cut(drop), loadertest.Cut(drop), math.MaxInt64}, // only a page that resumes ever starts
		"has no ranges":     {loadertest.Cut(drop), loadertest.IgnoreRange(), e.Download + int64(len(e.Pieces))*drop},
		"has it unpacked":   {loadertest.Combine(unpacks, loadertest.Cut(drop)), unpacks, e.Download + int64(len(e.Pieces))*drop},
		"compresses again":  {loadertest.Gzip(), loadertest.Gzip(), e.Download * 101 / 100},
		"damages each once": {first: loadertest.Flip(1000), most: 2 * e.Download},
	} {
		host := hostOf(t, e.dir)
		for _, piece := range e.Pieces {
			host.Always(piece, c.always)
			host.Script(piece, c.first)
		}
		e.play(t, b, host.URL("index.html"))
		if sent := e.piecesSent(host); sent > c.most {
			t.Errorf("a host that %s sent %d bytes for %d", name, sent, e.Download)
		}
	}
}

func compilesEarly(t *testing.T, b *browser.Browser) {
	e := editionOf(t, 0)
	host, last := hostOf(t, e.dir), len(e.Pieces)-1
	gate, tab := host.Hold(e.Pieces[last], -1), b.NewTab(t)
	tab.OnEveryPage(`var compiled = 0;
		const compile = WebAssembly.compileStreaming;
		WebAssembly.compileStreaming = (r) => compile(new Response(r.body.pipeThrough(new TransformStream({ transform: (piece, next) => (compiled++, next.enqueue(piece)) })), r));`)
	tab.Go(host.URL("index.html") + newsQuery)
	<-gate.Reached()
	tab.Await(fmt.Sprintf(`compiled === %d && caches.keys().then(([name]) => caches.open(name)).then((c) => c.keys()).then((saved) => saved.length === compiled)`, last))
	tab.Close()
	gate.Release()
	e.play(t, b, host.URL("index.html"))
	if n := len(host.Requests(e.Pieces[0])); n != 1 {
		t.Errorf("the first piece was downloaded %d times", n)
	}
}

func patches(t *testing.T, b *browser.Browser) {
	now := editionOf(t, 4)
	for n := range 4 {
		host := returning(t, b, editionOf(t, n), now)
		now.play(t, b, host.URL("index.html"))
		all, pieces := host.BodyBytes(loadertest.AnyPath), now.piecesSent(host)
		t.Logf("after edition %d: %d bytes", n, all)
		if n == 0 && pieces != now.Download || n > 0 && (pieces > 0 || all > 60_000) {
			t.Errorf("a player of edition %d got %d bytes, of which the program's pieces are %d", n, all, pieces)
		}
		host.Down()
		now.play(t, b, host.URL("index.html"))
	}
}

func badPatch(t *testing.T, b *browser.Browser) {
	old, now := editionOf(t, 2), editionOf(t, 4)
	path := patchPath(old, now)
	for name, spoil := range map[string]func(*loadertest.Origin){
		"missing": func(host *loadertest.Origin) { host.Always(path, loadertest.Status(404)) },
		"damaged": func(host *loadertest.Origin) { host.Always(path, loadertest.Flip(100)) },
		"another's": func(host *loadertest.Origin) {
			host.Put(path, []byte(sample.Read(t, now.dir)[patchPath(editionOf(t, 3), now)]))
		},
		"for a damaged program": func(host *loadertest.Origin) {
			tab := visitPage(t, b, host.URL("sw.js"))
			tab.Await(`caches.keys().then((names) => caches.open(names.find((name) => name.includes(".wasm")))).then((c) => c.put("/1", new Response("x"))).then(() => true)`)
			tab.Close()
		},
	} {
		host := returning(t, b, old, now)
		spoil(host)
		now.play(t, b, host.URL("index.html"))
		if len(host.Requests(path)) == 0 || now.piecesSent(host) == 0 {
			t.Errorf("with a patch that is %s, the page must try it and then get pieces", name)
		}
	}
}

func waitsForItsContent(t *testing.T, b *browser.Browser) {
	now := editionOf(t, 1)
	host := returning(t, b, editionOf(t, 0), now)
	head := loadertest.NewGate(-1)
	host.Always("content/live.json", head.Fault())
	tab := visitPage(t, b, host.URL("index.html")+newsQuery)
	tab.AwaitConsole("version 1")
	tab.Await(`!document.getElementById("satchel-loading") || document.body.innerText.includes("Starting") && new Promise((r) => setTimeout(r, 300, true))`)
	head.Release()
	now.runsIn(tab)
}

func lateHead(t *testing.T, b *browser.Browser) {
	old, now := editionOf(t, 0), editionOf(t, 1)
	host := returning(t, b, old, now)
	host.Put("content/live.json", []byte(sample.Read(t, old.dir)["content/live.json"]))
	tab := visitPage(t, b, host.URL("index.html")+newsQuery+"&refresh")
	tab.AwaitConsole("all is stored")
	tab.Await(isSavedAlone)
	tab.Close()
	host.Put("content/live.json", []byte(sample.Read(t, now.dir)["content/live.json"]))
	now.runsIn(visitPage(t, b, host.URL("index.html")+newsQuery))
}

func fallsBack(t *testing.T, b *browser.Browser) {
	old, now := editionOf(t, 0), editionOf(t, 1)
	host := returning(t, b, old, now)
	for _, path := range append(slices.Clone(now.Pieces[1:]), patchPath(old, now)) {
		host.Always(path, loadertest.Status(503))
	}
	host.Always("content/live.json", loadertest.Silence())
	tab := visitPage(t, b, host.URL("index.html")+newsQuery)
	old.runsIn(tab)
	if index := browser.Eval[string](tab, "satchelPage.index"); !strings.Contains(sample.Read(t, old.dir)["content/live.json"], index) {
		t.Errorf("the saved program waits for index %s, which is not its own", index)
	}
	tab.Close()

	host.Heal()
	host.Always(patchPath(old, now), loadertest.Status(404))
	now.play(t, b, host.URL("index.html"))
	if n := len(host.Requests(now.Pieces[0])); n != 1 {
		t.Errorf("the piece that had arrived was downloaded %d times", n)
	}
}

func maintenance(t *testing.T, b *browser.Browser) {
	e := editionOf(t, 0)
	host := returning(t, b, e, e)
	host.Put("closed.html", []byte("<h1>Back soon</h1>"))
	for _, fault := range []loadertest.Fault{loadertest.HTML(), loadertest.Status(503), loadertest.Redirect("closed.html")} {
		host.Always("index.html", fault)
		e.play(t, b, host.URL("index.html"))
	}

	elsewhere := hostOf(t, editionOf(t, 1).dir)
	host.Always("index.html", loadertest.Redirect(elsewhere.URL("index.html")+newsQuery))
	editionOf(t, 1).runsIn(visitPage(t, b, host.URL("index.html")))
}

func plainHTTP(t *testing.T, b *browser.Browser) {
	e, tab := editionOf(t, 0), b.NewTab(t)
	host := hostOf(t, e.dir)
	host.Script(e.Pieces[0], loadertest.Flip(1000))
	tab.OnEveryPage("delete Crypto.prototype.subtle; delete Navigator.prototype.serviceWorker; delete globalThis.caches")
	tab.Go(host.URL("index.html") + newsQuery)
	e.runsIn(tab)
}

func noSlash(t *testing.T, b *browser.Browser) {
	e := editionOf(t, 0)
	for _, base := range []string{`<base href="/game/">`, ""} {
		mux, page := http.NewServeMux(), strings.Replace(sample.Read(t, e.dir)["index.html"], "<head>", "<head>"+base, 1)
		mux.Handle("/game/", http.StripPrefix("/game", http.FileServer(http.Dir(e.dir))))
		mux.HandleFunc("/game", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, page) })
		host := httptest.NewServer(mux)
		t.Cleanup(host.Close)
		e.runsIn(visitPage(t, b, host.URL+"/game"+newsQuery))
	}
}
