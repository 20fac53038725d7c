package loader_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/testing/testenv"
	"github.com/satchel/satchel/loader"
	"github.com/satchel/satchel/loader/loadertest"
)

func TestAnAssetIsDownloadedOnceAndThenServesOffline(t *testing.T) {
	content := files{"small": []byte("hello"), "large": noise(1, 300_000), "empty": {}, "text": prose(2, 200_000)}
	eachKind(t, func(w *world, publish func(files)) {
		publish(content)
		l := w.open()
		w.wantAll(l, content)
		w.ClearLog()
		before := l.Stats().Hits
		w.wantAll(l, content)
		equalLists(w, "requests for cached assets", w.paths("/"))
		equal(w, "hits", l.Stats().Hits-before, 4)
		w.must(l.Close())
		w.Down()
		w.wantAll(w.start(), content)
	})
}

func TestAnAssetThatNobodyAsksForIsNotDownloaded(t *testing.T) {
	eachKind(t, func(w *world, publish func(files)) {
		publish(files{"a": noise(1, 1000), "b": noise(2, 50_000), "c": noise(3, 50_000)})
		l := w.open()
		w.ClearLog()
		w.want(l, "a", noise(1, 1000))
		w.must(l.Close())
		equal(w, "bytes sent", w.BodyBytes(loadertest.AnyPath), 1000)
	})
}

func TestAResumeAnsweredWithTheWholeFileGivesExactBytes(t *testing.T) {
	eachKind(t, func(w *world, publish func(files)) {
		data := noise(1, 400_000)
		publish(files{"a": data})
		l := w.open()
		w.ClearLog()
		w.Script(loadertest.AnyPath, loadertest.Cut(150_000), loadertest.IgnoreRange())
		w.want(l, "a", data)
		log := w.Requests(loadertest.AnyPath)
		equal(w, "the resume", fmt.Sprint(len(log), log[1].Range, log[1].Status), fmt.Sprint(2, "bytes=150000-", 200))
	})
}

func TestTheNextRunFetchesOnlyTheRest(t *testing.T) {
	testenv.Slow(t)
	for name, data := range map[string][]byte{"raw": noise(1, 600_000), "compressible": prose(1, 1_200_000)} {
		t.Run(name, func(t *testing.T) {
			eachKind(t, func(w *world, publish func(files)) {
				publish(files{"a": data})
				l := w.open()
				gate := w.Hold(loadertest.AnyPath, 300_000)
				pending := inBackground(w.ctx, l, "a")
				w.until("half is stored", func() bool {
					u, _ := l.Usage(w.ctx)
					return u.PartialBytes == 300_000
				})
				w.must(l.Close())
				is(w, (<-pending).err, loader.ErrClosed)
				w.await(gate.Abandoned(), "the connection closes")

				l = w.open()
				w.ClearLog()
				w.want(l, "a", data)
				equal(w, "the range", w.Requests(loadertest.AnyPath)[0].Range, "bytes=300000-")
			})
		})
	}
}

func TestAHashlessFileThatChangedIsNotSpliced(t *testing.T) {
	for name, fault := range map[string]loadertest.Fault{"strong": {}, "weak": loadertest.WeakValidators(), "none": loadertest.NoValidators()} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.setIndex(`[{"concept": "a", "concrete-asset": "a.bin"}]`)
			w.Put("a.bin", noise(1, 400_000))
			l := w.open()
			gate := loadertest.NewGate(200_000)
			w.Script("a.bin", loadertest.Combine(fault, gate.Fault()))
			pending := inBackground(w.ctx, l, "a")
			w.until("half has arrived", func() bool { return l.Stats().Bytes >= 200_000 })
			w.must(l.Close())
			<-pending
			w.Put("a.bin", noise(2, 400_000))
			w.want(w.open(), "a", noise(2, 400_000))
		})
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestASilentBodyIsResumedAndASlowOneFinishes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		silent, slow := strings.Repeat("1", 1000), strings.Repeat("2", 30)
		host := newQuietHost(fmt.Sprintf(`[{"concept": "silent", "concrete-asset": "silent", "sha256": "%s"},
			{"concept": "slow", "concrete-asset": "slow", "sha256": "%s"}]`, sumOf(silent), sumOf(slow)))
		host.set("/silent", silent)
		host.set("/slow", slow)
		host.config.StallTimeout, host.config.Attempts = time.Second, 3
		var asked []string // the host's lock guards it
		host.body = func(r *http.Request, body io.Reader) io.Reader {
			asked = append(asked, r.URL.Path+" "+r.Header.Get("Range"))
			switch asked[len(asked)-1] {
			case "/silent ":
				return io.MultiReader(io.LimitReader(body, 400), readerFunc(func([]byte) (int, error) {
					<-r.Context().Done()
					return 0, r.Context().Err()
				}))
			case "/slow ":
				return readerFunc(func(p []byte) (int, error) {
					time.Sleep(900 * time.Millisecond)
					return body.Read(p[:1])
				})
			}
			return body
		}
		l := host.open(t, nil)
		asked = nil
		is(t, l.Prefetch(loader.Everything()).Wait(t.Context()), nil)
		slices.Sort(asked)
		equalLists(t, "requests", asked, "/silent ", "/silent bytes=400-", "/slow ")
	})
}

