package loader_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/format/seal"
	"github.com/satchel/satchel/internal/pipeline/build"
	"github.com/satchel/satchel/internal/testing/testenv"
	"github.com/satchel/satchel/loader"
	"github.com/satchel/satchel/loader/loadertest"
)

var (
	cryptSecret = seal.Secret{7}
	cryptKey    = cryptSecret.Text()
	crypt       = loader.Bundles("crypt")
)

const cryptManifest = `
[needs]
"crypt/ending" = ["free/level"]
[[bundle]]
name = "free"
[[bundle]]
name = "crypt"
locked = true
`

func cryptGame(version int) files {
	content := files{
		"satchel.toml": []byte(cryptManifest), "free/level": fmt.Append(nil, "level ", version), "crypt/empty": {},
		"crypt/ending": fmt.Append(prose(1, 50_000), version), "crypt/music": noise(2, 200_000),
	}
	for i := range 20 {
		content[fmt.Sprint("crypt/sprite", i)] = noise(uint64(10+i), 1000)
	}
	return content
}

func (w *world) publishLocked(content files) {
	w.Helper()
	w.publish(content, func(o *build.Options) { o.BundleKeys = map[string]seal.Secret{"crypt": cryptSecret} })
}

func (w *world) unlocked() *loader.Loader {
	w.Helper()
	l := w.start()
	w.must(l.Unlock(w.ctx, cryptKey))
	return l
}

// keepCrypt plays one run that buys the bundle.
func (w *world) keepCrypt() {
	w.Helper()
	l := w.unlocked()
	w.must(errors.Join(l.Keep(crypt).Wait(w.ctx), l.Close()))
}

func (w *world) wantLocked(l *loader.Loader) {
	w.Helper()
	if err := w.wantErr(l, "crypt/endinx", fs.ErrNotExist); strings.Contains(err.Error(), "ending") {
		w.Fatal(err)
	}
	_ = w.wantErr(l, "crypt/ending", fs.ErrNotExist)
	_, err := fs.ReadDir(l.FS(), "crypt")
	is(w, err, fs.ErrNotExist)
	is(w, l.Prefetch(crypt).Wait(w.ctx), loader.ErrLocked)
}

func TestALockedBundleExistsOnlyWithItsKey(t *testing.T) {
	t.Parallel()
	w, content := newWorld(t), cryptGame(1)
	w.publishLocked(content)
	l := w.open()
	w.wantLocked(l)
	is(t, l.Keep(crypt).Wait(w.ctx), loader.ErrLocked)
	if kept, err := l.Kept(w.ctx); err != nil || len(kept.Bundles) > 0 {
		t.Errorf("a Keep that has failed has left %v, %v", kept, err)
	}
	w.must(l.Prefetch(loader.Everything()).Wait(w.ctx))
	for _, wrong := range []string{"", "secret", cryptKey[:40], seal.Secret{8}.Text()} {
		is(t, l.Unlock(w.ctx, wrong), loader.ErrWrongKey)
	}
	l.SetOffline(true)
	if err := l.Unlock(w.ctx, seal.Secret{8}.Text()); errors.Is(err, loader.ErrWrongKey) || !errors.Is(err, loader.ErrOffline) {
		t.Errorf("offline, a key that a newer release may take gives %v", err)
	}
	l.SetOffline(false)
	w.wantLocked(l)
	scope, whole := l.NewScope(), loader.DecodeFunc(io.ReadAll)
	level := loader.Load(scope, "free/level", whole)
	w.play(l, "a level", func() bool { return value(level) != nil })

	w.ClearLog()
	w.must(l.Unlock(w.ctx, cryptKey))
	equal(t, "requests to unlock", len(w.paths("/objects")), 1)
	info, _ := l.Index()
	equalLists(t, "the bundles", info.Bundles, "free", "crypt")
	ending := loader.Load(scope, "crypt/ending", whole)
	w.play(l, "a scope from before", func() bool { w.must(ending.Err()); return bytes.Equal(value(ending), content["crypt/ending"]) })
	w.must(l.Prefetch(crypt).Wait(w.ctx))
	if n := len(w.paths("/")); n > 8 {
		t.Errorf("%d requests: the small files did not come in a pack", n)
	}
	w.wantAll(l, content)
	w.must(l.Close())
	w.wantLocked(w.open())
}

