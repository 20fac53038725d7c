package indexes

import (
	"encoding/json"
	"errors"

	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/client/probe"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/client/view"
)

// Kept returns what is kept.
func (s *Shelf) Kept() (kept view.Selection) {
	if data, err := s.opts.Supply.Stock.Vital(keptPrefix + s.owner); err == nil && len(data) > 0 {
		_ = json.Unmarshal(data, &kept) // the record was verified, and we wrote it
	}
	return kept
}

// Keep adds to what is kept.
func (s *Shelf) Keep(names view.Selection) error {
	return s.editKept(func(kept view.Selection) view.Selection { return kept.Plus(names) })
}

// Unkeep takes from what is kept.
func (s *Shelf) Unkeep(names view.Selection) error {
	return s.editKept(func(kept view.Selection) view.Selection { return kept.Minus(names) })
}

// editKept changes what is kept, and the pins with it.
func (s *Shelf) editKept(change func(view.Selection) view.Selection) error {
	s.Local() // the pins are worked out from the indexes
	store := s.opts.Supply.Stock
	store.Editing.Lock()
	defer store.Editing.Unlock()
	before := s.Kept()
	after := change(before)
	data, _ := json.Marshal(after) // strings always encode
	err := store.SetVital(keptPrefix+s.owner, data)
	s.mu.Lock()
	s.keptVersion++
	unprepared := s.prepared && !after.Minus(before).IsEmpty()
	s.prepared = s.prepared && !unprepared
	s.mu.Unlock()
	if s.keptChanged.Fire(); unprepared {
		s.request() // which brings the pending index's form of what has been added
	}
	return errors.Join(err, s.pin(false))
}

// required returns the concepts that must be at hand: the core ones and the kept.
// What the index no longer has is no longer required.
func (s *Shelf) required(v *view.View, kept view.Selection) []string {
	concepts, _ := v.Expand(kept)
	concepts = append(concepts, v.Index.Core()...)
	base := s.opts.Supply.BaseIndex.Load()
	if base == nil || base.Index.Kind() == index.Built {
		return concepts
	}
	// An index that was not built has no mark for core: it is whatever was baked.
	if baked, err := base.View(v.Profile); err == nil {
		for name := range base.Index.Concepts("") {
			if c, ok := s.opts.Supply.AtHand(baked, name); ok && c.Source == probe.FromBaked {
				concepts = append(concepts, name)
			}
		}
	}
	return concepts
}

// Requires reports whether all of a selection is core or kept in the current index.
func (s *Shelf) Requires(names view.Selection) bool {
	v := s.currentView()
	if v == nil {
		return false
	}
	required := map[string]bool{}
	v.Closure(s.required(v, s.Kept()), func(variant index.Variant) { required[variant.Concept()] = true })
	concepts, err := v.Expand(names)
	all := err == nil
	v.Closure(concepts, func(variant index.Variant) { all = all && required[variant.Concept()] })
	return all
}

// hasKept reports whether an edition's kept concepts are at hand.
func (s *Shelf) hasKept(e *edition) bool {
	kept := s.Kept()
	if kept.IsEmpty() {
		return true
	}
	v := s.viewOf(e.Snapshot, nil)
	concepts, _ := v.Expand(kept)
	b := s.opts.Supply.NewBatch()
	defer b.Close()
	b.Add(v, concepts)
	files, _, _, err := b.Missing()
	return err == nil && files == 0
}

// pin pins what the current and the pending index require. With add, what was
// pinned stays so, as it must until its replacement has arrived.
func (s *Shelf) pin(add bool) error {
	var ids []retention.ID
	if info, _ := s.Current(); info.Head != nil && info.Head.Dev {
		return nil
	}
	roots := s.rootViews()
	if !add {
		// Until an activation is stored, the next run starts with the old index and needs its
		// objects. A store that refuses this will refuse the pins too.
		_ = s.save()
	}
	for _, root := range roots {
		concepts := s.required(root, s.Kept())
		for _, v := range Ahead(root) {
			v.Closure(concepts, func(best index.Variant) {
				candidates := []index.Variant{best}
				if _, hashed := best.Digest(); !hashed {
					candidates, _ = v.Resolver.Candidates(best.Concept()) // it has just resolved
				}
				for _, c := range candidates {
					ids = append(ids, v.ID(c))
				}
				if !add {
					ids = append(ids, s.standIn(v, best)...)
				}
			})
		}
	}
	return s.opts.Supply.Stock.SetPins(retention.KeptPins, s.owner, ids, add)
}

// standIn returns the object, if any, that keeps a concept playable until its best
// variant has arrived: the one for the player's previous language, say.
func (s *Shelf) standIn(v *view.View, best index.Variant) []retention.ID {
	if _, present := s.opts.Supply.Has(v, best); !present {
		if c, ok := s.opts.Supply.Cached(v, best.Concept()); ok && c.Source == probe.FromCache {
			return []retention.ID{retention.ByDigest(c.Digest)}
		}
	}
	return nil
}

// rootViews returns views of the current and the pending index, as of one moment.
func (s *Shelf) rootViews() (views []*view.View) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range []*edition{s.current, s.pending} {
		if e != nil && e.Snapshot != nil {
			views = append(views, s.viewOf(e.Snapshot, s.view.Load()))
		}
	}
	return views
}

func (s *Shelf) currentView() *view.View {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current == nil {
		return nil
	}
	return s.viewOf(s.current.Snapshot, s.view.Load())
}

func (s *Shelf) repin(add bool) error {
	editing := &s.opts.Supply.Stock.Editing
	editing.Lock()
	defer editing.Unlock()
	return s.pin(add)
}
