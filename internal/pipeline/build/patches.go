package build

import (
	"context"
	"errors"
	"slices"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/codec"
	"github.com/satchel/satchel/internal/pipeline/destination"
)

// maxPatches is how many earlier versions of an object get a patch.
const maxPatches = 3

// follow notes that the object replaces old, and so the versions before that too.
func (t *task) follow(old release.Object) {
	if max(old.Size, t.object.Size) > release.MaxPatchSize {
		return
	}
	for _, p := range append([]release.Patch{{From: old.SHA256, FromTag: old.Zstd.Tag}}, old.Patches...) {
		known := slices.ContainsFunc(t.earlier, func(e release.Patch) bool { return e.From == p.From })
		if !known && p.From != t.object.SHA256 && len(t.earlier) < maxPatches {
			t.earlier = append(t.earlier, release.Patch{From: p.From, FromTag: p.FromTag})
		}
	}
}

func (w *writer) makePatches(ctx context.Context, t *task) error {
	for _, p := range t.earlier {
		if err := w.makePatch(ctx, t, p); err != nil {
			return err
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
	p.Encoded = describe(patch)
	t.object.Patches = append(t.object.Patches, p)
	return w.out.put(t.object.PatchFile(p), patch)
}

// keepPatches makes the folder hold the patches of an object that has not changed.
func (w *writer) keepPatches(ctx context.Context, t *task) error {
	patches := t.object.Patches
	t.object.Patches = nil
	for _, p := range patches {
		err := w.out.obtain(ctx, t.object.PatchFile(p))
		if err == nil {
			t.object.Patches = append(t.object.Patches, p)
		} else if errors.Is(err, errLacking) {
			err = w.makePatch(ctx, t, p)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
