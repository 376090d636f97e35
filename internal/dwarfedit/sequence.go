package dwarfedit

import (
	"cmp"
	"encoding/binary"
	"slices"
	"sort"

	"github.com/dwarfgen/dwarfgen/internal/cursor"
	"github.com/dwarfgen/dwarfgen/internal/defect"
	"github.com/dwarfgen/dwarfgen/internal/dwarfread"
	"github.com/dwarfgen/dwarfgen/internal/ranges"
)

// A sequenceWriter moves the rows of one line table through the map.
type sequenceWriter struct {
	*writer
	t        *lineTable
	out      rowWriter
	files    *fileTable
	use      *rowUse
	isSource bool // the rows are lines of the source, not of PTX

	// The old sequence that is being moved.
	rows     []dwarfread.Row
	found    int           // see firstRowFrom
	inlined  []inlinedCall // for each row; nil if the sequence marks none
	position []int         // of each row among all that were written, from 1; only with inlined

	// The new sequence that is being written.
	end     uint64      // of its code so far
	lastRow int         // the old row that its last row came from, or -1
	call    inlinedCall // of its last row, with caller counted in this sequence
	written int         // rows in the table so far
	before  int         // rows in the table before this sequence
}

// An inlinedCall is what NVIDIA's opcodes say of a row.
type inlinedCall struct {
	caller int    // the row of the call, counted from 1 in the sequence; 0 if the row is not inlined
	name   uint64 // of the inlined function, as an offset in .debug_str
}

func (w *sequenceWriter) writeAll() {
	extensions := w.t.Extensions
	for n, q := range w.t.Sequences {
		count := sort.Search(len(extensions), func(i int) bool { return extensions[i].Sequence > n })
		w.rows = w.t.Rows[q.First:q.End]
		others := w.readInlinedCalls(extensions[:count])
		extensions = extensions[count:]
		old := ranges.Range{Low: q.Low, High: q.High}
		isSorted := slices.IsSortedFunc(w.rows, func(a, b dwarfread.Row) int { return cmp.Compare(a.PC, b.PC) })
		for _, r := range w.rows {
			old.Low, old.High = min(old.Low, r.PC), max(old.High, r.PC)
		}
		switch moved, isWhole := w.m.whole(old); {
		case w.err != nil:
			return
		case isWhole:
			w.shiftSequence(moved.Low-old.Low, q.High, others)
		case !isSorted:
			w.fail(defect.At(defect.LineProgram, Line, w.t.Offset, "the addresses of a sequence go backwards, so its rows cannot be moved"))
		default:
			w.splitSequence(old, len(others) > 0)
		}
	}
}

// readInlinedCalls sets inlined from a sequence's extensions, and returns the others.
func (w *sequenceWriter) readInlinedCalls(extensions []dwarfread.LineExtension) (others []dwarfread.LineExtension) {
	w.inlined, w.position = nil, nil
	consumers := &w.Spec.Consumers
	var names uint64 // where the table's names start in .debug_str
	if len(w.t.HeaderTail) == inlinedNamesSize {
		names = cursor.Uint(w.t.HeaderTail)
	}
	var call inlinedCall
	fillTo := func(row int) {
		for len(w.inlined) < row {
			w.inlined = append(w.inlined, call)
		}
	}
	for _, x := range extensions {
		switch {
		case x.Opcode == consumers.InlinedNameOpcode:
			fillTo(x.Row)
			call.name = names + x.Operands[0]
		case x.Opcode != consumers.InlinedCallOpcode:
			others = append(others, x)
		case x.Operands[0] > uint64(x.Row):
			w.fail(defect.At(defect.LineProgram, Line, w.t.Offset, "an inlined call names no earlier row of its sequence"))
		default:
			fillTo(x.Row)
			call = inlinedCall{int(x.Operands[0]), names + x.Operands[1]}
		}
	}
	if len(others) < len(extensions) {
		fillTo(len(w.rows))
		w.position = make([]int, len(w.rows))
	}
	return others
}

