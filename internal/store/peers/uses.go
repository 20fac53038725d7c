//go:build !js

package peers

import (
	"encoding/binary"
	"math"
	"os"
	"slices"
	"sync"

	"github.com/satchel/satchel/internal/store/diskfs"
)

// A process's file is a table of slots. Each is the mark of an object in use, which is odd, or else
// twice a number of bytes that the process has reserved. Only the first has more than none.
// A mark never moves, so a reader that races with the writer cannot miss a lasting use.
const (
	slotSize  = 8
	firstSlot = 8 // Windows lets nobody read the locked byte at the start
)

// markOf shortens a digest. Two objects with one mark only protect each other.
func markOf(digest [32]byte) uint64 { return binary.LittleEndian.Uint64(digest[:]) | 1 }

// A useTable is this process's table, and what of it the file lacks.
type useTable struct {
	mu      sync.Mutex // guards the fields below, and is never held across I/O
	byMark  map[uint64]use
	slots   []uint64
	free    []int32
	changed []int32
}

type use struct{ slot, count int32 }

// add counts a use more or less of each object.
func (t *useTable) add(digests [][32]byte, step int32) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, digest := range digests {
		mark := markOf(digest)
		u, known := t.byMark[mark]
		if !known {
			u.slot = t.freeSlot()
			t.set(u.slot, mark)
		}
		u.count += step
		if u.count > 0 {
			t.byMark[mark] = u
			continue
		}
		delete(t.byMark, mark)
		t.set(u.slot, 0)
		t.free = append(t.free, u.slot)
	}
}

func (t *useTable) reserve(bytes int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.set(0, t.slots[0]+uint64(2*bytes))
}

func (t *useTable) freeSlot() int32 {
	if last := len(t.free) - 1; last >= 0 {
		slot := t.free[last]
		t.free = t.free[:last]
		return slot
	}
	t.slots = append(t.slots, 0)
	return int32(len(t.slots) - 1)
}

func (t *useTable) set(slot int32, mark uint64) {
	t.slots[slot] = mark
	t.changed = append(t.changed, slot)
}

func (t *useTable) markAllChanged() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for slot := range t.slots {
		t.changed = append(t.changed, int32(slot))
	}
}

// A run is adjacent slots, as the file has them.
type run struct {
	offset int64
	data   []byte
}

func (t *useTable) takeChanges() (runs []run) {
	t.mu.Lock()
	defer t.mu.Unlock()
	slices.Sort(t.changed)
	next := int32(-1)
	for _, slot := range slices.Compact(t.changed) {
		if slot != next {
			runs = append(runs, run{offset: firstSlot + slotSize*int64(slot)})
		}
		last := &runs[len(runs)-1]
		last.data, next = binary.LittleEndian.AppendUint64(last.data, t.slots[slot]), slot+1
	}
	t.changed = nil
	return runs
}

// writeUses needs g.writing. If it fails, others may delete objects that this process
// then downloads again.
func (g *Group) writeUses() {
	for _, r := range g.uses.takeChanges() {
		if g.file != nil {
			_, _ = g.file.WriteAt(r.data, r.offset)
		}
	}
}

// Use tells the other processes that these objects are in use, until release is called,
// once. It takes over digests. Release does not wait for the disk.
func (g *Group) Use(digests [][32]byte) (release func()) {
	return g.announce(func(step int32) { g.uses.add(digests, step) })
}

// Reserve is [Group.Use] for room that this process is about to fill.
func (g *Group) Reserve(bytes int64) (release func()) {
	return g.announce(func(step int32) { g.uses.reserve(int64(step) * bytes) })
}

// announce makes a change to the table, which release undoes.
func (g *Group) announce(change func(step int32)) (release func()) {
	change(+1)
	g.writing.Lock()
	defer g.writing.Unlock()
	_ = g.join() // the next call tries again
	g.writeUses()
	return func() {
		change(-1)
		go g.flush()
	}
}

// Hold is [Group.Use] with a release that the others see as soon as it has returned.
func (g *Group) Hold(digests [][32]byte) (release func()) {
	g.Use(digests)
	return func() {
		g.uses.add(digests, -1)
		g.flush()
	}
}

func (g *Group) flush() {
	g.writing.Lock()
	defer g.writing.Unlock()
	g.writeUses()
}

// UsedByOthers reads which objects the other living processes are using now.
func (g *Group) UsedByOthers() (isUsed func(digest [32]byte) bool) {
	marks := map[uint64]bool{}
	for _, name := range g.others() {
		table := readTable(name, math.MaxInt64)
		for ; len(table) >= slotSize; table = table[slotSize:] {
			marks[binary.LittleEndian.Uint64(table)] = true
		}
	}
	return func(digest [32]byte) bool { return marks[markOf(digest)] }
}

// ReservedByOthers reads how many bytes the other living processes have reserved now.
func (g *Group) ReservedByOthers() (bytes int64) {
	for _, name := range g.others() {
		if slot := readTable(name, slotSize); len(slot) == slotSize && slot[0]%2 == 0 {
			bytes += int64(binary.LittleEndian.Uint64(slot) / 2)
		}
	}
	return bytes
}

// readTable reads up to limit bytes. It returns nothing for a process that has just left.
func readTable(name string, limit int64) []byte {
	f, err := diskfs.Open(name, os.O_RDONLY)
	if err != nil {
		return nil
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil
	}
	table := make([]byte, min(max(info.Size()-firstSlot, 0), limit))
	n, _ := f.ReadAt(table, firstSlot)
	return table[:n]
}
