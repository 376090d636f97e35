package target

import (
	"cmp"
	"debug/dwarf"
	"errors"
	"fmt"
	"math"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/dw"
	"github.com/dwarfgen/dwarfgen/internal/op"
)

const attrAddressClass = dwarf.AttrAddrClass

const (
	// Without this class on its variable, cuda-gdb follows no pointer into shared memory.
	nvidiaRegisterClass = 2
	constantBankSize    = 1 << 16 // bytes
	// lowestLocalAddress is where the largest stack ends: 512 KiB below the top of a 24-bit window.
	lowestLocalAddress = 1<<24 - 1<<19
)

var (
	errConstantBank = fmt.Errorf("%w: cuda-gdb would take an offset into constant memory for a global address, so name its symbol", arch.ErrUnreadable)
	errLocalOffset  = errors.New("so small a number is no address in local memory: a stack slot counts from R1 or from the frame")
)

var nvidiaDialect = arch.Dialect{
	Version:           4,
	InstructionUnit:   1, // nvdisasm 13.0 shows wrong lines for any other
	LaneCounts:        []int{32},
	PointerSpace:      attrAddressClass,
	VariableSpace:     attrAddressClass,
	RegisterSpace:     nvidiaRegisterClass,
	PiecesAreGeneric:  true,
	MisreadsTags:      true,
	InlinedCallOpcode: 0x90,
	StackPointer:      nvidiaStackPointer,
	HasFrameBase:      true,
	FrameSpace:        arch.SpacePrivate,
	Locate:            locateNVIDIA,
	Frames:            nvidiaFrames,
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
	space, isFixed := p.Space, p.Kind == arch.PlaceMemory
	switch {
	case space == arch.SpaceConstant && (!isFixed || uint64(p.Offset) < constantBankSize):
		return errConstantBank
	case space == arch.SpacePrivate && isFixed && uint64(p.Offset) < lowestLocalAddress:
		e.Caveat = errLocalOffset
	}
	if _, err := enterSpace(e, k, space); err != nil {
		return err
	}
	if isFixed {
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
