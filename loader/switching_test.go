package loader_test

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/client/probe"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/build"
	"github.com/satchel/satchel/internal/testing/testenv"
	"github.com/satchel/satchel/loader"
	"github.com/satchel/satchel/loader/loadertest"
)

// edition returns two bundles whose every file says which edition it is.
func edition(n int) files {
	content := files{}
	for _, name := range []string{"kept/a", "kept/b", "lazy/c"} {
		content[name] = fmt.Appendf(nil, "%s %d", name, n)
	}
	return content
}

func TestOpenDoesNotWaitForTheNetwork(t *testing.T) {
	eachKind(t, func(w *world, publish func(files)) {
		publish(edition(1))
		gate := w.Hold("live.json", -1)
		l := w.start()
		h := loader.Load(l.NewScope(), "lazy/c", text)
		pending := inBackground(w.ctx, l, "kept/a")
		w.await(gate.Reached(), "the index is asked for")
		l.Update(time.Millisecond)
		equal(w, "state", h.State(), loader.Pending)
		gate.Release()
		w.must((<-pending).err)
		w.play(l, "the handle is ready", func() bool { return value(h) == "lazy/c 1" })
		w.must(l.Close())

		w.Hold("live.json", -1)
		w.want(w.start(), "kept/a", []byte("kept/a 1"))
	})
}

func TestWithNoIndexCallsReturnTheRefreshsErrorAndHandlesWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host := quietTexts()
		host.set("/index.json", "")
		l := host.start(t, nil)
		h := loader.Load(l.NewScope(), "a", text)
		_, err := l.Bytes(t.Context(), "a")
		mentions(t, err, "no index yet")
		mentions(t, err, "503")
		playFor(l, time.Minute)
		equal(t, "state", h.State(), loader.Pending)
		host.putText("a", "A")
		playFor(l, time.Hour)
		equal(t, "the value", value(h), "A")
	})
}

func TestAnUnknownConceptWaitsForARefreshInFlight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host, store := quietTexts("old", "O"), cache.NewMemory()
		is(t, host.open(t, store).Close(), nil)
		host.putText("new", "N")
		host.slowDown("/index.json", time.Second)
		l := host.start(t, store)
		synctest.Wait()
		pending, h := inBackground(t.Context(), l, "new"), loader.Load(l.NewScope(), "new", text)
		equal(t, "bytes", string((<-pending).data), "N")
		playFor(l, 0)
		equal(t, "the value", value(h), "N")
	})
}

func TestABadIndexLeavesTheLastGoodOne(t *testing.T) {
	for want, spoil := range map[string]func(*world){
		"unexpected EOF":   func(w *world) { w.setIndex(`[{"concept": "x", "concrete-asset": "x"}, {"conc`) },
		"HTML":             func(w *world) { w.Always("live.json", loadertest.HTML()) },
		"empty":            func(w *world) { w.setIndex("") },
		"format version 2": func(w *world) { w.setIndex(`{"format": 2, "everything": "else"}`) },
		"duplicate": func(w *world) {
			w.setIndex(`[{"concept": "x", "concrete-asset": "x"}, {"concept": "x", "concrete-asset": "y"}]`)
		},
		"not JSON": func(w *world) { w.setIndex(" "); w.Always("live.json", loadertest.Endless()) },
	} {
		t.Run(want, func(t *testing.T) {
			w := newWorld(t)
			w.putPlain(edition(1), true)
			l := w.open()
			spoil(w)
			mentions(t, l.Refresh(w.ctx), want)
			w.must(l.Close())
			l = w.start()
			w.wantAll(l, edition(1))
			w.Heal()
			w.putPlain(edition(2), true)
			w.must(l.Refresh(w.ctx))
			w.wantAll(l, edition(2))
		})
	}
}

func TestALargeIndexIsReadThroughTheStoreAndStartsWarm(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	w := newWorld(t)
	var index strings.Builder
	for i := range 30_000 {
		fmt.Fprintf(&index, `{"concept": "c%d", "concrete-asset": "a.txt", "note": "%0100d"},`, i, i)
	}
	w.setIndex("[" + index.String() + `{"concept": "a-rather-unusual-name", "concrete-asset": "a.txt"}]`)
	w.Put("a.txt", []byte("a"))
	l := w.open()
	w.want(l, "c29999", []byte("a"))
	w.must(l.Close())
	w.Down()
	for range 2 { // the first run compiles the text again, and the second reads the result
		l = w.start()
		w.want(l, "a-rather-unusual-name", []byte("a"))
		w.want(l, "c15000", []byte("a"))
		_ = l.Refresh(w.ctx)
		w.must(l.Close())
		w.flipInCache([]byte("\x15\x00\x00\x00a-rather-unusual-name"))
	}
}

