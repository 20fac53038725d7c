package loader_test

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/client/probe"
	"github.com/satchel/satchel/loader"
	"github.com/satchel/satchel/loader/loadertest"
)

// A spyStore lets a test see and refuse writes of records, and act when an object has
// been looked up or committed.
type spyStore struct {
	cache.Store
	onRecord atomic.Pointer[func(name string) error]
	onStat   atomic.Pointer[func(cache.Digest)]
	onCommit atomic.Pointer[func(cache.Digest)]
	lists    atomic.Int32
}

func (s *spyStore) List() ([]cache.Entry, error) {
	s.lists.Add(1)
	return s.Store.List()
}

func (s *spyStore) SetRecord(name string, value []byte) error {
	if f := s.onRecord.Load(); f != nil && len(value) > 0 {
		if err := (*f)(name); err != nil {
			return err
		}
	}
	return s.Store.SetRecord(name, value)
}

func (s *spyStore) UpdateRecord(name string, update func([]byte) []byte) error {
	old, _ := s.Record(name)
	if f := s.onRecord.Load(); f != nil && len(update(old)) > 0 {
		if err := (*f)(name); err != nil {
			return err
		}
	}
	return s.Store.UpdateRecord(name, update)
}

func (s *spyStore) Stat(d cache.Digest) (cache.Entry, error) {
	e, err := s.Store.Stat(d)
	if f := s.onStat.Load(); f != nil {
		(*f)(d)
	}
	return e, err
}

func (s *spyStore) Draft(key cache.Key, size int64) (cache.Draft, error) {
	d, err := s.Store.Draft(key, size)
	if err != nil {
		return nil, err
	}
	return spyDraft{d, s}, nil
}

type spyDraft struct {
	cache.Draft
	store *spyStore
}

func (d spyDraft) Commit(want cache.Digest) (cache.Digest, error) {
	digest, err := d.Draft.Commit(want)
	if f := d.store.onCommit.Load(); f != nil && err == nil {
		(*f)(digest)
	}
	return digest, err
}

func (w *world) spy() *spyStore {
	s := &spyStore{Store: cache.NewMemory()}
	w.config.Store, w.config.CacheDir = s, ""
	return s
}

func sumOf(text string) cache.Digest { return sha256.Sum256([]byte(text)) }

func loseRecords(t testing.TB, s cache.Store, prefix string) {
	t.Helper()
	names, err := s.ListRecords(prefix)
	if err != nil || len(names) == 0 {
		t.Fatalf("no record starts with %q: %v", prefix, err)
	}
	for _, name := range names {
		is(t, s.SetRecord(name, nil), nil)
	}
}

func (w *world) keptBundles(l *loader.Loader) []string {
	w.Helper()
	kept, err := l.Kept(w.ctx)
	w.must(err)
	return kept.Bundles
}

func TestARunningLoaderPutsLostRecordsBack(t *testing.T) {
	for _, prefix := range []string{"v1/", "v1/kept/", "v1/pins/", "v1/indexes/"} {
		t.Run(prefix, func(t *testing.T) {
			w := newWorld(t)
			store := w.spy()
			w.putPlain(files{"a/1": []byte("one")}, true)
			l := w.open()
			w.must(l.Keep(loader.Bundles("a")).Wait(w.ctx))
			before, err := store.ListRecords("")
			w.must(err)
			loseRecords(t, store, prefix)
			equalLists(t, "kept", w.keptBundles(l), "a")
			w.must(l.Close())
			after, err := store.ListRecords("")
			w.must(err)
			equalLists(t, "records", after, before...)
		})
	}
}

func TestAnIdleLoaderPutsLostRecordsBackWithinAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := cache.NewMemory()
		l, err := loader.Open(loader.Config{Store: store, Baked: fstest.MapFS{
			"index.json": {Data: []byte(`[{"concept": "a", "concrete-asset": "a.txt"}]`)}, "a.txt": {Data: []byte("a")},
		}})
		is(t, err, nil)
		defer l.Close()
		is(t, l.Keep(loader.Concepts("a")).Wait(t.Context()), nil)
		synctest.Wait()
		before, _ := store.ListRecords("")
		loseRecords(t, store, "v1/")
		time.Sleep(time.Minute + time.Second)
		after, _ := store.ListRecords("")
		equalLists(t, "records", after, before...)
	})
}

func TestPinsLostBetweenRunsComeBack(t *testing.T) {
	w := newWorld(t)
	store := w.spy()
	w.putPlain(files{"a/1": []byte("one")}, true)
	w.must(w.open().Close())
	loseRecords(t, store, "v1/pins/")
	u, err := w.open().Usage(w.ctx)
	w.must(err)
	equal(t, "the index is pinned", u.IndexBytes > 0, true)
}

