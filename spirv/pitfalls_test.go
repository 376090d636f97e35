package spirv

import (
	"debug/dwarf"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/target"
)

// Each test here is a mistake that readers of SPIR-V debug information have made.

func inEachSet(t *testing.T, test func(*testing.T, *assembler)) {
	for _, set := range []string{openCLSet, shaderSet} {
		t.Run(set, func(t *testing.T) { test(t, newAssembler(set)) })
	}
}

func TestFlagsAreNotTheParameterNumber(t *testing.T) {
	inEachSet(t, func(t *testing.T, a *assembler) {
		f := a.function("f", 1, a.unit)
		a.local("plain", a.intType, f)
		a.local("second", a.intType, f, num(2))
		a.local("first", a.intType, f, num(1))
		a.begin(f)
		a.end()
		var got []string
		for _, e := range list(t, a.bytes()).find(dwarf.TagSubprogram, "f").children {
			got = append(got, e.Tag.String()+" "+e.name())
		}
		assert.Equal(t, []string{"FormalParameter first", "FormalParameter second", "Variable plain"}, got)
	})
}

func TestNestedOffsetsAddUpInBits(t *testing.T) {
	inEachSet(t, func(t *testing.T, a *assembler) {
		char, short := a.basic("char", 8, encodingSignedChar), a.basic("short", 16, encodingSigned)
		inner := a.structure("inner", 64, a.member("c", char, 0, 8, 0), a.member("s", short, 16, 16, 0), a.member("bits", a.intType, 35, 5, 0))
		f := a.function("f", 1, a.unit)
		v := a.local("v", a.structure("outer", 96, a.member("i", a.intType, 0, 32, 0), a.member("in", inner, 32, 64, 0)), f)
		a.begin(f)
		x := a.work()
		a.debug(debugValue, v, x, a.empty, size(1), size(1))
		a.debug(debugValue, v, x, a.empty, size(1), size(2))
		a.end()
		out := list(t, a.bytes())
		h := out.im.Holdings(x)
		require.Len(t, h, 2)
		assert.Equal(t, []int{48, 16, 67, 5}, []int{h[0].BitOffset, h[0].Bits, h[1].BitOffset, h[1].Bits})
		assert.Contains(t, out.summary(), "member inner s 2 short")
		bits := out.find(dwarf.TagMember, "bits")
		assert.Equal(t, []int64{35, 5}, []int64{bits.number(dwarf.AttrDataBitOffset), bits.number(dwarf.AttrBitSize)})
	})
}

func TestScalarsHaveTheirOwnWidths(t *testing.T) {
	inEachSet(t, func(t *testing.T, a *assembler) {
		f := a.function("f", 1, a.unit)
		a.basic("bool", 8, encodingBoolean)
		a.basic("bool", 32, encodingBoolean)
		a.begin(f)
		x := a.work()
		for _, bits := range []size{8, 16, 32, 64} {
			v := a.local("v", a.debug(debugVector, a.basic(fmt.Sprint("u", bits), bits, encodingUnsigned), num(4)), f)
			a.debug(debugValue, v, x, a.empty, size(3))
		}
		a.end()
		out := list(t, a.bytes())
		assert.Subset(t, out.summary(), []string{"base bool 1 DW_ATE_boolean", "base bool 4 DW_ATE_boolean", "base u8 1 DW_ATE_unsigned", "base u64 8 DW_ATE_unsigned"})
		require.Len(t, out.im.Holdings(x), 4)
		for i, h := range out.im.Holdings(x) {
			assert.Equal(t, []int{24 << i, 8 << i}, []int{h.BitOffset, h.Bits})
		}
	})
}

func TestFunctionsHaveManyKindsOfParent(t *testing.T) {
	inEachSet(t, func(t *testing.T, a *assembler) {
		namespace := a.debug(debugBlock, a.source, num(0), num(0), a.unit, "ns")
		template := a.debug(debugTemplate, a.structure("T<int>", 8), a.debug(debugTemplateParameter, "X", a.intType, a.none))
		for _, parent := range []ID{a.unit, namespace, a.structure("S", 8), template} {
			for _, name := range []string{"f", "g"} {
				f := a.function(name, 1, parent)
				a.local("v", a.intType, a.block(3, a.block(2, f)))
			}
		}
		rows := list(t, a.bytes()).summary()
		for _, owner := range []string{"", "ns::", "S::", "T<int>::"} {
			assert.Subset(t, rows, []string{"var " + owner + "f v k.cl:2 int", "var " + owner + "g v k.cl:2 int"})
		}
	})
}

func TestFunctionsAndCompositesAreScopes(t *testing.T) {
	inEachSet(t, func(t *testing.T, a *assembler) {
		f, s := a.function("f", 1, a.unit), a.structure("S", 8)
		a.debug(debugTypedef, "in_struct", a.intType, a.source, num(1), num(0), s)
		a.debug(debugTypedef, "in_function", a.intType, a.source, num(1), num(0), f)
		a.begin(f)
		a.line(7)
		inFunction := a.work()
		a.debug(debugScope, s)
		inComposite := a.work()
		a.end()
		out := list(t, a.bytes())
		assert.Subset(t, out.summary(), []string{"typedef S::in_struct int", "typedef in_function int"})
		assert.Equal(t, "7 f", out.framesOf(inFunction))
		assert.Equal(t, "7 f", out.framesOf(inComposite))
	})
}

