package loader_test

import (
	"errors"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/client/probe"
	"github.com/satchel/satchel/internal/testing/testenv"
	"github.com/satchel/satchel/loader"
	"github.com/satchel/satchel/loader/loadertest"
)

const titleIndex = `[{"concept": "title", "concrete-asset": "/img/{language}/<quality>/title.png"}]`

func TestATemplateTriesLanguagesAndThenQualities(t *testing.T) {
	w := newWorld(t)
	w.setIndex(titleIndex)
	w.Put("img/fr/high/title.png", []byte("fr high"))
	w.Put("img/en/medium/title.png", []byte("en medium"))
	w.Always("img/fr-CA/medium/title.png", loadertest.Status(http.StatusForbidden))
	w.Always("img/fr/medium/title.png", loadertest.HTML())
	w.config.Profile.Language, w.config.Profile.Quality = "fr-CA", "medium"
	l := w.open()
	w.want(l, "title", []byte("fr high"))
	w.want(l, "title", []byte("fr high"))
	equalLists(t, "requests", w.paths("/img"),
		"/img/fr-CA/medium/title.png", "/img/fr-CA/low/title.png", "/img/fr-CA/high/title.png",
		"/img/fr/medium/title.png", "/img/fr/low/title.png", "/img/fr/high/title.png")

	e, err := l.Explain(w.ctx, "title")
	w.must(err)
	for _, c := range e.Choices {
		equal(t, "chosen: "+c.Path, c.Chosen, c.Path == "/img/fr/high/title.png")
	}
}

func TestACachedFallbackServesAtOnceWhileABetterOneIsTried(t *testing.T) {
	w := newWorld(t)
	w.setIndex(titleIndex)
	w.Put("img/en/high/title.png", []byte("en"))
	w.config.Profile.Language = "de"
	l := w.open()
	w.want(l, "title", []byte("en"))
	w.must(l.Close())

	w.Put("img/de/high/title.png", []byte("de"))
	gate := w.Hold("img/de/high/title.png", -1)
	w.ClearLog()
	l = w.open()
	h := loader.Load(l.NewScope(loader.Follow), "title", text)
	w.play(l, "the fallback shows", func() bool { return value(h) == "en" })
	w.await(gate.Reached(), "the better one is asked for")
	w.want(l, "title", []byte("en"))
	gate.Release()
	w.play(l, "the better one shows", func() bool { return value(h) == "de" })
	w.want(l, "title", []byte("de"))
	equalLists(t, "requests", w.paths("/img"), "/img/de/high/title.png")
}

func TestANewLanguageIsNotHiddenByTheCachedDefault(t *testing.T) {
	withInstantHost(t, func(w *world) {
		w.setIndex(titleIndex)
		w.Put("img/en/high/title.png", []byte("en"))
		w.Put("img/de/high/title.png", []byte("de"))
		l := w.open()
		w.want(l, "title", []byte("en"))
		w.must(l.SetProfile(loader.Profile{Language: "de_AT.UTF-8", Quality: "high"}))
		w.must(l.Prefetch(loader.Concepts("title")).Wait(w.ctx))
		w.want(l, "title", []byte("de"))

		w.Down()
		w.must(l.SetProfile(loader.Profile{Language: "ja", Quality: "high"}))
		w.want(l, "title", []byte("en"))
	})
}

func TestAServerErrorIsNoReasonToFallBack(t *testing.T) {
	w := newWorld(t)
	w.setIndex(titleIndex)
	w.Put("img/en/low/title.png", []byte("low"))
	w.Always("img/en/high/title.png", loadertest.Status(http.StatusInternalServerError))
	w.config.Attempts = 1
	_, err := w.open().Bytes(w.ctx, "title")
	mentions(t, err, "500")
}

func TestAVariableIsOneSegment(t *testing.T) {
	w := newWorld(t)
	w.setIndex(`[{"concept": "skin", "concrete-asset": "/skins/{skin}/body.png"}]`)
	w.Put("skins/a b?#/body.png", []byte("odd"))
	w.Put("body.png", []byte("outside"))
	l := w.open()
	_ = w.wantErr(l, "skin", loader.ErrNoVariant)
	for _, value := range []string{"..", "../..", `a\..\..`} {
		w.must(l.SetProfile(loader.Profile{Variables: map[string]string{"skin": value}}))
		_ = w.wantErr(l, "skin", loader.ErrNoVariant)
	}
	w.must(l.SetProfile(loader.Profile{Variables: map[string]string{"Skin": "a b?#"}}))
	w.want(l, "skin", []byte("odd"))
}

