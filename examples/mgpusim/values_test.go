package mgpusim

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
)

const depthMask = 3

// build compiles HIP or OpenCL with a clang, and links it with lld 22.
func build(t *testing.T, clang, source, flags string) []byte {
	const triple = "-target amdgcn-amd-amdhsa -mcpu=gfx942 "
	object := filepath.Join(t.TempDir(), "k.o")
	flags += map[string]string{".cl": " -cl-std=CL2.0 " + triple, ".hip": " --offload-arch=gfx942 --offload-device-only -nogpuinc"}[filepath.Ext(source)]
	testtool.Run(t, clang, append(strings.Fields(flags), "-g", "-nogpulib", "-S", source, "-o", object+".s")...)
	testtool.Run(t, clang, append(strings.Fields(triple), "-c", object+".s", "-o", object)...)
	testtool.Run(t, "ld.lld", "-shared", "-Bsymbolic", object, "-o", object+".hsaco")
	codeObject, err := os.ReadFile(object + ".hsaco")
	require.NoError(t, err)
	return codeObject
}

// known is a variable's value, and the line after which it has it.
type known struct {
	line  int
	value any
}

func leafOf(x int) int { return x*[]int{3, 5}[x&1] + x + x&1 }

func downOf(depth, x int) int {
	if depth < 0 {
		return 0
	}
	return leafOf(x) + downOf(depth-1, x+10) + x
}

// valuesIn returns the variables of a function in a lane, below a number of calls of down.
func valuesIn(function string, downs, lane int) map[string]known {
	seed := lane + 40
	depth, x := lane&depthMask-(downs-1), seed+10*max(downs-1, 0)
	switch function {
	case "leaf":
		return map[string]known{"x": {0, x}, "product": {11, leafOf(x) - x - x&1}, "sum": {12, leafOf(x)}}
	case "down":
		return map[string]known{
			"depth": {0, depth}, "x": {0, x}, "cells": {17, fmt.Sprintf("{%d, %d}", x, x+1)},
			"both":  {18, fmt.Sprintf("{low = %d, high = %d}", x, depth)},
			"first": {19, leafOf(x)}, "below": {20, downOf(depth-1, x+10)},
		}
	}
	return map[string]known{
		"out": {0, fmt.Sprintf("%#x", MemoryBase)}, "mask": {0, depthMask},
		"id": {25, lane}, "seed": {26, seed}, "cells": {27, fmt.Sprintf("{%d, %d}", seed, seed+1)},
		"first": {28, leafOf(seed)}, "total": {29, downOf(lane&depthMask, seed)},
	}
}

// tally counts what one run has checked.
type tally struct {
	steps, whole, deepest, values, missing, globals int
	sawKernelArray                                  bool
}

// lastOfLine returns the address of the last instruction on a line of the function that holds a PC.
// A variable has its value only after that, since an optimiser may put off a store.
func lastOfLine(w *Wave, pc uint64, line int) (last uint64) {
	start, _ := w.file.At(pc - LoadBias)
	for address := start.Address - start.Offset; ; address += wordBytes {
		place, err := w.file.At(address)
		if err != nil || place.Kernel != start.Kernel {
			return last
		}
		if frames := w.file.Frames(place); len(frames) > 0 && frames[0].Line == line {
			last = LoadBias + address
		}
	}
}

