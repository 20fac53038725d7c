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

// screenGap is how long a game must wait for nothing before its first screen counts as shown.
const screenGap = time.Second

// A playThrough is the first use of each concept since the console started. A load that fails
// counts, and a prefetch does not.
type playThrough struct {
	mu   sync.Mutex // guards uses
	uses map[string]use
}

type use struct {
	protocol.Use
	asked, ended time.Time
}

func (p *playThrough) add(e probe.Event) {
	if e.Prefetch || e.Stage != probe.Local && e.Stage != probe.Failed {
		return
	}
	concept := index.Normalize(e.Concept)
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, used := p.uses[concept]; !used {
		concept = strings.Clone(concept) // it may be a part of an index's memory
		p.uses[concept] = use{protocol.Use{Concept: concept, Size: e.Bytes, Source: e.Source, WaitMS: milliseconds(e.Wait)}, e.Time.Add(-e.Wait), e.Time}
	}
}

func (p *playThrough) copyOfUses() map[string]use {
	p.mu.Lock()
	defer p.mu.Unlock()
	return maps.Clone(p.uses)
}

// firstScreen returns what the game asked for before its first gap, in that order.
func (p *playThrough) firstScreen() (rows []protocol.Use) {
	var end time.Time
	for _, u := range slices.SortedFunc(maps.Values(p.copyOfUses()), func(a, b use) int {
		return cmp.Or(a.asked.Compare(b.asked), cmp.Compare(a.Concept, b.Concept))
	}) {
		if rows != nil && u.asked.Sub(end) > screenGap {
			break
		}
		rows = append(rows, u.Use)
		if u.ended.After(end) {
			end = u.ended
		}
	}
	return rows
}

func milliseconds(d time.Duration) float64 {
	return float64(d.Round(100*time.Microsecond).Microseconds()) / 1000
}

// listFirstScreen lists what a new player's first screen would download.
func (c *call) listFirstScreen(q query) Answer {
	x, resolver := c.server.probe.Resolver()
	if x == nil {
		return Failed(errNoIndex)
	}
	core := coreAndItsNeeds(x, resolver)
	rows := slices.DeleteFunc(c.server.play.firstScreen(), func(u protocol.Use) bool {
		// A load that failed has no source. Only a built index marks concepts as core: with
		// another kind, what is baked counts.
		return u.Source == "" || core[u.Concept] || x.Kind() != index.Built && u.Source == probe.FromBaked
	})
	return selectRows(q, rows, func(u protocol.Use) string { return u.Concept })
}

func coreAndItsNeeds(x *index.Index, resolver *index.Resolver) map[string]bool {
	core := map[string]bool{}
	for stack := x.Core(); len(stack) > 0; {
		name := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		if v, err := resolver.Resolve(name); err == nil && !core[name] {
			stack = append(stack, v.Needs()...)
		}
		core[name] = true
	}
	return core
}

func (c *call) listUnused(q query) Answer {
	uses := c.server.play.copyOfUses()
	return c.listConcepts(q, func(concept string) bool {
		_, used := uses[concept]
		return !used
	})
}
