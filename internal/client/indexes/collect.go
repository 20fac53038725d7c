package indexes

import (
	"errors"
	"iter"
	"maps"
	"slices"
	"sync"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/base/pace"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/format/release"
)

// open lists this process's shelves, so that one loader's collection spares what
// another is using.
var open struct {
	sync.Mutex
	shelves []*Shelf
}

func (s *Shelf) register() {
	open.Lock()
	defer open.Unlock()
	open.shelves = append(open.shelves, s)
}

func (s *Shelf) unregister() {
	open.Lock()
	defer open.Unlock()
	open.shelves = slices.DeleteFunc(open.shelves, func(other *Shelf) bool { return other == s })
}

// retire notes the snapshots that have left the shelf, for as long as they are in
// use. The lock is held.
func (s *Shelf) retire(was []*edition) {
	s.retired = slices.DeleteFunc(s.retired, func(snap *view.Snapshot) bool { return !snap.InUse() })
	for _, e := range was {
		// One that is unused now gets until the next change, as a scope may be binding to it.
		if e != nil && e.Snapshot != nil && !slices.Contains(s.snapshots(), e.Snapshot) {
			s.retired = append(s.retired, e.Snapshot)
		}
	}
}

// snapshots returns those on the shelf and those retired. The lock is held.
func (s *Shelf) snapshots() []*view.Snapshot {
	all := slices.Clone(s.retired)
	for _, e := range []*edition{s.current, s.pending, s.previous, s.baked} {
		if e != nil && e.Snapshot != nil {
			all = append(all, e.Snapshot)
		}
	}
	return all
}

// retained returns every index that collection must respect.
func retained(st *retention.Stock) ([]*view.Snapshot, error) {
	var all []*view.Snapshot
	open.Lock()
	for _, s := range open.shelves {
		if s.opts.Supply.Stock == st {
			s.mu.Lock()
			s.retire(nil)
			all = append(all, s.snapshots()...)
			s.mu.Unlock()
		}
	}
	open.Unlock()
	names, err := st.ListRecords(statePrefix)
	for _, name := range names {
		state, _ := readState(st, name)
		for _, r := range state.refs() {
			same := func(s *view.Snapshot) bool { return s.Digest == cache.Digest(r.Text) && s.Base.String() == r.Base }
			if slices.ContainsFunc(all, same) {
				continue
			}
			// An index that is lost retains nothing. Any other failure must not look like that.
			if e, err := loadEdition(st, *r); err == nil {
				all = append(all, e.Snapshot)
			} else if !errors.Is(err, cache.ErrMissing) {
				return nil, err
			}
		}
	}
	return all, err
}

// Collect deletes what no retained index names, for any profile, and returns the
// bytes freed.
func Collect(st *retention.Stock) (int64, error) {
	snapshots, err := retained(st)
	if err != nil {
		return 0, err
	}
	named := map[retention.ID]bool{}
	for _, snap := range snapshots {
		if err := Name(st, snap, snap.Index.Concepts(""), func(id retention.ID) { named[id] = true }); err != nil {
			return 0, err
		}
	}
	return st.Sweep(func(id retention.ID) bool { return named[id] })
}

// Name calls found for the object of each variant of the concepts. It fills a path that
// has variables with each set of values that the cache has seen.
func Name(st *retention.Stock, snap *view.Snapshot, concepts iter.Seq[string], found func(retention.ID)) error {
	fills := []map[string]string{{}}
	if snap.Index.Kind() != index.Built {
		st.ForgetFills()
		seen, err := st.Fills()
		if err != nil {
			return err
		}
		fills = append(fills, seen...)
	}
	n := 0
	for _, fill := range fills {
		r, err := snap.Index.For(profileOf(fill))
		if err != nil {
			continue
		}
		for concept := range concepts {
			variants, _ := r.Variants(concept) // an unknown concept has none
			for _, v := range variants {
				found(snap.ID(v))
			}
			if n++; n%256 == 0 {
				pace.Yield()
			}
		}
	}
	return nil
}

// profileOf returns a profile that fills a path with those values.
func profileOf(fill map[string]string) index.Profile {
	p := index.Profile{Language: fill[release.Language], Quality: fill[release.Quality], Platform: fill[release.Platform], Variables: maps.Clone(fill)}
	if p.Quality != "" {
		p.Qualities = []string{p.Quality}
	}
	delete(p.Variables, release.Language)
	delete(p.Variables, release.Quality)
	delete(p.Variables, release.Platform)
	return p
}

// Clear deletes every asset that is not open, and keeps nothing any longer. The
// indexes stay, unless withIndexes is set. It returns the bytes freed.
func Clear(st *retention.Stock, withIndexes bool) (int64, error) {
	st.Editing.Lock()
	defer st.Editing.Unlock()
	err := errors.Join(st.DeleteRecords(keptPrefix), st.Unpin(retention.KeptPins))
	if withIndexes {
		err = errors.Join(err, st.DeleteRecords(statePrefix), st.Unpin(retention.IndexPins))
	}
	if err != nil {
		return 0, err
	}
	return st.Sweep(func(retention.ID) bool { return false })
}
