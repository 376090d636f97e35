package fault

import (
	"iter"
	"math/bits"

	"github.com/dwarfgen/dwarfgen/target"
)

const warpLanes = 32

// Has reports whether the set holds a lane.
func (l Lanes) Has(lane int) bool { return uint(lane) < warpLanes && l>>lane&1 != 0 }

// All visits the lanes of the set in rising order.
func (l Lanes) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for ; l != 0; l &= l - 1 {
			if !yield(l.first()) {
				return
			}
		}
	}
}

func (l Lanes) first() int { return bits.TrailingZeros32(uint32(l)) }

// State is what a dump holds of a warp. Each method is false for what it lacks.
type State interface {
	// ReadRegister and ReadMemory are those of inspect.State.
	ReadRegister(name string, offset int, into []byte) bool
	ReadMemory(space target.Space, lane int, address uint64, into []byte) bool
	// ReadConstant reads a constant bank of the warp's grid. Bank 0 has the
	// kernel's parameters, even in a dump without constant banks.
	ReadConstant(bank int, offset uint64, into []byte) bool
	// Thread returns the index in its block of a lane's thread.
	Thread(lane int) ([3]uint32, bool)
	// Returns gives the return addresses that the driver found for a lane, innermost first.
	Returns(lane int) []uint64
	Launch() Launch
}

// Launch is where a warp stands in its grid. A part that is not known is 0.
type Launch struct {
	Entry                     uint64 // the kernel's address
	Block                     [3]uint32
	GridSize, BlockSize       [3]uint32
	ClusterSize               [3]uint32 // 0 if the grid has no clusters
	Parameters                uint64    // their offset in constant bank 0
	SharedWindow, LocalWindow uint64    // the generic addresses of those spaces
	SharedSize                uint32    // of the block's shared memory, in bytes
}

// Warp is a stopped warp.
type Warp struct {
	State
	Program *Program

	Valid  Lanes             // those that have not exited
	Active Lanes             // those that were running when the warp stopped
	PC     [warpLanes]uint64 // of each valid lane: the next instruction that it would run
	// InDriver are the lanes that had called into the driver, as for an assert.
	// Their PC is the return address of that call.
	InDriver Lanes

	Cause   Cause
	ErrorPC uint64 // the warp's or its SM's; 0 if there is none
	Broken  bool   // the driver's isWarpBroken
}
