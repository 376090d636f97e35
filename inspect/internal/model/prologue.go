package model

import "github.com/dwarfgen/dwarfgen/internal/ranges"

// Prologue is what the rows of a function say about where its body starts.
// Each PC is the function's start where there is no such row.
type Prologue struct {
	// End is the row marked prologue_end if Marked is set. If not it is, as in
	// debuggers, the first statement after the entry.
	End    uint64
	Marked bool
	// FrameReady is where the parameters have reached their slots in the frame. With
	// no marked row, as from nvcc, that takes all the code of the function's first line.
	FrameReady uint64
}

// PrologueOf searches the rows of a function's code.
func (p *Program) PrologueOf(code ranges.Range) Prologue {
	found := Prologue{End: code.Low, FrameReady: code.Low}
	firstLine := int32(-1)
	for sequence, i := range p.RowsIn(code) {
		row := sequence.Rows[i]
		if row.PrologueEnd {
			return Prologue{End: row.PC, Marked: true, FrameReady: row.PC}
		}
		if found.End == code.Low && row.IsStmt && row.Line != 0 {
			found.End = row.PC
		}
		if firstLine < 0 {
			firstLine = row.Line
		} else if found.FrameReady == code.Low && row.Line != firstLine {
			found.FrameReady = row.PC
		}
	}
	return found
}

// Holds reports whether pc lies before the marked end of the prologue.
func (p Prologue) Holds(pc uint64) bool { return p.Marked && pc < p.End }
