package loader_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/inspect"
	"github.com/satchel/satchel/internal/testing/testenv"
	"github.com/satchel/satchel/loader"
	"github.com/satchel/satchel/loader/loadertest"
)

func inserted(data []byte, offset, size int) []byte {
	return slices.Concat(data[:offset], noise(uint64(offset), size), data[offset:])
}

// update prefetches "big" from the latest release. It checks that the progress and the
// prediction from an earlier index are the bytes that the host sent, and returns those.
func (w *world) update(l *loader.Loader, from *inspect.Index, want []byte) int64 {
	w.Helper()
	w.must(l.Refresh(w.ctx))
	w.ClearLog()
	p := l.Prefetch(loader.Concepts("big"))
	w.must(p.Wait(w.ctx))
	w.want(l, "big", want)
	sent := w.BodyBytes(loadertest.AnyPath)
	equal(w, "bytes counted", p.Progress().Bytes, sent)
	equal(w, "total", p.Progress().TotalBytes, sent)
	if from != nil {
		diff, err := inspect.Compare(w.ctx, from, w.index(), index.Profile{})
		w.must(err)
		equal(w, "bytes predicted", diff.Update.Bytes-diff.Update.IndexBytes, sent)
	}
	return sent
}

// withoutPatches publishes versions of "big" until none has a patch from the first.
func (w *world) withoutPatches(data []byte) ([]byte, release.Object) {
	w.publishBig(noise(99, 100))
	data = inserted(inserted(data, 300_000, 100), 1_500_000, 100)
	o := w.publishBig(data)
	equal(w, "patches", len(o.Patches)+len(o.Deltas), 0)
	return data, o
}

func TestAnyOlderVersionIsReused(t *testing.T) {
	eachEncoding(t, func(w *world, data []byte, _ release.Object) {
		l, first := w.open(), w.index()
		w.update(l, nil, data)
		data, _ = w.withoutPatches(data)
		atMost(w, "bytes sent", w.update(l, first, data), 600_000)
	})
}

func TestAnUpdateByChunksGoesOnWhereItWas(t *testing.T) {
	w, data := newWorld(t), noise(1, 3<<20)
	w.publishBig(data)
	w.config.Connections = 1 // so the two runs of missing chunks are requested in turn
	l := w.open()
	w.want(l, "big", data)
	data, o := w.withoutPatches(data)
	w.must(l.Refresh(w.ctx))
	gate := loadertest.NewGate(-1)
	w.Script(o.File().Path, loadertest.Fault{}, gate.Fault())
	l.Prefetch(loader.Concepts("big"))
	w.await(gate.Reached(), "the second run is requested")
	w.must(l.Close())
	w.want(w.open(), "big", data)
	requests := w.Requests(o.File().Path)
	equal(t, "requests", len(requests), 3)
	equal(t, "the range after the restart", requests[2].Range, requests[1].Range)
}

func TestPartOfAnOlderVersionIsReused(t *testing.T) {
	testenv.Slow(t)
	eachEncoding(t, func(w *world, data []byte, o release.Object) {
		l := w.open()
		f := w.stream(l)
		w.wantAt(f, data, 400_000, 1<<20)
		w.must(f.Close())
		data = inserted(data, 10, 100)
		w.publishBig(data)
		atMost(w, "bytes sent", w.update(l, nil, data), o.StoredSize()-900_000)
	})
}

func TestAnUnfinishedDownloadOfAnOlderVersionIsReused(t *testing.T) {
	testenv.Slow(t)
	eachEncoding(t, func(w *world, data []byte, o release.Object) {
		const arrived = 2 << 20
		l := w.open()
		w.Hold(o.File().Path, arrived)
		p := l.Prefetch(loader.Concepts("big"))
		w.until("part of it has arrived", func() bool { return p.Progress().Bytes >= arrived })
		w.must(l.Close())
		data = inserted(data, 10, 100)
		w.publishBig(data)
		atMost(w, "bytes sent", w.update(w.open(), nil, data), o.StoredSize()-arrived+500_000)
	})
}

func TestABakedVersionIsReusedAfterTheHostHasPrunedIt(t *testing.T) {
	w, data := newWorld(t), noise(1, 2<<20)
	w.publish(files{"big": data, "satchel.toml": []byte(`core = ["big"]`)})
	w.config.Baked = w.bake(false)
	w.must(os.Remove(filepath.Join(w.out, w.index().Concept("big").Variants[0].Chunks.TableObject().File().Path)))
	l := w.open()
	data, _ = w.withoutPatches(data)
	atMost(t, "bytes sent", w.update(l, nil, data), 600_000)
}

func TestReuseSurvivesDamageAndAHostWithoutRanges(t *testing.T) {
	for name, spoil := range map[string]func(*world, []byte){
		"damage":    func(w *world, old []byte) { w.flipInCache(old[1<<20:][:32]) },
		"no ranges": func(w *world, _ []byte) { w.Always(loadertest.AnyPath, loadertest.IgnoreRange()) },
	} {
		t.Run(name, func(t *testing.T) {
			w, old := newWorld(t), noise(1, 2<<20)
			w.publishBig(old)
			l := w.open()
			w.want(l, "big", old)
			w.must(l.Close())
			data, _ := w.withoutPatches(old)
			spoil(w, old)
			w.want(w.open(), "big", data)
		})
	}
}

