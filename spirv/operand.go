package spirv

import (
	"math"
	"slices"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
)

// operand returns the instruction that operand i names. It is none if the
// operand is absent, DebugInfoNone or an instruction that is skipped.
func (im *Importer) operand(in *instruction, i int) *instruction {
	if i >= len(in.args) {
		return none
	}
	named := im.p.peek(in, i)
	switch {
	case in.args[i] == 0:
		im.warnf(in, "operand %d is id 0, which is taken for DebugInfoNone", i)
	case named == none:
		im.warnf(in, "operand %d is id %d, which is not defined, and is left out", i, in.args[i])
	case named.op == debugNone || named.op == debugUnknown:
		return none
	}
	return named
}

// operandOf is operand for one that must be none or have one of the opcodes.
func (im *Importer) operandOf(in *instruction, i int, what string, ops ...opcode) *instruction {
	named := im.untemplated(im.operand(in, i))
	if named != none && !slices.Contains(ops, named.op) {
		im.wrongOperand(in, i, what)
		return none
	}
	return named
}

func (im *Importer) wrongOperand(in *instruction, i int, what string) {
	im.warnf(in, "operand %d is id %d, which is not %s, and is left out", i, in.arg(i), what)
}

// untemplated returns the type or function that a DebugTypeTemplate stands for.
func (im *Importer) untemplated(in *instruction) *instruction {
	if in.op != debugTemplate {
		return in
	}
	target := im.operand(in, 0)
	if target.op == debugTemplate {
		im.wrongOperand(in, 0, "a type or function")
		return none
	}
	return target
}

func (im *Importer) text(in *instruction, i int) string {
	named := im.operandOf(in, i, "a string", opString)
	s, known := im.strings[named.id]
	if !known {
		s = named.text(0)
		im.strings[named.id] = s
	}
	// Whoever takes a string hashes it, and many instructions may share a long one.
	im.spend(in, len(s)/64)
	return s
}

// number returns an operand that OpenCL.DebugInfo.100 writes as a literal.
func (im *Importer) number(in *instruction, i int) uint32 {
	if in.dialect == openCL {
		return in.arg(i)
	}
	return uint32(im.integer(in, i))
}

// integer returns an operand that names a constant, or 0 for none.
func (im *Importer) integer(in *instruction, i int) uint64 {
	named := im.operand(in, i)
	c := im.constantOf(named)
	if !c.known() && named != none {
		im.wrongOperand(in, i, "a constant")
	}
	return c.bits
}

// maxTypeSize bounds sizes, offsets and counts, so that they fit an int.
const maxTypeSize = min(1<<40, math.MaxInt)

// size returns n as an int, if it is within the limit.
func (im *Importer) size(at *instruction, n uint64) int {
	if n > maxTypeSize {
		im.fail(at, dwarfgen.ErrLimit, "a size, offset or count is past the limit of %d", maxTypeSize)
		return 0
	}
	return int(n)
}

// byteSize returns an operand that counts bits, in whole bytes.
func (im *Importer) byteSize(in *instruction, i int) int {
	bits := im.integer(in, i)
	return im.size(in, bits/8+min(bits%8, 1))
}

func (im *Importer) product(at *instruction, a, b int) int {
	if b > 0 && a > maxTypeSize/b {
		return im.size(at, math.MaxUint64)
	}
	return a * b
}

func (im *Importer) sum(at *instruction, a, b int) int { return im.size(at, uint64(a)+uint64(b)) }

func accessOf(flags uint32) dwarfgen.Access {
	return [...]dwarfgen.Access{0, dwarfgen.Protected, dwarfgen.Private, dwarfgen.Public}[flags&flagAccess]
}
