package inspect_test

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/target"
	"github.com/dwarfgen/dwarfgen/visamap"
)

func emptyBench(g gpu) *bench {
	return &bench{gpu: g, Rand: rand.New(rand.NewPCG(3, 4)), snapshot: inspect.Snapshot{Registers: map[string][]byte{}}}
}

// explainAt explains a snapshot whose PC is at an address in the file.
func explainAt(t testing.TB, f *inspect.File, s inspect.Snapshot, address uint64) *inspect.Explanation {
	t.Helper()
	if s.Registers == nil {
		s.Registers = map[string][]byte{}
	}
	s.Registers["pc"] = littleEndian(s.LoadBias+address, 8)
	x, err := f.Explain(&s, inspect.ExplainOptions{})
	require.NoError(t, err)
	return x
}

// variableNamed finds the innermost variable with a name.
func variableNamed(t testing.TB, x *inspect.Explanation, name string) inspect.Variable {
	t.Helper()
	for _, frame := range append(x.Frames, inspect.EvaluatedFrame{Variables: x.Globals}) {
		for _, v := range slices.Backward(frame.Variables) {
			if v.Name == name {
				return v
			}
		}
	}
	require.Fail(t, "no variable "+name)
	return inspect.Variable{}
}

func intelFixture(t *testing.T, dir, name string) []byte {
	data, err := os.ReadFile(filepath.Join("..", "testdata", "intel", dir, name))
	require.NoError(t, err)
	return data
}

func visaPlace(t *testing.T, stream *visamap.Stream, name string) visamap.Place {
	i := slices.IndexFunc(stream.Objects[0].Variables, func(v visamap.Variable) bool { return v.Name == name })
	require.GreaterOrEqual(t, i, 0, name)
	return stream.Objects[0].Variables[i].Live[0].Place
}

func visaLocation(virtuals []string, perLane bool) dwarfgen.Location {
	switch {
	case !perLane:
		return dwarfgen.UniformVISA(virtuals[0])
	case len(virtuals) == 1:
		return dwarfgen.PerLaneVISA(virtuals[0])
	}
	return dwarfgen.Halves(dwarfgen.PerLaneVISA(virtuals[0]), dwarfgen.PerLaneVISA(virtuals[1]))
}

