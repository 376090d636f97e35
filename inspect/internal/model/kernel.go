package model

import (
	"cmp"
	"slices"
	"sort"
	"strings"

	"github.com/dwarfgen/dwarfgen/inspect/internal/image"
)

// Kernel is a named stretch of code that offsets count from: a kernel, or a
// function that lies beside the kernels.
type Kernel struct {
	Name    string
	Section *image.Section
	Range   // without its section's padding
}

// Address returns the address in the file of a PC in the kernel.
func (k *Kernel) Address(pc uint64) uint64 { return pc - k.Section.Base + k.Section.Addr }

// KernelAt returns the kernel that holds pc, or nil.
func (p *Program) KernelAt(pc uint64) *Kernel { return p.kernelAt.At(pc) }

// Code returns the bytes from pc to the end of its section, or nil if the file has none.
func (p *Program) Code(pc uint64) []byte {
	if s := p.Image.CodeAt(pc); s != nil && pc-s.Base < uint64(len(s.Data)) {
		return s.Data[pc-s.Base:]
	}
	return nil
}

// Origin returns the name and the start of the last kernel that starts at or
// before pc, for messages about places that may lie past its end.
func (p *Program) Origin(pc uint64) (name string, start uint64) {
	n := sort.Search(len(p.Kernels), func(i int) bool { return p.Kernels[i].Low > pc }) - 1
	if n < 0 {
		return "", 0
	}
	return p.Kernels[n].Name, p.Kernels[n].Low
}

// findKernels names the code of each section: by the section where the target
// gives each kernel one, else by symbols, else by the DWARF's functions.
func (p *Program) findKernels() {
	var symbols []Piece[*image.Symbol]
	bySymbol, byFunction := map[*image.Section][]*Kernel{}, map[*image.Section][]*Kernel{}
	for i := range p.Image.Functions {
		s := &p.Image.Functions[i]
		r := Range{s.PC, s.PC + s.Size}
		symbols = append(symbols, Piece[*image.Symbol]{r, s})
		bySymbol[s.Section] = append(bySymbol[s.Section], &Kernel{s.Name, s.Section, r})
	}
	for _, f := range p.Functions {
		if name := cmp.Or(f.LinkageName, f.Name); len(f.Code) > 0 && name != "" {
			r := f.Code.Bounds()
			section := p.Image.CodeAt(r.Low)
			byFunction[section] = append(byFunction[section], &Kernel{name, section, r})
		}
	}
	for _, s := range p.Image.Code {
		p.Kernels = append(p.Kernels, p.kernelsOf(s, bySymbol[s], byFunction[s])...)
	}
	p.indexKernels(symbols)
}

func (p *Program) kernelsOf(s *image.Section, symbols, functions []*Kernel) []*Kernel {
	whole := &Kernel{s.Name, s, Range{s.Base, s.Base + s.Size}}
	perKernel := p.Spec().Container.SectionPerKernel
	switch name, named := strings.CutPrefix(s.Name, ".text."); {
	case perKernel && named:
		whole.Name = name
		if slices.ContainsFunc(symbols, func(k *Kernel) bool { return k.Name == name }) {
			// What follows the symbols is padding.
			whole.High = slices.MaxFunc(symbols, func(a, b *Kernel) int { return cmp.Compare(a.High, b.High) }).High
		}
	case len(symbols) > 0:
		return symbols
	case len(functions) > 0 && perKernel: // the kernel, then its subroutines
		whole.Name = slices.MinFunc(functions, func(a, b *Kernel) int { return cmp.Compare(a.Low, b.Low) }).Name
	case len(functions) > 0:
		return functions
	}
	return []*Kernel{whole}
}

// indexKernels settles overlaps. A symbol inside another names its code, and
// the outer one remains the kernel. Of aliases the first wins.
func (p *Program) indexKernels(symbols []Piece[*image.Symbol]) {
	slices.Reverse(symbols)
	slices.SortStableFunc(symbols, func(a, b Piece[*image.Symbol]) int { return outerFirst(a.Range, b.Range) })
	p.symbolAt = NewIndex(symbols)

	slices.SortStableFunc(p.Kernels, func(a, b *Kernel) int { return outerFirst(a.Range, b.Range) })
	kept := p.Kernels[:0]
	for _, k := range p.Kernels {
		k.High = min(k.High, k.Section.Base+k.Section.Size)
		if !k.Empty() && (len(kept) == 0 || k.Low >= kept[len(kept)-1].High) {
			kept, p.kernelAt = append(kept, k), append(p.kernelAt, Piece[*Kernel]{k.Range, k})
		}
	}
	p.Kernels = kept
}

func outerFirst(a, b Range) int {
	return cmp.Or(cmp.Compare(a.Low, b.Low), cmp.Compare(b.High, a.High))
}