func TestCallersShareADownloadUntilTheLastLeaves(t *testing.T) {
	w := newWorld(t)
	first, second := noise(1, 200_000), noise(2, 200_000)
	w.putPlain(files{"first": first, "second": second}, true)
	l := w.open()
	share := func(concept string, data []byte) (gate *loadertest.Gate, a, b <-chan outcome, cancelA, cancelB func()) {
		gate = w.Hold(pathOf(data), 1000)
		ctxA, cancelA := context.WithCancel(w.ctx)
		ctxB, cancelB := context.WithCancel(w.ctx)
		queued := countQueued(l)
		a, b = inBackground(ctxA, l, concept), inBackground(ctxB, l, concept)
		w.until("both wait", func() bool { return queued() == 2 })
		w.await(gate.Reached(), "the download is under way")
		return gate, a, b, cancelA, cancelB
	}

	gate, a, b, cancelA, cancelB := share("first", first)
	defer cancelB()
	cancelA()
	is(t, (<-a).err, context.Canceled)
	gate.Release()
	if got := <-b; !bytes.Equal(got.data, first) {
		t.Fatal(got.err)
	}
	equal(t, "requests", len(w.Requests(pathOf(first))), 1)

	gate, a, b, cancelA, cancelB = share("second", second)
	cancelA()
	cancelB()
	is(t, errors.Join((<-a).err, (<-b).err), context.Canceled)
	w.await(gate.Abandoned(), "the connection closes")
}

func TestAMissingFileFailsPromptlyAndWorksOnceTheHostIsFixed(t *testing.T) {
	for name, fault := range map[string]loadertest.Fault{"403": loadertest.Status(403), "404": loadertest.Status(404), "page": loadertest.HTML()} {
		t.Run(name, func(t *testing.T) {
			eachKind(t, func(w *world, publish func(files)) {
				publish(files{"a": noise(1, 5000)})
				l := w.open()
				w.ClearLog()
				w.Always(loadertest.AnyPath, fault)
				_, err := l.Bytes(w.ctx, "a")
				if !errors.Is(err, loader.ErrNotOnHost) && !errors.Is(err, loader.ErrCorrupt) || len(w.paths("/")) > 3 { // the head too, since the file may have been pruned
					w.Fatalf("got %v after %d requests", err, len(w.paths("/")))
				}
				mentions(w, err, `"a"`)
				u, _ := l.Usage(w.ctx)
				equal(w, "bytes cached", u.Bytes+u.PartialBytes, 0)
				w.Heal()
				w.want(l, "a", noise(1, 5000))
			})
		})
	}
}

func TestWrongBytesFromTheHostAreRefused(t *testing.T) {
	w := newWorld(t)
	data := noise(1, 100_000)
	w.putPlain(files{"a": data}, true)
	l := w.open()
	w.Always(pathOf(data), loadertest.Flip(70_000))
	_ = w.wantErr(l, "a", loader.ErrCorrupt)
	w.Always(pathOf(data), loadertest.Endless())
	_ = w.wantErr(l, "a", loader.ErrCorrupt)
	w.Heal()
	w.Script(pathOf(data), loadertest.Flip(5))
	w.want(l, "a", data)
}