func (c *tally) checkStack(t *testing.T, w *Wave, calls callStack, lane int) {
	at := w.PC() - LoadBias
	stacks, err := w.Stopped().Stacks(lane)
	require.NoError(t, err)
	frames := stacks[0].Frames
	found := returnAddresses(frames)
	require.LessOrEqual(t, len(found), len(calls), "at %#x", at)
	require.True(t, slices.Equal(calls[:len(found)], found), "at %#x: found %x of %x", at, found, calls)
	c.steps++
	if stacks[0].Incomplete == nil {
		require.Len(t, found, len(calls), "at %#x", at)
		c.whole, c.deepest = c.whole+1, max(c.deepest, len(found))
	}
	// How many calls of down lie at or under a frame follows from the calls really made.
	downs := 0
	for _, pc := range append(callStack{w.PC()}, calls...) {
		if place, err := w.file.At(pc - LoadBias); err == nil && strings.Contains(place.Kernel, "down") {
			downs++
		}
	}
	for i, frame := range frames {
		want := valuesIn(frame.Function, downs, lane)
		for _, variable := range frame.Variables() {
			if line := want[variable.Name].line; variable.Name == "cells" && i == 0 && frame.PC <= lastOfLine(w, frame.PC, line) {
				continue
			}
			c.checkValue(t, variable.Name, variable.Read(16, lane)[0], want[variable.Name], frame, i > 0, at)
		}
		if frame.Function == "down" {
			downs--
		}
	}
	for _, global := range frames[0].Globals() {
		want := map[string]string{"base": "40", "primes": "{3, 5, 7}"}[global.Name]
		require.Equal(t, want, global.Read(16, lane)[0].String(), "%s at %#x", global.Name, at)
		c.globals++
	}
}

func (c *tally) checkValue(t *testing.T, name string, got inspect.Value, want known, frame *inspect.StackFrame, isCaller bool, at uint64) {
	switch text := got.String(); {
	case want.value == nil || want.line > 0 && frame.Line <= want.line:
	case strings.Contains(text, "<"):
		if isCaller {
			c.missing++
		}
	case text != fmt.Sprint(want.value):
		t.Errorf("at %#x, %s of %s, line %d, is %s and not %v", at, name, frame.Function, frame.Line, text, want.value)
	default:
		c.values++
		c.sawKernelArray = c.sawKernelArray || name == "cells" && frame.Function == "start"
	}
}

func TestWhatIsShownOfClangsCodeIsTrueAtEveryInstruction(t *testing.T) {
	for _, clang := range []string{"clang-22", "clang-23"} {
		for _, language := range []string{"hip", "cl"} {
			for _, flags := range []string{"-O0 -DALIGNMENT=64", "-O2 -DALIGNMENT=4", "-O2 -mllvm -enable-ipra=0 -DALIGNMENT=128"} {
				t.Run(clang+" "+language+" "+flags, func(t *testing.T) {
					c := runValues(t, build(t, clang, "testdata/values."+language, flags))
					t.Logf("%+v", c)
					assert.GreaterOrEqual(t, c.deepest, depthMask+2)
					assert.Equal(t, c.steps, c.whole, "every backtrace is whole")
					assert.Equal(t, 2*c.steps, c.globals)
					assert.True(t, c.sawKernelArray)
					assert.Greater(t, c.values, c.steps)
					if strings.HasPrefix(flags, "-O0") {
						assert.Zero(t, c.missing, "callers have all their values")
					}
				})
			}
		}
	}
}

func runValues(t *testing.T, codeObject []byte) (c tally) {
	const items = 8
	launch := Launch{
		Kernel: "start", Arguments: le.AppendUint32(le.AppendUint64(nil, MemoryBase), depthMask),
		Memory: make([]byte, items*wordBytes), Groups: 1, GroupSize: items,
	}
	waves, err := Start(codeObject, launch)
	require.NoError(t, err)
	var calls callStack
	entered := []uint64{1<<items - 1} // the lanes that made each call, outermost first
	runAll(t, waves, func(w *Wave) {
		for _, lane := range []int{0, 2, 7} {
			if entered[len(calls)]>>lane&1 != 0 {
				c.checkStack(t, w, calls, lane)
			}
		}
		depth := len(calls)
		calls.follow(w)
		if len(calls) > depth {
			entered = append(entered[:depth+1], w.state.EXEC())
		}
	})
	for lane := range items {
		require.EqualValues(t, downOf(lane&depthMask, lane+40)+leafOf(lane+40), le.Uint32(launch.Memory[wordBytes*lane:]), "the simulator's result in lane %d", lane)
	}
	return c
}
