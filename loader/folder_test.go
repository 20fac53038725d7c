package loader_test

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/satchel/satchel/loader"
)

// wantFolder checks that a folder has just those files.
func (w *world) wantFolder(dir string, want files) {
	w.Helper()
	var names []string
	w.must(fs.WalkDir(os.DirFS(dir), ".", func(name string, e fs.DirEntry, err error) error {
		if err != nil || e.IsDir() || name[0] == '.' {
			return err
		}
		names = append(names, name)
		data, err := os.ReadFile(filepath.Join(dir, name))
		if !slices.Equal(data, want[name]) {
			w.Errorf("%s is %.20q, want %.20q", name, data, want[name])
		}
		return err
	}))
	equalLists(w, "the files", names, slices.Sorted(maps.Keys(want))...)
}

func (w *world) folder(l *loader.Loader, c loader.Content) (string, func()) {
	w.Helper()
	dir, release, err := l.Folder(w.ctx, c)
	w.must(err)
	return dir, release
}

func TestAPathEndsAsItsConceptDoes(t *testing.T) {
	for _, cacheDir := range []string{t.TempDir(), ""} {
		w := newWorld(t)
		content := files{"small.ogg": []byte("small"), "film/large.tar.gz": noise(1, 2<<20)}
		w.putPlain(content, true)
		w.config.CacheDir = cacheDir
		l := w.open()
		for name, want := range content {
			path, release, err := l.Path(w.ctx, name)
			w.must(err)
			equal(t, "the name", filepath.Base(path), filepath.Base(name))
			got, err := os.ReadFile(path)
			equal(t, "the file has the content", err == nil && slices.Equal(got, want), true)
			release()
			release()
			_, err = os.Lstat(path)
			is(t, err, fs.ErrNotExist)
			w.want(l, name, want)
		}
	}
}

func TestAFolderHoldsContentWithItsDependencies(t *testing.T) {
	for _, cacheDir := range []string{t.TempDir(), ""} {
		w := newWorld(t)
		content := files{
			"models/ship.gltf": []byte(`{"asset": {"version": "2.0"}, "buffers": [{"uri": "../data/ship.bin", "byteLength": 4}]}`),
			"data/ship.bin":    []byte("ship"), "data/other.bin": []byte("other"),
		}
		w.publish(content)
		w.config.CacheDir = cacheDir
		l := w.open()
		dir, _ := w.folder(l, loader.Concepts("models/ship.gltf"))
		delete(content, "data/other.bin")
		w.wantFolder(dir, content)
		w.must(l.Close())
		_, err := os.Stat(dir)
		equal(t, "it outlasts the loader", err == nil, cacheDir != "")
	}
}

func TestAFolderIsWrittenOnceAndHealsWithoutHarmToTheCache(t *testing.T) {
	w := newWorld(t)
	content := files{"a/large": noise(1, 2<<20), "a/small": []byte("small"), "a/same": []byte("same"), "a/old/gone": []byte("gone")}
	w.publish(content)
	l := w.open()
	dir, _ := w.folder(l, loader.Bundles("a"))
	same, err := os.Stat(filepath.Join(dir, "a", "same"))
	w.must(err)
	for _, name := range []string{"large", "small"} { // the engine writes there
		f, err := os.OpenFile(filepath.Join(dir, "a", name), os.O_WRONLY, 0)
		w.must(err)
		_, err = f.WriteString("x")
		w.must(errors.Join(err, f.Close()))
	}
	w.must(l.Close())

	w.config.Offline = true
	l = w.start()
	again, release := w.folder(l, loader.Bundles("a"))
	equal(t, "the folder of the next run", again, dir)
	w.wantFolder(dir, content)
	shared, releaseShared := w.folder(w.start(), loader.Bundles("a"))
	equal(t, "the folder of another loader", shared, dir)
	releaseShared()

	newer := maps.Clone(content)
	newer["a/small"], newer["a/old"] = []byte("newer"), []byte("a file now")
	delete(newer, "a/old/gone")
	w.publish(newer)
	l.SetOffline(false)
	w.must(l.Refresh(w.ctx))
	beside, releaseBeside := w.folder(l, loader.Bundles("a"))
	w.wantFolder(beside, newer)
	w.wantFolder(dir, content) // it is still in use
	release()
	again, release = w.folder(l, loader.Bundles("a"))
	w.wantFolder(again, newer)
	now, err := os.Stat(filepath.Join(again, "a", "same"))
	equal(t, "the unchanged file has stayed", err == nil && os.SameFile(same, now) && now.ModTime().Equal(same.ModTime()), true)

	releaseBeside()
	_, err = l.Clear(w.ctx)
	w.must(err)
	w.wantFolder(again, newer)
	_, err = os.Stat(beside)
	is(t, err, fs.ErrNotExist)
	release()
}

