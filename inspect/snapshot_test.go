package inspect_test

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/target"
)

func frozenSnapshot(t testing.TB) []byte {
	text, err := os.ReadFile("../testdata/format-v1/snapshot.json")
	require.NoError(t, err)
	return text
}

// Version 1 must stay readable, so that file is never edited.
func TestSnapshotVersion1(t *testing.T) {
	s, err := inspect.ReadSnapshot(bytes.NewReader(frozenSnapshot(t)), target.AMDGPU)
	require.NoError(t, err)
	assert.Equal(t, &inspect.Snapshot{
		Target: target.AMDGPU, LoadBias: 0x7f3a00000000, Kernel: "k", Lanes: 64,
		Registers: map[string][]byte{
			"pc": {0x10, 0x1a, 0, 0, 0x3a, 0x7f, 0, 0}, "exec": {0xff, 0, 0, 0, 0, 0, 0, 0},
			"trapsts": {0, 1, 0, 0}, "ttmp6": {0, 0, 0, 0x40}, "s4": {7, 0, 0, 0}, "s5": {0xfe, 0xff, 0xff, 0xff},
			"v2": {0, 0, 0, 0, 1, 0, 0, 0, 0xff, 0xff, 0xff, 0xff, 0, 0, 0x80, 0x3f}, "v3": bytes.Repeat([]byte{9, 0, 0, 0}, 64),
		},
		Memory: []inspect.Region{
			{Space: target.Shared, Lane: inspect.EveryLane, Address: 0x100, Data: []byte{0, 0, 0x80, 0x3f}},
			{Space: target.Private, Lane: 2, Address: 16, Data: []byte{1, 2, 3, 4}},
			{Lane: inspect.EveryLane, Address: 0x7f0000001000, Data: []byte{0xff}},
		},
	}, s)
}

func TestSnapshotRegisterSpellings(t *testing.T) {
	for vendor, c := range map[target.Target]struct {
		registers, name string
		size            int
	}{
		target.Intel:  {`"R12": [1, 2, 3]`, "r12", 12},
		target.NVIDIA: {`"R5": 1.0, "UR4": null`, "r5", 128},
		target.AMDGPU: {`"V600": 1`, "v600", 128},
		target.X86_64: {`"edi": "0x1"`, "rdi", 8},
	} {
		s, err := inspect.ReadSnapshot(strings.NewReader("\ufeff"+`{"version": 1, "registers": {`+c.registers+`}}`), vendor)
		require.NoError(t, err)
		require.Len(t, s.Registers, 1)
		require.Len(t, s.Registers[c.name], c.size)
		assert.Equal(t, []byte{1, 0, 0, 0}, s.Registers[c.name][:4])
	}
}

var badSnapshots = map[string]string{
	`{"registers": {}}`:                                 `"version"`,
	`{"version": 2, "registers": {}}`:                   "line 1, column 13: version: version 2 is not known",
	`{"version": 1, "registers": {}, "loadbias": 0}`:    `"load_bias"`,
	`{"version": 1, "registers": {}, "lanes": 128}`:     "at most 64 lanes",
	`{"version": 1, "registers": {"trapst": 0}}`:        `line 1, column 40: registers.trapst: unknown register "trapst"`,
	`{"version": 1, "registers": {"s4": 1, "S4": 2}}`:   "s4 is given twice",
	`{"version": 1, "registers": {"s4": 4294967296}}`:   "out of range",
	`{"version": 1, "registers": {"s4": [1, 2]}}`:       "at most 1 32-bit words",
	`{"version": 1, "registers": {"v2": [0, 1.5]}}`:     "line 1, column 40: registers.v2[1]: 1.5 is not a whole number",
	`{"version": 1, "registers": {"v2": [0, null, 2]}}`: "registers.v2[1]",
	`{"version": 1, "registers": {"v[2:3]": [0]}}`:      "one at a time",

	`{"version": 1, "registers": {}, "memory": [{"space": "param", "address": 0, "hex": ""}]}`:            `unknown address space "param"`,
	`{"version": 1, "registers": {}, "memory": [{"address": 0, "hex": "0x1"}]}`:                           "two hexadecimal digits",
	`{"version": 1, "registers": {}, "memory": [{"address": "0xffffffffffffffff", "hex": "0000"}]}`:       "past the highest address",
	`{"version": 1, "registers": {}, "memory": [{"space": "local", "lane": 1, "address": 0, "hex": ""}]}`: "all lanes address the same shared memory",
}

