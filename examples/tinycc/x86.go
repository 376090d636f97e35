package main

import (
	"encoding/binary"

	"github.com/dwarfgen/dwarfgen/target"
)

// Opcodes for assembler.op, which take a register and an operand.
const (
	x86Load    = "\x8b" // mov register, operand
	x86Store   = "\x89" // mov operand, register
	x86Address = "\x8d" // lea
	x86Compare = "\x3b" // cmp
)

// Opcodes for assembler.stackOp.
const (
	x86Push = 0x50
	x86Pop  = 0x58
)

// Machine code that is complete, or lacks only a final number n.
const (
	x86LoadRAX         = "\x48\xb8"             // movabs rax, n
	x86LoadECX         = "\xb9"                 // mov ecx, n
	x86CompareRAX      = "\x48\x3d"             // cmp rax, n
	x86AddRSP          = "\x48\x81\xc4"         // add rsp, n
	x86Call            = "\xe8"                 // call n
	x86Jump            = "\xe9"                 // jmp n
	x86JumpIfZero      = "\x48\x85\xc0\x0f\x84" // test rax, rax; jz n
	x86TrapUnlessBelow = "\x72\x02\x0f\x0b"     // jb over; ud2
	x86FillWithZeros   = "\x31\xc0\xf3\x48\xab" // xor eax, eax; rep stosq
	x86Return          = "\xc3"
)

var (
	x86Arithmetic = map[opcode]string{opAdd: "\x03", opSubtract: "\x2b", opMultiply: "\x0f\xaf"}
	x86Condition  = map[opcode]string{
		opLess:    "\x0f\x9c\xc0\x0f\xb6\xc0", // setl al; movzx eax, al
		opGreater: "\x0f\x9f\xc0\x0f\xb6\xc0", // setg al; movzx eax, al
	}
	// x86Numbers are the registers' numbers in machine code, not those of DWARF.
	x86Numbers = map[target.Register]byte{
		target.RAX: 0, target.RCX: 1, target.RDX: 2, target.RBX: 3, target.RBP: 5, target.RSI: 6, target.RDI: 7,
		target.R8: 8, target.R9: 9, target.R12: 12, target.R13: 13, target.R14: 14, target.R15: 15,
	}
)

// operand is a machine register or, if that is zero, a word of the frame.
type operand struct {
	register target.Register
	word     int  // counted up from the stack pointer
	indexed  bool // rax more words are added
}

type assembler struct {
	code     []byte
	branches []branch
}

// branch is a jump or call whose last four bytes await the distance to a label.
type branch struct {
	end int
	to  *label
}

func (a *assembler) raw(code string) { a.code = append(a.code, code...) }

func (a *assembler) immediate(code string, n int) {
	a.code = binary.LittleEndian.AppendUint32(append(a.code, code...), uint32(n))
}

// op encodes a 64-bit instruction: a REX prefix, the opcode and a ModRM byte,
// and for memory a SIB byte and a displacement.
func (a *assembler) op(opcode string, r target.Register, o operand) {
	reg, rm := x86Numbers[r], x86Numbers[o.register]
	a.code = append(append(a.code, 0x48|reg>>3<<2|rm>>3), opcode...)
	if o.register != 0 {
		a.code = append(a.code, 0xc0|reg&7<<3|rm&7)
		return
	}
	a.code = append(a.code, 0x84|reg&7<<3)
	if o.indexed {
		a.immediate("\xc4", o.word*wordSize) // [rsp + 8*rax + n]
	} else {
		a.immediate("\x24", o.word*wordSize) // [rsp + n]
	}
}

func (a *assembler) stackOp(opcode byte, r target.Register) {
	if x86Numbers[r] >= 8 {
		a.code = append(a.code, 0x41) // REX.B
	}
	a.code = append(a.code, opcode|x86Numbers[r]&7)
}

func (a *assembler) branch(code string, to *label) {
	a.immediate(code, 0)
	a.branches = append(a.branches, branch{len(a.code), to})
}

// link fills in the branches and returns the code.
func (a *assembler) link() []byte {
	for _, b := range a.branches {
		binary.LittleEndian.PutUint32(a.code[b.end-4:], uint32(b.to.offset-b.end))
	}
	return a.code
}
