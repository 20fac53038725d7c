package console

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/client/probe"
	"github.com/satchel/satchel/internal/console/protocol"
	"github.com/satchel/satchel/loader"
)

const (
	listKinds    = "concepts, loaded, bundles, downloads, overrides, objects, held, used or unused"
	defaultLimit = 1000
	maxLimit     = 100_000
)

var errNoIndex = errors.New("the game has no index yet: refresh says why")

func (c *call) status() Answer { return answer(c.gameStatus()) }

func (c *call) gameStatus() (protocol.Status, error) {
	l := c.server.loader
	usage, err := l.Usage(c.ctx)
	return protocol.Status{
		Name: c.server.name, PID: os.Getpid(), Profile: describeProfile(l.Profile()),
		Index: present(l.Index()), Pending: present(l.PendingIndex()),
		Stats: l.Stats(), Cache: usage, Overrides: c.server.probe.Overrides(), BytesPerSecond: c.server.probe.Bandwidth(),
	}, err
}

func present(info loader.IndexInfo, ok bool) *loader.IndexInfo {
	if !ok {
		return nil
	}
	return &info
}

func (c *call) explain() Answer {
	e, err := c.server.loader.Explain(c.ctx, c.Args[0])
	return answer(protocol.Explanation{Explanation: e, Overridden: e.Override != ""}, err)
}

// known returns a concept's name as the index spells it, or an error that suggests another.
func (c *call) known(concept string) (string, error) {
	e, err := c.server.loader.Explain(c.ctx, concept)
	return e.Concept, err
}

// locate describes a concept, and reports whether its chosen variant is at hand.
func (c *call) locate(concept string) (row protocol.Concept, cached bool, err error) {
	e, err := c.server.loader.Explain(c.ctx, concept)
	if err != nil {
		return row, false, err
	}
	row = protocol.Concept{Concept: concept, Size: -1, Overridden: e.Override != ""}
	for _, choice := range e.Choices {
		if choice.Chosen {
			row.Size, row.Variant = choice.Size, choice.When
			return row, choice.Held != "", nil
		}
	}
	if !row.Overridden {
		row.Error = index.ErrNoVariant.Error()
	}
	return row, row.Overridden, nil
}

// A query selects rows of a list.
type query struct {
	prefix string
	limit  int
}

func selectRows[Row any](q query, rows []Row, name func(Row) string) Answer {
	list := protocol.List[Row]{Rows: []Row{}}
	for _, row := range rows {
		if !strings.HasPrefix(name(row), q.prefix) {
			continue
		}
		list.More = len(list.Rows) == q.limit
		if list.More {
			break
		}
		list.Rows = append(list.Rows, row)
	}
	return Succeeded(list)
}

func (c *call) list() Answer {
	args, q := c.Args, query{limit: defaultLimit}
	if i := slices.Index(args, "--limit"); i >= 0 {
		var err error
		q.limit, err = strconv.Atoi(strings.Join(args[i+1:min(i+2, len(args))], ""))
		if err != nil || q.limit < 1 || q.limit > maxLimit {
			return c.misused("--limit wants a number from 1 to %d", maxLimit)
		}
		args = slices.Delete(args, i, i+2)
	}
	if len(args) > 2 {
		return c.misused("too many arguments")
	}
	args = append(args, "", "")
	q.prefix = index.Normalize(args[1])
	itself := func(name string) string { return name }

	switch s := c.server; args[0] {
	case "", "concepts":
		return c.listConcepts(q, func(string) bool { return true })
	case "unused":
		return c.listUnused(q)
	case "used":
		return c.listUsed(q)
	case "bundles":
		return c.listBundles(q)
	case "loaded":
		return selectRows(q, c.loaded(), func(h probe.Handle) string { return h.Concept })
	case "downloads":
		return selectRows(q, s.probe.Downloads(max(q.limit+1, maxQueueSearch)), func(d probe.Download) string { return d.Concept })
	case "overrides":
		return selectRows(q, s.probe.Overrides(), itself)
	case "objects":
		return selectRows(q, s.objects.names(), itself)
	case "held":
		var held []protocol.Held
		for _, it := range c.tool.held.items {
			held = append(held, it.Held)
		}
		return selectRows(q, held, func(h protocol.Held) string { return h.Name })
	}
	return c.misused("cannot list %q: want %s", args[0], listKinds)
}

func (c *call) listConcepts(q query, wanted func(concept string) bool) Answer {
	x, resolver := c.server.probe.Resolver()
	if x == nil {
		return Failed(errNoIndex)
	}
	overrides := c.server.probe.Overrides()
	var rows []protocol.Concept
	for concept := range x.Concepts(q.prefix) {
		if len(rows) > q.limit || !strings.HasPrefix(concept, q.prefix) {
			break
		}
		if !wanted(concept) {
			continue
		}
		row := protocol.Concept{Concept: concept, Size: -1}
		_, row.Overridden = slices.BinarySearch(overrides, concept)
		if v, err := resolver.Resolve(concept); err != nil {
			row.Error = err.Error()
		} else {
			row.Size, row.Variant = v.Size(), v.When()
		}
		rows = append(rows, row)
	}
	return selectRows(q, rows, func(row protocol.Concept) string { return row.Concept })
}

func (c *call) listBundles(q query) Answer {
	x, _ := c.server.probe.Resolver()
	if x == nil {
		return Failed(errNoIndex)
	}
	var rows []protocol.Bundle
	for _, b := range x.Bundles() {
		members, err := x.Members(b.Name)
		if err != nil {
			return Failed(err)
		}
		rows = append(rows, protocol.Bundle{Bundle: b.Name, Concepts: len(members), Auto: b.Auto})
	}
	return selectRows(q, rows, func(b protocol.Bundle) string { return b.Bundle })
}

func (c *call) loaded() []probe.Handle { return c.server.probe.Handles() }

// loadedOf returns the handles that hold some concepts. It is never nil, which JSON would show as null.
func (c *call) loadedOf(concepts ...string) []probe.Handle {
	all := append([]probe.Handle{}, c.loaded()...)
	return slices.DeleteFunc(all, func(h probe.Handle) bool { return !slices.Contains(concepts, h.Concept) })
}
