package dwarfgen

import (
	"encoding/binary"

	"github.com/dwarfgen/dwarfgen/elfpack"
	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/linetable"
)

type sectionID uint8

const (
	infoSection sectionID = iota
	abbrevSection
	lineSection
	stringSection
	rangeSection
	locationSection
	arangeSection
	frameSection
	sectionCount
)

var sectionNames = map[int][sectionCount]string{
	4: {".debug_info", ".debug_abbrev", ".debug_line", ".debug_str", ".debug_ranges", ".debug_loc", ".debug_aranges", ".debug_frame"},
	5: {".debug_info", ".debug_abbrev", ".debug_line", ".debug_str", ".debug_rnglists", ".debug_loclists", ".debug_aranges", ".debug_frame"},
}

// maxSectionSize is where the lengths of 32-bit DWARF start to announce other
// formats. It is a variable so that tests need not write 4 GiB.
var maxSectionSize uint64 = 0xfffffff0

// section is a debug section being written. Until the end, the Index of its
// SectionOffset relocations is a sectionID.
type section struct {
	data        []byte
	relocations []elfpack.Relocation
}

// symbolIndex is one more than an index into encoder.symbols; 0 means that an
// address is absolute.
type symbolIndex uint32

type address struct {
	symbol symbolIndex
	offset uint64
}

func (a address) plus(offset Offset) address { return address{a.symbol, a.offset + uint64(offset)} }

// placement is where a kernel lies in the output at hand.
type placement struct {
	start address
	size  Offset
	lanes int
}

// encoder turns a module into sections. It lives in the module, so that its
// buffers serve again after Reset. It keeps its own first error, because
// a module may be written in several ways.
type encoder struct {
	m           *Module
	spec        *arch.Spec
	dialect     *arch.Dialect
	version     int
	addressSize int
	linesOnly   bool
	attaching   bool
	placements  []placement // by kernelID
	err         error

	sections      [sectionCount]section
	symbols       []string
	dataSymbols   map[string]symbolIndex
	stringOffsets map[string]uint32
	output        []elfpack.Section

	unit       unit
	list       listWriter // the one that is open
	entries    entryWriter
	lines      linetable.Table
	marker     linetable.Marker
	fileUses   []fileUse // by fileID
	decls      declLayout
	abstracts  abstractTrees
	kernel     kernelState
	coverage   coverage
	locator    locator
	parameters []variableID
	// round counts outputs, so that marks left on records by earlier ones expire.
	round uint32
	// Whether any routine has call-frame rules, and whether any subroutine has none.
	hasRules, lacksRules bool
	// borrowedLines says that .debug_line is the only table's own buffer, not a copy.
	borrowedLines bool
	// routines holds each kernel's subroutines, for their symbols.
	routines [][]elfpack.Function
}

// begin readies the module's encoder for one output.
func (m *Module) begin(processor *arch.Processor, addressSize int) *encoder {
	e := &m.encoder
	e.m, e.spec, e.dialect, e.err = m, m.spec(), &m.spec().Dialect, nil
	e.version, e.addressSize, e.linesOnly = m.config.version, addressSize, m.config.linesOnly
	e.kernel.target = arch.Kernel{Spec: e.spec, Processor: processor, AddressSize: addressSize}
	e.attaching, e.hasRules, e.lacksRules, e.routines, e.unit = false, false, false, nil, unit{}
	e.kernel.frames, e.kernel.virtual, e.locator.frameBase = e.kernel.frames[:0], nil, nil
	e.round = max(e.round+1, 1)
	if e.borrowedLines {
		e.sections[lineSection].data, e.borrowedLines = nil, false
	}
	for i := range e.sections {
		s := &e.sections[i]
		s.data, s.relocations = s.data[:0], s.relocations[:0]
	}
	e.symbols = e.symbols[:0]
	clear(e.dataSymbols)
	clear(e.stringOffsets)
	e.placements = zeroed(e.placements, int(m.kernels.last)+1)
	m.warnings = nil
	return e
}

// zeroed returns n zero elements, in the memory of s if that is large enough.
func zeroed[T any](s []T, n int) []T {
	if n > cap(s) {
		return make([]T, n)
	}
	clear(s[:n])
	return s[:n]
}

func (e *encoder) failf(at site, kind error, format string, args ...any) {
	if e.err == nil {
		e.err = e.m.errorf(at, kind, format, args...)
	}
}

func (e *encoder) warnf(at site, kind error, format string, args ...any) {
	e.m.warnings = append(e.m.warnings, e.m.errorf(at, kind, format, args...))
}

