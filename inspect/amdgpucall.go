package inspect

import (
	"cmp"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/cursor"
	"github.com/dwarfgen/dwarfgen/internal/eval"
)

// Upstream clang gives each AMD function an FDE with no rules. This file finds
// the return address and the caller's frame pointer all the same, from the few
// instructions with which LLVM saves and restores them.

// SGPRs of the calling convention.
const (
	amdReturnLow    = 30 // and the high word in the next
	amdStackPointer = 32
	amdFramePointer = 33
)

func isAMDReturn(sgpr uint32) bool { return sgpr == amdReturnLow || sgpr == amdReturnLow+1 }

// amdOpcodes are a generation's instruction words, with no operands.
type amdOpcodes struct{ move, call, jump, readLane, writeLane uint32 }

// Operands of those instructions.
const (
	sop1Operands = 0x007f00ff // the destination in bits 22:16, the source in 7:0
	vop3Operands = 0xff       // the destination; the second word has the source and the lane
	firstVGPR    = 256        // as a source
	constantZero = 128        // as a source; 1 to 64 follow
)

func amdOpcodesOf(processor string) amdOpcodes {
	switch {
	case strings.HasPrefix(processor, "gfx9"):
		return amdOpcodes{move: 0xbe800000, call: 0xbe801e00, jump: 0xbe801d00, readLane: 0xd2890000, writeLane: 0xd28a0000}
	case strings.HasPrefix(processor, "gfx10"):
		return amdOpcodes{move: 0xbe800300, call: 0xbe802100, jump: 0xbe802000, readLane: 0xd7600000, writeLane: 0xd7610000}
	}
	return amdOpcodes{move: 0xbe800000, call: 0xbe804900, jump: 0xbe804800, readLane: 0xd7600000, writeLane: 0xd7610000}
}

func (o amdOpcodes) isCall(word uint32) bool { return word&^0xff == o.call|amdReturnLow<<16 }

// amdSlot is an SGPR, or one lane of a VGPR.
type amdSlot struct {
	isLane       bool
	number, lane uint32
}

func (s amdSlot) register() string {
	if s.isLane {
		return "v" + strconv.Itoa(int(s.number))
	}
	return "s" + strconv.Itoa(int(s.number))
}

// copied decodes an instruction that copies a word between slots.
func (o amdOpcodes) copied(code []byte) (to, from amdSlot, ok bool) {
	c := cursor.New(code)
	word, second := c.U32(), c.U32()
	source, lane := second&0x1ff, second>>9&0x1ff-constantZero
	switch {
	case word&^sop1Operands == o.move:
		return amdSlot{number: word >> 16 & 0x7f}, amdSlot{number: word & 0xff}, true
	case word&^vop3Operands == o.writeLane:
		return amdSlot{true, word & 0xff, lane}, amdSlot{number: source}, lane < maxLanes
	case word&^vop3Operands == o.readLane:
		return amdSlot{number: word & 0xff}, amdSlot{true, source - firstVGPR, lane}, lane < maxLanes
	}
	return to, from, false
}

// follow returns where the value that an SGPR had at entry is, once the code
// before an offset has run. Instructions are not told from their literals, so
// callers check what they read.
func (o amdOpcodes) follow(code []byte, end int, sgpr uint32) (now amdSlot, known bool) {
	const moveToVGPR, vgprField = 0x7e000200, 0xff << 17 // v_mov_b32, the first step of a spill to memory
	own := amdSlot{number: sgpr}
	home := own // where it is kept between the prologue and the epilogue
	now = own
	for at := 0; at+wordBytes <= min(end, len(code)); at += wordBytes {
		word := binary.LittleEndian.Uint32(code[at:])
		to, from, isCopy := o.copied(code[at:])
		switch isCopy = isCopy && from == now; {
		case isCopy && now == home && !now.isLane && (to.isLane || now == own && sgpr == amdFramePointer):
			home, now = to, to
		case isCopy && (now.isLane || to == own):
			now = to
		case word&^0xff == o.jump: // what follows a return is part of the body again
			now = home
		case now == own && isAMDReturn(sgpr) && o.isCall(word), !now.isLane && word&^vgprField == moveToVGPR|now.number:
			return now, false
		}
	}
	return now, true
}

// isBareAMD reports whether a function's rules are those that clang leaves empty.
func (e *evaluator) isBareAMD(rules *eval.Frame) bool {
	return e.spec.Machine == elf.EM_AMDGPU && !rules.Row.CFA.Defined && e.target.Processor() != ""
}

// functionCode returns the code that the evaluator's FDE covers, and the offset of its place in that.
func (e *evaluator) functionCode() (code []byte, offset int) {
	rules, err := e.rules()
	if err != nil {
		return nil, 0
	}
	code = e.program.Code(rules.FDE.Low)
	return code[:min(uint64(len(code)), rules.FDE.High-rules.FDE.Low)], int(e.at.pc - rules.FDE.Low)
}

// amdAtEntry returns the value that an SGPR had when the function was entered.
func (e *evaluator) amdAtEntry(sgpr uint32) (uint64, error) {
	code, offset := e.functionCode()
	slot, known := amdOpcodesOf(e.target.Processor()).follow(code, offset, sgpr)
	// A function that never returns makes its calls without saving the return address.
	overwritten := e.isCaller && isAMDReturn(sgpr) && !slot.isLane
	if !known || overwritten || code == nil || sgpr == amdStackPointer {
		return 0, fmt.Errorf(".debug_frame does not say where s%d is saved, and the code does not show it", sgpr)
	}
	return e.amdRead(slot)
}

// amdRead returns what a slot holds in the evaluator's own call. A caller counts
// on its callee to give that back.
func (e *evaluator) amdRead(slot amdSlot) (value uint64, err error) {
	if value, known := e.amdSlots[slot]; known {
		return value, nil
	}
	var word [wordBytes]byte
	switch {
	case e.isCaller && e.callee == nil:
		err = fmt.Errorf("a callee may have overwritten register %s", slot.register())
	case e.isCaller && slot.isLane:
		value, err = e.callee.amdLaneAtEntry(slot)
	case e.isCaller:
		value, err = e.callee.amdAtEntry(slot.number)
	case e.State.ReadRegister(slot.register(), wordBytes*int(slot.lane), word[:]):
		value = cursor.Uint(word[:])
	default:
		err = fmt.Errorf("register %s is not known", slot.register())
	}
	if err == nil {
		if e.amdSlots == nil {
			e.amdSlots = map[amdSlot]uint64{}
		}
		e.amdSlots[slot] = value
	}
	return value, err
}

// amdReturnAddress accepts only an address that follows a call.
func (e *evaluator) amdReturnAddress() (uint64, error) {
	low, lowErr := e.amdAtEntry(amdReturnLow)
	high, highErr := e.amdAtEntry(amdReturnLow + 1)
	if err := cmp.Or(lowErr, highErr); err != nil {
		return 0, err
	}
	address := high<<32 | low
	before := cursor.New(e.program.Code(address - wordBytes - e.pc() + e.at.pc))
	if !amdOpcodesOf(e.target.Processor()).isCall(before.U32()) {
		return 0, errors.New(".debug_frame does not say where the return address is, and its usual place holds none")
	}
	return address, nil
}

// amdRepeats is [evaluator.repeats] for frames that have only a frame pointer to tell them apart.
func (e *evaluator) amdRepeats(callee *evaluator) bool {
	own, err := e.amdRead(amdSlot{number: amdFramePointer})
	other, _ := callee.amdRead(amdSlot{number: amdFramePointer})
	return err == nil && own == other
}
