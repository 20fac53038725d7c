package locate

import "sync/atomic"

// A pulse is what the requests of one batch know of the host. One file that hangs says
// nothing about the others; only a host that answers none of them is given up on.
type pulse struct {
	beats   atomic.Int64
	stopped atomic.Bool
}

// beat notes that the host has sent something.
func (p *pulse) beat() {
	p.beats.Add(1)
	p.stopped.Store(false)
}

// check reports whether the host has been silent since it had that many beats.
func (p *pulse) check(since int64) (stopped bool) {
	if stopped = p.beats.Load() == since; stopped {
		p.stopped.Store(true)
	}
	return stopped
}
