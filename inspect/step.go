package inspect

import "github.com/dwarfgen/dwarfgen/internal/ranges"

// Site is what a debugger that steps needs to know of an instruction.
type Site struct {
	// Function is the address in the file where the function around the
	// instruction is entered. Calls that were inlined do not count.
	Function uint64
	// Statement is set where a step may end: a row with is_stmt and a line starts
	// here, and the function's prologue_end, if it has one, is not further on.
	Statement bool
}

// SiteAt describes the instruction that starts at a place.
func (f *File) SiteAt(at Place) Site {
	if !at.valid {
		return Site{}
	}
	p := f.program
	code := ranges.Range{Low: at.pc - at.Offset, High: at.pc + 1}
	if s := p.ScopeAt(at.pc); s != nil {
		code = s.Function.Code.Bounds()
		if entry, ok := s.Function.EntryPC(); ok {
			code.Low = entry
		}
	} else if s := p.SymbolAt(at.pc); s != nil {
		code = ranges.Range{Low: s.PC, High: s.End()}
	}
	site := Site{Function: f.place(code.Low).Address}
	for sequence, i := range p.RowsIn(ranges.Range{Low: at.pc, High: at.pc + 1}) {
		row := sequence.Rows[i]
		site.Statement = row.Line != 0 && (site.Statement || row.IsStmt)
	}
	if !site.Statement || at.pc < code.Low {
		return site
	}
	for sequence, i := range p.RowsIn(code) {
		if row := sequence.Rows[i]; row.PrologueEnd {
			site.Statement = row.PC <= at.pc
			break
		}
	}
	return site
}

// SameCode reports whether two frames run the same function and, if it is
// inlined, the same copy of it.
func (c Call) SameCode(other Call) bool {
	if c.Binary != other.Binary || c.source.Name != other.source.Name {
		return false
	}
	if own, others := c.source.Scope, other.source.Scope; own != nil && others != nil {
		return own.Frame == others.Frame
	}
	return c.Place.Kernel == other.Place.Kernel
}
