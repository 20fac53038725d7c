//go:build !js

package webtest

import (
	"crypto/ed25519"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/build"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/pipeline/web"
	"github.com/satchel/satchel/internal/testing/browser"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/loader/loadertest"
)

// gamePath is where hosts have the game, so that every test runs under a sub-path.
const gamePath = "games/reader/"

// A webGame is testdata/reader as satchel web builds it, with signed content.
type webGame struct {
	root, source, release string
	key                   ed25519.PrivateKey
	program               []string          // the paths of its pieces on a host
	core                  map[string]string // what a German player of low quality gets
}

func newWebGame(t *testing.T) *webGame {
	g := &webGame{root: t.TempDir(), release: t.TempDir(), key: ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))}
	g.core = map[string]string{
		"menu/a": sample.Noise(1, 9000), "menu/b": sample.Text(2, 40_000), "menu/d": sample.Noise(3, 9000),
		"menu/big": sample.Noise(4, 3<<20), "menu/long": sample.Text(5, 2<<20), "ui/a": sample.Noise(6, 900), "ui/b": sample.Noise(7, 900),
	}
	g.source = sample.Tree(t, g.core)
	sample.Write(t, g.source, sample.Files{
		"satchel.toml": `languages = ["en", "de"]
			core = ["menu/**", "ui/**", "title", "sky"]
			[[asset]]
			files = "{language}/title"
			[[asset]]
			files = "{quality}/sky"`,
		"en/title": "Title", "de/title": "Titel", "low/sky": "plain", "high/sky": "cloudy",
		"other/level": sample.Noise(8, 100_000),
	})
	g.core["title"], g.core["sky"] = "Titel", "plain"
	g.build(t, "")
	return g
}

// build builds the content, and then the game with a page.
func (g *webGame) build(t *testing.T, page string) {
	t.Helper()
	_, err := build.Run(t.Context(), build.Options{Source: g.source, Out: g.release, Key: g.key, Rehash: true})
	sample.Must(t, err)
	r, err := web.Build(t.Context(), web.Options{
		Package: "testdata/reader", Out: filepath.Join(g.root, gamePath), Title: "Reader <b>", Page: page,
		Content: &web.Content{Files: destination.NewFolder(g.release), Channel: "live"},
	})
	sample.Must(t, err)
	g.program = nil
	for _, piece := range r.Pieces {
		g.program = append(g.program, gamePath+piece)
	}
}

func (g *webGame) url(host *loadertest.Origin) string {
	query := url.Values{"key": {release.FormatPublicKey(g.key.Public().(ed25519.PublicKey))}}
	for _, concept := range slices.Sorted(maps.Keys(g.core)) {
		how := "together"
		if strings.HasPrefix(concept, "ui/") {
			how = "single"
		}
		query.Add(how, concept)
	}
	return host.URL(gamePath+"index.html") + "?" + query.Encode()
}

// visitPage visits a page on a device of low quality. The page's variable fetched lists what
// its scripts have asked of the browser.
func visitPage(t testing.TB, b *browser.Browser, page string) *browser.Tab {
	tab := b.NewTab(t)
	tab.OnEveryPage(`Object.defineProperty(Navigator.prototype, "hardwareConcurrency", { value: 1 });
		var fetched = [];
		const browserFetch = fetch;
		fetch = (url, options) => (fetched.push(url), browserFetch(url, options));`)
	tab.Go(page)
	return tab
}

func (g *webGame) readsItsCore(tab *browser.Tab) {
	for concept, content := range g.core {
		tab.AwaitConsole(concept + " is " + sum(content))
	}
	tab.AwaitConsole("all is stored")
}

func contentRequests(host *loadertest.Origin) (paths []string, bytes int64) {
	for _, r := range host.Requests(loadertest.AnyPath) {
		if strings.Contains(r.Path, "/content/") {
			paths, bytes = append(paths, r.Path+" "+r.Range), bytes+r.BodyBytes
		}
	}
	return paths, bytes
}

const savedForOffline = "navigator.serviceWorker.ready.then((r) => r.active.state === 'activated')"

