// Package wasmdata makes a Go WebAssembly program smaller, without changing what it does.
//
// Go's linker writes a table that leads from an address to its function. In WebAssembly that
// table only counts upwards, yet it takes 320 bytes for each function, and the linker cuts it into
// tens of thousands of data segments. [Compact] replaces it by a loop that runs when the
// program is instantiated, and which also adds up the list of functions from differences. The
// program then starts with exactly the same memory as before. Its jumps are shortened too.
package wasmdata

import (
	"bytes"
	"encoding/binary"
)

const (
	// The table has bucketsPerFunction buckets for each function. Each holds the function's
	// number in its first four bytes, and then zeros.
	bucketSize         = 20
	bucketsPerFunction = 16
	rowSize            = bucketSize * bucketsPerFunction

	// minGap is the shortest run of zeros that is left out. The header of one more segment costs
	// more, once gzipped, than a shorter run does.
	minGap = 32

	// maxSegments is the most that browsers accept.
	maxSegments = 100_000
)

// Compact returns a program that behaves as the given one does. If that is not laid out as
// expected, as may happen with another version of Go, it is returned as it is.
func Compact(program []byte) []byte {
	m, ok := parse(program)
	if !ok || m.find(startSection) != nil || m.find(dataCountSection) != nil {
		return program
	}
	memory, ok := initialMemory(m.find(dataSection))
	if !ok {
		return program
	}
	address, rows := findTable(memory)
	if rows == 0 {
		return program
	}
	clear(memory[address : address+rows*rowSize])
	code := append([]byte{1, 3, typeI32}, fillTable(address, rows)...) // it has three local variables
	if functions, ok := findFunctions(memory); ok {
		functions.subtract(memory)
		code = append(code, functions.addUp()...)
	}
	m.find(dataSection).content = segments(memory)
	m.find(codeSection).content = shortenJumps(m.find(codeSection).content)
	m.addStart(append(code, opEnd))
	return m.bytes()
}

func row(function int) []byte {
	bucket := make([]byte, bucketSize)
	binary.LittleEndian.PutUint32(bucket, uint32(function))
	return bytes.Repeat(bucket, bucketsPerFunction)
}

// findTable returns where the row of function 1 is, and how many rows count up from it.
func findTable(memory []byte) (address, rows int) {
	address = bytes.Index(memory, append(row(1), row(2)...))
	for address >= 0 && bytes.HasPrefix(memory[address+rows*rowSize:], row(rows+1)) {
		rows++
	}
	return address, rows
}

// fillTable returns the instructions that write those rows, with i in the first local variable:
//
//	for i := 0; i < rows*bucketsPerFunction; i++ {
//		store32(address+i*bucketSize, i/bucketsPerFunction+1)
//	}
func fillTable(address, rows int) []byte {
	code := []byte{
		opLoop, noResult,
		opLocalGet, 0, opConst, bucketSize, opMul,
		opLocalGet, 0, opConst, bucketsPerFunction, opDiv, opConst, 1, opAdd,
		opStore, 0,
	}
	code = appendUnsigned(code, address)
	code = append(code, opLocalGet, 0, opConst, 1, opAdd, opLocalTee, 0, opConst)
	code = appendSigned(code, rows*bucketsPerFunction)
	return append(code, opLessThan, opBranchIf, 0, opEnd)
}

// initialMemory lays a data section out. It understands only segments at fixed addresses.
func initialMemory(data *section) (memory []byte, ok bool) {
	r := reader{rest: data.content}
	for range r.number() {
		prefix, address, suffix := r.take(2), r.number(), r.take(1)
		if !bytes.Equal(prefix, []byte{0, opConst}) || !bytes.Equal(suffix, []byte{opEnd}) {
			return nil, false
		}
		segment := r.take(r.number())
		memory = append(memory, make([]byte, max(address+len(segment)-len(memory), 0))...)
		copy(memory[address:], segment)
	}
	return memory, !r.failed
}

// segments returns a data section for memory.
func segments(memory []byte) []byte {
	var list []byte
	count, gap := 0, make([]byte, minGap)
	for rest := bytes.TrimLeft(memory, "\x00"); len(rest) > 0; count++ {
		segment, after, _ := bytes.Cut(rest, gap)
		if count == maxSegments-1 {
			segment, after = rest, nil
		}
		list = append(appendSigned(append(list, 0, opConst), len(memory)-len(rest)), opEnd)
		list = appendSized(list, segment)
		rest = bytes.TrimLeft(after, "\x00")
	}
	return append(appendUnsigned(nil, count), list...)
}
