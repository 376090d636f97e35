package target

import (
	"fmt"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/dw"
	"github.com/dwarfgen/dwarfgen/internal/op"
)

const (
	x86StackPointer = 7
	x86ReturnColumn = 16
)

var x86Dialect = arch.Dialect{
	Version:         5,
	InstructionUnit: 1,
	Aliases:         x86Aliases(),
	LaneCounts:      []int{1, 2, 4, 8, 16, 32, 64},
	HasFrameBase:    true,
	Locate:          locateX86,
	Frames: arch.Frames{
		Version: 3, CodeAlignment: 1, DataAlignment: -8, ReturnColumn: x86ReturnColumn,
		// A call has just pushed the return address.
		Initial: []byte{dw.CFADefCFA, x86StackPointer, 8, dw.CFAOffset + x86ReturnColumn, 1},
		Append:  appendPlainRule,
	},
}

// x86Aliases names the low parts of the general registers.
func x86Aliases() map[string]arch.Register {
	aliases := map[string]arch.Register{}
	lowBytes := []string{"al", "dl", "cl", "bl", "sil", "dil", "bpl", "spl"}
	for n, word := range []string{"ax", "dx", "cx", "bx", "si", "di", "bp", "sp"} {
		old, added := arch.NewRegister(arch.ClassX86, n), arch.NewRegister(arch.ClassX86, n+8)
		aliases["e"+word], aliases[word], aliases[lowBytes[n]] = old, old, old
		for _, suffix := range "dwb" {
			aliases[fmt.Sprintf("r%d%c", n+8, suffix)] = added
		}
	}
	return aliases
}

// locateX86 treats a thread as a single lane.
func locateX86(e *arch.Expression, p *arch.Place, k *arch.Kernel) error {
	if p.High != nil || p.Stride != 0 {
		return errOnlyIntel
	}
	if p.PerLane && k.Lanes > 1 {
		return fmt.Errorf("x86-64 has no way to find a value for each of %d lanes", k.Lanes)
	}
	if p.Kind == arch.PlaceRegister {
		return appendRegisters(e, p, k)
	}
	if _, err := enterSpace(e, k, p.Space); err != nil {
		return err
	}
	switch {
	case p.Kind == arch.PlaceSpill && p.Register == 0:
		e.Bytes = op.AppendBaseRegister(e.Bytes, x86StackPointer, p.Offset)
		return nil
	case p.Kind == arch.PlaceSpill, p.Kind == arch.PlaceIndirect:
		number, err := wholeRegister(k, p.Register)
		e.Bytes = op.AppendBaseRegister(e.Bytes, number, p.Offset)
		return err
	}
	return appendAddress(e, p.Offset, k)
}
