package dwarfread

import (
	"debug/dwarf"

	"github.com/dwarfgen/dwarfgen/internal/cursor"
	"github.com/dwarfgen/dwarfgen/internal/defect"
	"github.com/dwarfgen/dwarfgen/internal/dw"
	"github.com/dwarfgen/dwarfgen/internal/limit"
)

// SplitName returns the name of the file that holds a skeleton unit's entries,
// and "" for any other unit.
func (u *Unit) SplitName() string {
	for f := range u.Fields(u.RootEntry) {
		if f.Attr == dwarf.AttrDwoName || f.Attr == dw.AttrGNUDwoName {
			name, _ := u.Text(u.RootEntry, &f)
			return string(name)
		}
	}
	return ""
}

// SplitUnit returns the unit that completes a skeleton, or nil if s has no unit of its id.
func (u *Unit) SplitUnit(s Sections, budget *limit.Budget) (*Unit, error) {
	// What needs relocating stays in the binary.
	s.Addr, s.Ranges = u.sections.Addr, u.sections.Ranges
	units, err := Units(&s, budget)
	for _, split := range units {
		if split.SplitID != u.SplitID {
			continue
		}
		split.split = true
		split.addrBase = u.addrBase
		split.splitRangesBase = u.splitRangesBase
		// Its part of each section is all of it, which in DWARF 5 starts with a header.
		split.strOffsetsBase = 0
		if split.Version >= 5 {
			lengthSize := uint64(2*split.OffsetSize - 4)
			split.strOffsetsBase = lengthSize + 4
			split.rngListsBase = lengthSize + 8
			split.locListsBase = lengthSize + 8
		}
		return split, nil
	}
	return nil, err
}

// Package is a DWARF package file, which holds the split units of a whole program.
type Package struct {
	sections       Sections
	version        uint16
	rows           map[uint64]uint64 // by unit id, from 0
	columns        []uint32          // DW_SECT codes
	offsets, sizes []byte            // of 4 bytes for each row and column
}

// ReadPackage reads the contents of a package's .debug_cu_index.
func ReadPackage(s Sections, index []byte) (*Package, error) {
	c := cursor.New(index)
	p := &Package{sections: s, version: uint16(c.U32()), rows: map[uint64]uint64{}}
	columns, units, slots := c.Uint(4), c.Uint(4), c.Uint(4)
	ids, rows, kinds := c.Sub(8*slots), c.Sub(4*slots), c.Sub(4*columns)
	p.offsets, p.sizes = c.Bytes(4*columns*units), c.Bytes(4*columns*units)
	if c.Failed() || p.version != 2 && p.version != 5 || columns > sectionRngLists {
		return nil, defect.At(defect.UnitHeader, ".debug_cu_index", 0, "the index has a bad version or bad counts")
	}
	for range columns {
		p.columns = append(p.columns, kinds.U32())
	}
	for range slots {
		if id, row := ids.U64(), rows.Uint(4); row != 0 {
			p.rows[id] = row - 1
		}
	}
	return p, nil
}

// DW_SECT codes. Version 2 of the index has .debug_loc at 5, and macros at 8.
const (
	sectionInfo       = 1
	sectionAbbrev     = 3
	sectionLocLists   = 5
	sectionStrOffsets = 6
	sectionRngLists   = 8
)

// Part returns the parts of the package's sections that belong to the unit with
// an id. ok is false if the index has no such unit, or puts it outside them.
func (p *Package) Part(id uint64) (s Sections, ok bool) {
	s = p.sections
	parts := map[uint32]*[]byte{sectionInfo: &s.Info, sectionAbbrev: &s.Abbrev, sectionStrOffsets: &s.StrOffsets, sectionLocLists: &s.Loc}
	if p.version == 5 {
		parts[sectionLocLists], parts[sectionRngLists] = &s.LocLists, &s.RngLists
	}
	row, ok := p.rows[id]
	for column, kind := range p.columns {
		cell := row*uint64(len(p.columns)) + uint64(column)
		offset, inIndex := slot(p.offsets, 0, cell, 4)
		size, _ := slot(p.sizes, 0, cell, 4)
		if section := parts[kind]; section != nil {
			c := cursor.At(*section, offset)
			*section = c.Bytes(size)
			ok = ok && inIndex && !c.Failed()
		}
	}
	return s, ok
}
