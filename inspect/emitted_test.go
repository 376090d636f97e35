package inspect_test

import (
	"bytes"
	"debug/elf"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/elfpack"
	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
	"github.com/dwarfgen/dwarfgen/target"
)

const sampleSource = "int clamp(int v) {\n  return v < 0 ? 0 : v;\n}\nkernel(int n) {\n  int i = n;\n  out = clamp(i);\n}\n"

var sampleLocations = map[target.Target]struct {
	lanes    int
	location dwarfgen.Location
	words    string
}{
	target.Intel:  {8, dwarfgen.PerLane(target.GRF(12)), "r12, per lane"},
	target.AMDGPU: {64, dwarfgen.PerLane(target.VGPR(5)), "v5, per lane"},
	target.NVIDIA: {32, dwarfgen.PerLane(target.R(5)), "R5, per lane"},
	target.X86_64: {0, dwarfgen.Uniform(target.RDI), "rdi"},
}

// sampleModule has kernels of 0x100 bytes, each with a call of clamp in two parts.
func sampleModule(t target.Target, names []string, options ...dwarfgen.Option) *dwarfgen.Module {
	m := dwarfgen.New(t, append(options, dwarfgen.Directory("/src"))...)
	src, integer := m.File("k.cl", sampleSource), m.Signed("int", 4)
	clamp := m.Function("clamp", src.Pos(1, 5))
	for _, name := range names {
		k := m.Kernel(name, src.Pos(4, 1), make([]byte, 0x100))
		if lanes := sampleLocations[t].lanes; lanes != 0 {
			k.SetLanes(lanes)
		}
		call := k.Inline(clamp, src.Pos(6, 9))
		k.At(0x10, src.Pos(5, 3))
		call.At(0x40, src.Pos(2, 10))
		k.At(0x60, src.Pos(6, 3))
		call.At(0x80, src.Pos(2, 22))
		k.At(0xa0, src.Pos(0, 0))
		k.At(0xc0, src.Pos(7, 1))
		k.Param(1, "n", integer).Always(dwarfgen.Constant(7))
		k.Var("i", integer).Live(0x20, 0x60, sampleLocations[t].location)
		call.Param(1, "v", integer).Live(0x50, 0x100, sampleLocations[t].location)
	}
	return m
}

func emitted(t testing.TB, m *dwarfgen.Module, options ...elfpack.Options) []byte {
	t.Helper()
	var out bytes.Buffer
	require.NoError(t, m.WriteELF(&out, options...))
	return out.Bytes()
}

func loaded(t testing.TB, raw []byte) *inspect.File {
	t.Helper()
	f, err := inspect.Read(bytes.NewReader(raw))
	require.NoError(t, err)
	return f
}

// assertSound allows only the warnings that come with choosing DWARF 5.
func assertSound(t *testing.T, report *inspect.Report) {
	t.Helper()
	for _, f := range report.Findings {
		assert.Contains(t, []string{"intel-line-version", "nvidia-dwarf-version"}, f.Check, f)
	}
}

func TestWhatWeEmitReadsBack(t *testing.T) {
	for _, vendor := range target.All() {
		for _, version := range []int{4, 5} {
			for _, kind := range []elf.Type{elf.ET_EXEC, elf.ET_REL} {
				for _, addressSize := range []int{4, 8} {
					t.Run(fmt.Sprint(vendor, "/", version, "/", kind, "/", addressSize), func(t *testing.T) {
						m := sampleModule(vendor, []string{"first", "second"}, dwarfgen.Version(version), dwarfgen.AddressSize(addressSize))
						readBackSample(t, vendor, emitted(t, m, elfpack.Options{Type: kind}))
					})
				}
			}
		}
	}
}

func readBackSample(t *testing.T, vendor target.Target, raw []byte) {
	t.Helper()
	report := verified(t, raw)
	assertSound(t, report)
	variables := []inspect.VariableCoverage{
		{Name: "n", ScopeBytes: 0x100, BytesWithLocation: 0x100},
		{Name: "i", ScopeBytes: 0x100, BytesWithLocation: 0x40},
		{Name: "v", Function: "clamp", ScopeBytes: 0x40, BytesWithLocation: 0x30},
	}
	variables = append(variables, variables...)
	variables[0].Function, variables[1].Function, variables[3].Function, variables[4].Function = "first", "first", "second", "second"
	for i := range report.Coverage.Variables {
		report.Coverage.Variables[i].Line = 0
	}
	assert.Equal(t, &inspect.Coverage{CodeBytes: 0x200, BytesWithLine: 0x1c0, Variables: variables}, report.Coverage)

	f := loaded(t, raw)
	assert.Equal(t, vendor.String(), f.Target().String())
	assert.Equal(t, []inspect.Frame{{Function: "clamp", File: "/src/k.cl", Line: 2, Column: 22}, {Function: "second", File: "/src/k.cl", Line: 6, Column: 9}},
		framesIn(t, f, "second", 0x9f))
	stops, err := f.Breakpoints("k.cl", 2)
	require.NoError(t, err)
	assert.Equal(t, "[first+0x40 second+0x40]", fmt.Sprint(stops))
	start, err := f.PrologueEnd("second")
	require.NoError(t, err)
	assert.Equal(t, "second+0x10", start.String())
	assert.Equal(t, []string{"the constant 7", sampleLocations[vendor].words}, drawn(t, f, inspect.ViewOptions{}).words()[:2])
}

