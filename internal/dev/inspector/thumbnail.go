package inspector

import (
	"bytes"
	"context"
	"fmt"
	"image"
	_ "image/gif"  // for image.Decode
	_ "image/jpeg" // for image.Decode
	"image/png"
	"net/http"
	"slices"
	"sync"

	_ "golang.org/x/image/bmp" // for image.Decode
	"golang.org/x/image/draw"
	_ "golang.org/x/image/webp" // for image.Decode

	"github.com/satchel/satchel/internal/format/media"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/imaging"
)

const (
	thumbnailSide   = 160
	maxImageBytes   = 64 << 20
	thumbnailBudget = 32 << 20
)

// thumbnails makes and remembers small PNGs. The browser never gets a source file itself.
type thumbnails struct {
	turn chan struct{} // one is made at a time, which leaves the game its cores

	mu    sync.Mutex // guards the fields below
	made  map[release.Digest][]byte
	bytes int
}

func newThumbnails() *thumbnails {
	return &thumbnails{turn: make(chan struct{}, 1), made: map[release.Digest][]byte{}}
}

func (in *inspector) serveThumbnail(w http.ResponseWriter, r *http.Request) {
	c, i := in.Server.Edition().Concept(r.FormValue("name")), -1
	if c != nil {
		i = slices.IndexFunc(c.Variants, func(v release.Variant) bool { return v.SHA256.String() == r.FormValue("sha256") })
	}
	if i < 0 || c.Variants[i].Size > maxImageBytes {
		http.NotFound(w, r)
		return
	}
	o := c.Variants[i].Object
	data, err := in.thumbnails.get(r.Context(), o.SHA256, func() ([]byte, error) { return in.Server.ReadObject(r.Context(), o) })
	if err != nil {
		http.Error(w, err.Error(), http.StatusUnprocessableEntity)
		return
	}
	w.Header().Set("Content-Type", "image/png")
	w.Header().Set("Cache-Control", "private, max-age=86400, immutable")
	_, _ = w.Write(data) // the row may have scrolled away
}

func (t *thumbnails) get(ctx context.Context, d release.Digest, read func() ([]byte, error)) ([]byte, error) {
	t.mu.Lock()
	data := t.made[d]
	t.mu.Unlock()
	if data != nil {
		return data, nil
	}
	select {
	case t.turn <- struct{}{}:
		defer func() { <-t.turn }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	data, err := read()
	if err == nil {
		data, err = shrink(data)
	}
	if err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.bytes += len(data)
	if t.bytes > thumbnailBudget {
		clear(t.made) // the browser has those that are in use
		t.bytes = len(data)
	}
	t.made[d] = data
	return data, nil
}

func shrink(data []byte) ([]byte, error) {
	config, _, err := image.DecodeConfig(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	if int64(config.Width)*int64(config.Height) > imaging.MaxPixels {
		return nil, fmt.Errorf("an image of %dx%d is too large for a thumbnail", config.Width, config.Height)
	}
	img, err := media.DecodeImage(bytes.NewReader(data), int64(len(data)), image.Pt(config.Width, config.Height))
	if err != nil {
		return nil, err
	}
	if side := max(config.Width, config.Height); side > thumbnailSide {
		small := image.NewRGBA(image.Rect(0, 0, max(1, config.Width*thumbnailSide/side), max(1, config.Height*thumbnailSide/side)))
		draw.BiLinear.Scale(small, small.Bounds(), img, img.Bounds(), draw.Src, nil)
		img = small
	}
	var out bytes.Buffer
	err = (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(&out, img)
	return out.Bytes(), err
}
