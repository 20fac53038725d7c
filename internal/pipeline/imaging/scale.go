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
	"slices"
	"sync"

	"github.com/satchel/satchel/internal/pipeline/codec"
)

// Limits on an image to scale. The largest takes 256 MiB once decoded, or twice that at 16 bits.
const (
	MaxSide   = 32768
	MaxPixels = 8192 * 8192
)

// Version changes whenever Scale's output does, so that stored results go stale.
const Version = 3

// MemoryToScale estimates the bytes that [Scale] needs for an image of that many pixels: the
// source and a tier, at 16 bits.
func MemoryToScale(size image.Point) int64 { return 2 * 8 * int64(size.X) * int64(size.Y) }

// Scale returns a PNG or JPEG at each of some fractions of its size, in the same format and depth.
//
// The largest factor comes first. A tier is never a larger download than the one before it, or
// the source. If no encoding is small enough, it is that one itself. An animated PNG, which would
// lose its frames, is its own tiers.
func Scale(data []byte, factors []float64, filter Filter) ([][]byte, error) {
	config, format, err := image.DecodeConfig(bytes.NewReader(data))
	if err != nil || format != "png" && format != "jpeg" {
		return nil, fmt.Errorf("only a whole PNG or JPEG image can be scaled: %w", describe(err))
	}
	if format == "png" && isAnimatedPNG(data) {
		return slices.Repeat([][]byte{data}, len(factors)), nil
	}
	if max(config.Width, config.Height) > MaxSide || int64(config.Width)*int64(config.Height) > MaxPixels {
		return nil, fmt.Errorf("the image is %dx%d, above the limit for scaling of %d a side and %d pixels in all: supply its tiers as files",
			config.Width, config.Height, MaxSide, MaxPixels)
	}
	src, _, err := image.Decode(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("the image is broken (%w): export it again", err)
	}
	encodings, withMetadata := pngEncodings, withPNGMetadata
	if format == "jpeg" {
		encodings, withMetadata = jpegEncodings, withJPEGMetadata
	}
	tiers := make([][]byte, len(factors))
	higher, limit := data, downloadSize(data)
	for i, factor := range factors {
		side := func(n int) int { return max(1, int(math.Round(float64(n)*factor))) }
		var ways []encoding
		if size := image.Pt(side(config.Width), side(config.Height)); size != src.Bounds().Size() {
			ways = encodings(src, size, filter)
		}
		for _, encode := range ways {
			var out bytes.Buffer
			if err := encode(&out); err != nil {
				return nil, err
			}
			tier := withMetadata(out.Bytes(), data)
			if len(tier) > len(higher) {
				continue
			}
			if size := downloadSize(tier); size <= limit {
				higher, limit = tier, size
				break
			}
		}
		tiers[i] = higher
	}
	return tiers, nil
}

// downloadSize returns the size of the file that a release has for data.
func downloadSize(data []byte) int { return cmp.Or(len(codec.Compress(data)), len(data)) }

// An encoding writes a scaled image in one way.
type encoding func(io.Writer) error

// jpegEncodings returns the ways to write a scaled JPEG, from the best looking to the smallest.
func jpegEncodings(src image.Image, size image.Point, filter Filter) (all []encoding) {
	scaled := resize(src, size, filter)
	if m, ok := scaled.(*image.NRGBA); ok {
		scaled = (*image.RGBA)(m) // the same, since it is opaque, and the encoder's fast path
	}
	for _, quality := range []int{88, 75, 60, 45, 30} {
		all = append(all, func(w io.Writer) error { return jpeg.Encode(w, scaled, &jpeg.Options{Quality: quality}) })
	}
	return all
}

// pngEncodings is jpegEncodings for a PNG. Blending makes new colours, which costs an image
// of few colours more bytes than scaling saves. So the later ways keep to the source's.
func pngEncodings(src image.Image, size image.Point, filter Filter) []encoding {
	scaled, best := resize(src, size, filter), png.Encoder{CompressionLevel: png.BestCompression}
	all := []encoding{func(w io.Writer) error { return png.Encode(w, scaled) }}
	picked := func() image.Image { return scaled }
	if filter != Nearest {
		all = append(all, func(w io.Writer) error { return best.Encode(w, inColoursOf(src, scaled)) })
		picked = sync.OnceValue(func() image.Image { return pick(src, size) })
	}
	all = append(all, func(w io.Writer) error { return best.Encode(w, picked()) })
	if _, indexed := src.(*image.Paletted); indexed && filter == Nearest {
		return all // a game may swap the palette, so the indexes must stay
	}
	return append(all, func(w io.Writer) error { return best.Encode(w, inColoursOf(picked(), picked())) })
}

func resize(src image.Image, size image.Point, filter Filter) image.Image {
	if filter == Nearest {
		return pick(src, size)
	}
	return blend(src, size, filter)
}
