package dwarfedit

import (
	"debug/dwarf"
	"math"

	"github.com/dwarfgen/dwarfgen/internal/defect"
	"github.com/dwarfgen/dwarfgen/internal/dw"
	"github.com/dwarfgen/dwarfgen/internal/dwarfread"
	"github.com/dwarfgen/dwarfgen/internal/ranges"
)

// readList decodes the list that a field names. The result is valid until the next call.
func (w *unitWriter) readList(kind dwarfread.ListKind, f *dwarfread.Field) ([]dwarfread.ListEntry, error) {
	offset, ok := w.ListOffset(kind, f)
	if !ok {
		return nil, w.Fault(defect.List, w.Entries[max(w.current-w.first, 0)].Offset, "attribute %#x names no list", uint32(f.Attr))
	}
	var err error
	w.list, err = w.AppendList(w.list[:0], kind, offset, w.oldBase, w.budget)
	return w.list, err
}

func (w *unitWriter) rangeList(f *dwarfread.Field) (code []ranges.Range) {
	list, err := w.readList(dwarfread.RangeList, f)
	w.fail(err)
	code = make([]ranges.Range, 0, len(list))
	for _, e := range list {
		code = append(code, ranges.Range{Low: e.Low, High: e.High})
	}
	return code
}

// A listWriter writes one range list or location list.
type listWriter struct {
	*fragment
	w    *unitWriter
	kind dwarfread.ListKind
	name string       // of its section
	base ranges.Range // ranges within it count from its start; empty once addresses are absolute
}

// A listTable is a unit's part of a section of lists.
type listTable struct {
	out *fragment // nil until the unit has a list
	end func()    // sets the length in the header that it has in DWARF 5
}

func (t *listTable) close() {
	if t.end != nil {
		t.end()
	}
}

func (w *unitWriter) beginList(kind dwarfread.ListKind) listWriter {
	name, _ := w.ListSection(kind)
	t := &w.rangeLists
	if kind == dwarfread.LocationList {
		t = &w.locationLists
	}
	if t.out == nil {
		t.out = w.writer.section(name)
		if w.Version >= 5 {
			t.end = t.out.beginRecord(w.OffsetSize)
			t.out.addNumber(uint64(w.Version), 2)
			t.out.addBytes(byte(w.Unit.AddressSize), 0) // no segment selector
			t.out.addNumber(0, 4)                       // no table of offsets
		}
	}
	return listWriter{t.out, w, kind, name, w.newBase}
}

// canHold reports whether a range can be written. Before DWARF 5 a pair of zeros ends a list,
// and so may an empty range at the base, or at the start of a section that is not placed yet.
func (l *listWriter) canHold(r ranges.Range) bool {
	return !r.Empty() || r.Low == r.High && (l.w.Version >= 5 || r.Low != l.base.Low && l.w.m.new.Contains(r.Low-1))
}

func (l *listWriter) addRange(r ranges.Range) {
	size := l.w.Unit.AddressSize
	hasBase := l.base != ranges.Range{}
	isInBase := hasBase && l.base.Low <= r.Low && r.High <= l.base.High
	switch {
	case l.w.Version >= 5 && isInBase:
		l.addBytes(dw.LLEOffsetPair) // DW_RLE_offset_pair has the same code
		l.addULEB(r.Low - l.base.Low)
		l.addULEB(r.High - l.base.Low)
	case l.w.Version >= 5:
		code := byte(dw.RLEStartLength)
		if l.kind == dwarfread.LocationList {
			code = dw.LLEStartLength
		}
		l.addBytes(code)
		l.w.addAddress(&l.Piece, r.Low, size)
		l.addULEB(r.High - r.Low)
	case isInBase:
		l.addNumber(r.Low-l.base.Low, size)
		l.addNumber(r.High-l.base.Low, size)
	default:
		if hasBase { // select the base address 0
			l.addNumber(math.MaxUint64, size)
			l.addNumber(0, size)
			l.base = ranges.Range{}
		}
		l.w.addAddress(&l.Piece, r.Low, size)
		l.w.addAddress(&l.Piece, r.High, size)
	}
}

// addExpression follows a range of a location list.
func (l *listWriter) addExpression(expression *fragment) {
	size := uint64(len(expression.Data))
	switch {
	case l.w.Version >= 5:
		l.addULEB(size)
	case size > math.MaxUint16:
		l.w.fail(defect.Whole(defect.Limit, "a location takes %d bytes, past DWARF %d's limit of %d", size, l.w.Version, math.MaxUint16))
	default:
		l.addNumber(size, 2)
	}
	l.add(expression)
	l.w.fail(l.w.budget.Spend(len(expression.Data)))
}

func (l *listWriter) end() {
	if l.w.Version >= 5 {
		l.addBytes(dw.LLEEndOfList)
	} else {
		l.addNumber(0, l.w.Unit.AddressSize)
		l.addNumber(0, l.w.Unit.AddressSize)
	}
}

func (w *unitWriter) writeRangeList(name dwarf.Attr, code []ranges.Range) {
	l := w.beginList(dwarfread.RangeList)
	w.writeOffset(name, l.name, len(l.Data))
	for _, r := range code {
		if l.canHold(r) {
			l.addRange(r)
		}
	}
	l.end()
}
