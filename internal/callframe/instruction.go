package callframe

import (
	"fmt"

	"github.com/dwarfgen/dwarfgen/internal/cursor"
	"github.com/dwarfgen/dwarfgen/internal/dw"
)

// instruction is one call frame instruction with its factors applied. Those that
// differ only in their encoding share an opcode: every advance is DW_CFA_set_loc.
type instruction struct {
	opcode   byte
	address  uint64 // of DW_CFA_set_loc
	register uint64 // whose rule changes
	rule     Rule
	cfa      CFARule // the parts that the opcode sets
}

// setRule is the opcode of every instruction that gives a register a rule.
const setRule = dw.CFAOffset

// decode reads the next instruction. at is the address that the program has reached.
func (cie *CIE) decode(c *cursor.Cursor, at uint64) instruction {
	const operandBits = 0x3f
	opcode := c.U8()
	operand := uint64(opcode & operandBits)
	if opcode > operandBits {
		opcode &^= operandBits
	}
	switch opcode {
	case dw.CFANop, dw.CFARememberState, dw.CFARestoreState:
		return instruction{opcode: opcode}
	case dw.CFAGNUArgsSize:
		c.SkipLEB()
		return instruction{opcode: dw.CFANop}
	case dw.CFASetLoc:
		return instruction{opcode: dw.CFASetLoc, address: cie.address(c)}
	case dw.CFAAdvanceLoc:
		return instruction{opcode: dw.CFASetLoc, address: at + operand*cie.codeFactor}
	case dw.CFAAdvanceLoc1, dw.CFAAdvanceLoc2, dw.CFAAdvanceLoc4:
		size := 1 << (opcode - dw.CFAAdvanceLoc1)
		return instruction{opcode: dw.CFASetLoc, address: at + c.Uint(size)*cie.codeFactor}
	case dw.CFARestore:
		return instruction{opcode: dw.CFARestore, register: operand}
	case dw.CFARestoreExtended:
		return instruction{opcode: dw.CFARestore, register: c.ULEB()}
	case dw.CFAOffset:
		return instruction{opcode: setRule, register: operand, rule: cie.decodeRule(c, dw.CFAOffsetExtended)}
	case dw.CFAUndefined, dw.CFASameValue, dw.CFARegister, dw.CFAExpression, dw.CFAValExpression, dw.CFAOffsetExtended,
		dw.CFAOffsetExtendedSF, dw.CFAGNUNegativeOffsetExtended, dw.CFAValOffset, dw.CFAValOffsetSF:
		return instruction{opcode: setRule, register: c.ULEB(), rule: cie.decodeRule(c, opcode)}
	}
	return cie.decodeCFA(c, opcode)
}

// decodeRule reads the operands that follow the register's number.
func (cie *CIE) decodeRule(c *cursor.Cursor, opcode byte) Rule {
	switch opcode {
	case dw.CFAUndefined:
		return Rule{Kind: Undefined}
	case dw.CFASameValue:
		return Rule{Kind: SameValue}
	case dw.CFARegister:
		return Rule{Kind: Register, Register: c.ULEB()}
	case dw.CFAExpression:
		return Rule{Kind: Expression, Expression: c.Bytes(c.ULEB())}
	case dw.CFAValExpression:
		return Rule{Kind: ValExpression, Expression: c.Bytes(c.ULEB())}
	case dw.CFAOffsetExtended:
		return Rule{Kind: Offset, Offset: int64(c.ULEB()) * cie.dataFactor}
	case dw.CFAOffsetExtendedSF:
		return Rule{Kind: Offset, Offset: c.SLEB() * cie.dataFactor}
	case dw.CFAGNUNegativeOffsetExtended:
		return Rule{Kind: Offset, Offset: -int64(c.ULEB()) * cie.dataFactor}
	case dw.CFAValOffset:
		return Rule{Kind: ValOffset, Offset: int64(c.ULEB()) * cie.dataFactor}
	default: // DW_CFA_val_offset_sf
		return Rule{Kind: ValOffset, Offset: c.SLEB() * cie.dataFactor}
	}
}

func (cie *CIE) decodeCFA(c *cursor.Cursor, opcode byte) instruction {
	in := instruction{opcode: dw.CFADefCFA, cfa: CFARule{Defined: true}}
	switch opcode {
	case dw.CFADefCFA, dw.CFALLVMDefAspaceCFA:
		in.cfa.Register, in.cfa.Offset = c.ULEB(), int64(c.ULEB())
	case dw.CFADefCFASF, dw.CFALLVMDefAspaceCFASF:
		in.cfa.Register, in.cfa.Offset = c.ULEB(), c.SLEB()*cie.dataFactor
	case dw.CFADefCFAExpression:
		in.cfa.Expression = c.Bytes(c.ULEB())
	case dw.CFADefCFARegister:
		in.opcode, in.cfa.Register = dw.CFADefCFARegister, c.ULEB()
	case dw.CFADefCFAOffset:
		in.opcode, in.cfa.Offset = dw.CFADefCFAOffset, int64(c.ULEB())
	case dw.CFADefCFAOffsetSF:
		in.opcode, in.cfa.Offset = dw.CFADefCFAOffset, c.SLEB()*cie.dataFactor
	default:
		c.Fail(fmt.Errorf("call frame opcode %#x is unknown", opcode))
	}
	if opcode == dw.CFALLVMDefAspaceCFA || opcode == dw.CFALLVMDefAspaceCFASF {
		in.cfa.Space = c.ULEB()
	}
	return in
}

// Survey is what a checker needs to know of all the instructions of one entry.
// It is empty if an unknown augmentation hides them.
type Survey struct {
	Expressions [][]byte
	Registers   []uint64 // that get a rule, but for one that says that nothing has changed
	MovesCFA    bool     // a row after the first has another rule for the CFA
	Advance     uint64   // how far into the code the last row starts, in bytes
}

// Survey decodes the CIE's instructions.
func (cie *CIE) Survey() (Survey, error) { return cie.survey(cie.Offset, cie.instructions, 0) }

// Survey decodes the FDE's own instructions.
func (f *FDE) Survey() (Survey, error) { return f.CIE.survey(f.Offset, f.instructions, f.Low) }

func (cie *CIE) survey(offset int, c cursor.Cursor, low uint64) (Survey, error) {
	var s Survey
	for c.Left() > 0 && !cie.opaque {
		in := cie.decode(&c, low+s.Advance)
		if in.opcode == setRule && in.rule.Kind != SameValue {
			s.Registers = append(s.Registers, in.register)
		}
		s.MovesCFA = s.MovesCFA || in.cfa.Defined && s.Advance > 0
		switch {
		case c.Failed():
			return Survey{}, &Error{cie.table.Section, offset, c.Err()}
		case in.opcode == dw.CFASetLoc:
			s.Advance = in.address - low
		case in.rule.Expression != nil:
			s.Expressions = append(s.Expressions, in.rule.Expression)
		case in.cfa.Expression != nil:
			s.Expressions = append(s.Expressions, in.cfa.Expression)
		}
	}
	return s, nil
}
