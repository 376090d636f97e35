package spirv

import (
	"debug/dwarf"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/target"
)

func TestLaterShaderSets(t *testing.T) {
	a := newAssembler("NonSemantic.Shader.DebugInfo.101")
	a.global("b", a.debug(debugBasic, "half_t", size(16), num(encodingFloat), num(0), num(0)), a.none)
	a.global("e", a.debug(debugBasic, "fp8", size(8), num(encodingFloat), num(0), num(4215)), a.none)
	a.global("v", a.debug(debugVectorByID, a.intType, size(5)), a.none)
	a.global("m", a.debug(debugCooperativeMatrix, a.intType, size(3), size(16), size(16), size(0)), a.none)
	a.global("lost", 0, a.none) // glslang 12's buffer reference
	out := list(t, a.bytes())
	assert.Subset(t, out.summary(), []string{
		"typedef half_t bfloat16", "typedef fp8 float8_e5m2", "var - v k.cl:1 vector(int,5)", "var - m k.cl:1 cooperative matrix", "var - lost k.cl:1 void",
	})
	assert.Contains(t, out.warnings(), "operand 1 is id 0")
}

func TestTranslatorSet200(t *testing.T) {
	a := newAssembler(set200)
	module := a.debug(debugModule, "m", a.source, num(1), a.unit)
	f, g := a.function("f", 1, module), a.function("g", 9, a.unit)
	a.global("a", a.debug(debugArray, a.intType, a.debug(debugSubrange, size(0xfffffffe), size(2), a.none), a.debug(debugSubrange, a.none, a.none, size(3))), a.none)
	a.global("z", a.basic("complex", 64, encodingComplex), a.none)
	a.global("s", a.debug(debugStringType, "character(*)"), a.none)
	a.structure("S", 32, a.member("whole", a.intType, 0, 32, flagBitField))
	call := a.debug(debugInlinedAt, num(4), num(17), f)
	a.begin(f)
	a.work()
	a.debug(debugScope, g, call)
	a.end()
	out := list(t, a.bytes())
	assert.Subset(t, out.summary(), []string{"inline g m::f 4", "var - a k.cl:1 array(int,5,3)", "base complex 8 DW_ATE_complex_float", "var - s k.cl:1 character(*)"})
	assert.EqualValues(t, 17, out.find(dwarf.TagInlinedSubroutine, "g").number(dwarf.AttrCallColumn))
	assert.EqualValues(t, -2, out.find(dwarf.TagVariable, "a").typ().children[0].number(dwarf.AttrLowerBound))
	assert.EqualValues(t, 32, out.find(dwarf.TagMember, "whole").number(dwarf.AttrBitSize))
}

func TestOldSetFallsBackToLines(t *testing.T) {
	a := newAssembler("DebugInfo")
	a.op(opLine, "old.cl", 3, 0)
	a.op(opName, a.last+1, lit("k"))
	a.begin(a.none)
	a.op(opLine, "old.cl", 4, 0)
	x := a.work()
	a.end()
	out := list(t, a.bytes())
	assert.Equal(t, "4 k", out.framesOf(x))
	assert.Contains(t, out.warnings(), "the DebugInfo set is not read")
}

func TestSourceIsJoinedAsBytes(t *testing.T) {
	a := newAssembler(shaderSet)
	a.debug(debugSource, "a.glsl", "caf\xc3")
	a.debug(debugSourceContinued, "\xa9;")
	a.op(opSource, languageGLSL, 450, "b.glsl", lit("one "))
	a.op(opSourceContinued, lit("two"))
	dump := list(t, a.bytes()).dump("--debug-line")
	assert.Contains(t, dump, `source: "caf\303\251;"`)
	assert.Contains(t, dump, `source: "one two"`)
}

// decoratedPair adds a buffer that is stored as struct { uint a; uint b[2]; }, with
// b at offset 16 and a stride of 16.
func decoratedPair(a *assembler, described ID) {
	array := a.def(opTypeArray, a.uint, size(2))
	core := a.def(opTypeStruct, a.uint, array)
	a.op(opDecorate, array, int(decorationArrayStride), 16)
	a.op(opMemberDecorate, core, 0, int(decorationOffset), 0)
	a.op(opMemberDecorate, core, 1, int(decorationOffset), 16)
	a.global("buffer", described, a.variable(core, 2))
}

func TestDecorationsDecideBufferLayout(t *testing.T) {
	for name, b := range map[string]struct {
		offset, total size
		flags         num
	}{"zeros": {}, "flagged unknown": {32, 96, flagUnknownLayout}, "contradicted": {32, 96, 0}, "real, as DXC's": {128, 384, 0}} {
		a := newAssembler(shaderSet)
		first, second := a.id(), a.id()
		pair := a.structure("pair", b.total, first, second) // the members follow their owner
		a.debugAs(first, debugMember, "a", a.intType, a.source, num(1), num(0), size(0), size(0), b.flags)
		a.debugAs(second, debugMember, "b", a.debug(debugArray, a.intType, size(2)), a.source, num(1), num(0), b.offset, size(0), b.flags)
		decoratedPair(a, pair)
		typ := list(t, a.bytes()).find(dwarf.TagVariable, "buffer").typ()
		assert.Equal(t, []int64{48, 16, 16}, []int64{
			typ.number(dwarf.AttrByteSize), typ.child("b").number(dwarf.AttrDataMemberLoc), typ.child("b").typ().number(dwarf.AttrStride),
		}, name)
	}
}

