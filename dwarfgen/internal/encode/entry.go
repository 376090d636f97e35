package encode

import (
	"debug/dwarf"
	"math"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/resolve"
	"github.com/dwarfgen/dwarfgen/internal/dw"
)

// entryWriter writes .debug_info entry by entry. It has a method for each class
// of attribute, which is the one place that chooses the form for that class.
type entryWriter struct {
	*record.Report
	out  *sections
	info *section
	abbreviations
	misreads func(dwarf.Attr, []byte, int) bool // the dialect's
	start    int                                // of the open entry
	// inFirstUnit says that references stay within the unit: all shared entries are in the first.
	inFirstUnit bool
	forwards    []forwardReference
	strings     stringTable
}

// forwardReference is a reference to a decl that had not been written yet.
type forwardReference struct {
	at   int
	decl record.DeclID
}

func (w *entryWriter) reset(out *sections, report *record.Report) {
	w.Report = report
	w.out, w.info = out, &out.all[infoSection]
	w.abbreviations.reset()
	w.forwards = w.forwards[:0]
	w.strings.reset()
}

// begin opens an entry and returns its offset. Its attributes follow, and then end.
func (w *entryWriter) begin(tag dwarf.Tag) uint32 {
	w.open(tag)
	w.start = w.info.size()
	w.info.uint8(0) // room for the usual abbreviation code
	return uint32(w.start)
}

// end closes the entry's attributes. If it has children, endChildren follows them.
func (w *entryWriter) end(hasChildren bool) {
	moved := w.info.setULEB(w.start, w.code(hasChildren))
	for i := len(w.forwards) - 1; moved != 0 && i >= 0 && w.forwards[i].at > w.start; i-- {
		w.forwards[i].at += moved
	}
}

func (w *entryWriter) endChildren() { w.info.uint8(0) }

func (w *entryWriter) flag(name dwarf.Attr, present bool) {
	switch {
	case !present:
	case w.out.oldForms:
		w.attribute(name, dw.FormFlag)
		w.info.uint8(1)
	default:
		w.attribute(name, dw.FormFlagPresent)
	}
}

// number writes a count, size or code.
func (w *entryWriter) number(name dwarf.Attr, v uint64) {
	switch {
	case v <= math.MaxUint8:
		w.attribute(name, dw.FormData1)
		w.info.uint8(byte(v))
	case v <= math.MaxUint16:
		w.number16(name, uint16(v))
	default:
		w.unsigned(name, v)
	}
}

func (w *entryWriter) number16(name dwarf.Attr, v uint16) {
	w.attribute(name, dw.FormData2)
	w.info.uint16(v)
}

func (w *entryWriter) unsigned(name dwarf.Attr, v uint64) {
	w.attribute(name, dw.FormUdata)
	w.info.uleb(v)
}

func (w *entryWriter) signed(name dwarf.Attr, v int64) {
	w.attribute(name, dw.FormSdata)
	w.info.sleb(v)
}

func (w *entryWriter) block(name dwarf.Attr, value []byte) {
	w.blockLength(name, dw.FormBlock, len(value))
	w.info.bytes(value...)
}

func (w *entryWriter) expression(name dwarf.Attr, l *resolve.Location) {
	if w.misreads != nil && w.misreads(name, l.Expression, w.info.addressSize) {
		w.Failf(record.Site{}, record.Unsupported, "the assembler would misread the expression % x of an attribute %v", l.Expression, name)
	}
	w.blockLength(name, dw.FormExprloc, len(l.Expression))
	w.info.expression(l)
}

// blockLength starts a block or an expression, whose usual form has a ULEB128 length.
func (w *entryWriter) blockLength(name dwarf.Attr, usual dw.Form, length int) {
	switch {
	case !w.out.oldForms:
		w.attribute(name, usual)
		w.info.uleb(uint64(length))
	case length <= math.MaxUint8:
		w.attribute(name, dw.FormBlock1)
		w.info.uint8(byte(length))
	default:
		w.attribute(name, dw.FormBlock4)
		w.info.uint32(uint32(length))
	}
}

// sectionOffset points at what is written next in another section.
func (w *entryWriter) sectionOffset(name dwarf.Attr, into sectionID) {
	form := dw.FormSecOffset
	if w.out.oldForms {
		form = dw.FormData4
	}
	w.attribute(name, form)
	w.info.offset(into, w.out.all[into].size())
}

func (w *entryWriter) lowPC(a resolve.Address) {
	w.attribute(dwarf.AttrLowpc, dw.FormAddr)
	w.info.address(a)
}

// contiguous gives the entry the code [low, high).
func (w *entryWriter) contiguous(low, high resolve.Address) {
	w.lowPC(low)
	w.attribute(dwarf.AttrHighpc, w.info.highPC(low, high))
}

// maxInlineString is the longest string written in place. Up to here that is
// about as small as an offset to a shared copy, and needs no relocation.
const maxInlineString = 7

// name writes a string, unless it is empty.
func (w *entryWriter) name(name dwarf.Attr, s string) {
	if s != "" {
		w.string(name, s)
	}
}

func (w *entryWriter) string(name dwarf.Attr, s string) {
	if len(s) <= maxInlineString || w.out.oldForms {
		w.attribute(name, dw.FormString)
		w.info.string(s)
		return
	}
	w.attribute(name, dw.FormStrp)
	w.info.offset(stringSection, w.strings.offsetOf(s, &w.out.all[stringSection]))
}

// reference points at an entry of the first unit that has been written.
func (w *entryWriter) reference(name dwarf.Attr, offset uint32) {
	switch {
	case !w.inFirstUnit:
		w.attribute(name, dw.FormRefAddr)
		w.info.offset(infoSection, int(offset))
	case offset <= math.MaxUint16:
		w.attribute(name, dw.FormRef2)
		w.info.uint16(uint16(offset))
	default:
		w.attribute(name, dw.FormRef4)
		w.info.uint32(offset)
	}
}

// forwardReference leaves room for a reference, which fillForwards fills in.
func (w *entryWriter) forwardReference(name dwarf.Attr, to record.DeclID) {
	w.attribute(name, dw.FormRef4)
	w.forwards = append(w.forwards, forwardReference{w.info.size(), to})
	w.info.uint32(0)
}

// fillForwards takes the offset of each decl, by id.
func (w *entryWriter) fillForwards(offsets []uint32) {
	for _, forward := range w.forwards {
		w.info.setUint32(forward.at, offsets[forward.decl])
	}
	w.forwards = w.forwards[:0]
}
