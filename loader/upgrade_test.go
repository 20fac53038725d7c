package loader_test

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"testing/synctest"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/build"
	"github.com/satchel/satchel/internal/testing/testenv"
	"github.com/satchel/satchel/loader"
)

// A binary is a build of the game: its baked files, and the release that they are of.
type binary struct {
	baked   fs.FS
	release files
}

// inFolders returns the names of a release's concepts that are in one of the folders.
func inFolders(release files, folders ...string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(release)), func(name string) bool { return !slices.Contains(folders, path.Dir(name)) })
}

// coreFolders returns what a release of the model bakes.
func coreFolders(release files) []string {
	if bytes.Contains(release["satchel.toml"], []byte("extra")) {
		return []string{"menu", "extra"}
	}
	return []string{"menu"}
}

// nextRelease adds, changes and deletes files, and moves the bundle "extra" into or out of the core.
func nextRelease(r *rand.Rand, last files, n int) files {
	next := maps.Clone(last)
	for range 1 + r.IntN(4) {
		name := fmt.Sprint([]string{"menu", "level", "extra"}[r.IntN(3)], "/", r.IntN(4))
		next[name] = fmt.Appendf(nil, "%s of release %d", name, n)
		if !strings.HasSuffix(name, "/0") && r.IntN(4) == 0 {
			delete(next, name)
		}
	}
	next["satchel.toml"] = []byte([]string{"core = ['menu']", "core = ['menu', 'extra']"}[r.IntN(2)])
	return next
}

func TestAfterANewBinaryWhatIsBakedAndWhatWasKeptLoadOffline(t *testing.T) {
	testenv.Slow(t)
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			w, r := newWorld(t), rand.New(rand.NewPCG(seed, 0))
			var releases []files
			var binaries []binary
			publish := func(content files) {
				w.publish(content)
				releases, binaries = append(releases, content), append(binaries, binary{w.bake(false), content})
			}
			publish(files{"satchel.toml": []byte("core = ['menu']"), "menu/0": []byte("menu"), "level/0": []byte("level"), "extra/0": []byte("extra")})
			installed, kept := binaries[0], []string(nil)
			for step := range 14 {
				switch r.IntN(5) {
				case 0, 1:
					publish(nextRelease(r, releases[len(releases)-1], len(releases)+1))
				case 2: // the player goes online, and may keep a bundle
					w.config.Baked, w.config.Offline = installed.baked, false
					l := w.open()
					kept = append(kept, []string{"level", "extra"}[r.IntN(2)])
					w.must(l.Keep(loader.Bundles(kept...)).Wait(w.ctx))
					w.wantAll(l, releases[len(releases)-1])
					w.must(l.Close())
				default: // an upgrade or a downgrade, and two starts with no network
					installed = binaries[r.IntN(len(binaries))]
					w.config.Baked, w.config.Offline = installed.baked, true
					for range 2 {
						l := w.start()
						t.Logf("step %d", step)
						checkOffline(w, l, installed, kept, releases)
						w.must(l.Close())
					}
				}
			}
		})
	}
}

func checkOffline(w *world, l *loader.Loader, installed binary, kept []string, releases []files) {
	baked := inFolders(installed.release, coreFolders(installed.release)...)
	for _, name := range baked {
		_, err := fs.Stat(l.FS(), name)
		_, readErr := l.Bytes(w.ctx, name)
		w.must(errors.Join(err, readErr))
	}
	for _, bundle := range kept {
		entries, err := fs.ReadDir(l.FS(), bundle)
		w.must(err)
		got := files{}
		for _, e := range entries {
			name := bundle + "/" + e.Name()
			got[name], err = l.Bytes(w.ctx, name)
			w.must(err)
		}
		isWhole := func(release files) bool {
			return slices.Equal(inFolders(release, bundle), inFolders(got, bundle)) &&
				!slices.ContainsFunc(inFolders(got, bundle), func(name string) bool { return !bytes.Equal(got[name], release[name]) })
		}
		if bundle == "level" && !slices.ContainsFunc(releases, isWhole) {
			w.Fatalf("the kept level is of no one release: %q", got)
		}
	}
}

func TestANewBinarysOwnFilesLoadWhileKeptContentHoldsItsIndexBack(t *testing.T) {
	w := newWorld(t)
	content := files{"satchel.toml": []byte("core = ['menu']"), "menu/old": []byte("old 1"), "level/one": []byte("one 1")}
	w.publish(content)
	w.config.Baked = w.bake(false)
	l := w.open()
	w.must(errors.Join(l.Keep(loader.Everything()).Wait(w.ctx), l.Close()))

	content["menu/old"], content["menu/new"], content["level/one"] = []byte("old 2"), []byte("new"), []byte("one 2")
	w.publish(content)
	w.config.Baked, w.config.Offline = w.bake(false), true
	l = w.start()
	w.wantAll(l, files{"menu/old": []byte("old 2"), "menu/new": []byte("new"), "level/one": []byte("one 1")})
	listed, err := fs.Glob(l.FS(), "*/*")
	w.must(err)
	equalLists(t, "the files", listed, "level/one", "menu/new", "menu/old")
	l.SetOffline(false)
	w.must(l.Refresh(w.ctx))
	w.wantAll(l, content)
}

