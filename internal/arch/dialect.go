package arch

import (
	"debug/dwarf"
	"slices"
)

// Dialect says how DWARF is written for a vendor.
type Dialect struct {
	Version int // the default DWARF version
	// InstructionUnit is the largest minimum_instruction_length that the
	// vendor's tools are known to read.
	InstructionUnit int
	Aliases         map[string]Register // further register spellings, in lower case

	LaneCounts    []int      // those a kernel may have
	Lanes         dwarf.Attr // gives a function's lane count; 0 means none
	LanesOnUnit   bool       // the unit has that attribute too
	PointerSpace  dwarf.Attr // gives the space that a pointer points into
	VariableSpace dwarf.Attr // gives the space of a variable; 0 where its expression does
	// MergesPointers is set where the debugger makes one type, of one size, of all references
	// to a type, and of all pointers to it that no address class keeps apart.
	MergesPointers bool
	// SymbolAttribute, unless 0, gives a routine's symbol, and is its only linkage name.
	SymbolAttribute dwarf.Attr
	// SpacesProducer is what DW_AT_producer must contain for the debugger to heed address spaces.
	SpacesProducer string
	RegisterSpace  uint64 // what VariableSpace says of a variable that is not in memory; 0 leaves it out
	// FrameSpace is where the canonical frame address points, if the debugger can
	// find a lane's variables from a frame base at all.
	FrameSpace   Space
	HasFrameBase bool
	// PiecesAreGeneric is set where the debugger heeds no VariableSpace for a piece of a variable.
	PiecesAreGeneric bool
	// MisreadsTags is set where the debugger looks for a variant part's tag in the host's memory.
	MisreadsTags bool
	// InlinedCallOpcode, unless 0, is the extended opcode by which a line table says where
	// rows were inlined. The vendor's profiler reads that, and not the entries.
	InlinedCallOpcode uint8
	// StackPointer is the frame base of a routine that needs no other; 0 gives it none.
	StackPointer Register

	// Locate appends the expression for p to e.Bytes.
	Locate func(e *Expression, p *Place, k *Kernel) error
	// LocateMask is Locate for the lane's own bit of the mask in p.Register. It may be nil.
	LocateMask func(e *Expression, p *Place, k *Kernel) error
	// AppendSymbol, if not nil, stands in for DW_OP_addr. Like that, it starts with
	// a one-byte operator and room for an address.
	AppendSymbol func(b []byte, space *SpaceInfo, k *Kernel) []byte
	// Misreads, if not nil, tells the expressions that the assembler must not find in an attribute.
	Misreads func(name dwarf.Attr, expression []byte, addressSize int) bool
	// GeneralRegister, where the vendor's finalizer writes a debug stream,
	// returns the register that the stream means by a number.
	GeneralRegister func(number int) Register
	Frames          Frames
}

// RunsLanes reports whether a kernel may have n lanes.
func (d *Dialect) RunsLanes(n int) bool { return slices.Contains(d.LaneCounts, n) }

// Kernel is what expressions need to know of the code they are for.
type Kernel struct {
	Spec        *Spec
	Processor   *Processor
	Lanes       int // 0 if not known
	AddressSize int
	// EarlierRules are the function's call-frame rules before the one being written.
	EarlierRules []Rule
}

// PlaceKind is a kind of Place.
type PlaceKind uint8

// The kinds of place that differ by vendor.
const (
	PlaceRegister PlaceKind = iota + 1
	PlaceMemory             // at the address Offset
	PlaceIndirect           // Offset bytes from the address in Register
	PlaceSpill              // Offset bytes into scratch, after the frame pointer in Register if that is set
)

// Place is where a value is, in the compiler's terms.
type Place struct {
	Kind     PlaceKind
	PerLane  bool
	Register Register
	Space    Space
	Offset   int64
	Stride   int    // bytes from lane to lane; 0 means the vendor's default
	High     *Place // where the upper half of the lanes is, if apart

	Size    uint64 // of the value, in bytes; 0 if not known
	Used    uint64 // Size without padding at the end
	Element uint64 // size of each component; 0 if the value does not divide evenly
}

// Expression collects a location expression.
type Expression struct {
	Bytes []byte
	// Pieces is how many bytes of the value Locate put in piece operators; 0 if it used none.
	Pieces uint64
	// InMemory and Space say where Locate found the value.
	InMemory bool
	Space    uint64
	// NeedsList is set where the debugger takes the expression only from a location list.
	NeedsList bool
	// Caveat says what the vendor's debugger cannot read of a right expression. It becomes a warning.
	Caveat error
}

// RuleKind is a kind of Rule.
type RuleKind uint8

// The call-frame rules; package dwarfgen documents each.
const (
	RuleCFA RuleKind = iota + 1
	RuleSavedAt
	RuleSavedIn
	RulePreserved
	RuleClobbered
	RuleReturnAt
	RuleReturnIn
	RuleOutermost
	// These two stand in for a CFA rule until the compiler gives one, since
	// debuggers abort on a row that has none.
	RuleKernelCFA
	RuleCalleeCFA
)

// Rule is a call-frame rule.
type Rule struct {
	Kind            RuleKind
	Register, Other Register
	Offset          int64
	ActiveLanes     bool // it is only about the lanes that were active at entry
	// Link is where the rule's function got its return address, if the dialect has a LinkCIE.
	Link Link
}

// IsReturn reports whether r says where the return address is.
func (r Rule) IsReturn() bool { return r.Kind == RuleReturnAt || r.Kind == RuleReturnIn }

// Link is the register in which a call leaves the return address.
type Link struct {
	Register     Register // 0 if the function does not say that it returns
	IsSubroutine bool     // the function lies within its caller's symbol
}

// CIE is what differs between common information entries.
type CIE struct {
	ReturnColumn uint32
	Initial      []byte // the rules on entry to the function
	// StartAt, unless 0, is the offset in Initial of room for the kernel's address.
	StartAt int
}

// Frames says how .debug_frame is written.
type Frames struct {
	Version       byte // of the CIE
	CodeAlignment uint32
	DataAlignment int64
	ReturnColumn  uint32
	Initial       []byte // the rules on entry to any function
	// LastVersion, unless 0, is the last DWARF version with which the debugger finds callers.
	LastVersion int
	// KernelsAreOutermost is false where ordinary code calls a kernel.
	KernelsAreOutermost bool
	// Always asks for call frames even if the compiler gave no rule, because
	// the debugger needs to be told where a backtrace ends.
	Always bool
	// HasActiveLanes is set where Append heeds [Rule.ActiveLanes].
	HasActiveLanes bool
	// LinkCIE is set where the debugger wants a CIE that names the function's link
	// register. That is LinkRegister, unless the function's first rule names another.
	LinkCIE      func(link Link, k *Kernel) (CIE, error)
	LinkRegister Register
	// CalleeRules, if not nil, stands in for Initial in a function that returns to a caller.
	CalleeRules func(k *Kernel) []byte
	// Append appends the instructions for a rule.
	Append func(b []byte, r Rule, k *Kernel) ([]byte, error)
}
