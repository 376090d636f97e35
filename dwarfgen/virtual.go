package dwarfgen

import (
	"errors"
	"slices"

	"github.com/dwarfgen/dwarfgen/visamap"
)

// virtualFunction is what a routine records of its virtual instructions.
type virtualFunction struct {
	recorder     visamap.Recorder
	instructions []instruction // by visamap.Instruction
	entries      []visamap.Entry
	hasEntries   bool
}

type instruction struct {
	pos   position
	scope scopeID
	flag  Flag
}

// virtual returns nil if s cannot hold instructions.
func (s Scope) virtual() *virtualFunction {
	if !s.hasCode() {
		return nil
	}
	f := s.m.functionOf(s.id())
	if f.virtual == nil {
		f.virtual = new(virtualFunction)
	}
	return f.virtual
}

// Begin starts an IR instruction that came from pos, in scope s. Here and
// below, next is the index that the next virtual instruction will get.
//
// The instruction gets a row wherever its code starts, unless the row before
// has the same position and scope. One with a zero pos gets none, so its code
// stays with the row before. Give setup code the routine's own position and
// scope, and leave out instructions that do not execute.
func (s Scope) Begin(next visamap.Index, pos Pos, flags ...Flag) {
	if v := s.virtual(); v != nil && s.m.checkPos(s.site(), pos) {
		v.recorder.Begin(next)
		v.instructions = append(v.instructions, instruction{pos.position(), s.id(), s.m.joinFlags(s.site(), flags)})
		s.checkRecorder(v)
	}
}

// End finishes the instruction that any scope of the same routine began.
func (s Scope) End(next visamap.Index) {
	if v := s.virtual(); v != nil {
		v.recorder.End(next)
		s.checkRecorder(v)
	}
}

// BeginMark starts virtual instructions that belong to no IR instruction, in
// the middle of one. Those between End and Begin need no mark.
func (s Scope) BeginMark(next visamap.Index) {
	if v := s.virtual(); v != nil {
		v.recorder.BeginMark(next)
		s.checkRecorder(v)
	}
}

// EndMark ends what BeginMark started.
func (s Scope) EndMark(next visamap.Index) {
	if v := s.virtual(); v != nil {
		v.recorder.EndMark(next)
		s.checkRecorder(v)
	}
}

func (s Scope) checkRecorder(v *virtualFunction) {
	if err := v.recorder.Err(); err != nil {
		s.m.failf(s.site(), virtualKind(err), "%w", err)
	}
}

func virtualKind(err error) error {
	switch {
	case errors.Is(err, visamap.ErrRange):
		return ErrRange
	case errors.Is(err, visamap.ErrOverlap):
		return ErrConflict
	}
	return ErrInvalid
}

// SetIndexMap hands over the finalizer's map from machine offsets to virtual
// instructions. A subroutine with no map of its own shares the kernel's map and
// indexes. One with a map, such as a stack-call function, has its own indexes,
// and its code runs from its first entry to the next such function.
func (r Routine) SetIndexMap(entries []visamap.Entry) {
	if v := r.virtual(); v != nil {
		v.entries, v.hasEntries = slices.Clone(entries), true
	}
}

// SetDebugStream hands over the debug stream of Intel's finalizer, in place of
// index maps. Subroutines are matched by name, and [PerLaneVISA] and
// [UniformVISA] find their variables in it. The module keeps s.
func (k Kernel) SetDebugStream(s *visamap.Stream) {
	record := k.record()
	switch {
	case record == nil:
	case s == nil || len(s.Objects) == 0:
		k.m.failf(k.site(), ErrInvalid, "the debug stream holds no kernel")
	default:
		record.stream = s
	}
}
