package target

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/arch"
)

// The errors of a target's trap functions.
var (
	// ErrNoTraps is wrapped by the error for a target whose traps are not described.
	ErrNoTraps = errors.New("traps are described for amdgpu only, from gfx9 to gfx12")
	// ErrNeedsProcessor is wrapped by the error for an answer that differs between
	// processors, when none was chosen with [Target.WithProcessor].
	ErrNeedsProcessor = errors.New("the processor is not known")
)

// Traps describes how a processor's waves trap and stop.
type Traps struct{ generation *generation }

// Traps returns the description for t, which must have a processor.
func (t Target) Traps() (Traps, error) {
	if t.spec() != &amdSpec {
		return Traps{}, fmt.Errorf("%s: %w", t, ErrNoTraps)
	}
	p := arch.Ref(t).Processor()
	g := generations[p.Generation]
	if g == nil && !p.IsAny() {
		return Traps{}, fmt.Errorf("%s: %w", cmp.Or(p.Name, p.Unlisted), ErrNoTraps)
	}
	if g == nil {
		return Traps{}, fmt.Errorf("%w, and traps differ between generations", ErrNeedsProcessor)
	}
	return Traps{g}, nil
}

// Breakpoint returns the word that replaces the first four bytes of an
// instruction to stop there: s_trap 1. Like all words, it is stored little-endian.
func (t Traps) Breakpoint() uint32 { return t.Trap(1) }

// Trap returns the word of s_trap with the given id. gfx12 passes only the
// id's low four bits to the handler.
func (t Traps) Trap(id uint8) uint32 { return t.generation.trapWord | uint32(id) }

// EndProgram returns the word of s_endpgm.
func (t Traps) EndProgram() uint32 { return t.generation.endWord }

// CanHalt reports whether a wave may halt at an address, given the first word
// of the instruction there. Where it may not, its context cannot be saved, and
// a handler has to park it elsewhere.
func (t Traps) CanHalt(word uint32) bool {
	g := t.generation
	return (g.haltsAtEnd || word&^immediateMask != g.endWord) && (!g.deallocates || word != deallocateVGPRs)
}

// Registers gives a wave's scalar registers by their lower-case names, such as
// "pc", "ttmp6" and "trapsts", and false for one whose value is not known.
type Registers func(name string) (value uint64, known bool)

// Stop says where and why a wave stopped.
type Stop struct {
	// PC is the address in the running program: that of the s_trap itself if
	// there was one, and never one in the handler.
	PC     uint64
	Causes Cause
	// Unconfirmed holds causes that are flagged but may not count: the register
	// that enables them is not known, or their bits differ between processors.
	Unconfirmed Cause
	// TrapID is the id of the s_trap, or 0. A stopped wave keeps at most 15.
	TrapID uint8
}

// Approximate reports whether the guilty instruction may lie before the PC,
// because memory accesses are reported late.
func (s Stop) Approximate() bool { return s.Causes&(CauseMemoryViolation|CauseMemoryFault) != 0 }

var errNoPC = errors.New(`the PC is not known: "pc" is missing`)

// Code gives the word at an address of the running program's code, and false
// if it is not known.
type Code func(address uint64) (word uint32, known bool)

// Stop reads a wave that is stopped or has just entered its trap handler. For
// a target with no traps it gives the PC alone. With no processor, it gives what
// holds on every generation that has the status registers which are known.
// A wave whose ttmp6 shows that the handler did not stop it has no causes.
//
// It takes the handler to have stepped over an s_trap. Not all do, so prefer
// [Target.StopIn] where the code is at hand.
func (t Target) Stop(registers Registers, convention TrapConvention) (Stop, error) {
	return t.StopIn(func(uint64) (uint32, bool) { return 0, false }, registers, convention)
}

// StopIn is [Target.Stop] for a wave in the given code. The code tells whether
// the saved PC is that of an s_trap or of the next instruction: recent handlers
// do not step over an abort, and a debugger moves back to its breakpoint.
func (t Target) StopIn(code Code, registers Registers, convention TrapConvention) (Stop, error) {
	traps, err := t.Traps()
	switch {
	case err == nil:
		return traps.generation.stop(code, registers, convention)
	case errors.Is(err, ErrNeedsProcessor):
		return commonStop(code, registers, convention)
	}
	for _, name := range []string{"pc", cmp.Or(t.spec().Evaluation.PC, "pc")} {
		if pc, known := registers(name); known {
			return Stop{PC: pc}, nil
		}
	}
	return Stop{}, errNoPC
}