const manifest = `{"assetRoot": "./media/", "bundles": [{"name": "core", "contents": ["a.txt", "b.txt"]}, {"name": "empty", "contents": []}]}`

// cacheManifest publishes the manifest, and has a first run download its files.
func (w *world) cacheManifest() {
	w.setIndex(manifest)
	w.Put("media/a.txt", []byte("a1"))
	w.Put("media/b.txt", []byte("b1"))
	l := w.open()
	w.must(l.Prefetch(loader.Bundles("core")).Wait(w.ctx))
	w.wantAll(l, files{"a.txt": []byte("a1"), "b.txt": []byte("b1")})
	equal(w, "requests in the first run", len(w.paths("/media")), 2)
	w.must(l.Close())
	w.ClearLog()
}

func TestAManifestsFilesAreRevalidatedOnceARun(t *testing.T) {
	withInstantHost(t, func(w *world) {
		w.cacheManifest()
		w.Put("media/b.txt", []byte("b2"))
		l := w.open()
		w.must(l.Prefetch(loader.Everything()).Wait(w.ctx))
		for range 3 {
			w.wantAll(l, files{"a.txt": []byte("a1"), "b.txt": []byte("b2")})
		}
		equal(w, "requests", len(w.paths("/media")), 2)
		equal(w, "the unchanged file's status", w.Requests("media/a.txt")[0].Status, http.StatusNotModified)
		equal(w, "the manifest's status", w.Requests("live.json")[0].Status, http.StatusNotModified)
	})
}

func TestAManifestsCachedCopyServesWhenTheHostIsSlowOrDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host, store := newQuietHost(manifest), cache.NewMemory()
		host.set("/media/a.txt", "a1")
		host.set("/media/b.txt", "b1")
		l := host.open(t, store)
		read := func() string {
			a, errA := l.Bytes(t.Context(), "a.txt")
			b, errB := l.Bytes(t.Context(), "b.txt")
			is(t, errors.Join(errA, errB), nil)
			return string(a) + string(b)
		}
		equal(t, "in the first run", read(), "a1b1")
		is(t, l.Close(), nil)

		host.set("/media/a.txt", "a2")
		host.delay = func(string) time.Duration { return 5 * time.Second }
		l, start := host.start(t, store), time.Now()
		equal(t, "from a slow host", read(), "a1b1")
		equal(t, "the wait for both", time.Since(start), 750*time.Millisecond)
		time.Sleep(time.Minute)
		equal(t, "once it has answered", read(), "a2b1")
		is(t, l.Close(), nil)

		host.broken.Store(new("/"))
		l = host.start(t, store)
		equal(t, "with the host down", read(), "a2b1")
		is(t, l.Prefetch(loader.Everything()).Wait(t.Context()), nil)
	})
}

func TestAutoDownloadFetchesBundlesInOrder(t *testing.T) {
	w := newWorld(t)
	w.setIndex(`{"autoDownload": true, "bundles": [{"name": "one", "contents": ["m/z", "m/y"]}, {"name": "two", "contents": ["m/x"]}]}`)
	for _, name := range []string{"m/x", "m/y", "m/z"} {
		w.Put(name, []byte(name))
	}
	w.config.Connections = 1
	l := w.start()
	w.must(probe.Of(l).AwaitRefresh(w.ctx))
	w.until("everything is cached", func() bool { return w.cached(l, loader.Everything()) })
	equalLists(t, "requests", w.paths("/m/"), "/m/z", "/m/y", "/m/x")
}

func TestAPrefetchDoesNotRevalidateWhatWasRevalidatedSinceItWasPlanned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host, store := newQuietHost(manifest), cache.NewMemory()
		host.set("/media/a.txt", "a1")
		host.set("/media/b.txt", "b1")
		l := host.open(t, store)
		is(t, errors.Join(l.Prefetch(loader.Everything()).Wait(t.Context()), l.Close()), nil)

		host.config.Connections = 1
		host.slowDown("/media/a.txt", time.Second)
		l = host.open(t, store)
		p := l.Prefetch(loader.Bundles("core"))
		equal(t, "requests while the first file is on its way", host.during(time.Second/2, "/media/b.txt"), 0)
		p.Pause()
		is(t, l.Prefetch(loader.Concepts("b.txt")).Wait(t.Context()), nil)
		p.Resume()
		is(t, p.Wait(t.Context()), nil)
		equal(t, "requests", host.requests["/media/b.txt"], 1)
	})
}

