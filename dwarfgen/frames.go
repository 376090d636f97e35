package dwarfgen

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/leb"
	"github.com/dwarfgen/dwarfgen/internal/op"
)

// codeFrame is a contiguous piece of a routine, which gets one FDE.
type codeFrame struct {
	function *functionRecord
	span
}

// noteFrame remembers the code of a routine for .debug_frame, and checks that
// its rules lie within it.
func (e *encoder) noteFrame(f *functionRecord) {
	c := &e.coverage
	for _, r := range f.rules {
		// A rule at the very end is what an emitter leaves after a final return.
		if code := c.bounds(f.scope); r.offset < code.from || r.offset > code.to {
			e.failf(site{scope: f.scope}.at(r.offset), ErrRange, "the call-frame rule is outside the function's code, [%#x, %#x)", code.from, code.to)
		}
	}
	if len(f.rules) == 0 && !f.isKernel {
		e.lacksRules = true
		return
	}
	e.hasRules = e.hasRules || len(f.rules) > 0
	if len(f.rules) > 0 || e.dialect.Frames.KernelsAreOutermost {
		for i := c.scopes[f.scope].first; i != 0; i = c.spans[i].next {
			e.kernel.frames = append(e.kernel.frames, codeFrame{f, c.spans[i].span})
		}
	}
}

// writeFrames writes .debug_frame if the compiler gave a rule. Without one it
// writes only the kernels' own, and only where that displaces nothing better
// from a vendor's binary.
func (e *encoder) writeFrames() {
	frames := &e.dialect.Frames
	wanted := e.hasRules || frames.Always && !e.attaching && !e.lacksRules
	if e.linesOnly || !wanted || len(e.kernel.frames) == 0 {
		return
	}
	s := &e.sections[frameSection]
	start := s.beginLength()
	s.data = append(s.data, 0xff, 0xff, 0xff, 0xff, frames.Version, 0) // a CIE with no augmentation
	if frames.Version >= 4 {
		s.data = append(s.data, byte(e.addressSize), 0)
	}
	s.data = leb.AppendSigned(leb.AppendUnsigned(s.data, uint64(frames.CodeAlignment)), frames.DataAlignment)
	s.data = append(leb.AppendUnsigned(s.data, uint64(frames.ReturnColumn)), frames.Initial...)
	e.endFrameEntry(start)
	for _, f := range e.kernel.frames {
		e.writeFrame(f)
	}
}

func (e *encoder) writeFrame(frame codeFrame) {
	f, s, frames := frame.function, &e.sections[frameSection], &e.dialect.Frames
	p := e.placements[f.kernel]
	e.kernel.target.Lanes = p.lanes
	start := s.beginLength()
	s.offset(frameSection, 0)
	s.address(p.start.plus(frame.from), e.addressSize)
	s.data = appendSized(s.data, uint64(frame.to-frame.from), e.addressSize)

	add := func(at Offset, r arch.Rule) {
		var err error
		if s.data, err = frames.Append(s.data, r, &e.kernel.target); err != nil {
			e.failf(site{scope: f.scope}.at(at), ErrUnsupported, "call-frame rule: %w", err)
		}
	}
	if f.isKernel && frames.KernelsAreOutermost && !slices.Contains(f.rules, placedRule{0, Outermost().rule}) {
		add(0, Outermost().rule)
	}
	slices.SortStableFunc(f.rules, func(a, b placedRule) int { return cmp.Compare(a.offset, b.offset) })
	at := frame.from
	for _, r := range f.rules {
		if r.offset >= frame.to {
			break
		}
		if r.offset > at {
			if uint32(r.offset-at)%frames.CodeAlignment != 0 {
				e.failf(site{scope: f.scope}.at(r.offset), ErrInvalid, "a call-frame rule must be at a multiple of %d", frames.CodeAlignment)
			}
			s.data, at = appendAdvance(s.data, uint32(r.offset-at)/frames.CodeAlignment), r.offset
		}
		add(r.offset, r.rule)
	}
	e.endFrameEntry(start)
}

func appendAdvance(b []byte, delta uint32) []byte {
	switch {
	case delta < op.CFAAdvanceLoc:
		return append(b, op.CFAAdvanceLoc+byte(delta))
	case delta <= math.MaxUint8:
		return append(b, op.CFAAdvanceLoc1, byte(delta))
	case delta <= math.MaxUint16:
		return binary.LittleEndian.AppendUint16(append(b, op.CFAAdvanceLoc2), uint16(delta))
	}
	return binary.LittleEndian.AppendUint32(append(b, op.CFAAdvanceLoc4), delta)
}

func (e *encoder) endFrameEntry(start int) {
	s := &e.sections[frameSection]
	for len(s.data)%e.addressSize != 0 {
		s.data = append(s.data, op.CFANop)
	}
	s.endLength(start)
}
