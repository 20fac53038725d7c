package locate

import (
	"cmp"
	"maps"
	"sync"
	"time"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/base/backoff"
	"github.com/satchel/satchel/internal/client/probe"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/transport"
)

// A urlState is what this run knows of a URL that has no hash. None of it is stored, because
// a "missing" often comes from a CDN's cache, and does not last.
type urlState int

const (
	notAsked urlState = iota
	askingInBackground
	missing // and a later candidate has served
	fresh   // revalidated, or just downloaded
)

// A urlNote is what the host has said about one URL.
type urlNote struct {
	state   urlState
	refusal error // such as 503, after which a stand-in serves with no request
	until   time.Time
}

// urlNotes is what this run has learnt of single URLs. What it knows of whole hosts is in the [health.Monitor].
type urlNotes struct {
	mu    sync.Mutex
	notes map[cache.Key]urlNote
}

// state also returns the error with which the host has just refused the URL, or nil.
func (u *urlNotes) state(key cache.Key) (_ urlState, refusal error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	note := u.notes[key]
	if note.refusal != nil && time.Now().Before(note.until) {
		refusal = note.refusal
	}
	return note.state, refusal
}

func (u *urlNotes) setState(key cache.Key, state urlState) (old urlState) {
	u.mu.Lock()
	defer u.mu.Unlock()
	old, u.notes[key] = u.notes[key].state, urlNote{state: state}
	return old
}

func (u *urlNotes) noteRefusal(key cache.Key, err error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.notes[key] = urlNote{notAsked, err, time.Now().Add(backoff.Refused.Wait(1))}
}

func (u *urlNotes) forgetRefusals() {
	u.mu.Lock()
	defer u.mu.Unlock()
	maps.DeleteFunc(u.notes, func(_ cache.Key, note urlNote) bool { return note.refusal != nil })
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
	state, trouble := l.urls.state(first.Key)
	if state == askingInBackground || l.health.IsSlow() {
		trouble = errSlowHost
	}
	if p.copy.mayBeRight || !l.cache.FellBack(first) {
		return p.copy.because(trouble), trouble != nil
	}
	if trouble == nil {
		l.improveInBackground(p)
	}
	return p.copy, true
}

// improveInBackground asks for a plan's candidates with nobody waiting, unless that is under way.
func (l *Locator) improveInBackground(p *plan) {
	key := p.candidates[0].id.Key
	if l.urls.setState(key, askingInBackground) == askingInBackground {
		return
	}
	a := &attempt{locator: l, plan: p, requests: l.NewRequestSet(transport.Background), done: func(c Copy, err error) {
		if state, _ := l.urls.state(key); state == askingInBackground { // the host gave no answer
			l.urls.setState(key, notAsked)
		}
		if failure := cmp.Or(err, c.Reason); failure == nil {
			l.events.Emit(probe.Event{Concept: p.concept, Stage: probe.Local, Source: c.Source, Bytes: c.Size, Object: c.Digest, Prefetch: true})
		} else if l.group.Context().Err() == nil {
			l.events.Emit(probe.Event{Concept: p.concept, Stage: probe.Failed, Err: failure, Prefetch: true})
		}
		if err == nil && (!p.hasCopy || c.Digest != p.copy.Digest) {
			l.changes.Publish(view.Improved)
		}
	}}
	a.requests.Add(a.start())
}
