package ebitenasset

import (
	"fmt"
	"image"
	"image/color"
	"slices"
	"strings"
	"time"

	"github.com/hajimehoshi/ebiten/v2"
	"github.com/hajimehoshi/ebiten/v2/vector"
	"golang.org/x/image/font"
	"golang.org/x/image/font/basicfont"
	"golang.org/x/image/math/fixed"

	"github.com/satchel/satchel/internal/base/units"
	"github.com/satchel/satchel/loader"
)

const (
	overlayFrames  = 120 // in the graph, two pixels each
	overlayPadding = 8
	overlayLine    = 16
	overlayText    = 6 * overlayLine
	overlayGraph   = 40 // pixels, and milliseconds

	// The text changes slowly enough to be read.
	overlayInterval = 500 * time.Millisecond

	// lateFrame is halfway between a frame at 60 Hz and one that missed its turn.
	lateFrame = 25 * time.Millisecond
)

// An Overlay is a panel of 256 by 156 pixels that shows a loader's queue, throughput and
// cache hits, and a graph of the last 120 frame times. It needs no assets. It belongs to
// the game's goroutine. Its lines are:
//
//   - queue: the objects that wait for a connection, and those that are downloading.
//   - network: bytes a second, and the bytes received since the loader was opened.
//   - requests: the HTTP requests, and how many of them were retries.
//   - cache: the loads that needed no download.
//   - decoded: the memory of decoded values, and the jobs that are running or waiting.
//   - frames: the median and the worst frame time. In the graph, the line marks 60 Hz,
//     and a frame of 25 ms or more is red.
type Overlay struct {
	// Hidden makes Draw measure but not draw, so that the graph is full when it is shown.
	Hidden bool

	// Position is the panel's top left corner on the screen.
	Position image.Point

	loader    *loader.Loader
	frames    [overlayFrames]time.Duration // a ring
	count     int                          // of frames ever measured
	lastDraw  time.Time
	lastText  time.Time
	lastBytes int64
	text      string
	lettered  string // what lettering shows
	lettering *ebiten.Image
}

// NewOverlay returns an overlay for a loader.
func NewOverlay(l *loader.Loader) *Overlay { return &Overlay{loader: l} }

// Draw draws the panel. Call it last in the game's Draw, and in every frame: it takes the
// time between two calls as the frame time.
func (o *Overlay) Draw(screen *ebiten.Image) {
	o.measure(time.Now(), o.loader.Stats())
	if o.Hidden {
		return
	}
	left, top := o.Position.X+overlayPadding, o.Position.Y+overlayPadding/2
	floor := top + overlayText + overlayPadding + overlayGraph
	fill := func(x, y, width, height int, c color.RGBA) {
		vector.FillRect(screen, float32(x), float32(y), float32(width), float32(height), c, false)
	}
	fill(o.Position.X, o.Position.Y, 2*overlayFrames+2*overlayPadding, floor+overlayPadding-o.Position.Y, color.RGBA{10, 12, 22, 220})
	for i := range overlayFrames {
		frame, c := o.frames[(o.count+i)%overlayFrames], color.RGBA{92, 200, 140, 255}
		if frame >= lateFrame {
			c = color.RGBA{240, 96, 88, 255}
		}
		height := int(min(frame.Milliseconds(), overlayGraph))
		fill(left+2*i, floor-height, 2, height, c)
	}
	fill(left, floor-17, 2*overlayFrames, 1, color.RGBA{120, 120, 120, 120}) // 60 Hz
	var op ebiten.DrawImageOptions
	op.GeoM.Translate(float64(left), float64(top))
	screen.DrawImage(o.textImage(), &op)
}

// textImage returns the text, drawn. Package ebitenutil could do that, but importing it
// adds net/http to every game in a browser.
func (o *Overlay) textImage() *ebiten.Image {
	area := image.Rect(0, 0, 2*overlayFrames+overlayPadding, overlayText)
	if o.lettering == nil {
		o.lettering = ebiten.NewImage(area.Dx(), area.Dy())
	}
	if o.lettered != o.text {
		pixels := image.NewRGBA(area)
		pen := font.Drawer{Dst: pixels, Src: image.White, Face: basicfont.Face7x13}
		for i, line := range strings.Split(o.text, "\n") {
			pen.Dot = fixed.P(0, (i+1)*overlayLine-3)
			pen.DrawString(line)
		}
		o.lettering.WritePixels(pixels.Pix)
		o.lettered = o.text
	}
	return o.lettering
}

func (o *Overlay) measure(now time.Time, stats loader.Stats) {
	if o.lastDraw.IsZero() {
		o.lastDraw, o.lastText, o.lastBytes = now, now, stats.Bytes
		o.text = o.describe(stats, 0)
		return
	}
	o.frames[o.count%overlayFrames] = now.Sub(o.lastDraw)
	o.count++
	o.lastDraw = now
	if elapsed := now.Sub(o.lastText); elapsed >= overlayInterval {
		o.text = o.describe(stats, int64(float64(stats.Bytes-o.lastBytes)/elapsed.Seconds()))
		o.lastText, o.lastBytes = now, stats.Bytes
	}
}

func (o *Overlay) describe(s loader.Stats, bytesPerSecond int64) string {
	var median, worst float64
	if frames := slices.Sorted(slices.Values(o.frames[:min(o.count, overlayFrames)])); len(frames) > 0 {
		median, worst = frames[len(frames)/2].Seconds()*1000, frames[len(frames)-1].Seconds()*1000
	}
	rate := units.Bytes(bytesPerSecond) + "/s"
	if s.Offline {
		rate = "offline"
	}
	return fmt.Sprintf(`queue    %d waiting, %d active
network  %s, %s
requests %d, %d retried
cache    %d of %d were hits
decoded  %s, %s
frames   %.1f ms, worst %.1f ms`,
		s.Queued, s.Downloading, rate, units.Bytes(s.Bytes), s.Requests, s.Retries, s.Hits, s.Hits+s.Misses,
		units.Bytes(s.DecodedBytes), units.Count(s.Jobs, "job"), median, worst)
}
