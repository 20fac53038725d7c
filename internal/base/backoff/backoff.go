// Package backoff spaces out the attempts at something that keeps failing.
package backoff

import (
	"math/rand/v2"
	"time"
)

// A Policy is a ceiling on the wait that starts at First and doubles with each failure, up to Max.
// The caller counts the failures.
type Policy struct{ First, Max time.Duration }

// Ceiling returns the longest wait after that many failures in a row. It is zero after none.
func (p Policy) Ceiling(failures int) time.Duration {
	switch {
	case failures <= 0:
		return 0
	case p.First > p.Max>>(failures-1):
		return p.Max
	}
	return p.First << (failures - 1)
}

// Wait returns a random time between a quarter and the whole of the ceiling, so that clients that
// failed together do not return together.
func (p Policy) Wait(failures int) time.Duration {
	ceiling := p.Ceiling(failures)
	return ceiling - rand.N(ceiling-ceiling/4+1)
}
