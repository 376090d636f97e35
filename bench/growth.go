package bench

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/elfpack"
	"github.com/dwarfgen/dwarfgen/target"
	"github.com/dwarfgen/dwarfgen/visamap"
)

// Growth is a module with many of one thing. It is written as an ELF file at
// two scales, to show whether the cost keeps in step with the count.
type Growth struct {
	Name    string
	Count   int // at scale 1
	prepare preparer
}

// preparer generates the input for n things, and returns what writes them.
type preparer func(t target.Target, n int) func() error

// GrowthTargets has a target with one code section and one with a section for
// each kernel.
var GrowthTargets = []target.Target{target.X86_64, target.Intel}

// GrowthScales are the multiples of Growth.Count that are measured.
var GrowthScales = []int{1, 10}

// Growths lists the things that a module can have many of. Those that are not
// kernels are all in one kernel.
var Growths = []Growth{
	{"rows", 100_000, written(rowsInOrder)},
	{"shuffled-rows", 30_000, written(shuffledRows)},
	{"kernels", 4000, written(kernels)},
	{"kernels-and-types", 1000, written(distinctKernels)},
	{"attached-kernels", 2000, attachedKernels},
	{"subroutines", 4000, written(subroutines)},
	{"files", 5000, written(files)},
	{"types", 5000, written(types)},
	{"variables", 10_000, written(variables)},
	{"live-ranges", 20_000, written(liveRanges)},
	{"inlined-calls", 5000, written(inlinedCalls)},
	{"inlined-functions", 5000, written(inlinedFunctions)},
	{"inlined-variables", 5000, written(inlinedVariables)},
	{"visa-instructions", 20_000, written(virtualInstructions)},
	{"visa-long-lives", 4000, written(virtualLongLives)},
	{"visa-kernels", 1000, written(virtualKernels)},
	{"visa-subroutines", 1000, writtenIn(smallKernel, virtualSubroutines)},
	{"spirv-kernels", 500, imported(shaderKernels)},
	{"spirv-variables", 2000, imported(shaderVariables)},
	{"spirv-long-lives", 2000, imported(shaderLongLives)},
	{"spirv-values", 2000, imported(shaderValues)},
	{"spirv-types", 2000, imported(shaderTypes)},
	{"spirv-inlined-calls", 2000, imported(shaderCalls)},
}

// JobName returns the name that Prepare knows the growth by.
func (g Growth) JobName(t target.Target, scale int) string {
	return fmt.Sprintf("%s/%s/%dx", g.Name, t, scale)
}

func prepareGrowth(name string) Job {
	for _, g := range Growths {
		for _, t := range GrowthTargets {
			for _, scale := range GrowthScales {
				if g.JobName(t, scale) == name {
					write := g.prepare(t, g.Count*scale)
					return func() (elfpack.Debug, error) { return elfpack.Debug{}, write() }
				}
			}
		}
	}
	return nil
}

const (
	instructionSize = 16
	smallKernel     = 16 // instructions
)

// material is what a compiler has before it calls the library.
type material struct {
	count    int
	names    []string // count distinct ones
	shuffled []int    // the numbers below count
	code     []byte   // shared by all kernels
	// schedule maps instructions to virtual ones, with neighbours swapped.
	schedule []visamap.Entry
}

func newMaterial(n, instructions int) *material {
	in := &material{
		count:    n,
		names:    numbered("name%d", n),
		shuffled: rand.New(rand.NewPCG(1, 1)).Perm(n),
		code:     make([]byte, offset(instructions)),
		schedule: make([]visamap.Entry, instructions),
	}
	for i := range in.schedule {
		in.schedule[i] = visamap.Entry{Offset: offset(i), Index: visamap.Index(i ^ 1)}
	}
	return in
}

func offset(instruction int) dwarfgen.Offset { return dwarfgen.Offset(instruction * instructionSize) }

// builder is a module and what most growths put in it.
type builder struct {
	*material
	m       *dwarfgen.Module
	file    dwarfgen.File
	integer dwarfgen.Type
}

