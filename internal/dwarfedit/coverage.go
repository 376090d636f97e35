package dwarfedit

import (
	"debug/dwarf"
	"math"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/dw"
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
		end := p.beginRecord(4)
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

// WholeFunctions widens some code to all the ranges of each function whose entry
// lies in it. A compiler may put a function's cold part elsewhere, under another symbol.
func (s Sections) WholeFunctions(code ranges.Set) (ranges.Set, error) {
	units, err := s.units(Info)
	_, budget := s.forReading()
	all := slices.Clone(code)
	for _, u := range units {
		outline, err := u.Outline(nil)
		if err != nil {
			return nil, err
		}
		for _, e := range outline {
			list := find(u, e, dwarf.AttrRanges)
			if list == nil || e.Tag != dwarf.TagSubprogram {
				continue
			}
			offset, _ := u.ListOffset(dwarfread.RangeList, list)
			parts, err := u.AppendList(nil, dwarfread.RangeList, offset, baseOf(u), budget)
			if err != nil {
				return nil, err
			}
			for _, part := range parts {
				if code.Contains(parts[0].Low) {
					all = append(all, ranges.Range{Low: part.Low, High: part.High})
				}
			}
		}
	}
	return ranges.Union(all), err
}

// Adopt returns what to append to each section to give a unit to each line table
// that has none, as from nvcc -lineinfo. Once a file has any unit, debuggers reach
// its line tables only through units.
func (s Sections) Adopt(addressSize int) (map[string]*Piece, error) {
	units, tables, err := s.unitsAndTables()
	hasUnit := map[int]bool{}
	for _, u := range units {
		if table, found := lineTableOf(u); found {
			hasUnit[table] = true
		}
	}
	tables = slices.DeleteFunc(tables, func(t *lineTable) bool { return hasUnit[t.Offset] || len(t.Sequences) == 0 })
	if len(tables) == 0 {
		return nil, err
	}
	const version, code, noChildren = 4, 1, 0
	abbreviations := &Piece{Data: slices.Concat(
		[]byte{code, byte(dwarf.TagCompileUnit), noChildren},
		[]byte{byte(dwarf.AttrProducer), byte(dw.FormString)}, // compute-sanitizer needs one
		[]byte{byte(dwarf.AttrStmtList), byte(dw.FormSecOffset)},
		[]byte{byte(dwarf.AttrRanges), byte(dw.FormSecOffset)},
		[]byte{0, 0, 0},
	)}
	info, lists := new(Piece), new(Piece)
	for _, t := range tables {
		end := info.beginRecord(4)
		info.addNumber(version, 2)
		info.addField(uint64(len(s[Abbrev])), 4, Abbrev)
		info.addBytes(byte(addressSize), code)
		info.addString([]byte("dwarfgen"))
		info.addField(uint64(t.Offset), 4, Line)
		info.addField(uint64(len(s[Ranges])+len(lists.Data)), 4, Ranges)
		end()
		for r := range t.code() {
			lists.addNumber(math.MaxUint64, addressSize) // a base address follows
			lists.addField(r.Low, addressSize, "")
			lists.addNumber(0, addressSize)
			lists.addNumber(max(r.High-r.Low, 1), addressSize)
		}
		lists.addBytes(make([]byte, 2*addressSize)...)
	}
	return map[string]*Piece{Abbrev: abbreviations, Info: info, Ranges: lists}, nil
}
