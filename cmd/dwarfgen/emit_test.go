package main

import (
	"bytes"
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/internal/testtool"
)

const saxpyDescription = "../../examples/saxpy/saxpy.json"

// manualDescription saves the example of docs/description.md, with old replaced
// by changed, beside code for it.
func manualDescription(t *testing.T, old, changed string) string {
	page, err := os.ReadFile("../../docs/description.md")
	require.NoError(t, err)
	example := string(regexp.MustCompile("(?s)```json\\s+(.*?)```").FindSubmatch(page)[1])
	require.Contains(t, example, old)
	path := testtool.WriteTemp(t, "k.json", []byte(strings.Replace(example, old, changed, 1)))
	require.NoError(t, os.WriteFile(filepath.Join(filepath.Dir(path), "saxpy.bin"), make([]byte, 0x280), 0o644))
	return path
}

func TestEmitTheManualsExample(t *testing.T) {
	out := emitFile(t, "", manualDescription(t, "", ""))
	assert.Contains(t, testtool.Run(t, "llvm-dwarfdump", "--verify", out), "No errors")
	assert.Equal(t, "saxpy /src/kernels/k.toy:2:5 clamp /src/kernels/lib.toy:3:0 saxpy /src/kernels/k.toy:7:13",
		emittedFrames(t, out, "0x20", "0x190"))
}

func TestEmitFailsWithThePlaceAndLeavesTheOldOutput(t *testing.T) {
	for _, c := range []struct{ old, changed, want string }{
		{`"scope": "c1"`, `"scope": "c2"`, `k.json: line 23, column 47: kernels["saxpy"].lines[2].scope: unknown scope "c2": did you mean "c1"?`},
		{`"0x180"`, `"0x300"`, `k.json: line 23, column 7: kernels["saxpy"].lines[2]: kernel "saxpy": offset 0x300: `},
		{`"R5"`, `"v5"`, `line 26, column 105: kernels["saxpy"].variables["i"].locations[0].register: `},
		{`"to": "0x170"`, `"to": "0x10"`, `line 26, column 61: kernels["saxpy"].variables["i"].locations[0]: kernel "saxpy": variable "i": the range [0x70, 0x10) is reversed`},
		{`"R5"}`, `"R5"}, {"from": 0, "to": 128, "register": "R6"}`, `line 26, column 7: kernels["saxpy"].variables["i"]: kernel "saxpy": variable "i": `},
		{`"saxpy.bin"`, `"lost.bin"`, `line 15, column 58: kernels["saxpy"].code: `},
		{`"saxpy.bin"`, `"."`, `is not a regular file`},
		{`"lanes"`, `"lane"`, `line 15, column 71: kernels["saxpy"]: unknown key "lane": did you mean`},
	} {
		out := testtool.WriteTemp(t, "out.elf", []byte("old"))
		got := invoke("", "emit", manualDescription(t, c.old, c.changed), "-o", out)
		assert.Equal(t, exitFailed, got.status, c.changed)
		assert.Contains(t, got.stderr, c.want)

		kept, err := os.ReadFile(out)
		require.NoError(t, err)
		assert.Equal(t, "old", string(kept))
		beside, err := os.ReadDir(filepath.Dir(out))
		require.NoError(t, err)
		assert.Len(t, beside, 1)
	}
}

func TestEmitWrongCalls(t *testing.T) {
	for _, args := range [][]string{
		{}, {saxpyDescription}, {saxpyDescription, "-o", ""},
		{saxpyDescription, "-o", "-", "--dwarf", "3"},
		{saxpyDescription, "-o", "-", "--attach", ""},
		{saxpyDescription, "-o", "-", "--type", "rel", "--base", "16"},
		{"-", "-o", "-", "--attach", "-"},
	} {
		got := invoke("", append([]string{"emit"}, args...)...)
		assert.Equal(t, exitWrongCall, got.status, args)
		assert.Empty(t, got.stdout, args)
	}
}

func TestEmitFlagsShapeTheOutput(t *testing.T) {
	emit := func(args ...string) *elf.File {
		got := invoke("", append([]string{"emit", saxpyDescription, "-o", "-"}, args...)...)
		require.Zero(t, got.status, got.stderr)
		file, err := elf.NewFile(strings.NewReader(got.stdout))
		require.NoError(t, err)
		return file
	}
	assert.Equal(t, elf.ET_EXEC, emit().Type)
	assert.Equal(t, elf.ET_REL, emit("--type", "rel").Type)
	assert.EqualValues(t, uint64(0x7f0000000000), emit("--base", "0x7f0000000000").Section(".text.saxpy").Addr)
	assert.Empty(t, emit("--program-header", "none").Progs)
	assert.NotNil(t, emit().Section(".debug_loc"))
	assert.NotNil(t, emit("--dwarf", "5").Section(".debug_loclists"))
	assert.Nil(t, emit("--lines-only").Section(".debug_loc"))
}

func TestEmitWarnsOfWhatItLeavesOut(t *testing.T) {
	path := manualDescription(t, `"types"`, `"files": {"k.toy": {"text": "kernel"}}, "types"`)
	got := invoke("", "emit", path, "-o", "-")
	assert.Zero(t, got.status)
	assert.Contains(t, got.stderr, "dwarfgen: warning: ")
}

// BenchmarkEmit runs at two sizes, to show how the time grows.
func BenchmarkEmit(b *testing.B) {
	const rowsPerKernel = 500
	for _, kernels := range []int{200, 2000} {
		b.Run(fmt.Sprint(kernels*rowsPerKernel, "rows"), func(b *testing.B) {
			text := []byte(`{"version": 1, "target": "x86-64", "kernels": [`)
			for k := range kernels {
				text = fmt.Appendf(text, `{"name": "k%d", "file": "f0.cl", "line": 1, "code": "code.bin", "lines": [`, k)
				for i := range rowsPerKernel {
					text = fmt.Appendf(text, "\n"+`{"offset": %d, "file": "f%d.cl", "line": %d, "column": %d},`, 16*i, i/20%8, 1+(k+i*i)%40, 1+i*7%80)
				}
				text = append(bytes.TrimSuffix(text, []byte(",")), "]},"...)
			}
			path := testtool.WriteTemp(b, "rows.json", append(bytes.TrimSuffix(text, []byte(",")), "]}"...))
			dir := filepath.Dir(path)
			require.NoError(b, os.WriteFile(filepath.Join(dir, "code.bin"), make([]byte, 16*rowsPerKernel), 0o644))
			for b.Loop() {
				require.Equal(b, result{}, invoke("", "emit", path, "-o", filepath.Join(dir, "out.elf")))
			}
		})
	}
}
