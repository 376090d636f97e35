package target

import (
	"debug/elf"

	"github.com/dwarfgen/dwarfgen/internal/arch"
)

// R returns NVIDIA's per-thread register Rn.
func R(n int) Register { return newRegister(arch.ClassR, n) }

// UR returns NVIDIA's uniform register URn.
func UR(n int) Register { return newRegister(arch.ClassUR, n) }

// cudaFlags gives e_flags as CUDA 13 writes them: bits 8-15 hold the SM number.
func cudaFlags(sm uint32) uint32 { return 0x6000004 | sm<<8 }

var nvidiaSpec = arch.Spec{
	Name:    "nvidia",
	Machine: elf.EM_CUDA,
	Generic: arch.Processor{Lanes: 32},
	Processors: []arch.Processor{
		{Name: "sm_75", Flags: cudaFlags(75), Lanes: 32},
		{Name: "sm_80", Flags: cudaFlags(80), Lanes: 32},
		{Name: "sm_86", Flags: cudaFlags(86), Lanes: 32},
		{Name: "sm_89", Flags: cudaFlags(89), Lanes: 32},
		{Name: "sm_90", Flags: cudaFlags(90), Lanes: 32},
		{Name: "sm_100", Flags: cudaFlags(100), Lanes: 32},
		{Name: "sm_120", Flags: cudaFlags(120), Lanes: 32},
	},
	Registers: []arch.RegisterFile{
		// R255 and UR63 read as zero and hold nothing.
		{Class: arch.ClassR, Prefix: "R", Count: 255, DWARF: 0x05000000, Bytes: 4, Vector: true},
		{Class: arch.ClassUR, Prefix: "UR", Count: 63, DWARF: 0x0b000000, Bytes: 4},
	},
	Spaces: []arch.SpaceInfo{
		{Space: arch.SpaceGlobal, Names: []string{"global"}, Number: 5},
		{Space: arch.SpaceConstant, Names: []string{"constant", "const"}, Number: 4, PointerBytes: 4},
		{Space: arch.SpacePrivate, Names: []string{"local", "private"}, Number: 6, PointerBytes: 4},
		{Space: arch.SpaceParam, Names: []string{"param"}, Number: 7, PointerBytes: 4},
		{Space: arch.SpaceShared, Names: []string{"shared"}, Number: 8, PointerBytes: 4},
		{Space: arch.SpaceGeneric, Names: []string{"generic"}, Number: 12},
	},
	Container:  nvidiaContainer,
	Dialect:    nvidiaDialect,
	Consumers:  nvidiaConsumers,
	Evaluation: nvidiaEvaluation,
}
