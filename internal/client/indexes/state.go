package indexes

import (
	"maps"
	"slices"
	"time"

	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/format/release"
)

// A state is which indexes a set holds, and for whom. What it points to does not change,
// so a copy of it can be read without a lock.
type state struct {
	profile                           index.Profile
	earlier                           *index.Profile // before the last change of language or tier
	current, pending, previous, baked *revision      // any may be nil

	prepared    bool // the pending index's core and kept content is local
	showPending bool // the view is of the pending index, for a tool or in a recall
	keptEdits   int  // counts the changes to the kept list
	accepted    acceptedHeads

	recalling bool             // the last run crashed, so a newer index does not wait for the game to activate it
	confirmed release.Digest   // the last index that the game has confirmed
	setAside  []release.Digest // indexes that must not become current again
}

func (st state) revisions() []*revision {
	return []*revision{st.current, st.pending, st.previous, st.baked}
}

func (st state) retains(index release.Digest) bool {
	return slices.ContainsFunc(st.revisions(), func(r *revision) bool { return r.hasText(index) })
}

// shown returns the revision from which requests are answered, or nil.
func (st state) shown() *revision {
	if st.showPending && st.pending.isLoaded() {
		return st.pending
	}
	return st.current
}

// active returns the revision that the game is told is current, or nil.
func (st state) active() *revision {
	if st.recalling {
		return st.shown()
	}
	return st.current
}

// viewOf returns a revision as the profile sees it now, or nil if it is not loaded. It
// returns old, which may be nil, if that is the same view.
func (st state) viewOf(r *revision, old *view.View) *view.View {
	if !r.isLoaded() {
		return nil
	}
	p := st.profile
	if p.Time.IsZero() {
		p.Time = time.Now()
	}
	var baked *view.Snapshot
	if st.baked != nil && !r.isDev() { // a baked file must not stand in for the one that is being edited
		baked = st.baked.Snapshot
	}
	if old != nil && old.Snapshot == r.Snapshot && old.Baked == baked && old.BakedUse == st.bakedUse(r) && samePlayer(old.Profile, p) &&
		slices.EqualFunc(r.Index.Changes(old.Profile.Time), r.Index.Changes(p.Time), time.Time.Equal) {
		return old
	}
	return view.New(r.Snapshot, view.Setting{Profile: p, Earlier: st.earlier, Baked: baked, BakedUse: st.bakedUse(r)})
}

// samePlayer compares all of two profiles but the time.
func samePlayer(a, b index.Profile) bool {
	return a.Language == b.Language && a.Quality == b.Quality && a.Platform == b.Platform &&
		a.User == b.User && a.ClientVersion == b.ClientVersion && a.DefaultLanguage == b.DefaultLanguage &&
		maps.Equal(a.Variables, b.Variables) && slices.Equal(a.Qualities, b.Qualities) && slices.Equal(a.FallbackLanguages, b.FallbackLanguages)
}

func (st *state) setProfile(p index.Profile) {
	if old := st.profile; old.Language != p.Language || old.Quality != p.Quality {
		st.earlier = &old
	}
	st.profile = p
}

func (st *state) activate(r *revision) {
	if st.current != nil && !st.current.isDev() && !st.previousIsLastGood() {
		st.previous = st.current
	}
	st.current = r
	st.dropPending()
}

// previousIsLastGood reports whether the game has confirmed the previous index, and not the current one.
func (st state) previousIsLastGood() bool {
	return st.current != nil && !st.current.hasText(st.confirmed) && st.previous.hasText(st.confirmed)
}

func (st *state) dropPending() {
	if st.recalling && st.showPending {
		st.recalling, st.showPending = false, false
	}
	st.pending, st.prepared = nil, false
}

// isSetAside reports whether an index has been set aside. Even that one is better than none.
func (st state) isSetAside(o origin) bool {
	return st.current != nil && slices.Contains(st.setAside, o.Text)
}

// add puts a fetched revision in its place: usually that of the pending one.
func (st *state) add(r *revision, manual bool) {
	if r.head != nil && !r.head.Dev {
		st.accepted = st.accepted.with(acceptedHead{r.origin.From, r.origin.Head})
	}
	switch {
	case r.hasIndexOf(st.current):
		st.current = r
		st.dropPending()
	case r.hasIndexOf(st.pending):
		st.pending = r
	case st.current == nil, r.isDev() && !manual:
		// There is nothing to keep playable, or an artist is waiting.
		st.activate(r)
	default:
		st.pending, st.prepared = r, false
	}
}

// find returns the content of an index that is already in memory, or nil.
func (st state) find(o origin) *content {
	for _, r := range st.revisions() {
		if r.isLoaded() && r.origin.Text == o.Text && r.origin.Base == o.Base {
			return r.content
		}
	}
	return nil
}
