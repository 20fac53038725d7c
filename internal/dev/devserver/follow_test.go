package devserver_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/satchel/satchel/internal/dev/devserver"
	"github.com/satchel/satchel/internal/pipeline/build"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/internal/testing/testenv"
	"github.com/satchel/satchel/loader"
)

func TestEveryWayOfSavingReachesEveryScope(t *testing.T) {
	r := newRig(t, sample.Files{"ui/a.txt": "start"})
	g := r.play(loader.Config{})
	other := &game{g.Loader, t, g.NewScope()}
	g.shows("ui/a.txt", "start")
	other.shows("ui/a.txt", "start")
	file := r.path("ui/a.txt")
	for content, save := range map[string]func(string){
		"in place": func(s string) { r.save("ui/a.txt", s) },
		"by rename": func(s string) {
			r.save("ui/.a.txt.part", s)
			sample.Must(t, os.Rename(r.path("ui/.a.txt.part"), file))
		},
		"with a backup": func(s string) {
			sample.Must(t, os.Rename(file, file+"~"))
			r.save("ui/a.txt", s)
			r.remove("ui/a.txt~")
		},
		"delete, then create": func(s string) {
			r.remove("ui/a.txt")
			r.save("ui/a.txt", s)
		},
		"in several writes": func(s string) {
			f, err := os.Create(file)
			sample.Must(t, err)
			for _, word := range strings.SplitAfter(s, " ") {
				_, err := io.WriteString(f, word)
				sample.Must(t, err)
			}
			sample.Must(t, f.Close())
		},
	} {
		save(content)
		g.shows("ui/a.txt", content)
		other.shows("ui/a.txt", content)
	}
}

func TestTheMiddleOfASaveIsNeverServed(t *testing.T) {
	for way, begin := range map[string]func(file string) error{
		"in place":            func(file string) error { return os.Truncate(file, 0) },
		"with a backup":       func(file string) error { return os.Rename(file, file+"~") },
		"delete, then create": os.Remove,
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newRigInBubble(t, sample.Files{"a.txt": "start"})
			first := r.Edition()
			sample.Must(t, begin(r.path("a.txt")))
			time.AfterFunc(250*time.Millisecond, func() { r.save("a.txt", way) })
			<-first.Replaced()
			if c := r.Edition().Concept("a.txt"); c == nil || c.Variants[0].Size != int64(len(way)) {
				t.Errorf("%s: the next edition has %+v", way, c)
			}
		})
	}
}

func TestFilesAndFoldersComeAndGo(t *testing.T) {
	r := newRig(t, sample.Files{"a.txt": "a"})
	g := r.play(loader.Config{})
	g.shows("a.txt", "a")
	early := loader.Load(g.scope, "new/deep/b.txt", text)
	g.until("an unknown concept", func() bool { return errors.Is(early.Err(), fs.ErrNotExist) })

	r.save("new/deep/b.txt", "b")
	g.shows("new/deep/b.txt", "b")
	sample.Must(t, os.Rename(r.path("new"), r.path("moved")))
	g.shows("moved/deep/b.txt", "b")
	r.save("moved/deep/b.txt", "b2")
	g.shows("moved/deep/b.txt", "b2")
	r.remove("moved")
	e := r.await("one concept", func(e *devserver.Edition) bool { return len(e.Index().Concepts) == 1 })
	deleted := loader.Load(g.scope, "moved/deep/b.txt", text)
	g.until("the deletion", func() bool { v, _ := deleted.Get(); return v == "b2" && errors.Is(deleted.Err(), fs.ErrNotExist) })
	if info := g.catchUp(e); info.Concepts != 1 || len(info.Bundles) != 0 {
		t.Errorf("after the deletion the game has %+v", info)
	}
	if got := sample.Read(t, r.options.Source); !maps.Equal(got, sample.Files{"a.txt": "a"}) {
		t.Errorf("the source folder holds %v", got)
	}
}

func TestWhatReadAChangedConceptIsDecodedAgain(t *testing.T) {
	r := newRig(t, sample.Files{"page.txt": "part.txt", "part.txt": "one"})
	g := r.play(loader.Config{})
	include := loader.NewDecoder(loader.Phases[string, string]{Decode: func(s *loader.Source) (string, error) {
		name, err := io.ReadAll(s)
		if err != nil {
			return "", err
		}
		return loader.Load(s.Scope(), string(name), text).Wait(s.Context())
	}})
	h := loader.Load(g.scope, "page.txt", include)
	g.until("the first part", func() bool { v, _ := h.Get(); return v == "one" })
	r.save("part.txt", "two")
	g.until("the second part", func() bool { v, _ := h.Get(); return v == "two" })
}

func TestManifestEditsApplyAndABrokenOneChangesNothing(t *testing.T) {
	r := newRig(t, sample.Files{"en/hi.txt": "hello", "de/hi.txt": "hallo"})
	g := r.play(loader.Config{Profile: loader.Profile{Language: "de"}})
	g.shows("en/hi.txt", "hello")
	r.save("satchel.toml", "[[asset]]\nfiles = '{language}/hi.txt'\n")
	g.shows("hi.txt", "hallo")

	for line, broken := range map[string]string{"satchel.toml:1": "[[asset\n", "satchel.toml:2": "[[asset]]\npath = 'x'\n"} {
		r.save("satchel.toml", broken)
		r.awaitProblem(line, "last good")
		r.save("de/hi.txt", broken)
		g.shows("hi.txt", broken)
	}
	r.remove("satchel.toml")
	r.await("no problem", func(e *devserver.Edition) bool { return len(e.Problems) == 0 && len(e.Index().Concepts) == 2 })
}

