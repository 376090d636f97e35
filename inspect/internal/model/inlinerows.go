package model

import (
	"encoding/binary"
	"slices"
	"sort"

	"github.com/dwarfgen/dwarfgen/inspect/internal/fault"
	"github.com/dwarfgen/dwarfgen/inspect/internal/scan"
)

// inlineSpan is rows that a line table itself marks as inlined, for files that
// have no entries to say so. It lasts until the next span.
type inlineSpan struct {
	row    int    // the first, in the sequence
	caller int    // the row of the call, which is earlier; -1 if not inlined
	name   uint64 // of the inlined function, as an offset in .debug_str
}

// readInlineSpans reads the target's opcodes for inlined calls. Their first
// operand counts rows from 1. Readers differ on whether it counts in the table
// or in the sequence, so take the reading that fits the whole table.
func (p *Program) readInlineSpans(t *Table) {
	if p.Spec().Consumers.InlinedCallOpcode == 0 || len(t.Extensions) == 0 {
		return
	}
	if !p.fitInlineSpans(t, true) && !p.fitInlineSpans(t, false) {
		p.Faults = append(p.Faults, fault.At(fault.LineProgram, ".debug_line", t.Offset,
			"an inlined call names no earlier row of its sequence"))
	}
}

func (p *Program) fitInlineSpans(t *Table, countInTable bool) bool {
	consumers := &p.Spec().Consumers
	var names uint64 // where the table's names start in .debug_str
	if len(t.HeaderTail) == 4 {
		names = uint64(binary.LittleEndian.Uint32(t.HeaderTail))
	}
	calls := make([][]inlineSpan, len(t.Sequences))
	for _, x := range t.Extensions {
		n := sort.Search(len(t.Sequences), func(i int) bool { return t.Sequences[i].first > x.Row }) - 1
		if n < 0 {
			continue
		}
		span := inlineSpan{row: x.Row - t.Sequences[n].first, caller: -1}
		switch {
		case x.Opcode == consumers.InlinedNameOpcode && len(calls[n]) > 0:
			span.caller, span.name = calls[n][len(calls[n])-1].caller, names+x.Operands[0]
		case x.Opcode != consumers.InlinedCallOpcode:
			continue
		case x.Operands[0] != 0:
			caller := x.Operands[0] - 1
			if countInTable {
				caller -= uint64(t.Sequences[n].first)
			}
			if caller >= uint64(span.row) {
				return false
			}
			span.caller, span.name = int(caller), names+x.Operands[1]
		}
		calls[n] = append(calls[n], span)
	}
	for n, s := range t.Sequences {
		s.calls = slices.Clip(calls[n])
	}
	return true
}

// inlinedAt returns the span that a row lies in, if it is inlined.
func (s *Sequence) inlinedAt(row int) (inlineSpan, bool) {
	n := sort.Search(len(s.calls), func(i int) bool { return s.calls[i].row > row }) - 1
	if n < 0 {
		return inlineSpan{}, false
	}
	return s.calls[n], s.calls[n].caller >= 0
}

// maxNameBytes bounds the search for the end of an inlined function's name.
const maxNameBytes = 1 << 16

func (p *Program) inlinedName(span inlineSpan) string {
	names := p.Sections.Str
	name, _ := scan.StringAt(names[:min(uint64(len(names)), span.name+maxNameBytes)], span.name)
	return string(name)
}