// Each case names the virtual variables that kernel.visaasm computes the source
// variable into: two for the halves of SIMD32. Only the finalizer's debug
// stream says where those are. Our own DWARF for them must read the same.
func TestValuesThroughIGCsExpressions(t *testing.T) {
	for _, c := range []struct {
		dir             string
		lanes, grfBytes int
		offset          uint64
		name, virtual   string
		size            int
		perLane         bool
	}{
		{"subroutines", 8, 32, 0x50, "salt", "V34", 4, false},
		{"subroutines", 8, 32, 0x50, "i", "V44", 4, true},
		{"subroutines", 8, 32, 0xc8, "h", "V53", 4, true},
		{"loops", 16, 32, 0x100, "seed", "V34", 8, false},
		{"loops", 16, 32, 0x100, "limit", "V35", 4, false},
		{"loops", 16, 32, 0x100, "id", "V46", 4, true}, // widened to size_t
		{"loops", 16, 32, 0x100, "count", "V52", 4, true},
		{"structs_vectors", 32, 64, 0x100, "bodies", "V34", 8, false},
		{"structs_vectors", 32, 64, 0x100, "dt", "V35", 4, false},
		{"two_kernels/pair_sum", 32, 32, 0x200, "size", "V34", 4, false},
		{"two_kernels/pair_sum", 32, 32, 0x200, "i", "V54 V55", 4, true},
		{"two_kernels/pair_sum", 32, 32, 0x300, "other", "V62 V63", 4, true},
		{"spill", 32, 32, 0x800, "rounds", "V34", 4, false},
		{"spill", 32, 32, 0x800, "i", "V54 V55", 4, true}, // both halves are spilled

		{"v17537_subroutines", 8, 32, 0x50, "salt", "V34", 4, false},
		{"v17537_subroutines", 8, 32, 0x50, "i", "V44", 4, true},
		{"v17537_subroutines", 8, 32, 0xc8, "h", "V53", 4, true},
		{"v17537_two_kernels/pair_sum", 32, 32, 0x200, "size", "V34", 4, false},
		{"v17537_two_kernels/pair_sum", 32, 32, 0x200, "i", "V54 V55", 4, true},
		{"v17537_two_kernels/pair_sum", 32, 32, 0x300, "other", "V62 V63", 4, true},
	} {
		t.Run(c.dir+"/"+c.name, func(t *testing.T) {
			b, p := emptyBench(gpu{vendor: target.Intel, lanes: c.lanes}), planted{element: c.size, count: 1}
			b.fill(&p, c.perLane)
			b.snapshot.Registers["scrbase"] = littleEndian(scratchBase, 8)
			stream, err := visamap.Decode(intelFixture(t, c.dir, "kernel.dbg"))
			require.NoError(t, err)
			virtuals := strings.Fields(c.virtual)
			for i, lanes := range slices.Collect(slices.Chunk(p.lanes, c.lanes/len(virtuals))) {
				if !c.perLane {
					lanes = lanes[:1]
				}
				if place, data := visaPlace(t, stream, virtuals[i]), slices.Concat(lanes...); place.Storage == visamap.Memory {
					b.storeMemory(target.Global, inspect.EveryLane, scratchBase+uint64(place.Offset), data)
				} else {
					b.store("r", c.grfBytes, int(place.Register)*c.grfBytes+int(place.SubRegister), data)
				}
			}
			processor, err := target.Intel.WithProcessor(map[int]string{32: "tgllp", 64: "pvc"}[c.grfBytes])
			require.NoError(t, err)
			m := dwarfgen.New(processor)
			k := m.Kernel("k", m.File("k.cl", "").Pos(1, 1), intelFixture(t, c.dir, "kernel.isa.bin"))
			k.SetLanes(c.lanes)
			k.SetDebugStream(stream)
			k.Var(c.name, m.Unsigned("bits", c.size)).Always(visaLocation(virtuals, c.perLane))

			for writer, f := range map[string]*inspect.File{"IGC": openCorpus(t, "intel/"+c.dir+"/igc.elf"), "dwarfgen": readBack(t, m)} {
				values := variableNamed(t, explainAt(t, f, b.snapshot, c.offset), c.name).Values
				require.Len(t, values, c.lanes)
				for lane, got := range values {
					require.NoError(t, got.Err, writer)
					want := slices.Concat(p.lanes[lane], make([]byte, len(got.Bytes)-c.size))
					assert.Equal(t, want, got.Bytes, "%s, lane %d", writer, lane)
				}
			}
		})
	}
}

func TestIGCsPrivateAndSharedMemory(t *testing.T) {
	const frame = 0x9000_0000_0000
	words := func(n int) (data []byte) {
		for i := range n {
			data = append(data, littleEndian(uint64(i), 4)...)
		}
		return data
	}
	s := inspect.Snapshot{
		Registers: map[string][]byte{"r127": slices.Concat(make([]byte, 16), littleEndian(frame, 8))},
		Memory:    []inspect.Region{{Address: frame + 16, Data: words(128)}, {Space: target.Shared, Data: words(8)}},
	}
	x := explainAt(t, openCorpus(t, "intel/v17537_noopt_calls/igc.elf"), s, 0x400)
	assert.Equal(t, "5", variableNamed(t, x, "v").Values[5].Text)

	x = explainAt(t, openCorpus(t, "intel/noopt/igc.elf"), s, 0x600)
	assert.Equal(t, "{0, 1, 2, 3, 4, 5, 6, 7}", variableNamed(t, x, "shared").Values[5].String())
}

