package table

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
	"unsafe"

	"github.com/cespare/xxhash/v2"

	"github.com/satchel/satchel/internal/format/release"
)

var errMalformed = errors.New("not a compiled index")

// A Table is a compiled index. It is safe for concurrent use.
//
// Every read is checked against the table's bounds, and gives zeros outside them,
// so malformed bytes cannot cause a panic and need no pass to validate them.
type Table struct {
	Rules Rules

	size  uint32
	data  []byte                // not to be touched while there is a pager
	pager atomic.Pointer[pager] // nil once the table is loaded

	slots, order, bundles, packs list
}

// A list is a run of items of one size.
type list struct{ start, count, itemSize uint32 }

func (l list) item(i int) uint32 {
	if i < 0 || i >= int(l.count) {
		return maxSize
	}
	return l.start + uint32(i)*l.itemSize
}

// readHeader completes a new table.
func (t *Table) readHeader() (*Table, error) {
	if string(t.at(0, 8)) != magic || t.u32(12) != t.size {
		return nil, cmp.Or(t.Err(), errMalformed)
	}
	if version := t.u32(8); version != Version {
		return nil, fmt.Errorf("the compiled index has version %d, not %d", version, Version)
	}
	section := func(n, itemSize uint32) list { return t.items(t.u32(16+8*n)+4, t.u32(20+8*n), itemSize) }
	t.slots, t.order, t.bundles, t.packs = section(1, slotSize), section(2, 4), section(3, bundleSize), section(4, packSize)
	if json.Unmarshal([]byte(t.text(t.u32(16))), &t.Rules) != nil || t.Err() != nil {
		return nil, cmp.Or(t.Err(), errMalformed)
	}
	return t, nil
}

// Bytes returns the table itself, which must be loaded and must not be changed.
func (t *Table) Bytes() []byte { return t.data }

// at returns size bytes from offset, or nil if they cannot be had.
func (t *Table) at(offset, size uint32) []byte {
	end := uint64(offset) + uint64(size)
	if end > uint64(t.size) {
		return nil
	}
	if p := t.pager.Load(); p != nil {
		return p.at(int(offset), int(end))
	}
	return t.data[offset:end]
}

var zeros [max(variantSize, largeSize)]byte

// record is like at for a record of fixed size, and gives zeros instead of nil.
func (t *Table) record(offset, size uint32) []byte {
	if b := t.at(offset, size); b != nil {
		return b
	}
	return zeros[:size]
}

func (t *Table) u32(offset uint32) uint32 { return le.Uint32(t.record(offset, 4)) }

func (t *Table) list(offset, itemSize uint32) list {
	if offset == 0 {
		return list{}
	}
	return t.items(offset+4, t.u32(offset), itemSize)
}

func (t *Table) items(start, count, itemSize uint32) list {
	if uint64(start)+uint64(count)*uint64(itemSize) > uint64(t.size) {
		return list{}
	}
	return list{start, count, itemSize}
}

// text returns a string that shares the table's memory, which never changes once read.
func (t *Table) text(offset uint32) string {
	l := t.list(offset, 1)
	b := t.at(l.start, l.count)
	return unsafe.String(unsafe.SliceData(b), len(b))
}

func (t *Table) concepts(offset uint32) []Concept {
	numbers := t.list(offset, 4)
	if numbers.count == 0 {
		return nil
	}
	concepts := make([]Concept, numbers.count)
	for i := range concepts {
		concepts[i] = t.Concept(int(t.u32(numbers.item(i))))
	}
	return concepts
}

// Len returns the number of concepts.
func (t *Table) Len() int { return int(t.order.count) }

// Concept returns a concept by its number in order of name.
func (t *Table) Concept(i int) Concept { return Concept{t, t.u32(t.order.item(i))} }

// Find returns the concept of that exact name.
func (t *Table) Find(name string) (Concept, bool) {
	hash := xxhash.Sum64String(name)
	for probe := range t.slots.count {
		slot := t.record(t.slots.start+((uint32(hash)+probe)&(t.slots.count-1))*slotSize, slotSize)
		c := Concept{t, le.Uint32(slot[4:])}
		if c.offset == 0 {
			break
		}
		if le.Uint32(slot) == uint32(hash>>32) && c.Name() == name {
			return c, true
		}
	}
	return Concept{}, false
}

// A Concept is a view of one concept.
type Concept struct {
	t      *Table
	offset uint32
}

