package sass_test

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/internal/isa/sass"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
)

type inputs struct {
	x, y int64
	v, w int32
}

func choose[T any](c bool, a, b T) T {
	if c {
		return a
	}
	return b
}

// arithmetic has expressions of CUDA, and what they mean.
var arithmetic = map[string]func(inputs) int64{
	"x + y":                 func(i inputs) int64 { return i.x + i.y },
	"x - y - v":             func(i inputs) int64 { return i.x - i.y - int64(i.v) },
	"x + y + (unsigned)w":   func(i inputs) int64 { return i.x + i.y + int64(uint32(i.w)) },
	"x * y":                 func(i inputs) int64 { return i.x * i.y },
	"x + 12L * v":           func(i inputs) int64 { return i.x + 12*int64(i.v) },
	"x - 12L * v":           func(i inputs) int64 { return i.x - 12*int64(i.v) },
	"x + 8L * (v >> 1)":     func(i inputs) int64 { return i.x + 8*int64(i.v>>1) },
	"x + (y << 4)":          func(i inputs) int64 { return i.x + i.y<<4 },
	"x - (y << 3) - 77":     func(i inputs) int64 { return i.x - i.y<<3 - 77 },
	"x >> (v & 63)":         func(i inputs) int64 { return i.x >> (i.v & 63) },
	"x << (w & 63)":         func(i inputs) int64 { return i.x << (i.w & 63) },
	"(unsigned long)x >> 9": func(i inputs) int64 { return int64(uint64(i.x) >> 9) },
	"x / 7 + v / 5":         func(i inputs) int64 { return i.x/7 + int64(i.v/5) },
	"(unsigned)v % 61":      func(i inputs) int64 { return int64(uint32(i.v) % 61) },
	"v & ~w | v >> 3 ^ w":   func(i inputs) int64 { return int64(i.v&^i.w | (i.v>>3 ^ i.w)) },
	"min(v, w)":             func(i inputs) int64 { return int64(min(i.v, i.w)) },
	"max(v + 5u, 0u + w)":   func(i inputs) int64 { return int64(max(uint32(i.v)+5, uint32(i.w))) },
	"(unsigned)abs(v | 1)":  func(i inputs) int64 { return int64(max(i.v|1, -(i.v | 1))) },
	"(short)v + (char)w":    func(i inputs) int64 { return int64(int16(i.v)) + int64(int8(i.w)) },
	"x < y ? x + 1 : ~y":    func(i inputs) int64 { return choose(i.x < i.y, i.x+1, ^i.y) },
	"x >= 0ul + y ? v : w":  func(i inputs) int64 { return int64(choose(uint64(i.x) >= uint64(i.y), i.v, i.w)) },
	"(v > 0 | x == y) != (w <= v) ? v : 3": func(i inputs) int64 {
		return int64(choose((i.v > 0 || i.x == i.y) != (i.w <= i.v), i.v, 3))
	},
	"__funnelshift_l(v, w, x)": func(i inputs) int64 {
		return int64(uint64(uint32(i.w))<<32|uint64(uint32(i.v))) << (i.x & 31) >> 32 & 0xffffffff
	},
	"__umul64hi(x, y)": func(i inputs) int64 {
		high, _ := bits.Mul64(uint64(i.x), uint64(i.y))
		return int64(high)
	},
}

// run follows the formulas of a kernel with no branches, and returns the 64 bits that it stores.
func run(sm int, code []byte, i inputs) (stored int64, known bool) {
	parameters, _ := binary.Append(make([]byte, 8), binary.LittleEndian, []int64{i.x, i.y, int64(uint32(i.v)) | int64(i.w)<<32})
	start := choose(sm >= 100, 0x380, choose(sm == 90, 0x210, 0x160))
	registers := map[sass.Reg]uint32{sass.RZ: 0, sass.PT: 1}
	read := func(o sass.Operand) (uint32, bool) {
		switch at := int(o.Value) - start; {
		case o.Kind == sass.Immediate:
			return uint32(o.Value), true
		case o.Kind == sass.Constant && at >= 0 && at < len(parameters):
			return binary.LittleEndian.Uint32(parameters[at:]), true
		case o.Kind != sass.Register:
			return 0, o.Kind == sass.Special // it is thread 0
		}
		word, known := registers[o.Reg]
		return word, known
	}
	for ; ; code = code[sass.Size:] {
		in := sass.Decode(sm, code, 0)
		guard, known := registers[in.Guard.Reg]
		switch {
		case !known || declined(&in) || in.Op == sass.Branch || in.Op == sass.Exit:
			return 0, false
		case (guard == 0) != in.Guard.Not:
			continue
		case in.Op == sass.Store:
			low, hasLow := registers[in.Sources[0].Reg]
			high, hasHigh := registers[in.Sources[0].Reg.Plus(1)]
			return int64(high)<<32 | int64(low), hasLow && hasHigh
		}
		results := map[sass.Reg]uint32{}
		for _, f := range in.Formulas() {
			var words sass.Values
			all := true
			for at, o := range f.Inputs {
				words[at], known = read(o)
				all = all && known
			}
			if all {
				results[f.Result] = f.Eval(&words)
			}
		}
		in.Writes(func(r sass.Reg) {
			registers[r], known = results[r]
			if !known {
				delete(registers, r)
			}
		})
	}
}

// nvcc says what its instructions mean: those that it chooses for an expression must compute it.
func TestFormulasComputeWhatTheSourceSays(t *testing.T) {
	var source strings.Builder
	kernels := map[string]string{}
	for expression := range arithmetic {
		// What depends on the thread goes to the lanes' own registers, and what does not may go to uniform ones.
		for _, own := range []string{"", "long t = threadIdx.x; x ^= t << 32 | t, y ^= t << 33 | t, v ^= t, w ^= t;"} {
			name := fmt.Sprint("k", len(kernels))
			kernels[name] = expression
			fmt.Fprintf(&source, "extern \"C\" __global__ void %s(long *out, long x, long y, int v, int w) { %s *out = %s; }\n", name, own, expression)
		}
	}
	for _, sm := range []int{75, 86, 90, 100, 120} {
		t.Run(strconv.Itoa(sm), func(t *testing.T) {
			t.Parallel()
			cubin := filepath.Join(t.TempDir(), "k.cubin")
			testtool.Run(t, "nvcc", "-cubin", "-w", fmt.Sprintf("-arch=sm_%d", sm), "-o", cubin, testtool.WriteTemp(t, "k.cu", []byte(source.String())))
			sections, random, computed := codeOf(t, cubin), rand.New(rand.NewPCG(1, 2)), 0
			number := func() int64 { // whose words are often equal, or about to carry
				word := func() int64 {
					return []int64{0, 1, 0x7fffffff, 0xffffffff, int64(random.Uint32()), int64(random.Uint32())}[random.IntN(6)]
				}
				return word()<<32 | word()
			}
			for name, expression := range kernels {
				for range 200 {
					i := inputs{number(), number(), int32(number()), int32(number())}
					if got, known := run(sm, sections[".text."+name], i); known {
						require.Equal(t, arithmetic[expression](i), got, "%s, of %#x", expression, i)
						computed++
					}
				}
			}
			t.Logf("%d of %d kernels", computed/200, len(kernels))
			assert.GreaterOrEqual(t, computed, 200*len(kernels)*9/10)
		})
	}
}
