package target

import (
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/expr"
	"github.com/dwarfgen/dwarfgen/internal/lazy"
)

// Values of DW_AT_address_class.
const (
	cudaConstant = 4
	cudaLocal    = 6
	cudaParam    = 7
	cudaShared   = 8
)

var nvidiaConsumers = arch.Consumers{
	InlinedCallOpcode:  0x90,
	InlinedNameOpcode:  0x91,
	VirtualRegister:    ptxRegister,
	AddressClasses:     map[uint64]string{1: "code", 2: "register", 3: "special register", 9: "surface", 10: "texture", 11: "sampler"},
	InstructionAlign:   8,
	UnorderedSymbols:   true,
	UnalignedSegments:  true,
	InexactCIEPointers: true,
	UnboundedUnits:     true,
	KernelMark:         0x10, // STO_CUDA_ENTRY
	Demands: []arch.Demand{
		{
			Check: "nvidia-producer", Error: true,
			Consequence: `compute-sanitizer turns every report into "Error in printing record"`,
			Broken:      unitsWithoutProducer,
		},
		{
			Check:       "nvidia-dwarf-version",
			Consequence: "nvdisasm shows no lines, compute-sanitizer cannot print its reports, and cuda-gdb shows no callers",
			Broken:      lineVersions(func(version int) bool { return version > 4 }),
		},
		{
			Check:       "nvidia-instruction-length",
			Consequence: "nvdisasm shows lines at the wrong instructions; cuda-gdb and compute-sanitizer still work",
			Broken:      scaledLineTables,
		},
		{
			Check: "nvidia-return-address", Error: true,
			Consequence:   "cuda-gdb shows no callers",
			BrokenByFrame: unfollowedReturn,
		},
		{
			Check: "nvidia-address", Error: true,
			Consequence: "cuda-gdb cannot read the variable",
			BrokenBy:    offsetForAddress,
		},
		{
			Check:       "nvidia-piece",
			Consequence: "cuda-gdb looks for the piece in generic memory, and cannot read the variable",
			BrokenBy:    pieceInWindow,
		},
		{
			Check:       "nvidia-pointer-class",
			Consequence: "cuda-gdb follows it as a generic pointer",
			BrokenBy:    unheededPointerClass,
		},
	},
}

var ptxName = lazy.Regexp(`^%[a-zA-Z_]+[0-9]*$`)

// ptxRegister reads nvcc's numbering, in which a PTX register's number is its
// name in ASCII: 0x256636 is %f6.
func ptxRegister(number uint64) string {
	name := strings.TrimLeft(string(binary.BigEndian.AppendUint64(nil, number)), "\x00")
	if !ptxName().MatchString(name) {
		return ""
	}
	return name
}

func scaledLineTables(b *arch.Binary) (breaches []arch.Breach) {
	for _, t := range b.LineTables {
		if t.MinInstructionLength != 1 {
			breaches = append(breaches, arch.Breach{Place: t.Place, Message: fmt.Sprintf("minimum_instruction_length is %d, not 1", t.MinInstructionLength)})
		}
	}
	return breaches
}

func unitsWithoutProducer(b *arch.Binary) (breaches []arch.Breach) {
	for _, u := range b.Units {
		if u.Producer == "" {
			breaches = append(breaches, arch.Breach{Place: u.Place, Message: "the unit has no DW_AT_producer"})
		}
	}
	return breaches
}

func unfollowedReturn(f arch.FrameFacts) string {
	switch {
	case f.Returns && f.ReturnColumn == uint64(nvidiaFrames.ReturnColumn):
		return "has a return address in the column that marks a kernel"
	case f.Outermost && f.IsCalled:
		return "says that a device function has no caller"
	}
	return ""
}

func offsetForAddress(l arch.LocationFacts) string {
	if len(l.Operators) != 1 {
		return ""
	}
	switch o := l.Operators[0]; {
	case l.AddressClass == cudaConstant && (o.Kind == expr.BaseReg || o.Kind == expr.Addr && l.Unrelocated && o.Args[0] < constantBankSize):
		return "is at an offset into constant memory, and not at a relocated address"
	case l.AddressClass == cudaLocal && o.Kind == expr.Addr && o.Args[0] < lowestLocalAddress:
		return "is at a fixed address in local memory that lies below any stack"
	}
	return ""
}

// isWindow reports whether an address class has addresses that are no generic ones.
func isWindow(class uint64) bool {
	return class == cudaLocal || class == cudaParam || class == cudaShared
}

func pieceInWindow(l arch.LocationFacts) string {
	last := expr.Piece // the last operator that did anything
	for _, o := range l.Operators {
		isInMemory := last == expr.Addr || last == expr.BaseReg || last == expr.PlusConst
		if (o.Kind == expr.Piece || o.Kind == expr.BitPiece) && isInMemory && isWindow(l.AddressClass) {
			return "has a piece in local, shared or parameter memory that DW_OP_fbreg alone does not find"
		}
		if o.Kind != expr.Nop {
			last = o.Kind
		}
	}
	return ""
}

func unheededPointerClass(l arch.LocationFacts) string {
	if l.AddressClass == 0 && len(l.Operators) > 0 && isWindow(l.PointeeClass) {
		return "points into local, shared or parameter memory, and has no address class of its own"
	}
	return ""
}
