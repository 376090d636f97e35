package inspect_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/target"
)

// calledWave is a kernel that has called a subroutine from line 2. The callee has
// saved the register of the kernel's variable "saved" on its stack, preserves that
// of "kept", and says nothing of that of "lost".
type calledWave struct {
	processor         string
	target            target.Target
	lanes             int
	saved, kept, lost target.Register
	rules             []dwarfgen.Rule
	state             string // the snapshot, but for its version and PC
}

const (
	calleeStart = 0x80
	calleeBias  = 0x7000_0000
)

var calledWaves = []calledWave{
	{
		"", target.X86_64, 1, target.RBP, target.RBX, target.RCX,
		[]dwarfgen.Rule{dwarfgen.CFA(target.RSP, 16), dwarfgen.SavedAt(target.RBP, -16)},
		`"rsp": 4096, "rbp": 1, "rbx": 22, "rcx": 3}, "memory": [{"address": 4096, "hex": "0b00000000000000 2000007000000000"}]`,
	},
	{
		"sm_90", target.NVIDIA, 32, target.R(16), target.R(17), target.R(4),
		[]dwarfgen.Rule{dwarfgen.CFA(target.R(1), 16), dwarfgen.SavedAt(target.R(16), -16), dwarfgen.Preserved(target.R(17)), dwarfgen.ReturnAddressIn(target.R(20))},
		`"r1": 4096, "r16": 1, "r17": 22, "r4": 3, "r20": "0x20"}, "memory": [{"space": "local", "address": 4096, "hex": "0b000000"}]`,
	},
	{
		"gfx90a", target.AMDGPU, 64, target.SGPR(34), target.SGPR(35), target.SGPR(4),
		[]dwarfgen.Rule{dwarfgen.CFA(target.SGPR(32), 0), dwarfgen.SavedAt(target.SGPR(34), 8), dwarfgen.Preserved(target.SGPR(35)), dwarfgen.ReturnAddressIn(target.SGPR(30))},
		`"s32": 4096, "s34": 1, "s35": 22, "s4": 3, "s30": "0x70000020", "s31": 0}, "memory": [{"space": "private_wave", "address": 4104, "hex": "0b000000"}]`,
	},
	{
		"gfx942", target.AMDGPU, 64, target.SGPR(34), target.SGPR(35), target.SGPR(4),
		[]dwarfgen.Rule{dwarfgen.CFA(target.SGPR(32), 0), dwarfgen.SavedAt(target.SGPR(34), 8), dwarfgen.SavedIn(target.SGPR(35), target.SGPR(6)), dwarfgen.ReturnAddressIn(target.SGPR(30))},
		`"s32": 64, "s34": 1, "s6": 22, "s4": 3, "s30": "0x70000020", "s31": 0}, "memory": [{"space": "private_wave", "address": 4104, "hex": "0b000000"}]`,
	},
	{
		"dg2", target.Intel, 8, target.GRF(60), target.GRF(61), target.GRF(4),
		[]dwarfgen.Rule{dwarfgen.CFA(target.GRF(127).Byte(12), 0), dwarfgen.SavedAt(target.GRF(60), 32), dwarfgen.Preserved(target.GRF(61)), dwarfgen.ReturnAddressIn(target.GRF(127))},
		`"scrbase": 4096, "r127": ["0x70000020", 255, 0, 64], "r60": 1, "r61": 22, "r4": 3}, "memory": [{"address": 4192, "hex": "0b000000"}]`,
	},
}

func (c calledWave) file(t *testing.T) *inspect.File {
	chosen := c.target
	if c.processor != "" {
		var err error
		chosen, err = chosen.WithProcessor(c.processor)
		require.NoError(t, err)
	}
	m := dwarfgen.New(chosen)
	src, number := m.File("k.toy", ""), m.Signed("int", 4)
	k := m.Kernel("k", src.Pos(1, 1), make([]byte, 0x100))
	k.SetLanes(c.lanes)
	k.At(0, src.Pos(1, 1))
	k.At(0x10, src.Pos(2, 1))
	k.At(0x20, src.Pos(3, 1))
	for i, r := range []target.Register{c.saved, c.kept, c.lost} {
		k.Var([]string{"saved", "kept", "lost"}[i], number).Live(0x10, 0x20, dwarfgen.Uniform(r))
	}
	callee := k.Subroutine("callee", src.Pos(9, 1))
	callee.At(calleeStart, src.Pos(9, 1))
	callee.Unwind(calleeStart, c.rules...)
	return readBack(t, m)
}

