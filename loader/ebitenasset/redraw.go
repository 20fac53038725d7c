package ebitenasset

import (
	"fmt"
	"image"

	"github.com/hajimehoshi/ebiten/v2"

	"github.com/satchel/satchel/loader"
)

// Redraw writes a concept's pixels into an image that the game made itself, once they are
// loaded and again whenever they change. So code that holds on to the image, or to a
// sub-image of it, shows each file that is saved under [loader.Config.Watch]. The writing
// happens in [loader.Loader.Update], in one piece.
//
// A file that is broken or has another size leaves the image as it is, and is the handle's
// error. The handle holds a copy of the pixels. Releasing it, or closing the scope, ends
// the redrawing and leaves the image to the game. Call Redraw once for each image.
func Redraw(s *loader.Scope, concept string, img *ebiten.Image) loader.Handle[*image.RGBA] {
	size := img.Bounds().Size()
	h := loader.Load(s, concept, loader.NewDecoder(loader.Phases[*image.RGBA, *image.RGBA]{
		Decode: func(src *loader.Source) (*image.RGBA, error) {
			pixels, err := readPixels(src)
			if err == nil && pixels.Rect.Size() != size {
				return nil, fmt.Errorf("the file is %dx%d, and the image that the game holds is %dx%d: restart the game to see it",
					pixels.Rect.Dx(), pixels.Rect.Dy(), size.X, size.Y)
			}
			return pixels, err
		},
	}))
	h.OnChange(func(pixels *image.RGBA, err error) {
		if pixels != nil && err == nil {
			img.WritePixels(pixels.Pix)
		}
	})
	return h
}
