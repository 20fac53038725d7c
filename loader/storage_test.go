package loader_test

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/satchel/satchel/loader"
	"github.com/satchel/satchel/loader/loadertest"
)

// blocks returns files of 100 kB.
func blocks(names ...string) files {
	content := files{}
	for i, name := range names {
		content[name] = noise(uint64(i), 100_000)
	}
	return content
}

func (w *world) cachedOf(l *loader.Loader, names ...string) (cached []string) {
	for _, name := range names {
		if w.cached(l, loader.Concepts(name)) {
			cached = append(cached, name)
		}
	}
	return cached
}

func TestTheQuotaEvictsTheLeastRecentlyUsed(t *testing.T) {
	eachKind(t, func(w *world, publish func(files)) {
		content := blocks("a", "b", "c", "d", "e")
		publish(content)
		w.config.Quota = 320_000
		l := w.open()
		for _, name := range []string{"a", "b", "c", "a", "d"} {
			w.want(l, name, content[name])
		}
		equalLists(w, "cached", w.cachedOf(l, "a", "b", "c", "d", "e"), "a", "c", "d")
		w.want(l, "c", content["c"])
		w.must(l.Close())

		l = w.open()
		w.want(l, "e", content["e"])
		equalLists(w, "cached after a restart", w.cachedOf(l, "a", "b", "c", "d", "e"), "c", "d", "e")
	})
}

func TestTheQuotaSparesWhatIsKeptOrOpen(t *testing.T) {
	eachKind(t, func(w *world, publish func(files)) {
		content := blocks("k/kept", "open", "x", "y")
		content["huge"] = noise(9, 200_000)
		publish(content)
		w.config.Quota = 320_000
		l := w.open()
		w.must(l.Keep(loader.Bundles("k")).Wait(w.ctx))
		path, release, err := l.Path(w.ctx, "open")
		w.must(err)
		w.want(l, "x", content["x"])
		w.want(l, "y", content["y"])
		_ = w.wantErr(l, "huge", loader.ErrDiskFull)
		equalLists(w, "cached", w.cachedOf(l, "k/kept", "open", "x", "y"), "k/kept", "open", "y")
		if data, err := os.ReadFile(path); !bytes.Equal(data, content["open"]) {
			w.Fatal(err)
		}
		release()
		w.want(l, "huge", content["huge"])
		equalLists(w, "cached", w.cachedOf(l, "k/kept", "open", "y"), "k/kept")
	})
}

