package loader_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/build"
	"github.com/satchel/satchel/internal/testing/testenv"
	"github.com/satchel/satchel/loader"
	"github.com/satchel/satchel/loader/loadertest"
)

// replace publishes content, and prunes all that came before.
func (w *world) replace(content files) {
	w.Helper()
	for _, folder := range []string{"objects", "packs"} {
		w.must(os.RemoveAll(filepath.Join(w.out, folder)))
	}
	w.must(os.RemoveAll(filepath.Join(w.out, ".satchel")))
	w.must(os.Remove(filepath.Join(w.out, "live.json")))
	w.publish(content)
}

// holdObject holds the download of some content up, by whichever way it comes.
func (w *world) holdObject(data []byte) *loadertest.Gate {
	gate := loadertest.NewGate(-1)
	w.Always(release.Object{SHA256: release.Sum(data)}.File().Path, gate.Fault())
	w.Cleanup(gate.Release)
	return gate
}

func TestContentThatHasLeftTheHostComesFromTheNewestIndex(t *testing.T) {
	const concept = "lazy/c"
	for name, read := range map[string]func(*world, *loader.Loader) (string, error){
		"Bytes": func(w *world, l *loader.Loader) (string, error) {
			data, err := l.Bytes(w.ctx, concept)
			return string(data), err
		},
		"a file system that has been used": func(_ *world, l *loader.Loader) (string, error) {
			fsys := l.FS()
			_, used := fs.ReadFile(fsys, "menu/text")
			data, err := fs.ReadFile(fsys, concept)
			return string(data), errors.Join(used, err)
		},
		"a scope's file system": func(_ *world, l *loader.Loader) (string, error) {
			data, err := fs.ReadFile(l.NewScope().FS(), concept)
			return string(data), err
		},
		"a handle": func(w *world, l *loader.Loader) (string, error) {
			return loader.Load(l.NewScope(), concept, text).Wait(w.ctx)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.publish(withCore(1))
			w.config.Baked = w.bake(false)
			newer := withCore(2)
			newer["menu/film"] = noise(1, 2<<20)
			w.replace(newer)
			w.holdObject(newer["menu/film"]) // so the newer index never becomes current
			got, err := read(w, w.start())
			w.must(err)
			equal(t, "the content", got, "lazy/c 2")
		})
	}
}

func TestAScopeMovesWholeByItselfOrOnRetry(t *testing.T) {
	w := newWorld(t)
	w.publish(edition(1))
	l := w.open()
	w.want(l, "kept/a", []byte("kept/a 1"))
	used, unused := l.NewScope(), l.NewScope()
	a := loader.Load(used, "kept/a", text)
	w.play(l, "the first is ready", used.Ready)
	unshown := loader.Load(unused, "kept/a", text)
	w.replace(edition(2))

	got, err := loader.Load(unused, "lazy/c", text).Wait(w.ctx)
	w.must(err)
	w.play(l, "the scope that had delivered nothing is ready", unused.Ready)
	equal(t, "its values", value(unshown)+", "+got, "kept/a 2, lazy/c 2")

	c := loader.Load(used, "lazy/c", text)
	w.play(l, "the other has failed", func() bool { return c.Err() != nil })
	is(t, c.Err(), loader.ErrNotOnHost)
	equal(t, "its value", value(a), "kept/a 1")
	used.Retry()
	w.play(l, "it has moved", func() bool { return value(c) != "" })
	equal(t, "its values", value(a)+", "+value(c), "kept/a 2, lazy/c 2")
}

func TestAGameThatActivatesIsServedFromNoOtherIndex(t *testing.T) {
	w := newWorld(t)
	w.config.Activation = loader.Manual
	w.publish(edition(1))
	l := w.open()
	newer := edition(2)
	newer["lazy/new"] = []byte("new")
	w.replace(newer)
	_ = w.wantErr(l, "lazy/c", loader.ErrNotOnHost)
	_ = w.wantErr(l, "lazy/new", fs.ErrNotExist)
	w.until("the failure has brought an update", func() bool { _, ok := l.PendingIndex(); return ok })
}

