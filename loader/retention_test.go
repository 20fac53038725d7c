//go:build !js

package loader_test

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"testing"

	"github.com/satchel/satchel/internal/testing/testenv"
	"github.com/satchel/satchel/loader"
	"github.com/satchel/satchel/loader/loadertest"
)

// onDisk returns the size of the cache's files.
func (w *world) onDisk() (size int64) {
	w.must(filepath.WalkDir(w.config.CacheDir, func(_ string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			info, err := d.Info()
			w.must(err)
			size += info.Size()
		}
		return err
	}))
	return size
}

func TestOldVersionsOfAKeptFileGoByThemselves(t *testing.T) {
	testenv.Slow(t)
	const size = 1_500_000
	for _, restarts := range []bool{false, true} {
		eachKind(t, func(w *world, publish func(files)) {
			data := noise(1, size)
			publish(files{"big": data})
			l := w.open()
			w.must(l.Keep(loader.Concepts("big")).Wait(w.ctx))
			for i := range 8 {
				data = inserted(data, 1000*i, 100)
				publish(files{"big": data})
				if restarts {
					w.must(l.Close())
					l = w.open()
				}
				w.must(l.Refresh(w.ctx))
			}
			w.must(l.Close())
			atMost(w, "bytes on disk", w.onDisk(), 3*size)
			w.config.Offline = true
			w.want(w.start(), "big", data)
		})
	}
}

func TestOldVersionsOfAManifestsFileGoByThemselves(t *testing.T) {
	w := newWorld(t)
	w.setIndex(`{"bundles": [{"name": "all", "contents": ["a.bin"]}]}`)
	for i := range uint64(4) {
		w.Put("a.bin", noise(i, 1_500_000))
		l := w.open()
		w.must(errors.Join(l.Prefetch(loader.Everything()).Wait(w.ctx), l.Close()))
	}
	atMost(t, "bytes on disk", w.onDisk(), 2_500_000)
}

func TestTheVersionThatAnUpdatePatchesFromOutlastsItsIndex(t *testing.T) {
	w, data := newWorld(t), noise(1, 300_000)
	w.publish(files{"big": data, "gone": []byte("gone"), "same": []byte("same")})
	l := w.open()
	w.must(l.Prefetch(loader.Everything()).Wait(w.ctx))
	for i := range 3 {
		data = inserted(data, 1000*i, 100)
		w.publish(files{"big": data, "same": []byte("same")})
		w.must(l.Refresh(w.ctx))
	}
	equal(t, "bytes of the first big, and of same", w.usage(l).Bytes, 300_004)
	w.ClearLog()
	w.want(l, "big", data)
	atMost(t, "bytes sent", w.BodyBytes(loadertest.AnyPath), 2000)
}

func TestCollectSparesTheOlderReleaseOfARunningLoader(t *testing.T) {
	eachKind(t, func(w *world, publish func(files)) {
		publish(edition(1))
		older := w.open()
		scope := older.NewScope()
		_, err := loader.Load(scope, "lazy/c", text).Wait(w.ctx)
		w.must(errors.Join(err, older.Prefetch(loader.Everything()).Wait(w.ctx)))
		for n := 2; n <= 4; n++ {
			publish(edition(n))
			w.must(older.Refresh(w.ctx))
			w.runBots(1, "")
		}
		w.must(w.bot("BOT_COLLECTS=1"))
		older.SetOffline(true)
		got, err := loader.Load(scope, "kept/a", text).Wait(w.ctx)
		w.must(err)
		equal(w, "what the scope loads", got, "kept/a 1")

		before := w.usage(older).Bytes
		scope.Close()
		equal(w, "its release has gone with the scope", w.usage(older).Bytes < before, true)
	})
}

func (w *world) publishTexts(n int, more files) {
	content := files{
		"satchel.toml":  []byte("[[asset]]\nfiles = 'text/{language}/intro'\n"),
		"text/de/intro": fmt.Append(nil, "hallo ", n), "text/fr/intro": fmt.Append(nil, "salut ", n),
	}
	for name, data := range more {
		content[name] = data
	}
	w.publish(content)
}

// playAs runs a game in a language, which keeps the text.
func (w *world) playAs(language string, play func(*loader.Loader)) {
	w.Helper()
	w.config.Profile.Language = language
	l := w.open()
	w.must(l.Keep(loader.Bundles("text")).Wait(w.ctx))
	play(l)
	w.must(l.Close())
}

