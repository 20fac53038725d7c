package transport

import (
	"sync"
	"time"
)

// A watchdog calls abort when one wait for the network lasts too long. A deadline on the whole request
// would end every large download.
type watchdog struct {
	limit  time.Duration
	queued func() bool // reports that the wait may only be for other answers to pass
	abort  func()

	mu    sync.Mutex // guards timer and since
	timer *time.Timer
	since time.Time // zero unless waiting
}

func (w *watchdog) start() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.since = time.Now()
	if w.timer == nil {
		w.timer = time.AfterFunc(w.limit, w.expire)
	}
	w.timer.Reset(w.limit)
}

func (w *watchdog) stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.since = time.Time{}
	if w.timer != nil {
		w.timer.Stop()
	}
}

func (w *watchdog) expire() {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch waited := time.Since(w.since); {
	case w.since.IsZero() || waited < w.limit: // bytes came just as the timer fired
	case waited/stallsWhenQueued < w.limit && w.queued():
		w.timer.Reset(w.limit / 4)
	default:
		w.abort()
	}
}
