//go:build !js

package main

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/example/game/origin"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/loader"
	"github.com/satchel/satchel/loader/loadertest"
)

var (
	onButton = wide.button().Min.Add(image.Pt(24, 28))
	inSky    = image.Pt(900, 150)
	green    = color.RGBA{0, 200, 0, 255}
	onGround = image.Pt(480, 498)
)

// onCard returns a point at the end of a level's bar on the menu.
func onCard(i int) image.Point { return wide.card(i).Min.Add(image.Pt(170, 66)) }

func plainPNG(c color.RGBA) []byte {
	var file bytes.Buffer
	if err := png.Encode(&file, image.NewPaletted(image.Rect(0, 0, 8, 8), color.Palette{c})); err != nil {
		panic(err)
	}
	return file.Bytes()
}

func isGreen(c color.RGBA) bool { return c == green }
func isMint(c color.RGBA) bool  { return c == color.RGBA(mint) }
func isGold(c color.RGBA) bool  { return c == color.RGBA(gold) }
func isShade(c color.RGBA) bool { return c.R < 40 && c.B > 40 && c.B < 50 }
func isSnow(c color.RGBA) bool  { return min(c.R, c.G, c.B) > 180 }

func TestTheMenuNeedsNoNetworkAndLevelsWaitForOne(t *testing.T) {
	t.Parallel()
	host := loadertest.NewOrigin()
	defer host.Close()
	gate := loadertest.NewGate(-1)
	host.Always(loadertest.AnyPath, gate.Fault())
	s := startGameIn(t, "de_AT.UTF-8", t.TempDir(), "-index", host.URL("live.json"), "-mute")
	s.expect("menu shown", "L: English → Deutsch") // only that is baked
	s.expectPixel("the balloon", image.Pt(150, 170), func(c color.RGBA) bool { return c.R > 200 })
	s.expectPixel("Play is dark", onButton, func(c color.RGBA) bool { return !isGold(c) })

	s.press("n", "N: off")
	s.press("l") // from the system's German to French
	s.press("2", "level 2 needs a connection")
	release := t.TempDir()
	if err := origin.Build(t.Context(), release, origin.Summer); err != nil {
		t.Fatal(err)
	}
	host.ServeFS(os.DirFS(release))
	host.Heal()
	gate.Release()
	s.press("n", "playing level 2", "L: Français\n", "level 1 ready", "level 2 ready", "level 3 ready")

	s.press("n", "N: non")
	s.press("3", "playing level 3")
	s.press("Escape", "menu shown")
	s.expectPixel("Play is lit", onButton, isGold)
	s.input("click", "1")
	s.expect("playing level 1")
}

func TestLevelsAndSettingsOutlastAnUpdateThatIsCutOff(t *testing.T) {
	t.Parallel()
	release, cache, config, host := t.TempDir(), t.TempDir(), t.TempDir(), loadertest.NewOrigin()
	defer host.Close()
	host.ServeFS(os.DirFS(release))
	start := func() *session {
		return startGameIn(t, "C", config, "-index", host.URL("live.json"), "-cache", cache, "-mute")
	}
	if err := origin.Build(t.Context(), release, origin.Summer); err != nil {
		t.Fatal(err)
	}
	s := start()
	s.expect("menu shown", "level 3 ready")
	s.press("l", "L: Deutsch\n")
	s.quit()

	// The update changes only level 2, and the connection is lost before that arrives.
	source := t.TempDir()
	if err := origin.WriteSource(source, origin.Summer); err != nil {
		t.Fatal(err)
	}
	const route = `{"speed": 100, "length": 1}`
	sample.Write(t, source, sample.Files{"level2/route.json": route})
	sample.Must(t, origin.BuildFolder(t.Context(), source, release))
	digest := fmt.Sprintf("%x", sha256.Sum256([]byte(route)))
	gate := loadertest.NewGate(-1)
	changed := "objects/" + digest[:2] + "/" + digest
	host.Always(changed, gate.Fault())
	s = start()
	s.expect("menu shown", "L: Deutsch\n", "level 1 ready", "level 2 ready", "U: 1 kB laden?")
	if n := len(host.Requests(changed)); n > 0 {
		t.Errorf("%d requests for the update came before the player agreed", n)
	}
	s.expectPixel("level 2 is ready", onCard(1), isMint)
	s.saveScreenshot("question")
	s.press("u", "U: 0%")
	<-gate.Reached()
	s.expectPixel("level 2 is still ready", onCard(1), isMint)
	host.Down()
	s.quit()

	s = start()
	s.expect("menu shown", "N: keine Verbindung")
	s.press("2", "playing level 2")
	s.press("q", "Q: hoch → niedrig")
	s.press("Escape", "menu shown")
	s.expectPixel("Play is lit", onButton, isGold)
	s.saveScreenshot("host-down")
	s.quit()

	// The change of quality is unfinished, and the levels play as they did.
	s = start()
	s.expect("menu shown", "N: keine Verbindung")
	for i := range 3 {
		s.expectPixel("the level is ready", onCard(i), isMint)
	}
	s.press("3", "playing level 3")

	s.mark()
	gate.Release()
	host.Always(loadertest.AnyPath, loadertest.Status(403))
	host.Up()
	s.until("two checks have been refused", time.Tick(30*time.Millisecond), func() bool { return countRefusals(host) >= 2 })
	if line := s.lastLine("N: an"); line != "" {
		t.Errorf("every request is refused, and the bar says %s", line)
	}
	host.Heal()
	s.expect("N: an", "Q: niedrig\n", "kB laden?")
	s.press("2", "playing level 2")
	s.press("u", "level 2 finished")
}

