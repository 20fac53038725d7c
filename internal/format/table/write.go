package table

import (
	"encoding/json"
	"errors"
	"math"
	"math/bits"

	"github.com/cespare/xxhash/v2"

	"github.com/satchel/satchel/internal/base/pace"
	"github.com/satchel/satchel/internal/format/release"
)

// A Source is an index that has been checked and is ready to compile.
type Source struct {
	Rules    Rules
	Concepts []SourceConcept // sorted by name, each name once
	Bundles  []SourceBundle
	Packs    []release.Pack
}

// A SourceConcept is a concept of a [Source].
type SourceConcept struct {
	Name, Template string
	Core           bool
	Needs          []uint32 // concept numbers
	Variants       []SourceVariant
}

// A SourceVariant is a variant of a [Source].
type SourceVariant struct {
	Selector uint32
	Flags    Flags
	Scale    float64        // from 0 to 1
	Path     string         // as typed; empty in a built index
	Object   release.Object // a zero digest and a size of -1 are unknown
	Place    Place
}

// A SourceBundle is a bundle of a [Source].
type SourceBundle struct {
	Name     string
	Auto     bool
	Concepts []uint32
}

type writer struct{ data []byte }

func (w *writer) here() uint32     { return uint32(len(w.data)) }
func (w *writer) u32(v uint32)     { w.data = le.AppendUint32(w.data, v) }
func (w *writer) i64(v int64)      { w.data = le.AppendUint64(w.data, uint64(v)) }
func (w *writer) raw(bytes []byte) { w.data = append(w.data, bytes...) }

func (w *writer) flag(set bool) {
	if set {
		w.u32(1)
	} else {
		w.u32(0)
	}
}

// list starts a list and returns its offset.
func (w *writer) list(count int) uint32 {
	w.u32(uint32(count))
	return w.here() - 4
}

func (w *writer) text(s string) uint32 {
	if s == "" {
		return 0
	}
	at := w.list(len(s))
	w.data = append(w.data, s...)
	return at
}

func (w *writer) numbers(values []uint32) uint32 {
	if len(values) == 0 {
		return 0
	}
	at := w.list(len(values))
	for _, v := range values {
		w.u32(v)
	}
	return at
}

// Compile returns the table for a source. Equal sources give equal bytes.
func Compile(s *Source) (*Table, error) {
	rules, err := json.Marshal(s.Rules)
	if err != nil {
		return nil, err
	}
	w := &writer{make([]byte, headerSize, 4096+160*len(s.Concepts))}
	rulesAt := w.text(string(rules))
	order := make([]uint32, len(s.Concepts))
	for i := range s.Concepts {
		order[i] = w.concept(&s.Concepts[i])
		if i%4096 == 4095 {
			pace.Yield()
		}
	}
	sections := []uint32{rulesAt, w.slots(s.Concepts, order), w.numbers(order), w.bundles(s.Bundles), w.packs(s.Packs)}
	if uint64(len(w.data)) > maxSize {
		return nil, errors.New("the index is too large to compile")
	}
	header := &writer{append(w.data[:0], magic...)}
	header.u32(Version)
	header.u32(w.here())
	for _, at := range sections {
		header.u32(at)
		if at == 0 {
			header.u32(0)
		} else {
			header.u32(le.Uint32(w.data[at:]))
		}
	}
	return (&Table{size: w.here(), data: w.data}).readHeader()
}

func (w *writer) concept(c *SourceConcept) uint32 {
	template, needs := w.text(c.Template), w.numbers(c.Needs)
	extras := make([]uint32, 0, 8)
	for i := range c.Variants {
		extras = append(extras, w.extra(&c.Variants[i]))
	}
	at := w.here()
	w.flag(c.Core)
	w.u32(template)
	w.u32(needs)
	w.u32(uint32(len(c.Variants)))
	w.text(c.Name)
	for i, v := range c.Variants {
		w.u32(v.Selector)
		w.u32(uint32(v.Flags) | uint32(math.Round(min(max(v.Scale, 0), 1)*scaleUnit))<<8)
		w.i64(v.Object.Size)
		w.raw(v.Object.SHA256[:])
		w.u32(extras[i])
	}
	return at
}

// extra writes a variant's path or delivery.
func (w *writer) extra(v *SourceVariant) uint32 {
	if v.Path != "" {
		return w.text(v.Path)
	}
	large := w.large(&v.Object)
	at := w.here()
	w.encoded(v.Object.Zstd)
	w.u32(uint32(v.Place.Pack))
	w.i64(v.Place.Offset)
	w.u32(large)
	w.patches(v.Object.Patches)
	return at
}

// large writes what only a large object has.
func (w *writer) large(o *release.Object) uint32 {
	if !o.HasChunks() && len(o.Deltas) == 0 {
		return 0
	}
	at := w.here()
	w.raw(o.Chunks.SHA256[:])
	w.i64(o.Chunks.Size)
	w.encoded(o.Chunks.Zstd)
	w.patches(o.Deltas)
	return at
}

func (w *writer) patches(patches []release.Patch) {
	w.list(len(patches))
	for _, p := range patches {
		w.raw(p.From[:])
		w.raw(p.FromTag[:])
		w.encoded(p.Encoded)
		w.raw(p.Pack.SHA256[:])
		w.i64(p.Pack.Size)
		w.i64(p.Pack.Offset)
	}
}

func (w *writer) encoded(e release.Encoded) {
	w.i64(e.Size)
	w.raw(e.Tag[:])
}

func (w *writer) slots(concepts []SourceConcept, order []uint32) uint32 {
	count := 1 << bits.Len(uint(len(concepts)*3/2)) // at most two thirds full
	at := w.list(count)
	w.data = append(w.data, make([]byte, count*slotSize)...)
	slots := w.data[at+4:]
	for i := range concepts {
		hash := xxhash.Sum64String(concepts[i].Name)
		n := int(hash & uint64(count-1))
		for le.Uint32(slots[n*slotSize+4:]) != 0 {
			n = (n + 1) & (count - 1)
		}
		le.PutUint32(slots[n*slotSize:], uint32(hash>>32))
		le.PutUint32(slots[n*slotSize+4:], order[i])
	}
	return at
}

func (w *writer) bundles(bundles []SourceBundle) uint32 {
	var items writer
	for _, b := range bundles {
		items.u32(w.text(b.Name))
		items.flag(b.Auto)
		items.u32(w.numbers(b.Concepts))
	}
	at := w.list(len(bundles))
	w.raw(items.data)
	return at
}

func (w *writer) packs(packs []release.Pack) uint32 {
	at := w.list(len(packs))
	for _, p := range packs {
		w.raw(p.SHA256[:])
		w.i64(p.Size)
	}
	return at
}
