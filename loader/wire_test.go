package loader_test

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/testing/testenv"
	"github.com/satchel/satchel/loader"
	"github.com/satchel/satchel/loader/loadertest"
)

// sprites returns n small files, every fourth of them compressible.
func sprites(n int) files {
	content := files{}
	for i := range n {
		generate := noise
		if i%4 == 0 {
			generate = prose
		}
		content[fmt.Sprintf("s/%04d", i)] = generate(uint64(i), 500+i*37%1500)
	}
	return content
}

// released returns the paths of the release's files that match a pattern.
func (w *world) released(pattern string) []string {
	paths, err := filepath.Glob(filepath.Join(w.out, filepath.FromSlash(pattern)))
	if err != nil || len(paths) == 0 {
		w.Fatalf("the release has no %s: %v", pattern, err)
	}
	for i, path := range paths {
		paths[i] = filepath.ToSlash(strings.TrimPrefix(path, w.out))
	}
	return paths
}

func packedWorld(t *testing.T) (*world, *loader.Loader, files) {
	t.Parallel()
	w, content := newWorld(t), sprites(300)
	w.publish(content)
	l := w.open()
	w.ClearLog()
	return w, l, content
}

func TestABundleOfSmallFilesTakesAFewRanges(t *testing.T) {
	w, l, content := packedWorld(t)
	p := l.Prefetch(loader.Bundles("s"))
	w.must(p.Wait(w.ctx))
	w.wantAll(l, content)
	equal(t, "requests", len(w.paths("/")), len(w.released("packs/[0-9a-f]*")))
	equal(t, "bytes", w.BodyBytes(loadertest.AnyPath), p.Progress().TotalBytes)
}

func TestAScatteredSelectionFetchesLittleMoreThanItNeeds(t *testing.T) {
	testenv.Slow(t)
	w, _, content := packedWorld(t)
	for _, share := range []float64{0.1, 0.5, 0.95} {
		random := rand.New(rand.NewPCG(1, 2))
		names := slices.DeleteFunc(slices.Sorted(maps.Keys(content)), func(string) bool { return random.Float64() > share })
		w.config.CacheDir = t.TempDir()
		l := w.open()
		w.ClearLog()
		p := l.Prefetch(loader.Concepts(names...))
		w.must(p.Wait(w.ctx))
		if sent, needed := w.BodyBytes(loadertest.AnyPath), p.Progress().TotalBytes; sent > needed*11/10 {
			t.Errorf("%v of the bundle: %d bytes sent for %d", share, sent, needed)
		}
		u, _ := l.Usage(w.ctx)
		equal(t, "objects stored", u.Objects, len(names))
	}
}

func TestAnUrgentAssetDoesNotWaitBehindARange(t *testing.T) {
	w, l, content := packedWorld(t)
	gate := loadertest.NewGate(10_000)
	for _, pack := range w.released("packs/[0-9a-f]*") {
		w.Always(pack, gate.Fault())
	}
	p := l.Prefetch(loader.Everything())
	w.await(gate.Reached(), "the range is held")
	w.want(l, "s/0299", content["s/0299"])
	gate.Release()
	w.must(p.Wait(w.ctx))
	equal(t, "files", p.Progress().Files, 300)
}

func TestACutRangeKeepsEveryCompleteAsset(t *testing.T) {
	testenv.Slow(t)
	w, l, content := packedWorld(t)
	pack := w.released("packs/[0-9a-f]*")
	if len(pack) != 1 {
		t.Fatalf("the test wants one pack, not %d", len(pack))
	}
	w.Hold(pack[0], 100_000)
	p := l.Prefetch(loader.Everything())
	w.until("what is complete is stored", func() bool { return p.Progress().Bytes > 100_000-2000 })
	w.must(l.Close())

	l = w.open()
	w.ClearLog()
	w.must(l.Prefetch(loader.Everything()).Wait(w.ctx))
	if sent, rest := w.BodyBytes(loadertest.AnyPath), p.Progress().TotalBytes-100_000; sent > rest+2000 {
		t.Errorf("%d bytes sent, for the %d that remained", sent, rest)
	}
	w.wantAll(l, content)
}

