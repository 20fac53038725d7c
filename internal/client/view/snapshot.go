// Package view ties an index to the place it came from, and to a player.
package view

import (
	"cmp"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/client/retention"
)

// A Snapshot is one index, and the URL that its paths resolve against.
type Snapshot struct {
	Index  *index.Index
	Digest cache.Digest // of the index's text
	Base   Base

	users atomic.Int32
}

// Use marks the snapshot as in use, so that collection spares what it names.
func (s *Snapshot) Use() (done func()) {
	s.users.Add(1)
	return sync.OnceFunc(func() { s.users.Add(-1) })
}

// InUse reports whether a Use is outstanding.
func (s *Snapshot) InUse() bool { return s.users.Load() > 0 }

// ID returns the identity of a variant's object.
func (s *Snapshot) ID(v index.Variant) retention.ID {
	if d, ok := v.Digest(); ok {
		return retention.ByDigest(d)
	}
	address := s.Base.Resolve(v.Path())
	// The transport refuses a remote index a local file. This refuses it the cached copy.
	if strings.HasPrefix(address, "file:") && s.Base.url.Scheme != "file" {
		address = s.Base.text + " " + address
	}
	return retention.ByURL(address)
}

// A Base is the folder of an index's URL, with no credentials and no query.
type Base struct {
	url  *url.URL
	text string
}

// BaseOf returns the base of an index's URL. One that does not parse gives a base
// against which nothing can be downloaded.
func BaseOf(indexURL string) Base {
	u, err := url.Parse(indexURL)
	if err != nil || !u.IsAbs() {
		return Base{&url.URL{Path: "/"}, "/"}
	}
	u = u.ResolveReference(&url.URL{Path: "./"})
	u.User = nil
	return Base{u, u.String()}
}

// String returns the base's URL, which ends in a slash.
func (b Base) String() string { return b.text }

// Resolve returns the absolute URL for an escaped reference.
func (b Base) Resolve(ref string) string {
	// Nearly every reference just descends, and parsing would triple the cost of a plan.
	if ref != "" && ref[0] != '/' && ref[0] != '.' && !strings.ContainsAny(ref, ":?") && !strings.Contains(ref, "/.") {
		return b.text + ref
	}
	u, err := b.url.Parse(ref)
	if err != nil {
		return ref // the transport says what is wrong with it
	}
	return u.String()
}

// A View is a snapshot as one profile sees it at one time. It never changes.
type View struct {
	*Snapshot
	Resolver *index.Resolver
	Profile  index.Profile // with its Time set

	mu      sync.RWMutex
	settled map[string]cache.Digest
	warmed  map[string]bool

	refilled sync.Map // language and quality to *index.Resolver
}

// View returns the snapshot as a profile sees it. p.Time must be set.
func (s *Snapshot) View(p index.Profile) (*View, error) {
	r, err := s.Index.For(p)
	if err != nil {
		return nil, err
	}
	return &View{Snapshot: s, Resolver: r, Profile: p, settled: map[string]cache.Digest{}, warmed: map[string]bool{}}, nil
}

// Refilled returns the resolver of the same player with another language and quality.
// An empty one stays as it is.
func (v *View) Refilled(language, quality string) *index.Resolver {
	key := [2]string{language, quality}
	if r, ok := v.refilled.Load(key); ok {
		return r.(*index.Resolver)
	}
	p := v.Profile
	p.Language, p.Quality = cmp.Or(language, p.Language), cmp.Or(quality, p.Quality)
	r, _ := v.Index.For(p) // neither field can make a valid profile invalid
	v.refilled.Store(key, r)
	return r
}

// Settled returns the object that a hashless concept was last found to mean, once
// no question about it is open. It saves building and looking up its URLs.
func (v *View) Settled(concept string) (cache.Digest, bool) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	d, ok := v.settled[concept]
	return d, ok
}

// Settle sets what Settled returns.
func (v *View) Settle(concept string, d cache.Digest) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.settled[concept] = d
}

// SetWarm notes whether a concept's dependencies have been sent for, and reports
// whether that was so before.
func (v *View) SetWarm(concept string, warm bool) (was bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	was, v.warmed[concept] = v.warmed[concept], warm
	return was
}
