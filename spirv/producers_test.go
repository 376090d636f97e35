package spirv

import (
	"debug/dwarf"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
	"github.com/dwarfgen/dwarfgen/target"
)

// Each test here is a shape that DXC, Slang, glslang or the LLVM translator writes.

// spirv-opt folds the same operations, and so says what each must give.
func TestSpecializationAgreesWithSPIRVOpt(t *testing.T) {
	text := `OpCapability Shader
OpCapability Linkage
OpMemoryModel Logical GLSL450
%int = OpTypeInt 32 1
%bool = OpTypeBool
%pair = OpTypeVector %int 2
%a = OpConstant %int -7
%b = OpConstant %int 3
%yes = OpConstantTrue %bool
%no = OpConstantFalse %bool
%ab = OpConstantComposite %pair %a %b
%ba = OpSpecConstantOp %pair VectorShuffle %ab %ab 1 2
%sum = OpSpecConstantOp %pair ISub %ab %ba
%put = OpSpecConstantOp %pair CompositeInsert %b %sum 0
`
	operations := []string{"%int SNegate %a", "%int Not %a", "%bool LogicalNot %no", "%int Select %no %a %b"}
	for _, vector := range []string{"%ba 0", "%ba 1", "%sum 0", "%put 0", "%put 1"} {
		operations = append(operations, "%int CompositeExtract "+vector)
	}
	for _, name := range strings.Fields("IAdd ISub IMul UDiv SDiv UMod SRem SMod BitwiseOr BitwiseXor BitwiseAnd") {
		operations = append(operations, "%int "+name+" %a %b", "%int "+name+" %b %a")
	}
	for _, name := range strings.Fields("ShiftRightLogical ShiftRightArithmetic ShiftLeftLogical") {
		operations = append(operations, "%int "+name+" %a %b")
	}
	for _, name := range strings.Fields(`IEqual INotEqual UGreaterThan SGreaterThan UGreaterThanEqual SGreaterThanEqual
		ULessThan SLessThan ULessThanEqual SLessThanEqual`) {
		operations = append(operations, "%bool "+name+" %a %b", "%bool "+name+" %b %b")
	}
	for _, name := range strings.Fields("LogicalEqual LogicalNotEqual LogicalOr LogicalAnd") {
		operations = append(operations, "%bool "+name+" %yes %no")
	}
	// Folding gives a result another id, so each is found again as the initializer of a variable.
	text += "%pint = OpTypePointer Private %int\n%pbool = OpTypePointer Private %bool\n"
	for i, operation := range operations {
		typ, _, _ := strings.Cut(operation[1:], " ")
		text += fmt.Sprintf("%%r%d = OpSpecConstantOp %s\n%%v%[1]d = OpVariable %%p%[3]s Private %%r%[1]d\n", i, operation, typ)
	}
	testtool.InScratch(t, map[string]string{"m.spvasm": text})
	testtool.RunLines(t, "spirv-as m.spvasm -o m.spv", "spirv-opt --skip-validation --fold-spec-const-op-composite m.spv -o folded.spv")

	initializers := func(file string) (values []constant, unfolded int) {
		data, err := os.ReadFile(file)
		require.NoError(t, err)
		im := mustStart(t, data)
		im.each(func(in *instruction) {
			if in.op == opVariable {
				values = append(values, im.constantOf(im.p.peek(in, 1)))
				unfolded += int(truth(im.p.peek(in, 1).op == opSpecConstantOp))
			}
		})
		return values, unfolded
	}
	got, _ := initializers("m.spv")
	want, unfolded := initializers("folded.spv")
	assert.Zero(t, unfolded)
	for i, operation := range operations {
		assert.Equal(t, want[i], got[i], operation)
	}
}

func TestAFileWithNoNameKeepsItsLines(t *testing.T) {
	a := newAssembler(shaderSet)
	a.source = a.debug(debugSource, "", "void main() {}\n")
	a.begin(a.function("main", 1, a.unit))
	a.line(7)
	x := a.work()
	a.debug(debugLine, a.source) // which lacks its line
	a.end()
	out := list(t, a.bytes())
	assert.Equal(t, "7 main", out.framesOf(x))
	assert.Contains(t, out.warnings(), fmt.Sprintf("a file with no name is called <unnamed %d>", a.source))
	assert.Contains(t, out.warnings(), "instruction 103 has fewer than its 2 operands")
}

func TestTheUnitAndCallsNameTheirOwnFiles(t *testing.T) {
	const rust = 13
	a := newAssembler(shaderSet)
	unit := a.debug(debugUnit, num(1), num(4), a.debug(debugSource, "main.rs"), num(rust))
	f, g := a.function("f", 1, unit), a.function("g", 9, a.def(opString, lit("k.cl")))
	a.debug(debugEntryPoint, f, unit, "cc", "")
	included := a.debug(debugDiscriminator, a.debug(debugSource, "body.h"), num(0), f)
	a.begin(f)
	a.debug(debugScope, g, a.debug(debugInlinedAt, num(2), included))
	a.work()
	a.end()
	out := list(t, a.bytes())
	assert.Empty(t, out.im.Warnings())
	assert.Equal(t, "main.rs", out.entries[0].name())
	assert.EqualValues(t, dwarfgen.Rust, out.entries[0].number(dwarf.AttrLanguage))
	assert.Equal(t, "body.h", out.files[out.find(dwarf.TagInlinedSubroutine, "g").number(dwarf.AttrCallFile)].Name)
}

