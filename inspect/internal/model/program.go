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

	whole    part
	onDemand bool
	partAt   ranges.Index[*part] // on demand, one for each unit that says where its code is
	rest     part                // on demand, the units and tables that do not

	loadVariables  sync.Once
	variableFaults []error

	// mu is held while anything is read, and guards what follows.
	mu        sync.Mutex
	reader    *reader
	finder    *debugfile.Finder // nil if other files are not looked for
	units     []*Unit           // of every file, by offset
	demangled map[frameName]string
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
	n, _ := slices.BinarySearchFunc(p.units, offset, func(u *Unit, offset dwarf.Offset) int {
		return cmp.Compare(dwarf.Offset(u.End-1), offset)
	})
	if n == len(p.units) || p.units[n].needEntries() != nil {
		return nil, 0
	}
	i, found := slices.BinarySearchFunc(p.units[n].Entries, offset, func(e dwarfread.Entry, offset dwarf.Offset) int {
		return cmp.Compare(e.Offset, offset)
	})
	if !found {
		return nil, 0
	}
	return p.units[n], i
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
