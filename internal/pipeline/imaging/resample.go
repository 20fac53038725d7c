package imaging

import (
	"image"
	"image/color"
	"math"
	"runtime"
)

// A Filter says how the pixels of a smaller image are worked out.
type Filter int

const (
	// Smooth blends colours, each in proportion to its alpha. So a transparent pixel does not
	// tint its neighbours, and keeps its colour where all around it are transparent too.
	Smooth Filter = iota
	// Nearest copies pixels exactly.
	Nearest
	// Channels blends each channel by itself, for an image whose alpha is not opacity.
	Channels
)

// A raster is an image whose pixels can be copied as bytes.
type raster struct {
	image.Image
	pix          []byte
	stride, size int // the bytes of a row, and of a pixel
}

// rasterOf gives access to the bytes of any image that package png decodes. For a JPEG in
// colour, pix is nil.
func rasterOf(img image.Image) raster {
	switch m := img.(type) {
	case *image.Paletted:
		return raster{m, m.Pix, m.Stride, 1}
	case *image.Gray:
		return raster{m, m.Pix, m.Stride, 1}
	case *image.Gray16:
		return raster{m, m.Pix, m.Stride, 2}
	case *image.RGBA: // opaque, as is an RGBA64, so it is laid out as an NRGBA
		return raster{m, m.Pix, m.Stride, 4}
	case *image.NRGBA:
		return raster{m, m.Pix, m.Stride, 4}
	case *image.RGBA64:
		return raster{m, m.Pix, m.Stride, 8}
	case *image.NRGBA64:
		return raster{m, m.Pix, m.Stride, 8}
	}
	return raster{Image: img}
}

// canvasFor returns an empty image without a palette, with the channels and the depth of src.
func canvasFor(src image.Image, size image.Point) raster {
	if size.X*size.Y > MaxPixels/32 {
		runtime.GC() // so that it takes the place of the attempt or the tier before
	}
	bounds := image.Rectangle{Max: size}
	switch src.(type) {
	case *image.Gray:
		return rasterOf(image.NewGray(bounds))
	case *image.Gray16:
		return rasterOf(image.NewGray16(bounds))
	case *image.RGBA64, *image.NRGBA64:
		return rasterOf(image.NewNRGBA64(bounds))
	}
	return rasterOf(image.NewNRGBA(bounds))
}

// pick copies the pixel at the centre of each area. An index into a palette stays that index.
func pick(src *source, size image.Point) image.Image {
	var dst raster
	if p, ok := src.Image.(*image.Paletted); ok {
		dst = rasterOf(image.NewPaletted(image.Rectangle{Max: size}, p.Palette))
	} else {
		dst = canvasFor(src.Image, size)
	}
	centre := func(i, from, to int) int { return int((2*int64(i) + 1) * int64(from) / (2 * int64(to))) }
	y := 0
	for number, sy := range src.rows() {
		if number != centre(y, src.bounds.Y, size.Y) {
			continue
		}
		for x := range size.X {
			if sx := centre(x, src.bounds.X, size.X); src.pix == nil {
				dst.write(x, y, src.read(sx, sy))
			} else {
				copy(dst.pix[y*dst.stride+x*dst.size:][:dst.size], src.pix[sy*src.stride+sx*src.size:])
			}
		}
		y++
	}
	return dst.Image
}

// A pixel has red, green, blue and alpha from 0 to 65535. They are not premultiplied.
type pixel [4]float32

const opaque = 0xffff

func (r *raster) read(x, y int) pixel {
	if r.pix == nil {
		red, green, blue, _ := r.Image.(image.RGBA64Image).RGBA64At(x, y).RGBA()
		return pixel{float32(red), float32(green), float32(blue), opaque}
	}
	p := r.pix[y*r.stride+x*r.size:][:r.size]
	wide := func(i int) float32 { return float32(uint16(p[i])<<8 | uint16(p[i+1])) }
	switch r.size {
	case 2:
		return pixel{wide(0), wide(0), wide(0), opaque}
	case 4:
		return widen(color.NRGBA{p[0], p[1], p[2], p[3]})
	case 8:
		return pixel{wide(0), wide(2), wide(4), wide(6)}
	}
	if m, ok := r.Image.(*image.Paletted); ok {
		return widen(straight(m.Palette[p[0]]))
	}
	return widen(color.NRGBA{p[0], p[0], p[0], 0xff})
}

