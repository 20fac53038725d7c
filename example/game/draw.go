package main

import (
	"image/color"
	"math"
	"strconv"
	"strings"

	"github.com/hajimehoshi/ebiten/v2"
	"github.com/hajimehoshi/ebiten/v2/text/v2"
	"github.com/hajimehoshi/ebiten/v2/vector"
)

var (
	cream = color.NRGBA{255, 246, 228, 255}
	dim   = color.NRGBA{196, 192, 220, 255}
	gold  = color.NRGBA{255, 205, 105, 255}
	mint  = color.NRGBA{128, 226, 178, 255}
	coral = color.NRGBA{255, 138, 125, 255}
	night = color.NRGBA{38, 28, 66, 255}
	shade = color.NRGBA{18, 15, 42, 228}
	faint = color.NRGBA{255, 255, 255, 44}
	alarm = color.NRGBA{130, 20, 30, 235}
)

// say returns a phrase in the player's language, or else its key.
func (ui *uiAssets) say(key string) string {
	if phrase, ok := current(ui.phrases)[key]; ok {
		return phrase
	}
	return key
}

// sayNumber returns a phrase with its {n} filled in.
func (ui *uiAssets) sayNumber(key string, n int) string {
	return strings.ReplaceAll(ui.say(key), "{n}", strconv.Itoa(n))
}

type style struct {
	size   float64
	color  color.NRGBA
	align  text.Align
	shadow bool
}

// write draws a line of text whose middle is at y, and returns its width. One that is too
// long for the screen gets smaller.
func (ui *uiAssets) write(dst *ebiten.Image, line string, x, y float64, s style) float64 {
	s.size *= min(1, float64(dst.Bounds().Dx()-48)/ui.measure(line, s.size))
	if s.shadow {
		ui.write(dst, line, x, y+math.Ceil(s.size/20), style{size: s.size, color: color.NRGBA{24, 16, 56, 120}, align: s.align})
	}
	face := &text.GoTextFace{Source: current(ui.font), Size: s.size}
	var op text.DrawOptions
	op.PrimaryAlign, op.SecondaryAlign = s.align, text.AlignCenter
	op.GeoM.Translate(math.Round(x), math.Round(y))
	op.ColorScale.ScaleWithColor(s.color)
	text.Draw(dst, line, face, &op)
	return ui.measure(line, s.size)
}

func (ui *uiAssets) measure(line string, size float64) (width float64) {
	width, _ = text.Measure(line, &text.GoTextFace{Source: current(ui.font), Size: size}, 0)
	return width
}

func keyCapWidth(key string) float64 { return 13 + 7*float64(len(key)) }

// drawKeyCap draws a key from x on, and returns its width.
func (ui *uiAssets) drawKeyCap(dst *ebiten.Image, key string, x, y float64) float64 {
	width := keyCapWidth(key)
	fillRounded(dst, x, y-10, width, 20, 5, cream)
	ui.write(dst, key, x+width/2, y, style{size: 12, color: night, align: text.AlignCenter})
	return width
}

// drawPanel draws the back of a message, in the middle of the screen.
func (g *game) drawPanel(dst *ebiten.Image, top, width, height float64) {
	width = min(width, float64(g.width-16))
	fillRounded(dst, g.middle()-width/2, top, width, height, 20, shade)
}

func (g *game) drawButton(dst *ebiten.Image, label string, lit bool) {
	ui, x, y := g.ui, g.middle(), float64(g.button().Min.Y+28)
	if !lit {
		fillRounded(dst, x-130, y-28, 260, 56, 28, color.NRGBA{18, 15, 42, 150})
		ui.write(dst, label, x, y, style{size: 22, color: color.NRGBA{255, 255, 255, 130}, align: text.AlignCenter})
		return
	}
	fillRounded(dst, x-130, y-24, 260, 56, 28, color.NRGBA{196, 124, 52, 255})
	fillRounded(dst, x-130, y-28, 260, 56, 28, gold)
	ui.write(dst, label, x-28, y, style{size: 22, color: night, align: text.AlignCenter})
	ui.drawKeyCap(dst, "Enter", x+64, y)
}

// drawSprite draws a picture at a width, whatever its quality, centred on x and y.
func drawSprite(dst *ebiten.Image, p picture, x, y, width, angle float64) {
	img := current(p)
	size := img.Bounds().Size()
	op := ebiten.DrawImageOptions{Filter: ebiten.FilterLinear}
	op.GeoM.Translate(-float64(size.X)/2, -float64(size.Y)/2)
	op.GeoM.Scale(width/float64(size.X), width/float64(size.X))
	op.GeoM.Rotate(angle)
	op.GeoM.Translate(x, y)
	dst.DrawImage(img, &op)
}

// drawLetter draws a letter that bobs in its halo.
func (ui *uiAssets) drawLetter(dst *ebiten.Image, x, y, seconds float64) {
	y += 4 * math.Sin(2.5*seconds)
	op := ebiten.DrawRectShaderOptions{Uniforms: map[string]any{"Time": seconds}}
	op.GeoM.Translate(x-48, y-48)
	dst.DrawRectShader(96, 96, current(ui.halo), &op)
	drawSprite(dst, ui.letter, x, y, 40, 0.18*math.Sin(1.7*seconds))
}

func drawBar(dst *ebiten.Image, x, y, width, fraction float64, c color.NRGBA) {
	fillRounded(dst, x, y-3, width, 6, 3, faint)
	if fraction > 0 {
		fillRounded(dst, x, y-3, max(6, width*min(fraction, 1)), 6, 3, c)
	}
}

func fillRect(dst *ebiten.Image, x, y, width, height float64, c color.NRGBA) {
	vector.FillRect(dst, float32(x), float32(y), float32(width), float32(height), c, false)
}

// roundedShader is part of the code and not an asset, as fillRounded depends on its details.
var roundedShader = func() *ebiten.Shader {
	s, err := ebiten.NewShader([]byte(`//kage:unit pixels
package main

var Half vec2
var Radius float

func Fragment(_ vec4, position vec2, color vec4) vec4 {
	outside := length(max(abs(position-Half)-Half+Radius, 0)) - Radius
	return color * clamp(0.5-outside, 0, 1)
}`))
	if err != nil {
		panic(err)
	}
	return s
}()

func fillRounded(dst *ebiten.Image, x, y, width, height, radius float64, c color.NRGBA) {
	w, h := int(width), int(height)
	op := ebiten.DrawRectShaderOptions{Uniforms: map[string]any{"Half": []float32{float32(w) / 2, float32(h) / 2}, "Radius": radius}}
	op.GeoM.Translate(math.Round(x), math.Round(y))
	op.ColorScale.ScaleWithColor(c)
	dst.DrawRectShader(w, h, roundedShader, &op)
}
