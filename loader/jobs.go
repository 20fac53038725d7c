package loader

import (
	"context"
	"reflect"

	"github.com/satchel/satchel/internal/client/handles"
)

// Run runs one of the game's own jobs on the pool that also decodes, and returns at
// once. The result reaches the handle in [Loader.Update]. The job's context ends if the
// handle is released or the scope closes. The scope holds the result until then.
//
// A job may wait for a handle, a prefetch or a download, and takes up no worker meanwhile
// if it passes them its context. With another context it could wait for its own worker,
// and it keeps the worker while it reads from a file system.
func Run[T any](s *Scope, job func(context.Context) (T, error), options ...Option) Handle[T] {
	d := &handles.Decoder{Type: reflect.TypeFor[T]().String(), Job: true, Decode: func(src *handles.Source) (handles.Decoded, error) {
		value, err := job(src.Context())
		if err != nil {
			return nil, err
		}
		return &product[T]{value: value}, nil
	}}
	return Load(s, "", Decoder[T](handles.Type[T](d)), options...)
}

// A Repeater is a job that runs again and again on two buffers, so that the game reads
// one while the job fills the other. It belongs to the game's goroutine.
type Repeater[T any] struct {
	job        *handles.Repeat
	last, next *T
}

// Repeat starts a repeating job, such as a particle simulation. Each [Loader.Update] that
// finds the job idle takes its result and starts the next step, ahead of all other work
// on the pool; but slow steps leave that work about half of the time. A step may read
// last, and fills next, which holds the result before last.
// Both start as zero values. The job ends with its scope.
func Repeat[T any](s *Scope, step func(next, last *T)) *Repeater[T] {
	r := &Repeater[T]{last: new(T), next: new(T)}
	r.job = s.scope.Repeat(func() { step(r.next, r.last) }, func() { r.last, r.next = r.next, r.last })
	return r
}

// Get returns the last finished result, and never waits for the next. The game must not
// change it, nor keep it past the next Update.
func (r *Repeater[T]) Get() *T { return r.last }

// Err returns the panic that ended the job, or nil.
func (r *Repeater[T]) Err() error { return r.job.Err() }

// Stop ends the job before its scope closes.
func (r *Repeater[T]) Stop() { r.job.Stop() }

// Spare returns how many of the pool's workers have been idle, on average, in about the
// last half second: from 0 to [Config.Workers]. A game scales its cosmetic effects by it.
func (l *Loader) Spare() float64 { return l.pool.Spare() }
