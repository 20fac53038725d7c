package handles

import (
	"maps"
	"slices"

	"github.com/satchel/satchel/internal/base/pace"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/transport"
)

// A swap is a scope's way from one set of values to the next. The replacements are
// staged, and all are shown in one Update when the last is done.
type swap struct {
	generation int // counts the changes that entries must be checked against
	reviews    int // such checks that are under way
	staged     map[*load]struct{}
	unfinished int      // staged loads that are not done
	held       []*Entry // first values, which wait so as not to show beside old ones
	commitTask Task
	commitDue  bool // commitTask is queued
}

func (s *swap) swapping() bool { return s.reviews > 0 || s.unfinished > 0 }

func (s *Scope) stage(l *load) {
	if s.staged == nil {
		s.staged = map[*load]struct{}{}
	}
	l.staged, s.staged[l] = true, struct{}{}
	s.unfinished++
	l.order.SetClass(l.class())
}

func (s *Scope) unstage(l *load) {
	if l.staged {
		if delete(s.staged, l); !l.done {
			s.finishStaged()
		}
	}
}

func (s *Scope) finishStaged() {
	s.unfinished--
	s.postCommit()
}

func (s *Scope) postCommit() {
	if !s.swapping() && !s.closed && len(s.staged)+len(s.held) > 0 {
		s.commitDue = true
		s.st.Post(&s.commitTask, transport.Normal)
	}
}

// commit shows the staged values. If one of them could not be downloaded, they all
// stay staged, and only its error shows.
func (s *Scope) commit() {
	if s.commitDue = false; s.swapping() {
		return
	}
	blocked := false
	for l := range s.staged {
		if l.blocksSwap() {
			blocked = true
			shown := *l.entry.Shown()
			shown.Err = l.err
			l.entry.publish(&shown)
		}
	}
	if !blocked {
		for l := range s.staged {
			l.entry.show()
		}
	}
	held := s.held
	s.held = nil
	for _, e := range held {
		e.deliverLocked()
	}
}

// Changed moves the following scopes to the shelf's current view.
func (st *Stage) Changed() {
	st.mu.Lock()
	defer st.mu.Unlock()
	v := st.Shelf.Peek()
	for s := range st.scopes {
		if s.follow && s.view != nil && v != nil && s.view != v {
			s.setView(v)
			s.review()
		}
	}
}

// Reconsider checks entries again, because a concept has come to mean something
// else in the same view: those of the following scopes, or of all.
func (st *Stage) Reconsider(all bool) {
	st.mu.Lock()
	defer st.mu.Unlock()
	st.epoch++
	for s := range st.scopes {
		if s.view != nil && (all || s.follow) {
			s.review()
		}
	}
}

// Reload decodes a concept again, and whatever read it.
func (st *Stage) Reload(concept string) {
	st.mu.Lock()
	var stale []*asset
	for _, assets := range st.assets {
		for _, a := range assets {
			if _, read := a.reads[concept]; read || a.concept == concept {
				stale = append(stale, a)
			}
		}
	}
	for s := range st.scopes {
		for _, e := range s.entries {
			if e.concept == concept && e.showing != nil { // it may share another concept's asset
				stale = append(stale, e.showing)
			}
		}
	}
	for _, a := range stale {
		a.unlist()
	}
	st.mu.Unlock()
	st.Reconsider(true)
}

// review starts a check of the scope's entries. The lock is held.
func (s *Scope) review() {
	st := s.st
	s.generation++
	s.reviews++
	generation, v := s.generation, s.view
	st.Group.Go(func() {
		st.mu.Lock()
		entries := slices.Collect(maps.Values(s.entries))
		st.mu.Unlock()
		for i, e := range entries {
			if !s.reviewEntry(e, v, generation) {
				break
			}
			if i%256 == 255 {
				pace.Yield()
			}
		}
		st.mu.Lock()
		defer st.mu.Unlock()
		s.reviews--
		s.postCommit()
	})
}

// reviewEntry starts an entry again if the view wants something else of it. It
// reports false if a later review has taken over.
func (s *Scope) reviewEntry(e *Entry, v *view.View, generation int) bool {
	st := s.st
	st.mu.Lock()
	l, a, skip := e.load, e.showing, e.isJob() || e.stopped
	var working *view.View
	switch {
	case l == nil && e.Shown().Err != nil:
		a = nil
	case l != nil && l.done:
		a = l.asset
	case l != nil:
		// It checks its own result. It need only be stopped if it is fetching the wrong object.
		working, skip = l.view, skip || l.view == nil
	}
	st.mu.Unlock()

	if working != nil {
		skip = skip || sameObject(working, v, e.concept)
	} else if a != nil {
		skip = skip || st.isCurrent(a, v, e.concept)
	}

	st.mu.Lock()
	defer st.mu.Unlock()
	if s.closed || s.generation != generation {
		return false
	}
	if !skip && !e.stopped && e.Shown().State != Released {
		e.start()
	}
	return true
}

func sameObject(a, b *view.View, concept string) bool {
	first, firstErr := a.Resolver.Resolve(concept)
	second, secondErr := b.Resolver.Resolve(concept)
	return firstErr == nil && secondErr == nil && a.ID(first) == b.ID(second)
}
