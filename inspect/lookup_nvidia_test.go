package inspect_test

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
)

// chainsPTX compiles testdata/chains.cu to PTX that CUDA 12's assembler takes too.
func chainsPTX(t *testing.T, flags ...string) string {
	t.Helper()
	out := filepath.Join(t.TempDir(), "chains.ptx")
	testtool.Run(t, "nvcc", append(flags, "-arch=sm_75", "-ptx", "testdata/chains.cu", "-o", out)...)
	text, err := os.ReadFile(out)
	require.NoError(t, err)
	return testtool.WriteTemp(t, "chains.ptx", regexp.MustCompile(`(?m)^\.version .*`).ReplaceAll(text, []byte(".version 8.4")))
}

func TestFramesAgreeWithNvdisasm(t *testing.T) {
	for _, mode := range []struct {
		name        string
		nvcc, ptxas []string
		link        bool
		builds      []string // the architecture, and what the names of its tools end in
	}{
		{"lineinfo", []string{"-lineinfo"}, []string{"-lineinfo"}, false, []string{"sm_75", "sm_90", "sm_120", "sm_80-12", "sm_90-12"}},
		{"debug", []string{"-G"}, []string{"-g"}, false, []string{"sm_100", "sm_86-12"}},
		{"relocatable", []string{"-lineinfo", "-rdc=true"}, []string{"-lineinfo", "-c"}, true, []string{"sm_89", "sm_75-12"}},
	} {
		t.Run(mode.name, func(t *testing.T) {
			t.Parallel()
			ptx := chainsPTX(t, mode.nvcc...)
			for _, build := range mode.builds {
				t.Run(build, func(t *testing.T) {
					processor := strings.TrimSuffix(build, "-12")
					suffix, arch := build[len(processor):], "-arch="+processor
					cubin := filepath.Join(t.TempDir(), "chains.cubin")
					testtool.Run(t, "ptxas"+suffix, append(mode.ptxas, arch, ptx, "-o", cubin)...)
					agreeWithNvdisasm(t, cubin, mode.name != "debug")
					if mode.link {
						linked := filepath.Join(t.TempDir(), "linked.cubin")
						testtool.Run(t, "nvlink"+suffix, arch, cubin, "-o", linked)
						agreeWithNvdisasm(t, linked, true)
					}
				})
			}
		})
	}
}

var (
	sassSection     = regexp.MustCompile(`^\s*\.section\s+\.text\.([^,]+),`)
	sassPosition    = regexp.MustCompile(`^\s*//## File "([^"]*)", line (\d+)( inlined at)?`)
	sassInstruction = regexp.MustCompile(`^\s*/\*([0-9a-f]{4,})\*/`)
)

// agreeWithNvdisasm compares the position at every instruction. nvdisasm prints a
// chain only when its innermost line changes, and none for code built with -G.
func agreeWithNvdisasm(t *testing.T, cubin string, hasChains bool) {
	t.Helper()
	f, err := inspect.Open(cubin)
	require.NoError(t, err)
	var kernel string
	var want []string
	printed, inlined, compared, deepest := false, false, 0, 0
	for line := range strings.Lines(testtool.Run(t, "nvdisasm", "-c", "-gi", cubin)) {
		if m := sassSection.FindStringSubmatch(line); m != nil {
			kernel, want = m[1], nil
		} else if m := sassPosition.FindStringSubmatch(line); m != nil {
			if !inlined {
				want = nil
			}
			want, printed, inlined = append(want, path.Clean(m[1])+":"+m[2]), true, m[3] != ""
		} else if m := sassInstruction.FindStringSubmatch(line); m != nil {
			offset, err := strconv.ParseUint(m[1], 16, 64)
			require.NoError(t, err)
			var got []string
			for _, frame := range framesIn(t, f, kernel, offset) {
				if frame.File != "" {
					got = append(got, fmt.Sprintf("%s:%d", path.Clean(frame.File), frame.Line))
				}
			}
			if !printed || !hasChains {
				got, want = got[:min(len(got), 1)], want[:min(len(want), 1)]
			}
			require.Equal(t, want, got, "%s+%#x", kernel, offset)
			printed, compared, deepest = false, compared+1, max(deepest, len(want))
		}
	}
	assert.Greater(t, compared, 300)
	assert.True(t, deepest >= 4 || !hasChains, "the deepest chain has %d frames", deepest)
}

func TestFunctionsThatOnlyALineTableInlinesAreFoundByName(t *testing.T) {
	cubin := filepath.Join(t.TempDir(), "chains.cubin")
	testtool.Run(t, "ptxas", "-arch=sm_90", "-lineinfo", chainsPTX(t, "-lineinfo"), "-o", cubin)
	f, err := inspect.Open(cubin)
	require.NoError(t, err)
	for _, name := range []string{"put", "grid::put", "grid::put(float *, int, float)", "_ZN4grid3putEPfif"} {
		places, err := f.FunctionBreakpoints(name)
		require.NoError(t, err, name)
		var callers []int
		for _, at := range places {
			frames := f.Frames(at)
			callers = append(callers, frames[len(frames)-1].Line)
		}
		assert.Equal(t, []int{10, 23, 23, 24, 24, 34}, slices.Sorted(slices.Values(callers)), name)
	}
	at, err := f.In("grid::store", 0) // ptxas gives the kernel a copy of its own
	require.NoError(t, err)
	assert.Equal(t, "scale", at.Kernel)
	_, err = f.In("reduce", 0)
	require.ErrorIs(t, err, inspect.ErrAmbiguous)
	_, err = f.In("put", 0)
	assert.ErrorContains(t, err, "only inlined")
}
