package inspect

import (
	"cmp"

	"github.com/dwarfgen/dwarfgen/inspect/internal/wave"
	"github.com/dwarfgen/dwarfgen/target"
)

// State gives a stopped wave's registers and memory. Each method fills into
// and returns true, or returns false if any of the bytes is not known.
type State interface {
	// ReadRegister reads from a byte offset in a register, which is named as
	// its vendor's disassembler does, in lower case. Where each lane has a copy,
	// the copies lie side by side: lane i of AMD's v5 or NVIDIA's R5 is at 4*i.
	ReadRegister(name string, offset int, into []byte) bool
	// ReadMemory reads memory as a lane sees it. Spaces that the target does not
	// tell apart from global memory are asked for as [target.Global].
	ReadMemory(space target.Space, lane int, address uint64, into []byte) bool
}

// Stopped is a wave that is not running, whether a crash dump, a simulator or a
// debugger holds it. Nothing is read until it is asked for. What a Stopped
// returns is for one goroutine at a time, and only until the wave runs again.
type Stopped struct {
	target.Stop
	// Exception is a cause that [target.Cause] has no name for, as are NVIDIA's.
	Exception string
	Target    target.Target
	State     State // its register "exec", if it has one, is the mask of active lanes
	Lanes     int   // 0 leaves the count to the file

	// Code returns the file that holds an address of the running program, and
	// what was added to the file's addresses when it was loaded.
	Code func(pc uint64) (file *File, loadBias uint64, err error)
	// Kernel names the kernel that the wave is in. It is needed only where the file's kernels share addresses.
	Kernel string
	// Trace is nil where all lanes are at Stop.PC. Otherwise it returns a lane's
	// own PC, then any return addresses that are known without unwinding. It
	// returns none for a lane that has exited.
	Trace func(lane int) []uint64
	// Faulted is the mask of the lanes that Stop is about. 0 means the active ones.
	Faulted uint64
	// Earlier, if set, returns the moment of a fault or a wait that the lanes have run on
	// from, or nil. [Stopped.Explain] then shows that first. [Stopped.Stacks] does not use it.
	Earlier func() *Moment
	// IsReturnAddress, if set, is false for an address that is shown to follow no call.
	IsReturnAddress func(pc uint64) bool

	// AddressMask, if not 0, makes pointers print with their space's tag.
	AddressMask target.AddressMask
	// Notes are sentences that an [Explanation] is to include.
	Notes []string
}

// Moment is what is proved of a wave at an instruction that its lanes have run on from. Its fields are:
//
//	PC         uint64 // of the instruction; 0 if that is not known, and then there are no frames
//	State      State  // as it was just before. If it is nil the lanes are in a loop through PC, and the rest is not used
//	Lanes      uint64 // the mask of the lanes that ran the instruction
//	Also       uint64 // the mask of those that may have
//	Callers    []uint64 // the return addresses that are proved, innermost first
//	Incomplete error  // if set, why no further callers are known
//	Notes      []string
type Moment = wave.Moment

// files finds the File of each binary that a wave's Code has returned.
type files map[*wave.Binary]*File

func (s Stopped) inner() (wave.Stopped, files) {
	w := wave.Stopped{
		Stop: s.Stop, Exception: s.Exception, Target: s.Target, State: s.State, Lanes: s.Lanes,
		Kernel: s.Kernel, Trace: s.Trace, Faulted: s.Faulted, AddressMask: s.AddressMask, Notes: s.Notes,
		Earlier: s.Earlier, IsReturnAddress: s.IsReturnAddress,
	}
	seen := files{}
	if s.Code != nil {
		w.Code = func(pc uint64) (*wave.Binary, uint64, error) {
			f, bias, err := s.Code(pc)
			if err != nil {
				return nil, 0, err
			}
			seen[f.binary] = f
			return f.binary, bias, nil
		}
	}
	return w, seen
}

// Active lists the lanes that were executing. It is nil, not empty, if the
// state has no execution mask.
func (s Stopped) Active() []int {
	return wave.Stopped{Target: s.Target, State: s.State, Lanes: s.Lanes}.Active()
}

// Register is a register of a stopped wave. It has a Name as [State] has it, the
// Bytes of one copy, and PerLane, which is set if each lane has a copy.
type Register = wave.Register

// Registers lists "pc", which is Stop.PC, and then the target's registers that
// the wave's state knows in any lane.
func (s Stopped) Registers() []Register {
	w, _ := s.inner()
	return w.Registers()
}

// Stack is the calls that brought some lanes of a wave to one place.
type Stack struct {
	Lanes  []int
	PC     uint64        // where the lanes are, in the running program
	Frames []*StackFrame // innermost first; none if no file describes the PC
	// Incomplete says why there may be callers beyond Frames, and is otherwise nil.
	Incomplete error
}

// Stacks unwinds the given lanes. Lanes that are at the same place through the
// same calls share a stack, and stacks come in the order of their first lanes.
// With no lanes there is one stack, as far as it does not depend on the lane.
func (s Stopped) Stacks(lanes ...int) ([]*Stack, error) {
	w, seen := s.inner()
	stacks, err := w.Stacks(lanes...)
	return seen.stacks(stacks), err
}

func (seen files) stacks(found []*wave.Stack) (stacks []*Stack) {
	for _, from := range found {
		stack := &Stack{Lanes: from.Lanes, PC: from.PC, Incomplete: from.Incomplete}
		for _, f := range from.Frames {
			stack.Frames = append(stack.Frames, &StackFrame{seen.detailOf(f), f})
		}
		stacks = append(stacks, stack)
	}
	return stacks
}

func (seen files) detailOf(f *wave.Frame) (d FrameDetail) {
	if f.Binary != nil {
		d = seen[f.Binary].detailOf(f.Source, placeOf(f.Place), f.Inlined)
	}
	d.PC = f.PC
	return d
}

// StackFrame is a frame whose variables have not been read.
type StackFrame struct {
	FrameDetail
	values *wave.Frame
}

// Variables lists the function's own variables, then those of each block around
// the frame's place, from the outside in.
func (f *StackFrame) Variables() []Object { return f.inner().Variables() }

// Globals lists the variables outside functions that have a location.
func (f *StackFrame) Globals() []Object { return f.inner().Globals() }

// Find returns the object at a path such as "tile[3]", "p.lo", "node->next" or
// "*out". Of variables with one name it takes the innermost. The error for a
// name that does not exist wraps [ErrNotFound].
func (f *StackFrame) Find(path string) (Object, error) { return f.inner().Find(path) }

// ReadRegister reads a register as [State] does, but as it was in this frame.
// In a caller, that is known only if the callees have kept it.
func (f *StackFrame) ReadRegister(name string, lane int, into []byte) error {
	return f.inner().ReadRegister(name, lane, into)
}

// ReadMemory reads memory as [State] does, but follows a generic address into the space that it is for.
func (f *StackFrame) ReadMemory(space target.Space, lane int, address uint64, into []byte) error {
	return f.inner().ReadMemory(space, lane, address, into)
}

func (f *StackFrame) inner() *wave.Frame { return cmp.Or(f.values, new(wave.Frame)) }
