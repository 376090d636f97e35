package dwarfedit

import (
	"cmp"
	"debug/dwarf"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/cursor"
	"github.com/dwarfgen/dwarfgen/internal/dw"
	"github.com/dwarfgen/dwarfgen/internal/limit"
)

// Forget returns, by section, the edits after which nothing describes some code,
// sorted by offset. Its rows go. Its functions stay as entries
// with an empty range, because others may refer to them, and no entry moves.
func (s Sections) Forget(code Code) (map[string][]Edit, error) {
	f := forgetter{plan: newPlan(s), code: code, left: map[uint64][]Range{}}
	for _, data := range s {
		f.budget += maxSharing * int64(len(data))
	}
	if err := s.eachLineTable(f.cutRows); err != nil {
		return nil, err
	}
	if err := s.eachUnit(Info, f.cutUnit); err != nil {
		return nil, err
	}
	return f.finish(), nil
}

type forgetter struct {
	*plan
	code   Code
	left   map[uint64][]Range // what each line table that was cut still covers, by its offset
	budget int64              // bytes that edits may still have
}

// maxSharing bounds the edits, in times the sections' size. Many entries may
// share one list or table, and each needs an edit of its size.
const maxSharing = 16

func (f *forgetter) spend(bytes int) error {
	if f.budget -= int64(bytes); f.budget < 0 {
		return limit.Errorf("shared lists and abbreviations expand past the limit of %d times the sections' size", maxSharing)
	}
	return nil
}

func (f *forgetter) cutRows(t *lineTable) error {
	var left []Range
	length, isCut := t.length.number, false
	for _, q := range t.sequences {
		if _, overlaps := f.code.FirstIn(q.Range); !overlaps {
			left = append(left, q.Range)
			continue
		}
		program, ranges, err := t.without(q, f.code)
		if err != nil {
			return err
		}
		f.edit(Line, q.program.Pos(), q.size, program)
		length += uint64(len(program.Data) - q.size)
		left, isCut = append(left, ranges...), true
	}
	if isCut {
		f.setNumber(Line, t.length, length)
		f.left[uint64(t.start)] = left
	}
	return nil
}

func (f *forgetter) cutUnit(u *unit) error {
	root, err := u.root()
	if err != nil {
		return err
	}
	const outside = -1
	functionDepth := outside // of the forgotten function that the walk is in
	var failure error
	err = u.eachEntry(func(e *entry) bool {
		if e.depth <= functionDepth {
			functionDepth = outside
		}
		if low := e.find(dwarf.AttrLowpc); functionDepth == outside && e.tag == dwarf.TagSubprogram && low != nil && f.code.Holds(f.address(u, root, low)) {
			functionDepth = e.depth
		}
		if functionDepth != outside {
			failure = f.empty(u, root, e)
		}
		return failure == nil
	})
	table := root.find(dwarf.AttrStmtList)
	if err = cmp.Or(err, failure); err != nil || table == nil || root.extent() == nil {
		return err
	}
	if left, isCut := f.left[table.number]; isCut {
		return f.setRanges(u, root, left)
	}
	return nil
}

func isAddress(form dw.Form) bool {
	return form == dw.FormAddr || form == dw.FormAddrx || form >= dw.FormAddrx1 && form <= dw.FormAddrx4
}

func (f *forgetter) address(u *unit, root *entry, a *attribute) uint64 {
	if a.form == dw.FormAddr {
		return a.number
	}
	c := cursor.At(f.Sections[Addr], root.number(dwarf.AttrAddrBase)+a.number*uint64(u.AddressSize))
	return c.Uint(u.AddressSize)
}

// empty takes an entry's code from it.
func (f *forgetter) empty(u *unit, root, e *entry) error {
	extent, low := e.extent(), e.find(dwarf.AttrLowpc)
	switch {
	case extent == nil:
	case extent.name == dwarf.AttrRanges:
		return f.emptyList(u, root, *extent)
	case extent.form == dw.FormAddr && low != nil:
		f.setField(*extent, f.address(u, root, low), "")
	case isAddress(extent.form) || extent.size == 0:
		return errUnknown
	default:
		zero := make([]byte, extent.size)
		for i := 0; extent.form == dw.FormUdata && i < len(zero)-1; i++ {
			zero[i] = 0x80 // a ULEB128 of the same length
		}
		f.edit(Info, extent.offset, extent.size, Piece{Data: zero})
	}
	return nil
}