// Name returns the concept's name.
func (c Concept) Name() string { return c.t.text(c.offset + conceptSize) }

// Core reports whether the concept belongs in the binary.
func (c Concept) Core() bool { return c.t.u32(c.offset) != 0 }

// Template returns the source path of a built concept, if that is not its name.
func (c Concept) Template() string { return c.t.text(c.t.u32(c.offset + 4)) }

// Needs returns the concepts that this one depends on directly.
func (c Concept) Needs() []Concept { return c.t.concepts(c.t.u32(c.offset + 8)) }

// Variants returns the concept's variants.
func (c Concept) Variants() Variants {
	b := c.t.record(c.offset+12, 8)
	return Variants{c.t, c.t.items(c.offset+conceptSize+4+le.Uint32(b[4:]), le.Uint32(b), variantSize)}
}

// Variants is a view of a concept's variants.
type Variants struct {
	t *Table
	l list
}

// Len returns the number of variants.
func (vs Variants) Len() int { return int(vs.l.count) }

// At returns one variant.
func (vs Variants) At(i int) Variant {
	return Variant{(*[variantSize]byte)(vs.t.record(vs.l.item(i), variantSize))}
}

// A Variant is a view of one variant.
type Variant struct{ b *[variantSize]byte }

// Selector returns the variant's position in [Rules.Selectors], unchecked.
func (v Variant) Selector() uint32 { return le.Uint32(v.b[:]) }

// Flags returns the variant's flags.
func (v Variant) Flags() Flags { return Flags(v.b[4]) }

// Scale returns the variant's [release.Variant.Scale].
func (v Variant) Scale() float64 { return float64(le.Uint32(v.b[4:])>>8) / scaleUnit }

// Size returns the object's size, or -1.
func (v Variant) Size() int64 { return int64(le.Uint64(v.b[8:])) }

// Digest returns the object's digest, or zero.
func (v Variant) Digest() release.Digest { return release.Digest(v.b[16:48]) }

// Path returns the typed path of a variant of an index that is not built.
func (t *Table) Path(v Variant) string { return t.text(le.Uint32(v.b[48:])) }

// Delivery returns the object of a variant of a built index, and its place.
func (t *Table) Delivery(v Variant) (release.Object, Place) {
	offset := le.Uint32(v.b[48:])
	b := t.record(offset, deliverySize)
	o := release.Object{SHA256: v.Digest(), Size: v.Size(), Zstd: encoded(b), Patches: t.patches(offset + deliverySize)}
	if at := le.Uint32(b[24:]); at != 0 {
		large := t.record(at, largeSize)
		o.Chunks = release.Chunks{SHA256: release.Digest(large), Size: int64(le.Uint64(large[32:])), Zstd: encoded(large[40:])}
		o.Deltas = t.patches(at + largeSize)
	}
	return o, Place{int(le.Uint32(b[12:])), int64(le.Uint64(b[16:]))}
}

func (t *Table) patches(offset uint32) (patches []release.Patch) {
	l := t.list(offset, patchSize)
	for i := range int(l.count) {
		var p [patchSize]byte
		copy(p[:], t.at(l.item(i), patchSize))
		place := release.Place{SHA256: release.Digest(p[48:]), Size: int64(le.Uint64(p[80:])), Offset: int64(le.Uint64(p[88:]))}
		patches = append(patches, release.Patch{From: release.Digest(p[:]), FromTag: release.Tag(p[32:]), Encoded: encoded(p[36:]), Pack: place})
	}
	return patches
}

func encoded(b []byte) release.Encoded {
	return release.Encoded{Size: int64(le.Uint64(b)), Tag: release.Tag(b[8:])}
}

// Pack returns the pack of a place, without its members.
func (t *Table) Pack(p Place) release.Pack {
	b := t.record(t.packs.item(p.Pack-1), packSize)
	return release.Pack{SHA256: release.Digest(b), Size: int64(le.Uint64(b[32:]))}
}

// Bundles returns the number of bundles.
func (t *Table) Bundles() int { return int(t.bundles.count) }

// Bundle returns a bundle's name, and whether it downloads by itself.
func (t *Table) Bundle(i int) (name string, auto bool) {
	b := t.record(t.bundles.item(i), bundleSize)
	return t.text(le.Uint32(b)), le.Uint32(b[4:]) != 0
}

// Members returns a bundle's concepts.
func (t *Table) Members(i int) []Concept {
	return t.concepts(le.Uint32(t.record(t.bundles.item(i), bundleSize)[8:]))
}