func TestPlayersWhoTakeTurnsAtACacheEachKeepTheirLanguage(t *testing.T) {
	w, filler := newWorld(t), blocks("a", "b", "c", "d")
	w.config.Quota = 250_000
	w.publishTexts(1, filler)
	w.playAs("de", func(*loader.Loader) {})
	w.playAs("fr", func(l *loader.Loader) {
		for n := 2; n <= 4; n++ {
			w.publishTexts(n, filler)
			w.must(l.Refresh(w.ctx))
		}
		w.wantAll(l, filler)
		is(t, l.Prefetch(loader.Concepts("a", "b", "c", "d")).Wait(w.ctx), loader.ErrDiskFull)
	})
	w.config.Offline, w.config.Profile.Language = true, "de"
	l := w.start()
	w.want(l, "text/intro", []byte("hallo 4"))
	footprint, err := l.Footprint(w.ctx, loader.Bundles("text"))
	w.must(err)
	freed, err := l.Remove(w.ctx, loader.Bundles("text"))
	w.must(err)
	equal(t, "freed, as the footprint says", freed, footprint.Freed)
	equal(t, "kept bytes", w.usage(l).KeptBytes, 0)
}

func TestPlayersWhoTakeTurnsEachKeepTheVariantsOfTheirVariables(t *testing.T) {
	w := newWorld(t)
	publish := func(n int) {
		w.publish(files{
			"satchel.toml":    []byte("[[asset]]\nfiles = 'text/{voice}/intro'\n"),
			"text/high/intro": fmt.Append(nil, "high ", n), "text/deep/intro": fmt.Append(nil, "deep ", n),
		})
	}
	for n, voice := range []string{"high", "deep"} {
		publish(n)
		w.config.Profile.Variables = map[string]string{"voice": voice}
		w.playAs("en", func(*loader.Loader) {})
	}
	w.config.Offline, w.config.Profile.Variables = true, map[string]string{"voice": "high"}
	w.want(w.start(), "text/intro", []byte("high 1"))
}

func TestAPlayerWhoChangesLanguageGetsNoUpdatesOfTheOldOne(t *testing.T) {
	for _, user := range []string{"", "ana"} {
		w := newWorld(t)
		w.config.Profile.User = user
		w.publishTexts(1, nil)
		w.playAs("de", func(l *loader.Loader) {
			if user == "" { // otherwise the name tells that it is the same player
				w.config.Profile.Language = "fr"
				w.must(l.SetProfile(w.config.Profile))
			}
		})
		w.publishTexts(2, nil)
		w.playAs("fr", func(*loader.Loader) {})
		w.config.Offline, w.config.Profile.Language = true, "de"
		equal(t, "German is cached", w.cached(w.start(), loader.Bundles("text")), false)
	}
}

func TestSimultaneousKeepsStayWithinTheQuota(t *testing.T) {
	w, content := newWorld(t), files{"byte": []byte("1")}
	for i := range uint64(6) {
		content[fmt.Sprint(i)] = noise(i, 2_000_000)
	}
	w.publish(content)
	w.config.Quota = 5_000_000
	w.must(w.open().Close())
	done := make(chan error)
	for i := range 6 {
		go func() { done <- w.bot(fmt.Sprint("BOT_KEEPS=", i), "BOT_MAY_NOT_FIT=1") }()
	}
	var err error
	for range 6 {
		err = errors.Join(err, <-done)
	}
	w.must(err)
	l := w.open()
	equal(t, "kept bytes", w.usage(l).KeptBytes, 4_000_000)
	w.want(l, "byte", []byte("1"))
	w.wantWithinQuota(l)
}

func TestWhatIsKeptSinceTheLastGoodIndexOutlastsAReject(t *testing.T) {
	eachKind(t, func(w *world, publish func(files)) {
		w.config.RequireConfirmation = true
		publish(edition(1))
		l := w.open()
		w.want(l, "lazy/c", []byte("lazy/c 1"))
		w.must(l.ConfirmIndex(w.ctx))
		publish(edition(2))
		w.must(errors.Join(l.Refresh(w.ctx), l.Keep(loader.Bundles("kept")).Wait(w.ctx)))
		l.SetOffline(true)
		w.rejectCurrent(l)
		w.want(l, "kept/a", []byte("kept/a 1"))
	})
}

