package dwarfedit

import (
	"debug/dwarf"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/dw"
)

// Adopt returns, by section, the edits that give a unit to each line table that
// has none, as from nvcc -lineinfo. Once a file has any unit, debuggers reach
// its line tables only through units.
func (s Sections) Adopt(addressSize int) (map[string][]Edit, error) {
	hasUnit := map[uint64]bool{}
	err := s.eachUnit(Info, func(u *unit) error {
		root, err := u.root()
		if table := root.find(dwarf.AttrStmtList); table != nil {
			hasUnit[table.number] = true
		}
		return err
	})
	if err != nil || len(hasUnit) == 0 {
		return nil, err
	}
	p := newPlan(s)
	err = s.eachLineTable(func(t *lineTable) error {
		if !hasUnit[uint64(t.start)] && len(t.sequences) > 0 {
			p.addUnit(t, dw.Format{Version: 4, AddressSize: addressSize, OffsetSize: 4})
		}
		return nil
	})
	return p.finish(), err
}

func (p *plan) addUnit(t *lineTable, format dw.Format) {
	const code, noChildren = 1, 0
	abbreviations, abbrevOffset := p.tail(Abbrev)
	abbreviations.addBytes(slices.Concat(
		[]byte{code, byte(dwarf.TagCompileUnit), noChildren},
		[]byte{byte(dwarf.AttrProducer), byte(dw.FormString)}, // compute-sanitizer needs one
		[]byte{byte(dwarf.AttrStmtList), byte(dw.FormSecOffset)},
		[]byte{byte(dwarf.AttrRanges), byte(dw.FormSecOffset)},
		[]byte{0, 0, 0},
	)...)
	section, list := p.addList(format, t.ranges())

	info, _ := p.tail(Info)
	end := info.beginRecord()
	info.addNumber(uint64(format.Version), 2)
	info.addField(abbrevOffset, format.OffsetSize, Abbrev)
	info.addBytes(byte(format.AddressSize), code)
	info.addBytes([]byte("dwarfgen\x00")...)
	info.addField(uint64(t.start), format.OffsetSize, Line)
	info.addField(list, format.OffsetSize, section)
	end()
}
