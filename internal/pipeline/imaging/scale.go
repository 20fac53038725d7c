// Package imaging checks PNG and JPEG files, and makes smaller tiers of them.
package imaging

import (
	"bytes"
	"cmp"
	"fmt"
	"image"
	"image/jpeg"
	"image/png"
	"io"
	"math"

	"golang.org/x/image/draw"

	"github.com/satchel/satchel/internal/pipeline/codec"
)

// Limits on an image to scale. The largest takes 256 MiB once decoded.
const (
	MaxSide   = 32768
	MaxPixels = 8192 * 8192
)

// Version changes whenever Scale's output does, so that stored results go stale.
const Version = 2

// Scale returns a PNG or JPEG at a fraction of its size, in the same format. Nearest
// copies pixels, for pixel art; otherwise they are blended.
//
// factors are those of the higher tiers, largest first, and then the one that is wanted.
// The result is never a larger download than a higher tier or the source. If no encoding
// is small enough, it is the next higher tier itself.
func Scale(data []byte, factors []float64, nearest bool) ([]byte, error) {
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
	for _, factor := range factors {
		side := func(n int) int { return max(1, int(math.Round(float64(n)*factor))) }
		bounds := image.Rect(0, 0, side(config.Width), side(config.Height))
		if bounds.Size() == src.Bounds().Size() {
			continue
		}
		encodings := pngEncodings
		if format == "jpeg" {
			encodings = jpegEncodings
		}
		limit := downloadSize(data)
		for _, encode := range encodings(src, bounds, nearest) {
			var out bytes.Buffer
			if err := encode(&out); err != nil {
				return nil, err
			}
			if out.Len() <= len(data) && downloadSize(out.Bytes()) <= limit {
				data = out.Bytes()
				break
			}
		}
	}
	return data, nil
}

// downloadSize returns the size of the file that a release has for data.
func downloadSize(data []byte) int { return cmp.Or(len(codec.Compress(data)), len(data)) }

// An encoding writes a scaled image in one way.
type encoding func(io.Writer) error

// jpegEncodings returns the ways to write a scaled JPEG, from the best looking to the smallest.
func jpegEncodings(src image.Image, bounds image.Rectangle, nearest bool) (all []encoding) {
	scaled := resize(src, bounds, nearest)
	for _, quality := range []int{88, 75, 60, 45, 30} {
		all = append(all, func(w io.Writer) error { return jpeg.Encode(w, scaled, &jpeg.Options{Quality: quality}) })
	}
	return all
}

// pngEncodings is jpegEncodings for a PNG. Blending makes new colours, which costs an image
// of few colours more bytes than scaling saves. So the later ways keep to the source's.
func pngEncodings(src image.Image, bounds image.Rectangle, nearest bool) []encoding {
	scaled, best := resize(src, bounds, nearest), png.Encoder{CompressionLevel: png.BestCompression}
	return []encoding{
		func(w io.Writer) error { return png.Encode(w, scaled) },
		func(w io.Writer) error { return best.Encode(w, inColoursOf(src, scaled)) },
		func(w io.Writer) error {
			picked := pick(src, bounds)
			return best.Encode(w, inColoursOf(picked, picked))
		},
		func(w io.Writer) error { return best.Encode(w, pick(src, bounds)) }, // a tiny image has no room for a palette
	}
}

func resize(src image.Image, bounds image.Rectangle, nearest bool) image.Image {
	if nearest {
		return pick(src, bounds)
	}
	return blend(src, bounds)
}

// canvasFor returns an empty image, which is grey if src is.
func canvasFor(src image.Image, bounds image.Rectangle) draw.Image {
	if _, grey := src.(*image.Gray); grey {
		return image.NewGray(bounds)
	}
	return image.NewNRGBA(bounds)
}

// pick copies the pixel at the centre of each area exactly, and keeps a palette.
func pick(src image.Image, bounds image.Rectangle) image.Image {
	dst := canvasFor(src, bounds)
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
	dst := canvasFor(src, bounds)
	draw.Draw(dst, bounds, wide, image.Point{}, draw.Src)
	return dst
}