func TestALargeObjectIsUpdatedByADelta(t *testing.T) {
	testenv.Slow(t)
	w, data := newWorld(t), noise(1, release.LargeSize+1)
	first := w.publishBig(data)
	l, from := w.open(), w.index()
	atMost(t, "a first download", w.update(l, nil, data), first.Size+first.Size/500)
	w.must(l.Close())
	held := w.config.CacheDir
	data = inserted(data, 5<<20, 200_000)
	o := w.publishBig(data)
	delta := o.DeltaFile(o.Deltas[0])
	startFromFirst := func() *loader.Loader {
		w.config.CacheDir = t.TempDir()
		w.must(os.CopyFS(w.config.CacheDir, os.DirFS(held)))
		return w.open()
	}

	equal(t, "bytes sent", w.update(startFromFirst(), from, data), delta.Size+o.Chunks.Size)

	// An update that is cut short goes on where it was.
	l, gate := startFromFirst(), w.Hold(delta.Path, 150_000)
	p := l.Prefetch(loader.Concepts("big"))
	w.until("most of the delta has arrived", func() bool { return p.Progress().Bytes >= 150_000 })
	w.must(l.Close())
	gate.Release()
	w.ClearLog()
	w.want(w.open(), "big", data)
	equal(t, "bytes sent again", w.BodyBytes(delta.Path), delta.Size-150_000)

	// After a bad delta the missing chunks come, even if the host has pruned the old table.
	w.must(os.Remove(filepath.Join(w.out, first.Chunks.TableObject().File().Path)))
	w.Always(delta.Path, loadertest.Flip(100_000))
	l, gate = startFromFirst(), w.Hold(o.File().Path, -1)
	p = l.Prefetch(loader.Concepts("big"))
	w.await(gate.Reached(), "the fallback has begun")
	if fraction := p.Progress().Fraction(); fraction > 0.5 {
		t.Errorf("with most bytes still to come, the progress is %v", fraction)
	}
	p.Cancel()
	<-p.Done()
	gate.Release()
	atMost(t, "bytes sent", w.update(startFromFirst(), nil, data), 1<<20)
}

func TestAStreamTakesASmallPatch(t *testing.T) {
	testenv.Slow(t)
	w, data := newWorld(t), noise(1, 3<<20)
	w.publishBig(data)
	l := w.open()
	w.want(l, "big", data)
	data = slices.Clone(data)
	for i := 0; i < len(data); i += 10_000 { // no chunk stays the same
		data[i]++
	}
	o := w.publishBig(data)
	w.must(l.Refresh(w.ctx))
	w.ClearLog()
	f := w.stream(l)
	equal(t, "bytes sent before a read", w.BodyBytes(loadertest.AnyPath), 0)
	w.wantRest(f, data)
	equal(t, "bytes sent", w.BodyBytes(loadertest.AnyPath), o.Patches[0].Size)
}

func TestAStreamDoesNotWaitForALargePatch(t *testing.T) {
	testenv.Slow(t)
	w, data := newWorld(t), noise(1, 4<<20)
	w.publishBig(data)
	l := w.open()
	w.want(l, "big", data)
	data = inserted(data, 3<<20, 1<<20)
	o := w.publishBig(data)
	w.must(l.Refresh(w.ctx))
	w.ClearLog()
	w.wantRest(w.stream(l), data)
	equal(t, "bytes of the patch", w.BodyBytes(o.PatchFile(o.Patches[0]).Path), 0)
	atMost(t, "bytes sent", w.BodyBytes(loadertest.AnyPath), 1<<20+600_000)
}

func TestAStreamReusesAnyOlderVersion(t *testing.T) {
	testenv.Slow(t)
	eachEncoding(t, func(w *world, data []byte, _ release.Object) {
		l := w.open()
		w.want(l, "big", data)
		data, _ = w.withoutPatches(data)
		w.must(l.Refresh(w.ctx))
		w.ClearLog()
		w.wantRest(w.stream(l), data)
		atMost(w, "bytes sent", w.BodyBytes(loadertest.AnyPath), 600_000)
	})
}

func TestAPatchThatIsNearlyThereGoesOnAfterAStream(t *testing.T) {
	testenv.Slow(t)
	w, data := newWorld(t), noise(1, 3<<20)
	w.publishBig(data)
	l := w.open()
	w.want(l, "big", data)
	data = inserted(data, 1<<20, 1<<20)
	o := w.publishBig(data)
	patch := o.PatchFile(o.Patches[0])
	w.must(l.Refresh(w.ctx))
	const arrived = 900_000
	gate := w.Hold(patch.Path, arrived)
	p := l.Prefetch(loader.Concepts("big"))
	w.until("most of the patch has arrived", func() bool { return p.Progress().Bytes >= arrived })
	w.must(l.Close())
	gate.Release()

	l = w.open()
	w.wantAt(w.stream(l), data, 1<<20, 400_000)
	w.ClearLog()
	w.want(l, "big", data)
	equal(t, "bytes sent", w.BodyBytes(loadertest.AnyPath), patch.Size-arrived)
}

func TestCollectLeavesWhatAStreamReadsFromAnOlderVersion(t *testing.T) {
	testenv.Slow(t)
	w, data := newWorld(t), noise(1, 4<<20)
	w.publishBig(data)
	l := w.open()
	w.want(l, "big", data)
	data = inserted(data, 3<<20, 1<<20)
	w.publishBig(data)
	w.must(l.Refresh(w.ctx))
	f := w.stream(l)
	w.wantAt(f, data, 0, 1000)
	w.must(f.Close())
	l.SetOffline(true)
	for range 2 {
		_, err := l.Collect(w.ctx)
		w.must(err)
	}
	w.wantAt(w.stream(l), data, 0, 1000)
}
