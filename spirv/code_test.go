package spirv

import (
	"debug/dwarf"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/target"
	"github.com/dwarfgen/dwarfgen/visamap"
)

var rax, rdx = dwarfgen.Uniform(target.RAX), dwarfgen.Uniform(target.RDX)

// In this loop, acc is 0, then the phi 45, then the sum 35, and after the loop
// nothing: the optimiser dropped that DebugValue.
func TestValuesHoldOnlyWhereTheyAreInForce(t *testing.T) {
	im := mustStart(t, readCase(t, "cl_inline"))
	k := im.Kernel("nested", 0, make([]byte, 0x80))
	for i, id := range []ID{25, 33, 48, 59, 35, 43, 38, 41} {
		k.At(dwarfgen.Offset(0x10*i), im.wordOf(id))
	}
	k.BindAlways(45, rax)
	k.BindAlways(35, rdx)
	k.Bind(26, 0x08, 0x80, dwarfgen.Uniform(target.RCX))
	k.Bind(51, 0x28, 0x38, dwarfgen.Uniform(target.XMM(0)))
	out := finish(t, im)
	assert.Equal(t, []string{"10-20 DW_OP_implicit_value 0x4 0x00 0x00 0x00 0x00", "20-50 DW_OP_reg0 RAX", "50-60 DW_OP_reg1 RDX"}, out.locations("acc"))
	assert.Equal(t, []string{"10-80 DW_OP_reg2 RCX"}, out.locations("gid"))
	assert.Equal(t, []string{"30-38 DW_OP_reg17 XMM0"}, out.locations("x"), "of the first call only")
	assert.Equal(t, "2 square@5 norm2@16 {} {} {} nested", out.frames(0x30))
	assert.Contains(t, out.dump("--verify"), "No errors.")
}

func TestCalleeValuesInTheCallersScope(t *testing.T) {
	im := mustStart(t, readCase(t, "hlsl_lights"))
	k := im.Kernel("lights", 0, make([]byte, 0x20)) // the only entry point
	k.At(0, im.wordOf(429))
	k.At(0x10, im.wordOf(565))
	k.Bind(429, 0, 0x20, rax)
	out := finish(t, im)
	assert.Equal(t, []string{"10-20 DW_OP_reg0 RAX", "10-20 DW_OP_reg0 RAX"}, out.locations("d"), "in shade and in falloff")
}

// calls is a kernel k that passes its variable v to a function twice.
type calls struct {
	data                       []byte
	storage, shared, parameter ID
	first, second, inCallee    ID
}

func newCalls() calls {
	var c calls
	a := newAssembler(shaderSet)
	k, f := a.function("k", 1, a.unit), a.function("f", 10, a.unit)
	c.shared = a.variable(a.uint, 4)
	a.global("shared", a.intType, c.shared)
	pointer := a.def(opTypePointer, 7, a.uint)
	callee := a.value(opFunction, a.void, 0, 0)
	c.parameter = a.value(opFunctionParameter, pointer)
	a.def(opLabel)
	a.debug(debugDeclare, a.local("p", a.intType, f, num(1)), c.parameter, a.empty)
	a.debug(debugDefinition, f, callee)
	a.line(11)
	c.inCallee = a.work()
	a.end()
	a.begin(k)
	c.storage = a.value(opVariable, pointer, 7)
	v := a.local("v", a.intType, k)
	a.debug(debugDeclare, v, c.storage, a.empty)
	a.debug(debugValue, v, size(1), a.empty)
	a.debug(debugValue, a.local("n", a.intType, k), size(5), a.empty)
	a.line(3)
	c.first = a.value(opFunctionCall, a.void, callee, c.storage)
	a.line(4)
	c.second = a.value(opFunctionCall, a.void, callee, c.storage)
	a.end()
	c.data = a.bytes()
	return c
}

