//go:build !js

package ebitenasset_test

import (
	"image"
	"image/color"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/hajimehoshi/ebiten/v2"

	"github.com/satchel/satchel/internal/dev/devserver"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/loader"
	"github.com/satchel/satchel/loader/ebitenasset"
)

func TestASavedFileIsRedrawnIntoAnImageThatTheGameHolds(t *testing.T) {
	red, blue := color.RGBA{255, 0, 0, 255}, color.RGBA{0, 0, 128, 128}
	picture := func(side int, c color.RGBA) sample.Files {
		return sample.Files{"hero.png": string(encodePNG(copyInto(image.NewRGBA(image.Rect(0, 0, side, side)), image.NewUniform(c))))}
	}
	source := sample.Tree(t, picture(8, red))
	dev := must(devserver.Start(t.Context(), devserver.Options{Source: source, State: t.TempDir()}))
	defer dev.Close()
	host := httptest.NewServer(dev)
	defer host.Close()
	l := must(loader.Open(loader.Config{IndexURL: host.URL + "/live.json", Watch: true, MemoryBudget: 1 << 20}))
	defer l.Close()

	var hero, frame *ebiten.Image
	window.once(t, func() {
		hero = ebiten.NewImage(8, 8)
		frame = hero.SubImage(image.Rect(4, 4, 8, 8)).(*ebiten.Image)
	})
	scope := l.NewScope()
	h := ebitenasset.Redraw(scope, "hero.png", hero)
	playUntil := func(done func() bool) {
		window.play(t, func() bool {
			l.Update(time.Millisecond)
			return done()
		}, nil)
	}
	// The second red comes from the memory budget, with no decoding.
	for _, c := range []color.RGBA{red, blue, red} {
		sample.Write(t, source, picture(8, c))
		playUntil(func() bool { return frame.At(5, 5) == c })
	}

	sample.Write(t, source, picture(16, blue))
	playUntil(func() bool { return h.Err() != nil })
	if !strings.Contains(h.Err().Error(), "the file is 16x16, and the image that the game holds is 8x8") {
		t.Error(h.Err())
	}
	scope.Close()
	window.once(t, func() { l.Update(time.Minute) })
	if got := readBack(t, hero).RGBAAt(5, 5); got != red {
		t.Errorf("after a file of another size and the scope's end, the image is %v", got)
	}
}
