//go:build !js

package ebitenasset_test

import (
	"bytes"
	"errors"
	"image"
	"image/jpeg"
	"image/png"
	"io"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/hajimehoshi/ebiten/v2/audio"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/loader"
	"github.com/satchel/satchel/loader/ebitenasset"
)

// A launcher starts loaders on one cache, and sees whether they read a stored result.
type launcher struct {
	cache.Store
	indexURL string
	read     sync.Map // of digests
}

func newLauncher(t *testing.T, file []byte) *launcher {
	return &launcher{Store: cache.NewMemory(), indexURL: serveHashed(t, files{"asset": file})}
}

func (g *launcher) ReadAll(d cache.Digest) ([]byte, error) {
	g.read.Store(d, true)
	return g.Store.ReadAll(d)
}

// launch gives what load returns, and the objects that were stored meanwhile.
func (g *launcher) launch(t *testing.T, load func(*loader.Loader) []byte) (value []byte, added []cache.Digest) {
	l := must(loader.Open(loader.Config{IndexURL: g.indexURL, Store: g}))
	must(l.Bytes(t.Context(), "asset"))
	before := must(g.List())
	value = load(l)
	must(0, l.Close())
	for _, e := range must(g.List()) {
		if !slices.ContainsFunc(before, func(old cache.Entry) bool { return old.Digest == e.Digest }) {
			added = append(added, e.Digest)
		}
	}
	return value, added
}

// wantSameTwice checks that a second launch reads what the first has stored, and gets the same.
func (g *launcher) wantSameTwice(t *testing.T, load func(*loader.Loader) []byte) []byte {
	t.Helper()
	fresh, added := g.launch(t, load)
	g.read.Clear()
	again, _ := g.launch(t, load)
	wasRead := slices.ContainsFunc(added, func(d cache.Digest) bool { _, ok := g.read.Load(d); return ok })
	if !wasRead || len(fresh) == 0 || !bytes.Equal(again, fresh) {
		t.Errorf("a stored result was read: %t; %d bytes at first, the same again: %t", wasRead, len(fresh), bytes.Equal(again, fresh))
	}
	return fresh
}

func TestAStoredImageIsTheSameAsAFreshOne(t *testing.T) {
	img := image.NewNRGBA(image.Rect(0, 0, 301, 299))
	random := rand.New(rand.NewPCG(1, 1))
	for i := range img.Pix {
		img.Pix[i] = byte(i/50 + random.IntN(9))
	}
	var photo, drawing bytes.Buffer
	must(0, errors.Join(jpeg.Encode(&photo, img, nil), png.Encode(&drawing, img)))
	for _, file := range [][]byte{drawing.Bytes(), photo.Bytes()} {
		newLauncher(t, file).wantSameTwice(t, func(l *loader.Loader) []byte {
			return readBack(t, must(settle(t, l, loader.Load(l.NewScope(), "asset", ebitenasset.Image)))).Pix
		})
	}
}

func TestAStoredSoundIsTheSameAsAFreshOneAtItsOwnRateOnly(t *testing.T) {
	if _, parent := inOwnProcess(t); parent {
		return
	}
	load := func(l *loader.Loader) []byte {
		clip := must(loader.Load(l.NewScope(), "asset", ebitenasset.Sound).Wait(t.Context()))
		return must(io.ReadAll(clip.Stream(48000)))
	}
	launchers := []*launcher{newLauncher(t, fixture("tone.ogg")), newLauncher(t, fixture("tone.mp3"))}
	for _, g := range launchers {
		g.wantSameTwice(t, load)
	}
	audio.NewContext(32000)
	for _, g := range launchers {
		g.wantSameTwice(t, load) // which fails unless the first launch stores a result anew
	}
}