func TestNewCodeNeverReadsContentFromBeforeItsRange(t *testing.T) {
	testenv.Slow(t)
	for name, activation := range map[string]loader.Activation{"automatic": loader.Automatic, "manual": loader.Manual, "ask": loader.Ask} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.config.Activation, w.config.Profile.ClientVersion = activation, "1.0"
			w.publish(withCore(1))
			l := w.open()
			w.wantAll(l, edition(1))
			w.must(l.Close())

			newer := withCore(2)
			newer["menu/film"] = noise(1, 2<<20)
			w.publish(newer, func(o *build.Options) { o.MinClientVersion = "2.0" })
			w.holdObject(newer["menu/film"])
			w.config.Profile.ClientVersion = "2.0"
			l = w.start()
			w.want(l, "menu/text", []byte("play 2"))
			w.wantAll(l, edition(2))
			w.must(l.Close())

			w.Down()
			w.want(w.start(), "lazy/c", []byte("lazy/c 1")) // with no host, that is all there is
		})
	}
}

func TestCachedFSHasNoContentFromBeforeTheProgramsRange(t *testing.T) {
	w := newWorld(t)
	w.config.Profile.ClientVersion = "1"
	w.publish(withCore(1))
	w.must(w.open().Close())
	w.publish(withCore(2), func(o *build.Options) { o.MinClientVersion = "2" })
	w.config.Profile.ClientVersion = "2"
	w.Always("live.json", loadertest.Delay(100*time.Millisecond))
	got, err := fs.ReadFile(w.start().CachedFS(), "menu/text")
	w.must(err)
	equal(t, "the text", string(got), "play 2")
}

func TestOneBrokenConnectionDoesNotBringOlderContentBack(t *testing.T) {
	w := newWorld(t)
	w.config.Profile.ClientVersion, w.config.Attempts = "1.0", 1
	w.publish(withCore(1))
	w.must(w.open().Close())

	newer := withCore(2)
	newer["menu/film"] = noise(1, 2<<20)
	w.publish(newer, func(o *build.Options) { o.MinClientVersion = "2.0" })
	w.Always(fmt.Sprintf("objects/%.2s/%[1]s", sumOf(string(newer["menu/film"]))), loadertest.Drop())
	w.config.Profile.ClientVersion = "2.0"
	l := w.start()
	is(t, l.Refresh(w.ctx), loader.ErrOffline)
	w.want(l, "menu/text", []byte("play 2"))
}

func TestAWrongHeadShutsOutNoLaterRelease(t *testing.T) {
	for _, signed := range []bool{false, true} {
		w := newWorld(t)
		if key, public := newKey(1); signed {
			w.key, w.config.PublicKeys = key, []string{public}
		}
		w.publish(edition(1))
		head, err := release.DecodeHead(w.head())
		w.must(err)
		head.Sequence, head.Published = 1_000_000, head.Published.AddDate(72, 0, 0)
		wrong, err := head.Encode(w.key)
		w.must(err)
		w.Put("live.json", wrong)
		w.must(w.open().Close())

		w.Remove("live.json")
		w.publish(edition(2))
		second := w.head()
		l := w.open()
		w.wantAll(l, edition(2))

		w.replace(edition(3)) // a destination that is made anew
		w.must(l.Refresh(w.ctx))
		w.wantAll(l, edition(3))
		for _, old := range [][]byte{wrong, second} {
			w.Put("live.json", old)
			equal(t, "a replay is refused", errors.Is(l.Refresh(w.ctx), loader.ErrUntrusted), signed)
			w.wantAll(l, edition(3))
		}
	}
}

func TestAHandleThatIsLoadedDuringAHeldUpSwapShowsTheOldRelease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host := quietTexts("a", "a1", "b", "b1", "same", "s")
		l := host.open(t, nil)
		scope := l.NewScope(loader.Follow)
		a := loader.Load(scope, "a", text)
		playFor(l, 0)
		host.putText("a", "a2", "b", "b2", "same", "s", "new", "n2")
		host.broken.Store(new("/a2"))
		is(t, l.Refresh(t.Context()), nil)
		playFor(l, time.Minute)
		b, same, added := loader.Load(scope, "b", text), loader.Load(scope, "same", text), loader.Load(scope, "new", text)
		shown := func() string { return value(a) + value(b) + value(same) + value(added) }
		playFor(l, time.Minute)
		equal(t, "the values while the swap is held up", shown(), "a1b1s")
		equal(t, "the state of what has not changed", same.State(), loader.Ready)
		read := func(name string) string {
			data, err := fs.ReadFile(scope.FS(), name)
			is(t, err, nil)
			return string(data)
		}
		equal(t, "the scope's files", read("b")+read("new"), "b1n2")

		host.broken.Store(nil)
		playFor(l, time.Minute)
		equal(t, "the values after it", shown(), "a2b2sn2")
		equal(t, "the state", b.State(), loader.Ready)
		equal(t, "the scope's file", read("b"), "b2")
	})
}

