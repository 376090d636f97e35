package main

import (
	"bytes"
	"debug/elf"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/internal/testtool"
)

const (
	packObject = "../../testdata/amdgpu/calls-gfx90a-O2-dw5/calls.o"
	packZeBin  = "../../testdata/intel/two_kernels/module.zebin"
	packDebug  = "../../testdata/intel/two_kernels/pair_sum/igc.elf"
)

func packed(t *testing.T, stdin string, args ...string) (*elf.File, string) {
	t.Helper()
	got := invoke(stdin, append([]string{"pack", "-o", "-"}, args...)...)
	require.Zero(t, got.status, got.stderr)
	f, err := elf.NewFile(strings.NewReader(got.stdout))
	require.NoError(t, err)
	return f, got.stdout
}

func TestPackAttachesThenLoadsThroughPipes(t *testing.T) {
	f, zebin := packed(t, "", packZeBin, "--debug", packDebug)
	assert.Equal(t, elf.ET_REL, f.Type)
	assert.Empty(t, f.Progs, "attaching must leave the segments alone")

	f, loaded := packed(t, zebin, "-", "--type", "EXEC", "--base", "4096", "--base", "pair_sum=0x200000000", "--machine", "x86-64")
	assert.Equal(t, elf.EM_X86_64, f.Machine)
	assert.EqualValues(t, 4096, f.Section(".text.shift_left").Addr)
	assert.Len(t, f.Progs, 2)
	assert.Contains(t, testtool.Run(t, "llvm-symbolizer", "-e", testtool.WriteTemp(t, "f", []byte(loaded)), "0x200000200"), "kernel.cl:16:14")
}

func TestPackWithABaseMakesAnExecutable(t *testing.T) {
	for _, base := range []uint64{0, 0x4000} {
		f, _ := packed(t, "", packObject, "--base", strconv.FormatUint(base, 10))
		assert.Equal(t, elf.ET_EXEC, f.Type)
		assert.Equal(t, base, f.Section(".text").Addr)
	}
}

func TestPackFlagsReachTheFile(t *testing.T) {
	f, _ := packed(t, "", packObject, "--kernel", "calls", "--program-header", "file", "--compress", "zstd")
	assert.NotNil(t, f.Section(".text.calls"))
	assert.Len(t, f.Progs, 1)
	assert.NotZero(t, f.Section(".debug_info").Flags&elf.SHF_COMPRESSED)
}

func TestPackInPlaceKeepsTheMode(t *testing.T) {
	_, object := packed(t, "", packObject)
	_, want := packed(t, object, "-", "--kernel", "k")
	path := testtool.WriteTemp(t, "in.o", []byte(object))
	require.NoError(t, os.Chmod(path, 0o750))
	before, err := os.Stat(path)
	require.NoError(t, err)
	for _, out := range []string{path, path + ".new"} {
		require.Equal(t, result{}, invoke("", "pack", path, "-o", out, "--kernel", "k"))
		data, err := os.ReadFile(out)
		require.NoError(t, err)
		assert.True(t, want == string(data))
		after, err := os.Stat(out)
		require.NoError(t, err)
		assert.Equal(t, before.Mode(), after.Mode())
	}
}

