package locate

import (
	"io"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/satchel/satchel/internal/client/probe"
	"github.com/satchel/satchel/internal/client/view"
)

// An override is content that a tool has put in a concept's place for this run. It
// lies in the cache under its own digest, which nothing else names.
type override struct {
	copy    Copy
	release func() // ends the hold on it
}

// overrides maps concepts to overrides. A read takes no lock, since each change replaces the map.
type overrides struct {
	mu        sync.Mutex
	byConcept atomic.Pointer[map[string]override]
}

func (o *overrides) all() map[string]override {
	if all := o.byConcept.Load(); all != nil {
		return *all
	}
	return nil
}

func (o *overrides) isEmpty() bool { return len(o.all()) == 0 }

// replace sets a concept's override, or with nil removes it.
func (o *overrides) replace(concept string, added *override) {
	o.mu.Lock()
	defer o.mu.Unlock()
	all := map[string]override{}
	maps.Copy(all, o.all())
	if old, ok := all[concept]; ok {
		old.release()
		delete(all, concept)
	}
	if added != nil {
		all[concept] = *added
	}
	o.byConcept.Store(&all)
}

// Overridden returns the copy that overrides a concept, if one does.
func (l *Locator) Overridden(concept string) (Copy, bool) {
	o, ok := l.overrides.all()[concept]
	return o.copy, ok
}

// Overrides returns the overridden concepts, sorted.
func (l *Locator) Overrides() []string { return slices.Sorted(maps.Keys(l.overrides.all())) }

// Override makes a concept mean the content of r. A nil r ends that.
func (l *Locator) Override(concept string, r io.Reader) error {
	var added *override
	if r != nil {
		digest, size, err := l.store(r)
		if err != nil {
			return err
		}
		added = &override{Copy{Digest: digest, Size: size, Source: probe.FromOverride}, l.cache.Hold(digest)}
	}
	l.overrides.replace(concept, added)
	l.changes.Publish(view.Overridden)
	return nil
}
