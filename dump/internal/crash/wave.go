package crash

import (
	"fmt"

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

	Number int    // its index among the dump's waves
	Name   string // in the vendor's terms, such as "device 0, SM 124, warp 1"
	Block  *Index // of its block or workgroup; nil if the dump does not say
	// Callers differs between waves that came to one PC through different calls.
	// It is "" where the dump does not list return addresses.
	Callers string
}

// NewWave returns a wave that has no number yet.
func NewWave(name string, s inspect.Stopped) *Wave { return &Wave{stopped: s, Name: name} }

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
	return w.Exception != "" || w.Stop.Causes&^fromOutside != 0
}

// Thread returns the index in its block of a lane's thread, and false if the
// lane has none or the dump does not say.
func (w *Wave) Thread(lane int) (Index, bool) {
	state, ok := w.State.(interface{ Thread(int) (Index, bool) })
	if !ok {
		return Index{}, false
	}
	return state.Thread(lane)
}
