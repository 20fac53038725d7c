package main

import (
	"errors"
	"fmt"
	"image"
	"image/color"
	"math"

	"github.com/hajimehoshi/ebiten/v2"
	"github.com/hajimehoshi/ebiten/v2/text/v2"

	"github.com/satchel/satchel/loader"
)

// The menu needs only baked assets, so it shows at once, with or without a network.
type menu struct{}

func (menu) state(*game) string { return "menu shown" }

func (menu) canPlay(g *game) bool { return g.downloads.levels[0].arrived || g.level.scope.Ready() }

func (m menu) update(g *game) {
	if confirmed() && m.canPlay(g) {
		g.startLevel(1)
	}
	for i := range levelCount {
		if tapped(card(i)) {
			g.startLevel(i + 1)
		}
	}
}

// card returns where the menu shows a level, counted from 0.
func card(i int) image.Rectangle {
	return image.Rect(0, 0, 216, 82).Add(image.Pt(screenWidth/2-336+228*i, 404))
}

func (m menu) draw(g *game, dst *ebiten.Image) {
	const middle = screenWidth / 2
	ui := g.ui
	g.drawBackdrop(dst)
	drawSprite(dst, ui.balloon, 150, 205+9*math.Sin(g.seconds), 140, 0.04*math.Sin(0.7*g.seconds))
	ui.drawLetter(dst, 255, 290, g.seconds)
	ui.write(dst, ui.say("title"), middle, 122, style{size: 76, color: cream, align: text.AlignCenter, shadow: true})
	ui.write(dst, ui.say("tagline"), middle, 186, style{size: 19, color: cream, align: text.AlignCenter, shadow: true})
	ui.drawButton(dst, ui.say("play"), m.canPlay(g))
	for i, d := range g.downloads.levels {
		x, y := float64(card(i).Min.X), float64(card(i).Min.Y)
		phrase, fraction, c := d.status()
		fillRounded(dst, x, y, float64(card(i).Dx()), float64(card(i).Dy()), 14, shade)
		ui.drawKeyCap(dst, fmt.Sprint(i+1), x+16, y+24)
		ui.write(dst, ui.say(levelName(i+1)), x+45, y+24, style{size: 17, color: cream})
		ui.write(dst, ui.say(phrase), x+16, y+50, style{size: 12, color: c})
		drawBar(dst, x+16, y+66, 184, fraction, c)
	}
}

// status returns how to show a download.
func (d download) status() (phrase string, fraction float64, c color.NRGBA) {
	switch {
	case d.arrived:
		return "ready", 1, mint
	case errors.Is(d.err, loader.ErrOffline):
		return "missing", 0, coral
	case d.err != nil:
		return "broken", 0, coral
	case d.fraction > 0:
		return "arriving", d.fraction, gold
	}
	return "queued", 0, dim
}

func (g *game) drawBackdrop(dst *ebiten.Image) {
	g.ui.scenery.draw(dst, 40*g.seconds)
	g.snow.draw(dst)
}