func TestThePageOfSatchelWeb(t *testing.T) {
	browser.Require(t)
	g := newWebGame(t)
	inOneChromium(t, browser.Options{Language: "de-AT"}, []browserTest{
		{"LeavesNoRoundTripForTheFirstScreen", g.leavesNoRoundTrip},
		{"DoesNotRepeatBadEarlyBytes", g.badEarlyBytes},
		{"ShowsProgressAndRetriesALostDownload", g.retries},
		{"DropsItsSilentRequestsWhenItRetries", g.silentEarlyRequests},
		{"GivesUpAnUnansweredRequestOnceTheGameRuns", g.unansweredHead},
		{"ReloadsWhenItsProgramWasReplaced", g.stalePage},
		{"SaysWhenTheGameStops", g.stops},
		{"RunsInAnotherSitesFrame", g.inFrame},
		{"UpdatesByTheChangeAndStartsOffline", g.updates}, // this and the next rebuild the game
		{"ReachesAPlayerOnASlowLinkWithAnUpdate", g.slowUpdate},
	})
}

func (g *webGame) leavesNoRoundTrip(t *testing.T, b *browser.Browser) {
	const fetchedContent = `fetched.filter((url) => url.includes("/content/"))`
	folder := destination.NewFolder(g.release)
	head, err := destination.ReadHead(t.Context(), folder, "live")
	sample.Must(t, err)
	x, err := destination.ReadIndex(t.Context(), folder, head.Indexes[0].Object)
	sample.Must(t, err)
	var coreBytes int64
	for _, c := range x.Concepts {
		if c.Core {
			coreBytes += c.Variants[0].StoredSize()
		}
	}
	for name, fault := range map[string]loadertest.Fault{"ranges": {}, "no ranges": loadertest.IgnoreRange()} {
		host := hostOf(t, g.root)
		host.Always(loadertest.AnyPath, fault)
		gate := host.Hold(g.program[len(g.program)-1], 1000)
		tab := visitPage(t, b, g.url(host))
		for _, last := range []string{head.Indexes[0].SHA256.String(), sum(g.core["menu/big"])} {
			tab.Await(fmt.Sprintf("fetched.some((url) => url.includes(%q))", last))
		}
		early := browser.Eval[[]string](tab, fetchedContent)
		if first := browser.Eval[string](tab, "fetched[0]"); !strings.HasSuffix(first, g.program[0]) {
			t.Errorf("the program waits for a connection behind %s", first)
		}
		gate.Release()
		g.readsItsCore(tab)
		if all := browser.Eval[[]string](tab, fetchedContent); len(all) != len(early) {
			t.Errorf("with %s, the game asked for %q after the page had asked for %q", name, all[len(early):], early)
		}
		if _, bytes := contentRequests(host); name == "ranges" && bytes > coreBytes+5000 {
			t.Errorf("%d bytes of content were sent, of which the core assets are %d", bytes, coreBytes)
		}
	}
}

func (g *webGame) badEarlyBytes(t *testing.T, b *browser.Browser) {
	for _, fault := range []loadertest.Fault{loadertest.Flip(20), loadertest.Cut(3), loadertest.Status(503)} {
		host := hostOf(t, g.root)
		for name := range sample.Read(t, g.root) {
			if strings.Contains(name, "/packs/") || strings.Contains(name, sum(g.core["menu/big"])) {
				host.Script(name, fault)
			}
		}
		g.readsItsCore(visitPage(t, b, g.url(host)))
	}
}

