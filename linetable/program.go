package linetable

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/dw"
	"github.com/dwarfgen/dwarfgen/internal/leb"
	"github.com/dwarfgen/dwarfgen/internal/rowstep"
)

// The window of special opcodes.
const (
	lineBase   = -5
	lineRange  = 14
	opcodeBase = 13
	// constAdvance is what DW_LNS_const_add_pc adds to the address.
	constAdvance = (255 - opcodeBase) / lineRange
)

// appendSequence adds nothing and returns false if the rows are out of order.
func (t *Table) appendSequence(address uint64, size Offset, rows []Row, runs []rowstep.Run) (sorted bool) {
	b := append(t.data, dw.LNSExtended, byte(1+t.config.AddressSize), dw.LNESetAddress)
	field := len(b)
	b = binary.LittleEndian.AppendUint64(b, address)[:field+t.config.AddressSize]

	previous, from := initialRow, 0
	for i := 0; i <= len(runs); i++ {
		run := rowstep.Run{Before: len(rows)}
		if i < len(runs) {
			run = runs[i]
		}
		b, sorted = t.appendRows(b, rows[from:run.Before], &previous)
		if !sorted || t.err != nil {
			return sorted
		}
		b, from = append(appendSteps(b, run.Steps, &previous, t.shift), run.Opcodes...), run.Before
	}
	if previous.Address >= size {
		t.failf("offset %#x: %w: the code ends at %#x", previous.Address, ErrRange, size)
		return true
	}
	if advance := uint64(size-previous.Address) >> t.shift; advance == constAdvance {
		b = append(b, dw.LNSConstAddPC)
	} else {
		b = leb.AppendUnsigned(append(b, dw.LNSAdvancePC), advance)
	}
	t.data, t.addresses = append(b, dw.LNSExtended, 1, dw.LNEEndSequence), append(t.addresses, field)
	return true
}

// appendRows encodes rows that follow at, and moves that to the last of them.
func (t *Table) appendRows(b []byte, rows []Row, at *Row) (_ []byte, sorted bool) {
	previous, firstFile := at, t.firstFile()
	for i := 0; i < len(rows); i++ {
		r := &rows[i]
		switch {
		case r.Address < previous.Address:
			return b, false
		case uint64(r.File-firstFile) >= uint64(len(t.files)):
			t.failf("offset %#x: %w: the table has no file %d", r.Address, ErrInvalid, r.File)
			return b, true
		case r.Address&(1<<t.shift-1) != 0:
			t.failMisaligned(r.Address)
			return b, true
		}
		b = slices.Grow(appendRow(b, r, previous, t.shift), len(plainBuffer{}))
		size, done := putPlainRows((*plainBuffer)(b[len(b):cap(b)]), rows[i:min(len(rows), i+plainBatch)], t.shift)
		b, i = b[:len(b)+size], i+done
		previous = &rows[i]
	}
	*at = *previous
	return b, true
}

// initialRow is the state in which every sequence starts.
var initialRow = Row{File: 1, Line: 1, IsStmt: true}

// appendRow encodes any row.
func appendRow(b []byte, r, previous *Row, shift uint) []byte {
	if r.File != previous.File {
		b = leb.AppendUnsigned(append(b, dw.LNSSetFile), uint64(r.File))
	}
	b = appendColumnAndStmt(b, r.Column, r.IsStmt, previous)
	if r.Discriminator != 0 {
		start := len(b)
		b = leb.AppendUnsigned(append(b, dw.LNSExtended, 0, dw.LNESetDiscriminator), uint64(r.Discriminator))
		b[start+1] = byte(len(b) - start - 2)
	}
	if r.PrologueEnd {
		b = append(b, dw.LNSSetPrologueEnd)
	}
	if r.EpilogueBegin {
		b = append(b, dw.LNSSetEpilogueBegin)
	}
	return appendMove(b, int64(r.Line)-int64(previous.Line), uint64(r.Address-previous.Address)>>shift)
}

