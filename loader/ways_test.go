package loader_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/testing/testenv"
	"github.com/satchel/satchel/loader"
	"github.com/satchel/satchel/loader/loadertest"
)

func TestOneAnswerThatIgnoresARangeDoesNotTurnPacksOff(t *testing.T) {
	w, content := newWorld(t), sprites(600)
	w.publish(content)
	packs := len(w.released("packs/[0-9a-f]*"))
	var some loader.Content // so that no range is a whole pack
	for i := range len(content) {
		if i%40 > 0 {
			some.Concepts = append(some.Concepts, fmt.Sprintf("s/%04d", i))
		}
	}
	w.overLink("", func(w *world, k *link) {
		l := w.openOver(k)
		var once sync.Once
		k.answer = func(_ http.ResponseWriter, r *http.Request) bool {
			if span := r.Header.Get("Range"); span != "" && !strings.HasPrefix(span, "bytes=0-") {
				once.Do(func() { r.Header.Del("Range") })
			}
			return false
		}
		w.must(l.Prefetch(some).Wait(w.ctx))
		sent := k.taken()
		equal(w, "ranges ignored", sent.dropped, 1)
		atMost(w, "requests", int64(sent.requests), int64(2*packs))
	})
}

func TestAHandleRecoversOnceItsTokenIsFresh(t *testing.T) {
	w := newWorld(t)
	w.publish(files{"a": []byte("text")})
	for name, guarded := range map[string]string{"the whole host": "/", "only its objects": "/objects/"} {
		w.overLink(name, func(w *world, k *link) {
			var expired atomic.Bool
			w.config.PrepareRequest = func(r *http.Request) error {
				r.Header.Set("Expired", fmt.Sprint(expired.Load()))
				return nil
			}
			k.answer = func(out http.ResponseWriter, r *http.Request) bool {
				denied := r.Header.Get("Expired") == "true" && strings.HasPrefix(r.URL.Path, guarded)
				if denied {
					out.WriteHeader(http.StatusForbidden)
				}
				return denied
			}
			l := w.open()
			expired.Store(true)
			h := loader.Load(l.NewScope(), "a", text)
			for range 500 { // a failure shows only if an Update comes before the next try
				playFor(l, 20*time.Millisecond)
			}
			mentions(w, h.Err(), "403")
			equal(w, "it passes for a missing file", errors.Is(h.Err(), loader.ErrNotOnHost), guarded != "/")
			expired.Store(false)
			playFor(l, time.Minute)
			equal(w, "the value", value(h), "text")
		})
	}
}

func TestAStreamAndAKeepOfOneFileShareItsBytes(t *testing.T) {
	testenv.Slow(t)
	for name, data := range map[string][]byte{"a tune": noise(1, 1_080_000), "compressed": prose(1, 6<<20)} {
		w := newWorld(t)
		o := w.publishBig(data)
		for _, c := range []struct {
			connections int
			keepLeads   time.Duration
		}{{0, -time.Second}, {0, 0}, {0, time.Second}, {1, 0}, {1, time.Second}} {
			w.overLink(fmt.Sprint(name, c), func(w *world, k *link) {
				k.speed, w.config.Connections = 300_000, c.connections
				l := w.openOver(k)
				kept := make(chan error)
				go func() {
					time.Sleep(-c.keepLeads)
					kept <- l.Keep(loader.Concepts("big")).Wait(w.ctx)
				}()
				time.Sleep(c.keepLeads)
				f, start := w.stream(l), time.Now()
				w.wantAt(f, data, 0, 1)
				atMost(w, "milliseconds to the first byte", time.Since(start).Milliseconds(), 1000)
				w.wantRest(f, data)
				w.must(<-kept)
				atMost(w, "bytes sent", k.taken().bytes, o.ChunkFile().Size+200_000)
				l.SetOffline(true)
				w.want(l, "big", data)
			})
		}
	}
}