func TestTheLockedLevelIsBoughtOnceAndThenPlaysOffline(t *testing.T) {
	t.Parallel()
	release, cache, config, host := t.TempDir(), t.TempDir(), t.TempDir(), loadertest.NewOrigin()
	defer host.Close()
	sample.Must(t, origin.Build(t.Context(), release, origin.Summer))
	host.ServeFS(os.DirFS(release))
	start := func() *session {
		return startGameIn(t, "C", config, "-index", host.URL("live.json"), "-cache", cache, "-mute")
	}
	s := start()
	s.expect("menu shown", "level 3 ready")
	s.expectPixel("level 3 is ready", onCard(2), isMint)
	s.saveScreenshot("locked")
	if line := s.lastLine("level 4"); line != "" {
		t.Errorf("without the key: %s", line)
	}
	s.press("4", "level 4 ready")
	s.quit()

	host.Down()
	s = start()
	s.expect("menu shown", "level 4 ready")
	s.press("4", "playing level 4")
	s.expectPixel("sand", onGround, func(c color.RGBA) bool { return c.R > c.B+30 })
	s.saveScreenshot("unlocked")
}

func countRefusals(host *loadertest.Origin) (n int) {
	for _, r := range host.Requests("live.json") {
		if r.Status == 403 {
			n++
		}
	}
	return n
}

func TestAChoiceLeavesThatOfAnotherWindowAlone(t *testing.T) {
	isolateSettings(t)
	start := func() *game {
		l := must(loader.Open(loaderConfig("", "", loadSettings())))
		t.Cleanup(func() { _ = l.Close() })
		return &game{loader: l}
	}
	first, second := start(), start()
	first.choose(settings{Language: "fr"})
	second.choose(settings{Quality: "low"})
	if got := loadSettings(); got != (settings{Language: "fr", Quality: "low"}) {
		t.Errorf("%+v is stored", got)
	}
}

func TestAnOfferIsMeasuredAgainAfterAPurchaseOrAChoice(t *testing.T) {
	l := must(loader.Open(loaderConfig("", "", settings{Language: "en", Quality: "high"})))
	defer l.Close()
	for now, want := range map[basis]bool{{"en", "high", 3}: false, {"en", "high", 4}: true, {"de", "high", 3}: true, {"en", "low", 3}: true} {
		u := updates{loader: l, jobs: l.NewScope(), offer: new(loader.Offer), basis: basis{"en", "high", 3}, checked: time.Now().Add(24 * time.Hour)}
		sample.Must(t, l.SetProfile(loader.Profile{Language: now.language, Quality: now.quality}))
		if u.update(now.readyLevels); u.checking != want {
			t.Errorf("with %v, it checks: %t", now, u.checking)
		}
	}
}

func TestAGameThatLacksItsFontShowsThatItLoads(t *testing.T) {
	t.Parallel()
	mods, host := t.TempDir(), loadertest.NewOrigin()
	defer host.Close()
	sample.Write(t, mods, sample.Files{"ui/font.ttf": "not a font"})
	s := startGame(t, "-index", host.URL("live.json"), "-mods", mods, "-mute")
	s.expectPixel("the bar", image.Pt(480, 286), isGold)
	s.saveScreenshot("start")
}

