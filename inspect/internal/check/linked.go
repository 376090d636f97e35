package check

import (
	"cmp"
	"debug/elf"
	"slices"

	"github.com/dwarfgen/dwarfgen/inspect/internal/image"
	"github.com/dwarfgen/dwarfgen/inspect/internal/model"
	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/ranges"
)

// Linkers leave debug information for code that they discarded, and several
// descriptions of code that they merged. Debuggers expect both. This file tells
// them from code whose address was lost, and from two things at one address.

// symbols finds a file's function symbols, those with no size too.
type symbols struct {
	at     map[uint64][]*image.Symbol
	global map[string]*image.Symbol
}

func indexSymbols(img *image.Image) symbols {
	index := symbols{map[uint64][]*image.Symbol{}, map[string]*image.Symbol{}}
	for i := range img.Symbols {
		s := &img.Symbols[i]
		if s.Home == nil || elf.ST_TYPE(s.Info) != elf.STT_FUNC {
			continue
		}
		index.at[s.PC] = append(index.at[s.PC], s)
		if elf.ST_BIND(s.Info) == elf.STB_GLOBAL {
			index.global[s.Name] = s
		}
	}
	return index
}

// isFolded reports whether several functions may be the same code at pc. If
// the file's symbols were stripped, nothing says that they are not.
func (c *checker) isFolded(pc uint64) bool {
	stripped := c.img.SymbolTable == nil || c.img.SymbolTable.Type == elf.SHT_DYNSYM
	return len(c.symbols.at[pc]) > 1 || stripped && c.img.Linked()
}

// areCopies reports whether two functions with the same range describe one
// piece of code: an inline function that two units have, or two that were folded.
func (c *checker) areCopies(a, b ranges.Piece[*model.Scope]) bool {
	f, g := a.Value, b.Value
	if a.Range != b.Range || f == g || f.Kind != model.Function {
		return false
	}
	return f.Unit != g.Unit && f.Name == g.Name && f.LinkageName == g.LinkageName || c.isFolded(a.Low)
}

// isEmptyInTruth reports whether a function's symbol agrees that it has no
// code, as when its body cannot be reached.
func (c *checker) isEmptyInTruth(f *model.Scope) bool {
	return len(f.Ranges) > 0 && slices.ContainsFunc(c.symbols.at[f.Ranges[0].Low], func(s *image.Symbol) bool { return s.Size == 0 })
}

// checkDiscarded reports what looks discarded, although its code is there.
func (c *checker) checkDiscarded() {
	for _, u := range c.program.Units {
		for _, f := range u.Discarded {
			r, s := f.Ranges[0], c.symbols.global[cmp.Or(f.LinkageName, f.Name)]
			if s != nil && s.Size == r.High-r.Low && c.program.ScopeAt(s.PC) == nil {
				c.report(c.lostAddress(outsideCode), inInfo(f.Entry), "%s is at %#x, but its code is at %s", scopeSubject(f), r.Low, c.pc(s.PC))
			}
		}
	}
	anyKept := slices.ContainsFunc(c.program.Tables, func(t *model.Table) bool { return len(t.Sequences) > 0 })
	bare := c.kernelsWithoutRows()
	for _, t := range c.program.Tables {
		for _, s := range t.Discarded {
			place := inSection{".debug_line", t.Offset}
			if name, ok := bare[s.High-s.Low]; ok {
				c.report(c.lostAddress(rowOutsideCode), place, "a sequence at %#x has the size of %s, which has no rows", s.Low, subject{"kernel", name})
			} else if !anyKept {
				c.report(c.lostAddress(rowOutsideCode), place, "a sequence is at %#x, and none is where the file has code", s.Low)
			}
		}
	}
}

// lostAddress returns the rule that a wrong address breaks.
func (c *checker) lostAddress(ifPlaced *Rule) *Rule {
	if c.unplaced {
		return unrelocated
	}
	return ifPlaced
}

// kernelsWithoutRows returns their names by size. It leaves out other
// functions, since those of libraries often have no rows.
func (c *checker) kernelsWithoutRows() map[uint64]string {
	names, kernelName := map[uint64]string{}, c.program.Spec().Container.KernelName
	for _, s := range c.img.Functions {
		if kernelName == nil || kernelName(arch.Symbol{Name: s.Name, Section: s.Home.Name, Type: elf.ST_TYPE(s.Info), Other: s.Other}) == "" {
			continue
		}
		if rows, _ := c.program.RowAt(s.PC); rows == nil {
			names[s.Size] = s.Name
		}
	}
	return names
}

// discardedEntries reports, for each entry of a unit, whether it is or lies in a discarded function.
func discardedEntries(u *model.Unit) []bool {
	discarded, functions := make([]bool, len(u.Entries)), u.Discarded
	for i, e := range u.Entries {
		if len(functions) > 0 && functions[0].Entry == e.Offset {
			discarded[i], functions = true, functions[1:]
		} else if e.Parent >= 0 {
			discarded[i] = discarded[e.Parent]
		}
	}
	return discarded
}