func TestAReplacedSourceFolderIsFollowed(t *testing.T) {
	r := newRig(t, sample.Files{"d/a.txt": "a"})
	r.remove(".")
	r.awaitProblem("the source folder is gone")
	r.save("d/a.txt", "b")
	g := r.play(loader.Config{})
	g.shows("d/a.txt", "b")
	r.save("d/a.txt", "c")
	g.shows("d/a.txt", "c")
}

func TestEitherSideCanRestart(t *testing.T) {
	testenv.Slow(t)
	r, cache := newRig(t, sample.Files{"a.txt": "1", "b.txt": "b", "c.txt": "c"}), t.TempDir()
	r.stop()
	g := r.play(loader.Config{CacheDir: cache}) // the game is first
	first := loader.Load(g.scope, "a.txt", text)
	if g.Refresh(t.Context()) == nil {
		t.Fatal("a refresh worked with no server")
	}
	r.start()
	g.until("the first value", func() bool { v, _ := first.Get(); return v == "1" })

	before := r.Edition().Sequence
	r.stop()
	missed := loader.Load(g.scope, "b.txt", text)
	g.until("a failed download", func() bool { return missed.Err() != nil })
	r.start() // with the same content
	if r.Edition().Sequence <= before {
		t.Error("the sequence did not grow across a restart")
	}
	g.shows("b.txt", "b")

	r.stop()
	r.save("a.txt", "2")
	r.start()
	g.shows("a.txt", "2")
	sample.Must(t, g.Close())
	r.save("a.txt", "3")
	r.play(loader.Config{CacheDir: cache}).shows("a.txt", "3")
}

func TestLocalChangesNeverEnterAReleasesCachedState(t *testing.T) {
	r, out, cache := newRig(t, sample.Files{"a.txt": "local"}), t.TempDir(), t.TempDir()
	_, err := build.Run(t.Context(), build.Options{Source: sample.Tree(t, sample.Files{"a.txt": "released"}), Out: out, Channel: "live"})
	sample.Must(t, err)
	r.stop()
	stopHost := serveFolder(t, out, r.addr) // the very same URL
	read := func(offline bool) {
		t.Helper()
		l, err := loader.Open(loader.Config{IndexURL: r.url(devserver.HeadPath), CacheDir: cache, Offline: offline})
		sample.Must(t, err)
		defer l.Close()
		if got, err := l.Bytes(t.Context(), "a.txt"); string(got) != "released" {
			t.Fatalf("the release gives %q, %v", got, err)
		}
	}
	read(false)
	stopHost()
	r.start()
	g := r.play(loader.Config{CacheDir: cache})
	g.shows("a.txt", "local")
	sample.Must(t, g.Close())
	read(true)
}

func TestAnEditionNamesWhatChanged(t *testing.T) {
	r := newRig(t, sample.Files{"a": "1", "b": "2", "c": "3"})
	r.save("b", "4")
	if e := r.await("a change", func(e *devserver.Edition) bool { return len(e.Changed) < 3 }); !slices.Equal(e.Changed, []string{"b"}) {
		t.Errorf("changed: %v", e.Changed)
	}
	r.remove("c")
	if e := r.await("a removal", func(e *devserver.Edition) bool { return e.Removed != nil }); !slices.Equal(e.Removed, []string{"c"}) || e.Changed != nil {
		t.Errorf("removed %v, changed %v", e.Removed, e.Changed)
	}
}

func TestAValueThatCannotBeDecodedHoldsNoOtherBack(t *testing.T) {
	r := newRig(t, sample.Files{"n.txt": "1", "b.txt": "old"})
	g := r.play(loader.Config{})
	n := loader.Load(g.scope, "n.txt", loader.DecodeFunc(func(r io.Reader) (n int, err error) {
		_, err = fmt.Fscan(r, &n)
		return n, err
	}))
	g.shows("b.txt", "old")
	g.until("the number", func() bool { return n.State() == loader.Ready })
	r.save("n.txt", "typo")
	g.until("the error", func() bool { return n.Err() != nil })
	r.save("b.txt", "new")
	g.shows("b.txt", "new")
	if got, _ := n.Get(); got != 1 {
		t.Errorf("the last good value has become %d", got)
	}
	r.save("n.txt", "2")
	g.until("the repair", func() bool { got, _ := n.Get(); return got == 2 && n.Err() == nil })
}

func TestWatchAlsoFollowsAPlainIndexOnAStaticHost(t *testing.T) {
	testenv.Slow(t)
	plain := func(file string) string { return `[{"concept": "a", "concrete-asset": "` + file + `"}]` }
	folder := sample.Tree(t, sample.Files{"live.json": plain("one.txt"), "one.txt": "1", "two.txt": "2"})
	addr := reserveAddr(t)
	defer serveFolder(t, folder, addr)()
	g := (&rig{t: t, addr: addr}).play(loader.Config{})
	g.shows("a", "1")
	sample.Write(t, folder, sample.Files{"live.json": plain("two.txt")})
	g.shows("a", "2")
}
