package inspector_test

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"path"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/satchel/satchel/internal/dev/devserver"
	"github.com/satchel/satchel/internal/dev/inspector"
	"github.com/satchel/satchel/internal/testing/browser"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/loader"
	"github.com/satchel/satchel/loader/console"
)

func held(gate <-chan struct{}, r *http.Request) bool {
	select {
	case <-gate:
		return true
	case <-r.Context().Done():
		return false
	}
}

func TestMoreDownloadsAtOnceThanRowsShowTheLastOnes(t *testing.T) {
	files, tiles, gate := sample.Files{}, map[string]bool{}, make(chan struct{})
	for i := range 400 {
		files[fmt.Sprint("tile", i)], tiles[sum(fmt.Sprint(i))] = fmt.Sprint(i), true
	}
	url := serveThrough(t, devserver.Options{Source: sample.Tree(t, files)}, inspector.Options{}, func(_ http.ResponseWriter, r *http.Request) bool {
		return !tiles[path.Base(r.URL.Path)] || held(gate, r)
	})
	l, _ := play(t, url, loader.Config{}, console.Config{})
	sample.Must(t, l.Refresh(t.Context()))
	tab := open(t, url)
	tab.Await(`!one('#game').hidden`)
	p := l.Prefetch(loader.Everything())
	tab.Await(`texts('.origin').length == 300 && texts('.origin').every((origin) => origin == 'queued')`)
	close(gate)
	sample.Must(t, p.Wait(t.Context()))
	tab.Await(`texts('.origin').length == 300 && texts('.origin').every((origin) => origin == 'network')`)
	if messages := tab.Console(); len(messages) > 0 {
		t.Errorf("the page logged %q", messages)
	}
}

func sum(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

// switchToGerman plays with the English greeting cached, and loads the German one, whose requests go to pass.
func switchToGerman(t *testing.T, pass func(http.ResponseWriter, *http.Request) bool, options ...loader.ScopeOption) *browser.Tab {
	files := maps.Clone(greetings)
	files["satchel.toml"] = "core = 'text/**'\n" + files["satchel.toml"] // so that any language may stand in
	url := serveThrough(t, devserver.Options{Source: sample.Tree(t, files)}, inspector.Options{}, func(w http.ResponseWriter, r *http.Request) bool {
		return !strings.Contains(r.URL.Path, sum("hallo")) || pass(w, r)
	})
	l, _ := play(t, url, loader.Config{Profile: loader.Profile{Language: "en"}}, console.Config{})
	sample.Must(t, l.Keep(loader.Concepts("text/hi.txt")).Wait(t.Context()))
	tab := open(t, url)
	tab.Await(`texts('.origin').includes('network')`)
	click(tab, "#clear")
	sample.Must(t, l.SetProfile(loader.Profile{Language: "de"}))
	loader.Load(l.NewScope(options...), "text/hi.txt", text)
	return tab
}

func TestASlowDownloadThatHasAFallbackIsOneRow(t *testing.T) {
	for name, options := range map[string][]loader.ScopeOption{"plain": nil, "following": {loader.Follow}, "interim": {loader.Follow, loader.ShowInterim}} {
		t.Run(name, func(t *testing.T) {
			gate := make(chan struct{})
			tab := switchToGerman(t, func(_ http.ResponseWriter, r *http.Request) bool { return held(gate, r) }, options...)
			tab.Await(`texts('.request small').join() == 'a fallback: the variant for language en' && parseFloat(one('.request .number').textContent) >= 1.5
				&& one('.request .number').textContent.endsWith(' s')`)
			close(gate)
			tab.Await(fmt.Sprintf(`texts('.origin').includes('network') && (%t || one('.track > :nth-last-child(2)').className == 'decoding')`, options == nil))
			saveScreenshot(t, tab)
			got := browser.Eval[string](tab, `texts('.request').join()`)
			var seconds float64
			if _, err := fmt.Sscanf(got, "text/hi.txtnetwork%f s", &seconds); err != nil || seconds < 1.5 || strings.Count(got, "hi.txt") != 1 {
				t.Errorf("the rows are %q", got)
			}
		})
	}
}

func TestADownloadThatFailsBehindAFallbackSaysWhy(t *testing.T) {
	var mended atomic.Bool
	tab := switchToGerman(t, func(w http.ResponseWriter, _ *http.Request) bool {
		if mended.Load() {
			return true
		}
		w.WriteHeader(http.StatusInternalServerError)
		return false
	}, loader.Follow)
	tab.Await(`texts('.origin').join() == 'failed' && /500/.test(texts('.request .error')) && /language en/.test(texts('.request .muted'))`)
	saveScreenshot(t, tab)
	mended.Store(true)
	tab.Await(`texts('.origin').join() == 'network' && !one('.request small')`)
}
