package dump_test

import (
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/dump"
	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
)

// gdbFrame is a frame as cuda-gdb prints it.
type gdbFrame struct {
	pc        uint64
	function  string
	position  string // "file:line", or ""
	variables map[string]string
}

var (
	gdbFrameLine = regexp.MustCompile(`^#(\d+) +0x(\w+) in (.*?)(?:<<<.*>>>)? \(.*?\)(?: at (\S+))?`)
	gdbVariable  = regexp.MustCompile(`^(\w+) = (.*)`)
	gdbNumber    = regexp.MustCompile(`-?\d+\.\d+(?:e[-+]\d+)?`)
	gdbCharacter = regexp.MustCompile(` '[^']*'`)
)

// sameSpelling drops characters' glyphs, and rounds to a float's digits.
func sameSpelling(value string) string {
	return gdbNumber.ReplaceAllStringFunc(gdbCharacter.ReplaceAllString(value, ""), func(number string) string {
		f, _ := strconv.ParseFloat(number, 64)
		return strconv.FormatFloat(f, 'g', 7, 64)
	})
}

// askCUDAGDB returns the stack of each thread.
func askCUDAGDB(t *testing.T, core string, threads []cudaThread) [][]gdbFrame {
	script := "set width 0\nset print symbol off\nset print elements 0\nset print repeats 0\n" +
		"set print frame-info location-and-address\nset print frame-arguments none\ntarget cudacore " + core + "\n"
	for _, thread := range threads {
		index, _ := thread.wave.Thread(thread.lane)
		script += fmt.Sprintf("cuda block %v thread %v\n", thread.wave.Block, index) +
			"echo BEGIN\\n\nbacktrace\nframe apply all -s info args\nframe apply all -s info locals\necho END\\n\n"
	}
	out := testtool.Run(t, "cuda-gdb", "-nx", "-q", "-batch", "-x", testtool.WriteTemp(t, "script", []byte(script)))
	var stacks [][]gdbFrame
	for _, part := range strings.Split(out, "BEGIN\n")[1:] {
		var stack []gdbFrame
		level := 0
		part, _, _ = strings.Cut(part, "END\n")
		for line := range strings.Lines(part) {
			if m := gdbFrameLine.FindStringSubmatch(line); m != nil {
				if level, _ = strconv.Atoi(m[1]); level == len(stack) {
					pc, _ := strconv.ParseUint(m[2], 16, 64)
					stack = append(stack, gdbFrame{pc, m[3], m[4][strings.LastIndexByte(m[4], '/')+1:], map[string]string{}})
				}
			} else if m := gdbVariable.FindStringSubmatch(line); m != nil {
				stack[level].variables[m[1]] = sameSpelling(m[2])
			}
		}
		stacks = append(stacks, stack)
	}
	require.Len(t, stacks, len(threads), out)
	return stacks
}

// withoutLineOnlyFrames keeps the innermost frame of each real call, which is
// all that cuda-gdb shows where only the line table tells of inlining.
func withoutLineOnlyFrames(frames []*inspect.StackFrame) (kept []*inspect.StackFrame) {
	for i, f := range frames {
		if i == 0 || !frames[i-1].Inlined {
			kept = append(kept, f)
		}
	}
	return kept
}

// cuda-gdb prints a register that is dead as if it were the variable, so a value
// of its own counts against us only if it is the true one.
func TestCUDADumpsReadAsInCUDAGDB(t *testing.T) {
	testtool.Find(t, "cuda-gdb")
	for _, c := range cudaCases {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			data := cudaFixture(t, c.name)
			threads := threadsOf(readDump(t, data, dump.Options{}))
			for i, want := range askCUDAGDB(t, testtool.WriteTemp(t, "core", data), threads) {
				thread := threads[i]
				frames := thread.stack(t).Frames
				if c.truth == nil {
					frames = withoutLineOnlyFrames(frames)
				}
				require.Len(t, frames, len(want), "%v: %v", thread, want)
				for level, f := range frames {
					where := fmt.Sprintf("%v, frame %d", thread, level)
					if c.name == "assertion-lineinfo" && level == 1 && f.PC != want[level].pc {
						continue // cuda-gdb takes the return address from a register that has been overwritten
					}
					assert.Equal(t, want[level].pc, f.PC, where)
					if f.Line != 0 || want[level].position != "" {
						assert.Equal(t, want[level].position, fmt.Sprintf("%s:%d", path.Base(f.File), f.Line), where)
					}
					if c.truth != nil {
						assert.Contains(t, want[level].function, f.Function, where)
						compareVariables(t, c, thread, f, want[level].variables)
					}
				}
			}
		})
	}
}

func compareVariables(t *testing.T, c cudaCase, thread cudaThread, f *inspect.StackFrame, theirs map[string]string) {
	truth := c.truth(thread.id(), f)
	assert.Len(t, f.Variables(), len(theirs), "%v in %s", thread, f.Function)
	for _, v := range f.Variables() {
		ours := v.Read(0, thread.lane)[0]
		where := fmt.Sprintf("%v: %s in %s at %v", thread, v.Name, f.Function, f.Place)
		if want, known := truth[v.Name]; ours.Err == nil {
			assert.Equal(t, theirs[v.Name], sameSpelling(ours.String()), where)
		} else if known && !c.gdbGuesses {
			assert.NotEqual(t, fmt.Sprint(want), theirs[v.Name], "%s: we say %v", where, ours.Err)
		}
	}
}
