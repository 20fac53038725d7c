package build

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"sync/atomic"

	"github.com/satchel/satchel/internal/base/parallel"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/pipeline/inspect"
)

// A task is the storing of one object, however many variants share it.
type task struct {
	object release.Object
	source string // the file that holds it
	data   []byte // its bytes, while they are in memory

	isIndex bool // clients read it whole, so it gets no chunks and no deltas

	// published is set if the previous release has the object. Its description then
	// carries over; otherwise the lists hold the versions to make patches and deltas from.
	published            bool
	patchFrom, deltaFrom []release.Patch
}

// listTasks returns a task for each object of the plan, which knows its earlier versions, and
// the objects of the previous release.
func (w *writer) listTasks(ctx context.Context, previous *release.Index) (queue []*task, published map[release.Digest]*release.Object, err error) {
	var relatives []relative
	published, byVariant := map[release.Digest]*release.Object{}, map[variantKey]int{}
	for _, c := range previous.Concepts {
		for i := range c.Variants {
			v := &c.Variants[i]
			key := variantKey{c.Name, inspect.Describe(v.When)}
			published[v.SHA256], byVariant[key], relatives = &v.Object, len(relatives), append(relatives, relative{key, v.Object, true})
		}
	}
	tasks := make(map[release.Digest]*task, len(w.plan.Sources))
	var newcomers []newcomer
	for _, c := range w.plan.Index.Concepts {
		for _, v := range c.Variants {
			t := tasks[v.SHA256]
			if t == nil {
				t = &task{object: v.Object, source: w.plan.Sources[v.SHA256]}
				if old := published[v.SHA256]; old != nil && old.Size == v.Size {
					t.object, t.published = *old, true
				}
				tasks[v.SHA256], queue = t, append(queue, t)
			}
			key := variantKey{c.Name, inspect.Describe(v.When)}
			i, known := byVariant[key]
			if known {
				relatives[i].gone = false
			}
			switch {
			case t.published:
			case known:
				t.follow(relatives[i].object)
			default:
				newcomers = append(newcomers, newcomer{key, t})
			}
		}
	}
	return queue, published, w.followRelatives(ctx, newcomers, relatives)
}

// fetchPublished takes from the base what is quicker to download than to make again: all of a
// published object's files, except one that is only a copy of its source.
func (w *writer) fetchPublished(ctx context.Context, t *task) error {
	if !t.published {
		return nil
	}
	for _, f := range t.object.Files() {
		isObject := f == t.object.File()
		if isObject && (!t.object.Compressed() || w.out.has(f)) {
			continue
		}
		err := w.out.obtain(ctx, f)
		if err == nil && isObject { // its name has only four bytes of its digest
			err = destination.CopyObject(ctx, io.Discard, w.out.files, t.object)
		}
		if err != nil && !errors.Is(err, errLacking) {
			return err
		}
	}
	return nil
}

// writeObjects stores the plan's objects, and returns its index with their files.
func (w *writer) writeObjects(ctx context.Context, previous *release.Index) (*release.Index, error) {
	queue, published, err := w.listTasks(ctx, previous)
	if err == nil && w.trustsBase() {
		err = parallel.Each(ctx, downloads, queue, w.fetchPublished)
	}
	if err != nil {
		return nil, err
	}
	tasks, total := make(map[release.Digest]*task, len(queue)), int64(0)
	for _, t := range queue {
		tasks[t.object.SHA256], total = t, total+t.object.Size
	}
	// The largest go first, so that no worker is left alone with one at the end.
	slices.SortFunc(queue, func(a, b *task) int { return cmp.Compare(b.object.Size, a.object.Size) })
	var done atomic.Int64
	err = parallel.Each(ctx, parallel.Cores(), queue, func(ctx context.Context, t *task) error {
		err := w.store(ctx, t)
		t.data = nil
		if w.Progress != nil {
			w.Progress(done.Add(t.object.Size), total)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	x := *w.plan.Index
	x.Concepts = slices.Clone(x.Concepts)
	for i := range x.Concepts {
		variants := slices.Clone(x.Concepts[i].Variants)
		for j := range variants {
			variants[j].Object = tasks[variants[j].SHA256].object
		}
		x.Concepts[i].Variants = variants
	}
	return &x, w.packPatches(ctx, &x, published)
}
