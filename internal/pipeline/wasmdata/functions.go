package wasmdata

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// The runtime's list of functions has an entry for each: its address, and where its record is,
// counted from the start of the list. A record starts with that address again, and where the name is.
// All four numbers grow from one function to the next, so their differences compress far better.
// They also stay the same when a function is added, which keeps patches small.
const (
	entrySize = 8

	// tablesMagic starts the header of the runtime's tables, which has these at those offsets.
	tablesMagic = "\xf1\xff\xff\xff\x00\x00\x01\x08"
	countAt     = 8
	listAt      = 64
)

// A functionList is at an address of the memory.
type functionList struct{ address, count int }

// findFunctions reports false unless the list is laid out as expected.
func findFunctions(memory []byte) (functionList, bool) {
	header := bytes.Index(memory, []byte(tablesMagic))
	word := func(at int) int {
		if at < 0 || at+4 > len(memory) {
			return -1
		}
		return int(int32(binary.LittleEndian.Uint32(memory[at:])))
	}
	l := functionList{header + word(header+listAt), word(header + countAt)}
	ok := header >= 0 && l.count > 1
	for i, end := 0, l.count*entrySize; ok && i < l.count; i++ {
		entry := l.address + i*entrySize
		record := word(entry + 4)
		ok = word(entry) >= 0 && record >= end && word(l.address+record) == word(entry) && word(l.address+record+4) >= 0
		end = record + entrySize
	}
	return l, ok
}

// subtract takes from each function's four numbers those of the function before.
func (l functionList) subtract(memory []byte) {
	le := binary.LittleEndian
	numbers := func(i int) [4][]byte {
		entry := memory[l.address+i*entrySize:]
		record := memory[l.address+int(le.Uint32(entry[4:])):]
		return [4][]byte{entry, entry[4:], record, record[4:]}
	}
	for i := l.count - 1; i > 0; i-- {
		before := numbers(i - 1)
		for k, n := range numbers(i) {
			le.PutUint32(n, le.Uint32(n)-le.Uint32(before[k]))
		}
	}
}

// addUp returns the instructions that undo subtract. They use three local variables.
//
//	for entry := address; entry < address+(count-1)*entrySize; entry += entrySize {
//		entry[2] += entry[0]; entry[3] += entry[1]
//		before, record := address+entry[1], address+entry[3]
//		record[0] += before[0]; record[1] += before[1]
//	}
func (l functionList) addUp() []byte {
	const entry, before, record = 0, 1, 2
	constant := func(n int) []byte { return appendSigned([]byte{opConst}, n) }
	load := func(local, offset byte) []byte { return []byte{opLocalGet, local, opLoad, 0, offset} }
	add := func(to, toOffset, from, fromOffset byte) []byte {
		return slices.Concat([]byte{opLocalGet, to}, load(to, toOffset), load(from, fromOffset), []byte{opAdd, opStore, 0, toOffset})
	}
	return slices.Concat(
		constant(l.address), []byte{opLocalSet, entry, opLoop, noResult},
		add(entry, 8, entry, 0), add(entry, 12, entry, 4),
		load(entry, 4), constant(l.address), []byte{opAdd, opLocalSet, before},
		load(entry, 12), constant(l.address), []byte{opAdd, opLocalSet, record},
		add(record, 0, before, 0), add(record, 4, before, 4),
		[]byte{opLocalGet, entry, opConst, entrySize, opAdd, opLocalTee, entry},
		constant(l.address+(l.count-1)*entrySize), []byte{opLessThan, opBranchIf, 0, opEnd},
	)
}
