package dwarfedit

import (
	"cmp"
	"debug/dwarf"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/cursor"
	"github.com/dwarfgen/dwarfgen/internal/dw"
	"github.com/dwarfgen/dwarfgen/internal/dwarfread"
	"github.com/dwarfgen/dwarfgen/internal/limit"
	"github.com/dwarfgen/dwarfgen/internal/ranges"
)

// Forget returns, by section, the edits after which nothing describes some code,
// sorted by offset. Its rows go. Its functions stay as entries
// with an empty range, because others may refer to them, and no entry moves.
func (s Sections) Forget(code ranges.Set) (map[string][]Edit, error) {
	f := forgetter{plan: newPlan(s), code: code, left: map[int][]ranges.Range{}}
	_, f.budget = s.forReading()
	units, tables, err := s.unitsAndTables()
	for _, t := range tables {
		err = cmp.Or(err, f.cutRows(t))
	}
	for _, u := range units {
		err = cmp.Or(err, f.cutUnit(u))
	}
	return f.finish(), err
}

type forgetter struct {
	*plan
	code   ranges.Set
	left   map[int][]ranges.Range // what each line table that was cut still covers, by its offset
	budget *limit.Budget
}

func (f *forgetter) cutRows(t *lineTable) error {
	if !slices.ContainsFunc(slices.Collect(t.code()), func(r ranges.Range) bool { return len(f.code.Overlapping(r)) > 0 }) {
		return nil
	}
	program, left, err := t.without(f.code)
	c := cursor.At(f.Sections[Line], uint64(t.Offset))
	body, size := c.Record()
	f.setNumber(Line, dwarfread.Span{Offset: body.Pos() - size, Size: size}, uint64(t.Program-body.Pos()+len(program.Data)))
	f.edit(Line, t.Program, c.Pos()-t.Program, program)
	f.left[t.Offset] = left
	return err
}

func (f *forgetter) cutUnit(u *dwarfread.Unit) error {
	if err := u.ReadEntries(); err != nil {
		return err
	}
	isForgotten := make([]bool, len(u.Entries))
	for i, e := range u.Entries {
		isForgotten[i] = i > 0 && isForgotten[e.Parent] || e.Tag == dwarf.TagSubprogram && e.Has(dwarf.AttrLowpc) && f.code.Contains(lowOf(u, e))
		if isForgotten[i] {
			if err := f.empty(u, e); err != nil {
				return err
			}
		}
	}
	table, hasTable := lineTableOf(u)
	if left, isCut := f.left[table]; isCut && hasTable && extentOf(u, u.RootEntry) != nil {
		return f.setRanges(u, left)
	}
	return nil
}

// extentOf returns the attribute that says how much code an entry has, or nil.
func extentOf(u *dwarfread.Unit, e dwarfread.Entry) *dwarfread.Field {
	return cmp.Or(find(u, e, dwarf.AttrRanges), find(u, e, dwarf.AttrHighpc))
}

func lowOf(u *dwarfread.Unit, e dwarfread.Entry) (address uint64) {
	if low := find(u, e, dwarf.AttrLowpc); low != nil {
		address, _, _ = u.AddressOf(e, low)
	}
	return address
}

// empty takes an entry's code from it.
func (f *forgetter) empty(u *dwarfread.Unit, e dwarfread.Entry) error {
	switch extent := extentOf(u, e); {
	case extent == nil:
	case extent.Attr == dwarf.AttrRanges: // zeros end a list in every version
		section, _ := u.ListSection(dwarfread.RangeList)
		offset, _ := u.ListOffset(dwarfread.RangeList, extent)
		list, err := u.AppendList(nil, dwarfread.RangeList, offset, 0, f.budget)
		if len(list) > 0 {
			size := list[len(list)-1].End - int(offset)
			f.edit(section, int(offset), size, Piece{Data: make([]byte, size)})
		}
		return err
	case extent.Form == dw.FormAddr:
		f.setField(extent.Span, lowOf(u, e), "")
	case extent.IsAddress() || extent.Size == 0 || extent.Form == dw.FormUdata:
		return errNoRoom
	default:
		f.edit(Info, extent.Offset, extent.Size, Piece{Data: make([]byte, extent.Size)})
	}
	return nil
}

var errNoRoom = errors.New("an entry's range cannot be changed in place")

// setRanges gives a unit a new list of ranges. Its root keeps its size, and its
// DW_AT_low_pc, from which other lists count.
func (f *forgetter) setRanges(u *dwarfread.Unit, code []ranges.Range) error {
	extent := *extentOf(u, u.RootEntry)
	if len(code) == 0 {
		return f.empty(u, u.RootEntry)
	}
	section, offset := f.addList(u.Format, code)
	switch base := find(u, u.RootEntry, dwarf.AttrRnglistsBase); {
	case extent.Form == dw.FormRnglistx:
		if _, exists := u.ListOffset(dwarfread.RangeList, &extent); !exists {
			return errNoRoom
		}
		f.setNumber(Rnglists, dwarfread.Span{Offset: int(base.Number) + int(extent.Number)*u.OffsetSize, Size: u.OffsetSize}, offset-base.Number)
		return f.budget.Spend(len(code))
	case extent.Attr == dwarf.AttrHighpc && u.OffsetSize == 4 && (extent.Size == 4 || extent.Size == 8):
		f.turnIntoRanges(u, extent.Size)
		extent.Size = u.OffsetSize
	case extent.Attr == dwarf.AttrHighpc || extent.Size != u.OffsetSize:
		return errNoRoom
	}
	f.setField(extent.Span, offset, section)
	return f.budget.Spend(len(code) + len(f.Sections[Abbrev]))
}

// turnIntoRanges gives a unit a copy of the abbreviations in which the root's
// DW_AT_high_pc, of size bytes, is DW_AT_ranges.
func (f *forgetter) turnIntoRanges(u *dwarfread.Unit, size int) {
	form := dw.FormSecOffset
	if u.Version < 4 {
		form = dw.FormData4
	}
	specs := []byte{byte(dwarf.AttrRanges), byte(form)}
	if size == 8 { // the rest of the field becomes an attribute that means nothing
		specs = append(binary.AppendUvarint(specs, uint64(dw.AttrHiUser)), byte(dw.FormData4))
	}
	old := f.Sections[Abbrev]
	c := cursor.At(old, uint64(u.RootEntry.At))
	for range 3 + 2*slices.IndexFunc(u.RootEntry.Attrs, func(s dwarfread.AttrSpec) bool { return s.Attr == dwarf.AttrHighpc }) {
		c.SkipLEB() // the code, the tag, the flag for children and the attributes before
	}
	table := cursor.Uint(f.Sections[Info][u.AbbrevField.Offset:][:u.OffsetSize])
	p, offset := f.tail(Abbrev)
	p.addBytes(slices.Concat(old[table:c.Pos()], specs, old[c.Pos()+2:])...)
	f.setField(u.AbbrevField, offset, Abbrev)
}
