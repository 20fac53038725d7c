package loader_test

import (
	"archive/zip"
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/pipeline/inspect"
	"github.com/satchel/satchel/internal/testing/testenv"
	"github.com/satchel/satchel/loader"
	"github.com/satchel/satchel/loader/loadertest"
)

// index returns the index that was built last.
func (w *world) index() *inspect.Index {
	w.Helper()
	folder := destination.NewFolder(w.out)
	head, err := destination.ReadHead(w.ctx, folder, "live")
	w.must(err)
	x, err := inspect.Open(w.ctx, folder, head.Indexes[0].Object)
	w.must(err)
	return x
}

// publishBig publishes the concept "big", and returns its object.
func (w *world) publishBig(data []byte) release.Object {
	w.Helper()
	w.publish(files{"big": data})
	return w.index().Concept("big").Variants[0].Object
}

func (w *world) stream(l *loader.Loader) *loader.File {
	w.Helper()
	f, err := l.Open(w.ctx, "big", loader.Stream)
	w.must(err)
	w.Cleanup(func() { _ = f.Close() })
	return f
}

func (w *world) wantAt(r io.ReaderAt, data []byte, offset, size int) {
	w.Helper()
	got := make([]byte, size)
	if _, err := r.ReadAt(got, int64(offset)); err != nil || !bytes.Equal(got, data[offset:][:size]) {
		w.Fatalf("%d bytes at %d are wrong: %v", size, offset, err)
	}
}

func (w *world) wantRest(r io.Reader, want []byte) {
	w.Helper()
	if got, err := io.ReadAll(r); err != nil || !bytes.Equal(got, want) {
		w.Fatalf("got %d bytes, %v; want %d", len(got), err, len(want))
	}
}

func (w *world) usage(l *loader.Loader) loader.Usage {
	w.Helper()
	u, err := l.Usage(w.ctx)
	w.must(err)
	return u
}

func readInBackground(r io.ReaderAt, offset int64) <-chan error {
	done := make(chan error, 1)
	go func() {
		_, err := r.ReadAt(make([]byte, 1), offset)
		done <- err
	}()
	return done
}

func atMost(t testing.TB, what string, got, limit int64) {
	t.Helper()
	if got > limit {
		t.Fatalf("%s: got %d, want at most %d", what, got, limit)
	}
}

// eachEncoding runs a test on a file of 3 MiB that is published as it is, and on one that is compressed.
func eachEncoding(t *testing.T, test func(w *world, data []byte, o release.Object)) {
	for name, data := range map[string][]byte{"plain": noise(1, 3<<20), "compressed": append(noise(1, 5<<19), make([]byte, 1<<19)...)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			o := w.publishBig(data)
			equal(t, "compressed", o.Compressed(), name == "compressed")
			test(w, data, o)
		})
	}
}

func TestAStreamWaitsOnlyForTheBytesThatAreRead(t *testing.T) {
	eachEncoding(t, func(w *world, data []byte, o release.Object) {
		gate := w.Hold(o.ChunkFile().Path, 300<<10)
		f := w.stream(w.open())
		equal(w, "size", f.Size(), int64(len(data)))
		w.wantAt(f, data, 0, 4096)
		w.await(gate.Reached(), "the read-ahead is held")
		w.wantAt(f, data, 2<<20, 4096)
		w.await(gate.Abandoned(), "the seek has moved the download")
		atMost(w, "bytes sent", w.BodyBytes(o.ChunkFile().Path), 1<<20)
	})
}

func TestAStreamThatIsReadToItsEndBecomesTheWholeObject(t *testing.T) {
	eachEncoding(t, func(w *world, data []byte, o release.Object) {
		l := w.open()
		f := w.stream(l)
		w.wantRest(f, data)
		equal(w, "cached", w.cached(l, loader.Concepts("big")), true)
		equal(w, "bytes sent", w.BodyBytes(o.ChunkFile().Path), o.ChunkFile().Size)
		atMost(w, "requests", int64(len(w.Requests(o.ChunkFile().Path))), 12)
		l.SetOffline(true)
		w.until("the parts are joined", func() bool { u := w.usage(l); return u.Objects == 1 && u.PartialBytes == 0 })
		w.wantAt(f, data, 1<<20, 1<<20)
		w.want(l, "big", data)
	})
}

