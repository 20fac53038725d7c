package console

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/client/workers"
	"github.com/satchel/satchel/internal/console/protocol"
)

const (
	maxHandles    = 256
	maxWatched    = 16
	watchInterval = 100 * time.Millisecond

	// maxQueueSearch bounds the copy of the download queue that a held download is looked for in.
	maxQueueSearch = 4096
)

// An item is something that a tool can hold.
type item struct {
	protocol.Held
	value func(*call) Answer
}

// handles are one tool's items. Numbers are never used again.
type handles struct {
	last  int
	items []item
}

func (c *call) findItem(kind, name string) (it item, err error) {
	switch kind {
	case "concept":
		name, err = c.known(name)
		it.value = func(c *call) Answer { return answer(c.conceptState(name)) }
	case "download":
		name, err = c.known(name)
		it.value = func(c *call) Answer { return answer(c.downloadState(name)) }
	case "object":
		o := c.server.objects.find(name)
		if o == nil {
			err = fmt.Errorf("the game has registered no object %q: list objects shows those that it has", name)
		}
		it.value = func(c *call) Answer { return c.objectState(name, o) }
	default:
		err = c.misused("%q is not a kind of item: want concept, download or object", kind).err
	}
	it.Kind, it.Name = kind, name
	return it, err
}

// items returns what the arguments name: handles, or a kind and a name.
func (c *call) items() ([]item, error) {
	if _, err := strconv.Atoi(c.Args[0]); err != nil && len(c.Args) == 2 {
		it, err := c.findItem(c.Args[0], c.Args[1])
		return []item{it}, err
	}
	var items []item
	for _, arg := range c.Args {
		i := slices.IndexFunc(c.tool.held.items, func(it item) bool { return strconv.Itoa(it.Handle) == arg })
		if i < 0 {
			return nil, fmt.Errorf("this connection has no handle %q: get one with hold", arg)
		}
		items = append(items, c.tool.held.items[i])
	}
	return items, nil
}

func (c *call) hold() Answer {
	held := &c.tool.held
	if len(held.items) == maxHandles {
		return Failed(protocol.Errorf(protocol.Limit, "this connection holds %d handles already: drop some", maxHandles))
	}
	it, err := c.findItem(c.Args[0], c.Args[1])
	if err != nil {
		return Failed(err)
	}
	held.last++
	it.Handle = held.last
	held.items = append(held.items, it)
	return Succeeded(it.Held)
}

func (c *call) drop() Answer {
	items, err := c.items()
	if err != nil {
		return Failed(err)
	}
	for _, dropped := range items {
		if dropped.Handle == 0 {
			return c.misused("want the number that hold gave")
		}
		c.tool.held.items = slices.DeleteFunc(c.tool.held.items, func(it item) bool { return it.Handle == dropped.Handle })
	}
	return Answer{}
}

func (c *call) read() Answer {
	items, err := c.items()
	if err != nil {
		return Failed(err)
	}
	if len(items) > 1 {
		return c.misused("want one item")
	}
	return items[0].value(c)
}

func (c *call) watch() Answer {
	if len(c.Args) > maxWatched {
		return Failed(protocol.Errorf(protocol.Limit, "one watch follows at most %d items", maxWatched))
	}
	items, err := c.items()
	sent := make([]protocol.Change, len(items))
	for ; err == nil; err = c.ctx.Err() {
		for i, it := range items {
			a := it.value(c)
			change := protocol.Change{Held: it.Held, Value: a.result}
			if a.err != nil {
				change.Error = c.describe(a.err).Message
			}
			if c.ctx.Err() != nil || change.Error == sent[i].Error && bytes.Equal(change.Value, sent[i].Value) {
				continue
			}
			if err := c.emit(Succeeded(change)); err != nil {
				return Failed(err)
			}
			sent[i] = change
		}
		workers.Sleep(c.ctx, watchInterval, nil)
	}
	return Failed(err)
}

func (c *call) objectState(name string, o *object) Answer {
	return c.execute(InUpdate(func() Answer {
		if c.server.objects.find(name) != o {
			return Failed(fmt.Errorf("the object %q is gone", name))
		}
		return Succeeded(o.read())
	}))
}

func (c *call) conceptState(concept string) (protocol.ConceptState, error) {
	row, cached, err := c.locate(concept)
	return protocol.ConceptState{Concept: row, Cached: cached, Loaded: c.loadedOf(concept)}, err
}

func (c *call) downloadState(concept string) (protocol.DownloadState, error) {
	for _, d := range c.server.probe.Downloads(maxQueueSearch) {
		if d.Concept == concept {
			state := protocol.DownloadState{State: "queued", Priority: d.Priority, Bytes: d.Bytes, Total: d.Total}
			if d.Running {
				state.State = "running"
			}
			return state, nil
		}
	}
	row, cached, err := c.locate(concept)
	if cached {
		return protocol.DownloadState{State: "done", Bytes: max(row.Size, 0), Total: row.Size}, err
	}
	return protocol.DownloadState{State: "idle", Total: row.Size}, err
}

// Register offers tools an object of the game's, to hold, read and watch, until unregister is
// called or another object takes its name. The console calls read inside
// [loader.Loader.Update], and encodes its result there as JSON, so read may return the
// game's live state. It is called only when a tool asks: ten times a second for a watcher.
func (s *Server) Register(name string, read func() any) (unregister func()) {
	o := &object{read}
	s.objects.mu.Lock()
	defer s.objects.mu.Unlock()
	if s.objects.byName == nil {
		s.objects.byName = map[string]*object{}
	}
	s.objects.byName[name] = o
	return func() {
		s.objects.mu.Lock()
		defer s.objects.mu.Unlock()
		if s.objects.byName[name] == o {
			delete(s.objects.byName, name)
		}
	}
}

// An object's address is its identity.
type object struct{ read func() any }

type objects struct {
	mu     sync.Mutex // guards the fields below
	byName map[string]*object
}

func (o *objects) find(name string) *object {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.byName[name]
}

func (o *objects) names() []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Sorted(maps.Keys(o.byName))
}
