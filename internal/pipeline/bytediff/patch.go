// Package bytediff makes patches between two builds of a program.
//
// A recompiled program is the old one with its addresses shifted, so it has few long runs that are
// equal, and many that are nearly so. As in bsdiff, a patch copies those too, and then corrects them.
//
// A patch is four lists, which compress better apart than mixed. Numbers are varints as in
// package encoding/binary, and each list but the last is preceded by its size in bytes.
//
//	moves        for each: how far its first address is past the last one's, and a signed distance
//	steps        for each: a length to copy, a length to insert, and a signed jump in the old program
//	insertions   the bytes that the steps insert
//	corrections  for each: the distance from the last one, and a byte to add there
//
// The page's patch.js applies the same format.
package bytediff

import (
	"encoding/binary"
	"errors"
	"slices"
)

// ErrDamaged means that a patch is not whole, or is not for that program.
var ErrDamaged = errors.New("the patch is damaged")

// Make returns a patch, not compressed, that turns old into target. Both must be under 2 GiB.
func Make(old, target []byte) []byte {
	var steps, insertions, corrections []byte
	corrected := 0
	copies := align(old, target)
	moves := findMoves(old, target, copies)
	old = moved(old, moves)
	for i, c := range copies {
		next := stretch{start: len(target), shift: c.end + c.shift - len(target)}
		if i+1 < len(copies) {
			next = copies[i+1]
		}
		for at := c.start; at < c.end; at++ {
			if change := target[at] - old[at+c.shift]; change != 0 {
				corrections, corrected = append(binary.AppendUvarint(corrections, uint64(at-corrected)), change), at
			}
		}
		insertions = append(insertions, target[c.end:next.start]...)
		steps = binary.AppendUvarint(steps, uint64(c.end-c.start))
		steps = binary.AppendUvarint(steps, uint64(next.start-c.end))
		steps = binary.AppendVarint(steps, int64(next.start+next.shift-c.end-c.shift))
	}
	return slices.Concat(sized(encodeMoves(moves)), sized(steps), sized(insertions), corrections)
}

func sized(list []byte) []byte { return append(binary.AppendUvarint(nil, uint64(len(list))), list...) }

// Apply returns what a patch makes of old, which must have that size. The caller verifies it.
func Apply(old, patch []byte, size int) ([]byte, error) {
	var damaged bool
	rest := list{patch, &damaged}
	old = moved(old, decodeMoves(list{rest.take(rest.number()), &damaged}))
	steps := list{rest.take(rest.number()), &damaged}
	insertions := list{rest.take(rest.number()), &damaged}
	var target []byte
	for from := int64(0); len(steps.bytes) > 0 && !damaged; {
		if from < 0 || from > int64(len(old)) || len(target) > size {
			return nil, ErrDamaged
		}
		source := list{old[from:], &damaged}
		copied := source.take(steps.number())
		target = append(append(target, copied...), insertions.take(steps.number())...)
		from += int64(len(copied)) + steps.signed()
	}
	for at := uint64(0); len(rest.bytes) > 0 && !damaged; {
		at += rest.number()
		change := rest.take(1)
		if damaged || at >= uint64(len(target)) {
			return nil, ErrDamaged
		}
		target[at] += change[0]
	}
	if damaged || len(target) != size {
		return nil, ErrDamaged
	}
	return target, nil
}

// A list sets damaged if it is asked for more than it has.
type list struct {
	bytes   []byte
	damaged *bool
}

func (l *list) take(n uint64) []byte {
	if n > uint64(len(l.bytes)) {
		*l.damaged = true
		return nil
	}
	taken := l.bytes[:n]
	l.bytes = l.bytes[n:]
	return taken
}

func (l *list) signed() int64 {
	n := l.number()
	return int64(n>>1) ^ -int64(n&1)
}

func (l *list) number() uint64 {
	n, size := binary.Uvarint(l.bytes)
	*l.damaged = *l.damaged || size <= 0
	l.bytes = l.bytes[max(size, 0):]
	return n
}
