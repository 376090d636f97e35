package arch

import (
	"debug/elf"
	"fmt"
	"math"

	"github.com/dwarfgen/dwarfgen/internal/elffile"
)

// Container says how a vendor's binaries are laid out and relocated.
type Container struct {
	SectionPerKernel bool   // code lies in .text.<kernel>, each at address 0 until loaded
	CodeAlign        uint64 // alignment of a kernel's first instruction

	OSABI      elf.OSABI
	ABIVersion uint8
	// OtherMachines also mean this vendor.
	OtherMachines []elf.Machine
	// BorrowedMachine marks the debug files of the vendor's own compiler,
	// although it is another target's. Zero is none.
	BorrowedMachine elf.Machine
	// Identify names a file's processor, or returns "". It may be nil.
	Identify func(Identity) string
	// CheckKnown refuses a file that names a processor whose registers are not known. It may be nil.
	CheckKnown func(*elffile.File) error
	// KernelName returns the kernel that a defined symbol marks, or "". It may be nil.
	KernelName func(Symbol) string
	// Markers returns the sections that every new file holds. It may be nil.
	Markers func(*Processor) []Marker

	// Relocations lists the types that can be applied. The first absolute
	// type of each size is the one that debug sections get.
	Relocations []RelocationType
	// RelocationName spells a type that Relocations lacks. It may be nil.
	RelocationName func(uint32) string
	// RelocatableType is an e_type that is treated as ET_REL. Zero is none.
	RelocatableType elf.Type
	// LoaderRelocates is set when even ET_EXEC files lie at address 0 and
	// keep their relocations. Those that only the loader can apply are left to it.
	LoaderRelocates bool
	// OffsetsInPlace is set when offsets between debug sections must have no relocation.
	OffsetsInPlace bool
	// DebuggerAddsFields is set when the debugger adds what a field holds to its RELA
	// addend, so that a relocated field must hold 0. No linker takes such a machine's objects.
	DebuggerAddsFields bool
	// RELOverwrites is set when a REL entry ignores what its field holds.
	RELOverwrites bool
	// FixedSymbols is set when a driver reads the file with no linker in
	// between: symbols keep their indexes, and addresses count from the kernel's symbol.
	FixedSymbols bool
	// DriverSymbols holds prefixes of undefined symbols that stand for values
	// only the driver knows. Their fields are left alone.
	DriverSymbols []string
	// LoadedSections holds prefixes of sections that are loaded even without SHF_ALLOC.
	LoadedSections []string
	// OwnSpaceSections holds prefixes of sections that lie in another address
	// space than the code. They stay at 0 there.
	OwnSpaceSections []string
	// DebugSections holds prefixes of the vendor's own sections of debug information, which no driver needs.
	DebugSections []string
	// FrameSections names those of them that hold only call frames.
	FrameSections []string
	// BuildRecords names the sections that hold the compiler's command line.
	BuildRecords []string
	// SPIRVSection names the section from which the driver may compile the kernels again, or is empty.
	SPIRVSection string
	// DriverSection names a section that only a binary for the driver has, or is empty.
	DriverSection string
	// ReadsLastNote reports whether the loader looks for a file's notes only in
	// its last note section, so that none may be added. It may be nil.
	ReadsLastNote func(Identity) bool
	// IgnoredType is the type for an added section, where the driver refuses an
	// SHT_PROGBITS whose name it does not know. Zero is none.
	IgnoredType elf.SectionType
	// NoCompression says why debug sections cannot be compressed, or is empty.
	NoCompression string

	Descriptor Descriptor
}

// Identity is what a file tells of its processor.
type Identity struct {
	Flags      uint32
	ABIVersion uint8
	// Note returns the data of the first note of an owner and type, or nil.
	Note func(owner string, typ uint32) []byte
}

// Symbol is what tells a kernel's symbol from others.
type Symbol struct {
	Name, Section string
	Type          elf.SymType
	Other         uint8 // st_other
}

// Marker is a section that is not loaded and tells tools how to treat a file.
type Marker struct {
	Name string
	Type elf.SectionType
	Data []byte
}

// Descriptor is a data symbol beside each kernel that gives its lane count.
// The zero Descriptor is none.
type Descriptor struct {
	Suffix string // after the kernel's name
	Size   uint64
	Lanes  func(descriptor []byte) int
}

// RelocationType says how one type of relocation fills its field.
type RelocationType struct {
	Type       uint32
	Name       string
	Size       uint8 // of the field in bytes; 0 changes nothing
	Shift      uint8 // the value is shifted right by this many bits
	PCRelative bool  // the field's own address is subtracted
	Origin     Origin
	Range      FieldRange
}

// Origin says what a relocated address counts from.
type Origin uint8

// The origins of an address.
const (
	OwnSpace     Origin = iota // the start of the symbol's address space
	GenericSpace               // the start of the space that all others are mapped into
	ThreadBlock                // the start of a thread's own storage
)

// FieldRange says which values a relocated field can take.
type FieldRange uint8

// The ranges of a field.
const (
	Unsigned FieldRange = iota
	Signed
	Wrapping // the field takes the low bits of any value
)

// Value returns what the field at address place must hold for sum, a symbol
// plus its addend, and whether that fits.
func (r RelocationType) Value(sum, place uint64) (value uint64, fits bool) {
	if r.PCRelative {
		sum -= place
	}
	value = sum >> r.Shift
	unused := 64 - 8*uint(r.Size)
	switch r.Range {
	case Unsigned:
		return value, value <= math.MaxUint64>>unused
	case Signed:
		return value, int64(value<<unused)>>unused == int64(value)
	}
	return value, true
}

// IsAbsolute reports whether the field holds the symbol plus the addend, from
// the lowest bit up.
func (r RelocationType) IsAbsolute() bool { return r.Size != 0 && r.Shift == 0 && !r.PCRelative }

// Relocation looks up a relocation type. For an unknown one it returns only
// the number and a name.
func (c *Container) Relocation(typ uint32) (r RelocationType, known bool) {
	for _, r := range c.Relocations {
		if r.Type == typ {
			return r, true
		}
	}
	if c.RelocationName != nil {
		return RelocationType{Type: typ, Name: c.RelocationName(typ)}, false
	}
	return RelocationType{Type: typ, Name: fmt.Sprint("type ", typ)}, false
}

// Like returns the container's own type for what r does.
func (c *Container) Like(r RelocationType) (RelocationType, bool) {
	for _, own := range c.Relocations {
		if own.Size == r.Size && own.Shift == r.Shift && own.PCRelative == r.PCRelative && own.Origin == r.Origin {
			return own, true
		}
	}
	return RelocationType{}, false
}

// NamedRelocation is one of debug/elf's relocation types, such as elf.R_386.
type NamedRelocation interface {
	~int
	fmt.Stringer
}

// RelocationNames returns a Container.RelocationName for one of debug/elf's types.
func RelocationNames[R NamedRelocation]() func(uint32) string {
	return func(typ uint32) string { return fmt.Sprintf("%v (type %d)", R(typ), typ) }
}

// Absolute describes a type that stores the symbol plus the addend in size bytes.
func Absolute[R NamedRelocation](typ R, size uint8, r FieldRange) RelocationType {
	return RelocationType{Type: uint32(typ), Name: typ.String(), Size: size, Range: r}
}

// Relative describes a type that stores the distance from the field in size bytes.
func Relative[R NamedRelocation](typ R, size uint8, r FieldRange) RelocationType {
	t := Absolute(typ, size, r)
	t.PCRelative = true
	return t
}
