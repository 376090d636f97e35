package target

import (
	"fmt"
	"math/bits"
	"strings"
)

// Cause is a set of reasons why a wave entered its trap handler.
type Cause uint32

// The causes.
const (
	// CauseMemoryViolation is an access outside every aperture. AMD's tools call
	// it ADDRESS_ERROR.
	CauseMemoryViolation Cause = 1 << iota
	// CauseMemoryFault is a page fault that could not be served: an XNACK error.
	// AMD's tools call it MEMORY_VIOLATION.
	CauseMemoryFault
	CauseIllegalInstruction
	// CauseAbort is llvm.trap.
	CauseAbort
	CauseBreakpoint
	// CauseDebugTrap is llvm.debugtrap.
	CauseDebugTrap
	// CauseOtherTrap is an s_trap with no meaning of its own.
	CauseOtherTrap
	// CauseDebugEvent is a trap that the 2018 handler passes to the debugger.
	CauseDebugEvent
	CauseInvalidOperation
	CauseDenormalInput
	CauseFloatDivideByZero
	CauseOverflow
	CauseUnderflow
	CauseInexact
	CauseIntegerDivideByZero
	// CauseMath is one of the seven above, where an interrupt does not say which.
	CauseMath
	CauseWatchpoint0
	CauseWatchpoint1
	CauseWatchpoint2
	CauseWatchpoint3
	CauseHostTrap
	CauseWaveStart
	CauseWaveEnd
	CauseSingleStep
	// CauseContextSave is a request to save the wave, and no fault.
	CauseContextSave
	// CauseWatchpoint is one of the four watchpoints, where a dump does not say which.
	CauseWatchpoint
	// CauseECCError is an error in memory that could not be corrected.
	CauseECCError
	// CauseFatalHalt is a halt by the hardware, after which a wave cannot go on.
	CauseFatalHalt

	mathCauses = CauseMath<<1 - CauseInvalidOperation
)

var causeNames = [...]string{
	"memory violation", "memory fault", "illegal instruction",
	"abort", "breakpoint", "debug trap", "trap", "debug event",
	"invalid floating-point operation", "denormal input", "floating-point division by zero",
	"floating-point overflow", "floating-point underflow", "inexact result", "integer division by zero",
	"arithmetic exception", "watchpoint 0", "watchpoint 1", "watchpoint 2", "watchpoint 3",
	"host trap", "wave start", "wave end", "single step", "context save",
	"watchpoint", "ECC error", "fatal halt",
}

// amdReasons are the stop reasons of AMD's debugger library, in its order.
var amdReasons = [...]struct {
	name  string
	cause Cause
	also  Cause // other causes that it is given for
}{
	{"BREAKPOINT", CauseBreakpoint, 0},
	{"WATCHPOINT", CauseWatchpoint, CauseWatchpoint0 | CauseWatchpoint1 | CauseWatchpoint2 | CauseWatchpoint3},
	{"SINGLE_STEP", CauseSingleStep, 0},
	{"FP_INPUT_DENORMAL", CauseDenormalInput, 0},
	{"FP_DIVIDE_BY_0", CauseFloatDivideByZero, 0},
	{"FP_OVERFLOW", CauseOverflow, 0},
	{"FP_UNDERFLOW", CauseUnderflow, 0},
	{"FP_INEXACT", CauseInexact, 0},
	{"FP_INVALID_OPERATION", CauseInvalidOperation, 0},
	{"INT_DIVIDE_BY_0", CauseIntegerDivideByZero, 0},
	{"DEBUG_TRAP", CauseDebugTrap, 0},
	{"ASSERT_TRAP", CauseAbort, 0},
	{"TRAP", CauseOtherTrap, CauseWaveStart | CauseWaveEnd},
	{"MEMORY_VIOLATION", CauseMemoryFault, 0},
	{"ADDRESS_ERROR", CauseMemoryViolation, 0},
	{"ILLEGAL_INSTRUCTION", CauseIllegalInstruction, 0},
	{"ECC_ERROR", CauseECCError, 0},
	{"FATAL_HALT", CauseFatalHalt, 0},
}

