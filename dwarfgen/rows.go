package dwarfgen

import (
	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
	"github.com/dwarfgen/dwarfgen/linetable"
)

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
	// A row in the scope of the last needs none of the checks that that one passed.
	if m := s.m; m != nil && s.h == m.rowScope && pos.stamp() == s.h.stamp && len(flags) == 0 {
		if step, fits := m.recorded.Rows.StepTo(offset, pos.position()); fits && m.recorded.Rows.Continue(step, offset, pos.position()) {
			return
		}
	}
	s.addRow(offset, pos, flags)
}

func (s Scope) addRow(offset Offset, pos Pos, flags []Flag) {
	if !s.hasCode() {
		return
	}
	m, at := s.m, s.site().At(offset)
	rowFlags := m.rowFlags(at, flags)
	if m.checkPos(at, pos) && m.recorded.Rows.IsFull() {
		m.failf(at, ErrLimit, "the module has more rows than the limit of %d", record.MaxRows)
	}
	if !m.usable() {
		return
	}
	if pos.Line() == 0 {
		// Code with no source is no place to stop, unless a flag says so.
		rowFlags.Role |= linetable.KeepIsStmt | linetable.KeepPrologueEnd
	}
	m.recorded.Rows.Add(m.kernelOf(s.id()), s.id(), offset, pos.position(), rowFlags)
	m.rowScope = s.h
}

func (m *Module) rowFlags(at site, flags []Flag) record.RowFlags {
	var all Flag
	for _, flag := range flags {
		if flag>>32 != 0 && all>>32 != 0 {
			m.failf(at, ErrConflict, "the row has two discriminators")
		}
		all |= flag
	}
	has := func(flag Flag) bool { return all&flag != 0 }
	if has(Statement) && has(NotStatement) || has(PrologueEnd) && has(NotPrologueEnd) {
		m.failf(at, ErrConflict, "the row has a flag and its opposite")
	}
	row := record.RowFlags{Discriminator: uint32(all >> 32), IsStmt: has(Statement), PrologueEnd: has(PrologueEnd), EpilogueBegin: has(EpilogueBegin)}
	if has(Statement | NotStatement) {
		row.Role |= linetable.KeepIsStmt
	}
	if has(PrologueEnd | NotPrologueEnd) {
		row.Role |= linetable.KeepPrologueEnd
	}
	return row
}
