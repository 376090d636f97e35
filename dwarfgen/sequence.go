package dwarfgen

import (
	"cmp"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/linetable"
)

// kernelState is what is known of the kernel being written.
type kernelState struct {
	record *kernelRecord
	placement
	target    arch.Kernel
	rows      []linetable.Row
	points    *sourcePoints // nil until needed, which is rare
	virtual   map[functionID]*virtualCode
	sequences []address   // where each of the unit's sequences starts
	frames    []codeFrame // of every routine written so far, in any kernel
}

// resolveRows turns what was recorded for a kernel into its line sequence and
// the ranges of its scopes.
func (e *encoder) resolveRows() {
	m, k := e.m, &e.kernel
	rows, sorted := e.unpackRows(k.record)
	if !sorted {
		slices.SortStableFunc(rows, byAddress)
	}
	if n := len(rows); n > 0 && Offset(rows[n-1].Address) >= k.size {
		at := site{scope: scopeID(rows[n-1].Scope)}.at(Offset(rows[n-1].Address))
		e.failf(at, ErrRange, "the row is past the code, which ends at %#x", k.size)
		return
	}
	e.findEntryRows(rows)
	recorded := len(rows)
	rows = e.addKernelEntry(e.addVirtualRows(rows))
	k.rows, k.points = rows, nil
	if err := e.marker.Mark(rows); err != nil {
		e.failf(site{}, lineKind(err), "%w", err)
	}
	if e.err != nil {
		return
	}
	if segments := k.record.segments; segments.first == segments.last && recorded == len(rows) {
		e.coverage.derive(m, rows[:min(1, recorded)], k.size) // all are in one scope
	} else {
		e.coverage.derive(m, rows, k.size)
	}
	own := m.functions.at(k.record.functions.first)
	if len(rows) == 0 {
		if !m.isContainer(own) {
			e.coverage.add(own.scope, span{0, k.size})
		}
		return
	}
	e.addSequence(rows)
}

func byAddress(a, b linetable.Row) int { return cmp.Compare(a.Address, b.Address) }

// isContainer reports whether a kernel's function, if it has no rows, is
// nothing but the holder of its subroutines.
func (m *Module) isContainer(f *functionRecord) bool {
	scope := m.scopes.at(f.scope)
	return f.next != 0 && scope.pos.file == 0 && scope.variables.first == 0
}

// findEntryRows recognises a routine's first row as its entry if it is on the
// line of the declaration. Rows that only repeat it are setup code too.
func (e *encoder) findEntryRows(rows []linetable.Row) {
	m := e.m
	routines := 0
	for id := e.kernel.record.functions.first; id != 0; id = m.functions.at(id).next {
		routines++
	}
	var current linetable.ScopeID
	for i := 0; i < len(rows) && routines > 0; i++ {
		first := &rows[i]
		if first.Scope == current {
			continue
		}
		current = first.Scope
		f := m.functionOf(scopeID(current))
		if f.seenIn == e.round {
			continue
		}
		f.seenIn = e.round
		routines--
		declared := m.scopes.at(f.scope).pos
		inOwnBody := m.lineScopes[current].Instance == linetable.ScopeID(f.scope)
		if !inOwnBody || first.Line != declared.line || first.Line == 0 || first.File != e.fileNumber(declared.file) || f.isKernel && first.Address != 0 {
			continue
		}
		first.Role |= linetable.Entry
		for j := i + 1; j < len(rows) && samePosition(first, &rows[j]); j++ {
			rows[j].Role |= linetable.KeepIsStmt | linetable.KeepPrologueEnd
		}
	}
}

func samePosition(a, b *linetable.Row) bool {
	return a.File == b.File && a.Line == b.Line && a.Column == b.Column && a.Scope == b.Scope
}

// entryRow is the row that carries a routine's declaration.
func (e *encoder) entryRow(f *functionRecord, at Offset) linetable.Row {
	pos := e.m.scopes.at(f.scope).pos
	r := e.row(at, position{file: pos.file, line: pos.line}, f.scope, 0)
	r.Role = linetable.Entry
	if pos.line == 0 {
		r.Role |= linetable.KeepIsStmt
	}
	return r
}

// addKernelEntry gives the code before the first row to the kernel.
func (e *encoder) addKernelEntry(rows []linetable.Row) []linetable.Row {
	m := e.m
	own := m.functions.at(e.kernel.record.functions.first)
	switch {
	case len(rows) > 0 && rows[0].Address == 0:
		return rows
	case m.isContainer(own) && own.seenIn != e.round:
		return rows
	case len(rows) == 0 && m.scopes.at(own.scope).pos.file == 0:
		return rows
	}
	return slices.Insert(rows, 0, e.entryRow(own, 0))
}

// addSequence hands the rows to the line table, in a sequence that starts at the first.
func (e *encoder) addSequence(rows []linetable.Row) {
	k := &e.kernel
	k.sequences = append(k.sequences, k.start.plus(Offset(rows[0].Address)))
	skipped := rows[0].Address
	if skipped != 0 {
		for i := range rows {
			rows[i].Address -= skipped
		}
	}
	if err := e.lines.AddSequence(k.start.offset+uint64(skipped), linetable.Offset(k.size)-skipped, rows); err != nil {
		e.failf(site{scope: scopeID(rows[0].Scope)}, lineKind(err), "%w", err)
	}
}
