package model

import (
	"cmp"
	"debug/dwarf"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/dwarfread"
	"github.com/dwarfgen/dwarfgen/internal/ranges"
	"github.com/dwarfgen/dwarfgen/target"
)

// Unit is a compilation unit.
type Unit struct {
	*dwarfread.Unit
	Root      *dwarf.Entry
	Producer  string
	Base      uint64         // what its lists count from
	Ranges    []ranges.Range // as written but for discarded code, nil if it gives none; Code is their union
	Code      ranges.Set
	Table     *Table // nil for none
	Lanes     int    // 0 if not said
	Variables []*Variable
	Discarded []*Scope // functions that a linker discarded, without what lies in them

	directory  string // where it was compiled
	scanning   step   // of its Entries
	opening    step   // of its split unit
	outlining  step
	outline    []dwarfread.Entry // those of its Entries that lookups need, or all
	scopes     []*Scope
	someScopes []*Scope // that lookups have made on demand, by index in outline
	split      *Unit    // which stands in for a skeleton; nil for none
}

// addUnits reads the root entries of one file's units, and finds its line tables.
func (p *Program) addUnits(s *dwarfread.Sections) (units []*Unit, tables []*Table, err error) {
	framings, err := dwarfread.Units(s, p.reader.budget)
	if err != nil {
		return nil, nil, err
	}
	for _, framing := range framings {
		u, err := p.addUnit(framing)
		if err != nil {
			return nil, nil, err
		}
		units = append(units, u)
	}
	tables, err = p.findTables(s, units)
	return units, tables, err
}

func (p *Program) addUnit(framing *dwarfread.Unit) (u *Unit, err error) {
	u = &Unit{Unit: framing}
	if u.Root, err = u.Decode(u.RootEntry); err != nil {
		return nil, err
	}
	p.units = append(p.units, u)
	r := p.reader
	for _, f := range u.Root.Field {
		text, _ := f.Val.(string)
		r.spend(len(text))
	}
	u.Producer, _ = u.Root.Val(dwarf.AttrProducer).(string)
	u.directory, _ = u.Root.Val(dwarf.AttrCompDir).(string)
	u.Base, _ = u.Root.Val(dwarf.AttrLowpc).(uint64)
	u.Ranges = slices.DeleteFunc(r.appendRanges(nil, r.decode(0, u, u.RootEntry)), p.MayBeDiscarded)
	u.Code = ranges.Union(u.Ranges)
	return u, r.takeError()
}

// nextOrigin returns an offset past the entries of every file so far.
func (p *Program) nextOrigin() int {
	if len(p.units) == 0 {
		return 0
	}
	return p.units[len(p.units)-1].End
}

// needEntries fills Entries for good.
func (u *Unit) needEntries() error {
	if u.Entries == nil && !u.scanning.done {
		u.scanning = step{true, u.ReadEntries()}
	}
	return u.scanning.err
}

// openUnit returns the unit that has u's entries, which for a skeleton is its split unit. Its outline is read.
func (p *Program) openUnit(u *Unit) (*Unit, error) {
	if err := p.once(&u.opening, func() error { return p.findSplit(u) }); err != nil {
		return nil, err
	}
	u = cmp.Or(u.split, u)
	lanes, _ := u.Root.Val(p.Spec().Dialect.Lanes).(int64)
	u.Lanes = cmp.Or(int(int32(lanes)), arch.Ref(p.Target).Processor().Lanes)
	return u, p.needOutline(u)
}

func (p *Program) needOutline(u *Unit) error {
	return p.once(&u.outlining, func() (err error) {
		if !p.onDemand || u.Entries != nil {
			err = u.needEntries()
			u.outline = u.Entries
			return err
		}
		// All Entries take twice the room of .debug_info, and lookups need few of them.
		p.reader.entries, err = u.Outline(p.reader.entries)
		u.outline = slices.Clone(p.reader.entries)
		return err
	})
}

// findSplit sets u.split if u is a skeleton whose split unit can be found.
func (p *Program) findSplit(u *Unit) error {
	if p.finder == nil || u.SplitName() == "" {
		return nil
	}
	framing := p.finder.SplitUnit(u.Unit, u.directory, p.nextOrigin(), p.reader.budget)
	if framing == nil {
		return nil
	}
	split, err := p.addUnit(framing)
	if err != nil {
		return err
	}
	split.Base, split.Ranges, split.Code, split.Table = u.Base, slices.Clone(u.Ranges), u.Code, u.Table
	u.split = split
	return nil
}

// dialect finds a vendor that has put its DWARF under another's ELF machine. It
// looks at the units whose entries have been read.
func (p *Program) dialect() target.Target {
	for _, t := range target.All() {
		spec := arch.Ref(t).Spec()
		if spec.Container.BorrowedMachine != p.Image.Machine {
			continue
		}
		for _, u := range p.Units {
			if slices.ContainsFunc(u.Entries, func(e dwarfread.Entry) bool { return e.Has(spec.Dialect.Lanes) }) {
				return t
			}
		}
	}
	return p.Target
}
