package indexes

import (
	"time"

	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/format/release"
)

// chooseBetweenBakedAndCached makes the baked index current, or pending, if it is the better
// one. lastBaked is the baked index of the last run, or nil.
func (s *Set) chooseBetweenBakedAndCached(st *state, lastBaked *storedIndex) {
	cached, baked := st.current, st.baked
	if cached == nil {
		st.current = baked
		return
	}
	forced := s.pinned || cached.needsLaterClient(st.profile.ClientVersion)
	if !forced && cached.suitsVersion(st.profile.ClientVersion) && (!bakedIsNewer(baked, cached, lastBaked) || s.mayBeDowngrade(*st)) {
		return
	}
	differs := cached.Digest != baked.Digest
	if differs && !forced && !s.keeper.IsLocal(st.viewOf(baked, nil)) {
		st.pending = baked // it waits for the kept content, as any new index does
		return
	}
	cached.closePages()
	st.current = baked
	if differs {
		st.previous = storedIndex{cached.origin, release.Digest(cached.compiled)}.unread()
	}
	if differs || s.pinned {
		st.pending = nil
	}
}

// bakedIsNewer compares two indexes by their heads. An index without a head has no date,
// so a baked one counts as newer on the first run of the binary that brought it.
func bakedIsNewer(baked, cached *revision, lastBaked *storedIndex) bool {
	switch {
	case cached.origin.isBaked(): // in an earlier binary, or in this one
		return true
	case cached.Digest == baked.Digest:
		return false
	case cached.head != nil && baked.head != nil:
		return baked.head.Supersedes(cached.head, time.Now())
	}
	return lastBaked == nil || lastBaked.Text != baked.origin.Text
}

// mayBeDowngrade reports whether the baked index lacks something that the player has kept, and
// is not known to have deleted it. The current index then stays until the host has answered.
func (s *Set) mayBeDowngrade(st state) bool {
	cached, baked := st.current, st.baked
	known := cached.head != nil && baked.head != nil && baked.head.Supersedes(cached.head, time.Now())
	if known || cached.Digest == baked.Digest || s.remote.address.IsZero() {
		return false
	}
	kept, _ := st.viewOf(cached, nil).Expand(s.keeper.Kept()) // what the index lacks cannot be lost
	return st.viewOf(baked, nil).Lacks(view.Selection{Concepts: kept})
}

// bakedUse returns what a view of a revision takes from the baked index.
func (st state) bakedUse(r *revision) view.BakedUse {
	switch baked := st.baked; {
	case baked == nil || r.isDev():
		return view.BakedForNothing
	case baked.head == nil && r.origin.Binary == baked.origin.Text:
		return view.BakedForNothing
	case baked.head == nil || r.head == nil:
		return view.BakedForMissing
	case r.origin.isBaked() || r == st.current && baked.hasIndexOf(st.pending) || baked.head.Supersedes(r.head, time.Now()):
		return view.BakedForAll
	case r.origin.Binary != baked.origin.Text || baked.head.Published.After(r.head.Published):
		// The binary may be an older one, or be ahead of what has been published.
		return view.BakedForMissing
	}
	return view.BakedForNothing
}
