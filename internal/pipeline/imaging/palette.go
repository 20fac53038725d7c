package imaging

import (
	"image"
	"image/color"
)

// inColoursOf returns img with a palette of the colours that model uses. It returns img
// itself if those are too many for one, or have 16 bits.
func inColoursOf(model, img image.Image) image.Image {
	palette := coloursOf(model)
	if palette == nil {
		return img
	}
	out := image.NewPaletted(img.Bounds(), palette)
	nearest := map[color.NRGBA]uint8{} // searching the palette is slow
	for y := range img.Bounds().Dy() {
		for x := range img.Bounds().Dx() {
			c := straight(img.At(x, y))
			i, ok := nearest[c]
			if !ok {
				i = closest(palette, c)
				nearest[c] = i
			}
			out.SetColorIndex(x, y, i)
		}
	}
	return out
}

// closest is [color.Palette.Index], but tells transparent colours apart.
func closest(palette color.Palette, c color.NRGBA) (index uint8) {
	least := int64(-1)
	for i, entry := range palette {
		p := straight(entry)
		// As in Smooth, a colour counts by its alpha, and a little even with none.
		square := func(a, b uint8) int64 {
			d := int64(a)*(int64(p.A)+1) - int64(b)*(int64(c.A)+1)
			return d * d
		}
		alpha := (int64(p.A) - int64(c.A)) << 8
		if distance := square(p.R, c.R) + square(p.G, c.G) + square(p.B, c.B) + alpha*alpha; least < 0 || distance < least {
			index, least = uint8(i), distance
		}
	}
	return index
}

// coloursOf returns the colours that an image uses, or nil if no palette can hold them.
func coloursOf(img image.Image) (palette color.Palette) {
	if size := rasterOf(img).size; size == 2 || size == 8 {
		return nil
	}
	seen := map[color.NRGBA]bool{}
	for y := range img.Bounds().Dy() {
		for x := range img.Bounds().Dx() {
			c := straight(img.At(x, y))
			if seen[c] {
				continue
			}
			if len(palette) == 256 {
				return nil
			}
			seen[c], palette = true, append(palette, c)
		}
	}
	return palette
}
