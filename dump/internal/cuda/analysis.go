package cuda

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/dump/internal/fault"
	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/crash"
)

// This file joins a warp to package fault, which reads its machine code.

// faultState is a warp as package fault reads it.
type faultState struct{ *warp }

func (s faultState) Thread(lane int) ([3]uint32, bool) { return s.warp.Thread(lane) }

func (s faultState) Returns(lane int) []uint64 {
	if trace := s.trace(lane); len(trace) > 0 {
		return trace[1:]
	}
	return nil
}

func (s faultState) Launch() fault.Launch {
	launch := fault.Launch{Block: s.blockIndex, SharedSize: s.sharedSize}
	if _, grid := s.grid(); grid != nil {
		launch.Entry, launch.Parameters = grid.u64(gridEntry), grid.u64(gridParameters)
		launch.GridSize, launch.BlockSize = grid.xyz(gridSize), grid.xyz(gridBlockSize)
		launch.ClusterSize = s.clusterSize()
	}
	launch.SharedWindow, launch.LocalWindow, _ = s.windows()
	return launch
}

// forAnalysis returns the warp as package fault takes it.
func (s *warp) forAnalysis() *fault.Warp {
	w := &fault.Warp{
		State: faultState{s}, Program: s.program,
		Valid: fault.Lanes(s.valid), Active: fault.Lanes(s.active & s.valid), InDriver: fault.Lanes(s.inDriver),
		Cause: s.exception.cause(), ErrorPC: s.errorPC, Broken: s.broken,
	}
	for lane := range w.Valid.All() {
		if _, e := s.lane(lane); e != nil {
			w.PC[lane] = e.u64(lanePC)
		}
	}
	return w
}

// analysed returns what the code shows of the warp's fault. It is worked out once.
func (s *warp) analysed() *fault.Fault {
	if s.fault == nil {
		s.fault = s.forAnalysis().Fault()
	}
	return s.fault
}

// Fault implements [crash.Analysis].
func (s *warp) Fault() *crash.Fault {
	if s.exception == 0 && s.trapPC == 0 {
		return nil
	}
	f := s.analysed()
	return &crash.Fault{
		PC: f.PC, Lanes: slices.Collect(f.Lanes.All()), MoreLanes: f.Others != 0 || f.Exited, RanOn: f.RanOn,
		StackOverflow: f.StackOverflow, Access: f.Access, Assertion: f.Assertion,
	}
}

// earlier returns the moment of the warp's fault or of its polling loop's read. A warp
// stops where it traps, asserts or finds its stack too deep, so those have none.
func (s *warp) earlier() *inspect.Moment {
	if s.wait != nil && s.wait.ReadsMemory() {
		return &inspect.Moment{PC: s.wait.PC}
	}
	if s.exception == 0 || s.exception == exceptionAssert {
		return nil
	}
	f := s.analysed()
	if f.PC == 0 && s.exception.cause() == fault.StackOverflow {
		return nil
	}
	m := &inspect.Moment{PC: f.PC, State: f, Lanes: uint64(f.Lanes), Also: uint64(f.Others), Callers: f.Callers}
	switch {
	case f.PC == 0:
		m.Incomplete = errors.New("the dump has no PC for the exception, so the instruction that faulted is not known")
	case !f.SameCall && !f.Complete:
		m.Incomplete = errors.New(clause(cmp.Or(f.RanOn, "The lanes may have returned since the fault.")))
	case f.RanOn != "":
		m.Notes = []string{f.RanOn}
	}
	return m
}

// clause turns a sentence into part of another.
func clause(sentence string) string {
	return strings.ToLower(sentence[:1]) + strings.TrimSuffix(sentence[1:], ".")
}

// Polled implements [crash.Analysis].
func (s *warp) Polled(wait crash.Wait) (crash.Polled, bool) { return s.forAnalysis().Polled(wait) }