func TestOneTypeInTwoLayouts(t *testing.T) {
	a := newAssembler(shaderSet)
	members := []any{a.member("a", a.intType, 0, 0, 0), a.member("b", a.debug(debugArray, a.intType, size(2)), 0, 0, 0)}
	pair := a.structure("pair", 0, members...)
	decoratedPair(a, pair)
	private := a.variable(a.def(opTypeStruct, a.uint, a.def(opTypeArray, a.uint, size(2))), 6)
	a.global("private", pair, private)
	a.debug(debugComposite, append([]any{"u", num(tagUnion), a.source, num(1), num(0), a.unit, a.none, size(0), num(0)}, members...)...)
	im := mustStart(t, a.bytes())
	im.Listing("module")
	im.BindGlobal(private, dwarfgen.Memory(target.Private, 0))
	out := finish(t, im)
	assert.EqualValues(t, 16, out.find(dwarf.TagVariable, "buffer").typ().child("b").number(dwarf.AttrDataMemberLoc))
	assert.EqualValues(t, 4, out.find(dwarf.TagVariable, "private").typ().child("b").number(dwarf.AttrDataMemberLoc))
	assert.Subset(t, out.summary(), []string{"union u 8", "member u b 0 array(int,2)"})
	assert.Contains(t, out.warnings(), `no layout for variable "private"`)
}

func TestCompilerOverridesLayoutAndConstants(t *testing.T) {
	out := list(t, readCase(t, "glsl_particles_opt"), Options{
		Specialization: map[uint32]uint64{0: 7},
		Array: func(l *ArrayLayout) {
			if l.Origin == Assumed && l.ElementSize == 12 && l.Count == 3 {
				l.Stride = 16
			}
		},
		Struct: func(l *StructLayout) {
			if l.Origin != Assumed {
				return
			}
			l.Size = 0
			for i, m := range l.Members {
				l.Members[i].Offset, l.Size = l.Size, l.Size+(m.Size+31)&^31
			}
		},
	})
	local := out.find(dwarf.TagVariable, "p").typ()
	assert.EqualValues(t, 160, local.child("links").number(dwarf.AttrDataMemberLoc))
	assert.EqualValues(t, 192, local.number(dwarf.AttrByteSize))
	assert.Subset(t, out.summary(), []string{"member Particle links 80 array(int,2,3)", "var main taps particles.comp:25 array(float,7)"})
	assert.EqualValues(t, 7, out.find(dwarf.TagVariable, "TAPS").number(dwarf.AttrConstValue))
	assert.Equal(t, []byte{64, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0}, out.find(dwarf.TagVariable, "gl_WorkGroupSize").Val(dwarf.AttrConstValue))
	const mass = 975
	assert.Equal(t, 8*32, out.im.Holdings(mass)[0].BitOffset)

	for _, wrong := range []Options{
		{Struct: func(l *StructLayout) { l.Members = nil }},
		{Struct: func(l *StructLayout) { l.Members[0].Offset = -1 }},
		{Array: func(l *ArrayLayout) { l.Stride = 1 }},
	} {
		_, err := start(readCase(t, "glsl_particles_opt"), target.Intel, wrong)
		assert.ErrorAs(t, err, new(*Error))
	}
}

func TestArrayLengthsAreComputed(t *testing.T) {
	const opIMul, opFAdd = 132, 129
	a := newAssembler(shaderSet)
	n := a.value(opSpecConstant, a.uint, 3)
	a.global("known", a.debug(debugArray, a.intType, a.value(opSpecConstantOp, a.uint, opIMul, n, size(2))), a.none)
	a.global("unknown", a.debug(debugArray, a.intType, a.value(opSpecConstantOp, a.uint, opFAdd, n, n)), a.none)
	out := list(t, a.bytes())
	assert.Subset(t, out.summary(), []string{"var - known k.cl:1 array(int,6)", "var - unknown k.cl:1 array(int,0)"})
	assert.Contains(t, out.warnings(), "an array length that is not a constant")
}

func TestVariablesOfBlocksWithoutCode(t *testing.T) {
	a := newAssembler(shaderSet)
	f := a.function("f", 1, a.unit)
	dead := a.block(2, f)
	a.local("kept", a.intType, dead)
	a.local("i", a.basic("long", 64, encodingSigned), dead)
	a.local("i", a.intType, f)
	a.local("static", a.intType, a.unit) // as glslang writes HLSL's
	a.begin(f)
	a.end()
	rows := list(t, a.bytes()).summary()
	assert.Subset(t, rows, []string{"var f kept k.cl:2 int", "var f i k.cl:2 int", "var - static k.cl:2 int"})
	assert.NotContains(t, rows, "var f i k.cl:2 long", "it would hide the live one")
}

func TestRepeatedParameterNumber(t *testing.T) {
	a := newAssembler(shaderSet)
	f := a.function("f", 1, a.unit)
	a.local("x", a.intType, f, num(1))
	a.local("y", a.intType, f, num(1))
	a.begin(f)
	a.end()
	out := list(t, a.bytes())
	assert.Subset(t, out.summary(), []string{"param f x k.cl:2 int", "var f y k.cl:2 int"})
	assert.Contains(t, out.warnings(), "a second parameter 1")
}

func TestThirtyTwoBitAddressing(t *testing.T) {
	a := newAssembler(openCLSet)
	a.op(opMemoryModel, 1, 2)
	a.global("p", a.debug(debugPointer, a.intType, num(5), num(0)), a.none)
	out := list(t, a.bytes())
	pointer, err := out.data.Type(out.find(dwarf.TagVariable, "p").typ().Offset)
	assert.NoError(t, err)
	assert.EqualValues(t, 4, pointer.Size())
}
