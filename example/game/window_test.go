//go:build !js

package main

import (
	"crypto/sha256"
	"fmt"
	"image"
	"image/color"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/satchel/satchel/example/game/origin"
	"github.com/satchel/satchel/internal/pipeline/build"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/loader/loadertest"
)

var (
	onButton = button.Min.Add(image.Pt(24, 28))
	onGround = image.Pt(480, 498)
)

func isGold(c color.RGBA) bool { return c == color.RGBA(gold) }
func isSnow(c color.RGBA) bool { return min(c.R, c.G, c.B) > 180 }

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
	const route = `{"speed": 100, "length": 9000}`
	sample.Write(t, source, sample.Files{"level2/route.json": route})
	must(build.Run(t.Context(), build.Options{Source: source, Out: release}))
	digest := fmt.Sprintf("%x", sha256.Sum256([]byte(route)))
	gate := loadertest.NewGate(-1)
	host.Always("objects/"+digest[:2]+"/"+digest, gate.Fault())
	s = start()
	s.expect("menu shown", "L: Deutsch\n")
	<-gate.Reached()
	host.Down()
	s.quit()

	s = start()
	s.expect("menu shown")
	s.press("2", "playing level 2")
	s.press("q", "Q: hoch → niedrig", "N: keine Verbindung")
	s.press("Escape", "menu shown")
	s.expectPixel("Play is lit", onButton, isGold)
	s.saveScreenshot("host-down")
	s.quit()

	gate.Release()
	host.Up()
	start().expect("Q: niedrig\n", "N: an")
}

func TestSettingsThatMakeNoSenseGiveTheDefaults(t *testing.T) {
	for _, variable := range []string{"XDG_CONFIG_HOME", "HOME", "AppData"} {
		t.Setenv(variable, t.TempDir())
	}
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
	s.press("t", "T: Winter\n")
	s.expectPixel("snow on the ground", onGround, isSnow)
	if line := s.lastLine("playing level"); line != "" {
		t.Errorf("the swap restarted the level: %s", line)
	}
	s.press("q", "Q: hoch\n")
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
