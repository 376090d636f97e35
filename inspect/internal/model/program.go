// Package model holds a binary's debug information, decoded: its kernels, line
// rows, scopes and variables.
//
// Code is located by a PC. That is the address in the file, unless code
// sections overlap, as when every kernel is at address 0. Then they are moved
// apart first, so that a PC always means one byte of one section.
package model

import (
	"cmp"
	"debug/dwarf"
	"slices"
	"sync"

	"github.com/dwarfgen/dwarfgen/inspect/internal/fault"
	"github.com/dwarfgen/dwarfgen/inspect/internal/image"
	"github.com/dwarfgen/dwarfgen/inspect/internal/scan"
	"github.com/dwarfgen/dwarfgen/inspect/internal/where"
	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/expr"
	"github.com/dwarfgen/dwarfgen/target"
)

// Program is a loaded binary. It may be read from several goroutines.
type Program struct {
	Image *image.Image
	// Target is whose registers and operators the DWARF uses. That is not
	// always what the ELF machine says.
	Target   target.Target
	Sections scan.Sections
	// Data reads the relocated entries. It is nil without .debug_info. Its
	// Type, Ranges and LineReader methods are not safe on damaged input.
	Data *dwarf.Data

	Kernels   []*Kernel // by PC
	Units     []*Unit
	Functions []*Scope // those with code, in file order
	Scopes    []*Scope // functions and all within them, parents first
	Tables    []*Table
	Files     []*File // each path once

	// Faults lists damage that spoils one part and leaves the rest readable.
	Faults []error
	// HasDiscarded is set if functions that a linker discarded were left out.
	HasDiscarded bool

	kernelAt   Index[*Kernel]
	symbolAt   Index[*image.Symbol]
	scopeAt    Index[*Scope]
	sequenceAt Index[*Sequence]

	withoutRows    map[string]bool // symbols, filled on first use
	reader         *entryReader
	loadVariables  sync.Once
	variableFaults []error
}

// Unit is a compilation unit.
type Unit struct {
	*scan.Unit
	Root      *dwarf.Entry
	Producer  string
	Base      uint64  // what its lists count from
	Ranges    []Range // as written, nil if it gives none; Code is their union
	Code      Set
	Table     *Table // nil for none
	Lanes     int    // 0 if not said
	Variables []*Variable

	scopes       []*Scope // by entry: the innermost scope with code around it, or nil
	hasDiscarded bool
}

// Load decodes an image's debug information, but for its variables. An error
// means that the framing is damaged, and nothing after it can be trusted.
func Load(img *image.Image) (*Program, error) {
	p := &Program{Image: img, Target: img.Target, Sections: sectionsOf(img)}
	budget := fault.NewBudget(img.Size)
	units, err := scan.Units(&p.Sections, budget)
	if err != nil {
		return nil, err
	}
	p.reader = &entryReader{program: p, budget: budget, origins: map[dwarf.Offset]entry{}}
	if err := p.readUnits(units); err != nil {
		return nil, err
	}
	p.Target = p.dialect()
	if err := p.readTables(budget); err != nil {
		return nil, err
	}
	if err := p.readScopes(); err != nil {
		return nil, err
	}
	p.findKernels()
	p.Faults = append(p.Faults, p.reader.takeFaults()...)
	return p, nil
}

func sectionsOf(img *image.Image) scan.Sections {
	of := func(name string) []byte { return img.Debug(".debug_" + name).Bytes() }
	return scan.Sections{
		Info: of("info"), Abbrev: of("abbrev"), Line: of("line"),
		Str: of("str"), LineStr: of("line_str"), StrOffsets: of("str_offsets"), Addr: of("addr"),
		Ranges: of("ranges"), RngLists: of("rnglists"), Loc: of("loc"), LocLists: of("loclists"),
		Aranges: of("aranges"), Frame: of("frame"),
	}
}

func (p *Program) readUnits(units []*scan.Unit) error {
	if len(units) == 0 {
		return nil
	}
	err := fault.Guard(fault.UnitHeader, ".debug_info", 0, func() (err error) {
		if p.Data, err = newData(&p.Sections); err != nil {
			return err
		}
		return p.findBases(units)
	})
	if err != nil {
		return err
	}
	p.reader.reader = p.Data.Reader()
	for _, framing := range units {
		u := &Unit{Unit: framing}
		root, err := p.reader.read(u, u.Entries[0].Offset)
		if err != nil {
			return err
		}
		u.Root = root.Entry
		u.Producer, _ = root.Val(dwarf.AttrProducer).(string)
		u.Base, _ = root.Val(dwarf.AttrLowpc).(uint64)
		if u.Ranges, err = p.reader.ranges(root); err != nil {
			return err
		}
		u.Code = Union(u.Ranges)
		p.Units = append(p.Units, u)
	}
	return nil
}