// encode writes every section, once the kernels have their placements.
func (e *encoder) encode() (elfpack.Debug, error) {
	m := e.m
	if m.kernels.last == 0 && m.functions.last == 0 && m.decls.records.last == 0 && m.variables.last == 0 {
		e.failf(site{}, ErrInvalid, "the module is empty")
	}
	// Places that come from a debug stream are stored only while they are written.
	defer m.locations.places.truncate(m.locations.places.last)
	e.entries.reset(&e.sections[infoSection], &e.sections[abbrevSection])
	e.marker.Policy, e.marker.Scopes = m.config.policy, m.lineScopes
	if e.marker.SameSource == nil { // binding it allocates
		e.marker.SameSource = e.sameSource
	}
	e.fileUses = zeroed(e.fileUses, int(m.files.last)+1)
	e.coverage.reset(m.scopes.last)
	e.locator.cache.reset(m.lives.last)
	e.checkFiles()
	e.layOutDecls()
	e.gatherAbstracts()
	e.reserve()
	if e.err == nil {
		e.writeUnits()
	}
	if e.err == nil {
		e.writeFrames()
	}
	e.entries.finish()
	return e.result()
}

// reserve sizes the large sections beforehand: growing them by appending would
// cost more than encoding them.
func (e *encoder) reserve() {
	m := e.m
	const entrySize, liveSize, maxGuess = 24, 36, 1 << 30
	grow := func(s *section, bytes, relocations uint64) {
		if uint64(cap(s.data)) < bytes && bytes < maxGuess {
			s.data = make([]byte, 0, bytes)
		}
		if uint64(cap(s.relocations)) < relocations && relocations < maxGuess/entrySize {
			s.relocations = make([]elfpack.Relocation, 0, relocations)
		}
	}
	variables, lives := uint64(m.variables.last), uint64(m.lives.last)
	if e.linesOnly {
		variables, lives = 0, 0
	}
	entries := variables + uint64(m.scopes.last) + uint64(len(m.decls.items))/4
	grow(&e.sections[infoSection], entrySize*(entries+8), min(variables, lives)+2*uint64(m.kernels.last)+4)
	grow(&e.sections[locationSection], liveSize*lives+2*uint64(e.addressSize)*min(variables, lives), 0)
}

func (e *encoder) result() (elfpack.Debug, error) {
	names := sectionNames[e.version]
	var indexes [sectionCount]uint32
	e.output = e.output[:0]
	for id := range e.sections {
		s := &e.sections[id]
		if uint64(len(s.data)) >= maxSectionSize {
			e.failf(site{}, ErrLimit, "%s would hold %d bytes, past the limit of 32-bit DWARF", names[id], len(s.data))
		}
		if len(s.data) > 0 {
			indexes[id] = uint32(len(e.output))
			e.output = append(e.output, elfpack.Section{Name: names[id], Data: s.data, Relocations: s.relocations})
		}
	}
	if e.err != nil {
		return elfpack.Debug{}, e.err
	}
	for _, s := range e.output {
		for i := range s.Relocations {
			if r := &s.Relocations[i]; r.Kind == elfpack.SectionOffset {
				r.Index = indexes[r.Index]
			}
		}
	}
	return elfpack.Debug{Sections: e.output, Symbols: e.symbols}, nil
}

func (e *encoder) addSymbol(name string) symbolIndex {
	e.symbols = append(e.symbols, name)
	return symbolIndex(len(e.symbols))
}

func (e *encoder) dataSymbol(name string) symbolIndex {
	if e.dataSymbols == nil {
		e.dataSymbols = map[string]symbolIndex{}
	}
	if e.dataSymbols[name] == 0 {
		e.dataSymbols[name] = e.addSymbol(name)
	}
	return e.dataSymbols[name]
}

// relocate notes that the field at the given place holds a's addend.
func (s *section) relocate(at int, a address, size int) {
	if a.symbol != 0 {
		s.addRelocation(at, size, elfpack.SymbolAddress, uint32(a.symbol-1), a.offset)
	}
}

func (s *section) addRelocation(at, size int, kind elfpack.RelocationKind, index uint32, addend uint64) {
	// A literal would be built on the stack, and stall the copy from there.
	s.relocations = append(s.relocations, elfpack.Relocation{})
	r := &s.relocations[len(s.relocations)-1]
	r.Offset, r.Size, r.Kind, r.Index, r.Addend = uint32(at), uint8(size), kind, index, addend
}

func (s *section) address(a address, size int) {
	s.relocate(len(s.data), a, size)
	s.data = appendSized(s.data, a.offset, size)
}

// offset appends an offset into another section.
func (s *section) offset(into sectionID, offset int) {
	s.addRelocation(len(s.data), 4, elfpack.SectionOffset, uint32(into), uint64(offset))
	s.uint32(uint32(offset))
}

// uint32 appends in the form that lets the compiler update only the length.
func (s *section) uint32(v uint32) {
	s.data = append(s.data, byte(v), byte(v>>8), byte(v>>16), byte(v>>24))
}

// beginLength leaves room for a length, which endLength fills in.
func (s *section) beginLength() int {
	s.data = append(s.data, 0, 0, 0, 0)
	return len(s.data)
}

func (s *section) endLength(start int) {
	binary.LittleEndian.PutUint32(s.data[start-4:], uint32(len(s.data)-start))
}

func appendSized(b []byte, v uint64, size int) []byte {
	if size == 4 {
		return binary.LittleEndian.AppendUint32(b, uint32(v))
	}
	return binary.LittleEndian.AppendUint64(b, v)
}
