package target

import (
	"debug/elf"

	"github.com/dwarfgen/dwarfgen/internal/arch"
)

// The general registers of x86-64, in DWARF order.
const (
	RAX = Register(arch.ClassX86)<<25 + iota
	RDX
	RCX
	RBX
	RSI
	RDI
	RBP
	RSP
	R8
	R9
	R10
	R11
	R12
	R13
	R14
	R15
)

// XMM returns x86-64's vector register xmmn.
func XMM(n int) Register { return newRegister(arch.ClassXMM, n) }

var x86Spec = arch.Spec{
	Name:    "x86-64",
	Machine: elf.EM_X86_64,
	Syntax:  arch.SyntaxX86,
	Registers: []arch.RegisterFile{
		{Class: arch.ClassX86, Count: 17, Bytes: 8, Names: []string{
			"rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp",
			"r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "rip",
		}},
		{Class: arch.ClassXMM, Prefix: "xmm", Count: 16, DWARF: 17, Bytes: 16},
		{Class: arch.ClassXMM, Prefix: "xmm", First: 16, Count: 16, DWARF: 67, Bytes: 16},
	},
	OtherRegisters: []arch.RegisterFile{ // with the numbers of the psABI
		{Names: []string{"rflags"}, Count: 1, DWARF: 49, Bytes: 8},
		{Names: []string{"es", "cs", "ss", "ds", "fs", "gs"}, Count: 6, DWARF: 50, Bytes: 4},
		{Names: []string{"fs.base", "gs.base"}, Count: 2, DWARF: 58, Bytes: 8},
		{Names: []string{"tr", "ldtr", "mxcsr", "fcw", "fsw"}, Count: 5, DWARF: 62, Bytes: 4},
		{Prefix: "st", Count: 8, DWARF: 33, Bytes: 16},
		{Prefix: "mm", Count: 8, DWARF: 41, Bytes: 8},
		{Prefix: "k", Count: 8, DWARF: 118, Bytes: 8},
		{Prefix: "r", First: 16, Count: 16, DWARF: 130, Bytes: 8},
	},
	// A host has one memory, in which all of a kernel's spaces lie.
	Spaces: []arch.SpaceInfo{
		{Space: arch.SpaceGlobal, Names: []string{"global"}},
		{Space: arch.SpaceGeneric, Names: []string{"generic"}},
		{Space: arch.SpaceConstant, Names: []string{"constant"}},
		{Space: arch.SpaceShared, Names: []string{"local", "shared"}},
		{Space: arch.SpacePrivate, Names: []string{"private"}},
	},
	Container:  x86Container,
	Dialect:    x86Dialect,
	Consumers:  x86Consumers,
	Evaluation: x86Evaluation,
}
