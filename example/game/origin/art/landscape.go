package art

import (
	"image"
	"math"
	"math/rand/v2"
)

// The sizes of the pictures. A layer joins up with itself from left to right.
const (
	skyWidth, skyHeight = 960, 540
	layerWidth          = 1440
)

// A Landscape is a sky and three layers of ground.
type Landscape struct {
	seed                   uint64
	zenith, haze, horizon  ink
	sun                    ink
	sunX, sunY, sunRadius  float64
	far, mid, near, leaves ink
	stars                  int
	desert, snow           bool
}

// The game's landscapes.
var (
	Dusk = Landscape{seed: 11, zenith: hex(0x23265e), haze: hex(0xb4568c), horizon: hex(0xffc48a), sun: hex(0xfff1c9),
		sunX: 770, sunY: 268, sunRadius: 50, far: hex(0x7c4c8e), mid: hex(0x48326f), near: hex(0x1f1a42), leaves: hex(0x2d2456), stars: 70}
	Meadow = Landscape{seed: 4, zenith: hex(0x2f80cf), haze: hex(0x8fd0ee), horizon: hex(0xfdf3d0), sun: hex(0xfffbe6),
		sunX: 760, sunY: 130, sunRadius: 36, far: hex(0x5f93c0), mid: hex(0x4d9f7c), near: hex(0x246550), leaves: hex(0x2f7d58)}
	Canyon = Landscape{seed: 8, zenith: hex(0x6b3b7d), haze: hex(0xf0805a), horizon: hex(0xffe0a0), sun: hex(0xfff6d8),
		sunX: 620, sunY: 235, sunRadius: 70, far: hex(0xc55f4e), mid: hex(0x8e3a41), near: hex(0x461d33), leaves: hex(0x56243a), desert: true}
	Peaks = Landscape{seed: 23, zenith: hex(0x070d2b), haze: hex(0x173f6e), horizon: hex(0x55b0b4), sun: hex(0xeaf6ff),
		sunX: 740, sunY: 125, sunRadius: 32, far: hex(0x255481), mid: hex(0x153759), near: hex(0x091a30), leaves: hex(0x0e2743), stars: 240}
	Dunes = Landscape{seed: 31, zenith: hex(0x1b7f93), haze: hex(0x7fdcc8), horizon: hex(0xfff0b8), sun: hex(0xfffbe0),
		sunX: 330, sunY: 240, sunRadius: 44, far: hex(0x3fa3b0), mid: hex(0xd8b878), near: hex(0x8a6a44), leaves: hex(0x2f7d68), desert: true}
)

// InWinter returns the same place under snow.
func (l Landscape) InWinter() Landscape {
	l.snow = true
	l.zenith, l.haze, l.horizon = l.zenith.mix(hex(0x1f3566), 0.6), l.haze.mix(hex(0x7f9fd0), 0.7), l.horizon.mix(hex(0xf1e6f2), 0.75)
	l.far, l.mid, l.near = l.far.mix(hex(0x6f8cc0), 0.75), l.mid.mix(hex(0xb4c9ea), 0.85), l.near.mix(hex(0xdfeafb), 0.9)
	l.leaves = l.leaves.mix(hex(0x1f4460), 0.7)
	return l
}

func (l Landscape) random(part uint64) *rand.Rand { return rand.New(rand.NewPCG(l.seed, part)) }

// Sky paints the backdrop, which does not move.
func (l Landscape) Sky() image.Image {
	c, random := newCanvas(skyWidth, skyHeight), l.random(0)
	c.shade(c.Rect, func(_, y float64) ink { return l.zenith.mix(l.haze, y/230).mix(l.horizon, ramp(150, 380, y)) })
	for range l.stars {
		x, y, size := random.Float64()*skyWidth, random.Float64()*260, random.Float64()
		c.disc(x, y, 0.4+size*size, white.fade((1-y/260)*(0.4+size)).flat)
	}
	c.glow(l.sunX, l.sunY, 330, l.sun.fade(0.55))
	c.disc(l.sunX, l.sunY, l.sunRadius*1.45, l.sun.fade(0.14).flat)
	c.disc(l.sunX, l.sunY, l.sunRadius, l.sun.flat)
	for i := range 5 {
		x, y := 70+205*float64(i)+60*random.Float64(), 150+120*random.Float64()
		c.cloud(x, y, 20+22*random.Float64(), l.horizon.mix(white, 0.5).fade(0.42), l.horizon.fade(0.06))
	}
	return c.RGBA
}

