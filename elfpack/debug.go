package elfpack

// Debug is a set of debug sections that no file holds yet. Addresses in it
// are still a symbol plus an addend.
type Debug struct {
	Sections []Section
	// Symbols names the kernels and data symbols that relocations refer to.
	// If it names two kernels of one section, every address must count from
	// the kernel that holds it.
	Symbols []string
	// Kernels, which may be nil, gives the Name and Size of the code that the
	// sections describe. [File.Attach] warns of a kernel that has another size.
	Kernels []Kernel
	// Paths, unless nil, is how the sections' paths were mapped. [File.Attach] maps those of
	// the debug information that it keeps too, and warns of each section that still names an old one.
	Paths *PathMap
}

// PathMap spells directories another way.
type PathMap struct {
	// Path returns the new spelling of a path, and whether a directory was replaced in it.
	Path func(old string) (_ string, mapped bool)
	// Hidden lists the absolute directories that should be left nowhere.
	Hidden []string
}

// Section is one debug section.
type Section struct {
	Name string // such as ".debug_info"
	// Data holds each relocation's addend in place, little-endian.
	Data        []byte
	Relocations []Relocation
	// Fallback marks a ".debug_frame" that says too little to replace a binary's own.
	Fallback bool
}

// Relocation is a field that must hold an address or an offset into another
// debug section once that is known.
type Relocation struct {
	Offset uint32 // of the field, in bytes from the section's start
	Size   uint8  // of the field: 4 or 8
	Kind   RelocationKind
	Index  uint32 // into Debug.Symbols or Debug.Sections, by Kind
	Addend uint64
}

// RelocationKind says what a relocation's addend is added to.
type RelocationKind uint8

// The kinds of relocation.
const (
	// SymbolAddress adds the address of Debug.Symbols[Index].
	SymbolAddress RelocationKind = iota + 1
	// SectionOffset adds the place of Debug.Sections[Index] within the output
	// section of that name: zero unless several objects are joined.
	SectionOffset
	// genericAddress is SymbolAddress in a cubin's generic address space. Only AttachFrom meets it.
	genericAddress
	// threadOffset adds the offset of a symbol in each thread's own block. Only AttachFrom meets it.
	threadOffset
)
