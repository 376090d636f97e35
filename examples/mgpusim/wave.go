package mgpusim

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/sarchlab/mgpusim/v4/amd/emu"
	"github.com/sarchlab/mgpusim/v4/amd/insts"

	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/target"
)

const vectorRegisters = 256

// Wave is a wave of 64 lanes. The waves of a launch are for one goroutine at a time.
type Wave struct {
	Group int // the workgroup's id
	First int // the id of lane 0's work-item within that

	*dispatch
	group    *group
	state    state
	agprs    [vectorRegisters][waveLanes * wordBytes]byte
	scratch  [waveLanes][]byte
	barriers int // that it has passed
	done     bool
	cause    target.Cause // why the last step failed
}

// state lets the ALU see an instruction that MGPUSim's engine did not fetch.
type state struct {
	*emu.Wavefront
	inst *insts.Inst
}

// Inst implements [emu.InstEmuState].
func (s *state) Inst() *insts.Inst { return s.inst }

// PC returns the address of the next instruction.
func (w *Wave) PC() uint64 { return w.state.PC() }

// Done reports whether the wave has run s_endpgm.
func (w *Wave) Done() bool { return w.done }

// Waiting reports whether the wave is at an s_barrier that another has yet to reach.
func (w *Wave) Waiting() bool {
	return w.atBarrier() && slices.ContainsFunc(w.group.waves, func(other *Wave) bool {
		return !other.done && other.barriers <= w.barriers && (other.barriers < w.barriers || !other.atBarrier())
	})
}

func (w *Wave) atBarrier() bool {
	code := w.memory.from(w.PC())
	return len(code) >= wordBytes && le.Uint32(code) == sBarrier
}

// Step runs one instruction, unless the wave is done or waiting. After an error
// the wave is still at that instruction, and [Wave.Stopped] has the cause.
func (w *Wave) Step() (err error) {
	if w.done || w.Waiting() {
		return nil
	}
	pc := w.PC()
	w.cause = 0
	defer func() {
		switch reason := recover().(type) {
		case nil:
			return
		case badAccess:
			w.cause, err = target.CauseMemoryViolation, fmt.Errorf("no memory at %#x", uint64(reason))
		case trap:
			w.cause, err = reason.cause(), fmt.Errorf("s_trap %d", reason)
		default:
			w.cause, err = target.CauseIllegalInstruction, fmt.Errorf("the simulator cannot run it: %v", reason)
		}
		w.state.SetPC(pc)
		err = fmt.Errorf("the instruction at %#x: %w", pc-LoadBias, err)
	}()
	var code [2 * wordBytes]byte
	copy(code[:], w.memory.Read(0, pc, wordBytes))
	copy(code[wordBytes:], w.memory.from(pc+wordBytes))
	if !w.runSupplied(le.Uint32(code[:]), le.Uint32(code[wordBytes:])) {
		w.alu.SetLDS(w.group.lds)
		w.fetch(le.Uint32(code[:]), le.Uint32(code[wordBytes:]))
		w.alu.Run(&w.state)
	}
	return nil
}

// fetch decodes an instruction and moves the PC past it.
func (w *Wave) fetch(word, second uint32) *insts.Inst {
	inst, err := w.decoder.Decode(le.AppendUint32(le.AppendUint32(nil, word), second))
	if err != nil {
		panic(err)
	}
	w.state.inst = inst
	w.state.SetPC(w.PC() + uint64(inst.ByteSize))
	return inst
}

// Stopped returns the wave as it is until the next step of any wave.
func (w *Wave) Stopped() inspect.Stopped {
	return inspect.Stopped{
		Stop:   target.Stop{PC: w.PC(), Causes: w.cause},
		Target: w.file.Target(),
		State:  w,
		Lanes:  waveLanes,
		Code:   func(uint64) (*inspect.File, uint64, error) { return w.file, LoadBias, nil },
	}
}

// vgpr returns a lane's part of a register, and of all those after it.
func (w *Wave) vgpr(n uint32, lane int) []byte {
	const laneBytes = vectorRegisters * wordBytes
	return w.state.VRegFile[lane*laneBytes:][n*wordBytes : laneBytes]
}

// ReadRegister implements [inspect.State].
func (w *Wave) ReadRegister(name string, offset int, into []byte) bool {
	return copy(into, from(w.register(name), uint64(offset))) == len(into)
}

func (w *Wave) register(name string) (data []byte) {
	switch name {
	case "":
		return nil
	case "pc":
		return le.AppendUint64(nil, w.PC())
	case "exec":
		return le.AppendUint64(nil, w.state.EXEC())
	case "vcc":
		return le.AppendUint64(nil, w.state.VCC())
	case "m0":
		return le.AppendUint32(nil, w.state.M0)
	}
	switch n, err := strconv.ParseUint(name[1:], 10, 8); {
	case err != nil:
	case name[0] == 's' && int(n) < len(w.state.SRegFile)/wordBytes:
		return w.state.SRegFile[n*wordBytes:][:wordBytes]
	case name[0] == 'a':
		return w.agprs[n][:]
	case name[0] == 'v':
		for lane := range waveLanes {
			data = append(data, w.vgpr(uint32(n), lane)[:wordBytes]...)
		}
	}
	return data
}

// ReadMemory implements [inspect.State].
func (w *Wave) ReadMemory(space target.Space, lane int, address uint64, into []byte) bool {
	var rest []byte
	switch space {
	case target.Generic:
		rest = w.flat(lane, address)
	case target.Global:
		rest = w.memory.from(address)
	case target.Shared:
		rest = from(w.group.lds, address)
	case target.Private:
		rest = from(w.scratch[lane], address)
	}
	return copy(into, rest) == len(into)
}
