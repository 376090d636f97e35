package target

import (
	"debug/elf"
	"fmt"

	"github.com/dwarfgen/dwarfgen/internal/arch"
)

// R returns NVIDIA's per-thread register Rn.
func R(n int) Register { return newRegister(arch.ClassR, n) }

// UR returns NVIDIA's uniform register URn.
func UR(n int) Register { return newRegister(arch.ClassUR, n) }

// firstBlackwell is the SM number from which e_flags and the uniform registers differ.
const firstBlackwell = 100

// cudaFamilies lists the earlier processors whose code one runs, which share its major version. Tegra's are left out.
var cudaFamilies = map[uint32]string{
	52: "sm_50", 61: "sm_60", 75: "sm_70", 86: "sm_80", 89: "sm_86 sm_80", 103: "sm_100f sm_100", 121: "sm_120f sm_120",
}

// cudaProcessors returns those of ptxas 12.4 and 13.0, and sm_101, which 12.8
// has. Their flags are as CUDA 13 writes them, the same with either suffix.
func cudaProcessors() (all []arch.Processor) {
	for _, sm := range []uint32{50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 88, 89, 90, 100, 101, 103, 110, 120, 121} {
		p := arch.Processor{Name: fmt.Sprint("sm_", sm), Aliases: fmt.Sprint("compute_", sm), Flags: 0x6000004 | sm<<8, Lanes: 32}
		if sm >= 90 {
			p.Aliases += fmt.Sprintf(" sm_%da compute_%[1]da", sm)
		}
		if sm >= firstBlackwell {
			p.Aliases += fmt.Sprintf(" sm_%df compute_%[1]df", sm)
			p.Flags = 0x6000002 | sm<<8
		}
		p.RunsAlso = cudaFamilies[sm]
		all = append(all, p)
	}
	return all
}

func nvidiaLacks(p *arch.Processor, r arch.Register) bool {
	const firstTuring = 75
	sm := uint8(p.Flags >> 8)
	return r.Class() == arch.ClassUR && (sm < firstTuring || sm < firstBlackwell && r.Number() >= 63)
}

var nvidiaSpec = arch.Spec{
	Name:       "nvidia",
	Machine:    elf.EM_CUDA,
	Generic:    arch.Processor{Lanes: 32},
	Processors: cudaProcessors(),
	Registers: []arch.RegisterFile{
		// The last register of a kind reads as zero and holds nothing: R255, and UR63 or UR255.
		{Class: arch.ClassR, Prefix: "R", Count: 255, DWARF: 0x05000000, Bytes: 4, Vector: true},
		{Class: arch.ClassUR, Prefix: "UR", Count: 255, DWARF: 0x0b000000, Bytes: 4},
	},
	OtherRegisters: []arch.RegisterFile{ // a stopped warp has a word for each predicate
		{Prefix: "P", Count: 8, DWARF: 0x02000000, Bytes: 4, Vector: true},
		{Prefix: "UP", Count: 8, DWARF: 0x09000000, Bytes: 4},
	},
	Lacks: nvidiaLacks,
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
