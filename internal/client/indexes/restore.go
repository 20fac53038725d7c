package indexes

import (
	"cmp"
	"fmt"

	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/client/embedded"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/format/release"
)

// restore returns the state to start with. On a warm start it reads one record and one page.
func (s *Set) restore(profile index.Profile, files *embedded.Files) (st state, provisional bool, err error) {
	locations, err := s.remote.address.locations(profile)
	if err != nil {
		return st, false, err
	}
	at := locations[0]
	var stored storedState
	stored, s.records.saved = readState(s.cache, statePrefix+s.records.owner)
	st = state{profile: profile, accepted: stored.Accepted}
	if st.baked, err = s.openBaked(files, stored.Baked, view.BaseOf(at.url)); err != nil {
		return st, false, fmt.Errorf("the baked index: %w", err)
	}

	s.applyVerdicts(&st, &stored)

	// Two players, or two versions of the game, may take turns at one cache.
	if stored.previousIsFor(at, profile.ClientVersion) {
		stored.Current, stored.Pending, stored.Previous = stored.Previous, nil, stored.Current
	}
	for _, x := range []*storedIndex{stored.Current, stored.Pending, stored.Previous} {
		switch {
		case x == nil || !s.remote.trust.acceptsStored(x.origin, at):
		case st.current == nil:
			if st.current, err = x.open(s.cache); err != nil {
				s.log.Warn("a cached index is unusable", "error", err)
			}
		case x == stored.Pending:
			st.pending = x.unread()
		default:
			st.previous = x.unread()
		}
	}
	cached := st.current
	if st.baked != nil {
		s.chooseBetweenBakedAndCached(&st, stored.Baked)
	}
	if cached != nil && cached == st.current && !s.pinned {
		provisional = !cached.suitsVersion(profile.ClientVersion) || !cached.origin.isBaked() && cached.origin.URL != at.id
	}
	return st, provisional, nil
}

// previousIsFor reports whether the previous index, and not the current one, is the one
// for a URL and client version.
func (st storedState) previousIsFor(at location, clientVersion string) bool {
	if st.Current == nil || st.Current.isBaked() || st.Previous == nil || st.Previous.URL != at.id {
		return false
	}
	if st.Current.URL != st.Previous.URL {
		return true
	}
	head, err := release.DecodeHead(st.Current.Head)
	if err != nil {
		return false
	}
	return givesVersion(head, st.Previous.Text, clientVersion) && !givesVersion(head, st.Current.Text, clientVersion)
}

// openBaked returns nil if there are no baked files. last is the baked index of the last run, or nil.
func (s *Set) openBaked(files *embedded.Files, last *storedIndex, base view.Base) (*revision, error) {
	if files == nil {
		return nil, nil
	}
	digest, err := files.IndexDigest()
	if err != nil {
		return nil, err
	}
	o := origin{Text: release.Digest(digest), Base: base.String()}
	if files.Head != nil {
		if o.Head, err = files.Head.Encode(nil); err != nil {
			return nil, err
		}
	}
	if last != nil && last.Text == o.Text { // the compiled form in the cache saves a parse
		if r, err := (storedIndex{o, last.Compiled}).open(s.cache); err == nil {
			return r, nil
		}
	}
	return parseBaked(files, o)
}

func parseBaked(files *embedded.Files, o origin) (*revision, error) {
	text, err := files.ReadIndex()
	if err != nil {
		return nil, err
	}
	if release.Sum(text) != o.Text {
		return nil, fmt.Errorf("it does not match %s: bake it again, and keep version control from changing line endings", release.BakedHead)
	}
	return parse(text, o)
}

// finishLoading reads the rest of the indexes that restore opened, and replaces any that
// proves damaged. Nothing else changes the revisions until it has returned.
func (s *Set) finishLoading(files *embedded.Files) {
	s.records.mu.Lock()
	defer s.records.mu.Unlock()
	old := s.copyOfState()
	load := func(r *revision) *revision {
		if r == nil {
			return nil
		}
		loaded, err := r.load(s.cache)
		if err != nil {
			s.log.Warn("a cached index is unusable", "error", err)
		}
		return loaded
	}
	baked := load(old.baked)
	if baked == nil && old.baked != nil {
		baked, _ = parseBaked(files, old.baked.origin) // if it has gone bad since Open, there is none
	}
	loadOnce := func(r *revision) *revision {
		if r == old.baked {
			return baked
		}
		return load(r)
	}
	current, pending, previous := loadOnce(old.current), loadOnce(old.pending), old.previous
	if current != nil && old.previousIsLastGood() {
		previous = load(previous) // its kept content stays pinned, in case the game goes back to it
	}
	if current == nil {
		current, previous = cmp.Or(load(previous), baked), nil
	}
	if current == nil {
		current, pending = pending, nil
	}
	s.edit(func(st *state) { st.current, st.pending, st.previous, st.baked = current, pending, previous, baked })
}
