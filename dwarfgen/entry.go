package dwarfgen

import (
	"debug/dwarf"
	"encoding/binary"
	"math"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/leb"
)

type form uint8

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
	formRef4        form = 0x13
	formSectionPtr  form = 0x17
	formExpression  form = 0x18
	formFlagPresent form = 0x19
)

// entryWriter writes .debug_info entry by entry. It works out each entry's
// abbreviation from the attributes that were written.
type entryWriter struct {
	info, abbrev *section
	// The open entry: where its code goes, and its tag and attributes.
	start     int
	signature []uint32
	hash      uint64

	signatures []uint32
	known      []abbreviation // by code, less 1
	buckets    [256]uint32    // the newest code with a hash; 0 means none
	fixups     []fixup
}

type abbreviation struct {
	start, end uint32 // in signatures
	older      uint32 // the next code in the same bucket
}

// fixup is a reference to a decl that may not have been written yet.
type fixup struct {
	at   int
	decl declID
}

func (w *entryWriter) reset(info, abbrev *section) {
	w.info, w.abbrev = info, abbrev
	w.signatures, w.known, w.fixups = w.signatures[:0], w.known[:0], w.fixups[:0]
	clear(w.buckets[:])
}

// begin opens an entry and returns its offset.
func (w *entryWriter) begin(tag dwarf.Tag) uint32 {
	w.start, w.signature, w.hash = len(w.info.data), append(w.signature[:0], uint32(tag)<<1), uint64(tag)
	w.info.data = append(w.info.data, 0)
	return uint32(w.start)
}

func (w *entryWriter) attribute(name dwarf.Attr, f form) {
	key := uint32(name)<<8 | uint32(f)
	w.signature, w.hash = append(w.signature, key), w.hash*31+uint64(key)
}

func (w *entryWriter) has(name dwarf.Attr) bool {
	return slices.ContainsFunc(w.signature[1:], func(key uint32) bool { return dwarf.Attr(key>>8) == name })
}

// end closes the entry's attributes. If it has children, endChildren follows them.
func (w *entryWriter) end(hasChildren bool) {
	if hasChildren {
		w.signature[0] |= 1
	}
	bucket := &w.buckets[byte(mix(w.hash, 0)>>32)]
	code := *bucket
	for code != 0 {
		a := &w.known[code-1]
		if slices.Equal(w.signatures[a.start:a.end], w.signature) {
			break
		}
		code = a.older
	}
	if code == 0 {
		code = w.define(bucket)
	}
	if code < 0x80 {
		w.info.data[w.start] = byte(code)
		return
	}
	w.widenCode(code)
}

func (w *entryWriter) endChildren() { w.info.data = append(w.info.data, 0) }

func (w *entryWriter) define(bucket *uint32) uint32 {
	start := uint32(len(w.signatures))
	w.signatures = append(w.signatures, w.signature...)
	w.known = append(w.known, abbreviation{start, uint32(len(w.signatures)), *bucket})
	*bucket = uint32(len(w.known))

	b := leb.AppendUnsigned(w.abbrev.data, uint64(*bucket))
	b = append(leb.AppendUnsigned(b, uint64(w.signature[0]>>1)), byte(w.signature[0]&1))
	for _, key := range w.signature[1:] {
		b = append(leb.AppendUnsigned(b, uint64(key>>8)), byte(key))
	}
	w.abbrev.data = append(b, 0, 0)
	return *bucket
}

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

func (w *entryWriter) finish() { w.abbrev.data = append(w.abbrev.data, 0) }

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
	w.info.data = binary.LittleEndian.AppendUint16(w.info.data, v)
}

func (w *entryWriter) unsigned(name dwarf.Attr, v uint64) {
	w.attribute(name, formUnsigned)
	w.info.data = leb.AppendUnsigned(w.info.data, v)
}

func (w *entryWriter) signed(name dwarf.Attr, v int64) {
	w.attribute(name, formSigned)
	w.info.data = leb.AppendSigned(w.info.data, v)
}

// length writes DW_AT_high_pc, in the one form of it that every reader knows.
func (w *entryWriter) length(v Offset) {
	w.attribute(dwarf.AttrHighpc, formData4)
	w.info.data = binary.LittleEndian.AppendUint32(w.info.data, uint32(v))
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
		w.info.data = append(append(w.info.data, s...), 0)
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
	w.attribute(name, formRef4)
	w.info.data = binary.LittleEndian.AppendUint32(w.info.data, offset)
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
		e.entries.number(names.line, uint64(p.line))
	}
	if p.column != 0 {
		e.entries.number(names.column, uint64(p.column))
	}
}
