package loadertest

import "sync"

// A Gate holds answers at an exact byte, so that a test can act in the middle of a download
// without sleeping. It is safe for concurrent use.
type Gate struct {
	after                 int64
	reached, opened, left signal
}

type signal struct {
	once sync.Once
	done chan struct{}
}

func (s *signal) fire() { s.once.Do(func() { close(s.done) }) }

// NewGate returns a shut gate that stops an answer after n bytes of its body, or before its last
// byte if it is no longer than that. A negative n stops it before the headers.
// Install it with [Gate.Fault], or use [Origin.Hold].
func NewGate(n int64) *Gate {
	g := &Gate{after: n}
	g.reached.done, g.opened.done, g.left.done = make(chan struct{}), make(chan struct{}), make(chan struct{})
	return g
}

// Hold scripts a [NewGate] for the next request for path, or for [AnyPath].
func (o *Origin) Hold(path string, n int64) *Gate {
	g := NewGate(n)
	o.Script(path, g.Fault())
	return g
}

// Fault returns a fault that sends an answer through the gate. Many answers may share one gate.
func (g *Gate) Fault() Fault {
	return fault(func(p *plan) { p.gate = g }, "Gate(%d)", g.after)
}

// Reached is closed once an answer has sent all that it may.
func (g *Gate) Reached() <-chan struct{} { return g.reached.done }

// Abandoned is closed once a connection has closed while its answer was held.
func (g *Gate) Abandoned() <-chan struct{} { return g.left.done }

// Release opens the gate for good. It may be called more than once.
func (g *Gate) Release() { g.opened.fire() }
