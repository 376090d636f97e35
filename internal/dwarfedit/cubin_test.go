package dwarfedit_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/elfpack"
	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/cursor"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
)

// inlinedKernel has calls inlined two deep. Each function has a line of its own, and each
// call too, since nvdisasm prints a chain again only when its innermost line changes.
const inlinedKernel = `__device__ __forceinline__ int inner(int x) { return x * x + (x >> 3); }
__device__ __forceinline__ int leaf(int x) { return (x ^ 77) * x; }
__device__ __forceinline__ int middle(int x, volatile int *p) {
    int t = inner(x);
    p[9] = t;
    return t + leaf(p[3]);
}
extern "C" __global__ void k(volatile int *p) {
    int first = p[threadIdx.x];
    int v = middle(first, p);
    p[2] = v + p[4] * first;
}
extern "C" __global__ void other(int *p) { p[0] = leaf(p[1]); }
`

const sassSize = 16

var sassLine = regexp.MustCompile(`^\s+/\*([0-9a-f]{4})\*/\s+(.*);`)

// listing returns, for each instruction of kernel k, its text and the positions that nvdisasm gives it.
func listing(t *testing.T, cubin []byte, flag string) (instructions, positions []string) {
	_, text, _ := strings.Cut(testtool.Run(t, "nvdisasm", "-c", "-ndf", flag, testtool.WriteTemp(t, "k.cubin", cubin)), "\n.text.k:")
	text, _, _ = strings.Cut(text, "//-------")
	position, isNew := "", true
	for line := range strings.Lines(text) {
		if match := sassLine.FindStringSubmatch(line); match != nil {
			instructions, positions, isNew = append(instructions, match[2]), append(positions, position), true
		} else if strings.Contains(line, "//## ") {
			if isNew {
				position, isNew = "", false
			}
			position += line
		}
	}
	return instructions, positions
}

// functionsAt returns the names of the frames at each instruction of kernel k, which nvdisasm does not print.
func functionsAt(t *testing.T, cubin []byte, count int) (names []string) {
	file, err := inspect.Read(bytes.NewReader(cubin))
	require.NoError(t, err)
	for i := range count {
		place, err := file.In("k", uint64(i*sassSize))
		require.NoError(t, err)
		text := ""
		for _, f := range file.Frames(place) {
			text += f.Function + " "
		}
		names = append(names, text)
	}
	return names
}

// shuffle moves a kernel's instructions at random within its straight code. It puts a NOP
// in place of some, which deletes them. It returns the old index of each new instruction, or -1.
func shuffle(t *testing.T, r *rand.Rand, cubin []byte, name string, instructions []string) (out []byte, order []int, kernel elfpack.KernelMap) {
	isControl := regexp.MustCompile(`BRA|EXIT|BPT|NOP|BSSY|BSYNC|CALL|RET`).MatchString
	for i := range instructions {
		order = append(order, i)
	}
	for range instructions {
		i := r.IntN(len(order))
		j := min(i+r.IntN(6), len(order)-1)
		if !slices.ContainsFunc(instructions[i:j+1], isControl) {
			order[i], order[j] = order[j], order[i]
			if r.IntN(12) == 0 {
				order[i] = -1
			}
		}
	}
	out, kernel.Name = bytes.Clone(cubin), name
	start := int(parse(t, cubin).Section(".text." + name).Offset)
	for to, from := range order {
		source := from
		if from < 0 {
			source = len(order) - 1 // the padding
		} else {
			kernel.Moves = append(kernel.Moves, elfpack.Move{From: uint64(from * sassSize), To: uint64(to * sassSize), Size: sassSize})
		}
		copy(out[start+to*sassSize:], cubin[start+source*sassSize:][:sassSize])
	}
	return out, order, kernel
}

func TestNvdisasmGivesEachMovedInstructionItsOldChain(t *testing.T) {
	for _, flags := range []string{"-arch=sm_75 -lineinfo", "-arch=sm_90 -lineinfo -rdc=true", "-arch=sm_120 -lineinfo", "-arch=sm_90 -G"} {
		t.Run(flags, func(t *testing.T) {
			source := testtool.WriteTemp(t, "k.cu", []byte(inlinedKernel))
			testtool.Run(t, "nvcc", append(strings.Fields(flags), "-cubin", "-o", source+"bin", source)...)
			old := readFile(t, source+"bin")
			instructions, chains := listing(t, old, "-gi")
			_, ptxLines := listing(t, old, "-gp")
			if !strings.HasSuffix(flags, "-G") {
				require.True(t, slices.ContainsFunc(chains, func(chain string) bool { return strings.Count(chain, "inlined at") == 2 }))
			}
			for seed := range uint64(2) {
				binary, order, kernel := shuffle(t, rand.New(rand.NewPCG(seed, 0)), old, "k", instructions)
				out, _ := rewritten(t, binary, old, kernel)
				before, after := functionsAt(t, old, len(order)), functionsAt(t, out, len(order))
				for to, from := range order {
					require.True(t, from < 0 || before[from] == after[to], "%s at %#x", after[to], to*sassSize)
				}
				for flag, want := range map[string][]string{"-gi": chains, "-gp": ptxLines} {
					_, got := listing(t, out, flag)
					for to, from := range order {
						if from >= 0 {
							require.NotEmpty(t, want[from])
							require.Equal(t, want[from], got[to], "%s at %#x", flag, to*sassSize)
						}
					}
				}
			}
		})
	}
}

// liveRanges returns the entries of a cubin's table of virtual registers, each with its type.
func liveRanges(t *testing.T, cubin []byte) map[string][][2]int {
	c, types := cursor.New(contents(t, cubin, ".nv_debug_info_reg_sass")), cursor.New(contents(t, cubin, ".nv_debug_info_reg_type"))
	require.Equal(t, c.CString(), types.CString())
	count := c.U32()
	require.Equal(t, count, types.U32())
	all := map[string][][2]int{}
	for range count {
		key := fmt.Sprintf("word %d of %s in %#x, type %d", c.U32(), c.CString(), c.U32(), types.U8())
		all[key] = append(all[key], [2]int{int(c.U32()), int(c.U32())})
	}
	require.False(t, c.Failed() || c.Left()+types.Left() > 0)
	return all
}

func TestVirtualRegistersAreLiveOnlyWhereTheOrderAllows(t *testing.T) {
	old := readFile(t, "../../testdata/nvidia/saxpy/full.cubin")
	binary, order, kernel := shuffle(t, rand.New(rand.NewPCG(3, 4)), old, "saxpy", make([]string, 0x1200/sassSize))
	out, warnings := rewritten(t, binary, old, kernel)
	assert.Contains(t, warnings, "live ranges of PTX registers")
	before, after := liveRanges(t, old), liveRanges(t, out)
	for key, list := range before {
		for to, from := range order {
			// A register is live after the instruction at start, up to and at the one at end.
			isSafe := slices.ContainsFunc(list, func(r [2]int) bool {
				setter, last := r[0]/sassSize, r[1]/sassSize
				return setter < from && from <= last && slices.Contains(order[:to], setter) &&
					!slices.ContainsFunc(order[:to], func(i int) bool { return i >= last }) &&
					!slices.ContainsFunc(order[to:], func(i int) bool { return i >= 0 && i <= setter })
			})
			isLive := slices.ContainsFunc(after[key], func(r [2]int) bool { return r[0] < to*sassSize && to*sassSize <= r[1] })
			require.True(t, from < 0 || isSafe == isLive, "%s at %#x", key, to*sassSize)
		}
	}
}
