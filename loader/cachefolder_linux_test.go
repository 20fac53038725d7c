package loader_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/satchel/satchel/internal/testing/testenv"
	"github.com/satchel/satchel/loader"
)

func smallAndLarge(version uint64) files {
	content := files{}
	for i := range uint64(24) {
		content[fmt.Sprint("level/", i)] = noise(version*100+i, []int{500, 90_000, 300_000}[i%3])
	}
	return content
}

func TestKeepOutlastsACleanerThatDeletesTheCacheFolder(t *testing.T) {
	testenv.Slow(t)
	eachKind(t, func(w *world, publish func(files)) {
		content := smallAndLarge(1)
		publish(content)
		var requests atomic.Int32
		w.config.Connections = 4
		w.config.PrepareRequest = func(*http.Request) error {
			if n := requests.Add(1); n == 9 || n == 15 {
				_ = os.RemoveAll(w.config.CacheDir) // it races with the downloads, as a cleaner would
			}
			return nil
		}
		l := w.open()
		w.must(l.Keep(loader.Everything()).Wait(w.Context()))
		w.must(l.Close())
		if requests.Load() < 15 {
			w.Fatalf("only %d requests were made", requests.Load())
		}

		w.config.Offline = true
		l = w.start()
		w.wantAll(l, content)
		kept, err := l.Kept(w.Context())
		w.must(err)
		equal(w, "everything is kept", kept.All, true)
	})
}

func TestARunningGameReadsOnAfterItsCacheFolderIsDeleted(t *testing.T) {
	testenv.Slow(t)
	eachKind(t, func(w *world, publish func(files)) {
		content := smallAndLarge(1)
		publish(content)
		l := w.open()
		w.wantAll(l, content)
		w.must(os.Rename(w.config.CacheDir, w.TempDir()+"/bin")) // unlike RemoveAll, this cannot race with a commit
		usage, err := l.Usage(w.Context())
		w.must(err)
		equal(w, "the objects left, which are the small ones", usage.Objects, 8)
		w.wantAll(l, content)
		w.must(l.Close())
		w.config.Offline = true
		w.wantAll(w.start(), content)
	})
}

func TestACacheThatCannotBeWrittenServesAndSaysSo(t *testing.T) {
	eachKind(t, func(w *world, publish func(files)) {
		w.config.CacheDir = testenv.SmallDisk(w)
		old, added := files{"old/small": noise(1, 500), "old/large": noise(2, 200_000)}, smallAndLarge(2)
		publish(old)
		l := w.open()
		w.wantAll(l, old)
		equal(w, "Volatile, on a writable disk", l.Stats().Volatile, false)
		w.must(l.Close())
		w.must(syscall.Mount("", w.config.CacheDir, "", syscall.MS_REMOUNT|syscall.MS_RDONLY, ""))

		var log bytes.Buffer
		w.config.Logger, w.config.Offline, w.config.Quota = slog.New(slog.NewTextHandler(&log, nil)), true, 1<<20
		l = w.start()
		w.wantAll(l, old)
		equal(w, "Volatile", l.Stats().Volatile, true)

		// Three times the quota passes through memory, and costs nothing that is on the disk.
		added["old/small"], added["old/large"] = old["old/small"], old["old/large"]
		publish(added)
		l.SetOffline(false)
		w.must(l.Refresh(w.Context()))
		w.wantAll(l, added)
		if usage, err := l.Usage(w.Context()); err != nil || usage.Bytes > 1<<20+200_500 {
			w.Errorf("Usage = %+v, %v", usage, err)
		}
		err := l.Prefetch(loader.Everything()).Wait(w.Context())
		is(w, err, loader.ErrDiskFull)
		mentions(w, err, "cannot be written")
		l.SetOffline(true)
		w.wantAll(l, old)
		w.must(l.Close())
		if !strings.Contains(log.String(), "read-only file system") {
			w.Errorf("the log does not name the cause: %s", &log)
		}
	})
}

func TestClearWorksInACacheThatCannotBeWritten(t *testing.T) {
	eachKind(t, func(w *world, publish func(files)) {
		w.config.CacheDir = testenv.SmallDisk(w)
		publish(files{"small": noise(1, 500), "large": noise(2, 200_000)})
		l := w.open()
		w.must(l.Keep(loader.Everything()).Wait(w.Context()))
		w.must(l.Close())
		w.must(syscall.Mount("", w.config.CacheDir, "", syscall.MS_REMOUNT|syscall.MS_RDONLY, ""))

		l = w.start()
		kept, err := l.Kept(w.Context())
		w.must(err)
		equal(w, "everything is kept at first", kept.All, true)
		freed, err := l.Clear(w.Context())
		w.must(err)
		equal(w, "the bytes freed, since all are on the disk", freed, 0)
		kept, err = l.Kept(w.Context())
		w.must(err)
		equal(w, "everything is kept after Clear", kept.All, false)
		w.must(l.Close())
	})
}

func TestACacheInAContainerImageTakesAnUpdate(t *testing.T) {
	w, content := newWorld(t), smallAndLarge(1)
	w.publish(content)
	l := w.open()
	w.must(l.Keep(loader.Everything()).Wait(w.Context()))
	w.must(l.Close())

	content["level/0"], content["level/1"] = noise(1, 600), noise(2, 100_000)
	w.publish(content)
	w.config.CacheDir = testenv.Overlay(w, w.config.CacheDir)
	l = w.open()
	w.must(l.Refresh(w.Context()))
	w.must(l.Keep(loader.Everything()).Wait(w.Context()))
	w.wantAll(l, content)
	w.must(l.Close())
	w.config.Offline = true
	w.wantAll(w.start(), content)
}