func TestScopesAndFileSystemsStayWithTheirSnapshot(t *testing.T) {
	eachKind(t, func(w *world, publish func(files)) {
		publish(edition(1))
		l := w.open()
		scope, used, unused := l.NewScope(), l.FS(), l.FS()
		loader.Load(scope, "kept/a", text)
		_, err := fs.Stat(used, "kept/a")
		w.must(err)
		for n := 2; n <= 3; n++ {
			publish(edition(n))
			w.must(l.Refresh(w.ctx))
		}
		got, err := loader.Load(scope, "kept/b", text).Wait(w.ctx)
		w.must(err)
		fromUsed, _ := fs.ReadFile(used, "kept/b")
		fromUnused, _ := fs.ReadFile(unused, "kept/b")
		equalLists(w, "editions", []string{got, string(fromUsed), string(fromUnused)}, "kept/b 1", "kept/b 1", "kept/b 3")
	})
}

func TestKeptBundlesStayPlayableAcrossAnUpdate(t *testing.T) {
	eachKind(t, func(w *world, publish func(files)) {
		publish(edition(1))
		l := w.open()
		w.must(l.Keep(loader.Bundles("kept")).Wait(w.ctx))

		publish(edition(2))
		for _, data := range edition(2) {
			w.Always(pathOf(data), loadertest.Status(404))
			w.Always(release.Object{SHA256: release.Sum(data)}.File().Path, loadertest.Status(404))
		}
		packs, _ := filepath.Glob(filepath.Join(w.out, "packs", "*"))
		for _, pack := range packs {
			w.Always("packs/"+filepath.Base(pack), loadertest.Status(404))
		}
		is(w, l.Refresh(w.ctx), loader.ErrNotOnHost)
		w.must(l.Close())
		w.Down()
		l = w.start()
		w.want(l, "kept/b", []byte("kept/b 1"))

		w.Heal()
		w.Up()
		w.must(l.Refresh(w.ctx))
		w.must(l.Close())
		w.Down()
		l = w.start()
		w.want(l, "kept/b", []byte("kept/b 2"))
		_ = w.wantErr(l, "lazy/c", loader.ErrOffline)
	})
}

func TestAPlainPrefetchKeepsNothing(t *testing.T) {
	w := newWorld(t)
	w.publish(edition(1))
	l := w.open()
	w.must(l.Prefetch(loader.Everything()).Wait(w.ctx))
	w.publish(edition(2))
	w.must(l.Refresh(w.ctx))
	missing, _ := l.Missing(w.ctx, loader.Everything())
	equal(t, "files missing", missing.Files, 3)
}

func TestInManualModeTheGameActivates(t *testing.T) {
	w := newWorld(t)
	w.config.Activation = loader.Manual
	w.publish(edition(1))
	l := w.open()
	w.must(l.Keep(loader.Bundles("kept")).Wait(w.ctx))
	w.publish(edition(2))
	w.must(l.Refresh(w.ctx))
	second, _ := l.PendingIndex()
	equal(t, "the pending sequence", second.Sequence, 2)
	equal(t, "its kept bundle is cached", w.cached(l, loader.Content{Bundles: []string{"kept"}, Pending: true}), true)
	w.must(l.Close())

	l = w.open()
	w.wantAll(l, edition(1))
	w.publish(edition(3))
	w.must(l.Refresh(w.ctx))
	mentions(t, l.Activate(second.ID), "not ready")
	third, _ := l.PendingIndex()
	w.must(l.Activate(third.ID))
	w.wantAll(l, edition(3))
	w.must(l.Close())
	w.Down()
	w.wantAll(w.start(), edition(3))
}

func TestPinnedModeNeverLeavesItsIndex(t *testing.T) {
	w := newWorld(t)
	w.publish(edition(1))
	pinnedByBake := w.bake(true)
	w.config.Activation = loader.Pinned
	w.must(w.open().Close())
	w.publish(edition(2))
	l := w.open()
	w.must(l.Refresh(w.ctx))
	w.wantAll(l, edition(1))
	w.must(l.Close())

	w.config.Activation = loader.Automatic
	l = w.open()
	w.wantAll(l, edition(2))
	w.must(l.Close())
	w.config.Baked = pinnedByBake
	w.wantAll(w.open(), edition(1))
}

