package ebitenasset

import (
	"fmt"
	"image"

	"github.com/hajimehoshi/ebiten/v2"

	"github.com/satchel/satchel/internal/client/handles"
	"github.com/satchel/satchel/internal/format/media"
	"github.com/satchel/satchel/loader"
)

// ErrTooLarge means that an image or a sound is beyond a limit that [Image] or [Sound] states.
var ErrTooLarge = media.ErrTooLarge

// Image decodes PNG, JPEG, GIF (the first frame) and still WebP. The texture is uploaded a
// few rows at a time, and the handle is ready once all of it is on the graphics device.
//
// An image may have 16,384 pixels a side, or [ebiten.MaxImageSize] if that is less, and
// 8,192 x 8,192 in all. A larger one fails with [ErrTooLarge]. The device's limit is known only
// once the game runs, so an image of more than 2,048 pixels a side stays pending until then.
//
// Pixels are converted and premultiplied on a worker, since Ebitengine would do that on the
// game's goroutine. It clears a new texture with a single draw, so a software renderer can
// miss one frame for each large image.
//
// The pixels are kept in the cache, as [loader.Source.DecodeOnce] says. A released image is blank.
var Image = loader.Decoder[*ebiten.Image](handles.Lazy(newImageDecoder))

func newImageDecoder() handles.Typed[*ebiten.Image] { return newDecoder(imagePhases()) }

func imagePhases() loader.Phases[*upload, *ebiten.Image] {
	return loader.Phases[*upload, *ebiten.Image]{
		Decode:  decodeImage,
		Finish:  (*upload).step,
		Abandon: (*upload).abandon,
		Release: (*ebiten.Image).Deallocate,
		Size:    func(img *ebiten.Image) int64 { return 4 * int64(img.Bounds().Dx()) * int64(img.Bounds().Dy()) },
	}
}

func decodeImage(src *loader.Source) (*upload, error) {
	pixels, err := readPixels(src)
	return &upload{pixels: pixels}, err
}

func readPixels(src *loader.Source) (*image.RGBA, error) {
	h, err := media.ReadImage(src, src.Size())
	if err != nil {
		return nil, err
	}
	pixels, err := decodePixels(src, h)
	switch {
	case err != nil && h.Animated:
		return nil, media.ErrAnimatedWebP
	case err != nil:
		return nil, fmt.Errorf("decoding a %s image: %w", h.Format, err)
	}
	return pixels, nil
}
