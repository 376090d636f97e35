package target

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/dw"
	"github.com/dwarfgen/dwarfgen/internal/op"
)

var intelDialect = arch.Dialect{
	Version:         4,
	InstructionUnit: 1,
	LaneCounts:      []int{1, 2, 4, 8, 16, 32},
	Lanes:           0x2400, // DW_AT_INTEL_simd_width
	LanesOnUnit:     true,
	PointerSpace:    attrAddressClass,
	VariableSpace:   attrAddressClass,
	SpacesProducer:  intelProducer,
	Locate:          locateIntel,
	GeneralRegister: func(n int) arch.Register { return arch.NewRegister(arch.ClassGRF, n) },
	Frames: arch.Frames{
		Version: 4, CodeAlignment: 1, DataAlignment: 1, ReturnColumn: 0,
		KernelsAreOutermost: true, Always: true, Append: appendIntelRule,
	},
}

const (
	intelPushLane     = 0xed // DW_OP_INTEL_push_simd_lane
	intelRegisterBits = 0xfe // DW_OP_INTEL_regval_bits: pops a bit offset and a register number

	// intelProducer is what Intel's gdb looks for before it heeds DW_AT_address_class.
	intelProducer = "clang based Intel(R) oneAPI"
	// intelHighRegisters is the DWARF number of r256. Intel's gdb has no register from there on.
	intelHighRegisters = 350

	intelScratchBase = 6          // a DWARF register
	intelSharedBase  = 0x10000000 // marks an address as being in shared local memory
	intelHalf        = 16         // lanes in each half of SIMD32
	intelMaxElement  = 8          // bytes that fit on the expression stack
	// intelMaxComponents keeps an expression within what a location list can hold.
	intelMaxComponents = 1024

	// IGC's ABI keeps the frame pointer in r127, and a frame starts with the caller's.
	intelFramePointer         = 127
	intelFramePointerByte     = 16
	intelWideFramePointerByte = 32 // in version 3
	intelFrameHeader          = 16
)

var errIntelPieces = errors.New("a value per lane must be made of equal components of 1, 2, 4 or 8 bytes: place it in pieces")

var errIntelHighRegister = errors.New("it lies in r256 or above, which Intel's gdb 15.2 cannot read and only Xe3 processors have")

// noteRegister warns of a register, by its DWARF number, that the debugger does not know.
func noteRegister(e *arch.Expression, number uint32) {
	if number >= intelHighRegisters {
		e.Caveat = errIntelHighRegister
	}
}

func locateIntel(e *arch.Expression, p *arch.Place, k *arch.Kernel) error {
	switch {
	case p.Kind == arch.PlaceMemory || p.Kind == arch.PlaceIndirect:
		return intelMemory(e, p, k)
	case p.PerLane:
		return intelPerLane(e, p, k)
	case p.Kind == arch.PlaceSpill:
		e.InMemory = true
		return intelScratch(e, p, 0, k)
	case p.Size == 0:
		return errNeedsSize
	}
	return eachRegister(p, k, func(s share) {
		noteRegister(e, s.number)
		if s.whole && p.Size == p.Element && p.Size <= intelMaxElement {
			e.Bytes = append(intelBits(e.Bytes, s), dw.OpStackValue)
			return
		}
		e.Bytes, e.Pieces = op.AppendBitPiece(op.AppendRegister(e.Bytes, s.number), 8*s.size, 8*s.start), p.Used
	})
}

// intelBits pushes a register's share of a value.
func intelBits(b []byte, s share) []byte {
	return append(op.AppendConstant(op.AppendConstant(b, uint64(s.number)), 8*s.start), intelRegisterBits, byte(8*s.size))
}

// intelScalar finds size bytes that must lie within the one register r.
func intelScalar(r arch.Register, size uint64, k *arch.Kernel) (share, error) {
	var last share
	err := eachRegister(&arch.Place{Register: r, Size: size, Used: size, Element: size}, k, func(s share) { last = s })
	if err == nil && !last.whole {
		err = fmt.Errorf("%d bytes do not fit in the rest of %v", size, Register(r))
	}
	return last, err
}

// laneRun is the lanes that one register run or spill slot holds.
type laneRun struct{ first, count int }

func intelPerLane(e *arch.Expression, p *arch.Place, k *arch.Kernel) error {
	switch {
	case p.Size == 0:
		return errNeedsSize
	case bits.OnesCount64(p.Element) != 1 || p.Element > intelMaxElement || p.Used/p.Element > intelMaxComponents:
		return errIntelPieces
	case p.High != nil && k.Lanes != 2*intelHalf:
		return fmt.Errorf("only a kernel of %d lanes has halves, and this one is given %d", 2*intelHalf, k.Lanes)
	case k.Lanes == 0 && p.Used > p.Element:
		return errNeedsLanes
	}
	for component := range p.Used / p.Element {
		var err error
		if p.High == nil {
			err = intelComponent(e, p, p.Element, component, laneRun{0, max(k.Lanes, 1)}, k)
		} else {
			err = intelHalves(e, p, component, k)
		}
		if err != nil {
			return err
		}
		e.Bytes = append(e.Bytes, dw.OpStackValue)
		if p.Element != p.Size {
			e.Bytes, e.Pieces = op.AppendPiece(e.Bytes, 8*p.Element), p.Used
		}
	}
	return nil
}

