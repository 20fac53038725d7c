//go:build !js

package webtest

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/storage"
	"github.com/chromedp/chromedp"

	"github.com/satchel/satchel/internal/testing/browser"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/loader/loadertest"
)

func TestInChromium(t *testing.T) {
	inOneChromium(t, browser.Options{Language: "de-AT"}, []browserTest{
		{"TheWebAssemblyTestsPass", webAssemblyTests},
		{"ImagesDecodeOnAPageThatMayHaveNoWorker", withoutWorker},
		{"AReleasedDatabaseOpensWhole", releasedDatabase},
		{"AReloadResumesADownload", reloadResumes},
		{"AnUpdateMovesOnlyWhatChanged", update},
		{"AFixReachesAGameThatCrashesAsItStarts", recallAfterCrash},
		{"ARejectedIndexStaysRejectedAfterAReload", rejectionLasts},
		{"AnotherOriginNeedsNoPreflight", noPreflight},
		{"AHostWithoutCORSGetsAdvice", corsAdvice},
		{"AFullQuotaIsErrDiskFullUntilThereIsRoom", fullQuota},
		{"WhatTheBrowserClearsIsAMiss", cleared},
		{"OpenAsksForPersistentStorage", asksToPersist},
		{"DeniedStorageFallsBackToMemory", denied},
		{"APageWithoutSecureAPIsStillCaches", insecure},
		{"TwoTabsDownloadAnObjectOnce", twoTabsDownloadOnce},
		{"ATabDoesNotWaitLongForOneThatHasStalled", twoTabsRace},
		{"TabsSeeEachOthersChanges", twoTabsShare},
		{"ALargeAssetIsReadInPieces", largeAsset},
		{"ThePageGivesTheLanguageThePlatformAndTheBase", profile},
		{"CallsForTheGameLoopNeverWaitForTheBrowser", gameLoop},
	})
}

func webAssemblyTests(t *testing.T, b *browser.Browser) {
	page, _ := servePage(t)
	passes(t, b, page, "PASS")
}

func withoutWorker(t *testing.T, b *browser.Browser) {
	const test = "TestTheBrowserDecodesImagesAsGoDoes"
	page, mux := servePage(t)
	mux.HandleFunc("/strict/", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "worker-src 'none'")
		r.URL.Path = strings.Replace(r.URL.Path, "strict", "play", 1)
		mux.ServeHTTP(w, r)
	})
	passes(t, b, page+"../strict/?arg=-no-worker&arg=-test.v&arg=-test.run="+test, "=== RUN   "+test)
}

// passes runs a page's WebAssembly tests, which must print that line.
func passes(t *testing.T, b *browser.Browser, page, line string) {
	tab := b.NewTab(t)
	tab.Go(page)
	tab.Await("exitCode !== undefined")
	if code := browser.Eval[int](tab, "exitCode"); code != 0 {
		t.Fatalf("exit code %d", code)
	}
	tab.AwaitConsole(line)
}

func TestARestartNeedsNoContentHost(t *testing.T) {
	s, options := newSite(t, someAssets()), browser.Options{Profile: browser.NewProfile(t)}
	b := browser.Start(t, options)
	p := s.visit(t, b)
	p.must(command{Do: "prefetch"})
	p.reads(s.files)
	if p.must(command{Do: "volatile"}).Text != "false" {
		t.Error("the cache is in memory")
	}
	const lastSize = 4321
	last := sample.Files{"later/last": sample.Noise(5, lastSize)}
	s.publish(t, sample.Files{"unread/film": sample.Noise(6, 8<<20), "later/last": last["later/last"]})
	p.must(command{Do: "refresh"})
	p.must(command{Do: "clear"}) // so that what follows is stored without a Sync
	p.reads(someAssets())
	p.reads(last) // writes are stored in order, so once this one is, all are
	p.Await(fmt.Sprintf(`hasPiece("satchel-cache/game", %d)`, lastSize))
	b.Close()

	s.Down()
	p = s.visit(t, browser.Start(t, options))
	p.reads(someAssets())
	p.fails(command{Do: "sum", Concept: "unread/film"}, "offline") // it is too large to be read ahead
}

func reloadResumes(t *testing.T, b *browser.Browser) {
	const tail = 12345 // past the last whole piece
	const held = 1<<20 + tail
	s := newSite(t, someAssets())
	path := s.pathOf(t, "level/big")
	s.Hold(path, held)
	p := s.visit(t, b)
	p.begin(command{Do: "sum", Concept: "level/big"})
	p.Await(fmt.Sprintf(`hasPiece("satchel-cache/game", %d)`, tail))

	p.load(s.page, s.URL("live.json"))
	p.reads(sample.Files{"level/big": s.files["level/big"]})
	if requests := s.Requests(path); len(requests) != 2 || !strings.HasPrefix(requests[1].Range, fmt.Sprintf("bytes=%d-", held)) {
		t.Errorf("requests: %+v", requests)
	}
}

