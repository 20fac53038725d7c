package main

import (
	"image"
	"image/color"
	"math"
	"math/rand/v2"
	"sync/atomic"

	"github.com/hajimehoshi/ebiten/v2"

	"github.com/satchel/satchel/loader"
)

const (
	leastFlakes     = 150
	flakesPerWorker = 450 // for each that is idle
	mostFlakes      = 3000
)

// snow is simulated on the loader's job pool, and is as thick as the pool has room for.
type snow struct {
	scope  *loader.Scope // nil while none falls
	job    *loader.Repeater[flurry]
	wanted atomic.Int32 // flakes: set by the game, read by the job
	sprite *ebiten.Image
}

// A flurry is the snow at one instant.
type flurry struct {
	seconds float64
	flakes  []flake
}

type flake struct{ x, y, nearness float64 }

func (s *snow) update(l *loader.Loader, falling bool) {
	switch {
	case falling && s.scope == nil:
		s.scope = l.NewScope()
		s.job = loader.Repeat(s.scope, func(next, last *flurry) { next.follow(last, int(s.wanted.Load())) })
	case !falling && s.scope != nil:
		s.scope.Close()
		s.scope = nil
	}
	if falling {
		s.wanted.Store(int32(min(leastFlakes+flakesPerWorker*l.Spare(), mostFlakes)))
	}
}

// follow makes f the instant after last. The number of flakes drifts towards the one
// wanted, and none appears or vanishes in mid-air, except at the very start.
func (f *flurry) follow(last *flurry, wanted int) {
	f.seconds, f.flakes = last.seconds+tickSeconds, f.flakes[:0]
	for _, k := range last.flakes {
		wind := -30 + 22*math.Sin(0.6*f.seconds+k.y/90) + 14*math.Sin(2*f.seconds+40*k.nearness)
		k.x = math.Mod(k.x+wind*(0.5+k.nearness)*tickSeconds+worldWidth, worldWidth)
		if k.y += (40 + 90*k.nearness) * tickSeconds; k.y < worldHeight {
			f.flakes = append(f.flakes, k)
		}
	}
	missing, depth := min(wanted-len(f.flakes), 1+wanted/300), 0.0
	if len(last.flakes) == 0 {
		missing, depth = wanted, worldHeight
	}
	for range missing {
		f.flakes = append(f.flakes, flake{rand.Float64() * worldWidth, rand.Float64()*depth - 6, rand.Float64() * rand.Float64()})
	}
}

func (s *snow) draw(dst *ebiten.Image) {
	if s.scope == nil {
		return
	}
	if s.sprite == nil {
		s.sprite = newFlakeSprite()
	}
	for _, k := range s.job.Get().flakes {
		op := ebiten.DrawImageOptions{Filter: ebiten.FilterLinear}
		scale := 0.35 + 0.8*k.nearness
		op.GeoM.Scale(scale, scale)
		op.GeoM.Translate(k.x, k.y)
		op.ColorScale.ScaleAlpha(float32(0.6 + 0.4*k.nearness))
		dst.DrawImage(s.sprite, &op)
	}
}

func newFlakeSprite() *ebiten.Image {
	img := image.NewAlpha(image.Rect(0, 0, 8, 8))
	for i := range img.Pix {
		edge := 4 - math.Hypot(float64(i%8)-3.5, float64(i/8)-3.5)
		img.SetAlpha(i%8, i/8, color.Alpha{uint8(255 * min(max(edge/1.5, 0), 1))})
	}
	return ebiten.NewImageFromImage(img)
}
