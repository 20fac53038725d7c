package inspector_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/satchel/satchel/internal/dev/devserver"
	"github.com/satchel/satchel/internal/dev/inspector"
	"github.com/satchel/satchel/internal/testing/browser"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/loader"
	"github.com/satchel/satchel/loader/console"
)

var greetings = sample.Files{
	"satchel.toml":   "[[asset]]\nfiles = 'text/{language}/*'\n",
	"text/en/hi.txt": "hello", "text/de/hi.txt": "hallo", "art/hero.png": sample.PNG(640, 320), "art/Épée.png": sample.PNG(8, 8),
}

func TestThePageShowsConceptsBundlesAndErrors(t *testing.T) {
	source := sample.Tree(t, greetings)
	url := serve(t, devserver.Options{Source: source}, inspector.Options{})
	tab := open(t, url)
	tab.Await(`texts('.row .path').join() == 'art/hero.png,art/Épée.png,text/hi.txt' && one('.row img').naturalWidth == 160`)
	tab.Await(`texts('.bundle').at(-1) == 'text10 B1 concept'`)

	click(tab, ".bundle:nth-of-type(3)")
	tab.Await(`texts('.row .path').join() == 'text/hi.txt'`)
	click(tab, ".row")
	tab.Await(`texts('.variant').join() == 'txtlanguage de5 B,txtlanguage en5 B'`)
	click(tab, ".bundle")
	do(tab, `enter('#search', 'PNG e\u0301p', 'input')`)
	tab.Await(`texts('.row .path').join() == 'art/Épée.png'`)

	sample.Write(t, source, sample.Files{"art/hero.png": "half", "text/fr/hi.txt": "salut"})
	tab.Await(`texts('#problems .error code').join() == 'art/hero.png' && texts('.variant').length == 3`)
	sample.Write(t, source, sample.Files{"art/hero.png": sample.PNG(4, 4)})
	tab.Await(`one('#problems').hidden`)

	for _, request := range browser.Eval[[]string](tab, `performance.getEntriesByType('resource').map((r) => r.name)`) {
		if !strings.HasPrefix(request, url+"/") {
			t.Errorf("the page asked for %s", request)
		}
	}
	if messages := tab.Console(); len(messages) > 0 {
		t.Errorf("the page logged %q", messages)
	}
}

func TestThePageFollowsAndSwitchesARunningGame(t *testing.T) {
	url := serve(t, devserver.Options{Source: sample.Tree(t, greetings)}, inspector.Options{})
	tab := open(t, url)
	l, con := play(t, url, loader.Config{Profile: loader.Profile{Language: "en", Quality: "high"}}, console.Config{Name: "demo"})
	tab.Await(`!one('#game').hidden && one('#games').textContent.startsWith('demo')`)

	scope, gate := l.NewScope(), make(chan struct{})
	loader.Load(scope, "art/hero.png", loader.DecodeFunc(func(io.Reader) (bool, error) {
		select {
		case <-gate:
		case <-t.Context().Done():
		}
		return true, nil
	}))
	tab.Await(`texts('.origin').join() == 'decoding'`)
	close(gate)
	tab.Await(`texts('.origin').join() == 'network' && [...one('.track').children].map((bar) => bar.className).join() == 'queued,downloading,queued,decoding,ready'`)
	_, err := l.Bytes(t.Context(), "art/hero.png")
	sample.Must(t, err)
	tab.Await(`texts('.origin').includes('cache') && one('#counters small').textContent.startsWith('1 object')`)

	hi := loader.Load(scope, "text/hi.txt", text)
	swapped := make(chan string, 8)
	hi.OnChange(func(value string, _ error) { swapped <- value })
	<-swapped
	do(tab, `enter('#language', 'de', 'change')`)
	if got := <-swapped; got != "hallo" {
		t.Errorf("after the switch the game shows %q", got)
	}
	do(tab, `enter('#quality', 'low', 'change')`)
	click(tab, "#offline")
	tab.Await(`performance.getEntriesByType('resource').filter((r) => /game\??$/.test(r.name)).length == 3`) // each switch is answered
	if !l.Stats().Offline || l.Profile().Quality != "low" {
		t.Errorf("the game has %+v, and is offline: %v", l.Profile(), l.Stats().Offline)
	}
	loader.Load(scope, "art/Épée.png", text)
	tab.Await(`texts('.request .error').join().startsWith('offline')`)
	sample.Must(t, l.SetProfile(loader.Profile{Language: "ja"}))
	tab.Await(`one('#language').value == 'ja'`)

	sample.Must(t, con.Close())
	tab.Await(`one('#game').hidden`)
}

