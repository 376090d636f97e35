package dwarfedit

import "debug/dwarf"

// Sequences returns the code that each sequence of the line tables covers.
func (s Sections) Sequences() (ranges []Range, err error) {
	err = s.eachLineTable(func(t *lineTable) error {
		ranges = append(ranges, t.ranges()...)
		return nil
	})
	return ranges, err
}

func (t *lineTable) ranges() (ranges []Range) {
	for _, q := range t.sequences {
		ranges = append(ranges, q.Range)
	}
	return ranges
}

// HasUnitWithoutRanges reports whether a unit has lines but does not say which
// code it describes, as nvcc's do not. Most tools then find it only through .debug_aranges.
func (s Sections) HasUnitWithoutRanges() (found bool, err error) {
	err = s.eachUnit(Info, func(u *unit) error {
		root, err := u.root()
		found = found || root.find(dwarf.AttrStmtList) != nil && root.extent() == nil
		return err
	})
	return found, err
}

// extent returns the attribute that says how much code an entry has, or nil.
func (e *entry) extent() *attribute {
	if a := e.find(dwarf.AttrRanges); a != nil {
		return a
	}
	return e.find(dwarf.AttrHighpc)
}

// NewAranges returns a .debug_aranges that gives each compilation unit the code
// of its line table. It leaves out sequences that start outside code, which a
// linker has discarded.
func (s Sections) NewAranges(code Code) (Piece, error) {
	byTable := map[uint64][]Range{}
	err := s.eachLineTable(func(t *lineTable) error {
		byTable[uint64(t.start)] = t.ranges()
		return nil
	})
	if err != nil {
		return Piece{}, err
	}
	var p Piece
	err = s.eachUnit(Info, func(u *unit) error {
		root, err := u.root()
		table := root.find(dwarf.AttrStmtList)
		if table == nil || root.tag == dwarf.TagTypeUnit || root.tag == dwarf.TagPartialUnit {
			return err
		}
		const version, headerPadding = 2, 4
		end := p.beginRecord()
		p.addNumber(version, 2)
		p.addField(uint64(u.start), 4, Info)
		p.addBytes(byte(u.AddressSize), 0)
		p.addNumber(0, headerPadding)
		for _, r := range byTable[table.number] {
			if r.Low < r.High && code.Holds(r.Low) {
				p.addField(r.Low, u.AddressSize, "")
				p.addNumber(r.High-r.Low, u.AddressSize)
			}
		}
		delete(byTable, table.number)
		p.addBytes(make([]byte, 2*u.AddressSize)...)
		end()
		return nil
	})
	return p, err
}