func TestAFlippedByteInTheCacheIsNeverServed(t *testing.T) {
	testenv.Slow(t)
	for name, data := range map[string][]byte{"inline": noise(1, 2000), "file": noise(2, 300_000)} {
		t.Run(name, func(t *testing.T) {
			eachKind(t, func(w *world, publish func(files)) {
				publish(files{"a": data})
				damaged := func() {
					l := w.open()
					w.want(l, "a", data)
					w.must(l.Close())
					w.flipInCache(data[len(data)-100:][:32])
				}
				damaged()
				damaged() // which heals it first
				w.Down()
				is(w, w.wantErr(w.start(), "a", loader.ErrOffline), loader.ErrCorrupt)
			})
		})
	}
}

func TestAnOpenFileHealsInMidRead(t *testing.T) {
	w := newWorld(t)
	data := noise(1, 500_000)
	w.putPlain(files{"a": data}, true)
	f, err := w.open().Open(w.ctx, "a")
	w.must(err)
	defer f.Close()
	w.flipInCache(data[400_000:][:32])
	got, err := io.ReadAll(f)
	if err != nil || !bytes.Equal(got, data) {
		t.Fatalf("got %d bytes, %v", len(got), err)
	}
	equal(t, "downloads", len(w.Requests(pathOf(data))), 2)
}

// A smallDisk fails draft writes once they have used up its room.
type smallDisk struct {
	cache.Store
	room atomic.Int64
}

func newSmallDisk(room int64) *smallDisk {
	disk := &smallDisk{Store: cache.NewMemory()}
	disk.room.Store(room)
	return disk
}

type smallDraft struct {
	cache.Draft
	disk *smallDisk
}

func (s *smallDisk) Draft(key cache.Key, size int64) (cache.Draft, error) {
	d, err := s.Store.Draft(key, size)
	return smallDraft{d, s}, err
}

func (d smallDraft) Write(p []byte) (int, error) {
	if d.disk.room.Add(-int64(len(p))) < 0 {
		return 0, cache.ErrDiskFull
	}
	return d.Draft.Write(p)
}

func TestAFullDiskIsATypedErrorWithNoRetryStorm(t *testing.T) {
	w := newWorld(t)
	data := noise(1, 2_000_000)
	w.putPlain(files{"a": data}, true)
	disk := newSmallDisk(1_000_000)
	w.config.CacheDir, w.config.Store = "", disk
	l := w.open()
	_ = w.wantErr(l, "a", loader.ErrDiskFull)
	equal(t, "requests", len(w.Requests(pathOf(data))), 1)
	disk.room.Store(1 << 30)
	w.want(l, "a", data)
	if w.Requests(pathOf(data))[1].Range == "" {
		t.Error("the download started over")
	}
}

func TestWithNoNetworkRequestsFailFastAndThenRecover(t *testing.T) {
	w := newWorld(t)
	content := files{}
	for i := range 200 {
		content[fmt.Sprint(i)] = noise(uint64(i), 100)
	}
	w.putPlain(content, true)
	l := w.open()
	w.Down()
	p := l.Prefetch(loader.Everything())
	is(t, p.Wait(w.ctx), loader.ErrOffline)
	equal(t, "failures", p.Progress().Failed, 200)
	if retries := l.Stats().Retries; retries > 100 {
		t.Errorf("%d retries", retries)
	}
	w.Up()
	w.wantAll(l, content)

	l.SetOffline(true)
	is(t, l.Refresh(w.ctx), loader.ErrOffline)
	l.SetOffline(false)
	w.must(l.Refresh(w.ctx))
}

func TestErrorsNameTheConceptAndTheCause(t *testing.T) {
	w := newWorld(t)
	w.setIndex(`[{"concept": "loading-screen", "concrete-asset": [{"lang": "ja", "asset": "ja.png"}]},
		{"concept": "gone", "concrete-asset": "gone.png?signature=secret"}]`)
	l := w.open()
	err := w.wantErr(l, "loading-scren", fs.ErrNotExist)
	mentions(t, err, `did you mean "loading-screen"?`)
	if unknown, ok := errors.AsType[*index.UnknownError](err); !ok || unknown.Suggestion() != "loading-screen" {
		t.Errorf("%v is no UnknownError", err)
	}
	mentions(t, w.wantErr(l, "loading-screen", loader.ErrNoVariant), "language=ja")
	if err := w.wantErr(l, "gone", loader.ErrNotOnHost); strings.Contains(err.Error(), "secret") {
		t.Errorf("%v shows the query", err)
	}
	w.must(l.Close())
	_ = w.wantErr(l, "gone", loader.ErrClosed)
	is(t, l.Refresh(w.ctx), loader.ErrClosed)
	is(t, l.Prefetch(loader.Everything()).Wait(w.ctx), loader.ErrClosed)
	is(t, loader.Load(l.NewScope(), "gone", text).Err(), loader.ErrClosed)
	w.must(l.Close())
}

