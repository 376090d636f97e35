package dump

import (
	"fmt"
	"slices"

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
	// trace and faulted are those of [inspect.Stopped].
	trace   func(lane int) []uint64
	faulted uint64
	// callers tells apart waves that came to one PC through different calls, where that is cheap to know.
	callers string
	// thread returns the index of a lane's thread. It is nil if the dump does not say.
	thread func(lane int) (Index, bool)
}

// Stopped returns the wave in the form that can be unwound and explained.
func (w *Wave) Stopped() inspect.Stopped {
	return inspect.Stopped{
		Stop: w.Stop, Exception: w.Exception, Target: w.Target, State: w.State, Lanes: w.Lanes,
		Code: w.dump.codeAt, Trace: w.trace, Faulted: w.faulted,
	}
}

// Faulted reports whether the wave stopped for a reason of its own, and not
// only because another did.
func (w *Wave) Faulted() bool {
	const fromOutside = target.CauseHostTrap | target.CauseContextSave | target.CauseWaveStart | target.CauseWaveEnd | target.CauseSingleStep
	return w.Exception != "" || w.Stop.Causes&^fromOutside != 0
}

// Group puts together waves that stopped in one place for one reason. Groups
// that faulted come first, and otherwise the larger before the smaller.
func Group(waves []*Wave) [][]*Wave {
	type key struct {
		stop               target.Stop
		exception, callers string
	}
	var groups [][]*Wave
	indexes := map[key]int{}
	for _, w := range waves {
		k := key{w.Stop, w.Exception, w.callers}
		if _, known := indexes[k]; !known {
			indexes[k], groups = len(groups), append(groups, nil)
		}
		groups[indexes[k]] = append(groups[indexes[k]], w)
	}
	slices.SortStableFunc(groups, func(a, b []*Wave) int {
		switch {
		case a[0].Faulted() == b[0].Faulted():
			return len(b) - len(a)
		case a[0].Faulted():
			return -1
		}
		return 1
	})
	return groups
}

// Thread returns the index in its block of a lane's thread, and false if the
// lane has none or the dump does not say.
func (w *Wave) Thread(lane int) (Index, bool) {
	if w.thread == nil {
		return Index{}, false
	}
	return w.thread(lane)
}
