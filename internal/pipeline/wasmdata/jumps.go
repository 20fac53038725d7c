package wasmdata

import (
	"bytes"
	"slices"
)

// A Go function is a loop around a table of jumps, so that it can resume after any call:
//
//	loop  block … block  br_table(local 0)  end  CODE  end  CODE  …  end
//
// Go's assembler sends every jump through that table: it sets local 0, and branches to the loop.
// But a jump forward only has to leave one of the blocks. That is shorter, and runs faster.

// shortenJumps returns a code section whose functions do the same.
func shortenJumps(code []byte) []byte {
	r := reader{rest: code}
	count := r.number()
	shorter := appendUnsigned(nil, count)
	for range count {
		function := r.take(r.number())
		if locals, code, ok := decode(function); ok {
			function = slices.Clone(locals)
			for _, in := range returnInPlace(jumpDirectly(code)) {
				function = append(function, in...)
			}
		}
		shorter = appendSized(shorter, function)
	}
	if r.failed {
		return code
	}
	return shorter
}

// jumpDirectly returns a function as it is, unless it has that form and uses local 0 for nothing else.
func jumpDirectly(code []instruction) []instruction {
	loop := slices.IndexFunc(code, func(in instruction) bool { return in.op() == opLoop })
	if loop < 0 {
		return code
	}
	table := loop + 1
	for code[table].is(opBlock, noResult) {
		table++
	}
	blocks := table - loop - 1
	if !code[table].is(opLocalGet, 0) || code[table+1].op() != opBranchTable {
		return code
	}
	table++
	targets := code[table].numbers()[1:] // by the value of local 0

	out := slices.Clone(code[:table+1])
	// depth counts the blocks that are open inside the loop, and closed those of the table that have ended.
	for i, depth, closed := table+1, blocks, 0; i < len(code); i++ {
		in := code[i]
		switch op := in.op(); {
		case op == opBlock || op == opLoop || op == opIf:
			depth++
		case op == opEnd:
			depth--
			closed = max(closed, blocks-depth)
			if n := len(out); out[n-2].is(opIf, noResult) && out[n-1].op() == opBranch && out[n-1].numbers()[0] > 0 {
				in, out = newInstruction(opBranchIf, out[n-1].numbers()[0]-1), out[:n-2]
			}
		case op == opLocalGet && in.is(op, 0):
			if !code[i-2].is(opLocalSet, 0) || !code[i-1].is(opConst, 0) { // an indirect call keeps its function there
				return code
			}
		case op == opBranchTable, op == opBranchIf && in.numbers()[0] == depth && closed <= blocks:
			return code
		case op == opBranch && in.numbers()[0] == depth && closed <= blocks:
			if code[i-2].op() != opConst || !code[i-1].is(opLocalSet, 0) {
				return code
			}
			if target := targets[min(code[i-2].numbers()[0], len(targets)-1)]; target >= closed && target < blocks && code[i-2].isNatural() {
				in, out = newInstruction(opBranch, depth-blocks+target), out[:len(out)-2]
			}
		}
		out = append(out, in)
	}
	return out
}

// returnInPlace is for a function that ends with a block around all its code, and then a constant.
// After every call, Go branches out of that block if the goroutine is to pause. Each such branch has
// another depth. A return in its place is longer, but always the same, and so compresses to nothing.
func returnInPlace(code []instruction) []instruction {
	last := len(code) - 3
	if last < 0 || code[last].op() != opEnd || code[last+1].op() != opConst {
		return code
	}
	out, depth, outermost := make([]instruction, 0, len(code)), 0, 0
	for _, in := range code[:last] {
		switch op := in.op(); {
		case op == opBlock || op == opLoop || op == opIf:
			if depth++; depth == 1 {
				if outermost++; outermost > 1 || !in.is(opBlock, noResult) {
					return code
				}
			}
		case op == opEnd:
			depth--
		case op == opBranchIf && in.numbers()[0] == depth-1:
			out, in = append(out, instruction{opIf, noResult}, code[last+1], instruction{opReturn}), instruction{opEnd}
		}
		out = append(out, in)
	}
	return append(out, code[last:]...)
}

// An instruction is an opcode with its operands.
type instruction []byte

func newInstruction(op byte, operand int) instruction { return appendUnsigned([]byte{op}, operand) }

func (in instruction) op() byte { return in[0] }

func (in instruction) is(op, operand byte) bool { return bytes.Equal(in, []byte{op, operand}) }

// isNatural reports whether a constant is not negative.
func (in instruction) isNatural() bool { return in[len(in)-1]&0x40 == 0 }

func (in instruction) numbers() (all []int) {
	for r := (reader{rest: in[1:]}); len(r.rest) > 0; {
		all = append(all, r.number())
	}
	return all
}

// decode splits a function. It reports false for an instruction that Go 1.26 does not write.
func decode(function []byte) (locals []byte, code []instruction, ok bool) {
	r := reader{rest: function}
	r.skipNumbers(2 * r.number())
	locals = function[:len(function)-len(r.rest)]
	for len(r.rest) > 0 {
		start := r.rest
		switch op := r.take(1)[0]; {
		case op <= 0x01, op == 0x05, op == opEnd, op == opReturn, op == 0x1a, op == 0x1b, op >= 0x45 && op <= 0xc4:
		case op >= opBlock && op <= opIf, op == opBranch, op == opBranchIf, op == 0x10, op >= opLocalGet && op <= 0x24, op >= 0x3f && op <= 0x42:
			r.skipNumbers(1)
		case op == 0x11, op >= opLoad && op <= 0x3e: // an indirect call; loads and stores
			r.skipNumbers(2)
		case op == opBranchTable:
			r.skipNumbers(r.number() + 1)
		case op == 0x43, op == 0x44: // constants of 32 and 64 bits
			r.take(4 << (op - 0x43))
		case op == 0xfc: // saturating conversions, then memory.copy and memory.fill
			operands, known := map[int]int{0: 0, 1: 0, 2: 0, 3: 0, 4: 0, 5: 0, 6: 0, 7: 0, 10: 2, 11: 1}[r.number()]
			if !known {
				return nil, nil, false
			}
			r.skipNumbers(operands)
		default:
			return nil, nil, false
		}
		code = append(code, start[:len(start)-len(r.rest)])
	}
	return locals, code, !r.failed && len(code) > 0 && code[len(code)-1].op() == opEnd
}