// listSlot returns the entry of .debug_rnglists that a DW_FORM_rnglistx leads
// to, and the base from which it counts.
func (f *forgetter) listSlot(u *unit, root *entry, a attribute) (slot attribute, base uint64, err error) {
	base = root.number(dwarf.AttrRnglistsBase)
	c := cursor.At(f.Sections[Rnglists], base+a.number*uint64(u.OffsetSize))
	slot = u.read(&c, spec{form: dw.FormSecOffset})
	return slot, base, c.Err()
}

// emptyList fills a range list with zeros, which end a list in every version.
func (f *forgetter) emptyList(u *unit, root *entry, a attribute) error {
	section, offset := Rnglists, a.number
	switch {
	case u.Version < 5:
		section = Ranges
	case a.form == dw.FormRnglistx:
		slot, base, err := f.listSlot(u, root, a)
		if err != nil {
			return err
		}
		offset = base + slot.number
	}
	c := cursor.At(f.Sections[section], offset)
	for u.skipRange(&c) {
		continue
	}
	if c.Failed() {
		return c.Err()
	}
	size := c.Pos() - int(offset)
	f.edit(section, int(offset), size, Piece{Data: make([]byte, size)})
	return f.spend(size)
}

// rangeOperands gives the forms that follow each kind of entry of .debug_rnglists.
var rangeOperands = [...][]dw.Form{
	dw.RLEBaseAddressx: {dw.FormUdata},
	dw.RLEStartxEndx:   {dw.FormUdata, dw.FormUdata},
	dw.RLEStartxLength: {dw.FormUdata, dw.FormUdata},
	dw.RLEOffsetPair:   {dw.FormUdata, dw.FormUdata},
	dw.RLEBaseAddress:  {dw.FormAddr},
	dw.RLEStartEnd:     {dw.FormAddr, dw.FormAddr},
	dw.RLEStartLength:  {dw.FormAddr, dw.FormUdata},
}

// skipRange passes an entry of a range list, and reports whether more follow.
func (u *unit) skipRange(c *cursor.Cursor) bool {
	if u.Version < 5 {
		low, high := c.Uint(u.AddressSize), c.Uint(u.AddressSize)
		return low != 0 || high != 0
	}
	kind := c.U8()
	if int(kind) >= len(rangeOperands) {
		c.Fail(errUnknown)
		return false
	}
	for _, form := range rangeOperands[kind] {
		u.Read(c, form)
	}
	return kind != dw.RLEEndOfList
}

// setRanges gives a unit a new list of ranges. Its root keeps its size, and its
// DW_AT_low_pc, from which other lists count.
func (f *forgetter) setRanges(u *unit, root *entry, ranges []Range) error {
	extent := *root.extent()
	if len(ranges) == 0 {
		return f.empty(u, root, root)
	}
	if err := f.spend(len(ranges)); err != nil {
		return err
	}
	section, offset := f.addList(u.Format, ranges)
	switch {
	case extent.form == dw.FormRnglistx:
		slot, base, err := f.listSlot(u, root, extent)
		f.setNumber(Rnglists, slot, offset-base)
		return err
	case extent.name == dwarf.AttrHighpc:
		if err := f.turnIntoRanges(u, extent); err != nil {
			return err
		}
		extent.size = u.OffsetSize
	case extent.size != u.OffsetSize:
		return errUnknown
	}
	f.setField(extent, offset, section)
	return nil
}

// turnIntoRanges gives a unit a copy of its abbreviations in which the root's
// DW_AT_high_pc is DW_AT_ranges.
func (f *forgetter) turnIntoRanges(u *unit, high attribute) error {
	form := dw.FormSecOffset
	if u.Version < 4 {
		form = dw.FormData4
	}
	specs := []byte{byte(dwarf.AttrRanges), byte(form)}
	switch spare := high.size - u.OffsetSize; {
	case u.OffsetSize != 4 || spare != 0 && spare != 4:
		return errors.New("the unit's DW_AT_high_pc has no room for the offset of a range list")
	case spare == 4: // the rest of the field becomes an attribute that means nothing
		const attrHighUser = 0x3fff
		specs = append(binary.AppendUvarint(specs, attrHighUser), byte(dw.FormData4))
	}
	table, old := u.abbreviations, f.Sections[Abbrev]
	p, offset := f.tail(Abbrev)
	p.addBytes(slices.Concat(old[table.start:high.start], specs, old[high.end:table.end])...)
	f.setField(u.abbrevOffset, offset, Abbrev)
	return f.spend(table.end - table.start)
}