// intelHalves pushes a component from whichever half holds the lane in focus.
func intelHalves(e *arch.Expression, p *arch.Place, component uint64, k *arch.Kernel) error {
	e.NeedsList = true
	e.Bytes = append(e.Bytes, intelPushLane, dw.OpLit0+intelHalf, dw.OpGe, dw.OpBra, 0, 0)
	low := len(e.Bytes)
	errLow := intelComponent(e, p, p.Element, component, laneRun{0, intelHalf}, k)
	e.Bytes = append(e.Bytes, dw.OpSkip, 0, 0)
	high := len(e.Bytes)
	errHigh := intelComponent(e, p.High, p.Element, component, laneRun{intelHalf, intelHalf}, k)
	binary.LittleEndian.PutUint16(e.Bytes[low-2:], uint16(high-low))
	binary.LittleEndian.PutUint16(e.Bytes[high-2:], uint16(len(e.Bytes)-high))
	if errLow != nil {
		return errLow
	}
	return errHigh
}

// intelLane pushes the number of the lane in focus within its run, plus skip.
func intelLane(b []byte, first int, skip uint64) []byte {
	b = append(b, intelPushLane)
	if first != 0 {
		b = append(b, dw.OpLit0+byte(first), dw.OpMinus)
	}
	return op.AppendOffset(b, int64(skip))
}

// intelComponent pushes the focused lane's value of one component of size bytes.
func intelComponent(e *arch.Expression, p *arch.Place, size, component uint64, lanes laneRun, k *arch.Kernel) error {
	stride := uint64(p.Stride)
	if stride == 0 {
		stride = size
		if p.Kind != arch.PlaceSpill {
			stride = max(size, 4)
		}
	}
	if bits.OnesCount64(stride) != 1 || stride < size || stride > uint64(k.Processor.RegisterBytes) {
		return fmt.Errorf("a stride of %d bytes: want a power of two from the element's %d to the register's %d", stride, size, k.Processor.RegisterBytes)
	}
	skip := component * uint64(lanes.count) * stride
	if p.Kind == arch.PlaceSpill {
		err := intelScratch(e, p, skip, k)
		e.Bytes = append(intelLane(e.Bytes, lanes.first, 0), dw.OpLit0+log2(stride), dw.OpShl, dw.OpPlus, dw.OpDeref)
		return err
	}

	f, err := fileOf(k, p.Register)
	if err != nil {
		return err
	}
	width, start := registerBytes(k, f), uint64(p.Register.Byte(int(size)))
	switch {
	case f.Bytes != 0:
		return fmt.Errorf("%v cannot hold a value per lane", Register(p.Register))
	case start >= width || start%stride+size > stride:
		return fmt.Errorf("elements of %d bytes, %d apart, cannot start at byte %d of %v", size, stride, start, Register(p.Register))
	}
	start += skip
	first, last := p.Register.Plus(int(start/width)), p.Register.Plus(int((start+uint64(lanes.count-1)*stride)/width))
	// The register's number is computed, so the run must not leave its file.
	f = k.Spec.FileOf(first, k.Lanes)
	if f == nil || k.Spec.FileOf(last, k.Lanes) != f {
		return fmt.Errorf("the lanes from %v run to %v, past the end of its register file", Register(p.Register), Register(last))
	}
	if _, err := fileOf(k, last); err != nil {
		return err
	}
	noteRegister(e, f.Number(last))
	// In a lone expression, Intel's gdb refuses the lane's number until a register has been read.
	e.NeedsList = true
	perRegister, lanesBefore := width/stride, start%width/stride
	b := append(intelLane(e.Bytes, lanes.first, lanesBefore), dw.OpLit0+log2(perRegister), dw.OpShr)
	b = op.AppendUnsigned(b, dw.OpPlusUconst, uint64(f.Number(first)))
	// The mask drops the half's first lane by itself, unless a register holds more than a half.
	b = intelLane(b, lanes.first%int(perRegister), lanesBefore)
	b = append(op.AppendConstant(b, perRegister-1), dw.OpAnd)
	b = append(op.AppendConstant(b, 8*stride), dw.OpMul)
	e.Bytes = append(op.AppendOffset(b, int64(start%stride*8)), intelRegisterBits, byte(8*size))
	return nil
}

