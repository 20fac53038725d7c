package indexes

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/client/keeping"
	"github.com/satchel/satchel/internal/client/overrides"
	"github.com/satchel/satchel/internal/client/page"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/format/seal"
	"github.com/satchel/satchel/transport"
)

// Activation says when a newer index becomes current. Package loader documents the values.
type Activation int

// The ways to activate.
const (
	Automatic Activation = iota
	Manual
	Pinned
	Ask
)

// A config is what never changes during a run.
type config struct {
	activation         Activation
	mustConfirm, watch bool
	refreshEvery       time.Duration
	address            Address
	trust              trust
	builtWith          page.Build
	overrides          *overrides.Layers
	jitter             float64 // from 0 to 1, so that clients that started together drift apart
}

// updatable reports whether a release can change what the game reads.
func (c config) updatable() bool { return c.activation != Pinned && !c.watch && !c.address.IsZero() }

// A phase is how far a run has come.
type phase int

const (
	reading phase = iota // the stored indexes are being read
	waiting              // the first requests wait for the refresh, because of a doubt
	running
)

// A doubt is a reason not to start on the index that the device has.
type doubt int

const (
	noDoubt          doubt = iota
	mayBeStale             // it came from another URL, or the index is a local file
	olderThanProgram       // it was chosen for another version of the program
	crashed                // the last run died before its refresh had ended
	devServer              // a development server lacks its objects, or has newer ones
)

// A fetchStage is how far the request for the head and its index has come.
type fetchStage int

const (
	idle      fetchStage = iota
	asking               // the host has not answered yet
	receiving            // it has
)

// An updateStage is how far the pending index has come.
type updateStage int

const (
	noUpdate  updateStage = iota
	offered               // it waits for the game to agree
	wanted                // its core and kept content is to be downloaded
	preparing             // that is under way
	stalled               // that has failed, and the next refresh tries again
	prepared              // it waits for the game to activate it
)

// slots are the indexes that a loader retains. Any may be nil.
type slots struct {
	current, pending, previous, baked *revision

	// aside is the index from which the game has gone back. What was kept under it
	// stands in for kept content that the current one has not got yet.
	aside *revision

	// other is the index of a player with another URL, once updates have pushed it out of previous.
	other *revision
}

func (s slots) all() []*revision {
	return []*revision{s.current, s.pending, s.previous, s.baked, s.aside, s.other}
}

// withText returns the revision that has an index, or nil.
func (s slots) withText(index release.Digest) *revision {
	if i := slices.IndexFunc(s.all(), func(r *revision) bool { return r.hasText(index) }); i >= 0 {
		return s.all()[i]
	}
	return nil
}

// find returns the content of an index that is already in memory, or nil.
func (s slots) find(o origin) *content {
	for _, r := range s.all() {
		if r.isLoaded() && r.origin.Text == o.Text && r.origin.Base == o.Base {
			return r.content
		}
	}
	return nil
}

// binary tells one build of the game from another, as far as its baked index can.
func (s slots) binary() (baked release.Digest) {
	if s.baked != nil {
		baked = s.baked.origin.Text
	}
	return baked
}

// A state is all that the rules know. What it points to does not change, so a copy of it
// can be read without a lock.
type state struct {
	config
	profile index.Profile
	earlier *index.Profile // before the last change of language or tier
	paused  bool           // background downloads are
	peeking bool           // a tool wants to see the pending index
	secrets []seal.Secret  // with which the game has unlocked bundles

	slots
	accepted acceptedHeads
	verdicts verdicts
	judge    string // names this binary's verdicts
	rulings  int    // how many this run has made

	announced release.Digest // the last update of which the game has been told

	phase  phase
	doubt  doubt // why the run waits, while it does
	opened time.Time
	noted  bool // the cache has a note of this run, by which the next one can tell that it died

	refreshes
	update
}

// refreshes numbers a run's refreshes from 1. Each asks the host, and ends when the index that
// is then pending has become ready or has failed to.
type refreshes struct {
	requested, begun, fetched, ended int // the last that has come so far
	awaited                          int // the last that the game has waited for

	fetch        fetchStage
	fetchErr     error     // of the last fetch
	failure      error     // the last since a refresh has succeeded
	failingSince time.Time // in the way of that one
	due          time.Time // when a refresh begins by itself, or zero
}

// An update is the progress of the pending index.
type update struct {
	stage      updateStage
	unfit      doubt // why the current index cannot serve until the pending one is ready
	agreed     bool  // the game waits for this preparation, so no pause holds it back
	job        int   // the last preparation that was begun
	class      transport.Class
	prepareErr error
	cutOff     bool // the preparation has failed, and the host has not answered for the head since
}

// active returns the revision that the game is told is current, or nil.
func (st state) active() *revision {
	// With no network, the pending index could serve less than the current one.
	if st.unfit != noDoubt && !st.cutOff {
		return st.pending
	}
	return st.current
}

// shown returns the revision from which requests are answered, or nil.
func (st state) shown() *revision {
	if st.peeking && st.pending.isLoaded() {
		return st.pending
	}
	return st.active()
}

