// Package arch gives the shape of a target. Package target holds the values;
// keeping the shape here lets the other packages read it without making it
// part of the public API.
package arch

import "debug/elf"

// Ref is the underlying type of target.Target: arch.Ref(t) opens a target.
// The zero Ref is no target.
type Ref struct {
	spec      *Spec
	processor *Processor
	flipped   uint32 // the bits in which features change the processor's e_flags
}

// NewRef pairs a vendor with one of its processors, or with nil for none.
func NewRef(s *Spec, p *Processor) Ref { return Ref{spec: s, processor: p} }

// Spec returns the vendor's description, or nil for the zero Ref.
func (r Ref) Spec() *Spec { return r.spec }

// Processor returns the chosen processor. When none was chosen it returns the
// vendor's generic one, whose Name is empty.
func (r Ref) Processor() *Processor {
	if r.processor == nil && r.spec != nil {
		return &r.spec.Generic
	}
	return r.processor
}

// Unlisted returns r for a processor that a file names and the table lacks.
func (r Ref) Unlisted(name string) Ref {
	if name == "" {
		return r
	}
	p := r.spec.Generic
	p.Unlisted = name
	return NewRef(r.spec, &p)
}

// Flags returns the e_flags of a file that is built for r.
func (r Ref) Flags() uint32 { return r.Processor().Flags ^ r.flipped }

// WithFeature returns r with a feature set, such as "xnack-". It fails if the
// processor lacks the feature or r has it set already.
func (r Ref) WithFeature(name string) (_ Ref, ok bool) {
	f, known := r.spec.Features[name]
	if !known || r.Flags()&f.Mask != f.Unset {
		return r, false
	}
	r.flipped |= f.Unset ^ f.Value
	return r, true
}

// Feature is a setting that a field of e_flags records.
type Feature struct {
	Mask  uint32
	Unset uint32 // the field for a processor that has the feature, until it is set
	Value uint32
}

// Spec is everything that differs by vendor.
type Spec struct {
	Name       string
	Machine    elf.Machine
	Generic    Processor
	Processors []Processor
	Features   map[string]Feature // by their spelling after a processor's name and a colon
	Registers  []RegisterFile
	// OtherRegisters are those that a stopped wave holds, or that other compilers
	// use, and that the API does not offer. They have no Class, and most no DWARF number.
	OtherRegisters []RegisterFile
	Spaces         []SpaceInfo
	// Lacks reports whether a processor, which is not the generic one, lacks one of Registers. It may be nil.
	Lacks func(*Processor, Register) bool

	Syntax Syntax // of its assembler's text
	// Virtual says that the code is only ever text, whose assembler allocates the
	// registers, lays out the frames and rewrites the DWARF to match. It reads
	// only DWARF 2's forms, and no range lists.
	Virtual bool

	Container  Container  // how binaries are laid out and relocated
	Dialect    Dialect    // how DWARF is written
	Consumers  Consumers  // what the vendor's tools demand of a file
	Evaluation Evaluation // how expressions and stopped waves are read
}

// Processor holds what differs between one vendor's chips.
type Processor struct {
	Name    string
	Aliases string // other names, in lower case, with spaces between
	// RunsAlso names the processors and families whose code it runs too, the best first.
	RunsAlso string
	// Unlisted is how a file names a processor that the table lacks. Name is then empty.
	Unlisted      string
	Flags         uint32     // e_flags of a file built for it
	Generation    Generation // of an AMD processor
	RegisterBytes int        // size of a general register; 0 where its file gives the size
	Lanes         int        // the only lane count it runs; 0 when a kernel chooses
	ScaledStack   bool       // stack pointers count bytes per wave, not per lane
	WideFrame     bool       // calls follow version 3 of IGC's ABI, which has 64-bit code addresses
}

// IsAny reports whether nothing says which of the vendor's processors is meant.
func (p *Processor) IsAny() bool { return p.Name == "" && p.Unlisted == "" }
