package ebitenasset

import (
	"fmt"
	"time"

	"github.com/hajimehoshi/ebiten/v2"

	"github.com/satchel/satchel/internal/base/textfile"
	"github.com/satchel/satchel/internal/client/handles"
	"github.com/satchel/satchel/loader"
)

// linkCost is a guess at the time that a driver takes to compile a small shader.
const linkCost = 4 * time.Millisecond

// Shader compiles Kage source. A mistake in it is the handle's error, with its line and
// column. The driver's own compilation cannot be divided: it happens in the frame in
// which the handle becomes ready, rather than at the shader's first use.
var Shader = loader.Decoder[*ebiten.Shader](handles.Lazy(newShaderDecoder))

func newShaderDecoder() handles.Typed[*ebiten.Shader] {
	return newDecoder(loader.Phases[*ebiten.Shader, *ebiten.Shader]{
		Decode: decodeShader,
		Finish: func(s *ebiten.Shader, tick loader.Tick) (*ebiten.Shader, bool, error) {
			scratch().DrawRectShader(1, 1, s, nil)
			tick.Charge(linkCost)
			return s, true, nil
		},
		Abandon: (*ebiten.Shader).Deallocate,
		Release: (*ebiten.Shader).Deallocate,
	})
}

func decodeShader(src *loader.Source) (*ebiten.Shader, error) {
	code, err := src.Bytes()
	if err != nil {
		return nil, err
	}
	if code, err = textfile.Decode(code); err != nil {
		return nil, fmt.Errorf("reading a Kage shader: %w", err)
	}
	shader, err := ebiten.NewShader(code)
	if err != nil {
		return nil, fmt.Errorf("compiling a Kage shader: %w", err)
	}
	return shader, nil
}