func TestALookupThatOverlapsARevalidationDoesNotSettleOnTheOldCopy(t *testing.T) {
	withInstantHost(t, func(w *world) {
		store := w.spy()
		w.setIndex(manifest)
		w.Put("media/a.txt", []byte("old"))
		l := w.open()
		w.want(l, "a.txt", []byte("old"))
		w.must(l.Close())

		w.Put("media/a.txt", []byte("new"))
		l = w.open()
		store.onStat.Store(new(func(d cache.Digest) {
			if d == sumOf("old") && store.onStat.Swap(nil) != nil {
				w.must(l.Prefetch(loader.Concepts("a.txt")).Wait(w.ctx))
			}
		}))
		w.cached(l, loader.Concepts("a.txt"))
		equal(w, "the lookup was overlapped", store.onStat.Load(), nil)
		w.want(l, "a.txt", []byte("new"))
	})
}

func TestAPrefetchBringsEachFallbackOfConceptsThatShareTheirBest(t *testing.T) {
	w := newWorld(t)
	w.config.Profile.Language = "de"
	w.setIndex(`[{"concept": "a", "concrete-asset": [{"lang": "de", "asset": "de.txt"}, {"lang": "en", "asset": "a.txt"}]},
		{"concept": "b", "concrete-asset": [{"lang": "de", "asset": "de.txt"}, {"lang": "en", "asset": "b.txt"}]}]`)
	w.Put("a.txt", []byte("a"))
	w.Put("b.txt", []byte("b"))
	l := w.open()
	w.must(l.Prefetch(loader.Everything()).Wait(w.ctx))
	l.SetOffline(true)
	w.wantAll(l, files{"a": []byte("a"), "b": []byte("b")})
}

func TestAFileThatTheHostRefusesIsNotAskedForAtEveryRead(t *testing.T) {
	withInstantHost(t, func(w *world) {
		w.cacheManifest()
		w.Always("media/a.txt", loadertest.Status(http.StatusServiceUnavailable))
		w.Put("media/b.txt", []byte("b2"))
		l := w.open()
		for range 20 {
			w.want(l, "a.txt", []byte("a1"))
		}
		equal(w, "requests", len(w.Requests("media/a.txt")), 1)
		w.want(l, "b.txt", []byte("b2"))
	})
}

func TestAnEndlessFileOfUnknownLengthIsCutOff(t *testing.T) {
	testenv.Slow(t)
	w := newWorld(t)
	w.config.CacheDir = ""
	w.putPlain(files{"a": []byte("a")}, false)
	w.Always(pathOf([]byte("a")), loadertest.Endless())
	l := w.open()
	_, err := l.Bytes(w.ctx, "a")
	mentions(t, err, "unknown length")
	u, err := l.Usage(w.ctx)
	w.must(err)
	equal(t, "bytes left behind", u.PartialBytes, 0)
}

func TestAKeptTemplateOutlastsAChangeOfLanguageOfflineUntilItIsRemoved(t *testing.T) {
	w := newWorld(t)
	w.setIndex(`[{"concept": "t", "concrete-asset": "{language}/t"}, {"concept": "u", "concrete-asset": "{user}/u"}]`)
	w.Put("de/t", []byte("de"))
	w.Put("ana/u", []byte("hers"))
	w.config.Profile.Language, w.config.Profile.User = "de", "ana"
	l := w.open()
	w.must(l.Keep(loader.Everything()).Wait(w.ctx))
	w.must(l.Close())

	w.config.Profile.Language, w.config.Profile.User, w.config.Offline = "fr", "ben", true
	l = w.start()
	w.want(l, "t", []byte("de"))
	_ = w.wantErr(l, "u", loader.ErrOffline)
	freed, err := l.Remove(w.ctx, loader.Everything())
	w.must(err)
	equal(t, "bytes freed", freed, 6)
}
