//go:build !js

package main

import (
	"bytes"
	"image"
	"image/color"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/example/game/origin"
	"github.com/satchel/satchel/internal/console/ctl"
	"github.com/satchel/satchel/internal/dev/devserver"
	"github.com/satchel/satchel/internal/testing/testenv"
)

func TestSavedFilesShowInTheGameAndToolsCanDriveIt(t *testing.T) {
	t.Parallel()
	testenv.NeedDisplay(t)
	source := t.TempDir()
	if err := origin.WriteSource(source, origin.Summer); err != nil {
		t.Fatal(err)
	}
	dev := must(devserver.Start(t.Context(), devserver.Options{Source: source, State: t.TempDir()}))
	t.Cleanup(func() { _ = dev.Close() })
	host := httptest.NewServer(dev)
	t.Cleanup(host.Close)
	s := startGame(t, "-dev", host.URL, "-mute")
	s.expect("console at ", "menu shown", "level 1 ready")
	_, address, _ := strings.Cut(s.lastLine("console at "), "console at ")
	save := func(name string, data []byte) {
		s.mark()
		if err := os.WriteFile(filepath.Join(source, name), data, 0o644); err != nil {
			t.Fatal(err)
		}
	}

	sky := plainPNG(green)
	save("menu/sky.png", sky)
	s.expectPixel("the saved sky", inSky, isGreen)

	// The build finds the first mistake, and the game's decoder the second.
	halo := must(os.ReadFile(filepath.Join(source, "ui/halo.kage")))
	save("menu/sky.png", sky[:40])
	s.expect("menu/sky.png")
	save("ui/halo.kage", bytes.Replace(halo, []byte("2*Time"), []byte("2*Tim"), 1))
	s.expect("compiling a Kage shader")
	s.expectPixel("the problems", image.Pt(4, 4), func(c color.RGBA) bool { return c.R > 100 && c.G < 60 })
	s.expectPixel("the last good sky", inSky, isGreen)
	save("ui/halo.kage", halo)
	save("menu/sky.png", sky)
	s.expect("problems: none")

	tool := must(ctl.Dial(t.Context(), address, ctl.Options{Patience: time.Minute}))
	defer tool.Close()
	if _, err := tool.Do(t.Context(), ctl.Request{Name: "level", Args: []string{"9"}}); err == nil || !strings.Contains(err.Error(), "from 1 to 4") {
		t.Errorf("level 9: %v", err)
	}
	must(tool.Do(t.Context(), ctl.Request{Name: "level", Args: []string{"2"}}))
	s.expect("playing level 2")
	if got := must(tool.Do(t.Context(), ctl.Request{Name: "read", Args: []string{"object", "player"}})); !bytes.Contains(got, []byte(`"screen":"playing level 2"`)) {
		t.Errorf("the player is %s", got)
	}

	s.mark()
	must(tool.Do(t.Context(), ctl.Request{Name: "profile", Args: []string{"quality=low"}}))
	s.expect("Q: low\n")
	s.press("l", "L: Deutsch\n", "Q: niedrig\n")

	save("level2/route.json", []byte("\ufeff"+`{"speed": 100, "length": 1}`))
	s.expect("level 2 finished")
	s.press("Return", "playing level 3")

	s.mark()
	_ = host.Listener.Close() // so that the game cannot connect again
	host.CloseClientConnections()
	s.expect("N: keine Verbindung")
}
