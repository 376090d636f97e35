package mgpusim

import (
	"fmt"
	"iter"

	"github.com/sarchlab/mgpusim/v4/amd/insts"

	"github.com/dwarfgen/dwarfgen/target"
)

// This file runs the instructions that MGPUSim v4.2.0 lacks or gets wrong.

// First words of instructions, with no operands.
const (
	sEndpgm  = 0xbf810000
	sBarrier = 0xbf8a0000
	sTrap    = 0xbf920000
	sAddK    = 0xb7000000
	sSetPC   = 0xbe801d00
	sSwapPC  = 0xbe801e00
	sGetPC   = 0xbe801c00
	sMov64   = 0xbe800100

	vMov64       = 0x7e007000
	vReadLane    = 0xd2890000
	vWriteLane   = 0xd28a0000
	vShiftRight  = 0xd2900000 // v_lshrrev_b64
	vAccRead     = 0xd3d84000
	vAccWrite    = 0xd3d94000
	vLongForm    = 0xd1000000 // plus the opcode of a VOP2 instruction, from bit 16
	flatFirst    = 0xdc000000
	scratchFirst = 0xdc004000
)

// The operands src_shared_base and src_private_base, and the high words of the flat addresses that they give.
var apertures = map[uint32]uint32{235: sharedAperture, 237: privateAperture}

const sharedAperture, privateAperture = 0x10000, 0x20000

// trap is the id of an s_trap.
type trap uint8

func (t trap) cause() target.Cause {
	switch t {
	case 1:
		return target.CauseBreakpoint
	case 2:
		return target.CauseAbort
	case 3:
		return target.CauseDebugTrap
	}
	return target.CauseOtherTrap
}

// runSupplied runs an instruction, or returns false to leave it to MGPUSim.
func (w *Wave) runSupplied(word, second uint32) bool {
	s := &w.state
	switch vop3 := word &^ 0xff; {
	case word == sEndpgm:
		w.done = true
	case word == sBarrier:
		w.fetch(word, second)
		w.barriers++
	case word&^0xffff == sTrap:
		panic(trap(word))
	case word&^0x7fffff == sAddK:
		inst := w.fetch(word, second)
		sum := int64(int32(s.ReadOperand(inst.Dst, 0))) + int64(int16(word))
		s.WriteOperand(inst.Dst, 0, uint64(sum))
		if s.SetSCC(0); sum != int64(int32(sum)) {
			s.SetSCC(1)
		}
	case word&^0xff == sSetPC:
		s.SetPC(s.ReadOperand(w.fetch(word, second).Src0, 0))
	case word&^0x7f00ff == sSwapPC:
		inst := w.fetch(word, second)
		to := s.ReadOperand(inst.Src0, 0)
		s.WriteOperand(inst.Dst, 0, s.PC())
		s.SetPC(to)
	case word&^0x7f00ff == sMov64 && apertures[word&0xff] != 0:
		s.SetPC(w.PC() + wordBytes)
		le.PutUint64(s.SRegFile[wordBytes*(word>>16&0x7f):], uint64(apertures[word&0xff])<<32)
	case word&^0x7f0000 == sGetPC:
		s.SetPC(w.PC() + wordBytes)
		le.PutUint64(s.SRegFile[wordBytes*(word>>16&0x7f):], w.PC())
	case word&^0x1fe01ff == vMov64:
		inst := w.fetch(word, second)
		inst.Src0.RegCount, inst.Dst.RegCount = 2, 2
		if inst.Src0.OperandType == insts.FloatOperand {
			panic("v_mov_b64 of a floating-point constant")
		}
		for lane := range w.active() {
			s.WriteOperand(inst.Dst, lane, s.ReadOperand(inst.Src0, lane))
		}
	case vop3 == vReadLane:
		inst := w.fetch(word, second)
		value := s.ReadOperand(inst.Src0, int(s.ReadOperand(inst.Src1, 0)%waveLanes))
		// The decoder takes this destination for a vector register, but not that of s_mov_b32.
		move, _ := w.decoder.Decode(le.AppendUint32(nil, 0xbe800000|word&0x7f<<16))
		s.WriteOperand(move.Dst, 0, value)
	case vop3 == vWriteLane:
		inst := w.fetch(word, second)
		s.WriteOperand(inst.Dst, int(s.ReadOperand(inst.Src1, 0)%waveLanes), s.ReadOperand(inst.Src0, 0))
	case vop3 == vShiftRight:
		inst := w.fetch(word, second)
		inst.Src1.RegCount, inst.Dst.RegCount = 2, 2
		for lane := range w.active() {
			s.WriteOperand(inst.Dst, lane, s.ReadOperand(inst.Src1, lane)>>(s.ReadOperand(inst.Src0, lane)%64))
		}
	case vop3 == vAccRead:
		w.fetch(vWriteLane, second)
		for lane := range w.active() {
			copy(w.vgpr(word&0xff, lane), w.agprs[second&0xff][lane*wordBytes:][:wordBytes])
		}
	case vop3 == vAccWrite:
		inst := w.fetch(vWriteLane, second)
		for lane := range w.active() {
			le.PutUint32(w.agprs[word&0xff][lane*wordBytes:], uint32(s.ReadOperand(inst.Src0, lane)))
		}
	case vop3&^0x3f0000 == vLongForm && second>>27 == 0 && isPlainVOP2(word>>16&0x3f):
		// With no modifiers it is the short form with freer operands, which the ALU has.
		inst := w.fetch(vWriteLane|word&0xff, second)
		inst.Format = insts.FormatTable[insts.VOP2]
		inst.InstType = &insts.InstType{Opcode: insts.Opcode(word >> 16 & 0x3f), Format: inst.Format}
		w.alu.Run(s)
	case word&0xfc00c000 == scratchFirst, word&0xfc00c000 == flatFirst:
		w.runTransfer(word, second)
	default:
		return false
	}
	return true
}

