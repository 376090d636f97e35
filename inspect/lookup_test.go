package inspect_test

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
	"github.com/dwarfgen/dwarfgen/target"
)

// corpusFiles returns the files of testdata that match any of the patterns.
func corpusFiles(t testing.TB, patterns ...string) (paths []string) {
	t.Helper()
	for _, pattern := range patterns {
		found, err := filepath.Glob(filepath.Join("../testdata", pattern))
		require.NoError(t, err)
		require.NotEmpty(t, found, pattern)
		paths = append(paths, found...)
	}
	return paths
}

func openCorpus(t testing.TB, name string) *inspect.File {
	t.Helper()
	f, err := inspect.Open(filepath.Join("../testdata", name))
	require.NoError(t, err)
	return f
}

func framesIn(t testing.TB, f *inspect.File, kernel string, offset uint64) []inspect.Frame {
	t.Helper()
	at, err := f.In(kernel, offset)
	require.NoError(t, err)
	return f.Frames(at)
}

// symbolize returns llvm-symbolizer's inline chain for each address.
func symbolize(t *testing.T, file string, addresses []uint64) (chains [][]inspect.Frame) {
	t.Helper()
	var queries strings.Builder
	for _, address := range addresses {
		fmt.Fprintf(&queries, "%#x\n", address)
	}
	out, stderr, err := testtool.Try(t, queries.String(), "llvm-symbolizer", "--obj="+file, "--output-style=JSON", "--functions=short")
	require.NoError(t, err, stderr)
	for line := range strings.Lines(out) {
		var answer struct {
			Symbol []struct {
				FunctionName, FileName string
				Line, Column           int
			}
		}
		require.NoError(t, json.Unmarshal([]byte(line), &answer))
		chain := []inspect.Frame{}
		for _, s := range answer.Symbol {
			if s.FileName != "" {
				chain = append(chain, inspect.Frame{Function: s.FunctionName, File: path.Clean(s.FileName), Line: s.Line, Column: s.Column})
			}
		}
		chains = append(chains, chain)
	}
	require.Len(t, chains, len(addresses))
	return chains
}

// agreeWithSymbolizer compares every step-th address from the first kernel to the end of the last.
func agreeWithSymbolizer(t *testing.T, file string, step uint64) {
	t.Helper()
	f, err := inspect.Open(file)
	require.NoError(t, err)
	kernels := f.Kernels()
	require.NotEmpty(t, kernels)
	var addresses []uint64
	for address, last := kernels[0].Address, kernels[len(kernels)-1]; address < last.Address+last.Size+16; address += step {
		addresses = append(addresses, address)
	}
	for i, want := range symbolize(t, file, addresses) {
		at, err := f.At(addresses[i])
		require.NoError(t, err)
		got := f.Frames(at)
		if len(want) == 1 && want[0].Function == "" {
			want[0].Function = at.Kernel // in assembly only the symbol has a name
		}
		if len(want) == 0 && at.Kernel != "" {
			want = append(want, inspect.Frame{Function: at.Kernel})
		}
		require.Equal(t, want, got, "at %#x", addresses[i])
	}
}

func TestFramesAgreeWithLLVMSymbolizer(t *testing.T) {
	for _, file := range corpusFiles(t, "amdgpu/*/*.hsaco", "amdgpu/*/*.o") {
		t.Run(filepath.Base(filepath.Dir(file))+filepath.Ext(file), func(t *testing.T) {
			t.Parallel()
			agreeWithSymbolizer(t, file, 4)
		})
	}
}

// agreeWithIGCRows checks every instruction address against IGC's own rows.
func agreeWithIGCRows(t *testing.T, f *inspect.File, kernel, table string) {
	t.Helper()
	text, err := os.ReadFile(table)
	require.NoError(t, err)
	reader := csv.NewReader(strings.NewReader(string(text)))
	reader.Comma = '\t'
	rows, err := reader.ReadAll()
	require.NoError(t, err)
	number := func(s string) uint64 {
		n, err := strconv.ParseUint(s, 0, 64)
		require.NoError(t, err)
		return n
	}
	for i := 1; i+1 < len(rows); i++ {
		for offset := number(rows[i][0]); offset < number(rows[i+1][0]); offset += 8 {
			got := framesIn(t, f, kernel, offset)[0]
			require.Equal(t, rows[i][1:4], []string{got.File, strconv.Itoa(got.Line), strconv.Itoa(got.Column)}, "%s+%#x", kernel, offset)
		}
	}
}

