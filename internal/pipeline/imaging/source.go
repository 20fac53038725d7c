package imaging

import (
	"bytes"
	"compress/zlib"
	"image"
	"image/png"
	"io"
	"iter"

	"github.com/satchel/satchel/internal/format/media"
)

// A source is an image that is read from top to bottom, as often as need be.
type source struct {
	bounds image.Point

	// raster is the whole image or, if deep is set, the row that is being read.
	raster

	// deep is a PNG in colour of 16 bits a channel. Decoded, the largest would take 512 MiB,
	// and package png cannot decode a part of one.
	deep []byte
	err  error // from reading deep
}

func sourceOf(img image.Image) *source {
	return &source{bounds: img.Bounds().Size(), raster: rasterOf(img)}
}

// The places of a PNG's depth, colour type and interlacing.
const pngDepth, pngColourType, pngInterlaced = 24, 25, 28

// channelsOf gives, by colour type, which of a pixel's samples are red, green, blue and alpha.
var channelsOf = map[byte][]int{2: {0, 1, 2}, 4: {0, 0, 0, 1}, 6: {0, 1, 2, 3}}

// openSource reads a file whose header is known to be sound.
func openSource(data []byte, format string, size image.Point) (*source, error) {
	if format == "png" && data[pngDepth] == 16 && channelsOf[data[pngColourType]] != nil && data[pngInterlaced] == 0 && !hasChunk(data, "tRNS") {
		return &source{bounds: size, raster: rasterOf(image.NewNRGBA64(image.Rect(0, 0, size.X, 1))), deep: data}, nil
	}
	img, err := media.DecodeImage(bytes.NewReader(data), int64(len(data)), size)
	if err != nil {
		return nil, err
	}
	return sourceOf(img), nil
}

// rows yields the number of each row in the image, and in the raster.
func (s *source) rows() iter.Seq2[int, int] {
	return func(yield func(y, inRaster int) bool) {
		if s.deep != nil {
			s.err = s.readDeep(yield)
			return
		}
		for y := range s.bounds.Y {
			if !yield(y, y) {
				return
			}
		}
	}
}

func (s *source) readDeep(yield func(y, inRaster int) bool) error {
	var parts []io.Reader
	for kind, chunk := range pngChunks(s.deep) {
		if kind == "IDAT" {
			parts = append(parts, bytes.NewReader(chunk[8:len(chunk)-4]))
		}
	}
	inflated, err := zlib.NewReader(io.MultiReader(parts...))
	if err != nil {
		return err
	}
	channels := channelsOf[s.deep[pngColourType]]
	step := 2 * (channels[len(channels)-1] + 1)
	// A row has a pixel of zeros to its left. The filter's number is read into the last byte of that.
	row, above := make([]byte, step*(1+s.bounds.X)), make([]byte, step*(1+s.bounds.X))
	for i := range s.pix {
		s.pix[i] = 0xff // opaque
	}
	for y := range s.bounds.Y {
		if _, err := io.ReadFull(inflated, row[step-1:]); err != nil {
			return err
		}
		if err := unfilter(row, above, step); err != nil {
			return err
		}
		for x := range s.bounds.X {
			to, from := s.pix[8*x:], row[step*(1+x):]
			for i, sample := range channels {
				to[2*i], to[2*i+1] = from[2*sample], from[2*sample+1]
			}
		}
		if !yield(y, 0) {
			break
		}
		row, above = above, row
	}
	return nil
}

// unfilter undoes the prediction of each byte from those of the pixels before and above it.
func unfilter(row, above []byte, step int) error {
	const none, sub, up, average, paeth = 0, 1, 2, 3, 4
	filter := row[step-1]
	if row[step-1] = 0; filter > paeth {
		return png.FormatError("bad filter type")
	}
	for i := step; i < len(row) && filter != none; i++ {
		a, b, c := int(row[i-step]), int(above[i]), int(above[i-step])
		predicted := a
		switch filter {
		case sub:
		case up:
			predicted = b
		case average:
			predicted = (a + b) / 2
		case paeth:
			if fromA, fromB, fromC := max(b-c, c-b), max(a-c, c-a), max(a+b-2*c, 2*c-a-b); fromB < fromA && fromB <= fromC {
				predicted = b
			} else if fromC < fromA && fromC < fromB {
				predicted = c
			}
		}
		row[i] += byte(predicted)
	}
	return nil
}