func TestScopesAndLinesEnd(t *testing.T) {
	inEachSet(t, func(t *testing.T, a *assembler) {
		f, g := a.function("f", 1, a.unit), a.function("g", 20, a.unit)
		outer := a.block(2, f)
		inner := a.block(3, outer)
		a.local("i", a.intType, outer)
		a.local("j", a.intType, inner)
		first, second := a.debug(debugInlinedAt, num(4), inner), a.debug(debugInlinedAt, num(4), inner)
		nested, noCode := a.debug(debugInlinedAt, num(21), g, first), a.debug(debugInlinedAt, num(9), f)
		want := map[ID]string{}
		in := func(frames string, scope ...any) {
			a.debug(debugScope, scope...)
			want[a.work()] = frames
		}
		a.begin(f)
		a.line(5)
		in("5 {} {} f", inner)
		in("5 {} f", a.debug(debugDiscriminator, a.source, num(1), outer))
		in("5 g@4 {} {} f", g, first)
		in("5 g@4 {} {} f", g, second)
		a.debug(debugScope, g, noCode)
		in("5 g@21 g@4 {} {} f", g, nested)
		a.debug(debugNoScope)
		want[a.work()] = "5 f"
		in("5 {} {} f", inner)
		next := a.id()
		a.op(opBranch, next)
		a.op(opLabel, next)
		want[a.work()] = "0 f"
		a.line(6)
		if a.op(opNoLine); a.dialect != openCL {
			a.op(opLine, "k.cl", 8, 0)
			want[a.work()] = "6 f" // DebugLine outweighs OpLine
			a.op(opNoLine)
			a.debug(debugNoLine)
		}
		want[a.work()] = "0 f"
		a.end()
		out, calls := list(t, a.bytes()), 0
		for id, frames := range want {
			assert.Equal(t, frames, out.framesOf(id))
		}
		for _, e := range out.entries {
			if e.Tag == dwarf.TagInlinedSubroutine {
				calls++
			}
		}
		assert.Equal(t, 3, calls, "two calls on one line stay apart, and one with no code is left out")
	})
}

func TestNoneAndVoidStandAnywhere(t *testing.T) {
	inEachSet(t, func(t *testing.T, a *assembler) {
		f := a.debug(debugFunction, "f", a.debug(debugFunctionType, num(0), a.void), a.none, num(0), num(0), a.none, a.none, num(0), num(0))
		for name, void := range map[string]ID{"none": a.none, "void": a.void} {
			a.local(name, void, f)
			a.local("p"+name, a.debug(debugPointer, void, num(0xffffffff), num(0)), f)
			a.structure("s"+name, 32, a.member("m", void, 0, 0, 0))
			a.debug(debugEnum, "e"+name, void, a.none, num(0), num(0), a.none, size(32), num(0), size(1), "A")
			a.global("g"+name, a.debug(debugArray, void, a.none), a.none)
		}
		a.begin(f)
		a.debug(debugValue, a.local("x", a.intType, f), a.none, a.none)
		a.debug(debugDeclare, a.none, a.none, a.none)
		a.debug(debugScope, a.none, a.none)
		a.end()
		out := list(t, a.bytes())
		assert.Empty(t, out.im.Warnings())
		for _, name := range []string{"none", "void"} {
			assert.Subset(t, out.summary(), []string{
				"func f :0 void -", "var f " + name + " k.cl:2 void", "var f p" + name + " k.cl:2 pointer(void)",
				"member s" + name + " m 0 unknown", "enum e" + name + " 4 void", "var - g" + name + " k.cl:1 array(unknown,0)",
			})
		}
	})
}

func TestAllTypesAreReadAndTheUnknownIsSkipped(t *testing.T) {
	inEachSet(t, func(t *testing.T, a *assembler) {
		unknown := a.debug(debugBase+77, 1, 2, 3)
		enum := a.debug(debugEnum, "E", a.intType, a.source, num(1), num(0), a.unit, size(32), num(flagEnumClass), size(0xffffffff), "minus")
		typedef := a.debug(debugTypedef, "T", enum, a.source, num(1), num(0), a.unit, 99, 99) // with operands from the future
		a.global("g", a.debug(debugArray, a.debug(debugPointer, a.debug(debugQualifier, typedef, num(1)), num(5), num(0)), size(2), size(3)), a.none)
		a.global("k", a.intType, a.expression([]any{num(operationConstant), num(42)}, []any{num(operationStackValue)}))
		a.global("u", unknown, a.none)
		a.global("pm", a.debug(debugMemberPointer, a.intType, a.structure("S", 8)), a.none)
		out := list(t, a.bytes())
		assert.Subset(t, out.summary(), []string{"var - g k.cl:1 array(pointer(volatile(T)),2,3)", "typedef T E", "enumerator E minus -1", "var - u k.cl:1 void"})
		assert.Equal(t, true, out.find(dwarf.TagEnumerationType, "E").Val(dwarf.AttrEnumClass))
		assert.EqualValues(t, 42, out.find(dwarf.TagVariable, "k").number(dwarf.AttrConstValue))
		assert.Equal(t, dwarf.TagPtrToMemberType, out.find(dwarf.TagVariable, "pm").typ().Tag)
		assert.Equal(t, fmt.Sprintf("[id %d at word %d: unknown debug instruction 77 is skipped]", unknown, out.im.wordOf(unknown)), out.warnings())
		assert.ErrorIs(t, out.im.Warnings()[0], ErrLeftOut)
	})
}