func TestSubroutinesAndCallsTheCompilerInlined(t *testing.T) {
	c := newCalls()
	im := mustStart(t, c.data)
	k := im.Kernel("k", 0, make([]byte, 0x50))
	k.At(0x40, im.wordOf(c.inCallee))
	k.At(0, 0)
	inlined := k.Inline(im.wordOf(c.first))
	inlined.At(0x10, im.wordOf(c.inCallee))
	k.At(0x20, im.wordOf(c.second))
	k.At(0x30, im.wordOf(c.shared))
	k.BindAlways(c.storage, dwarfgen.Memory(target.Private, 0x10))
	inlined.BindPointee(c.parameter, 0x10, 0x20, rdx)
	k.BindPointee(c.parameter, 0x40, 0x50, dwarfgen.Indirect(target.Private, rax, 0))
	k.Bind(c.parameter, 0x40, 0x50, rax)
	out := finish(t, im)
	for address, want := range map[uint64]string{0: "0 k", 0x10: "11 f@3 k", 0x20: "4 k", 0x30: "0 k", 0x40: "11 f"} {
		assert.Equal(t, want, out.frames(address))
	}
	assert.Equal(t, []string{"10-20 DW_OP_reg1 RDX", "40-50 DW_OP_breg0 RAX+0"}, out.locations("p"))
	require.Len(t, out.locations("v"), 1, "memory outweighs the DebugValue")
	assert.Contains(t, out.locations("v")[0], "0x10")
	assert.Equal(t, []string{"10-40 DW_OP_implicit_value 0x4 0x05 0x00 0x00 0x00"}, out.locations("n"))
	assert.Empty(t, im.Warnings())
	assert.Contains(t, out.dump("--verify"), "No errors.")
}

func TestBindingOnlyThePointerPlacesNothing(t *testing.T) {
	c := newCalls()
	im := mustStart(t, c.data)
	k := im.Kernel("f", 0, make([]byte, 0x10))
	k.At(0, im.wordOf(c.inCallee))
	k.BindAlways(c.parameter, rax)
	out := finish(t, im)
	assert.Empty(t, out.locations("p"))
	assert.Contains(t, out.warnings(), "only the pointer is bound")
}

func TestGlobalsForAllKernelsAndForOne(t *testing.T) {
	c := newCalls()
	im := mustStart(t, c.data)
	im.BindGlobal(c.shared, dwarfgen.Raw([]byte{0x31}))
	k := im.Kernel("k", 0, make([]byte, 0x10))
	k.At(0, im.wordOf(c.first))
	k.Bind(c.shared, 4, 8, rax)
	out := finish(t, im)
	assert.ElementsMatch(t, []string{"DW_OP_lit1", "4-8 DW_OP_reg0 RAX"}, out.locations("shared"))
	assert.Subset(t, out.summary(), []string{"var - shared k.cl:1 int", "var k shared k.cl:1 int"})
}

func TestLocalArrayOfAKernel(t *testing.T) {
	for _, inKernel := range []bool{false, true} {
		im := mustStart(t, readCase(t, "cl_types"))
		k := im.Kernel("types", 0, make([]byte, 0x10))
		k.At(0, 0)
		bind := im.BindGlobal
		if inKernel {
			bind = k.BindAlways
		}
		for id := range im.uses {
			if im.Holdings(id)[0].Name == "tile" {
				bind(id, dwarfgen.Raw([]byte{0x31}))
			}
		}
		out := finish(t, im)
		assert.Equal(t, []string{"DW_OP_lit1"}, out.locations("tile"))
		assert.Equal(t, "types", out.find(dwarf.TagVariable, "tile").owner())
	}
}

func TestWrapperBelongsToItsKernel(t *testing.T) {
	im := mustStart(t, readCase(t, "cl_inline"))
	assert.Equal(t, []EntryPoint{{"nested", 73}}, im.p.EntryPoints())
	const wrappersCall = 78
	k := im.Kernel("symbol", 73, make([]byte, 0x20))
	assert.Same(t, k, k.Inline(im.wordOf(wrappersCall)))
	k.At(0, im.wordOf(wrappersCall))
	k.At(0x10, im.wordOf(25))
	out := finish(t, im)
	assert.Equal(t, "0 nested", out.frames(0))
	assert.Equal(t, "11 nested", out.frames(0x10))
}