func TestAKeyForABundleThatWasPublishedDuringTheRunFits(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.publish(files{"free/level": []byte("level 0")})
	l := w.open()
	w.publishLocked(cryptGame(1))
	w.must(l.Unlock(w.ctx, cryptKey))
	w.want(l, "crypt/music", noise(2, 200_000))
}

func TestAKeptBundleIsPatchedAndStaysPlayableThroughRunsThatDoNotUnlockIt(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	w := newWorld(t)
	w.publishLocked(cryptGame(1))
	w.keepCrypt()
	for version := 2; version <= 4; version++ {
		w.publishLocked(cryptGame(version))
		w.ClearLog()
		l := w.open()
		w.want(l, "free/level", fmt.Append(nil, "level ", version))
		w.wantLocked(l)
		_, err := l.Collect(w.ctx)
		w.must(errors.Join(err, l.Close()))
		if sent := w.BodyBytes(loadertest.AnyPath); sent > 5000 {
			t.Errorf("the update to version %d took %d bytes", version, sent)
		}
	}
	w.Down()
	l := w.unlocked()
	w.wantAll(l, cryptGame(4))
	w.must(l.Close())

	if freed, err := w.start().Remove(w.ctx, crypt); err != nil || freed < 250_000 {
		t.Errorf("without the key, Remove has freed %d bytes, %v", freed, err)
	}
}

func TestCollectionSparesWhatIsCachedOfALockedBundle(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.publishLocked(cryptGame(1))
	l := w.unlocked()
	w.must(errors.Join(l.Prefetch(crypt).Wait(w.ctx), l.Close()))
	w.Down()
	l = w.start()
	_, err := l.Collect(w.ctx)
	w.must(errors.Join(err, l.Unlock(w.ctx, cryptKey)))
	w.wantAll(l, cryptGame(1))
}

func TestAnUpdateWaitsForItsLockedPart(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.publishLocked(cryptGame(1))
	w.keepCrypt()
	sealed := func() []string {
		names, _ := fs.Glob(os.DirFS(w.out), "objects/*/*.locked")
		return names
	}
	before := sealed()
	w.publishLocked(cryptGame(2))
	for _, name := range sealed() {
		if !slices.Contains(before, name) {
			w.Always(name, loadertest.Flip(3))
		}
	}
	l := w.unlocked()
	is(t, l.Refresh(w.ctx), loader.ErrCorrupt)
	w.wantAll(l, cryptGame(1))
	w.Heal()
	w.must(l.Refresh(w.ctx))
	w.Down()
	w.wantAll(l, cryptGame(2))
}

func TestANewBinaryDoesNotTakeAKeptLockedBundleAway(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.publishLocked(cryptGame(1))
	w.config.Baked = w.bake(false)
	w.keepCrypt()
	w.publishLocked(cryptGame(2))
	w.config.Baked = w.bake(false)
	w.Down()
	l := w.unlocked()
	w.want(l, "crypt/ending", cryptGame(1)["crypt/ending"])
	w.Up()
	w.until("the update", func() bool { return l.Refresh(w.ctx) == nil })
	w.Down()
	w.wantAll(l, cryptGame(2))
}

