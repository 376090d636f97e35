package dwarfread

import (
	"math"

	"github.com/dwarfgen/dwarfgen/internal/cursor"
	"github.com/dwarfgen/dwarfgen/internal/defect"
	"github.com/dwarfgen/dwarfgen/internal/dw"
	"github.com/dwarfgen/dwarfgen/internal/limit"
)

// listEntryCost is the memory that a decoded list entry takes.
const listEntryCost = 64

// ListEntry is one range of a range list or a location list.
type ListEntry struct {
	Low, High uint64
	Default   bool   // it applies wherever no other entry does, and has no range
	Expr      []byte // nil in a range list
	End       int    // the offset in the list's section at which the entry, and so Expr, ends
	// Anchor is the field in the list's section that holds the address which the
	// range depends on. Its Size is 0 if that address lies elsewhere.
	Anchor Span
	// FromUnit marks a pair whose Anchor is an address only if the unit gives no base.
	FromUnit bool
}

// ListKind tells range lists from location lists.
type ListKind bool

// The kinds of list.
const (
	RangeList    ListKind = false
	LocationList ListKind = true
)

// ListSection returns the section that the unit's lists of a kind lie in.
func (u *Unit) ListSection(kind ListKind) (name string, data []byte) {
	switch {
	case kind == RangeList && u.Version < 5:
		return ".debug_ranges", u.sections.Ranges
	case kind == RangeList:
		return ".debug_rnglists", u.sections.RngLists
	case u.Version < 5:
		return ".debug_loc", u.sections.Loc
	}
	return ".debug_loclists", u.sections.LocLists
}

// CheckListHeaders checks the tables that a version 5 list section is divided into.
func CheckListHeaders(name string, section []byte) error {
	for c := cursor.New(section); c.Left() > 0; {
		start := c.Pos()
		body, offsetSize := c.Record()
		version, size, segment := body.Uint(2), int(body.U8()), body.U8()
		body.Bytes(body.Uint(4) * uint64(offsetSize))
		if c.Failed() || body.Failed() || version != 5 || !validAddressSize(size) || segment != 0 {
			return defect.At(defect.List, name, start, "the table has a bad length, version, address size or count of offsets")
		}
	}
	return nil
}

// ListOffset returns where in its section the list that a field names starts.
func (u *Unit) ListOffset(kind ListKind, f *Field) (offset uint64, ok bool) {
	_, section := u.ListSection(kind)
	base, indexForm := u.rngListsBase, dw.FormRnglistx
	if kind == LocationList {
		base, indexForm = u.locListsBase, dw.FormLoclistx
	}
	if f.Form == indexForm {
		offset, ok = slot(section, base, f.Number, u.OffsetSize)
		return base + offset, ok
	}
	offset, ok = f.SectionOffset()
	if kind == RangeList && u.split {
		offset += u.splitRangesBase
	}
	return offset, ok
}

// AppendList decodes the list at an offset. base is the unit's base address.
func (u *Unit) AppendList(list []ListEntry, kind ListKind, offset, base uint64, budget *limit.Budget) ([]ListEntry, error) {
	name, data := u.ListSection(kind)
	if offset >= uint64(len(data)) {
		return nil, defect.At(defect.List, name, offset, "the list starts outside the section, which has %#x bytes", len(data))
	}
	r := listReader{Cursor: cursor.At(data, offset), unit: u, kind: kind, base: base}
	next := r.nextTagged
	if u.Version < 5 && (kind == RangeList || !u.split) {
		next = r.nextPair
	}
	before := len(list)
	for !r.done && !r.Failed() {
		if e, isRange := next(); isRange {
			e.End = r.Pos()
			list = append(list, e)
		}
	}
	if err := budget.Spend(r.Pos() - int(offset) + listEntryCost*(len(list)-before)); err != nil {
		return nil, err
	}
	if r.Failed() {
		r.problem = "the list runs past the end of the section"
	}
	if r.problem != "" {
		return nil, defect.At(defect.List, name, offset, "%s", r.problem)
	}
	return list, nil
}

type listReader struct {
	cursor.Cursor
	unit    *Unit
	kind    ListKind
	base    uint64
	anchor  Span // of base
	done    bool
	problem string
}

// nextPair reads an entry of DWARF 2 to 4.
func (r *listReader) nextPair() (e ListEntry, isRange bool) {
	size := r.unit.AddressSize
	low, second := r.Uint(size), Span{r.Pos(), size}
	high := r.Uint(size)
	switch {
	case low == 0 && high == 0:
		r.done = true
		return e, false
	case low == math.MaxUint64>>(64-8*size):
		r.base, r.anchor = high, second
		return e, false
	case r.kind == LocationList:
		e.Expr = r.Bytes(r.Uint(2))
	}
	e.Low, e.High, e.Anchor = r.base+low, r.base+high, r.anchor
	if e.Anchor.Size == 0 {
		e.Anchor, e.FromUnit = second, true
	}
	return e, true
}

// nextTagged reads an entry of DWARF 5, or of a split unit's location list.
func (r *listReader) nextTagged() (e ListEntry, isRange bool) {
	size := r.unit.AddressSize
	code := int(r.U8())
	next := Span{r.Pos(), size}
	// DW_RLE has no default entry, and numbers the later ones one lower than DW_LLE.
	if r.kind == RangeList && code >= dw.LLEDefaultLocation {
		code++
	}
	switch code {
	case dw.LLEEndOfList:
		r.done = true
		return e, false
	case dw.LLEBaseAddressx:
		r.base, r.anchor = r.indexed(), Span{}
		return e, false
	case dw.LLEBaseAddress:
		r.base, r.anchor = r.Uint(size), next
		return e, false
	case dw.LLEStartxEndx:
		e.Low, e.High = r.indexed(), r.indexed()
	case dw.LLEStartxLength:
		e.Low = r.indexed()
		e.High = e.Low + r.length(4)
	case dw.LLEOffsetPair:
		e.Low, e.High, e.Anchor = r.base+r.ULEB(), r.base+r.ULEB(), r.anchor
	case dw.LLEDefaultLocation:
		e.Default = true
	case dw.LLEStartEnd:
		e.Low, e.High, e.Anchor = r.Uint(size), r.Uint(size), next
	case dw.LLEStartLength:
		e.Low, e.Anchor = r.Uint(size), next
		e.High = e.Low + r.ULEB()
	default:
		r.done, r.problem = true, "the list has an entry of unknown kind"
		return e, false
	}
	if r.kind == LocationList {
		e.Expr = r.Bytes(r.length(2))
	}
	return e, true
}

// length reads a length, which split units before DWARF 5 write in size bytes.
func (r *listReader) length(size int) uint64 {
	if r.unit.Version < 5 {
		return r.Uint(size)
	}
	return r.ULEB()
}

func (r *listReader) indexed() uint64 {
	address, _, ok := r.unit.Address(r.ULEB())
	if !ok {
		r.done, r.problem = true, "the list has an address index outside .debug_addr"
	}
	return address
}
