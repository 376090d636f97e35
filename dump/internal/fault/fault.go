// Package fault works out, from the machine code of a stopped NVIDIA warp, what
// it was doing: the access that faulted, the assert that failed, or what it
// waits for. It reads no file, and knows the warp only through [Warp].
//
// A warp stops some time after it faults, and by then its registers may hold
// other values. Every result here is proved from the code. What cannot be
// proved is left out, with the reason.
package fault

import (
	"github.com/dwarfgen/dwarfgen/dump/internal/crash"
	"github.com/dwarfgen/dwarfgen/target"
)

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
	Access        *Access          // nil unless the instruction accesses memory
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

	search *search // nil if nothing is known of the lanes
}

// Access is the memory access that faulted.
type Access struct {
	Kind     string       // "load", "store", "atomic" or "copy"
	Space    target.Space // Global, Shared, Private, or Generic if the address decides and is not known
	Size     int          // in bytes for each lane; 0 if it is not known
	Mnemonic string       // such as "LDG"

	Addresses []crash.Address // those that are proved, by rising lane
	Suspects  Lanes           // the lanes whose address is shown to be bad
	// Unknown is a sentence that says why some lanes have no address, or "".
	Unknown string
	// Base is the offset among the kernel's parameters of the pointer that the
	// addresses were computed from, or -1 if that is not known.
	Base int
}

// WaitKind says what lanes wait for.
type WaitKind string

// The kinds of wait.
const (
	Barrier        WaitKind = "barrier"         // BAR, as from __syncthreads()
	WarpBarrier    WaitKind = "warp barrier"    // WARPSYNC or BSYNC: other lanes of the same warp
	ClusterBarrier WaitKind = "cluster barrier" // the other blocks of the cluster
	MBarrier       WaitKind = "mbarrier"        // a barrier object in shared memory
	Poll           WaitKind = "poll"            // a loop that reads one place in memory until it changes
)

// Wait is what some lanes of a warp were waiting for. One dump cannot show that
// they would have waited for ever.
type Wait struct {
	Kind  WaitKind
	Lanes Lanes
	// PC is the instruction to put the wait on: the barrier, or the read of the
	// loop. The lanes' own PC is often after it.
	PC uint64

	// Number is that of a Barrier, or -1 if it is not known. Threads is how many
	// it expects: 0 for all of the block that have not exited, -1 if not known.
	Number, Threads int

	// Space and Size describe what an MBarrier or a Poll reads.
	Space target.Space
	Size  int
}

// Polled is the place that an MBarrier or a Poll reads, and what the dump has there.
type Polled struct {
	Space           target.Space // never Generic
	Address         uint64
	Value           uint64
	HasValue        bool
	Lane            int  // the lane whose address this is
	OthersElsewhere bool // other lanes of the wait read other addresses
}
