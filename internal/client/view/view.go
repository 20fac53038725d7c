// Package view joins an index to a player. A [Snapshot] is an index with the URL that it
// came from, and a [View] is a snapshot as one profile sees it at one time. A request is
// answered from one view, which is how a level never mixes two releases.
package view

import (
	"cmp"
	"errors"
	"sync"
	"time"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/client/overrides"
	"github.com/satchel/satchel/internal/client/workers"
)

// A View is a snapshot as one profile sees it at one time. Its exported fields never change.
// It is safe for concurrent use.
type View struct {
	*Snapshot
	Setting
	Resolver Resolver

	mu             sync.RWMutex // guards the two maps; no other lock is taken under it
	digests        map[string]cache.Digest
	needsRequested map[string]bool

	published struct {
		once sync.Once
		view *View
	}
	resolvers sync.Map // language and quality to *index.Resolver
}

// A Setting is all that a view depends on, besides its snapshot.
type Setting struct {
	Profile   index.Profile  // valid, and with its Time set
	Earlier   *index.Profile // the profile before the last change of language or tier, or nil
	Baked     *Snapshot      // the index in the binary, or nil
	BakedUse  BakedUse
	Overrides *overrides.Layers // or nil
	SetAside  *Snapshot         // the index from which the game has gone back to this one, or nil
}

// New returns a snapshot as a player sees it.
func New(s *Snapshot, setting Setting) *View {
	return &View{Snapshot: s, Setting: setting, Resolver: newResolver(s, setting), digests: map[string]cache.Digest{}, needsRequested: map[string]bool{}}
}

// EarlierResolver returns the resolver for the language and tier that the player had before, or nil.
func (v *View) EarlierResolver() *index.Resolver {
	if v.Earlier == nil {
		return nil
	}
	return v.ResolverFor(v.Earlier.Language, v.Earlier.Quality)
}

// At returns the view as it would be at another time.
func (v *View) At(t time.Time) *View {
	later := v.Setting
	later.Profile.Time = t
	return New(v.Snapshot, later)
}

// horizon is how far ahead core and kept content is fetched for date windows.
const horizon = 14 * 24 * time.Hour

// Upcoming returns the view, and the views that date windows will soon turn it into. It includes
// those of the next run, before that has unlocked anything.
func (v *View) Upcoming() []*View {
	views := []*View{v}
	for _, t := range v.Index.Changes(v.Profile.Time) {
		if t.Sub(v.Profile.Time) <= horizon {
			views = append(views, v.At(t))
		}
	}
	if v.keyless != nil {
		views = append(views, New(v.keyless, v.Setting).Upcoming()...)
	}
	return views
}

// OfBaked returns the baked index as the same profile sees it, or nil if there is none.
func (v *View) OfBaked() *View {
	switch v.Baked {
	case nil:
		return nil
	case v.Snapshot:
		return v
	}
	return New(v.Baked, v.Published().Setting)
}

// OfSetAside returns the index that has been set aside as the same profile sees it, or nil if there is none.
func (v *View) OfSetAside() *View {
	if v.SetAside == nil {
		return nil
	}
	return New(v.SetAside, Setting{Profile: v.Profile, Earlier: v.Earlier})
}

// ResolverFor returns the resolver of the same player with another language and quality.
// An empty one stays as it is.
func (v *View) ResolverFor(language, quality string) *index.Resolver {
	key := [2]string{language, quality}
	if r, ok := v.resolvers.Load(key); ok {
		return r.(*index.Resolver)
	}
	p := v.Profile
	p.Language, p.Quality = cmp.Or(language, p.Language), cmp.Or(quality, p.Quality)
	r, _ := v.Index.For(p) // neither field can make a valid profile invalid
	v.resolvers.Store(key, r)
	return r
}

// KnownDigest returns the object of a concept that has no hash, once the host has nothing more
// to say about it. That saves building and looking up its URLs on each read.
func (v *View) KnownDigest(concept string) (cache.Digest, bool) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	d, ok := v.digests[concept]
	return d, ok
}

// SetKnownDigest sets what KnownDigest returns.
func (v *View) SetKnownDigest(concept string, d cache.Digest) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.digests[concept] = d
}

// MarkNeedsRequested notes whether a concept's dependencies have been requested, and reports
// whether that was so before.
func (v *View) MarkNeedsRequested(concept string, requested bool) (was bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	was, v.needsRequested[concept] = v.needsRequested[concept], requested
	return was
}

// A Change is a reason for a concept to get a different answer from before. The parts of
// a loader publish changes on one feed, and that is the only way in which a part calls
// those that were built on it.
type Change int

const (
	// Replaced means that there is a new current view: the index, the profile or a date window has changed.
	Replaced Change = iota

	// Improved means that a better copy has arrived for a concept that had a stand-in.
	Improved

	// Overridden means that a tool has replaced a concept's content, or restored it.
	Overridden

	// NetworkBack means that what failed for want of a network is worth trying now.
	NetworkBack
)

// Changes is a loader's feed of changes. A publisher holds no lock that a subscriber takes.
type Changes = workers.Feed[Change]

// An Error is a failure to deliver one concept.
type Error struct {
	Concept string
	Err     error
}

func (e *Error) Error() string {
	if unknown, ok := errors.AsType[*index.UnknownError](e.Err); ok && unknown.Name == e.Concept {
		return e.Err.Error()
	}
	return "concept \"" + e.Concept + "\": " + e.Err.Error()
}

func (e *Error) Unwrap() error { return e.Err }

// ForConcept names the concept in an error. It returns nil for nil.
func ForConcept(concept string, err error) error {
	if e, ok := err.(*Error); err == nil || ok && e.Concept == concept { //nolint:errorlint // only the outermost counts
		return err
	}
	return &Error{concept, err}
}
