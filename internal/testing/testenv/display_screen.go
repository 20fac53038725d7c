package testenv

import (
	"encoding/binary"
	"fmt"
	"image"
	"image/color"
	"os"
	"path/filepath"
)

// Screenshot returns what the display shows.
func (d *Display) Screenshot() (*image.RGBA, error) {
	// Xvfb keeps its screen in a file of the X Window Dump format.
	dump, err := os.ReadFile(filepath.Join(d.dir, "Xvfb_screen0"))
	if err != nil {
		return nil, err
	}
	if len(dump) < 100 {
		return nil, fmt.Errorf("a screen dump of %d bytes has no header", len(dump))
	}
	field := func(n int) int { return int(binary.BigEndian.Uint32(dump[4*n:])) }
	headerSize, width, height, bigEndian, stride, colours := field(0), field(4), field(5), field(7), field(12), field(19)
	start := headerSize + 12*colours
	if bigEndian != 0 || stride < 4*width || len(dump) < start+height*stride {
		return nil, fmt.Errorf("the screen dump is not %dx%d little-endian pixels of 32 bits", width, height)
	}
	img := image.NewRGBA(image.Rect(0, 0, width, height))
	for y := range height {
		for x := range width {
			p := dump[start+y*stride+4*x:]
			img.SetRGBA(x, y, color.RGBA{p[2], p[1], p[0], 0xff})
		}
	}
	return img, nil
}
