package target

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/arch"
	"github.com/dwarfgen/dwarfgen/internal/elffile"
)

var intelContainer = arch.Container{
	SectionPerKernel: true,
	CodeAlign:        64,
	ABIVersion:       1,
	OtherMachines:    []elf.Machine{182}, // the debug files of patch-token binaries
	BorrowedMachine:  elf.EM_X86_64,
	Identify:         intelProcessor,
	CheckKnown:       checkIntelProduct,
	KernelName:       intelKernelName,
	Markers:          intelMarkers,
	Relocations: []arch.RelocationType{
		{Type: 0, Name: "R_ZE_NONE", Range: arch.Wrapping},
		{Type: 1, Name: "R_ZE_SYM_ADDR", Size: 8},
		{Type: 2, Name: "R_ZE_SYM_ADDR_32", Size: 4, Range: arch.Wrapping},
		{Type: 3, Name: "R_ZE_SYM_ADDR_32_HI", Size: 4, Shift: 32},
	},
	RelocationName: relocationNames(map[uint32]string{
		4: "R_PER_THREAD_PAYLOAD_OFFSET_32", 5: "R_GLOBAL_IMM_32", 6: "R_SEND", 7: "R_ZE_SYM_ADDR_16",
	}),
	RelocatableType:    0xff12,
	OffsetsInPlace:     true,
	DebuggerAddsFields: true,
	RELOverwrites:      true,
	FixedSymbols:       true,
	DriverSymbols:      []string{"__INTEL_", "INTEL_PATCH_"},
	LoadedSections:     []string{".text.", ".data.const", ".data.global"},
	DebugSections:      []string{".visaasm"},
	BuildRecords:       []string{".misc.buildOptions"},
	SPIRVSection:       ".spv",
	DriverSection:      ".ze_info",
	IgnoredType:        0xff000014, // SHT_ZEBIN_MISC
	NoCompression:      "Intel's runtime relocates debug sections as plain bytes",
}

const (
	intelNoteSection = ".note.intelgt.compat"
	intelNoteOwner   = "IntelGT"
	intelNoteProduct = 1
)

// intelProducts gives each processor's product family, then those of other
// products with the same instruction set.
var intelProducts = map[string][]uint32{
	"bdw":   {16},
	"xe-hp": {1250},
	"skl":   {18, 19, 20, 22, 23},
	"icllp": {26, 27, 28},
	"tgllp": {29, 30, 31, 32, 33},
	"dg1":   {1210},
	"dg2":   {1270},
	"pvc":   {1271},
	"mtl":   {1272, 1273},
	"bmg":   {1274},
	"lnl":   {1275},
	"ptl":   {1300, 1340},
	"nvl":   {1360},
	"cri":   {1380},
}

// intelKernelName goes by the section, since older ZeBins have only a symbol for that.
func intelKernelName(s arch.Symbol) string {
	name, isCode := strings.CutPrefix(s.Section, ".text.")
	if !isCode || name == "Intel_Symbol_Table_Void_Program" { // the functions that kernels call
		return ""
	}
	return name
}

func intelProcessor(id arch.Identity) string {
	return processorOfProduct(id.Note(intelNoteOwner, intelNoteProduct))
}

func processorOfProduct(product []byte) string {
	if len(product) != 4 {
		return ""
	}
	for name, products := range intelProducts {
		if slices.Contains(products, binary.LittleEndian.Uint32(product)) {
			return name
		}
	}
	return ""
}

func checkIntelProduct(f *elffile.File) error {
	product, err := f.Note(intelNoteOwner, intelNoteProduct)
	if len(product) == 4 && processorOfProduct(product) == "" {
		return fmt.Errorf("the binary is for the %w Intel product %d, whose registers may be of any size: choose a processor that has the same",
			ErrUnknown, binary.LittleEndian.Uint32(product))
	}
	return err
}

// intelMarkers records the processor as a ZeBin does, since e_flags cannot.
func intelMarkers(p *arch.Processor) []arch.Marker {
	products := intelProducts[p.Name]
	if products == nil {
		return nil
	}
	enc := elffile.Encoding{Order: binary.LittleEndian}
	note := enc.EncodeNote(elffile.Note{Owner: intelNoteOwner, Type: intelNoteProduct, Data: enc.Order.AppendUint32(nil, products[0])})
	return []arch.Marker{{Name: intelNoteSection, Type: elf.SHT_NOTE, Data: note}}
}
