//go:build !js

package ebitenasset_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/hajimehoshi/ebiten/v2"

	"github.com/satchel/satchel/internal/testing/testenv"
)

// A testWindow is the one game that a process can run. Tests borrow its goroutine.
type testWindow struct {
	scenes  chan *testScene // closed to end the game
	scene   *testScene
	problem error  // why there is no window
	atEnd   func() // runs once RunGame has returned
}

type testScene struct {
	update func() (done bool)
	draw   func(screen *ebiten.Image)
	done   chan struct{}
}

var window = &testWindow{scenes: make(chan *testScene), atEnd: func() {}}

func TestMain(m *testing.M) { os.Exit(window.runTests(m)) }

func (w *testWindow) runTests(m *testing.M) int {
	display, err := testenv.StartDisplay()
	if w.problem = err; err != nil {
		return m.Run()
	}
	defer display.Stop()
	if err := os.Setenv("DISPLAY", display.Name); err != nil {
		panic(err)
	}
	var status int
	go func() {
		defer close(w.scenes)
		status = m.Run()
	}()
	ebiten.SetWindowSize(320, 240)
	ebiten.SetTPS(ebiten.SyncWithFPS)
	if err := ebiten.RunGame(w); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	w.atEnd()
	return status
}

func (w *testWindow) Update() error {
	if w.scene == nil {
		if w.scene = <-w.scenes; w.scene == nil {
			return ebiten.Termination
		}
	}
	if w.scene.update() {
		close(w.scene.done)
		w.scene = nil
	}
	return nil
}

func (w *testWindow) Draw(screen *ebiten.Image) {
	if w.scene != nil && w.scene.draw != nil {
		w.scene.draw(screen)
	}
}

func (*testWindow) Layout(_, _ int) (width, height int) { return 320, 240 }

// play runs frames until update reports that it is done. draw may be nil.
func (w *testWindow) play(t testing.TB, update func() (done bool), draw func(*ebiten.Image)) {
	t.Helper()
	testenv.NeedDisplay(t)
	if w.problem != nil {
		t.Fatal(w.problem)
	}
	s := &testScene{update, draw, make(chan struct{})}
	w.scenes <- s
	<-s.done
}

// once runs f in one tick.
func (w *testWindow) once(t testing.TB, f func()) {
	t.Helper()
	w.play(t, func() bool { f(); return true }, nil)
}
