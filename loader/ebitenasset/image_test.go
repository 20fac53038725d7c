//go:build !js

package ebitenasset_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"image"
	"image/color"
	"image/color/palette"
	"image/draw"
	"image/gif"
	"image/jpeg"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/hajimehoshi/ebiten/v2"

	"github.com/satchel/satchel/internal/testing/testenv"
	"github.com/satchel/satchel/loader"
	"github.com/satchel/satchel/loader/ebitenasset"
)

func noise(width, height int) *image.NRGBA {
	img := image.NewNRGBA(image.Rect(0, 0, width, height))
	must(rand.NewChaCha8([32]byte{byte(width)}).Read(img.Pix))
	return img
}

func copyInto(dst draw.Image, src image.Image) image.Image {
	draw.Draw(dst, dst.Bounds(), src, dst.Bounds().Min, draw.Src)
	return dst
}

func TestImagesReachTheDeviceWithExactPixels(t *testing.T) {
	small := noise(67, 45)
	var asJPEG, asGIF, partGIF bytes.Buffer
	part := copyInto(image.NewPaletted(image.Rect(5, 7, 30, 20), palette.Plan9), small).(*image.Paletted)
	if err := errors.Join(jpeg.Encode(&asJPEG, small, nil), gif.Encode(&asGIF, small, nil), gif.EncodeAll(&partGIF, &gif.GIF{
		Image: []*image.Paletted{part}, Delay: []int{0}, Config: image.Config{Width: 67, Height: 45},
	})); err != nil {
		t.Fatal(err)
	}
	for name, file := range (files{
		"one pixel":                   encodePNG(noise(1, 1)),
		"translucent":                 encodePNG(small),
		"several strips in an atlas":  encodePNG(noise(500, 401)),
		"several strips on their own": encodePNG(noise(1031, 777)),
		"one column":                  encodePNG(noise(1, 3000)),
		"grey":                        encodePNG(copyInto(image.NewGray(small.Rect), small)),
		"16 bits":                     encodePNG(copyInto(image.NewNRGBA64(small.Rect), small)),
		"paletted":                    encodePNG(copyInto(image.NewPaletted(small.Rect, palette.WebSafe), small)),
		"paletted, with alpha":        encodePNG(copyInto(image.NewPaletted(small.Rect, color.Palette{color.Transparent, color.NRGBA{200, 90, 7, 99}, color.White}), small)),
		"opaque":                      encodePNG(copyInto(image.NewCMYK(small.Rect), small)),
		"JPEG":                        asJPEG.Bytes(),
		"GIF":                         asGIF.Bytes(),
		"GIF smaller than its canvas": partGIF.Bytes(),
		"lossless WebP":               fixture("lossless.webp"),
	}) {
		t.Run(name, func(t *testing.T) {
			img, err := decodeInWindow(t, file, ebitenasset.Image)
			if err != nil {
				t.Fatal(err)
			}
			config, _, _ := image.DecodeConfig(bytes.NewReader(file))
			source, _, _ := image.Decode(bytes.NewReader(file))
			want := image.NewRGBA(image.Rect(0, 0, config.Width, config.Height))
			copyInto(want, source)
			if got := readBack(t, img); got.Rect != want.Rect || !bytes.Equal(got.Pix, want.Pix) {
				t.Errorf("the texture of %v differs from the file of %v", got.Rect, want.Rect)
			}
		})
	}
}

func TestLossyWebPKeepsBlackAndWhite(t *testing.T) {
	for name, last := range map[string]color.RGBA{"lossy.webp": {40, 80, 200, 255}, "lossy-alpha.webp": {20, 40, 100, 128}} {
		img, err := decodeInWindow(t, fixture(name), ebitenasset.Image)
		if err != nil {
			t.Fatal(err)
		}
		pixels := readBack(t, img)
		for i, want := range []color.RGBA{{0, 0, 0, 255}, {255, 255, 255, 255}, {200, 40, 40, 255}, last} {
			got := pixels.RGBAAt(8+16*(i%2), 8+16*(i/2))
			near := func(a, b uint8) bool { return max(a, b)-min(a, b) <= 3 }
			if !near(got.R, want.R) || !near(got.G, want.G) || !near(got.B, want.B) || got.A != want.A {
				t.Errorf("%s: quarter %d is %v, want %v", name, i, got, want)
			}
		}
	}
}

// claiming returns a PNG whose header gives a size that its data does not have.
func claiming(width, height uint32) []byte {
	file := encodePNG(noise(1, 1))
	binary.BigEndian.PutUint32(file[16:], width)
	binary.BigEndian.PutUint32(file[20:], height)
	binary.BigEndian.PutUint32(file[29:], crc32.ChecksumIEEE(file[12:29]))
	return file
}

