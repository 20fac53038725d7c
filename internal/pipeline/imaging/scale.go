// Package imaging checks PNG and JPEG files, and makes smaller tiers of them.
package imaging

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"image"
	"image/jpeg"
	"image/png"
	"io"
	"iter"
	"math"
	"slices"

	"github.com/satchel/satchel/internal/format/media"
	"github.com/satchel/satchel/internal/pipeline/codec"
)

// Limits on an image to scale. The largest takes 256 MiB once decoded.
const (
	MaxSide   = 32768
	MaxPixels = 8192 * 8192
)

// Version changes whenever Scale's output does, so that stored results go stale.
const Version = 3

// MemoryToScale estimates the bytes that [Scale] needs for an image of that many pixels: the
// source, and two attempts at a tier.
func MemoryToScale(size image.Point) int64 { return 3 * 4 * int64(size.X) * int64(size.Y) }

// Scale returns a PNG or JPEG at each of some fractions of its size, in the same format and depth.
//
// The largest factor comes first. A tier is never a larger download than the one before it, or
// the source. If no encoding is small enough, it is that one itself. An animated PNG, which would
// lose its frames, is its own tiers.
func Scale(data []byte, factors []float64, filter Filter) ([][]byte, error) {
	config, format, err := image.DecodeConfig(bytes.NewReader(data))
	if errors.As(err, new(jpeg.UnsupportedError)) {
		_, err = media.ReadImage(bytes.NewReader(data), int64(len(data))) // which says how to save it
		return nil, err
	}
	if err != nil || format != "png" && format != "jpeg" {
		return nil, fmt.Errorf("only a whole PNG or JPEG image can be scaled: %w", describe(err))
	}
	if format == "png" && hasChunk(data, "acTL") {
		return slices.Repeat([][]byte{data}, len(factors)), nil
	}
	if max(config.Width, config.Height) > MaxSide || int64(config.Width)*int64(config.Height) > MaxPixels {
		return nil, fmt.Errorf("the image is %dx%d, above the limit for scaling of %d a side and %d pixels in all: supply its tiers as files",
			config.Width, config.Height, MaxSide, MaxPixels)
	}
	broken := func(err error) error { return fmt.Errorf("the image is broken (%w): export it again", err) }
	src, err := openSource(data, format, image.Pt(config.Width, config.Height))
	if err != nil {
		return nil, broken(err)
	}
	encodings, withMetadata := pngEncodings, withPNGMetadata
	if format == "jpeg" {
		encodings, withMetadata = jpegEncodings, withJPEGMetadata
	}
	tiers := make([][]byte, len(factors))
	higher, limit := data, downloadSize(data)
	for i, factor := range factors {
		side := func(n int) int { return max(1, int(math.Round(float64(n)*factor))) }
		size := image.Pt(side(config.Width), side(config.Height))
		if tiers[i] = higher; size == src.bounds {
			continue
		}
		for encode := range encodings(src, size, filter) {
			if src.err != nil {
				return nil, broken(src.err)
			}
			var out bytes.Buffer
			if err := encode(&out); err != nil {
				return nil, err
			}
			tier := withMetadata(out.Bytes(), data)
			if len(tier) > len(higher) {
				continue
			}
			if download := downloadSize(tier); download <= limit {
				tiers[i], higher, limit = tier, tier, download
				break
			}
		}
	}
	return tiers, nil
}

// downloadSize returns the size of the file that a release has for data.
func downloadSize(data []byte) int { return cmp.Or(len(codec.Compress(data)), len(data)) }

// An encoding writes a scaled image in one way.
type encoding func(io.Writer) error

// jpegEncodings yields the ways to write a scaled JPEG, from the best looking to the smallest.
func jpegEncodings(src *source, size image.Point, filter Filter) iter.Seq[encoding] {
	return func(yield func(encoding) bool) {
		scaled := resize(src, size, filter)
		if m, ok := scaled.(*image.NRGBA); ok {
			scaled = (*image.RGBA)(m) // the same, since it is opaque, and the encoder's fast path
		}
		for _, quality := range []int{88, 75, 60, 45, 30} {
			if !yield(func(w io.Writer) error { return jpeg.Encode(w, scaled, &jpeg.Options{Quality: quality}) }) {
				return
			}
		}
	}
}

// pngEncodings is jpegEncodings for a PNG. Blending makes new colours, which costs an image
// of few colours more bytes than scaling saves. So the later ways keep to the source's.
func pngEncodings(src *source, size image.Point, filter Filter) iter.Seq[encoding] {
	return func(yield func(encoding) bool) {
		offer := func(level png.CompressionLevel, img image.Image) bool {
			return yield(func(w io.Writer) error { return (&png.Encoder{CompressionLevel: level}).Encode(w, img) })
		}
		scaled := resize(src, size, filter)
		if !offer(png.DefaultCompression, scaled) {
			return
		}
		if filter != Nearest {
			if !offer(png.BestCompression, inColoursOf(src.Image, scaled)) {
				return
			}
			scaled = pick(src, size)
		}
		// A game may swap a palette, so exact copies keep their indexes.
		_, indexed := scaled.(*image.Paletted)
		if offer(png.BestCompression, scaled) && (!indexed || filter != Nearest) {
			offer(png.BestCompression, inColoursOf(scaled, scaled))
		}
	}
}

func resize(src *source, size image.Point, filter Filter) image.Image {
	if filter == Nearest {
		return pick(src, size)
	}
	return blend(src, size, filter)
}
