package loader_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/satchel/satchel/internal/testing/testenv"
	"github.com/satchel/satchel/loader"
	"github.com/satchel/satchel/loader/loadertest"
)

func (w *world) wantWithinQuota(l *loader.Loader) {
	w.Helper()
	u := w.usage(l)
	atMost(w, "usage", u.Bytes+u.IndexBytes+u.PartialBytes, w.config.Quota)
}

// eachUpdate runs a test on a player who holds an older version of "big", under a quota with room for only one.
func eachUpdate(t *testing.T, test func(w *world, l *loader.Loader, data []byte)) {
	for _, way := range []string{"patch", "chunks"} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			w, data := newWorld(t), noise(1, 3<<20)
			w.publishBig(data)
			w.config.Quota = 4 << 20
			l := w.open()
			w.want(l, "big", data)
			if way == "patch" {
				data = inserted(data, 1<<20, 100)
				w.publishBig(data)
			} else {
				data, _ = w.withoutPatches(data)
			}
			w.must(l.Refresh(w.ctx))
			test(w, l, data)
		})
	}
}

func TestAnUpdateTakesThePlaceOfTheOlderVersion(t *testing.T) {
	testenv.Slow(t)
	eachUpdate(t, func(w *world, l *loader.Loader, data []byte) {
		atMost(w, "bytes sent", w.update(l, nil, data), 600_000)
		w.wantWithinQuota(l)
	})
}

func TestAnUpdateThatFailsLeavesTheOlderVersion(t *testing.T) {
	eachUpdate(t, func(w *world, l *loader.Loader, data []byte) {
		l.SetOffline(true)
		_ = w.wantErr(l, "big", loader.ErrOffline)
		w.wantWithinQuota(l)
		l.SetOffline(false)
		atMost(w, "bytes sent", w.update(l, nil, data), 600_000)
	})
}

func TestAStreamedUpdateCanBeReadOfflineUnderAQuota(t *testing.T) {
	testenv.Slow(t)
	eachUpdate(t, func(w *world, l *loader.Loader, data []byte) {
		w.wantRest(w.stream(l), data)
		w.must(l.Close())
		w.config.Offline = true
		l = w.start()
		equal(w, "cached", w.cached(l, loader.Concepts("big")), true)
		w.want(l, "big", data)
	})
}

func TestAnUpdateDoesNotTakeThePlaceOfAnOpenFile(t *testing.T) {
	w, old := newWorld(t), noise(1, 3<<20)
	w.publishBig(old)
	w.config.Quota = 4 << 20
	l := w.open()
	f, err := l.Open(w.ctx, "big")
	w.must(err)
	defer f.Close()
	w.publishBig(inserted(old, 1<<20, 100))
	w.must(l.Refresh(w.ctx))
	_ = w.wantErr(l, "big", loader.ErrDiskFull)
	w.wantRest(f, old)
}

func TestManyUpdatesAtOnceFitAQuotaThatFitsOneRelease(t *testing.T) {
	testenv.Slow(t)
	for _, kind := range []string{"patches", "some new files", "lost patches"} {
		t.Run(kind, func(t *testing.T) {
			w, content := newWorld(t), files{}
			for i := range uint64(12) {
				content[fmt.Sprint(i)] = noise(i, 300_000)
			}
			w.publish(content)
			w.config.Quota = 12*300_000 + 100_000
			l := w.open()
			w.must(l.Prefetch(loader.Everything()).Wait(w.ctx))
			for i := range uint64(12) {
				name := fmt.Sprint(i)
				content[name] = inserted(content[name], 1000, 100)
				if kind == "some new files" && i%3 == 0 {
					content[name] = noise(100+i, 300_000)
				}
			}
			w.publish(content)
			if kind == "lost patches" {
				for _, c := range w.index().Concepts {
					w.Always(c.Variants[0].PatchFile(c.Variants[0].Patches[0]).Path, loadertest.Status(404))
				}
			}
			w.must(l.Refresh(w.ctx))
			w.ClearLog()
			w.must(l.Prefetch(loader.Everything()).Wait(w.ctx))
			if kind == "patches" {
				atMost(t, "bytes sent", w.BodyBytes(loadertest.AnyPath), 10_000)
			}
			w.wantWithinQuota(l)
			l.SetOffline(true)
			w.wantAll(l, content)
		})
	}
}

