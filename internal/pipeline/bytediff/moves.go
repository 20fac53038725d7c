package bytediff

import (
	"cmp"
	"encoding/binary"
	"slices"
	"sort"
)

// One added line moves most of a program's data, and changes every address that points there. Saying where
// those addresses are would be most of a patch. So a patch says how far each range of memory has moved, and
// whoever applies it finds the addresses. A wrong guess costs only a correction.

// A move adds a distance to the addresses from one on, up to those of the next move.
type move struct{ from, distance int64 }

// A site holds what may be an address, as digits of that many bits, the lowest first.
type site struct{ at, digits, bits int }

// opConst is WebAssembly's i64.const, which Go uses for an address in code.
const opConst = 0x42

// eachSite visits the operands of opConst that have 3 to 5 bytes, and the 64-bit words that have just 3.
// visit may change the site.
func eachSite(b []byte, visit func(site)) {
	for i := 0; i+8 <= len(b); i++ {
		if b[i] == opConst && b[i+1]&b[i+2] >= 0x80 {
			digits := 3
			for digits < 5 && b[i+digits] >= 0x80 {
				digits++
			}
			visit(site{i + 1, digits, 7})
			i += digits
		} else if b[i+2] != 0 && b[i+3]|b[i+4]|b[i+5]|b[i+6]|b[i+7] == 0 {
			visit(site{i, 3, 8})
			i += 7
		}
	}
}

func (s site) read(b []byte) (value int64) {
	for i := range s.digits {
		value |= int64(b[s.at+i]) & (1<<s.bits - 1) << (i * s.bits)
	}
	return value
}

func (s site) write(b []byte, value int64) {
	mask := byte(1<<s.bits - 1)
	for i := range s.digits {
		b[s.at+i] = b[s.at+i]&^mask | byte(value>>(i*s.bits))&mask
	}
}

// findMoves learns from the sites that are copied.
func findMoves(old, target []byte, copies []stretch) (moves []move) {
	const agreeing = 4 // fewer sites would not pay for a move, and the one back
	var seen []move
	for _, c := range copies {
		before, after := old[c.start+c.shift:c.end+c.shift], target[c.start:c.end]
		eachSite(before, func(s site) { seen = append(seen, move{s.read(before), s.read(after) - s.read(before)}) })
	}
	votes := tally(seen)
	var distance int64
	for i, v := range votes {
		count := 0
		for j := i; j < len(votes) && votes[j].distance == v.distance && count < agreeing; j++ {
			count += votes[j].count
		}
		if v.distance != distance && count >= agreeing {
			moves, distance = append(moves, v.move), v.distance
		}
	}
	return moves
}

// A vote is the distance that most sites of one address have, with their number.
type vote struct {
	move
	count int
}

// tally returns the votes in the order of their addresses.
func tally(seen []move) (votes []vote) {
	slices.SortFunc(seen, func(a, b move) int { return cmp.Or(cmp.Compare(a.from, b.from), cmp.Compare(a.distance, b.distance)) })
	for i, count := 0, 1; i < len(seen); i, count = i+1, count+1 {
		if i+1 < len(seen) && seen[i+1] == seen[i] {
			continue
		}
		if last := len(votes) - 1; last < 0 || votes[last].from != seen[i].from {
			votes = append(votes, vote{seen[i], count})
		} else if count > votes[last].count {
			votes[last] = vote{seen[i], count}
		}
		count = 0
	}
	return votes
}

// moved returns a copy of a program with its addresses moved.
func moved(old []byte, moves []move) []byte {
	b := slices.Clone(old)
	eachSite(b, func(s site) {
		address := s.read(b)
		if i := sort.Search(len(moves), func(i int) bool { return moves[i].from > address }); i > 0 {
			s.write(b, address+moves[i-1].distance)
		}
	})
	return b
}

func encodeMoves(moves []move) (list []byte) {
	var last int64
	for _, m := range moves {
		list, last = binary.AppendVarint(binary.AppendUvarint(list, uint64(m.from-last)), m.distance), m.from
	}
	return list
}

func decodeMoves(l list) (moves []move) {
	for from := int64(0); len(l.bytes) > 0 && !*l.damaged; {
		from += int64(l.number())
		moves = append(moves, move{from, l.signed()})
	}
	return moves
}