// newest returns the revision for a request that the shown one cannot serve, or nil. A game
// that chooses when to update is given no other.
func (st state) newest() *revision {
	if st.activation == Automatic && st.phase != reading {
		return cmp.Or(st.pending, st.current)
	}
	return st.shown()
}

func (st state) isSetAside(r *revision) bool {
	return r != nil && slices.Contains(st.verdicts.SetAside, r.origin.Text)
}

// unconfirmed reports whether the game confirms its indexes, and has not confirmed the current one.
func (st state) unconfirmed() bool {
	confirmed := st.verdicts.Confirmed
	return (st.mustConfirm || confirmed != release.Digest{}) && st.current != nil && !st.current.hasText(confirmed)
}

// onTrial reports whether this run counts against the current index, unless the game confirms.
func (st state) onTrial(now time.Time) bool {
	return st.mustConfirm && st.updatable() && st.unconfirmed() && !st.current.origin.isBaked() && st.lastGood(now) != nil
}

// lastGood returns the index to go back to from the current one: the previous one, or the baked
// one if that is newer, the only one, or the only one for this client version. It may return nil.
func (st state) lastGood(now time.Time) *revision {
	previous, baked := st.previous, st.baked
	switch {
	case st.current.hasText(st.binary()):
		return nil
	case baked != nil && (previous == nil || !previous.suitsVersion(st.profile.ClientVersion) || baked.isNewerThan(previous, st.binary(), now)):
		return baked
	}
	return previous
}

// viewOf returns a revision as the profile sees it now, or nil if it is not loaded. It
// returns one of the known views, which may be nil, if that is the same.
func (st state) viewOf(r *revision, now time.Time, known ...*view.View) *view.View {
	return st.viewWith((*content).shown, r, now, known)
}

// wholeViewOf is viewOf for the keeper, which also sees the bundles that only earlier runs have unlocked.
func (st state) wholeViewOf(r *revision, now time.Time, known ...*view.View) *view.View {
	return st.viewWith((*content).whole, r, now, known)
}

func (st state) viewWith(snapshotOf func(*content) *view.Snapshot, r *revision, now time.Time, known []*view.View) *view.View {
	if !r.isLoaded() {
		return nil
	}
	snapshot := snapshotOf(r.content)
	setting := view.Setting{Profile: st.profile, Earlier: st.earlier, Overrides: st.overrides, BakedUse: st.bakedUse(r, now)}
	if setting.Profile.Time.IsZero() {
		setting.Profile.Time = now
	}
	if st.baked != nil && !r.isDev() { // a baked file must not stand in for the one that is being edited
		setting.Baked = st.baked.Snapshot
	}
	if st.aside != nil && r == st.current {
		setting.SetAside = snapshotOf(st.aside.content)
	}
	for _, v := range known {
		if v != nil && v.Snapshot == snapshot && v.Baked == setting.Baked && v.BakedUse == setting.BakedUse && v.SetAside == setting.SetAside &&
			samePlayer(v.Profile, setting.Profile) && slices.EqualFunc(r.Index.Changes(v.Profile.Time), r.Index.Changes(setting.Profile.Time), time.Time.Equal) {
			return v
		}
	}
	return view.New(snapshot, setting)
}

// samePlayer compares all of two profiles but the time.
func samePlayer(a, b index.Profile) bool {
	return a.Language == b.Language && a.Quality == b.Quality && a.Platform == b.Platform &&
		a.User == b.User && a.ClientVersion == b.ClientVersion && a.DefaultLanguage == b.DefaultLanguage &&
		maps.Equal(a.Variables, b.Variables) && slices.Equal(a.Qualities, b.Qualities) && slices.Equal(a.FallbackLanguages, b.FallbackLanguages)
}

// bakedUse returns what a view of a revision takes from the baked index.
func (st state) bakedUse(r *revision, now time.Time) view.BakedUse {
	switch baked := st.baked; {
	case baked == nil || r.isDev():
		return view.BakedForNothing
	case baked.head == nil && r.origin.Binary == baked.origin.Text:
		return view.BakedForNothing
	case baked.head == nil || r.head == nil:
		return view.BakedForMissing
	case r.origin.isBaked() || r == st.current && baked.sameAs(st.pending) || baked.supersedes(r, now):
		return view.BakedForAll
	case r.origin.Binary != baked.origin.Text || baked.head.Published.After(r.head.Published):
		// The binary may be an older one, or be ahead of what has been published.
		return view.BakedForMissing
	}
	return view.BakedForNothing
}

// retained returns what the keeper must know. It reuses views that are still right.
func (st state) retained(now time.Time, last keeping.Retained, shown *view.View) keeping.Retained {
	r := keeping.Retained{
		Current: st.wholeViewOf(st.current, now, shown, last.Current), Pending: st.wholeViewOf(st.pending, now, shown, last.Pending),
		Settled: st.ended > 0, Dev: st.current.isDev(),
	}
	if st.unconfirmed() {
		r.LastGood = st.wholeViewOf(st.lastGood(now), now, last.LastGood)
	}
	for _, other := range []*revision{st.previous, st.baked, st.aside} {
		if other.isLoaded() {
			r.Others = append(r.Others, other.whole())
		}
	}
	return r
}
