package indexes

import (
	"fmt"

	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/format/release"
)

// restore picks the index to start with. On a warm start it reads one record and
// one page.
func (s *Shelf) restore() error {
	locations, err := s.opts.Address.locations(s.profile)
	if err != nil {
		return err
	}
	at := locations[0]
	store := s.opts.Supply.Stock
	var st state
	st, s.saved = readState(store, statePrefix+s.owner)
	if s.baked, err = s.restoreBaked(st.Baked, view.BaseOf(at.url).String()); err != nil {
		return fmt.Errorf("the baked index: %w", err)
	}
	s.seen = st.Seen

	// Two players or two versions of the game may take turns at one cache.
	if s.previousIsOwn(st, at) {
		st.Current, st.Pending, st.Previous = st.Previous, nil, st.Current
	}
	var cached *edition
	for _, r := range []*ref{st.Current, st.Pending, st.Previous} {
		switch {
		case r == nil || !s.trustsStored(r, at):
		case cached == nil:
			if cached, err = openEdition(store, *r); err != nil {
				s.opts.Log.Warn("a cached index is unusable", "error", err)
			}
		case r == st.Pending:
			s.pending = &edition{ref: *r}
		default:
			s.previous = &edition{ref: *r}
		}
	}
	current, pending := cached, s.pending
	otherVersion := cached != nil && cached.head != nil && !s.suitsClient(cached)
	if s.baked != nil && (cached == nil || s.opts.Pinned || otherVersion || s.bakedIsNewer(cached, st.Baked)) {
		if current = s.baked; s.opts.Pinned {
			pending = nil
		}
		if cached != nil && cached.Digest != s.baked.Digest {
			pending = nil
			// Kept bundles stay playable: the new binary's index waits for them like any other.
			if !s.opts.Pinned && !otherVersion && !s.hasKept(s.baked) {
				current, pending = cached, s.baked
			} else {
				s.previous = &edition{ref: cached.ref}
			}
		}
	}
	if cached != nil && cached != current && cached.pages != nil {
		_ = cached.pages.Close()
	}
	s.doubtful = current == cached && cached != nil && !s.opts.Pinned &&
		(otherVersion || cached.ref.URL != "" && cached.ref.URL != at.id)
	s.current, s.pending = current, pending
	if current != nil {
		s.view.Store(s.viewOf(current.Snapshot, nil))
	}
	return nil
}

func (s *Shelf) restoreBaked(stored *ref, base string) (*edition, error) {
	files := s.opts.Supply.Baked
	if files == nil {
		return nil, nil
	}
	digest, err := files.IndexDigest()
	if err != nil {
		return nil, err
	}
	r := ref{Text: release.Digest(digest), Base: base}
	if files.Head != nil {
		if r.Head, err = files.Head.Encode(nil); err != nil {
			return nil, err
		}
	}
	var e *edition
	if stored != nil && stored.Text == r.Text {
		r.Compiled = stored.Compiled
		e, _ = openEdition(s.opts.Supply.Stock, r) // the cached form only saves time
	}
	if e == nil {
		if e, err = s.parseBaked(r); err != nil {
			return nil, err
		}
	}
	s.opts.Supply.BaseIndex.Store(e.Snapshot)
	return e, nil
}

func (s *Shelf) parseBaked(r ref) (*edition, error) {
	text, err := s.opts.Supply.Baked.ReadIndex()
	if err != nil {
		return nil, err
	}
	if release.Sum(text) != r.Text {
		return nil, fmt.Errorf("it does not match %s: bake it again, and keep version control from changing line endings", release.BakedHead)
	}
	return parseEdition(text, r)
}

// bakedIsNewer compares by the heads' dates. An index without a head has none, so
// a baked one counts as newer on the first run of the binary that brought it.
func (s *Shelf) bakedIsNewer(cached *edition, lastBaked *ref) bool {
	switch {
	case cached.ref.URL == "": // an earlier binary's baked index, or this one's
		return true
	case cached.Digest == s.baked.Digest:
		return false
	case cached.head != nil && s.baked.head != nil:
		return s.baked.head.Published.After(cached.head.Published)
	}
	return lastBaked == nil || lastBaked.Text != s.baked.ref.Text
}

// previousIsOwn reports whether the previous index, and not the current one, is the one
// for this URL and client version.
func (s *Shelf) previousIsOwn(st state, at location) bool {
	if st.Current == nil || st.Current.URL == "" || st.Previous == nil || st.Previous.URL != at.id {
		return false
	}
	if st.Current.URL != st.Previous.URL {
		return true
	}
	head, err := release.DecodeHead(st.Current.Head)
	if err != nil {
		return false
	}
	o, err := head.IndexFor(s.profile.ClientVersion)
	return err == nil && o.SHA256 == st.Previous.Text
}

// suitsClient reports whether an edition is the one that its head gives this client.
func (s *Shelf) suitsClient(e *edition) bool {
	o, err := e.head.IndexFor(s.profile.ClientVersion)
	return e.ref.URL == "" || err == nil && o.SHA256 == e.ref.Text
}

// finishLoading pages in what restore opened, and replaces what proves damaged.
// Nothing else changes the editions until it has returned.
func (s *Shelf) finishLoading() {
	store := s.opts.Supply.Stock
	load := func(e *edition) *edition {
		if e == nil {
			return nil
		}
		var err error
		if e.Snapshot == nil {
			e, err = loadEdition(store, e.ref)
		} else {
			e, err = e.load(store)
		}
		if err != nil {
			s.opts.Log.Warn("a cached index is unusable", "error", err)
		}
		return e
	}
	s.saving.Lock()
	defer s.saving.Unlock()
	baked := load(s.baked)
	if baked == nil && s.baked != nil {
		baked, _ = s.parseBaked(s.baked.ref) // if it has gone bad since Open, there is none
	}
	loaded := func(e *edition) *edition {
		if e == s.baked {
			return baked
		}
		return load(e)
	}
	current, pending, previous := loaded(s.current), loaded(s.pending), s.previous
	if current == nil {
		current, previous = load(previous), nil
	}
	if current == nil {
		current = baked
	}
	if current == nil {
		current, pending = pending, nil
	}
	if baked != nil {
		s.opts.Supply.BaseIndex.Store(baked.Snapshot)
	}
	s.edit(func() { s.current, s.pending, s.previous, s.baked = current, pending, previous, baked })
}
