package imaging

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"image"
	"image/color"
	"image/jpeg"
	"image/png"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/satchel/satchel/internal/testing/sample"
)

// halve scales a file that has been padded, so that any result is smaller.
func halve(t *testing.T, data []byte, filter Filter) []byte {
	t.Helper()
	tiers, err := Scale(append(slices.Clip(data), sample.Noise(1, 2000)...), []float64{0.5}, filter)
	sample.Must(t, err)
	return tiers[0]
}

func scaled(t *testing.T, src image.Image, filter Filter) image.Image {
	t.Helper()
	var in bytes.Buffer
	sample.Must(t, png.Encode(&in, src))
	img, err := png.Decode(bytes.NewReader(halve(t, in.Bytes(), filter)))
	sample.Must(t, err)
	return img
}

func TestTransparentPixelsDoNotTintTheirNeighbours(t *testing.T) {
	for _, alpha := range []uint8{255, 6} {
		src := image.NewNRGBA(image.Rect(0, 0, 8, 8))
		for i := range 64 {
			src.SetNRGBA(i%8, i/8, [2]color.NRGBA{{200, 100, 0, alpha}, {0, 0, 255, 0}}[i%2])
		}
		got := color.NRGBAModel.Convert(scaled(t, src, Smooth).At(1, 1))
		near := func(a, b uint8) bool { return max(a, b)-min(a, b) <= 1 }
		if c := got.(color.NRGBA); !near(c.R, 200) || !near(c.G, 100) || c.B != 0 || !near(c.A, alpha/2) {
			t.Errorf("alpha %d: got %v, want orange at half that alpha", alpha, c)
		}
	}
}

func TestNearestKeepsPixelArtExact(t *testing.T) {
	art, err := png.Decode(bytes.NewReader([]byte(sample.PNG(4, 4))))
	sample.Must(t, err)
	doubled := image.NewNRGBA(image.Rect(0, 0, 8, 8))
	for i := range 64 {
		doubled.Set(i%8, i/8, art.At(i%8/2, i/8/2))
	}
	if got := scaled(t, doubled, Nearest); !bytes.Equal(got.(*image.NRGBA).Pix, art.(*image.NRGBA).Pix) {
		t.Error("halving doubled art did not give it back")
	}
}

func photo(t *testing.T) []byte {
	var out bytes.Buffer
	sample.Must(t, jpeg.Encode(&out, image.NewGray(image.Rect(0, 0, 30, 1)), nil))
	return out.Bytes()
}

func TestAJPEGStaysOneAndNoSideVanishes(t *testing.T) {
	out, err := Scale(photo(t), []float64{0.25}, Smooth)
	sample.Must(t, err)
	if c, err := jpeg.DecodeConfig(bytes.NewReader(out[0])); err != nil || c.Width != 8 || c.Height != 1 {
		t.Errorf("got %dx%d, %v", c.Width, c.Height, err)
	}
}

func TestALowerTierIsNeverTheLargerDownload(t *testing.T) {
	dice, bounds := rand.New(rand.NewPCG(1, 1)), image.Rect(0, 0, 96, 96)
	colours := color.Palette{color.NRGBA{}, color.NRGBA{200, 0, 0, 255}, color.NRGBA{0, 90, 200, 255}, color.NRGBA{250, 250, 0, 128}}
	paletted, flat, grey := image.NewPaletted(bounds, colours), image.NewNRGBA(bounds), image.NewGray(bounds)
	for i := range paletted.Pix {
		paletted.Pix[i] = uint8(dice.IntN(4))
		flat.Set(i%96, i/96, colours[paletted.Pix[i]])
		grey.Pix[i] = paletted.Pix[i] * 80
	}
	for name, write := range map[string]encoding{
		"palette":      func(w io.Writer) error { return png.Encode(w, paletted) },
		"few colours":  func(w io.Writer) error { return png.Encode(w, flat) },
		"grey":         func(w io.Writer) error { return png.Encode(w, grey) },
		"uncompressed": func(w io.Writer) error { return (&png.Encoder{CompressionLevel: png.NoCompression}).Encode(w, flat) },
		"coarse JPEG":  func(w io.Writer) error { return jpeg.Encode(w, flat, &jpeg.Options{Quality: 30}) },
	} {
		var source bytes.Buffer
		sample.Must(t, write(&source))
		for _, filter := range []Filter{Smooth, Nearest, Channels} {
			higher, factors := source.Bytes(), []float64{1, 0.75, 0.5, 0.25}
			tiers, err := Scale(source.Bytes(), factors, filter)
			sample.Must(t, err)
			for i, factor := range factors {
				out := tiers[i]
				c, _, err := image.DecodeConfig(bytes.NewReader(out))
				if err != nil || c.Width != int(96*factor) || len(out) > len(higher) || downloadSize(out) > downloadSize(higher) {
					t.Errorf("%s at %v: %d pixels wide and %d bytes, after %d: %v", name, factor, c.Width, len(out), len(higher), err)
				}
				higher = out
			}
		}
	}
}

func TestAHugeImageIsRefusedByItsHeader(t *testing.T) {
	data := []byte(sample.PNG(1, 1))
	binary.BigEndian.PutUint32(data[16:], 30000)
	binary.BigEndian.PutUint32(data[20:], 30000)
	binary.BigEndian.PutUint32(data[29:], crc32.ChecksumIEEE(data[12:29]))
	_, err := Scale(data, []float64{0.5}, Smooth)
	sample.WantError(t, err, "30000x30000", "limit")
}

func TestEveryCutOfAnImageIsFound(t *testing.T) {
	for _, whole := range [][]byte{[]byte(sample.PNG(3, 3)), photo(t)} {
		sample.Must(t, Check(whole))
		for n := range len(whole) {
			if Check(whole[:n]) == nil {
				t.Fatalf("%d of %d bytes passed", n, len(whole))
			}
		}
	}
	flipped := []byte(sample.PNG(3, 3))
	flipped[45] ^= 1
	sample.WantError(t, Check(flipped), "checksum")
}

func TestAJPEGThatCannotBeScaledGetsTheDecodersAdvice(t *testing.T) {
	file := photo(t)
	file[bytes.Index(file, []byte("\xff\xc0"))+11] = 0x31 // the first channel's sampling
	_, err := Scale(file, []float64{0.5}, Nearest)
	sample.WantError(t, err, "4:2:0 or 4:4:4")
}
