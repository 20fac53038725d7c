package webimage

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"io"
	"sync"
	"syscall/js"

	"github.com/satchel/satchel/internal/base/jsbridge"
	"github.com/satchel/satchel/internal/base/pace"
)

// stripBytes is how much is copied between yields: a millisecond or two.
const stripBytes = 256 << 10

// ErrDeclined means that the browser would not decode the file, or could not be
// trusted to. Another decoder may do better, or say what is wrong with it.
var ErrDeclined = errors.New("the browser did not decode the image")

// A File is an encoded image.
type File interface {
	io.ReaderAt
	Size() int64

	// Yield gives way to other work, and fails if the image is no longer wanted.
	Yield() error
}

// Decode returns the premultiplied pixels of a file whose header gives that format
// and size. Colour profiles and Exif orientation are ignored.
func Decode(file File, format string, size image.Point) (*image.RGBA, error) {
	if !jsbridge.Property("createImageBitmap").Truthy() || !canvasIsFaithful() {
		return nil, ErrDeclined
	}
	parts, err := copyOut(file, AsGoSeesIt(file, file.Size(), format))
	if err != nil {
		return nil, err
	}
	bitmap, err := makeBitmap(parts)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDeclined, err)
	}
	defer bitmap.Call("close")
	if image.Pt(bitmap.Get("width").Int(), bitmap.Get("height").Int()) != size {
		return nil, ErrDeclined
	}
	return readBack(bitmap, size, file.Yield)
}

// copyOut joins the spans in whole strips. Firefox tells the format by the first part
// alone, which in a JPEG that starts with Exif data would be two bytes.
func copyOut(file File, spans []Span) (parts []js.Value, _ error) {
	var sections []io.Reader
	var left int64
	for _, span := range spans {
		sections = append(sections, io.NewSectionReader(file, span.From, span.To-span.From))
		left += span.To - span.From
	}
	for r, buf := io.MultiReader(sections...), make([]byte, min(stripBytes, left)); left > 0; left -= stripBytes {
		part := buf[:min(stripBytes, left)]
		if _, err := io.ReadFull(r, part); err != nil {
			return nil, err
		}
		parts = append(parts, jsbridge.Bytes(part))
	}
	return parts, nil
}

// newContext returns a canvas in main memory, so that reading never waits for the GPU.
func newContext(width, height int) js.Value {
	return js.Global().Get("OffscreenCanvas").New(width, height).Call("getContext", "2d", map[string]any{"willReadFrequently": true})
}

func readBack(bitmap js.Value, size image.Point, yield func() error) (*image.RGBA, error) {
	rows := min(max(1, stripBytes/(4*size.X)), size.Y)
	context := newContext(size.X, rows)
	if !context.Truthy() {
		return nil, ErrDeclined
	}
	defer context.Get("canvas").Set("width", 0) // frees it now
	context.Set("globalCompositeOperation", "copy")
	out := image.NewRGBA(image.Rectangle{Max: size})
	for y := 0; y < size.Y; y += rows {
		if err := yield(); err != nil {
			return nil, err
		}
		n := min(rows, size.Y-y)
		strip := out.Pix[y*out.Stride:][:n*out.Stride]
		err := jsbridge.Try(func() {
			context.Call("drawImage", bitmap, 0, -y)
			readPixels(context, size.X, n, strip)
		})
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrDeclined, err)
		}
		premultiply(strip)
	}
	return out, nil
}

func readPixels(context js.Value, width, height int, into []byte) {
	data := context.Call("getImageData", 0, 0, width, height).Get("data")
	js.CopyBytesToGo(into, data)
	jsbridge.Free(data)
}

// premultiply undoes the division by alpha in getImageData. Rounding to nearest
// gives back exactly what the canvas held.
func premultiply(pix []byte) {
	for ; len(pix) >= 4; pix = pix[4:] {
		if a := uint32(pix[3]); a != 0xff {
			pix[0] = uint8((uint32(pix[0])*a + 128) * 257 >> 16)
			pix[1] = uint8((uint32(pix[1])*a + 128) * 257 >> 16)
			pix[2] = uint8((uint32(pix[2])*a + 128) * 257 >> 16)
		}
	}
}

// canvasIsFaithful reports whether a canvas gives back what is put in it. Browsers
// that resist fingerprinting add noise, or return something else altogether.
var canvasIsFaithful = sync.OnceValue(func() bool {
	const side = 64
	pace.EndTask() // a page's first canvas takes a frame to make
	defer pace.EndTask()
	if !jsbridge.Property("OffscreenCanvas").Truthy() {
		return false
	}
	want, got := make([]byte, 4*side*side), make([]byte, 4*side*side)
	for i := range want {
		if want[i] = byte(i*7 + i>>8); i%4 == 3 {
			want[i] = 0xff
		}
	}
	err := jsbridge.Try(func() {
		if context := newContext(side, side); context.Truthy() {
			pattern := context.Call("createImageData", side, side)
			js.CopyBytesToJS(pattern.Get("data"), want)
			context.Call("putImageData", pattern, 0, 0)
			readPixels(context, side, side, got)
		}
	})
	return err == nil && bytes.Equal(got, want)
})
