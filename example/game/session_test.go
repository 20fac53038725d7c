//go:build !js

package main

import (
	"bufio"
	"errors"
	"flag"
	"image"
	"image/color"
	"image/png"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/testing/testenv"
)

// beGame makes the test binary run the game.
const beGame = "SKYPOST_TEST_GAME"

// patience bounds a wait. Under the race detector, on a busy machine, the built-in origin
// takes minutes to draw its pictures.
const patience = 8 * time.Minute

func TestMain(m *testing.M) {
	if os.Getenv(beGame) != "" {
		main()
		return
	}
	m.Run()
}

// A session is the game in a window that fills a display of its own.
type session struct {
	t       *testing.T
	display *testenv.Display
	xdotool string
	cmd     *exec.Cmd
	quit    func()
	ended   chan struct{}
	logged  chan struct{} // holds a token once the log has grown

	mu   sync.Mutex // guards log and seen
	log  []string
	seen int // the lines before the last action
}

func startGame(t *testing.T, args ...string) *session {
	return startGameIn(t, "C", t.TempDir(), args...)
}

// startGameIn starts the game in a locale, and with its settings in the folder config.
func startGameIn(t *testing.T, locale, config string, args ...string) *session {
	s := &session{t: t, xdotool: testenv.Program(t, "xdotool"), display: testenv.DisplayFor(t), ended: make(chan struct{}), logged: make(chan struct{}, 1)}
	s.cmd = s.display.Command(must(os.Executable()), args...)
	// With no sound server and no ALSA devices, the game must go on in silence.
	s.cmd.Env = append(s.cmd.Env, beGame+"=1", "PULSE_SERVER=unix:"+t.TempDir()+"/none", "ALSA_CONFIG_PATH="+os.DevNull)
	s.cmd.Env = append(s.cmd.Env, "LC_ALL="+locale, "LANG="+locale, "LANGUAGE=", "XDG_CONFIG_HOME="+config)
	lines := bufio.NewScanner(must(s.cmd.StderrPipe()))
	if err := s.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(s.ended)
		for lines.Scan() {
			s.mu.Lock()
			s.log = append(s.log, lines.Text())
			s.mu.Unlock()
			select {
			case s.logged <- struct{}{}:
			default:
			}
		}
	}()
	s.quit = sync.OnceFunc(s.end)
	t.Cleanup(s.quit)
	return s
}

func (s *session) end() {
	_ = s.cmd.Process.Signal(os.Interrupt) // Wait tells if it has died
	defer time.AfterFunc(time.Minute, func() { _ = s.cmd.Process.Kill() }).Stop()
	<-s.ended
	if err := s.cmd.Wait(); err != nil {
		s.t.Errorf("the game did not end cleanly: %v", err)
	}
	if s.t.Failed() {
		s.t.Log(strings.Join(s.log, "\n"))
	}
}

// until checks a condition at each new line of the log, and at each tick if there are any.
func (s *session) until(what string, ticks <-chan time.Time, holds func() bool) {
	s.t.Helper()
	giveUp := time.After(patience)
	for !holds() {
		select {
		case <-s.logged:
		case <-ticks:
		case <-s.ended:
			s.t.Fatalf("the game ended before: %s", what)
		case <-giveUp:
			s.t.Fatalf("never happened: %s", what)
		}
	}
}

// expect waits for lines to be logged after the last action, in any order. A text
// that ends in a line feed must be the end of its line.
func (s *session) expect(texts ...string) {
	s.t.Helper()
	for _, text := range texts {
		s.until(text, nil, func() bool { return s.lastLine(text) != "" })
	}
}

func (s *session) lastLine(text string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, line := range slices.Backward(s.log[s.seen:]) {
		if strings.Contains(line+"\n", text) {
			return line
		}
	}
	return ""
}

// mark makes expect overlook what has been logged so far.
func (s *session) mark() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.seen = len(s.log)
}

// input runs xdotool. With no window manager, keys go to the window under the pointer.
func (s *session) input(args ...string) {
	s.t.Helper()
	s.mark()
	if out, err := s.display.Command(s.xdotool, append([]string{"mousemove", "480", "278"}, args...)...).CombinedOutput(); err != nil {
		s.t.Fatalf("xdotool: %v: %s", err, out)
	}
}

// turnUpright gives the window the shape of a phone, at the left edge of the display.
func (s *session) turnUpright() {
	s.input("search", "--name", "Sky Post", "windowsize", "302", "540", "windowmove", "0", "0")
}

func (s *session) press(key string, expected ...string) {
	s.t.Helper()
	s.input("key", key)
	s.expect(expected...)
}

// expectPixel waits for the screen to have a colour that fits at a point. A display
// does not say when it has changed, so this looks at every other frame.
func (s *session) expectPixel(what string, at image.Point, fits func(color.RGBA) bool) {
	s.t.Helper()
	s.until(what, time.Tick(30*time.Millisecond), func() bool { return fits(must(s.display.Screenshot()).RGBAAt(at.X, at.Y)) })
}

var screenshots = flag.String("screenshots", "", "save screenshots in this `folder`")

func (s *session) saveScreenshot(name string) {
	s.t.Helper()
	if *screenshots == "" {
		return
	}
	file := must(os.Create(filepath.Join(*screenshots, name+".png")))
	if err := errors.Join(png.Encode(file, must(s.display.Screenshot())), file.Close()); err != nil {
		s.t.Fatal(err)
	}
}
