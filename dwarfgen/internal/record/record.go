// Package record is the writer's first stage: what the compiler said, as plain
// tables. Package dwarfgen checks each call and then fills them in. The later
// stages only read them, so that one module can be written in several ways.
package record

import (
	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/linetable"
	"github.com/dwarfgen/dwarfgen/visamap"
)

// MaxDepth bounds the nesting of scopes, namespaces and types. Readers recurse
// over it, and so do the later stages.
const MaxDepth = 1000

// Offset counts bytes of machine code from the start of a kernel.
type Offset = visamap.Offset

type (
	// FileID is an id in Module.Files. Like all ids it counts from 1, and 0 means none.
	FileID uint32
	// KernelID is an id in Module.Kernels.
	KernelID uint32
	// FunctionID is an id in Module.Functions.
	FunctionID uint32
	// ScopeID is an id in Module.Scopes.
	ScopeID uint32
	// VariableID is an id in Module.Variables.
	VariableID uint32
	// ExtraID is an id in Module.Extras.
	ExtraID uint32
)

// Module is all that a compiler recorded.
type Module struct {
	Config

	Files      Table[FileID, File]
	Kernels    Table[KernelID, Kernel]
	Functions  Table[FunctionID, Function]
	Scopes     Table[ScopeID, Scope]
	Rows       Rows
	Variables  Table[VariableID, Variable]
	Globals    List[VariableID]
	LiveRanges Table[LiveRangeID, LiveRange]
	Locations  Table[LocationRef, Location] // of live ranges, where the reference cannot hold it
	Operands   Table[OperandsID, Operands]
	Decls      Decls
	Extras     Table[ExtraID, Extra]
	UnitExtra  ExtraID // what every compilation unit gets
}

// Config holds the options that a module was made with.
type Config struct {
	Spec        *arch.Spec
	Producer    string
	Directory   string
	Language    uint16 // a DW_LANG code
	Version     int
	AddressSize int // in bytes; 0 leaves it to the output
	Policy      linetable.Policy
	LinesOnly   bool
	Prefixes    []Prefix // already applied to Directory and to the files' names
	Keep        bool     // attaching keeps a binary's DWARF for other functions
}

// Prefix is a directory, and how the output spells it.
type Prefix struct{ Old, New string }

// Reset empties the tables, and keeps their memory and the Config. They start with room for a JIT's small
// kernel and no more: for such a module, collecting its memory takes as long as writing its DWARF.
func (m *Module) Reset() {
	m.Files.ResetFor(8)
	m.Kernels.ResetFor(1)
	m.Functions.ResetFor(1)
	m.Scopes.ResetFor(3)
	m.Rows.reset()
	m.Variables.ResetFor(23)
	m.Globals = List[VariableID]{}
	m.LiveRanges.ResetFor(95)
	m.Locations.Reset()
	m.Operands.Reset()
	m.Decls.reset()
	m.Extras.Reset()
	m.UnitExtra = 0
}

// File is a source file.
type File struct {
	linetable.File
	GivenMD5 bool // the checksum came from the compiler, not from the text
}

// Position is a place in a source file. The zero Position means no source.
type Position struct {
	File         FileID
	Line, Column uint32
}

// Kernel is code with a symbol of its own.
type Kernel struct {
	Name       string
	Code       []byte
	Size       Offset // 0 if not given
	Lanes      int    // 0 if not given
	Address    uint64
	HasAddress bool
	Routines   List[FunctionID] // the kernel's own function, then its subroutines
	Rows       KernelRows
	Stream     *visamap.Stream
	// IsDeviceFunction says that other GPU code calls it, and no driver launches it.
	IsDeviceFunction bool
}

// Function is a routine, which has code, or a source function, which is only inlined.
type Function struct {
	Name     string // as a debugger shows it
	Symbol   string // the name that it was made with
	Scope    ScopeID
	Kernel   KernelID // whose code holds it; 0 for a source function
	IsKernel bool     // it is the function of that kernel or device function, and no subroutine
	Inlined  bool

	LinkageName string
	Result      DeclID
	Declaration DeclID
	Local       bool
	Artificial  bool
	Prototyped  bool
	Described   bool

	UsesFrame bool     // a variable's location counts from the frame base
	FrameBase Location // zero for the target's default
	Rules     []Rule
	Virtual   *Virtual // nil unless it records by virtual index
}

// HasInstructions reports whether a routine was given IR instructions.
func (f *Function) HasInstructions() bool { return f.Virtual != nil && len(f.Virtual.Instructions) > 0 }

// Rule is a call-frame rule and the place from which it holds.
type Rule struct {
	From    uint32
	ByIndex bool // From is a virtual index, and not an Offset
	Rule    arch.Rule
}

// Virtual is what a routine records of its virtual instructions.
type Virtual struct {
	Recorder     visamap.Recorder
	Instructions []Instruction // by visamap.Instruction
	Entries      []visamap.Entry
	HasEntries   bool // a map was given, though it may be empty
}

// Instruction is an IR instruction: a row that has no offset yet.
type Instruction struct {
	Pos     Position
	Scope   ScopeID
	Flags   RowFlags
	Indexes visamap.Span // from its Begin to its End
}

// ScopeKind says which entry a scope becomes.
type ScopeKind uint8

// The kinds of scope.
const (
	Subprogram ScopeKind = iota
	LexicalBlock
	InlinedSubroutine
)

// Scope is the body of a function, a block or an inlined call.
type Scope struct {
	Kind          ScopeKind
	HasParameters bool
	Depth         uint16     // 0 for a function's body
	Function      FunctionID // whose code or source the scope is part of
	Parent        ScopeID
	Children      List[ScopeID]
	Variables     List[VariableID]
	Pos           Position // of the declaration, the block or the call
	Callee        ScopeID  // of an inlined call: the body of the source function
	Extra         ExtraID
}

// Variable is a parameter, a local or a global.
type Variable struct {
	Name  string
	Pos   Position
	Type  DeclID
	Scope ScopeID // 0 for a global
	// Its locations, by what their bounds count.
	Always, OverOffsets, OverIndexes List[LiveRangeID]

	Extra      ExtraID
	Parameter  uint16 // from 1; 0 for other variables
	Artificial bool
	Local      bool
	Described  bool
	InRoutine  bool // false for a global, and in a source function
}

// HasLocations reports whether the variable was given any location.
func (v *Variable) HasLocations() bool {
	return v.Always.First|v.OverOffsets.First|v.OverIndexes.First != 0
}

// Extra is what few entries have beyond the fields of their record.
type Extra struct{ Attributes, Children []Item }

// FunctionOf returns the function that a scope is part of.
func (m *Module) FunctionOf(id ScopeID) *Function { return m.Functions.At(m.Scopes.At(id).Function) }

// CallAround returns the innermost inlined call that a scope is or lies in, or 0.
func (m *Module) CallAround(id ScopeID) ScopeID {
	for id != 0 && m.Scopes.At(id).Kind != InlinedSubroutine {
		id = m.Scopes.At(id).Parent
	}
	return id
}

// KernelFunction returns a kernel's own function.
func (m *Module) KernelFunction(id KernelID) *Function {
	return m.Functions.At(m.Kernels.At(id).Routines.First)
}
