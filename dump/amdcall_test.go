package dump_test

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The offsets and registers are those of llvm-objdump's listing of calls.hsaco,
// in which the kernel calls its twin, and that calls blend.
func TestCoreThroughClangsCalls(t *testing.T) {
	const (
		inKernel, inTwin  = codeAt + 0x1df8, codeAt + 0x1bd0 // the return addresses
		twinFrame, inside = 0x400, 0x1000                    // the frame pointers of the twin and of blend
	)
	program := withProgram(t, "../testdata/amdgpu/calls-gfx90a-O0-dw5/calls.hsaco")
	for _, c := range []struct {
		name    string
		pc      uint64
		sgprs   map[int]uint64
		inLanes uint64 // lanes 0 and 1 of v10
		want    string
	}{
		{"in a leaf", 0x19a8, map[int]uint64{30: inTwin, 11: twinFrame, 33: inside}, inKernel, "blend:9 twin:15 t=7 calls"},
		{"at its entry", 0x1900, map[int]uint64{30: inTwin, 33: twinFrame}, inKernel, "blend:8 twin:15 t=7 calls"},
		{"at its return", 0x19e4, map[int]uint64{30: inTwin, 33: twinFrame}, inKernel, "blend:10 twin:15 t=7 calls"},
		{"after a call has used s30", 0x1bd8, map[int]uint64{30: inTwin, 33: twinFrame}, inKernel, "twin:15 t=7 calls"},
		{"after v10 is restored", 0x1c84, map[int]uint64{30: inKernel}, inTwin, "twin:16 t=<unavailable> calls"},
		{"no return address", 0x19a8, map[int]uint64{30: inTwin + 4, 33: inside}, inKernel, "blend:9"},
	} {
		core := &builtCore{version: 90010, abi: 10, setUp: true, uri: blurURI, entry: codeAt + 0x1d00, scratch: make([]byte, scratchBytes)}
		g := builtGroup{lanes: 64, vgprs: 16, sgprs: 48}
		w := core.wave(&g, codeAt+c.pc, 1)
		w.ttmps[6] = 1
		core.stop(&w, 0, 1<<11)
		for n, value := range c.sgprs {
			binary.LittleEndian.PutUint64(w.sgprs[4*n:], value)
		}
		binary.LittleEndian.PutUint64(w.vectors[10*256:], c.inLanes)
		for at := twinFrame; at < inside; at += 256 { // all of the twin's frame, in lane 0
			core.scratch[at] = 7
		}
		g.waves = []builtWave{w}
		core.xccs = [][]builtGroup{{g}}

		stopped := readDump(t, core.bytes(), program).Waves[0].Stopped()
		x, err := stopped.Explain()
		require.NoError(t, err, c.name)
		var got []string
		for _, f := range x.Frames {
			name := strings.Replace(f.Place.Kernel, "__clang_ocl_kern_imp_calls", "twin", 1)
			if name != "calls" {
				name += fmt.Sprint(":", f.Line)
			}
			got = append(got, name)
			for _, v := range f.Variables {
				if v.Name == "t" {
					got = append(got, fmt.Sprint("t=", v.Values[0]))
				}
			}
		}
		assert.Equal(t, c.want, strings.Join(got, " "), c.name)
	}
}
