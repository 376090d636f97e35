package encode

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/resolve"
	"github.com/dwarfgen/dwarfgen/elfpack"
	"github.com/dwarfgen/dwarfgen/internal/dw"
	"github.com/dwarfgen/dwarfgen/internal/leb"
)

// This file is the section writer. Every address, distance in the code, length
// and offset into a section goes through it, and no other file touches a
// section's bytes. It hides most of the difference between bytes with relocations
// and text with labels. In text no distance is known, so an address is written in its
// place wherever DWARF allows one.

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
	lineStringSection // only in DWARF 5
	sectionCount
)

var (
	sectionNames4 = [sectionCount]string{".debug_info", ".debug_abbrev", ".debug_line", ".debug_str", ".debug_ranges", ".debug_loc", ".debug_aranges", ".debug_frame"}
	sectionNames5 = [sectionCount]string{".debug_info", ".debug_abbrev", ".debug_line", ".debug_str", ".debug_rnglists", ".debug_loclists", ".debug_aranges", ".debug_frame", ".debug_line_str"}
)

// MaxSectionSize is where the lengths of 32-bit DWARF start to announce other
// formats. It is a variable so that tests need not write 4 GiB.
var MaxSectionSize uint64 = 0xfffffff0

// offsetSize is the bytes of a length or a section offset in 32-bit DWARF.
const offsetSize = 4

// sections is the debug sections of one output.
type sections struct {
	all     [sectionCount]section
	version int
	// oldForms allows only the forms of DWARF 2, without those that need another section.
	oldForms bool
	result   []elfpack.Section
}

func (s *sections) reset(m *record.Module, out *resolve.Output) {
	s.version, s.oldForms = m.Version, m.Spec.Virtual
	if s.oldForms {
		s.version = 3 // the last in which a constant's form can point into a section
	}
	for id := range s.all {
		s.all[id].addressSize, s.all[id].inText = out.AddressSize, out.InText
		s.all[id].clear()
	}
}

// allows reports whether the output can hold a form. An entry with any other is refused.
func (s *sections) allows(form dw.Form) bool {
	return form.Version() <= s.version && (!s.oldForms || form != dw.FormStrp && form != dw.FormRefAddr)
}

func (s *sections) name(id sectionID) string {
	if s.version >= 5 {
		return sectionNames5[id]
	}
	return sectionNames4[id]
}

// finish returns the sections that hold anything. The result shares their memory.
func (s *sections) finish(symbols []string, framesAreFallback bool) elfpack.Debug {
	var indexes [sectionCount]uint32
	s.result = slices.Grow(s.result[:0], int(sectionCount))
	for id := range sectionCount {
		if section := &s.all[id]; section.size() > 0 {
			indexes[id] = uint32(len(s.result))
			s.result = append(s.result, elfpack.Section{
				Name: s.name(id), Data: section.data, Relocations: section.relocations, Fallback: id == frameSection && framesAreFallback,
			})
		}
	}
	for _, section := range s.result {
		for i := range section.Relocations {
			if r := &section.Relocations[i]; r.Kind == elfpack.SectionOffset {
				r.Index = indexes[r.Index]
			}
		}
	}
	return elfpack.Debug{Sections: s.result, Symbols: symbols}
}

// section is a debug section being written, little-endian.
type section struct {
	data []byte
	// Until the sections are finished, the Index of a SectionOffset is a sectionID.
	relocations []elfpack.Relocation
	distances   []Field // only in text
	fields      []Field // the memory of [Encoder.TextSections]
	addressSize int
	inText      bool
	borrowed    bool // data belongs to a line table
}

func (s *section) clear() {
	if s.borrowed {
		s.data, s.borrowed = nil, false
	}
	s.data, s.relocations = s.data[:0], s.relocations[:0]
	s.distances = s.distances[:0]
}

// reserve sizes an empty section beforehand. Growing a large one by appending
// would cost more than encoding it.
func (s *section) reserve(bytes, relocations uint64) {
	const mostBytes, mostRelocations = 1 << 30, 1 << 25
	if uint64(cap(s.data)) < bytes && bytes < mostBytes {
		s.data = make([]byte, 0, bytes)
	}
	if uint64(cap(s.relocations)) < relocations && relocations < mostRelocations {
		s.relocations = make([]elfpack.Relocation, 0, relocations)
	}
}

