package crash

import (
	"fmt"
	"strings"

	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/target"
)

// Index is the x, y and z of a block in its grid, or of a thread in its block.
type Index [3]uint32

// String spells the index as "(1,0,0)".
func (i Index) String() string { return fmt.Sprintf("(%d,%d,%d)", i[0], i[1], i[2]) }

// stopped lets Wave embed the type and still have a method named Stopped.
type stopped = inspect.Stopped

// Wave is a wave or a warp, as it was when the dump was made.
type Wave struct {
	stopped
	Analysis

	Number int    // its index among the dump's waves
	Name   string // in the vendor's terms, such as "device 0, SM 124, warp 1"
	Block  *Index // of its block or workgroup; nil if the dump does not say
	// BlockID is the same in the waves of one block, and in no others. It is 0 if the dump does not say.
	BlockID uint64
	// Process tells apart the processes that share a log. It is "" in the dump of one process.
	Process string
	// Kernel is the kernel that the wave runs, and Function the one that holds its PC, as far
	// as the dump says without the code.
	Kernel, Function Function
	// Callers has the return addresses that the dump lists for the wave's place, innermost first.
	Callers []uint64
	// Detail is the driver's own description of the fault, or "".
	Detail string
	// Waits lists what the wave's lanes wait for, as far as that is known.
	Waits []Wait
}

// NewWave returns a wave that has no number yet.
func NewWave(name string, a Analysis, s inspect.Stopped) *Wave {
	return &Wave{stopped: s, Analysis: a, Name: name}
}

// PlacePC returns the address that stands for the wave: that of its wait, or else of its stop.
func (w *Wave) PlacePC() uint64 {
	if wait := w.Wait(); wait != nil {
		return wait.PC
	}
	return w.PC
}

// ShowFirst takes the mask of the lanes that the stop is about, or 0 for the active ones.
func (w *Wave) ShowFirst(lanes uint64) { w.stopped.Faulted = lanes }

// Wait returns what the lanes that are shown first wait for, or nil.
func (w *Wave) Wait() *Wait {
	if len(w.Waits) == 0 || w.Waits[0].Lanes != w.stopped.Faulted {
		return nil
	}
	return &w.Waits[0]
}

// WaitOf returns what a lane waits for, or nil.
func (w *Wave) WaitOf(lane int) *Wait {
	for i, wait := range w.Waits {
		if wait.Lanes == 0 || wait.Lanes>>lane&1 != 0 {
			return &w.Waits[i]
		}
	}
	return nil
}

// Stopped returns the wave in the form that can be unwound and explained.
func (w *Wave) Stopped() inspect.Stopped { return w.stopped }

// String says which wave this is, as in "wave 1 (device 0, SM 124, warp 1), block (0,0,0)".
func (w *Wave) String() string {
	text := fmt.Sprintf("wave %d (%s)", w.Number, w.Name)
	if w.Block != nil {
		text += fmt.Sprintf(", block %v", w.Block)
	}
	return text
}

// Faulted reports whether the wave stopped for a reason of its own, and not
// only because another did.
func (w *Wave) Faulted() bool {
	const fromOutside = target.CauseHostTrap | target.CauseContextSave | target.CauseWaveStart | target.CauseWaveEnd | target.CauseSingleStep
	return w.Exception != "" || w.Causes&^fromOutside != 0
}

// ProcessName spells the label that a log gives a process's lines.
func ProcessName(label string) string {
	switch {
	case label == "":
		return "the process with no label"
	case strings.Trim(label, "0123456789") == "":
		return "rank " + label
	}
	return label
}
