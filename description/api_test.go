package description

import (
	"bytes"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/target"
	"github.com/dwarfgen/dwarfgen/visamap"
)

// assertSameAsCalls checks that keys of a kernel give the same ELF as calls do.
func assertSameAsCalls(t *testing.T, on target.Target, keys string, calls func(*dwarfgen.Module, dwarfgen.Kernel)) {
	t.Helper()
	m := dwarfgen.New(on)
	m.Signed("int", 4)
	calls(m, m.Kernel("k", m.File("k.c", "").Pos(1, 0), make([]byte, codeSize)))
	var want bytes.Buffer
	require.NoError(t, m.WriteELF(&want), keys)

	got, err := emit(withKeys(on.String(), `"types": {"int": {"kind": "signed", "size": 4}},`, keys+","), blankCode)
	require.NoError(t, err, keys)
	assert.True(t, bytes.Equal(want.Bytes(), got), keys)
}

func TestEachLocationIsTheAPIs(t *testing.T) {
	perLane := func(n int) dwarfgen.Location { return dwarfgen.PerLane(target.GRF(n)) }
	for _, c := range []struct {
		on   target.Target
		keys string
		want dwarfgen.Location
	}{
		{target.Intel, `"register": "r12", "byte": 8`, dwarfgen.Uniform(target.GRF(12).Byte(8))},
		{target.Intel, `"register": "r12", "per_lane": true, "stride": 8`, perLane(12).Stride(8)},
		{target.Intel, `"halves": [{"register": "r4"}, {"spill": 64}]`, dwarfgen.Halves(perLane(4), dwarfgen.PerLaneSpill(64))},
		{target.Intel, `"spill": 32`, dwarfgen.UniformSpill(32)},
		{target.Intel, `"space": "private", "address": 16, "per_lane": true`, dwarfgen.Memory(target.Private, 16)},
		{target.AMDGPU, `"register": "V5", "per_lane": true`, dwarfgen.PerLane(target.VGPR(5))},
		{target.AMDGPU, `"space": "local", "address": "0x100"`, dwarfgen.Memory(target.Shared, 0x100)},
		{target.AMDGPU, `"pointer": "s4", "space": "global", "offset": -4`, dwarfgen.Indirect(target.Global, dwarfgen.Uniform(target.SGPR(4)), -4)},
		{target.AMDGPU, `"pointer": "v2", "space": "shared", "per_lane": true`, dwarfgen.Indirect(target.Shared, dwarfgen.PerLane(target.VGPR(2)), 0)},
		{target.AMDGPU, `"lane_mask": "vcc"`, dwarfgen.LaneMask(target.VCC)},
		{target.NVIDIA, `"spill": 8, "base": "R6", "per_lane": true`, dwarfgen.PerLaneSpill(8).From(target.R(6))},
		{target.NVIDIA, `"register": "UR4"`, dwarfgen.Uniform(target.UR(4))},
		{target.NVIDIA, `"space": "param", "address": "0x220"`, dwarfgen.Memory(target.Param, 0x220)},
		{target.NVIDIA, `"symbol": "k", "offset": 8`, dwarfgen.Symbol("k", 8)},
		{target.NVIDIA, `"constant": true`, dwarfgen.Constant(1)},
		{target.NVIDIA, `"constant": -2.0, "piece": {"offset": 2, "size": 2}`, dwarfgen.Constant(-2).Piece(2, 2)},
		{target.NVIDIA, `"bytes": "01 020304"`, dwarfgen.ConstantBytes([]byte{1, 2, 3, 4})},
		{target.NVIDIA, `"expression": "379f"`, dwarfgen.Raw([]byte{0x37, 0x9f})},
	} {
		keys := `"lanes": 32, "variables": [{"name": "v", "type": "int", "locations": [{"from": 16, "to": 32, ` + c.keys + `}]}]`
		assertSameAsCalls(t, c.on, keys, func(m *dwarfgen.Module, k dwarfgen.Kernel) {
			k.SetLanes(32)
			k.Var("v", m.Signed("int", 4)).Live(16, 32, c.want)
		})
	}
}

