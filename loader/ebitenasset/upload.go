package ebitenasset

import (
	"fmt"
	"image"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hajimehoshi/ebiten/v2"

	"github.com/satchel/satchel/loader"
)

const (
	// stripBytes is the most that one write carries, and so the least that a tick uploads.
	stripBytes = 256 << 10

	// An image beyond either bound gets a texture of its own. An atlas is copied whole
	// when it grows, and never shrinks.
	atlasSide   = 1024
	atlasPixels = 512 * 512

	// safeSide fits every graphics device that Ebitengine runs on.
	safeSide = 2048
)

// An upload moves decoded pixels into a texture, over as many ticks as it takes.
type upload struct {
	pixels  *image.RGBA
	texture *ebiten.Image
	row     int // the first that is not written yet
}

func (u *upload) step(tick loader.Tick) (*ebiten.Image, bool, error) {
	size := u.pixels.Rect.Size()
	side := max(size.X, size.Y)
	ownTexture := side > atlasSide || size.X*size.Y > atlasPixels
	if u.texture == nil {
		// Ebitengine would panic later in the frame, where nothing can recover.
		switch limit := ebiten.MaxImageSize(); {
		case limit == 0 && side > safeSide:
			return nil, false, nil // the limit is unknown until the game starts
		case limit != 0 && side > limit:
			return nil, false, fmt.Errorf("an image of %dx%d is %w: this graphics device allows %d a side; scale it down or split it",
				size.X, size.Y, ErrTooLarge, limit)
		}
		u.texture = ebiten.NewImageWithOptions(u.pixels.Rect, &ebiten.NewImageOptions{Unmanaged: ownTexture})
	}
	written := u.writeStrip(tick)
	for u.row < size.Y && tick.Remaining() > 0 {
		written += u.writeStrip(tick)
	}
	// Small images share an atlas, and so can share a draw.
	if ownTexture || unsent.Add(int64(written)) >= stripBytes {
		if !ownTexture {
			unsent.Store(0)
		}
		scratch().DrawImage(u.texture, nil)
	}
	return u.texture, u.row == size.Y, nil
}

func (u *upload) writeStrip(tick loader.Tick) (bytes int) {
	size := u.pixels.Rect.Size()
	end := min(u.row+max(1, stripBytes/u.pixels.Stride), size.Y)
	pix, start := rowsOf(u.pixels, u.row, end), time.Now()
	strip := u.texture.RecyclableSubImage(image.Rect(0, u.row, size.X, end))
	strip.WritePixels(pix)
	strip.Recycle()
	u.row = end
	// The driver's work comes after Update, where the budget cannot see it. It clears these bytes
	// and copies them, which takes about twice as long as this copy did. A copy within
	// the processor's caches says too little, so the rate is at most a software renderer's 2 GB a second.
	tick.Charge(max(2*time.Since(start), time.Duration(len(pix))*time.Nanosecond/2))
	return len(pix)
}

func (u *upload) abandon() {
	if u.texture != nil {
		u.texture.Deallocate()
	}
}

// scratch is the target of warm-up draws. Ebitengine holds written pixels back until
// their texture is drawn, so without these every strip would go up in one later frame.
var scratch = sync.OnceValue(func() *ebiten.Image {
	return ebiten.NewImageWithOptions(image.Rect(0, 0, 1, 1), &ebiten.NewImageOptions{Unmanaged: true})
})

// unsent counts the bytes written to atlases since their last warm-up draw. A draw for
// each small image would be dear: with OpenGL, the next write waits for it to finish.
var unsent atomic.Int64
