package main

import (
	"bytes"
	"debug/elf"
	"encoding/json"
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

// emittedFrames returns llvm-symbolizer's answers, with spaces for line breaks.
func emittedFrames(t *testing.T, file string, addresses ...string) string {
	// Short names come from the DWARF; the default ones come from the symbol table.
	args := append([]string{"--functions=short", "--obj", file}, addresses...)
	return strings.Join(strings.Fields(testtool.Run(t, "llvm-symbolizer", args...)), " ")
}

// assertLoadsAlike checks that attaching changed nothing that a driver loads.
func assertLoadsAlike(t *testing.T, before, after string) {
	open := func(path string) *elf.File {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		file, err := elf.NewFile(bytes.NewReader(data))
		require.NoError(t, err)
		return file
	}
	old, attached := open(before), open(after)
	assert.Equal(t, old.FileHeader, attached.FileHeader)
	require.Len(t, attached.Progs, len(old.Progs))
	for i, p := range old.Progs {
		assert.Equal(t, p.ProgHeader, attached.Progs[i].ProgHeader)
	}
	for i, s := range old.Sections {
		assert.Equal(t, s.Name, attached.Sections[i].Name)
		if s.Flags&elf.SHF_ALLOC != 0 && s.Type != elf.SHT_NOBITS {
			want, err := io.ReadAll(s.Open())
			require.NoError(t, err)
			got, err := io.ReadAll(attached.Sections[i].Open())
			require.NoError(t, err)
			assert.Equal(t, want, got, s.Name)
		}
	}
}

// twoKernelDescription joins the descriptions of a case's kernels, without
// their target and code, which the binary supplies.
func twoKernelDescription(t *testing.T, dir string) string {
	var joined map[string]any
	var kernels []any
	for _, name := range []string{"pair_sum", "shift_left"} {
		text, err := os.ReadFile(filepath.Join(dir, name, "description.json"))
		require.NoError(t, err)
		joined = nil
		require.NoError(t, json.Unmarshal(text, &joined))
		kernel := joined["kernels"].([]any)[0].(map[string]any)
		kernel["code"], kernel["visa_debug"] = nil, filepath.Join(dir, name, "kernel.dbg")
		kernels = append(kernels, kernel)
	}
	joined["target"], joined["directory"], joined["kernels"] = nil, "/src", kernels
	text, err := json.Marshal(joined)
	require.NoError(t, err)
	return string(text)
}

func TestEmitAttachesToAZeBinOfTwoKernels(t *testing.T) {
	// The first ZeBin has no DWARF; the second has IGC's, which is replaced.
	for _, dir := range []string{"../../testdata/intel/two_kernels", "../../testdata/intel/v17537_two_kernels"} {
		zebin, description := dir+"/module.zebin", twoKernelDescription(t, dir)
		attached := emitFile(t, description, "-", "--attach", zebin)
		assertLoadsAlike(t, zebin, attached)
		assert.Contains(t, testtool.Run(t, "ocloc", "validate", "-file", attached), "Binary is VALID")

		load := []string{"--type", "exec", "--base", "pair_sum=0x800000010000", "--base", "shift_left=0x900000020000"}
		inOneStep := emitFile(t, description, append([]string{"-", "--attach", zebin}, load...)...)
		inTwoSteps := filepath.Join(t.TempDir(), "loaded.elf")
		require.Equal(t, result{}, invoke("", append([]string{"pack", attached, "-o", inTwoSteps}, load...)...))
		for _, loaded := range []string{inOneStep, inTwoSteps} {
			assert.Equal(t, "pair_sum /src/kernel.cl:14:13 shift_left /src/kernel.cl:8:13",
				emittedFrames(t, loaded, "0x800000010150", "0x900000020150"), dir)
		}
	}
}

func TestEmitAttachesToAStrippedCodeObject(t *testing.T) {
	const description = `{"version": 1, "directory": "/src", "types": {"int": {"kind": "signed", "size": 4}}, "kernels": [{
		"name": "scale", "file": "k.toy", "line": 1,
		"scopes": {"c": {"inlined": "twice", "file": "lib.toy", "line": 2, "call": {"line": 4, "column": 9}}},
		"lines": [{"offset": 8, "line": 2, "column": 3}, {"offset": 32, "line": 3, "scope": "c"}, {"offset": 48, "line": 5}],
		"variables": [{"name": "i", "type": "int", "locations": [{"register": "v5", "per_lane": true}]}]}]}`
	for _, strip := range []string{"--strip-debug", "--strip-all"} {
		stripped := filepath.Join(t.TempDir(), "stripped.hsaco")
		testtool.Run(t, "llvm-objcopy", strip, "../../testdata/amdgpu/scale-gfx942-O2-dw4/scale.hsaco", stripped)
		attached := emitFile(t, description, "-", "--attach", stripped)
		assertLoadsAlike(t, stripped, attached)
		assert.Zero(t, invoke("", "verify", attached).status, strip)
		assert.Equal(t, "scale /src/k.toy:2:3 twice /src/lib.toy:3:0 scale /src/k.toy:4:9 scale /src/k.toy:5:0",
			emittedFrames(t, attached, "0x1608", "0x1624", "0x1660"), strip)
		// The binary says that the wave has 64 lanes, which picks the register numbers.
		assert.Contains(t, testtool.Run(t, "llvm-dwarfdump", attached), "DW_OP_regx VGPR5, DW_OP_LLVM_user DW_OP_LLVM_push_lane")
	}
}

const plainCubinPath = "../../testdata/nvidia/saxpy/plain.cubin"

func TestEmitAttachesToACubinInPlace(t *testing.T) {
	plain, err := os.ReadFile(plainCubinPath)
	require.NoError(t, err)
	cubin := testtool.WriteTemp(t, "saxpy.cubin", plain)
	const description = `{"version": 1, "kernels": [{"name": "saxpy", "file": "k.toy", "line": 1,
		"lines": [{"offset": "0x10", "line": 2}, {"offset": "0x100", "line": 5}]}]}`
	require.Equal(t, result{}, invoke(description, "emit", "-", "--attach", cubin, "-o", cubin))
	assertLoadsAlike(t, plainCubinPath, cubin)
	assert.Equal(t, []string{"0x0 k.toy 1 0 1 0 0", "0x10 k.toy 2 0 1 1 0", "0x100 k.toy 5 0 1 0 0", "0x280 k.toy 5 0 1 0 1"}, emittedRows(t, cubin))
}

func TestEmitSaysWhyItCannotAttach(t *testing.T) {
	for _, c := range []struct{ description, binary, want string }{
		{`{"version": 1, "kernels": [{"name": "sapxy"}]}`, plainCubinPath, "saxpy"},
		{`{"version": 1, "target": "intel", "kernels": [{"name": "saxpy"}]}`, plainCubinPath, "the binary is for nvidia"},
		{`{"version": 1, "kernels": [{"name": "saxpy"}]}`, testtool.WriteTemp(t, "lib.a", []byte("!<arch>\n")), "archive"},
	} {
		got := invoke(c.description, "emit", "-", "--attach", c.binary, "-o", "-")
		assert.Equal(t, exitFailed, got.status, c.want)
		assert.Empty(t, got.stdout, c.want)
		assert.Contains(t, got.stderr, c.want)
	}
}

func TestPackMovesEachEmittedKernelByItself(t *testing.T) {
	kernel := func(name, line string) string {
		return `{"name": "` + name + `", "file": "k.toy", "line": 1, "lanes": 64, "code": ` +
			strconv.Quote(testtool.WriteTemp(t, "code", make([]byte, 32))) + `,
			"scopes": {"c": {"inlined": "f", "line": 2, "call": {"line": ` + line + `}}},
			"lines": [{"offset": 4, "line": 3, "scope": "c"}, {"offset": 8, "line": 4}, {"offset": 12, "line": 5, "scope": "c"}],
			"variables": [{"name": "v", "type": "int", "locations": [{"from": 4, "to": 8, "register": "s4"}]}]}`
	}
	description := `{"version": 1, "target": "amdgpu", "directory": "/src", "types": {"int": {"kind": "signed", "size": 4}},
		"kernels": [` + kernel("calls", "10") + "," + kernel("blend", "20") + "]}"
	const binary = "../../testdata/amdgpu/calls-gfx90a-O2-dw5/calls.hsaco"
	for _, flags := range [][]string{{"--dwarf", "4"}, {"--dwarf", "5", "--type", "rel"}} {
		f, data := packed(t, "", binary, "--debug", emitFile(t, description, append([]string{"-"}, flags...)...))
		attached := testtool.WriteTemp(t, "attached", []byte(data))
		symbols, err := f.Symbols()
		require.NoError(t, err)
		for name, line := range map[string]string{"calls": "10", "blend": "20"} {
			start := symbols[slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == name })].Value
			assert.Equal(t, "f /src/k.toy:5:0 "+name+" /src/k.toy:"+line+":0", emittedFrames(t, attached, fmt.Sprint(start+12)))
			assert.Contains(t, testtool.Run(t, "llvm-dwarfdump", attached), fmt.Sprintf("[0x%016x, 0x%016x): DW_OP_regx SGPR4", start+4, start+8))
		}
	}
}