func newBuilder(t target.Target, in *material) *builder {
	m := dwarfgen.New(t)
	return &builder{material: in, m: m, file: m.File("k.cl", ""), integer: m.Signed("int", 4)}
}

// written makes a growth of a function that fills a module.
func written(fill func(*builder)) preparer { return writtenIn(2, fill) }

// writtenIn is written with room for so many instructions for each thing.
func writtenIn(instructions int, fill func(*builder)) preparer {
	return func(t target.Target, n int) func() error {
		in := newMaterial(n, instructions*n+smallKernel)
		return func() error {
			b := newBuilder(t, in)
			fill(b)
			return b.m.WriteELF(io.Discard)
		}
	}
}

func (b *builder) pos(i int) dwarfgen.Pos { return b.file.Pos(1+i/3, 1+i%40) }

func (b *builder) kernel(name string, instructions int) dwarfgen.Kernel {
	k := b.m.Kernel(name, b.pos(0), b.code[:offset(instructions)])
	setLanes(b.m.Target(), k)
	return k
}

func (b *builder) register(i int) dwarfgen.Location { return register(b.m.Target(), i) }

func setLanes(t target.Target, k dwarfgen.Kernel) {
	if t == target.Intel {
		k.SetLanes(16)
	}
}

// register returns one of a few typed locations, never the same for i and i+1.
func register(t target.Target, i int) dwarfgen.Location {
	if t == target.Intel {
		return dwarfgen.PerLane(target.GRF(10 + 2*(i%32)))
	}
	return dwarfgen.Uniform(target.XMM(i % 16))
}

func rowsInOrder(b *builder) {
	k := b.kernel("k", b.count)
	for i := range b.count {
		k.At(offset(i), b.pos(i))
	}
}

func shuffledRows(b *builder) {
	k := b.kernel("k", b.count)
	for _, i := range b.shuffled {
		k.At(offset(i), b.pos(i))
	}
}

func kernels(b *builder) {
	for i, name := range b.names {
		k := b.kernel(name, smallKernel)
		for j := range smallKernel {
			k.At(offset(j), b.pos(i+j))
		}
		k.Var("v", b.integer).Live(offset(1), offset(4), b.register(i))
	}
}

// distinctKernels gives each kernel a file, a type and an inlined function of its own.
func distinctKernels(b *builder) {
	for _, name := range b.names {
		k, pos := b.kernel(name, smallKernel), b.m.File(name, "").Pos(1, 1)
		k.Inline(b.m.Function(name, pos), pos).At(offset(1), pos)
		k.Var("v", b.m.Typedef(dwarfgen.Typedef{Name: name, Type: b.integer, Pos: pos}))
	}
}

// attachedKernels adds debug information to a binary that has only the code.
func attachedKernels(t target.Target, n int) func() error {
	in := newMaterial(n, smallKernel)
	var binary bytes.Buffer
	err := writeBareKernels(&binary, newBuilder(t, in))
	return func() error {
		if err != nil {
			return err
		}
		b := newBuilder(t, in)
		kernels(b)
		return b.m.Attach(io.Discard, bytes.NewReader(binary.Bytes()))
	}
}

func writeBareKernels(w io.Writer, b *builder) error {
	for _, name := range b.names {
		b.kernel(name, smallKernel)
	}
	return b.m.WriteELF(w)
}

func subroutines(b *builder) {
	k := b.kernel("k", 2*b.count+1)
	k.At(0, b.pos(0))
	for i, name := range b.names {
		r := k.Subroutine(name, b.pos(i))
		r.At(offset(2*i+1), b.pos(i))
		r.At(offset(2*i+2), b.pos(i+3))
		r.Var("v", b.integer).Always(b.register(i))
	}
}

func files(b *builder) {
	k := b.kernel("k", b.count)
	for i, name := range b.names {
		k.At(offset(i), b.m.File(name, "").Pos(1+i%100, 1))
	}
}

