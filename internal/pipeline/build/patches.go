package build

import (
	"context"
	"errors"
	"slices"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/codec"
	"github.com/satchel/satchel/internal/pipeline/destination"
)

// maxPatches is how many earlier versions of an object get a patch, and how many a delta.
const maxPatches = 3

// follow notes that the object replaces old, and so the versions before that too. A large
// object gets deltas in place of patches, since a client applies those in bounded memory.
func (t *task) follow(old release.Object) {
	last := []release.Patch{{From: old.SHA256, FromTag: old.Zstd.Tag}}
	switch size := max(old.Size, t.object.Size); {
	case size > release.LargeSize && !t.isIndex:
		t.deltaFrom = t.addSources(t.deltaFrom, slices.Concat(last, old.Deltas, old.Patches))
	case size <= release.MaxPatchSize:
		t.patchFrom = t.addSources(t.patchFrom, slices.Concat(last, old.Patches))
	}
}

func (t *task) addSources(sources, more []release.Patch) []release.Patch {
	for _, p := range more {
		known := slices.ContainsFunc(sources, func(e release.Patch) bool { return e.From == p.From })
		if !known && p.From != t.object.SHA256 && len(sources) < maxPatches {
			sources = append(sources, release.Patch{From: p.From, FromTag: p.FromTag})
		}
	}
	return sources
}

// storePatches makes the folder hold an object's patches and deltas. It makes those that are
// new, and those of a published object that neither the folder nor the base has.
func (w *writer) storePatches(ctx context.Context, t *task) error {
	o := &t.object
	if len(t.deltaFrom)+len(o.Deltas) > 0 {
		w.largeMu.Lock()
		defer w.largeMu.Unlock()
	}
	for _, kind := range []struct {
		list *[]release.Patch
		from []release.Patch
		file func(release.Patch) release.File
		make func(context.Context, *task, release.Patch) error
	}{
		{&o.Patches, t.patchFrom, o.PatchFile, w.makePatch},
		{&o.Deltas, t.deltaFrom, o.DeltaFile, w.makeDelta},
	} {
		wanted := slices.Concat(*kind.list, kind.from)
		*kind.list = nil
		for _, p := range wanted {
			err := errLacking
			if t.published {
				err = w.out.obtain(ctx, kind.file(p))
			}
			if err == nil {
				*kind.list = append(*kind.list, p)
			} else if errors.Is(err, errLacking) {
				err = kind.make(ctx, t, p)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// makePatch adds a patch from p's source, if that still exists and the patch is
// clearly smaller than the whole object.
func (w *writer) makePatch(ctx context.Context, t *task, p release.Patch) error {
	limit := codec.PatchLimit(t.object.StoredSize())
	if limit <= 0 {
		return nil
	}
	from, err := w.out.read(func(r destination.Reader) ([]byte, error) { return destination.ReadPatchSource(ctx, r, p) })
	if errors.Is(err, errLacking) {
		return nil // pruned
	}
	if err = errors.Join(err, t.load()); err != nil {
		return err
	}
	patch, err := codec.Patch(from, t.data, limit)
	if patch == nil {
		return err
	}
	if encoded := describe(patch); encoded != p.Encoded { // else it is the one that its pack holds
		p.Encoded, p.Pack = encoded, release.Place{}
	}
	t.object.Patches = append(t.object.Patches, p)
	return w.out.put(t.object.PatchFile(p), patch)
}
