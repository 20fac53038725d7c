package ebitenasset

import (
	"github.com/hajimehoshi/ebiten/v2"

	"github.com/satchel/satchel/loader"
)

// WatchedImage is [Image], for one load. It closes decoded when the pixels are ready, and
// counts the ticks that upload them.
func WatchedImage(decoded chan<- struct{}, ticks *int) loader.Decoder[*ebiten.Image] {
	phases := imagePhases()
	phases.Decode = func(src *loader.Source) (*upload, error) {
		defer close(decoded)
		return decodeImage(src)
	}
	phases.Finish = func(u *upload, tick loader.Tick) (*ebiten.Image, bool, error) {
		*ticks++
		return u.step(tick)
	}
	return loader.NewDecoder(phases)
}