func (g *webGame) retries(t *testing.T, b *browser.Browser) {
	const status = `document.getElementById("satchel-status").textContent`
	info, err := os.Stat(filepath.Join(g.root, g.program[0]))
	sample.Must(t, err)
	host := hostOf(t, g.root)
	host.Hold(g.program[0], info.Size()/2+1)
	for _, piece := range g.program[3:] {
		host.Hold(piece, -1)
	}
	tab := visitPage(t, b, g.url(host))
	share := 2.5 / float64(len(g.program)) // two pieces have come beside the first
	tab.Await(fmt.Sprintf(`%s === "Loading… %d%%" && Math.abs(document.getElementById("satchel-progress").value - %f) < 0.001`, status, int(100*share), share))
	tab.Await(`document.title === "Reader <b>" && document.querySelector("strong").textContent === document.title`)
	saveScreenshot(t, "loading", tab.Screenshot())
	host.Down()
	tab.Await(status + ` === "The connection was lost. Trying again…"`)

	host.Always(g.program[0], loadertest.HTML()) // as from a captive portal
	host.Up()
	tab.Await(`dispatchEvent(new Event("online")), ` + status + `.includes("something other than the game")`)
	host.Heal()
	tab.Await(`dispatchEvent(new Event("online")), !document.getElementById("satchel-loading")`)
	g.readsItsCore(tab)
}

func (g *webGame) silentEarlyRequests(t *testing.T, b *browser.Browser) {
	host, program, asset := hostOf(t, g.root), loadertest.NewGate(-1), loadertest.NewGate(100)
	last := g.program[len(g.program)-1]
	host.Script(last, loadertest.Combine(program.Fault(), loadertest.Status(503)))
	host.Script(gamePath+"content/"+release.Object{SHA256: release.Sum([]byte(g.core["menu/big"]))}.File().Path, asset.Fault())
	tab := visitPage(t, b, g.url(host))
	<-asset.Reached()
	retry := host.Hold(last, 100) // so only the page can give the request up, and not the loader
	program.Release()
	select {
	case <-asset.Abandoned():
	case <-time.After(time.Minute):
		t.Fatal("the page still waits for its first request")
	}
	retry.Release()
	g.readsItsCore(tab)
}

func (g *webGame) unansweredHead(t *testing.T, b *browser.Browser) {
	host := hostOf(t, g.root)
	host.Script(gamePath+"content/live.json", loadertest.Silence())
	tab := b.NewTab(t)
	// The program is kept from running, so that only the page can give the request up.
	tab.OnEveryPage(`var givenUp = [];
		const browserFetch = fetch;
		fetch = (url, options) => (options?.signal?.addEventListener("abort", () => givenUp.push(url)), browserFetch(url, options));
		WebAssembly.instantiate = async () => ({});
		Object.defineProperty(globalThis, "Go", { get: () => class { run() { return new Promise(() => {}); } }, set() {} });`)
	tab.Go(g.url(host))
	tab.Await(`givenUp.some((url) => url.endsWith("live.json"))`)
}

func (g *webGame) stalePage(t *testing.T, b *browser.Browser) {
	const page, oldProgram = gamePath + "index.html", "game-0123456789abcdef.wasm"
	host := hostOf(t, g.root)
	host.Put(page, []byte(strings.ReplaceAll(sample.Read(t, g.root)[page], strings.TrimSuffix(filepath.Base(g.program[0]), ".0.gz"), oldProgram)))
	gate := loadertest.NewGate(-1)
	for i := range g.program {
		host.Always(fmt.Sprintf("%s%s.%d.gz", gamePath, oldProgram, i), gate.Fault())
	}
	tab := visitPage(t, b, g.url(host))
	host.Remove(page)
	gate.Release()
	g.readsItsCore(tab)
}

func (g *webGame) stops(t *testing.T, b *browser.Browser) {
	otherKey := release.FormatPublicKey(ed25519.NewKeyFromSeed([]byte(sample.Noise(1, ed25519.SeedSize))).Public().(ed25519.PublicKey))
	tab := visitPage(t, b, hostOf(t, g.root).URL(gamePath+"index.html")+"?refresh&key="+otherKey)
	tab.AwaitConsole("no trusted key")
	tab.Await(`document.body.innerText.includes("The game has stopped")`)
}

