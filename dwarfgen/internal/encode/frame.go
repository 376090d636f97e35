package encode

import (
	"math"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/resolve"
	"github.com/dwarfgen/dwarfgen/internal/dw"
)

// wantsFrames reports whether .debug_frame is kept. It is if the compiler gave a
// rule. Otherwise it says only where backtraces end, and must not displace
// anything better from a vendor's binary.
func (e *Encoder) wantsFrames() bool {
	return e.hasRules || e.m.Spec.Dialect.Frames.Always && !e.module.Attaching && !e.lacksRules
}

// writeFrames writes an FDE for each of a kernel's frames. All share the CIE at offset 0.
func (e *Encoder) writeFrames(k *resolve.Kernel) {
	e.hasRules = e.hasRules || k.HasRules
	e.lacksRules = e.lacksRules || k.LacksRules
	s := &e.out.all[frameSection]
	for _, frame := range k.Frames {
		if s.size() == 0 {
			e.writeCIE(s)
		}
		start, at := s.beginLength(), k.Start.Plus(frame.From)
		s.offset(frameSection, 0)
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

func (e *Encoder) writeCIE(s *section) {
	const cieID = math.MaxUint32
	frames := &e.m.Spec.Dialect.Frames
	start := s.beginLength()
	s.uint32(cieID)
	s.uint8(frames.Version)
	s.string("") // no augmentation
	if frames.Version >= 4 {
		s.bytes(byte(s.addressSize), 0) // no segment selector
	}
	s.uleb(uint64(frames.CodeAlignment))
	s.sleb(frames.DataAlignment)
	s.uleb(uint64(frames.ReturnColumn))
	s.bytes(frames.Initial...)
	s.align(dw.CFANop)
	s.endLength(start)
}
