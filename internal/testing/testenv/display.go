package testenv

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"image"
	"image/color"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/testing/sample"
)

// A Display is a running Xvfb with one screen of 960x540. It takes no TCP connections.
type Display struct {
	Name string // for the variable DISPLAY

	cmd *exec.Cmd
	dir string // holds the screen
}

// StartDisplay starts a display on a free number. The caller must Stop it.
func StartDisplay() (*Display, error) {
	if runtime.GOOS != "linux" {
		return nil, errors.New("tests open windows only under Xvfb, on Linux")
	}
	path, err := FindProgram("Xvfb")
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "satchel-display-")
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(path, "-displayfd", "1", "-screen", "0", "960x540x24", "-nolisten", "tcp", "-noreset", "-fbdir", dir)
	var complaints bytes.Buffer
	cmd.Stderr = &complaints
	tieToParent(cmd)
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, errors.Join(err, os.Remove(dir))
	}
	d := &Display{cmd: cmd, dir: dir}
	number, err := bufio.NewReader(out).ReadString('\n') // written once it takes connections
	if err != nil {
		d.Stop()
		return nil, fmt.Errorf("starting Xvfb: %w: %s", err, &complaints)
	}
	d.Name = ":" + strings.TrimSpace(number)
	return d, nil
}

// DisplayFor starts a display that stops when the test ends.
func DisplayFor(t testing.TB) *Display {
	t.Helper()
	NeedDisplay(t)
	d, err := StartDisplay()
	sample.Must(t, err)
	t.Cleanup(d.Stop)
	return d
}

// NeedDisplay skips the test, as [Program] does, where no display can be started.
func NeedDisplay(t testing.TB) {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("tests open windows only under Xvfb, on Linux")
	}
	Program(t, "Xvfb")
}

// Command returns a command that runs on the display.
func (d *Display) Command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Env = append(os.Environ(), "DISPLAY="+d.Name, "WAYLAND_DISPLAY=")
	tieToParent(cmd)
	return cmd
}

// Stop ends the display.
func (d *Display) Stop() {
	_ = d.cmd.Process.Signal(os.Interrupt) // it may have ended already
	_ = d.cmd.Wait()                       // reports the signal
	_ = os.RemoveAll(d.dir)                // a temporary folder
}

// Screenshot returns what the display shows.
func (d *Display) Screenshot() (*image.RGBA, error) {
	// Xvfb keeps its screen in a file of the X Window Dump format.
	dump, err := os.ReadFile(filepath.Join(d.dir, "Xvfb_screen0"))
	if err != nil {
		return nil, err
	}
	if len(dump) < 100 {
		return nil, fmt.Errorf("a screen dump of %d bytes has no header", len(dump))
	}
	field := func(n int) int { return int(binary.BigEndian.Uint32(dump[4*n:])) }
	headerSize, width, height, bigEndian, stride, colours := field(0), field(4), field(5), field(7), field(12), field(19)
	start := headerSize + 12*colours
	if bigEndian != 0 || stride < 4*width || len(dump) < start+height*stride {
		return nil, fmt.Errorf("the screen dump is not %dx%d little-endian pixels of 32 bits", width, height)
	}
	img := image.NewRGBA(image.Rect(0, 0, width, height))
	for y := range height {
		for x := range width {
			p := dump[start+y*stride+4*x:]
			img.SetRGBA(x, y, color.RGBA{p[2], p[1], p[0], 0xff})
		}
	}
	return img, nil
}
