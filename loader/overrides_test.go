package loader_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/satchel/satchel/internal/client/probe"
	"github.com/satchel/satchel/loader"
)

// modded returns a world whose game has two mods, and one that is not installed. The first is in the folder.
func modded(t *testing.T) (w *world, dir string) {
	w, dir = newWorld(t), t.TempDir()
	w.publish(edition(1))
	w.must(os.CopyFS(dir, fstest.MapFS{
		"kept/a": {Data: []byte("first a")}, "new/cafe\u0301": {Data: []byte("added")}, ".git/config": {Data: []byte("hidden")},
	}))
	w.config.Overrides = []fs.FS{
		os.DirFS(filepath.Join(dir, "absent")), os.DirFS(dir),
		fstest.MapFS{"kept/a": {Data: []byte("second a")}, "lazy/c": {Data: []byte("second c")}},
	}
	return w, dir
}

var moddedContent = files{"kept/a": []byte("first a"), "kept/b": []byte("kept/b 1"), "lazy/c": []byte("second c"), "new/café": []byte("added")}

func TestOverridesServeEveryWayOfReading(t *testing.T) {
	w, _ := modded(t)
	l := w.open()
	readAll := func(f io.ReadCloser, err error) ([]byte, error) {
		if err != nil {
			return nil, err
		}
		defer f.Close()
		return io.ReadAll(f)
	}
	nested := loader.NewDecoder(loader.Phases[[]byte, []byte]{Decode: func(s *loader.Source) ([]byte, error) {
		return fs.ReadFile(s.Scope().FS(), s.Concept())
	}})
	for way, read := range map[string]func(string) ([]byte, error){
		"Bytes":    func(name string) ([]byte, error) { return l.Bytes(w.ctx, name) },
		"Open":     func(name string) ([]byte, error) { return readAll(l.Open(w.ctx, name)) },
		"a stream": func(name string) ([]byte, error) { return readAll(l.StreamFS().Open(name)) },
		"a handle": func(name string) ([]byte, error) {
			got, err := loader.Load(l.NewScope(), name, text).Wait(w.ctx)
			return []byte(got), err
		},
		"a decoder's file system": func(name string) ([]byte, error) { return loader.Load(l.NewScope(), name, nested).Wait(w.ctx) },
		"Path": func(name string) ([]byte, error) {
			path, release, err := l.Path(w.ctx, name)
			w.must(err)
			defer release()
			return os.ReadFile(path)
		},
		"Folder": func(name string) ([]byte, error) {
			dir, release, err := l.Folder(w.ctx, loader.Concepts(name))
			w.must(err)
			defer release()
			return os.ReadFile(filepath.Join(dir, name))
		},
	} {
		for name, want := range moddedContent {
			got, err := read(name)
			w.must(err)
			equal(t, name+" through "+way, string(got), string(want))
		}
	}
	for _, fsys := range []fs.FS{l.FS(), l.CachedFS()} {
		w.must(fstest.TestFS(fsys, "kept/a", "kept/b", "lazy/c", "new/café"))
		all, err := fs.Glob(fsys, "*/*")
		w.must(err)
		equalLists(t, "the files", all, "kept/a", "kept/b", "lazy/c", "new/café")
	}
}

func TestAnOverrideIsNamedAndChangesTheFingerprint(t *testing.T) {
	w, dir := modded(t)
	events := w.recordEvents()
	l := w.open()
	w.must(probe.Of(l).Override(w.ctx, "kept/b", strings.NewReader("pushed")))
	var explained []string
	for _, name := range []string{"kept/a", "kept/b", "lazy/c", "new/café"} {
		e, err := l.Explain(w.ctx, name)
		_, readErr := l.Bytes(w.ctx, name)
		w.must(errors.Join(err, readErr))
		explained = append(explained, e.Override)
	}
	w.must(probe.Of(l).Override(w.ctx, "kept/b", nil))
	mine, err := l.Fingerprint(w.ctx, loader.Everything())
	w.must(errors.Join(err, l.Close()))
	var told []string
	for _, e := range *events {
		if e, ok := e.(loader.LoadEvent); ok && e.From == loader.FromOverride {
			told = append(told, e.Override)
		}
	}
	equalLists(t, "the explanations", explained, dir, "push", "Overrides[2]", dir)
	equalLists(t, "the events", told, explained...)

	w.config.Overrides, w.config.OnEvent = nil, nil
	theirs, err := w.open().Fingerprint(w.ctx, loader.Everything())
	w.must(err)
	equalLists(t, "the difference", mine.Diff(theirs), "kept/a", "lazy/c", "new/café")
}

