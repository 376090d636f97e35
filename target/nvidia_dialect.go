package target

import (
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
	// The factors and the return column are nvcc's.
	Frames: arch.Frames{
		Version: 3, CodeAlignment: 4, DataAlignment: -4, ReturnColumn: math.MaxUint32,
		KernelsAreOutermost: true, Append: appendNVIDIARule,
	},
}

func locateNVIDIA(e *arch.Expression, p *arch.Place, k *arch.Kernel) error {
	if err := checkLanes(p, k); err != nil {
		return err
	}
	if p.Kind == arch.PlaceRegister {
		return appendRegisters(e, p, k)
	}
	space := p.Space
	if p.Kind == arch.PlaceSpill {
		space = arch.SpacePrivate
	}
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

func appendNVIDIARule(b []byte, r arch.Rule, k *arch.Kernel) ([]byte, error) {
	if r.Kind != arch.RuleReturnIn {
		return appendPlainRule(b, r, k)
	}
	var e arch.Expression
	err := nvidiaPointer(&e, &arch.Place{Register: r.Other}, k)
	return appendReturnExpression(b, dw.CFAValExpression, e.Bytes, k), err
}
