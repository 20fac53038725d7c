package imaging

import (
	"bytes"
	"compress/zlib"
	"hash/crc32"
	"image"
	"image/color"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"golang.org/x/image/draw"

	"github.com/satchel/satchel/internal/testing/sample"
)

func TestNearestCopiesThePixelsOfEveryKindOfPNG(t *testing.T) {
	bounds := image.Rect(0, 0, 32, 32)
	twins := color.Palette{color.NRGBA{1, 2, 3, 0}, color.NRGBA{9, 9, 9, 0}, color.NRGBA{5, 5, 5, 255}, color.NRGBA{5, 5, 5, 255}}
	for _, src := range []image.Image{image.NewGray(bounds), image.NewGray16(bounds), image.NewNRGBA(bounds), image.NewNRGBA64(bounds), image.NewPaletted(bounds, twins)} {
		from := rasterOf(src)
		copy(from.pix, sample.Noise(1, len(from.pix)))
		if p, ok := src.(*image.Paletted); ok {
			for i := range p.Pix {
				p.Pix[i] %= 4
			}
		}
		got := rasterOf(scaled(t, src, Nearest))
		if reflect.TypeOf(got.Image) != reflect.TypeOf(src) {
			t.Fatalf("a %T became a %T", src, got.Image)
		}
		for i := range 16 * 16 {
			x, y := i%16, i/16
			if !bytes.HasPrefix(from.pix[(2*y+1)*from.stride+(2*x+1)*from.size:], got.pix[i*got.size:][:got.size]) {
				t.Fatalf("%T: pixel %d,%d is %v", src, x, y, got.At(x, y))
			}
		}
	}
}

func TestBlendingKeepsAFlatColourWhateverItsAlphaAndDepth(t *testing.T) {
	bounds := image.Rect(0, 0, 9, 7)
	for want, src := range map[color.Color]draw.Image{
		color.NRGBA{200, 100, 50, 0}:           image.NewNRGBA(bounds),
		color.NRGBA{201, 101, 51, 1}:           image.NewNRGBA(bounds),
		color.NRGBA64{51234, 1001, 7, 0}:       image.NewNRGBA64(bounds),
		color.RGBA64{51234, 1001, 7, 0xffff}:   image.NewRGBA64(bounds),
		color.Gray16{30001}:                    image.NewGray16(bounds),
		color.NRGBA{R: 10, G: 20, B: 30, A: 0}: image.NewPaletted(bounds, color.Palette{color.NRGBA{10, 20, 30, 0}}),
	} {
		for i := range 9 * 7 {
			src.Set(i%9, i/9, want)
		}
		for _, filter := range []Filter{Smooth, Channels} {
			if got := scaled(t, src, filter).At(2, 1); got != want {
				t.Errorf("%v became %v", want, got)
			}
		}
	}
}

func TestChannelsAreBlendedWithoutRegardToAlpha(t *testing.T) {
	src := image.NewNRGBA(image.Rect(0, 0, 8, 8))
	for i := range 64 {
		src.SetNRGBA(i%8, i/8, [2]color.NRGBA{{200, 0, 0, 0}, {0, 0, 100, 200}}[i%2])
	}
	if got := scaled(t, src, Channels).At(1, 1); got != (color.NRGBA{100, 0, 50, 100}) {
		t.Errorf("got %v", got)
	}
}

func TestAPaletteKeepsTransparentColoursApart(t *testing.T) {
	src := image.NewNRGBA(image.Rect(0, 0, 2, 1))
	copy(src.Pix, []byte{200, 100, 50, 0, 1, 2, 3, 0})
	if got := inColoursOf(src, src).At(1, 0); got != (color.NRGBA{1, 2, 3, 0}) {
		t.Errorf("got %v", got)
	}
}

func TestBlendingAgreesWithPackageDrawOnAnOpaqueImage(t *testing.T) {
	src := image.NewGray16(image.Rect(0, 0, 53, 41))
	copy(src.Pix, sample.Noise(1, len(src.Pix)))
	for height := 1; height <= 41; height++ {
		want := image.NewGray16(image.Rect(0, 0, 17, height))
		draw.BiLinear.Scale(want, want.Rect, src, src.Rect, draw.Src, nil)
		got := blend(sourceOf(src), want.Rect.Max, Smooth).(*image.Gray16)
		for i := range 17 * height {
			if a, b := got.Gray16At(i%17, i/17).Y, want.Gray16At(i%17, i/17).Y; max(a, b)-min(a, b) > 1 {
				t.Fatalf("at a height of %d, pixel %d is %d, want %d", height, i, a, b)
			}
		}
	}
}

