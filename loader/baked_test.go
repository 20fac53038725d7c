package loader_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"testing"
	"testing/fstest"

	"github.com/satchel/satchel/loader"
)

func withCore(n int) files {
	content := edition(n)
	content["satchel.toml"] = []byte("core = ['menu']\n[[asset]]\nfiles = 'menu/{language}/*'\n")
	content["menu/logo"] = noise(1, 100_000)
	content["menu/en/text"], content["menu/de/text"] = fmt.Appendf(nil, "play %d", n), fmt.Appendf(nil, "spielen %d", n)
	return content
}

func TestBakedAssetsNeedNoNetworkAndAreNeverCopied(t *testing.T) {
	w := newWorld(t)
	w.publish(withCore(1))
	w.config.Baked = w.bake(false)
	w.Down()
	l := w.start()
	w.want(l, "menu/logo", noise(1, 100_000))
	w.want(l, "menu/text", []byte("play 1"))
	_ = w.wantErr(l, "lazy/c", loader.ErrOffline)
	path, release, err := l.Path(w.ctx, "menu/text")
	w.must(err)
	data, _ := os.ReadFile(path)
	equal(t, "the file at Path", string(data), "play 1")
	release()

	w.Up()
	w.must(l.Refresh(w.ctx))
	equalLists(t, "downloads for the baked release", w.paths("/objects"))

	w.publish(withCore(2))
	w.must(l.Refresh(w.ctx))
	w.Down()
	w.want(l, "menu/logo", noise(1, 100_000))
	w.want(l, "menu/text", []byte("play 2"))
	u, _ := l.Usage(w.ctx)
	equal(t, "bytes cached", u.Bytes, int64(len("play 2")))
}

func TestCoreStaysPlayableInALanguageThatWasNotBaked(t *testing.T) {
	w := newWorld(t)
	w.publish(withCore(1))
	w.config.Baked, w.config.Profile.Language, w.config.Offline = w.bake(false), "de", true
	l := w.start()
	h := loader.Load(l.NewScope(loader.Follow), "menu/text", text)
	w.play(l, "the baked one stands in", func() bool { return value(h) == "play 1" })
	l.SetOffline(false)
	w.play(l, "the right one comes", func() bool { return value(h) == "spielen 1" })
}

func TestTheNewerOfBakedAndCachedWins(t *testing.T) {
	w := newWorld(t)
	w.publish(withCore(1))
	oldBinary := w.bake(false)
	w.publish(withCore(2))
	second := w.head()
	w.config.Baked = oldBinary
	w.must(w.open().Close())
	w.publish(withCore(3))
	newBinary := w.bake(false)

	w.config.Offline = true
	l := w.start()
	w.want(l, "menu/text", []byte("play 2"))
	w.must(l.Close())

	w.config.Baked, w.config.Offline = newBinary, false
	w.Put("live.json", second) // a stale host
	for range 2 {
		l = w.open()
		w.want(l, "menu/text", []byte("play 3"))
		w.must(l.Close())
	}
}

func TestKeptBundlesSurviveAnUpdateOfTheBinary(t *testing.T) {
	w := newWorld(t)
	w.publish(withCore(1))
	w.config.Baked = w.bake(false)
	l := w.open()
	w.must(l.Keep(loader.Bundles("kept")).Wait(w.ctx))
	w.must(l.Close())

	w.publish(withCore(2))
	w.config.Baked, w.config.Offline = w.bake(false), true
	for range 2 {
		l = w.start()
		w.want(l, "kept/a", []byte("kept/a 1"))
		// The old index's core was in the old binary. The new one's stands in.
		w.want(l, "menu/text", []byte("play 2"))
		w.must(l.Close())
	}
	w.config.Offline = false
	w.want(w.open(), "kept/a", []byte("kept/a 2"))
}

func TestAPlainIndexCanBeBakedByHand(t *testing.T) {
	w := newWorld(t)
	w.config.Baked = fstest.MapFS{ // as an embed.FS of one folder has it
		"assets/index.json": {Data: []byte(`[{"concept": "logo", "concrete-asset": "/img/logo.png"}, {"concept": "font", "concrete-asset": "font.ttf?v=1"},
			{"concept": "text", "concrete-asset": "{language}/text"}]`)},
		"assets/img/logo.png": {Data: []byte("logo")}, "assets/font.ttf": {Data: []byte("font 1")}, "assets/en/text": {Data: []byte("text")},
	}
	w.Down()
	l := w.start()
	w.wantAll(l, files{"logo": []byte("logo"), "font": []byte("font 1"), "text": []byte("text")})

	w.Up()
	w.Put("font.ttf", []byte("font 2"))
	w.setIndex(fmt.Sprintf(`[{"concept": "logo", "concrete-asset": "/moved.png", "sha256": "%x"}, {"concept": "font", "concrete-asset": "font.ttf?v=2"},
		{"concept": "text", "concrete-asset": "{language}/text"}]`, sha256.Sum256([]byte("logo"))))
	w.must(l.Refresh(w.ctx))
	equalLists(t, "requests", w.paths("/f"), "/font.ttf")
	w.must(l.Close())
	w.Down()
	w.wantAll(w.start(), files{"logo": []byte("logo"), "font": []byte("font 2"), "text": []byte("text")})
}

func TestABakedManifestFileIsNotCopiedIntoTheCache(t *testing.T) {
	withInstantHost(t, func(w *world) {
		w.cacheManifest()
		w.config.CacheDir = w.TempDir()
		w.config.Baked = fstest.MapFS{"manifest.json": {Data: []byte(manifest)}, "media/a.txt": {Data: []byte("a1")}, "media/b.txt": {Data: []byte("b0")}}
		for range 2 {
			l := w.open()
			w.must(l.Prefetch(loader.Everything()).Wait(w.ctx))
			w.wantAll(l, files{"a.txt": []byte("a1"), "b.txt": []byte("b1")})
			u, _ := l.Usage(w.ctx)
			equal(w, "objects", u.Objects, 1)
			w.must(l.Close())
		}
		equal(w, "bytes of the unchanged file", w.BodyBytes("media/a.txt"), 2)
	})
}
