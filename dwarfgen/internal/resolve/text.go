package resolve

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
	"github.com/dwarfgen/dwarfgen/linetable"
	"github.com/dwarfgen/dwarfgen/visamap"
)

// Text is a kernel that lies in PTX or assembly. The assembler chooses its
// offsets, so here an offset counts the lines on which an instruction starts, and
// an address stands for a label. The text is then a virtual ISA whose index map
// leads from those offsets to line numbers.
//
// In PTX the function itself ends one offset later than the scopes in it: see [splitIntoPieces].
type Text struct {
	FirstLine, LastLine uint32   // of the whole function
	Lines               []uint32 // by offset; rising
	// Quiet has the lines that hold a label, a declaration or a directive, in rising order.
	Quiet []uint32
	// Repeats has the code that the assembler repeats, in rising order. No label can go
	// inside it, so a scope or a live range holds over all of it or none.
	Repeats []Range
	Names   Names
}

// Lines is a run of a text's lines, including the last.
type Lines struct{ First, Last uint32 }

// LineOf returns the line that an offset stands for.
func (t *Text) LineOf(offset record.Offset) uint32 {
	if uint64(offset) >= uint64(len(t.Lines)) {
		return t.LastLine
	}
	return t.Lines[offset]
}

// linesOf returns the lines of some code. Outside functions, t is nil.
func (t *Text) linesOf(code Range) Lines {
	if t == nil {
		return Lines{0, math.MaxUint32}
	}
	return Lines{t.LineOf(code.From), t.LineOf(code.To - 1)}
}

// codeOf returns the code that starts on the lines [first, end).
func (t *Text) codeOf(first, end uint32) Range {
	return Range{t.offsetOf(first), t.offsetOf(end)}
}

// offsetOf returns the first offset that is on a line or after it.
func (t *Text) offsetOf(line uint32) record.Offset {
	// Most lines of a function hold an instruction, which spares the search.
	if guess := line - t.Lines[0]; guess < uint32(len(t.Lines)) && t.Lines[guess] == line {
		return record.Offset(guess)
	}
	offset, _ := slices.BinarySearch(t.Lines, line)
	return record.Offset(offset)
}

// RepeatAround returns the repeated code that an offset lies strictly within.
func (t *Text) RepeatAround(offset record.Offset) (Range, bool) {
	i, _ := slices.BinarySearchFunc(t.Repeats, offset, func(r Range, offset record.Offset) int { return cmp.Compare(r.From, offset) })
	if i == 0 || offset >= t.Repeats[i-1].To {
		return Range{}, false
	}
	return t.Repeats[i-1], true
}

// describe spells a range of code for a message. Outside text, t is nil.
func (t *Text) describe(code Range) string {
	if t == nil {
		return fmt.Sprintf("[%#x, %#x)", code.From, code.To)
	}
	return fmt.Sprintf("lines %d to %d", t.LineOf(code.From), t.LineOf(code.To-1))
}

// check fails unless the lines [first, end) are the function's.
func (t *Text) check(report *record.Report, at record.Site, first, end uint32) {
	switch {
	case first >= end || first >= t.FirstLine && end-1 <= t.LastLine:
		return
	case first >= t.FirstLine:
		first = max(first, end-1)
	}
	report.Failf(at.OnLine(first), record.OutOfRange, "line %d of the text is outside the function, which has lines %d to %d", first, t.FirstLine, t.LastLine)
}

// spacesOfText returns the one index space of a kernel in text.
func (s *sequencer) spacesOfText(t *Text) []*indexSpace {
	space := &indexSpace{entries: make([]visamap.Entry, len(t.Lines)), code: visamap.Range{To: s.size}}
	for offset, line := range t.Lines {
		space.entries[offset] = visamap.Entry{Offset: record.Offset(offset), Index: visamap.Index(line)}
	}
	for id, f := range s.m.Functions.In(s.kernel.Routines) {
		var lines visamap.Span
		if f.Virtual != nil {
			lines = f.Virtual.Recorder.Indexes()
			s.checkInstructions(f)
		}
		space.add(id, f.Symbol, lines)
	}
	return []*indexSpace{space}
}

