package console

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/console/protocol"
)

// updates holds the work that waits for Update. The loader has at most one task of ours,
// and work that times out is taken back, so a paused game collects nothing.
type updates struct {
	post func(func())

	mu      sync.Mutex // guards posted and waiting
	posted  bool
	waiting []*func()
}

// run calls f inside Update, unless none comes in time.
func (u *updates) run(ctx context.Context, patience time.Duration, f func() Answer) Answer {
	result := make(chan Answer, 1) // so that the game never waits for us
	work := func() { result <- f() }
	u.add(&work)
	for timeout := time.After(patience); ; {
		select {
		case a := <-result:
			return a
		case <-ctx.Done():
			if !u.withdraw(&work) {
				go func() { // not waited for: f may be what is closing the console
					defer func() { _ = recover() }() // nobody is left to tell
					(<-result).release()
				}()
			}
			return Failed(ctx.Err())
		case <-timeout:
			if u.withdraw(&work) {
				return Failed(protocol.Errorf(protocol.NotUpdating, "the game did not call Update within %v, so nothing was done: is it paused?", patience))
			}
		}
	}
}

func (u *updates) add(work *func()) {
	u.mu.Lock()
	u.waiting = append(u.waiting, work)
	first := !u.posted
	u.posted = true
	u.mu.Unlock()
	if first {
		u.post(u.drain)
	}
}

// withdraw reports false if Update has taken the work.
func (u *updates) withdraw(work *func()) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	i := slices.Index(u.waiting, work)
	if i >= 0 {
		u.waiting = slices.Delete(u.waiting, i, i+1)
	}
	return i >= 0
}

// drain runs in Update. Each tool has at most one piece of work in it.
func (u *updates) drain() {
	u.mu.Lock()
	waiting := u.waiting
	u.waiting, u.posted = nil, false
	u.mu.Unlock()
	for _, work := range waiting {
		(*work)()
	}
}
