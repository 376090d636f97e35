package amdgpu

import "github.com/dwarfgen/dwarfgen/internal/cursor"

// Transfer is a store or load of one VGPR at a fixed offset from the SGPR Base.
type Transfer struct{ VGPR, Base, Offset uint32 }

// Each of the next three functions splits one encoding of memory instructions
// into its opcode, and its operands if it is a store and if it is a load.

func bufferTransfer(code []byte) (opcode uint32, stored, loaded Transfer) {
	c := cursor.New(code)
	word, second := c.U32(), c.U32()
	t := Transfer{second >> 8 & 0xff, second >> 24, word & 0xfff}
	return word &^ 0xfff, t, t
}

func scratchTransfer(code []byte) (opcode uint32, stored, loaded Transfer) {
	c := cursor.New(code)
	word, second := c.U32(), c.U32()
	base, offset := second>>16&0x7f, word&0xfff
	return word &^ 0xfff, Transfer{second >> 8 & 0xff, base, offset}, Transfer{second >> 24, base, offset}
}

func gfx12Transfer(code []byte) (opcode uint32, stored, loaded Transfer) {
	c := cursor.New(code)
	word, second, third := c.U32(), c.U32(), c.U32()
	base, offset := word&0x7f, third>>8
	return word &^ 0x7f, Transfer{second >> 23 & 0xff, base, offset}, Transfer{second & 0xff, base, offset}
}

// Save is what a function has done with one of its caller's VGPRs. A function of
// clang's that uses one first stores it in its frame.
type Save struct {
	Transfer
	InFrame   bool // it has been stored, and not loaded again
	Reloaded  bool // it has been stored and loaded again
	AllLanes  bool // the store took the inactive lanes too
	Elsewhere bool // the function uses it, and keeps the old value in some other way
	Forced    bool // the function has turned all lanes on for a moment
}

// SaveOf follows a VGPR through a function's code before the offset end.
func (d *Decoder) SaveOf(code []byte, end int, vgpr uint32) (s Save) {
	const (
		sop1, sop1Field, allOnes, exec = 0xbe800000, 0xff800000, 0xc1, 0x7e
		firstSaveExec                  = 0x20 // an opcode
		moveToAGPR                     = 0xd3d94000
	)
	wasStored := false
	for at := 0; at < min(end, len(code)); at += wordBytes {
		c := cursor.New(code[at:])
		word, second := c.U32(), c.U32()
		opcode, stored, loaded := d.transfer(code[at:])
		to, _, isCopy := d.copied(word, second)
		switch {
		case opcode == d.store && !wasStored && stored.VGPR == vgpr && (stored.Base == FramePointer || stored.Base == StackPointer):
			wasStored = true
			s.Transfer, s.InFrame, s.AllLanes = stored, true, s.Forced
		case opcode == d.load && wasStored && loaded == s.Transfer:
			s.InFrame = false
		case word&^0xff == d.jump: // what follows a return is part of the body again
			s.InFrame = wasStored
		case word&sop1Field == sop1 && (word>>16&0x7f == exec || word&0xff == allOnes && word>>8&0xff >= firstSaveExec):
			s.Forced = word&0xff == allOnes
		case isCopy && to.IsLane && to.Number == vgpr, word&^vop3Operands == moveToAGPR && second&0x1ff == firstVGPR+vgpr:
			s.Elsewhere = s.Elsewhere || !wasStored
		}
	}
	s.Elsewhere = s.Elsewhere || code == nil
	s.Reloaded = wasStored && !s.InFrame
	return s
}