func TestWhatWasStreamedIsKeptAndNotFetchedAgain(t *testing.T) {
	eachEncoding(t, func(w *world, data []byte, o release.Object) {
		l := w.open()
		w.wantAt(w.stream(l), data, 1<<20, 1<<20)
		w.must(l.Close())

		w.config.Offline = true
		l = w.start()
		_, err := l.Collect(w.ctx)
		w.must(err)
		if u := w.usage(l); u.Objects != 0 || u.PartialBytes < 1<<20 {
			w.Fatalf("the usage is %+v", u)
		}
		f := w.stream(l)
		w.wantAt(f, data, 1<<20, 1<<20)
		is(w, <-readInBackground(f, 500_000), loader.ErrOffline)
		l.SetOffline(false)
		w.wantAt(f, data, 500_000, 1)
		w.must(f.Close())

		before := w.BodyBytes(o.ChunkFile().Path)
		missing, err := l.Missing(w.ctx, loader.Concepts("big"))
		w.must(err)
		p := l.Prefetch(loader.Concepts("big"))
		w.must(p.Wait(w.ctx))
		equal(w, "bytes sent", w.BodyBytes(o.ChunkFile().Path), o.ChunkFile().Size)
		equal(w, "bytes missing", missing.Bytes, o.ChunkFile().Size-before)
		equal(w, "bytes counted", p.Progress().Bytes, missing.Bytes)
		equal(w, "partial bytes", w.usage(l).PartialBytes, 0)
		w.want(l, "big", data)
	})
}

func TestAStreamUsesWhatAnUnfinishedDownloadBrought(t *testing.T) {
	eachEncoding(t, func(w *world, data []byte, o release.Object) {
		const arrived = 2 << 20
		l := w.open()
		w.Hold(o.File().Path, arrived)
		p := l.Prefetch(loader.Concepts("big"))
		w.until("part of it has arrived", func() bool { return p.Progress().Bytes >= arrived })
		w.must(l.Close())

		before := w.BodyBytes(o.ChunkFile().Path)
		w.wantRest(w.stream(w.open()), data)
		atMost(w, "bytes sent", w.BodyBytes(o.ChunkFile().Path)-before, o.ChunkFile().Size-arrived+500_000)
	})
}

// A storeWithoutRoom refuses to begin an object of one size.
type storeWithoutRoom struct {
	cache.Store
	size int64
}

func (s storeWithoutRoom) Draft(key cache.Key, size int64) (cache.Draft, error) {
	if size == s.size {
		return nil, cache.ErrDiskFull
	}
	return s.Store.Draft(key, size)
}

func TestCachedFSHasAStreamWhosePartsWereNotJoined(t *testing.T) {
	eachEncoding(t, func(w *world, data []byte, o release.Object) {
		store := cache.NewMemory()
		w.config.CacheDir, w.config.Store = "", storeWithoutRoom{store, o.Size}
		l := w.open()
		f := w.stream(l)
		w.wantAt(f, data, 0, 1)
		_, err := fs.ReadFile(l.CachedFS(), "big")
		is(w, err, loader.ErrNotCached)
		w.wantRest(f, data)
		w.must(l.Close())

		w.config.Store, w.config.Offline = store, true
		l = w.start()
		equal(w, "objects", w.usage(l).Objects, 0)
		equal(w, "cached", w.cached(l, loader.Concepts("big")), true)
		got, err := fs.ReadFile(l.CachedFS(), "big")
		w.must(err)
		equal(w, "same bytes", bytes.Equal(got, data), true)
	})
}

func TestRemoveDeletesWhatWasStreamed(t *testing.T) {
	w, data := newWorld(t), noise(1, 2<<20)
	w.publishBig(data)
	l := w.open()
	before, f := w.usage(l), w.stream(l)
	w.wantAt(f, data, 1<<20, 10)
	freed, err := l.Remove(w.ctx, loader.Concepts("big"))
	w.must(err)
	equal(t, "freed while open", freed, 0)
	w.must(f.Close())
	_, err = l.Remove(w.ctx, loader.Concepts("big"))
	w.must(err)
	equal(t, "usage", w.usage(l), before)
}

