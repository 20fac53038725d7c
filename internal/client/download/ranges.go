package download

import (
	"cmp"
	"slices"
)

const (
	// maxRange keeps several requests in flight, and bounds what a pause wastes.
	maxRange = 1 << 20

	// A range may hold one byte that nobody wants for each gapShare that somebody does.
	gapShare = 16
)

// A pack lists its waiting objects.
type pack struct {
	members []*transfer // may also hold some that no longer wait
	waiting int
	sorted  bool
	failed  bool
}

func (t *transfer) packed() bool {
	return t.object.Pack != "" && t.object.Patch == nil && t.object.Stored > 0 && !t.skipPack
}

func (t *transfer) start() int64 { return t.object.PackOffset }
func (t *transfer) end() int64   { return t.object.PackOffset + t.object.Stored }

func (q *Queue) joinPack(t *transfer) {
	if !t.packed() {
		return
	}
	p := q.packs[t.object.Pack]
	if p == nil {
		p = new(pack)
		q.packs[t.object.Pack] = p
	}
	p.members, p.sorted = append(p.members, t), false
	p.waiting++
}

func (q *Queue) leavePack(t *transfer) {
	if t.packed() {
		p := q.packs[t.object.Pack]
		p.waiting--
		if p.waiting == 0 {
			delete(q.packs, t.object.Pack)
		}
	}
}

// collectRange returns t and the neighbours of its class that one request should bring
// with it, in order, and the size of that request.
func (q *Queue) collectRange(t *transfer) ([]*transfer, int64) {
	p := q.packs[t.object.Pack]
	if !t.packed() || q.noRanges || p.failed {
		return []*transfer{t}, t.object.WireSize()
	}
	if !p.sorted {
		p.members = slices.DeleteFunc(p.members, func(m *transfer) bool { return m.place == nil || !m.packed() })
		slices.SortFunc(p.members, func(a, b *transfer) int { return cmp.Compare(a.start(), b.start()) })
		p.sorted = true
	}
	at, _ := slices.BinarySearchFunc(p.members, t.start(), func(m *transfer, start int64) int { return cmp.Compare(m.start(), start) })
	members := []*transfer{t}
	start, end, wanted := t.start(), t.end(), t.object.Stored
	for _, step := range []int{+1, -1} {
		for i := at + step; i >= 0 && i < len(p.members); i += step {
			m := p.members[i]
			span := max(end, m.end()) - min(start, m.start())
			if m.start() < end && m.end() > start {
				continue // listed twice
			}
			if total := wanted + m.object.Stored; span > maxRange || (span-total)*gapShare > total {
				break
			}
			if m.place != nil && m.class == t.class && m.packed() {
				members = append(members, m)
				start, end, wanted = min(start, m.start()), max(end, m.end()), wanted+m.object.Stored
			}
		}
	}
	slices.SortFunc(members, func(a, b *transfer) int { return cmp.Compare(a.start(), b.start()) })
	return members, end - start
}
