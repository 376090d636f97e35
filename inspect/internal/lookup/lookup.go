// Package lookup finds the code that an address, a name or a source line stands for.
package lookup

import (
	"errors"
	"fmt"
	"sync"

	"github.com/dwarfgen/dwarfgen/inspect/internal/image"
	"github.com/dwarfgen/dwarfgen/inspect/internal/model"
	"github.com/dwarfgen/dwarfgen/internal/ranges"
)

// The errors of package inspect that have these names.
var (
	ErrNotFound  = errors.New("not found")
	ErrAmbiguous = errors.New("ambiguous")
)

// Index finds places in a program. Each of its tables is built on first use.
type Index struct {
	Program  *model.Program
	sections func() sectionIndex
	symbols  func() functionIndex
	// These need every unit to have been read.
	sources   func() sourceIndex
	described func() functionIndex
	spelled   func() functionIndex
	respelled func() functionIndex
}

// New returns the index of a program.
func New(p *model.Program) *Index {
	return &Index{
		Program:   p,
		sections:  sync.OnceValue(func() sectionIndex { return indexSections(p.Image.Code) }),
		symbols:   sync.OnceValue(func() functionIndex { return indexSymbols(p) }),
		sources:   sync.OnceValue(func() sourceIndex { return indexSources(p) }),
		described: sync.OnceValue(func() functionIndex { return indexDescribed(p) }),
		spelled:   sync.OnceValue(func() functionIndex { return indexSpelled(p) }),
		respelled: sync.OnceValue(func() functionIndex { return indexRespelled(p) }),
	}
}

// Place is one byte of a program's code.
type Place struct {
	Kernel  string // "" outside every kernel
	Offset  uint64 // from the kernel's start
	Address uint64 // in the file
	PC      uint64 // in the program, where no two sections overlap
	HasPC   bool   // false for an address that is in none of the sections that were moved apart
}

// String spells the place as "kernel+0x10", or as an address outside every kernel.
func (p Place) String() string {
	if p.Kernel == "" {
		return fmt.Sprintf("%#x", p.Address)
	}
	return fmt.Sprintf("%s+%#x", p.Kernel, p.Offset)
}

// Place returns the place at a PC.
func (x *Index) Place(pc uint64) Place {
	place := Place{Address: pc, PC: pc, HasPC: true}
	if k := x.Program.KernelAt(pc); k != nil {
		place.Kernel, place.Offset, place.Address = k.Name, pc-k.Low, k.Address(pc)
	} else if s := x.Program.Image.CodeAt(pc); s != nil {
		place.Address = pc - s.Base + s.Addr
	}
	return place
}

// readPlace is Place for a PC whose unit may not have been read.
func (x *Index) readPlace(pc uint64) (Place, error) {
	if err := x.Program.Damage(pc); err != nil {
		return Place{}, err
	}
	return x.Place(pc), nil
}

// At returns the place at an address in the file.
func (x *Index) At(address uint64) (Place, error) {
	if !x.Program.Image.Moved {
		return x.readPlace(address)
	}
	sections := x.sections()
	if s := sections.shared.At(address); s != nil {
		return Place{}, fmt.Errorf("address %#x is %w: %s and %s share addresses; name a kernel and an offset",
			address, ErrAmbiguous, s[0].Name, s[1].Name)
	}
	if s := sections.all.At(address); s != nil {
		return x.readPlace(address - s.Addr + s.Base)
	}
	return Place{Address: address}, nil
}

// In returns the place at an offset in the function with a name.
func (x *Index) In(name string, offset uint64) (Place, error) {
	r, err := x.named(name)
	if err != nil {
		return Place{}, err
	}
	if offset >= r.High-r.Low {
		return Place{}, fmt.Errorf("offset %#x %w: %s has %#x bytes", offset, ErrNotFound, name, r.High-r.Low)
	}
	return x.readPlace(r.Low + offset)
}

// sectionIndex has the code sections by their address in the file.
type sectionIndex struct {
	all    ranges.Index[*image.Section]
	shared ranges.Index[*[2]*image.Section] // addresses of sections that overlap another
}

// indexSections takes the code sections in order of their address in the file.
func indexSections(code []*image.Section) sectionIndex {
	var all []ranges.Piece[*image.Section]
	var shared []ranges.Piece[*[2]*image.Section]
	var farthest *image.Section
	for _, s := range code {
		r := ranges.Range{Low: s.Addr, High: s.Addr + s.Size}
		all = append(all, ranges.Piece[*image.Section]{Range: r, Value: s})
		if farthest != nil && s.Addr < farthest.Addr+farthest.Size {
			// All of both is refused: a caller who passes addresses has not told them apart.
			both := ranges.Range{Low: farthest.Addr, High: max(r.High, farthest.Addr+farthest.Size)}
			shared = append(shared, ranges.Piece[*[2]*image.Section]{Range: both, Value: &[2]*image.Section{farthest, s}})
		}
		if farthest == nil || r.High > farthest.Addr+farthest.Size {
			farthest = s
		}
	}
	return sectionIndex{ranges.NewIndex(all), ranges.NewIndex(shared)}
}