func TestAPatchNeedsNoRoomInAQuotaThatJustFitsItsResult(t *testing.T) {
	w, data := newWorld(t), noise(1, 900_000)
	w.publishBig(data)
	w.config.Quota = 1_000_000
	l := w.open()
	w.want(l, "big", data)
	data = slices.Concat(noise(2, 200_000), data[200_000:])
	w.publishBig(data)
	atMost(t, "bytes sent", w.update(l, nil, data), 210_000)
	w.wantWithinQuota(l)
}

func TestAnUpdateToASmallerFileFitsALoweredQuota(t *testing.T) {
	w, data := newWorld(t), noise(1, 900_000)
	w.publishBig(data)
	l := w.open()
	w.want(l, "big", data)
	w.publishBig(data[:500_000])
	w.must(l.Refresh(w.ctx))
	w.must(l.Close())
	w.config.Quota = 600_000
	l = w.open()
	w.want(l, "big", data[:500_000])
	w.wantWithinQuota(l)
}

func TestChunkTablesDoNotEvictTheVersionThatTheyAreFor(t *testing.T) {
	w, data := newWorld(t), noise(1, 2<<20)
	w.publishBig(data)
	l := w.open()
	w.want(l, "big", data)
	data, _ = w.withoutPatches(data)
	w.must(l.Refresh(w.ctx))
	u := w.usage(l)
	w.must(l.Close())
	w.config.Quota = u.Bytes + u.IndexBytes + 500
	w.ClearLog()
	w.want(w.open(), "big", data)
	atMost(t, "bytes sent", w.BodyBytes(loadertest.AnyPath), 600_000)
}

func TestWhatIsKeptBeforeADownloadBeginsIsNotItsRoom(t *testing.T) {
	w, content := newWorld(t), files{"first": noise(1, 600_000), "second": noise(2, 600_000)}
	w.putPlain(content, true)
	w.config.Quota = 1 << 20
	l := w.open()
	w.want(l, "first", content["first"])
	gate := w.Hold(pathOf(content["second"]), -1)
	second := l.Prefetch(loader.Concepts("second"))
	w.await(gate.Reached(), "the download is requested")
	w.must(l.Keep(loader.Concepts("first")).Wait(w.ctx))
	gate.Release()
	is(t, second.Wait(w.ctx), loader.ErrDiskFull)
	w.wantWithinQuota(l)
}

func TestADownloadThatCannotBeginEvictsNothing(t *testing.T) {
	eachKind(t, func(w *world, publish func(files)) {
		content := files{"cached": noise(1, 600_000), "missing": noise(2, 600_000)}
		publish(content)
		w.config.Quota = 1 << 20
		l := w.open()
		w.want(l, "cached", content["cached"])
		l.SetOffline(true)
		_ = w.wantErr(l, "missing", loader.ErrOffline)
		w.want(l, "cached", content["cached"])
		l.SetOffline(false)
		w.want(l, "missing", content["missing"])
		w.wantWithinQuota(l)
	})
}

func TestTheQuotaLeavesAKeptFileItsChunkTable(t *testing.T) {
	w, data := newWorld(t), noise(1, 2<<20)
	content := files{"big": data}
	for i := range uint64(4) {
		content[fmt.Sprint(i)] = noise(10+i, 900_000)
	}
	w.publish(content)
	table := w.index().Concept("big").Variants[0].Chunks.TableObject().File().Path
	w.config.Quota = 3 << 20
	l := w.open()
	f := w.stream(l)
	w.wantAt(f, data, 0, 1)
	w.must(f.Close())
	w.must(l.Keep(loader.Concepts("big")).Wait(w.ctx))
	w.wantAll(l, content)
	w.must(l.Close())

	w.must(os.Remove(filepath.Join(w.out, table)))
	data, _ = w.withoutPatches(data)
	w.config.Quota = 0
	w.ClearLog()
	w.want(w.open(), "big", data)
	atMost(t, "bytes sent", w.BodyBytes(loadertest.AnyPath), 600_000)
}