func TestSnapshotRefusals(t *testing.T) {
	for text, want := range badSnapshots {
		_, err := inspect.ReadSnapshot(strings.NewReader(text), target.AMDGPU)
		assert.ErrorIs(t, err, inspect.ErrSnapshot, text)
		assert.ErrorContains(t, err, want, text)
	}
}

// memoryKernel has a variable in each kind of memory, and a pointer.
func memoryKernel(t testing.TB) *inspect.File {
	m, k := oneKernel(t)
	bytes4 := m.Array(m.Unsigned("uchar", 1), 4)
	k.Var("shared", bytes4).Always(dwarfgen.Memory(target.Shared, 0x100))
	k.Var("private", bytes4).Always(dwarfgen.Memory(target.Private, 0x10))
	k.Var("scratch", bytes4).Always(dwarfgen.Memory(target.PrivateWave, 0x408))
	k.Var("p", m.Pointer(bytes4, target.Private)).Always(dwarfgen.PerLane(target.VGPR(2)))
	return readBack(t, m)
}

func explainText(t *testing.T, f *inspect.File, text string, options inspect.ExplainOptions) (*inspect.Explanation, error) {
	s, err := inspect.ReadSnapshot(strings.NewReader(text), f.Target())
	require.NoError(t, err)
	s.Registers["pc"] = littleEndian(f.Kernels()[0].Address, 8)
	return f.Explain(s, options)
}

func textsOf(v inspect.Variable) (texts []string) {
	for _, value := range v.Values {
		texts = append(texts, value.String())
	}
	return texts
}

func TestRegionsJoinAndOverlap(t *testing.T) {
	x, err := explainText(t, memoryKernel(t), `{"version": 1, "registers": {"exec": 6}, "memory": [
		{"space": "lds", "address": "0x103", "hex": "04"}, {"space": "lds", "address": "0x100", "hex": "01 02 03"},
		{"space": "lds", "address": "0x101", "hex": "09"},
		{"space": "private", "lane": 2, "address": "0x12", "hex": "07"}, {"space": "private", "address": "0x10", "hex": "01010101"}]}`,
		inspect.ExplainOptions{})
	require.NoError(t, err)
	assert.Equal(t, "{1, 9, 3, 4}", variableNamed(t, x, "shared").Values[0].String())
	assert.Equal(t, []string{"{1, 1, 1, 1}", "{1, 1, 7, 1}"}, textsOf(variableNamed(t, x, "private")))
	assert.Equal(t, "{1, 1, 7, 1}", variableNamed(t, x, "scratch").Values[0].String(), "word 4 of lane 2")
}

func TestTaggedAddresses(t *testing.T) {
	f, masked := memoryKernel(t), inspect.ExplainOptions{AddressMask: 0x01ffffffffffffff}
	x, err := explainText(t, f, `{"version": 1, "registers": {"exec": 1, "v2": [16]}, "memory": [
		{"address": "0x0600000000000100", "hex": "01020304"}, {"address": "0x0a00000000000010", "lane": 0, "hex": "05060708"}]}`, masked)
	require.NoError(t, err)
	assert.Equal(t, "{1, 2, 3, 4}", variableNamed(t, x, "shared").Values[0].String())
	assert.Equal(t, "{5, 6, 7, 8}", variableNamed(t, x, "private").Values[0].String())
	assert.Equal(t, "0xa00000000000010", variableNamed(t, x, "p").Values[0].Text)

	_, err = explainText(t, f, `{"version": 1, "registers": {}, "memory": [{"space": "global", "address": "0x0600000000000100", "hex": "01"}]}`, masked)
	assert.ErrorContains(t, err, "tagged with space 3")
}

func TestLanesShown(t *testing.T) {
	f := memoryKernel(t)
	const registers = `{"version": 1, "registers": {"v2": [1, 2, 3], `
	x, err := explainText(t, f, registers+`"exec": "0x8000000000000004"}}`, inspect.ExplainOptions{})
	require.NoError(t, err)
	assert.Equal(t, []int{2, 63}, x.Lanes)
	assert.Equal(t, []string{"private_lane#0x3", "<unavailable>"}, textsOf(variableNamed(t, x, "p")))

	x, err = explainText(t, f, registers+`"exec": 0}}`, inspect.ExplainOptions{})
	require.NoError(t, err)
	assert.ErrorContains(t, variableNamed(t, x, "p").Values[0].Err, "depends on the lane")

	x, err = explainText(t, f, registers+`"exec": 1}}`, inspect.ExplainOptions{Lanes: []int{1}})
	require.NoError(t, err)
	assert.Equal(t, []string{"private_lane#0x2"}, textsOf(variableNamed(t, x, "p")))
	assert.Contains(t, x.Notes[0], "Lane 1 is not active")

	_, err = explainText(t, f, registers+`"exec": 1}}`, inspect.ExplainOptions{Lanes: []int{64}})
	assert.ErrorIs(t, err, inspect.ErrNotFound)
	_, err = explainText(t, f, registers+`"exec": 1}, "lanes": 32}`, inspect.ExplainOptions{})
	assert.ErrorContains(t, err, "has 32 lanes, but the code at k+0x0 runs 64")
}