func TestPackFailuresKeepTheOldOutput(t *testing.T) {
	out := testtool.WriteTemp(t, "out", []byte("old"))
	for _, c := range []struct {
		status int
		want   string
		args   []string
	}{
		{exitFailed, "not a valid ELF file", []string{"../../testdata/intel/samples/corrupt-elf32.elf"}},
		{exitFailed, "standard input: not a valid ELF file: it is empty", []string{"-"}},
		{exitFailed, "nonesuch", []string{packZeBin, "--debug", "nonesuch"}},
		{exitFailed, "the file has pair_sum, shift_left", []string{packZeBin, "--type", "exec", "--base", "k=0"}},
		{exitFailed, "cannot compress", []string{packZeBin, "--compress", "zlib"}},
		{exitWrongCall, "want one of exec, rel", []string{packZeBin, "--type", "dyn"}},
		{exitWrongCall, "want ADDR or KERNEL=ADDR", []string{packZeBin, "--base", "-1"}},
		{exitWrongCall, "want ADDR or KERNEL=ADDR", []string{packZeBin, "--base", "=1"}},
		{exitWrongCall, "already given", []string{packZeBin, "--base", "k=1", "--base", "k=2"}},
		{exitWrongCall, "--base needs --type exec", []string{packZeBin, "--base", "0", "--type", "rel"}},
		{exitWrongCall, `unknown target "vax"`, []string{packZeBin, "--machine", "vax"}},
		{exitWrongCall, "--kernel is empty", []string{packZeBin, "--kernel", ""}},
		{exitWrongCall, "both be standard input", []string{"-", "--debug", "-"}},
	} {
		got := invoke("", append([]string{"pack", "-o", out}, c.args...)...)
		assert.Equal(t, c.status, got.status, c.args)
		assert.Contains(t, got.stderr, c.want)
	}
	assert.Equal(t, exitWrongCall, invoke("", "pack", packZeBin).status)
	data, err := os.ReadFile(out)
	require.NoError(t, err)
	assert.Equal(t, "old", string(data))
	entries, err := os.ReadDir(filepath.Dir(out))
	require.NoError(t, err)
	assert.Len(t, entries, 1)
}

func TestPackReportsAClosedPipe(t *testing.T) {
	reader, writer := io.Pipe()
	require.NoError(t, reader.Close())
	var stderr bytes.Buffer
	assert.Equal(t, exitFailed, run([]string{"pack", packZeBin, "-o", "-"}, nil, writer, &stderr))
	assert.Contains(t, stderr.String(), "closed pipe")
}

// emitAMD runs emit on kernels of 32 bytes, the nth of which is line n of k.c.
func emitAMD(t *testing.T, kernels []string, args ...string) string {
	t.Helper()
	var list []string
	for i, name := range kernels {
		list = append(list, fmt.Sprintf(`{"name": %q, "file": "k.c", "line": %d, "code": "code.bin", "lines": [{"offset": 0, "line": %[2]d}]}`, name, i+1))
	}
	dir := filepath.Dir(testtool.WriteTemp(t, "code.bin", make([]byte, 32)))
	path, out := filepath.Join(dir, "k.json"), filepath.Join(dir, "k.elf")
	require.NoError(t, os.WriteFile(path, []byte(`{"version": 1, "target": "amdgpu", "kernels": [`+strings.Join(list, ",")+`]}`), 0o644))
	got := invoke("", append([]string{"emit", path, "-o", out}, args...)...)
	require.Zero(t, got.status, got.stderr)
	return out
}

func TestPackMovesWhatEmitWroteAndKeepsTheVendorsFrames(t *testing.T) {
	binary := strings.TrimSuffix(packObject, ".o") + ".hsaco"
	before, _ := packed(t, "", binary)
	wantFrames, err := before.Section(".debug_frame").Data()
	require.NoError(t, err)
	symbols, err := before.Symbols()
	require.NoError(t, err)

	kernels := []string{"calls", "__clang_ocl_kern_imp_calls"}
	debug := emitAMD(t, kernels, "--base", kernels[0]+"=0x9000", "--base", kernels[1]+"=0x1000")
	assert.Contains(t, testtool.Run(t, "llvm-symbolizer", "-e", debug, "0x1004"), "k.c:2:")
	after, data := packed(t, "", binary, "--debug", debug)
	path := testtool.WriteTemp(t, "out", []byte(data))
	for i, name := range kernels {
		address := symbols[slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == name })].Value
		assert.Contains(t, testtool.Run(t, "llvm-symbolizer", "-e", path, fmt.Sprint(address+4)), fmt.Sprintf("k.c:%d:", i+1))
	}
	frames, err := after.Section(".debug_frame").Data()
	require.NoError(t, err)
	assert.Equal(t, wantFrames, frames)
}
