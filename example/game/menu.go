package main

import (
	"errors"
	"fmt"
	"image/color"
	"math"

	"github.com/hajimehoshi/ebiten/v2"
	"github.com/hajimehoshi/ebiten/v2/text/v2"

	"github.com/satchel/satchel/loader"
)

// The menu needs only baked assets, so it shows at once, with or without a network.
type menu struct{}

func (menu) state(*game) string { return "menu shown" }

func (menu) canPlay(g *game) bool { return g.downloads[0].ready.Load() || g.level.scope.Ready() }

func (m menu) update(g *game) {
	if g.confirmed() && m.canPlay(g) {
		g.startLevel(1)
	}
	for i := range levelCount {
		if tapped(g.card(i)) {
			g.startLevel(i + 1)
		}
	}
}

func (m menu) draw(g *game, dst *ebiten.Image) {
	ui, middle := g.ui, g.middle()
	g.drawBackdrop(dst)
	if g.layout == wide {
		drawSprite(dst, ui.balloon, 150, 205+9*math.Sin(g.seconds), 140, 0.04*math.Sin(0.7*g.seconds))
		ui.drawLetter(dst, 255, 290, g.seconds)
	}
	ui.write(dst, ui.say("title"), middle, 122, style{size: 76, color: cream, align: text.AlignCenter, shadow: true})
	ui.write(dst, ui.say("tagline"), middle, 186, style{size: 19, color: cream, align: text.AlignCenter, shadow: true})
	g.drawButton(dst, ui.say("play"), m.canPlay(g))
	for i, d := range g.downloads {
		x, y := float64(g.card(i).Min.X), float64(g.card(i).Min.Y)
		phrase, fraction, c := d.status()
		fillRounded(dst, x, y, float64(g.card(i).Dx()), float64(g.card(i).Dy()), 14, shade)
		ui.drawKeyCap(dst, fmt.Sprint(i+1), x+16, y+24)
		ui.write(dst, ui.say(levelName(i+1)), x+45, y+24, style{size: 17, color: cream})
		ui.write(dst, ui.say(phrase), x+16, y+50, style{size: 13, color: c})
		drawBar(dst, x+16, y+66, 164, fraction, c)
	}
}

// status returns how to show a download.
func (d *download) status() (phrase string, fraction float64, c color.NRGBA) {
	fraction, err := d.progress()
	switch {
	case d.ready.Load():
		return "ready", 1, mint
	case d.locked.Load() && !d.bought.Load():
		return "locked", 0, gold
	case errors.Is(err, loader.ErrOffline):
		return "missing", 0, coral
	case err != nil:
		return "broken", 0, coral
	case fraction > 0:
		return "arriving", fraction, gold
	}
	return "queued", 0, dim
}

func (g *game) drawBackdrop(dst *ebiten.Image) {
	g.ui.scenery.draw(dst, 40*g.seconds)
	g.snow.draw(dst)
}
