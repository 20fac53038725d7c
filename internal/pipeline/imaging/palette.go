package imaging

import (
	"image"
	"image/color"
)

// inColoursOf returns img with a palette of the colours that model uses, or img itself if
// those are too many for one.
func inColoursOf(model, img image.Image) image.Image {
	palette := coloursOf(model)
	if palette == nil {
		return img
	}
	out := image.NewPaletted(img.Bounds(), palette)
	nearest := map[color.Color]uint8{} // searching the palette is slow
	for y := range img.Bounds().Dy() {
		for x := range img.Bounds().Dx() {
			c := img.At(x, y)
			i, ok := nearest[c]
			if !ok {
				i = uint8(palette.Index(c))
				nearest[c] = i
			}
			out.SetColorIndex(x, y, i)
		}
	}
	return out
}

// coloursOf returns the colours that an image uses, or nil if they are more than 256.
func coloursOf(img image.Image) (palette color.Palette) {
	seen := map[color.Color]bool{}
	for y := range img.Bounds().Dy() {
		for x := range img.Bounds().Dx() {
			c := img.At(x, y)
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
