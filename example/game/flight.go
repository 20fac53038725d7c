package main

import (
	"fmt"
	"math"

	"github.com/hajimehoshi/ebiten/v2"
)

// A route is the content of a level's route.json. Distances are in pixels.
type route struct {
	Speed   float64 `json:"speed"` // a second
	Length  float64 `json:"length"`
	Letters []spot  `json:"letters"`
	Storms  []spot  `json:"storms"`
}

type spot struct {
	X float64 `json:"x"`
	Y float64 `json:"y"`
}

// A flight is a level being played. It holds no asset, so any of them can change under it.
type flight struct {
	width             float64 // of the screen
	seconds, distance float64
	balloon, velocity spot             // on the screen
	caught            map[spot]float64 // when each letter was
	letters           int
	shaken            float64 // the seconds left of a storm's effect
	landed            bool
}

func newFlight(l layout) *flight {
	width := float64(l.width)
	return &flight{width: width, balloon: spot{width / 5, 240}, caught: map[spot]float64{}}
}

func (f *flight) state(g *game) string {
	if f.landed {
		return fmt.Sprintf("level %d finished, letters: %d", g.level.number, f.letters)
	}
	return fmt.Sprintf("playing level %d", g.level.number)
}

func (f *flight) update(g *game) {
	level := g.level
	f.width = float64(g.width) // a phone may be turned
	g.speaker.playMusic(current(level.music))
	push := spot{axis(ebiten.KeyLeft, ebiten.KeyRight), axis(ebiten.KeyUp, ebiten.KeyDown)}
	if at, down := held(); down && at.Y < g.controls()[0].area.Min.Y {
		push = f.towards(spot{float64(at.X), float64(at.Y)})
	}
	caught, struck := f.step(current(level.route), push)
	if caught {
		g.speaker.play(current(level.chime))
	}
	if struck {
		g.speaker.play(current(level.thunder))
	}
	if f.landed && g.confirmed() {
		if level.number < g.lastLevel() {
			g.startLevel(level.number + 1)
		} else {
			g.showMenu()
		}
	}
}

func axis(less, more ebiten.Key) (direction float64) {
	if ebiten.IsKeyPressed(less) {
		direction--
	}
	if ebiten.IsKeyPressed(more) {
		direction++
	}
	return direction
}

// towards returns the push that brings the balloon to a spot. It eases off on the way in.
func (f *flight) towards(target spot) spot {
	const fullPushDistance = 150
	ease := func(distance float64) float64 { return min(max(distance/fullPushDistance, -1), 1) }
	return spot{ease(target.X - f.balloon.X), ease(target.Y - f.balloon.Y)}
}

// step applies the rules for one tick: a letter is a point, and a storm blows two away.
func (f *flight) step(r route, push spot) (caught, struck bool) {
	const thrust, drag = 1300, 4.0
	f.seconds += tickSeconds
	f.distance += max(r.Speed, 0) * tickSeconds
	f.shaken = max(0, f.shaken-tickSeconds)
	f.velocity.X += (thrust*push.X - drag*f.velocity.X) * tickSeconds
	f.velocity.Y += (thrust*push.Y - drag*f.velocity.Y) * tickSeconds
	f.balloon.X = min(max(f.balloon.X+f.velocity.X*tickSeconds, 50), f.width-50)
	f.balloon.Y = min(max(f.balloon.Y+f.velocity.Y*tickSeconds, 70), worldHeight-120)
	if f.landed = f.landed || f.distance >= r.Length; f.landed {
		return false, false
	}
	touches := func(s spot, reach float64) bool {
		const halfHeight = 22 // the balloon is taller than it is wide
		return math.Hypot(s.X-f.distance-f.balloon.X, max(0, math.Abs(s.Y-f.balloon.Y)-halfHeight)) < reach
	}
	for _, letter := range r.Letters {
		if _, gone := f.caught[letter]; !gone && touches(letter, 58) {
			f.caught[letter], caught = f.seconds, true
			f.letters++
		}
	}
	for _, storm := range r.Storms {
		if f.shaken == 0 && touches(storm, 66) {
			f.shaken, f.letters, struck = 1.2, max(0, f.letters-2), true
		}
	}
	return caught, struck
}
