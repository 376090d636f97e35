package encode

import (
	"math"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/resolve"
	"github.com/dwarfgen/dwarfgen/internal/dw"
)

// wantsFrames reports whether .debug_frame is written. It always is if the compiler
// gave a rule. Without rules the section only marks where backtraces end, so it must
// not replace the fuller one in a vendor's binary.
func (e *Encoder) wantsFrames() bool {
	return e.hasRules || e.m.Spec.Dialect.Frames.Always && !e.module.Attaching && !e.lacksRules
}

// writeFrames writes an FDE for each of a kernel's frames.
func (e *Encoder) writeFrames(k *resolve.Kernel) {
	e.hasRules = e.hasRules || k.HasRules
	e.lacksRules = e.lacksRules || k.LacksRules
	s := &e.out.all[frameSection]
	for _, frame := range k.Frames {
		cie := e.cieOffset(s, frame.CIE)
		start, at := s.beginLength(), k.Start.Plus(frame.From)
		s.offset(frameSection, cie)
		s.address(at)
		s.distance(at, k.Start.Plus(frame.To))
		for _, rule := range frame.Rules {
			if next := k.Start.Plus(rule.From); next != at {
				s.advanceLoc(at, next, e.m.Spec.Dialect.Frames.CodeAlignment)
				at = next
			}
			s.bytes(rule.Instructions...)
		}
		s.align(dw.CFANop)
		s.endLength(start)
	}
}

// cieOffset writes a CIE on its first use.
func (e *Encoder) cieOffset(s *section, cie *resolve.CIE) int {
	offset, written := e.cieOffsets[cie]
	if !written {
		if e.cieOffsets == nil {
			e.cieOffsets = map[*resolve.CIE]int{}
		}
		offset = s.size()
		e.cieOffsets[cie] = offset
		e.writeCIE(s, cie)
	}
	return offset
}

func (e *Encoder) writeCIE(s *section, cie *resolve.CIE) {
	const cieID = math.MaxUint32
	frames := &e.m.Spec.Dialect.Frames
	if cie == nil {
		cie = &resolve.CIE{ReturnColumn: frames.ReturnColumn, Initial: resolve.Location{Expression: frames.Initial}}
	}
	start := s.beginLength()
	s.uint32(cieID)
	s.uint8(frames.Version)
	s.string("") // no augmentation
	if frames.Version >= 4 {
		s.bytes(byte(s.addressSize), 0) // no segment selector
	}
	s.uleb(uint64(frames.CodeAlignment))
	s.sleb(frames.DataAlignment)
	s.uleb(uint64(cie.ReturnColumn))
	s.expression(&cie.Initial)
	s.align(dw.CFANop)
	s.endLength(start)
}
