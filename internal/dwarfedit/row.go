package dwarfedit

import (
	"cmp"
	"encoding/binary"

	"github.com/dwarfgen/dwarfgen/internal/dw"
	"github.com/dwarfgen/dwarfgen/internal/dwarfread"
	"github.com/dwarfgen/dwarfgen/internal/leb"
)

// A rowWriter writes a line program for a header that exists already. Package
// linetable cannot serve, since it chooses its own version, opcodes and files.
type rowWriter struct {
	*Piece
	table      *dwarfread.LineTable
	isOpen     bool
	last       dwarfread.Row
	addAddress func(p *Piece, address uint64, size int)
}

func (w *rowWriter) addExtended(opcode byte, operands []byte) {
	w.addBytes(dw.LNSExtended)
	w.addULEB(uint64(1 + len(operands)))
	w.addBytes(opcode)
	w.addBytes(operands...)
}

// open starts a sequence at an address, unless one is open.
func (w *rowWriter) open(address uint64) {
	if !w.isOpen {
		w.isOpen, w.last = true, dwarfread.Row{PC: address, File: 1, Line: 1, IsStmt: w.table.DefaultIsStmt}
		w.setAddress(address)
	}
}

func (w *rowWriter) setAddress(address uint64) {
	size := cmp.Or(w.table.AddressSize, 8)
	w.addBytes(dw.LNSExtended, byte(1+size), dw.LNESetAddress)
	w.addAddress(w.Piece, address, size)
}

// stepsTo returns how many instructions lie between the last row and an address.
// Where no whole number does, it sets the address and returns 0.
func (w *rowWriter) stepsTo(address uint64) uint64 {
	distance, step := address-w.last.PC, uint64(w.table.MinLength)
	if address >= w.last.PC && distance%step == 0 {
		return distance / step
	}
	w.setAddress(address)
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
	w.open(r.PC)
	steps := w.stepsTo(r.PC)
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
	if opcode, fits := w.specialOpcode(steps, 0); fits {
		w.addBytes(opcode)
		return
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
		w.isOpen = false
	}
}