func TestReadersTakeTurnsUnderATightQuota(t *testing.T) {
	w := newWorld(t)
	content := blocks("a", "b", "c", "d", "e", "f", "g", "h")
	w.putPlain(content, true)
	w.config.Quota = 220_000
	l := w.open()
	var wg sync.WaitGroup
	for name, want := range content {
		wg.Go(func() {
			if got, err := l.Bytes(w.ctx, name); !bytes.Equal(got, want) {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if u, _ := l.Usage(w.ctx); u.Bytes+u.IndexBytes+u.PartialBytes > w.config.Quota {
		t.Errorf("usage %+v", u)
	}
}

func TestAPrefetchLargerThanTheQuotaSaysSo(t *testing.T) {
	w := newWorld(t)
	w.putPlain(blocks("a", "b", "c", "d"), true)
	w.config.Quota = 320_000
	p := w.open().Prefetch(loader.Everything())
	is(t, p.Wait(w.ctx), loader.ErrDiskFull)
	equal(t, "files", p.Progress().Files, 3)
}

func TestRemoveUnkeepAndClear(t *testing.T) {
	eachKind(t, func(w *world, publish func(files)) {
		content := blocks("one/a", "two/b", "loose")
		content["one/shared"] = content["two/b"]
		publish(content)
		l := w.open()
		w.must(l.Keep(loader.Bundles("one", "two")).Wait(w.ctx))
		w.want(l, "loose", content["loose"])
		u, _ := l.Usage(w.ctx)
		equal(w, "usage", u, loader.Usage{Objects: 3, Bytes: 300_000, KeptBytes: 200_000, IndexBytes: u.IndexBytes})

		freed, err := l.Remove(w.ctx, loader.Bundles("one"))
		w.must(err)
		equal(w, "bytes removed", freed, 100_000)
		kept, _ := l.Kept(w.ctx)
		equalLists(w, "kept", kept.Bundles, "two")
		equalLists(w, "cached", w.cachedOf(l, "one/a", "two/b", "loose"), "two/b", "loose")

		f, err := l.Open(w.ctx, "loose")
		w.must(err)
		defer f.Close()
		freed, err = l.Clear(w.ctx)
		w.must(err)
		equal(w, "bytes cleared", freed, 100_000)
		equalLists(w, "cached", w.cachedOf(l, "one/a", "two/b", "loose"), "loose")
		w.wantAll(l, content)
	})
}

func TestCollectSparesWhatRetainedIndexesName(t *testing.T) {
	eachKind(t, func(w *world, publish func(files)) {
		publish(edition(1))
		l := w.open()
		scope := l.NewScope()
		_, err := loader.Load(scope, "lazy/c", text).Wait(w.ctx)
		w.must(err)
		for n := 2; n <= 5; n++ {
			publish(edition(n))
			w.must(l.Refresh(w.ctx))
			w.want(l, "lazy/c", edition(n)["lazy/c"])
		}
		objectsAfterCollect := func() int {
			_, err := l.Collect(w.ctx)
			w.must(err)
			u, _ := l.Usage(w.ctx)
			return u.Objects
		}
		equal(w, "objects: the scope's, the previous and the current", objectsAfterCollect(), 3)
		scope.Close()
		equal(w, "objects once the scope has closed", objectsAfterCollect(), 2)
		w.must(l.Close())
		w.Down()
		l = w.start()
		equal(w, "objects after a restart", objectsAfterCollect(), 2)
		w.want(l, "lazy/c", []byte("lazy/c 5"))
	})
}

func TestCollectSparesOtherLanguagesAndOtherGames(t *testing.T) {
	w := newWorld(t)
	w.setIndex(titleIndex)
	for _, language := range []string{"de", "be@tarask", "ar_EG"} {
		w.Put("img/"+language+"/ultra/title.png", []byte(language))
		w.config.Profile = loader.Profile{Language: language, Quality: "ultra"}
		l := w.open()
		w.want(l, "title", []byte(language))
		w.must(l.Close())
	}
	w.Put("other.json", []byte("[]"))
	w.config.IndexURL = w.URL("other.json")
	l := w.open()
	freed, err := l.Collect(w.ctx)
	w.must(err)
	equal(t, "bytes freed", freed, 0)
}

func TestLoadersInOneProcessShareACacheAndADownload(t *testing.T) {
	eachKind(t, func(w *world, publish func(files)) {
		data := noise(1, 300_000)
		publish(files{"a": data})
		first, second := w.open(), w.open()
		w.ClearLog()
		gate := w.Hold(loadertest.AnyPath, 1000)
		a := inBackground(w.ctx, first, "a")
		w.await(gate.Reached(), "the first is under way")
		b := inBackground(w.ctx, second, "a")
		w.until("the second waits", func() bool { return second.Stats().Downloading == 1 })
		gate.Release()
		equal(w, "sizes", fmt.Sprint(len((<-a).data), len((<-b).data)), "300000 300000")
		equal(w, "requests", len(w.paths("/")), 1)
		w.must(first.Close())
		w.want(second, "a", data)
	})
}

func TestKeepHoldsWithNoIndexYetAndBesideAMisspeltName(t *testing.T) {
	w := newWorld(t)
	w.publish(files{"a/1": []byte("one"), "b/1": []byte("two")})
	w.config.Offline = true
	l := w.start()
	is(t, l.Keep(loader.Bundles("a")).Wait(w.ctx), loader.ErrOffline)
	l.SetOffline(false)
	w.until("it has arrived", func() bool {
		cached, _ := l.Cached(w.ctx, loader.Bundles("a"))
		return cached
	})
	is(t, l.Keep(loader.Bundles("b", "typo")).Wait(w.ctx), fs.ErrNotExist)
	equalLists(t, "kept", w.keptBundles(l), "a", "b")
}

func TestAKeptBundleThatTheIndexHasDroppedCanBeRemoved(t *testing.T) {
	w := newWorld(t)
	w.publish(files{"a/1": []byte("one"), "b/1": []byte("two")})
	l := w.open()
	w.must(l.Keep(loader.Bundles("a")).Wait(w.ctx))
	w.publish(files{"b/1": []byte("two")})
	w.must(l.Refresh(w.ctx))
	_, err := l.Remove(w.ctx, loader.Bundles("a"))
	w.must(err)
	equalLists(t, "kept", w.keptBundles(l))
	_, err = l.Remove(w.ctx, loader.Bundles("a"))
	is(t, err, fs.ErrNotExist)
}

func TestAScopeLargerThanTheQuotaLoadsAtItsDecodersPace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host := newQuietHost("")
		var entries []string
		for i := range 20 {
			data := strings.Repeat(string(rune('a'+i)), 20_000)
			host.set(fmt.Sprint("/", i), data)
			entries = append(entries, fmt.Sprintf(`{"concept": "%d", "concrete-asset": "%[1]d", "size": 20000, "sha256": "%x"}`, i, sha256.Sum256([]byte(data))))
		}
		host.set("/index.json", "["+strings.Join(entries, ",")+"]")
		host.config.Quota, host.config.Workers = 100_000, 1
		slow := loader.DecodeFunc(func(r io.Reader) (int64, error) {
			time.Sleep(time.Second)
			return io.Copy(io.Discard, r)
		})
		l := host.open(t, nil)
		scope := l.NewScope()
		for i := range 20 {
			loader.Load(scope, fmt.Sprint(i), slow)
		}
		time.Sleep(time.Minute)
		l.Update(time.Second)
		is(t, scope.Err(), nil)
		equal(t, "the scope is ready", scope.Ready(), true)
		equal(t, "requests", l.Stats().Requests <= 22, true)
	})
}

func TestRemoveTakesAVersionFromWhichNoPatchLeads(t *testing.T) {
	w, tune := newWorld(t), loader.Concepts("tune")
	w.publish(files{"tune": noise(1, 100_000)})
	l := w.open()
	w.must(l.Keep(tune).Wait(w.ctx))
	w.publish(files{"tune": noise(2, 100_000)})
	w.must(errors.Join(l.Refresh(w.ctx), l.Close()))
	l = w.open()
	footprint, err := l.Footprint(w.ctx, tune)
	w.must(err)
	freed, err := l.Remove(w.ctx, tune)
	w.must(err)
	equal(t, "its bytes, and those freed", [2]int64{footprint.Bytes, freed}, [2]int64{200_000, 200_000})
}
