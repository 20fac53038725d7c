package main

import (
	"fmt"
	"math"

	"github.com/hajimehoshi/ebiten/v2"
	"github.com/hajimehoshi/ebiten/v2/text/v2"
)

func (f *flight) draw(g *game, dst *ebiten.Image) {
	ui, r := g.ui, current(g.level.route)
	visible := func(x float64) bool { return x > -100 && x < f.width+100 }
	g.level.scenery.draw(dst, f.distance)
	for _, storm := range r.Storms {
		if x := storm.X - f.distance; visible(x) {
			drawSprite(dst, g.level.storm, x, storm.Y+5*math.Sin(1.5*f.seconds+storm.X), 140, 0)
		}
	}
	for _, letter := range r.Letters {
		x := letter.X - f.distance
		if at, caught := f.caught[letter]; !caught && visible(x) {
			ui.drawLetter(dst, x, letter.Y, f.seconds+letter.X)
		} else if t := (f.seconds - at) / 0.3; caught && t < 1 { // it flies into the satchel
			drawSprite(dst, ui.letter, x+(f.balloon.X-x)*t, letter.Y+(f.balloon.Y+52-letter.Y)*t, 40-26*t, 4*t)
		}
	}
	tilt := f.velocity.X/2200 + 0.25*f.shaken*math.Sin(28*f.shaken)
	drawSprite(dst, ui.balloon, f.balloon.X, f.balloon.Y+3*math.Sin(2*f.seconds), 92, tilt)
	g.snow.draw(dst)
	f.drawScore(g, dst, r)
	f.drawMessage(g, dst)
}

func (f *flight) drawScore(g *game, dst *ebiten.Image, r route) {
	ui, number := g.ui, g.level.number
	fillRounded(dst, 16, 16, 388, 38, 19, shade)
	drawSprite(dst, ui.letter, 46, 35, 28, 0)
	ui.write(dst, fmt.Sprintf("%d / %d", f.letters, len(r.Letters)), 68, 35, style{size: 16, color: gold})
	ui.write(dst, ui.say(levelName(number)), 146, 35, style{size: 15, color: cream})
	drawBar(dst, 272, 35, 114, f.distance/max(r.Length, 1), cream)

	if number == levelCount {
		return
	}
	x, y := f.width-212, 16.0
	if g.layout == upright {
		y += 46
	}
	phrase, fraction, c := g.downloads[number].status() // of the next level
	fillRounded(dst, x, y, 196, 38, 12, shade)
	ui.write(dst, ui.sayNumber("level", number+1), x+12, y+14, style{size: 13, color: cream})
	ui.write(dst, ui.say(phrase), x+184, y+14, style{size: 13, color: c, align: text.AlignEnd})
	drawBar(dst, x+12, y+29, 172, fraction, c)
}

func (f *flight) drawMessage(g *game, dst *ebiten.Image) {
	ui, middle := g.ui, g.middle()
	if !f.landed {
		if f.seconds < 3 {
			ui.write(dst, ui.say("steer"), middle, 130, style{size: 22, color: cream, align: text.AlignCenter, shadow: true})
		}
		return
	}
	heading, next := levelName(g.level.number), "next"
	if g.level.number == g.lastLevel() {
		heading, next = "finished", "menu"
	}
	g.drawPanel(dst, 120, 480, 220)
	ui.write(dst, ui.say(heading), middle, 168, style{size: 28, color: cream, align: text.AlignCenter})
	ui.write(dst, ui.sayNumber("delivered", f.letters), middle, 210, style{size: 18, color: gold, align: text.AlignCenter})
	g.drawButton(dst, ui.say(next), true)
}
