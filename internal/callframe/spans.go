package callframe

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"math"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/cursor"
	"github.com/dwarfgen/dwarfgen/internal/dw"
	"github.com/dwarfgen/dwarfgen/internal/ranges"
)

// CFAColumn stands for the canonical frame address among the numbers of registers.
const CFAColumn = math.MaxUint64

// Span is the code over which one column of an FDE keeps one rule.
type Span struct {
	ranges.Range
	Column       uint64
	CFA          CFARule      // for CFAColumn
	Rule         Rule         // for a register
	IsInitial    bool         // it is the rule that the CIE gives
	ExpressionAt ranges.Range // where the rule's expression lies in the section, if it has one
}

func (s *Span) hasRuleOf(other *Span) bool {
	a, b := s.CFA, other.CFA
	return a.Defined == b.Defined && a.Register == b.Register && a.Space == b.Space && a.Offset == b.Offset && bytes.Equal(a.Expression, b.Expression) &&
		s.Rule.Kind == other.Rule.Kind && s.Rule.Offset == other.Rule.Offset && s.Rule.Register == other.Rule.Register &&
		bytes.Equal(s.Rule.Expression, other.Rule.Expression)
}

// Factors returns what the CIE's instructions multiply distances in code, and offsets in data, by.
func (cie *CIE) Factors() (code uint64, data int64) { return cie.codeFactor, cie.dataFactor }

// Instructions returns the bytes that give the CIE's initial rules.
func (cie *CIE) Instructions() []byte {
	c := cie.instructions
	return c.Rest()
}

// ExpressionRanges returns where the expressions of the CIE's instructions lie in the section.
func (cie *CIE) ExpressionRanges() (list []ranges.Range) {
	for c := cie.instructions; c.Left() > 0 && !cie.opaque; {
		if code := cie.decode(&c, 0).expression(); len(code) > 0 {
			list = append(list, rangeBefore(&c, code))
		}
	}
	return list
}

func (in instruction) expression() []byte {
	if in.opcode == setRule {
		return in.rule.Expression
	}
	return in.cfa.Expression
}

// rangeBefore returns where some bytes lie that c has just passed.
func rangeBefore(c *cursor.Cursor, data []byte) ranges.Range {
	return ranges.Range{Low: uint64(c.Pos() - len(data)), High: uint64(c.Pos())}
}

// Spans returns the rules of the canonical frame address, and of each register that
// the entry itself names, over all of its code. They are sorted by column and address.
func (f *FDE) Spans() ([]Span, error) {
	if f.CIE.opaque {
		return nil, &Error{f.CIE.table.Section, f.CIE.Offset, errors.New("the CIE has an unknown augmentation")}
	}
	h := history{
		program: program{Row: Row{FDE: f, Registers: map[uint64]Rule{}}, at: f.Low},
		columns: map[uint64][]Span{}, expressions: map[*byte]ranges.Range{},
	}
	if err := h.follow(f.CIE.instructions, func(uint64) {}); err != nil {
		return nil, &Error{f.CIE.table.Section, f.CIE.Offset, err}
	}
	h.initial, h.initialCFA = maps.Clone(h.Registers), h.CFA
	h.record(CFAColumn)
	if err := h.follow(f.instructions, h.record); err != nil {
		return nil, &Error{f.CIE.table.Section, f.Offset, err}
	}
	spans := slices.Concat(slices.Collect(maps.Values(h.columns))...)
	slices.SortFunc(spans, func(a, b Span) int { return cmp.Or(cmp.Compare(a.Column, b.Column), cmp.Compare(a.Low, b.Low)) })
	return spans, nil
}

// A history runs an FDE's instructions, and keeps each rule that a column has had.
type history struct {
	program
	initialCFA  CFARule
	columns     map[uint64][]Span
	expressions map[*byte]ranges.Range // by their first byte
}

// follow runs instructions one at a time, and reports each column that they may have changed.
func (h *history) follow(c cursor.Cursor, changed func(column uint64)) error {
	for c.Left() > 0 && h.at < h.FDE.High {
		one, at, before := c, h.at, h.Registers
		in := h.FDE.CIE.decode(&c, at)
		if err := cmp.Or(c.Err(), h.run(one.Sub(uint64(c.Pos()-one.Pos())), math.MaxUint64)); err != nil {
			return err
		}
		if code := in.expression(); len(code) > 0 {
			h.expressions[&code[0]] = rangeBefore(&c, code)
		}
		switch {
		case h.at < at:
			return errors.New("its rows go backwards")
		case in.opcode == setRule || in.opcode == dw.CFARestore:
			changed(in.register)
		case in.opcode == dw.CFARestoreState: // no register leaves the map, so the later one has them all
			for column := range before {
				changed(column)
			}
			fallthrough
		case in.opcode != dw.CFASetLoc:
			changed(CFAColumn)
		}
	}
	return nil
}

// record notes the rule that a column has from the present address on.
func (h *history) record(column uint64) {
	initial := h.span(column, h.initialCFA, h.initial, h.FDE.Low)
	initial.IsInitial = true
	now := h.span(column, h.CFA, h.Registers, h.at)
	now.IsInitial = now.hasRuleOf(&initial)
	spans := h.columns[column]
	if spans == nil {
		spans = []Span{initial}
	}
	if last := len(spans) - 1; spans[last].Low == h.at { // it covered no code
		spans = spans[:last]
	}
	if last := len(spans) - 1; last >= 0 && spans[last].hasRuleOf(&now) {
		spans[last].High = h.FDE.High
	} else {
		if last >= 0 {
			spans[last].High = h.at
		}
		spans = append(spans, now)
	}
	h.columns[column] = spans
}

func (h *history) span(column uint64, cfa CFARule, registers map[uint64]Rule, low uint64) Span {
	s := Span{Range: ranges.Range{Low: low, High: h.FDE.High}, Column: column, Rule: registers[column]}
	code := s.Rule.Expression
	if column == CFAColumn {
		s.CFA, s.Rule, code = cfa, Rule{}, cfa.Expression
	}
	if len(code) > 0 {
		s.ExpressionAt = h.expressions[&code[0]]
	}
	return s
}
