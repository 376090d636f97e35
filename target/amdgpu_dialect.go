package target

import (
	"errors"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/dw"
	"github.com/dwarfgen/dwarfgen/internal/leb"
	"github.com/dwarfgen/dwarfgen/internal/op"
)

var amdDialect = arch.Dialect{
	Version:         5,
	InstructionUnit: 4,
	LaneCounts:      []int{32, 64},
	// The codes are those that LLVM 22 decodes; its manual prints older ones.
	Lanes:        0x3e11, // DW_AT_LLVM_lanes
	PointerSpace: 0x3e10, // DW_AT_LLVM_address_space
	Locate:       locateAMD,
	AppendSymbol: appendAMDSymbol,
	Frames: arch.Frames{
		Version: 4, CodeAlignment: 4, DataAlignment: 4, ReturnColumn: 16,
		KernelsAreOutermost: true, Always: true, Append: appendAMDRule,
	},
}

// DW_OP_LLVM_user and the operators that follow it.
const (
	llvmUser         = 0xe9
	llvmFormAddress  = 0x02
	llvmPushLane     = 0x03
	llvmOffset       = 0x04
	llvmOffsetUconst = 0x05
	llvmBaseRegister = 0x09

	amdWaveScratch  = 6 // the number of the private_wave space
	amdLaneRegister = 4 // bytes of a vector register that each lane has
)

func locateAMD(e *arch.Expression, p *arch.Place, k *arch.Kernel) error {
	if err := checkLanes(p, k); err != nil {
		return err
	}
	if p.Kind == arch.PlaceRegister {
		return eachRegister(p, k, func(s share) {
			if e.Bytes = amdRegister(e.Bytes, s); !s.whole {
				e.Bytes, e.Pieces = op.AppendPiece(e.Bytes, 8*s.size), p.Used
			}
		})
	}
	space := p.Space
	if p.Kind == arch.PlaceSpill {
		space = arch.SpacePrivate
	}
	info, err := enterSpace(e, k, space)
	if err != nil {
		return err
	}
	if p.Kind == arch.PlaceIndirect {
		return amdIndirect(e, p, info, k)
	}
	e.Bytes = amdInSpace(op.AppendUnsigned(e.Bytes, dw.OpConstu, uint64(p.Offset)), info.Number)
	return checkAddress(p.Offset, info.PointerBytes)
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
	f, err := fileOf(k, p.Register)
	if err != nil {
		return err
	}
	// A scalar register that points into private memory is a stack or frame pointer.
	scaled := false
	if p.Space == arch.SpacePrivate && !f.Vector {
		if scaled, err = stackIsScaled(k); err != nil {
			return err
		}
		if scaled && k.Lanes == 0 {
			return errNeedsLanes
		}
	}
	if !f.Vector && !scaled && space.PointerBytes == f.Bytes && p.Register.Byte(1) == 0 {
		b := append(op.AppendConstant(e.Bytes, space.Number), llvmUser)
		e.Bytes = leb.AppendSigned(op.AppendUnsigned(b, llvmBaseRegister, uint64(f.Number(p.Register))), p.Offset)
		return nil
	}
	err = appendPointer(e, p, k, space.PointerBytes, func(s share) { e.Bytes = amdRead(e.Bytes, s) })
	if scaled {
		e.Bytes = append(e.Bytes, dw.OpLit0+log2(uint64(k.Lanes)), dw.OpShr)
	}
	e.Bytes = amdInSpace(op.AppendOffset(e.Bytes, p.Offset), space.Number)
	return err
}

func appendAMDRule(b []byte, r arch.Rule, k *arch.Kernel) ([]byte, error) {
	switch r.Kind {
	case arch.RuleCalleeCFA:
		const stackPointer = 32
		// This fails if the processor is not known, and the frame then has no address of its own.
		if cfa, err := appendAMDCFA(b, arch.Rule{Register: arch.NewRegister(arch.ClassSGPR, stackPointer)}, k); err == nil {
			return cfa, nil
		}
		fallthrough
	case arch.RuleKernelCFA:
		return op.AppendBlock(append(b, dw.CFADefCFAExpression), amdInSpace([]byte{dw.OpLit0}, amdWaveScratch)), nil
	case arch.RuleCFA:
		return appendAMDCFA(b, r, k)
	case arch.RuleReturnIn:
		var e arch.Expression
		err := locateAMD(&e, &arch.Place{Kind: arch.PlaceRegister, Register: r.Other, Size: 8, Used: 8, Element: 8}, k)
		return appendReturnExpression(b, dw.CFAExpression, e.Bytes, k), err
	}
	return appendPlainRule(b, r, k)
}

// appendAMDCFA puts the canonical frame address in the whole wave's scratch.
func appendAMDCFA(b []byte, r arch.Rule, k *arch.Kernel) ([]byte, error) {
	number, err := wholeRegister(k, r.Register)
	if err != nil {
		return b, err
	}
	scaled, err := stackIsScaled(k)
	switch {
	case err != nil:
		return b, err
	case r.Register.Class() != arch.ClassSGPR:
		return b, errors.New("the frame address must be in a scalar register")
	case scaled && r.Offset >= 0:
		b = op.AppendUnsigned(b, dw.CFALLVMDefAspaceCFA, uint64(number))
		return append(leb.AppendUnsigned(b, uint64(r.Offset)), amdWaveScratch), nil
	case !scaled && k.Lanes == 0:
		return b, errNeedsLanes
	}
	cfa := append(op.AppendRegister(nil, number), dw.OpDerefSize, 4)
	if !scaled {
		cfa = append(cfa, dw.OpLit0+log2(uint64(k.Lanes)), dw.OpShl)
	}
	return op.AppendBlock(append(b, dw.CFADefCFAExpression), amdInSpace(op.AppendOffset(cfa, r.Offset), amdWaveScratch)), nil
}
