package dwarfgen_test

import (
	"bytes"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/internal/callframe"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
	"github.com/dwarfgen/dwarfgen/target"
	"github.com/dwarfgen/dwarfgen/visamap"
)

func callFrames(t *testing.T, file []byte) *callframe.Table {
	table := callframe.Read(sectionData(t, file, ".debug_frame"), 8)
	require.NoError(t, table.Err)
	return table
}

func rowAt(t *testing.T, f *callframe.FDE, offset uint64) *callframe.Row {
	row, err := f.RowAt(f.Low + offset)
	require.NoError(t, err)
	return row
}

func TestEveryEntryHasACFA(t *testing.T) {
	for _, c := range []struct {
		target target.Target
		lanes  int
		link   target.Register
	}{
		{target.Intel, 8, target.GRF(127)}, {target.NVIDIA, 32, target.R(20)}, {target.X86_64, 1, target.R11},
		{target.AMDGPU, 64, target.SGPR(30)}, {processor(target.AMDGPU, "gfx942"), 64, target.SGPR(30)},
	} {
		for _, rule := range []dwarfgen.Rule{dwarfgen.Outermost(), dwarfgen.ReturnAddressIn(c.link), dwarfgen.Clobbered(c.link)} {
			entries := callFrames(t, writeELF(t, withCallee(c.target, c.lanes, rule))).FDEs
			require.NotEmpty(t, entries)
			for _, f := range entries {
				assert.True(t, rowAt(t, f, 0).CFA.Defined, "%v, %v", c.target, rule)
			}
		}
	}
}

func TestOutermostLeavesTheCFAAlone(t *testing.T) {
	f := newFixture(processor(target.AMDGPU, "gfx90a"))
	f.k.Unwind(0, dwarfgen.CFA(target.SGPR(33), 8), dwarfgen.Outermost())
	assert.EqualValues(t, 8, rowAt(t, callFrames(t, writeELF(t, f.m)).FDEs[0], 0).CFA.Offset)
}

func TestOnlyALaunchedKernelEndsABacktrace(t *testing.T) {
	m := dwarfgen.New(processor(target.AMDGPU, "gfx90a"))
	pos, code := m.File("k.toy", "").Pos(1, 1), make([]byte, 16)
	returns := dwarfgen.ReturnAddressIn(target.SGPR(30))
	m.Kernel("launched", pos, code)
	m.DeviceFunction("called", pos, code).Unwind(4, returns)
	m.Kernel("returns", pos, code).Unwind(4, returns)
	m.DeviceFunction("unknown", pos, code)
	var kinds []callframe.RuleKind
	for _, f := range callFrames(t, writeELF(t, m)).FDEs {
		kinds = append(kinds, rowAt(t, f, 0).Registers[f.CIE.ReturnColumn].Kind)
	}
	assert.Equal(t, []callframe.RuleKind{callframe.Undefined, callframe.NoRule, callframe.NoRule}, kinds)
}

func TestRulesByIndexFollowTheInstructionThatChangedTheFrame(t *testing.T) {
	f := newFixture(target.X86_64)
	// The finalizer has put instruction 3 before 2, and 4 has no code.
	f.k.SetIndexMap([]visamap.Entry{{Offset: 0, Index: 1}, {Offset: 4, Index: 3}, {Offset: 8, Index: 2}, {Offset: 12, Index: 5}, {Offset: 16, Index: 6}})
	f.k.UnwindIndex(3, dwarfgen.CFA(target.RSP, 16))
	f.k.UnwindIndex(5, dwarfgen.SavedAt(target.RBX, -16))
	f.k.UnwindIndex(6, dwarfgen.CFA(target.RSP, 8))
	f.k.UnwindIndex(99, dwarfgen.CFA(target.RSP, 24))
	var out bytes.Buffer
	require.NoError(t, f.m.WriteELF(&out))
	entry := callFrames(t, out.Bytes()).FDEs[0]
	for offset, want := range map[uint64]int64{11: 8, 12: 16, 15: 16, 16: 8} {
		assert.Equal(t, want, rowAt(t, entry, offset).CFA.Offset, "at %d", offset)
	}
	assert.Len(t, rowAt(t, entry, 12).Registers, len(rowAt(t, entry, 11).Registers)+1)
	require.Len(t, f.m.Warnings(), 1)
	assert.ErrorContains(t, f.m.Warnings()[0], "index 99 is past")

	f = newFixture(target.X86_64)
	f.k.UnwindIndex(1, dwarfgen.CFA(target.RSP, 16))
	assert.ErrorContains(t, f.m.WriteELF(&out), "no index map")
}

func TestRulesThatLeadNowhereAreWarnedOf(t *testing.T) {
	for want, m := range map[string]*dwarfgen.Module{
		"a backtrace ends here":       withCallee(target.NVIDIA, 32, dwarfgen.CFA(target.R(1), 8)),
		"which no rule has given yet": withCallee(target.Intel, 8, dwarfgen.ReturnAddressAt(8)),
	} {
		require.NoError(t, m.WriteELF(new(bytes.Buffer)))
		require.Len(t, m.Warnings(), 1, want)
		assert.ErrorContains(t, m.Warnings()[0], want)
	}
}

func attachTo(t *testing.T, m *dwarfgen.Module, path string) []byte {
	binary, err := os.ReadFile(path)
	require.NoError(t, err)
	var out bytes.Buffer
	require.NoError(t, m.Attach(&out, bytes.NewReader(binary)))
	return out.Bytes()
}

func TestAttachingKeepsTheBinarysFramesForFunctionsWithNoRules(t *testing.T) {
	m := dwarfgen.New(target.NVIDIA)
	pos := m.File("k.toy", "").Pos(1, 1)
	m.Kernel("saxpy", pos, nil)
	m.DeviceFunction("leaf", pos, nil).Unwind(0, dwarfgen.ReturnAddressIn(target.R(20)), dwarfgen.CFA(target.R(1), 400))
	offsets := map[uint64]int64{} // of the CFA, by the function's size
	attached := attachTo(t, m, "../examples/cuda/testdata/kinds-rdc.cubin")
	for _, f := range callFrames(t, attached).FDEs {
		require.NotContains(t, offsets, f.High-f.Low)
		offsets[f.High-f.Low] = rowAt(t, f, 0x80).CFA.Offset
	}
	assert.Equal(t, map[uint64]int64{384: 400, 1024: 32, 1152: 16}, offsets)
	assert.Empty(t, m.Warnings())
	assert.Equal(t, attached, attachTo(t, m, testtool.WriteTemp(t, "again.cubin", attached)))
}

func TestAttachingWarnsOfTheBinarysFramesThatLackACFA(t *testing.T) {
	const clangs = "../testdata/amdgpu/scale-gfx900-O0-dw4/scale.hsaco"
	m := dwarfgen.New(target.AMDGPU, dwarfgen.Keep())
	k := m.Kernel("scale", m.File("k.toy", "").Pos(1, 1), nil)
	attachTo(t, m, clangs)
	require.Len(t, m.Warnings(), 1)
	assert.ErrorContains(t, m.Warnings()[0], "no CFA in 2 of")

	k.Unwind(0, dwarfgen.Outermost())
	attachTo(t, m, clangs)
	require.Len(t, m.Warnings(), 1)
	assert.ErrorContains(t, m.Warnings()[0], "no CFA in 1 of")
}
