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
