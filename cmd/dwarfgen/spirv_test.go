package main

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/internal/testtool"
)

const scaleModule = "../../examples/spirv/scale.spv"

func TestSPIRVAddressesAreByteOffsets(t *testing.T) {
	for _, flags := range [][]string{{}, {"--dwarf", "4"}, {"--type", "rel"}, {"--target", "AMDGPU"}, {"--target", "intel"}, {"--target", "nvidia"}} {
		got := invoke("", append([]string{"spirv", scaleModule, "-o", "-"}, flags...)...)
		require.Zero(t, got.status, got.stderr)
		file := testtool.WriteTemp(t, "scale.elf", []byte(got.stdout))
		assert.Contains(t, testtool.Run(t, "llvm-dwarfdump", "--verify", file), "No errors.", flags)
		assert.Equal(t, "square\n/src/scale.cl:2:12\nscale\n/src/scale.cl:7:0\n\n", testtool.Run(t, "llvm-symbolizer", "-e", file, "0x66c"), flags)
	}
}

func TestSPIRVOutputSuitsStockTools(t *testing.T) {
	file := filepath.Join(t.TempDir(), "out.elf")
	require.Equal(t, result{}, invoke("", "spirv", "../../testdata/spirv/glsl_particles_v12/module.spv", "-o", file))
	_, complaints, err := testtool.Try(t, "", "readelf", "--debug-dump=info,decodedline,Ranges,loc", file)
	require.NoError(t, err)
	assert.Empty(t, complaints)
	for name, line := range map[string]int{"main": 21, "square": 10, "energy": 15} {
		_, low, _ := strings.Cut(testtool.Run(t, "llvm-dwarfdump", "--name", name, file), "DW_AT_low_pc\t(")
		assert.Regexp(t, fmt.Sprintf("^%s\nparticles.comp:%d:", name, line), testtool.Run(t, "llvm-symbolizer", "-e", file, low[:18]))
	}
}

func TestSPIRVWarnsAndFails(t *testing.T) {
	module, err := os.ReadFile(scaleModule)
	require.NoError(t, err)
	with := func(word int, value uint32) string {
		changed := []byte(string(module))
		binary.LittleEndian.PutUint32(changed[4*word:], value)
		return string(changed)
	}
	got := invoke(with(354+4, 90), "spirv", "-", "-o", "-")
	assert.Zero(t, got.status)
	assert.Equal(t, "dwarfgen: warning: -: id 12 at word 354: unknown debug instruction 90 is skipped\n", got.stderr)

	out := testtool.WriteTemp(t, "out.elf", []byte("old"))
	for want, input := range map[string]string{
		"id 39 at word 218: the id is already defined": with(218+2, 39),
		"spirv-as":            "OpCapability Shader\n",
		"not a SPIR-V module": "",
		"word 331: ":          string(module[:4*333]),
	} {
		got := invoke(input, "spirv", "-", "-o", out)
		assert.Equal(t, exitFailed, got.status)
		assert.Contains(t, got.stderr, want)
		kept, err := os.ReadFile(out)
		require.NoError(t, err)
		assert.Equal(t, "old", string(kept))
	}
	for _, args := range [][]string{{scaleModule}, {"-o", out}, {scaleModule, "-o", ""}, {scaleModule, "-o", out, "--target", "z80"}, {scaleModule, "-o", out, "--dwarf", "3"}} {
		assert.Equal(t, exitWrongCall, invoke("", append([]string{"spirv"}, args...)...).status, args)
	}
}
