package amdcode

import (
	"math/bits"
	"strconv"

	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/crash"
	"github.com/dwarfgen/dwarfgen/internal/cursor"
	"github.com/dwarfgen/dwarfgen/internal/isa/amdgpu"
	"github.com/dwarfgen/dwarfgen/target"
)

// Wait is a wait, with the operands of its read.
type Wait struct {
	crash.Wait
	access amdgpu.Access
}

type waitKey struct {
	file   *inspect.File
	target target.Target
	pc     uint64
}

// BarrierAt returns the wait of a wave at the workgroup's barrier.
func BarrierAt(pc uint64) *Wait {
	return &Wait{Wait: crash.Wait{Kind: crash.Barrier, PC: pc, Number: -1}}
}

// WaitOf returns what a bound wave that has not faulted waits for, or nil. It reads
// the code in the dump's memory, or else in its file.
func (p *Process) WaitOf(w *crash.Wave) *Wait {
	if w.Faulted() {
		return nil
	}
	key := waitKey{target: w.Target, pc: w.PC}
	var bias uint64
	if p.read(key.pc, 1) == nil {
		var err error
		if key.file, bias, err = w.Code(key.pc); err != nil {
			return nil
		}
		key.target = key.file.Target()
	}
	wait, known := p.waits[key]
	if !known {
		wait = p.findWait(key, bias)
		p.waits[key] = wait
	}
	return wait
}

func (p *Process) findWait(key waitKey, bias uint64) *Wait {
	const wordBytes = 4
	// The code may begin just before the PC, and end just after it.
	var code []byte
	start := key.pc - amdgpu.MaxLoopBytes
	for at := start; at != key.pc+amdgpu.MaxLoopBytes; at += wordBytes {
		word := p.read(at, wordBytes)
		if key.file != nil {
			word = codeAt(key.file, at-bias)
		}
		if len(word) >= wordBytes {
			code = append(code, word[:wordBytes]...)
		} else if int64(at-key.pc) < 0 {
			code, start = nil, at+wordBytes
		} else {
			break
		}
	}
	in, offset := amdgpu.WaitAt(arch.Ref(key.target).Processor(), code, int(key.pc-start))
	switch pc := start + uint64(offset); in.Kind {
	case amdgpu.Barrier:
		return BarrierAt(pc)
	case amdgpu.Load:
		return &Wait{crash.Wait{Kind: crash.Poll, PC: pc, Number: -1, Space: target.Space(in.Access.Space), Size: in.Access.Size}, in.Access}
	}
	return nil
}

// Set gives the wait to a wave. It does nothing for a nil wait.
func (wait *Wait) Set(w *crash.Wave) {
	switch {
	case wait == nil:
		return
	case wait.ReadsMemory():
		w.Earlier = func() *inspect.Moment { return &inspect.Moment{PC: wait.PC} }
	default:
		w.PC = wait.PC
	}
	w.Waits = []crash.Wait{wait.Wait}
}

// register reads one lane's word of a register. A scalar has only lane 0.
func register(state inspect.State, file string, number, lane int) (uint64, bool) {
	var word [4]byte
	known := state.ReadRegister(file+strconv.Itoa(number), len(word)*lane, word[:])
	return cursor.Uint(word[:]), known
}

func pair(state inspect.State, file string, number, lane int) (uint64, bool) {
	low, hasLow := register(state, file, number, lane)
	high, hasHigh := register(state, file, number+1, lane)
	return high<<32 | low, hasLow && hasHigh
}

func activeLanes(state inspect.State) (lanes []int) {
	var mask [8]byte
	if !state.ReadRegister("exec", 0, mask[:]) && !state.ReadRegister("exec", 0, mask[:4]) {
		return nil
	}
	for left := cursor.Uint(mask[:]); left != 0; left &= left - 1 {
		lanes = append(lanes, bits.TrailingZeros64(left))
	}
	return lanes
}

// Polled returns the place that the first active lane reads. The loop does not change the registers that give it.
func (wait *Wait) Polled(state inspect.State) (polled crash.Polled, found bool) {
	if wait == nil || !wait.ReadsMemory() {
		return polled, false
	}
	for _, lane := range activeLanes(state) {
		address, known := wait.address(state, lane)
		switch {
		case known && !found:
			polled, found = crash.Polled{Space: wait.Space, Address: address, Lane: lane}, true
		case known && address != polled.Address:
			polled.OthersElsewhere = true
		}
	}
	value := make([]byte, wait.Size)
	if found && state.ReadMemory(polled.Space, polled.Lane, polled.Address, value) {
		polled.Value, polled.HasValue = cursor.Uint(value), true
	}
	return polled, found
}

func (wait *Wait) address(state inspect.State, lane int) (uint64, bool) {
	a, read := wait.access, register
	if a.IsPair {
		read = pair
	}
	address, known := read(state, "v", a.VGPR, lane)
	if a.SGPR >= 0 {
		base, hasBase := pair(state, "s", a.SGPR, 0)
		address, known = address+base, known && hasBase
	}
	return address + uint64(a.Offset), known
}
