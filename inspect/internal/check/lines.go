package check

import (
	"bytes"
	"crypto/md5"
	"slices"

	"github.com/dwarfgen/dwarfgen/inspect/internal/model"
	"github.com/dwarfgen/dwarfgen/internal/ranges"
)

// opcodeBase3 is one past the last standard opcode of DWARF 3 and later.
const opcodeBase3 = 13

func (c *checker) checkLines() {
	lineCounts := c.checkFiles()
	var pieces []ranges.Piece[*model.Sequence]
	for _, t := range c.program.Tables {
		c.checkTable(t)
		for _, s := range t.Sequences {
			if c.checkSequence(s) {
				pieces = append(pieces, ranges.Piece[*model.Sequence]{Range: s.Range, Value: s})
			}
			c.checkRows(s, lineCounts)
			c.checkBreakpoints(s)
		}
	}
	overlaps(pieces, func(a, b ranges.Piece[*model.Sequence]) {
		if a.Range != b.Range || a.Value.Table == b.Value.Table && !c.isFolded(a.Low) {
			c.report(overlappingRows, c.pc(b.Low), "the sequences over %s and %s overlap", c.span(a.Range), c.span(b.Range))
		}
	})
	c.checkStatements()
}

// checkFiles returns how many lines each file has, or 0 if its text is not embedded.
func (c *checker) checkFiles() []int {
	counts := make([]int, len(c.program.Files))
	for i, f := range c.program.Files {
		if len(f.Source) == 0 {
			continue
		}
		counts[i] = bytes.Count(f.Source, []byte{'\n'}) + 1
		if sum := md5.Sum(f.Source); f.MD5 != nil && !bytes.Equal(f.MD5, sum[:]) {
			c.report(wrongChecksum, text(".debug_line"), "the MD5 of %s is not that of its embedded text", subject{"file", f.Path})
		}
	}
	return counts
}

func (c *checker) checkTable(t *model.Table) {
	place := inSection{".debug_line", t.Offset}
	for _, field := range t.Addresses {
		if len(t.Discarded) == 0 || c.img.Debug(place.name).RelocationAt(field.Offset) != nil { // nvlink drops theirs
			c.needAddress(place.name, field)
		}
	}
	for _, field := range slices.Concat(t.Strings, t.LineStrings) {
		c.needOffset(place.name, field, "")
	}
	// Where inlined calls lie in the table, the header ends with the offset of their names.
	if n := len(t.HeaderTail); n > 0 && (n != 4 || c.program.Spec().Consumers.InlinedCallOpcode == 0) {
		c.report(looseHeader, place, "header_length counts %d bytes after the file table", n)
	}
	if t.Version >= 3 && t.OpcodeBase < opcodeBase3 {
		c.report(lowOpcodeBase, place, "opcode_base is %d, not %d", t.OpcodeBase, opcodeBase3)
	}
	if t.Unit == nil && len(c.program.Units) > 0 && len(t.Sequences) > 0 {
		c.report(unusedTable, place, "no unit's DW_AT_stmt_list leads here")
	}
}

// checkSequence reports whether lookups can use the sequence.
func (c *checker) checkSequence(s *model.Sequence) bool {
	place := c.pc(s.Low)
	if !s.Closed {
		c.report(openSequence, place, "the table at .debug_line+%#x ends without DW_LNE_end_sequence", s.Table.Offset)
		return false
	}
	for i := range s.Rows {
		if r := s.RowRange(i); r.High < r.Low {
			c.report(fallingAddress, c.pc(r.Low), "the next row goes back to %s", c.pc(r.High))
			return false
		}
	}
	u := s.Table.Unit
	if end, inside := c.codeEnd(s.Range, false); !inside {
		c.report(rowOutsideCode, place, "the sequence covers %s, %s", c.span(s.Range), end)
	} else if u != nil && u.Ranges != nil && s.Table.Users == 1 {
		c.checkRowsInUnit(s, u)
	}
	return true
}

// checkRowsInUnit lets a sequence run across the padding between functions, at
// whose start gcc may leave a row. Of a function that it folds, lld keeps the
// rows and drops the range.
func (c *checker) checkRowsInUnit(s *model.Sequence, u *model.Unit) {
	if c.isFolded(s.Low) && !u.Code.Covers(ranges.Range{Low: s.Low, High: s.Low + 1}) {
		return
	}
	for i, row := range s.Rows {
		if row.Line != 0 && !s.RowRange(i).Empty() && len(u.Code.Overlapping(ranges.Range{Low: max(row.PC, 1) - 1, High: row.PC + 1})) == 0 {
			c.report(rowOutsideUnit, c.pc(row.PC), "the row for line %d lies outside the ranges of the unit at .debug_info+%#x", row.Line, u.Offset)
			return
		}
	}
}

func (c *checker) checkRows(s *model.Sequence, lineCounts []int) {
	align, base := c.program.Spec().Consumers.InstructionAlign, s.Low
	if section := c.img.CodeAt(s.Low); section != nil {
		base = section.Base
	}
	for _, row := range s.Rows {
		switch {
		case row.File < 0:
			c.report(badFileNumber, c.pc(row.PC), "the row for line %d names a file that its table does not have", row.Line)
		case row.Line < 0:
			c.report(negativeLine, c.pc(row.PC), "the row has line %d", row.Line)
		case lineCounts[row.File] > 0 && int(row.Line) > lineCounts[row.File]:
			c.report(rowPastSource, c.pc(row.PC), "the row has line %d, past the end of %s", row.Line, subject{"file", c.program.Files[row.File].Path})
		}
		if align > 1 && (row.PC-base)%align != 0 {
			c.report(misalignedRow, c.pc(row.PC), "the row for line %d is not at a multiple of %d bytes", row.Line, align)
		}
	}
}

// checkStatements reports functions, or else kernels, that no statement starts in.
func (c *checker) checkStatements() {
	var statements []ranges.Range
	for s, i := range c.program.RowsIn(ranges.Everything) {
		if row := s.Rows[i]; row.IsStmt && row.Line > 0 {
			statements = append(statements, ranges.Range{Low: row.PC, High: row.PC + 1})
		}
	}
	set := ranges.Union(statements)
	for _, f := range c.program.Functions {
		if len(f.Code) > 0 && len(set.Overlapping(f.Code.Bounds())) == 0 {
			c.report(noRows, inInfo(f.Entry), "%s has no row that starts a statement", scopeSubject(f))
		}
	}
	for _, k := range c.kernels() {
		if c.program.ScopeAt(k.Low) == nil && len(set.Overlapping(k.Range)) == 0 {
			c.report(noRows, c.pc(k.Low), "%s has no row that starts a statement", subject{"kernel", k.Name})
		}
	}
}
