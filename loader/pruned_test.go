package loader_test

import (
	"fmt"
	"io"
	"io/fs"
	"testing"
	"time"

	"github.com/satchel/satchel/loader"
	"github.com/satchel/satchel/loader/loadertest"
)

func TestABundleComesFromTheNewestIndexEvenIfThatHasDroppedItsMembers(t *testing.T) {
	for name, get := range map[string]func(*world, *loader.Loader) error{
		"Prefetch": func(w *world, l *loader.Loader) error { return l.Prefetch(loader.Bundles("lazy")).Wait(w.ctx) },
		"Folder": func(w *world, l *loader.Loader) error {
			_, _, err := l.Folder(w.ctx, loader.Bundles("lazy"))
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.publish(files{"lazy/old": []byte("old")})
			l := w.open()
			w.replace(files{"lazy/renamed": []byte("new")})
			w.must(get(w, l))
			w.Down()
			w.want(l, "lazy/renamed", []byte("new"))
		})
	}
}

func TestAHostThatAnswersWithAPageForWhatIsPrunedStillServesTheNewest(t *testing.T) {
	for _, prefetch := range []bool{false, true} {
		w, old := newWorld(t), noise(1, 2<<20)
		w.publish(files{"a": old})
		l := w.open()
		w.replace(files{"a": noise(2, 2<<20)})
		w.Always(fmt.Sprintf("objects/%.2s/%[1]s", sumOf(string(old))), loadertest.HTML())
		if prefetch {
			w.must(l.Prefetch(loader.Everything()).Wait(w.ctx))
			w.Down()
		}
		w.want(l, "a", noise(2, 2<<20))
	}
}

func TestAPrefetchThatMovesOnStaysWithItsSeason(t *testing.T) {
	w := newWorld(t)
	winter := time.Now().Add(100 * 24 * time.Hour)
	manifest := fmt.Appendf(nil, seasons, winter.Add(-time.Hour).Format(time.RFC3339), winter.Add(time.Hour).Format(time.RFC3339))
	season := func(n uint64) files {
		return files{"satchel.toml": manifest, "t/title": []byte("plain"), "t/winter/title": noise(n, 2<<20)}
	}
	w.publish(season(1))
	l := w.open()
	w.replace(season(2))
	w.must(l.Prefetch(loader.Content{All: true, At: winter}).Wait(w.ctx))
	w.Down()
	w.must(l.SetProfile(loader.Profile{Time: winter}))
	w.want(l, "t/title", noise(2, 2<<20))
}

func TestAPrefetchOfThePendingIndexNeverMakesDoWithTheCurrentOne(t *testing.T) {
	w := newWorld(t)
	w.config.Activation = loader.Manual
	w.publish(edition(1))
	l := w.open()
	w.wantAll(l, edition(1))
	w.publish(edition(2))
	w.must(l.Refresh(w.ctx))
	w.replace(edition(3))
	if err := l.Prefetch(loader.Content{All: true, Pending: true}).Wait(w.ctx); err == nil {
		equal(t, "it has succeeded with the pending content cached", w.cached(l, loader.Content{All: true, Pending: true}), true)
	}
}

func TestRetryMovesAScopeWhoseFileSystemHasFailed(t *testing.T) {
	w := newWorld(t)
	w.putPlain(edition(1), true)
	scope := w.open().NewScope()
	_, err := fs.ReadFile(scope.FS(), "kept/a")
	w.must(err)
	w.Remove(pathOf(edition(1)["lazy/c"]))
	w.putPlain(edition(2), true)
	_, err = fs.ReadFile(scope.FS(), "lazy/c")
	is(t, err, loader.ErrNotOnHost)
	scope.Retry()
	got, err := fs.ReadFile(scope.FS(), "lazy/c")
	w.must(err)
	equal(t, "the content", string(got), "lazy/c 2")
}

func TestAFileSystemMovesOnForAFolderThatOnlyTheNewestIndexHas(t *testing.T) {
	w := newWorld(t)
	w.publish(edition(1))
	l := w.open()
	fsys := l.FS()
	_, err := fs.Stat(fsys, "lazy/c")
	w.must(err)
	w.publish(files{"lazy/c": []byte("c"), "added/level": []byte("level")})
	w.must(l.Refresh(w.ctx))
	names, err := fs.Glob(fsys, "added/*")
	w.must(err)
	equalLists(t, "the files", names, "added/level")
}

func withTune(n int) files {
	content := withCore(n)
	content["lazy/tune"] = noise(uint64(10+n), 2<<20+n)
	return content
}

func readTune(fsys fs.FS) ([]byte, error) {
	f, err := fsys.Open("lazy/tune")
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(f)
}

func TestANewPlayerStreamsWhatHasLeftTheHostFromTheNewestIndex(t *testing.T) {
	w := newWorld(t)
	w.publish(withTune(1))
	w.config.Baked = w.bake(false)
	w.replace(withTune(2))
	fsys := w.start().StreamFS()
	_, err := fs.Stat(fsys, "menu/text")
	w.must(err)
	got, err := readTune(fsys)
	w.must(err)
	equal(t, "it is the newest tune", string(got) == string(withTune(2)["lazy/tune"]), true)
}

func TestAStreamThatHasLeftTheHostOpensAgainFromTheNewestIndex(t *testing.T) {
	w := newWorld(t)
	w.publish(withTune(1))
	fsys := w.open().StreamFS()
	w.replace(withTune(2))
	_, err := readTune(fsys)
	is(t, err, loader.ErrNotOnHost)
	got, err := readTune(fsys)
	w.must(err)
	equal(t, "it is the newest tune", string(got) == string(withTune(2)["lazy/tune"]), true)
}
