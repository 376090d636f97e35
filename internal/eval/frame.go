package eval

import (
	"errors"
	"fmt"

	"github.com/dwarfgen/dwarfgen/internal/callframe"
	"github.com/dwarfgen/dwarfgen/internal/expr"
)

// Frame runs the call frame rules of one address.
type Frame struct {
	*callframe.Row
	format expr.Format
}

// FindFrame returns the rules at pc. Their expressions are decoded by f.
func FindFrame(table *callframe.Table, pc uint64, f expr.Format) (*Frame, error) {
	row, err := table.RowAt(pc)
	if err != nil {
		return nil, err
	}
	return &Frame{row, f}, nil
}

// CFA returns the canonical frame address.
func (f *Frame) CFA(m *Machine) (Location, error) {
	rule := f.Row.CFA
	if !rule.Defined {
		return Location{}, errors.New(".debug_frame gives no frame address here")
	}
	if rule.Expression != nil {
		e, err := f.decode(m, rule.Expression)
		if err != nil {
			return Location{}, err
		}
		return m.Evaluate(e)
	}
	base, err := m.Base(InRegister(rule.Register))
	if rule.Space != 0 {
		base = base.Within(rule.Space)
	}
	return base.Plus(rule.Offset), err
}

// AtEntry returns where the value lies that a register had when the function
// was called. A register with no rule is an error: whether it was kept is up
// to the calling convention.
func (f *Frame) AtEntry(m *Machine, register uint64) (Location, error) {
	rule := f.Registers[register]
	var e expr.Expression
	switch rule.Kind {
	case callframe.NoRule:
		return Location{}, fmt.Errorf(".debug_frame has no rule for register %d", register)
	case callframe.Undefined:
		return Location{}, nil
	case callframe.SameValue:
		return InRegister(register), nil
	case callframe.Register:
		return InRegister(rule.Register), nil
	case callframe.Offset, callframe.ValOffset:
		e = expr.Expression{expr.Make(expr.OffsetConst, uint64(rule.Offset))}
	default:
		var err error
		if e, err = f.decode(m, rule.Expression); err != nil {
			return Location{}, err
		}
	}
	if rule.Kind == callframe.ValOffset || rule.Kind == callframe.ValExpression {
		e = append(e, expr.Make(expr.StackValue))
	}
	cfa, err := m.Host.CFA() // the host may have kept it
	if err != nil {
		return Location{}, err
	}
	return m.Evaluate(e, cfa)
}

func (f *Frame) decode(m *Machine, code []byte) (expr.Expression, error) {
	if err := m.Budget.Spend(len(code)); err != nil {
		return nil, err
	}
	return expr.Decode(code, f.format)
}