// A wave is a curve between about -1 and 1 that repeats with the layer.
type wave func(x float64) float64

// newWave sums shapes that fit the given numbers of times into a layer, each fainter than the last.
func newWave(random *rand.Rand, shape func(float64) float64, repeats ...float64) wave {
	var samples [layerWidth + 1]float64
	for _, n := range repeats {
		phase := 2 * math.Pi * random.Float64()
		for x := range samples {
			samples[x] += 0.6 * repeats[0] / n * shape(phase+2*math.Pi*n*float64(x)/layerWidth)
		}
	}
	return func(x float64) float64 {
		x = math.Mod(x+4*layerWidth, layerWidth)
		i := int(x)
		return samples[i] + (samples[i+1]-samples[i])*(x-float64(i))
	}
}

func zigzag(angle float64) float64 { return math.Asin(math.Sin(angle)) * 2 / math.Pi }

// ground fills all below an outline. The paint gets the depth under it.
func (c canvas) ground(outline wave, p func(x, y, depth float64) ink) {
	for column := range c.Rect.Dx() {
		top := outline(float64(column) + 0.5)
		slope := math.Hypot(1, outline(float64(column)+1)-outline(float64(column)))
		c.shade(image.Rect(column, int(top-slope)-1, column+1, c.Rect.Dy()), func(x, y float64) ink {
			return p(x, y, y-top).fade((y-top)/slope + 0.5)
		})
	}
}

// Far paints two ranges of mountains.
func (l Landscape) Far() image.Image {
	c, random := newCanvas(layerWidth, 340), l.random(1)
	for i, distance := range []float64{0.5, 0} {
		shape, crags := newWave(random, zigzag, 4, 7, 17, 41), newWave(random, zigzag, 43, 71, 113)
		outline := func(x float64) float64 { return 95 + 45*float64(i) + 68*shape(x) }
		if l.desert {
			outline = func(x float64) float64 {
				return 70 + 45*float64(i) + 40*ramp(-0.25, -0.12, shape(x)) + 50*ramp(0, 0.45, shape(x)) + 1.5*crags(x)
			}
		}
		rock := l.far.mix(l.haze.mix(l.horizon, 0.5), distance)
		c.ground(outline, func(x, y, depth float64) ink {
			in := rock
			if snowLine := 105 + 40*float64(i) + 12*crags(x); l.snow {
				in = in.mix(hex(0xe4edff), 0.85*clamp(snowLine+12-y))
			} else if l.desert {
				in = in.mix(l.mid, 0.13*ramp(0, 0.4, math.Sin(y/5+2*shape(x))))
			}
			// The slopes that face away from the sun lie in shadow.
			along := x - 0.35*depth + min(depth, 30)/5*crags(y*1.3)
			shadow := ramp(0, 1.5, outline(along-14)-outline(along+14))
			return in.mix(l.zenith.mix(l.far, 0.4), (0.3-0.3*distance)*shadow*clamp(1-depth/150)).mix(l.horizon.mix(l.haze, 0.4), 0.8*ramp(110, 300, y))
		})
	}
	return c.RGBA
}

