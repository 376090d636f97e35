package callframe

import (
	"cmp"
	"errors"
	"fmt"
	"maps"

	"github.com/dwarfgen/dwarfgen/internal/cursor"
	"github.com/dwarfgen/dwarfgen/internal/dw"
	"github.com/dwarfgen/dwarfgen/internal/limit"
)

// Limits on one function's rules.
const (
	maxRegisters  = 4096
	maxRemembered = 1 << 20 // rules copied by DW_CFA_remember_state, in all
)

// ErrNotCovered is the error for an address that no FDE covers.
var ErrNotCovered = errors.New("no call frame rules cover this address")

// Row holds the rules at one address.
type Row struct {
	FDE       *FDE
	CFA       CFARule
	Registers map[uint64]Rule // by DWARF number
}

// CFARule gives the canonical frame address: Register plus Offset, in the
// address space Space, unless there is an Expression.
type CFARule struct {
	Defined         bool
	Register, Space uint64
	Offset          int64 // in bytes
	Expression      []byte
}

// Rule says where the value is that a register had in the caller.
type Rule struct {
	Kind       RuleKind
	Offset     int64 // in bytes
	Register   uint64
	Expression []byte // it starts with the CFA on its stack
}

// RuleKind is one of DWARF's register rules.
type RuleKind uint8

// The kinds of rule.
const (
	NoRule        RuleKind = iota // the calling convention decides
	Undefined                     // the value is lost; of the return column, there is no caller
	SameValue                     // the register still holds it
	Offset                        // it is stored at the CFA plus Rule.Offset
	ValOffset                     // it is the CFA plus Rule.Offset
	Register                      // it is in Rule.Register
	Expression                    // Rule.Expression says where it is stored
	ValExpression                 // Rule.Expression computes it
)

// RowAt returns the rules at pc. If no FDE covers it, the error is the section's
// damage, if any, and otherwise [ErrNotCovered].
func (t *Table) RowAt(pc uint64) (*Row, error) {
	f := t.Find(pc)
	if f == nil {
		return nil, cmp.Or(t.Err, ErrNotCovered)
	}
	return f.RowAt(pc)
}

// IsEH reports whether the entry is one of .eh_frame.
func (f *FDE) IsEH() bool { return f.CIE.table.isEH }

// LacksCFA reports whether the entry starts with no rule for the canonical frame
// address, on which debuggers abort. One that cannot be read does not count.
func (f *FDE) LacksCFA() bool {
	first, err := f.RowAt(f.Low)
	return err == nil && !first.CFA.Defined
}

// RowAt returns the rules at pc, which is in the entry's code.
func (f *FDE) RowAt(pc uint64) (*Row, error) {
	if f.CIE.opaque {
		return nil, &Error{f.CIE.table.Section, f.CIE.Offset, errors.New("the CIE has an unknown augmentation")}
	}
	p := program{Row: Row{FDE: f, Registers: map[uint64]Rule{}}, at: f.Low}
	if err := p.run(f.CIE.instructions, pc); err != nil {
		return nil, &Error{f.CIE.table.Section, f.CIE.Offset, err}
	}
	p.initial = maps.Clone(p.Registers)
	if err := p.run(f.instructions, pc); err != nil {
		return nil, &Error{f.CIE.table.Section, f.Offset, err}
	}
	return &p.Row, nil
}

// program is the state of an FDE's instructions as they run.
type program struct {
	Row
	at         uint64          // where the row starts
	initial    map[uint64]Rule // the CIE's rules
	remembered []Row
	copied     int // rules copied into remembered
}

// run stops at the first row that starts past pc.
func (p *program) run(c cursor.Cursor, pc uint64) error {
	for c.Left() > 0 && p.at <= pc {
		switch in := p.FDE.CIE.decode(&c, p.at); in.opcode {
		case dw.CFASetLoc:
			p.at = in.address
		case setRule:
			p.Registers[in.register] = in.rule
		case dw.CFARestore:
			p.Registers[in.register] = p.initial[in.register]
		case dw.CFADefCFA:
			p.CFA = in.cfa
		case dw.CFADefCFARegister:
			p.CFA = CFARule{Defined: true, Register: in.cfa.Register, Space: p.CFA.Space, Offset: p.CFA.Offset}
		case dw.CFADefCFAOffset:
			p.CFA.Offset = in.cfa.Offset
		case dw.CFARememberState:
			const rowCost = 8 // an empty row takes as much memory as this many rules
			p.remembered = append(p.remembered, p.Row)
			p.Registers = maps.Clone(p.Registers)
			p.copied += rowCost + len(p.Registers)
		case dw.CFARestoreState:
			last := len(p.remembered) - 1
			if last < 0 {
				return errors.New("a state is restored that was not remembered")
			}
			p.Row, p.remembered = p.remembered[last], p.remembered[:last]
		}
		if len(p.Registers) > maxRegisters || p.copied > maxRemembered {
			return fmt.Errorf("%w: rules for more than %d registers, or more than %d remembered", limit.Err, maxRegisters, maxRemembered)
		}
	}
	return c.Err()
}
