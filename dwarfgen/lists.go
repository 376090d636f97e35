package dwarfgen

import (
	"debug/dwarf"
	"encoding/binary"
	"math"

	"github.com/dwarfgen/dwarfgen/internal/leb"
)

// span is the half-open run of a kernel's code [from, to).
type span struct{ from, to Offset }

// Entry kinds of version 5's lists. The first two are alike in both sorts.
const (
	listEnd        = 0
	listOffsetPair = 4
	rangeListBase  = 5
	placeListBase  = 6
)

// listWriter writes one range list or location list.
type listWriter struct {
	s        *section
	unit     *unit
	bias     uint64 // from the list's base to the current kernel
	size     int    // of an address
	version5 bool
	baseKind byte
}

// beginList starts a list, after the unit's header in the section if it needs one.
func (e *encoder) beginList(id sectionID, headerStart *int, baseKind byte) *listWriter {
	s := &e.sections[id]
	if e.version >= 5 && *headerStart == 0 {
		*headerStart = s.beginLength()
		s.data = append(s.data, 5, 0, byte(e.addressSize), 0, 0, 0, 0, 0) // no selector, no offset table
	}
	l := &e.list
	if l.s != s {
		l.s, l.unit = s, &e.unit
	}
	l.bias, l.size, l.version5, l.baseKind = 0, e.addressSize, e.version >= 5, baseKind
	return l
}

// beginRangeList also gives the open entry its DW_AT_ranges.
func (e *encoder) beginRangeList() *listWriter {
	l := e.beginList(rangeSection, &e.unit.rangeStart, rangeListBase)
	e.entries.sectionOffset(dwarf.AttrRanges, rangeSection, len(l.s.data))
	return l
}

// beginLocationList also gives the open entry its DW_AT_location.
func (e *encoder) beginLocationList() *listWriter {
	l := e.beginList(locationSection, &e.unit.locationStart, placeListBase)
	e.entries.sectionOffset(dwarf.AttrLocation, locationSection, len(l.s.data))
	return l
}

// enter makes the spans that follow count from a kernel's start.
func (l *listWriter) enter(kernel address) {
	switch {
	case l.unit.relative:
		l.bias = kernel.offset - l.unit.base.offset
		return
	case l.version5:
		l.s.data = append(l.s.data, l.baseKind)
	default:
		l.s.data = appendSized(l.s.data, math.MaxUint64, l.size)
	}
	l.s.address(kernel, l.size)
}

// add takes a span that is not empty: in version 4 that could end the list.
func (l *listWriter) add(sp span) {
	from, to := l.bias+uint64(sp.from), l.bias+uint64(sp.to)
	if l.version5 {
		l.s.data = leb.AppendUnsigned(leb.AppendUnsigned(append(l.s.data, listOffsetPair), from), to)
		return
	}
	l.s.data = appendSized(appendSized(l.s.data, from, l.size), to, l.size)
}

// addShort adds the leading records that hold a short raw expression, and returns the rest.
func (l *listWriter) addShort(lives []liveRecord) []liveRecord {
	const room = 26 // two addresses, a length and a word
	b, bias, usual := l.s.data, l.bias, !l.version5 && l.size == 8
	for ; len(lives) > 0 && lives[0].packed.tag() <= maxShortRaw; lives = lives[1:] {
		live := &lives[0]
		size, expression := int(live.packed.tag()), uint64(live.packed>>8)
		if !usual || cap(b)-len(b) < room {
			l.s.data = b
			l.add(span{Offset(live.from), Offset(live.to)})
			if b = append(l.s.data, byte(size)); !l.version5 {
				b = append(b, 0)
			}
			b = binary.LittleEndian.AppendUint64(b, expression)[:len(b)+size]
			continue
		}
		out := (*[room]byte)(b[len(b):cap(b)])
		binary.LittleEndian.PutUint64(out[0:], bias+uint64(live.from))
		binary.LittleEndian.PutUint64(out[8:], bias+uint64(live.to))
		binary.LittleEndian.PutUint16(out[16:], uint16(size))
		binary.LittleEndian.PutUint64(out[18:], expression)
		b = b[:len(b)+18+size]
	}
	l.s.data = b
	return lives
}

func (l *listWriter) end() {
	if l.version5 {
		l.s.data = append(l.s.data, listEnd)
		return
	}
	l.s.data = append(l.s.data, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0)
	l.s.data = l.s.data[:len(l.s.data)-16+2*l.size] // two addresses of 0
}
