package loader

import (
	"context"
	"io"

	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/client/handles"
	"github.com/satchel/satchel/internal/client/probe"
	"github.com/satchel/satchel/transport"
)

func init() {
	probe.Of = func(l io.Closer) probe.Probe { return insides{l.(*Loader)} }
}

// insides implements [probe.Probe].
type insides struct{ l *Loader }

func (i insides) Post(f func()) {
	i.l.stage.Post(&handles.Task{Run: func(*handles.Tick) bool { f(); return false }}, transport.Normal)
}

func (i insides) Closed() <-chan struct{}                { return i.l.group.Context().Done() }
func (i insides) Observe(f func(probe.Event)) func()     { return i.l.supply.Trace.Observe(f) }
func (i insides) Handles() []probe.Handle                { return i.l.stage.Handles() }
func (i insides) Reload(concept string)                  { i.l.stage.Reload(concept) }
func (i insides) Overrides() []string                    { return i.l.supply.Overrides() }
func (i insides) AwaitRefresh(ctx context.Context) error { return i.l.shelf.AwaitFirst(ctx) }
func (i insides) HasIndex() bool                         { return i.l.shelf.Local() != nil }
func (i insides) Bandwidth() int64                       { return i.l.client.Rate() }
func (i insides) Tasks() int                             { return i.l.stage.Tasks() }
func (i insides) UsePending(use bool) bool               { return i.l.shelf.ShowPending(use) }

func (i insides) Requires(concepts, bundles []string, all bool) bool {
	return i.l.shelf.Requires(Content{Concepts: concepts, Bundles: bundles, All: all}.selection())
}

func (i insides) Resolver() (*index.Index, *index.Resolver) {
	if v := i.l.shelf.Peek(); v != nil {
		return v.Index, v.Resolver
	}
	return nil, nil
}

func (i insides) Downloads(limit int) []probe.Download {
	var all []probe.Download
	for _, s := range i.l.supply.Queue.List(limit) {
		priority := map[transport.Class]Priority{transport.Urgent: Urgent, transport.Background: Background}[s.Class]
		all = append(all, probe.Download{Concept: s.Name, Priority: priority.String(), Running: s.Running, Bytes: s.Done, Total: s.Total})
	}
	return all
}

func (i insides) Override(ctx context.Context, concept string, r io.Reader) error {
	err := i.l.usable(ctx)
	if err == nil {
		err = i.l.supply.Override(index.Normalize(concept), r)
	}
	if err == nil {
		i.l.stage.Reconsider(true)
	}
	return err
}