func update(t *testing.T, b *browser.Browser) {
	s := newSite(t, someAssets())
	p := s.visit(t, b)
	p.must(command{Do: "prefetch"})

	s.ClearLog()
	p.load(s.page, s.URL("live.json"))
	p.must(command{Do: "refresh"})
	p.reads(s.files)
	if all, head := s.Requests(loadertest.AnyPath), s.Requests("live.json"); len(all) != len(head) {
		t.Errorf("a second visit asked for more than the head: %+v", all)
	}

	s.publish(t, sample.Files{"level/long": s.files["level/long"] + "one more line"})
	p.must(command{Do: "refresh"})
	p.reads(s.files)
	if n := s.BodyBytes(loadertest.AnyPath); n > 20_000 {
		t.Errorf("a small change moved %d bytes", n)
	}
}

func noPreflight(t *testing.T, b *browser.Browser) {
	s := newSite(t, someAssets())
	// The least that a host can do: allow the origin, and expose nothing.
	least := loadertest.Header("Access-Control-Expose-Headers", "")
	s.Always(loadertest.AnyPath, least)
	path := s.pathOf(t, "level/big")
	s.Script(path, loadertest.Combine(least, loadertest.Cut(2<<20)))
	p := s.visit(t, b)
	p.must(command{Do: "prefetch"})
	p.must(command{Do: "refresh"})
	p.reads(s.files)
	ranges := 0
	for _, r := range s.Requests(loadertest.AnyPath) {
		if r.Method == http.MethodOptions {
			t.Errorf("a preflight for %s", r.Path)
		}
		if r.Range != "" {
			ranges++
		}
	}
	if ranges == 0 {
		t.Error("no range was asked for")
	}
}

func corsAdvice(t *testing.T, b *browser.Browser) {
	s := newSite(t, sample.Files{"a": "a"})
	s.SetCORS(false)
	r := s.visit(t, b).try(command{Do: "sum", Concept: "a"})
	if want := "Access-Control-Allow-Origin: " + s.origin(); !strings.Contains(r.Err, want) || len(r.Is) > 0 {
		t.Errorf("error %q %v, want one with %q", r.Err, r.Is, want)
	}
}

func (s *site) origin() string { return strings.TrimSuffix(s.page, "/play/") }

func fullQuota(t *testing.T, b *browser.Browser) {
	s := newSite(t, sample.Files{"small": "small", "huge": sample.Noise(1, 24<<20), "medium": sample.Noise(2, 1<<20)})
	p := player{b.NewTab(t), t}
	_, err := chromedp.Call(p.Context(), storage.OverrideQuotaForOrigin, storage.OverrideQuotaForOriginParams{Origin: s.origin(), QuotaSize: new(8e6)})
	sample.Must(t, err)
	p.load(s.page, s.URL("live.json"))
	p.reads(sample.Files{"small": "small"})
	p.fails(command{Do: "sum", Concept: "huge"}, "full")
	p.fails(command{Do: "prefetch"}, "full")
	p.reads(sample.Files{"small": "small"})

	p.must(command{Do: "clear"})
	p.reads(sample.Files{"medium": s.files["medium"]})
}

func cleared(t *testing.T, b *browser.Browser) {
	s := newSite(t, someAssets())
	p := s.visit(t, b)
	p.must(command{Do: "prefetch"})
	_, err := chromedp.Call(p.Context(), storage.ClearDataForOrigin, storage.ClearDataForOriginParams{Origin: s.origin(), StorageTypes: "all"})
	sample.Must(t, err)
	p.reads(s.files)
	if n := len(s.Requests(s.pathOf(t, "level/big"))); n != 2 {
		t.Errorf("%d downloads, want 2", n)
	}
	p.must(command{Do: "prefetch"})
	s.Down()
	p.load(s.page, s.URL("live.json"))
	p.reads(s.files)
}

func asksToPersist(t *testing.T, b *browser.Browser) {
	s := newSite(t, sample.Files{"a": "a"})
	p := player{b.NewTab(t), t}
	// A player who never answers the browser's question.
	p.OnEveryPage("StorageManager.prototype.persist = () => new Promise(() => { globalThis.prompted = true })")
	p.load(s.page, s.URL("live.json"))
	p.reads(s.files)
	p.Await("globalThis.prompted")
}

func denied(t *testing.T, b *browser.Browser) {
	s := newSite(t, someAssets())
	// A sandboxed page has no origin, and so no storage.
	s.mux.HandleFunc("/sandbox/", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "sandbox allow-scripts")
		w.Header().Set("Access-Control-Allow-Origin", "*")
		r.URL.Path = strings.Replace(r.URL.Path, "sandbox", "play", 1)
		s.mux.ServeHTTP(w, r)
	})
	p := player{b.NewTab(t), t}
	p.load(s.origin()+"/sandbox/", s.URL("live.json"))
	p.reads(s.files)
	if r := p.must(command{Do: "volatile"}); r.Text != "true" || !strings.Contains(r.Warning, "denies storage") {
		t.Errorf("Volatile is %s, and the log says %q", r.Text, r.Warning)
	}
}