// types makes each struct point to an earlier one, and gives it a variable.
func types(b *builder) {
	k := b.kernel("k", smallKernel)
	structs := []dwarfgen.Type{b.integer}
	for i, name := range b.names {
		t := b.m.Struct(dwarfgen.Composite{Name: name, Size: 24, Members: []dwarfgen.Member{
			{Name: "next", Type: b.m.Pointer(structs[i/2], target.DefaultSpace)},
			{Name: "values", Type: b.m.Array(b.integer, 4), Offset: 8},
		}})
		structs = append(structs, t)
		k.Var(name, b.m.Const(t))
	}
}

func variables(b *builder) {
	k := b.kernel("k", b.count+4)
	for i, name := range b.names {
		k.Var(name, b.integer).DeclaredAt(b.pos(i)).
			Live(offset(i), offset(i+2), b.register(i)).
			Live(offset(i+2), offset(i+4), b.register(i+1))
	}
}

// liveRanges moves one variable at every instruction, told in no order.
func liveRanges(b *builder) {
	v := b.kernel("k", b.count).Var("v", b.integer)
	for _, i := range b.shuffled {
		v.Live(offset(i), offset(i+1), b.register(i))
	}
}

// inline gives each of count calls a block, a variable and two pieces of code.
func (b *builder) inline(callee func(i int) dwarfgen.Function, variable func(i int) string) {
	k := b.kernel("k", 2*b.count)
	for i := range b.count {
		call := k.Inline(callee(i), b.pos(i))
		call.At(offset(i), b.pos(3))
		call.Block(b.pos(6)).At(offset(b.count+i), b.pos(6))
		call.Var(variable(i), b.integer).Live(offset(i), offset(i+1), b.register(i))
	}
}

func inlinedCalls(b *builder) {
	f := b.m.Function("f", b.pos(0))
	b.inline(func(int) dwarfgen.Function { return f }, func(int) string { return "v" })
}

func inlinedFunctions(b *builder) {
	b.inline(func(i int) dwarfgen.Function { return b.m.Function(b.names[i], b.pos(i)) }, func(int) string { return "v" })
}

// inlinedVariables calls one function twice, with the same many variables.
func inlinedVariables(b *builder) {
	k, f := b.kernel("k", 2), b.m.Function("f", b.pos(0))
	for c := range 2 {
		call := k.Inline(f, b.pos(c))
		call.At(offset(c), b.pos(3))
		for i, name := range b.names {
			call.Var(name, b.integer).Always(b.register(i))
		}
	}
}

// emit records the virtual instructions [first, end), two to an IR instruction,
// with a short-lived variable for every eight.
func (b *builder) emit(s dwarfgen.Scope, first, end int) {
	for i := first; i < end; i += 2 {
		s.Begin(visamap.Index(i), b.pos(i))
		s.End(visamap.Index(i + 2))
		if i%8 == 0 {
			s.Var("v", b.integer).LiveIndexes(visamap.Index(i), visamap.Index(i+7), b.register(i))
		}
	}
}

func virtualInstructions(b *builder) {
	k := b.kernel("k", 2*b.count)
	b.emit(k.Scope, 0, 2*b.count)
	k.SetIndexMap(b.schedule[:2*b.count])
}

// virtualLongLives has variables that each live through half of the kernel.
func virtualLongLives(b *builder) {
	k := b.kernel("k", 2*b.count)
	b.emit(k.Scope, 0, 2*b.count)
	for i, name := range b.names {
		k.Var(name, b.integer).LiveIndexes(visamap.Index(i), visamap.Index(b.count+i), b.register(i))
	}
	k.SetIndexMap(b.schedule[:2*b.count])
}

func virtualKernels(b *builder) {
	for _, name := range b.names {
		k := b.kernel(name, smallKernel)
		b.emit(k.Scope, 0, smallKernel)
		k.SetIndexMap(b.schedule[:smallKernel])
	}
}

// virtualSubroutines share their kernel's map.
func virtualSubroutines(b *builder) {
	k := b.kernel("k", smallKernel*b.count)
	b.emit(k.Scope, 0, smallKernel)
	for i := 1; i < b.count; i++ {
		b.emit(k.Subroutine(b.names[i], b.pos(i)).Scope, smallKernel*i, smallKernel*(i+1))
	}
	k.SetIndexMap(b.schedule[:smallKernel*b.count])
}
