// Package dap lets an editor debug GPU waves, through the Debug Adapter Protocol.
// A wave is a thread, and each variable has a value in each lane.
//
// [Serve] shows any [Debuggee], such as a crash dump from [OfDump]. A simulator
// that implements [Machine] also gets breakpoints, pausing and stepping.
package dap

import (
	"encoding/json"
	"io"

	"github.com/dwarfgen/dwarfgen/dump"
	"github.com/dwarfgen/dwarfgen/inspect"
)

// Debuggee is waves that can be looked at. Its methods are called from the
// goroutine that called [Serve].
type Debuggee interface {
	// Waves lists the numbers of the waves that have not ended. They count from 0
	// and are not used again. The first wave is the one to show first.
	Waves() []int
	// Name says which wave a number is, such as "workgroup 3, wave 1".
	Name(wave int) string
	// Stopped returns a wave as it is now. A [Machine] is asked after each instruction.
	Stopped(wave int) inspect.Stopped
}

// Machine is a [Debuggee] that can run.
type Machine interface {
	Debuggee
	// Step runs one instruction of a wave. An error is shown as the wave's
	// exception, and the wave must then still be among Waves.
	Step(wave int) (Progress, error)
}

// Grid is a [Debuggee] that knows which threads its lanes run. Watches can then use threadIdx, blockIdx, blockDim and gridDim.
type Grid interface {
	Position(wave, lane int) Position
}

// Position is where a lane is in its launch. What is not known is nil.
type Position struct {
	Thread, Block       *dump.Index
	BlockSize, GridSize *dump.Index // in threads, and in blocks
}

// Progress is what came of [Machine.Step].
type Progress uint8

const (
	// Ran means that the wave is at its next instruction.
	Ran Progress = iota
	// Waiting means that the wave cannot go on until others have, as at a barrier.
	Waiting
	// Ended means that the wave has run its last instruction.
	Ended
)

// Launcher opens what a launch request names. The arguments are those of the
// user's launch configuration, a JSON object. What it writes to console before
// it returns is shown in the editor.
type Launcher func(arguments json.RawMessage, console io.Writer) (Debuggee, error)

// Serve answers one client until it disconnects or in ends.
//
// A request that fails gets an error reply. Serve's own error is for a stream
// that cannot be read, written, or split into messages.
func Serve(in io.Reader, out io.Writer, launch Launcher) error {
	done := make(chan struct{})
	defer close(done)
	return newSession(out, launch).serve(receive(in, done))
}