func TestRefreshEveryFindsANewIndex(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host := quietTexts("a", "one")
		host.config.RefreshEvery = time.Hour
		l := host.open(t, nil)
		h := loader.Load(l.NewScope(loader.Follow), "a", text)
		host.putText("a", "two")
		playFor(l, 2*time.Hour)
		equal(t, "the value", value(h), "two")
	})
}

func TestEachPlayerMayGetTheirOwnIndex(t *testing.T) {
	w := newWorld(t)
	for _, language := range []string{"en", "pt-BR"} {
		w.Put(language+"/index.json", []byte(`[{"concept": "hi", "concrete-asset": "hi.txt"}]`))
		w.Put(language+"/hi.txt", []byte(language))
	}
	w.config.IndexURL, w.config.Profile.User = w.URL("")+"{language}/index.json?user=<user>", "a&b"
	w.config.PrepareRequest = func(r *http.Request) error { r.Header.Set("X-Signed", r.URL.Path); return nil }
	l := w.open()
	w.want(l, "hi", []byte("en"))
	asked := w.Requests("en/index.json")[0]
	equal(t, "the request", asked.Query+" "+asked.Header.Get("X-Signed"), "user=a%26b /en/index.json")
	w.must(l.Close())

	w.config.Profile.Language = "pt_BR.UTF-8"
	l = w.start()
	w.want(l, "hi", []byte("pt-BR"))
	w.must(l.SetProfile(loader.Profile{Language: "en", User: "c"}))
	w.until("the index follows the profile", func() bool {
		data, _ := l.Bytes(w.ctx, "hi")
		return string(data) == "en"
	})
}

func TestAnOldClientKeepsItsOwnContent(t *testing.T) {
	w := newWorld(t)
	w.publish(edition(1))
	w.publish(edition(2), func(o *build.Options) { o.MinClientVersion = "1.10" })
	for _, c := range []struct {
		version string
		edition int
	}{{"1.9.5", 1}, {"1.10.0", 2}, {"1.10.0-beta", 1}, {"", 2}} { // one cache, as after updates of the game
		w.config.Profile.ClientVersion = c.version
		l := w.start()
		w.wantAll(l, edition(c.edition))
		w.must(l.Close())
	}
	w.config.Profile.ClientVersion, w.config.Offline = "1.9.5", true
	w.wantAll(w.start(), edition(1))
}

const seasons = "[[window]]\nvariable = 'season'\nvalue = 'winter'\nfrom = %s\nuntil = %s\n[[asset]]\nfiles = 't/{season}/*'\n"

func publishSeason(w *world, from, until time.Time) {
	manifest := fmt.Appendf(nil, seasons, from.Format(time.RFC3339Nano), until.Format(time.RFC3339Nano))
	w.publish(files{"satchel.toml": manifest, "t/title": []byte("plain"), "t/winter/title": []byte("winter")})
}

func TestASeasonCanBeFetchedBeforeItStarts(t *testing.T) {
	w := newWorld(t)
	start := time.Now().Add(100 * 24 * time.Hour)
	publishSeason(w, start, start.Add(time.Hour))
	l := w.open()
	w.must(l.Prefetch(loader.Content{All: true, At: start}).Wait(w.ctx))
	w.Down()
	_ = w.wantErr(l, "t/title", loader.ErrOffline)
	w.must(l.SetProfile(loader.Profile{Time: start}))
	w.want(l, "t/title", []byte("winter"))
	equal(t, "the season", l.Variable("season"), "winter")
}

func TestASeasonEndsByItselfAndKeptContentIsReadyForThat(t *testing.T) {
	w := newWorld(t)
	start := time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC) // of the fake clock
	until := start.Add(time.Hour)
	publishSeason(w, start.Add(-time.Hour), until)
	w.config.Profile.Time = start
	l := w.open()
	w.must(errors.Join(l.Keep(loader.Bundles("t")).Wait(w.ctx), l.Close()))

	w.config.Profile.Time, w.config.Offline = time.Time{}, true
	synctest.Test(t, func(t *testing.T) {
		l, err := loader.Open(w.config)
		is(t, err, nil)
		defer l.Close()
		h := loader.Load(l.NewScope(loader.Follow), "t/title", text)
		playFor(l, time.Until(until)-time.Nanosecond)
		equal(t, "in the season's last instant", value(h), "winter")
		playFor(l, time.Nanosecond)
		equal(t, "at its end", value(h), "plain")
	})
}

