package locate

import (
	"time"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/client/workers"
	"github.com/satchel/satchel/transport"
)

// How long a request that has a stand-in waits for something better.
const (
	// silence is the time without a byte after which a caller gets the stand-in, and
	// patience the time in all. A prefetch has nobody waiting: it allows patience
	// without a byte, and has no limit in all.
	silence  = time.Second
	patience = 3 * time.Second

	// After a host has been slow or down, stand-ins serve at once for this long.
	distrust = 5 * time.Second

	// After an error such as 503, a file's stand-in serves for this long with no request.
	rest = time.Minute
)

// An answer is what this run knows of a URL. None of it is stored: a host's
// "missing" is often only a CDN's, and passes.
type answer int

const (
	unasked answer = iota
	asking         // in the background
	missing        // and a later candidate has served
	fresh          // revalidated, or just downloaded
)

func (s *Supply) answer(key cache.Key) answer {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.asked[key]
}

// setAnswer returns the answer that it replaces.
func (s *Supply) setAnswer(key cache.Key, a answer) answer {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.asked == nil {
		s.asked = map[cache.Key]answer{}
	}
	was := s.asked[key]
	s.asked[key] = a
	return was
}

func shouldAsk(v *view.View, c candidate, known answer, atHand bool) bool {
	switch {
	case !c.id.Hashless:
		return !atHand
	case v.Index.Kind() == index.Manifest:
		return !atHand || known < missing
	}
	return !atHand && known != missing
}

// worthWaiting reports whether a caller who has a stand-in should wait for
// something better. If not, that is sent for in the background, once.
//
// A fallback that has served this request before serves at once. One that is
// merely cached, because the player has just changed language, gives the host a
// moment first.
func (s *Supply) worthWaiting(w *want) bool {
	if len(w.tries) == 0 || s.isResting(w.tries[0].id.Key) {
		return false
	}
	first := w.tries[0].id
	if w.view.Index.Kind() != index.Manifest && s.Stock.FellBack(first) || s.answer(first.Key) == asking {
		s.improve(w)
		return false
	}
	return true
}

// improve tries for a want's better candidates in the background.
func (s *Supply) improve(w *want) {
	key := w.tries[0].id.Key
	if s.setAnswer(key, asking) == asking {
		return
	}
	r := &request{s: s, w: w, order: s.NewOrder(transport.Background), mode: background, done: func(c Copy, _ error) {
		if s.answer(key) == asking { // the host gave no answer
			s.setAnswer(key, unasked)
		}
		if c.Digest != w.copy.Digest {
			s.Improved()
		}
	}}
	r.order.add(r.first())
}

// isResting reports whether the host, or this file on it, is being left alone.
func (s *Supply) isResting(key cache.Key) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	return now.Before(s.slowTill) || now.Before(s.restTill[key])
}

func (s *Supply) noteRefusal(key cache.Key) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.restTill == nil {
		s.restTill = map[cache.Key]time.Time{}
	}
	s.restTill[key] = time.Now().Add(workers.Jitter(rest))
}

// SetHostSlow starts or ends a time in which stand-ins serve at once.
func (s *Supply) SetHostSlow(slow bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if slow {
		s.slowTill = time.Now().Add(distrust)
	} else {
		s.slowTill, s.restTill = time.Time{}, nil
	}
}
