package spirv

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/target"
)

// shapes make modules of n units. Each unit has a file, a struct that points to
// the one before, a variable with a value, and an inlined call.
var shapes = map[string]func(n int) []byte{
	// One function, whose n variables all stay live, and whose n branches lead to one exit.
	"OneKernel": func(n int) []byte { return growingModule(n, n) },
	"Kernels":   func(n int) []byte { return growingModule(n, 10) },
}

func growingModule(units, perKernel int) []byte {
	a := newAssembler(shaderSet)
	callee := a.function("callee", 1, a.unit)
	parameter := a.local("x", a.intType, callee, num(1))
	typ := a.intType
	for first := 0; first < units; first += perKernel {
		f, exit := a.function(fmt.Sprint("k", first), 1, a.unit), a.id()
		a.op(opEntryPoint, 6, a.last+1, lit(fmt.Sprint("k", first)))
		a.begin(f)
		for i := first; i < first+perKernel; i++ {
			a.source = a.debug(debugSource, fmt.Sprint("f", i, ".h"))
			typ = a.structure(fmt.Sprint("s", i), 128, a.member("n", a.intType, 0, 32, 0), a.member("p", a.debug(debugPointer, typ, num(5), num(0)), 64, 64, 0))
			a.debug(debugScope, f)
			a.line(i + 1)
			x, next := a.work(), a.id()
			a.debug(debugValue, a.local(fmt.Sprint("v", i), typ, f), x, a.empty, size(0))
			a.debug(debugScope, callee, a.debug(debugInlinedAt, num(i+1), f))
			a.debug(debugValue, parameter, x, a.empty)
			a.op(opBranchConditional, x, next, exit)
			a.op(opLabel, next)
		}
		a.op(opBranch, exit)
		a.op(opLabel, exit)
		a.end()
	}
	return a.bytes()
}

// compile acts as a compiler that gives each instruction 16 bytes, and each value a register.
func compile(t testing.TB, data []byte) *Importer {
	im, err := start(data, target.AMDGPU)
	require.NoError(t, err)
	for i, entry := range im.p.EntryPoints() {
		instructions := im.bodies[i].instructions
		end := dwarfgen.Offset(16 * len(instructions))
		k := im.Kernel(entry.Name, entry.Function, nil)
		k.Kernel().SetSize(end)
		for j, in := range instructions {
			if offset := dwarfgen.Offset(16 * j); !in.op.isDebug() {
				if k.At(offset, in.word); in.typ != 0 {
					k.Bind(in.id, offset, end, dwarfgen.Uniform(target.SGPR(j%100)))
				}
			}
		}
	}
	require.NoError(t, im.Finish())
	_, err = im.m.Sections()
	require.NoError(t, err)
	return im
}

func BenchmarkImport(b *testing.B) {
	for _, shape := range []string{"OneKernel", "Kernels"} {
		for _, units := range []int{1000, 10000, 100000} {
			b.Run(fmt.Sprint(shape, "/", units), func(b *testing.B) {
				data := shapes[shape](units)
				b.SetBytes(int64(len(data)))
				b.ReportAllocs()
				for b.Loop() {
					compile(b, data)
				}
			})
		}
	}
}

// Steps are counted, not timed.
func TestWorkGrowsInProportion(t *testing.T) {
	work := func(units int) float64 {
		data := shapes["OneKernel"](units)
		im := mustStart(t, data)
		im.Listing("module")
		require.NoError(t, im.Finish())
		return float64(baseWork + workPerWord*int64(len(data)/4) - im.workLeft)
	}
	assert.InDelta(t, 10, work(2000)/work(200), 0.5)
	assert.Empty(t, compile(t, shapes["Kernels"](100)).Warnings())
}