func TestCompilerWithAVirtualISA(t *testing.T) {
	im := mustStart(t, readCase(t, "cl_inline"))
	k := im.Kernel("nested", 0, make([]byte, 0x20))
	for i, id := range []ID{25, 59} {
		scope, pos := k.Locate(im.wordOf(id))
		scope.Begin(visamap.Index(i), pos)
		scope.End(visamap.Index(i + 1))
	}
	k.Kernel().SetIndexMap([]visamap.Entry{{Offset: 0, Index: 0}, {Offset: 0x10, Index: 1}})
	holdings := im.Holdings(59)
	require.Equal(t, []string{"sq", "total"}, []string{holdings[0].Name, holdings[1].Name})
	k.Variable(holdings[0]).LiveIndexes(1, 2, rax)
	out := finish(t, im)
	assert.Equal(t, "2 square@5 norm2@16 {} {} {} nested", out.frames(0x10))
	assert.Equal(t, []string{"10-20 DW_OP_reg0 RAX"}, out.locations("sq"))
}

func TestAValueWithAnAddendIsLeftToTheCompiler(t *testing.T) {
	a := newAssembler(openCLSet)
	f := a.function("f", 1, a.unit)
	less := a.expression([]any{num(operationConstant), num(3)}, []any{num(operationMinus)}, []any{num(operationStackValue)})
	a.begin(f)
	x := a.work()
	a.debug(debugValue, a.local("v", a.intType, f), x, less)
	a.debug(debugValue, a.local("c", a.intType, f), size(1), less)
	next := a.work()
	a.end()
	im := mustStart(t, a.bytes())
	k := im.Kernel("f", 0, make([]byte, 8))
	k.At(0, im.wordOf(next))
	k.Bind(x, 0, 8, rax)
	assert.EqualValues(t, -3, im.Holdings(x)[0].Addend)
	out := finish(t, im)
	assert.Empty(t, out.locations("v"))
	assert.Equal(t, []string{"0-8 DW_OP_implicit_value 0x4 0xfe 0xff 0xff 0xff"}, out.locations("c"))
	assert.Contains(t, out.warnings(), "must be computed")
}

func TestErrShowsAFaultBeforeFinish(t *testing.T) {
	for want, call := range map[error]func(*Code){
		dwarfgen.ErrInvalid: func(k *Code) { k.At(0, 6) },
		dwarfgen.ErrHandle:  func(k *Code) { k.Kernel().At(0, dwarfgen.New(target.X86_64).File("other", "").Pos(1, 1)) },
	} {
		im := mustStart(t, newCalls().data)
		k := im.Kernel("k", 0, make([]byte, 4))
		require.NoError(t, im.Err())
		call(k)
		err := im.Err()
		assert.ErrorIs(t, err, want)
		assert.ErrorAs(t, err, new(*Error))
		assert.Equal(t, err, im.Finish())
	}
}

func TestWrongCalls(t *testing.T) {
	c := newCalls()
	foreign := mustStart(t, c.data).Holdings(c.storage)[0]
	for want, call := range map[string]func(*Importer, *Code){
		`no function "other"`:                 func(im *Importer, _ *Code) { im.Kernel("other", 0, nil).At(0, 0) },
		"is not a function":                   func(im *Importer, _ *Code) { im.Kernel("other", c.first, nil).BindAlways(c.storage, rax) },
		`two kernels are named "k"`:           func(im *Importer, _ *Code) { im.Kernel("k", 0, nil) },
		"word 6: no instruction":              func(_ *Importer, k *Code) { k.At(0, 6) },
		"word 99999: no instruction":          func(_ *Importer, k *Code) { k.Locate(99999) },
		"is not a call":                       func(im *Importer, k *Code) { k.Inline(im.wordOf(c.storage)).At(0, 0) },
		"id 9999 is not defined":              func(_ *Importer, k *Code) { k.Bind(9999, 0, 1, rax) },
		"is reversed":                         func(_ *Importer, k *Code) { k.Bind(c.storage, 2, 1, rax) },
		"bound in a kernel":                   func(im *Importer, _ *Code) { im.BindGlobal(c.storage, rax) },
		"does not come from this import":      func(_ *Importer, k *Code) { k.Variable(foreign).Always(rax) },
		"the import is already finished":      func(im *Importer, _ *Code) { require.NoError(t, im.Finish()) },
		`variable "v": the location is missi`: func(_ *Importer, k *Code) { k.BindAlways(c.storage, dwarfgen.Location{}) },
	} {
		im := mustStart(t, c.data)
		k := im.Kernel("k", 0, make([]byte, 4))
		k.At(0, im.wordOf(c.first))
		call(im, k)
		err := im.Finish()
		assert.ErrorContains(t, err, want)
		assert.ErrorAs(t, err, new(*Error))
	}
}
