package console

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/console/protocol"
	"github.com/satchel/satchel/loader"
)

// maxLoads bounds what tools have loaded. Each may keep a file open.
const maxLoads = 256

// An opened is the size of content that a tool has loaded. Lists show the type's name.
type opened int64

// keepOpen reads nothing: the console cannot know which decoder the game would use.
var keepOpen = loader.NewDecoder(loader.Phases[opened, opened]{
	Decode: func(src *loader.Source) (opened, error) {
		src.Retain()
		return opened(src.Size()), nil
	},
	Size: func(opened) int64 { return 0 },
})

// loads are the concepts that tools have loaded, in the console's own scope. They outlast
// connections, since each run of satchel ctl makes a new one.
type loads struct {
	scope *loader.Scope

	mu      sync.Mutex // guards the fields below
	handles map[string]loader.Handle[opened]
}

func (l *loads) add(concept string) (loader.Handle[opened], error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.handles == nil {
		l.handles = map[string]loader.Handle[opened]{}
	}
	if _, ok := l.handles[concept]; !ok {
		if len(l.handles) == maxLoads {
			return loader.Handle[opened]{}, protocol.Errorf(protocol.Limit, "tools have loaded %d concepts already: unload some", maxLoads)
		}
		l.handles[concept] = loader.Load(l.scope, concept, keepOpen)
	}
	return l.handles[concept], nil
}

func (l *loads) remove(concept string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	h, ok := l.handles[concept]
	if ok {
		h.Release()
		delete(l.handles, concept)
	}
	return ok
}

func (c *call) load() Answer {
	rows := make([]protocol.Sized, len(c.Args))
	for i, name := range c.Args {
		var err error
		if rows[i].Concept, err = c.known(name); err != nil {
			return Failed(err)
		}
	}
	var failures []error
	var handles []loader.Handle[opened]
	for _, row := range rows {
		h, err := c.server.loads.add(row.Concept)
		if err != nil {
			failures = append(failures, err)
			break
		}
		handles = append(handles, h)
	}
	for i, h := range handles {
		size, err := h.Wait(c.ctx)
		rows[i].Size = int64(size)
		if err != nil {
			c.server.loads.remove(rows[i].Concept)
			failures = append(failures, err)
		}
	}
	return answer(rows, errors.Join(failures...))
}

// each runs a step for every concept, whether or not others fail.
func each(concepts []string, step func(concept string) error) Answer {
	var failures []error
	for _, concept := range concepts {
		failures = append(failures, step(index.Normalize(concept)))
	}
	return Answer{err: errors.Join(failures...)}
}

func (c *call) unload() Answer {
	return each(c.Args, func(concept string) error {
		if !c.server.loads.remove(concept) {
			return fmt.Errorf("no tool has loaded %q, and what the game's own scopes hold is theirs to release", concept)
		}
		return nil
	})
}

// reload answers with the handles that hold the concepts, so that a tool sees if none does.
func (c *call) reload() Answer {
	var reloaded []string
	a := each(c.Args, func(concept string) error {
		concept, err := c.known(concept)
		if err == nil {
			c.server.probe.Reload(concept)
			reloaded = append(reloaded, concept)
		}
		return err
	})
	return answer(c.loadedOf(reloaded...), a.err)
}

func (c *call) push() Answer {
	concept, err := c.known(c.Args[0])
	if err != nil {
		return Failed(err)
	}
	return NeedsData(func(ctx context.Context, r io.Reader, total int64) (Command, error) {
		done := InBackground(func(context.Context) Answer { return Succeeded(protocol.Sized{Concept: concept, Size: total}) })
		return done, c.server.probe.Override(ctx, concept, r)
	})
}

func (c *call) revert() Answer {
	concepts, overrides := c.Args, c.server.probe.Overrides()
	if len(concepts) == 0 {
		concepts = overrides
	}
	return each(concepts, func(concept string) error {
		if !slices.Contains(overrides, concept) {
			return fmt.Errorf("%q is not overridden: list overrides shows what is", concept)
		}
		return c.server.probe.Override(c.ctx, concept, nil)
	})
}

func (c *call) pull() Answer {
	f, err := c.server.loader.Open(c.ctx, c.Args[0], loader.Normal)
	if err != nil {
		return Failed(err)
	}
	return HasData(f, f.Size())
}

func (c *call) evict() Answer {
	content := loader.Concepts(c.Args...)
	switch {
	case slices.Equal(c.Args, []string{"--all"}):
		content = loader.Everything()
	case c.Args[0] == "--bundle" && len(c.Args) > 1:
		content = loader.Bundles(c.Args[1:]...)
	case slices.Contains(c.Args, "--all") || slices.Contains(c.Args, "--bundle"):
		return c.misused("want concepts, or --bundle and names, or --all alone")
	}
	freed, err := c.server.loader.Remove(c.ctx, content)
	return answer(protocol.Evicted{FreedBytes: freed}, err)
}
