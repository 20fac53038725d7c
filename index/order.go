package index

import (
	"cmp"
	"encoding/binary"

	"github.com/satchel/satchel/internal/base/lean"
	"github.com/satchel/satchel/internal/base/pace"
	"github.com/satchel/satchel/internal/format/table"
)

// A sortKey is a concept's number, and a piece of its name.
type sortKey struct {
	piece  uint64 // 7 bytes, and then how many of them the name has
	number uint32
}

const pieceSize = 7

// byName returns the concepts' numbers in order of name, and equal names in order of number.
//
// It sorts on one piece of the names at a time. Comparing whole names follows two pointers
// for each comparison, which with a million of them takes longer than the parsing.
func byName(concepts []table.SourceConcept) []uint32 {
	keys := make([]sortKey, len(concepts))
	for i := range keys {
		keys[i].number = uint32(i)
	}
	sortFrom(0, keys, concepts)
	order := make([]uint32, len(keys))
	for i, key := range keys {
		order[i] = key.number
	}
	return order
}

// sortFrom sorts keys whose names are equal up to an offset.
func sortFrom(offset int, keys []sortKey, concepts []table.SourceConcept) {
	for i, key := range keys {
		var piece [pieceSize + 1]byte
		piece[pieceSize] = byte(copy(piece[:pieceSize], concepts[key.number].Name[offset:]))
		keys[i].piece = binary.BigEndian.Uint64(piece[:])
	}
	lean.SortFunc(keys, func(a, b sortKey) int {
		if a.piece != b.piece {
			return cmp.Compare(a.piece, b.piece)
		}
		return cmp.Compare(a.number, b.number)
	})
	if len(keys) > 1000 {
		pace.Yield()
	}
	for len(keys) > 0 {
		n := 1
		for n < len(keys) && keys[n].piece == keys[0].piece {
			n++
		}
		if n > 1 && byte(keys[0].piece) == pieceSize {
			sortFrom(offset+pieceSize, keys[:n], concepts)
		}
		keys = keys[n:]
	}
}
