package encode

import (
	"debug/dwarf"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/resolve"
	"github.com/dwarfgen/dwarfgen/internal/dw"
)

// BeginUnit starts a compilation unit, and returns the file numbers that its
// kernels must be resolved with. The first unit gets all that the kernels share.
func (e *Encoder) BeginUnit(u *resolve.Unit) *resolve.Files {
	e.unit = u
	e.entries.inFirstUnit = u.FirstKernel == 1
	e.rangeLists = e.newListWriter(rangeSection, dw.RLEBaseAddress, dw.RLEStartEnd)
	e.locationLists = e.newListWriter(locationSection, dw.LLEBaseAddress, dw.LLEStartEnd)
	e.beginLines()
	e.writeUnitHeader()
	e.writeUnitEntry()
	if e.entries.inFirstUnit {
		e.writeDecls()
		e.writeAbstracts(e.module.Abstracts[0].Children)
		e.writeVariables(e.module.Globals)
	}
	return &e.lines.files
}

// EndUnit finishes the unit that BeginUnit started.
func (e *Encoder) EndUnit() {
	e.entries.endChildren()
	e.entries.info.endLength(e.unitStart)
	e.rangeLists.endUnit()
	e.locationLists.endUnit()
	e.endLines()
	e.writeAddressRanges()
}

func (e *Encoder) writeUnitHeader() {
	info := e.entries.info
	e.unitStart = info.beginLength()
	info.uint16(uint16(e.out.version))
	if e.out.version >= 5 {
		info.bytes(dw.UTCompile, byte(info.addressSize))
		info.offset(abbrevSection, 0)
		return
	}
	info.offset(abbrevSection, 0)
	info.uint8(byte(info.addressSize))
}

func (e *Encoder) writeUnitEntry() {
	w, m := &e.entries, e.m
	w.begin(dwarf.TagCompileUnit)
	w.name(dwarf.AttrProducer, e.module.Producer)
	w.number16(dwarf.AttrLanguage, m.Language)
	w.name(dwarf.AttrName, e.file(e.unit.MainFile).Name)
	w.sectionOffset(dwarf.AttrStmtList, lineSection)
	w.name(dwarf.AttrCompDir, m.Directory)

	switch placements := e.unit.Placements; {
	case len(placements) == 0:
	case m.Spec.Virtual: // it takes no range list
		w.lowPC(e.unit.Base)
	case len(placements) == 1 && e.unit.HasBase:
		w.contiguous(placements[0].Start, placements[0].End())
		if m.Spec.Dialect.LanesOnUnit {
			e.writeLanes(placements[0].Lanes)
		}
	default:
		w.lowPC(e.unit.Base)
		list := &e.rangeLists
		list.begin(w, dwarf.AttrRanges)
		for _, p := range placements {
			list.enter(p.Start)
			list.add(p.Start, resolve.Range{To: p.Size})
		}
		list.end()
	}
	e.writeExtraAttributes(record.Site{}, m.UnitExtra)
	w.end(true)
}

// writeAddressRanges writes the unit's part of .debug_aranges.
func (e *Encoder) writeAddressRanges() {
	if len(e.unit.Placements) == 0 || e.m.Spec.Virtual {
		return
	}
	const version = 2
	s := &e.out.all[arangeSection]
	start := s.beginLength()
	s.uint16(version)
	s.offset(infoSection, e.unitStart-offsetSize)
	s.bytes(byte(s.addressSize), 0) // no segment selector
	s.uint32(0)                     // pads the header to a multiple of a pair's size
	for _, p := range e.unit.Placements {
		s.address(p.Start)
		s.distance(p.Start, p.End())
	}
	s.word(0)
	s.word(0)
	s.endLength(start)
}
