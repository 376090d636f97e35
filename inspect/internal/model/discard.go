package model

import (
	"math"
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/ranges"
)

// A linker that discards a function, as unused or as a repeated COMDAT, leaves
// its debug information behind with an address that marks it:
//
//	bfd, lld   0, but 1 in .debug_ranges and .debug_loc, where 0 ends a list
//	gold       the function's offset in its section
//	lld        -1 or -2, in release 11 and under -z dead-reloc-in-nonalloc
//	nvlink     0, and no relocation
//
// From there it may reach into real code, so it is set aside as it is read.

// MayBeDiscarded reports whether r starts where discarded code is left.
func (p *Program) MayBeDiscarded(r ranges.Range) bool {
	img := p.Image
	if !img.Linked() || len(img.Code) == 0 {
		return false
	}
	highest := uint64(math.MaxUint64) >> (64 - 8*img.WordSize())
	return r.Low < img.Code[0].Base || r.Low >= highest-1 && img.CodeAt(r.Low) == nil
}

// isDiscarded reports whether a function's code is gone.
func (p *Program) isDiscarded(f *Scope) bool {
	return len(f.Ranges) > 0 && p.MayBeDiscarded(f.Ranges[0])
}

// isSuperseded reports whether a unit has let go of a function: it has neither
// code nor rows for it. Attaching with --keep leaves a function so once another
// unit describes it.
func isSuperseded(f *Scope) bool {
	if len(f.Ranges) != 1 || f.Ranges[0].Low != f.Ranges[0].High || f.Unit.Table == nil {
		return false
	}
	pc := f.Ranges[0].Low
	return !slices.ContainsFunc(f.Unit.Table.Sequences, func(s *Sequence) bool { return s.Low <= pc && pc < s.High })
}

func (p *Program) setDiscardedAside(sequences []*Sequence) (kept, discarded []*Sequence) {
	kept = sequences[:0]
	for _, s := range sequences {
		if p.MayBeDiscarded(s.Range) {
			discarded = append(discarded, s)
		} else {
			kept = append(kept, s)
		}
	}
	return kept, discarded
}
