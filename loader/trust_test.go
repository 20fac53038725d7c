package loader_test

import (
	"crypto/ed25519"
	"os"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/build"
	"github.com/satchel/satchel/loader"
)

func newKey(seed byte) (ed25519.PrivateKey, string) {
	key := ed25519.NewKeyFromSeed(noise(uint64(seed), ed25519.SeedSize))
	return key, release.FormatPublicKey(key.Public().(ed25519.PublicKey))
}

func TestAClientWithAKeyRefusesWhatItCannotTrust(t *testing.T) {
	key, public := newKey(1)
	otherKey, _ := newKey(2)
	_, retired := newKey(3)
	resign := func(w *world, key ed25519.PrivateKey, edit func(*release.Head)) []byte {
		w.publish(edition(3))
		head, err := release.DecodeHead(w.head())
		w.must(err)
		edit(head)
		data, err := head.Encode(key)
		w.must(err)
		return data
	}
	for want, forge := range map[string]func(w *world, first []byte) []byte{
		"not signed":   func(w *world, _ []byte) []byte { return resign(w, nil, func(*release.Head) {}) },
		"another key":  func(w *world, _ []byte) []byte { return resign(w, otherKey, func(*release.Head) {}) },
		`channel "qa"`: func(w *world, _ []byte) []byte { return resign(w, key, func(h *release.Head) { h.Channel = "qa" }) },
		"older":        func(_ *world, first []byte) []byte { return first },
		"no signature": func(*world, []byte) []byte { return []byte(`[]`) },
		"altered": func(_ *world, first []byte) []byte {
			return []byte(strings.Replace(string(first), `"sequence": 1`, `"sequence": 9`, 1))
		},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.key, w.config.PublicKeys = key, []string{retired, public}
			w.publish(edition(1))
			first := w.head()
			w.publish(edition(2))
			w.must(w.open().Close())

			w.Put("live.json", forge(w, first))
			l := w.start()
			err := l.Refresh(w.ctx)
			mentions(t, err, want)
			is(t, err, loader.ErrUntrusted)
			w.wantAll(l, edition(2))
		})
	}
}

func TestAKeyAlsoAppliesToWhatIsCached(t *testing.T) {
	w := newWorld(t)
	w.publish(edition(1))
	l := w.open()
	w.wantAll(l, edition(1))
	w.must(l.Close())
	_, public := newKey(1)
	w.config.PublicKeys = []string{public}
	_, err := w.start().Bytes(w.ctx, "lazy/c")
	mentions(t, err, "not signed")
}

func TestWithoutAKeyAStaleHeadIsDeclinedAndAFreshStartIsNot(t *testing.T) {
	w := newWorld(t)
	w.publish(edition(1))
	first := w.head()
	w.publish(edition(2))
	l := w.open()
	w.Put("live.json", first)
	w.must(l.Refresh(w.ctx))
	w.wantAll(l, edition(2))

	w.Remove("live.json")
	w.must(os.RemoveAll(w.out))
	w.publish(edition(3))
	w.must(l.Refresh(w.ctx))
	w.wantAll(l, edition(3))
}

func TestTheFileNameSaysWhichChannelToExpect(t *testing.T) {
	w := newWorld(t)
	w.publish(files{"a": []byte("one")})
	for name, accepted := range map[string]bool{"beta.json": false, "index.json": true, "head": true} {
		w.Put(name, w.head())
		w.config.IndexURL = w.URL(name)
		equal(t, name+" is accepted", w.start().Refresh(w.ctx) == nil, accepted)
	}
	w.config.IndexURL, w.config.Channel = w.URL("beta.json"), "live"
	w.want(w.open(), "a", []byte("one"))
}

func TestTheChannelIsCheckedForACachedHeadToo(t *testing.T) {
	w := newWorld(t)
	w.publish(files{"a": []byte("one")})
	w.must(w.open().Close())
	w.config.Channel = "qa"
	_, err := w.start().Bytes(w.ctx, "a")
	mentions(t, err, `expects "qa"`)
}

func TestEachSiteNumbersItsOwnHeads(t *testing.T) {
	old, w := newWorld(t), newWorld(t)
	key, public := newKey(1)
	old.key, w.key = key, key
	old.publish(edition(1))
	old.publish(edition(2))
	w.must(old.open().Close())
	w.publish(edition(3))
	w.config.CacheDir, w.config.OriginalIndexURL, w.config.PublicKeys = old.config.CacheDir, old.config.IndexURL, []string{public}
	w.wantAll(w.open(), edition(3))
}

func TestWhatOnlyANewerGameCanReadSaysSo(t *testing.T) {
	w := newWorld(t)
	w.publish(files{"a": []byte("one")}, func(o *build.Options) { o.MinClientVersion = "2" })
	w.config.Profile.ClientVersion = "1"
	l := w.start()
	is(t, l.Refresh(w.ctx), loader.ErrOutdated)
	w.setIndex(`{"format": 99}`)
	is(t, l.Refresh(w.ctx), loader.ErrOutdated)
}