func TestAFailingPackFallsBackToSingleObjects(t *testing.T) {
	testenv.Slow(t)
	for name, fault := range map[string]loadertest.Fault{
		"ranges ignored": loadertest.IgnoreRange(), "missing": loadertest.Status(404), "a page": loadertest.HTML(), "damaged": loadertest.Flip(50_000),
	} {
		t.Run(name, func(t *testing.T) {
			w, l, content := packedWorld(t)
			w.want(l, "s/0000", content["s/0000"]) // so that the range is not the whole pack
			for _, pack := range w.released("packs/[0-9a-f]*") {
				w.Always(pack, fault)
			}
			w.must(l.Prefetch(loader.Everything()).Wait(w.ctx))
			if singles := len(w.paths("/objects")) - 1; singles < 1 || name == "damaged" && singles != 1 {
				t.Errorf("%d single requests", singles)
			}
			w.Down()
			w.wantAll(l, content)
		})
	}
}

// patchedWorld returns a loader that holds version 1 of "a", and has the index of version 2.
func patchedWorld(t *testing.T, change []byte) (*world, *loader.Loader, []byte) {
	t.Parallel()
	w, old := newWorld(t), noise(1, 1_000_000)
	changed := slices.Concat(old[:500_000], change, old[500_000:])
	w.publish(files{"a": old})
	l := w.open()
	w.want(l, "a", old)
	w.publish(files{"a": changed})
	w.must(l.Refresh(w.ctx))
	w.ClearLog()
	return w, l, changed
}

func patchOf(w *world, data []byte) string {
	return w.released(fmt.Sprintf("objects/*/%s.*.patch", release.Sum(data)))[0]
}

func TestAPackThatHangsOrBreaksIsNotTakenForALostNetwork(t *testing.T) {
	testenv.Slow(t)
	for name, fault := range map[string]loadertest.Fault{"silent": loadertest.Silence(), "dropped": loadertest.Drop()} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, content := newWorld(t), sprites(20)
			w.publish(content)
			w.must(w.open().Close())
			w.config.Attempts, w.config.StallTimeout = 2, time.Second
			for _, pack := range w.released("packs/[0-9a-f]*") {
				w.Always(pack, fault)
			}
			l := w.open()
			w.must(l.Prefetch(loader.Everything()).Wait(w.ctx))
			w.Down()
			w.wantAll(l, content)
		})
	}
}

func TestAHostThatBreaksEveryAnswerIsNotAskedForEachObjectOfAPack(t *testing.T) {
	testenv.Slow(t)
	w, l, content := packedWorld(t)
	w.must(l.Close())
	w.config.Attempts = 1 // so that the test waits for no back-off
	l = w.open()
	w.Always(loadertest.AnyPath, loadertest.Drop())
	p := l.Prefetch(loader.Everything())
	is(t, p.Wait(w.ctx), loader.ErrOffline)
	equal(t, "failed", p.Progress().Failed, len(content))
	equal(t, "objects asked for", len(slices.Compact(w.paths("/objects"))), 1)
}

func TestAChangedAssetComesAsAPatchToWhoeverHasTheOldOne(t *testing.T) {
	w, l, changed := patchedWorld(t, []byte("new"))
	missing, err := l.Missing(w.ctx, loader.Everything())
	w.must(err)
	w.want(l, "a", changed)
	equalLists(t, "requests", w.paths("/"), patchOf(w, changed))
	equal(t, "bytes, as foretold", w.BodyBytes(loadertest.AnyPath), missing.Bytes)

	w.config.CacheDir = t.TempDir()
	l = w.open()
	w.ClearLog()
	w.want(l, "a", changed)
	equal(t, "a new player's bytes", w.BodyBytes(loadertest.AnyPath), int64(len(changed)))
}

func TestAFailingPatchFallsBackToTheWholeObject(t *testing.T) {
	for name, spoil := range map[string]func(w *world, patch string){
		"missing":        func(w *world, patch string) { w.Always(patch, loadertest.Status(404)) },
		"damaged":        func(w *world, patch string) { w.Always(patch, loadertest.Flip(20)) },
		"a page":         func(w *world, patch string) { w.Always(patch, loadertest.HTML()) },
		"source damaged": func(w *world, _ string) { w.flipInCache(noise(1, 32)) },
	} {
		t.Run(name, func(t *testing.T) {
			w, l, changed := patchedWorld(t, []byte("new"))
			spoil(w, patchOf(w, changed))
			p := l.Prefetch(loader.Everything())
			w.must(p.Wait(w.ctx))
			equal(t, "progress", p.Progress().Bytes, p.Progress().TotalBytes)
			w.want(l, "a", changed)
		})
	}
}

