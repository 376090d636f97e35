package dump

import (
	"fmt"

	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/target"
)

// Index is the x, y and z of a block in its grid, or of a thread in its block.
type Index [3]uint32

// String spells the index as "(1,0,0)".
func (i Index) String() string { return fmt.Sprintf("(%d,%d,%d)", i[0], i[1], i[2]) }

// Wave is a wave or a warp, as it was when the dump was made.
type Wave struct {
	Number int    // its index in [Dump.Waves]
	Name   string // in the vendor's terms, such as "device 0, SM 124, warp 1"
	Block  *Index // of its block or workgroup; nil if the dump does not say

	Target target.Target // with the processor, if the dump names it
	Lanes  int           // 0 if the dump does not say
	State  inspect.State

	// Stop has the PC of the fault, or else of the active lanes, and AMD's causes.
	Stop target.Stop
	// Exception is NVIDIA's cause, such as "warp illegal address", or "".
	Exception string
	// Notes are sentences about what is uncertain in this wave.
	Notes []string

	dump *Dump
	// paths is nil where the lanes in the register "exec" are all at Stop.PC.
	paths []path
	// thread returns the index of a lane's thread. It is nil if the dump does not say.
	thread func(lane int) (Index, bool)
}

// path is the lanes of a wave that share a PC.
type path struct {
	pc     uint64
	lanes  uint64 // a mask
	active bool
}

// Thread returns the index in its block of a lane's thread, and false if the
// lane has none or the dump does not say.
func (w *Wave) Thread(lane int) (Index, bool) {
	if w.thread == nil {
		return Index{}, false
	}
	return w.thread(lane)
}
