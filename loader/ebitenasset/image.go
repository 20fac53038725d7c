package ebitenasset

import (
	"errors"
	"fmt"
	"image"
	_ "image/gif"  // registers the format
	_ "image/jpeg" // registers the format
	_ "image/png"  // registers the format
	"io"

	"github.com/hajimehoshi/ebiten/v2"
	_ "golang.org/x/image/webp" // registers the format

	"github.com/satchel/satchel/loader"
)

// The largest image, in pixels: 256 MiB once decoded.
const (
	maxImageSide   = 16384
	maxImagePixels = 8192 * 8192
)

// ErrTooLarge means that an image or a sound is beyond a limit that [Image] or [Sound] states.
var ErrTooLarge = errors.New("too large")

// Image decodes PNG, JPEG, GIF (the first frame) and still WebP. The texture is uploaded a
// few rows at a time, and the handle is ready once all of it is on the graphics device.
//
// An image may have 16,384 pixels a side, or [ebiten.MaxImageSize] if that is less, and
// 8,192 x 8,192 in all. A larger one fails with [ErrTooLarge].
//
// A released image is blank.
var Image = loader.NewDecoder(imagePhases())

func imagePhases() loader.Phases[*upload, *ebiten.Image] {
	return loader.Phases[*upload, *ebiten.Image]{
		Decode:  decodeImage,
		Finish:  (*upload).step,
		Abandon: (*upload).abandon,
		Release: (*ebiten.Image).Deallocate,
		Size:    func(img *ebiten.Image) int64 { return 4 * int64(img.Bounds().Dx()) * int64(img.Bounds().Dy()) },
	}
}

// A header is what the start of an image file says of it.
type header struct {
	format string // as package image names it: "png", "jpeg", "gif" or "webp"
	size   image.Point
}

func decodeImage(src *loader.Source) (*upload, error) {
	h, err := readHeader(src)
	if err != nil {
		return nil, err
	}
	if _, err := src.Seek(0, io.SeekStart); err != nil {
		return nil, err
	}
	pixels, err := decodePixels(src, h)
	if err != nil {
		return nil, fmt.Errorf("decoding a %s image: %w", h.format, err)
	}
	return &upload{pixels: pixels}, nil
}

// readHeader refuses an oversized image before any memory is set aside for it.
func readHeader(r io.Reader) (header, error) {
	c, format, err := image.DecodeConfig(r)
	switch {
	case errors.Is(err, image.ErrFormat):
		return header{}, fmt.Errorf("not a PNG, JPEG, GIF or WebP image: %w", err)
	case err != nil:
		return header{}, fmt.Errorf("reading an image's header: %w", err)
	case c.Width <= 0 || c.Height <= 0:
		return header{}, fmt.Errorf("an image of %dx%d has no pixels", c.Width, c.Height)
	case max(c.Width, c.Height) > maxImageSide || c.Width*c.Height > maxImagePixels:
		return header{}, fmt.Errorf("an image of %dx%d is %w: the limit is %d a side and 8192x8192 in all; scale it down or split it",
			c.Width, c.Height, ErrTooLarge, maxImageSide)
	}
	return header{format, image.Pt(c.Width, c.Height)}, nil
}
