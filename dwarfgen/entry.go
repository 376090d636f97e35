package dwarfgen

import (
	"debug/dwarf"
	"encoding/binary"
	"math"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/leb"
)

// form is the low byte of an abbreviation's key, so it shares the attribute's type.
type form = dwarf.Attr

const (
	formAddress     form = 0x01
	formData2       form = 0x05
	formData4       form = 0x06
	formString      form = 0x08
	formBlock       form = 0x09
	formData1       form = 0x0b
	formSigned      form = 0x0d
	formStringPtr   form = 0x0e
	formUnsigned    form = 0x0f
	formRefAddress  form = 0x10
	formRef2        form = 0x12
	formRef4        form = 0x13
	formSectionPtr  form = 0x17
	formExpression  form = 0x18
	formFlagPresent form = 0x19
)

// entryWriter writes .debug_info entry by entry. It works out each entry's
// abbreviation from the attributes that were written.
type entryWriter struct {
	info  *section
	start int // of the open entry's code
	abbreviations
	fixups []fixup
}

// fixup is a reference to a decl that may not have been written yet.
type fixup struct {
	at   int
	decl declID
}

func (w *entryWriter) reset(info, abbrev *section) {
	w.info, w.fixups = info, w.fixups[:0]
	w.abbreviations.reset(abbrev)
}

// begin opens an entry and returns its offset.
func (w *entryWriter) begin(tag dwarf.Tag) uint32 {
	w.open(tag)
	w.start = len(w.info.data)
	w.info.data = append(w.info.data, 0)
	return uint32(w.start)
}

// end closes the entry's attributes. If it has children, endChildren follows them.
func (w *entryWriter) end(hasChildren bool) {
	code := w.code(hasChildren)
	if code < 0x80 {
		w.info.data[w.start] = byte(code)
		return
	}
	w.widenCode(code)
}

func (w *entryWriter) endChildren() { w.info.data = append(w.info.data, 0) }

// widenCode moves the entry's attributes to make room for a code of several bytes.
func (w *entryWriter) widenCode(code uint32) {
	var buffer [binary.MaxVarintLen32]byte
	encoded := leb.AppendUnsigned(buffer[:0], uint64(code))
	w.info.data = slices.Replace(w.info.data, w.start, w.start+1, encoded...)
	moved := len(encoded) - 1
	for i := len(w.info.relocations) - 1; i >= 0 && int(w.info.relocations[i].Offset) > w.start; i-- {
		w.info.relocations[i].Offset += uint32(moved)
	}
	for i := len(w.fixups) - 1; i >= 0 && w.fixups[i].at > w.start; i-- {
		w.fixups[i].at += moved
	}
}

func (w *entryWriter) flag(name dwarf.Attr, present bool) {
	if present {
		w.attribute(name, formFlagPresent)
	}
}

// number writes a count, size or code.
func (w *entryWriter) number(name dwarf.Attr, v uint64) {
	switch {
	case v <= math.MaxUint8:
		w.attribute(name, formData1)
		w.info.data = append(w.info.data, byte(v))
	case v <= math.MaxUint16:
		w.number16(name, uint16(v))
	default:
		w.unsigned(name, v)
	}
}

func (w *entryWriter) number16(name dwarf.Attr, v uint16) {
	w.attribute(name, formData2)
	w.info.data = append(w.info.data, byte(v), byte(v>>8))
}

func (w *entryWriter) unsigned(name dwarf.Attr, v uint64) {
	w.attribute(name, formUnsigned)
	for ; v >= 0x80; v >>= 7 {
		w.info.data = append(w.info.data, byte(v)|0x80)
	}
	w.info.data = append(w.info.data, byte(v))
}

func (w *entryWriter) signed(name dwarf.Attr, v int64) {
	w.attribute(name, formSigned)
	w.info.data = leb.AppendSigned(w.info.data, v)
}

// length writes DW_AT_high_pc as a length.
func (w *entryWriter) length(v Offset) {
	if v <= math.MaxUint16 {
		w.number16(dwarf.AttrHighpc, uint16(v))
		return
	}
	w.attribute(dwarf.AttrHighpc, formData4)
	w.info.uint32(uint32(v))
}

func (w *entryWriter) sectionOffset(name dwarf.Attr, into sectionID, offset int) {
	w.attribute(name, formSectionPtr)
	w.info.offset(into, offset)
}

// maxInlineString is the longest string written in place. Up to here that is
// about as small as an offset to a shared copy, and needs no relocation.
const maxInlineString = 7

// text writes a string, unless it is empty.
func (e *encoder) text(name dwarf.Attr, s string) {
	if s != "" {
		e.anyText(name, s)
	}
}

func (e *encoder) anyText(name dwarf.Attr, s string) {
	w := &e.entries
	if len(s) <= maxInlineString {
		w.attribute(name, formString)
		w.info.data = append(w.info.data, s...)
		w.info.data = append(w.info.data, 0)
		return
	}
	offset, known := e.stringOffsets[s]
	if !known {
		if e.stringOffsets == nil {
			e.stringOffsets = map[string]uint32{}
		}
		strings := &e.sections[stringSection]
		offset = uint32(len(strings.data))
		e.stringOffsets[s], strings.data = offset, append(append(strings.data, s...), 0)
	}
	w.attribute(name, formStringPtr)
	w.info.offset(stringSection, int(offset))
}

// reference points at an entry of the first unit, where all shared entries are.
func (e *encoder) reference(name dwarf.Attr, offset uint32) {
	w := &e.entries
	if e.unit.number > 1 {
		w.attribute(name, formRefAddress)
		w.info.offset(infoSection, int(offset))
		return
	}
	if offset-1 < math.MaxUint16 { // 0 is filled in later, so it needs the room
		w.attribute(name, formRef2)
		w.info.data = append(w.info.data, byte(offset), byte(offset>>8))
		return
	}
	w.attribute(name, formRef4)
	w.info.uint32(offset)
}

func (e *encoder) lowAddress(a address) {
	e.entries.attribute(dwarf.AttrLowpc, formAddress)
	e.entries.info.address(a, e.addressSize)
}

// positionNames are the attributes that give one kind of position.
type positionNames struct{ file, line, column dwarf.Attr }

var (
	declaredAt = positionNames{dwarf.AttrDeclFile, dwarf.AttrDeclLine, dwarf.AttrDeclColumn}
	calledAt   = positionNames{dwarf.AttrCallFile, dwarf.AttrCallLine, dwarf.AttrCallColumn}
)

func (e *encoder) position(names *positionNames, p position) {
	if p.file == 0 {
		return
	}
	e.entries.number(names.file, uint64(e.fileNumber(p.file)))
	if p.line != 0 || names == &calledAt {
		// One form for all lines keeps the abbreviations few.
		e.entries.unsigned(names.line, uint64(p.line))
	}
	if p.column != 0 {
		e.entries.number(names.column, uint64(p.column))
	}
}
