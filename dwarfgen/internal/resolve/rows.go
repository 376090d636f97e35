package resolve

import (
	"cmp"
	"slices"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
	"github.com/dwarfgen/dwarfgen/internal/rowstep"
	"github.com/dwarfgen/dwarfgen/linetable"
)

// sequencer turns what was recorded for a kernel, by offset or by virtual index,
// into one sequence of rows with their flags.
type sequencer struct {
	m *record.Module
	*record.Report
	marker     linetable.Marker
	marksCalls bool   // see [Module.MarksCalls]
	hasRows    []bool // by FunctionID: it has rows that were recorded by offset

	// The rest is of the current kernel.
	kernel  *record.Kernel
	size    record.Offset
	text    *Text
	files   *Files
	rows    record.Unpacked
	virtual map[record.FunctionID]*virtualCode
	points  *sourcePoints // nil until needed, which is rare
}

func (s *sequencer) reset(m *record.Module, report *record.Report) {
	s.m, s.Report = m, report
	s.hasRows = record.Zeroed(s.hasRows, int(m.Functions.Last())+1)
	s.marker.Policy = m.Policy
	if s.marker.SameSource == nil { // binding it allocates
		s.marker.SameSource = s.sameSource
	}
	scopes := record.Zeroed(s.marker.Scopes, int(m.Scopes.Last())+1)
	for id, scope := range m.Scopes.All() {
		switch self := linetable.ScopeID(id); scope.Kind {
		case record.Subprogram:
			scopes[id].Instance = self
		case record.LexicalBlock:
			scopes[id].Instance = scopes[scope.Parent].Instance
		case record.InlinedSubroutine:
			scopes[id] = linetable.Scope{Instance: self, Caller: linetable.ScopeID(scope.Parent), CallLine: scope.Pos.Line}
		}
	}
	s.marker.Scopes = scopes
}

// rowsOf returns a kernel's rows, and the runs that stand for more of them. They are valid until the next call.
func (s *sequencer) rowsOf(k *record.Kernel, p Placement, files *Files) ([]linetable.Row, []rowstep.Run) {
	s.kernel, s.files = k, files
	s.size, s.text = p.Size, p.Text
	s.virtual, s.points = nil, nil
	summary := s.m.Rows.Summary(k)
	// Rows that are to be sorted, merged with others or named in an error cannot stay packed.
	packs := !summary.IsUnsorted && summary.Last < s.size && !s.hasVirtualRows() && !s.marksCalls
	s.rows.Rows = slices.Grow(s.rows.Rows[:0], summary.AtMost+1) // with room for the entry row
	s.m.Rows.Unpack(&s.rows, k, files.Number, func(scope record.ScopeID) bool { return packs && !s.mayReturnToItself(scope) })
	rows, runs := s.rows.Rows, s.rows.Runs
	if summary.IsUnsorted {
		slices.SortStableFunc(rows, byAddress)
	}
	if n := len(rows); n > 0 && record.Offset(rows[n-1].Address) >= s.size {
		at := record.Site{Scope: record.ScopeID(rows[n-1].Scope)}.At(record.Offset(rows[n-1].Address))
		s.Failf(at, record.OutOfRange, "the row is past the code, which ends at %#x", s.size)
		return nil, nil
	}
	s.findEntryRows(rows)
	s.rows.Rows = s.addKernelEntry(s.addVirtualRows(rows))
	if len(runs) > 0 {
		for i := range runs {
			runs[i].Before += len(s.rows.Rows) - len(rows)
		}
		s.marker.MarkPacked(s.rows.Rows, runs, func(file uint32) linetable.FileNumber { return files.Number(record.FileID(file)) })
	} else if err := s.marker.Mark(s.rows.Rows); err != nil {
		s.Failf(record.Site{}, record.KindOf(err), "%w", err)
	}
	return s.rows.Rows, runs
}

func (s *sequencer) hasVirtualRows() bool {
	for _, f := range s.m.Functions.In(s.kernel.Routines) {
		if f.Virtual != nil {
			return true
		}
	}
	return s.text != nil || s.kernel.Stream != nil
}

func byAddress(a, b linetable.Row) int { return cmp.Compare(a.Address, b.Address) }

// findEntryRows marks a routine's first row as its entry row if it is on the line of
// the declaration. Further rows at the same position belong to the prologue too.
func (s *sequencer) findEntryRows(rows []linetable.Row) {
	m := s.m
	unseen := 0
	for range m.Functions.In(s.kernel.Routines) {
		unseen++
	}
	var current linetable.ScopeID
	for i := 0; i < len(rows) && unseen > 0; i++ {
		first := &rows[i]
		if first.Scope == current {
			continue
		}
		current = first.Scope
		id := m.Scopes.At(record.ScopeID(current)).Function
		if s.hasRows[id] {
			continue
		}
		s.hasRows[id] = true
		unseen--
		if !s.isEntry(first, m.Functions.At(id)) {
			continue
		}
		first.Role |= linetable.Entry
		for j := i + 1; j < len(rows) && samePosition(first, &rows[j]); j++ {
			rows[j].Role |= linetable.KeepIsStmt | linetable.KeepPrologueEnd
		}
	}
}

func (s *sequencer) isEntry(first *linetable.Row, f *record.Function) bool {
	declared := s.m.Scopes.At(f.Scope).Pos
	inOwnBody := s.marker.Scopes[first.Scope].Instance == linetable.ScopeID(f.Scope)
	onDeclaration := inOwnBody && first.Line != 0 && first.Line == declared.Line && first.File == s.files.Number(declared.File)
	return onDeclaration && (!f.IsKernel || first.Address == 0)
}

func samePosition(a, b *linetable.Row) bool {
	return a.File == b.File && a.Line == b.Line && a.Column == b.Column && a.Scope == b.Scope
}

// entryRow returns a row that carries a routine's declaration.
func (s *sequencer) entryRow(f *record.Function, at record.Offset) linetable.Row {
	pos, flags := s.m.Scopes.At(f.Scope).Pos, record.RowFlags{Role: linetable.Entry}
	pos.Column = 0
	if pos.Line == 0 {
		flags.Role |= linetable.KeepIsStmt
	}
	return record.NewRow(at, s.files.Number(pos.File), pos, f.Scope, flags)
}

// addKernelEntry gives the code before the first row to the kernel.
func (s *sequencer) addKernelEntry(rows []linetable.Row) []linetable.Row {
	id := s.kernel.Routines.First
	own := s.m.Functions.At(id)
	// gdb ignores rows of line 0. A function that starts with one would seem to have no
	// first line, and gdb would then not skip its prologue.
	startsUnseen := len(rows) > 0 && rows[0].Line == 0 && s.m.Scopes.At(own.Scope).Pos.Line != 0
	switch {
	case len(rows) > 0 && rows[0].Address == 0 && !startsUnseen:
		return rows
	case isContainer(s.m, s.kernel) && !s.hasRows[id]:
		return rows
	case len(rows) == 0 && s.m.Scopes.At(own.Scope).Pos.File == 0:
		return rows
	}
	return slices.Insert(rows, 0, s.entryRow(own, 0))
}
