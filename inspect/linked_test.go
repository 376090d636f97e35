package inspect_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
)

func TestFunctionsThatTheLinkerDiscardedAreIgnored(t *testing.T) {
	// From address 0, the unused function is long enough to cover the kernel.
	source := testtool.WriteTemp(t, "k.cl", []byte("kernel void k(global int *p) { *p = 1; }\n"+
		"void unused(volatile global int *p) {"+strings.Repeat("*p += 3;", 600)+"}\n"))
	for _, version := range []string{"-gdwarf-4", "-gdwarf-5"} {
		object, linked := filepath.Join(t.TempDir(), "k.o"), filepath.Join(t.TempDir(), "k.hsaco")
		testtool.Run(t, "clang", "-target", "amdgcn-amd-amdhsa", "-mcpu=gfx90a", "-nogpulib", "-cl-no-stdinc",
			"-O1", version, "-ffunction-sections", "-c", source, "-o", object)
		testtool.Run(t, "ld.lld", "-shared", "--gc-sections", object, "-o", linked)
		raw, err := os.ReadFile(linked)
		require.NoError(t, err)

		frames := framesIn(t, loaded(t, raw), "k", 0)
		require.NotEmpty(t, frames, version)
		assert.Equal(t, "k", frames[len(frames)-1].Function, version)
		assert.Equal(t, 1, frames[0].Line, version)
		assert.Empty(t, checksOf(verified(t, raw), inspect.SeverityError), version)
	}
}
