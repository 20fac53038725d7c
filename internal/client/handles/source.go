package handles

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/satchel/satchel/internal/base/pace"
	"github.com/satchel/satchel/internal/client/locate"
	"github.com/satchel/satchel/internal/client/view"
)

// A Source is what a decoder works from.
type Source struct {
	File *locate.File // nil for a job

	a         *asset
	retained  bool
	unyielded int
}

// Owner returns the stage's owner.
func (s *Source) Owner() io.Closer { return s.a.st.Owner }

// Context ends when nobody wants the value any more.
func (s *Source) Context() context.Context { return s.a.ctx }

// Checkpoint is called as the decoder reads. It lets the game and more urgent jobs
// run, and fails if the value is no longer wanted.
func (s *Source) Checkpoint(bytes int) error {
	a := s.a
	a.slotMu.Lock()
	defer a.slotMu.Unlock()
	if !a.decoding || a.aside > 0 {
		return context.Cause(a.ctx)
	}
	// Decoding a byte costs many times what hashing it does.
	if s.unyielded += bytes; s.unyielded >= pace.Slice/64 {
		s.unyielded = 0
		pace.Yield()
	}
	return errors.Join(a.slot.GiveWay(a.ctx), context.Cause(a.ctx))
}

// Concept returns the concept's name, which makes the value that concept's alone.
func (s *Source) Concept() string {
	s.a.st.mu.Lock()
	defer s.a.st.mu.Unlock()
	if !s.a.complete {
		s.a.named = true
	}
	return s.a.concept
}

// Retain keeps the file open until the value is released.
func (s *Source) Retain() {
	s.a.st.mu.Lock()
	defer s.a.st.mu.Unlock()
	s.retained, s.a.retained = true, s.File
}

func (s *Source) closeUnlessRetained() {
	s.a.st.mu.Lock()
	retained := s.retained
	s.a.st.mu.Unlock()
	if !retained {
		_ = s.File.Close() // only read
	}
}

// Scope returns the scope that the value owns.
func (s *Source) Scope() *Scope {
	a := s.a
	a.st.mu.Lock()
	defer a.st.mu.Unlock()
	if a.children == nil {
		a.children = a.st.newScope()
		if a.children.owner = a; a.view != nil {
			a.children.setView(a.view)
		}
	}
	return a.children
}

// Reading is for a file system over a scope to call around each use of a concept.
// If a decoder owns the scope, its value comes to depend on that concept. done is told
// whether the use got the content.
func (s *Scope) Reading(v *view.View, concept string) (done func(gotContent bool)) {
	a := s.owner
	if a == nil {
		return func(bool) {}
	}
	resume := a.standAside()
	return func(gotContent bool) {
		wanted, known := a.st.identityOf(v, concept)
		id := wanted
		if c, ok := a.st.Supply.Cached(v, concept); ok && gotContent {
			id.digest = c.Digest
		}
		a.st.mu.Lock()
		if gotContent || !slices.Contains(a.standIns, concept) {
			a.noteRead(concept, id, known && id != wanted)
		}
		a.st.mu.Unlock()
		resume()
	}
}

// Context returns a context that ends when a decoder that owns the scope is no
// longer wanted, or else when the loader closes.
func (s *Scope) Context() context.Context {
	if s.owner != nil {
		return s.owner.ctx
	}
	return s.st.Group.Context()
}
