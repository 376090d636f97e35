package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestExplainAMDDumps(t *testing.T) {
	const folder = "../../dump/testdata/amd/"
	for _, name := range []string{"gfx90a.core", "agent-gfx90a.txt"} {
		// The example's debug ELF has the kernel at another address, which only a name can tell.
		programs := []string{folder + "d5.hsaco"}
		if name != "gfx90a.core" {
			programs = append(programs, blurBinary(t, ""))
		}
		for _, program := range programs {
			got := invoke("", "explain", program, folder+name)
			require.Zero(t, got.status, got.stderr)
			for _, want := range []string{"memory fault in at, stencil.cl:5, inlined in blur", "MEMORY_VIOLATION", "i = {4294967295, 0, 1, 2}"} {
				assert.Contains(t, got.stdout, want, name)
			}
		}
		alone := invoke("", "explain", folder+name)
		require.Zero(t, alone.status, alone.stderr)
		assert.Regexp(t, `(?s)^memory fault.*pc 0x7f3a0000132c.*give the code object`, alone.stdout, name)
	}

	bare := invoke("Memory access fault by GPU node-1 (Agent handle: 0x10) on address (nil). Reason: Unknown.\n", "explain", "-")
	assert.Equal(t, 1, bare.status)
	assert.Regexp(t, "has no PC.*HSA_TOOLS_LIB", bare.stderr)
}
