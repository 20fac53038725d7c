package wasmdata

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
)

// These numbers are from the binary format of WebAssembly 1.0.
const (
	header = "\x00asm\x01\x00\x00\x00"

	typeSection      = 1
	importSection    = 2
	functionSection  = 3
	exportSection    = 7
	startSection     = 8
	codeSection      = 10
	dataSection      = 11
	dataCountSection = 12

	typeFunction = 0x60
	typeI32      = 0x7f
	noResult     = 0x40

	// The arithmetic is on unsigned 32-bit integers.
	opBlock       = 0x02
	opLoop        = 0x03
	opIf          = 0x04
	opEnd         = 0x0b
	opBranch      = 0x0c
	opBranchIf    = 0x0d
	opBranchTable = 0x0e
	opReturn      = 0x0f
	opLocalGet    = 0x20
	opLocalSet    = 0x21
	opLocalTee    = 0x22
	opLoad        = 0x28
	opStore       = 0x36
	opConst       = 0x41
	opLessThan    = 0x49
	opAdd         = 0x6a
	opMul         = 0x6c
	opDiv         = 0x6e
)

type section struct {
	id      byte
	content []byte
}

type module struct{ sections []*section }

// parse reports false unless program has all the sections that [Compact] changes.
func parse(program []byte) (*module, bool) {
	rest, ok := bytes.CutPrefix(program, []byte(header))
	m, r := &module{}, reader{rest: rest}
	for ok && len(r.rest) > 0 {
		m.sections = append(m.sections, &section{id: r.take(1)[0], content: r.take(r.number())})
	}
	for _, id := range []byte{typeSection, importSection, functionSection, exportSection, codeSection, dataSection} {
		ok = ok && m.find(id) != nil
	}
	return m, ok && !r.failed
}

func (m *module) find(id byte) *section {
	for _, s := range m.sections {
		if s.id == id {
			return s
		}
	}
	return nil
}

// addStart adds a function that runs when the module is instantiated.
func (m *module) addStart(code []byte) {
	imports := reader{rest: m.find(importSection).content} // Go imports only functions, and they are numbered first
	signature := m.find(typeSection).add([]byte{typeFunction, 0, 0})
	function := imports.number() + m.find(functionSection).add(appendUnsigned(nil, signature))
	m.find(codeSection).add(appendSized(nil, code))
	at := slices.Index(m.sections, m.find(exportSection)) + 1
	m.sections = slices.Insert(m.sections, at, &section{startSection, appendUnsigned(nil, function)})
}

// add appends an item to a section that is a list, and returns the item's number.
func (s *section) add(item []byte) int {
	r := reader{rest: s.content}
	count := r.number()
	s.content = slices.Concat(appendUnsigned(nil, count+1), r.rest, item)
	return count
}

func (m *module) bytes() []byte {
	program := []byte(header)
	for _, s := range m.sections {
		program = appendSized(append(program, s.id), s.content)
	}
	return program
}

// A reader returns nothing more once it has failed.
type reader struct {
	rest   []byte
	failed bool
}

func (r *reader) take(n int) []byte {
	if n > len(r.rest) {
		*r = reader{failed: true}
		return nil
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}

// number reads an unsigned number, or a signed one that is not negative.
func (r *reader) number() int {
	n, size := binary.Uvarint(r.rest)
	if size <= 0 || n > math.MaxInt32 {
		*r = reader{failed: true}
		return 0
	}
	r.rest = r.rest[size:]
	return int(n)
}

// skipNumbers passes over numbers of any size and sign.
func (r *reader) skipNumbers(count int) {
	for count > 0 && !r.failed {
		if b := r.take(1); b != nil && b[0] < 0x80 {
			count--
		}
	}
}

func appendUnsigned(b []byte, n int) []byte { return binary.AppendUvarint(b, uint64(n)) }

// appendSigned needs an n that is not negative. Bit 6 of the last byte is the sign.
func appendSigned(b []byte, n int) []byte {
	for ; n >= 1<<6; n >>= 7 {
		b = append(b, byte(n)|0x80)
	}
	return append(b, byte(n))
}

func appendSized(b, content []byte) []byte {
	return append(appendUnsigned(b, len(content)), content...)
}