func TestIGCsBrokenExpressionsGiveNoValue(t *testing.T) {
	b := emptyBench(gpu{})
	b.store("r", 64, 0, b.noise(128*64))
	x := explainAt(t, openCorpus(t, "intel/structs_vectors/igc.elf"), b.snapshot, 0x330)
	assert.ErrorContains(t, variableNamed(t, x, "vel").Values[0].Err, "several results")
	assert.ErrorContains(t, variableNamed(t, x, "b").Values[0].Err, "unknown operator")
}

// clang keeps n at 20 bytes from the frame pointer, which gfx900 scales and gfx1200 does not.
func TestClangsStackSlots(t *testing.T) {
	for file, framePointer := range map[string]uint64{
		"scale-gfx900-O0-dw4/scale.hsaco": 0x100 * 64, "scale-gfx1200-O0-dw4/scale.hsaco": 0x100,
	} {
		f := openCorpus(t, "amdgpu/"+file)
		start, err := f.PrologueEnd("__clang_ocl_kern_imp_scale")
		require.NoError(t, err)
		s := inspect.Snapshot{
			Registers: map[string][]byte{"s33": littleEndian(framePointer, 4), "exec": littleEndian(6, 4)},
			Memory:    []inspect.Region{{Space: target.Private, Lane: 2, Address: 0x114, Data: littleEndian(77, 4)}},
		}
		assert.ErrorContains(t, variableNamed(t, explainAt(t, f, s, start.Address-start.Offset), "n").Values[1].Err, "not set up its frame")
		n := variableNamed(t, explainAt(t, f, s, start.Address), "n").Values
		assert.ErrorIs(t, n[0].Err, inspect.ErrUnavailable, file)
		assert.Equal(t, "77", n[1].Text, file)
	}
}

// Read as DWARF says, these would show the memory that a register's value points to.
func TestClangsRegisterLocationsGiveNoValue(t *testing.T) {
	f, refused := openCorpus(t, "amdgpu/calls-gfx90a-O2-dw5/calls.hsaco"), 0
	for _, k := range f.Kernels() {
		for offset := uint64(0); offset < k.Size; offset += 4 {
			at, err := f.In(k.Name, offset)
			require.NoError(t, err)
			e, err := f.Evaluate(at, inspect.Wave{State: zeroWave{}}, 0)
			require.NoError(t, err)
			for _, frame := range e.Frames {
				for _, v := range frame.Variables {
					if err := v.Values[0].Err; err != nil && strings.Contains(err.Error(), "clang's location") {
						refused++
					}
				}
			}
		}
	}
	assert.NotZero(t, refused)
}

func TestNVCCsAddressClasses(t *testing.T) {
	s := inspect.Snapshot{
		Registers: map[string][]byte{"r1": slices.Repeat(littleEndian(0x1000, 4), 32)},
		Memory: []inspect.Region{
			{Space: target.Param, Address: 0x210, Data: slices.Concat(littleEndian(0x7f00_0000_0000, 8), make([]byte, 12), littleEndian(64, 4))},
			{Space: target.Shared, Address: 0x400, Data: littleEndian(0x3f800000, 4)},
			{Space: target.Private, Lane: 7, Address: 0x1008, Data: littleEndian(0x41700000_bf800000, 8)},
		},
	}
	s.Registers["r6"] = slices.Repeat(littleEndian(9, 4), 32) // where ptxas put %r1
	x := explainAt(t, openCorpus(t, "nvidia/saxpy/full.cubin"), s, 0x800)
	assert.Equal(t, "0x7f0000000000", variableNamed(t, x, "x").Values[0].Text)
	assert.Equal(t, "64", variableNamed(t, x, "n").Values[0].Text)
	assert.Equal(t, "1", variableNamed(t, x, "tile").Values[0].Parts[0].Text)
	assert.Equal(t, "{lo = -1, hi = 15}", variableNamed(t, x, "r").Values[7].String())
	assert.Equal(t, "9", variableNamed(t, x, "i").Values[0].Text)
}