func (r Registers) knowsAny(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		_, known := r(name)
		return known
	})
}

func commonStop(code Code, registers Registers, convention TrapConvention) (Stop, error) {
	older := registers.knowsAny("trapsts")
	newer := registers.knowsAny(gfx12Status.faults, gfx12Status.math, gfx12Status.enables, "state_priv")
	var stops []Stop
	var failure error
	for _, g := range unnamedGenerations {
		if g == &gfx12 && older || g != &gfx12 && newer {
			continue
		}
		// A stopped wave without gfx94's mark is of another generation.
		if g == &gfx94 && g.lacksMark(registers) {
			continue
		}
		// A generation on which these registers give no PC is not the wave's.
		if stop, err := g.stop(code, registers, convention); err != nil {
			failure = err
		} else {
			stops = append(stops, stop)
		}
	}
	if older && newer {
		failure = errors.New("no processor has both trapsts and the status registers of gfx12")
	}
	if len(stops) == 0 {
		return Stop{}, failure
	}
	common := stops[0]
	for _, stop := range stops[1:] {
		if stop.PC != common.PC {
			return Stop{}, fmt.Errorf("%w, and the PC is %#x on some and %#x on others", ErrNeedsProcessor, common.PC, stop.PC)
		}
		common.Unconfirmed |= stop.Unconfirmed | (stop.Causes ^ common.Causes)
		common.Causes &= stop.Causes
		if stop.TrapID != common.TrapID {
			common.TrapID = 0
		}
	}
	return common, nil
}

// Fields that the handler leaves for the debugger.
const (
	notSetUpBit    = 1 << 31   // of ttmp6: a debugger found that the hardware had not set the ttmps
	stoppedBit     = 1 << 30   // of ttmp6
	stoppedIDShift = 25        // of ttmp6, four bits
	packetMask     = 1<<25 - 1 // of ttmp6, set by the hardware
	markBit        = 1 << 31   // of a generation's marked register
	handledBit     = 1 << 18   // of STATUS before gfx12: SKIP_EXPORT, set on halting a wave
	parkedShift    = 7         // of ttmp11, the 16 high bits of the PC
	maxStoppedID   = 15
	trapBytes      = 4
)

func (g *generation) stop(code Code, registers Registers, convention TrapConvention) (Stop, error) {
	var s Stop
	s.Causes, s.Unconfirmed = g.status.read(registers)
	pc, hasPC := registers("pc")
	ttmp6, hasTTMP6 := registers("ttmp6")
	low, hasLow := registers("ttmp0")
	high, hasHigh := registers("ttmp1")
	reports := hasTTMP6 && convention == CurrentTraps // the 2018 handler gave ttmp6 no meaning
	claimsStop := reports && ttmp6&stoppedBit != 0 && !g.lacksMark(registers)
	stopped := claimsStop && !g.isJunk(ttmp6, code, registers)
	switch entryPC := high&(1<<g.pcHighBits-1)<<32 | low; {
	case stopped:
		if parked, ok := g.parkedPC(registers); ok {
			pc, hasPC = parked, true
		}
		s.TrapID = g.stoppedID(ttmp6, registers)
	case hasLow && hasHigh && (entryPC != 0 || !hasPC):
		pc, hasPC = entryPC, true
		s.TrapID = uint8(high >> g.idShift)
		if high&g.hostTrapBit != 0 {
			s.Causes |= CauseHostTrap
		}
	case claimsStop: // whether the wave stopped is not known
		s = Stop{Unconfirmed: s.Causes | s.Unconfirmed}
	case reports: // flags are sticky, and say nothing of a wave that never stopped
		s = Stop{}
	}
	if !hasPC {
		return Stop{}, fmt.Errorf(`%w, and "ttmp0" and "ttmp1" are not those of a wave entering its handler`, errNoPC)
	}
	after, at := g.isTrap(code, pc-trapBytes, s.TrapID), g.isTrap(code, pc, s.TrapID)
	if s.Causes&CauseHostTrap != 0 && (!stopped || !after && !at) {
		s.TrapID = 0 // the host chose the id, and no s_trap ran
	}
	if s.TrapID != 0 {
		s.Causes |= convention.Meaning(s.TrapID)
		if stopped && (after || !at) {
			pc -= trapBytes // the handler has stepped over the s_trap
		}
	}
	s.PC = pc
	return s, nil
}

