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
	Sorted     bool   // no address in it falls
}

// LineExtension is a vendor's extended opcode in a line program.
type LineExtension struct {
	Opcode   uint8
	Sequence int       // index among the table's
	Row      int       // index of the next row in the sequence
	Operands [2]uint64 // its first bytes, read as ULEB128 numbers
	Data     []byte    // all that follows the opcode
}

// skimStep is how many rows [LineTable.Skim] passes for each that it keeps. Keeping
// all rows of a large program costs more in fresh memory than decoding them does.
const skimStep = 16

// Resume is where a line program goes on after a row.
type Resume struct {
	offset    uint32 // from the start of the program
	operation uint8  // op_index
}

// lineMachine runs a line program.
type lineMachine struct {
	*LineTable
	lines     *Lines // nil when part of the program is run again
	code      cursor.Cursor
	row       Row
	operation uint64 // op_index
	first     int    // index in lines.Rows of the sequence's first row
	err       error
}

// lineEvent is why a line machine stops.
type lineEvent uint8

const (
	addsRow lineEvent = iota
	endsSequence
	endsProgram // or has failed
)

// readProgram keeps the first row of each sequence, and then one in every step.
func (t *LineTable) readProgram(c cursor.Cursor, lines *Lines, step int) error {
	m := lineMachine{LineTable: t, lines: lines, code: c}
	m.startSequence()
	sorted, toPass := true, 1
	for {
		toPass -= m.passRows(toPass, math.MaxUint64)
		if toPass == 0 {
			m.keepRow()
			toPass = step
			continue
		}
		last := m.row.PC
		event := m.run()
		sorted = sorted && (last <= m.row.PC || event == endsProgram)
		switch {
		case event == addsRow && toPass == 1:
			m.keepRow()
			toPass = step
		case event == addsRow:
			toPass--
		case event == endsSequence:
			m.endSequence(m.row.PC, true, sorted)
			sorted, toPass = true, 1
		default:
			if len(lines.Rows) > m.first {
				m.endSequence(last, false, sorted)
			}
			return m.err
		}
	}
}

func (m *lineMachine) keepRow() {
	m.lines.Rows = append(m.lines.Rows, m.row)
	if m.skimming {
		m.lines.Resumes = append(m.lines.Resumes, Resume{uint32(m.code.Pos() - m.Program), uint8(m.operation)})
	}
}

// RowFrom returns the last row at or before pc, given an earlier row of its
// sequence that [LineTable.Skim] has kept. The sequence must be sorted.
func (t *LineTable) RowFrom(row Row, from Resume, pc uint64) Row {
	m := lineMachine{LineTable: t, code: t.body, row: row, operation: uint64(from.operation)}
	m.code.Bytes(uint64(t.Program-m.code.Pos()) + uint64(from.offset))
	for {
		m.passRows(math.MaxInt, pc)
		row = m.row
		if m.run() != addsRow || m.row.PC > pc {
			return row
		}
	}
}

// run executes opcodes up to one that adds a row or ends a sequence.
func (m *lineMachine) run() lineEvent {
	m.row.Discriminator = 0
	m.row.PrologueEnd, m.row.EpilogueBegin, m.row.BasicBlock = false, false, false
	for c := &m.code; c.Left() > 0; {
		start := c.Pos()
		switch op := c.U8(); {
		case int(op) >= m.OpcodeBase:
			special := op - uint8(m.OpcodeBase)
			m.advance(uint64(special / m.LineRange))
			m.row.Line += int32(m.LineBase) + int32(special%m.LineRange)
			return addsRow
		case op == dw.LNSCopy:
			return addsRow
		case op != dw.LNSExtended:
			m.runStandard(c, op)
		default:
			var ends bool
			if ends, m.err = m.runExtended(c); m.err != nil {
				return endsProgram
			} else if ends {
				return endsSequence
			}
		}
		if c.Failed() {
			m.err = defect.At(defect.LineProgram, ".debug_line", start, "the opcode runs past the end of its table")
		}
	}
	return endsProgram
}