func appendColumnAndStmt(b []byte, column uint32, isStmt bool, previous *Row) []byte {
	if column != previous.Column {
		b = leb.AppendUnsigned(append(b, dw.LNSSetColumn), uint64(column))
	}
	if isStmt != previous.IsStmt {
		b = append(b, dw.LNSNegateStmt)
	}
	return b
}

// appendMove moves by some lines and units of address, and adds a row there.
func appendMove(b []byte, lines int64, advance uint64) []byte {
	if lines < lineBase || lines >= lineBase+lineRange {
		b, lines = leb.AppendSigned(append(b, dw.LNSAdvanceLine), lines), 0
	}
	special := uint64(lines - lineBase + opcodeBase)
	switch {
	case special+advance*lineRange <= 255:
		special += advance * lineRange
	case special+(advance-constAdvance)*lineRange <= 255 && advance >= constAdvance:
		b = append(b, dw.LNSConstAddPC)
		special += (advance - constAdvance) * lineRange
	default:
		b = leb.AppendUnsigned(append(b, dw.LNSAdvancePC), advance)
	}
	return append(b, byte(special))
}

// A plain row stays in its file, has small operands and no flag but IsStmt.
const (
	plainBatch      = 128
	maxPlainAdvance = (255 - opcodeBase - lineRange + 1) / lineRange // fits with any line step
)

// lineSteps holds, for a step of -64 to 63 lines, the opcodes that make it and
// add a row at the same address: advance_line if needed, then a special opcode.
// Those of lineSteps[1] first negate is_stmt.
var lineSteps = func() (steps [2][128]opcodes) {
	for i := range steps[0] {
		lines := i - 64
		o := opcodes{dw.LNSAdvanceLine | uint32(lines&0x7f)<<8 | (opcodeBase-lineBase)<<16, lineRange << 16, 3}
		if lines >= lineBase && lines < lineBase+lineRange {
			o = opcodes{bytes: uint32(lines - lineBase + opcodeBase), perAdvance: lineRange, size: 1}
		}
		steps[0][i], steps[1][i] = o, opcodes{o.bytes<<8 | dw.LNSNegateStmt, o.perAdvance << 8, o.size + 1}
	}
	return steps
}()

type opcodes struct {
	bytes      uint32 // first byte lowest
	perAdvance uint32 // what one unit of address adds to them
	size       uint64
}

// plainBuffer has room for a batch, and for the stores that run past its last row.
type plainBuffer [plainRoom + 8]byte

const plainRoom = 8 * plainBatch

// putPlainRows encodes the rows after rows[0] for as long as they are plain, and
// returns how many bytes and rows that made. They get the bytes that appendRow
// would give them, but with no branch on the data: whether a line or column
// changes cannot be predicted, and the misses would be most of the time. Each
// opcode is written regardless, and kept only by moving past it.
func putPlainRows(out *plainBuffer, rows []Row, shift uint) (size, done int) {
	var n uint64
	previous := &rows[0]
	_ = out[0]
	for ; done+1 < len(rows); done++ {
		r := &rows[done+1]
		// Rotating puts the bits of a misaligned step on top; a backward one is large too.
		advance := bits.RotateLeft64(uint64(r.Address)-uint64(previous.Address), -int(shift))
		step := uint64(r.Line) - uint64(previous.Line) + 64
		if r.File != previous.File || r.Column >= 128 || r.Discriminator != 0 || step >= 128 || advance > maxPlainAdvance ||
			r.PrologueEnd || r.EpilogueBegin {
			break
		}
		// The masks change nothing, but spare the bounds checks.
		line, moved := &lineSteps[bit(r.IsStmt != previous.IsStmt)&1][step], bit(r.Column != previous.Column)
		n &= plainRoom - 1
		binary.LittleEndian.PutUint16(out[n:n+2], dw.LNSSetColumn|uint16(r.Column)<<8)
		n = (n + 2*moved) & (plainRoom - 1)
		binary.LittleEndian.PutUint32(out[n:n+4], line.bytes+uint32(advance)*line.perAdvance)
		n, previous = n+line.size, r
	}
	return int(n), done
}

// bit compiles to a flag move, not a branch.
func bit(condition bool) uint64 {
	if condition {
		return 1
	}
	return 0
}
