package ebitenasset

import (
	"errors"
	"image"

	"github.com/satchel/satchel/internal/client/webimage"
	"github.com/satchel/satchel/internal/format/media"
	"github.com/satchel/satchel/loader"
)

// tinyPixels is the most that Go decodes sooner than the browser answers.
const tinyPixels = 192 * 192

// decodePixels turns a file into tightly packed, premultiplied pixels of the header's
// size, with their origin at (0, 0). It runs on the job pool.
func decodePixels(src *loader.Source, h media.Image) (*image.RGBA, error) {
	if h.Size.X*h.Size.Y > tinyPixels {
		if pixels, err := webimage.Decode(src, h.Format, h.Size); !errors.Is(err, webimage.ErrDeclined) {
			return pixels, err
		}
	}
	return decodeInGo(src, h)
}