func TestAWaitingReadEnds(t *testing.T) {
	w := newWorld(t)
	o := w.publishBig(noise(1, 2<<20))
	for _, path := range []string{o.Chunks.TableObject().File().Path, o.File().Path} {
		for _, want := range []error{fs.ErrClosed, context.Canceled, loader.ErrClosed} {
			w.config.CacheDir = t.TempDir()
			l, gate := w.open(), w.Hold(path, 100)
			ctx, cancel := context.WithCancel(w.ctx)
			f, err := l.Open(ctx, "big", loader.Stream, loader.LatestOnly("slot"))
			w.must(err)
			done := readInBackground(f, 0)
			w.await(gate.Reached(), "the read waits")
			map[error]func(){fs.ErrClosed: func() { _ = f.Close() }, context.Canceled: cancel, loader.ErrClosed: func() { _ = l.Close() }}[want]()
			is(t, <-done, want)
			cancel()
			w.must(f.Close())
		}
	}
}

func TestAStreamNeverGivesAWrongByte(t *testing.T) {
	w, data := newWorld(t), noise(1, 2<<20)
	path := w.publishBig(data).File().Path
	l := w.open()
	f := w.stream(l)
	w.Always(path, loadertest.Flip(1<<20))
	is(t, <-readInBackground(f, 1<<20), loader.ErrCorrupt)
	w.Heal()
	w.Script(path, loadertest.Flip(1<<20))
	w.wantAt(f, data, 1<<20, 200_000)
	w.must(l.Close())

	w.flipInCache(data[1<<20:][:32])
	w.wantAt(w.stream(w.open()), data, 1<<20, 200_000)
}

func TestAStreamFallsBackToTheWholeObject(t *testing.T) {
	data := append(noise(1, 1<<20), make([]byte, 1<<19)...)
	for name, spoil := range map[string]func(*world, release.Object){
		"no ranges":     func(w *world, _ release.Object) { w.Always(loadertest.AnyPath, loadertest.IgnoreRange()) },
		"damaged table": func(w *world, o release.Object) { w.Always(o.Chunks.TableObject().File().Path, loadertest.Flip(50)) },
		"no table": func(w *world, o release.Object) {
			w.must(os.Remove(filepath.Join(w.out, o.Chunks.TableObject().File().Path)))
		},
		"no chunks":    func(w *world, o release.Object) { w.must(os.Remove(filepath.Join(w.out, o.ChunkFile().Path))) },
		"hashed index": func(w *world, _ release.Object) { w.putPlain(files{"big": data}, true) },
		"plain index":  func(w *world, _ release.Object) { w.putPlain(files{"big": data}, false) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			spoil(w, w.publishBig(data))
			f := w.stream(w.open())
			w.wantAt(f, data, 500_000, 1000)
			w.wantRest(f, data)
		})
	}
}

func TestAFileLargerThanTheQuotaCanBeStreamed(t *testing.T) {
	w, data := newWorld(t), noise(1, 6<<20)
	o := w.publishBig(data)
	w.config.Quota = 3 << 20
	l := w.open()
	w.wantRest(w.stream(l), data)
	u := w.usage(l)
	atMost(t, "usage", u.Bytes+u.IndexBytes+u.PartialBytes, w.config.Quota)
	atMost(t, "bytes sent", w.BodyBytes(o.File().Path), 2*o.Size)
}

func TestManyGoroutinesReadOneStream(t *testing.T) {
	eachEncoding(t, func(w *world, data []byte, _ release.Object) {
		f := w.stream(w.open())
		var readers sync.WaitGroup
		for seed := range uint64(6) {
			readers.Go(func() {
				for random, i := rand.New(rand.NewPCG(seed, 0)), 0; i < 30; i++ {
					got, offset := make([]byte, random.IntN(200_000)), random.IntN(len(data)-200_000)
					if _, err := f.ReadAt(got, int64(offset)); err != nil || !bytes.Equal(got, data[offset:][:len(got)]) {
						w.Errorf("%d bytes at %d are wrong: %v", len(got), offset, err)
					}
				}
			})
		}
		readers.Wait()
	})
}