func TestAPlayersArmPicksTheirVariant(t *testing.T) {
	w := newWorld(t)
	w.publish(files{
		"satchel.toml":   []byte("[[split]]\nvariable = 'shop'\narms = { control = 1, cheap = 1 }\n[[asset]]\nfiles = '{shop}/prices'\n"),
		"control/prices": []byte("control"), "cheap/prices": []byte("cheap"),
	})
	l := w.open()
	seen := map[string]bool{}
	for user := range 20 {
		w.must(l.SetProfile(loader.Profile{User: fmt.Sprint(user)}))
		seen[l.Variable("shop")] = true
		w.want(l, "prices", []byte(l.Variable("shop")))
	}
	equal(t, "arms seen", len(seen), 2)
}

func TestPeersCompareFingerprints(t *testing.T) {
	var first []loader.Fingerprint
	for _, hashed := range []bool{true, false} {
		w := newWorld(t)
		content := edition(1)
		w.putPlain(content, hashed)
		l := w.open()
		take := func() loader.Fingerprint {
			w.putPlain(content, hashed)
			w.must(l.Refresh(w.ctx))
			f, err := l.Fingerprint(w.ctx, loader.Bundles("kept"))
			w.must(err)
			return f
		}
		before := take()
		content["lazy/c"] = []byte("outside the bundle")
		equal(t, "the sum", take().Sum, before.Sum)
		content["kept/b"], content["kept/new"] = []byte("changed"), []byte("added")
		after := take()
		equal(t, "the sum differs", after.Sum != before.Sum, true)
		equalLists(t, "the difference", before.Diff(after), "kept/b", "kept/new")
		equal(t, "assets were downloaded", len(w.paths("/files")) > 0, !hashed)
		first = append(first, before)
	}
	equal(t, "the sum under another kind of index", first[0].Sum, first[1].Sum)
}

func TestAnOverrideIsSeenEverywhereAndNeverStored(t *testing.T) {
	w := newWorld(t)
	w.publish(edition(1))
	l := w.open()
	h := loader.Load(l.NewScope(), "lazy/c", text)
	w.play(l, "it is ready", func() bool { return value(h) == "lazy/c 1" })
	w.must(probe.Of(l).Override(w.ctx, "lazy/c", strings.NewReader("mine")))
	w.want(l, "lazy/c", []byte("mine"))
	w.play(l, "it has changed", func() bool { return value(h) == "mine" })
	w.must(l.Close())
	w.wantAll(w.open(), edition(1))
}

func TestAHeadIsAskedForConditionallyUnlessItsValidatorsMayLie(t *testing.T) {
	w := newWorld(t)
	w.publish(edition(1))
	l := w.open()
	w.must(l.Refresh(w.ctx))
	equal(t, "the status", w.Requests("live.json")[1].Status, http.StatusNotModified)

	now := time.Now()
	w.Always("live.json", loadertest.Combine(loadertest.Header("ETag", fmt.Sprintf(`"%x-180"`, now.Unix())),
		loadertest.Header("Last-Modified", now.UTC().Format(http.TimeFormat))))
	w.publish(edition(2))
	w.must(errors.Join(l.Refresh(w.ctx), l.Refresh(w.ctx)))
	equal(t, "the condition", w.Requests("live.json")[3].Header.Get("If-None-Match"), "")
}

func TestOnePlayersUpdatesLeaveAnothersIndexInTheCache(t *testing.T) {
	w := newWorld(t)
	w.config.IndexURL = w.URL("") + "{language}/index.json"
	play := func(language string, edition int) {
		w.config.Profile.Language = language
		content := fmt.Append(nil, language, edition)
		w.Put(language+"/index.json", fmt.Appendf(nil, `[{"concept": "hi", "concrete-asset": "%s.txt"}]`, content))
		w.Put(fmt.Sprintf("%s/%s.txt", language, content), content)
		l := w.open()
		w.must(l.Keep(loader.Everything()).Wait(w.ctx))
		_, err := l.Collect(w.ctx)
		w.must(errors.Join(err, l.Close()))
	}
	play("de", 1)
	play("fr", 1)
	play("fr", 2)
	play("fr", 3)
	w.config.Offline = true
	for _, want := range []string{"de1", "fr3", "de1"} {
		w.config.Profile.Language = want[:2]
		l := w.start()
		w.want(l, "hi", []byte(want))
		w.must(l.Close())
	}
}