func TestOversizedImagesAreRefusedByTheirHeader(t *testing.T) {
	for _, size := range [][2]uint32{{16385, 1}, {1, 16385}, {8193, 8192}, {15000, 15000}} {
		_, err := decode(t, claiming(size[0], size[1]), ebitenasset.Image)
		if !errors.Is(err, ebitenasset.ErrTooLarge) || !strings.Contains(err.Error(), fmt.Sprintf("%dx%d", size[0], size[1])) {
			t.Errorf("%v: %v", size, err)
		}
	}
}

func TestTheWidestImageThatTheDeviceAllowsLoads(t *testing.T) {
	var width int
	window.once(t, func() { width = min(ebiten.MaxImageSize(), 16384) })
	want := noise(width, 2)
	img, err := decodeInWindow(t, encodePNG(want), ebitenasset.Image)
	if err != nil {
		t.Fatal(err)
	}
	if got := readBack(t, img).At(width-1, 1); got != color.RGBAModel.Convert(want.At(width-1, 1)) {
		t.Errorf("the last pixel is %v", got)
	}
	if _, err := decodeInWindow(t, encodePNG(noise(width+1, 2)), ebitenasset.Image); !errors.Is(err, ebitenasset.ErrTooLarge) {
		t.Errorf("one pixel wider: %v", err)
	}
}

func TestBrokenImagesSayWhatIsWrong(t *testing.T) {
	whole := encodePNG(noise(64, 64))
	for want, file := range (files{
		"not a PNG, JPEG, GIF or WebP": []byte("plain text"),
		"reading an image's header":    whole[:20],
		"decoding a png image":         whole[:len(whole)/2],
		"has no pixels":                []byte("GIF89a\x00\x00\x00\x00\x00\x00\x00;"),
	}) {
		if _, err := decode(t, file, ebitenasset.Image); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// startUpload loads an image, and returns after the first tick of its upload.
func startUpload(t *testing.T, l *loader.Loader, s *loader.Scope, concept string) {
	t.Helper()
	ticks := 0
	loader.Load(s, concept, ebitenasset.WatchedImage(make(chan struct{}), &ticks))
	window.play(t, func() bool {
		l.Update(0)
		return ticks > 0 || s.Err() != nil
	}, nil)
	if s.Err() != nil {
		t.Fatal(s.Err())
	}
}

func TestAnUploadKeepsToTheBudget(t *testing.T) {
	l := open(t, files{"big": encodePNG(image.NewGray(image.Rect(0, 0, 2048, 2048)))})
	s, ticks := l.NewScope(), 0
	loader.Load(s, "big", ebitenasset.WatchedImage(make(chan struct{}), &ticks))
	window.play(t, func() bool {
		l.Update(time.Millisecond)
		return s.Ready() || s.Err() != nil
	}, nil)
	// A slow machine only takes more ticks, as each byte is charged for in advance.
	if s.Err() != nil || ticks < 8 || l.Stats().DecodedBytes != 16<<20 {
		t.Errorf("%d bytes went up in %d ticks: %v", l.Stats().DecodedBytes, ticks, s.Err())
	}
}

func TestClosingAScopeFreesItsTexturesEvenMidUpload(t *testing.T) {
	l := open(t, files{"small": encodePNG(noise(8, 8)), "big": encodePNG(noise(1500, 1500))})
	s := l.NewScope()
	startUpload(t, l, s, "big")
	s.Close()

	s = l.NewScope()
	img, err := settle(t, l, loader.Load(s, "small", ebitenasset.Image))
	if err != nil || isBlank(readBack(t, img)) {
		t.Fatalf("no image to release: %v", err)
	}
	s.Close()
	window.once(t, func() { l.Update(time.Minute) })
	if !isBlank(readBack(t, img)) || l.Stats().DecodedBytes != 0 {
		t.Errorf("the texture was not freed, or %d bytes are still counted", l.Stats().DecodedBytes)
	}
}

func TestALoaderClosesAfterRunGameHasReturned(t *testing.T) {
	testenv.NeedDisplay(t)
	if out, parent := inOwnProcess(t); parent {
		if !strings.Contains(out, "closed: <nil>") {
			t.Error(out)
		}
		return
	}
	big := encodePNG(noise(1500, 1500))
	l := must(loader.Open(loader.Config{IndexURL: serve(t, files{"begun": big, "waiting": big, "done": encodePNG(noise(8, 8)), "shader": []byte(redShader)})}))
	s := l.NewScope()
	must(settle(t, l, loader.Load(s, "done", ebitenasset.Image)))
	must(settle(t, l, loader.Load(s, "shader", ebitenasset.Shader)))
	startUpload(t, l, s, "begun")
	decoded := make(chan struct{})
	loader.Load(s, "waiting", ebitenasset.WatchedImage(decoded, new(int)))
	<-decoded
	window.atEnd = func() { fmt.Println("closed:", l.Close()) }
}
