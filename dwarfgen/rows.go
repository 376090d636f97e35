package dwarfgen

import "github.com/dwarfgen/dwarfgen/linetable"

// Flag overrides or adds to what is derived for one row. Flags combine with |.
type Flag uint64

// The flags.
const (
	// Statement makes the row a place to stop, whatever the policy says.
	Statement Flag = 1 << iota
	// NotStatement keeps a debugger from stopping at the row.
	NotStatement
	// PrologueEnd puts the breakpoint for the function or inlined call here,
	// in place of the one derived.
	PrologueEnd
	// NotPrologueEnd says that the row is still setup code.
	NotPrologueEnd
	// EpilogueBegin marks the last place to stop before the function returns.
	EpilogueBegin
)

// Discriminator tells apart, for a profiler, blocks of code on one line.
func Discriminator(n uint32) Flag { return Flag(n) << 32 }

// At records that the code from offset up to the next row came from pos, in
// scope s. Every row is written, so there is no need to repeat a position that
// has not changed. A zero pos or line 0 is code with no source, which is no
// statement. If no row is at offset 0, one with the kernel's declaration is added.
func (s Scope) At(offset Offset, pos Pos, flags ...Flag) {
	if s.m == nil {
		return
	}
	// A row in the scope and file of the last needs none of the checks that it passed.
	log := &s.m.log
	if s.h.word() != log.open || pos.file != log.file || len(flags) != 0 || log.size%logChunk == 0 || !log.fits(offset, pos.place) {
		s.atSlowly(offset, pos, flags)
		return
	}
	size := log.size
	log.tail[size%logChunk] = log.pack(offset, pos.place)
	log.size, log.offset, log.line = size+1, offset, uint32(pos.place)
}

func (s Scope) atSlowly(offset Offset, pos Pos, flags []Flag) {
	if log := &s.m.log; s.h.word() == log.open && pos.stamp() == s.h.stamp && len(flags) == 0 && pos.Line() != 0 && log.size < maxRows-2 {
		log.addInScope(offset, pos, 0)
		return
	}
	if !s.hasCode() {
		return
	}
	m, at := s.m, s.site().at(offset)
	flag := m.joinFlags(at, flags)
	if !m.checkPos(at, pos) {
		return
	}
	if pos.Line() == 0 {
		flag |= NotStatement&^(flag<<1) | NotPrologueEnd&^(flag<<1) // unless the opposite is asked for
	}
	log := &m.log
	if log.size >= maxRows-2 {
		m.failf(at, ErrLimit, "the module has more rows than the limit of %d", maxRows)
		return
	}
	log.add(s.h, m.kernels.at(m.functionOf(s.id()).kernel), offset, pos, flag)
}

func (m *Module) joinFlags(at site, flags []Flag) Flag {
	var flag Flag
	for _, one := range flags {
		if one>>32 != 0 && flag>>32 != 0 {
			m.failf(at, ErrConflict, "the row has two discriminators")
		}
		flag |= one
	}
	if flag&(flag>>1)&(Statement|PrologueEnd) != 0 {
		m.failf(at, ErrConflict, "the row has a flag and its opposite")
	}
	return flag
}

// row returns a row of the current unit's table.
func (e *encoder) row(offset Offset, pos position, scope scopeID, flag Flag) linetable.Row {
	r := linetable.Row{
		Address: linetable.Offset(offset), File: e.fileNumber(pos.file), Line: pos.line, Column: pos.column,
		Discriminator: uint32(flag >> 32), Scope: linetable.ScopeID(scope),
		IsStmt: flag&Statement != 0, PrologueEnd: flag&PrologueEnd != 0, EpilogueBegin: flag&EpilogueBegin != 0,
	}
	if flag&(Statement|NotStatement) != 0 {
		r.Role |= linetable.KeepIsStmt
	}
	if flag&(PrologueEnd|NotPrologueEnd) != 0 {
		r.Role |= linetable.KeepPrologueEnd
	}
	return r
}