func TestOpenRefusesABadConfiguration(t *testing.T) {
	for want, c := range map[string]loader.Config{
		"neither IndexURL nor Baked": {},
		"both CacheDir and Store":    {IndexURL: "x.json", CacheDir: "d", Store: cache.NewMemory()},
		"negative":                   {IndexURL: "x.json", Quota: -1},
		"not a public key":           {IndexURL: "x.json", PublicKeys: []string{"abc"}},
		"not an http":                {IndexURL: "ftp://127.0.0.1/x.json"},
		"no value for {region}":      {IndexURL: "http://127.0.0.1/{region}/x.json"},
		"variable in its host":       {IndexURL: "http://{language}.localhost/x.json"},
		"not a version":              {IndexURL: "x.json", Profile: loader.Profile{ClientVersion: "new"}},
		"hold no index":              {Baked: os.DirFS(t.TempDir())},
	} {
		_, err := loader.Open(c)
		mentions(t, err, want)
	}
}

func TestMirrorsTakeOverAndOnlyTheyGetTheHeaders(t *testing.T) {
	w := newWorld(t)
	mirror, stranger := loadertest.NewOrigin(), loadertest.NewOrigin()
	defer mirror.Close()
	defer stranger.Close()
	w.setIndex(fmt.Sprintf(`[{"concept": "a", "concrete-asset": "a.txt"}, {"concept": "b", "concrete-asset": %q}]`, stranger.URL("b.txt")))
	mirror.Put("a.txt", []byte("a"))
	stranger.Put("b.txt", []byte("b"))
	w.config.Mirrors, w.config.Header = []string{mirror.URL("")}, http.Header{"X-Token": {"secret"}}
	l := w.open()
	w.Down()
	w.wantAll(l, files{"a": []byte("a"), "b": []byte("b")})
	equal(t, "the mirror's token", mirror.Requests("a.txt")[0].Header.Get("X-Token"), "secret")
	equal(t, "the stranger's token", stranger.Requests("b.txt")[0].Header.Get("X-Token"), "")
}

func TestOnlyALocalIndexMayNameLocalFiles(t *testing.T) {
	w := newWorld(t)
	dir := filepath.Join(t.TempDir(), "100% a+b #1")
	secret := "file:///" + strings.TrimPrefix(filepath.ToSlash(filepath.Join(dir, "secret")), "/")
	index := fmt.Sprintf(`[{"concept": "near", "concrete-asset": "secret"}, {"concept": "far", "concrete-asset": %q}]`, secret)
	w.must(errors.Join(os.Mkdir(dir, 0o700), os.WriteFile(filepath.Join(dir, "secret"), []byte("s"), 0o600), os.WriteFile(filepath.Join(dir, "i.json"), []byte(index), 0o600)))

	remote := w.config
	w.config.IndexURL = filepath.Join(dir, "i.json")
	w.wantAll(w.open(), files{"near": []byte("s"), "far": []byte("s")})

	w.config = remote // with the same cache, which now holds the file
	w.setIndex(index)
	if data, err := w.open().Bytes(w.ctx, "far"); err == nil {
		t.Fatalf("a remote index read %q", data)
	}
}

func TestNamesWithOddCharactersReachTheirFiles(t *testing.T) {
	w := newWorld(t)
	hosted := map[string]string{ // as typed, and the file's real name
		"a b.png": "a b.png", "c+d.png": "c+d.png", "50%.png": "50%.png", "#1.png": "#1.png", "e%20f.png": "e f.png",
		"g%20h.png": "g%20h.png", "caf\u00e9.png": "cafe\u0301.png", "the\u0301.png": "th\u00e9.png", `dir\i.png`: "dir/i.png", "j:k.png": "j:k.png",
	}
	var entries []string
	for typed, name := range hosted {
		w.Put(name, []byte(name))
		entries = append(entries, fmt.Sprintf(`{"concept": %q, "concrete-asset": %[1]q}`, typed))
	}
	w.setIndex("[" + strings.Join(entries, ",") + "]")
	l := w.open()
	for typed, name := range hosted {
		w.want(l, typed, []byte(name))
	}
}
