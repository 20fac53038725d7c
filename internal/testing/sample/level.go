package sample

import (
	"fmt"
	"image"
	"image/png"
	"maps"
	"math/rand/v2"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Level returns the assets of one level: 300 sprites and the Ogg effects of the corpus, and 8 backgrounds.
func Level(t testing.TB, corpus string) Files {
	level, sprites := Read(t, filepath.Join(corpus, "game", "sounds")), Read(t, filepath.Join(corpus, "game", "sprites"))
	maps.DeleteFunc(level, func(name, _ string) bool { return path.Ext(name) != ".ogg" })
	maps.DeleteFunc(sprites, func(name, _ string) bool { return path.Ext(name) != ".png" || path.Dir(name) != "." })
	for _, name := range slices.Sorted(maps.Keys(sprites))[:300] {
		level[name] = sprites[name]
	}
	for i := range 8 {
		level[fmt.Sprint("background-", i, ".png")] = background(uint64(i))
	}
	return level
}

// background returns a PNG of 1280x720: a sky, and hills with some grain.
func background(seed uint64) string {
	img, random := image.NewNRGBA(image.Rect(0, 0, 1280, 720)), rand.New(rand.NewPCG(seed, 1))
	for i := 0; i < len(img.Pix); i += 4 {
		x, y := i/4%1280, i/4/1280
		pixel := []byte{byte(90 + y/8 + x/64), byte(140 + y/9), byte(250 - x/32), 255}
		if y > 380+int(seed)*8+min(x%320, 320-x%320)/2 {
			grain := byte(random.IntN(3) * 5)
			pixel = []byte{byte(40+x/40) + grain, byte(200-y/6) + grain, 50 + grain, 255}
		}
		copy(img.Pix[i:], pixel)
	}
	var file strings.Builder
	_ = png.Encode(&file, img) // a builder never fails
	return file.String()
}
