package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/internal/testtool"
)

// buildIn emits a kernel whose paths lie in a new folder, and returns the output's path.
func buildIn(t *testing.T, line string, flags ...string) string {
	dir := filepath.Dir(testtool.WriteTemp(t, "k.bin", make([]byte, 16)))
	slashed := filepath.ToSlash(dir)
	text := oneKernel("k", `"target": "x86-64", "directory": "`+slashed+`/build",`, `"code": "`+slashed+`/k.bin",`)
	text = strings.NewReplacer("new.toy", slashed+"/src/k.toy", `"line": 71`, `"line": `+line).Replace(text)
	out := filepath.Join(dir, "k.elf")
	succeed(t, text, append([]string{"emit", "-", "-o", out, "--build-id", "--base", "0x1000", "--prefix-map", dir + "=/project"}, flags...)...)
	return out
}

func bytesOf(t *testing.T, path string) []byte {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
}

func buildID(t *testing.T, path string) string {
	match := regexp.MustCompile(`Build ID: ([0-9a-f]{40})\n`).FindStringSubmatch(testtool.Run(t, "readelf", "-n", path))
	require.NotNil(t, match)
	return match[1]
}

func TestTwoFoldersGiveTheSameBytes(t *testing.T) {
	first := buildIn(t, "7")
	assert.Equal(t, bytesOf(t, first), bytesOf(t, buildIn(t, "7")))
	assert.Contains(t, succeed(t, "", "lookup", first, "k+0"), "/project/src/k.toy:7")
	assert.NotEqual(t, buildID(t, first), buildID(t, buildIn(t, "8")))

	succeed(t, "", "pack", first, "--build-id", "-o", first+".again")
	assert.Equal(t, buildID(t, first), buildID(t, first+".again"))
}

func TestToolsFollowASplitDebugFile(t *testing.T) {
	path := buildIn(t, "7")
	debug := path + ".debug"
	succeed(t, "", "pack", path, "-o", path, "--split-debug", debug)
	assert.NotContains(t, testtool.Run(t, "readelf", "-SW", path), ".debug_")
	assert.Equal(t, buildID(t, path), buildID(t, debug))
	assert.Contains(t, succeed(t, "", "lookup", path, "k+0"), "k.toy:7")
	assert.Contains(t, testtool.Run(t, "llvm-symbolizer", "-e", path, "0x1000"), "k.toy:7")
	assert.Contains(t, testtool.Run(t, "gdb", "-nx", "-batch", "-ex", "info line k", path), "Line 7 of")

	before := bytesOf(t, debug)
	assert.Contains(t, invoke("", "pack", path, "-o", path, "--split-debug", debug).stderr, "no debug information")
	assert.Equal(t, exitWrongCall, invoke("", "pack", path, "-o", path+".new", "--split-debug", path+".new").status)
	assert.Equal(t, before, bytesOf(t, debug))

	other := buildIn(t, "8")
	succeed(t, "", "pack", other, "-o", other, "--split-debug", debug)
	assert.Equal(t, exitFailed, invoke("", "lookup", path, "k+0").status)
}

func TestVendorsBinariesAreSplit(t *testing.T) {
	for name, place := range map[string]string{
		"nvidia/saxpy/full.cubin": "saxpy+0x20", "amdgpu/calls-gfx90a-O2-dw5/calls.hsaco": "calls+0",
		"amdgpu/calls-gfx90a-O2-dw5/calls.o": "calls+0", "intel/v17537_two_kernels/module.zebin": "pair_sum+0x100",
	} {
		t.Run(name, func(t *testing.T) {
			original, out := filepath.Join("..", "..", "testdata", name), filepath.Join(t.TempDir(), "out")
			require.Zero(t, invoke("", "pack", original, "-o", out, "--build-id", "--split-debug", out+".debug").status)
			assert.Equal(t, succeed(t, "", "lookup", original, place), succeed(t, "", "lookup", out, place))
			switch filepath.Ext(name) {
			case ".zebin":
				assert.Contains(t, testtool.Run(t, "ocloc", "validate", "-file", out), "Binary is VALID")
			case ".cubin":
				assert.Contains(t, testtool.Run(t, "nvdisasm", "-c", out), "EXIT")
			case ".hsaco":
				assert.Equal(t, symbolizeSymbol(t, original, "calls"), symbolizeSymbol(t, out, "calls"))
			}
		})
	}
}
