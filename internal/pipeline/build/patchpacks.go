package build

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
)

// maxPatchPack is larger than most updates' patches together. A pack of patches is never
// uploaded again, so nothing speaks for small ones.
const maxPatchPack = 3 << 20

// A loosePatch is a small one that is in no pack yet.
type loosePatch struct {
	*release.Patch
	file release.File
	age  int // 0 if it leads from the last version
}

// packPatches lays the small patches that this build has made end to end, so that an update of
// many files takes few requests. Those from the last version come first, since most players
// want just these. A patch stays in its pack for as long as it is published.
func (w *writer) packPatches(ctx context.Context, x *release.Index, published map[release.Digest]*release.Object) error {
	var loose []loosePatch
	// The variants that have one object share its list of patches.
	for _, m := range inPackOrder(x, func(o *release.Object) bool { return len(o.Patches) > 0 }) {
		for i := range m.object.Patches {
			p := &m.object.Patches[i]
			if p.Packed() {
				if err := w.out.obtain(ctx, p.Pack.Pack()); err == nil {
					continue
				} else if !errors.Is(err, errLacking) {
					return err
				}
			} else if published[m.object.SHA256] != nil {
				continue // packing it would make a release out of no change
			}
			if p.Pack = (release.Place{}); p.Size <= maxMemberSize {
				loose = append(loose, loosePatch{p, m.object.PatchFile(*p), i})
			}
		}
	}
	slices.SortStableFunc(loose, func(a, b loosePatch) int { return cmp.Compare(a.age, b.age) })
	for len(loose) > 1 {
		var data bytes.Buffer
		n := 0
		for ; n < len(loose) && data.Len() < maxPatchPack; n++ {
			loose[n].Pack.Offset = int64(data.Len())
			if err := destination.CopyFile(ctx, &data, w.out.files, loose[n].file); err != nil {
				return err
			}
		}
		pack := release.Pack{SHA256: release.Sum(data.Bytes()), Size: int64(data.Len())}
		for _, p := range loose[:n] {
			p.Pack.SHA256, p.Pack.Size = pack.SHA256, pack.Size
		}
		if err := w.out.put(pack.File(), data.Bytes()); err != nil {
			return err
		}
		loose = loose[n:]
	}
	return nil
}