func TestNamesAreOnlyEverText(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no such file names")
	}
	const markup = `<img src=x onerror="document.title='run'"> &amp; #?%41+`
	name := markup + "/" + markup + ".png"
	url := serve(t, devserver.Options{Source: sample.Tree(t, sample.Files{name: sample.PNG(8, 8), markup + ".json": "{"})}, inspector.Options{Title: markup})
	l, _ := play(t, url, loader.Config{}, console.Config{Name: markup})
	_, err := l.Bytes(t.Context(), name)
	sample.Must(t, err)
	tab := open(t, url)
	tab.Await(`one('.request')`)
	click(tab, ".request")
	tab.Await(`one('.variant img')?.naturalWidth == 8`)
	for _, place := range []string{"#title", ".bundle .name", ".row .path", "#problems code", "#detail h3", "#games option", ".request .path"} {
		if got := browser.Eval[[]string](tab, fmt.Sprintf("texts(%q)", place)); !slices.ContainsFunc(got, func(s string) bool { return strings.HasPrefix(s, markup) }) {
			t.Errorf("%s shows %q", place, got)
		}
	}
	if browser.Eval[bool](tab, `!!one('img[src=x]') || document.title == 'run'`) {
		t.Error("a name became markup")
	}
}

func TestAnotherPageReadsContentButCannotDriveTheInspector(t *testing.T) {
	url := serve(t, devserver.Options{Source: sample.Tree(t, greetings)}, inspector.Options{})
	l, con := play(t, url, loader.Config{}, console.Config{})
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>") }))
	defer other.Close()
	tab := newTab(t)
	tab.Go(other.URL)
	body, err := json.Marshal(map[string]string{"address": con.Addr(), "switch": "offline", "value": "on"})
	sample.Must(t, err)
	got := browser.Eval[[]string](tab, fmt.Sprintf(`Promise.all([
		['/live.json'], ['/api/summary'], ['/api/game', {method: 'POST', body: %[2]q, headers: {'Content-Type': 'application/json'}}],
		['/api/game', {method: 'POST', body: %[2]q, mode: 'no-cors'}],
	].map(([path, options]) => fetch(%[1]q + path, options).then((r) => r.ok ? 'read' : 'refused', () => 'refused')))`, url, body))
	if !slices.Equal(got, []string{"read", "refused", "refused", "refused"}) || l.Stats().Offline {
		t.Errorf("the other page got %v, and the game is offline: %v", got, l.Stats().Offline)
	}
}

func TestASwitchOfQualityListsEachDownloadOnce(t *testing.T) {
	url := serve(t, devserver.Options{Source: sample.Tree(t, sample.Files{
		"satchel.toml": "asset = [{ files = '{quality}/*' }]",
		"high/a":       "A", "high/b": "B", "high/twin": "B", "low/a": "a", "low/b": "b", "low/twin": "b",
	})}, inspector.Options{})
	l, _ := play(t, url, loader.Config{Profile: loader.Profile{Quality: "high"}}, console.Config{})
	shown := make(chan struct{}, 12)
	for range 2 {
		scope := l.NewScope()
		for _, concept := range []string{"a", "b", "twin"} {
			loader.Load(scope, concept, text).OnChange(func(string, error) { shown <- struct{}{} })
		}
	}
	awaitAll := func() {
		for range 6 {
			<-shown
		}
	}
	awaitAll()
	sample.Must(t, l.SetProfile(loader.Profile{Quality: "low"}))
	awaitAll()
	loader.Load(l.NewScope(), "last", text)
	tab := open(t, url)
	tab.Await(`texts('.request .error').join().startsWith('unknown concept')`)
	if got := browser.Eval[[]string](tab, `texts('.origin').filter((origin) => origin == 'network')`); len(got) != 4 {
		t.Errorf("4 downloads are listed as %q", browser.Eval[[]string](tab, `texts('.request')`))
	}
}

