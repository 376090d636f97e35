package dwarfgen

import (
	"cmp"
	"debug/dwarf"
	"math"
	"slices"
)

// unit is the compilation unit being written.
type unit struct {
	number      uint32   // from 1
	first, last kernelID // inclusive; none if last is below first
	// base is what range and location lists count from. If relative, it is at or
	// below every kernel and moves with them; if not, each list names its kernel.
	base     address
	relative bool
	// Where the unit's part of each version 5 list section starts; 0 if it has none.
	rangeStart, locationStart int
}

// writeUnits gives each kernel a unit of its own where each has a section: they
// all lie at address 0 until loaded, which readers accept only across units.
func (e *encoder) writeUnits() {
	kernels := e.m.kernels.last
	if !e.spec.Container.SectionPerKernel || kernels == 0 {
		e.writeUnit(1, kernels)
		return
	}
	for k := kernelID(1); k <= kernels && e.err == nil; k++ {
		e.writeUnit(k, k)
	}
}

func (e *encoder) writeUnit(first, last kernelID) {
	e.unit = unit{number: e.unit.number + 1, first: first, last: last}
	e.chooseBase()
	mainFile := e.beginLines()

	info := &e.sections[infoSection]
	start := info.beginLength()
	info.data = append(info.data, byte(e.version), 0)
	if e.version >= 5 {
		const compileUnit = 1 // DW_UT_compile
		info.data = append(info.data, compileUnit, byte(e.addressSize))
		info.offset(abbrevSection, 0)
	} else {
		info.offset(abbrevSection, 0)
		info.data = append(info.data, byte(e.addressSize))
	}
	e.writeUnitEntry(mainFile)
	if e.unit.number == 1 {
		e.writeDecls()
		e.writeAbstracts()
		e.writeGlobals()
	}
	for k := first; k <= last && e.err == nil; k++ {
		e.writeKernel(k)
	}
	e.entries.endChildren()
	info.endLength(start)

	if e.unit.rangeStart != 0 {
		e.sections[rangeSection].endLength(e.unit.rangeStart)
	}
	if e.unit.locationStart != 0 {
		e.sections[locationSection].endLength(e.unit.locationStart)
	}
	e.endLines()
	e.writeAddressRanges(start - 4)
}

func (e *encoder) unitPlacements() []placement { return e.placements[e.unit.first : e.unit.last+1] }

func (e *encoder) chooseBase() {
	placements := e.unitPlacements()
	if len(placements) == 0 {
		return
	}
	base := placements[0].start
	for _, p := range placements {
		if p.start.symbol != base.symbol {
			return
		}
		base.offset = min(base.offset, p.start.offset)
	}
	e.unit.base, e.unit.relative = base, true
}

func (e *encoder) writeUnitEntry(mainFile string) {
	w, c := &e.entries, &e.m.config
	w.begin(dwarf.TagCompileUnit)
	e.text(dwarf.AttrProducer, cmp.Or(c.producer, "dwarfgen"))
	w.number16(dwarf.AttrLanguage, uint16(c.language))
	e.text(dwarf.AttrName, mainFile)
	w.sectionOffset(dwarf.AttrStmtList, lineSection, len(e.sections[lineSection].data))
	e.text(dwarf.AttrCompDir, c.directory)

	placements := e.unitPlacements()
	if len(placements) == 1 {
		e.lowAddress(placements[0].start)
		w.length(placements[0].size)
		if e.dialect.LanesOnUnit && placements[0].lanes != 0 {
			w.number16(e.dialect.Lanes, uint16(placements[0].lanes))
		}
	} else if len(placements) > 1 {
		e.lowAddress(e.unit.base)
		list := e.beginRangeList()
		for _, p := range placements {
			list.enter(p.start)
			list.add(span{0, p.size})
		}
		list.end()
	}
	e.writeExtraAttributes(site{}, e.m.unitExtra)
	w.end(true)
}

func (e *encoder) writeAddressRanges(unitOffset int) {
	placements := e.unitPlacements()
	if len(placements) == 0 {
		return
	}
	s := &e.sections[arangeSection]
	start := s.beginLength()
	s.data = append(s.data, 2, 0) // the version
	s.offset(infoSection, unitOffset)
	s.data = append(s.data, byte(e.addressSize), 0, 0, 0, 0, 0) // padded to a pair's size
	for _, p := range placements {
		s.address(p.start, e.addressSize)
		s.data = appendSized(s.data, uint64(p.size), e.addressSize)
	}
	s.data = appendSized(appendSized(s.data, 0, e.addressSize), 0, e.addressSize)
	s.endLength(start)
}

// checkPlacements refuses kernels that overlap or wrap around the address space.
func (e *encoder) checkPlacements() {
	highest := uint64(math.MaxUint64) >> (64 - 8*e.addressSize)
	sorted := true
	for id := kernelID(1); id <= e.m.kernels.last; id++ {
		p, before := e.placements[id], e.placements[id-1]
		if p.start.offset >= highest-uint64(p.size) {
			e.failf(e.m.kernelSite(id), ErrRange, "%#x bytes at %#x pass the highest address", p.size, p.start.offset)
		}
		sorted = sorted && comparePlacements(before, p) <= 0 && !overlap(before, p)
	}
	if sorted {
		return
	}
	order := make([]kernelID, e.m.kernels.last)
	for i := range order {
		order[i] = kernelID(i + 1)
	}
	slices.SortStableFunc(order, func(a, b kernelID) int { return comparePlacements(e.placements[a], e.placements[b]) })
	for i := 1; i < len(order); i++ {
		if overlap(e.placements[order[i-1]], e.placements[order[i]]) {
			e.failf(e.m.kernelSite(order[i]), ErrConflict, "its code overlaps that of kernel %q", e.m.kernels.at(order[i-1]).name)
		}
	}
}

func comparePlacements(a, b placement) int {
	return cmp.Or(cmp.Compare(a.start.symbol, b.start.symbol), cmp.Compare(a.start.offset, b.start.offset))
}

// overlap takes placements in rising order.
func overlap(a, b placement) bool {
	return a.start.symbol == b.start.symbol && a.start.offset+uint64(a.size) > b.start.offset
}

func (m *Module) kernelSite(id kernelID) site {
	return site{scope: m.functions.at(m.kernels.at(id).functions.first).scope}
}
