package check

import (
	"sort"

	"github.com/dwarfgen/dwarfgen/inspect/internal/model"
	"github.com/dwarfgen/dwarfgen/internal/ranges"
)

// Coverage says how much of the code the debug information describes.
type Coverage struct {
	CodeBytes, BytesWithLine uint64
	Variables                []VariableCoverage
}

// VariableCoverage says over how much of its scope a variable has a value.
type VariableCoverage struct {
	*model.Variable
	ScopeBytes, BytesWithLocation uint64
}

func measure(p *model.Program) *Coverage {
	var kernels []ranges.Range
	for _, k := range p.Kernels {
		kernels = append(kernels, k.Range)
	}
	code := newRuler(ranges.Union(kernels))
	c := &Coverage{CodeBytes: code.within(ranges.Everything)}
	var lines []ranges.Range
	for s, i := range p.RowsIn(ranges.Everything) {
		if s.Rows[i].Line > 0 {
			lines = append(lines, s.RowRange(i))
		}
	}
	c.BytesWithLine = code.common(lines)
	for _, s := range p.Scopes {
		if len(s.Variables) == 0 {
			continue
		}
		scope := newRuler(s.Code)
		for _, v := range s.Variables {
			c.Variables = append(c.Variables, VariableCoverage{v, scope.within(ranges.Everything), scope.located(v)})
		}
	}
	return c
}

// ruler counts the bytes of a set that lie in a range without walking the set.
type ruler struct {
	set    ranges.Set
	before []uint64 // bytes in the ranges before each, and in all
}

func newRuler(set ranges.Set) ruler {
	r := ruler{set, make([]uint64, len(set)+1)}
	for i, part := range set {
		r.before[i+1] = r.before[i] + part.High - part.Low
	}
	return r
}

func (r ruler) below(pc uint64) uint64 {
	i := sort.Search(len(r.set), func(i int) bool { return r.set[i].High > pc })
	if i < len(r.set) && r.set[i].Low < pc {
		return r.before[i] + pc - r.set[i].Low
	}
	return r.before[i]
}

func (r ruler) within(part ranges.Range) uint64 { return r.below(part.High) - r.below(part.Low) }

func (r ruler) common(located []ranges.Range) (n uint64) {
	for _, part := range ranges.Union(located) {
		n += r.within(part)
	}
	return n
}

func (r ruler) located(v *model.Variable) (n uint64) {
	if v.Const != nil {
		return r.within(ranges.Everything)
	}
	for _, piece := range v.Locations.Resolve() {
		if len(piece.Value) > 0 {
			n += r.within(piece.Range)
		}
	}
	return n
}