func TestValuesFollowIndexesAndFragments(t *testing.T) {
	inEachSet(t, func(t *testing.T, a *assembler) {
		f := a.function("f", 1, a.unit)
		v := a.local("v", a.debug(debugArray, a.intType, size(2)), f)
		tag := [][]any{{num(operationConstant), num(0)}, {num(operationSwap)}, {num(operationXderef)}}
		high, extra := a.expression(append(tag, []any{num(operationFragment), num(32), num(32)})...), a.expression([]any{num(33)})
		undefined := a.value(opUndef, a.uint)
		kernel := a.begin(f)
		x, y := a.work(), a.work()
		var steps []ID
		for _, operands := range [][]any{{x, a.empty, size(0)}, {y, high}, {size(9), a.empty, size(0)}, {undefined, high}, {x, a.empty}, {y, extra}} {
			a.debug(debugValue, append([]any{v}, operands...)...)
			steps = append(steps, a.work())
		}
		a.end()
		im := mustStart(t, a.bytes())
		k := im.Kernel("k", kernel, make([]byte, 0x70))
		for i, id := range steps {
			k.At(dwarfgen.Offset(0x10+0x10*i), im.wordOf(id))
		}
		k.Bind(x, 0, 0x70, dwarfgen.Uniform(target.RAX))
		k.BindAlways(y, dwarfgen.Uniform(target.RDX))
		out := finish(t, im)
		const nine = "DW_OP_implicit_value 0x4 0x09 0x00 0x00 0x00, DW_OP_piece 0x4"
		assert.Equal(t, []string{
			"10-20 DW_OP_reg0 RAX, DW_OP_piece 0x4, DW_OP_piece 0x4",
			"20-30 DW_OP_reg0 RAX, DW_OP_piece 0x4, DW_OP_reg1 RDX, DW_OP_piece 0x4",
			"30-40 " + nine + ", DW_OP_reg1 RDX, DW_OP_piece 0x4",
			"40-50 " + nine + ", DW_OP_piece 0x4",
			"50-60 DW_OP_reg0 RAX",
		}, out.locations("v"))
		assert.Contains(t, out.warnings(), "an expression that cannot be carried over")
	})
}

func TestBadIDsAreNamedWithTheirWord(t *testing.T) {
	for want, build := range map[string]func(*assembler) ID{
		"operand 1 is id 9999, which is not defined": func(a *assembler) ID { return a.global("g", 9999, a.none) },
		"which is not a type":                        func(a *assembler) ID { return a.global("g", a.source, a.none) },
		"which is not a scope":                       func(a *assembler) ID { return a.block(1, a.intType) },
		"which is not a string":                      func(a *assembler) ID { return a.debug(debugSource, a.intType) },
		"which is not a constant":                    func(a *assembler) ID { return a.debug(debugBasic, "t", a.unit, num(4)) },
		"which is not a member":                      func(a *assembler) ID { return a.structure("s", 8, a.source) },
		"the scope is its own parent":                func(a *assembler) ID { id := a.id(); return a.debugAs(id, debugBlock, a.source, num(1), num(0), id) },
		"the call is inlined into itself": func(a *assembler) ID {
			id := a.id()
			return a.debugAs(id, debugInlinedAt, num(1), a.function("f", 1, a.unit), id)
		},
		"the type is defined in terms of itself": func(a *assembler) ID {
			id := a.id()
			return a.debugAs(id, debugTypedef, "t", a.debug(debugPointer, id, num(5), num(0)), a.source, num(1), num(0), a.unit)
		},
		"the type holds itself": func(a *assembler) ID {
			id := a.id()
			return a.structAs(id, "s", 32, a.member("m", a.debug(debugArray, id, size(1)), 0, 32, 0))
		},
	} {
		inEachSet(t, func(t *testing.T, a *assembler) {
			id := build(a)
			p, err := Parse(a.bytes())
			require.NoError(t, err)
			im, err := p.Import(dwarfgen.New(target.Intel))
			if strings.Contains(want, "which is not") {
				require.NoError(t, err)
				err = errors.Join(im.Warnings()...)
			} else {
				assert.ErrorIs(t, err, ErrMalformed)
			}
			assert.ErrorContains(t, err, fmt.Sprintf("id %d at word %d: ", id, p.definition(id).word))
			assert.ErrorContains(t, err, want)
		})
	}
}
