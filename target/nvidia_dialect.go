package target

import (
	"cmp"
	"debug/dwarf"
	"math"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/dw"
	"github.com/dwarfgen/dwarfgen/internal/op"
)

const attrAddressClass = dwarf.AttrAddrClass

var nvidiaDialect = arch.Dialect{
	Version:         4,
	InstructionUnit: 1, // nvdisasm 13.0 shows wrong lines for any other
	LaneCounts:      []int{32},
	PointerSpace:    attrAddressClass,
	VariableSpace:   attrAddressClass,
	HasFrameBase:    true,
	FrameSpace:      arch.SpacePrivate,
	Locate:          locateNVIDIA,
	Frames:          nvidiaFrames,
}

func locateNVIDIA(e *arch.Expression, p *arch.Place, k *arch.Kernel) error {
	if err := checkLanes(p, k); err != nil {
		return err
	}
	if p.Kind == arch.PlaceRegister {
		return appendRegisters(e, p, k)
	}
	if p.Kind == arch.PlaceSpill {
		p = &arch.Place{Kind: arch.PlaceIndirect, Space: arch.SpacePrivate, Register: cmp.Or(p.Register, nvidiaStackPointer), Offset: p.Offset}
	}
	space := p.Space
	if _, err := enterSpace(e, k, space); err != nil {
		return err
	}
	if p.Kind != arch.PlaceIndirect {
		return appendAddress(e, p.Offset, k)
	}
	if space == arch.SpaceDefault || space == arch.SpaceGlobal || space == arch.SpaceGeneric {
		err := nvidiaPointer(e, p, k)
		e.Bytes = op.AppendOffset(e.Bytes, p.Offset)
		return err
	}
	// An offset into any other space fits in one register.
	number, err := wholeRegister(k, p.Register)
	e.Bytes = op.AppendBaseRegister(e.Bytes, number, p.Offset)
	return err
}

// nvidiaPointer pushes the address in a register pair. Each half is masked,
// since DWARF does not say how a short register is widened.
func nvidiaPointer(e *arch.Expression, p *arch.Place, k *arch.Kernel) error {
	return appendPointer(e, p, k, k.AddressSize, func(s share) {
		e.Bytes = append(op.AppendConstant(op.AppendBaseRegister(e.Bytes, s.number, 0), math.MaxUint32), dw.OpAnd)
	})
}
