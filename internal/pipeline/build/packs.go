package build

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/satchel/satchel/internal/base/parallel"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/pipeline/inspect"
)

const (
	// maxMemberSize is where a request of its own stops costing much beside the bytes.
	maxMemberSize = 128 << 10

	// A run of members is cut until each part is at most maxPackSize, and never so
	// that a part is below minPackSize. Packs come to about 1.5 MiB.
	maxPackSize = 3 << 20
	minPackSize = 512 << 10
)

// A member is an object's place in the order of packs.
type member struct {
	number  int // of its first variant in the index
	bundle  int
	when    string
	concept string
	object  *release.Object
}

// layOut returns the members of each pack. It depends on nothing but the index's
// content, so a release after many updates has the packs of a fresh build.
func layOut(x *release.Index) [][]member {
	order := make(map[string]int, len(x.Bundles))
	for i, b := range x.Bundles {
		order[b.Name] = i
	}
	var all []member
	number := 0
	for _, c := range x.Concepts {
		bundle := len(x.Bundles)
		for _, name := range c.Bundles {
			bundle = min(bundle, order[name])
		}
		for i := range c.Variants {
			v := &c.Variants[i]
			if v.Size > 0 && v.Size <= release.MaxPackedSize && v.StoredSize() <= maxMemberSize {
				all = append(all, member{number, bundle, inspect.Describe(v.When), c.Name, &v.Object})
			}
			number++
		}
	}
	slices.SortFunc(all, func(a, b member) int {
		return cmp.Or(cmp.Compare(a.bundle, b.bundle), cmp.Compare(a.when, b.when), cmp.Compare(a.number, b.number))
	})
	placed := make(map[release.Digest]bool, len(all))
	all = slices.DeleteFunc(all, func(m member) bool {
		again := placed[m.object.SHA256]
		placed[m.object.SHA256] = true
		return again
	})
	if len(all) < 2 {
		return nil
	}
	return cut(all, nil)
}

// cut splits a run that is too large before the member whose name has the lowest
// hash. The choice rests on names, not on positions, so a change to one member
// seldom moves any cut.
func cut(run []member, packs [][]member) [][]member {
	var total, before int64
	for _, m := range run {
		total += m.object.StoredSize()
	}
	if total <= maxPackSize {
		return append(packs, run)
	}
	at, lowest := 0, uint64(0)
	for i, m := range run {
		if before >= minPackSize && total-before >= minPackSize {
			if h := xxhash.Sum64String(m.concept) ^ xxhash.Sum64String(m.when); at == 0 || h < lowest {
				at, lowest = i, h
			}
		}
		before += m.object.StoredSize()
	}
	return cut(run[at:], cut(run[:at], packs))
}

// contentKey identifies a pack by its members' files.
func contentKey(objects []*release.Object) release.Digest {
	h := sha256.New()
	for _, o := range objects {
		h.Write(o.SHA256[:])
		h.Write(o.Zstd.Tag[:])
	}
	return release.Digest(h.Sum(nil))
}

// packsByContent lets a build reuse a pack without reading its members.
func packsByContent(x *release.Index) map[release.Digest]release.Pack {
	var variants []*release.Object
	for _, c := range x.Concepts {
		for i := range c.Variants {
			variants = append(variants, &c.Variants[i].Object)
		}
	}
	packs := map[release.Digest]release.Pack{}
	for _, p := range x.Packs {
		var objects []*release.Object
		for _, n := range p.Members() {
			if n >= 0 && n < len(variants) {
				objects = append(objects, variants[n])
			}
		}
		packs[contentKey(objects)] = p
	}
	return packs
}

func (w *writer) writePacks(ctx context.Context, x, previous *release.Index) ([]release.Pack, error) {
	type job struct {
		pack    *release.Pack
		objects []*release.Object
	}
	layout, known := layOut(x), packsByContent(previous)
	packs := make([]release.Pack, len(layout))
	jobs := make([]job, len(layout))
	for i, members := range layout {
		numbers, objects := make([]int, len(members)), make([]*release.Object, len(members))
		for j, m := range members {
			numbers[j], objects[j] = m.number, m.object
		}
		packs[i] = known[contentKey(objects)]
		packs[i].SetMembers(numbers)
		jobs[i] = job{&packs[i], objects}
	}
	return packs, parallel.Each(ctx, parallel.Cores(), jobs, func(ctx context.Context, j job) error {
		if j.pack.Size > 0 && w.out.has(j.pack.File()) {
			return nil
		}
		var data bytes.Buffer
		for _, o := range j.objects {
			if err := destination.CopyFile(ctx, &data, w.out.folder, o.File()); err != nil {
				return err
			}
		}
		j.pack.SHA256, j.pack.Size = release.Sum(data.Bytes()), int64(data.Len())
		return w.out.put(j.pack.File(), data.Bytes())
	})
}
