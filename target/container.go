package target

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/dwarfgen/dwarfgen/internal/arch"
)

var amdContainer = arch.Container{
	CodeAlign:  256,
	OSABI:      64, // HSA
	ABIVersion: 4,  // code object v6, the first that has generic processors
	KernelName: amdKernelName,
	Relocations: []arch.RelocationType{
		{Type: 0, Name: "R_AMDGPU_NONE", Range: arch.Wrapping},
		{Type: 3, Name: "R_AMDGPU_ABS64", Size: 8},
		{Type: 6, Name: "R_AMDGPU_ABS32", Size: 4},
		{Type: 1, Name: "R_AMDGPU_ABS32_LO", Size: 4, Range: arch.Wrapping},
		{Type: 2, Name: "R_AMDGPU_ABS32_HI", Size: 4, Shift: 32},
		{Type: 4, Name: "R_AMDGPU_REL32", Size: 4, PCRelative: true, Range: arch.Signed},
		{Type: 5, Name: "R_AMDGPU_REL64", Size: 8, PCRelative: true},
		{Type: 10, Name: "R_AMDGPU_REL32_LO", Size: 4, PCRelative: true, Range: arch.Wrapping},
		{Type: 11, Name: "R_AMDGPU_REL32_HI", Size: 4, PCRelative: true, Shift: 32},
	},
	RelocationName: relocationNames(map[uint32]string{
		7: "R_AMDGPU_GOTPCREL", 8: "R_AMDGPU_GOTPCREL32_LO", 9: "R_AMDGPU_GOTPCREL32_HI",
		13: "R_AMDGPU_RELATIVE64", 14: "R_AMDGPU_REL16",
	}),
	Identify:      amdProcessor,
	DriverSection: ".dynamic",
	ReadsLastNote: isBeforeCodeObjectV3,
	Descriptor:    arch.Descriptor{Suffix: ".kd", Size: 64, Lanes: amdLanes},
}

// amdProcessors names a processor by the low byte of e_flags; the other bits
// are features. It is filled late because amdSpec holds amdContainer.
var amdProcessors = map[uint8]string{}

func init() {
	for _, p := range amdSpec.Processors {
		amdProcessors[uint8(p.Flags)] = p.Name
	}
}

func amdProcessor(id arch.Identity) string {
	const firstGCN = 0x20
	if name, ok := amdProcessors[uint8(id.Flags)]; ok {
		return name
	}
	if mach := uint8(id.Flags); mach >= firstGCN {
		return fmt.Sprintf("gfx-%#x", mach)
	}
	// Early code objects of version 2 name it only in a note: two lengths of
	// 2 bytes, then the major, minor and stepping numbers of 4 bytes each.
	const isaVersionNote, numbersEnd = 3, 16
	note := id.Note("AMD", isaVersionNote)
	if len(note) < numbersEnd {
		return ""
	}
	le := binary.LittleEndian
	return fmt.Sprintf("gfx%d%x%x", le.Uint32(note[4:]), le.Uint32(note[8:]), le.Uint32(note[12:]))
}

// isBeforeCodeObjectV3 goes by the note NT_AMD_HSA_CODE_OBJECT_VERSION, which later versions lack.
func isBeforeCodeObjectV3(id arch.Identity) bool {
	const versionNote = 1
	return id.Note("AMD", versionNote) != nil
}

func amdLanes(descriptor []byte) int {
	const codeProperties, wave32 = 56, 1 << 10
	if binary.LittleEndian.Uint16(descriptor[codeProperties:])&wave32 != 0 {
		return 32
	}
	return 64
}

// amdKernelName goes by the kernel's descriptor, or in code objects of version 2 by its type.
func amdKernelName(s arch.Symbol) string {
	const hsaKernel = elf.STT_LOOS // STT_AMDGPU_HSA_KERNEL
	if name, isDescriptor := strings.CutSuffix(s.Name, ".kd"); isDescriptor || s.Type == hsaKernel {
		return name
	}
	return ""
}

const cudaABIVersion = 8

var nvidiaContainer = arch.Container{
	SectionPerKernel: true,
	CodeAlign:        128,
	OSABI:            0x41,
	ABIVersion:       cudaABIVersion,
	Identify:         cudaProcessor,
	KernelName:       cudaKernelName,
	Relocations:      cudaRelocations(),
	RelocationName:   cudaRelocationName,
	OwnSpaceSections: []string{".nv.shared.", ".nv_debug.shared", ".nv.local."},
	// From sm_100, the sections of .nv.merc describe a second form of the code.
	DebugSections:   []string{".nv_debug_", ".nv.merc.debug_", ".nv.merc.nv_debug_"},
	FrameSections:   []string{".nv.merc.debug_frame"},
	BuildRecords:    []string{".note.nv.tkinfo"},
	DriverSection:   ".nv.info",
	LoaderRelocates: true,
	OffsetsInPlace:  true,
	FixedSymbols:    true,
	NoCompression:   "NVIDIA's driver relocates debug sections as plain bytes",
}

func cudaKernelName(s arch.Symbol) string {
	const entry = 0x10 // STO_CUDA_ENTRY
	if s.Type != elf.STT_FUNC || s.Other&entry == 0 {
		return ""
	}
	return s.Name
}

func cudaProcessor(id arch.Identity) string {
	if id.ABIVersion >= cudaABIVersion {
		id.Flags >>= 8 // earlier cubins have the number in the low byte
	}
	if uint8(id.Flags) == 0 {
		return ""
	}
	return fmt.Sprint("sm_", uint8(id.Flags))
}

var x86Container = arch.Container{
	CodeAlign: 16,
	// Without this section GNU ld makes the program's stack executable.
	Markers: func(*arch.Processor) []arch.Marker {
		return []arch.Marker{{Name: ".note.GNU-stack", Type: elf.SHT_PROGBITS}}
	},
	Relocations: []arch.RelocationType{
		arch.Absolute(elf.R_X86_64_NONE, 0, arch.Wrapping),
		arch.Absolute(elf.R_X86_64_64, 8, arch.Wrapping),
		arch.Absolute(elf.R_X86_64_32, 4, arch.Unsigned),
		arch.Absolute(elf.R_X86_64_32S, 4, arch.Signed),
		arch.Absolute(elf.R_X86_64_16, 2, arch.Unsigned),
		arch.Absolute(elf.R_X86_64_8, 1, arch.Unsigned),
		{Type: uint32(elf.R_X86_64_DTPOFF64), Name: "R_X86_64_DTPOFF64", Size: 8, Origin: arch.ThreadBlock},
		{Type: uint32(elf.R_X86_64_DTPOFF32), Name: "R_X86_64_DTPOFF32", Size: 4, Origin: arch.ThreadBlock},
		arch.Relative(elf.R_X86_64_PC64, 8, arch.Wrapping),
		arch.Relative(elf.R_X86_64_PC32, 4, arch.Signed),
		arch.Relative(elf.R_X86_64_PLT32, 4, arch.Signed), // a defined function needs no stub
		arch.Relative(elf.R_X86_64_PC16, 2, arch.Signed),
		arch.Relative(elf.R_X86_64_PC8, 1, arch.Signed),
	},
	RelocationName: arch.RelocationNames[elf.R_X86_64](),
}

func relocationNames(names map[uint32]string) func(uint32) string {
	return func(typ uint32) string {
		if name, ok := names[typ]; ok {
			return fmt.Sprintf("%s (type %d)", name, typ)
		}
		return fmt.Sprint("type ", typ)
	}
}
