package indexes

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/client/workers"
)

// A keptList is the content that the game has asked to keep playable offline. It lives in
// a record of the cache, which all loaders and processes with the same index URL share.
type keptList struct {
	cache       *retention.Cache
	record      string
	changed     workers.Signal
	prefetching workers.List[*view.Selection]
}

func decodeKept(data []byte) (kept view.Selection) {
	_ = json.Unmarshal(data, &kept) // an empty record keeps nothing; any other was verified, and we wrote it
	return kept
}

func encodeKept(kept view.Selection) []byte {
	data, _ := json.Marshal(kept) // strings always encode
	return data
}

func (k *keptList) read() view.Selection {
	data, _ := k.cache.MirroredRecord(k.record) // an unreadable one keeps nothing
	return decodeKept(data)
}

func (k *keptList) edit(change func(view.Selection) view.Selection) error {
	return k.cache.EditMirroredRecord(k.record,
		func(data []byte) []byte { return encodeKept(change(decodeKept(data))) },
		func(a, b []byte) []byte { return encodeKept(decodeKept(a).Plus(decodeKept(b))) })
}

func (k *keptList) notBeingPrefetched() view.Selection {
	kept := k.read()
	for _, names := range k.prefetching.All() {
		kept = kept.Minus(*names)
	}
	return kept
}

// Kept returns what is kept. Like Keep and Unkeep, it waits for the disk.
func (s *Set) Kept() view.Selection { return s.kept.read() }

// Keep adds to what is kept.
func (s *Set) Keep(names view.Selection) error { return s.editKept(view.Selection.Plus, names) }

// Unkeep takes from what is kept.
func (s *Set) Unkeep(names view.Selection) error { return s.editKept(view.Selection.Minus, names) }

func (s *Set) editKept(combine func(kept, names view.Selection) view.Selection, names view.Selection) error {
	s.LocalView() // the pins are worked out from the indexes, so they must be loaded
	return s.cache.EditKept(func() error {
		before := s.kept.read()
		after := combine(before, names)
		err := s.kept.edit(func(kept view.Selection) view.Selection { return combine(kept, names) })
		var prepareAgain bool
		s.mu.Lock()
		s.state.keptEdits++
		if s.state.prepared && !after.Minus(before).IsEmpty() {
			s.state.prepared, prepareAgain = false, true
		}
		s.mu.Unlock()
		s.kept.changed.Fire()
		if prepareAgain { // the pending index has its own form of what was added
			s.refreshes.request()
		}
		return errors.Join(err, s.replacePins())
	})
}

// Requires reports whether all of a selection is core or kept in the current index.
func (s *Set) Requires(names view.Selection) bool {
	v := s.currentView()
	if v == nil {
		return false
	}
	required := map[string]bool{}
	v.Closure(s.locator.Required(v, s.Kept()), func(variant index.Variant) { required[variant.Concept()] = true })
	concepts, err := v.Expand(names)
	all := err == nil
	v.Closure(concepts, func(variant index.Variant) { all = all && required[variant.Concept()] })
	return all
}

// keptIsLocal reports whether a view's form of the kept content is local.
func (s *Set) keptIsLocal(v *view.View) bool {
	concepts, _ := v.Expand(s.Kept()) // what the index lacks is not required of it
	return s.locator.AllLocal(v, concepts)
}

// addPins pins what the current and the pending index require. What was pinned stays so, as
// it must until its replacement has arrived. The caller is inside the cache's EditKept.
func (s *Set) addPins() error { return s.pin(true) }

// replacePins is like addPins, and unpins everything else.
func (s *Set) replacePins() error { return s.pin(false) }

func (s *Set) pin(add bool) error {
	st := s.copyOfState()
	if st.current.isDev() {
		return nil
	}
	revisions := []*revision{st.current, st.pending}
	if st.pinsLastGood() {
		revisions = append(revisions, st.previous)
	}
	if !add {
		// Until an activation is stored, the next run starts with the old index and needs its
		// objects. A store that refuses this will refuse the pins too.
		_ = s.save()
		revisions = append(revisions, s.storedByOthers(st))
	}
	var ids []retention.ID
	for _, r := range revisions {
		if v := st.viewOf(r, s.view.Load()); v != nil {
			concepts := s.locator.Required(v, s.Kept())
			for _, v := range v.Upcoming() {
				ids = append(ids, s.locator.Objects(v, concepts, !add)...)
			}
		}
	}
	return s.cache.SetPins(retention.KeptPins, s.records.owner, ids, add)
}

// storedByOthers returns the index with which the next run will start, if another loader has
// moved the cache on to one that this set does not use. Otherwise it returns nil.
func (s *Set) storedByOthers(st state) *revision {
	stored, _ := readState(s.cache, statePrefix+s.records.owner)
	if stored.Current == nil || st.current.hasText(stored.Current.Text) || st.pending.hasText(stored.Current.Text) {
		return nil
	}
	r, _ := stored.Current.unread().load(s.cache) // the next run cannot start with a lost one
	return r
}

// CopyBaked copies kept content that only the binary has into the cache. It waits for the disk.
func (s *Set) CopyBaked(ctx context.Context, v *view.View, kept view.Selection) error {
	concepts, _ := v.Expand(kept) // what the index lacks is not required of it
	return s.locator.CopyBaked(ctx, v, concepts)
}