func widen(c color.NRGBA) pixel {
	return pixel{float32(c.R) * 0x101, float32(c.G) * 0x101, float32(c.B) * 0x101, float32(c.A) * 0x101}
}

// straight is exact for the colours of a PNG of 8 bits, which are opaque or else NRGBA.
func straight(c color.Color) color.NRGBA {
	switch c := c.(type) { // the model would allocate
	case color.NRGBA:
		return c
	case color.RGBA:
		return color.NRGBA(c)
	}
	return color.NRGBAModel.Convert(c).(color.NRGBA)
}

// write sets a pixel of what canvasFor returned.
func (r *raster) write(x, y int, c pixel) {
	p := r.pix[y*r.stride+x*r.size:][:r.size]
	if r.size == 1 || r.size == 4 {
		for i := range p {
			p[i] = uint8(min(c[i]/0x101+0.5, 0xff))
		}
		return
	}
	for i := range r.size / 2 {
		value := uint16(min(c[i]+0.5, 0xffff))
		p[2*i], p[2*i+1] = uint8(value>>8), uint8(value)
	}
}

// A span is the pixels of the source, along one axis, that go into one of the result.
type span struct {
	first   int
	weights []float32 // they add up to 1
}

// spansFor uses a triangle. A kernel with a negative lobe would leave halos around sprites.
func spansFor(from, to int) []span {
	spans, radius := make([]span, to), float64(from)/float64(to)
	for i := range spans {
		centre := float64((float64(i)+0.5)*radius) - 0.5
		s, total := &spans[i], float32(0)
		s.first = max(0, int(math.Floor(centre-radius))+1)
		for at := s.first; at < from && float64(at) < centre+radius; at++ {
			weight := float32(1 - math.Abs(float64(at)-centre)/radius)
			s.weights, total = append(s.weights, weight), total+weight
		}
		for j := range s.weights {
			s.weights[j] /= total
		}
	}
	return spans
}

// A sum is of weighted pixels: their colours times their shares, their alphas, and their shares.
type sum struct{ r, g, b, alpha, share float32 }

// add rounds each product by itself. Otherwise some processors would fuse it with the
// addition, and machines would build different files.
func (s *sum) add(other sum, weight float32) {
	s.r += float32(other.r * weight)
	s.g += float32(other.g * weight)
	s.b += float32(other.b * weight)
	s.alpha += float32(other.alpha * weight)
	s.share += float32(other.share * weight)
}

// faint is the share of a transparent pixel. Beside the least alpha of 8 bits it counts for nothing.
const faint = 1.0 / 64

// blend needs memory for a few rows, besides the result.
func blend(src *source, size image.Point, filter Filter) image.Image {
	dst, columns, rows := canvasFor(src.Image, size), spansFor(src.bounds.X, size.X), spansFor(src.bounds.Y, size.Y)
	wide, narrow := make([]sum, src.bounds.X), make([]sum, size.X)
	// A row of the source goes into two of the result, or by a rounding error into a third.
	sums := [...][]sum{make([]sum, size.X), make([]sum, size.X), make([]sum, size.X)}
	unfinished := 0
	for number, sy := range src.rows() {
		for x := range wide {
			c, share := src.read(x, sy), float32(1)
			if filter == Smooth {
				share = max(c[3], faint)
			}
			wide[x] = sum{c[0] * share, c[1] * share, c[2] * share, c[3], share}
		}
		clear(narrow)
		for x, column := range columns {
			for i, weight := range column.weights {
				narrow[x].add(wide[column.first+i], weight)
			}
		}
		for y := unfinished; y < size.Y && rows[y].first <= number; y++ {
			row, weights := sums[y%len(sums)], rows[y].weights[number-rows[y].first:]
			for x := range row {
				row[x].add(narrow[x], weights[0])
			}
			if len(weights) == 1 {
				for x, s := range row {
					dst.write(x, y, pixel{s.r / s.share, s.g / s.share, s.b / s.share, s.alpha})
				}
				clear(row)
				unfinished++
			}
		}
	}
	return dst.Image
}