func TestWaveSizeFromTheDescriptor(t *testing.T) {
	for file, want := range map[string]int{"scale-gfx1100-O2-dw5/scale.hsaco": 32, "scale-gfx1100w64-O2-dw5/scale.o": 64} {
		f := openCorpus(t, "amdgpu/"+file)
		at, err := f.In("scale", 0)
		require.NoError(t, err)
		assert.Len(t, explainAt(t, f, inspect.Snapshot{}, at.Address).Lanes, want, file)
	}
}

func TestSnapshotNamesAKernelThatSharesItsAddress(t *testing.T) {
	f := openCorpus(t, "intel/v17537_two_kernels/module.zebin")
	s := inspect.Snapshot{LoadBias: 0x10000, Registers: map[string][]byte{"ip": littleEndian(0x10200, 4), "ce": littleEndian(3, 4)}}
	_, err := f.Explain(&s, inspect.ExplainOptions{})
	require.ErrorIs(t, err, inspect.ErrAmbiguous)
	for _, s.Kernel = range []string{"pair_sum", "shift_left"} {
		x, err := f.Explain(&s, inspect.ExplainOptions{})
		require.NoError(t, err)
		assert.Equal(t, s.Kernel+"+0x200", x.Place.String())
		assert.Equal(t, s.Kernel, x.Frames[len(x.Frames)-1].Function)
		assert.Equal(t, []int{0, 1}, x.Active)
	}
}

func FuzzSnapshot(f *testing.F) {
	f.Add(frozenSnapshot(f), uint64(0))
	f.Add([]byte(`{"version": 1, "registers": {"pc": 0, "v2": 1}, "memory": [{"address": "0x0a00000000000010", "lane": 0, "hex": "0506"}]}`), uint64(1<<57-1))
	for text := range badSnapshots {
		f.Add([]byte(text), uint64(0))
	}
	files := []*inspect.File{memoryKernel(f), openCorpus(f, "intel/spill/igc.elf"), openCorpus(f, "nvidia/saxpy/full.cubin")}
	f.Fuzz(func(t *testing.T, text []byte, mask uint64) {
		for _, file := range files {
			s, err := inspect.ReadSnapshot(bytes.NewReader(text), file.Target())
			if err != nil {
				continue
			}
			if x, err := file.Explain(s, inspect.ExplainOptions{AddressMask: target.AddressMask(mask)}); err == nil {
				checkValues(t, &x.Evaluation)
			}
		}
	})
}

func checkValues(t *testing.T, e *inspect.Evaluation) {
	for _, frame := range append(e.Frames, inspect.EvaluatedFrame{Variables: e.Globals}) {
		for _, v := range frame.Variables {
			require.Len(t, v.Values, max(len(e.Lanes), 1))
			require.Equal(t, v.Values[0].Kind == inspect.KindMissing, v.Values[0].Err != nil)
			require.NotEmpty(t, v.Values[0].String())
		}
	}
}

// zeroWave has every register and all memory.
type zeroWave struct{}

func (zeroWave) ReadRegister(string, int, []byte) bool             { return true }
func (zeroWave) ReadMemory(target.Space, int, uint64, []byte) bool { return true }

// FuzzEvaluate damages the types and locations.
func FuzzEvaluate(f *testing.F) {
	m, k := oneKernel(f)
	for _, c := range typedCases(m) {
		k.Var(c.name, c.typ).Always(dwarfgen.Indirect(target.Private, dwarfgen.PerLane(target.VGPR(2)), 4))
	}
	var out bytes.Buffer
	require.NoError(f, m.WriteELF(&out))
	f.Add(out.Bytes())
	f.Fuzz(func(t *testing.T, binary []byte) {
		file, err := inspect.Read(bytes.NewReader(binary))
		if err != nil {
			return
		}
		at, _ := file.In("k", 0)
		if e, err := file.Evaluate(at, inspect.Wave{State: zeroWave{}}, 0); err == nil {
			checkValues(t, e)
		}
	})
}