// size is also the offset of what is written next.
func (s *section) size() int { return len(s.data) }

// Plain data, which is the same wherever the code and the sections end up.

func (s *section) uint8(v byte)    { s.data = append(s.data, v) }
func (s *section) uint16(v uint16) { s.data = append(s.data, byte(v), byte(v>>8)) }
func (s *section) uint32(v uint32) {
	s.data = append(s.data, byte(v), byte(v>>8), byte(v>>16), byte(v>>24))
}
func (s *section) bytes(b ...byte)   { s.data = append(s.data, b...) }
func (s *section) uleb(v uint64)     { s.data = leb.AppendUnsigned(s.data, v) }
func (s *section) sleb(v int64)      { s.data = leb.AppendSigned(s.data, v) }
func (s *section) string(str string) { s.data = append(append(s.data, str...), 0) }

// hasString reports whether one of the section's strings starts at an offset, with the text of str.
func (s *section) hasString(at int, str string) bool {
	return at >= 0 && (at == 0 || s.data[at-1] == 0) && string(s.data[at:][:len(str)]) == str
}

// word writes a number that is as wide as an address.
func (s *section) word(v uint64) {
	if s.addressSize == 4 {
		s.uint32(uint32(v))
		return
	}
	s.data = binary.LittleEndian.AppendUint64(s.data, v)
}

// setUint32 fills in plain data that was written earlier.
func (s *section) setUint32(at int, v uint32) { binary.LittleEndian.PutUint32(s.data[at:], v) }

// setULEB puts v in place of the byte at an offset, and returns how far that
// moved what follows.
func (s *section) setULEB(at int, v uint32) (moved int) {
	if v < 0x80 {
		s.data[at] = byte(v)
		return 0
	}
	var buffer [binary.MaxVarintLen32]byte
	encoded := leb.AppendUnsigned(buffer[:0], uint64(v))
	s.data = slices.Replace(s.data, at, at+1, encoded...)
	moved = len(encoded) - 1
	for i := len(s.relocations) - 1; i >= 0 && int(s.relocations[i].Offset) > at; i-- {
		s.relocations[i].Offset += uint32(moved)
	}
	return moved
}

// Addresses.

func (s *section) address(a resolve.Address) {
	s.relocateAddress(len(s.data), a)
	s.word(a.Offset)
}

// expression writes a location's expression, without its length.
func (s *section) expression(l *resolve.Location) {
	done := 0
	for _, operand := range l.Addresses {
		s.bytes(l.Expression[done:operand.At]...)
		s.address(operand.Address)
		done = operand.At + s.addressSize
	}
	s.bytes(l.Expression[done:]...)
}

// lineTable writes an encoded line table, whose address fields hold the offsets
// of starts. If it is the only one, it is not copied.
func (s *section) lineTable(data []byte, sourceFields, addressFields []int, starts []resolve.Address, isOnly bool) {
	for _, field := range sourceFields {
		offset := binary.LittleEndian.Uint32(data[field:])
		s.relocate(len(s.data)+field, offsetSize, elfpack.SectionOffset, uint32(lineStringSection), uint64(offset))
	}
	for i, field := range addressFields {
		s.relocateAddress(len(s.data)+field, starts[i])
	}
	if isOnly {
		s.data, s.borrowed = data, true
		return
	}
	s.bytes(data...)
}

func (s *section) relocateAddress(at int, a resolve.Address) {
	if a.Symbol != 0 {
		s.relocate(at, s.addressSize, elfpack.SymbolAddress, a.Symbol-1, a.Offset)
	}
}

func (s *section) relocate(at, size int, kind elfpack.RelocationKind, index uint32, addend uint64) {
	// Filled in place for speed: a struct literal is built on the stack, and copying it stalls the processor.
	s.relocations = append(s.relocations, elfpack.Relocation{})
	r := &s.relocations[len(s.relocations)-1]
	r.Offset, r.Size = uint32(at), uint8(size)
	r.Kind, r.Index, r.Addend = kind, index, addend
}

// Distances in the code. Both ends count from the same symbol.