// shiftSequence writes a sequence whose code has moved as a whole.
func (w *sequenceWriter) shiftSequence(shift, end uint64, extensions []dwarfread.LineExtension) {
	for i, r := range w.rows {
		for ; len(extensions) > 0 && extensions[0].Row == i; extensions = extensions[1:] {
			w.out.open(r.PC + shift)
			w.out.addExtended(extensions[0].Opcode, extensions[0].Data)
		}
		r.PC += shift
		w.addOldRow(i, r)
	}
	w.end = end + shift
	w.closeSequence()
}

// splitSequence writes the rows of a sequence in the order of the new code.
func (w *sequenceWriter) splitSequence(old ranges.Range, hasExtensions bool) {
	written := w.written
	for _, piece := range w.m.overlapping(old) {
		g := piece.Value
		if g.isDeleted() && w.hasRowIn(g.old) {
			g.HadRows, w.use.lostRows = true, true
		}
		w.parts = g.appendParts(w.parts[:0], intersect(old, g.old))
		for _, p := range w.parts {
			if p.move == 0 && p.to == g.move(0).To && p.to > g.new.Low && old.Low <= g.old.Low {
				w.addInsertedEntry(g)
			}
			w.addPart(g, p)
			if inserted := g.insertedAfter(p); !inserted.Empty() && w.out.isOpen {
				w.addInserted(inserted)
			}
		}
	}
	w.closeSequence()
	if hasExtensions && w.written > written {
		w.drop("a vendor's own opcodes are dropped from the rows of code that changed")
	}
}

// firstRowFrom returns the index of the first row at or after an old address.
func (w *sequenceWriter) firstRowFrom(address uint64) int {
	// The row is seldom far from the last one that was found.
	const near = 4
	low, high := max(w.found-near, 0), min(w.found+near, len(w.rows))
	if low >= high || w.rows[low].PC >= address || w.rows[high-1].PC < address {
		low, high = 0, len(w.rows)
	}
	w.found = low + sort.Search(high-low, func(i int) bool { return w.rows[low+i].PC >= address })
	return w.found
}

func (w *sequenceWriter) hasRowIn(r ranges.Range) bool {
	return w.firstRowFrom(r.Low) < w.firstRowFrom(r.High)
}

// continueAt ends the new sequence unless the next code follows it directly.
func (w *sequenceWriter) continueAt(address uint64) {
	if address != w.end {
		w.closeSequence()
	}
}

func (w *sequenceWriter) closeSequence() {
	w.out.end(w.end)
	w.lastRow, w.call, w.before = -1, inlinedCall{}, w.written
}

// addPart adds the rows of the code that one move has of the sequence.
func (w *sequenceWriter) addPart(g *Region, p part) {
	w.continueAt(p.to)
	i := w.firstRowFrom(p.old.Low)
	// The marks of deleted instructions pass to the next one, as they do in an assembler.
	deletedFrom := i
	if start := g.deletedBefore(p.old.Low); start < p.old.Low {
		deletedFrom = w.firstRowFrom(start)
	}
	var passed dwarfread.Row
	for _, r := range w.rows[deletedFrom:i] {
		passed.PrologueEnd, passed.BasicBlock = passed.PrologueEnd || r.PrologueEnd, passed.BasicBlock || r.BasicBlock
		passed.EpilogueBegin = passed.EpilogueBegin || r.EpilogueBegin
	}
	w.spend((i - deletedFrom) / partsPerCharge)
	add := func(i int, r dwarfread.Row, address uint64) {
		if w.isSource && g.isRewritten() && (r.PrologueEnd || r.EpilogueBegin) {
			w.unsteadyFrame = append(w.unsteadyFrame, g.undecided(r.PC))
		}
		r.PC, r.PrologueEnd = address, r.PrologueEnd || passed.PrologueEnd
		r.EpilogueBegin, r.BasicBlock = r.EpilogueBegin || passed.EpilogueBegin, r.BasicBlock || passed.BasicBlock
		passed = dwarfread.Row{}
		w.addOldRow(i, r)
	}
	switch startsInRow := i > 0 && (i == len(w.rows) || w.rows[i].PC > p.old.Low); {
	case !startsInRow:
	case deletedFrom < i:
		add(i-1, w.rows[i-1], p.to)
	case w.out.isOpen && w.lastRow == i-1: // the row goes on
	case w.rows[i-1].PC >= g.old.Low || !w.isInDeleted(w.rows[i-1].PC): // otherwise this is a deleted function's padding
		add(i-1, unmarked(w.rows[i-1]), p.to)
	}
	for ; i < len(w.rows) && w.rows[i].PC < p.old.High; i++ {
		add(i, w.rows[i], p.to+w.rows[i].PC-p.old.Low)
	}
	w.end = p.end()
}