func TestAPatchResumesInTheNextRun(t *testing.T) {
	testenv.Slow(t)
	w, l, changed := patchedWorld(t, noise(2, 300_000))
	w.Hold(patchOf(w, changed), 100_000)
	p := l.Prefetch(loader.Everything())
	w.until("a third is stored", func() bool { return p.Progress().Bytes == 100_000 })
	w.must(l.Close())
	w.want(w.open(), "a", changed)
	equal(t, "the range", w.Requests(patchOf(w, changed))[1].Range, "bytes=100000-")
}

func TestALargeCompressedAssetIsSeekable(t *testing.T) {
	testenv.Slow(t)
	w, data := newWorld(t), prose(1, 3_000_000)
	w.publish(files{"a": data})
	l := w.open()
	f, err := l.Open(w.ctx, "a")
	w.must(err)
	defer f.Close()
	_, err = f.Seek(-1000, io.SeekEnd)
	w.must(err)
	if tail, err := io.ReadAll(f); err != nil || !bytes.Equal(tail, data[len(data)-1000:]) {
		t.Fatalf("got %d bytes, %v", len(tail), err)
	}
	u, _ := l.Usage(w.ctx)
	equal(t, "usage", fmt.Sprint(u.Bytes, u.PartialBytes), "3000000 0")
}

func TestDecompressionStopsAtTheDeclaredSize(t *testing.T) {
	w := newWorld(t)
	var bomb bytes.Buffer
	enc, err := zstd.NewWriter(&bomb, zstd.WithEncoderConcurrency(1))
	w.must(err)
	for range 64 {
		_, _ = enc.Write(make([]byte, 1<<20))
	}
	w.must(enc.Close())
	x := release.Index{Packs: []release.Pack{{SHA256: release.Sum(nil), Size: 2 * int64(bomb.Len()), Steps: []int{0, 1}}}}
	for _, name := range []string{"a", "b"} {
		o := release.Object{SHA256: release.Sum([]byte(name)), Size: 100, Zstd: release.Encoded{Size: int64(bomb.Len()), Tag: release.Tag{1}}}
		x.Concepts = append(x.Concepts, release.Concept{Name: name, Variants: []release.Variant{{Object: o}}})
		w.Put(o.File().Path, bomb.Bytes())
	}
	w.Put(x.Packs[0].File().Path, bytes.Repeat(bomb.Bytes(), 2))
	text, err := x.Encode()
	w.must(err)
	w.must(os.WriteFile(filepath.Join(w.out, "live.json"), text, 0o600))

	disk := newSmallDisk(100_000)
	w.config.CacheDir, w.config.Store = "", disk
	is(t, w.open().Prefetch(loader.Everything()).Wait(w.ctx), loader.ErrCorrupt)
	if disk.room.Load() < 0 {
		t.Error("more was written than the index declares")
	}
}

func TestLoadersThatShareACacheShareTheirRanges(t *testing.T) {
	w, content := newWorld(t), files{}
	for i := range 200 {
		content[fmt.Sprint("b/", i)] = noise(uint64(i), 2000)
	}
	w.publish(content)
	loaders := []*loader.Loader{w.open(), w.open(), w.open()}
	w.ClearLog()
	w.Always(loadertest.AnyPath, loadertest.Delay(50*time.Millisecond)) // so that they overlap
	var all []*loader.Prefetch
	for _, l := range loaders {
		all = append(all, l.Prefetch(loader.Everything()))
	}
	for _, p := range all {
		w.must(p.Wait(w.ctx))
	}
	equal(t, "bytes sent", w.BodyBytes(loadertest.AnyPath), 200*2000)
}

func TestALongFileInLargeReadsResumesAtAnyByte(t *testing.T) {
	testenv.Slow(t)
	w, content := newWorld(t), files{"a": noise(1, 20<<20+123)}
	w.putPlain(content, true)
	w.Script(pathOf(content["a"]), loadertest.Cut(12<<20+4001), loadertest.Cut(3<<20+7))
	l := w.open()
	w.wantAll(l, content)
	equal(t, "bytes sent", w.BodyBytes(pathOf(content["a"])), int64(len(content["a"])))
	w.must(l.Close())
	w.config.Offline = true
	w.wantAll(w.start(), content)
}
