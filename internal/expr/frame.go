package expr

import (
	"errors"
	"fmt"
	"maps"
	"math"

	"github.com/dwarfgen/dwarfgen/internal/cursor"
)

// Frame is the row of .debug_frame's table for one address.
type Frame struct {
	format    Format
	cfa       cfaRule
	registers map[uint64]registerRule
}

type cfaRule struct {
	defined         bool
	register, space uint64
	offset          int64
	expression      []byte // wins over the rest when not nil
}

type registerRule struct {
	kind       byte // the DW_CFA instruction that it is normalised to
	number     int64
	expression []byte
}

// The call frame instructions.
const (
	cfaNop              = 0x00
	cfaSetLoc           = 0x01
	cfaAdvanceLoc1      = 0x02
	cfaAdvanceLoc2      = 0x03
	cfaAdvanceLoc4      = 0x04
	cfaOffsetExtended   = 0x05
	cfaRestoreExtended  = 0x06
	cfaUndefined        = 0x07
	cfaSameValue        = 0x08
	cfaRegister         = 0x09
	cfaRememberState    = 0x0a
	cfaRestoreState     = 0x0b
	cfaDefine           = 0x0c
	cfaDefineRegister   = 0x0d
	cfaDefineOffset     = 0x0e
	cfaDefineExpression = 0x0f
	cfaExpression       = 0x10
	cfaOffsetExtendedSF = 0x11
	cfaDefineSF         = 0x12
	cfaDefineOffsetSF   = 0x13
	cfaValueOffset      = 0x14
	cfaValueOffsetSF    = 0x15
	cfaValueExpression  = 0x16
	cfaGNUArgumentsSize = 0x2e
	cfaDefineInSpace    = 0x30
	cfaDefineInSpaceSF  = 0x31
	cfaAdvanceLoc       = 0x40 // these three hold an operand in the low six bits
	cfaOffset           = 0x80
	cfaRestore          = 0xc0
)

// Limits on one function's rules.
const (
	maxFrameRegisters      = 4096
	maxRememberedRegisters = 1 << 20
)

// FindFrame reads the rules for pc from a relocated .debug_frame section.
func FindFrame(section []byte, pc uint64, f Format) (*Frame, error) {
	parsed := map[uint64]*common{}
	for c := cursor.New(section); c.Left() > 0; {
		body, id, isCommon := frameEntry(&c)
		if c.Err() != nil {
			return nil, fmt.Errorf(".debug_frame: %w", c.Err())
		}
		if isCommon || body.Err() != nil {
			continue
		}
		if parsed[id] == nil {
			parsed[id] = parseCommon(section, id, f)
		}
		cie := parsed[id]
		start, size := body.Uint(cie.addressSize), body.Uint(cie.addressSize)
		if pc < start || pc-start >= size {
			continue
		}
		if cie.err != nil {
			return nil, fmt.Errorf(".debug_frame at %#x: %w", id, cie.err)
		}
		p := frameProgram{common: cie, at: start, pc: pc, row: Frame{format: f, registers: map[uint64]registerRule{}}}
		if err := p.runBoth(body); err != nil {
			return nil, fmt.Errorf(".debug_frame: %w", err)
		}
		return &p.row, nil
	}
	return nil, errors.New(".debug_frame does not cover this address")
}

// frameEntry takes a CIE or an FDE, in either DWARF format.
func frameEntry(c *cursor.Cursor) (body cursor.Cursor, id uint64, isCommon bool) {
	length, idSize, commonID := c.Uint(4), 4, uint64(math.MaxUint32)
	if length == math.MaxUint32 {
		length, idSize, commonID = c.Uint(8), 8, math.MaxUint64
	}
	body = cursor.New(c.Bytes(length))
	id = body.Uint(idSize)
	return body, id, id == commonID
}

// common is a CIE.
type common struct {
	addressSize  int
	codeFactor   uint64
	dataFactor   int64
	instructions cursor.Cursor
	err          error
}

func parseCommon(section []byte, offset uint64, f Format) *common {
	cie := &common{addressSize: f.addressSize()}
	c := cursor.New(section)
	c.Bytes(offset)
	body, _, isCommon := frameEntry(&c)
	version, augmentation := body.Uint(1), body.Uint(1)
	if !isCommon || augmentation != 0 || version != 1 && version != 3 && version != 4 {
		cie.err = errors.New("no CIE of a known version and without augmentation")
		return cie
	}
	if version == 4 {
		cie.addressSize = int(body.Uint(1))
		if body.Uint(1) != 0 {
			cie.err = errors.New("the CIE has segment selectors")
		}
	}
	cie.codeFactor, cie.dataFactor = body.ULEB(), body.SLEB()
	if version == 1 { // the return address column
		body.Uint(1)
	} else {
		body.ULEB()
	}
	cie.instructions = body
	return cie
}

type frameProgram struct {
	*common
	at, pc     uint64
	row        Frame
	initial    map[uint64]registerRule
	remembered []Frame
	copied     int // rules copied into remembered
}

func (p *frameProgram) runBoth(own cursor.Cursor) error {
	if err := p.run(p.instructions); err != nil {
		return err
	}
	p.initial = maps.Clone(p.row.registers)
	return p.run(own)
}