// distance is as wide as an address.
func (s *section) distance(from, to resolve.Address) {
	if s.inText {
		s.distances = append(s.distances, Field{At: len(s.data), Size: s.addressSize, From: from, To: to})
	}
	s.word(to.Offset - from.Offset)
}

// offsetPair writes the entry of a version 5 list for code that counts from base.
// It has no fixed size, so it is not for text.
func (s *section) offsetPair(base, from, to resolve.Address) {
	s.data = leb.AppendUnsigned(leb.AppendUnsigned(append(s.data, dw.RLEOffsetPair), from.Offset-base.Offset), to.Offset-base.Offset)
}

// shortLocation writes an entry of a version 5 location list, whose expression is the first bytes of an array. It
// declines an unusual one. Stores of a fixed size that run past the entry's end take half as long as appending its parts.
func (s *section) shortLocation(from, to uint64, expression *[shortBytes]byte, size uint32) bool {
	const room = 64
	at := len(s.data)
	if to >= 1<<28 || size > shortBytes || cap(s.data)-at < room {
		return false
	}
	// The masks change nothing, but spare the bounds checks.
	out, bytes := (*[room]byte)(s.data[at:at+room]), *expression
	word, n := uleb28(uint32(from))
	binary.LittleEndian.PutUint64(out[:], dw.RLEOffsetPair|uint64(word)<<8)
	word, more := uleb28(uint32(to))
	binary.LittleEndian.PutUint32(out[1+n&7:], word)
	n = (1 + n + more) & 15
	out[n] = byte(size)
	*(*[shortBytes]byte)(out[n+1:]) = bytes
	s.data = s.data[:at+n+1+int(size)]
	return true
}

const shortBytes = 32

// uleb28 returns the ULEB128 of a number of up to 28 bits, first byte lowest, and its size.
func uleb28(v uint32) (word uint32, size int) {
	switch {
	case v < 1<<7:
		return v, 1
	case v < 1<<14:
		return v + v&^0x7f | 0x80, 2
	}
	// Each addition doubles the bits from one place up, which leaves a gap there.
	word = v + v&^0x7f + v&^0x3fff<<1
	if v < 1<<21 {
		return word | 0x8080, 3
	}
	return word + v&^0x1fffff<<2 | 0x808080, 4
}

// highPC writes the value of DW_AT_high_pc for code that starts at low, and returns its form.
func (s *section) highPC(low, high resolve.Address) dw.Form {
	if s.inText {
		s.address(high)
		return dw.FormAddr
	}
	distance := high.Offset - low.Offset
	if distance <= math.MaxUint16 {
		s.uint16(uint16(distance))
		return dw.FormData2
	}
	s.uint32(uint32(distance))
	return dw.FormData4
}

// advanceLoc writes the call-frame instruction that moves from one address to another.
func (s *section) advanceLoc(from, to resolve.Address, codeAlignment uint32) {
	switch delta := uint32(to.Offset-from.Offset) / codeAlignment; {
	case s.inText:
		s.uint8(dw.CFASetLoc)
		s.address(to)
	case delta < dw.CFAAdvanceLoc:
		s.uint8(dw.CFAAdvanceLoc + byte(delta))
	case delta <= math.MaxUint8:
		s.bytes(dw.CFAAdvanceLoc1, byte(delta))
	case delta <= math.MaxUint16:
		s.uint8(dw.CFAAdvanceLoc2)
		s.uint16(uint16(delta))
	default:
		s.uint8(dw.CFAAdvanceLoc4)
		s.uint32(delta)
	}
}

// Offsets and lengths within the debug sections.

// offset writes an offset into a debug section.
func (s *section) offset(into sectionID, offset int) {
	s.relocate(len(s.data), offsetSize, elfpack.SectionOffset, uint32(into), uint64(offset))
	s.uint32(uint32(offset))
}

// beginLength leaves room for the length of what follows, up to endLength.
func (s *section) beginLength() (start int) {
	s.uint32(0)
	return len(s.data)
}

func (s *section) endLength(start int) { s.setUint32(start-offsetSize, uint32(len(s.data)-start)) }

// align pads the section to a multiple of the address size.
func (s *section) align(padding byte) {
	for len(s.data)%s.addressSize != 0 {
		s.uint8(padding)
	}
}