func TestANewBinarysOwnBundleIsKnownWhileKeptContentHoldsItsIndexBack(t *testing.T) {
	w := newWorld(t)
	content := files{"level/one": []byte("one 1")}
	w.publish(content)
	l := w.open()
	w.must(errors.Join(l.Keep(loader.Bundles("level")).Wait(w.ctx), l.Close()))

	w.publish(files{"satchel.toml": []byte("core = ['intro']"), "intro/a": []byte("a"), "later/b": []byte("b"), "level/one": []byte("one 2")})
	w.config.Baked, w.config.Offline = w.bake(false), true
	l = w.start()
	w.must(l.Keep(loader.Bundles("intro")).Wait(w.ctx))
	equal(t, "the baked bundle is local", w.cached(l, loader.Bundles("intro")), true)
	is(t, l.Prefetch(loader.Bundles("later")).Wait(w.ctx), loader.ErrOffline)
	w.wantAll(l, content)
}

func TestKeptContentThatAnOlderBinaryDoesNotKnowSurvivesADowngrade(t *testing.T) {
	older := files{"satchel.toml": []byte("core = ['menu']"), "menu/old": []byte("old")}
	newer := files{"satchel.toml": []byte("core = ['menu']"), "menu/new": []byte("new"), "dlc/a": []byte("a")}
	for name, binaries := range map[string]func(w *world) (oldBinary, newBinary fs.FS){
		"kept under the baked index": func(w *world) (oldBinary, newBinary fs.FS) {
			w.publish(older)
			oldBinary = w.bake(false)
			w.publish(newer)
			w.Put("live.json", []byte("not a head"))
			return oldBinary, w.bake(false)
		},
		"a plain index": func(w *world) (oldBinary, newBinary fs.FS) {
			w.putPlain(newer, true)
			return fstest.MapFS{"index.json": {Data: []byte(`[{"concept": "menu/old", "concrete-asset": "old"}]`)}, "old": {Data: []byte("old")}}, nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			oldBinary, newBinary := binaries(w)
			w.config.Baked = newBinary
			l := w.start()
			w.must(errors.Join(l.Keep(loader.Bundles("dlc")).Wait(w.ctx), l.Close()))
			w.config.Baked, w.config.Offline = oldBinary, true
			for range 2 {
				l = w.start()
				w.wantAll(l, files{"menu/old": []byte("old"), "dlc/a": []byte("a")})
				w.must(l.Close())
			}
		})
	}
}

func TestKeptContentSurvivesAnUpgradeIntoAnotherVersionRange(t *testing.T) {
	w := newWorld(t)
	w.publish(withCore(1))
	w.config.Baked, w.config.Profile.ClientVersion = w.bake(false), "1"
	w.publish(withCore(2), func(o *build.Options) { o.MinClientVersion = "2" })
	l := w.open()
	w.must(errors.Join(l.Keep(loader.Bundles("kept")).Wait(w.ctx), l.Close()))
	w.config.Profile.ClientVersion, w.config.Offline = "2", true
	w.config.Baked = w.bake(false)
	w.wantAll(w.start(), files{"menu/text": []byte("play 2"), "kept/a": []byte("kept/a 1")})
}

func TestTheLiveReleaseOutranksOlderContentThatWasBakedLater(t *testing.T) {
	testenv.Slow(t)
	for name, bakeOld := range map[string]func(w *world) fs.FS{
		"in a fresh folder": func(w *world) fs.FS {
			other := newWorld(w.T)
			other.publish(withCore(1))
			return other.bake(false)
		},
		"in a folder with more builds": func(w *world) fs.FS {
			other := newWorld(w.T)
			for _, n := range []int{7, 8, 9, 1} {
				other.publish(withCore(n))
			}
			return other.bake(false)
		},
		"in the same folder": func(w *world) fs.FS {
			w.Put("live.json", w.head()) // it is built, and not published
			w.publish(withCore(1))
			return w.bake(false)
		},
		"with a wrong clock, and rolled back": func(w *world) fs.FS {
			w.Put("live.json", w.head())
			w.publish(withCore(3))
			head, err := release.DecodeHead(w.head())
			w.must(err)
			head.Published = head.Published.AddDate(10, 0, 0)
			text, err := head.Encode()
			w.must(errors.Join(err, os.WriteFile(filepath.Join(w.out, "live.json"), text, 0o644)))
			return w.bake(false)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.publish(withCore(1))
			w.publish(withCore(2))
			w.config.Baked = bakeOld(w)
			for _, w.config.Offline = range []bool{false, true} {
				l := w.start()
				_ = l.Refresh(w.ctx)
				w.want(l, "menu/text", []byte("play 2"))
				w.must(l.Close())
			}
		})
	}
}

func TestTheHostCanStillDeleteABakedConcept(t *testing.T) {
	w := newWorld(t)
	content := withCore(1)
	w.publish(content)
	w.config.Baked = w.bake(false)
	delete(content, "menu/logo")
	w.publish(content)
	_ = w.wantErr(w.open(), "menu/logo", fs.ErrNotExist)
}

func TestWhenKeepEndsTheCacheHasWhatOnlyTheBinaryHad(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, content := cache.NewMemory(), []byte("only in the binary")
		l, err := loader.Open(loader.Config{Store: store, Baked: fstest.MapFS{
			"index.json": {Data: []byte(`[{"concept": "a", "concrete-asset": "a.txt"}]`)}, "a.txt": {Data: content},
		}})
		is(t, err, nil)
		defer l.Close()
		synctest.Wait() // the work of a start is over, and cannot make the copy
		is(t, l.Keep(loader.Concepts("a")).Wait(t.Context()), nil)
		_, err = store.Stat(sha256.Sum256(content))
		is(t, err, nil)
	})
}
