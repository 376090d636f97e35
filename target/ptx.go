package target

import (
	"debug/dwarf"
	"debug/elf"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/dw"
	"github.com/dwarfgen/dwarfgen/internal/expr"
	"github.com/dwarfgen/dwarfgen/internal/leb"
	"github.com/dwarfgen/dwarfgen/internal/op"
)

// PTX is NVIDIA's virtual ISA, for compilers that print it. Its debug
// information goes into the text, and ptxas or the driver makes the binary, which
// is then one for [NVIDIA]. So [All] leaves it out.
var PTX = Target(arch.NewRef(&ptxSpec, nil))

// Virtual returns the PTX register with a name, such as "%r1", an element
// such as "%v.y", or a special register such as "%tid.x". Each thread has its own.
func Virtual(name string) Register { return Register(arch.NewVirtual(name)) }

var ptxSpec = arch.Spec{
	Name:       "ptx",
	Machine:    elf.EM_CUDA,
	Generic:    nvidiaSpec.Generic,
	Processors: nvidiaSpec.Processors,
	Spaces:     ptxSpaces(),
	Syntax:     arch.SyntaxPTX,
	Virtual:    true,
	Dialect: arch.Dialect{
		Version:          4,
		InstructionUnit:  1,
		LaneCounts:       nvidiaDialect.LaneCounts,
		PointerSpace:     attrAddressClass,
		VariableSpace:    attrAddressClass,
		SymbolAttribute:  dw.AttrMIPSLinkageName, // by it ptxas and cuda-gdb find the function's registers
		RegisterSpace:    nvidiaRegisterClass,
		PiecesAreGeneric: true,
		MisreadsTags:     true,
		Locate:           locatePTX,
		Misreads:         ptxasMisreads,
	},
}

// ptxSpaces returns NVIDIA's spaces. Unlike a cubin, PTX names what lies in each of them.
func ptxSpaces() (spaces []arch.SpaceInfo) {
	for _, space := range nvidiaSpec.Spaces {
		space.NoSymbols = space.Space == arch.SpaceGeneric
		spaces = append(spaces, space)
	}
	return spaces
}

// errPTXLayout is for a place whose address only ptxas knows.
var errPTXLayout = errors.New("ptxas lays out this memory, so name the PTX variable that holds the value, as a symbol")

func locatePTX(e *arch.Expression, p *arch.Place, k *arch.Kernel) error {
	if p.High != nil || p.Stride != 0 {
		return errOnlyIntel
	}
	space := p.Space
	if space == arch.SpaceDefault {
		space = arch.SpaceGeneric
	}
	switch p.Kind {
	case arch.PlaceRegister:
		if p.Register.Byte(1) != 0 {
			err := pushPTXRegister(e, p.Register, 0)
			e.Bytes = append(e.Bytes, dw.OpStackValue)
			return err
		}
		number, err := ptxRegisterNumber(p.Register)
		e.Bytes = leb.AppendUnsigned(append(e.Bytes, dw.OpRegx), number)
		return err
	case arch.PlaceIndirect:
		if _, err := enterSpace(e, k, space); err != nil {
			return err
		}
		return pushPTXRegister(e, p.Register, p.Offset)
	case arch.PlaceMemory:
		if space != arch.SpaceGlobal && space != arch.SpaceGeneric {
			return errPTXLayout
		}
		if _, err := enterSpace(e, k, space); err != nil {
			return err
		}
		return appendAddress(e, p.Offset, k)
	}
	return errPTXLayout
}

// pushPTXRegister pushes what a register holds from the value's first byte on, plus an offset.
func pushPTXRegister(e *arch.Expression, r arch.Register, offset int64) error {
	number, err := ptxRegisterNumber(r)
	e.Bytes = leb.AppendUnsigned(append(e.Bytes, dw.OpBregx), number)
	if start := r.Byte(1); start != 0 {
		e.Bytes = op.AppendUnsigned(leb.AppendSigned(e.Bytes, 0), dw.OpConstu, 8*uint64(start))
		e.Bytes = op.AppendOffset(append(e.Bytes, dw.OpShr), offset)
	} else {
		e.Bytes = leb.AppendSigned(e.Bytes, offset)
	}
	return err
}

// ptxRegisterNumber returns the DWARF number of a virtual register: the bytes of
// its name, as a big-endian number.
func ptxRegisterNumber(r arch.Register) (number uint64, err error) {
	const longestName = 8
	name, isVirtual := r.VirtualName()
	switch {
	case !isVirtual:
		return 0, fmt.Errorf("%w register %v: ptx has only virtual registers, such as %%r1", ErrUnknown, Register(r))
	case !strings.HasPrefix(name, "%") || len(name) > longestName:
		return 0, fmt.Errorf("%w: a debugger can read register %q only if its name starts with %% and has at most %d bytes",
			arch.ErrUnreadable, name, longestName)
	}
	for _, b := range []byte(name) {
		number = number<<8 | uint64(b)
	}
	return number, nil
}

// ptxasMisreads reports whether ptxas would take an operand for an operator. It
// decodes three attributes, and steps over the operands of only a few operators.
// So a piece of 3 bytes, say, reads as DW_OP_addr, and ptxas dies. It leaves
// location lists alone.
func ptxasMisreads(name dwarf.Attr, code []byte, addressSize int) bool {
	if name != dwarf.AttrLocation && name != dwarf.AttrDataMemberLoc && name != dwarf.AttrStride {
		return false
	}
	ops, err := expr.Decode(code, expr.Format{AddressSize: addressSize})
	for _, o := range slices.Backward(ops) {
		if !ptxasReadsOperands(code[o.At]) && slices.ContainsFunc(code[o.At+1:], ptxasReadsOperands) {
			return true
		}
		code = code[:o.At]
	}
	return err != nil
}

func ptxasReadsOperands(opcode byte) bool {
	return opcode >= dw.OpBreg0 && opcode <= dw.OpBregx ||
		slices.Contains([]byte{dw.OpAddr, dw.OpConst4u, dw.OpConstu, dw.OpPlusUconst, dw.OpDerefSize}, opcode)
}
