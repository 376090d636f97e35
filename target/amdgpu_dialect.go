package target

import (
	"errors"
	"fmt"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/dw"
	"github.com/dwarfgen/dwarfgen/internal/leb"
	"github.com/dwarfgen/dwarfgen/internal/op"
)

var amdDialect = arch.Dialect{
	Version:         5,
	InstructionUnit: 4,
	Aliases:         amdAliases,
	LaneCounts:      []int{32, 64},
	// The codes are those that LLVM 22 decodes; its manual prints older ones.
	Lanes:          0x3e11, // DW_AT_LLVM_lanes
	PointerSpace:   0x3e10, // DW_AT_LLVM_address_space
	MergesPointers: true,
	Locate:         locateAMD,
	LocateMask:     locateAMDMask,
	AppendSymbol:   appendAMDSymbol,
	Frames: arch.Frames{
		Version: 4, CodeAlignment: 4, DataAlignment: 4, ReturnColumn: 16,
		KernelsAreOutermost: true, Always: true, HasActiveLanes: true, CalleeRules: amdCalleeRules, Append: appendAMDRule,
	},
}

// DW_OP_LLVM_user and the operators that follow it.
const (
	llvmUser          = 0xe9
	llvmFormAddress   = 0x02
	llvmPushLane      = 0x03
	llvmOffset        = 0x04
	llvmOffsetUconst  = 0x05
	llvmEntryRegister = 0x07
	llvmBaseRegister  = 0x09
	llvmSelectBits    = 0x0c

	amdWaveScratch  = 6 // the number of the private_wave space
	amdLaneRegister = 4 // bytes of a vector register that each lane has
)

func locateAMD(e *arch.Expression, p *arch.Place, k *arch.Kernel) error {
	if _, _, isLane := p.Register.Lane(); isLane && p.PerLane && p.Kind != arch.PlaceSpill {
		return fmt.Errorf("%v is one lane, so it cannot hold a value per lane", Register(p.Register))
	}
	if Register(p.Register) == M0 {
		return errInM0
	}
	if err := checkLanes(p, k); err != nil {
		return err
	}
	if p.Kind == arch.PlaceRegister {
		return amdInRegisters(e, p, k)
	}
	space := p.Space
	if p.Kind == arch.PlaceSpill {
		space = arch.SpacePrivate
	}
	info, err := enterSpace(e, k, space)
	if err != nil {
		return err
	}
	if p.Register != 0 || p.Kind == arch.PlaceIndirect {
		return amdIndirect(e, p, info, k)
	}
	e.Bytes = amdInSpace(op.AppendUnsigned(e.Bytes, dw.OpConstu, uint64(p.Offset)), info.Number)
	return checkAddress(p.Offset, info.PointerBytes)
}

func amdInRegisters(e *arch.Expression, p *arch.Place, k *arch.Kernel) error {
	if _, _, isLane := p.Register.Lane(); isLane {
		b, err := appendAMDLane(e.Bytes, p.Register, p.Used, k)
		e.Bytes = b
		return err
	}
	return eachRegister(p, k, func(s share) {
		e.Bytes = amdRegister(e.Bytes, s)
		if !s.whole {
			e.Bytes, e.Pieces = op.AppendPiece(e.Bytes, 8*s.size), p.Used
		}
	})
}

// locateAMDMask computes the value, since a boolean takes more than its one bit.
func locateAMDMask(e *arch.Expression, p *arch.Place, k *arch.Kernel) error {
	switch {
	case Register(p.Register) == M0:
		return errInM0
	case k.Lanes == 0:
		return errNeedsLanes
	case isAMDVector(p.Register):
		return fmt.Errorf("a lane mask is in scalar registers or in lanes of a vector register, not in all of %v", Register(p.Register))
	case p.Size == 0 || p.Size > 8:
		return errors.New("a bit of a lane mask needs a type of 1 to 8 bytes")
	}
	err := amdPushNumber(e, p.Register, k.Lanes/8, k)
	e.Bytes = append(e.Bytes, llvmUser, llvmPushLane, dw.OpShr, dw.OpLit0+1, dw.OpAnd, dw.OpStackValue)
	return err
}

// amdPushNumber pushes the bytes from a register or a lane on.
func amdPushNumber(e *arch.Expression, r arch.Register, bytes int, k *arch.Kernel) error {
	if _, _, isLane := r.Lane(); !isLane {
		return appendPointer(e, &arch.Place{Register: r}, k, bytes, func(s share) { e.Bytes = amdRead(e.Bytes, s) })
	}
	b, err := appendAMDLane(e.Bytes, r, uint64(bytes), k)
	e.Bytes = append(b, dw.OpDerefSize, byte(bytes))
	return err
}

// amdRegister names the focused lane's part of a register. It does so for a
// uniform value in a vector register too: lane 0 may never have been written.
func amdRegister(b []byte, s share) []byte {
	b = op.AppendRegister(b, s.number)
	if s.file.Vector {
		b = append(b, llvmUser, llvmPushLane, dw.OpLit0+amdLaneRegister, dw.OpMul, llvmUser, llvmOffset)
	}
	if s.start != 0 {
		b = op.AppendUnsigned(append(b, llvmUser), llvmOffsetUconst, s.start)
	}
	return b
}

func amdRead(b []byte, s share) []byte {
	return append(amdRegister(b, s), dw.OpDerefSize, byte(s.size))
}

// amdInSpace turns the address on the stack into a location in a space.
func amdInSpace(b []byte, space uint64) []byte {
	if space == 0 {
		return b
	}
	return append(op.AppendConstant(b, space), llvmUser, llvmFormAddress)
}

// appendAMDSymbol keeps DW_OP_addr for the spaces that the code object is loaded
// into, since a debugger adds the load bias to its operand.
func appendAMDSymbol(b []byte, space *arch.SpaceInfo, k *arch.Kernel) []byte {
	if space.PointerBytes == 0 {
		return op.AppendAddress(b, 0, k.AddressSize)
	}
	operator := byte(dw.OpConst8u)
	if k.AddressSize == 4 {
		operator = dw.OpConst4u
	}
	return amdInSpace(append(append(b, operator), make([]byte, k.AddressSize)...), space.Number)
}

func amdIndirect(e *arch.Expression, p *arch.Place, space arch.SpaceInfo, k *arch.Kernel) error {
	whole, _, isLane := p.Register.Lane()
	f, err := fileOf(k, whole)
	if err != nil {
		return err
	}
	// A scalar register that points into private memory is a stack or frame pointer.
	scaled := false
	if space.Space == arch.SpacePrivate && (!f.Vector || isLane) {
		if scaled, err = stackIsScaled(k); err != nil {
			return err
		}
		if scaled && k.Lanes == 0 {
			return errNeedsLanes
		}
	}
	if !f.Vector && !isLane && !scaled && space.PointerBytes == f.Bytes && p.Register.Byte(1) == 0 {
		b := append(op.AppendConstant(e.Bytes, space.Number), llvmUser)
		e.Bytes = leb.AppendSigned(op.AppendUnsigned(b, llvmBaseRegister, uint64(f.Number(p.Register))), p.Offset)
		return nil
	}
	err = amdPushNumber(e, p.Register, space.PointerBytes, k)
	if scaled {
		e.Bytes = append(e.Bytes, dw.OpLit0+log2(uint64(k.Lanes)), dw.OpShr)
	}
	e.Bytes = amdInSpace(op.AppendOffset(e.Bytes, p.Offset), space.Number)
	return err
}