func (p *frameProgram) run(c cursor.Cursor) error {
	for c.Left() > 0 && p.at <= p.pc {
		code := c.U8()
		low := uint64(code & 0x3f)
		switch code & 0xc0 {
		case cfaAdvanceLoc:
			p.at += low * p.codeFactor
		case cfaOffset:
			p.row.registers[low] = registerRule{kind: cfaOffset, number: int64(c.ULEB()) * p.dataFactor}
		case cfaRestore:
			p.row.registers[low] = p.initial[low]
		default:
			if !p.changeRow(code, &c) && !p.changeCFA(code, &c) && !p.changeRegister(code, &c) {
				return fmt.Errorf("unknown instruction %#02x", code)
			}
		}
		if len(p.row.registers) > maxFrameRegisters || p.copied > maxRememberedRegisters {
			return fmt.Errorf("%w: rules for more than %d registers, or more than %d remembered",
				ErrLimit, maxFrameRegisters, maxRememberedRegisters)
		}
	}
	return c.Err()
}

func (p *frameProgram) changeRow(code byte, c *cursor.Cursor) bool {
	switch code {
	case cfaNop:
	case cfaGNUArgumentsSize:
		c.ULEB()
	case cfaSetLoc:
		p.at = c.Uint(p.addressSize)
	case cfaAdvanceLoc1, cfaAdvanceLoc2, cfaAdvanceLoc4:
		p.at += c.Uint(1<<(code-cfaAdvanceLoc1)) * p.codeFactor
	case cfaRememberState:
		p.remembered = append(p.remembered, p.row)
		p.row.registers = maps.Clone(p.row.registers)
		p.copied += 8 + len(p.row.registers)
	case cfaRestoreState:
		last := len(p.remembered) - 1
		if last < 0 {
			c.Fail(errors.New("a state is restored that was not remembered"))
			break
		}
		p.row, p.remembered = p.remembered[last], p.remembered[:last]
	default:
		return false
	}
	return true
}

func (p *frameProgram) changeCFA(code byte, c *cursor.Cursor) bool {
	cfa := &p.row.cfa
	switch code {
	case cfaDefine, cfaDefineInSpace:
		*cfa = cfaRule{defined: true, register: c.ULEB(), offset: int64(c.ULEB())}
	case cfaDefineSF, cfaDefineInSpaceSF:
		*cfa = cfaRule{defined: true, register: c.ULEB(), offset: c.SLEB() * p.dataFactor}
	case cfaDefineRegister:
		cfa.defined, cfa.register, cfa.expression = true, c.ULEB(), nil
	case cfaDefineOffset:
		cfa.offset = int64(c.ULEB())
	case cfaDefineOffsetSF:
		cfa.offset = c.SLEB() * p.dataFactor
	case cfaDefineExpression:
		*cfa = cfaRule{defined: true, expression: c.Bytes(c.ULEB())}
	default:
		return false
	}
	if code == cfaDefineInSpace || code == cfaDefineInSpaceSF {
		cfa.space = c.ULEB()
	}
	return true
}

func (p *frameProgram) changeRegister(code byte, c *cursor.Cursor) bool {
	register, rule := c.ULEB(), registerRule{kind: code}
	switch code {
	case cfaUndefined, cfaSameValue:
	case cfaRestoreExtended:
		rule = p.initial[register]
	case cfaRegister:
		rule.number = int64(c.ULEB())
	case cfaOffsetExtended:
		rule = registerRule{kind: cfaOffset, number: int64(c.ULEB()) * p.dataFactor}
	case cfaOffsetExtendedSF:
		rule = registerRule{kind: cfaOffset, number: c.SLEB() * p.dataFactor}
	case cfaValueOffset:
		rule.number = int64(c.ULEB()) * p.dataFactor
	case cfaValueOffsetSF:
		rule = registerRule{kind: cfaValueOffset, number: c.SLEB() * p.dataFactor}
	case cfaExpression, cfaValueExpression:
		rule.expression = c.Bytes(c.ULEB())
	default:
		return false
	}
	p.row.registers[register] = rule
	return true
}

// CFA returns the canonical frame address.
func (f *Frame) CFA(m *Machine) (Location, error) {
	if !f.cfa.defined {
		return Location{}, errors.New(".debug_frame gives no frame address here")
	}
	if f.cfa.expression != nil {
		e, err := f.decode(m, f.cfa.expression)
		if err != nil {
			return Location{}, err
		}
		return m.Evaluate(e)
	}
	base, err := m.Base(InRegister(f.cfa.register))
	if f.cfa.space != 0 {
		base = base.Within(f.cfa.space)
	}
	return base.Plus(f.cfa.offset), err
}

// AtEntry returns where the value lies that a register had when the function
// was called. A register with no rule is an error: whether it was kept is up
// to the calling convention.
func (f *Frame) AtEntry(m *Machine, register uint64) (Location, error) {
	rule := f.registers[register]
	var e Expression
	switch rule.kind {
	case cfaNop:
		return Location{}, fmt.Errorf(".debug_frame has no rule for register %d", register)
	case cfaUndefined:
		return Location{}, nil
	case cfaSameValue:
		return InRegister(register), nil
	case cfaRegister:
		return InRegister(uint64(rule.number)), nil
	case cfaOffset, cfaValueOffset:
		e = Expression{Make(OffsetConst, uint64(rule.number))}
	default:
		var err error
		if e, err = f.decode(m, rule.expression); err != nil {
			return Location{}, err
		}
	}
	if rule.kind == cfaValueOffset || rule.kind == cfaValueExpression {
		e = append(e, Make(StackValue))
	}
	cfa, err := f.CFA(m)
	if err != nil {
		return Location{}, err
	}
	return m.Evaluate(e, cfa)
}

func (f *Frame) decode(m *Machine, code []byte) (Expression, error) {
	if err := m.Budget.Spend(uint64(len(code))); err != nil {
		return nil, err
	}
	return Decode(code, f.format)
}
