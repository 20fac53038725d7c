package loader

import (
	"fmt"
	"image"
	"io"
	"reflect"
	"time"

	"github.com/satchel/satchel/internal/client/handles"
)

// A Decoder turns a concept's bytes into a value. Values are shared per object and
// Decoder, so make each decoder once and keep it in a variable. One that panics fails
// only its handle.
type Decoder[T any] handles.Typed[T]

// DecodeFunc returns a decoder that calls a function, such as png.Decode, on the job
// pool. The reader is a [*Source].
func DecodeFunc[T any](decode func(io.Reader) (T, error)) Decoder[T] {
	return NewDecoder(Phases[T, T]{Decode: func(src *Source) (T, error) { return decode(src) }})
}

// Phases are the steps of a decoder whose worker phase gives a W, and whose value is a T.
// Only Decode is required.
type Phases[W, T any] struct {
	// Decode is the worker phase. It runs on the job pool.
	Decode func(*Source) (W, error)

	// Finish runs in Update, for work that must be on the game's goroutine, such as a
	// texture upload. It is called once a tick until it reports done or fails, and should
	// keep to the tick's remaining time. If it is nil, W must be T.
	Finish func(W, Tick) (value T, done bool, err error)

	// Abandon runs in Update for a W that Finish will never complete.
	Abandon func(W)

	// Release runs in Update when nothing holds the value any longer. It does not run for
	// a Decode that goes on for more than 2 s after [Loader.Close].
	Release func(T)

	// Size returns a value's bytes of memory, for the memory budget. Nil means four for
	// each pixel of anything with an image's Bounds, and otherwise the file's size.
	Size func(T) int64
}

// NewDecoder returns a decoder with those phases. It panics if they are incomplete.
func NewDecoder[W, T any](p Phases[W, T]) Decoder[T] {
	unchanged, sameType := any(func(w W) W { return w }).(func(W) T)
	if p.Decode == nil || p.Finish == nil && !sameType {
		panic(fmt.Sprintf("loader: a decoder needs Decode, and Finish to make a %v of a %v", reflect.TypeFor[T](), reflect.TypeFor[W]()))
	}
	return Decoder[T](handles.Type[T](&handles.Decoder{Type: reflect.TypeFor[T]().String(), Decode: func(src *handles.Source) (handles.Decoded, error) {
		w, err := p.Decode(newSource(src))
		if err != nil {
			return nil, err
		}
		out := &product[T]{release: p.Release, size: p.Size, hasAbandon: p.Abandon != nil, scale: src.Scale()}
		if p.Finish == nil {
			out.value = unchanged(w)
			return out, nil
		}
		out.finish = func(t Tick) (T, bool, error) { return p.Finish(w, t) }
		if p.Abandon != nil {
			out.abandon = func() { p.Abandon(w) }
		}
		return out, nil
	}}))
}

// A Tick is one call of [Loader.Update], as a finishing phase sees it.
type Tick struct{ tick *handles.Tick }

// Remaining returns what is left of the budget. It may be negative.
func (t Tick) Remaining() time.Duration { return time.Until(t.tick.Deadline) }

// Charge takes time from the budget for work that has been queued but will be done later
// in the frame, as a GPU driver does with an upload.
func (t Tick) Charge(d time.Duration) { t.tick.Deadline = t.tick.Deadline.Add(-d) }

// A product is a decoded value, or one that is being finished.
type product[T any] struct {
	value      T
	scale      float64
	finish     func(Tick) (T, bool, error) // nil once the value is complete
	abandon    func()
	hasAbandon bool // unlike abandon, safe to read while Finish runs
	release    func(T)
	size       func(T) int64
}

func (p *product[T]) HasFinish() bool { return p.finish != nil }

func (p *product[T]) Finish(t *handles.Tick) (bool, error) {
	value, done, err := p.finish(Tick{t})
	if done && err == nil {
		p.value, p.finish, p.abandon = value, nil, nil // which lets the W go
	}
	return done, err
}

func (p *product[T]) HasRelease() bool { return p.release != nil || p.hasAbandon }

func (p *product[T]) Release() {
	switch {
	case p.finish == nil && p.release != nil:
		p.release(p.value)
	case p.abandon != nil:
		p.abandon()
	}
}

func (p *product[T]) Size(fileSize int64) int64 {
	if p.size != nil {
		return p.size(p.value)
	}
	if img, ok := any(p.value).(interface{ Bounds() image.Rectangle }); ok {
		return 4 * int64(img.Bounds().Dx()) * int64(img.Bounds().Dy())
	}
	return fileSize
}
