package target

import (
	"fmt"

	"github.com/dwarfgen/dwarfgen/internal/arch"
)

// cudaRelocationNames lists the types by number, as cuobjdump 13.0 prints them
// after "R_CUDA_".
var cudaRelocationNames = [...]string{
	0: "NONE", "32", "64", "G32",
	4: "G64", "ABS32_26", "TEX_HEADER_INDEX", "SAMP_HEADER_INDEX",
	8: "SURF_HW_DESC", "SURF_HW_SW_DESC", "ABS32_LO_26", "ABS32_HI_26",
	12: "ABS32_23", "ABS32_LO_23", "ABS32_HI_23", "ABS24_26",
	16: "ABS24_23", "ABS16_26", "ABS16_23", "TEX_SLOT",
	20: "SAMP_SLOT", "SURF_SLOT", "TEX_BINDLESSOFF13_32", "TEX_BINDLESSOFF13_47",
	24: "CONST_FIELD19_28", "CONST_FIELD19_23", "TEX_SLOT9_49", "6_31",
	28: "2_47", "TEX_BINDLESSOFF13_41", "TEX_BINDLESSOFF13_45", "FUNC_DESC32_23",
	32: "FUNC_DESC32_LO_23", "FUNC_DESC32_HI_23", "FUNC_DESC_32", "FUNC_DESC_64",
	36: "CONST_FIELD21_26", "QUERY_DESC21_37", "CONST_FIELD19_26", "CONST_FIELD21_23",
	40: "PCREL_IMM24_26", "PCREL_IMM24_23", "ABS32_20", "ABS32_LO_20",
	44: "ABS32_HI_20", "ABS24_20", "ABS16_20", "FUNC_DESC32_20",
	48: "FUNC_DESC32_LO_20", "FUNC_DESC32_HI_20", "CONST_FIELD19_20", "BINDLESSOFF13_36",
	52: "SURF_HEADER_INDEX", "INSTRUCTION64", "CONST_FIELD21_20", "ABS32_32",
	56: "ABS32_LO_32", "ABS32_HI_32", "ABS47_34", "ABS16_32",
	60: "ABS24_32", "FUNC_DESC32_32", "FUNC_DESC32_LO_32", "FUNC_DESC32_HI_32",
	64: "CONST_FIELD19_40", "BINDLESSOFF14_40", "CONST_FIELD21_38", "INSTRUCTION128",
	68: "YIELD_OPCODE9_0", "YIELD_CLEAR_PRED4_87", "32_LO", "32_HI",
	72: "UNUSED_CLEAR32", "UNUSED_CLEAR64", "ABS24_40", "ABS55_16_34",
	76: "8_0", "8_8", "8_16", "8_24",
	80: "8_32", "8_40", "8_48", "8_56",
	84: "G8_0", "G8_8", "G8_16", "G8_24",
	88: "G8_32", "G8_40", "G8_48", "G8_56",
	92: "FUNC_DESC_8_0", "FUNC_DESC_8_8", "FUNC_DESC_8_16", "FUNC_DESC_8_24",
	96: "FUNC_DESC_8_32", "FUNC_DESC_8_40", "FUNC_DESC_8_48", "FUNC_DESC_8_56",
	100: "ABS20_44", "SAMP_HEADER_INDEX_0", "UNIFIED", "UNIFIED_32",
	104: "UNIFIED_8_0", "UNIFIED_8_8", "UNIFIED_8_16", "UNIFIED_8_24",
	108: "UNIFIED_8_32", "UNIFIED_8_40", "UNIFIED_8_48", "UNIFIED_8_56",
	112: "UNIFIED32_LO_32", "UNIFIED32_HI_32", "ABS56_16_34", "CONST_FIELD22_37",
}

func cudaRelocationName(typ uint32) string {
	if typ >= uint32(len(cudaRelocationNames)) {
		return fmt.Sprint("type ", typ)
	}
	return fmt.Sprintf("R_CUDA_%s (type %d)", cudaRelocationNames[typ], typ)
}

// cudaRelocations returns the types that store an address, or whole bytes of
// one. The others patch bits of an instruction, or need the driver's tables.
func cudaRelocations() []arch.RelocationType {
	types := []arch.RelocationType{
		{Type: 0, Range: arch.Wrapping},
		{Type: 2, Size: 8},
		{Type: 1, Size: 4},
		{Type: 4, Size: 8, Origin: arch.GenericSpace},
		{Type: 3, Size: 4, Origin: arch.GenericSpace},
		{Type: 70, Size: 4, Range: arch.Wrapping},
		{Type: 71, Size: 4, Shift: 32},
		// These clear a field if the linker drops the symbol, so they leave those of a present one.
		{Type: 72, Range: arch.Wrapping},
		{Type: 73, Range: arch.Wrapping},
	}
	const firstByte, firstGenericByte = 76, 84
	for i := range uint8(8) {
		types = append(types,
			arch.RelocationType{Type: firstByte + uint32(i), Size: 1, Shift: 8 * i, Range: arch.Wrapping},
			arch.RelocationType{Type: firstGenericByte + uint32(i), Size: 1, Shift: 8 * i, Range: arch.Wrapping, Origin: arch.GenericSpace})
	}
	for i := range types {
		types[i].Name = "R_CUDA_" + cudaRelocationNames[types[i].Type]
	}
	return types
}