// passRows moves on by at most count rows, to none past lastPC, and returns by how many.
// It is [lineMachine.run] for the short opcodes that make up nearly all of a program,
// and stops before a row that needs another. With the state in local variables, a row
// takes a third of the instructions.
func (m *lineMachine) passRows(count int, lastPC uint64) (passed int) {
	const longest = 4 // of these opcodes
	if m.maxOperations > 1 || m.OpcodeBase <= dw.LNSConstAddPC {
		return 0
	}
	code, pc, line, column, isStmt := m.code.Peek(), m.row.PC, m.row.Line, m.row.Column, m.row.IsStmt
	var discriminator uint32
	var end int // of the last row's opcodes
opcodes:
	for at := 0; passed < count && at+longest <= len(code); {
		next := (*[longest]byte)(code[at:])
		switch op := next[0]; {
		case int(op) >= m.OpcodeBase:
			special := op - uint8(m.OpcodeBase)
			pc += uint64(special/m.LineRange) * uint64(m.MinLength)
			line += int32(m.LineBase) + int32(special%m.LineRange)
		case op == dw.LNSSetColumn && next[1] < 0x80:
			column, at = int32(next[1]), at+2
			continue
		case op == dw.LNSNegateStmt:
			isStmt, at = !isStmt, at+1
			continue
		case op == dw.LNSCopy:
		case op == dw.LNSExtended && next[1] == 2 && next[2] == dw.LNESetDiscriminator && next[3] < 0x80:
			discriminator, at = uint32(next[3]), at+4
			continue
		case op == dw.LNSAdvanceLine && next[1] < 0x80:
			line, at = line+int32(int8(next[1]<<1)>>1), at+2
			continue
		case op == dw.LNSConstAddPC:
			pc, at = pc+uint64(uint8(255-m.OpcodeBase)/m.LineRange)*uint64(m.MinLength), at+1
			continue
		default:
			break opcodes
		}
		if pc > lastPC || pc < m.row.PC {
			break
		}
		at++
		m.row.PC, m.row.Line, m.row.Column, m.row.IsStmt, m.row.Discriminator = pc, line, column, isStmt, discriminator
		end, passed, discriminator = at, passed+1, 0
	}
	if passed > 0 {
		m.row.PrologueEnd, m.row.EpilogueBegin, m.row.BasicBlock = false, false, false
		m.code.Bytes(uint64(end))
	}
	return passed
}

func (m *lineMachine) startSequence() {
	m.row = Row{File: 1, Line: 1, IsStmt: m.DefaultIsStmt}
	m.operation = 0
	m.first = len(m.lines.Rows)
}

func (m *lineMachine) endSequence(high uint64, closed, sorted bool) {
	s := LineSequence{First: m.first, End: len(m.lines.Rows), Low: high, High: high, Closed: closed, Sorted: sorted}
	if s.End > s.First {
		s.Low = m.lines.Rows[s.First].PC
	}
	m.lines.Sequences = append(m.lines.Sequences, s)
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

func (m *lineMachine) runStandard(c *cursor.Cursor, op uint8) {
	switch op {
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

func (m *lineMachine) runExtended(c *cursor.Cursor) (endsSequence bool, err error) {
	start := c.Pos() - 1
	length := c.ULEB()
	body := c.Sub(length)
	op := body.U8()
	switch {
	case op == dw.LNEEndSequence:
		endsSequence = true
	case op == dw.LNESetDiscriminator:
		m.row.Discriminator = uint32(body.ULEB())
	case op == dw.LNESetAddress:
		size := body.Left()
		if !validAddressSize(size) || m.AddressSize != 0 && size != m.AddressSize {
			return false, defect.At(defect.LineProgram, ".debug_line", start, "DW_LNE_set_address has an address of %d bytes", size)
		}
		if m.lines != nil {
			m.AddressSize, m.Addresses = size, append(m.Addresses, Span{body.Pos(), size})
		}
		m.row.PC, m.operation = body.Uint(size), 0
	case op == dw.LNEDefineFile && m.lines != nil:
		m.DefinesFiles = true
		err = m.readPlainFile(&body, body.CString(), m.lines)
	case op >= dw.LNELoUser && m.lines != nil:
		operands := body
		m.Extensions = append(m.Extensions, LineExtension{
			op, len(m.lines.Sequences), len(m.lines.Rows) - m.first, [2]uint64{operands.ULEB(), operands.ULEB()}, body.Rest(),
		})
	default:
		body.Rest()
	}
	if err == nil && !c.Failed() && (body.Failed() || body.Left() > 0) {
		err = defect.At(defect.LineProgram, ".debug_line", start, "extended opcode %d does not fill its length of %d", op, length)
	}
	return endsSequence, err
}
