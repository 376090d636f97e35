// Package visamap joins the two maps of a compiler with a virtual ISA: from IR
// instructions to the virtual instructions they became, and from machine
// offsets to virtual instructions. It also decodes the debug stream of Intel's
// vISA finalizer. It knows no DWARF.
package visamap

import (
	"errors"
	"fmt"
)

// Index counts virtual instructions from 0.
type Index uint32

// Unmapped is the index of machine code that came from no virtual instruction.
const Unmapped Index = 0xffffffff

// Offset counts bytes of machine code from the kernel's start.
type Offset uint32

// Instruction counts a recorder's IR instructions from 0, in the order begun.
type Instruction int

// Errors wrap one of these.
var (
	ErrOrder   = errors.New("out of order")
	ErrOverlap = errors.New("overlapping spans")
	ErrRange   = errors.New("past the code")
)

// span is the half-open run of indexes that an instruction owns.
type span struct {
	first, end Index
	owner      Instruction
}

// Recorder notes which virtual instructions each IR instruction of a function
// became. Every method takes next, the index that the next virtual instruction
// will get. The first error sticks. The zero Recorder is ready to use.
type Recorder struct {
	spans     []span // in the order of their owners
	count     int
	start     Index // of the span that is growing
	firstSpan int   // of the open instruction
	open      bool
	marked    bool
	err       error
}

// Begin starts an IR instruction.
func (r *Recorder) Begin(next Index) Instruction {
	switch {
	case r.open:
		r.fail(next, "Begin before the last instruction's End")
	case r.marked:
		r.fail(next, "Begin inside a mark")
	}
	r.open, r.start, r.firstSpan = true, next, len(r.spans)
	r.count++
	return Instruction(r.count - 1)
}

// End finishes the instruction. It owns the indexes since Begin, less those
// inside marks.
func (r *Recorder) End(next Index) {
	switch {
	case !r.open:
		r.fail(next, "End without Begin")
	case r.marked:
		r.fail(next, "End inside a mark")
	default:
		r.closeSpan(next)
	}
	r.open = false
}

// Discard finishes an instruction that does not execute, such as a debug
// intrinsic. It owns no index, whatever was emitted for it.
func (r *Recorder) Discard() {
	if !r.open {
		r.fail(r.start, "Discard without Begin")
		return
	}
	r.spans, r.open = r.spans[:r.firstSpan], false
}

// BeginMark starts encoding that belongs to no IR instruction, inside one or
// between two.
func (r *Recorder) BeginMark(next Index) {
	switch {
	case r.marked:
		r.fail(next, "BeginMark inside a mark")
	case r.open:
		r.closeSpan(next)
	}
	r.marked, r.start = true, next
}

// EndMark ends what BeginMark started.
func (r *Recorder) EndMark(next Index) {
	switch {
	case !r.marked:
		r.fail(next, "EndMark without BeginMark")
	case next < r.start:
		r.fail(next, fmt.Sprintf("the mark began later, at index %d", r.start))
	}
	r.marked, r.start = false, next
}

// Err returns the first error.
func (r *Recorder) Err() error { return r.err }

// Indexes returns the smallest span that holds every index owned so far.
func (r *Recorder) Indexes() Span {
	if len(r.spans) == 0 {
		return Span{}
	}
	all := Span{r.spans[0].first, r.spans[0].end}
	for _, s := range r.spans {
		all = Span{min(all.First, s.first), max(all.End, s.end)}
	}
	return all
}

func (r *Recorder) closeSpan(next Index) {
	switch {
	case next < r.start:
		r.fail(next, fmt.Sprintf("the instruction began later, at index %d", r.start))
	case next > r.start:
		r.spans = append(r.spans, span{r.start, next, Instruction(r.count - 1)})
	}
}

func (r *Recorder) fail(at Index, why string) {
	if r.err == nil {
		r.err = fmt.Errorf("index %d: %w: %s", at, ErrOrder, why)
	}
}