// Chromium keeps a frame of another site in another process, whose console a Tab does
// not hear. So these frames are of another origin on the same site.
func (g *webGame) inFrame(t *testing.T, b *browser.Browser) {
	host, portal := hostOf(t, g.root), hostOf(t, g.root)
	portal.Put("play.html", fmt.Appendf(nil, `<iframe src="%s" sandbox="allow-scripts allow-same-origin"></iframe>`, g.url(host)))
	g.readsItsCore(visitPage(t, b, portal.URL("play.html")))

	// With no origin of its own, the page has no storage of any kind.
	host.SetCORS(true)
	host.Always(gamePath+"index.html", loadertest.Header("Content-Security-Policy", "sandbox allow-scripts"))
	g.readsItsCore(visitPage(t, b, strings.Replace(g.url(host), "127.0.0.1", "localhost", 1)))
}

func (g *webGame) updates(t *testing.T, b *browser.Browser) {
	host := hostOf(t, g.root)
	tab := visitPage(t, b, g.url(host))
	g.readsItsCore(tab)
	tab.Await(savedForOffline)
	if n := len(host.Requests(g.program[0])); n != 1 {
		t.Errorf("the program was downloaded %d times", n)
	}
	tab.Close()

	g.core["menu/long"] += "one more line"
	sample.Write(t, g.source, sample.Files{"menu/long": g.core["menu/long"]})
	g.build(t, sample.Tree(t, sample.Files{
		"index.html":              `<link rel="stylesheet" href="my%20style/ä's (1)[b].css"><p id="satchel-status"></p><h1>Bücher</h1><iframe src="help/"></iframe>`,
		"help/index.html":         "Help",
		"my style/ä's (1)[b].css": "h1 { width: 123px }",
		"_headers":                "for the host alone",
	}))
	host.Always(gamePath+"_headers", loadertest.Status(404))
	host.Script(gamePath+"help/index.html", loadertest.Redirect("index.html?moved"))
	host.Always(gamePath+"index.html", loadertest.Combine(loadertest.Header("Cache-Control", "no-store"), loadertest.Header("Content-Type", "text/html")))
	host.ClearLog()
	tab = visitPage(t, b, g.url(host))
	g.readsItsCore(tab)
	if paths, bytes := contentRequests(host); len(paths) != 3 || bytes > 4000 || len(host.Requests(g.program[0])) > 0 {
		t.Errorf("want only the head, the index and a patch; got %d bytes of %q, and %d requests for the program", bytes, paths, len(host.Requests(g.program[0])))
	}
	tab.Await(`caches.keys().then((names) => names.length === 2 && caches.match("./")).then((page) => page && page.text()).then((html) => html && html.includes("<h1>"))`)
	tab.Close()

	host.Down()
	tab = visitPage(t, b, strings.Replace(g.url(host), "index.html", "", 1))
	g.readsItsCore(tab)
	if got := browser.Eval[string](tab, `(h => h.textContent + h.offsetWidth)(document.querySelector("h1"))`); got != "Bücher123" {
		t.Errorf("offline, the page's heading and its width are %q", got)
	}
	tab.Await(`frames[0].document.body?.textContent === "Help"`)
}

func (g *webGame) slowUpdate(t *testing.T, b *browser.Browser) {
	pageWith := func(build string) string {
		return sample.Tree(t, sample.Files{"index.html": "<h1>" + build + `</h1><script src="a.js"></script>`, "a.js": fmt.Sprintf("var script = %q", build)})
	}
	const heading = `document.querySelector("h1").textContent + " " + script`
	g.build(t, pageWith("old"))
	host := hostOf(t, g.root)
	tab := visitPage(t, b, g.url(host))
	tab.Await(savedForOffline)
	tab.Close()

	g.build(t, pageWith("new"))
	gate := host.Hold(gamePath+"index.html", -1)
	tab = visitPage(t, b, g.url(host))
	tab.Await(heading + ` === "old old"`)
	gate.Release()
	tab.Await(`caches.match("./?outdated")`)
	tab.Close()

	host.Always(gamePath+"index.html", loadertest.Delay(3*time.Second))
	tab = visitPage(t, b, g.url(host))
	tab.Await(heading + ` === "new new" && caches.match("./?outdated").then((mark) => !mark)`)
}