func TestOneEntryOfAZipCostsLittleThroughAFileSystem(t *testing.T) {
	var archive bytes.Buffer
	w, zw := newWorld(t), zip.NewWriter(&archive)
	for i := range uint64(24) {
		entry, err := zw.CreateHeader(&zip.FileHeader{Name: fmt.Sprint(i)})
		w.must(err)
		_, err = entry.Write(noise(i, 256<<10))
		w.must(err)
	}
	w.must(zw.Close())
	w.publishBig(archive.Bytes())
	f, err := w.open().StreamFS().Open("big")
	w.must(err)
	defer f.Close()
	zr, err := zip.NewReader(f.(io.ReaderAt), int64(archive.Len()))
	w.must(err)
	entry, err := zr.Open("9")
	w.must(err)
	w.wantRest(entry, noise(9, 256<<10))
	atMost(t, "bytes sent", w.BodyBytes(loadertest.AnyPath), 2<<20)
}

func TestADecoderStreamsAndLendsItsWorkerMeanwhile(t *testing.T) {
	w, data := newWorld(t), noise(1, 2<<20)
	w.publish(files{"big": data, "small": []byte("text")})
	w.config.Workers = 1
	l, path := w.open(), w.index().Concept("big").Variants[0].File().Path
	first := w.Hold(path, 100)
	scope := l.NewScope()
	big := loader.Load(scope, "big", loader.NewDecoder(loader.Phases[io.ReaderAt, io.ReaderAt]{Decode: func(src *loader.Source) (io.ReaderAt, error) {
		_, err := src.Read(make([]byte, 10))
		return src.Retain(), err
	}}), loader.Stream)
	w.await(first.Reached(), "the decoder waits")
	small := loader.Load(scope, "small", text)
	w.play(l, "the other decoder has run", func() bool { return value(small) == "text" })
	first.Release()
	w.play(l, "the value is ready", func() bool { return value(big) != nil })
	atMost(t, "bytes sent", w.BodyBytes(path), 1<<20)
	w.wantAt(value(big), data, 0, len(data))
	scope.Close()
	l.Update(time.Second)
}

func TestAStreamThatJustFitsTheQuotaStaysCached(t *testing.T) {
	testenv.Slow(t)
	w, data := newWorld(t), noise(1, 12<<20)
	w.publishBig(data)
	w.config.Quota = int64(len(data)) + 100_000 // the index and the table need some
	l := w.open()
	w.wantAt(w.stream(l), data, 0, len(data))
	equal(t, "cached", w.cached(l, loader.Concepts("big")), true)
	w.until("the parts are joined", func() bool { u := w.usage(l); return u.Objects == 1 && u.PartialBytes == 0 })
}

func TestAStreamReadsAFileThatHasArrivedSinceItWasOpened(t *testing.T) {
	eachEncoding(t, func(w *world, data []byte, _ release.Object) {
		l := w.open()
		f := w.stream(l)
		w.want(l, "big", data)
		l.SetOffline(true)
		w.wantRest(f, data)
	})
}

func TestADownloadThatIsNearlyThereGoesOnAfterAStream(t *testing.T) {
	eachEncoding(t, func(w *world, data []byte, o release.Object) {
		const arrived = 2 << 20
		l, gate := w.open(), loadertest.NewGate(arrived)
		w.Script(o.File().Path, gate.Fault())
		p := l.Prefetch(loader.Concepts("big"))
		w.until("most of it has arrived", func() bool { return p.Progress().Bytes >= arrived })
		w.wantAt(w.stream(l), data, 500_000, 1)
		w.must(l.Close())

		l = w.open()
		w.ClearLog()
		w.want(l, "big", data)
		atMost(w, "bytes sent", w.BodyBytes(loadertest.AnyPath), o.StoredSize()-arrived+300_000)
		equal(w, "partial bytes", w.usage(l).PartialBytes, 0)
	})
}

func TestAPartThatTwoFilesShareOutlivesTheFirst(t *testing.T) {
	w, data := newWorld(t), noise(1, 2<<20)
	twin := append(bytes.Clone(data), 1)
	w.publish(files{"big": data, "twin": twin})
	l := w.open()
	for _, concept := range []string{"big", "twin"} {
		f, err := l.Open(w.ctx, concept, loader.Stream)
		w.must(err)
		w.wantAt(f, data, 1<<20, 1)
		w.must(f.Close())
	}
	w.want(l, "twin", twin)
	l.SetOffline(true)
	w.wantAt(w.stream(l), data, 1<<20, 1)
}