func TestAKeepOnAnOlderReleaseHoldsForTheNextRunToo(t *testing.T) {
	w := newWorld(t)
	w.publish(edition(1))
	older := w.open()
	w.must(older.Prefetch(loader.Concepts("lazy/c")).Wait(w.ctx))
	w.publish(edition(2))
	w.runBots(1, "lazy/c")
	w.must(errors.Join(older.Keep(loader.Bundles("kept")).Wait(w.ctx), older.Close()))
	w.config.Offline = true
	w.want(w.start(), "kept/a", []byte("kept/a 2"))
}

func TestKeepAndRemoveLeaveTheRestOfTheCacheAlone(t *testing.T) {
	w := newWorld(t)
	store := w.spy()
	w.putPlain(files{"a/1": []byte("one"), "b/1": []byte("two")}, true)
	l := w.open()
	w.must(l.Keep(loader.Bundles("a")).Wait(w.ctx))
	pins, err := store.ListRecords("v1/pins/kept/")
	w.must(err)
	lists := store.lists.Load()
	w.must(l.Keep(loader.Bundles("b")).Wait(w.ctx))
	freed, err := l.Remove(w.ctx, loader.Bundles("b"))
	w.must(err)
	equal(t, "freed", freed, 3)
	after, _ := store.ListRecords("v1/pins/kept/")
	equalLists(t, "pins", after, pins...)
	w.must(l.Close())
	w.must(w.open().Close())
	equal(t, "listings of the cache", store.lists.Load(), lists)
}

func TestAFootprintSaysWhatRemoveWouldFree(t *testing.T) {
	eachKind(t, func(w *world, publish func(files)) {
		content := blocks("one/a", "one/open", "one/by-name", "two/b", "unkept/c", "unkept/d")
		content["one/shared"] = content["two/b"]
		publish(content)
		l := w.open()
		w.must(l.Keep(loader.Content{Bundles: []string{"one", "two"}, Concepts: []string{"one/by-name"}}).Wait(w.ctx))
		w.want(l, "unkept/c", content["unkept/c"])
		f, err := l.Open(w.ctx, "one/open")
		w.must(err)
		defer f.Close()
		for _, step := range []struct {
			content loader.Content
			want    loader.Footprint
		}{
			{loader.Concepts("two/b"), loader.Footprint{Bytes: 100_000}},
			{loader.Bundles("one"), loader.Footprint{Bytes: 400_000, Freed: 100_000}},
			{loader.Bundles("unkept"), loader.Footprint{Bytes: 100_000, Freed: 100_000}},
			{loader.Everything(), loader.Footprint{Bytes: 300_000, Freed: 200_000}},
		} {
			kept := w.keptBundles(l)
			got, err := l.Footprint(w.ctx, step.content)
			w.must(err)
			equal(w, "footprint", got, step.want)
			equalLists(w, "kept", w.keptBundles(l), kept...)
			freed, err := l.Remove(w.ctx, step.content)
			w.must(err)
			equal(w, "freed", freed, got.Freed)
		}
		_, err = l.Footprint(w.ctx, loader.Bundles("typo"))
		is(w, err, fs.ErrNotExist)
	})
}

func TestRemoveFreesABundleThatIsStillArrivingInTheBackground(t *testing.T) {
	w, content := newWorld(t), blocks("a/here", "a/late")
	w.putPlain(content, true)
	w.config.Quota = 1 << 20
	l := w.open()
	w.must(l.Prefetch(loader.Concepts("a/here")).Wait(w.ctx))
	l.SetOffline(true)
	is(t, l.Keep(loader.Bundles("a")).Wait(w.ctx), loader.ErrOffline)
	gate := w.Hold(pathOf(content["a/late"]), -1)
	l.SetOffline(false)
	w.await(gate.Reached(), "the rest is requested")
	footprint, err := l.Footprint(w.ctx, loader.Bundles("a"))
	w.must(err)
	freed, err := l.Remove(w.ctx, loader.Bundles("a"))
	w.must(err)
	equal(t, "foreseen and freed", [2]int64{footprint.Freed, freed}, [2]int64{100_000, 100_000})
}