// handled reports whether STATUS shows that the handler halted the wave.
func (g *generation) handled(registers Registers) bool {
	status, _ := registers("status")
	return status&handledBit != 0 && g.status.faults != gfx12Status.faults
}

// lacksMark reports whether the registers show that no handler has written
// ttmp6, on a generation where the hardware never does.
func (g *generation) lacksMark(registers Registers) bool {
	if g.marked == "" {
		return false
	}
	mark, known := registers(g.marked)
	return known && mark&markBit == 0 && !g.handled(registers)
}

// isJunk reports whether a ttmp6 that claims a stop holds what earlier code
// left there, on a generation with no mark. It is sound if the handler says so
// or the hardware set the ttmps up. Registers do not tell the latter, so it is
// assumed unless they contradict it.
func (g *generation) isJunk(ttmp6 uint64, code Code, registers Registers) bool {
	if g.marked != "" || g.handled(registers) {
		return false
	}
	parked, isParked := g.parkedPC(registers)
	if isParked && parked%wordBytes != 0 {
		return true
	}
	if !registers.knowsAny("status") {
		return false
	}
	if ttmp6&notSetUpBit != 0 && ttmp6&packetMask != 0 {
		return true // the debugger that sets the bit clears the field
	}
	// A parked wave's PC is in the handler, unless a debugger has put it back.
	pc, hasPC := registers("pc")
	_, inProgram := code(pc)
	_, parkedInProgram := code(parked)
	return isParked && hasPC && inProgram && !parkedInProgram && parked != pc+trapBytes
}

func (g *generation) stoppedID(ttmp6 uint64, registers Registers) uint8 {
	if g.idRegister != "" {
		value, _ := registers(g.idRegister)
		return uint8(value >> 28 & maxStoppedID)
	}
	return uint8(ttmp6 >> stoppedIDShift & maxStoppedID)
}

// isTrap reports whether the code at an address is an s_trap that a stopped
// wave would give this id for.
func (g *generation) isTrap(code Code, address uint64, id uint8) bool {
	word, known := code(address)
	passed := uint8(word << g.idShift >> g.idShift) // as much of the id as ttmp1 has room for
	return known && word&^immediateMask == g.trapWord && min(passed, maxStoppedID) == id
}

func (g *generation) parkedPC(registers Registers) (uint64, bool) {
	if g.parkedLow == "" {
		return 0, false
	}
	low, hasLow := registers(g.parkedLow)
	high, hasHigh := registers("ttmp11")
	return high>>parkedShift&0xffff<<32 | low, hasLow && hasHigh
}

func (l *statusLayout) read(registers Registers) (causes, unconfirmed Cause) {
	const mathFlags = 7
	faults, _ := registers(l.faults)
	for bit, cause := range l.causes {
		if faults>>bit&1 != 0 {
			causes |= cause
		}
	}
	if causes&CauseMemoryFault != 0 {
		causes &^= CauseMemoryViolation // the hardware sets both for a fault
	}
	math, _ := registers(l.math)
	flagged := Cause(math&(1<<mathFlags-1)) * CauseInvalidOperation
	for i, bit := range l.watchpoints {
		flagged |= Cause(faults>>bit&1) * CauseWatchpoint0 << i
	}
	enables, known := registers(l.enables)
	if !known {
		return causes, flagged
	}
	enables >>= l.enableShift
	enabled := Cause(enables&(1<<mathFlags-1)) * CauseInvalidOperation
	if enables>>mathFlags&1 != 0 {
		enabled |= CauseWatchpoint0 | CauseWatchpoint1 | CauseWatchpoint2 | CauseWatchpoint3
	}
	return causes | flagged&enabled, 0
}
