package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/description"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
)

func compile(t *testing.T, arguments ...string) string {
	out := filepath.Join(t.TempDir(), "k.hsaco")
	testtool.Run(t, "clang", append([]string{"-target", "amdgcn-amd-amdhsa", "-mcpu=gfx942", "-nogpulib", "-o", out}, arguments...)...)
	return out
}

// describe does what "dwarfgen emit orbit.json --attach" does to a code object.
func describe(t *testing.T, codeObject string) string {
	text, err := os.Open("orbit.json")
	require.NoError(t, err)
	defer text.Close() //nolint:errcheck // only read
	d, err := description.Read(text)
	require.NoError(t, err)
	plain, err := os.ReadFile(codeObject)
	require.NoError(t, err)
	binary, err := description.NewBinary(plain)
	require.NoError(t, err)
	out, err := os.Create(codeObject)
	require.NoError(t, err)
	require.NoError(t, d.Emit(out, description.Options{Attach: binary, ReadFile: description.FilesIn(".")}))
	require.NoError(t, out.Close())
	return codeObject
}

func TestMicrosoftsClientStepsThroughKernels(t *testing.T) {
	testtool.Find(t, "dap-node")
	adapter := filepath.Join(t.TempDir(), "debug")
	testtool.Run(t, "go", "build", "-o", adapter, ".")
	for _, c := range []struct{ name, script, program string }{
		{"clang", "orbit.js", compile(t, "-g", "-O0", "orbit.cl")},
		{"spirv", "orbit.js", describe(t, compile(t, "-x", "assembler", "orbit.asm"))},
		{"calls", "walk.js", compile(t, "-g", "-O0", "../testdata/walk.cl")},
	} {
		t.Run(c.name, func(t *testing.T) {
			assert.Equal(t, "passed\n", testtool.Run(t, "dap-node", filepath.Join("testdata", c.script), adapter, c.program))
		})
	}
}
