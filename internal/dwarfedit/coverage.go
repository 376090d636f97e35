package dwarfedit

import (
	"debug/dwarf"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/dwarfread"
	"github.com/dwarfgen/dwarfgen/internal/ranges"
)

// Sequences returns the code that the line tables cover.
func (s Sections) Sequences() (ranges.Set, error) {
	tables, err := s.lineTables(Line)
	var code []ranges.Range
	for _, t := range tables {
		code = slices.AppendSeq(code, t.code())
	}
	return ranges.Union(code), err
}

// HasUnitWithoutRanges reports whether a unit has lines but does not say which
// code it describes, as nvcc's do not. Most tools then find it only through .debug_aranges.
func (s Sections) HasUnitWithoutRanges() (bool, error) {
	units, err := s.units(Info)
	return slices.ContainsFunc(units, func(u *dwarfread.Unit) bool {
		root := u.RootEntry
		return root.Has(dwarf.AttrStmtList) && !root.Has(dwarf.AttrRanges) && !root.Has(dwarf.AttrHighpc)
	}), err
}

// unitsAndTables returns the units of .debug_info, and the line tables.
func (s Sections) unitsAndTables() ([]*dwarfread.Unit, []*lineTable, error) {
	units, err := s.units(Info)
	if err != nil {
		return nil, nil, err
	}
	tables, err := s.lineTables(Line)
	return units, tables, err
}

// NewAranges returns a .debug_aranges that gives each compilation unit the code
// of its line table. It leaves out sequences that start outside code, which a
// linker has discarded.
func (s Sections) NewAranges(code ranges.Set) (Piece, error) {
	units, tables, err := s.unitsAndTables()
	byOffset := map[int][]ranges.Range{}
	for _, t := range tables {
		byOffset[t.Offset] = slices.Collect(t.code())
	}
	var p Piece
	for _, u := range units {
		table, hasTable := lineTableOf(u)
		if !hasTable || u.RootEntry.Tag == dwarf.TagTypeUnit || u.RootEntry.Tag == dwarf.TagPartialUnit {
			continue
		}
		const version, headerPadding = 2, 4
		end := p.beginRecord()
		p.addNumber(version, 2)
		p.addField(uint64(u.Offset), 4, Info)
		p.addBytes(byte(u.AddressSize), 0)
		p.addNumber(0, headerPadding)
		for _, r := range byOffset[table] {
			if !r.Empty() && code.Contains(r.Low) {
				p.addField(r.Low, u.AddressSize, "")
				p.addNumber(r.High-r.Low, u.AddressSize)
			}
		}
		delete(byOffset, table)
		p.addBytes(make([]byte, 2*u.AddressSize)...)
		end()
	}
	return p, err
}