func TestAKeepOutlastsABusyHostThatMakesItsStreamGiveUp(t *testing.T) {
	w, data := newWorld(t), noise(1, 3<<20)
	o := w.publishBig(data)
	w.overLink("", func(w *world, k *link) {
		l, until := w.openOver(k), time.Now().Add(15*time.Second)
		k.answer = func(out http.ResponseWriter, r *http.Request) bool {
			busy := time.Now().Before(until) && strings.HasSuffix(r.URL.Path, o.File().Path)
			if busy {
				out.WriteHeader(http.StatusServiceUnavailable)
			}
			return busy
		}
		f, p := w.stream(l), l.Keep(loader.Concepts("big"))
		time.Sleep(time.Second)
		mentions(w, <-readInBackground(f, 0), "503")
		w.must(p.Wait(w.ctx))
		w.wantRest(f, data)
	})
}

func TestStreamsTakeTheirTurnInTheQueue(t *testing.T) {
	w, content := newWorld(t), files{}
	for i := range uint64(4) {
		content[fmt.Sprint(i)] = noise(i, 3<<20)
	}
	w.publish(content)
	readAll := func(w *world, l *loader.Loader, concept string, priority loader.Priority) {
		f, err := l.Open(w.ctx, concept, loader.Stream, priority)
		if err == nil {
			defer f.Close()
			_, err = io.Copy(io.Discard, f)
		}
		if err != nil {
			w.Error(err)
		}
	}
	w.overLink("Connections", func(w *world, k *link) {
		w.config.Connections = 2
		l := w.openOver(k)
		var readers sync.WaitGroup
		for concept := range content {
			readers.Go(func() { readAll(w, l, concept, loader.Normal) })
		}
		readers.Wait()
		equal(w, "requests at once", k.peak, 2)
	})
	w.overLink("a pause", func(w *world, k *link) {
		l := w.openOver(k)
		var reader sync.WaitGroup
		reader.Go(func() { readAll(w, l, "0", loader.Background) })
		time.Sleep(4 * roundTrip)
		l.PauseBackground(true)
		time.Sleep(time.Second)
		before := k.taken().bytes
		time.Sleep(time.Minute)
		equal(w, "traffic while paused", k.taken(), traffic{})
		l.PauseBackground(false)
		reader.Wait()
		if after := k.taken().bytes; before == 0 || after == 0 || before+after > 3<<20+400_000 {
			w.Errorf("%d bytes came before the pause, and %d after it", before, after)
		}
	})
	w.overLink("other loaders", func(w *world, k *link) {
		var readers sync.WaitGroup
		for _, l := range []*loader.Loader{w.open(), w.open(), w.openOver(k)} {
			readers.Go(func() { readAll(w, l, "0", loader.Urgent) })
		}
		readers.Wait()
		atMost(w, "bytes sent", k.taken().bytes, 3<<20*3/2)
	})
}

func TestProgressLeavesOutWhatAStreamBroughtDuringAPause(t *testing.T) {
	w, data := newWorld(t), noise(1, 4<<20)
	w.publishBig(data)
	w.overLink("", func(w *world, k *link) {
		l := w.openOver(k)
		p := l.Prefetch(loader.Concepts("big"))
		time.Sleep(2 * roundTrip)
		p.Pause()
		time.Sleep(time.Second)
		own, f := p.Progress().Bytes, w.stream(l)
		w.wantAt(f, data, 2<<20, 1<<20)
		w.must(f.Close())
		k.taken()
		p.Resume()
		w.must(p.Wait(w.ctx))
		own += k.taken().bytes
		equal(w, "bytes counted", p.Progress().Bytes, own)
		equal(w, "total", p.Progress().TotalBytes, own)
		atMost(w, "bytes sent for the prefetch", own, 3<<20+200_000)
	})
}

// A forgetfulStore cannot open some objects that it lists, as if they were damaged.
type forgetfulStore struct {
	cache.Store
	loses func(cache.Entry) bool
}

func (s *forgetfulStore) Open(d cache.Digest) (cache.Object, error) {
	if e, err := s.Stat(d); err == nil && s.loses != nil && s.loses(e) {
		return nil, cache.ErrMissing
	}
	return s.Store.Open(d)
}

