// Package fault works out, from the machine code of a stopped NVIDIA warp, what
// it was doing: the access that faulted, the assert that failed, or what it
// waits for. It reads no file, and knows the warp only through [Warp].
//
// A warp stops some time after it faults, and by then its registers may hold
// other values. Every result here is proved from the code. What cannot be
// proved is left out, with the reason.
package fault

import "github.com/dwarfgen/dwarfgen/internal/crash"

// Lanes is a set of a warp's lanes. Bit i stands for lane i.
type Lanes uint32

// Cause is the kind of exception that the driver reports.
type Cause int

// The causes that the analysis tells apart.
const (
	NoCause        Cause = iota // the warp has no exception, but may have trapped
	OtherCause                  // an exception that is none of those below
	IllegalAddress              // the address is not mapped
	OutOfRange                  // the address is outside shared or local memory
	Misaligned                  // the address is no multiple of the size
	Assert                      // an assert failed
	StackOverflow               // the driver says that the stack overflowed
)

// Fault is what is known about the moment at which a warp faulted.
type Fault struct {
	// PC is the instruction that faulted or trapped. It is 0 if that is not
	// known, and then only Assertion and StackOverflow may be set.
	PC            uint64
	Trap          bool // the instruction is a trap, as from __trap()
	StackOverflow bool
	Access        *crash.Access    // nil unless the instruction accesses memory
	Assertion     *crash.Assertion // nil unless an assert failed and something of it is known

	// Lanes are proved to have run the instruction. Others may have run it, but
	// that is not proved. The remaining lanes did not, or have exited.
	Lanes, Others Lanes
	// Exited is set if lanes may have exited since. The bad one may be among those.
	Exited bool

	// SameCall is set if the lanes cannot have returned from the function since
	// the fault, so that their stack may be unwound beyond Callers.
	SameCall bool
	// Callers are the return addresses of the fault, innermost first, as far as they are proved.
	Callers []uint64
	// Complete is set if Callers reach the kernel.
	Complete bool
	// RanOn is a sentence that says why callers or values of the fault are not
	// known. It is "" if the lanes are in the same call and turn of every loop.
	RanOn string

	suspects Lanes   // those of Access
	search   *search // nil if nothing is known of the lanes
}
