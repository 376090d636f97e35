package arch

import "github.com/dwarfgen/dwarfgen/internal/expr"

// Evaluation says how a vendor's expressions and stopped waves are read.
type Evaluation struct {
	Operators []expr.Operator // the vendor's own, for expr.Format
}