func TestAnIndexDamagedUnderARunningLoaderIsStoredAgain(t *testing.T) {
	w := newWorld(t)
	w.putPlain(files{"a/a-long-concept-name": []byte("one")}, true)
	l := w.open()
	w.must(l.Keep(loader.Bundles("a")).Wait(w.ctx))
	w.flipInCache([]byte("a-long-concept-name"))
	w.must(l.Close())
	w.config.Offline = true
	w.want(w.start(), "a/a-long-concept-name", []byte("one"))
}

func TestAStaleHeadIsBetterThanALostIndex(t *testing.T) {
	w := newWorld(t)
	store := w.spy()
	w.publish(files{"a": []byte("one")})
	stale := w.head()
	w.publish(files{"a": []byte("two")})
	w.must(w.open().Close())
	entries, err := store.List()
	w.must(err)
	for _, e := range entries {
		w.must(store.Delete(e.Digest))
	}
	w.Put("live.json", stale)
	w.want(w.start(), "a", []byte("one"))
}

func TestAnEndlessHeadIsRefusedEarly(t *testing.T) {
	w := newWorld(t)
	w.publish(files{"a": []byte("one")})
	w.Always("live.json", loadertest.Endless())
	l := w.start()
	mentions(t, probe.Of(l).AwaitRefresh(w.ctx), "the head is larger")
	equal(t, "stopped early", l.Stats().Bytes < 16<<20, true)
}

func TestAnEndlessBodyIsRefusedWhereTheIndexSaysEmpty(t *testing.T) {
	w := newWorld(t)
	w.setIndex(`[{"concept": "empty", "concrete-asset": "empty.bin", "size": 0}]`)
	w.Put("empty.bin", nil)
	w.Script("empty.bin", loadertest.Endless())
	l := w.open()
	_ = w.wantErr(l, "empty", loader.ErrCorrupt)
	w.want(l, "empty", nil)
}

func TestRemoveAndClearWorkWhileNothingCanBeWritten(t *testing.T) {
	for name, remove := range map[string]func(*world, *loader.Loader) (int64, error){
		"Remove": func(w *world, l *loader.Loader) (int64, error) { return l.Remove(w.ctx, loader.Bundles("a")) },
		"Clear":  func(w *world, l *loader.Loader) (int64, error) { return l.Clear(w.ctx) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			store := w.spy()
			w.putPlain(files{"a/1": []byte("one")}, true)
			l := w.open()
			w.must(l.Keep(loader.Bundles("a")).Wait(w.ctx))
			store.onRecord.Store(new(func(string) error {
				if _, err := store.Stat(sumOf("one")); err == nil {
					return cache.ErrDiskFull
				}
				return nil
			}))
			freed, err := remove(w, l)
			w.must(err)
			equal(t, "freed", freed, 3)
			w.must(l.Close())
			equalLists(t, "kept", w.keptBundles(w.open()))
		})
	}
}

func TestAFailedKeepArrivesInTheBackground(t *testing.T) {
	w := newWorld(t)
	w.putPlain(files{"a/1": []byte("one"), "b/1": []byte("two")}, true)
	l := w.open()
	w.must(l.Keep(loader.Bundles("b")).Wait(w.ctx))
	l.SetOffline(true)
	is(t, l.Keep(loader.Bundles("a")).Wait(w.ctx), loader.ErrOffline)
	l.SetOffline(false)
	w.until("the kept bundle has arrived", func() bool { return w.cached(l, loader.Bundles("a")) })
}

func TestKeepingMoreHoldsBackAPendingIndex(t *testing.T) {
	w := newWorld(t)
	w.config.Activation = loader.Manual
	w.putPlain(files{"a/1": []byte("one")}, true)
	l := w.open()
	w.putPlain(files{"a/1": []byte("two")}, true)
	w.must(l.Refresh(w.ctx))
	pending, _ := l.PendingIndex()
	gate := w.Hold(pathOf([]byte("two")), 0)
	w.must(l.Keep(loader.Bundles("a")).Wait(w.ctx))
	mentions(t, l.Activate(pending.ID), "not ready")
	gate.Release()
	w.until("the index can be activated", func() bool { return l.Activate(pending.ID) == nil })
	l.SetOffline(true)
	w.want(l, "a/1", []byte("two"))
}

func TestKeepBringsTheFormOfWhicheverIndexIsCurrent(t *testing.T) {
	w := newWorld(t)
	w.config.Activation = loader.Manual
	w.putPlain(files{"a/1": []byte("one")}, true)
	l := w.open()
	w.putPlain(files{"a/1": []byte("two")}, true)
	w.must(l.Refresh(w.ctx))
	l.PauseBackground(true)
	w.must(l.Keep(loader.Content{Bundles: []string{"a"}, Pending: true}).Wait(w.ctx))
	l.SetOffline(true)
	w.want(l, "a/1", []byte("one"))
}

