package main

import (
	"math"

	"github.com/hajimehoshi/ebiten/v2"

	"github.com/satchel/satchel/loader"
	"github.com/satchel/satchel/loader/ebitenasset"
)

// A theme is the content of theme.json.
type theme struct {
	Name string `json:"name"`
	Snow bool   `json:"snow"`
}

// A scenery is a sky, and three layers of ground that pass at different speeds.
type scenery struct {
	sky, far, mid, near picture

	// Being in the scope of the pictures, the theme changes in the same tick as they do.
	look loader.Handle[theme]
}

// loadScenery is urgent, so that the levels that are fetched ahead make way for it.
func loadScenery(s *loader.Scope, folder string) scenery {
	load := func(name string) picture { return loader.Load(s, folder+"/"+name, ebitenasset.Image, loader.Urgent) }
	return scenery{
		sky: load("sky.png"), far: load("far.png"), mid: load("mid.png"), near: load("near.png"),
		look: loader.Load(s, "theme.json", themeDecoder, loader.Urgent),
	}
}

func (s *scenery) theme() theme { return current(s.look) }

func (s *scenery) draw(dst *ebiten.Image, distance float64) {
	drawLayer(dst, current(s.sky), worldWidth, worldHeight, 0)
	drawLayer(dst, current(s.far), 1440, 340, 0.08*distance)
	drawLayer(dst, current(s.mid), 1440, 220, 0.3*distance)
	drawLayer(dst, current(s.near), 1440, 200, 0.8*distance)
}

// drawLayer repeats a picture along the bottom of the screen. The size is given, since
// the picture's own depends on the quality.
func drawLayer(dst, img *ebiten.Image, width, height, scroll float64) {
	for x := -math.Round(math.Mod(scroll, width)); x < worldWidth; x += width {
		var op ebiten.DrawImageOptions
		op.GeoM.Scale(width/float64(img.Bounds().Dx()), height/float64(img.Bounds().Dy()))
		op.GeoM.Translate(x, worldHeight-height)
		dst.DrawImage(img, &op)
	}
}
