package dwarfgen

import (
	"cmp"

	"github.com/dwarfgen/dwarfgen/dwarfgen/internal/record"
)

// Formula gives an integer or a pointer as (Scale*r + Offset) / Divisor, where r
// is what a register holds. A zero Scale or Divisor means 1. Division rounds toward zero.
type Formula struct {
	Scale, Offset, Divisor int64
	// Size is that of r: 1, 2, 4 or 8 bytes, with a sign if Signed. With no Size,
	// r has the size and the sign of the variable.
	Size   int
	Signed bool
}

// Computed is a value that is stored nowhere but follows from a register, such as
// an index that strength reduction has replaced. The register is from [Uniform] or [PerLane].
func Computed(register Location, f Formula) Location {
	switch {
	case register.at.Kind().Base() != record.InRegister || register.more != nil:
		return wrongLocation("a value can only be computed from a register")
	case f.Size != 0 && f.Size != 1 && f.Size != 2 && f.Size != 4 && f.Size != 8:
		return wrongLocation("the size of a formula's register must be 1, 2, 4 or 8 bytes")
	case f.Signed && f.Size == 0:
		return wrongLocation("a formula that gives its register's sign must give its size too")
	}
	f.Scale, f.Divisor = cmp.Or(f.Scale, 1), cmp.Or(f.Divisor, 1)
	return Location{at: record.WordsOf(record.Computed, 0, 0), more: &locationOperands{low: register, formula: record.Formula(f)}}
}