func TestWhatWeEmitAgreesWithLLVMSymbolizer(t *testing.T) {
	for _, version := range []int{4, 5} {
		raw := emitted(t, sampleModule(target.AMDGPU, []string{"first", "second"}, dwarfgen.Version(version)))
		agreeWithSymbolizer(t, testtool.WriteTemp(t, "k.elf", raw), 8)
	}
}

func TestVerifyCatchesFaultsInOurSections(t *testing.T) {
	raw := emitted(t, sampleModule(target.AMDGPU, []string{"k"}, dwarfgen.Version(5)))
	for check, plant := range map[string]func(*patient){
		"aranges-unreadable": func(p *patient) { p.section(".debug_aranges")[4] = 7 },
		"aranges-mismatch":   func(p *patient) { put(p.section(".debug_aranges")[24:32], 0x10) },
		"list-unreadable":    func(p *patient) { p.section(".debug_loclists")[3] = 1 },
		"file-checksum":      func(p *patient) { p.replace(p.raw, []byte("int clamp"), []byte("INT")) },
		"row-past-source":    func(p *patient) { p.replace(p.raw, []byte(sampleSource), bytes.Repeat([]byte{' '}, len(sampleSource))) },
	} {
		p := newPatient(t, raw)
		plant(p)
		assert.Contains(t, checksOf(verified(t, p.raw)), check)
	}
}

// What a linker makes of several objects is the commonest file of all.
func TestLinkedHostProgram(t *testing.T) {
	source := testtool.WriteTemp(t, "main.c", []byte(`
static inline int square(int v) { return v * v; }
__attribute__((noinline)) int sum(int n) { int s = 0; for (int i = 0; i < n; i++) s += square(i ^ s); return s; }
int start(int n) { return sum(n) + square(n); }
`))
	for _, flags := range [][]string{{"-gdwarf-4"}, {"-gdwarf-5", "-ffunction-sections"}, {"-gdwarf-5", "-gdwarf64"}} {
		dir := t.TempDir()
		object, program := filepath.Join(dir, "main.o"), filepath.Join(dir, "main")
		testtool.Run(t, "clang", append(flags, "--target=x86_64-linux-gnu", "-O2", "-c", source, "-o", object)...)
		testtool.Run(t, "ld.lld", "-e", "start", "--compress-debug-sections=zlib", object, "-o", program)
		agreeWithSymbolizer(t, program, 1)
		for _, path := range []string{object, program} {
			raw, err := os.ReadFile(path)
			require.NoError(t, err)
			assert.Empty(t, verified(t, raw).Findings, flags)
		}
	}
}

func TestVerifyFindsNoErrorInRandomModules(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		vendor := target.All()[seed%4]
		m := dwarfgen.New(vendor, dwarfgen.Version(4+random.IntN(2)))
		for n := range 1 + random.IntN(3) {
			addRandomKernel(m, fmt.Sprint("k", n), random)
		}
		kind := []elf.Type{elf.ET_EXEC, elf.ET_REL}[random.IntN(2)]
		report := verified(t, emitted(t, m, elfpack.Options{Type: kind}))
		require.Zero(t, report.Errors, "seed %d: %v", seed, report.Findings)
	}
}

func addRandomKernel(m *dwarfgen.Module, name string, random *rand.Rand) {
	pos := func() dwarfgen.Pos {
		return m.File(fmt.Sprint("f", random.IntN(3), ".cl"), "").Pos(random.IntN(9), random.IntN(3))
	}
	size, sample := 1+random.IntN(30), sampleLocations[m.Target()]
	k := m.Kernel(name, pos(), make([]byte, 16*size))
	if sample.lanes != 0 {
		k.SetLanes(sample.lanes)
	}
	scopes := []dwarfgen.Scope{k.Scope}
	anyScope := func() dwarfgen.Scope { return scopes[random.IntN(len(scopes))] }
	for n := range random.IntN(4) {
		scopes = append(scopes, anyScope().Block(pos()), anyScope().Inline(m.Function(fmt.Sprint("f", n), pos()), pos()))
	}
	for n := range size {
		offset := dwarfgen.Offset(16 * n)
		if random.IntN(3) > 0 {
			anyScope().At(offset, pos())
		}
		if random.IntN(4) == 0 {
			end := offset + dwarfgen.Offset(16*random.IntN(size-n+1))
			anyScope().Var(fmt.Sprint("v", n), m.Signed("int", 4)).Live(offset, end, sample.location)
		}
	}
}

func TestVendorFilesReadAlikeOnceRepacked(t *testing.T) {
	for _, options := range []elfpack.Options{{Machine: elf.EM_X86_64}, {Type: elf.ET_EXEC, Base: 0x7f0000000000}} {
		raw := packed(t, corpusBytes(t, zebin), options)
		assert.Zero(t, verified(t, raw).Errors)
		agreeWithIGCRows(t, loaded(t, raw), "pair_sum", "../testdata/intel/v17537_two_kernels/pair_sum/igc-rows.tsv")
	}
	// nvcc leaves the start of one range without a relocation.
	moved := packed(t, corpusBytes(t, cubin), elfpack.Options{Type: elf.ET_EXEC, Base: 0x10000})
	assert.Equal(t, []string{"location-from-zero"}, checksOf(verified(t, moved)))
}
