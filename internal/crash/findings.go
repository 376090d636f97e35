package crash

import "github.com/dwarfgen/dwarfgen/target"

// Function is a kernel or a function whose start the dump gives.
type Function struct {
	Address uint64 // in the running program; 0 if it is not known
	Name    string // "" if it is not known. A log gives it demangled
}

// Fault is what is known of the moment at which a wave faulted.
type Fault struct {
	// PC is the instruction that faulted, or 0 if that is not known.
	PC        uint64
	Lanes     []int // those that are proved to have run the instruction
	MoreLanes bool  // others may have run it too, or may have exited since
	// RanOn is a sentence that says why callers or values of the fault are not known, or "".
	RanOn         string
	StackOverflow bool
	Access        *Access    // nil unless the fault is known to be an access of memory
	Assertion     *Assertion // nil unless an assert failed and something of it is known
	// Page is the page that AMD's runtime or driver reports as the faulting one, if any.
	Page *Page
}

// Access is the access of memory that faulted.
type Access struct {
	Kind     string // "load", "store", "atomic" or "copy"
	Space    target.Space
	Size     int    // in bytes for each lane; 0 if it is not known
	Mnemonic string // such as "LDG"
	// Incidental is set if the exception need not be about the address, as that of an illegal instruction.
	Incidental bool

	Addresses []Address // those that are proved, by rising lane
	Suspects  []int     // the lanes whose address is shown to be bad
	Unknown   string    // a sentence that says why some lanes have no address, or ""
	// Base is the offset among the kernel's arguments of the pointer that the
	// addresses were computed from, or -1 if that is not known.
	Base int
}

// Address is an address that one lane accessed or holds.
type Address struct {
	Lane    int
	Address uint64
}

// Assertion is an assert that failed. A part that is not known is "" or 0.
type Assertion struct {
	Text, File, Function string
	Line                 int
}

// Page is a page that could not be accessed, and the registers that point into it.
// They are a lead and no proof, since the wave ran on after the access.
type Page struct {
	Address  uint64
	Pointers []Pointer
}

// Pointer is registers that hold an address in a page.
type Pointer struct {
	Registers string    // such as "v[2:3]", "s[4:5]" or "s[0:1] + v5"
	Addresses []Address // by rising lane. A scalar has the one lane -1
}

// The kinds of wait.
const (
	Barrier        = "barrier"         // of the threads of a block
	WarpBarrier    = "warp barrier"    // of the lanes of a warp
	ClusterBarrier = "cluster barrier" // of the blocks of a cluster
	MBarrier       = "mbarrier"        // a barrier object in shared memory
	Poll           = "poll"            // a loop that reads one place in memory until it changes
)

// Wait is what some lanes of a wave were waiting for. One dump cannot show that
// they would have waited for ever.
type Wait struct {
	Kind  string
	Lanes uint64 // a mask; 0 stands for the whole wave, whose lanes share a PC
	PC    uint64 // of the barrier, or of the loop's read

	// Number is that of a barrier, or -1 if it is not known. Threads is how many
	// it expects: 0 for all of the block that have not exited, -1 if that is not known.
	Number, Threads int

	// Space and Size describe what an mbarrier or a poll reads.
	Space target.Space
	Size  int
}

// ReadsMemory reports whether the lanes wait by running a loop.
func (w Wait) ReadsMemory() bool { return w.Kind == Poll || w.Kind == MBarrier }

// Polled is the place that a wait reads, and what the dump has there.
type Polled struct {
	Space           target.Space
	Address         uint64
	Value           uint64
	HasValue        bool
	Lane            int  // whose address this is
	OthersElsewhere bool // other lanes of the wait read other addresses
}

// Range is a run of addresses.
type Range struct{ Address, Size uint64 }

// Analysis is what a format's reader can work out about a wave on request.
type Analysis interface {
	// Thread returns the index in its block of a lane's thread, and false if the
	// lane has none or the dump does not say.
	Thread(lane int) (Index, bool)
	// Launch returns the launch that the wave is part of, or nil if the dump does not say.
	Launch() *Launch
	// Fault returns nil for a wave that did not fault, or if nothing more is known.
	Fault() *Fault
	// Polled returns the place that an mbarrier or a poll reads, if that is known.
	Polled(Wait) (Polled, bool)
	// MappedBelow returns the dump's last range of global memory that starts at or
	// below an address, or an empty one. It is false if the dump has no map of that memory.
	// An address in no range may still be good: dumps leave memory out.
	MappedBelow(address uint64) (Range, bool)
}

// Unknown is the analysis that knows nothing. Readers embed it for what their format lacks.
type Unknown struct{}

// Thread implements [Analysis].
func (Unknown) Thread(int) (Index, bool) { return Index{}, false }

// Launch implements [Analysis].
func (Unknown) Launch() *Launch { return nil }

// Fault implements [Analysis].
func (Unknown) Fault() *Fault { return nil }

// Polled implements [Analysis].
func (Unknown) Polled(Wait) (Polled, bool) { return Polled{}, false }

// MappedBelow implements [Analysis].
func (Unknown) MappedBelow(uint64) (Range, bool) { return Range{}, false }

// ReportedError is an error that compute-sanitizer reported in a log.
type ReportedError struct {
	Title   string // such as "Invalid __global__ write of size 4 bytes"
	Process string // as in [Wave]
	Line    int    // of the log
	// Stacks has the calls of each access that the error is about, innermost first. A race has several.
	Stacks        [][]NamedPlace
	Block, Thread *Index
	Details       []string // the report's other lines on it, as it has them
}

// NamedPlace is a place in the code as compute-sanitizer spells it.
type NamedPlace struct {
	Role     string // such as "Read access" in a race; otherwise ""
	Function string // demangled. It may be an inlined one, and Offset then counts from the function that holds it
	// Within is the kernel that has its own copy of the function, and that Offset then counts from; otherwise "".
	Within   string
	Offset   uint64
	NoOffset bool   // the report gives none
	File     string // "" if the report does not say
	Line     int
}
