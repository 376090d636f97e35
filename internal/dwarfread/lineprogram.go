package dwarfread

import (
	"math"

	"github.com/dwarfgen/dwarfgen/internal/cursor"
	"github.com/dwarfgen/dwarfgen/internal/defect"
	"github.com/dwarfgen/dwarfgen/internal/dw"
)

// Row is one row of a line table.
type Row struct {
	PC            uint64
	File          int32
	Line, Column  int32
	Discriminator uint32
	IsStmt        bool
	PrologueEnd   bool
	EpilogueBegin bool
	BasicBlock    bool
	ISA           uint32
}

// LineSequence is a run of a table's rows, without the one that ends it.
type LineSequence struct {
	First, End int    // indexes in Lines.Rows
	Low, High  uint64 // the addresses of its first and last rows
	Closed     bool   // by DW_LNE_end_sequence
}

// LineExtension is a vendor's extended opcode in a line program.
type LineExtension struct {
	Opcode   uint8
	Sequence int       // index among the table's
	Row      int       // index of the next row in the sequence
	Operands [2]uint64 // its first bytes, read as ULEB128 numbers
	Data     []byte    // all that follows the opcode
}

// lineMachine runs a line program.
type lineMachine struct {
	*LineTable
	*Lines
	row       Row
	operation uint64 // op_index
	first     int    // index of the sequence's first row
}

func (t *LineTable) readProgram(c *cursor.Cursor, lines *Lines) error {
	m := lineMachine{LineTable: t, Lines: lines}
	m.startSequence()
	for c.Left() > 0 {
		start := c.Pos()
		switch op := c.U8(); {
		case int(op) >= t.OpcodeBase:
			special := op - uint8(t.OpcodeBase)
			m.advance(uint64(special / t.LineRange))
			m.row.Line += int32(t.LineBase) + int32(special%t.LineRange)
			m.addRow()
		case op != dw.LNSExtended:
			m.runStandard(c, op)
		default:
			if err := m.runExtended(c); err != nil {
				return err
			}
		}
		if c.Failed() {
			return defect.At(defect.LineProgram, ".debug_line", start, "the opcode runs past the end of its table")
		}
	}
	if len(m.Rows) > m.first {
		m.endSequence(m.Rows[len(m.Rows)-1].PC, false)
	}
	return nil
}

func (m *lineMachine) startSequence() {
	m.row = Row{File: 1, Line: 1, IsStmt: m.DefaultIsStmt}
	m.operation = 0
	m.first = len(m.Rows)
}

func (m *lineMachine) endSequence(high uint64, closed bool) {
	s := LineSequence{First: m.first, End: len(m.Rows), Low: high, High: high, Closed: closed}
	if s.End > s.First {
		s.Low = m.Rows[s.First].PC
	}
	m.Sequences = append(m.Sequences, s)
	m.startSequence()
}

func (m *lineMachine) advance(operations uint64) {
	instructions := operations
	if m.maxOperations > 1 {
		instructions = (m.operation + operations) / m.maxOperations
		m.operation = (m.operation + operations) % m.maxOperations
	}
	m.row.PC += instructions * uint64(m.MinLength)
}

func (m *lineMachine) addRow() {
	m.Rows = append(m.Rows, m.row)
	m.row.Discriminator = 0
	m.row.PrologueEnd, m.row.EpilogueBegin, m.row.BasicBlock = false, false, false
}

func (m *lineMachine) runStandard(c *cursor.Cursor, op uint8) {
	switch op {
	case dw.LNSCopy:
		m.addRow()
	case dw.LNSAdvancePC:
		m.advance(c.ULEB())
	case dw.LNSAdvanceLine:
		m.row.Line += int32(c.SLEB()) // debuggers count lines in 32 bits too
	case dw.LNSSetFile:
		m.row.File = int32(min(c.ULEB(), math.MaxInt32))
	case dw.LNSSetColumn:
		m.row.Column = int32(min(c.ULEB(), math.MaxInt32))
	case dw.LNSNegateStmt:
		m.row.IsStmt = !m.row.IsStmt
	case dw.LNSConstAddPC:
		m.advance(uint64((255 - m.OpcodeBase) / int(m.LineRange)))
	case dw.LNSFixedAdvancePC:
		m.row.PC += uint64(c.U16())
		m.operation = 0
	case dw.LNSSetPrologueEnd:
		m.row.PrologueEnd = true
	case dw.LNSSetEpilogueBegin:
		m.row.EpilogueBegin = true
	case dw.LNSSetBasicBlock:
		m.row.BasicBlock = true
	case dw.LNSSetISA:
		m.row.ISA = uint32(c.ULEB())
	default:
		for range m.operandCounts[op-1] {
			c.SkipLEB()
		}
	}
}

func (m *lineMachine) runExtended(c *cursor.Cursor) error {
	start := c.Pos() - 1
	length := c.ULEB()
	body := c.Sub(length)
	op := body.U8()
	switch {
	case op == dw.LNEEndSequence:
		m.endSequence(m.row.PC, true)
	case op == dw.LNESetAddress:
		size := body.Left()
		if !validAddressSize(size) || m.AddressSize != 0 && size != m.AddressSize {
			return defect.At(defect.LineProgram, ".debug_line", start, "DW_LNE_set_address has an address of %d bytes", size)
		}
		m.AddressSize = size
		m.Addresses = append(m.Addresses, Span{body.Pos(), size})
		m.row.PC, m.operation = body.Uint(size), 0
	case op == dw.LNEDefineFile:
		m.DefinesFiles = true
		if err := m.readPlainFile(&body, body.CString(), m.Lines); err != nil {
			return err
		}
	case op == dw.LNESetDiscriminator:
		m.row.Discriminator = uint32(body.ULEB())
	case op >= dw.LNELoUser:
		operands := body
		m.Extensions = append(m.Extensions, LineExtension{
			op, len(m.Sequences), len(m.Rows) - m.first, [2]uint64{operands.ULEB(), operands.ULEB()}, body.Rest(),
		})
		return nil
	default:
		body.Rest()
	}
	if !c.Failed() && (body.Failed() || body.Left() > 0) {
		return defect.At(defect.LineProgram, ".debug_line", start, "extended opcode %d does not fill its length of %d", op, length)
	}
	return nil
}