// Mid paints hills with woods and villages.
func (l Landscape) Mid() image.Image {
	c, random := newCanvas(layerWidth, 220), l.random(2)
	for i, distance := range []float64{0.3, 0} {
		shape := newWave(random, math.Sin, 3, 5, 11)
		outline := func(x float64) float64 { return 66 + 40*float64(i) + 27*shape(x) }
		soil := l.mid.mix(l.haze, distance)
		woods := newWave(random, math.Sin, 5, 9)
		for range 190 {
			x, height := random.Float64()*layerWidth, 14+14*random.Float64()+8*float64(i)
			if woods(x) > 0.1 && (!l.desert || random.IntN(7) == 0) {
				l.plant(c, x, outline(x)+3, height, l.leaves.mix(soil, 0.45+distance))
			}
		}
		for x := 40.0; i == 1 && x < layerWidth-40; x += 34 {
			if woods(x) < -0.45 {
				l.house(c, x, outline(x)+3, 9+4*random.Float64())
			}
		}
		c.ground(outline, func(_, y, depth float64) ink {
			return soil.mix(l.horizon, 0.25*clamp(1-depth/5)).mix(l.haze, 0.4*ramp(90, 230, y))
		})
	}
	return c.RGBA
}

// Near paints the ground that rushes by.
func (l Landscape) Near() image.Image {
	c, random := newCanvas(layerWidth, 200), l.random(3)
	shape := newWave(random, math.Sin, 2, 5, 9)
	outline := func(x float64) float64 { return 132 + 17*shape(x) }
	for range 26 {
		x, height := random.Float64()*layerWidth, 42+62*random.Float64()
		if !l.desert || random.IntN(3) == 0 {
			l.plant(c, x, outline(x)+6, height, l.leaves.mix(l.zenith.mix(hex(0), 0.7), 0.35*random.Float64()))
		}
	}
	c.ground(outline, func(_, _, depth float64) ink {
		return l.near.mix(l.horizon, 0.16*clamp(1-depth/4)).mix(l.zenith, 0.25*depth/80)
	})
	return c.RGBA
}

// plant draws a fir or a cactus, again on the other side if it crosses an edge.
func (l Landscape) plant(c canvas, x, y, height float64, in ink) {
	for _, x := range []float64{x - layerWidth, x, x + layerWidth} {
		if l.desert {
			width := height / 7
			c.line(x, y, x, y-0.85*height, width, in.flat)
			for _, arm := range []struct{ side, level float64 }{{-1.6, 0.35}, {1.6, 0.48}} {
				elbowX, elbowY := x+arm.side*width, y-arm.level*height
				c.line(x, elbowY+2, elbowX, elbowY, 0.75*width, in.flat)
				c.line(elbowX, elbowY, elbowX, elbowY-0.22*height, 0.75*width, in.flat)
			}
			continue
		}
		c.line(x, y, x, y-height/3, height/14, in.flat)
		for tier := range 4 {
			t := float64(tier)
			base, half := y-height*(0.14+0.18*t), height*(0.27-0.05*t)
			tip := base - 0.34*height
			c.polygon(func(px, py float64) ink {
				if l.snow {
					return in.mix(white, 0.85*clamp(base-0.07*height-py+math.Sin((px-x)*40/height)*height/60))
				}
				return in.mix(l.horizon, 0.1*clamp(px-x))
			}, x-half, base, x, tip, x+half, base)
		}
	}
}

func (l Landscape) house(c canvas, x, y, size float64) {
	roof, lamp := l.leaves.mix(hex(0xb5473c), 0.4), hex(0xffd67a)
	if l.snow {
		roof = white
	}
	c.box(x-size, y-1.3*size, 2*size, 2*size, l.leaves.mix(l.horizon, 0.3).flat)
	c.polygon(roof.flat, x-1.3*size, y-1.25*size, x-0.6*size, y-2.1*size, x+0.6*size, y-2.1*size, x+1.3*size, y-1.25*size)
	for _, left := range []float64{-0.62, 0.22} {
		c.box(x+left*size, y-size, 0.4*size, 0.45*size, lamp.flat)
	}
	c.glow(x, y-0.8*size, 3*size, lamp.fade(0.4))
}
