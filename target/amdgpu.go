package target

import (
	"debug/elf"

	"github.com/dwarfgen/dwarfgen/internal/arch"
)

// SGPR returns AMD's scalar register sn.
func SGPR(n int) Register { return newRegister(arch.ClassSGPR, n) }

// VGPR returns AMD's vector register vn.
func VGPR(n int) Register { return newRegister(arch.ClassVGPR, n) }

// AGPR returns AMD's accumulation register an.
func AGPR(n int) Register { return newRegister(arch.ClassAGPR, n) }

// amdLacks follows what llvm-mc 22 assembles for each processor.
func amdLacks(p *arch.Processor, r arch.Register) bool {
	switch g, n := p.Generation, r.Number(); r.Class() {
	case arch.ClassVGPR:
		return n >= 256 && g != arch.GFX125
	case arch.ClassSGPR:
		return n >= 104 && g < arch.GFX101 || n >= 102 && g >= arch.GFX8 && g < arch.GFX101
	case arch.ClassAGPR:
		return g < arch.GFX908 || g > arch.GFX950
	}
	return false
}

var amdSpec = arch.Spec{
	Name:    "amdgpu",
	Machine: elf.EM_AMDGPU,
	Syntax:  arch.SyntaxAMDGPU,
	// Flags are those of clang 23 with no feature chosen. Earlier releases had gfx940 and gfx941.
	Processors: []arch.Processor{
		{Name: "gfx600", Generation: arch.GFX6, Flags: 0x20, Lanes: 64, ScaledStack: true, Aliases: "tahiti"},
		{Name: "gfx601", Generation: arch.GFX6, Flags: 0x21, Lanes: 64, ScaledStack: true, Aliases: "pitcairn verde"},
		{Name: "gfx602", Generation: arch.GFX6, Flags: 0x3a, Lanes: 64, ScaledStack: true, Aliases: "hainan oland"},
		{Name: "gfx700", Generation: arch.GFX6, Flags: 0x22, Lanes: 64, ScaledStack: true, Aliases: "kaveri"},
		{Name: "gfx701", Generation: arch.GFX6, Flags: 0x23, Lanes: 64, ScaledStack: true, Aliases: "hawaii"},
		{Name: "gfx702", Generation: arch.GFX6, Flags: 0x24, Lanes: 64, ScaledStack: true},
		{Name: "gfx703", Generation: arch.GFX6, Flags: 0x25, Lanes: 64, ScaledStack: true, Aliases: "kabini mullins"},
		{Name: "gfx704", Generation: arch.GFX6, Flags: 0x26, Lanes: 64, ScaledStack: true, Aliases: "bonaire"},
		{Name: "gfx705", Generation: arch.GFX6, Flags: 0x3b, Lanes: 64, ScaledStack: true},
		{Name: "gfx801", Generation: arch.GFX8, Flags: 0x128, Lanes: 64, ScaledStack: true, Aliases: "carrizo"},
		{Name: "gfx802", Generation: arch.GFX8, Flags: 0x29, Lanes: 64, ScaledStack: true, Aliases: "iceland tonga"},
		{Name: "gfx803", Generation: arch.GFX8, Flags: 0x2a, Lanes: 64, ScaledStack: true, Aliases: "fiji polaris10 polaris11"},
		{Name: "gfx805", Generation: arch.GFX8, Flags: 0x3c, Lanes: 64, ScaledStack: true, Aliases: "tongapro"},
		{Name: "gfx810", Generation: arch.GFX8, Flags: 0x12b, Lanes: 64, ScaledStack: true, Aliases: "stoney"},
		{Name: "gfx900", Generation: arch.GFX9, Flags: 0x12c, Lanes: 64, ScaledStack: true, RunsAlso: "gfx9-generic"},
		{Name: "gfx902", Generation: arch.GFX9, Flags: 0x12d, Lanes: 64, ScaledStack: true, RunsAlso: "gfx9-generic"},
		{Name: "gfx904", Generation: arch.GFX9, Flags: 0x12e, Lanes: 64, ScaledStack: true, RunsAlso: "gfx9-generic"},
		{Name: "gfx906", Generation: arch.GFX9, Flags: 0x52f, Lanes: 64, ScaledStack: true, RunsAlso: "gfx9-generic"},
		{Name: "gfx908", Generation: arch.GFX908, Flags: 0x530, Lanes: 64, ScaledStack: true},
		{Name: "gfx909", Generation: arch.GFX9, Flags: 0x131, Lanes: 64, ScaledStack: true, RunsAlso: "gfx9-generic"},
		{Name: "gfx90a", Generation: arch.GFX90A, Flags: 0x53f, Lanes: 64, ScaledStack: true},
		{Name: "gfx90c", Generation: arch.GFX9, Flags: 0x132, Lanes: 64, ScaledStack: true, RunsAlso: "gfx9-generic"},
		{Name: "gfx940", Generation: arch.GFX942, Flags: 0x540, Lanes: 64},
		{Name: "gfx941", Generation: arch.GFX942, Flags: 0x54b, Lanes: 64},
		{Name: "gfx942", Generation: arch.GFX942, Flags: 0x54c, Lanes: 64, RunsAlso: "gfx9-4-generic"},
		{Name: "gfx950", Generation: arch.GFX950, Flags: 0x54f, Lanes: 64, RunsAlso: "gfx9-4-generic"},
		{Name: "gfx9-generic", Generation: arch.GFX9, Flags: 0x1000151, Lanes: 64, ScaledStack: true},
		{Name: "gfx9-4-generic", Generation: arch.GFX942, Flags: 0x100055f, Lanes: 64},
		{Name: "gfx1010", Generation: arch.GFX101, Flags: 0x133, ScaledStack: true, RunsAlso: "gfx10-1-generic"},
		{Name: "gfx1011", Generation: arch.GFX101, Flags: 0x134, ScaledStack: true, RunsAlso: "gfx10-1-generic"},
		{Name: "gfx1012", Generation: arch.GFX101, Flags: 0x135, ScaledStack: true, RunsAlso: "gfx10-1-generic"},
		{Name: "gfx1013", Generation: arch.GFX101, Flags: 0x142, ScaledStack: true, RunsAlso: "gfx10-1-generic"},
		{Name: "gfx10-1-generic", Generation: arch.GFX101, Flags: 0x1000152, ScaledStack: true},
		{Name: "gfx1030", Generation: arch.GFX103, Flags: 0x36, ScaledStack: true, RunsAlso: "gfx10-3-generic"},
		{Name: "gfx1031", Generation: arch.GFX103, Flags: 0x37, ScaledStack: true, RunsAlso: "gfx10-3-generic"},
		{Name: "gfx1032", Generation: arch.GFX103, Flags: 0x38, ScaledStack: true, RunsAlso: "gfx10-3-generic"},
		{Name: "gfx1033", Generation: arch.GFX103, Flags: 0x39, ScaledStack: true, RunsAlso: "gfx10-3-generic"},
		{Name: "gfx1034", Generation: arch.GFX103, Flags: 0x3e, ScaledStack: true, RunsAlso: "gfx10-3-generic"},
		{Name: "gfx1035", Generation: arch.GFX103, Flags: 0x3d, ScaledStack: true, RunsAlso: "gfx10-3-generic"},
		{Name: "gfx1036", Generation: arch.GFX103, Flags: 0x45, ScaledStack: true, RunsAlso: "gfx10-3-generic"},
		{Name: "gfx10-3-generic", Generation: arch.GFX103, Flags: 0x1000053, ScaledStack: true},
		{Name: "gfx1100", Generation: arch.GFX11, Flags: 0x41, RunsAlso: "gfx11-generic"},
		{Name: "gfx1101", Generation: arch.GFX11, Flags: 0x46, RunsAlso: "gfx11-generic"},
		{Name: "gfx1102", Generation: arch.GFX11, Flags: 0x47, RunsAlso: "gfx11-generic"},
		{Name: "gfx1103", Generation: arch.GFX11, Flags: 0x44, RunsAlso: "gfx11-generic"},
		{Name: "gfx1150", Generation: arch.GFX11, Flags: 0x43, RunsAlso: "gfx11-generic"},
		{Name: "gfx1151", Generation: arch.GFX11, Flags: 0x4a, RunsAlso: "gfx11-generic"},
		{Name: "gfx1152", Generation: arch.GFX11, Flags: 0x55, RunsAlso: "gfx11-generic"},
		{Name: "gfx1153", Generation: arch.GFX11, Flags: 0x58, RunsAlso: "gfx11-generic"},
		{Name: "gfx1154", Generation: arch.GFX11, Flags: 0x57, RunsAlso: "gfx11-generic"},
		{Name: "gfx11-generic", Generation: arch.GFX11, Flags: 0x1000054},
		{Name: "gfx1170", Generation: arch.GFX11, Flags: 0x5d, RunsAlso: "gfx11-7-generic"},
		{Name: "gfx1171", Generation: arch.GFX11, Flags: 0x5e, RunsAlso: "gfx11-7-generic"},
		{Name: "gfx1172", Generation: arch.GFX11, Flags: 0x5c, RunsAlso: "gfx11-7-generic"},
		{Name: "gfx11-7-generic", Generation: arch.GFX11, Flags: 0x1000062},
		{Name: "gfx1200", Generation: arch.GFX12, Flags: 0x48, RunsAlso: "gfx12-generic"},
		{Name: "gfx1201", Generation: arch.GFX12, Flags: 0x4e, RunsAlso: "gfx12-generic"},
		{Name: "gfx12-generic", Generation: arch.GFX12, Flags: 0x1000059},
		{Name: "gfx1250", Generation: arch.GFX125, Flags: 0x549, Lanes: 32, RunsAlso: "gfx12-5-generic"},
		{Name: "gfx1251", Generation: arch.GFX125, Flags: 0x55a, Lanes: 32, RunsAlso: "gfx12-5-generic"},
		{Name: "gfx12-5-generic", Generation: arch.GFX125, Flags: 0x100055b, Lanes: 32},
		{Name: "gfx1310", Generation: arch.GFX13, Flags: 0x50, Lanes: 32, RunsAlso: "gfx13-generic"},
		{Name: "gfx13-generic", Generation: arch.GFX13, Flags: 0x1000063, Lanes: 32},
	},
	Features: map[string]arch.Feature{
		"xnack-":   {Mask: 0x300, Unset: 0x100, Value: 0x200},
		"xnack+":   {Mask: 0x300, Unset: 0x100, Value: 0x300},
		"sramecc-": {Mask: 0xc00, Unset: 0x400, Value: 0x800},
		"sramecc+": {Mask: 0xc00, Unset: 0x400, Value: 0xc00},
	},
	Registers: []arch.RegisterFile{
		{Class: arch.ClassVGPR, Prefix: "v", Count: 256, DWARF: 2560, Bytes: 4, Vector: true, Lanes: 64},
		{Class: arch.ClassVGPR, Prefix: "v", Count: 512, DWARF: 1536, Bytes: 4, Vector: true, Lanes: 32},
		{Class: arch.ClassSGPR, Prefix: "s", Count: 64, DWARF: 32, Bytes: 4},
		{Class: arch.ClassSGPR, Prefix: "s", First: 64, Count: 42, DWARF: 1088, Bytes: 4},
		{Class: arch.ClassVGPR, Prefix: "v", First: 512, Count: 512, DWARF: 3584, Bytes: 4, Vector: true, Lanes: 32},
		{Class: arch.ClassAGPR, Prefix: "a", Count: 256, DWARF: 3072, Bytes: 4, Vector: true, Lanes: 64},
		{Class: arch.ClassAGPR, Prefix: "a", Count: 256, DWARF: 2048, Bytes: 4, Vector: true, Lanes: 32},
		{Class: arch.ClassAMDSpecial, Names: []string{"pc"}, First: 0, Count: 1, DWARF: 16, Bytes: 8},
		{Class: arch.ClassAMDSpecial, Names: []string{"exec"}, First: 1, Count: 1, DWARF: 17, Bytes: 8, Lanes: 64},
		{Class: arch.ClassAMDSpecial, Names: []string{"exec"}, First: 1, Count: 1, DWARF: 1, Bytes: 4, Lanes: 32},
		{Class: arch.ClassAMDSpecial, Names: []string{"vcc"}, First: 2, Count: 1, DWARF: 768, Bytes: 8, Lanes: 64},
		{Class: arch.ClassAMDSpecial, Names: []string{"vcc"}, First: 2, Count: 1, DWARF: 512, Bytes: 4, Lanes: 32},
		{Class: arch.ClassAMDSpecial, Names: []string{"status"}, First: 3, Count: 1, DWARF: 128, Bytes: 4},
	},
	OtherRegisters: []arch.RegisterFile{
		{Names: []string{"flat_scratch", "scratch_base", "xnack_mask"}, Count: 3, Bytes: 8},
		{Names: []string{"m0", "scc", "mode", "trapsts", "hw_id", "gpr_alloc", "lds_alloc", "ib_sts"}, Count: 8, Bytes: 4},
		{Names: []string{"state_priv", "excp_flag_priv", "excp_flag_user", "trap_ctrl"}, Count: 4, Bytes: 4},
		{Prefix: "ttmp", Count: 16, Bytes: 4},
	},
	Lacks: amdLacks,
	Spaces: []arch.SpaceInfo{
		{Space: arch.SpaceGlobal, Names: []string{"global"}},
		{Space: arch.SpaceConstant, Names: []string{"constant"}},
		{Space: arch.SpaceGeneric, Names: []string{"generic", "flat"}, Number: 1},
		{Space: arch.SpaceRegion, Names: []string{"region", "gds"}, Number: 2, PointerBytes: 4, Unreadable: "AMD's debugger library has no region address space"},
		{Space: arch.SpaceShared, Names: []string{"local", "shared", "lds"}, Number: 3, PointerBytes: 4, HasPointerClass: true},
		{Space: arch.SpacePrivate, Names: []string{"private_lane", "private", "scratch"}, Number: 5, PointerBytes: 4, HasPointerClass: true},
		{Space: arch.SpacePrivateWave, Names: []string{"private_wave"}, Number: 6, PointerBytes: 4},
	},
	Container:  amdContainer,
	Dialect:    amdDialect,
	Consumers:  amdConsumers,
	Evaluation: amdEvaluation,
}
