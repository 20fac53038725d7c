// Package imaging checks PNG and JPEG files, and makes smaller tiers of them.
package imaging

import (
	"bytes"
	"fmt"
	"image"
	"image/jpeg"
	"image/png"
	"math"

	"golang.org/x/image/draw"
)

// Limits on an image to scale. The largest takes 256 MiB once decoded.
const (
	MaxSide   = 32768
	MaxPixels = 8192 * 8192
)

// Version changes whenever Scale's output does, so that stored results go stale.
const Version = 1

const jpegQuality = 88

// Scale returns a PNG or JPEG at a fraction of its size, in the same format.
// Nearest copies pixels, for pixel art; otherwise they are blended.
func Scale(data []byte, factor float64, nearest bool) ([]byte, error) {
	config, format, err := image.DecodeConfig(bytes.NewReader(data))
	if err != nil || format != "png" && format != "jpeg" {
		return nil, fmt.Errorf("only a whole PNG or JPEG image can be scaled: %w", describe(err))
	}
	if max(config.Width, config.Height) > MaxSide || int64(config.Width)*int64(config.Height) > MaxPixels {
		return nil, fmt.Errorf("the image is %dx%d, above the limit for scaling of %d a side and %d pixels in all: supply its tiers as files",
			config.Width, config.Height, MaxSide, MaxPixels)
	}
	src, _, err := image.Decode(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("the image is broken (%w): export it again", err)
	}
	side := func(n int) int { return max(1, int(math.Round(float64(n)*factor))) }
	bounds := image.Rect(0, 0, side(config.Width), side(config.Height))
	var dst image.Image
	if nearest {
		dst = pick(src, bounds)
	} else {
		dst = blend(src, bounds)
	}
	var out bytes.Buffer
	if format == "jpeg" {
		err = jpeg.Encode(&out, dst, &jpeg.Options{Quality: jpegQuality})
	} else {
		err = png.Encode(&out, dst)
	}
	return out.Bytes(), err
}

// pick copies the pixel at the centre of each area exactly, and keeps a palette.
func pick(src image.Image, bounds image.Rectangle) image.Image {
	var dst draw.Image = image.NewNRGBA(bounds)
	if p, ok := src.(*image.Paletted); ok {
		dst = image.NewPaletted(bounds, p.Palette)
	}
	size := src.Bounds().Size()
	for y := range bounds.Dy() {
		for x := range bounds.Dx() {
			dst.Set(x, y, src.At((2*x+1)*size.X/(2*bounds.Dx()), (2*y+1)*size.Y/(2*bounds.Dy())))
		}
	}
	return dst
}

// blend filters with premultiplied alpha, so that the colour of a transparent pixel
// cannot bleed, and at 16 bits, so that a faint pixel keeps its colour. The kernel
// has no negative lobe, which would leave halos at the edges of sprites.
func blend(src image.Image, bounds image.Rectangle) image.Image {
	wide := image.NewRGBA64(bounds)
	draw.BiLinear.Scale(wide, bounds, src, src.Bounds(), draw.Src, nil)
	dst := image.NewNRGBA(bounds)
	draw.Draw(dst, bounds, wide, image.Point{}, draw.Src)
	return dst
}
