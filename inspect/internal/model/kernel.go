package model

import (
	"cmp"
	"slices"
	"sort"
	"strings"

	"github.com/dwarfgen/dwarfgen/inspect/internal/image"
	"github.com/dwarfgen/dwarfgen/internal/ranges"
)

// Kernel is a named stretch of code that offsets count from: a kernel, or a
// function that lies beside the kernels.
type Kernel struct {
	Name         string
	Section      *image.Section
	ranges.Range // without its section's padding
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
	symbols := p.indexSymbols()
	for _, s := range p.Image.Code {
		start := sort.Search(len(symbols), func(i int) bool { return symbols[i].Low >= s.Base })
		end := sort.Search(len(symbols), func(i int) bool { return symbols[i].Low >= s.Base+s.Size })
		kernels := p.kernelsOf(s, symbols[start:end])
		p.Kernels = slices.Grow(p.Kernels, len(kernels))
		for i := range kernels {
			k := &kernels[i]
			// Of kernels that overlap, the outer one remains.
			k.High = min(k.High, s.Base+s.Size)
			if !k.Empty() && (len(p.Kernels) == 0 || k.Low >= p.Kernels[len(p.Kernels)-1].High) {
				p.Kernels = append(p.Kernels, k)
			}
		}
	}
	p.kernelAt = make(ranges.Index[*Kernel], len(p.Kernels))
	for i, k := range p.Kernels {
		p.kernelAt[i] = ranges.Piece[*Kernel]{Range: k.Range, Value: k}
	}
}

// indexSymbols fills symbolAt, where a symbol inside another names its code. It
// returns the function symbols, outer ones first. Of aliases it keeps the first.
func (p *Program) indexSymbols() []ranges.Piece[*image.Symbol] {
	all := p.Image.Functions
	symbols := make([]ranges.Piece[*image.Symbol], len(all))
	for n, i := range ranges.Order(nil, len(all), func(i int) uint64 { return all[i].PC }) {
		symbols[n] = ranges.Piece[*image.Symbol]{Range: ranges.Range{Low: all[i].PC, High: all[i].End()}, Value: &all[i]}
	}
	for start, end := 0, 0; start < len(symbols); start = end {
		for end < len(symbols) && symbols[end].Low == symbols[start].Low {
			end++
		}
		slices.SortStableFunc(symbols[start:end], func(a, b ranges.Piece[*image.Symbol]) int { return outerFirst(a.Range, b.Range) })
	}
	symbols = slices.CompactFunc(symbols, func(a, b ranges.Piece[*image.Symbol]) bool { return a.Range == b.Range })
	p.symbolAt = ranges.NewIndex(symbols)
	return symbols
}

// kernelsOf returns a section's kernels, outer ones first.
func (p *Program) kernelsOf(s *image.Section, symbols []ranges.Piece[*image.Symbol]) []Kernel {
	whole := Kernel{s.Name, s, ranges.Range{Low: s.Base, High: s.Base + s.Size}}
	perKernel := p.Spec().Container.SectionPerKernel
	if name, named := strings.CutPrefix(s.Name, ".text."); perKernel && named {
		whole.Name = name
		if slices.ContainsFunc(symbols, func(k ranges.Piece[*image.Symbol]) bool { return k.Value.Name == name }) {
			// What follows the symbols is padding.
			whole.High = slices.MaxFunc(symbols, func(a, b ranges.Piece[*image.Symbol]) int { return cmp.Compare(a.High, b.High) }).High
		}
		return []Kernel{whole}
	}
	kernels := make([]Kernel, len(symbols))
	for i, symbol := range symbols {
		kernels[i] = Kernel{symbol.Value.Name, s, symbol.Range}
	}
	if len(kernels) > 0 {
		return kernels
	}
	kernels = p.describedIn(s)
	switch {
	case len(kernels) == 0:
	case perKernel: // the kernel, then its subroutines
		whole.Name = kernels[0].Name
	default:
		return kernels
	}
	return []Kernel{whole}
}

// describedIn returns the DWARF's functions that start in a section, outer ones first.
func (p *Program) describedIn(s *image.Section) (kernels []Kernel) {
	section := ranges.Range{Low: s.Base, High: s.Base + s.Size}
	seen := map[*Scope]bool{}
	for _, pc := range p.describedFrom(section) {
		scope := p.ScopeAt(pc)
		if scope == nil {
			continue
		}
		f := scope.Function
		r, name := f.Code.Bounds(), cmp.Or(f.LinkageName, f.Name)
		if !seen[f] && name != "" && section.Contains(r.Low) {
			kernels = append(kernels, Kernel{name, s, r})
		}
		seen[f] = true
	}
	slices.SortStableFunc(kernels, func(a, b Kernel) int { return outerFirst(a.Range, b.Range) })
	return kernels
}

func outerFirst(a, b ranges.Range) int {
	if a.Low != b.Low {
		return cmp.Compare(a.Low, b.Low)
	}
	return cmp.Compare(b.High, a.High)
}
