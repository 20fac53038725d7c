package indexes

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/client/probe"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/format/release"
)

const (
	verdictsPrefix = "v1/verdicts/"

	// maxUnconfirmedStarts is how many runs may start on an index without confirming it. One or
	// two may have been a player who quit at once.
	maxUnconfirmedStarts = 3
)

// errSetAside means that the host still names an index that has been set aside.
var errSetAside = errors.New("the index has been set aside")

// verdicts is the record of what the game has said about indexes.
type verdicts struct {
	Confirmed release.Digest `json:"confirmed,omitzero"` // the last that was

	// The rest is forgotten when Binary changes, because a new game may cope with an index.
	Binary    string           `json:"binary,omitempty"`
	Candidate release.Digest   `json:"candidate,omitzero"`
	Starts    int              `json:"starts,omitempty"` // on Candidate, none of which confirmed it
	SetAside  []release.Digest `json:"setAside,omitempty"`
}

func (v *verdicts) forBinary(st state) {
	if binary := fingerprint(fmt.Sprint(st.binary(), st.profile.ClientVersion)); v.Binary != binary {
		*v = verdicts{Confirmed: v.Confirmed, Binary: binary}
	}
}

// editVerdicts changes the record, and the state's copy of it.
func (s *Set) editVerdicts(edit func(*verdicts)) error {
	s.verdictsMu.Lock()
	defer s.verdictsMu.Unlock()
	return editJSON(s.cache, verdictsPrefix+s.records.owner, func(v *verdicts) {
		s.mu.Lock()
		defer s.mu.Unlock()
		v.forBinary(s.state)
		edit(v)
		s.state.confirmed, s.state.setAside = v.Confirmed, v.SetAside
	})
}

func (s *Set) countUnconfirmedStart(r *revision) error {
	return s.editVerdicts(func(v *verdicts) {
		if v.Candidate != r.origin.Text {
			v.Candidate, v.Starts = r.origin.Text, 0
		}
		v.Starts++
	})
}

// applyVerdicts goes back to the previous index if the stored one has been rejected, or has
// had all its chances to be confirmed. It is part of restore.
func (s *Set) applyVerdicts(st *state, stored *storedState) {
	name := verdictsPrefix + s.records.owner
	v := readJSON[verdicts](s.cache, name)
	v.forBinary(*st)
	bad := stored.Current
	if bad != nil && s.mustConfirm && v.Candidate == bad.Text && v.Starts >= maxUnconfirmedStarts && (stored.Previous != nil || st.baked != nil) {
		v.Candidate, v.Starts, v.SetAside = release.Digest{}, 0, append(v.SetAside, bad.Text)
		if err := editJSON(s.cache, name, func(old *verdicts) { *old = v }); err != nil {
			s.log.Warn("the index that was set aside could not be recorded", "error", err)
		}
		s.log.Warn("an index was never confirmed, so the last good one takes its place", "starts", maxUnconfirmedStarts)
		s.emit(probe.SetAside, newRevision(nil, bad.origin))
	}
	st.confirmed, st.setAside = v.Confirmed, v.SetAside
	if bad != nil && slices.Contains(v.SetAside, bad.Text) {
		stored.Current, stored.Previous = stored.Previous, nil
	}
	if stored.Pending != nil && slices.Contains(v.SetAside, stored.Pending.Text) {
		stored.Pending = nil
	}
}

// Confirm records that the index with which this run started is good. It waits for the disk.
func (s *Set) Confirm(ctx context.Context) error {
	if _, err := s.View(ctx, view.Selection{}); err != nil {
		return err
	}
	started := s.startedWith.Load()
	if started == nil || started.index == s.copyOfState().confirmed {
		return nil
	}
	err := s.editVerdicts(func(v *verdicts) {
		if s.state.retains(started.index) { // otherwise the last good one would give way to none
			v.Confirmed = started.index
		}
		v.Candidate, v.Starts = release.Digest{}, 0
		v.SetAside = slices.DeleteFunc(v.SetAside, func(d release.Digest) bool { return d == started.index })
	})
	s.noteSurvival(true)
	s.edit(func(*state) {}) // the last good index need not stay pinned
	return errors.Join(err, s.cache.Sync())
}

// Reject sets the current or the pending index aside, until the host names another. In place of
// the current one it activates the last good one. It waits for the disk.
func (s *Set) Reject(ctx context.Context, id string) error {
	if _, err := s.View(ctx, view.Selection{}); err != nil {
		return err
	}
	before := s.copyOfState()
	bad, good := before.pending, before.current
	switch {
	case slices.ContainsFunc(before.setAside, func(d release.Digest) bool { return d.String() == id }):
		return nil
	case before.current.Digest.String() == id:
		bad, good = before.current, s.lastGood(before)
	case bad == nil || bad.Digest.String() != id:
		return fmt.Errorf("index %.16s cannot be rejected: it is neither the current nor the pending one", id)
	}
	if good == nil || bad.origin.Text == before.binary() {
		return fmt.Errorf("index %.16s cannot be rejected: there is no earlier one to go back to", id)
	}
	s.emit(probe.Rejected, bad)
	err := s.editVerdicts(func(v *verdicts) { v.SetAside = append(v.SetAside, bad.origin.Text) })
	s.emit(probe.SetAside, bad)
	s.edit(func(st *state) {
		switch {
		case bad.hasIndexOf(st.current):
			st.current, st.previous = good, nil
		case bad.hasIndexOf(st.pending):
			st.dropPending()
		case bad.hasIndexOf(st.previous): // a newer one has been activated meanwhile
			st.previous = good
		}
	})
	if started := s.startedWith.Load(); started != nil && started.index == bad.origin.Text {
		s.beginRun(s.copyOfState()) // the game starts over, and what it confirms next is the good index
	}
	s.refreshes.replan.Fire()
	return errors.Join(err, s.Sync())
}

// lastGood returns the previous index, or the baked one if that is newer, the only one, or the
// only one for this client version. It may return nil.
func (s *Set) lastGood(st state) *revision {
	if st.previous == nil {
		return st.baked
	}
	s.records.mu.Lock()
	defer s.records.mu.Unlock()
	previous, err := st.previous.load(s.cache)
	if err != nil {
		return st.baked
	}
	if st.baked != nil && (!previous.suitsVersion(st.profile.ClientVersion) || bakedIsNewer(st.baked, previous, &storedIndex{origin: st.baked.origin})) {
		return st.baked
	}
	return previous
}

// emit publishes an event about an index.
func (s *Set) emit(stage probe.Stage, r *revision) {
	e := probe.Event{Stage: stage, Object: cache.Digest(r.origin.Text)}
	if r.head != nil {
		e.Release = r.head.Sequence
	}
	s.events.Emit(e)
}
