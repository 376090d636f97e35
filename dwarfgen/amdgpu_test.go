package dwarfgen_test

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	. "github.com/dwarfgen/dwarfgen/dwarfgen" //nolint:revive,staticcheck // the tables read better unqualified
	"github.com/dwarfgen/dwarfgen/elfpack"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
	"github.com/dwarfgen/dwarfgen/target"
)

func amdRegister(t *testing.T, name string) target.Register {
	r, err := target.AMDGPU.ParseRegister(name)
	require.NoError(t, err)
	return r
}

func TestAMDLanesMasksAndSpills(t *testing.T) {
	gfx11, gfx90a := processor(target.AMDGPU, "gfx1100"), processor(target.AMDGPU, "gfx90a")
	lane, s33 := target.VGPR(40).Lane, target.SGPR(33)
	const laneBit = " e9 03 25 31 1a 9f"
	for _, c := range []expressionCase{
		{gfx11, 64, 4, 0, Uniform(amdRegister(t, "V40[1]")), "90 a8 14 e9 05 04"},
		{gfx11, 32, 8, 0, Uniform(lane(30)), "90 a8 0c e9 05 78"},
		{gfx11, 64, 1, 0, Uniform(lane(63).Byte(3)), "90 a8 14 e9 05 ff 01"},
		{gfx11, 64, 2, 0, PerLane(amdRegister(t, "v1.h")), "90 81 14 e9 03 34 1e e9 04 e9 05 02"},
		{gfx11, 64, 2, 0, PerLane(amdRegister(t, "v1.l")), "90 81 14 e9 03 34 1e e9 04"},
		{gfx11, 64, 4, 0, Uniform(amdRegister(t, "vcc_hi")), "90 80 06 e9 05 04"},
		{gfx11, 32, 4, 0, Uniform(amdRegister(t, "exec_lo")), "51"},
		{gfx11, 64, 1, 0, LaneMask(target.VCC), "90 80 06 94 08" + laneBit},
		{gfx11, 32, 1, 0, LaneMask(target.SGPR(4)), "90 24 94 04" + laneBit},
		{gfx11, 64, 1, 0, LaneMask(target.SGPR(4)), "90 24 94 04 90 25 94 04 08 20 24 21" + laneBit},
		{gfx11, 64, 4, 0, LaneMask(lane(2)), "90 a8 14 e9 05 08 94 08" + laneBit},
		{gfx11, 64, 4, 0, PerLaneSpill(16).From(s33), "35 e9 09 41 10"},
		{gfx90a, 0, 4, 0, PerLaneSpill(16).From(s33), "90 41 94 04 36 25 23 10 35 e9 02"},
		{gfx90a, 0, 4, 0, PerLaneSpill(16).From(lane(0)), "90 a8 14 e9 05 00 94 04 36 25 23 10 35 e9 02"},
		{target.X86_64, 0, 4, 0, UniformSpill(-8).From(target.RBP), "76 78"},
		{target.NVIDIA, 0, 4, 0, PerLaneSpill(8).From(target.R(2)), "92 82 80 80 28 08"},
	} {
		saveVerified(t, c.check(t).m)
	}
}

func TestWhatLanesCannotDoIsRefused(t *testing.T) {
	amd, lane := processor(target.AMDGPU, "gfx1100"), target.VGPR(40).Lane
	for want, c := range map[string]expressionCase{
		"8 bytes from v40[31] run past the last of 32 lanes": {amd, 32, 8, 0, Uniform(lane(31)), ""},
		"unknown register v65535":                            {amd, 64, 4, 0, Uniform(lane(64)), ""},
		"v40[0] is one lane":                                 {amd, 64, 4, 0, PerLane(lane(0)), ""},
		"so it has no lane 1":                                {amd, 64, 4, 0, Uniform(target.SGPR(4).Lane(1)), ""},
		"not in all of v1":                                   {amd, 64, 1, 0, LaneMask(target.VGPR(1)), ""},
		"depends on the kernel's lane count":                 {amd, 0, 1, 0, LaneMask(target.VCC), ""},
		"needs a boolean or integer type":                    {amd, 64, 1, 2, LaneMask(target.VCC), ""},
		"vcc has no byte 4":                                  {amd, 32, 4, 0, Uniform(target.VCC.Byte(4)), ""},
		"only a spill slot":                                  {amd, 64, 4, 0, Frame(0).From(target.SGPR(33)), ""},
		"unknown register R4[1]":                             {target.NVIDIA, 0, 4, 0, Uniform(target.R(4).Lane(1)), ""},
		"unknown register r4[1]":                             {target.Intel, 8, 4, 0, Uniform(target.GRF(4).Lane(1)), ""},
		"nvidia has no lane masks":                           {target.NVIDIA, 0, 1, 0, LaneMask(target.UR(4)), ""},
	} {
		assert.ErrorContains(t, c.build().m.WriteELF(io.Discard, elfpack.Options{}), want)
	}
	for _, name := range []string{"v1[64]", "v1[", "v1[-1]", "s1[0]", "s1.h", "v1.x"} {
		_, err := target.AMDGPU.ParseRegister(name)
		assert.ErrorIs(t, err, target.ErrUnknown, name)
	}
}

