package dwarfedit

import (
	"debug/dwarf"
	"iter"

	"github.com/dwarfgen/dwarfgen/internal/defect"
	"github.com/dwarfgen/dwarfgen/internal/dwarfread"
	"github.com/dwarfgen/dwarfgen/internal/limit"
	"github.com/dwarfgen/dwarfgen/internal/ranges"
)

// forReading returns the sections as the decoder takes them, and its budget for them.
func (s Sections) forReading() (*dwarfread.Sections, *limit.Budget) {
	var size int64
	for _, data := range s {
		size += int64(len(data))
	}
	return &dwarfread.Sections{
		Info: s[Info], Types: s[Types], Abbrev: s[Abbrev], Line: s[Line], Addr: s[Addr],
		Str: s[Str], LineStr: s[LineStr], StrOffsets: s[StrOffsets],
		Ranges: s[Ranges], RngLists: s[Rnglists], Loc: s[Loc], LocLists: s[Loclists],
	}, defect.NewBudget(size)
}

// units returns the units of .debug_info or of .debug_types. Only their roots have been read.
func (s Sections) units(section string) ([]*dwarfread.Unit, error) {
	sections, budget := s.forReading()
	if section == Types {
		return dwarfread.TypeUnits(*sections, budget)
	}
	return dwarfread.Units(sections, budget)
}

// find returns an attribute of an entry, or nil.
func find(u *dwarfread.Unit, e dwarfread.Entry, name dwarf.Attr) *dwarfread.Field {
	if !e.Has(name) {
		return nil
	}
	for f := range u.Fields(e) {
		if f.Attr == name {
			return &f
		}
	}
	return nil
}

// baseOf returns the address that a unit's lists count from.
func baseOf(u *dwarfread.Unit) (address uint64) {
	if low := find(u, u.RootEntry, dwarf.AttrLowpc); low != nil {
		address, _, _ = u.AddressOf(u.RootEntry, low)
	}
	return address
}

// lineTableOf returns the offset of a unit's line table, if it has one.
func lineTableOf(u *dwarfread.Unit) (offset int, found bool) {
	f := find(u, u.RootEntry, dwarf.AttrStmtList)
	if f == nil {
		return 0, false
	}
	return int(f.Number), true
}

// A lineTable is a line table and its contents.
type lineTable struct {
	*dwarfread.LineTable
	dwarfread.Lines
	isMapped bool // some of its directories or files are no longer those in its header
}

// lineTables decodes a section that holds line tables.
func (s Sections) lineTables(section string) ([]*lineTable, error) {
	sections, budget := s.forReading()
	sections.Line = s[section]
	found, err := dwarfread.LineTables(sections, budget)
	var tables []*lineTable
	var lines dwarfread.Lines
	for _, t := range found {
		lines = dwarfread.Lines{Rows: lines.Rows} // the room that is left for rows is used again
		if err := t.Read(&lines); err != nil {
			return nil, err
		}
		tables = append(tables, &lineTable{LineTable: t, Lines: lines})
	}
	return tables, err
}

// code yields the code of each of the table's sequences.
func (t *lineTable) code() iter.Seq[ranges.Range] {
	return func(yield func(ranges.Range) bool) {
		for _, q := range t.Sequences {
			if !yield(ranges.Range{Low: q.Low, High: q.High}) {
				return
			}
		}
	}
}
