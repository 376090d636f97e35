package dwarfgen

import (
	"slices"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
	"github.com/dwarfgen/dwarfgen/visamap"
)

// virtual returns nil if s cannot hold instructions.
func (s Scope) virtual() *record.Virtual {
	if !s.hasCode() {
		return nil
	}
	f := s.m.recorded.FunctionOf(s.id())
	if f.Virtual == nil {
		f.Virtual = new(record.Virtual)
	}
	return f.Virtual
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
		v.Recorder.Begin(next)
		v.Instructions = append(v.Instructions, record.Instruction{
			Pos: pos.position(), Scope: s.id(), Flags: s.m.rowFlags(s.site(), flags), Indexes: visamap.Span{First: next, End: next},
		})
		s.checkRecorder(v)
	}
}

// End finishes the instruction that any scope of the same routine began.
func (s Scope) End(next visamap.Index) {
	if v := s.virtual(); v != nil {
		v.Recorder.End(next)
		if n := len(v.Instructions); n > 0 {
			v.Instructions[n-1].Indexes.End = next
		}
		s.checkRecorder(v)
	}
}

// BeginMark starts virtual instructions that belong to no IR instruction, in
// the middle of one. Those between End and Begin need no mark.
func (s Scope) BeginMark(next visamap.Index) {
	if v := s.virtual(); v != nil {
		v.Recorder.BeginMark(next)
		s.checkRecorder(v)
	}
}

// EndMark ends what BeginMark started.
func (s Scope) EndMark(next visamap.Index) {
	if v := s.virtual(); v != nil {
		v.Recorder.EndMark(next)
		s.checkRecorder(v)
	}
}

func (s Scope) checkRecorder(v *record.Virtual) {
	if err := v.Recorder.Err(); err != nil {
		s.m.failf(s.site(), faultKinds[record.KindOf(err)], "%w", err)
	}
}

// SetIndexMap hands over the finalizer's map from machine offsets to virtual
// instructions. A subroutine with no map of its own shares the kernel's map and
// indexes. One with a map, such as a stack-call function, has its own indexes,
// and its code runs from its first entry to the next such function.
func (r Routine) SetIndexMap(entries []visamap.Entry) {
	if v := r.virtual(); v != nil {
		v.Entries, v.HasEntries = slices.Clone(entries), true
	}
}

// SetDebugStream hands over the debug stream of Intel's finalizer, in place of
// index maps. Subroutines are matched by name, and [PerLaneVISA] and
// [UniformVISA] find their variables in it. The module keeps s.
func (k Kernel) SetDebugStream(s *visamap.Stream) {
	kernel := k.recorded()
	switch {
	case kernel == nil:
	case s == nil || len(s.Objects) == 0:
		k.m.failf(k.site(), ErrInvalid, "the debug stream holds no kernel")
	default:
		kernel.Stream = s
	}
}