// findBases has debug/dwarf note each unit's bases. It does so by decoding the
// root with all of them 0, which takes the header of .debug_str_offsets for
// string offsets and may fail. So it is shown harmless ones meanwhile.
func (p *Program) findBases(units []*scan.Unit) error {
	const name = ".debug_str_offsets"
	if err := p.Data.AddSection(name, make([]byte, len(p.Sections.StrOffsets))); err != nil {
		return err
	}
	reader := p.Data.Reader()
	for _, u := range units {
		reader.Seek(u.Entries[0].Offset)
	}
	return p.Data.AddSection(name, p.Sections.StrOffsets)
}

func newData(s *scan.Sections) (*dwarf.Data, error) {
	d, err := dwarf.New(s.Abbrev, nil, nil, s.Info, s.Line, nil, s.Ranges, s.Str)
	for name, data := range map[string][]byte{
		".debug_addr": s.Addr, ".debug_line_str": s.LineStr, ".debug_str_offsets": s.StrOffsets, ".debug_rnglists": s.RngLists,
	} {
		if err == nil {
			err = d.AddSection(name, data)
		}
	}
	return d, err
}

// dialect finds a vendor that has put its DWARF under another's ELF machine.
func (p *Program) dialect() target.Target {
	for _, t := range target.All() {
		spec := arch.Ref(t).Spec()
		if spec.Container.BorrowedMachine != p.Image.Machine {
			continue
		}
		for _, u := range p.Units {
			if slices.ContainsFunc(u.Entries, func(e scan.Entry) bool { return e.Has(spec.Dialect.Lanes) }) {
				return t
			}
		}
	}
	return p.Target
}

// Spec opens the program's target.
func (p *Program) Spec() *arch.Spec { return arch.Ref(p.Target).Spec() }

// Format returns how to decode the expressions of a unit.
func (p *Program) Format(u *Unit) expr.Format {
	return expr.Format{AddressSize: u.AddressSize, OffsetSize: u.OffsetSize, Vendor: p.Spec().Evaluation.Operators}
}

// Context returns what a unit's expressions mean something in. The unit may be nil.
func (p *Program) Context(u *Unit, lanes int) *where.Context {
	c := &where.Context{Spec: p.Spec(), Lanes: lanes, Address: func(uint64) (uint64, bool) { return 0, false }}
	c.Format.Vendor = c.Spec.Evaluation.Operators
	if u != nil {
		c.Format = p.Format(u)
		c.Address = func(index uint64) (uint64, bool) {
			address, _, ok := u.Address(index)
			return address, ok
		}
	}
	return c
}

// FindEntry returns the unit and the index in it of the entry that starts at
// an offset in .debug_info. The unit is nil if none does.
func (p *Program) FindEntry(offset dwarf.Offset) (*Unit, int) {
	n, _ := slices.BinarySearchFunc(p.Units, offset, func(u *Unit, offset dwarf.Offset) int {
		return cmp.Compare(dwarf.Offset(u.End-1), offset)
	})
	if n == len(p.Units) {
		return nil, 0
	}
	i, found := slices.BinarySearchFunc(p.Units[n].Entries, offset, func(e scan.Entry, offset dwarf.Offset) int {
		return cmp.Compare(e.Offset, offset)
	})
	if !found {
		return nil, 0
	}
	return p.Units[n], i
}

// Entry decodes the entry that starts at an offset in .debug_info.
func (p *Program) Entry(offset dwarf.Offset) (*dwarf.Entry, error) {
	u, _ := p.FindEntry(offset)
	if u == nil {
		return nil, fault.At(fault.Reference, ".debug_info", uint64(offset), "no entry starts here")
	}
	e, err := (&entryReader{reader: p.Data.Reader()}).read(u, offset)
	return e.Entry, err
}

// Children returns where an entry's children start, in order.
func (p *Program) Children(offset dwarf.Offset) []scan.Entry {
	u, index := p.FindEntry(offset)
	if u == nil {
		return nil
	}
	return slices.Collect(u.Children(index))
}
