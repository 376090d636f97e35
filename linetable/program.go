package linetable

import (
	"encoding/binary"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/leb"
)

// The window of special opcodes.
const (
	lineBase   = -5
	lineRange  = 14
	opcodeBase = 13
	// constAdvance is what opConstAddPC adds to the address.
	constAdvance = (255 - opcodeBase) / lineRange
)

// Standard and extended opcodes.
const (
	opExtended         = 0
	opAdvancePC        = 2
	opAdvanceLine      = 3
	opSetFile          = 4
	opSetColumn        = 5
	opNegateStmt       = 6
	opConstAddPC       = 8
	opSetPrologueEnd   = 10
	opSetEpilogueBegin = 11
	extEndSequence     = 1
	extSetAddress      = 2
	extDiscriminator   = 4
)

func (t *Table) appendSequence(address uint64, size Offset, rows []Row) {
	b := append(t.data, opExtended, byte(1+t.config.AddressSize), extSetAddress)
	t.addresses = append(t.addresses, len(b))
	b = binary.LittleEndian.AppendUint64(b, address)[:len(b)+t.config.AddressSize]

	previous := &initialRow
	for i := 0; i < len(rows); i++ {
		r := &rows[i]
		switch {
		case uint64(r.File-t.firstFile()) >= uint64(len(t.files)):
			t.failf("offset %#x: %w: the table has no file %d", r.Address, ErrInvalid, r.File)
			return
		case r.Address&(1<<t.shift-1) != 0:
			t.failMisaligned(r.Address)
			return
		}
		b = appendRow(b, r, previous, t.shift)
		var done int
		b, done = t.appendPlainRows(b, rows[i:])
		i += done
		previous = &rows[i]
	}
	if advance := uint64(size-previous.Address) >> t.shift; advance == constAdvance {
		b = append(b, opConstAddPC)
	} else {
		b = leb.AppendUnsigned(append(b, opAdvancePC), advance)
	}
	t.data = append(b, opExtended, 1, extEndSequence)
}

// initialRow is the state in which every sequence starts.
var initialRow = Row{File: 1, Line: 1, IsStmt: true}

// appendRow encodes any row.
func appendRow(b []byte, r, previous *Row, shift uint) []byte {
	if r.File != previous.File {
		b = leb.AppendUnsigned(append(b, opSetFile), uint64(r.File))
	}
	if r.Column != previous.Column {
		b = leb.AppendUnsigned(append(b, opSetColumn), uint64(r.Column))
	}
	if r.IsStmt != previous.IsStmt {
		b = append(b, opNegateStmt)
	}
	if r.Discriminator != 0 {
		start := len(b)
		b = leb.AppendUnsigned(append(b, opExtended, 0, extDiscriminator), uint64(r.Discriminator))
		b[start+1] = byte(len(b) - start - 2)
	}
	if r.PrologueEnd {
		b = append(b, opSetPrologueEnd)
	}
	if r.EpilogueBegin {
		b = append(b, opSetEpilogueBegin)
	}
	lines := int64(r.Line) - int64(previous.Line)
	if lines < lineBase || lines >= lineBase+lineRange {
		b, lines = leb.AppendSigned(append(b, opAdvanceLine), lines), 0
	}
	special := uint64(lines - lineBase + opcodeBase)
	switch advance := uint64(r.Address-previous.Address) >> shift; {
	case special+advance*lineRange <= 255:
		special += advance * lineRange
	case special+(advance-constAdvance)*lineRange <= 255 && advance >= constAdvance:
		b = append(b, opConstAddPC)
		special += (advance - constAdvance) * lineRange
	default:
		b = leb.AppendUnsigned(append(b, opAdvancePC), advance)
	}
	return append(b, byte(special))
}

// appendPlainRows encodes the rows after rows[0] for as long as they are plain,
// and returns how many it did. A plain row stays in its file, has small operands
// and no flag but IsStmt. It gets the bytes that appendRow would give it, but
// they are put together in a register with no branch on the data: whether a line
// or column changes cannot be predicted, and the misses would be most of the time.
func (t *Table) appendPlainRows(b []byte, rows []Row) ([]byte, int) {
	const (
		maxAdvance = (255 - opcodeBase - lineRange + 1) / lineRange // fits with any line step
		batch      = 256
	)
	rows = rows[:min(len(rows), batch)]
	b = slices.Grow(b, 8*len(rows))
	n, buf, shift := len(b), b[:cap(b)], t.shift&31
	i := 1
	for ; i < len(rows); i++ {
		r, previous := &rows[i], &rows[i-1]
		step := uint32(r.Address - previous.Address)
		advance := step >> shift
		lines := int64(r.Line) - int64(previous.Line)
		if r.File != previous.File || uint64(lines+64) >= 128 || advance > maxAdvance ||
			r.Column>>7|r.Discriminator|(step^advance<<shift) != 0 || r.PrologueEnd || r.EpilogueBegin {
			break
		}
		// The opcodes are shifted in last first.
		far := bit(uint64(lines-lineBase) >= lineRange)
		word := uint64(lines)&(far-1) + (opcodeBase - lineBase) + uint64(advance)*lineRange
		word = word<<(16*far&63) | (opAdvanceLine|uint64(lines)&0x7f<<8)&-far
		negate := bit(r.IsStmt != previous.IsStmt)
		word = word<<(8*negate&63) | opNegateStmt&-negate
		moved := bit(r.Column != previous.Column)
		word = word<<(16*moved&63) | (opSetColumn|uint64(r.Column)<<8)&-moved
		binary.LittleEndian.PutUint64(buf[n:], word)
		n += int(1 + negate + 2*(far+moved))
	}
	return buf[:n], i - 1
}

// bit compiles to a flag move, not a branch.
func bit(condition bool) uint64 {
	if condition {
		return 1
	}
	return 0
}