func TestAFoldersCopiesAreCountedAndRemovedWithTheirContent(t *testing.T) {
	w := newWorld(t)
	w.publish(files{"a/1": noise(1, 1000), "b/1": noise(2, 300)})
	l, a := w.open(), loader.Bundles("a")
	dir, release := w.folder(l, loader.Bundles("a", "b"))
	footprint, err := l.Footprint(w.ctx, a)
	w.must(err)
	equal(t, "while the folder is in use", footprint, loader.Footprint{Bytes: 2000, Freed: 1000})
	release()
	footprint, err = l.Footprint(w.ctx, a)
	w.must(err)
	equal(t, "afterwards", footprint, loader.Footprint{Bytes: 2000, Freed: 2000})

	freed, err := l.Remove(w.ctx, a)
	w.must(err)
	equal(t, "freed", freed, 2000)
	w.wantFolder(dir, files{"b/1": noise(2, 300)})
	usage, err := l.Usage(w.ctx)
	w.must(err)
	equal(t, "the copies that are left", usage.FolderBytes, 300)
}

func TestMeasuringAFolderNeverMakesASecondCopyOfIt(t *testing.T) {
	w := newWorld(t)
	w.publish(files{"a/1": noise(1, 1000)})
	l := w.open()
	var measuring sync.WaitGroup
	var stop atomic.Bool
	defer measuring.Wait()
	defer stop.Store(true)
	measuring.Go(func() {
		for !stop.Load() {
			_, usageErr := l.Usage(w.ctx)
			_, err := l.Footprint(w.ctx, loader.Bundles("a"))
			is(t, errors.Join(usageErr, err), nil)
		}
	})
	dirs := map[string]bool{}
	for range 100 {
		dir, release := w.folder(l, loader.Bundles("a"))
		dirs[dir] = true
		release()
	}
	equal(t, "folders", len(dirs), 1)
}

func TestNoNameInAnIndexWritesOutsideAFolder(t *testing.T) {
	for _, name := range []string{"../escape", "a/../../../escape", `..\\..\\escape`, "..", "a/.satchel-files.json"} {
		w := newWorld(t)
		w.Put("x", []byte("x"))
		w.setIndex(fmt.Sprintf(`[{"concept": "%s", "concrete-asset": "x"}]`, name))
		l := w.start()
		if _, _, err := l.Folder(w.ctx, loader.Everything()); err == nil {
			t.Errorf("%s was written", name)
		}
		if path, release, err := l.Path(w.ctx, name); err == nil {
			equal(t, "the folder of its path", filepath.Dir(filepath.Dir(path)), filepath.Join(w.config.CacheDir, "satchel-files"))
			release()
		}
		w.must(filepath.WalkDir(filepath.Dir(w.config.CacheDir), func(path string, _ fs.DirEntry, _ error) error {
			if filepath.Base(path) == "escape" {
				t.Errorf("%s was written as %s", name, path)
			}
			return nil
		}))
	}
}

func TestCallsAtOnceShareOneFolder(t *testing.T) {
	w := newWorld(t)
	content := files{}
	for i := range uint64(20) {
		content[fmt.Sprint("a/", i)] = noise(i, 100_000)
	}
	w.publish(content)
	l := w.open()
	w.wantAll(l, content)
	dirs, errs := make([]string, 100), make([]error, 100)
	var callers sync.WaitGroup
	for i := range dirs {
		callers.Go(func() { dirs[i], _, errs[i] = l.Folder(w.ctx, loader.Bundles("a")) })
	}
	callers.Wait()
	w.must(errors.Join(errs...))
	equal(t, "the number of folders", len(slices.Compact(dirs)), 1)
	w.wantFolder(dirs[0], content)
}