// Whatever the vendors' compilers wrote, every variable evaluates or says why not.
func TestVendorsVariablesEvaluateEverywhere(t *testing.T) {
	b := emptyBench(gpu{})
	b.store("r", 64, 0, b.noise(128*64))
	b.store("v", 256, 0, b.noise(64*256))
	b.store("s", 4, 0, b.noise(106*4))
	b.snapshot.Registers["exec"] = littleEndian(0x21, 8)
	read := 0
	for _, path := range corpusFiles(t, "amdgpu/*/*.hsaco", "intel/*/igc.elf") {
		f, err := inspect.Open(path)
		require.NoError(t, err)
		for _, k := range f.Kernels() {
			for offset := uint64(0); offset < k.Size; offset += 0x40 {
				for _, frame := range explainAt(t, f, b.snapshot, k.Address+offset).Frames {
					for _, v := range frame.Variables {
						require.NotContains(t, v.Type, "?", "%s %s", path, v.Name)
						if v.Values[0].Err == nil {
							read++
						}
					}
				}
			}
		}
	}
	assert.Greater(t, read, 500)
}

// trapLines maps each trap id in an assembly source to its line.
func trapLines(t *testing.T, source string) map[uint8]int {
	text, err := os.ReadFile(filepath.Join("..", "testdata", "amdgpu", "src", filepath.Base(source)))
	require.NoError(t, err)
	lines := map[uint8]int{}
	for i, line := range strings.Split(string(text), "\n") {
		if operand, ok := strings.CutPrefix(line, "\ts_trap "); ok {
			id, err := strconv.ParseUint(operand, 10, 8)
			require.NoError(t, err)
			lines[uint8(id)] = i + 1
		}
	}
	return lines
}

func TestEachTrapIsExplainedWithItsOwnLine(t *testing.T) {
	const bias, handler = 0x7f3a_0000_0000, 0x7f00_0000_0040
	paths := corpusFiles(t, "amdgpu/stops-*/stops.hsaco", "amdgpu/stops-*/stops.o")
	require.Len(t, paths, 20)
	for _, path := range paths {
		f, err := inspect.Open(path)
		require.NoError(t, err)
		processor := f.Target().Processor()
		for offset, want := range map[uint64]target.Stop{
			0x08: {TrapID: 3, Causes: target.CauseDebugTrap}, 0x10: {TrapID: 1, Causes: target.CauseBreakpoint}, 0x18: {TrapID: 2, Causes: target.CauseAbort},
		} {
			want.PC = bias + f.Kernels()[0].Address + offset
			id, next := uint64(want.TrapID), want.PC+4
			atEntry := map[string]uint64{"pc": handler, "ttmp0": want.PC, "ttmp1": want.PC>>32 | id<<16}
			stopped := map[string]uint64{"pc": handler, "ttmp6": 1<<30 | id<<25, "ttmp7": next, "ttmp10": 0, "ttmp11": next >> 32 << 7}
			switch processor {
			case "gfx942":
				stopped["pc"], stopped["ttmp7"], stopped["ttmp11"] = next, 0, 1<<31
			case "gfx1200":
				atEntry["ttmp1"], stopped["ttmp7"], stopped["ttmp10"] = want.PC>>32|id<<28, 0, next
			}
			for _, registers := range []map[string]uint64{atEntry, stopped} {
				s := inspect.Snapshot{LoadBias: bias, Registers: map[string][]byte{"pc": littleEndian(registers["pc"], 8)}}
				for name, value := range registers {
					if name != "pc" {
						s.Registers[name] = littleEndian(value, 4)
					}
				}
				x, err := f.Explain(&s, inspect.ExplainOptions{})
				require.NoError(t, err, path)
				assert.Equal(t, want, x.Stop, path)
				assert.Equal(t, trapLines(t, x.Frames[0].File)[want.TrapID], x.Frames[0].Line, path)
			}
		}
	}
}
