//go:build !js

package webtest

import (
	"bytes"
	"flag"
	"fmt"
	"image/color"
	"image/png"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/satchel/satchel/example/game/origin"
	"github.com/satchel/satchel/internal/testing/browser"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/internal/testing/testenv"
)

var screenshots = flag.String("screenshots", "", "save the example game's screenshots in this `folder`")

// buildGame runs the documented command, and returns the program's name. A tag makes
// another program of the same source.
func buildGame(t *testing.T, out, tag string) string {
	t.Helper()
	cmd := exec.Command("go", "run", "./example/game/web", out)
	cmd.Dir, cmd.Env = testenv.ModuleRoot(), append(os.Environ(), "GOFLAGS="+os.Getenv("GOFLAGS")+" -tags="+tag)
	if text, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	programs, err := filepath.Glob(filepath.Join(out, "*.wasm"))
	if len(programs) != 1 {
		t.Fatalf("programs: %v, %v", programs, err)
	}
	return strings.TrimSuffix(filepath.Base(programs[0]), ".wasm")
}

// hostWithoutLevel3 serves the game in a folder, as a host may.
func hostWithoutLevel3(t *testing.T, dir string) *httptest.Server {
	source := t.TempDir()
	sample.Must(t, origin.WriteSource(source, origin.Summer))
	withheld := []string{"/packs/"}
	for name, content := range sample.Read(t, source) {
		if strings.HasPrefix(name, "level3/") && strings.HasSuffix(name, ".json") {
			withheld = append(withheld, sum(content))
		}
	}
	files := http.StripPrefix("/games/skypost", http.FileServer(http.Dir(dir)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if slices.ContainsFunc(withheld, func(part string) bool { return strings.Contains(r.URL.Path, part) }) {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Cache-Control", "no-store") // so that only the service worker can help
		files.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server
}

type gameTab struct {
	*browser.Tab
	t *testing.T
}

func startGame(t *testing.T, b *browser.Browser, url string) gameTab {
	t.Helper()
	g := gameTab{b.NewTab(t), t}
	browser.Run(g.Tab, chromedp.EmulateViewport(640, 360))
	g.Go(url)
	g.AwaitConsole("menu shown")
	return g
}

// press presses a key, and waits for a line of the game's log.
func (g gameTab) press(key, line string) {
	g.t.Helper()
	browser.Run(g.Tab, chromedp.KeyEvent(key))
	g.AwaitConsole(line)
}

// shows checks that the screen has a picture on it.
func (g gameTab) shows(name string) {
	g.t.Helper()
	browser.Eval[bool](g.Tab, "(async () => { for (let i = 0; i < 12; i++) await new Promise(requestAnimationFrame); return true })()")
	shot := g.Screenshot()
	if *screenshots != "" {
		sample.Must(g.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), shot, 0o666))
	}
	img, err := png.Decode(bytes.NewReader(shot))
	sample.Must(g.t, err)
	colours := map[color.Color]bool{}
	for y := range img.Bounds().Dy() {
		for x := range img.Bounds().Dx() {
			colours[img.At(x, y)] = true
		}
	}
	if len(colours) < 1000 {
		g.t.Errorf("%s has only %d colours", name, len(colours))
	}
}

func (g gameTab) runsAndKeepsOnly(program string) {
	g.t.Helper()
	if script := browser.Eval[string](g.Tab, "document.scripts[0].src"); !strings.Contains(script, program) {
		g.t.Fatalf("the page runs %s, want %s", script, program)
	}
	g.Await(fmt.Sprintf(`navigator.serviceWorker.ready.then(() => caches.keys()).then(k => k.length == 1 && k[0].endsWith(%q))`, program))
}

func TestTheExampleGamePlaysOfflineAndUpdates(t *testing.T) {
	testenv.Program(t, "chromium")
	dir := t.TempDir()
	first := buildGame(t, dir, "first")
	host := hostWithoutLevel3(t, dir)
	url, options := host.URL+"/games/skypost/", browser.Options{Profile: browser.NewProfile(t), WebGL: true, Language: "fr-CA"}
	b := browser.Start(t, options)
	g := startGame(t, b, url)
	g.AwaitConsole("level 2 ready")
	g.AwaitConsole("language Français")
	g.shows("first-visit")
	g.runsAndKeepsOnly(first)
	g.Close()

	second := buildGame(t, dir, "second")
	if second == first {
		t.Fatal("the rebuilt program has the same name")
	}
	g = startGame(t, b, url)
	g.runsAndKeepsOnly(second)
	b.Close()

	host.Close()
	g = startGame(t, browser.Start(t, options), url+"index.html?from=bookmark")
	g.runsAndKeepsOnly(second)
	g.press("2", "playing level 2")
	g.shows("offline-level")
	g.press("3", "level 3 needs a connection")
	g.shows("offline-missing")
}
