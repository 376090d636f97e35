package dwarfedit

import (
	"encoding/binary"
	"errors"

	"github.com/dwarfgen/dwarfgen/internal/dw"
	"github.com/dwarfgen/dwarfgen/internal/dwarfread"
	"github.com/dwarfgen/dwarfgen/internal/leb"
	"github.com/dwarfgen/dwarfgen/internal/ranges"
)

// without returns the table's program once some code is taken out, and the ranges
// that it still covers. A row that starts in that code goes whole, since only
// padding can follow it.
func (t *lineTable) without(code ranges.Set) (program Piece, left []ranges.Range, err error) {
	w := rowWriter{table: t.LineTable}
	extensions := t.Extensions
	for n, q := range t.Sequences {
		isCut := len(code.Overlapping(ranges.Range{Low: q.Low, High: q.High})) > 0
		rows := t.Rows[q.First:q.End]
		for i, r := range rows {
			extent := ranges.Range{Low: r.PC, High: q.High}
			if i+1 < len(rows) {
				extent.High = rows[i+1].PC
			}
			isKept := !code.Contains(r.PC) && (w.isOpen || r.PC != q.High)
			for ; len(extensions) > 0 && (extensions[0].Sequence < n || extensions[0].Sequence == n && extensions[0].Row <= i); extensions = extensions[1:] {
				if isKept && isCut {
					return Piece{}, nil, errors.New("a sequence that has a vendor's own opcodes cannot be split")
				} else if isKept {
					w.addExtended(extensions[0].Opcode, extensions[0].Data)
				}
			}
			if !isKept {
				w.end(r.PC)
				continue
			}
			w.add(r)
			if cut := code.Overlapping(extent); len(cut) > 0 {
				w.end(cut[0].Low)
			}
		}
		w.end(q.High)
	}
	return w.Piece, w.covered, nil
}

// A rowWriter writes a line program for a header that exists already. Package
// linetable cannot serve, since it chooses its own version, opcodes and files.
type rowWriter struct {
	Piece
	table   *dwarfread.LineTable
	isOpen  bool
	last    dwarfread.Row
	covered []ranges.Range // by the sequences so far
}

func (w *rowWriter) addExtended(opcode byte, operands []byte) {
	w.addBytes(dw.LNSExtended)
	w.addULEB(uint64(1 + len(operands)))
	w.addBytes(opcode)
	w.addBytes(operands...)
}

// stepsTo returns how many instructions lie between the last row and an address.
// Where no whole number does, it sets the address and returns 0.
func (w *rowWriter) stepsTo(address uint64) uint64 {
	distance, step := address-w.last.PC, uint64(w.table.MinLength)
	if w.isOpen && address >= w.last.PC && distance%step == 0 {
		return distance / step
	}
	size := max(w.table.AddressSize, 4)
	w.addBytes(dw.LNSExtended, byte(1+size), dw.LNESetAddress)
	w.addField(address, size, "")
	return 0
}

// addIf adds a standard opcode with its operands, if the table has that opcode.
func (w *rowWriter) addIf(wanted bool, opcode byte, operands ...uint64) {
	if wanted && int(opcode) < w.table.OpcodeBase {
		w.addBytes(opcode)
		for _, operand := range operands {
			w.addULEB(operand)
		}
	}
}

func (w *rowWriter) add(r dwarfread.Row) {
	t, steps := w.table, w.stepsTo(r.PC)
	if !w.isOpen {
		w.isOpen, w.last = true, dwarfread.Row{File: 1, Line: 1, IsStmt: t.DefaultIsStmt}
		w.covered = append(w.covered, ranges.Range{Low: r.PC})
	}
	w.addIf(r.File != w.last.File, dw.LNSSetFile, uint64(r.File))
	w.addIf(r.Column != w.last.Column, dw.LNSSetColumn, uint64(r.Column))
	w.addIf(r.ISA != w.last.ISA, dw.LNSSetISA, uint64(r.ISA))
	w.addIf(r.IsStmt != w.last.IsStmt, dw.LNSNegateStmt)
	w.addIf(r.BasicBlock, dw.LNSSetBasicBlock)
	w.addIf(r.PrologueEnd, dw.LNSSetPrologueEnd)
	w.addIf(r.EpilogueBegin, dw.LNSSetEpilogueBegin)
	if r.Discriminator != 0 {
		w.addExtended(dw.LNESetDiscriminator, binary.AppendUvarint(nil, uint64(r.Discriminator)))
	}
	lines := int64(r.Line) - int64(w.last.Line)
	w.last = r
	if opcode, fits := w.specialOpcode(steps, lines); fits {
		w.addBytes(opcode)
		return
	}
	if lines != 0 {
		w.Data = leb.AppendSigned(append(w.Data, dw.LNSAdvanceLine), lines)
	}
	w.addIf(steps != 0, dw.LNSAdvancePC, steps)
	w.addBytes(dw.LNSCopy)
}

// specialOpcode returns the one opcode that advances the address and the line and adds a row.
func (w *rowWriter) specialOpcode(steps uint64, lines int64) (opcode byte, fits bool) {
	const highest = 255
	t := w.table
	lines -= int64(t.LineBase)
	n := uint64(lines) + steps*uint64(t.LineRange) + uint64(t.OpcodeBase)
	return byte(n), lines >= 0 && lines < int64(t.LineRange) && steps <= highest && n <= highest
}

// end closes the sequence, if one is open.
func (w *rowWriter) end(address uint64) {
	if w.isOpen {
		steps := w.stepsTo(address)
		w.addIf(steps != 0, dw.LNSAdvancePC, steps)
		w.addExtended(dw.LNEEndSequence, nil)
		w.isOpen, w.covered[len(w.covered)-1].High = false, address
	}
}
