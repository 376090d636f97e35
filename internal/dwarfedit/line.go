package dwarfedit

import (
	"encoding/binary"
	"errors"

	"github.com/dwarfgen/dwarfgen/internal/cursor"
	"github.com/dwarfgen/dwarfgen/internal/dw"
	"github.com/dwarfgen/dwarfgen/internal/leb"
)

// A lineTable is one table of .debug_line.
type lineTable struct {
	dw.Format
	start  int
	length attribute     // the field that counts the rest of the table
	paths  cursor.Cursor // the header from its directories on

	step          uint64 // minimum_instruction_length
	isStmt        bool   // at the start of a sequence
	lineBase      int64
	lineRange     uint64
	operandCounts []byte // of the standard opcodes, from 1

	sequences []sequence
}

// A sequence is a run of a line program that ends with DW_LNE_end_sequence.
type sequence struct {
	Range
	program     cursor.Cursor
	size        int // in bytes
	addressSize int
	// hasOtherOpcodes is set if it says more than its rows hold.
	hasOtherOpcodes bool
}

type row struct {
	address, file, column, isa, discriminator uint64
	line                                      int64
	isStmt                                    bool
	flags                                     []byte // the opcodes that set those which hold for one row only
}

func (s Sections) eachLineTable(visit func(*lineTable) error) error {
	return s.eachRecord(Line, func(start int, c *cursor.Cursor, offsetSize int) error {
		t := &lineTable{start: start, length: attribute{offset: c.Pos() - offsetSize, size: offsetSize, number: uint64(c.Left())}}
		t.Version, t.OffsetSize = int(c.U16()), offsetSize
		if t.Version >= 5 {
			c.Bytes(2) // the sizes of an address and a segment
		}
		h := c.Sub(c.Uint(offsetSize))
		t.step = uint64(h.U8())
		if t.Version >= 4 {
			h.U8() // maximum_operations_per_instruction
		}
		t.isStmt, t.lineBase, t.lineRange = h.U8() != 0, int64(int8(h.U8())), uint64(h.U8())
		t.operandCounts = h.Bytes(uint64(max(h.U8(), 1) - 1))
		if t.paths = h; h.Failed() || t.Version < 2 || t.Version > 5 || t.step == 0 || t.lineRange == 0 {
			return errUnknown
		}
		for c.Left() > 0 {
			if q, ended := t.run(c, func(*row) {}); ended {
				t.sequences = append(t.sequences, q)
			}
		}
		return visit(t)
	})
}

// run visits the rows of the sequence at c, except the one that ends it.
func (t *lineTable) run(c *cursor.Cursor, visit func(*row)) (q sequence, ended bool) {
	q = sequence{Range: Range{Low: ^uint64(0)}, program: *c, addressSize: 8}
	r := row{file: 1, line: 1, isStmt: t.isStmt}
	emit := func() {
		q.Low = min(q.Low, r.address)
		visit(&r)
		r.flags, r.discriminator = nil, 0
	}
	base := uint64(len(t.operandCounts)) + 1
	for c.Left() > 0 && !ended {
		opcode := c.U8()
		if special := uint64(opcode) - base; uint64(opcode) >= base {
			r.address += special / t.lineRange * t.step
			r.line += t.lineBase + int64(special%t.lineRange)
			emit()
			continue
		}
		switch opcode {
		case dw.LNSExtended:
			operation := c.Sub(c.ULEB())
			ended = q.runExtended(&operation, &r)
			if operation.Failed() {
				c.Fail(operation.Err())
			}
		case dw.LNSCopy:
			emit()
		case dw.LNSAdvancePC:
			r.address += c.ULEB() * t.step
		case dw.LNSConstAddPC:
			r.address += (255 - base) / t.lineRange * t.step
		case dw.LNSFixedAdvancePC:
			r.address += uint64(c.U16())
		case dw.LNSAdvanceLine:
			r.line += c.SLEB()
		case dw.LNSSetFile:
			r.file = c.ULEB()
		case dw.LNSSetColumn:
			r.column = c.ULEB()
		case dw.LNSSetISA:
			r.isa = c.ULEB()
		case dw.LNSNegateStmt:
			r.isStmt = !r.isStmt
		case dw.LNSSetBasicBlock, dw.LNSSetPrologueEnd, dw.LNSSetEpilogueBegin:
			r.flags = append(r.flags, opcode)
		default:
			q.hasOtherOpcodes = true
			for range t.operandCounts[opcode-1] {
				c.SkipLEB()
			}
		}
	}
	q.Low, q.High, q.size = min(q.Low, r.address), r.address, c.Pos()-q.program.Pos()
	return q, ended
}

