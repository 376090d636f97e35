package target

import (
	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/expr"
	"github.com/dwarfgen/dwarfgen/internal/isa/amdgpu"
)

const x86Return = 0xc3

var (
	intelEvaluation = arch.Evaluation{
		Operators: intelOperators, PC: "ip", Mask: "ce", Repair: repairIGC, Read: readIntel,
		SharedInEmptyCall: true,
		Calls: arch.Calls{
			Preserved:   []string{"btbase", "scrbase", "genstbase", "sustbase", "blsustbase", "blsastbase", "scrbase2"},
			ShortReturn: true,
		},
	}
	amdEvaluation = arch.Evaluation{
		Operators: amdOperators(), Repair: repairAMD, Read: readAMD, CauseNamed: amdCauseNamed,
		Calls: arch.Calls{StackPointer: "s32", Unscale: amdStackPointer, Preserved: amdPreserved(), ListsOverwritten: isClang, Returns: amdgpu.Returns},
	}
	nvidiaEvaluation = arch.Evaluation{OwnLane: true, GlobalConstants: true, Calls: arch.Calls{StackPointer: "r1"}}
	x86Evaluation    = arch.Evaluation{
		PC: "rip",
		Calls: arch.Calls{
			StackPointer: "rsp",
			Preserved:    []string{"rbx", "rbp", "r12", "r13", "r14", "r15"},
			Returns:      func(_ *arch.Processor, code []byte) bool { return len(code) > 0 && code[0] == x86Return },
		},
	}
)

// IGC wrote regs and push_bit_piece_stack in 2022; regval_bits replaced the pair.
var intelOperators = []expr.Operator{
	{Code: 0xeb, Name: "DW_OP_INTEL_regs", Kind: expr.RegNumbered},
	{Code: 0xec, Name: "DW_OP_INTEL_push_bit_piece_stack", Kind: expr.PushBits},
	{Code: 0xed, Name: "DW_OP_INTEL_push_simd_lane", Kind: expr.PushLane},
	{Code: 0xee, Name: "DW_OP_INTEL_piece_stack", Kind: expr.PieceStack},
	{Code: 0xef, Name: "DW_OP_INTEL_bit_piece_stack", Kind: expr.BitPieceStack},
	{Code: 0xfe, Name: "DW_OP_INTEL_regval_bits", Kind: expr.RegBits, Operands: []expr.Operand{expr.U8}},
}

// amdOperators lists each operator twice: behind DW_OP_LLVM_user, as LLVM
// writes it, and as the single byte that older ROCgdb reads.
func amdOperators() []expr.Operator {
	const llvmUser = 0xe9
	operators := []expr.Operator{{Code: llvmUser, Sub: 1, Name: "DW_OP_LLVM_nop", Kind: expr.Nop}}
	add := func(sub uint64, direct byte, name string, kind expr.Kind, operands ...expr.Operand) {
		name = "DW_OP_LLVM_" + name
		operators = append(operators,
			expr.Operator{Code: llvmUser, Sub: sub, Name: name, Kind: kind, Operands: operands},
			expr.Operator{Code: direct, Name: name, Kind: kind, Operands: operands})
	}
	add(0x02, 0xe1, "form_aspace_address", expr.SpaceAddress)
	add(0x03, 0xe2, "push_lane", expr.PushLane)
	add(0x04, 0xe3, "offset", expr.Offset)
	add(0x05, 0xe4, "offset_uconst", expr.OffsetConst, expr.ULEB)
	add(0x06, 0xe5, "bit_offset", expr.BitOffset)
	add(0x07, 0xe6, "call_frame_entry_reg", expr.EntryReg, expr.ULEB)
	add(0x08, 0xe7, "undefined", expr.Undefined)
	add(0x09, 0xe8, "aspace_bregx", expr.SpaceBaseReg, expr.ULEB, expr.SLEB)
	add(0x0a, 0xea, "piece_end", expr.PieceEnd)
	add(0x0b, 0xeb, "extend", expr.Extend, expr.ULEB, expr.ULEB)
	add(0x0c, 0xec, "select_bit_piece", expr.SelectBits, expr.ULEB, expr.ULEB)
	return operators
}