func TestADamagedPartCostsOnlyItsOwnBytes(t *testing.T) {
	w, data := newWorld(t), noise(1, 8<<20)
	o := w.publishBig(data)
	w.overLink("", func(w *world, k *link) {
		store := &forgetfulStore{Store: w.config.Store}
		w.config.Store = store
		l := w.openOver(k)
		f := w.stream(l)
		for offset := 1 << 19; offset < len(data); offset += 1 << 20 {
			w.wantAt(f, data, offset, 1)
		}
		w.must(f.Close())
		k.taken()
		store.loses = func(e cache.Entry) bool { return e.Size > o.Chunks.Size && e.Size < o.Size }
		p := l.Prefetch(loader.Concepts("big"))
		w.must(p.Wait(w.ctx))
		sent := k.taken()
		equal(w, "ranges dropped", sent.dropped, 0)
		equal(w, "bytes sent", sent.bytes, o.Size)
		equal(w, "bytes counted", p.Progress().Bytes, o.Size)
		w.want(l, "big", data)
	})
}

func TestManySmallPatchesShareARange(t *testing.T) {
	testenv.Slow(t)
	w, content := newWorld(t), files{}
	for i := range uint64(200) {
		content[fmt.Sprint("text/", i)] = prose(i, 8000)
	}
	w.publish(content)
	l := w.open()
	w.must(l.Prefetch(loader.Everything()).Wait(w.ctx))
	w.must(l.Close())
	held, wholePacks := w.config.CacheDir, w.released("packs/[0-9a-f]*")
	for name, data := range content {
		content[name] = inserted(data, 1000, 20)
	}
	w.publish(content)
	for fault, requests := range map[string]int64{"none": 2, "damage": 4, "no pack": 202} {
		w.config.CacheDir = t.TempDir()
		w.must(os.CopyFS(w.config.CacheDir, os.DirFS(held)))
		l = w.open()
		for _, pack := range w.released("packs/[0-9a-f]*") {
			if f, ok := map[string]loadertest.Fault{"damage": loadertest.Flip(500), "no pack": loadertest.Status(404)}[fault]; ok && !slices.Contains(wholePacks, pack) {
				w.Always(pack, f)
			}
		}
		w.ClearLog()
		w.must(l.Prefetch(loader.Everything()).Wait(w.ctx))
		atMost(t, fault+": requests", int64(len(w.paths("/"))), requests)
		atMost(t, fault+": bytes sent", w.BodyBytes(loadertest.AnyPath), 200*200)
		w.Heal()
		l.SetOffline(true)
		w.wantAll(l, content)
	}
}

func TestAPrefetchWhoseObjectsHaveLeftTheHostGoesOnWithTheNewestIndex(t *testing.T) {
	for name, start := range map[string]func(*loader.Loader, loader.Content, ...loader.Option) *loader.Prefetch{
		"Prefetch": (*loader.Loader).Prefetch, "Keep": (*loader.Loader).Keep,
	} {
		t.Run(name, func(t *testing.T) {
			w, content := newWorld(t), files{"stays": noise(1, 200_000), "changes": noise(2, 200_000)}
			w.publish(content)
			pruned := w.index().Concept("changes").Variants[0].File().Path
			w.config.Baked = w.bake(false)
			content["changes"] = noise(3, 200_000)
			w.publish(content)
			w.must(os.Remove(filepath.Join(w.out, pruned)))
			head := w.Hold("live.json", -1)
			l := w.start()
			p := start(l, loader.Everything())
			w.until("the old release has given what it can", func() bool { return p.Progress().Files == 1 && len(w.Requests(pruned)) > 0 })
			equal(t, "failures so far", p.Progress().Failed, 0)
			head.Release()
			w.must(p.Wait(w.ctx))
			got := p.Progress()
			equal(t, "progress", fmt.Sprint(got.Failed, got.Fraction(), got.Bytes >= 200_000, got.Files+got.Cached), "0 1 true 2")
			w.must(l.Refresh(w.ctx))
			l.SetOffline(true)
			w.wantAll(l, content)
		})
	}
}