func log2(powerOfTwo uint64) byte { return byte(bits.TrailingZeros64(powerOfTwo)) }

// intelScratch pushes the address of the byte skip bytes into a spill slot.
func intelScratch(e *arch.Expression, p *arch.Place, skip uint64, k *arch.Kernel) error {
	e.Bytes = op.AppendBaseRegister(e.Bytes, intelScratchBase, p.Offset+int64(skip))
	if p.Register == 0 {
		return nil
	}
	number, _ := numberOf(k, p.Register) // intelStackOffset has the error
	noteRegister(e, number)
	b, err := intelStackOffset(e.Bytes, p.Register, k)
	e.Bytes = append(b, dw.OpPlus)
	return err
}

// intelStackOffset pushes the back end's stack or frame pointer, in bytes from
// the scratch base. The operands have the fixed sizes that IGC gives them.
func intelStackOffset(b []byte, r arch.Register, k *arch.Kernel) ([]byte, error) {
	s, err := intelScalar(r, 4, k)
	if err != nil {
		return b, err
	}
	b = binary.LittleEndian.AppendUint32(append(b, dw.OpConst4u), s.number)
	b = append(binary.LittleEndian.AppendUint16(append(b, dw.OpConst2u), uint16(8*s.start)), intelRegisterBits, 32)
	scaled, err := stackIsScaled(k)
	if scaled {
		b = append(b, dw.OpConst1u, 16, dw.OpMul) // it counts 16-byte words
	}
	return b, err
}

func intelMemory(e *arch.Expression, p *arch.Place, k *arch.Kernel) error {
	if _, err := enterSpace(e, k, p.Space); err != nil {
		return err
	}
	switch {
	case p.Space != arch.SpaceShared:
		return intelAddress(e, p, uint64(k.AddressSize), k)
	case p.Kind == arch.PlaceIndirect:
		// A pointer may carry the mark already.
		err := intelAddress(e, p, 4, k)
		e.Bytes = append(op.AppendConstant(e.Bytes, intelSharedBase), dw.OpOr)
		return err
	case uint64(p.Offset) >= intelSharedBase:
		return fmt.Errorf("%#x is no offset into shared local memory", uint64(p.Offset))
	}
	return appendAddress(e, p.Offset|intelSharedBase, k)
}

// intelAddress pushes the address of a value in memory.
func intelAddress(e *arch.Expression, p *arch.Place, pointerBytes uint64, k *arch.Kernel) error {
	offset := p.Offset
	switch {
	case p.Kind == arch.PlaceMemory && p.Space != arch.SpacePrivate:
		return appendAddress(e, offset, k)
	case p.PerLane:
		err := intelComponent(e, p, pointerBytes, 0, laneRun{0, max(k.Lanes, 1)}, k)
		e.Bytes = op.AppendOffset(e.Bytes, offset)
		return err
	}
	base, header := p.Register, int64(0)
	if p.Kind == arch.PlaceMemory {
		base, header = arch.NewRegister(arch.ClassGRF, intelFramePointer).AtByte(intelFramePointerByte), intelFrameHeader
		if k.Processor.WideFrame {
			base = base.AtByte(intelWideFramePointerByte)
		}
	}
	s, err := intelScalar(base, pointerBytes, k)
	if err != nil {
		return err
	}
	noteRegister(e, s.number)
	e.Bytes = op.AppendOffset(intelBits(e.Bytes, s), header)
	if p.Space == arch.SpacePrivate {
		stride := uint64(p.Stride)
		if stride == 0 {
			stride = p.Size
		}
		if stride == 0 {
			return errNeedsSize
		}
		e.Bytes = append(op.AppendConstant(append(e.Bytes, intelPushLane), stride), dw.OpMul, dw.OpPlus)
		if offset == 0 {
			e.Bytes = append(e.Bytes, dw.OpPlusUconst, 0) // as IGC does
		}
	}
	e.Bytes = op.AppendOffset(e.Bytes, offset)
	return nil
}

func appendIntelRule(b []byte, r arch.Rule, k *arch.Kernel) ([]byte, error) {
	switch {
	case r.Kind == arch.RuleCFA:
		cfa, err := intelStackOffset(nil, r.Register, k)
		cfa = append(op.AppendBaseRegister(cfa, intelScratchBase, r.Offset), dw.OpPlus)
		return op.AppendBlock(append(b, dw.CFADefCFAExpression), cfa), err
	case r.Kind == arch.RuleReturnIn && r.Other.Byte(4) != 0:
		size := uint64(4)
		if k.Processor.WideFrame {
			size = 8
		}
		s, err := intelScalar(r.Other.AtByte(r.Other.Byte(4)), size, k)
		return appendReturnExpression(b, dw.CFAValExpression, intelBits(nil, s), k), err
	}
	return appendPlainRule(b, r, k)
}