func TestAPlayThroughListsWhatIsUsedInOrderAndNoDependencyAsUnused(t *testing.T) {
	files := sample.Files{
		"satchel.toml": "core = 'logo'\nneeds = { title = 'font' }",
		"logo":         "1", "title": "22", "font": "f", "spare": "333", "level": "4444", "early": "5",
	}
	url := serve(t, devserver.Options{Source: sample.Tree(t, files)}, inspector.Options{})
	l, first := play(t, url, loader.Config{}, console.Config{})
	sample.Must(t, first.Close())
	_, err := loader.Load(l.NewScope(), "early", text).Wait(t.Context()) // before the console is open
	sample.Must(t, err)
	con, err := console.Listen(l, console.Config{})
	sample.Must(t, err)
	defer con.Close()
	read := func(concept string) {
		_, err := l.Bytes(t.Context(), concept)
		sample.Must(t, err)
	}
	read("title")
	read("logo")
	sample.Must(t, l.Prefetch(loader.Everything()).Wait(t.Context()))
	tab := open(t, url)
	tab.Await(`!one('#game').hidden`)
	click(tab, "#show-play-through")
	tab.Await(`texts('.used .path').join() == 'early,title' && texts('.unused .path').join() == 'level,spare' && one('.unused h3 .number').textContent == '2 concepts, 7 B'`)
	read("level")
	tab.Await(`texts('.used .path').join() == 'early,title,level' && texts('.unused .path').join() == 'spare'`)
	saveScreenshot(t, tab)
}

func TestTheCacheCountsWhatTheGameKeeps(t *testing.T) {
	url := serve(t, devserver.Options{Source: sample.Tree(t, sample.Files{"level/a": "333", "level/b": "4444", "level/twin": "4444", "other": "1"})}, inspector.Options{})
	l, _ := play(t, url, loader.Config{CacheDir: t.TempDir()}, console.Config{})
	sample.Must(t, l.Keep(loader.Bundles("level")).Wait(t.Context()))
	sample.Must(t, l.Prefetch(loader.Everything()).Wait(t.Context()))
	open(t, url).Await(`one('#counters small')?.textContent == '3 objects, 7 B kept'`)
}

func TestNamesKeepTheirOrderAndShowWhereTheyAreCut(t *testing.T) {
	const hebrew = "שלום_עולם_גדול_ויפה.txt"
	long := "some/deep/folder/" + strings.Repeat("very_long_", 20) + ".txt"
	files := sample.Files{"אחת/שתיים/" + hebrew: "", long: "", "a/" + strings.Repeat("مرحبا_", 20) + ".txt": ""}
	tab := open(t, serve(t, devserver.Options{Source: sample.Tree(t, files)}, inspector.Options{}))
	tab.Await(`texts('.row .path').length == 3`)
	saveScreenshot(t, tab)
	// Each letter of a right-to-left name lies to the left of the one before.
	lefts := browser.Eval[[]float64](tab, `(() => {
		const lefts = [], range = new Range();
		for (const {firstChild: node} of one('.row:last-child').querySelectorAll('.start, .end')) {
			for (const {index} of node?.data.matchAll(/\p{Script=Hebrew}/gu) ?? []) {
				range.setStart(node, index);
				range.setEnd(node, index + 1);
				lefts.unshift(range.getBoundingClientRect().left);
			}
		}
		return lefts;
	})()`)
	if len(lefts) != 16 || !slices.IsSorted(lefts) {
		t.Errorf("from the last to the first, the letters are at %v", lefts)
	}
	if width := browser.Eval[float64](tab, `one('.row:nth-child(2) .folder').clientWidth`); width < 16 {
		t.Errorf("a long name's folder has %v px, too few for an ellipsis", width)
	}
}

func TestArrowKeysGoOnFromTheChosenRowAfterRowsAreDeleted(t *testing.T) {
	source := sample.Tree(t, sample.Files{"a": "", "b": "", "c": "", "d": "", "e": ""})
	tab := open(t, serve(t, devserver.Options{Source: source}, inspector.Options{}))
	click(tab, ".row:nth-child(2)")
	for _, step := range []struct{ deleted, rows, next string }{{"a", "b,c,d,e", "c"}, {"c", "b,d,e", "d"}} {
		sample.Must(t, os.Remove(filepath.Join(source, step.deleted)))
		tab.Await(fmt.Sprintf(`texts('.row .path').join() == %q`, step.rows))
		browser.Run(tab, chromedp.SendKeys(chromedp.CSS("#search"), kb.ArrowDown))
		if got := browser.Eval[string](tab, `texts('.row[aria-selected=true] .path').join()`); got != step.next {
			t.Errorf("without %s, Arrow Down chose %q, want %s", step.deleted, got, step.next)
		}
	}
}

