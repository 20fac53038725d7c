package locate

import (
	"context"
	"io/fs"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/client/download"
	"github.com/satchel/satchel/internal/client/probe"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/transport"
)

// A stream gives way to a patch of about the size of its own first request, unless the
// result is so large that writing it would hold up the first read.
const (
	maxQuickPatch  = 512 << 10
	maxQuickResult = 32 << 20
)

// A streamPlan is an object that will be downloaded as it is read.
type streamPlan struct {
	object *download.Object
	class  transport.Class
}

// planStream returns a copy that is yet to arrive. It reports false if the concept is local, if
// only the host knows which file or how long it is, or if another variant must be able to stand in.
func (l *Locator) planStream(v *view.View, concept string, class transport.Class) (Copy, bool) {
	p, err := l.plan(v, concept)
	if err != nil || p.hasCopy || p.candidates[0].id.Hashless || p.candidates[0].variant.Size() <= 0 {
		return Copy{}, false
	}
	if _, ok := l.standIn(v, concept); ok {
		return Copy{}, false
	}
	o := l.describe(p, p.candidates[0])
	if l.isQuickToPatch(o) {
		o.Chunks = nil // so it is downloaded as it is without the option
	}
	return Copy{Digest: cache.Digest(o.ID.Key), Size: o.Size, Source: probe.FromNetwork, stream: &streamPlan{o, class}}, true
}

// isQuickToPatch reports whether a patch brings all of an object about as soon as a stream would bring
// its start. A stream that has begun goes on, since what it has brought must be readable offline.
func (l *Locator) isQuickToPatch(o *download.Object) bool {
	way := l.Plan(o).Expected()
	return o.Chunks != nil && way.Kind == download.ByPatch && way.Size <= maxQuickPatch && o.Size <= maxQuickResult && !l.cache.Has(o.Chunks.Table)
}

// GetStream is Get for a handle that streams, and does not wait. If it reports false, the
// caller uses Get, so that an object with no chunks takes its turn in the queue.
func (l *Locator) GetStream(ctx context.Context, v *view.View, concept string, class transport.Class) (Copy, bool) {
	c, ok := l.planStream(v, concept, class)
	if !ok || c.stream.object.Chunks == nil {
		return Copy{}, false
	}
	return l.serve(ctx, v, concept, c), true
}

// OpenStream returns a file whose reads wait for their own bytes, until ctx
// ends. If it reports false, the caller uses Open.
func (l *Locator) OpenStream(ctx context.Context, v *view.View, concept string, class transport.Class) (*File, bool) {
	c, ok := l.planStream(v, concept, class)
	if !ok {
		return nil, false
	}
	if variant, err := v.Resolver.Resolve(concept); err == nil && len(variant.Needs()) > 0 {
		l.requestNeeds(v, variant, class)
	}
	return l.openStream(ctx, v, concept, l.serve(ctx, v, concept, c)), true
}

func (l *Locator) openStream(ctx context.Context, v *view.View, concept string, c Copy) *File {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(l.group.Context(), func() { cancel(cache.ErrClosed) })
	held := []cache.Digest{c.Digest}
	if chunks := c.stream.object.Chunks; chunks != nil {
		held = append(held, chunks.Table) // the parts are of no use without it
	}
	release := l.cache.Hold(held...)
	return &File{
		locator: l, ctx: ctx, view: v, concept: concept, copy: c, access: Access{Class: c.stream.class},
		object: l.NewStream(ctx, c.stream.object, c.stream.class),
		release: func() {
			stop()
			cancel(fs.ErrClosed)
			release()
		},
	}
}
