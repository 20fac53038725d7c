package handles

import (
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
	unfinished   int      // replacements that are not done
	waiting      []*Entry // entries whose first value is held back until the swap, so that old and new never mix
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
			s.setView(v)
			s.startRecheck()
		}
	}
}

// recheck checks the entries of the following scopes, or of all, because a concept has
// other content within the same view. The lock is held.
func (m *Manager) recheck(all bool) {
	m.epoch++
	for s := range m.scopes {
		if s.view != nil && (all || s.follow) {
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
		skip = skip || sameObject(working, v, e.concept)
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

func sameObject(a, b *view.View, concept string) bool {
	first, firstErr := a.Resolver.Resolve(concept)
	second, secondErr := b.Resolver.Resolve(concept)
	return firstErr == nil && secondErr == nil && a.ID(first) == b.ID(second)
}