func TestFramesAgreeWithIGCRows(t *testing.T) {
	withDWARF := 0
	for _, file := range corpusFiles(t, "intel/*/igc.elf", "intel/*/*/igc.elf") {
		dir := filepath.Dir(file)
		table := filepath.Join(dir, "igc-rows.tsv")
		alone, err := inspect.Open(file)
		require.NoError(t, err)
		assert.Equal(t, "intel", alone.Target().String(), "its ELF machine is x86-64")
		kernel := alone.Kernels()[0].Name
		agreeWithIGCRows(t, alone, kernel, table)

		if filepath.Base(dir) == kernel {
			dir = filepath.Dir(dir)
		}
		zebin, err := inspect.Open(filepath.Join(dir, "module.zebin"))
		if err != nil {
			require.ErrorIs(t, err, inspect.ErrNoDebugInfo)
			continue
		}
		withDWARF++
		agreeWithIGCRows(t, zebin, kernel, table)
	}
	assert.Equal(t, 13, withDWARF)
}

func TestLegacyIntelELF(t *testing.T) {
	f := openCorpus(t, "intel/samples/legacy-loops.elf")
	assert.Equal(t, target.Intel, f.Target())
	assert.Equal(t, []inspect.Kernel{{Name: "collatz", Size: 0x3d0}}, f.Kernels())
	agreeWithSymbolizer(t, "../testdata/intel/samples/legacy-loops.elf", 8)
}

func TestNVCCInlineChains(t *testing.T) {
	const source = "/src/kernels/saxpy.cu"
	caller := inspect.Frame{Function: "saxpy", File: source, Line: 18}

	full := openCorpus(t, "nvidia/saxpy/full.cubin")
	assert.Equal(t, []inspect.Frame{{Function: "saxpy", File: source, Line: 10}}, framesIn(t, full, "saxpy", 0))
	assert.Equal(t, []inspect.Frame{{Function: "clampf", File: source, Line: 5}, caller}, framesIn(t, full, "saxpy", 0xc60))

	// This one has no .debug_info: the line table itself marks the call.
	lines := openCorpus(t, "nvidia/saxpy/lineinfo.cubin")
	assert.Equal(t, []inspect.Frame{{Function: "_Z6clampff5range", File: source, Line: 7}, caller}, framesIn(t, lines, "saxpy", 0x190))
	assert.Equal(t, []inspect.Frame{caller}, framesIn(t, lines, "saxpy", 0x1b0))

	_, err := inspect.Open("../testdata/nvidia/saxpy/plain.cubin")
	assert.ErrorIs(t, err, inspect.ErrNoDebugInfo)
}

func TestKernelsThatShareAnAddress(t *testing.T) {
	for _, name := range []string{"intel/v17537_two_kernels/module.zebin", "intel/samples/grafted-rel.zebin"} {
		f := openCorpus(t, name)
		_, err := f.At(0x100)
		require.ErrorIs(t, err, inspect.ErrAmbiguous)
		assert.ErrorContains(t, err, "shift_left")
		assert.ErrorContains(t, err, "pair_sum")

		for _, k := range f.Kernels() {
			at, err := f.PrologueEnd(k.Name)
			require.NoError(t, err)
			assert.Equal(t, at.Offset, at.Address)
			assert.Equal(t, k.Name, framesIn(t, f, k.Name, 0x100)[0].Function)
			_, err = f.In(k.Name, k.Size)
			assert.ErrorIs(t, err, inspect.ErrNotFound)
		}
	}
}

func TestPrologueEnd(t *testing.T) {
	for _, c := range []struct{ file, name, want string }{
		{"intel/subroutines/module.zebin", "digest", "digest+0x20"},
		{"nvidia/saxpy/lineinfo.cubin", "saxpy", "saxpy+0x10"}, // no row is marked
	} {
		at, err := openCorpus(t, c.file).PrologueEnd(c.name)
		require.NoError(t, err)
		assert.Equal(t, c.want, at.String())
	}
	_, err := openCorpus(t, "nvidia/saxpy/full.cubin").PrologueEnd("nonesuch")
	assert.ErrorIs(t, err, inspect.ErrNotFound)
}

func TestBreakpoints(t *testing.T) {
	f := openCorpus(t, "nvidia/saxpy/lineinfo.cubin")
	for query, want := range map[string]string{
		"saxpy.cu:15":              "[saxpy+0x20]",
		"kernels/saxpy.cu:16":      "[saxpy+0xc0]",
		"/src/kernels/saxpy.cu:19": "[saxpy+0x1c0]", // moves on to line 20
		`kernels\saxpy.cu:7`:       "[saxpy+0x190]",
		"axpy.cu:15":               "",
		"other/saxpy.cu:15":        "",
		"saxpy.cu:21":              "",
	} {
		file, number, _ := strings.Cut(query, ":")
		line, _ := strconv.Atoi(number)
		places, err := f.Breakpoints(file, line)
		if want == "" {
			assert.ErrorIs(t, err, inspect.ErrNotFound, query)
		} else {
			assert.Equal(t, want, fmt.Sprint(places), query)
		}
	}
}
