package ebitenasset

import (
	"image"
	"image/draw"

	"github.com/satchel/satchel/internal/format/media"
	"github.com/satchel/satchel/loader"
)

// bandPixels is how much to convert between two yields: well under a millisecond.
const bandPixels = 32 << 10

// imageRecipe must change whenever the same file comes to give other pixels.
const imageRecipe = "ebitenasset.Image 1"

// decodeInGo is decodePixels with the decoders of package image, or from an earlier launch.
func decodeInGo(src *loader.Source, h media.Image) (*image.RGBA, error) {
	pix, err := src.DecodeOnce(imageRecipe, func() ([]byte, error) {
		img, err := decodeAndConvert(src, h)
		if err != nil {
			return nil, err
		}
		return rowsOf(img, 0, h.Size.Y), nil
	})
	if err != nil {
		return nil, err
	}
	return &image.RGBA{Pix: pix, Stride: 4 * h.Size.X, Rect: image.Rectangle{Max: h.Size}}, nil
}

func decodeAndConvert(src *loader.Source, h media.Image) (*image.RGBA, error) {
	img, err := media.DecodeImage(src, src.Size(), h.Size)
	if err != nil {
		return nil, err
	}
	// A GIF's first frame may cover only a part of the canvas.
	canvas, area := image.Rectangle{Max: h.Size}, img.Bounds()
	if rgba, ok := img.(*image.RGBA); ok && area == canvas && rgba.Stride == 4*h.Size.X {
		return rgba, nil
	}
	out, convert := converter(img, canvas, h.Format)
	rows := max(1, bandPixels/h.Size.X)
	for y := area.Min.Y; y < area.Max.Y; y += rows {
		if err := src.Yield(); err != nil {
			return nil, err
		}
		convert(image.Rect(area.Min.X, y, area.Max.X, min(y+rows, area.Max.Y)))
	}
	return out, nil
}

// converter returns the packed form of img, and a function that fills in a band of it.
func converter(img image.Image, canvas image.Rectangle, format string) (*image.RGBA, func(band image.Rectangle)) {
	if n, ok := img.(*image.NRGBA); ok && n.Rect == canvas && n.Stride == 4*canvas.Dx() {
		// The usual PNG, converted in place to spare a second copy.
		out := &image.RGBA{Pix: n.Pix, Stride: n.Stride, Rect: canvas}
		return out, func(band image.Rectangle) { premultiply(rowsOf(out, band.Min.Y, band.Max.Y)) }
	}
	out := image.NewRGBA(canvas)
	if p, ok := img.(*image.Paletted); ok {
		return out, paletteConverter(out, p)
	}
	if format == "webp" {
		switch img := img.(type) {
		case *image.YCbCr:
			return out, func(band image.Rectangle) { convertWebP(out, band, &image.NYCbCrA{YCbCr: *img}) }
		case *image.NYCbCrA:
			return out, func(band image.Rectangle) { convertWebP(out, band, img) }
		}
	}
	return out, func(band image.Rectangle) { draw.Draw(out, band, img, band.Min, draw.Src) }
}

// paletteConverter is for most pixel art. Package draw would convert a colour for each pixel.
func paletteConverter(out *image.RGBA, img *image.Paletted) func(band image.Rectangle) {
	var colors [256][4]byte
	for i, c := range img.Palette[:min(len(img.Palette), len(colors))] {
		r, g, b, a := c.RGBA()
		colors[i] = [4]byte{uint8(r >> 8), uint8(g >> 8), uint8(b >> 8), uint8(a >> 8)}
	}
	return func(band image.Rectangle) {
		for y := band.Min.Y; y < band.Max.Y; y++ {
			row := out.Pix[out.PixOffset(band.Min.X, y):]
			for x, index := range img.Pix[img.PixOffset(band.Min.X, y):][:band.Dx()] {
				*(*[4]byte)(row[4*x:]) = colors[index]
			}
		}
	}
}

func rowsOf(img *image.RGBA, from, to int) []byte { return img.Pix[from*img.Stride : to*img.Stride] }

// premultiply rounds as package image/color does, and so as Ebitengine does.
func premultiply(pix []byte) {
	for ; len(pix) >= 4; pix = pix[4:] {
		if a := uint32(pix[3]); a != 0xff {
			a *= 0x101
			pix[0] = uint8(uint32(pix[0]) * a / 0xff >> 8)
			pix[1] = uint8(uint32(pix[1]) * a / 0xff >> 8)
			pix[2] = uint8(uint32(pix[2]) * a / 0xff >> 8)
		}
	}
}

// convertWebP converts a band of a lossy WebP, whose luma runs from 16 to 235 (BT.601).
// Package image assumes JPEG's 0 to 255, which would turn black and white grey.
func convertWebP(out *image.RGBA, band image.Rectangle, img *image.NYCbCrA) {
	channel := func(fixed int32) uint8 { return uint8(min(max((fixed+1<<15)>>16, 0), 0xff)) }
	for y := band.Min.Y; y < band.Max.Y; y++ {
		row := rowsOf(out, y, y+1)
		for x := band.Min.X; x < band.Max.X; x++ {
			c := img.YCbCrAt(x, y)
			luma, cb, cr := 76309*(int32(c.Y)-16), int32(c.Cb)-128, int32(c.Cr)-128
			p := row[4*x : 4*x+4]
			p[0], p[1], p[2], p[3] = channel(luma+104597*cr), channel(luma-25675*cb-53279*cr), channel(luma+132201*cb), 0xff
			if img.A != nil {
				p[3] = img.A[img.AOffset(x, y)]
			}
		}
		premultiply(row)
	}
}
