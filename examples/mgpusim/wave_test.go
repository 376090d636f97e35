package mgpusim

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/internal/testtool"
	"github.com/dwarfgen/dwarfgen/target"
)

func compile(t *testing.T, source string, flags ...string) []byte {
	out := filepath.Join(t.TempDir(), "k.hsaco")
	testtool.Run(t, "clang", append(flags, "-target", "amdgcn-amd-amdhsa", "-mcpu=gfx942", "-nogpulib", source, "-o", out)...)
	codeObject, err := os.ReadFile(out)
	require.NoError(t, err)
	return codeObject
}

// runAll steps the waves in turn, each as far as it can go, and calls before ahead of each instruction.
func runAll(t *testing.T, waves []*Wave, before func(*Wave)) {
	for slices.ContainsFunc(waves, func(w *Wave) bool { return !w.Done() }) {
		for _, w := range waves {
			for !w.Done() && !w.Waiting() {
				before(w)
				require.NoError(t, w.Step())
			}
		}
	}
}

func walk(depth, x int) int {
	if depth == 0 {
		return 2*x + 1
	}
	return 2*walk(depth-1, x+depth) + x
}

func walkLaunch() Launch {
	const items, mask = 128, 3
	return Launch{
		Kernel: "start", Arguments: le.AppendUint32(le.AppendUint64(nil, MemoryBase), mask),
		Memory: make([]byte, items*wordBytes), Groups: 1, GroupSize: items,
	}
}

func TestClangsCodeComputesWhatItsSourceSays(t *testing.T) {
	for _, level := range []string{"-O0", "-O2"} {
		launch := walkLaunch()
		waves, err := Start(compile(t, "testdata/walk.cl", "-g", level), launch)
		require.NoError(t, err)
		runAll(t, waves, func(*Wave) {})
		for i := range launch.GroupSize {
			require.EqualValues(t, walk(i&3, 127-i), le.Uint32(launch.Memory[wordBytes*i:]), "%s, work-item %d", level, i)
		}
	}
}

func TestAWaveStaysAtABadAccess(t *testing.T) {
	launch := walkLaunch()
	launch.Memory = launch.Memory[:8]
	waves, err := Start(compile(t, "testdata/walk.cl", "-g", "-O2"), launch)
	require.NoError(t, err)
	for err == nil && !waves[0].Waiting() {
		err = waves[0].Step()
	}
	assert.ErrorContains(t, err, "no memory at 0x7e0000000008")
	assert.Equal(t, target.CauseMemoryViolation, waves[0].Stopped().Causes)
	stacks, err := waves[0].Stopped().Stacks(0)
	require.NoError(t, err)
	assert.EqualValues(t, 22, stacks[0].Frames[0].Line)
}
