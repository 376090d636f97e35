package dwarfedit

import (
	"debug/dwarf"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/dw"
	"github.com/dwarfgen/dwarfgen/internal/dwarfread"
)

// Adopt returns, by section, the edits that give a unit to each line table that
// has none, as from nvcc -lineinfo. Once a file has any unit, debuggers reach
// its line tables only through units.
func (s Sections) Adopt(addressSize int) (map[string][]Edit, error) {
	units, tables, err := s.unitsAndTables()
	hasUnit := map[int]bool{}
	for _, u := range units {
		if table, found := lineTableOf(u); found {
			hasUnit[table] = true
		}
	}
	p := newPlan(s)
	for _, t := range tables {
		if len(hasUnit) > 0 && !hasUnit[t.Offset] && len(t.Sequences) > 0 {
			p.addUnit(t, dwarfread.Format{Version: 4, AddressSize: addressSize, OffsetSize: 4})
		}
	}
	return p.finish(), err
}

func (p *plan) addUnit(t *lineTable, format dwarfread.Format) {
	const code, noChildren = 1, 0
	abbreviations, abbrevOffset := p.tail(Abbrev)
	abbreviations.addBytes(slices.Concat(
		[]byte{code, byte(dwarf.TagCompileUnit), noChildren},
		[]byte{byte(dwarf.AttrProducer), byte(dw.FormString)}, // compute-sanitizer needs one
		[]byte{byte(dwarf.AttrStmtList), byte(dw.FormSecOffset)},
		[]byte{byte(dwarf.AttrRanges), byte(dw.FormSecOffset)},
		[]byte{0, 0, 0},
	)...)
	section, list := p.addList(format, slices.Collect(t.code()))

	info, _ := p.tail(Info)
	end := info.beginRecord()
	info.addNumber(uint64(format.Version), 2)
	info.addField(abbrevOffset, format.OffsetSize, Abbrev)
	info.addBytes(byte(format.AddressSize), code)
	info.addBytes([]byte("dwarfgen\x00")...)
	info.addField(uint64(t.Offset), format.OffsetSize, Line)
	info.addField(list, format.OffsetSize, section)
	end()
}