// checkInstructions makes sure that a routine's IR instructions lie in the function, and
// warns of each that will get no row although its lines hold something that may be code.
func (s *sequencer) checkInstructions(f *record.Function) {
	t := s.text
	for i := range f.Virtual.Instructions {
		in := &f.Virtual.Instructions[i]
		first, end := uint32(in.Indexes.First), uint32(in.Indexes.End)
		t.check(s.Report, f.Site(), first, end)
		if code := t.codeOf(first, end); code.From < code.To || first >= end || in.Pos.File == 0 {
			continue
		}
		if quiet, _ := slices.BinarySearch(t.Quiet, first); quiet == len(t.Quiet) || t.Quiet[quiet] >= end {
			s.Warnf(f.Site().OnLine(first), record.Invalid, "no instruction of the function starts there, so the row for line %d of the source is left out", in.Pos.Line)
		}
	}
}

// failOverlap reports the first line that two IR instructions of a routine claim.
func (s *sequencer) failOverlap(f *record.Function) {
	sorted := slices.DeleteFunc(slices.Clone(f.Virtual.Instructions), func(in record.Instruction) bool { return in.Indexes.First == in.Indexes.End })
	slices.SortStableFunc(sorted, func(a, b record.Instruction) int { return cmp.Compare(a.Indexes.First, b.Indexes.First) })
	for i := 1; i < len(sorted); i++ {
		if a, b := sorted[i-1], sorted[i]; b.Indexes.First < a.Indexes.End {
			s.Failf(f.Site().OnLine(uint32(b.Indexes.First)), record.Conflict,
				"%w: it is given to two instructions, of lines %d and %d of the source", visamap.ErrOverlap, a.Pos.Line, b.Pos.Line)
			return
		}
	}
}

// unifyRepeats gives all the rows of each piece of repeated code one scope: the
// innermost that holds them all. The rows must be in order.
func (s *sequencer) unifyRepeats(rows []linetable.Row) []linetable.Row {
	var result []linetable.Row
	for _, code := range s.text.Repeats {
		// count returns how many rows lie at or before an offset.
		count := func(offset record.Offset) int {
			n, _ := slices.BinarySearchFunc(rows, linetable.Row{Address: linetable.Offset(offset + 1)}, byAddress)
			return n
		}
		first, end := count(code.From)-1, count(code.To-1)
		if first < 0 || !slices.ContainsFunc(rows[first:end], func(r linetable.Row) bool { return r.Scope != rows[first].Scope }) {
			continue
		}
		common := record.ScopeID(rows[first].Scope)
		for _, row := range rows[first:end] {
			common = s.commonScope(common, record.ScopeID(row.Scope))
		}
		s.Warnf(record.Site{Scope: common}.At(code.From), record.Unsupported,
			"the scope changes within a repeated block, where no label can go, so the whole block is given the scope around it")
		result = append(result, rows[:first]...)
		if record.Offset(rows[first].Address) < code.From {
			result = append(result, rows[first])
		}
		for _, row := range rows[first:end] {
			row.Address = max(row.Address, linetable.Offset(code.From))
			result = append(result, s.liftRow(row, common))
		}
		// The code after the block continues the last row, as that was.
		rows = rows[end-1:]
		rows[0].Address = linetable.Offset(code.To)
		if code.To == s.size || len(rows) > 1 && rows[1].Address == rows[0].Address {
			rows = rows[1:]
		}
	}
	if result == nil {
		return rows
	}
	return append(result, rows...)
}

func (s *sequencer) commonScope(a, b record.ScopeID) record.ScopeID {
	scopes := &s.m.Scopes
	for a != b && scopes.At(a).Depth+scopes.At(b).Depth > 0 {
		if scopes.At(a).Depth < scopes.At(b).Depth {
			a, b = b, a
		}
		a = scopes.At(a).Parent
	}
	return a
}

// liftRow moves a row out to a scope around its own. On leaving an inlined call, it takes the call's position.
func (s *sequencer) liftRow(row linetable.Row, to record.ScopeID) linetable.Row {
	for id := record.ScopeID(row.Scope); id != to && id != 0; id = s.m.Scopes.At(id).Parent {
		if scope := s.m.Scopes.At(id); scope.Kind == record.InlinedSubroutine {
			row.File, row.Line, row.Column = s.files.Number(scope.Pos.File), scope.Pos.Line, scope.Pos.Column
		}
	}
	row.Scope = linetable.ScopeID(to)
	return row
}
