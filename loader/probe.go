package loader

import (
	"context"
	"io"

	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/base/health"
	"github.com/satchel/satchel/internal/client/handles"
	"github.com/satchel/satchel/internal/client/probe"
	"github.com/satchel/satchel/internal/client/realfiles"
	"github.com/satchel/satchel/transport"
)

func init() {
	probe.Of = func(l io.Closer) probe.Probe { return loaderProbe{l.(*Loader)} }
}

// loaderProbe implements [probe.Probe].
type loaderProbe struct{ l *Loader }

func (i loaderProbe) Post(f func()) {
	i.l.handles.Post(&handles.Task{Run: func(*handles.Tick) bool { f(); return false }}, transport.Normal)
}

func (i loaderProbe) Closed() <-chan struct{}            { return i.l.group.Context().Done() }
func (i loaderProbe) Observe(f func(probe.Event)) func() { return i.l.events.Subscribe(f) }
func (i loaderProbe) Handles() []probe.Handle            { return i.l.handles.Handles() }
func (i loaderProbe) Reload(concept string)              { i.l.handles.Reload(concept) }
func (i loaderProbe) Overrides() []string                { return i.l.overrides.Pushed() }
func (i loaderProbe) AwaitRefresh(ctx context.Context) error {
	return i.l.indexes.AwaitFirstRefresh(ctx)
}
func (i loaderProbe) HasIndex() bool           { return i.l.indexes.LocalView() != nil }
func (i loaderProbe) ReceivingIndex() bool     { return i.l.indexes.Receiving() }
func (i loaderProbe) Bandwidth() int64         { return health.Of(i.l.client).Rate() }
func (i loaderProbe) Release() uint64          { return i.l.indexes.ShownRelease() }
func (i loaderProbe) Tasks() int               { return i.l.handles.Tasks() }
func (i loaderProbe) UsePending(use bool) bool { return i.l.indexes.ShowPending(use) }

func (i loaderProbe) Requires(concepts, bundles []string, all bool) bool {
	return i.l.keeper.Requires(Content{Concepts: concepts, Bundles: bundles, All: all}.selection())
}

func (i loaderProbe) WithFiles(ctx context.Context, bundles []string, all bool, use func([]realfiles.File) error) error {
	return i.l.withFiles(ctx, Content{Bundles: bundles, All: all}, use)
}

func (i loaderProbe) Resolver() (*index.Index, *index.Resolver) {
	if v := i.l.indexes.TryView(); v != nil {
		return v.Index, v.Resolver.Resolver
	}
	return nil, nil
}

func (i loaderProbe) Downloads(limit int) []probe.Download {
	var all []probe.Download
	for _, s := range i.l.downloads.List(limit) {
		priority := map[transport.Class]Priority{transport.Urgent: Urgent, transport.Background: Background}[s.Class]
		all = append(all, probe.Download{Concept: s.Name, Priority: priority.String(), Running: s.Running, Bytes: s.Done, Total: s.Total})
	}
	return all
}

func (i loaderProbe) Override(ctx context.Context, concept string, r io.Reader) error {
	if err := i.l.usable(ctx); err != nil {
		return err
	}
	return i.l.locator.Push(i.l.overrides, index.Normalize(concept), r)
}
