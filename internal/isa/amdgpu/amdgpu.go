// Package amdgpu decodes the few AMD instructions with which LLVM's code calls,
// returns, and saves its caller's registers. It knows only their encodings:
// instructions are not told from their literals, so callers check what they find.
package amdgpu

import (
	"strconv"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/cursor"
)

// SGPRs of the calling convention.
const (
	ReturnLow    = 30 // the high word of the return address is in the next
	StackPointer = 32
	FramePointer = 33
)

const (
	wordBytes    = 4
	maxLanes     = 64
	sop1Operands = 0x007f00ff // the destination in bits 22:16, the source in 7:0
	vop3Operands = 0xff       // the destination; the second word has the source and the lane
	firstVGPR    = 256        // as a source
	constantZero = 128        // as a source; 1 to 64 follow
)

// Decoder decodes the instructions of one generation.
type Decoder struct {
	opcodes
	store, load uint32 // of one VGPR in the frame
	transfer    func(code []byte) (opcode uint32, stored, loaded Transfer)
}

// opcodes are the words of s_mov_b32, s_swappc_b64, s_setpc_b64, v_readlane_b32
// and v_writelane_b32, with no operands.
type opcodes struct{ move, call, jump, readLane, writeLane uint32 }

var (
	gfx9Opcodes  = opcodes{0xbe800000, 0xbe801e00, 0xbe801d00, 0xd2890000, 0xd28a0000}
	gfx10Opcodes = opcodes{0xbe800300, 0xbe802100, 0xbe802000, 0xd7600000, 0xd7610000}
	gfx11Opcodes = opcodes{0xbe800000, 0xbe804900, 0xbe804800, 0xd7600000, 0xd7610000}

	gfx9   = &Decoder{gfx9Opcodes, 0xe0700000, 0xe0500000, bufferTransfer}
	gfx942 = &Decoder{gfx9Opcodes, 0xdc704000, 0xdc504000, scratchTransfer}
	gfx10  = &Decoder{gfx10Opcodes, 0xe0700000, 0xe0300000, bufferTransfer}
	gfx11  = &Decoder{gfx11Opcodes, 0xdc690000, 0xdc510000, scratchTransfer}
	gfx12  = &Decoder{gfx11Opcodes, 0xed068000, 0xed050000, gfx12Transfer}
	gfx13  = &Decoder{gfx10Opcodes, 0xed070000, 0xed030000, gfx12Transfer}

	decoders = map[arch.Generation]*Decoder{
		arch.GFX8: gfx9, arch.GFX9: gfx9, arch.GFX908: gfx9, arch.GFX90A: gfx9, arch.GFX942: gfx942, arch.GFX950: gfx942,
		arch.GFX101: gfx10, arch.GFX103: gfx10, arch.GFX11: gfx11, arch.GFX12: gfx12, arch.GFX125: gfx12, arch.GFX13: gfx13,
	}
)

// For returns the decoder of a processor, or nil if its instructions are not known.
func For(p *arch.Processor) *Decoder { return decoders[p.Generation] }

// IsCall reports whether a word is a call that leaves its return address in the usual pair.
func (d *Decoder) IsCall(word uint32) bool { return word&^0xff == d.call|ReturnLow<<16 }

// Returns reports whether the code is s_setpc_b64 s[30:31] after nothing but waits.
// clang restores the frame pointer just before those, and marks no epilogue. Where
// no processor is named, the return of any generation counts.
func Returns(p *arch.Processor, code []byte) bool {
	const programControl, encodingShift, mostWaits = 0x17f, 23, 8 // SOPP, the encoding of every wait
	c := cursor.New(code)
	word := c.U32()
	for range mostWaits {
		if word>>encodingShift == programControl {
			word = c.U32()
		}
	}
	for generation, d := range decoders {
		if word == d.jump|ReturnLow && (p.IsAny() || p.Generation == generation) {
			return true
		}
	}
	return false
}

// Slot is an SGPR, or one lane of a VGPR.
type Slot struct {
	IsLane       bool
	Number, Lane uint32
}

// Register returns the name of the register that holds the slot.
func (s Slot) Register() string {
	if s.IsLane {
		return "v" + strconv.Itoa(int(s.Number))
	}
	return "s" + strconv.Itoa(int(s.Number))
}

// IsReturnAddress reports whether a call writes the slot.
func (s Slot) IsReturnAddress() bool {
	return !s.IsLane && (s.Number == ReturnLow || s.Number == ReturnLow+1)
}

// copied decodes an instruction that copies a word between slots.
func (d *Decoder) copied(word, second uint32) (to, from Slot, ok bool) {
	source, lane := second&0x1ff, second>>9&0x1ff-constantZero
	switch {
	case word&^sop1Operands == d.move:
		return Slot{Number: word >> 16 & 0x7f}, Slot{Number: word & 0xff}, true
	case word&^vop3Operands == d.writeLane:
		return Slot{true, word & 0xff, lane}, Slot{Number: source}, lane < maxLanes
	case word&^vop3Operands == d.readLane:
		return Slot{Number: word & 0xff}, Slot{true, source - firstVGPR, lane}, lane < maxLanes
	}
	return to, from, false
}

// Follow returns where the value that an SGPR had at a function's entry is, once
// the function's code before the offset end has run.
func (d *Decoder) Follow(code []byte, end int, sgpr uint32) (now Slot, known bool) {
	const moveToVGPR, vgprField = 0x7e000200, 0xff << 17 // v_mov_b32, the first step of a spill to memory
	own := Slot{Number: sgpr}
	home := own // where it is kept between the prologue and the epilogue
	now = own
	for at := 0; at+wordBytes <= min(end, len(code)); at += wordBytes {
		c := cursor.New(code[at:])
		word := c.U32()
		to, from, isCopy := d.copied(word, c.U32())
		isCopy = isCopy && from == now
		switch {
		case isCopy && now == home && !now.IsLane && (to.IsLane || now == own && sgpr == FramePointer):
			home, now = to, to
		case isCopy && (now.IsLane || to == own):
			now = to
		case word&^0xff == d.jump: // what follows a return is part of the body again
			now = home
		case now.IsReturnAddress() && d.IsCall(word), !now.IsLane && word&^vgprField == moveToVGPR|now.Number:
			return now, false
		}
	}
	return now, true
}
