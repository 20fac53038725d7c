// Package table is the compiled form of an index: one flat block of bytes that
// is used where it lies, with nothing to parse and nothing for the garbage
// collector to scan. It can be paged in on demand, so the time to the first
// lookup does not depend on its size.
//
// A table is derived data. A client that meets another version compiles its index
// again, so the layout may change whenever [Version] does.
//
// Numbers are little-endian, and offsets are 32 bits from the start of the table.
// A list is a 32-bit count and then its items; a string is a list of bytes. Offset
// zero stands for an empty list.
//
//	header    magic, version, size, then the offset and count of each of the five
//	          lists below, so that opening a table reads none of their pages
//	rules     string: JSON of Rules
//	slots     list of {hash u32, concept offset}: open addressing, a power of two
//	order     list of concept offsets, sorted by name
//	bundles   list of {name offset, auto u32, offset of a list of concept numbers}
//	packs     list of {digest, size u64}
//	concept   core u32, offset of template, offset of a list of concept numbers,
//	          variant count u32, name string, variants
//	variant   selector u32, flags u8, scale u24, size u64, digest, offset of path or delivery
//	delivery  zstd size u64, tag, pack number + 1 u32, offset in pack u64,
//	          offset of large, patches
//	large     table digest, table size u64, zstd size u64, tag, patches (the deltas)
//	patches   list of {from digest, from tag, size u64, tag, pack digest, pack size u64,
//	          offset in pack u64}
//
// A concept's name and variants lie together, so a lookup touches two places.
package table

import (
	"encoding/binary"

	"github.com/satchel/satchel/internal/format/release"
)

// Version changes with the layout, and with anything that makes a parser give
// another table for the same text.
const Version = 4

// A scale is stored in millionths, and zero stands for none.
const scaleUnit = 1e6

const (
	magic = "SATCHIDX"

	headerSize   = 56
	slotSize     = 8
	bundleSize   = 12
	packSize     = 40
	conceptSize  = 16
	variantSize  = 52
	deliverySize = 28
	largeSize    = 52
	patchSize    = 96

	// maxSize keeps offsets within an int on 32-bit systems.
	maxSize = 1<<31 - 1
)

var le = binary.LittleEndian

// Kind tells what an index was compiled from.
type Kind int

// The kinds of index.
const (
	Plain Kind = iota + 1
	Manifest
	Built
)

// Rules is the small part of an index, which every lookup needs.
type Rules struct {
	Kind            Kind
	DefaultLanguage string           `json:",omitempty"`
	Qualities       []string         `json:",omitempty"`
	Windows         []release.Window `json:",omitempty"`
	Splits          []release.Split  `json:",omitempty"`
	Locks           []release.Lock   `json:",omitempty"`

	// Variables names those that appear in paths.
	Variables []string `json:",omitempty"`

	// Selectors holds each distinct condition of a variant once. The first is empty.
	Selectors []map[string]string
}

// Flags describe a variant.
type Flags uint8

// The flags of a variant.
const (
	UsesLanguage  Flags = 1 << iota // its path has {language}
	UsesQuality                     // its path has {quality}
	UsesVariables                   // its path has any variable
)

// A Place is where a pack holds an object.
type Place struct {
	Pack   int // the pack's number + 1, or 0 if the object is in none
	Offset int64
}
