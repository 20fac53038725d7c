package locate

import (
	"io"
	"maps"
	"slices"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/client/probe"
)

// An override is content that a tool has put in a concept's place for this run. It
// lies in the store under its own digest, which nothing else names.
type override struct {
	copy    Copy
	release func()
}

// Overridden returns the copy that overrides a concept, if one does.
func (s *Supply) Overridden(concept string) (Copy, bool) {
	if all := s.overrides.Load(); all != nil {
		o, ok := (*all)[concept]
		return o.copy, ok
	}
	return Copy{}, false
}

// Overrides returns the overridden concepts, sorted.
func (s *Supply) Overrides() []string {
	if all := s.overrides.Load(); all != nil {
		return slices.Sorted(maps.Keys(*all))
	}
	return nil
}

// Override makes a concept mean the content of r. A nil r ends that.
func (s *Supply) Override(concept string, r io.Reader) error {
	var added override
	if r != nil {
		draft, err := s.Stock.Scratch(-1)
		if err != nil {
			return err
		}
		defer func() { _ = draft.Discard() }() // if this fails, collection gets it
		added.copy.Source = probe.FromOverride
		if added.copy.Size, err = io.Copy(draft, r); err != nil {
			return err
		}
		if added.copy.Digest, err = s.Stock.Commit(draft, cache.Digest{}); err != nil {
			return err
		}
		added.release = s.Stock.Hold(added.copy.Digest)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	all := map[string]override{}
	if old := s.overrides.Load(); old != nil {
		maps.Copy(all, *old)
	}
	if old, ok := all[concept]; ok {
		old.release()
	}
	if delete(all, concept); r != nil {
		all[concept] = added
	}
	if len(all) == 0 {
		s.overrides.Store(nil)
	} else {
		s.overrides.Store(&all)
	}
	return nil
}