func (q *sequence) runExtended(operation *cursor.Cursor, r *row) (ends bool) {
	switch operation.U8() {
	case dw.LNEEndSequence:
		return true
	case dw.LNESetAddress:
		if q.addressSize = operation.Left(); q.addressSize != 4 && q.addressSize != 8 {
			operation.Fail(errUnknown)
			return false
		}
		r.address = operation.Uint(q.addressSize)
	case dw.LNESetDiscriminator:
		r.discriminator = operation.ULEB()
	default:
		q.hasOtherOpcodes = true
	}
	return false
}

// without returns the program for what is left of a sequence once some code is
// taken out, and the ranges that it covers. A row that starts in that code goes
// whole, since only padding can follow it.
func (t *lineTable) without(q sequence, code Code) (program Piece, left []Range, err error) {
	var rows []row
	c := q.program
	t.run(&c, func(r *row) { rows = append(rows, *r) })
	w := sequenceWriter{table: t, addressSize: q.addressSize}
	for i, r := range rows {
		end := q.High
		if i+1 < len(rows) {
			end = rows[i+1].address
		}
		switch cut, isCut := code.FirstIn(Range{r.address, max(end, r.address+1)}); {
		case isCut && cut == r.address:
			w.end(cut)
		case r.address == q.High && !w.isOpen: // a row with no code, after the last that was taken out
		case isCut:
			w.add(r)
			w.end(cut)
		default:
			w.add(r)
		}
	}
	w.end(q.High)
	if q.hasOtherOpcodes && len(w.Data) > 0 {
		return Piece{}, nil, errors.New("a sequence that has a vendor's own opcodes cannot be split")
	}
	return w.Piece, w.ranges, nil
}

// A sequenceWriter spells rows with the standard opcodes.
type sequenceWriter struct {
	Piece
	table       *lineTable
	addressSize int
	isOpen      bool
	last        row
	ranges      []Range
}

func (w *sequenceWriter) addExtended(opcode byte, size int) {
	w.addBytes(dw.LNSExtended, byte(1+size), opcode)
}

func (w *sequenceWriter) moveTo(address uint64) {
	if distance := address - w.last.address; w.isOpen && address >= w.last.address && distance%w.table.step == 0 {
		w.addBytes(dw.LNSAdvancePC)
		w.addULEB(distance / w.table.step)
		return
	}
	w.addExtended(dw.LNESetAddress, w.addressSize)
	w.addField(address, w.addressSize, "")
}

func (w *sequenceWriter) set(opcode byte, old, value uint64) {
	if value != old {
		w.addBytes(opcode)
		w.addULEB(value)
	}
}

func (w *sequenceWriter) add(r row) {
	w.moveTo(r.address)
	if !w.isOpen {
		w.isOpen, w.last = true, row{file: 1, line: 1, isStmt: w.table.isStmt}
		w.ranges = append(w.ranges, Range{Low: r.address})
	}
	w.set(dw.LNSSetFile, w.last.file, r.file)
	w.set(dw.LNSSetColumn, w.last.column, r.column)
	w.set(dw.LNSSetISA, w.last.isa, r.isa)
	if r.line != w.last.line {
		w.Data = leb.AppendSigned(append(w.Data, dw.LNSAdvanceLine), r.line-w.last.line)
	}
	if r.isStmt != w.last.isStmt {
		w.addBytes(dw.LNSNegateStmt)
	}
	if r.discriminator != 0 {
		operand := binary.AppendUvarint(nil, r.discriminator)
		w.addExtended(dw.LNESetDiscriminator, len(operand))
		w.addBytes(operand...)
	}
	w.addBytes(r.flags...)
	w.addBytes(dw.LNSCopy)
	w.last = r
}

// end closes the sequence, if one is open.
func (w *sequenceWriter) end(address uint64) {
	if w.isOpen {
		w.moveTo(address)
		w.addExtended(dw.LNEEndSequence, 0)
		w.isOpen, w.ranges[len(w.ranges)-1].High = false, address
	}
}
