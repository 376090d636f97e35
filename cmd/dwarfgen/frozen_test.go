package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The file is an executable that emit wrote, with the sections that let its
// DWARF move. It is never written again: later versions must take it as it is.
func TestAnELFOfFormatOneStillOpensAndAttaches(t *testing.T) {
	const frozen = "../../testdata/format-v1/two_kernels.elf"
	attached := filepath.Join(t.TempDir(), "calls.hsaco")
	got := invoke("", "pack", "../../testdata/amdgpu/calls-gfx90a-O2-dw4/calls.hsaco", "--debug", frozen, "-o", attached)
	require.Zero(t, got.status, got.stderr)

	for file, addresses := range map[string][]string{frozen: {"0x10020", "0x10104"}, attached: {"0x1720", "0x1604"}} {
		assert.Zero(t, invoke("", "verify", file).status, file)
		got := invoke("", append([]string{"lookup", file}, addresses...)...)
		assert.Equal(t,
			addresses[0]+" in calls+0x20 twice at /src/k.cl:7:0 calls at /src/k.cl:12:3 "+addresses[1]+" in blend+0x4 blend at /src/k.cl:2:0",
			strings.Join(strings.Fields(got.stdout), " "))
	}
}