// isPlainVOP2 reports whether an opcode takes two sources and no lane mask.
func isPlainVOP2(opcode uint32) bool {
	const addF32, xorB32, addU32, subrevU32 = 1, 21, 52, 54
	return opcode >= addF32 && opcode <= xorB32 || opcode >= addU32 && opcode <= subrevU32
}

// transferForms gives the bytes that each opcode of a scratch or flat load or store moves.
var transferForms = map[uint32]struct {
	bytes uint64
	store bool
}{
	16: {1, false}, 18: {2, false}, 20: {4, false}, 21: {8, false}, 22: {12, false}, 23: {16, false},
	24: {1, true}, 26: {2, true}, 28: {4, true}, 29: {8, true}, 30: {12, true}, 31: {16, true},
}

func (w *Wave) runTransfer(word, second uint32) {
	const hasVGPR, isAGPR, noSGPR = 1 << 13, 1 << 23, 0x7f
	form, known := transferForms[word>>18&0x7f]
	if !known || second&isAGPR != 0 {
		panic(fmt.Sprintf("the memory instruction %#x %#x", word, second))
	}
	w.state.SetPC(w.PC() + 2*wordBytes)
	base := uint32(int32(word<<19) >> 19) // the offset has 13 bits, with its sign
	if sgpr := second >> 16 & 0x7f; sgpr != noSGPR && word&0xfc00c000 == scratchFirst {
		base += w.state.SRegValue(int(sgpr))
	}
	for lane := range w.active() {
		address := base
		if word&hasVGPR != 0 {
			address += le.Uint32(w.vgpr(second&0xff, lane))
		}
		flat := privateAperture<<32 | uint64(address)
		if word&0xfc00c000 == flatFirst {
			flat = le.Uint64(w.vgpr(second&0xff, lane)) + uint64(word&0xfff)
		}
		slot := access(w.flat(lane, flat), flat, form.bytes)
		if form.store {
			copy(slot, w.vgpr(second>>8&0xff, lane))
		} else {
			clear(w.vgpr(second>>24, lane)[:wordBytes])
			copy(w.vgpr(second>>24, lane), slot)
		}
	}
}

// flat returns the memory from a flat address on.
func (w *Wave) flat(lane int, address uint64) []byte {
	switch address >> 32 {
	case sharedAperture:
		return from(w.group.lds, uint64(uint32(address)))
	case privateAperture:
		return from(w.scratch[lane], uint64(uint32(address)))
	}
	return w.memory.from(address)
}

// active yields the lanes that are executing.
func (w *Wave) active() iter.Seq[int] {
	return func(yield func(int) bool) {
		for lane := range waveLanes {
			if w.state.EXEC()>>lane&1 != 0 && !yield(lane) {
				return
			}
		}
	}
}