func TestKeepingAgainOfflineLeavesTheOldLanguagePlayable(t *testing.T) {
	w := newWorld(t)
	w.publish(files{
		"satchel.toml":  []byte("[[asset]]\nfiles = 'text/{language}/intro'\n"),
		"text/en/intro": []byte("hello"), "text/de/intro": []byte("hallo"),
	})
	l := w.open()
	w.must(l.Keep(loader.Concepts("text/intro")).Wait(w.ctx))
	w.must(l.Close())
	w.config.Offline, w.config.Profile.Language = true, "de"
	l = w.start()
	is(t, l.Keep(loader.Concepts("text/intro")).Wait(w.ctx), loader.ErrOffline)
	w.want(l, "text/intro", []byte("hello"))
}

func TestAScopeOnAnOlderReleaseKeepsItsStandIn(t *testing.T) {
	w := newWorld(t)
	release := func(n string) files {
		return files{
			"satchel.toml":  []byte("[[asset]]\nfiles = 'level/{language}/text'\n"),
			"level/en/text": []byte("hello " + n), "level/de/text": []byte("hallo " + n), "level/map": []byte("map " + n),
		}
	}
	w.publish(release("1"))
	w.config.Activation = loader.Manual
	l := w.open()
	w.must(l.Keep(loader.Bundles("level")).Wait(w.ctx))
	w.must(l.Close())

	w.publish(release("2"))
	w.config.Profile.Language = "de"
	w.must(os.RemoveAll(filepath.Join(w.out, "packs")))
	w.must(os.Remove(filepath.Join(w.out, fmt.Sprintf("objects/%.2s/%[1]s", sumOf("hallo 1")))))
	l = w.open()
	scope := l.NewScope()
	_, err := loader.Load(scope, "level/map", text).Wait(w.ctx)
	w.must(err)
	pending, _ := l.PendingIndex()
	w.must(l.Activate(pending.ID))
	w.must(l.Keep(loader.Bundles("level")).Wait(w.ctx))
	l.SetOffline(true)
	got, err := loader.Load(scope, "level/text", text).Wait(w.ctx)
	w.must(err)
	equal(t, "the text", got, "hello 1")
}

func TestAPrefetchIsNotEvictedWhileItIsPlanned(t *testing.T) {
	w := newWorld(t)
	store := w.spy()
	first := strings.Repeat("1", 40_000)
	w.config.Quota = 100_000
	w.putPlain(files{"first": []byte(first), "second": noise(2, 40_000), "third": noise(3, 40_000)}, true)
	l := w.open()
	w.must(l.Prefetch(loader.Concepts("first")).Wait(w.ctx))
	w.must(l.Prefetch(loader.Concepts("second")).Wait(w.ctx))
	store.onStat.Store(new(func(d cache.Digest) {
		if d == sumOf(first) && store.onStat.Swap(nil) != nil {
			_, _ = l.Bytes(w.ctx, "third") // which needs the room of one of the two
		}
	}))
	w.must(l.Prefetch(loader.Concepts("first")).Wait(w.ctx))
	equal(t, "cached", w.cached(l, loader.Concepts("first")), true)
}

func TestUnderAQuotaADownloadIsSafeFromItsCommitToItsDelivery(t *testing.T) {
	eachKind(t, func(w *world, publish func(files)) {
		store, data := w.spy(), noise(1, 1000)
		w.config.Quota = 100_000
		publish(files{"a": data})
		l := w.open()
		w.ClearLog()
		var swept atomic.Bool
		sweep := func(d cache.Digest) {
			if d == sha256.Sum256(data) && swept.CompareAndSwap(false, true) {
				_, _ = l.Clear(w.ctx) // which spares what the quota would
			}
		}
		if strings.HasSuffix(w.Name(), "hashless") {
			// Its commit shuts deletions out, so the sweep comes at the next step, which looks the object up.
			store.onCommit.Store(new(func(cache.Digest) { store.onStat.Store(&sweep) }))
		} else {
			store.onCommit.Store(&sweep)
		}
		w.want(l, "a", data)
		equal(w, "swept", swept.Load(), true)
		equal(w, "requests", len(w.paths("/")), 1)
	})
}

