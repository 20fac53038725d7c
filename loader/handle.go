package loader

import (
	"context"

	"github.com/satchel/satchel/internal/client/handles"
)

// A Handle is a value that is on its way. It is small, and copies of it are the same
// handle. The zero value stays pending.
type Handle[T any] struct {
	entry       *handles.Entry
	placeholder T
}

// Load starts to download and decode a concept, with its dependencies, and returns at
// once. Loading the same concept with the same decoder again returns the same handle,
// and allocates nothing. Scopes that load one object with one decoder share the value,
// so they must not change it. Load panics if the decoder is the zero value.
func Load[T any](s *Scope, concept string, d Decoder[T], options ...Option) Handle[T] {
	decoder := handles.Typed[T](d).Decoder()
	if decoder == nil {
		panic("loader: Load with a zero Decoder")
	}
	r := newRequest(Normal, options)
	e := s.scope.Load(concept, decoder, r.priority.class(), r.slot != "", r.stream)
	if r.slot != "" {
		s.l.latest.claim(r.slot, e, nil)
	}
	return Handle[T]{entry: e}
}

// A State is how far a handle has come.
type State int

const (
	// Pending means that there is no value yet.
	Pending State = iota
	// Interim means that another variant shows, in a scope made with [ShowInterim].
	Interim
	// Ready means that the value has arrived.
	Ready
	// Failed means that there is no value, and Err says why.
	Failed
	// Released means that the handle has been released, or its scope closed.
	Released
)

// String returns the state's name in lower case.
func (s State) String() string { return handles.State(min(max(s, Pending), Released)).String() }

// Get returns the value and true, or else the placeholder and false. It neither locks
// nor allocates. The result changes only in [Loader.Update], and when the handle is released.
func (h Handle[T]) Get() (value T, ready bool) {
	if h.entry != nil {
		if p := h.entry.Status().Decoded; p != nil {
			return p.(*product[T]).value, true
		}
	}
	return h.placeholder, false
}

// Or returns the same handle with a placeholder, for Get to return while there is no value.
func (h Handle[T]) Or(placeholder T) Handle[T] {
	h.placeholder = placeholder
	return h
}

// State returns the handle's state.
func (h Handle[T]) State() State {
	if h.entry == nil {
		return Pending
	}
	return State(h.entry.Status().State)
}

// Err returns why the last attempt to load failed, or nil. A handle can have both an
// error and a value: the last good one.
func (h Handle[T]) Err() error {
	if h.entry == nil {
		return nil
	}
	return h.entry.Status().Err
}

// Wait blocks until the value is complete, and returns it, though Get does so only
// after the next Update. A decoder's finishing phase runs in Update, so waiting for one
// on the game's goroutine would never end. A job or a decoder passes its own context.
func (h Handle[T]) Wait(ctx context.Context) (T, error) {
	if h.entry == nil {
		<-ctx.Done()
		return h.placeholder, context.Cause(ctx)
	}
	p, err := h.entry.Wait(ctx)
	if err != nil {
		return h.placeholder, err
	}
	return p.(*product[T]).value, nil
}

// OnChange has [Loader.Update] call f with the handle's value and error after each
// change of them, and once for what is there already. It does so in the Update that makes
// the change, before the old value is released.
func (h Handle[T]) OnChange(f func(T, error)) {
	if h.entry != nil {
		h.entry.Notify(func() {
			value, _ := h.Get()
			f(value, h.Err())
		})
	}
}

// Release gives the value up, or cancels its load, before the scope closes. A later
// Load makes a new handle.
func (h Handle[T]) Release() {
	if h.entry != nil {
		h.entry.Release()
	}
}