func TestAValueInM0IsLeftOutWithAWarning(t *testing.T) {
	f := newFixture(target.AMDGPU, Version(4))
	f.k.Var("v", f.i32).Live(0, 4, Uniform(amdRegister(t, "m0"))).Live(4, 8, Uniform(target.SGPR(4)))
	assert.Equal(t, []listed{{4, 8, "90 24"}}, locationOf(t, f.m))
	require.Len(t, f.m.Warnings(), 1)
	assert.ErrorContains(t, f.m.Warnings()[0], "m0 has no DWARF number")
}

func TestAMDRulesNameLanes(t *testing.T) {
	s30, s31, v40, v41 := target.SGPR(30), target.SGPR(31), target.VGPR(40), target.VGPR(41)
	build := func(on target.Target, rules []Rule) *Module {
		f := newFixture(on)
		f.k.SetLanes(32)
		f.k.Unwind(0, rules...)
		return f.m
	}
	amd := processor(target.AMDGPU, "gfx1100")
	const user = "DW_OP_LLVM_user DW_OP_LLVM_" // LLVM has no names for the VGPRs of 32 lanes
	for want, rules := range map[string][]Rule{
		"PC_REG DW_OP_regx 0x628, " + user + "offset_uconst 0x8\n": {ReturnAddressIn(v40.Lane(2))},
		"PC_REG DW_OP_regx 0x628, " + user + "offset_uconst 0x7c, DW_OP_piece 0x4, DW_OP_regx 0x629, " + user + "offset_uconst 0x0, DW_OP_piece 0x4\n": {
			ReturnAddressIn(s30), SavedIn(s30, v40.Lane(31)), SavedIn(s31, v41.Lane(0)),
		},
		"PC_REG DW_OP_regx SGPR30, DW_OP_piece 0x4, DW_OP_over, " + user + "offset_uconst 0x80, DW_OP_piece 0x4\n": {
			ReturnAddressIn(s30), SavedAt(s31, 128),
		},
		"reg1576 DW_OP_regx 0x628, DW_OP_regx 0x629, " + user + "call_frame_entry_reg": {
			Preserved(target.EXEC), SavedIn(v40, v41).ActiveLanes(),
		},
	} {
		assert.Contains(t, testtool.Run(t, "llvm-dwarfdump", "--debug-frame", saveVerified(t, build(amd, rules))), want)
	}
	for want, rules := range map[string][]Rule{
		"no earlier rule says where":            {SavedAt(v40, 0).ActiveLanes()},
		"only a vector register":                {Preserved(target.EXEC), SavedAt(s30, 0).ActiveLanes()},
		"all lanes of v40 do not fit in v41[0]": {SavedIn(v40, v41.Lane(0))},
		"not the lane v40[0]":                   {CFA(v40.Lane(0), 0)},
		"m0 has no DWARF number":                {SavedIn(s30, target.M0)},
	} {
		assert.ErrorContains(t, build(amd, rules).WriteELF(io.Discard, elfpack.Options{}), want)
	}
	err := build(target.NVIDIA, []Rule{SavedAt(target.R(4), 0).ActiveLanes()}).WriteELF(io.Discard, elfpack.Options{})
	assert.ErrorContains(t, err, "nvidia cannot tell the lanes that were active")
}
