package encode

import (
	"debug/dwarf"
	"math"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/resolve"
	"github.com/dwarfgen/dwarfgen/internal/dw"
)

// listWriter writes a unit's range lists, or its location lists.
type listWriter struct {
	*section
	id       sectionID
	unit     *resolve.Unit
	version5 bool
	// The codes of DW_RLE_base_address and DW_RLE_start_end, or of their DW_LLE twins.
	// The other entries that are used here have one code in both kinds of list.
	baseEntry, startEndEntry byte
	start                    int             // of the unit's part of the section in version 5; 0 until it has one
	base                     resolve.Address // what the open list counts from
}

func (e *Encoder) newListWriter(id sectionID, baseEntry, startEndEntry byte) listWriter {
	return listWriter{section: &e.out.all[id], id: id, unit: e.unit, version5: e.out.version >= 5, baseEntry: baseEntry, startEndEntry: startEndEntry}
}

// begin starts a list, and gives the open entry an attribute that points at it.
func (l *listWriter) begin(w *entryWriter, name dwarf.Attr) {
	if l.version5 && l.start == 0 {
		l.start = l.beginLength()
		l.uint16(5)
		l.bytes(byte(l.addressSize), 0) // no segment selector
		l.uint32(0)                     // no table of offsets
	}
	w.sectionOffset(name, l.id)
}

// enter makes sure that the list has a base for the ranges of a kernel.
func (l *listWriter) enter(kernel resolve.Address) {
	switch {
	case l.unit.HasBase || l.inText:
		l.base = l.unit.Base
		return
	case l.version5:
		l.uint8(l.baseEntry)
	default:
		l.word(math.MaxUint64)
	}
	l.base = kernel
	l.address(kernel)
}

// add takes a range that is not empty: in version 4 an empty one could end the list.
func (l *listWriter) add(kernel resolve.Address, code resolve.Range) {
	from, to := kernel.Plus(code.From), kernel.Plus(code.To)
	switch {
	case l.inText: // the unit's base is 0
		if l.version5 {
			l.uint8(l.startEndEntry)
		}
		l.address(from)
		l.address(to)
	case l.version5:
		l.offsetPair(l.base, from, to)
	default:
		l.distance(l.base, from)
		l.distance(l.base, to)
	}
}

func (l *listWriter) end() {
	if l.version5 {
		l.uint8(dw.RLEEndOfList)
		return
	}
	l.word(0)
	l.word(0)
}

func (l *listWriter) endUnit() {
	if l.start != 0 {
		l.endLength(l.start)
	}
}

// writeRanges gives the open entry its code in the current kernel.
func (e *Encoder) writeRanges(ranges []resolve.Range) {
	start := e.kernel.Start
	// A reader that cannot relocate would put a DW_AT_low_pc with no addend in place at the kernel's start.
	if len(ranges) == 1 && (ranges[0].From == 0 || !e.module.ZeroFields) {
		e.entries.contiguous(start.Plus(ranges[0].From), start.Plus(ranges[0].To))
		return
	}
	list := &e.rangeLists
	list.begin(&e.entries, dwarf.AttrRanges)
	list.enter(start)
	for _, code := range ranges {
		list.add(start, code)
	}
	list.end()
}

// writeLocationList gives the open entry a variable's locations in the current kernel.
func (e *Encoder) writeLocationList(v *resolve.Variable) {
	list, start := &e.locationLists, e.kernel.Start
	list.begin(&e.entries, dwarf.AttrLocation)
	list.enter(start)
	for i := range v.Locations {
		location := &v.Locations[i]
		list.add(start, location.Range)
		switch size := len(location.Expression); {
		case list.version5:
			list.uleb(uint64(size))
		case size <= math.MaxUint16:
			list.uint16(uint16(size))
		default:
			at := e.m.Variables.At(v.ID).Site().At(location.From)
			e.Failf(at, record.PastLimit, "its location takes %d bytes, past DWARF 4's limit of %d", size, math.MaxUint16)
		}
		list.expression(location)
	}
	list.end()
}

// writeRegisterList is writeLocationList for the short form.
func (e *Encoder) writeRegisterList(v *resolve.Variable) {
	list, k := &e.locationLists, e.kernel
	list.begin(&e.entries, dwarf.AttrLocation)
	list.enter(k.Start)
	start := k.Start.Offset - list.base.Offset
	for _, location := range k.InRegisters[v.FirstInRegister:v.EndInRegister] {
		expression := k.Expressions[location.Start:cap(k.Expressions)]
		if list.version5 && len(expression) >= shortBytes &&
			list.shortLocation(start+uint64(location.From), start+uint64(location.To), (*[shortBytes]byte)(expression), location.Size) {
			continue
		}
		list.add(k.Start, location.Range)
		if list.version5 {
			list.uleb(uint64(location.Size))
		} else {
			list.uint16(uint16(location.Size))
		}
		list.bytes(expression[:location.Size]...)
	}
	list.end()
}