func (w *sequenceWriter) isInDeleted(address uint64) bool {
	g := w.m.regions.At(address)
	return g != nil && g.isDeleted()
}

// unmarked returns a row that only gives a position: no debugger stops there.
func unmarked(r dwarfread.Row) dwarfread.Row {
	r.IsStmt, r.BasicBlock, r.PrologueEnd, r.EpilogueBegin = false, false, false, false
	return r
}

// addInserted adds a row of line 0 for code that has no source. It stays in the inlined call before it.
func (w *sequenceWriter) addInserted(code ranges.Range) {
	w.out.add(dwarfread.Row{PC: code.Low, File: w.out.last.File, ISA: w.out.last.ISA})
	w.written++
	w.lastRow, w.end = -1, code.High
}

// addInsertedEntry adds the rows for code that was put in before a function's first
// instruction. Debuggers look for the function's own line at its entry, so that comes first.
func (w *sequenceWriter) addInsertedEntry(g *Region) {
	first := w.firstRowFrom(g.old.Low)
	if first == len(w.rows) || w.rows[first].PC >= g.old.High {
		return
	}
	w.continueAt(g.new.Low)
	r := unmarked(w.rows[first])
	r.PC, r.IsStmt = g.new.Low, w.rows[first].IsStmt
	w.addOldRow(first, r)
	w.addInserted(ranges.Range{Low: g.new.Low, High: g.move(0).To})
}

// addOldRow adds r, which comes from the old row with an index. The rows of the calls
// that it is inlined in must come earlier in the sequence, so it adds those that are missing.
func (w *sequenceWriter) addOldRow(index int, r dwarfread.Row) {
	var missing []int
	for i := index; w.inlined != nil && w.inlined[i].caller != 0 && w.position[w.inlined[i].caller-1] <= w.before; {
		i = w.inlined[i].caller - 1
		missing = append(missing, i)
	}
	for _, i := range slices.Backward(missing) {
		caller := unmarked(w.rows[i])
		caller.PC = r.PC
		w.addRow(i, caller)
	}
	w.addRow(index, r)
}

func (w *sequenceWriter) addRow(index int, r dwarfread.Row) {
	if !w.spend(1) {
		return
	}
	w.written++
	if w.inlined != nil {
		w.position[index] = w.written
		w.setInlinedCall(w.inlined[index], r.PC)
	}
	if r.File != w.out.last.File || !w.out.isOpen || w.files != nil {
		w.use.files[uint64(r.File)] = true
	}
	r.File = int32(w.files.number(uint64(r.File)))
	w.out.add(r)
	w.lastRow = index
}

// setInlinedCall says which call the next row, at an address, is inlined in.
func (w *sequenceWriter) setInlinedCall(old inlinedCall, address uint64) {
	var call inlinedCall
	if old.caller != 0 {
		call.caller = w.position[old.caller-1] - w.before
		call.name, _ = w.moveString(Str, old.name)
	}
	if call != w.call {
		w.call = call
		w.out.open(address)
		w.out.addExtended(w.Spec.Consumers.InlinedCallOpcode, binary.AppendUvarint(binary.AppendUvarint(nil, uint64(call.caller)), call.name))
	}
}
