package handles

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/satchel/satchel/internal/base/pace"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/transport"
)

// swapState is a scope's progress from one set of values to the next. The loads of the new
// values are replacements, and all of them are shown in one Update when the last is done.
type swapState struct {
	generation   int // counts the changes that entries must be checked against
	rechecks     int // such checks that are under way
	replacements map[*load]struct{}
	unfinished   int        // replacements that are not done
	waiting      []*Entry   // entries whose first value is held back until the swap, so that old and new never mix
	onShow       *view.View // of the values that are to be replaced
	commitTask   Task
	commitDue    bool // commitTask is queued
}

func (s *swapState) swapping() bool { return s.rechecks > 0 || s.unfinished > 0 }

func (s *Scope) addReplacement(l *load) {
	if s.replacements == nil {
		s.replacements = map[*load]struct{}{}
	}
	l.replacement, s.replacements[l] = true, struct{}{}
	s.unfinished++
	l.requests.SetClass(l.class())
}

func (s *Scope) removeReplacement(l *load) {
	if l.replacement {
		delete(s.replacements, l)
		if !l.done {
			s.finishReplacement()
		} else if l.blocksSwap() {
			s.postCommit()
		}
	}
}

func (s *Scope) finishReplacement() {
	s.unfinished--
	s.postCommit()
}

func (s *Scope) postCommit() {
	if !s.swapping() && !s.closed && len(s.replacements)+len(s.waiting) > 0 {
		s.commitDue = true
		s.manager.Post(&s.commitTask, transport.Normal)
	}
}

// commit shows the replacements. If one of them could not be downloaded, none is shown,
// and that one's entry gets the error.
func (s *Scope) commit() {
	s.commitDue = false
	if s.swapping() {
		return
	}
	blocked := false
	for l := range s.replacements {
		if l.blocksSwap() {
			blocked = true
			status := *l.entry.Status()
			status.Err = l.err
			l.entry.publish(&status)
		}
	}
	if !blocked {
		for l := range s.replacements {
			l.entry.show()
		}
		s.onShow = nil
	}
	waiting := s.waiting
	s.waiting = nil
	for _, e := range waiting {
		e.deliverLocked()
	}
}

// followView moves the following scopes to the current view. The lock is held.
func (m *Manager) followView() {
	v := m.views.TryView()
	for s := range m.scopes {
		if s.follow && s.view != nil && v != nil && s.view != v {
			s.moveTo(v)
		}
	}
}

// moveTo begins the swap to another view. The lock is held.
func (s *Scope) moveTo(v *view.View) {
	s.beginSwap()
	s.setView(v)
	s.startRecheck()
}

// beginSwap notes what is on show, unless a swap is under way. The lock is held.
func (s *Scope) beginSwap() {
	if s.rechecks == 0 && len(s.replacements) == 0 {
		s.onShow = s.view
	}
}

// MoveOn is for a concept that has failed with err in a view. If a newer index may do better,
// and the scope has delivered nothing yet, it moves the whole scope there and reports true.
func (s *Scope) MoveOn(ctx context.Context, v *view.View, concept string, err error) bool {
	return s.moveOn(ctx, v, concept, err, nil)
}

// moveOn is MoveOn for a load, which may be nil. If the game has retried it, any scope moves.
// So does any to a bundle of its own release that has been unlocked.
func (s *Scope) moveOn(ctx context.Context, v *view.View, concept string, err error, l *load) bool {
	m := s.manager
	if s.owner != nil { // the failure reaches the scope that holds the owner
		return false
	}
	newer := m.views.Newer(ctx, v, concept, err)
	m.mu.Lock()
	defer m.mu.Unlock()
	if s.delivered && !s.follow && (l == nil || !l.retried) {
		if l == nil && s.view == v {
			s.onRetry = cmp.Or(newer, s.onRetry)
		}
		newer = v.UnlockedAs(newer)
	}
	if newer == nil || s.closed {
		return false
	}
	if s.view == v {
		s.moveTo(newer)
		for _, e := range s.entries {
			// Wait would hand out a finished load before the check has come to it.
			if !s.delivered && !e.isJob() && e.load != nil && e.load.done {
				e.start()
			}
		}
	}
	return true
}

// showsOtherRelease reports whether a swap to another index is held up.
func (s *Scope) showsOtherRelease() bool {
	return len(s.replacements) > 0 && s.onShow != nil && s.onShow.Digest != s.view.Digest
}

// previewFrom is for a first value that has to wait for a swap which is held up. It gets the
// concept from the view that the scope's other entries show. The lock is held.
func (l *load) previewFrom(v *view.View) {
	e := l.entry
	if l.err != nil {
		status := *e.Status()
		status.Err = l.err
		e.publish(&status)
	}
	if l.previewed || e.preview != nil || e.value != nil {
		return
	}
	l.previewed = true
	e.startPreview(func(p *load) error { return p.downloadAndDecode(v) })
}

// recheck checks the entries of the following scopes, or of all, because a concept has
// other content within the same view. The lock is held.
func (m *Manager) recheck(all bool) {
	m.epoch++
	for s := range m.scopes {
		if s.view != nil && (all || s.follow) {
			s.beginSwap()
			s.startRecheck()
		}
	}
}

// Reload decodes a concept again, and whatever read it.
func (m *Manager) Reload(concept string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var stale []*sharedValue
	for _, values := range m.values {
		for _, val := range values {
			if _, read := val.reads[concept]; read || val.concept == concept {
				stale = append(stale, val)
			}
		}
	}
	for s := range m.scopes {
		for _, e := range s.entries {
			if e.concept == concept && e.value != nil { // it may share another concept's value
				stale = append(stale, e.value)
			}
		}
	}
	for _, val := range stale {
		val.stopSharing()
	}
	m.recheck(true)
}

// startRecheck starts a check of the scope's entries. The lock is held.
func (s *Scope) startRecheck() {
	m := s.manager
	s.generation++
	s.rechecks++
	generation, v := s.generation, s.view
	m.group.Go(func() {
		m.mu.Lock()
		entries := slices.Collect(maps.Values(s.entries))
		m.mu.Unlock()
		for i, e := range entries {
			if !s.recheckEntry(e, v, generation) {
				break
			}
			if i%256 == 255 {
				pace.Yield()
			}
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		s.rechecks--
		s.postCommit()
	})
}

// recheckEntry starts an entry again if its concept has other content in the view. It
// reports false if a later check has taken over.
func (s *Scope) recheckEntry(e *Entry, v *view.View, generation int) bool {
	m := s.manager
	m.mu.Lock()
	l, val, skip := e.load, e.value, e.isJob() || e.stopped
	var working *view.View
	switch {
	case l == nil && e.Status().Err != nil:
		val = nil
	case l != nil && l.done:
		val = l.value
	case l != nil:
		// A running load checks its own result. It is restarted only if it is fetching the wrong object.
		working, skip = l.view, skip || l.view == nil
	}
	m.mu.Unlock()

	if working != nil {
		skip = skip || working.SameObject(v, e.concept)
	} else if val != nil {
		skip = skip || m.isCurrent(val, v, e.concept)
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	if s.closed || s.generation != generation {
		return false
	}
	if !skip && !e.stopped && e.Status().State != Released {
		e.start()
	}
	return true
}