func TestALockedFileStreamsResumesAndReusesChunks(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	w, content := newWorld(t), cryptGame(1)
	film := noise(3, release.LargeSize+1000)
	content["crypt/film"], content["crypt/script"] = film, prose(4, 2<<20)
	w.publishLocked(content)
	l := w.unlocked()
	for _, name := range []string{"crypt/film", "crypt/script"} {
		const offset = 1_500_001
		f, err := l.Open(w.ctx, name, loader.Stream)
		w.must(err)
		got := make([]byte, 100)
		_, err = f.ReadAt(got, offset)
		w.must(errors.Join(err, f.Close()))
		equal(t, name, string(got), string(content[name][offset:][:100]))
	}
	if sent := w.BodyBytes(loadertest.AnyPath); sent > 3<<20 {
		t.Errorf("two short reads took %d bytes", sent)
	}
	w.Script(loadertest.AnyPath, loadertest.Cut(70_001))
	w.want(l, "crypt/music", content["crypt/music"])
	w.must(l.Keep(crypt).Wait(w.ctx))

	for _, between := range [][]byte{[]byte("so that no delta leads from the first version"), slices.Concat(film[:1<<20], []byte("new"), film[1<<20:])} {
		content["crypt/film"] = between
		w.publishLocked(content)
	}
	w.ClearLog()
	w.must(l.Refresh(w.ctx))
	w.wantAll(l, content)
	if sent := w.BodyBytes(loadertest.AnyPath); sent > 1<<20 {
		t.Errorf("the update took %d bytes", sent)
	}
}

func TestASeasonOpensForEveryoneWithASmallPublish(t *testing.T) {
	t.Parallel()
	const manifest = `core = ["title"]
		asset = [{files = "crypt/*", concept = "*", when = {season = "winter"}}]
		window = [{variable = "season", value = "winter", from = 2000-01-01, until = 2999-01-01}]
		bundle = [{name = "crypt", locked = true, open = %t}]`
	w := newWorld(t)
	content := files{"satchel.toml": fmt.Appendf(nil, manifest, false), "title": []byte("summer"), "crypt/title": []byte("winter"), "crypt/snow": []byte("snow")}
	w.publishLocked(content)
	w.want(w.open(), "title", []byte("summer"))

	// A tester has the key. The next run starts without it, and is playable both ways.
	players := w.config.CacheDir
	w.config.CacheDir = t.TempDir()
	w.keepCrypt()
	w.config.Offline = true
	l := w.start()
	w.want(l, "title", []byte("summer"))
	w.must(l.Unlock(w.ctx, cryptKey))
	w.want(l, "title", []byte("winter"))

	content = maps.Clone(content)
	content["satchel.toml"] = fmt.Appendf(nil, manifest, true)
	w.publishLocked(content)
	for _, w.config.CacheDir = range []string{players, filepath.Join(t.TempDir(), "a new player's")} {
		for _, w.config.Offline = range []bool{false, true} {
			l := w.start()
			if !w.config.Offline {
				w.must(l.Refresh(w.ctx))
			}
			w.wantAll(l, files{"title": []byte("winter"), "snow": []byte("snow")})
			w.must(errors.Join(l.Unlock(w.ctx, cryptKey), l.Close()))
		}
	}
}

func TestAnOfferCountsAKeptBundleThatThisRunHasNotUnlocked(t *testing.T) {
	t.Parallel()
	w, content := newWorld(t), cryptGame(2)
	w.config.Activation = loader.Ask
	w.publishLocked(cryptGame(1))
	w.keepCrypt()
	content["crypt/music"] = noise(5, 200_000)
	w.publishLocked(content)
	l := w.open()
	offer, err := l.CheckForUpdate(w.ctx)
	w.must(err)
	w.ClearLog()
	download := offer.Download()
	w.must(download.Wait(w.ctx))
	equal(t, "the offer's bytes", offer.Bytes, w.BodyBytes(loadertest.AnyPath))
	equal(t, "the progress", download.Progress().Bytes, offer.Bytes)
	w.Down()
	w.must(l.Unlock(w.ctx, cryptKey))
	w.wantAll(l, content)
}

