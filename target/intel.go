package target

import (
	"debug/elf"

	"github.com/dwarfgen/dwarfgen/internal/arch"
)

// GRF returns Intel's general register rn.
func GRF(n int) Register { return newRegister(arch.ClassGRF, n) }

const machineIntelGT elf.Machine = 205

var intelSpec = arch.Spec{
	Name:    "intel",
	Machine: machineIntelGT,
	Generic: arch.Processor{RegisterBytes: 32},
	Processors: []arch.Processor{
		{Name: "skl", RegisterBytes: 32, ScaledStack: true},
		{Name: "icllp", RegisterBytes: 32, ScaledStack: true},
		{Name: "tgllp", RegisterBytes: 32, ScaledStack: true},
		{Name: "dg1", RegisterBytes: 32, ScaledStack: true},
		{Name: "dg2", RegisterBytes: 32},
		{Name: "mtl", RegisterBytes: 32},
		{Name: "pvc", RegisterBytes: 64},
		{Name: "bmg", RegisterBytes: 64},
		{Name: "lnl", RegisterBytes: 64},
		{Name: "ptl", RegisterBytes: 64},
	},
	Registers: []arch.RegisterFile{
		{Class: arch.ClassGRF, Prefix: "r", Count: 256, DWARF: 16},
		{Class: arch.ClassGRF, Prefix: "r", First: 256, Count: 256, DWARF: 350},
		{Class: arch.ClassIntelAddress, Prefix: "a", Count: 16, DWARF: 272, Bytes: 32},
		{Class: arch.ClassIntelFlag, Prefix: "f", Count: 16, DWARF: 288, Bytes: 4},
		{Class: arch.ClassIntelAccumulator, Prefix: "acc", Count: 16, DWARF: 304},
		{Class: arch.ClassIntelSpecial, Names: []string{"ip", "ce"}, Count: 2, DWARF: 0, Bytes: 4},
		{
			Class: arch.ClassIntelSpecial, First: 5, Count: 7, DWARF: 5, Bytes: 8,
			Names: []string{"btbase", "scrbase", "genstbase", "sustbase", "blsustbase", "blsastbase", "scrbase2"},
		},
	},
	Spaces: []arch.SpaceInfo{
		{Space: arch.SpaceGlobal, Names: []string{"global"}},
		{Space: arch.SpaceGeneric, Names: []string{"generic"}},
		{Space: arch.SpaceConstant, Names: []string{"constant"}},
		{Space: arch.SpacePrivate, Names: []string{"private"}},
		{Space: arch.SpaceShared, Names: []string{"local", "shared", "slm"}, Number: 1},
	},
	Container:  intelContainer,
	Dialect:    intelDialect,
	Consumers:  intelConsumers,
	Evaluation: intelEvaluation,
}
