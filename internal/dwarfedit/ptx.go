package dwarfedit

import (
	"bytes"
	"cmp"
	"math"

	"github.com/dwarfgen/dwarfgen/internal/cursor"
	"github.com/dwarfgen/dwarfgen/internal/ranges"
)

// The sections in which ptxas relates a cubin's code to its PTX.
const (
	PTXPrefix        = ".nv_debug_"
	PTXLines         = ".nv_debug_line_sass"     // line tables whose lines are those of PTXText
	PTXText          = ".nv_debug_ptx_txt"       // lines that each end with NUL; a linker adds a suffix to the name
	PTXRegisters     = ".nv_debug_info_reg_sass" // where each virtual register is, over which code
	PTXRegisterTypes = ".nv_debug_info_reg_type" // a byte for each entry of PTXRegisters
)

// writePTXRegisters writes the tables of virtual registers. Each function has its
// name and a count of entries in both. An entry of PTXRegisters has:
//
//	u32 word, name, u32 place, u32 start, u32 end
//
// Start and end are offsets in the function, of the instruction that sets the
// register and of the last one that may read it.
func (w *writer) writePTXRegisters() {
	if len(w.Sections[PTXRegisters]) == 0 {
		return
	}
	var registers, types fragment
	data := w.Sections[PTXRegisters]
	c, typeCursor := cursor.New(data), cursor.New(w.Sections[PTXRegisterTypes])
	for c.Left() > 0 && w.err == nil {
		name, count := c.CString(), c.U32()
		isParallel := bytes.Equal(typeCursor.CString(), name) && typeCursor.U32() == count
		oldTypes := typeCursor.Bytes(uint64(count))
		if !isParallel || typeCursor.Failed() {
			c.Fail(cursor.ErrShort)
			break
		}
		function, isLeft := w.Functions[string(name)]
		var entries Piece
		var newTypes []byte
		for _, typ := range oldTypes {
			at := c.Pos()
			c.U32()
			c.CString()
			c.U32()
			head := data[at:c.Pos()]
			start, end := c.Uint(4), c.Uint(4)
			for _, r := range w.moveLiveRange(function, start, end) {
				entries.addBytes(head...)
				entries.addNumber(r.Low, 4)
				entries.addNumber(r.High, 4)
				newTypes = append(newTypes, typ)
			}
		}
		if isLeft {
			for _, table := range []*fragment{&registers, &types} {
				table.addString(name)
				table.addNumber(uint64(len(newTypes)), 4)
			}
			registers.addBytes(entries.Data...)
			types.addBytes(newTypes...)
		}
	}
	if c.Failed() {
		w.drop("sections %q and %q are dropped, since their layout is not the one that is known", PTXRegisters, PTXRegisterTypes)
		return
	}
	w.out[PTXRegisters], w.out[PTXRegisterTypes] = &registers, &types
}

// moveLiveRange returns the new starts and ends of an entry of PTXRegisters.
func (w *writer) moveLiveRange(function Move, start, end uint64) []ranges.Range {
	if g := w.m.regions.At(function.From); g == nil || !g.isRewritten() {
		return []ranges.Range{{Low: start, High: end}}
	}
	// The register holds its value once the first byte of the one instruction is passed, and until that of the other is.
	old := ranges.Range{Low: function.From + start + 1, High: function.From + end + 1}
	list := w.appendValid(nil, old, true)
	if all, kept := w.movedBytes(old, list); kept < all {
		w.PTXRanges++
	}
	for i, r := range list {
		list[i] = ranges.Range{Low: max(r.Low, function.To+1) - 1 - function.To, High: r.High - 1 - function.To}
	}
	return list
}

// writePTXText copies a section of PTX, but empties the lines of deleted functions and maps the paths.
func (w *writer) writePTXText(name string) {
	var deleted, kept []ranges.Range
	for _, t := range w.tables[PTXLines] {
		// A table names its text as its one file, if the section's name has a suffix.
		if len(t.Files) == 0 || cmp.Or(string(t.Files[len(t.Files)-1].Name), PTXText) != name {
			continue
		}
		for _, q := range t.Sequences {
			lines := ranges.Range{Low: math.MaxUint64}
			for _, r := range t.Rows[q.First:q.End] {
				if r.Line > 0 {
					lines.Low, lines.High = min(lines.Low, uint64(r.Line)), max(lines.High, uint64(r.Line)+1)
				}
			}
			if g := w.m.regions.At(q.Low); g != nil && g.isDeleted() {
				deleted = append(deleted, lines)
			} else {
				kept = append(kept, lines)
			}
		}
	}
	gone, needed := ranges.Union(deleted), ranges.Union(kept)
	out, line := w.section(name), uint64(0)
	for text := range bytes.SplitAfterSeq(w.Sections[name], []byte{0}) {
		line++
		if gone.Contains(line) && !needed.Contains(line) {
			text = []byte{0}
		}
		out.addBytes(w.Paths.inText(text)...)
	}
}