// AMDNames returns the stop reasons that AMD's tools print for the causes in
// the set, such as "ASSERT_TRAP". Some causes have none.
func (c Cause) AMDNames() []string {
	names := []string{}
	for _, reason := range amdReasons {
		if c&(reason.cause|reason.also) != 0 {
			names = append(names, reason.name)
		}
	}
	return names
}

// amdCauseNamed is the reverse of [Cause.AMDNames].
func amdCauseNamed(name string) uint32 {
	for _, reason := range amdReasons {
		if reason.name == name {
			return uint32(reason.cause)
		}
	}
	return 0
}

// Names names each cause in the set, faults first.
func (c Cause) Names() []string {
	names := []string{}
	for ; c != 0; c &= c - 1 {
		if bit := bits.TrailingZeros32(uint32(c)); bit < len(causeNames) {
			names = append(names, causeNames[bit])
		} else {
			names = append(names, fmt.Sprintf("cause(%d)", bit))
		}
	}
	return names
}

// String joins the names with commas.
func (c Cause) String() string { return strings.Join(c.Names(), ", ") }

// TrapConvention says what a trap handler makes of trap ids, and how it
// reports to the host.
type TrapConvention uint8

// The conventions.
const (
	// CurrentTraps is that of today's ROCr runtime.
	CurrentTraps TrapConvention = iota
	// Traps2018 is that of ROCr's first debug handler, for gfx9.
	Traps2018
)

// Meaning returns what s_trap with the given id stands for. Under
// [CurrentTraps], id 0 is no trap.
func (c TrapConvention) Meaning(id uint8) Cause {
	meanings, rest := []Cause{0, CauseBreakpoint, CauseAbort, CauseDebugTrap}, CauseOtherTrap
	if c == Traps2018 {
		meanings, rest = []Cause{CauseDebugEvent, CauseDebugTrap, CauseAbort}, CauseDebugEvent
	}
	if int(id) < len(meanings) {
		return meanings[id]
	}
	return rest
}

// payloadFlag is a bit of the interrupt payload.
type payloadFlag struct {
	bit     uint32
	decoded Cause
	also    Cause // other causes that set it
}

func (c TrapConvention) payloadLayout() (doorbells uint32, flags []payloadFlag) {
	if c == Traps2018 {
		return 1 << 12, []payloadFlag{{1 << 23, CauseDebugEvent, 0}}
	}
	return 1 << 10, []payloadFlag{
		{1 << 10, CauseAbort, 0},
		{1 << 11, CauseOtherTrap, CauseBreakpoint | CauseDebugTrap},
		{1 << 12, CauseMath, mathCauses},
		{1 << 13, CauseIllegalInstruction, 0},
		{1 << 14, CauseMemoryFault, 0},
		{1 << 15, CauseMemoryViolation, 0},
	}
}

// Payload returns the word that a handler puts in m0 to interrupt the host for
// the queue with the given doorbell id. It refuses a cause that has no bit.
func (c TrapConvention) Payload(doorbell uint32, causes Cause) (uint32, error) {
	doorbells, flags := c.payloadLayout()
	if doorbell >= doorbells {
		return 0, fmt.Errorf("doorbell id %d does not fit in the interrupt payload: the highest is %d", doorbell, doorbells-1)
	}
	payload := doorbell
	for _, f := range flags {
		if sets := f.decoded | f.also; causes&sets != 0 {
			payload |= f.bit
			causes &^= sets
		}
	}
	if causes != 0 {
		return 0, fmt.Errorf("the interrupt payload has no bit for: %v", causes)
	}
	return payload, nil
}

// ParsePayload is the reverse of [TrapConvention.Payload]. It ignores bits
// that have no meaning.
func (c TrapConvention) ParsePayload(payload uint32) (doorbell uint32, causes Cause) {
	doorbells, flags := c.payloadLayout()
	for _, f := range flags {
		if payload&f.bit != 0 {
			causes |= f.decoded
		}
	}
	return payload % doorbells, causes
}
