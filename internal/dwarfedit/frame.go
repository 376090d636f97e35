package dwarfedit

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/callframe"
	"github.com/dwarfgen/dwarfgen/internal/dw"
	"github.com/dwarfgen/dwarfgen/internal/dwarfread"
	"github.com/dwarfgen/dwarfgen/internal/leb"
	"github.com/dwarfgen/dwarfgen/internal/ranges"
)

// A frameWriter writes .debug_frame.
type frameWriter struct {
	*writer
	from string // the old section
	out  *fragment
	cies map[*callframe.CIE]int // the new offsets of those that are written
}

func (w *writer) writeFrames() {
	if len(w.Sections[Frame])+len(w.Sections[EHFrame]) == 0 {
		return
	}
	table := callframe.Read(w.Sections[Frame], w.AddressSize)
	if table.Err != nil {
		w.drop("some call frames are dropped: %v", table.Err)
	}
	frames := frameWriter{w, Frame, w.section(Frame), map[*callframe.CIE]int{}}
	for _, f := range table.FDEs {
		old := ranges.Range{Low: f.Low, High: f.High}
		moved, isWhole := w.m.whole(old)
		switch {
		case w.err != nil:
			return
		case old.Empty():
		case isWhole && (w.Relocated != nil || moved == old): // any address among its instructions is known, or stays
			frames.writeEntry(f, moved, func() { w.copyBytes(frames.out, Frame, f.LowField+2*f.CIE.AddressSize, f.Offset+f.Size) })
		default:
			frames.moveEntry(f)
		}
	}
	loaded := callframe.ReadEH(w.Sections[EHFrame], w.EHFrameAt, w.AddressSize)
	if loaded.Err != nil {
		w.drop("some call frames are dropped: %v", loaded.Err)
	}
	frames.from = EHFrame
	for _, f := range loaded.FDEs {
		if table.Find(f.Low) == nil && w.err == nil {
			frames.moveEntry(f)
		}
	}
}

// writeEntry writes an FDE for some new code, with the CIE of an old one.
func (w *frameWriter) writeEntry(old *callframe.FDE, code ranges.Range, addInstructions func()) {
	cie := old.CIE
	if _, isWritten := w.cies[cie]; !isWritten {
		w.cies[cie] = len(w.out.Data)
		w.writeCIE(cie)
	}
	start, offsetSize := len(w.out.Data), ciePointer(old).Size
	end := w.out.beginRecord(offsetSize)
	w.out.addField(uint64(w.cies[cie]), offsetSize, Frame)
	w.addAddress(&w.out.Piece, code.Low, cie.AddressSize)
	w.out.addNumber(code.High-code.Low, cie.AddressSize)
	addInstructions()
	w.pad(start, cie)
	end()
}

// writeCIE copies a CIE. An address in one of its expressions keeps its size when it moves.
func (w *frameWriter) writeCIE(cie *callframe.CIE) {
	if w.from == EHFrame {
		w.writePlainCIE(cie)
		return
	}
	done := cie.Offset
	for _, at := range cie.ExpressionRanges() {
		var moved fragment
		if w.expressionWriter(cie).write(&moved, int(at.Low), int(at.High), 0) && len(moved.Data) == int(at.High-at.Low) {
			w.copyBytes(w.out, Frame, done, int(at.Low))
			w.out.add(&moved)
			done = int(at.High)
		}
	}
	w.copyBytes(w.out, Frame, done, cie.Offset+cie.Size)
}

// writePlainCIE writes a CIE of .eh_frame without its augmentation, which only serves exceptions.
func (w *frameWriter) writePlainCIE(cie *callframe.CIE) {
	const version, noAugmentation = 3, 0
	start, end := len(w.out.Data), w.out.beginRecord(4)
	codeFactor, dataFactor := cie.Factors()
	w.out.addNumber(math.MaxUint32, 4)
	w.out.addBytes(version, noAugmentation)
	w.out.addULEB(codeFactor)
	w.out.Data = leb.AppendSigned(w.out.Data, dataFactor)
	w.out.addULEB(cie.ReturnColumn)
	w.out.addBytes(cie.Instructions()...)
	w.pad(start, cie)
	end()
}

// pad fills the entry that starts at an offset up to a multiple of the size of an address.
func (w *frameWriter) pad(start int, cie *callframe.CIE) {
	for (len(w.out.Data)-start)%cie.AddressSize != 0 {
		w.out.addBytes(dw.CFANop)
	}
}

func (w *frameWriter) expressionWriter(cie *callframe.CIE) expressionWriter {
	return w.newExpressionWriter(w.from, dwarfread.Format{Version: 4, AddressSize: cie.AddressSize, OffsetSize: 4}, nil)
}

// A ruleChange gives a column a rule from a new address on.
type ruleChange struct {
	address, column uint64
	rule            *callframe.Span // nil where no rule is known
}