func TestAConstantPieceHasTheTypeOfWhatItCovers(t *testing.T) {
	const types = `"types": {"i": {"kind": "signed", "size": 4}, "f": {"kind": "float", "size": 4}, "d": {"kind": "float", "size": 8},
		"cf": {"kind": "const", "of": "f"}, "f4": {"kind": "vector", "of": "cf", "count": 4}, "two": {"kind": "array", "of": "s", "count": 2},
		"s": {"kind": "struct", "size": 24, "members": [{"type": "f4", "offset": 4}, {"type": "i", "offset": 0}, {"type": "i", "offset": 20}]}},`
	const asFloat, asInteger = "\x00\x00\x80\x3f", "\x01\x00\x00\x00"
	for _, c := range []struct{ typ, piece, want string }{
		{"f", `"offset": 0, "size": 4`, asFloat},
		{"f4", `"offset": 8, "size": 4`, asFloat},
		{"f4", `"bit_offset": 32, "bits": 32`, asFloat},
		{"two", `"offset": 32, "size": 4`, asFloat},
		{"two", `"offset": 24, "size": 4`, asInteger},
		{"s", `"offset": 20, "size": 4`, asInteger},
		{"d", `"offset": 4, "size": 4`, asInteger},
	} {
		keys := `"variables": [{"name": "v", "type": "` + c.typ + `", "locations": [{"constant": 1.0, "piece": {` + c.piece + `}}]}],`
		got, err := emit(withKeys("x86-64", types, keys), blankCode)
		require.NoError(t, err, c)
		const implicitValue = "\x9e\x04"
		assert.True(t, bytes.Contains(got, []byte(implicitValue+c.want)), c)
	}
}

func TestEachRuleIsTheAPIs(t *testing.T) {
	for keys, want := range map[string]dwarfgen.Rule{
		`"cfa", "register": "rbp", "displacement": 16`:       dwarfgen.CFA(target.RBP, 16),
		`"saved-at", "register": "rbp", "displacement": -16`: dwarfgen.SavedAt(target.RBP, -16),
		`"saved-in", "register": "rbx", "in": "r12"`:         dwarfgen.SavedIn(target.RBX, target.R12),
		`"preserved", "register": "rbx"`:                     dwarfgen.Preserved(target.RBX),
		`"clobbered", "register": "rbx"`:                     dwarfgen.Clobbered(target.RBX),
		`"return-address-at", "displacement": -24`:           dwarfgen.ReturnAddressAt(-24),
		`"return-address-in", "register": "r11"`:             dwarfgen.ReturnAddressIn(target.R11),
		`"outermost"`:                                        dwarfgen.Outermost(),
	} {
		assertSameAsCalls(t, target.X86_64, `"unwind": [{"offset": 4, "rule": `+keys+`}]`,
			func(_ *dwarfgen.Module, k dwarfgen.Kernel) { k.Unwind(4, want) })
	}
	assertSameAsCalls(t, target.AMDGPU, `"lanes": 64, "unwind": [{"offset": 4, "rule": "preserved", "register": "exec"},
		{"offset": 4, "rule": "saved-at", "register": "v40", "displacement": 0, "active_lanes": true}]`,
		func(_ *dwarfgen.Module, k dwarfgen.Kernel) {
			k.SetLanes(64)
			k.Unwind(4, dwarfgen.Preserved(target.EXEC), dwarfgen.SavedAt(target.VGPR(40), 0).ActiveLanes())
		})
	assertSameAsCalls(t, target.X86_64, `"index_map": [{"offset": 0, "index": 0}, {"offset": 6, "index": 1}], "unwind": [{"index": 1, "rule": "outermost"}]`,
		func(_ *dwarfgen.Module, k dwarfgen.Kernel) {
			k.SetIndexMap([]visamap.Entry{{}, {Offset: 6, Index: 1}})
			k.UnwindIndex(1, dwarfgen.Outermost())
		})
}

func TestVISAVariablesComeFromTheStream(t *testing.T) {
	const dir = "../testdata/intel/loops"
	data, err := os.ReadFile(dir + "/kernel.dbg")
	require.NoError(t, err)
	stream, err := visamap.Decode(data)
	require.NoError(t, err)
	code, err := os.ReadFile(dir + "/kernel.isa.bin")
	require.NoError(t, err)
	name := stream.Objects[0].Variables[0].Name

	m := dwarfgen.New(target.Intel)
	k := m.Kernel("k", m.File("k.c", "").Pos(1, 0), code)
	k.SetLanes(8)
	k.SetDebugStream(stream)
	k.Var("each", m.Signed("int", 4)).Always(dwarfgen.PerLaneVISA(name))
	k.Var("all", m.Signed("int", 4)).Always(dwarfgen.UniformVISA(name))
	var want bytes.Buffer
	require.NoError(t, m.WriteELF(&want))
	require.Contains(t, want.String(), ".debug_loc")

	got, err := emit(fmt.Sprintf(`{"version": 1, "target": "intel", "types": {"int": {"kind": "signed", "size": 4}},
		"kernels": [{"name": "k", "file": "k.c", "line": 1, "code": "kernel.isa.bin", "visa_debug": "kernel.dbg", "lanes": 8, "variables": [
			{"name": "each", "type": "int", "locations": [{"visa": %[1]q, "per_lane": true}]},
			{"name": "all", "type": "int", "locations": [{"visa": %[1]q}]}]}]}`, name), FilesIn(dir))
	require.NoError(t, err)
	assert.True(t, bytes.Equal(want.Bytes(), got))
}
