package mgpusim

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/inspect"
)

// callStack is the return addresses of the calls that a wave has really made, innermost first.
type callStack []uint64

// follow notes the call or return that a wave is about to run.
func (s *callStack) follow(w *Wave) {
	switch word := le.Uint32(w.memory.from(w.PC())); {
	case word&^0x7f00ff == sSwapPC:
		*s = slices.Insert(*s, 0, w.PC()+wordBytes)
	case word&^0xff == sSetPC:
		*s = (*s)[1:]
	}
}

// returnAddresses returns those of a stack's real calls.
func returnAddresses(frames []*inspect.StackFrame) (found callStack) {
	for i, frame := range frames {
		if i > 0 && !frames[i-1].Inlined {
			found = append(found, frame.PC)
		}
	}
	return found
}

// clang 22 writes no call-frame rules, so its backtraces come from reading its code. Those of clang 23 come from .eh_frame.
func TestClangsBacktraceIsTheRealOneAtEveryInstruction(t *testing.T) {
	for _, level := range []string{"22 -O0", "22 -O2", "22 -O2 -mllvm -enable-ipra=0", "23 -O0", "23 -O2", "23 -O2 -mllvm -enable-ipra=0"} {
		version, flags, _ := strings.Cut(level, " ")
		waves, err := Start(build(t, "clang-"+version, "testdata/walk.cl", flags), walkLaunch())
		require.NoError(t, err)
		var calls callStack
		var steps, whole, deepest, values int
		runAll(t, waves, func(w *Wave) {
			if w != waves[0] {
				return
			}
			defer calls.follow(w)
			const lane = 7 // goes deepest
			stacks, err := w.Stopped().Stacks(lane)
			require.NoError(t, err)
			found := returnAddresses(stacks[0].Frames)
			require.LessOrEqual(t, len(found), len(calls))
			require.True(t, slices.Equal(calls[:len(found)], found), "%s at %#x: found %x of %x", level, w.PC()-LoadBias, found, calls)
			steps++
			if stacks[0].Incomplete != nil {
				require.ErrorContains(t, stacks[0].Incomplete, "saved only the active lanes", "%s at %#x", level, w.PC()-LoadBias)
				return
			}
			require.Len(t, found, len(calls))
			whole, deepest = whole+1, max(deepest, len(found))

			// Without optimisation, the callers' arguments are in their frames.
			depth, x := lane&3, 127-lane
			for _, frame := range slices.Backward(stacks[0].Frames[1:]) {
				if flags == "-O0" && frame.Function == "walk" && depth > 0 {
					variable, err := frame.Find("x")
					require.NoError(t, err)
					require.Equal(t, strconv.Itoa(x), variable.Read(1, lane)[0].String(), "at %#x", w.PC()-LoadBias)
					depth, x, values = depth-1, x+depth, values+1
				}
			}
		})
		t.Logf("%s: %d of %d backtraces are whole, up to %d calls deep; %d values", level, whole, steps, deepest, values)
		assert.GreaterOrEqual(t, deepest, 5, level)
		assert.Greater(t, whole, steps/2, level)
	}
}