func TestADeepPNGReadsRowByRowAsPackagePNGReadsIt(t *testing.T) {
	const width, height = 37, 25
	for colourType, pixelSize := range map[byte]int{2: 6, 4: 4, 6: 8} {
		var rows bytes.Buffer
		w := zlib.NewWriter(&rows)
		for y := range height {
			row := []byte(sample.Noise(y, 1+width*pixelSize))
			for i := range row {
				row[i] >>= 6 * (y / 15) // small values make ties in Paeth's predictor
			}
			row[0] = byte(y % 5)
			_, err := w.Write(row)
			sample.Must(t, err)
		}
		sample.Must(t, w.Close())
		header := pngSignature + chunk("IHDR", string([]byte{0, 0, 0, width, 0, 0, 0, height, 16, colourType, 0, 0, 0}))
		data := []byte(header + chunk("IDAT", rows.String()[:99]) + chunk("IDAT", rows.String()[99:]) + chunk("IEND", ""))
		whole, _, err := image.Decode(bytes.NewReader(data))
		sample.Must(t, err)
		src, err := openSource(data, "png", whole.Bounds().Max)
		sample.Must(t, err)
		if got := rasterOf(pick(src, src.bounds)); src.deep == nil || src.err != nil || !bytes.Equal(got.pix, rasterOf(whole).pix) {
			t.Errorf("colour type %d reads otherwise: %v", colourType, src.err)
		}
		_, err = Scale([]byte(header+chunk("IDAT", rows.String()[:99])+chunk("IEND", "")), []float64{0.5}, Smooth)
		sample.WantError(t, err, "the image is broken")
	}
}

func chunk(kind, body string) string {
	framed := append(be.AppendUint32(nil, uint32(len(body))), kind+body...)
	return string(be.AppendUint32(framed, crc32.ChecksumIEEE(framed[4:])))
}

func segment(marker byte, body string) string {
	return string(be.AppendUint16([]byte{0xff, marker}, uint16(len(body)+2))) + body
}

func TestATierKeepsTheRotationAndTheColourSpaceOfItsSource(t *testing.T) {
	const (
		turned = "\x12\x01\x03\x00\x01\x00\x00\x00\x06\x00\x00\x00"
		exif   = "II*\x00\x08\x00\x00\x00\x02\x00" + "\x0f\x01\x02\x00\x04\x00\x00\x00Acme" + turned + "\x00\x00\x00\x00"
		kept   = "II*\x00\x08\x00\x00\x00\x01\x00" + turned + "\x00\x00\x00\x00"
	)
	profile := segment(0xe2, "ICC_PROFILE\x00\x01\x01"+strings.Repeat(" ", 16)+"GRAY")
	space := chunk("gAMA", "\x00\x01\x86\xa0") + chunk("iCCP", "p\x00\x00z")
	for want, source := range map[string][]byte{
		segment(0xe1, "Exif\x00\x00"+kept) + profile: slices.Insert(photo(t), 2, []byte(segment(0xe1, "Exif\x00\x00"+exif)+profile)...),
		space + chunk("eXIf", kept):                  slices.Insert([]byte(sample.PNG(30, 2)), 33, []byte(space+chunk("eXIf", exif))...),
	} {
		tier := halve(t, source, Smooth)
		img, _, err := image.Decode(bytes.NewReader(tier))
		if err != nil || img.Bounds().Dx() != 15 || !bytes.Contains(tier, []byte(want)) {
			t.Errorf("got %.120q, %v; want it to hold %q", tier, err, want)
		}
	}
}

func TestAnAnimatedPNGKeepsItsFrames(t *testing.T) {
	source := slices.Insert([]byte(sample.PNG(8, 8)), 33, []byte(chunk("acTL", "\x00\x00\x00\x01\x00\x00\x00\x00"))...)
	if !bytes.HasPrefix(halve(t, source, Smooth), source) {
		t.Error("it was scaled")
	}
}

func TestBlendingNeedsLittleMemoryBesidesItsResult(t *testing.T) {
	src := image.NewNRGBA64(image.Rect(0, 0, 1024, 1024))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	result := rasterOf(blend(sourceOf(src), image.Pt(512, 512), Smooth))
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; used > uint64(len(result.pix))*12/10 {
		t.Errorf("it allocated %d bytes for a result of %d", used, len(result.pix))
	}
}

func FuzzMetadata(f *testing.F) {
	f.Add([]byte(segment(0xe1, "Exif\x00\x00MM\x00*\x00\x00\x00\x08\x00\x01")))
	f.Add([]byte(chunk("eXIf", "II*\x00\xff\xff\xff\xff")))
	valid := []byte(sample.PNG(1, 1))
	f.Fuzz(func(t *testing.T, data []byte) {
		if tier := withJPEGMetadata([]byte("\xff\xd8end"), append([]byte("\xff\xd8"), data...)); !bytes.HasSuffix(tier, []byte("end")) {
			t.Errorf("the JPEG became %q", tier)
		}
		if tier := withPNGMetadata(slices.Clone(valid), slices.Concat(valid[:33], data)); !bytes.HasSuffix(tier, valid[33:]) {
			t.Errorf("the PNG became %q", tier)
		}
	})
}
