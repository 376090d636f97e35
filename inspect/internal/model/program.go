// Package model holds a binary's debug information, decoded: its kernels, line
// rows, scopes and variables.
//
// Code is located by a PC. That is the address in the file, unless code
// sections overlap, as when every kernel is at address 0. Then they are moved
// apart first, so that a PC always means one byte of one section.
package model

import (
	"debug/dwarf"
	"slices"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/dwarfgen/dwarfgen/inspect/internal/debugfile"
	"github.com/dwarfgen/dwarfgen/inspect/internal/image"
	"github.com/dwarfgen/dwarfgen/inspect/internal/where"
	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/defect"
	"github.com/dwarfgen/dwarfgen/internal/dwarfread"
	"github.com/dwarfgen/dwarfgen/internal/expr"
	"github.com/dwarfgen/dwarfgen/internal/limit"
	"github.com/dwarfgen/dwarfgen/internal/ranges"
	"github.com/dwarfgen/dwarfgen/target"
)

// Program is a loaded binary. It may be read from several goroutines.
//
// The methods of one from [Open] read units as they need them. Its Units,
// Functions, Scopes, Tables and Files may be used only after LoadAll or LoadVariables.
type Program struct {
	Image *image.Image
	// Target is whose registers and operators the DWARF uses. That is not
	// always what the ELF machine says.
	Target   target.Target
	Sections dwarfread.Sections

	Kernels   []*Kernel // by PC
	Units     []*Unit   // the binary's, then the split units that complete them
	Functions []*Scope  // those with code, in the order of Units
	Scopes    []*Scope  // functions and all within them, parents first
	Tables    []*Table
	Files     []*File // each path once

	// Faults lists damage that spoils one part and leaves the rest readable.
	Faults []error

	kernelAt ranges.Index[*Kernel]
	symbolAt ranges.Index[*image.Symbol]

	loadAll    sync.Once
	loadErr    error
	loaded     atomic.Bool // LoadAll has filled in the two indexes
	scopeAt    ranges.Index[*Scope]
	sequenceAt ranges.Index[*Sequence]
	onDemand   bool

	loadVariables  sync.Once
	variableFaults []error

	// mu is held while anything is read, and guards what follows.
	mu        sync.Mutex
	reader    *reader
	finder    *debugfile.Finder // nil if other files are not looked for
	units     []*Unit           // of every file, by offset
	demangled map[frameName]string
	partAt    ranges.Index[*part] // on demand, one for each unit that says where its code is
	rest      part                // on demand, the units and tables that do not
	lastPC    uint64
	lastSpot  spot
}

// Path returns the path of the file that the program came from, or "".
func (p *Program) Path() string {
	if p.finder == nil {
		return ""
	}
	return p.finder.Path
}

// Spec opens the program's target.
func (p *Program) Spec() *arch.Spec { return arch.Ref(p.Target).Spec() }

// Format returns how to decode the expressions of a unit.
func (p *Program) Format(u *Unit) expr.Format {
	format := expr.Format{AddressSize: u.AddressSize, OffsetSize: u.OffsetSize, Vendor: p.Spec().Evaluation.Operators}
	if u.Version == 2 { // it refers to entries as to code
		format.OffsetSize = u.AddressSize
	}
	return format
}

// Expression splits an expression of a unit into operators, and takes that work from a budget.
func (p *Program) Expression(code []byte, u *Unit, budget *limit.Budget) (expr.Expression, error) {
	if err := budget.Spend(len(code)); err != nil {
		return nil, err
	}
	return expr.Decode(code, p.Format(u))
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
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.findEntry(offset)
}

func (p *Program) findEntry(offset dwarf.Offset) (*Unit, int) {
	u := p.unitAt(offset)
	if u == nil || u.needEntries() != nil {
		return nil, 0
	}
	if i, found := searchEntries(u.Entries, offset); found {
		return u, i
	}
	return nil, 0
}

// findDeclaration is findEntry for what is likely to be a function. It reads all of
// the unit's entries only if it must, and returns the list that the index is in.
func (p *Program) findDeclaration(offset dwarf.Offset) (*Unit, []dwarfread.Entry, int) {
	if u := p.unitAt(offset); u != nil && p.needOutline(u) == nil {
		if i, found := searchEntries(u.outline, offset); found {
			return u, u.outline, i
		}
	}
	u, i := p.findEntry(offset)
	if u == nil {
		return nil, nil, 0
	}
	return u, u.Entries, i
}

// unitAt returns the first unit that ends after an offset, or nil.
func (p *Program) unitAt(offset dwarf.Offset) *Unit {
	n := sort.Search(len(p.units), func(i int) bool { return dwarf.Offset(p.units[i].End) > offset })
	if n == len(p.units) {
		return nil
	}
	return p.units[n]
}

func searchEntries(entries []dwarfread.Entry, offset dwarf.Offset) (index int, found bool) {
	index = sort.Search(len(entries), func(i int) bool { return entries[i].Offset >= offset })
	return index, index < len(entries) && entries[index].Offset == offset
}

// Entry decodes the entry that starts at an offset in .debug_info.
func (p *Program) Entry(offset dwarf.Offset) (*dwarf.Entry, error) {
	u, index := p.FindEntry(offset)
	if u == nil {
		return nil, defect.At(defect.Reference, ".debug_info", uint64(offset), "no entry starts here")
	}
	return u.Decode(u.Entries[index])
}

// Children returns where an entry's children start, in order.
func (p *Program) Children(offset dwarf.Offset) []dwarfread.Entry {
	u, index := p.FindEntry(offset)
	if u == nil {
		return nil
	}
	return slices.Collect(u.Children(index))
}
