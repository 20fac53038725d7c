package build

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"math"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/satchel/satchel/internal/base/parallel"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/pipeline/inspect"
)

// maxMemberSize is where a request of its own stops costing much beside the bytes.
const maxMemberSize = 128 << 10

// packLimit returns the largest size of a pack, given the bytes that go into all of them.
//
// A changed file puts its whole pack on the host again, which calls for small packs. A
// first download makes a request for each pack, which calls for few. The square root
// spreads growth evenly over both costs: 3 MB give some 30 packs of 100 kB, and 100 MB
// some 170 of 600 kB. It moves in steps, so that most releases keep the limit they had.
func packLimit(total int64) int64 {
	const step, worthCutting, largest = 16 << 10, 512 << 10, 3 << 20
	if total <= worthCutting {
		return worthCutting
	}
	limit := int64(math.Sqrt(float64(total)*(8<<10))) / step * step
	return min(max(limit, maxMemberSize), largest)
}

// A member is an object's place in the order of packs.
type member struct {
	number   int // of its first variant in the index
	platform string
	bundle   int
	when     string
	nameHash uint64
	object   *release.Object
}

// inPackOrder returns each of the wanted objects once, so that a player's are close together.
func inPackOrder(x *release.Index, wanted func(*release.Object) bool) []member {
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
			if wanted(&v.Object) {
				when := inspect.Describe(v.When)
				all = append(all, member{number, v.When[release.Platform], bundle, when, xxhash.Sum64String(c.Name) ^ xxhash.Sum64String(when), &v.Object})
			}
			number++
		}
	}
	slices.SortFunc(all, func(a, b member) int {
		return cmp.Or(cmp.Compare(a.platform, b.platform), cmp.Compare(a.bundle, b.bundle), cmp.Compare(a.when, b.when), cmp.Compare(a.number, b.number))
	})
	placed := make(map[release.Digest]bool, len(all))
	return slices.DeleteFunc(all, func(m member) bool {
		again := placed[m.object.SHA256]
		placed[m.object.SHA256] = true
		return again
	})
}

// layOut returns the members of each pack. It depends on nothing but the index's
// content, so a release after many updates has the packs of a fresh build.
func layOut(x *release.Index) [][]member {
	all := inPackOrder(x, func(o *release.Object) bool {
		return o.Size > 0 && o.Size <= release.MaxPackedSize && o.StoredSize() <= maxMemberSize
	})
	// Platforms share no pack, so that a copy of a release can leave some out.
	var packs [][]member
	for limit := packLimit(storedSize(all)); len(all) > 0; {
		n := 1
		for n < len(all) && all[n].platform == all[0].platform {
			n++
		}
		packs, all = cut(all[:n], limit, packs), all[n:]
	}
	return slices.DeleteFunc(packs, func(p []member) bool { return len(p) < 2 }) // one object has its own file
}

func storedSize(run []member) (total int64) {
	for _, m := range run {
		total += m.object.StoredSize()
	}
	return total
}

// cut splits a run that is above the limit before the member whose name has the lowest
// hash, among those that leave a third of the limit on each side. The choice rests on
// names, not on positions, so a change to one member seldom moves any cut.
func cut(run []member, limit int64, packs [][]member) [][]member {
	total := storedSize(run)
	if total <= limit {
		return append(packs, run)
	}
	// A large member may leave no such place. The run is then cut beside that member.
	at, lowest, before := 0, uint64(math.MaxUint64), int64(0)
	for i, m := range run {
		if before >= limit/3 && total-before >= limit/3 && m.nameHash <= lowest {
			at, lowest = i, m.nameHash
		}
		before += m.object.StoredSize()
		if at == 0 && total-before < limit/3 {
			at = max(i, 1)
			break
		}
	}
	return cut(run[at:], limit, cut(run[:at], limit, packs))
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
			if err := destination.CopyFile(ctx, &data, w.out.files, o.File()); err != nil {
				return err
			}
		}
		j.pack.SHA256, j.pack.Size = release.Sum(data.Bytes()), int64(data.Len())
		return w.out.put(j.pack.File(), data.Bytes())
	})
}
