package console

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/client/probe"
	"github.com/satchel/satchel/internal/console/protocol"
)

// A playThrough is the first use of each concept since the console started. A load that fails
// or is cancelled counts, and a prefetch does not.
//
// It does not say where the first screen ends. Only the game knows what it draws without: a
// menu may load the first level ahead, in the same way as it loads its own pictures.
type playThrough struct {
	mu   sync.Mutex // guards uses
	uses map[string]use
}

type use struct {
	asked time.Time
	baked bool
}

func (p *playThrough) add(e probe.Event) {
	if !e.Prefetch && (e.Stage == probe.Local || e.Stage == probe.Failed || e.Stage == probe.Cancelled) {
		p.note(e.Concept, use{e.Time.Add(-e.Wait), e.Source == probe.FromBaked})
	}
}

func (p *playThrough) note(concept string, u use) {
	concept = index.Normalize(concept)
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, used := p.uses[concept]; !used {
		p.uses[strings.Clone(concept)] = u // it may be a part of an index's memory
	}
}

func (p *playThrough) copyOfUses() map[string]use {
	p.mu.Lock()
	defer p.mu.Unlock()
	return maps.Clone(p.uses)
}

// listUsed lists what a new player would download to get as far, in the order of the game's requests.
// Those from before the console started have no time, and come first, by name.
func (c *call) listUsed(q query) Answer {
	x, resolver := c.server.probe.Resolver()
	if x == nil {
		return Failed(errNoIndex)
	}
	uses := c.server.play.copyOfUses()
	core := withNeeds(x.Core(), resolver.Candidates)
	var rows []protocol.Concept
	for _, concept := range slices.SortedFunc(maps.Keys(uses), func(a, b string) int {
		return cmp.Or(uses[a].asked.Compare(uses[b].asked), cmp.Compare(a, b))
	}) {
		// Only a built index marks concepts as core: with another kind, what is baked counts.
		isCore := core[concept] || x.Kind() != index.Built && uses[concept].baked
		if v, err := resolver.Resolve(concept); err == nil && !isCore {
			rows = append(rows, protocol.Concept{Concept: concept, Size: v.Size(), Variant: v.When()})
		}
	}
	return selectRows(q, rows, func(row protocol.Concept) string { return row.Concept })
}

// listUnused leaves out what any variant of a used concept needs, since a build fails without it.
func (c *call) listUnused(q query) Answer {
	x, resolver := c.server.probe.Resolver()
	if x == nil {
		return Failed(errNoIndex)
	}
	used := withNeeds(slices.Collect(maps.Keys(c.server.play.copyOfUses())), resolver.Variants)
	return c.listConcepts(q, func(concept string) bool { return !used[concept] })
}

// withNeeds returns some concepts and all that their variants depend on.
func withNeeds(stack []string, variantsOf func(concept string) ([]index.Variant, error)) map[string]bool {
	all := map[string]bool{}
	for len(stack) > 0 {
		name := stack[len(stack)-1]
		if stack = stack[:len(stack)-1]; all[name] {
			continue
		}
		all[name] = true
		variants, _ := variantsOf(name) // an unknown concept has none
		for _, v := range variants {
			stack = append(stack, v.Needs()...)
		}
	}
	return all
}