func TestAnUprightScreenHasReadableTextAndAModShows(t *testing.T) {
	t.Parallel()
	const phoneWidth, phoneHeight = 360, 640
	if size := barTextSize * min(phoneWidth/float64(upright.width), phoneHeight/float64(upright.height)); size < 11 {
		t.Errorf("the smallest text is %.1f px high on a small phone", size)
	}
	mods, host := t.TempDir(), loadertest.NewOrigin()
	defer host.Close()
	host.Down()
	sample.Write(t, mods, sample.Files{"menu/sky.png": string(plainPNG(green))})
	s := startGame(t, "-index", host.URL("live.json"), "-mods", mods, "-mute")
	s.expect("menu shown", "Q: high\n", "N: no connection")
	s.expectPixel("the mod's sky", inSky, isGreen)

	s.input("key", "ctrl+2", "alt+3", "mousemove", "340", "523", "click", "1") // on the network's entry
	s.expect("N: off")
	if line := s.lastLine("level"); line != "" {
		t.Errorf("a shortcut has started a level: %s", line)
	}

	s.turnUpright()
	inWindow := func(x, y int) image.Point { return image.Pt(x, y).Mul(540).Div(upright.height) }
	s.expectPixel("the bar below the world", inWindow(410, 745), isShade)
	s.saveScreenshot("upright")
	card := upright.card(2).Min
	at := inWindow(card.X+20, card.Y+20)
	s.input("mousemove", fmt.Sprint(at.X), fmt.Sprint(at.Y), "click", "1")
	s.expect("level 3 needs a connection")
}

func isolateSettings(t *testing.T) {
	for _, variable := range []string{"XDG_CONFIG_HOME", "HOME", "AppData"} {
		t.Setenv(variable, t.TempDir())
	}
}

func TestSettingsThatMakeNoSenseGiveTheDefaults(t *testing.T) {
	isolateSettings(t)
	for _, text := range []string{"", `{"langu`, `{"language": "tlh", "quality": 3}`} {
		if err := writeSettings([]byte(text)); err != nil {
			t.Fatal(err)
		}
		if got := loadSettings(); got != (settings{Quality: "high"}) {
			t.Errorf("%q gave %+v", text, got)
		}
	}
}

// This test runs alone, since its game has to draw and build two releases as it plays.
func TestKeysSwapLanguageQualityAndThemeDuringPlay(t *testing.T) {
	s := startGame(t, "-bandwidth", "0")
	s.expect("no sound device", "menu shown", "level 1 ready")
	s.press("Return", "playing level 1")
	s.expectPixel("grass", onGround, func(c color.RGBA) bool { return c.G > c.R+30 })
	s.press("l", "L: Deutsch\n")
	s.press("q", "Q: niedrig\n")
	s.press("o")
	s.expectPixel("the overlay", image.Pt(690, 66), func(c color.RGBA) bool { return max(c.R, c.G, c.B) < 70 })
	s.saveScreenshot("overlay")
	s.press("t", "kB laden?")
	s.press("u", "T: Winter\n")
	s.expectPixel("snow on the ground", onGround, isSnow)
	if line := s.lastLine("playing level"); line != "" {
		t.Errorf("the swap restarted the level: %s", line)
	}
	s.press("q", "Q: hoch\n")
	s.press("o")
	s.turnUpright()
	s.expectPixel("the bar below the world", image.Pt(295, 536), isShade)
	s.saveScreenshot("upright-flight")
}

func TestWritingTheSourceSparesEdits(t *testing.T) {
	*sourceDir = t.TempDir()
	edited := filepath.Join(*sourceDir, "theme.json")
	if err := os.WriteFile(edited, []byte("mine"), 0o644); err != nil {
		t.Fatal(err)
	}
	if err := writeSource(); err == nil || !strings.Contains(err.Error(), "not empty") || string(must(os.ReadFile(edited))) != "mine" {
		t.Errorf("got %v", err)
	}
}

func TestTheDevAddressMayBeShort(t *testing.T) {
	for _, address := range []string{"127.0.0.1:8080", "http://127.0.0.1:8080/", "http://127.0.0.1:8080/live.json"} {
		if got, err := devIndexURL(address); got != "http://127.0.0.1:8080/live.json" {
			t.Errorf("%s gave %q, %v", address, got, err)
		}
	}
}
