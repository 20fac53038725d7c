package webtest

import (
	"bytes"
	"encoding/binary"
	"errors"
	"flag"
	"hash/crc32"
	"image"
	"image/color"
	"image/draw"
	"image/gif"
	"image/jpeg"
	"image/png"
	"slices"
	"sync"
	"syscall/js"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/base/jsbridge"
	"github.com/satchel/satchel/internal/base/pace"
	"github.com/satchel/satchel/internal/client/webimage"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/transport"
)

// Each slice takes at least a millisecond, so a busy machine only lowers the count.
func TestYieldBoundsATaskHoweverManyGoroutinesShareIt(t *testing.T) {
	const workers, rounds = 32, 8
	slicesInTask := map[int]int{}
	var wg sync.WaitGroup
	for range workers {
		wg.Go(func() {
			for range rounds {
				pace.Yield()
				slicesInTask[js.Global().Call("taskNumber").Int()]++
				for start := time.Now(); time.Since(start) < time.Millisecond; {
					continue
				}
			}
		})
	}
	wg.Wait()
	for task, n := range slicesInTask {
		if n > 6 {
			t.Errorf("task %d ran %d slices", task, n)
		}
	}
}

// spyOn has a global function of the page call before first, until the test ends.
func spyOn(t *testing.T, name string, before func()) {
	original := js.Global().Get(name)
	spy := js.FuncOf(func(_ js.Value, args []js.Value) any {
		before()
		return original.Invoke(args[0], args[1])
	})
	js.Global().Set(name, spy)
	t.Cleanup(func() {
		js.Global().Set(name, original)
		spy.Release()
	})
}

func TestDownloadsThatStartTogetherDoNotShareOneTask(t *testing.T) {
	const downloads = 32
	page := js.Global().Get("location").Get("href").String()
	client, err := transport.New(transport.Config{Origin: page})
	sample.Must(t, err)
	defer client.Close()
	started := 0
	spyOn(t, "fetch", func() {
		started++
		for start := time.Now(); time.Since(start) < time.Millisecond; {
			continue
		}
	})
	var wg sync.WaitGroup
	for range downloads {
		wg.Go(func() {
			if stream, err := client.Open(t.Context(), transport.Request{URL: page}); err != nil {
				t.Error(err)
			} else {
				stream.Close()
			}
		})
	}
	// This is answered once every goroutine is blocked, and before any other task.
	_, _ = jsbridge.AwaitCall(js.Global().Get("Promise"), "resolve", 0)
	inFirstTask := started
	if wg.Wait(); inFirstTask > 6 || started != downloads {
		t.Errorf("%d of %d requests started in one task", inFirstTask, started)
	}
}

var noWorker = flag.Bool("no-worker", false, "the page may not start a worker")

type file struct{ *bytes.Reader }

func (file) Yield() error { return nil }

func pngChunk(kind string, data []byte) []byte {
	body := append([]byte(kind), data...)
	return binary.BigEndian.AppendUint32(append(binary.BigEndian.AppendUint32(nil, uint32(len(data))), body...), crc32.ChecksumIEEE(body))
}

// withHiddenDefaultImage makes an APNG of a PNG with alpha. Its only frame is another picture.
func withHiddenDefaultImage(t *testing.T, still []byte, picture *image.RGBA) []byte {
	const afterIHDR, sizeOfIEND = 33, 12
	other := image.NewNRGBA(picture.Rect)
	draw.Draw(other, other.Rect, picture, image.Point{}, draw.Src)
	other.Pix[3] = 0 // so that it has the same colour type
	var encoded bytes.Buffer
	sample.Must(t, png.Encode(&encoded, other))
	number := func(n int) []byte { return binary.BigEndian.AppendUint32(nil, uint32(n)) }
	pixels := number(1)
	for rest := encoded.Bytes()[afterIHDR:]; string(rest[4:8]) == "IDAT"; {
		size := binary.BigEndian.Uint32(rest)
		pixels, rest = append(pixels, rest[8:8+size]...), rest[12+size:]
	}
	control := slices.Concat(number(0), number(other.Rect.Dx()), number(other.Rect.Dy()), make([]byte, 14))
	end := len(still) - sizeOfIEND
	return slices.Concat(still[:afterIHDR], pngChunk("acTL", append(number(1), number(0)...)), still[afterIHDR:end],
		pngChunk("fcTL", control), pngChunk("fdAT", pixels), still[end:])
}

