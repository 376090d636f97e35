package mgpusim

import (
	"bytes"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/description"
	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
)

const nestDepth = 2

// values gives a call's variables by name.
type values map[string]any

// The functions below are calls.toy in Go.

func seedOf(lane int) int { return 5*(63-lane) + 1 }

func nest(depth, x int) values {
	odd, kept, below := x&1 == 1, 3*x+depth, 0
	if depth != 0 && odd {
		below = nest(depth-1, x>>1)["result"].(int)
	}
	return values{"depth": depth, "x": x, "odd": odd, "kept": kept, "below": below, "result": below + kept}
}

// truth returns a lane's variables in the function that is some calls below the
// kernel, or nil if the lane has no part in that call.
func truth(function string, level, lane int) values {
	seed := seedOf(lane)
	switch {
	case function == "start":
		return values{
			"out": fmt.Sprintf("%#x", MemoryBase), "depth": nestDepth, "i": lane, "mirror": 63 - lane,
			"small": lane + 700, "low": lane < 40, "tile": 5*lane + 1, "seed": seed,
		}
	case function == "triple":
		return truth("nest", level-1, lane)
	case level > 1 && truth("nest", level-1, lane)["odd"] != true:
		return nil
	}
	return nest(nestDepth-(level-1), seed>>(level-1))
}

// A variable must be readable after the line that declares it, up to its function's closing brace.
var (
	declaredAt   = map[string]int{"odd": 6, "kept": 7, "below": 8, "i": 13, "mirror": 14, "small": 15, "low": 16, "tile": 17, "seed": 18}
	closingBrace = map[string]int{"triple": 3, "nest": 10, "start": 20}
)

func attachCalls(t *testing.T, version int) []byte {
	text, err := os.ReadFile("calls/calls.json")
	require.NoError(t, err)
	d, err := description.Read(bytes.NewReader(text))
	require.NoError(t, err)
	binary, err := description.NewBinary(compile(t, "calls/calls.s"))
	require.NoError(t, err)
	var out bytes.Buffer
	require.NoError(t, d.Emit(&out, description.Options{
		Attach: binary, DWARF: version, ReadFile: description.FilesIn("calls"),
		Warn: func(warning error) { t.Error(warning) },
	}))
	return out.Bytes()
}

func TestEveryLanesVariablesAreRightAtEveryInstruction(t *testing.T) {
	lanes := make([]int, waveLanes)
	for i := range lanes {
		lanes[i] = i
	}
	for _, version := range []int{4, 5} {
		codeObject := attachCalls(t, version)
		testtool.Run(t, "llvm-dwarfdump", "--verify", testtool.WriteTemp(t, "calls.hsaco", codeObject))
		launch := Launch{
			Kernel: "start", Arguments: le.AppendUint32(le.AppendUint64(nil, MemoryBase), nestDepth),
			Memory: make([]byte, waveLanes*wordBytes), Groups: 1, GroupSize: waveLanes,
		}
		waves, err := Start(codeObject, launch)
		require.NoError(t, err)

		var calls callStack
		var steps, checked, deepest int
		runAll(t, waves, func(w *Wave) {
			defer calls.follow(w)
			stacks, err := w.Stopped().Stacks(lanes...)
			require.NoError(t, err)
			require.Len(t, stacks, 1)
			require.NoError(t, stacks[0].Incomplete, "at %#x", w.PC()-LoadBias)
			require.Len(t, stacks[0].Frames, len(calls)+1)
			for i, frame := range stacks[0].Frames {
				require.Equal(t, append(callStack{w.PC()}, calls...)[i], frame.PC)
				checked += checkFrame(t, frame, len(calls)-i, lanes, w.PC()-LoadBias)
			}
			steps, deepest = steps+1, max(deepest, len(calls))
		})
		t.Logf("DWARF %d: %d values at %d instructions", version, checked, steps)
		assert.Equal(t, nestDepth+2, deepest)
		for lane := range lanes {
			assert.EqualValues(t, nest(nestDepth, seedOf(lane))["result"], le.Uint32(launch.Memory[wordBytes*lane:]))
		}
	}
}

// checkFrame compares each variable in each lane that made the call, and counts the values.
func checkFrame(t *testing.T, frame *inspect.StackFrame, level int, lanes []int, pc uint64) (checked int) {
	for _, variable := range frame.Variables() {
		mayBeGone := frame.Line <= declaredAt[variable.Name] || frame.Line == closingBrace[frame.Function]
		for lane, value := range variable.Read(1, lanes...) {
			if value.Kind == inspect.KindArray {
				value = variable.Part(uint64(lane)).Read(1, lane)[0]
			}
			want := truth(frame.Function, level, lane)
			if want == nil || mayBeGone && value.Err != nil {
				continue
			}
			checked++
			if value.String() != fmt.Sprint(want[variable.Name]) {
				t.Fatalf("at %#x, %s of %s, %d calls deep, in lane %d: got %v, want %v", pc, variable.Name, frame.Function, level, lane, value, want[variable.Name])
			}
		}
	}
	return checked
}
