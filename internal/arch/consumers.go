package arch

import (
	"debug/dwarf"

	"github.com/dwarfgen/dwarfgen/internal/elffile"
	"github.com/dwarfgen/dwarfgen/internal/expr"
)

// Consumers holds what a vendor's tools demand of a debug binary, and what a
// reader must know of the files that those tools write.
type Consumers struct {
	// InlinedCallOpcode and InlinedNameOpcode are extended opcodes that put
	// inlined calls in a line table; 0 if there are none.
	InlinedCallOpcode, InlinedNameOpcode uint8
	// VirtualRegister spells a DWARF number that stands for a register of the
	// vendor's virtual ISA, or returns "". It may be nil.
	VirtualRegister func(number uint64) string
	// PredatesRegisterNumbers reports whether a file is of a version for which the
	// vendor had not yet fixed the registers' DWARF numbers. It may be nil.
	PredatesRegisterNumbers func(elffile.Header) bool
	// AddressClasses names the values of DW_AT_address_class that are no address space.
	AddressClasses map[uint64]string
	// InstructionAlign divides every instruction's offset.
	InstructionAlign uint64
	// UnorderedSymbols is set where local and global symbols are mixed by design.
	UnorderedSymbols bool
	// UnalignedSegments is set where the loader copies segments, and so takes them at any offset.
	UnalignedSegments bool
	// InexactCIEPointers is set where the debugger takes a pointer into a CIE for one to its start.
	InexactCIEPointers bool

	// UnboundedUnits is set where the debugger finds the lines of a unit that gives no range of code.
	UnboundedUnits bool

	// KernelMark is the bit of st_other that the vendor's tools set in a kernel's symbol.
	KernelMark byte

	Demands []Demand
}

// Demand is one rule that a tool imposes.
type Demand struct {
	Check       string // names the finding
	Error       bool   // breaking it makes the tool fail or mislead; otherwise it is a warning
	Consequence string
	// Broken says how a file breaks the rule, once for each place.
	Broken func(*Binary) []Breach
	// BrokenBy says what a variable does wrong, or returns "".
	BrokenBy func(LocationFacts) string
	// BrokenByFrame is BrokenBy for a call frame entry. Any of the three may be nil.
	BrokenByFrame func(FrameFacts) string
}

// FrameFacts describes a call frame entry.
type FrameFacts struct {
	Spec     *Spec
	Producer string // of its function's unit
	Lanes    int    // of its function; 0 if not known
	IsEH     bool   // it is in .eh_frame
	MovesCFA bool
	Ruled    []uint64 // the registers that it says have changed
	// Unruled lists the registers that hold variables of other functions, and that it never has a rule for.
	Unruled func() []uint64

	// These are about the rules for the return address in its first and last rows.
	ReturnColumn uint64
	Returns      bool // one of them says where it is
	Outermost    bool // both say that there is none
	IsCalled     bool // the file marks its kernels, and this function is not one
}

// LocationFacts describes one location of a variable.
type LocationFacts struct {
	Spec         *Spec
	Bytes        uint64   // of the variable; 0 if not known
	Spaces       []uint64 // DWARF numbers
	Operators    expr.Expression
	Registers    []uint64 // DWARF numbers, named or computed
	Alone        bool     // it is in no location list
	AddressClass uint64
	Producer     string // of the variable's unit
	// Unrelocated is set for a lone expression that has no relocation.
	Unrelocated bool
	// PointeeClass is the address class of the variable's type, if that is a pointer.
	PointeeClass uint64
}

// Breach is one place where a Demand is broken.
type Breach struct{ Place, Message string }

// Binary is what a Demand looks at.
type Binary struct {
	elffile.Header
	Spec       *Spec
	Sections   []elffile.Section
	Units      []UnitFacts
	LineTables []TableFacts
	// AddendsInPlace has, for each debug section with any, the first field that has a RELA relocation and is not 0.
	AddendsInPlace []string
}

// TableFacts describes a line table.
type TableFacts struct {
	Place                string
	Version              int
	MinInstructionLength int
}

// UnitFacts describes a compilation unit.
type UnitFacts struct {
	Place    string
	Version  int
	Producer string
	// Pointers lists the pointer and reference types that have an address class, or a size other than an address's.
	Pointers []PointerFacts
	// Attributes gives, for each attribute in the unit, the place of its first use.
	Attributes map[dwarf.Attr]string
}

// PointerFacts describes a pointer or reference type.
type PointerFacts struct {
	Place       string
	IsReference bool
	Class       uint64
	Bytes       uint64 // 0 for the size of an address
}