func (c calledWave) explain(t *testing.T, edit ...string) *inspect.Explanation {
	f := c.file(t)
	text := fmt.Sprintf(`{"version": 1, "load_bias": %d, "registers": {"pc": %d, %s}`, calleeBias, calleeBias+calleeStart+0x10, c.state)
	s, err := inspect.ReadSnapshot(strings.NewReader(strings.NewReplacer(edit...).Replace(text)), f.Target())
	require.NoError(t, err)
	x, err := f.Explain(s, inspect.ExplainOptions{})
	require.NoError(t, err)
	return x
}

func TestSnapshotsUnwindOnEveryTarget(t *testing.T) {
	for _, c := range calledWaves {
		t.Run(c.target.String()+c.processor, func(t *testing.T) {
			x := c.explain(t)
			require.Len(t, x.Frames, 2, "%v", x.Incomplete)
			caller := x.Frames[1]
			assert.Equal(t, "k:2 at k+0x20", fmt.Sprintf("%s:%d at %v", caller.Function, caller.Line, caller.Place))
			assert.Equal(t, uint64(calleeBias+0x20), caller.PC)
			assert.False(t, x.Frames[0].Inlined)
			last := c.lanes - 1
			assert.Equal(t, "11", caller.Variables[0].Values[last].String(), "%v", caller.Variables[0].Values[last].Err)
			assert.Equal(t, "22", caller.Variables[1].Values[last].String())
			assert.ErrorContains(t, caller.Variables[2].Values[last].Err, "a callee may have overwritten")
			if c.target != target.X86_64 { // whose kernels have callers
				assert.NoError(t, x.Incomplete)
			}
		})
	}
}

func TestStacksThatCannotBeFollowed(t *testing.T) {
	nvidia := calledWaves[1]
	for want, edit := range map[string][]string{
		"register r20 is not known": {`, "r20": "0x20"`, ""},
		"0x70005020 is in no code":  {"0x20", "0x5020"},
	} {
		x := nvidia.explain(t, edit...)
		assert.ErrorContains(t, x.Incomplete, want)
		assert.Len(t, x.Lanes, 32)
	}
	nvidia.rules = append(slices.Clone(nvidia.rules), dwarfgen.CFA(target.R(1), 0), dwarfgen.Preserved(target.R(20)), dwarfgen.Preserved(target.R(21)))
	assert.ErrorContains(t, nvidia.explain(t, "0x20", "0xa0").Incomplete, "leads back to the same frame")
	nvidia.rules = append(nvidia.rules, dwarfgen.CFA(target.R(1), 16))
	assert.ErrorIs(t, nvidia.explain(t, "0x20", "0xa0", `"r1":`, `"exec": 1, "r1":`).Incomplete, inspect.ErrLimit)
}

func TestLanesOfASnapshotThatReturnElsewhere(t *testing.T) {
	x := calledWaves[1].explain(t, `"r20": "0x20"`, `"exec": 7, "r20": ["0x20", "0x30"]`)
	assert.Equal(t, []int{0, 1, 2}, x.Lanes)
	kept := x.Frames[1].Variables[1].Values
	assert.Equal(t, "22", kept[0].Text)
	assert.ErrorContains(t, kept[1].Err, "lane 1 is not known to be in this call")
	require.Len(t, x.Others, 1)
	assert.Equal(t, []int{1}, x.Others[0].Lanes)
	assert.Equal(t, 3, x.Others[0].Frames[1].Line)
}

// clang restores the frame pointer just before it returns, and marks no epilogue.
func TestFrameSlotsInAnEpilogueAreUnavailable(t *testing.T) {
	f := openCorpus(t, "amdgpu/scale-gfx900-O0-dw4/scale.hsaco")
	at := slices.IndexFunc(f.Kernels(), func(k inspect.Kernel) bool { return k.Name == "__clang_ocl_kern_imp_scale" })
	function := f.Kernels()[at]
	firstValue := func(fromEnd uint64) inspect.Value {
		x, err := f.Explain(&inspect.Snapshot{
			Registers: map[string][]byte{"pc": littleEndian(function.Address+function.Size-fromEnd, 8), "s33": make([]byte, 4)},
			Memory:    []inspect.Region{{Space: target.Private, Lane: inspect.EveryLane, Data: make([]byte, 1024)}},
		}, inspect.ExplainOptions{})
		require.NoError(t, err)
		return x.Frames[0].Variables[0].Values[0]
	}
	assert.NoError(t, firstValue(12).Err)
	assert.ErrorContains(t, firstValue(8).Err, "giving up its frame")
	assert.ErrorContains(t, firstValue(4).Err, "giving up its frame")
}
