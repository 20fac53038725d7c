//go:build !js

package webtest

import (
	"bytes"
	"flag"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"github.com/satchel/satchel/example/game/origin"
	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/pipeline/web"
	"github.com/satchel/satchel/internal/testing/browser"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/internal/testing/testenv"
)

var screenshots = flag.String("screenshots", "", "save screenshots in this `folder`")

func saveScreenshot(t *testing.T, name string, shot []byte) {
	if *screenshots != "" {
		sample.Must(t, os.WriteFile(filepath.Join(*screenshots, name+".png"), shot, 0o666))
	}
}

// buildGame builds the example game with a release, and returns the program's name. A
// version makes another program of the same source.
func buildGame(t *testing.T, out, release, version string) string {
	t.Helper()
	r, err := web.Build(t.Context(), web.Options{
		Package: filepath.Join(testenv.ModuleRoot(), "example", "game"), Out: out, LinkerFlags: "-buildid=" + version,
		Content: &web.Content{Files: destination.NewFolder(release), Channel: "live", Profile: index.Profile{Quality: "high"}},
	})
	sample.Must(t, err)
	return r.Program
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
	saveScreenshot(g.t, name, shot)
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
	if !browser.Eval[bool](g.Tab, fmt.Sprintf("document.scripts[0].text.includes(%q)", program)) {
		g.t.Fatalf("the page does not run %s", program)
	}
	g.Await(isSavedAlone)
}

// touch puts a finger on a point of the game's screen, and lifts it after held has returned.
func (g gameTab) touch(x, y float64, held func()) {
	g.t.Helper()
	const scale = 640.0 / 960
	send := func(p input.DispatchTouchEventParams) {
		_, err := chromedp.Call(g.Context(), input.DispatchTouchEvent, p)
		sample.Must(g.t, err)
	}
	send(input.DispatchTouchEventParams{Type: "touchStart", TouchPoints: []*input.TouchPoint{{X: scale * x, Y: scale * y}}})
	held()
	send(input.DispatchTouchEventParams{Type: "touchEnd", TouchPoints: []*input.TouchPoint{}})
}

func (g gameTab) tap(x, y float64, line string) {
	g.t.Helper()
	g.touch(x, y, func() { g.AwaitConsole(line) })
}

// awaitBalloon waits for the balloon's red stripes to show around a point of the tab.
func (g gameTab) awaitBalloon(at image.Point) {
	g.t.Helper()
	for deadline := time.Now().Add(browser.Patience); time.Now().Before(deadline); {
		img, err := png.Decode(bytes.NewReader(g.Screenshot()))
		sample.Must(g.t, err)
		for x := at.X - 15; x < at.X+15; x++ {
			if red, green, _, _ := img.At(x, at.Y-15).RGBA(); red > 0xc000 && green < 0x7000 {
				return
			}
		}
	}
	g.t.Fatal("the balloon never came to the finger")
}

func TestTheExampleGamePlaysByTouchAndOfflineAndUpdates(t *testing.T) {
	browser.Require(t)
	dir, release := t.TempDir(), t.TempDir()
	sample.Must(t, origin.Build(t.Context(), release, origin.Summer))
	first := buildGame(t, dir, release, "first")
	host := hostWithoutLevel3(t, dir)
	url, options := host.URL+"/games/skypost/", browser.Options{Profile: browser.NewProfile(t), WebGL: true, Language: "fr-CA"}
	b := browser.Start(t, options)
	g := startGame(t, b, url)
	g.AwaitConsole("level 2 ready")
	g.AwaitConsole("L: Français")
	g.shows("first-visit")
	g.tap(480, 278, "playing level 1")
	g.touch(600, 120, func() { g.awaitBalloon(image.Pt(400, 80)) })
	g.shows("steered")
	g.tap(60, 523, "L: Français → English")
	g.runsAndKeepsOnly(first)
	g.Close()

	second := buildGame(t, dir, release, "second")
	if second == first {
		t.Fatal("the rebuilt program has the same name")
	}
	g = startGame(t, b, url)
	g.runsAndKeepsOnly(second)
	b.Close()

	host.Close()
	g = startGame(t, browser.Start(t, options), url+"index.html?from=bookmark")
	g.runsAndKeepsOnly(second)
	g.tap(380, 440, "playing level 2")
	g.shows("offline-level")
	g.press("3", "level 3 needs a connection")
	g.shows("offline-missing")
	if log := strings.Join(g.Console(), "\n"); strings.Contains(log, "Français") {
		t.Errorf("the player's choice of English was forgotten:\n%s", log)
	}
}
