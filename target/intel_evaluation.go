package target

import (
	"slices"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/expr"
)

// IGC of 2022 tags an offset into scratch or shared memory in its top byte.
// Later releases count shared memory from a fixed address.
const (
	igcTagShift      = 56
	igcScratchTag    = 9
	igcSharedTag     = 10
	igcSharedAddress = 0x10000000
)

// repairIGC adds the DW_OP_stack_value that IGC of 2022 leaves off a spilled
// value, which would otherwise be taken for an address.
func repairIGC(e expr.Expression, _ arch.Variable, _ *arch.Wave) (expr.Expression, error) {
	inScratch := slices.ContainsFunc(e, func(o expr.Op) bool {
		return o.Kind == expr.Const && o.Args[0]>>igcTagShift == igcScratchTag
	})
	if inScratch && e[len(e)-1].Kind == expr.Deref {
		e = append(e, expr.Make(expr.StackValue))
	}
	return e, nil
}

func readIntel(w *arch.Wave, a arch.Access, into []byte) bool {
	switch tag, offset := a.Address>>igcTagShift, a.Address&(1<<igcTagShift-1); {
	case tag == igcScratchTag:
		base, known := w.Register("scrbase")
		if !known {
			return false
		}
		a.Address = base + offset
	case tag == igcSharedTag:
		a.Space, a.Address = arch.SpaceShared, offset
	case a.Space == arch.SpaceShared && a.Address >= igcSharedAddress:
		a.Address -= igcSharedAddress
	}
	return w.Memory(a, into)
}
