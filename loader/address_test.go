package loader_test

import (
	"cmp"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/client/probe"
	"github.com/satchel/satchel/loader"
	"github.com/satchel/satchel/loader/loadertest"
)

func TestAURLThatIsSignedAnewFindsItsIndexAndWhatIsKept(t *testing.T) {
	for _, c := range []struct {
		first, second string
		same          bool
	}{
		{"?token=1", "?token=2", true},
		{"", "?Sig=2", true},
		{"?game=a&X-Amz-Date=1&X-Amz-Signature=1", "?game=a&X-Amz-Date=2&X-Amz-Signature=2", true},
		{"?Expires=1&Signature=1&Key-Pair-Id=k", "?Expires=2&Signature=2&Key-Pair-Id=k", true},
		{"?game=a&token=1", "?game=b&token=1", false},
		{"?exp=1", "?exp=2", false},
	} {
		t.Run(c.second, func(t *testing.T) {
			w := newWorld(t)
			w.publish(files{"a/1": []byte("one")})
			withPassword := func(password string) string {
				return strings.Replace(w.URL("live.json"), "//", "//me:"+password+"@", 1)
			}
			w.config.IndexURL = withPassword("old") + c.first
			l := w.open()
			w.must(l.Keep(loader.Bundles("a")).Wait(w.ctx))
			w.must(l.Close())

			w.config.IndexURL, w.config.Offline = withPassword("new")+c.second, true
			l = w.start()
			equal(t, "it has an index", probe.Of(l).HasIndex(), c.same)
			equal(t, "it keeps the bundle", len(w.keptBundles(l)) == 1, c.same)
		})
	}
}

func TestContentCanMoveToAnotherHost(t *testing.T) {
	old, w := newWorld(t), newWorld(t)
	old.publish(files{"a/1": []byte("one")})
	l := old.open()
	w.must(l.Keep(loader.Bundles("a")).Wait(w.ctx))
	w.must(l.Close())
	old.Down()

	w.publish(files{"a/1": []byte("two")})
	w.config.CacheDir, w.config.OriginalIndexURL, w.config.Offline = old.config.CacheDir, old.config.IndexURL, true
	l = w.start()
	w.want(l, "a/1", []byte("one"))
	l.SetOffline(false)
	w.must(l.Refresh(w.ctx))
	l.SetOffline(true)
	w.want(l, "a/1", []byte("two"))
}

func TestALanguageInTheURLFallsBack(t *testing.T) {
	w := newWorld(t)
	w.Put("de/index.json", []byte(`[{"concept": "a", "concrete-asset": "a.txt"}]`))
	w.Put("de/a.txt", []byte("de"))
	w.config.IndexURL, w.config.Profile.Language = w.URL("")+"{language}/index.json", "de_DE.UTF-8"
	l := w.open()
	w.want(l, "a", []byte("de"))
	w.must(l.Refresh(w.ctx))
	equal(t, "the second answer", w.Requests("de/index.json")[1].Status, http.StatusNotModified)
}

func TestTwoPlayersWhoTakeTurnsEachGetTheirOwnIndexOffline(t *testing.T) {
	withInstantHost(t, func(w *world) {
		w.config.IndexURL = w.URL("") + "{user}/index.json"
		for _, w.config.Offline = range []bool{false, true} {
			for _, user := range []string{"ana", "ben"} {
				w.Put(user+"/index.json", []byte(`[{"concept": "a", "concrete-asset": "a.txt"}]`))
				w.Put(user+"/a.txt", []byte(user))
				w.config.Profile.User = user
				l := w.start()
				w.want(l, "a", []byte(user))
				w.must(l.Close())
			}
		}
	})
}

func TestAMirrorStandsInForAPageAndForWrongBytes(t *testing.T) {
	w, mirror := newWorld(t), newWorld(t)
	content := files{"a": noise(1, 1000)}
	w.putPlain(content, true)
	mirror.putPlain(content, true)
	w.Always("live.json", loadertest.HTML())
	w.Always(pathOf(content["a"]), loadertest.Flip(10))
	w.config.Mirrors = []string{mirror.URL("")}
	w.wantAll(w.open(), content)
}

func TestOnePlayersValidatorsAreNotSentForAnother(t *testing.T) {
	host := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		player := cmp.Or(r.URL.Query().Get("token"), r.Header.Get("Player"))
		http.ServeContent(w, r, "", time.Unix(1e9, 0), strings.NewReader(`[{"concept": "`+player+`", "concrete-asset": "a"}]`))
	}))
	defer host.Close()
	for _, identify := range []func(c *loader.Config, player string){
		func(c *loader.Config, player string) { c.IndexURL, c.Profile.User = host.URL+"/i?token={user}", player },
		func(c *loader.Config, player string) { c.IndexURL = host.URL + "/i?token=" + player },
		func(c *loader.Config, player string) {
			c.IndexURL, c.Header = host.URL+"/i", http.Header{"Player": {player}}
		},
	} {
		w := newWorld(t)
		for _, player := range []string{"ana", "ben"} {
			identify(&w.config, player)
			l := w.open()
			_, err := l.Explain(w.ctx, player)
			w.must(errors.Join(err, l.Close()))
		}
	}
}
