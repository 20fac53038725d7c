package main

import (
	"errors"
	"fmt"

	"github.com/hajimehoshi/ebiten/v2"
	"github.com/hajimehoshi/ebiten/v2/text/v2"

	"github.com/satchel/satchel/loader"
)

// A wait shows until the level's scope is ready. It needs no code to recover from a lost
// connection: loads that failed for want of one try again by themselves.
type wait struct{ ticks int }

func (*wait) state(g *game) string {
	switch err := g.level.scope.Err(); {
	case errors.Is(err, loader.ErrOffline):
		return fmt.Sprintf("level %d needs a connection", g.level.number)
	case err != nil:
		return fmt.Sprintf("level %d failed: %v", g.level.number, err)
	}
	return fmt.Sprintf("waiting for level %d", g.level.number)
}

func (w *wait) update(g *game) {
	w.ticks++
	switch scope := g.level.scope; {
	case scope.Ready():
		g.screen = newFlight(g.layout)
	case scope.Err() != nil && w.ticks%(3*ebiten.DefaultTPS) == 0:
		scope.Retry() // for the other failures, such as a host that is being repaired
	}
}

func (w *wait) draw(g *game, dst *ebiten.Image) {
	ui, number, middle := g.ui, g.level.number, g.middle()
	g.drawBackdrop(dst)
	if w.ticks < 10 {
		return // a cached level is about to start
	}
	g.drawPanel(dst, 170, 580, 150)
	heading, detail := style{size: 26, color: cream, align: text.AlignCenter}, style{size: 16, color: dim, align: text.AlignCenter}
	switch err := g.level.scope.Err(); {
	case errors.Is(err, loader.ErrOffline):
		heading.color = coral
		ui.write(dst, ui.sayNumber("needs-connection", number), middle, 225, heading)
		ui.write(dst, ui.say("recovers"), middle, 268, detail)
	case err != nil:
		ui.write(dst, ui.say(levelName(number)), middle, 225, heading)
		ui.write(dst, ui.say("broken"), middle, 268, detail)
	default:
		ready, total := g.level.scope.Progress()
		ui.write(dst, ui.say(levelName(number)), middle, 215, heading)
		ui.write(dst, ui.say("arriving"), middle, 252, detail)
		drawBar(dst, middle-180, 286, 360, float64(ready)/float64(total), gold)
	}
}

// drawStart shows the progress of the game's own pictures and font, and so uses neither.
func (g *game) drawStart(dst *ebiten.Image) {
	ready, total := g.ui.scope.Progress()
	var op text.DrawOptions
	op.PrimaryAlign = text.AlignCenter
	op.GeoM.Scale(2, 2)
	op.GeoM.Translate(g.middle(), 230)
	text.Draw(dst, "Loading...", plainFont, &op)
	drawBar(dst, g.middle()-180, 286, 360, float64(ready)/float64(total), gold)
}
