package ebitenasset

import (
	"github.com/satchel/satchel/internal/client/handles"
	"github.com/satchel/satchel/loader"
)

// newDecoder is loader.NewDecoder, for the functions that this package gives to handles.Lazy.
// Its decoders are lazy so that a game links only those that it uses.
func newDecoder[W, T any](p loader.Phases[W, T]) handles.Typed[T] {
	return handles.Typed[T](loader.NewDecoder(p))
}
