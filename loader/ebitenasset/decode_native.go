//go:build !js

package ebitenasset

import (
	"image"

	"github.com/satchel/satchel/internal/format/media"
	"github.com/satchel/satchel/loader"
)

// decodePixels turns a file into tightly packed, premultiplied pixels of the header's
// size, with their origin at (0, 0). It runs on the job pool.
func decodePixels(src *loader.Source, h media.Image) (*image.RGBA, error) {
	return decodeInGo(src, h)
}
