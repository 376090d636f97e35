package model

import (
	"cmp"
	"debug/elf"
	"slices"
)

// A linker that discards a function, as unused or as a repeated COMDAT, leaves
// its debug information behind at address 0. From there it may reach into real code.

// MayBeDiscarded reports whether r starts where discarded code is left.
func (p *Program) MayBeDiscarded(r Range) bool {
	img := p.Image
	linked := img.Type == elf.ET_EXEC || img.Type == elf.ET_DYN
	return r.Low == 0 && linked && len(img.Code) > 0 && img.CodeAt(0) == nil
}

// isDiscarded tells a function that a linker discarded from one whose address
// is wrong: its rows are at 0 too, and no code of its name goes without rows.
func (p *Program) isDiscarded(f *Scope) bool {
	if len(f.Ranges) == 0 || !p.MayBeDiscarded(f.Ranges[0]) || f.Unit.Table == nil || !f.Unit.Table.startsAtZero {
		return false
	}
	if p.onDemand {
		return true // lookups can use neither
	}
	if p.withoutRows == nil {
		p.withoutRows = map[string]bool{}
		for _, s := range p.Image.Functions {
			if rest := p.whole.sequenceAt.From(s.PC); len(rest) == 0 || rest[0].Low >= s.PC+s.Size {
				p.withoutRows[s.Name] = true
			}
		}
	}
	return len(p.whole.sequenceAt) > 0 && !p.withoutRows[cmp.Or(f.LinkageName, f.Name)]
}

// dropDiscarded removes the ranges and the rows of a unit's discarded functions.
func (p *Program) dropDiscarded(u *Unit) {
	if !u.hasDiscarded {
		return
	}
	p.HasDiscarded = true
	u.Ranges = slices.DeleteFunc(u.Ranges, p.MayBeDiscarded)
	u.Code = Union(u.Ranges)
	if !u.Table.dropped {
		u.Table.dropped = true
		u.Table.Sequences = slices.DeleteFunc(u.Table.Sequences, func(s *Sequence) bool { return p.MayBeDiscarded(s.Range) })
	}
}
