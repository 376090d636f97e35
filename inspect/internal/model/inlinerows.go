package model

import (
	"encoding/binary"
	"sort"

	"github.com/dwarfgen/dwarfgen/internal/defect"
	"github.com/dwarfgen/dwarfgen/internal/dwarfread"
)

// inlineSpan is rows that a line table itself marks as inlined, for files that
// have no entries to say so. It lasts until the next span.
type inlineSpan struct {
	row    int    // the first, in the sequence
	caller int    // the row of the call, which is earlier; -1 if not inlined
	name   uint64 // of the inlined function, as an offset in .debug_str
}

// readInlineSpans reads the target's opcodes for inlined calls. Their first
// operand counts rows from 1 in the sequence, as nvdisasm and cuda-gdb take it.
func (p *Program) readInlineSpans(t *Table) {
	consumers := &p.Spec().Consumers
	if consumers.InlinedCallOpcode == 0 {
		return
	}
	var names uint64 // where the table's names start in .debug_str
	if len(t.HeaderTail) == 4 {
		names = uint64(binary.LittleEndian.Uint32(t.HeaderTail))
	}
	for _, x := range t.Extensions {
		if x.Sequence == len(t.Sequences) {
			return // no row follows
		}
		s := t.Sequences[x.Sequence]
		span := inlineSpan{row: x.Row, caller: -1}
		switch {
		case x.Opcode == consumers.InlinedNameOpcode && len(s.calls) > 0:
			span.caller, span.name = s.calls[len(s.calls)-1].caller, names+x.Operands[0]
		case x.Opcode != consumers.InlinedCallOpcode:
			continue
		case x.Operands[0] > uint64(x.Row):
			p.reader.faults = append(p.reader.faults, defect.At(defect.LineProgram, ".debug_line", t.Offset,
				"an inlined call names no earlier row of its sequence"))
			return
		case x.Operands[0] != 0:
			span.caller, span.name = int(x.Operands[0])-1, names+x.Operands[1]
		}
		s.calls = append(s.calls, span)
	}
}

// inlinedAt returns the span that a row lies in, if it is inlined.
func (s *Sequence) inlinedAt(row int) (inlineSpan, bool) {
	n := sort.Search(len(s.calls), func(i int) bool { return s.calls[i].row > row }) - 1
	if n < 0 {
		return inlineSpan{}, false
	}
	return s.calls[n], s.calls[n].caller >= 0
}

// inlinedInRows yields the calls that a sequence marks and no entry describes.
// It reports whether to go on. A call has a span each time its code resumes, so
// calls are told apart by where they are made.
func (p *Program) inlinedInRows(s *Sequence, yield func(Frame, uint64) bool) bool {
	type call struct {
		outer, line, column, file int32
		name                      uint64
	}
	numbers := map[call]int32{}          // from 1
	callOf := make([]int32, len(s.Rows)) // 0 for none
	for i := range s.Rows {
		span, inlined := s.inlinedAt(i)
		if !inlined {
			continue
		}
		from, pc := s.Rows[span.caller], s.Rows[i].PC
		c := call{callOf[span.caller], from.Line, from.Column, from.File, span.name}
		callOf[i] = numbers[c]
		if callOf[i] != 0 {
			continue
		}
		callOf[i] = int32(len(numbers) + 1)
		numbers[c] = callOf[i]
		if p.ScopeAt(pc) == nil && !yield(Frame{Name: p.inlinedName(span)}, pc) {
			return false
		}
	}
	return true
}

// maxNameBytes bounds the search for the end of an inlined function's name.
const maxNameBytes = 1 << 16

func (p *Program) inlinedName(span inlineSpan) string {
	names := p.Sections.Str
	name, _ := dwarfread.StringAt(names[:min(uint64(len(names)), span.name+maxNameBytes)], span.name)
	return string(name)
}
