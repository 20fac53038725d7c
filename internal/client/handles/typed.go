package handles

import "sync"

// A Typed is a [Decoder] whose values are of type T. It is what a loader.Decoder is made of.
type Typed[T any] struct {
	decoder *Decoder
	lazy    *lazyDecoder[T]
}

type lazyDecoder[T any] struct {
	build func() Typed[T]
	once  sync.Once
	built *Decoder
}

// Type returns a decoder whose values are of type T.
func Type[T any](d *Decoder) Typed[T] { return Typed[T]{decoder: d} }

// Lazy returns a decoder that is built at its first use.
//
// It must stay a single return statement. The compiler can then work out a package's
// variable that it initialises, so no code refers to build at start-up, and the linker
// leaves the decoder out of a game that does not use the variable.
func Lazy[T any](build func() Typed[T]) Typed[T] {
	return Typed[T]{lazy: &lazyDecoder[T]{build: build}}
}

// Decoder returns the decoder, or nil for the zero value.
func (t Typed[T]) Decoder() *Decoder {
	if t.lazy == nil {
		return t.decoder
	}
	t.lazy.once.Do(func() { t.lazy.built = t.lazy.build().Decoder() })
	return t.lazy.built
}
