// Package resolve is the writer's second stage. It joins what was recorded with
// the places that an output gives the kernels, checks what needs the whole
// picture, and returns plain values that package encode can write as they are.
// It knows DWARF's expressions, but no form and no section.
package resolve

import (
	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/rowstep"
	"github.com/dwarfgen/dwarfgen/linetable"
)

// Output is what an output settles that the module leaves open.
type Output struct {
	Processor   *arch.Processor
	AddressSize int
	Placements  []Placement // one for each kernel, in order
	Symbols     []string    // those that the placements count from
	// Attaching says that the code lies in a binary, which may have call frames of its own.
	Attaching bool
	// OwnFile says that the output is a debug ELF of our own, which may be attached later.
	OwnFile bool
	// InText says that the output is PTX or assembly, and each placement has its Text.
	InText bool
	Names  Names // what the text declares outside functions; nil if not known
	// ZeroFields says that relocated addresses will hold 0 in place of their addends.
	ZeroFields bool
}

// AddSymbol adds a symbol and returns its address.
func (o *Output) AddSymbol(name string) Address {
	o.Symbols = append(o.Symbols, name)
	return Address{Symbol: uint32(len(o.Symbols))}
}

// Placement is where a kernel lies in an output.
type Placement struct {
	Start Address
	Size  record.Offset // 0 if not known
	Lanes int           // 0 if not known
	Text  *Text         // nil in a binary
}

// End returns the address after the kernel's last instruction.
func (p Placement) End() Address { return p.Start.Plus(p.Size) }

// Address is an offset from a symbol.
type Address struct {
	Symbol uint32 // one more than an index into Output.Symbols; 0 for an absolute address
	Offset uint64
}

// Plus returns the address of an offset in the kernel that starts at a.
func (a Address) Plus(offset record.Offset) Address {
	return Address{a.Symbol, a.Offset + uint64(offset)}
}

// Range is the part [From, To) of a kernel's code.
type Range struct{ From, To record.Offset }

// Module is what all kernels share.
type Module struct {
	// Output has its placements complete. Its Symbols grow as kernels are
	// resolved, by the data symbols that locations name.
	*Output
	Producer  string
	Units     []Unit
	Decls     []Decl     // by record.DeclID; the members of index 0 are the top level
	Abstracts []Abstract // by AbstractID; the children of index 0 are the source functions
	Globals   []Variable
	// MarksCalls says that the line table is to mark the rows of inlined calls. No rows are then packed.
	MarksCalls bool
}

// Unit is a compilation unit. The first also holds all that the kernels share.
type Unit struct {
	FirstKernel record.KernelID
	Placements  []Placement // of its kernels, whose ids are consecutive
	MainFile    record.FileID
	FirstFile   linetable.FileNumber // the number of MainFile
	// Base is at or below every kernel and moves with them, if HasBase. Range
	// lists and location lists can then count from it.
	Base    Address
	HasBase bool
	// Alignment divides every row's address and every kernel's size.
	Alignment int
	MostRows  int // roughly, for sizing a buffer
}

// Decl says where a type, namespace or declaration is written.
type Decl struct {
	// Canonical is written in its place: itself, an equal one, or a forward's definition.
	Canonical   record.DeclID
	FirstMember record.DeclID // of the canonical decls that it owns
	NextMember  record.DeclID // of the same owner
}

// AbstractID indexes Module.Abstracts. It is 0 for none.
type AbstractID uint32

// Abstract is an entry of an abstract instance tree: a source function, or a
// block or variable in one. The entries of inlined calls refer to it.
type Abstract struct {
	Scope    record.ScopeID // the first of the scopes that it stands for; 0 for a variable
	Variable Variable       // likewise; it has a location only if it is static or constant
	Children []AbstractID
}

// Kernel is all that depends on one kernel's code.
type Kernel struct {
	ID record.KernelID
	Placement
	Rows     []linetable.Row // in order, with their flags; addresses count from Start
	Runs     []rowstep.Run   // more rows among those, which are packed; none in text
	Routines []Scope
	Frames   []Frame
	// InRegisters holds the locations of each [RegisterList], and Expressions the bytes that they refer to.
	InRegisters []RegisterLocation
	Expressions []byte
	// HasRules says that a routine was given call-frame rules, and LacksRules
	// that a subroutine was given none.
	HasRules, LacksRules bool
}

// Scope is a routine, a block or an inlined call that has code.
type Scope struct {
	ID        record.ScopeID
	Origin    AbstractID
	Ranges    []Range    // rising, and at least one
	FrameBase []byte     // a routine's DW_AT_frame_base, if it needs one
	Variables []Variable // the parameters by number, then the others
	Children  []Scope
}

// Variable says where a variable's value is.
type Variable struct {
	ID        record.VariableID
	Origin    AbstractID
	Class     Class
	Constant  uint64
	Locations []Location
	// Of a RegisterList: its part of Kernel.InRegisters.
	FirstInRegister, EndInRegister uint32
	// AddressSpace is the target's number for the memory that it lies in, where
	// the target wants that as an attribute. Otherwise it is 0.
	AddressSpace uint64
}

// Class says how a variable's value is given.
type Class uint8

// The classes of variable.
const (
	OptimizedOut     Class = iota
	SingleLocation         // Locations[0] holds throughout its scope
	LocationList           // Locations rise and do not overlap
	RegisterList           // a location list in the short form; never in text
	SignedConstant         // Constant
	UnsignedConstant       // Constant
	BlockConstant          // Locations[0].Expression holds the value's own bytes
)

// Location is a location description and the code that it holds over.
type Location struct {
	Range
	Expression []byte
	Addresses  []AddressOperand // rising
}

// RegisterLocation is the short form of a [Location], for a scalar in a register or a spill slot.
// It holds no pointer, since each store of one is slow for as long as the garbage collector runs.
type RegisterLocation struct {
	Range
	Start, Size uint32 // of its expression, in Kernel.Expressions
}

// AddressOperand is the operand of a DW_OP_addr, which only the output can fill in.
type AddressOperand struct {
	At      int // in bytes from the start of the expression, which leaves room for it
	Address Address
}

// Frame is the call-frame information for one contiguous range of a routine.
type Frame struct {
	Range
	Rules []Rule // rising, and within the range
	CIE   *CIE   // nil for the target's usual one
}

// CIE is what a routine needs of a common information entry of its own.
type CIE struct {
	ReturnColumn uint32
	Initial      Location // its Expression is call-frame instructions
}

// Rule is call-frame instructions that take effect at an offset.
type Rule struct {
	From         record.Offset
	Instructions []byte
}