func TestAPendingIndexServesIfTheOnlyOtherIsDamaged(t *testing.T) {
	w := newWorld(t)
	w.config.Activation = loader.Manual
	// Open reads only the start of an index, so the damage is found after it has returned.
	index := func(last string) string {
		var text strings.Builder
		for i := range 5000 {
			fmt.Fprintf(&text, `{"concept": "c%d", "concrete-asset": "a.txt"},`, i)
		}
		return "[" + text.String() + `{"concept": "` + last + `", "concrete-asset": "a.txt"}]`
	}
	w.Put("a.txt", []byte("a"))
	w.setIndex(index("only-in-the-first"))
	l := w.open()
	w.want(l, "c0", []byte("a"))
	w.setIndex(index("only-in-the-second"))
	w.must(l.Refresh(w.ctx))
	w.must(l.Close())

	w.flipInCache([]byte("only-in-the-first"))
	w.config.Offline = true
	l = w.start()
	is(t, l.Refresh(w.ctx), loader.ErrOffline)
	w.want(l, "only-in-the-second", []byte("a"))
}

func TestANewHandleDoesNotShowBeforeTheSwapThatIsDue(t *testing.T) {
	w := newWorld(t)
	w.putPlain(files{"a": []byte("a1"), "b": []byte("b1")}, true)
	l := w.open()
	scope := l.NewScope(loader.Follow)
	decoded := make(chan struct{}, 2)
	counted := loader.DecodeFunc(func(r io.Reader) (string, error) {
		data, err := io.ReadAll(r)
		decoded <- struct{}{}
		return string(data), err
	})
	a := loader.Load(scope, "a", counted)
	w.play(l, "a shows", scope.Ready)
	w.putPlain(files{"a": []byte("a2"), "b": []byte("b2")}, true)
	w.must(l.Refresh(w.ctx))
	w.until("the swap is due", func() bool { return len(decoded) == 2 && probe.Of(l).Tasks() == 1 })
	b := loader.Load(scope, "b", text, loader.Urgent)
	_, err := b.Wait(w.ctx)
	w.must(err)
	for value(b) == "" {
		l.Update(0)
	}
	equal(t, "shown together", value(a)+value(b), "a2b2")
}

func TestCollectDeletesAPartialDownloadThatAPackHasOvertaken(t *testing.T) {
	w := newWorld(t)
	content := files{"a/1": noise(1, 20_000), "a/2": noise(2, 20_000)}
	w.publish(content)
	l := w.open()
	w.Hold(loadertest.AnyPath, 10_000)
	p := l.Prefetch(loader.Concepts("a/1"))
	w.until("half has arrived", func() bool { return p.Progress().Bytes == 10_000 })
	w.must(l.Close())

	l = w.open()
	w.must(l.Prefetch(loader.Bundles("a")).Wait(w.ctx))
	_, err := l.Collect(w.ctx)
	w.must(err)
	u, err := l.Usage(w.ctx)
	w.must(err)
	equal(t, "partial bytes", u.PartialBytes, 0)
}

func TestCloseDoesNotAbandonAValueThatIsBeingFinished(t *testing.T) {
	w := newWorld(t)
	w.putPlain(files{"a": []byte("one")}, true)
	l := w.open()
	var steps []string
	loader.Load(l.NewScope(), "a", loader.NewDecoder(loader.Phases[int, int]{
		Decode: func(*loader.Source) (int, error) { return 0, nil },
		Finish: func(int, loader.Tick) (int, bool, error) {
			closed := make(chan error)
			go func() { closed <- l.Close() }() // as a signal handler would
			w.must(<-closed)
			steps = append(steps, "finished")
			return 0, true, nil
		},
		Abandon: func(int) { steps = append(steps, "abandoned") },
		Release: func(int) { steps = append(steps, "released") },
	}))
	w.play(l, "the finishing phase has run", func() bool { return len(steps) > 0 })
	equalLists(t, "steps", steps, "finished", "released")
}

func TestTheKeptListOutlivesTheCatalogueButNotAClear(t *testing.T) {
	w := newWorld(t)
	w.publish(edition(1))
	l := w.open()
	keptAfterLosingTheCatalogue := func() []string {
		w.must(l.Close())
		catalogues, _ := filepath.Glob(filepath.Join(w.config.CacheDir, "*", "*.db"))
		equal(t, "catalogues", len(catalogues), 1)
		w.must(os.Remove(catalogues[0]))
		l = w.open()
		kept, err := l.Kept(w.ctx)
		w.must(err)
		return kept.Bundles
	}
	w.must(l.Keep(loader.Bundles("kept")).Wait(w.ctx))
	equalLists(t, "kept", keptAfterLosingTheCatalogue(), "kept")
	w.until("the bundle is back", func() bool { return w.cached(l, loader.Bundles("kept")) })
	_, err := l.Clear(w.ctx)
	w.must(err)
	equalLists(t, "kept after Clear", keptAfterLosingTheCatalogue())
}
