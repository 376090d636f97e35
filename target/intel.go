package target

import (
	"debug/elf"

	"github.com/dwarfgen/dwarfgen/internal/arch"
)

// GRF returns Intel's general register rn.
func GRF(n int) Register { return newRegister(arch.ClassGRF, n) }

const machineIntelGT elf.Machine = 205

// intelLacks follows IGC's finalizer. Xe-HP brought more than 128 general registers, and
// is also the first processor whose stack pointer is not scaled.
func intelLacks(p *arch.Processor, r arch.Register) bool {
	switch n := r.Number(); r.Class() {
	case arch.ClassGRF:
		return n >= 128 && p.ScaledStack
	case arch.ClassIntelAddress:
		return n >= 1
	case arch.ClassIntelFlag:
		return n >= 4 || n >= 2 && p.RegisterBytes == 32
	}
	return false
}

var intelSpec = arch.Spec{
	Name:    "intel",
	Machine: machineIntelGT,
	Generic: arch.Processor{RegisterBytes: 32},
	// Aliases are ocloc's names for products with the same instruction set.
	Processors: []arch.Processor{
		{Name: "bdw", RegisterBytes: 32, ScaledStack: true, Aliases: "gen8"},
		{Name: "skl", RegisterBytes: 32, ScaledStack: true, Aliases: "gen9 kbl cfl apl bxt glk whl aml cml"},
		{Name: "icllp", RegisterBytes: 32, ScaledStack: true, Aliases: "gen11 lkf ehl jsl"},
		{Name: "tgllp", RegisterBytes: 32, ScaledStack: true, Aliases: "gen12lp xe-lp tgl rkl adl-s adl-p adl-n rpl-s rpl-p"},
		{Name: "dg1", RegisterBytes: 32, ScaledStack: true},
		{Name: "xe-hp", RegisterBytes: 32},
		{Name: "dg2", RegisterBytes: 32, Aliases: "xe-hpg acm-g10 acm-g11 acm-g12 dg2-g10 dg2-g11 dg2-g12 ats-m150 ats-m75"},
		{Name: "mtl", RegisterBytes: 32, Aliases: "xe-lpg xe-lpgplus mtl-u mtl-s mtl-m mtl-h mtl-p arl-u arl-s arl-h"},
		{Name: "pvc", RegisterBytes: 64, Aliases: "xe-hpc xe-hpc-vg pvc-sdv pvc-vg"},
		{Name: "bmg", RegisterBytes: 64, Aliases: "xe2-hpg bmg-g21 bmg-g31"},
		{Name: "lnl", RegisterBytes: 64, Aliases: "xe2-lpg lnl-m"},
		{Name: "ptl", RegisterBytes: 64, Aliases: "xe3-lpg ptl-h ptl-u wcl nvl-s nvl-u nvl-h nvl-hx nvl-ul"},
		{Name: "nvl", RegisterBytes: 64, WideFrame: true},
		{Name: "cri", RegisterBytes: 64, WideFrame: true},
	},
	Registers: []arch.RegisterFile{
		{Class: arch.ClassGRF, Prefix: "r", Count: 256, DWARF: 16},
		{Class: arch.ClassGRF, Prefix: "r", First: 256, Count: 256, DWARF: intelHighRegisters},
		{Class: arch.ClassIntelAddress, Prefix: "a", Count: 16, DWARF: 272, Bytes: 32},
		{Class: arch.ClassIntelFlag, Prefix: "f", Count: 16, DWARF: 288, Bytes: 4},
		{Class: arch.ClassIntelAccumulator, Prefix: "acc", Count: 16, DWARF: 304},
		{Class: arch.ClassIntelSpecial, Names: []string{"ip", "ce"}, Count: 2, DWARF: 0, Bytes: 4},
		{
			Class: arch.ClassIntelSpecial, First: 5, Count: 7, DWARF: 5, Bytes: 8,
			Names: []string{"btbase", "scrbase", "genstbase", "sustbase", "blsustbase", "blsastbase", "scrbase2"},
		},
	},
	Lacks: intelLacks,
	Spaces: []arch.SpaceInfo{
		{Space: arch.SpaceGlobal, Names: []string{"global"}},
		{Space: arch.SpaceGeneric, Names: []string{"generic"}},
		{Space: arch.SpaceConstant, Names: []string{"constant"}},
		{Space: arch.SpacePrivate, Names: []string{"private"}, NoSymbols: true},
		{Space: arch.SpaceShared, Names: []string{"local", "shared", "slm"}, Number: 1, NoSymbols: true},
	},
	Container:  intelContainer,
	Dialect:    intelDialect,
	Consumers:  intelConsumers,
	Evaluation: intelEvaluation,
}