func TestTheBrowserDecodesImagesAsGoDoes(t *testing.T) {
	// Every alpha with every value, over more than one strip.
	picture, smooth := image.NewNRGBA(image.Rect(0, 0, 256, 601)), image.NewRGBA(image.Rect(0, 0, 256, 601))
	for y := range 601 {
		for x := range 256 {
			picture.SetNRGBA(x, y, color.NRGBA{uint8(x), uint8(255 - x), uint8(y / 3), uint8(y)})
			smooth.SetRGBA(x, y, color.RGBA{uint8(x), 100, uint8(y / 3), 255})
		}
	}
	var pngFile, jpegFile, gifFile bytes.Buffer
	sample.Must(t, errors.Join(png.Encode(&pngFile, picture), jpeg.Encode(&jpegFile, smooth, &jpeg.Options{Quality: 95}),
		gif.Encode(&gifFile, smooth, &gif.Options{NumColors: 256, Drawer: draw.Src})))
	upsideDown := []byte("MM\x00\x2a\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00\x03\x00\x00\x00\x00\x00\x00")
	app1 := slices.Concat([]byte{0xff, 0xe1, 0, byte(8 + len(upsideDown))}, []byte("Exif\x00\x00"), upsideDown)
	const afterIHDR = 33

	onPage := false
	spyOn(t, "createImageBitmap", func() { onPage = true })
	var together sync.WaitGroup
	for name, c := range map[string]struct {
		data      []byte
		tolerance int
	}{
		"png":            {pngFile.Bytes(), 1}, // Go rounds down, and the browser to nearest
		"png with gamma": {slices.Insert(bytes.Clone(pngFile.Bytes()), afterIHDR, pngChunk("gAMA", []byte{0, 1, 0x86, 0xa0})...), 1},
		"png with Exif":  {slices.Insert(bytes.Clone(pngFile.Bytes()), afterIHDR, pngChunk("eXIf", upsideDown)...), 1},
		"apng":           {withHiddenDefaultImage(t, pngFile.Bytes(), smooth), 1},
		"jpeg":           {jpegFile.Bytes(), 6}, // they interpolate chroma differently
		"jpeg with Exif": {slices.Insert(bytes.Clone(jpegFile.Bytes()), 2, app1...), 6},
		"gif":            {gifFile.Bytes(), 0},
	} {
		decode := func(t *testing.T) {
			decoded, format, err := image.Decode(bytes.NewReader(c.data))
			sample.Must(t, err)
			want := image.NewRGBA(decoded.Bounds())
			draw.Draw(want, want.Rect, decoded, image.Point{}, draw.Src)
			got, err := webimage.Decode(file{bytes.NewReader(c.data)}, format, want.Rect.Size())
			sample.Must(t, err)
			for i, w := range want.Pix {
				if off := int(got.Pix[i]) - int(w); max(off, -off) > c.tolerance || i%4 == 3 && off != 0 || got.Pix[i] > got.Pix[i|3] {
					t.Fatalf("pixel %d is %v, want %v", i/4, got.Pix[i&^3:][:4], want.Pix[i&^3:][:4])
				}
			}
		}
		together.Go(func() { t.Run(name, decode) })
	}
	if together.Wait(); onPage != *noWorker {
		t.Errorf("decoded on the page's thread: %t", onPage)
	}
	if _, err := webimage.Decode(file{bytes.NewReader(pngFile.Bytes()[:40])}, "png", picture.Rect.Size()); !errors.Is(err, webimage.ErrDeclined) {
		t.Errorf("a broken file: %v", err)
	}
}
