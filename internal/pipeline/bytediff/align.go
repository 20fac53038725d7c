package bytediff

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

const (
	// A step costs about as much as a few corrections, so another shift must get
	// more than this many more bytes right than the present one.
	switchGain = 8

	// candidates is how many places on each side of the expected one are compared.
	candidates = 16

	keySize = 8
)

// A stretch is a part of the target that is nearly equal to the old program, shift bytes further on.
type stretch struct{ start, end, shift int }

// align returns stretches in order. The first starts at 0 with no shift, and may be empty.
func align(old, target []byte) []stretch {
	x := newFinder(old)
	equal := func(at, shift int) bool { return uint(at+shift) < uint(len(old)) && old[at+shift] == target[at] }
	// reach returns how far from a place a shift gets more bytes right than wrong, up to a limit.
	reach := func(from, direction, limit, shift int) (best int) {
		for n, score, top := 0, 0, 0; n < limit && uint(from+n*direction+shift) < uint(len(old)); n++ {
			if score--; equal(from+n*direction, shift) {
				score += 2
			}
			if score > top {
				top, best = score, n+1
			}
		}
		return best
	}

	var all []stretch
	var present stretch // its end is that of the exact match with which it began
	for at := 0; at < len(target); {
		if equal(at, present.shift) {
			at++
			continue
		}
		from, length := x.longest(target[at:], at+present.shift)
		wrong := 0
		for i := at; i < at+length && wrong <= switchGain; i++ {
			if !equal(i, present.shift) {
				wrong++
			}
		}
		if wrong <= switchGain {
			at++
			continue
		}
		next := stretch{at, at + length, from - at}
		next.start -= reach(at-1, -1, at-present.start, next.shift)
		present.end = present.start + reach(present.start, 1, at-present.start, present.shift)
		if next.start < present.end { // they overlap, and part where the most bytes come out right
			border := next.start
			for i, lead, top := next.start, 0, 0; i < present.end; i++ {
				if equal(i, present.shift) {
					lead++
				}
				if equal(i, next.shift) {
					lead--
				}
				if lead > top {
					top, border = lead, i+1
				}
			}
			present.end, next.start = border, border
		}
		all, present, at = append(all, present), next, next.end
	}
	present.end = present.start + reach(present.start, 1, len(target)-present.start, present.shift)
	return append(all, present)
}

// A finder lists the places of a text by the hash of the keySize bytes there. Compiled code
// repeats itself so much that the nearest places serve better than a suffix array's longest match.
type finder struct {
	text   []byte
	shift  int     // leaves the bits of a hash that number a bucket
	starts []int32 // of each bucket in places
	places []int32 // ascending within a bucket
}

func newFinder(text []byte) *finder {
	count := max(len(text)-keySize+1, 0)
	size := bits.Len(uint(count / 8))
	x := &finder{text, 64 - size, make([]int32, 1<<size+1), make([]int32, count)}
	for at := range count {
		x.starts[x.bucket(text[at:])]++
	}
	for i := 1; i < len(x.starts); i++ {
		x.starts[i] += x.starts[i-1]
	}
	for at := count - 1; at >= 0; at-- {
		start := &x.starts[x.bucket(text[at:])]
		*start--
		x.places[*start] = int32(at)
	}
	return x
}

func (x *finder) bucket(key []byte) uint64 {
	const goldenRatio = 0x9e3779b97f4a7c15
	return binary.LittleEndian.Uint64(key) * goldenRatio >> x.shift
}

// longest returns the longest start of wanted that it finds, looking around a place.
func (x *finder) longest(wanted []byte, near int) (from, length int) {
	if len(wanted) < keySize {
		return 0, 0
	}
	b := x.bucket(wanted)
	places := x.places[x.starts[b]:x.starts[b+1]]
	middle, _ := slices.BinarySearch(places, int32(near))
	for _, place := range places[max(middle-candidates, 0):min(middle+candidates, len(places))] {
		n, text := 0, x.text[place:]
		for n < len(text) && n < len(wanted) && text[n] == wanted[n] {
			n++
		}
		if n > length || n == length && max(int(place)-near, near-int(place)) < max(from-near, near-from) {
			from, length = int(place), n
		}
	}
	return from, length
}