func TestThePageSaysWhoseGameItShows(t *testing.T) {
	other := serve(t, devserver.Options{Source: sample.Tree(t, greetings)}, inspector.Options{})
	url := serve(t, devserver.Options{Source: sample.Tree(t, greetings)}, inspector.Options{})
	_, theirs := play(t, other, loader.Config{}, console.Config{Name: "theirs"})
	tab := open(t, url)
	tab.Await(`/^Choose a game,theirs .* plays other content$/.test(texts('#games option')) && !one('#other-games').hidden && one('#game').hidden`)
	play(t, url, loader.Config{}, console.Config{Name: "ours"})
	tab.Await(`!one('#game').hidden && /^ours \(\d+\)$/.test(one('#games').selectedOptions[0].text) && one('#other-content').hidden`)
	do(tab, fmt.Sprintf(`enter('#games', %q, 'change')`, theirs.Addr()))
	tab.Await(`!one('#game').hidden && !one('#other-content').hidden`)
}

func TestTheLanguageMenuNamesTheGamesLanguage(t *testing.T) {
	url := serve(t, devserver.Options{Source: sample.Tree(t, greetings)}, inspector.Options{})
	l, _ := play(t, url, loader.Config{}, console.Config{})
	tab := open(t, url)
	for language, want := range map[string]string{
		"en_US.UTF-8": "German (de),English (en),*American English (en-US)", "DE": "*German (de),English (en)",
		"C.UTF-8": "German (de),English (en),*Not set: the default", "pirate talk": "German (de),English (en),*pirate talk",
	} {
		sample.Must(t, l.SetProfile(loader.Profile{Language: language}))
		tab.Await(fmt.Sprintf(`[...one('#language').options].map((o) => (o.selected ? '*' : '') + o.text).join() == %q`, want))
	}
}

func TestAPhoneSizedPageHasNoOverlapAndTellsLikeNamesApart(t *testing.T) {
	long := strings.Repeat("very_long_", 9)
	name := func(n int) string { return fmt.Sprintf("%s/%sframe_%04d.png", long, long, n) }
	url := serve(t, devserver.Options{Source: sample.Tree(t, sample.Files{name(1): sample.PNG(1, 1), name(2): "broken"})}, inspector.Options{Title: long})
	l, _ := play(t, url, loader.Config{}, console.Config{Name: long})
	_, err := l.Bytes(t.Context(), name(1))
	sample.Must(t, err)
	tab := open(t, url)
	tab.Await(`one('.request')`)
	click(tab, ".row")
	for _, width := range []int64{320, 480, 800, 1360} {
		browser.Run(tab, chromedp.EmulateViewport(width, 760))
		faults := browser.Eval[[]string](tab, `[
			...[...document.querySelectorAll('html, header, header > *, main, aside, .heading, #counters > *, .search, .row, .request')]
				.filter((e) => e.scrollWidth > e.clientWidth + 1).map((e) => 'overflow of ' + e.outerHTML.slice(0, 60)),
			...[...document.querySelectorAll('.end')]
				.filter((e) => e.getBoundingClientRect().right > e.parentElement.getBoundingClientRect().right + 1).map((e) => 'cut end ' + e.textContent),
		]`)
		if ends := browser.Eval[string](tab, `texts('.row .end').join()`); len(faults) > 0 || ends != "_0001.png,_0002.png" {
			t.Errorf("at %d px the names end in %s, and the faults are %q", width, ends, faults)
		}
	}
}

func TestALongListHoldsOnlyTheRowsInView(t *testing.T) {
	tab := open(t, serveMany(t, 100_000))
	do(tab, `one('#list').scrollTop = 1e9`)
	tab.Await(`texts('.row .path').at(-1) == 'level099/thing099999.txt'`)
	if n := browser.Eval[int](tab, `texts('.row').length`); n > 30 {
		t.Errorf("the page holds %d rows", n)
	}
	browser.Run(tab, chromedp.SendKeys(chromedp.CSS("#search"), "g05432"))
	tab.Await(`one('#found').textContent == '10 concepts' && texts('.row .path')[0] == 'level054/thing054320.txt'`)
	tab.Close()
}
