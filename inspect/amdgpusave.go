package inspect

import (
	"fmt"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/cursor"
	"github.com/dwarfgen/dwarfgen/target"
)

// A function of clang's that uses a VGPR of its caller's first stores it in its
// frame. This file finds a lane of such a register, which may hold a return address.

// amdTransfer is a store or load of one VGPR at a fixed offset from an SGPR.
type amdTransfer struct{ vgpr, base, offset uint32 }

// transferIn decodes the instruction at the start of code, if it is an [amdTransfer].
func transferIn(processor *arch.Processor, code []byte) (t amdTransfer, isStore, isLoad bool) {
	c := cursor.New(code)
	word, second, third := c.U32(), c.U32(), c.U32()
	if strings.HasPrefix(processor.Name, "gfx12") {
		isStore, isLoad = word&^0x7f == 0xed068000, word&^0x7f == 0xed050000
		if t = (amdTransfer{second >> 23 & 0xff, word & 0x7f, third >> 8}); isLoad {
			t.vgpr = second & 0xff
		}
		return t, isStore, isLoad
	}
	const offsetField = 0xfff
	opcode := word &^ offsetField
	t = amdTransfer{second >> 8 & 0xff, second >> 24, word & offsetField}
	if processor.ScaledStack { // buffer_store_dword; buffer_load_dword of gfx9 and of gfx10
		return t, opcode == 0xe0700000, opcode == 0xe0500000 || opcode == 0xe0300000
	}
	// scratch_store and scratch_load, of gfx942 and of gfx11
	isStore, isLoad = opcode == 0xdc704000 || opcode == 0xdc690000, opcode == 0xdc504000 || opcode == 0xdc510000
	if t.base = second >> 16 & 0x7f; isLoad {
		t.vgpr = second >> 24
	}
	return t, isStore, isLoad
}

// amdSave is what a function has done with its caller's VGPR.
type amdSave struct {
	amdTransfer
	inFrame   bool // it has been stored, and not loaded again
	allLanes  bool // the store took the inactive lanes too
	elsewhere bool // the function uses it, and keeps the old value in some other way
	forced    bool // the function has turned all lanes on for a moment
}

// saveOf follows a VGPR through the evaluator's function, up to its place.
func (e *evaluator) saveOf(vgpr uint32) (s amdSave) {
	const (
		sop1, sop1Field, allOnes, exec = 0xbe800000, 0xff800000, 0xc1, 0x7e
		firstSaveExec                  = 0x20 // an opcode
		moveToAGPR                     = 0xd3d94000
	)
	opcodes := amdOpcodesOf(e.target.Processor())
	code, offset := e.functionCode()
	stored := false
	for at := 0; at < min(offset, len(code)); at += wordBytes {
		c := cursor.New(code[at:])
		word, second := c.U32(), c.U32()
		t, isStore, isLoad := transferIn(e.vendor.Processor, code[at:])
		to, _, isCopy := opcodes.copied(code[at:])
		switch {
		case isStore && !stored && t.vgpr == vgpr && (t.base == amdFramePointer || t.base == amdStackPointer):
			stored = true
			s.amdTransfer, s.inFrame, s.allLanes = t, true, s.forced
		case isLoad && stored && t == s.amdTransfer:
			s.inFrame = false
		case word&^0xff == opcodes.jump: // what follows a return is part of the body again
			s.inFrame = stored
		case word&sop1Field == sop1 && (word>>16&0x7f == exec || word&0xff == allOnes && word>>8&0xff >= firstSaveExec):
			s.forced = word&0xff == allOnes
		case isCopy && to.isLane && to.number == vgpr, word&^vop3Operands == moveToAGPR && second&0x1ff == firstVGPR+vgpr:
			s.elsewhere = s.elsewhere || !stored
		}
	}
	s.elsewhere = s.elsewhere || code == nil
	return s
}

// amdLaneAtEntry returns what a lane of a VGPR held when the function was entered.
func (e *evaluator) amdLaneAtEntry(slot amdSlot) (uint64, error) {
	save := e.saveOf(slot.number)
	switch {
	case save.elsewhere:
		return 0, fmt.Errorf(".debug_frame does not say where a callee saved register %s", slot.register())
	case !save.inFrame:
		return e.amdRead(slot)
	case !save.allLanes && !e.wasActive(slot.lane):
		return 0, fmt.Errorf("a callee saved only the active lanes of register %s, and lane %d may not be one", slot.register(), slot.lane)
	}
	base, err := e.amdRead(amdSlot{number: save.base})
	if err != nil {
		return 0, err
	}
	if e.vendor.Processor.ScaledStack {
		base /= uint64(max(e.vendor.Lanes, 1))
	}
	var word [wordBytes]byte
	at := arch.Access{Space: arch.SpacePrivate, Lane: int(slot.lane), Address: base + uint64(save.offset)}
	if e.vendor.Lanes == 0 || !e.spec.Evaluation.Read(&e.vendor, at, word[:]) {
		return 0, fmt.Errorf("a callee saved register %s in %v memory, which is not known", slot.register(), target.Private)
	}
	return cursor.Uint(word[:]), nil
}

// wasActive reports whether a lane is known to have entered the function, as
// those have that are active in the innermost one.
func (e *evaluator) wasActive(lane uint32) bool {
	for e.callee != nil {
		e = e.callee
	}
	mask, known := e.vendor.Register("exec")
	return known && !e.isCaller && mask>>lane&1 != 0 && !e.saveOf(0).forced
}
