package target

import (
	"maps"

	"github.com/dwarfgen/dwarfgen/internal/arch"
)

// generation is a family of AMD processors that trap alike.
type generation struct {
	trapWord, endWord uint32 // s_trap 0 and s_endpgm
	haltsAtEnd        bool
	deallocates       bool // has the s_sendmsg that frees VGPRs, where no wave may halt

	// Fields of ttmp1 when the handler is entered.
	pcHighBits  int
	idShift     int // the trap id's eight bits start here, or its four at 28
	hostTrapBit uint64

	// Where the hardware leaves ttmp6 unset, the handler sets bit 31 of this
	// register once it has written ttmp6.
	marked string
	// idRegister holds a stopped wave's trap id in its top four bits, where ttmp6 does not.
	idRegister string

	parkedLow string // the register with a parked wave's low PC word; "" if waves are not parked
	status    statusLayout
	record    *recordLayout // nil if not known
}

// statusLayout says where a generation flags the causes of a trap.
type statusLayout struct {
	faults      string // the register with the next two
	causes      map[int]Cause
	watchpoints [4]int
	math        string // the register with the seven arithmetic flags in its lowest bits
	enables     string // the register that enables them, and after them the watchpoints
	enableShift int
}

func trapstsLayout(more map[int]Cause) statusLayout {
	causes := map[int]Cause{8: CauseMemoryViolation, 10: CauseContextSave, 11: CauseIllegalInstruction, 28: CauseMemoryFault}
	maps.Copy(causes, more)
	return statusLayout{
		faults: "trapsts", causes: causes, watchpoints: [...]int{7, 12, 13, 14},
		math: "trapsts", enables: "mode", enableShift: 12,
	}
}

var gfx12Status = statusLayout{
	faults: "excp_flag_priv", watchpoints: [...]int{0, 1, 2, 3}, math: "excp_flag_user", enables: "trap_ctrl",
	causes: map[int]Cause{
		4: CauseMemoryViolation, 5: CauseContextSave, 6: CauseIllegalInstruction, 7: CauseHostTrap,
		8: CauseWaveStart, 9: CauseWaveEnd, 11: CauseSingleStep, 12: CauseMemoryFault,
	},
}

const (
	gfx9Trap, gfx9End   = 0xbf920000, 0xbf810000
	gfx11Trap, gfx11End = 0xbf900000, 0xbfb00000
	deallocateVGPRs     = 0xbfb60003
	immediateMask       = 0xffff // the operand of these instructions
)

var (
	gfx9 = generation{
		trapWord: gfx9Trap, endWord: gfx9End,
		pcHighBits: 16, idShift: 16, hostTrapBit: 1 << 24,
		parkedLow: "ttmp7", status: trapstsLayout(nil), record: &gfx9Record,
	}
	gfx94 = generation{
		trapWord: gfx9Trap, endWord: gfx9End, haltsAtEnd: true,
		pcHighBits: 16, idShift: 16, hostTrapBit: 1 << 24, marked: "ttmp11", record: &gfx9Record,
		status: trapstsLayout(map[int]Cause{22: CauseHostTrap, 23: CauseWaveStart, 24: CauseWaveEnd, 25: CauseSingleStep}),
	}
	gfx101 = generation{
		trapWord: gfx9Trap, endWord: gfx9End,
		pcHighBits: 16, idShift: 16, hostTrapBit: 1 << 24,
		parkedLow: "ttmp7", status: trapstsLayout(nil), record: &gfx10Record,
	}
	gfx103 = generation{
		trapWord: gfx9Trap, endWord: gfx9End, haltsAtEnd: true,
		pcHighBits: 16, idShift: 16, hostTrapBit: 1 << 24,
		status: trapstsLayout(nil), record: &gfx10Record,
	}
	gfx11 = generation{
		trapWord: gfx11Trap, endWord: gfx11End, haltsAtEnd: true, deallocates: true,
		pcHighBits: 16, idShift: 16, hostTrapBit: 1 << 24, parkedLow: "ttmp7", record: &gfx11Record,
		status: trapstsLayout(map[int]Cause{16: CauseHostTrap, 17: CauseWaveStart, 18: CauseWaveEnd, 20: CauseSingleStep}),
	}
	// No source says that gfx12 cannot halt where it frees VGPRs, but it parks
	// its waves as gfx11 does, and refusing is the safe answer.
	gfx12 = generation{
		trapWord: gfx11Trap, endWord: gfx11End, haltsAtEnd: true, deallocates: true,
		pcHighBits: 16, idShift: 28, marked: "ttmp8", parkedLow: "ttmp10", status: gfx12Status, record: &gfx12Record,
	}
	// How gfx1250 lays out a saved wave is not known.
	gfx125 = generation{
		trapWord: gfx11Trap, endWord: gfx11End, haltsAtEnd: true, deallocates: true,
		pcHighBits: 25, idShift: 28, marked: "ttmp8", idRegister: "ttmp11", status: gfx12Status,
	}

	// unnamedGenerations are those that a file with no processor may be for.
	unnamedGenerations = []*generation{&gfx9, &gfx94, &gfx101, &gfx103, &gfx11, &gfx12}

	generations = map[arch.Generation]*generation{
		arch.GFX9: &gfx9, arch.GFX908: &gfx9, arch.GFX90A: &gfx9, arch.GFX942: &gfx94, arch.GFX950: &gfx94,
		arch.GFX101: &gfx101, arch.GFX103: &gfx103, arch.GFX11: &gfx11, arch.GFX12: &gfx12, arch.GFX125: &gfx125,
	}
)
