package loader_test

import (
	"bytes"
	"os"
	"testing"

	"github.com/satchel/satchel/loader"
)

func TestALargeBakedFileIsCopiedOnceForPath(t *testing.T) {
	w, data := newWorld(t), noise(1, 3<<20)
	w.publish(files{"big": data, "satchel.toml": []byte(`core = ["big"]`)})
	w.config.Baked, w.config.Offline = w.bake(false), true
	// stat returns the file at Path, and whether the cache has it after its release.
	stat := func(l *loader.Loader) (_ os.FileInfo, stays bool) {
		path, release, err := l.Path(w.ctx, "big")
		w.must(err)
		got, err := os.ReadFile(path)
		w.must(err)
		equal(t, "same bytes", bytes.Equal(got, data), true)
		info, err := os.Stat(path)
		w.must(err)
		release()
		return info, w.usage(l).Bytes >= int64(len(data))
	}
	l := w.start()
	first, stays := stat(l)
	equal(t, "the copy stays", stays, true)
	w.must(l.Close())
	again, _ := stat(w.start())
	equal(t, "the next run has the same file", os.SameFile(first, again) && first.ModTime().Equal(again.ModTime()), true)

	for _, w.config.CacheDir = range []string{"", t.TempDir()} {
		w.config.Quota = 1 << 20
		l := w.start()
		_, stays := stat(l)
		equal(t, "with no room in a cache on disk, the copy stays", stays, false)
	}
}