func TestALoaderWithoutTheKeyLooksAfterWhatAnotherHasUnlockedMeanwhile(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.publishLocked(cryptGame(1))
	launcher := w.open()
	w.must(launcher.Keep(loader.Bundles("free")).Wait(w.ctx))
	w.keepCrypt()
	w.publishLocked(cryptGame(2))
	w.must(launcher.Refresh(w.ctx))
	_, err := launcher.Collect(w.ctx)
	w.must(err)
	w.wantLocked(launcher)
	w.must(launcher.Close())
	w.Down()
	w.wantAll(w.unlocked(), cryptGame(2))
}

func TestAnUnlockedGameIsTheSameAsOneBuiltInTheOpen(t *testing.T) {
	t.Parallel()
	const manifest = `core = ["crypt/font"]
		asset = [{files = "crypt/{language}/*"}, {files = "themes/{season}/*"}]
		needs = {"free/world" = "crypt/map", "crypt/map" = ["free/tiles", "shared"], "tomb/map" = "shared"}
		bundle = [
			{name = "crypt", include = ["crypt/**", "shared"], locked = %t}, {name = "free"},
			{name = "tomb", include = ["tomb/**", "shared", "themes/winter/*"], locked = %[1]t}, {name = "maps", include = "*/map"},
		]`
	content := files{}
	for _, name := range strings.Fields("crypt/font crypt/map crypt/en/text crypt/de/text free/world free/tiles free/map shared tomb/map themes/title themes/winter/title") {
		content[name] = []byte(name)
	}
	describe := func(locked bool) (all []string) {
		w := newWorld(t)
		w.config.Profile.Language, w.config.Profile.Variables = "de", map[string]string{"season": "winter"}
		content["satchel.toml"] = fmt.Appendf(nil, manifest, locked)
		secrets := map[string]seal.Secret{}
		if locked {
			secrets = map[string]seal.Secret{"crypt": {1}, "tomb": {2}}
		}
		w.publish(content, func(o *build.Options) { o.BundleKeys = secrets })
		l := w.open()
		for _, secret := range secrets {
			w.must(l.Unlock(w.ctx, secret.Text()))
		}
		w.until("the core", func() bool { return w.cached(l, loader.Concepts("crypt/font")) })
		info, _ := l.Index()
		for _, bundle := range info.Bundles {
			f, err := l.Fingerprint(w.ctx, loader.Bundles(bundle))
			w.must(err)
			all = append(all, fmt.Sprint(bundle, info.Concepts, f.Concepts))
		}
		w.want(l, "themes/title", []byte("themes/winter/title"))
		return all
	}
	equalLists(t, "the bundles", describe(true), describe(false)...)
}

func TestAFileSystemFromBeforeTheUnlockListsTheBundle(t *testing.T) {
	w := newWorld(t)
	w.publishLocked(cryptGame(1))
	l := w.open()
	assets := l.FS()
	before, err := fs.Glob(assets, "*")
	w.must(errors.Join(err, l.Unlock(w.ctx, cryptKey)))
	after, err := fs.Glob(assets, "*")
	w.must(err)
	equalLists(t, "the folders before and after", append(before, after...), "free", "crypt", "free")
}

func TestABundleThatWasBoughtUnderARejectedIndexStaysPlayable(t *testing.T) {
	w := newWorld(t)
	w.config.RequireConfirmation = true
	w.publishLocked(cryptGame(1))
	l := w.open()
	w.must(l.ConfirmIndex(w.ctx))
	w.publishLocked(cryptGame(2))
	w.must(errors.Join(l.Refresh(w.ctx), l.Unlock(w.ctx, cryptKey), l.Keep(crypt).Wait(w.ctx)))
	bad, _ := l.Index()
	w.Down()
	w.must(errors.Join(l.RejectIndex(w.ctx, bad.ID), l.Close()))
	w.want(w.unlocked(), "crypt/ending", cryptGame(1)["crypt/ending"])
}