func insecure(t *testing.T, b *browser.Browser) {
	s := newSite(t, someAssets())
	p := player{b.NewTab(t), t}
	p.OnEveryPage("delete Crypto.prototype.subtle; delete Navigator.prototype.locks; delete Navigator.prototype.storage")
	p.load(s.page, s.URL("live.json"))
	p.must(command{Do: "prefetch"})
	s.Down()
	p.load(s.page, s.URL("live.json"))
	p.reads(s.files)
}

func twoTabsDownloadOnce(t *testing.T, b *browser.Browser) {
	s := newSite(t, someAssets())
	big, path := s.files["level/big"], s.pathOf(t, "level/big")
	// It takes longer than a tab waits for one that shows no progress.
	s.Always(path, loadertest.Trickle(int64(len(big)/45), 100*time.Millisecond))
	first, second := s.visit(t, b), s.visit(t, b)
	read := command{Do: "sum", Concept: "level/big"}
	for _, wait := range []func() reply{first.begin(read), second.begin(read)} {
		if r := wait(); r.Err != "" || r.Text != sum(big) {
			t.Errorf("a tab got %+v", r)
		}
	}
	if requests := s.Requests(path); len(requests) != 1 {
		t.Errorf("requests: %+v", requests)
	}
}

func twoTabsRace(t *testing.T, b *browser.Browser) {
	const held = 1 << 20
	s := newSite(t, someAssets())
	big := sample.Files{"level/big": s.files["level/big"]}
	gate := s.Hold(s.pathOf(t, "level/big"), held)
	first, second := s.visit(t, b), s.visit(t, b)
	slow := first.begin(command{Do: "sum", Concept: "level/big"})
	second.Await(fmt.Sprintf(`ask({Do: "usage"}).then(r => r.Text == %d)`, held))
	second.must(command{Do: "clear"}) // must spare what the first is writing
	second.reads(big)
	second.must(command{Do: "clear"})
	gate.Release()
	if r := slow(); r.Err != "" || r.Text != sum(big["level/big"]) || len(s.Requests(s.pathOf(t, "level/big"))) != 2 {
		t.Errorf("the first tab got %+v", r)
	}

	for _, wait := range []func() reply{first.begin(command{Do: "prefetch"}), second.begin(command{Do: "prefetch"})} {
		if r := wait(); r.Err != "" {
			t.Error(r.Err)
		}
	}
	s.Down()
	first.reads(s.files)
	second.reads(s.files)
}

func twoTabsShare(t *testing.T, b *browser.Browser) {
	s := newSite(t, someAssets())
	first, second := s.visit(t, b), s.visit(t, b)
	second.must(command{Do: "refresh"})
	first.must(command{Do: "prefetch"})
	second.Await(fmt.Sprintf(`ask({Do: "usage"}).then(r => r.Number == %d)`, len(s.files)))
	s.Down()
	second.reads(s.files)

	first.must(command{Do: "clear"})
	second.fails(command{Do: "sum", Concept: "level/big"}, "offline")
	s.Up()
	second.Await(`ask({Do: "sum", Concept: "level/a"}).then(r => !r.Err)`)
	second.reads(s.files)
}

func largeAsset(t *testing.T, b *browser.Browser) {
	const size = 64 << 20
	s := newSite(t, sample.Files{"film": sample.Noise(1, size)})
	p := s.visit(t, b)
	for _, offset := range []int64{size - 32, 0, 256<<10 - 5, size / 3} {
		if p.must(command{Do: "read", Concept: "film", Offset: offset}).Text != fmt.Sprintf("%x", s.files["film"][offset:][:32]) {
			t.Errorf("wrong bytes at %d", offset)
		}
	}
	url := p.must(command{Do: "path", Concept: "film"}).Text
	got := browser.Eval[string](p.Tab, fmt.Sprintf(`fetch(%q).then(r => r.arrayBuffer()).then(b => crypto.subtle.digest("SHA-256", b))
		.then(d => Array.from(new Uint8Array(d), b => b.toString(16).padStart(2, "0")).join(""))`, url))
	if !strings.HasPrefix(url, "blob:") || got != sum(s.files["film"]) {
		t.Errorf("%s has the wrong bytes", url)
	}
	if heap := p.must(command{Do: "memory"}).Number; heap > size/2 {
		t.Errorf("the heap grew to %.0f bytes", heap)
	}
}

func profile(t *testing.T, b *browser.Browser) {
	page, mux := servePage(t)
	mux.Handle("/content/", http.StripPrefix("/content", http.FileServerFS(os.DirFS(sample.Tree(t, sample.Files{
		"web/index.json": `[{"concept": "title", "concrete-asset": "{language}/{platform}.txt"}]`,
		"web/de/web.txt": "Titel", "web/en/web.txt": "Title",
	})))))
	for _, index := range []string{"../content/{platform}/index.json", "/content/web/index.json"} {
		p := player{b.NewTab(t), t}
		p.load(page, index)
		p.reads(sample.Files{"title": "Titel"})
	}
}

func gameLoop(t *testing.T, b *browser.Browser) {
	p := newSite(t, someAssets()).visit(t, b)
	t.Logf("%.0f ticks", p.must(command{Do: "loop"}).Number) // a call that waits never lets this return
}