func TestAScopesFilesMoveOnWhenWhatHeldItsSwapUpIsReleased(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host := quietTexts("a", "a1", "b", "b1", "same", "s")
		l := host.open(t, nil)
		scope := l.NewScope(loader.Follow)
		a := loader.Load(scope, "a", text)
		loader.Load(scope, "same", text)
		playFor(l, 0)
		host.putText("a", "a2", "b", "b2", "same", "s")
		host.broken.Store(new("/a2"))
		is(t, l.Refresh(t.Context()), nil)
		playFor(l, time.Second)
		a.Release()
		data, err := fs.ReadFile(scope.FS(), "b")
		is(t, err, nil)
		equal(t, "the file", string(data), "b2")
	})
}

func TestAGameStartsOnWhatHasJustBeenBuiltIntoItsFolder(t *testing.T) {
	w := newWorld(t)
	w.config.IndexURL = filepath.Join(w.out, "live.json")
	for n := 1; n <= 3; n++ {
		w.publish(edition(n))
		l := w.start()
		w.wantAll(l, edition(n))
		w.must(l.Close())
	}
}

func TestAnIndexThatTheProgramNeedsTakesTheRoomOfTheOldOne(t *testing.T) {
	w := newWorld(t)
	w.config.Quota, w.config.Profile.ClientVersion = 3<<20, "1.0"
	content := func(n uint64) files { return files{"kept/film": noise(n, 2<<20), "rules": fmt.Append(nil, n)} }
	w.publish(content(1))
	l := w.open()
	w.must(errors.Join(l.Keep(loader.Everything()).Wait(w.ctx), l.Close()))
	w.publish(content(2), func(o *build.Options) { o.MinClientVersion = "2.0" })
	w.config.Profile.ClientVersion = "2.0"
	l = w.start()
	_ = l.Refresh(w.ctx) // both releases do not fit
	w.want(l, "rules", []byte("2"))
	w.wantAll(l, content(2))
}

func TestKeptContentThatNeverFitsHoldsNoUpdateUp(t *testing.T) {
	w := newWorld(t)
	w.config.Quota = 1 << 20
	content := func(n uint64) files { return files{"kept/film": noise(1, 2<<20), "kept/rules": fmt.Append(nil, n)} }
	w.publish(content(1))
	l := w.open()
	is(t, l.Keep(loader.Bundles("kept")).Wait(w.ctx), loader.ErrDiskFull)
	w.publish(content(2))
	w.must(l.Refresh(w.ctx))
	w.Down()
	w.want(l, "kept/rules", []byte("2")) // what could be played still can
}

func TestANewVersionWaitsForTheHostIfItsBakedFilesDoNotOutrankTheCache(t *testing.T) {
	w := newWorld(t)
	w.config.Profile.ClientVersion = "1"
	w.publish(withCore(1))
	l := w.open()
	w.wantAll(l, edition(1))
	w.must(l.Close())

	w.replace(withCore(2)) // so no history shows that the baked release has replaced the cached one
	w.publish(withCore(3), func(o *build.Options) { o.MinClientVersion = "2" })
	w.config.Profile.ClientVersion = "2"
	w.config.Baked = w.bake(false)
	w.Always("live.json", loadertest.Delay(100*time.Millisecond))
	w.wantAll(w.start(), edition(3))
}

func TestANewVersionDoesNotStartOnAnEarlierBinarysBakedIndex(t *testing.T) {
	w := newWorld(t)
	w.publish(withCore(1))
	w.config.Baked, w.config.Profile.ClientVersion, w.config.Offline = w.bake(false), "1", true
	l := w.start()
	w.want(l, "menu/text", []byte("play 1"))
	w.must(l.Close())

	w.publish(withCore(2), func(o *build.Options) { o.MinClientVersion = "2" })
	w.config.Baked, w.config.Profile.ClientVersion, w.config.Offline = nil, "2", false
	w.Always("live.json", loadertest.Delay(100*time.Millisecond))
	w.want(w.start(), "menu/text", []byte("play 2"))
}