// moveEntry writes the FDEs that take the place of an old one. Each rule holds where a
// variable's location would. A register is undefined where none does. There is no way
// to say so of the canonical frame address, so no FDE covers the code where that is lost.
func (w *frameWriter) moveEntry(f *callframe.FDE) {
	isLeft := func(g ranges.Piece[*Region]) bool { return !g.Value.isDeleted() }
	if !slices.ContainsFunc(w.m.overlapping(ranges.Range{Low: f.Low, High: f.High}), isLeft) {
		return
	}
	spans, err := f.Spans()
	if err != nil {
		w.drop("some call frames are dropped: %v", err)
		return
	}
	var starts, ends []ruleChange
	var covered, lost []ranges.Range
	for i := range spans {
		s := &spans[i]
		valid := ranges.Union(w.appendValid(nil, s.Range, s.Low != f.Low))
		for _, r := range valid {
			starts, ends = append(starts, ruleChange{r.Low, s.Column, s}), append(ends, ruleChange{r.High, s.Column, nil})
		}
		var missing []ranges.Range
		if all, kept := w.movedBytes(s.Range, valid); kept < all {
			for _, r := range w.moveCode([]ranges.Range{s.Range}, false).new {
				missing = appendWithout(missing, r, valid)
			}
		}
		lost = append(lost, missing...)
		if s.Column == callframe.CFAColumn {
			covered = append(covered, valid...)
			w.unsteadyFrame = append(w.unsteadyFrame, missing...)
		}
	}
	w.LostFrameBytes += ranges.Union(lost).Bytes()
	changes := append(ends, starts...) // at one address a start overrides an end
	slices.SortStableFunc(changes, func(a, b ruleChange) int { return cmp.Compare(a.address, b.address) })

	rules := map[uint64]*callframe.Span{}
	for _, s := range spans {
		rules[s.Column] = nil
	}
	for _, code := range ranges.Union(covered) {
		w.writeEntry(f, code, func() { changes = w.addRows(f.CIE, code, rules, changes) })
	}
}

// addRows adds the instructions for some code. It applies to rules the changes
// before the code's end, and returns the others.
func (w *frameWriter) addRows(cie *callframe.CIE, code ranges.Range, rules map[uint64]*callframe.Span, changes []ruleChange) []ruleChange {
	for at := code.Low; ; {
		var columns []uint64
		for ; len(changes) > 0 && changes[0].address <= at; changes = changes[1:] {
			rules[changes[0].column] = changes[0].rule
			columns = append(columns, changes[0].column)
		}
		if at == code.Low {
			columns = slices.Collect(maps.Keys(rules))
		}
		slices.Sort(columns)
		for _, column := range slices.Compact(columns) {
			if rule := rules[column]; at > code.Low || rule == nil || !rule.IsInitial {
				w.addRule(cie, column, rule)
			}
		}
		if !w.spend(len(columns)) || len(changes) == 0 || changes[0].address >= code.High {
			return changes
		}
		w.advance(cie, at, changes[0].address)
		at = changes[0].address
	}
}

func (w *frameWriter) advance(cie *callframe.CIE, from, to uint64) {
	factor, _ := cie.Factors()
	steps := (to - from) / max(factor, 1)
	switch {
	case steps*factor != to-from || steps > math.MaxUint32:
		w.out.addBytes(dw.CFASetLoc)
		w.addAddress(&w.out.Piece, to, cie.AddressSize)
	case steps < dw.CFAAdvanceLoc:
		w.out.addBytes(dw.CFAAdvanceLoc | byte(steps))
	default:
		w.out.addBytes(dw.CFAAdvanceLoc4)
		w.out.addNumber(steps, 4)
	}
}

// addRule adds the instruction that gives a column a rule, or none that is known.
func (w *frameWriter) addRule(cie *callframe.CIE, column uint64, s *callframe.Span) {
	_, factor := cie.Factors()
	add := func(opcode byte, operands ...uint64) {
		w.out.addBytes(opcode)
		for _, operand := range operands {
			w.out.addULEB(operand)
		}
	}
	addFactored := func(offset int64) { w.out.Data = leb.AppendSigned(w.out.Data, offset/cmp.Or(factor, 1)) }
	var expression fragment
	if s != nil && !s.ExpressionAt.Empty() && !w.expressionWriter(cie).write(&expression, int(s.ExpressionAt.Low), int(s.ExpressionAt.High), 0) {
		s, expression = nil, fragment{}
	}
	size := uint64(len(expression.Data))
	switch {
	case column == callframe.CFAColumn && (s == nil || s.CFA.Expression != nil):
		add(dw.CFADefCFAExpression, size)
	case column == callframe.CFAColumn:
		cfa := s.CFA
		switch {
		case !cfa.Defined:
		case cfa.Space != 0 && cfa.Offset >= 0:
			add(dw.CFALLVMDefAspaceCFA, cfa.Register, uint64(cfa.Offset), cfa.Space)
		case cfa.Space != 0:
			add(dw.CFALLVMDefAspaceCFASF, cfa.Register)
			addFactored(cfa.Offset)
			w.out.addULEB(cfa.Space)
		case cfa.Offset >= 0:
			add(dw.CFADefCFA, cfa.Register, uint64(cfa.Offset))
		default:
			add(dw.CFADefCFASF, cfa.Register)
			addFactored(cfa.Offset)
		}
	case s == nil:
		add(dw.CFAUndefined, column)
	case s.IsInitial:
		add(dw.CFARestoreExtended, column)
		return
	default:
		switch rule := s.Rule; rule.Kind {
		case callframe.SameValue:
			add(dw.CFASameValue, column)
		case callframe.Offset:
			add(dw.CFAOffsetExtendedSF, column)
			addFactored(rule.Offset)
		case callframe.ValOffset:
			add(dw.CFAValOffsetSF, column)
			addFactored(rule.Offset)
		case callframe.Register:
			add(dw.CFARegister, column, rule.Register)
		case callframe.Expression:
			add(dw.CFAExpression, column, size)
		case callframe.ValExpression:
			add(dw.CFAValExpression, column, size)
		default:
			add(dw.CFAUndefined, column)
		}
	}
	w.out.add(&expression)
}
