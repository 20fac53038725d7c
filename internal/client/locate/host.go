package locate

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/base/backoff"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/transport"
)

// After the host has been slow or down, stand-ins serve at once for this long.
const slowHostPeriod = 5 * time.Second

// After an error such as 503, a file's stand-in serves for about a minute with no request.
var refusedFilePeriod = backoff.Policy{First: 90 * time.Second, Max: 90 * time.Second}

// A urlState is what this run knows of a URL that has no hash. None of it is stored, because
// a "missing" often comes from a CDN's cache, and does not last.
type urlState int

const (
	notAsked urlState = iota
	askingInBackground
	missing // and a later candidate has served
	fresh   // revalidated, or just downloaded
)

// A trouble is a failure after which stand-ins serve, with no request, until some time.
type trouble struct {
	err   error
	until time.Time
}

// current returns the failure, or nil if its time has passed.
func (t trouble) current() error {
	if time.Now().Before(t.until) {
		return t.err
	}
	return nil
}

// hostState is what this run has learnt from the host.
type hostState struct {
	mu      sync.Mutex
	urls    map[cache.Key]urlState
	slow    trouble
	refused map[cache.Key]trouble
}

func (h *hostState) state(key cache.Key) urlState {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.urls[key]
}

func (h *hostState) setState(key cache.Key, state urlState) (old urlState) {
	h.mu.Lock()
	defer h.mu.Unlock()
	old, h.urls[key] = h.urls[key], state
	return old
}

// recentFailure returns the error, if the host has just been slow or has just refused this file.
func (h *hostState) recentFailure(key cache.Key) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return cmp.Or(h.slow.current(), h.refused[key].current())
}

func (h *hostState) isSlow() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.slow.current() != nil
}

func (h *hostState) noteRefusal(key cache.Key, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.refused[key] = trouble{err, time.Now().Add(refusedFilePeriod.Wait(1))}
}

func (h *hostState) noteSlow(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.slow = trouble{err, time.Now().Add(slowHostPeriod)}
}

func (h *hostState) forgetTrouble() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.slow = trouble{}
	clear(h.refused)
}

// servesAtOnce returns a plan's local copy, unless the caller should wait for something better.
//
// Suppose that a French player got the English file last time. That file serves at once, and
// the French one is looked for in the background, once in each run. If the English file is
// only there because the player has just changed language, the host gets a moment first.
func (l *Locator) servesAtOnce(p *plan) (Copy, bool) {
	if len(p.candidates) == 0 {
		return p.copy, true
	}
	first := p.candidates[0].id
	usual, failure := !p.copy.mayBeRight && l.cache.FellBack(first), l.host.recentFailure(first.Key)
	switch {
	case usual && failure == nil:
		l.improveInBackground(p)
		return p.copy, true
	case usual:
		return p.copy, true
	case failure != nil:
		return p.copy.because(failure), true
	case l.host.state(first.Key) == askingInBackground:
		return p.copy.because(errSlowHost), true
	}
	return Copy{}, false
}

// improveInBackground asks for a plan's candidates with nobody waiting, unless that is under way.
func (l *Locator) improveInBackground(p *plan) {
	key := p.candidates[0].id.Key
	old := l.host.setState(key, askingInBackground)
	if old == askingInBackground {
		return
	}
	a := &attempt{locator: l, plan: p, requests: l.NewRequestSet(transport.Background), mode: inBackground, done: func(c Copy, err error) {
		if l.host.state(key) == askingInBackground { // the host gave no answer
			l.host.setState(key, notAsked)
		}
		if err == nil && c.Digest != p.copy.Digest {
			l.changes.Publish(view.Improved)
		}
	}}
	a.requests.Add(a.start())
}

// hostActivity is what the attempts of one batch know of the host. One file that hangs says
// nothing about the others, so the batch gives up only on a host that answers none of them.
type hostActivity struct {
	answers atomic.Int64
	silent  atomic.Bool
}

func (h *hostActivity) noteAnswer() {
	h.answers.Add(1)
	h.silent.Store(false)
}

// silentSince reports, and remembers, whether the host has sent nothing since it had given that many answers.
func (h *hostActivity) silentSince(answers int64) bool {
	silent := h.answers.Load() == answers
	if silent {
		h.silent.Store(true)
	}
	return silent
}
