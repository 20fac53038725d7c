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

	value     *sharedValue
	retained  bool
	unyielded int // bytes read since the last yield to the scheduler
}

// Owner returns the manager's owner.
func (s *Source) Owner() io.Closer { return s.value.manager.owner }

// Context ends when nobody wants the value any more.
func (s *Source) Context() context.Context { return s.value.ctx }

// Checkpoint is called as the decoder reads. It lets the game and more urgent jobs
// run, and fails if the value is no longer wanted.
func (s *Source) Checkpoint(bytes int) error {
	val := s.value
	val.slotMu.Lock()
	defer val.slotMu.Unlock()
	if !val.decoding || val.waiters > 0 {
		return context.Cause(val.ctx)
	}
	// Decoding a byte costs many times what hashing it does.
	s.unyielded += bytes
	if s.unyielded >= pace.Slice/64 {
		s.unyielded = 0
		pace.Yield()
	}
	return errors.Join(val.slot.Yield(val.ctx), context.Cause(val.ctx))
}

// Concept returns the concept's name. The value may then depend on the name, so it is not
// shared with other concepts that have the same object.
func (s *Source) Concept() string {
	s.value.manager.mu.Lock()
	defer s.value.manager.mu.Unlock()
	if !s.value.complete {
		s.value.sawName = true
	}
	return s.value.concept
}

// Retain keeps the file open until the value is released.
func (s *Source) Retain() {
	if s.File != nil {
		s.File.Hold()
	}
	s.value.manager.mu.Lock()
	defer s.value.manager.mu.Unlock()
	s.retained, s.value.retained = true, s.File
}

func (s *Source) closeUnlessRetained() {
	s.value.manager.mu.Lock()
	retained := s.retained
	s.value.manager.mu.Unlock()
	if !retained {
		_ = s.File.Close() // only read
	}
}

// Scope returns the scope that the value owns.
func (s *Source) Scope() *Scope {
	val := s.value
	val.manager.mu.Lock()
	defer val.manager.mu.Unlock()
	if val.children == nil {
		val.children = val.manager.newScope()
		val.children.owner = val
		if val.view != nil {
			val.children.setView(val.view)
		}
	}
	return val.children
}

// Reading must be called before the scope's file system uses a concept, and done after, with
// whether the content was read. If a decoder owns the scope, the decoder gives up its slot in
// between, and the concept becomes a dependency of its value.
func (s *Scope) Reading(v *view.View, concept string) (done func(gotContent bool)) {
	val := s.owner
	if val == nil {
		return func(gotContent bool) {
			s.manager.mu.Lock()
			defer s.manager.mu.Unlock()
			s.delivered = s.delivered || gotContent
		}
	}
	resume := val.releaseSlot()
	return func(gotContent bool) {
		wanted, known := val.manager.identityOf(v, concept)
		id := wanted
		if c, ok := val.manager.locator.LocalOrStandIn(v, concept); ok && gotContent {
			id.digest = c.Digest
		}
		val.manager.mu.Lock()
		if gotContent || !slices.Contains(val.standIns, concept) {
			val.noteRead(concept, id, known && id != wanted)
		}
		val.manager.mu.Unlock()
		resume()
	}
}

// Context returns a context that ends when a decoder that owns the scope is no
// longer wanted, or else when the loader closes.
func (s *Scope) Context() context.Context {
	if s.owner != nil {
		return s.owner.ctx
	}
	return s.manager.group.Context()
}

// Scale returns the scale of the variant that is being decoded. A job's is 0.
func (s *Source) Scale() float64 { return s.value.key.scale }