func TestAModsFileCanBeEditedAndDeletedWhileTheGameRuns(t *testing.T) {
	w, dir := modded(t)
	l := w.open()
	for _, content := range []string{"first a", "edited, and longer"} {
		w.must(os.WriteFile(filepath.Join(dir, "kept", "a"), []byte(content), 0o644))
		got, err := loader.Load(l.NewScope(), "kept/a", text).Wait(w.ctx)
		w.must(err)
		equal(t, "the value", got, content)
	}
	w.must(errors.Join(os.RemoveAll(filepath.Join(dir, "kept")), os.RemoveAll(filepath.Join(dir, "new"))))
	w.want(l, "kept/a", []byte("second a"))
	_, err := fs.Stat(l.FS(), "new/café")
	is(t, err, fs.ErrNotExist)
}

func TestKeptContentIsPlayableOfflineWithoutItsMods(t *testing.T) {
	w, _ := modded(t)
	l := w.open()
	w.must(l.Keep(loader.Content{Bundles: []string{"kept"}, Concepts: []string{"new/café"}}).Wait(w.ctx))
	w.publish(edition(2))
	w.must(errors.Join(l.Refresh(w.ctx), l.Prefetch(loader.Everything()).Wait(w.ctx), l.Close()))
	w.Down()
	w.config.Overrides = nil
	l = w.start()
	w.want(l, "kept/a", []byte("kept/a 2"))
	_ = w.wantErr(l, "lazy/c", loader.ErrOffline) // a plain prefetch has no need of what a mod replaces
	kept, err := l.Kept(w.ctx)
	equal(t, "what is kept", fmt.Sprint(kept.Concepts, kept.Bundles, err), "[] [kept] <nil>")
}

func TestAFileThatAModAddsIsInTheBundleOfItsFolder(t *testing.T) {
	w := newWorld(t)
	w.publish(edition(1))
	theirs, err := w.open().Fingerprint(w.ctx, loader.Bundles("kept"))
	w.must(err)
	w.config.Overrides = []fs.FS{fstest.MapFS{"kept/added": {Data: []byte("added")}, "keptnot/other": {Data: []byte("other")}}}
	l := w.open()
	mine, err := l.Fingerprint(w.ctx, loader.Bundles("kept"))
	w.must(err)
	equalLists(t, "the difference", mine.Diff(theirs), "kept/added")
	dir, _ := w.folder(l, loader.Bundles("kept"))
	w.wantFolder(dir, files{"kept/a": []byte("kept/a 1"), "kept/added": []byte("added"), "kept/b": []byte("kept/b 1")})
}

func TestAFolderHasWhatAModsFileMayNeed(t *testing.T) {
	w := newWorld(t)
	w.publish(files{"models/ship.gltf": []byte(`{"asset": {"version": "2.0"}}`), "models/other": []byte("other")})
	ship := []byte(`{"asset": {"version": "2.0"}, "buffers": [{"uri": "data/hull.bin", "byteLength": 4}]}`)
	w.config.Overrides = []fs.FS{fstest.MapFS{"models/ship.gltf": {Data: ship}, "models/data/hull.bin": {Data: []byte("hull")}, "tune": {}}}
	dir, _ := w.folder(w.open(), loader.Concepts("models/ship.gltf"))
	w.wantFolder(dir, files{"models/ship.gltf": ship, "models/data/hull.bin": []byte("hull")})
}

func TestWhatIsNoFileInAModIsNoContent(t *testing.T) {
	w, dir := modded(t)
	l := w.open()
	w.want(l, "new/café", []byte("added"))
	w.must(os.RemoveAll(filepath.Join(dir, "new")))
	f, err := l.Fingerprint(w.ctx, loader.Everything())
	w.must(err)
	equal(t, "the concepts", len(f.Concepts), 3)
}
