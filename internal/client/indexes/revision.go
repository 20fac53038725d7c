package indexes

import (
	"crypto/sha256"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/base/pace"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/format/release"
)

// A revision is an index, with the answer in which it came. It never changes: if the host
// gives the same index again, a new revision shares the content of the old one.
type revision struct {
	*content
	origin origin
	head   *release.Head // nil if the URL gave the index itself
}

// An origin says which index a revision has, and where that came from. It is stored as JSON.
type origin struct {
	Text release.Digest `json:"text"`
	Base string         `json:"base"`

	// These are fingerprints of URLs, and are empty for a baked index.
	URL   string `json:"url,omitempty"`   // the profile's
	From  string `json:"from,omitempty"`  // the one that served, which may be another language's
	Asker string `json:"asker,omitempty"` // that one with its signature, and the request's headers

	// Binary is the baked index of the game that fetched this one.
	Binary release.Digest `json:"binary,omitzero"`

	// Client is that game's version, and Page the [config.pageMark] for which this index is new enough.
	Client string         `json:"client,omitempty"`
	Page   release.Digest `json:"page,omitzero"`

	Head         []byte `json:"head,omitempty"`
	ETag         string `json:"etag,omitempty"`
	LastModified string `json:"lastModified,omitempty"`
}

func (o origin) isBaked() bool { return o.URL == "" }

// A content is an index in memory, and how much of it is in the cache.
type content struct {
	*view.Snapshot // nil for a stored index that nothing has needed yet

	unedited *content // the index to which a development server's edits were applied, or nil

	opened atomic.Pointer[opening] // nil if it has no locked bundle; it changes only under Set.turn

	// These are guarded by Set.turn.
	parts    []storedPart
	text     []byte       // until it is stored
	compiled cache.Digest // of the compiled form, once that is stored
	pages    io.Closer    // the compiled form, while the index still reads from it
}

// A storedPart is the text of a locked bundle's part of an index.
type storedPart struct {
	digest cache.Digest
	text   []byte // until it is stored
}

func newRevision(c *content, o origin) *revision {
	r := &revision{content: c, origin: o}
	if o.Head != nil {
		r.head, _ = release.DecodeHead(o.Head) // it was decoded before
	}
	return r
}

func newSnapshot(x *index.Index, o origin) *view.Snapshot {
	return &view.Snapshot{Index: x, Digest: cache.Digest(o.Text), Base: view.BaseOf(o.Base)}
}

// parse makes a revision from an index's text.
func parse(text []byte, o origin) (*revision, error) {
	x, err := index.Parse(text)
	if err != nil {
		return nil, err
	}
	return newRevision(&content{Snapshot: newSnapshot(x, o), text: text}, o), nil
}

// These methods accept a nil revision.

func (r *revision) isLoaded() bool { return r != nil && r.Snapshot != nil }

func (r *revision) isDev() bool { return r != nil && r.head != nil && r.head.Dev }

func (r *revision) hasText(index release.Digest) bool { return r != nil && r.origin.Text == index }

func (r *revision) isFrom(at location) bool { return r != nil && r.origin.URL == at.id }

func (r *revision) hasID(id string) bool { return r != nil && r.origin.Text.String() == id }

func (r *revision) sameAs(other *revision) bool {
	return r != nil && other.hasText(r.origin.Text) && r.origin.Base == other.origin.Base
}

func (r *revision) info() (Info, bool) {
	if !r.isLoaded() {
		return Info{}, false
	}
	return Info{r.shown(), r.head}, true
}

// suitsVersion reports whether the revision's index is one that its head gives a client version.
func (r *revision) suitsVersion(clientVersion string) bool {
	return r.head == nil || r.origin.isBaked() || givesVersion(r.head, r.origin.Text, clientVersion)
}

// givesVersion reports whether a head gives an index to a client version, in or out of its rollout.
func givesVersion(head *release.Head, index release.Digest, clientVersion string) bool {
	heads := []release.Head{{Indexes: head.Indexes}}
	if head.Rollout != nil {
		heads = append(heads, release.Head{Indexes: head.Rollout.Indexes})
	}
	return slices.ContainsFunc(heads, func(h release.Head) bool {
		o, err := h.IndexFor(clientVersion)
		return err == nil && o.SHA256 == index
	})
}

// needsLaterClient reports whether the revision's index was made for later versions of the game than this one.
func (r *revision) needsLaterClient(clientVersion string) bool {
	return !r.suitsVersion(clientVersion) && clientVersion != "" && release.CompareVersions(r.minVersion(), clientVersion) > 0
}

// minVersion returns the lowest client version to which the revision's head gives its index.
func (r *revision) minVersion() string {
	if r.head != nil {
		for _, own := range r.head.AllRanges() {
			if own.SHA256 == r.origin.Text {
				return own.MinVersion
			}
		}
	}
	return ""
}

// supersedes reports whether a baked revision is known to have replaced another.
func (r *revision) supersedes(other *revision, now time.Time) bool {
	return r.head != nil && other.head != nil && r.head.Supersedes(other.head, now)
}

// isNewerThan compares a baked revision with a cached one. An index without a head has no date, so a
// baked one counts as newer on the first run of its binary. lastBaked is the last run's baked index.
func (r *revision) isNewerThan(cached *revision, lastBaked release.Digest, now time.Time) bool {
	switch {
	case cached.origin.isBaked(): // in an earlier binary, or in this one
		return true
	case cached.hasText(r.origin.Text):
		return false
	case cached.head != nil && r.head != nil:
		return r.supersedes(cached, now)
	}
	return !r.hasText(lastBaked)
}

// sum hashes a text that may be too long to hash without yielding.
func sum(text []byte) release.Digest {
	h := sha256.New()
	_, _ = pace.Write(h, text) // a hash never fails
	return release.Digest(h.Sum(nil))
}