func TestStaticMembersAndCharacters(t *testing.T) {
	inEachSet(t, func(t *testing.T, a *assembler) {
		operands := []any{"K", a.intType, a.source, num(1), num(0), a.none, size(0), size(0), num(flagStatic), size(0xfffffffb)}
		if a.dialect != openCL {
			operands = slices.Delete(operands, 5, 6)
		}
		a.debug(debugComposite, "S", num(1), a.source, num(1), num(0), a.unit, "_ZTS1S", size(8), num(0), a.debug(debugMember, operands...))
		a.basic("char16_t", 16, 0)
		dump := list(t, a.bytes()).dump("--debug-info")
		assert.Regexp(t, `(?s)"K".*DW_AT_const_value\s+\(-5\)`, dump)
		assert.NotContains(t, dump, "_ZTS1S")
		assert.Regexp(t, `"char16_t"\)\s+DW_AT_encoding\s+\(DW_ATE_UTF\)\s+DW_AT_byte_size\s+\(0x02\)`, dump)
	})
}

func TestOpaqueBuffersShowWhatTheyHold(t *testing.T) {
	const uniform = 2
	a := newAssembler(shaderSet)
	knobs := a.structure("Knobs", 32, a.member("gain", a.intType, 0, 32, 0))
	block := func(member ID) ID {
		id := a.def(opTypeStruct, member)
		a.op(opMemberDecorate, id, 0, int(decorationOffset), 0)
		return id
	}
	buffer := func(name string, core ID, argument ...ID) {
		typ := a.debug(debugComposite, "@type."+name, num(0), a.source, num(0), num(0), a.unit, a.none, a.none, num(0))
		if len(argument) > 0 {
			typ = a.debug(debugTemplate, typ, a.debug(debugTemplateParameter, "T", argument[0], a.none))
		}
		a.global(name, typ, a.variable(core, uniform))
	}
	raw := block(a.def(opTypeRuntimeArray, a.uint))
	a.op(opName, raw, lit("bytes"))
	buffer("constant", block(a.uint), knobs)
	buffer("structured", block(a.def(opTypeRuntimeArray, block(a.uint))), knobs)
	buffer("raw", raw)
	assert.Subset(t, list(t, a.bytes()).summary(), []string{
		"var - constant k.cl:1 Knobs", "var - structured k.cl:1 array(Knobs,0)", "var - raw k.cl:1 bytes", "member Knobs gain 0 int",
	})
}

func TestAConstantOutlastsAChangeToItsPart(t *testing.T) {
	a := newAssembler(shaderSet)
	f := a.function("f", 1, a.unit)
	v := a.local("v", a.debug(debugVector, a.intType, num(2)), f)
	pair := a.value(opConstantComposite, a.def(opTypeVector, a.uint, 2), size(4), size(5))
	a.begin(f)
	a.debug(debugValue, v, pair, a.empty)
	a.work()
	a.debug(debugValue, v, size(9), a.empty, size(1))
	a.end()
	locations := list(t, a.bytes()).locations("v")
	require.Len(t, locations, 2)
	assert.Regexp(t, "0x4 0x04 0x00.*0x4 0x05 0x00", locations[0])
	assert.Regexp(t, "0x4 0x04 0x00.*0x4 0x09 0x00", locations[1])
}

func TestAGlobalThatAFunctionHolds(t *testing.T) {
	const function = 7
	a := newAssembler(shaderSet)
	g := a.local("g", a.intType, a.unit)
	kernel := a.begin(a.function("f", 1, a.unit))
	slot := a.variable(a.uint, function)
	a.debug(debugDeclare, g, slot, a.empty)
	x := a.work()
	a.end()
	im := mustStart(t, a.bytes())
	k := im.Kernel("k", kernel, make([]byte, 0x10))
	k.At(0, im.wordOf(x))
	k.BindAlways(slot, dwarfgen.Uniform(target.RAX))
	assert.Equal(t, []byte{0x50}, finish(t, im).find(dwarf.TagSubprogram, "f").child("g").Val(dwarf.AttrLocation))
}

func TestFortranArraysFromTheTranslator(t *testing.T) {
	data, err := os.ReadFile("testdata/arrays.spv")
	require.NoError(t, err)
	out := list(t, data)
	assert.Subset(t, out.summary(), []string{"var scale fixed arrays.f90:3 array(character,5)", "var scale elsewhere arrays.f90:5 dynamic array"})
	assert.Contains(t, out.warnings(), "whose shape lies in other variables")
	const field = `\s+\(DW_OP_push_object_address, `
	dump := out.dump("--debug-info")
	for _, want := range []string{
		"data_location" + field + `DW_OP_deref\)`, "allocated" + field + `DW_OP_deref\)`,
		"lower_bound" + field + `DW_OP_plus_uconst 0x8, DW_OP_deref\)`, "upper_bound" + field + `.*DW_OP_plus, DW_OP_lit1, DW_OP_minus\)`,
		"byte_stride" + field + `DW_OP_plus_uconst 0x18, DW_OP_deref\)`, "count" + field + `DW_OP_plus_uconst 0x10, DW_OP_deref_size 0x8\)`,
	} {
		assert.Regexp(t, want, dump)
	}
}
