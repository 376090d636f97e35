package inspect_test

import (
	"bytes"
	"debug/dwarf"
	"debug/elf"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
	"github.com/dwarfgen/dwarfgen/target"
)

// liveWave stands for a debugger's connection to a stopped wave.
type liveWave struct{}

func (liveWave) ReadRegister(name string, offset int, into []byte) bool {
	r7 := []byte{10, 0, 0, 0, 11, 0, 0, 0, 12, 0, 0, 0}
	return name == "r7" && offset < len(r7) && copy(into, r7[offset:]) == len(into)
}

func (liveWave) ReadMemory(target.Space, int, uint64, []byte) bool { return false }

func ExampleFile_Evaluate() {
	f, err := inspect.Open("../testdata/intel/subroutines/igc.elf")
	if err != nil {
		log.Fatal(err)
	}
	at, _ := f.In("digest", 0x50)
	scope, _ := f.Evaluate(at, inspect.Wave{State: liveWave{}}, 0, 2)
	for _, v := range scope.Frames[0].Variables {
		fmt.Println(v.Type, v.Name, v.Values)
	}
	// Output:
	// int * words [<optimised out> <optimised out>]
	// int salt [<unavailable> <unavailable>]
	// int i [10 12]
	// int h [<optimised out> <optimised out>]
}

// oneKernel returns a module for gfx90a, and a kernel in it.
func oneKernel(t testing.TB, options ...dwarfgen.Option) (*dwarfgen.Module, dwarfgen.Kernel) {
	processor, err := target.AMDGPU.WithProcessor("gfx90a")
	require.NoError(t, err)
	m := dwarfgen.New(processor, options...)
	return m, m.Kernel("k", m.File("k.cl", "").Pos(1, 1), make([]byte, 0x40))
}

func explainStart(t testing.TB, m *dwarfgen.Module, s inspect.Snapshot) *inspect.Explanation {
	f := readBack(t, m)
	return explainAt(t, f, s, f.Kernels()[0].Address)
}

type typedCase struct {
	typ               dwarfgen.Type
	bytes, name, want string
}

func typedCases(m *dwarfgen.Module) []typedCase {
	i32, u8, f32 := m.Signed("int", 4), m.Unsigned("uchar", 1), m.Float("float", 4)
	state := m.Enum(dwarfgen.Enum{Name: "state", Type: i32, Values: []dwarfgen.Enumerator{{Name: "LOST", Value: -1}, {Name: "MOVING", Value: 1}}})
	base := m.Struct(dwarfgen.Composite{Name: "base", Size: 1, Members: []dwarfgen.Member{{Name: "id", Type: u8}}})
	node := m.Forward()
	list := m.Struct(dwarfgen.Composite{Name: "node", Size: 4, Members: []dwarfgen.Member{{Name: "next", Type: m.Pointer(node, target.Shared)}}})
	m.Define(node, list)
	return []typedCase{
		{m.Const(m.Typedef(dwarfgen.Typedef{Name: "index", Type: i32})), "feffffff", "const index", "-2"},
		{m.Unsigned("ulong", 8), "ffffffffffffffff", "ulong", "18446744073709551615"},
		{m.Signed("i128", 16), "0000000000000000ffffffffffffffff", "i128", "-18446744073709551616"},
		{m.Bool("bool", 1), "01", "bool", "true"},
		{m.Bool("bool", 1), "02", "bool", "2"},
		{f32, "cdcccc3d", "float", "0.1"},
		{m.Float("double", 8), "9a9999999999b93f", "double", "0.1"},
		{m.Vector(m.Float("half", 2), 4), "003e00fc0100007e", "half[4]", "{1.5, -Inf, 5.9604645e-08, NaN}"},
		{m.Float("__bf16", 2), "c03f", "__bf16", "1.5"},
		{m.Vector(m.Float("__nv_fp8_e4m3", 1), 4), "7e7f01b8", "__nv_fp8_e4m3[4]", "{448, NaN, 0.001953125, -1}"},
		{m.Vector(m.Float("f8E5M2", 1), 3), "7b7c3c", "f8E5M2[3]", "{57344, +Inf, 1}"},
		{m.Vector(m.Float("e4m3fnuz", 1), 3), "7f8040", "e4m3fnuz[3]", "{240, NaN, 1}"},
		{m.Float("fp8", 1), "38", "fp8", "<bytes 38>"},
		{m.Complex("complex", 8), "0000803f000000c0", "complex", "{re = 1, im = -2}"},
		{m.Array(state, 3), "ffffffff0100000007000000", "state[3]", "{LOST, MOVING, 7}"},
		{m.Const(m.Pointer(m.Const(f32), target.Global)), "0010000000700000", "const float * const", "0x700000001000"},
		{list, "00010000", "node", "{next = local#0x100}"},
		{m.Array(m.Array(u8, 3), 2), "010203040506", "uchar[2][3]", "{{1, 2, 3}, {4, 5, 6}}"},
		{m.Array(u8, 2, dwarfgen.Layout{Stride: 3}), "010203040506", "uchar[2]", "{1, 4}"},
		{m.Array(u8, 2, dwarfgen.Layout{LowerBound: -1, HasLowerBound: true}), "0102", "uchar[2]", "{1, 2}"},
		{m.Array(m.Vector(u8, 3, dwarfgen.Layout{Size: 4}), 2), "0102030405060708", "uchar[2][3]", "{{1, 2, 3}, {5, 6, 7}}"},
		{m.Matrix(u8, 2, 3), "010203040506", "uchar[2][3]", "{{1, 2, 3}, {4, 5, 6}}"},
		{m.Matrix(u8, 2, 3, dwarfgen.Layout{Stride: 4}), "0102030405060708", "uchar[2][3]", "{{1, 2, 3}, {5, 6, 7}}"},
		{m.Matrix(u8, 2, 3, dwarfgen.Layout{RowMajor: true}), "010203040506", "uchar[3][2]", "{{1, 2}, {3, 4}, {5, 6}}"},
		{m.Array(u8, dwarfgen.UnknownCount), "01", "uchar[]", "<unavailable>"},
		{m.Struct(dwarfgen.Composite{Name: "hidden", DeclaredOnly: true}), "01", "hidden", "<unavailable>"},
		{m.Union(dwarfgen.Composite{Size: 4, Members: []dwarfgen.Member{{Name: "bits", Type: i32}, {Name: "mass", Type: f32}}}),
			"0000803f", "union {...}", "{bits = 1065353216, mass = 1}"},
		{m.Class(dwarfgen.Composite{Name: "flags", Size: 8, Bases: []dwarfgen.Base{{Type: base, Offset: 1}}, Members: []dwarfgen.Member{
			{Name: "count", Type: i32, Static: true},
			{Name: "low", Type: i32, Offset: 4, Bits: 3}, {Name: "across", Type: u8, Offset: 4, BitOffset: 6, Bits: 4},
			{Name: "state", Type: state, Offset: 5, BitOffset: 4, Bits: 2},
		}}), "0009000045320000", "flags", "{<base> = {id = 9}, low = -3, across = 9, state = LOST}"},
		{m.Array(i32, 3), "0100000002000000", "int[3]", "{1, 2, <unavailable>}"},
	}
}

func TestTypedValues(t *testing.T) {
	for _, version := range []int{4, 5} {
		m, k := oneKernel(t, dwarfgen.Version(version))
		cases, s := typedCases(m), inspect.Snapshot{}
		for i, c := range cases {
			data, err := hex.DecodeString(c.bytes)
			require.NoError(t, err)
			s.Memory = append(s.Memory, inspect.Region{Space: target.Shared, Address: uint64(0x100 * i), Data: data})
			k.Var(strconv.Itoa(i), c.typ).Always(dwarfgen.Memory(target.Shared, uint64(0x100*i)))
		}
		x := explainStart(t, m, s)
		for i, c := range cases {
			v := variableNamed(t, x, strconv.Itoa(i))
			assert.Equal(t, c.name, v.Type)
			assert.Equal(t, c.want, v.Values[0].String(), "%s: %v", c.name, v.Values[0].Err)
		}
	}
}

// In Fortran the first of an entry's dimensions varies fastest.
func TestArraysKeepTheirLayoutInFortran(t *testing.T) {
	m, k := oneKernel(t, dwarfgen.SourceLanguage(dwarfgen.Fortran))
	k.Var("a", m.Array(m.Array(m.Unsigned("byte", 1), 3), 2)).Always(dwarfgen.ConstantBytes([]byte{1, 2, 3, 4, 5, 6}))
	assert.Equal(t, "{{1, 2, 3}, {4, 5, 6}}", variableNamed(t, explainStart(t, m, inspect.Snapshot{}), "a").Values[0].String())
}

const typesInCPlusPlus = `
typedef float float3 __attribute__((ext_vector_type(3)));
enum class Way : signed char { Back = -1, On = 1 };
struct Base { short id; };
struct Body : Base { static int count; int low : 3; unsigned wide : 20; Way way; union { int n; }; };
Body body = {{-2}, -3, 70000, Way::Back, {5}};
float3 path[2] = {{1, 2, 3}, {4, 5, 6}};
_Float16 grid[2][2] = {{0.5, 1}, {1.5, 2}};
__int128 huge = -((__int128)1 << 100);
namespace outer { int shallow = 7; namespace inner { int deep = 8; } }
void run() {}
`

// assertGlobals compiles a source for x86-64, and checks the values that its globals start with.
func assertGlobals(t *testing.T, name, text string, want map[string]string, compiler string, flags ...string) {
	t.Helper()
	source := testtool.WriteTemp(t, name, []byte(text))
	testtool.Run(t, compiler, append(flags, "-c", source, "-o", source+".o")...)
	object, err := elf.Open(source + ".o")
	require.NoError(t, err)
	data, err := object.Section(".data").Data()
	require.NoError(t, errors.Join(err, object.Close()))
	f, err := inspect.Open(source + ".o")
	require.NoError(t, err)

	x := explainAt(t, f, inspect.Snapshot{LoadBias: 0x1000, Memory: []inspect.Region{{Address: 0x1000, Data: data}}}, 0)
	for name, value := range want {
		assert.Equal(t, value, variableNamed(t, x, name).Values[0].String(), "%s from %s %v", name, compiler, flags)
	}
}

const forX86 = "--target=x86_64-linux-gnu"

func TestValuesOfClangsTypes(t *testing.T) {
	for _, version := range []string{"2", "4", "5"} {
		assertGlobals(t, "types.cc", typesInCPlusPlus, map[string]string{
			"body": "{<Base> = {id = -2}, low = -3, wide = 70000, way = Back, {n = 5}}",
			"path": "{{1, 2, 3}, {4, 5, 6}}", "grid": "{{0.5, 1}, {1.5, 2}}", "huge": "-1267650600228229401496703205376",
			"shallow": "7", "deep": "8",
		}, "clang", forX86, "-std=c++17", "-gdwarf-"+version)
	}
}

// The constants are at the edges where a form of DWARF could be read with the wrong sign.
const edgesInCPlusPlus = `
struct Bits { signed a : 3; unsigned b : 13; bool c : 1; long long d : 40; unsigned : 0; signed char e : 4; };
struct __attribute__((packed)) Packed { char c; int i : 30; short s; double d; };
enum class Small : unsigned char { High = 200 };
enum Wide : long { Low = -5000000000L };
enum Top : unsigned long { Last = ~0UL };
struct Empty {};
struct Tail : Empty { int x; int none[0]; };
Bits bits = {-3, 8000, true, -123456789012LL, -2};
Packed packed = {'a', -7, -9, 2.5};
Small small = Small::High;
Wide wide = Low;
Top top = Last;
Tail tail = {{}, 5};
_Complex double complex = 1.5;
long double extended = 1.25;
static constexpr int negative = -200, positive = 200;
static constexpr long above = 40000;
static constexpr unsigned long full = ~15UL;
static constexpr float single = -1.5f;
static constexpr Wide named = Low;
int run() { return negative + positive + above + full + single + named; }
`

func TestValuesAtTheEdgesOfTheirForms(t *testing.T) {
	want := map[string]string{
		"bits": "{a = -3, b = 8000, c = true, d = -123456789012, e = -2}", "packed": "{c = 97, i = -7, s = -9, d = 2.5}",
		"small": "High", "wide": "Low", "top": "Last", "tail": "{<Empty> = {}, x = 5, none = {}}",
		"complex": "{re = 1.5, im = 0}", "extended": "<bytes 00000000000000a0ff3f000000000000>",
		"negative": "-200", "positive": "200", "above": "40000", "full": "18446744073709551600", "single": "-1.5", "named": "Low",
	}
	for _, version := range []string{"-gdwarf-2", "-gdwarf-5"} {
		assertGlobals(t, "edges.cc", edgesInCPlusPlus, want, "clang", forX86, "-std=c++17", "-O1", version)
		if runtime.GOARCH == "amd64" {
			assertGlobals(t, "edges.cc", edgesInCPlusPlus, want, "g++", "-std=c++17", "-O1", version)
		}
	}
}

// boundsInIR has six bytes, a language and the subranges of an array left open.
const boundsInIR = `
@a = global [6 x i8] c"\01\02\03\04\05\06", !dbg !0
define void @run() !dbg !5 { ret void, !dbg !DILocation(line: 1, scope: !5) }
!llvm.dbg.cu = !{!1}
!llvm.module.flags = !{!3}
!0 = !DIGlobalVariableExpression(var: !4, expr: !DIExpression())
!1 = distinct !DICompileUnit(language: DW_LANG_%s, file: !2, emissionKind: FullDebug, globals: !{!0})
!2 = !DIFile(filename: "a", directory: "/")
!3 = !{i32 2, !"Debug Info Version", i32 3}
!4 = distinct !DIGlobalVariable(name: "a", scope: !1, isDefinition: true, type: !DICompositeType(tag: DW_TAG_array_type,
  baseType: !DIBasicType(name: "byte", size: 8, encoding: DW_ATE_unsigned), elements: !{%s}))
!5 = distinct !DISubprogram(name: "run", file: !2, type: !DISubroutineType(types: !{}), spFlags: DISPFlagDefinition, unit: !1)
`

func TestAnArrayStartsWhereItsLanguageSays(t *testing.T) {
	for _, c := range []struct{ language, subranges, want string }{
		{"C99", "!DISubrange(upperBound: 2)", "{1, 2, 3}"},
		{"Fortran90", "!DISubrange(upperBound: 2)", "{1, 2}"},
		{"Ada95", "!DISubrange(upperBound: 2)", "{1, 2}"},
		{"Fortran90", "!DISubrange(lowerBound: -1, upperBound: 2)", "{1, 2, 3, 4}"},
		{"Fortran90", "!DISubrange(upperBound: 2), !DISubrange(upperBound: 3)", "{{1, 3, 5}, {2, 4, 6}}"},
		{"Ada95", "!DISubrange(upperBound: 2), !DISubrange(upperBound: 3)", "{{1, 2, 3}, {4, 5, 6}}"},
	} {
		assertGlobals(t, "a.ll", fmt.Sprintf(boundsInIR, c.language, c.subranges), map[string]string{"a": c.want}, "clang", forX86)
	}
}

func TestFloatsReadBackExactly(t *testing.T) {
	const count = 1000
	random := rand.New(rand.NewPCG(5, 6))
	m, k := oneKernel(t)
	var data []byte
	for range count {
		data = append(data, littleEndian(random.Uint64()>>random.IntN(16), 8)...)
	}
	k.Var("doubles", m.Array(m.Float("double", 8), count)).Always(dwarfgen.ConstantBytes(data))
	k.Var("floats", m.Array(m.Float("float", 4), count)).Always(dwarfgen.ConstantBytes(data[:4*count]))
	for _, v := range explainStart(t, m, inspect.Snapshot{}).Frames[0].Variables {
		require.Len(t, v.Values[0].Parts, count)
		for _, part := range v.Values[0].Parts {
			got, err := strconv.ParseFloat(part.Text, 8*len(part.Bytes))
			require.NoError(t, err)
			raw := math.Float64bits(got)
			if len(part.Bytes) == 4 {
				raw = uint64(math.Float32bits(float32(got)))
			}
			require.True(t, math.IsNaN(got) || slices.Equal(part.Bytes, littleEndian(raw, len(part.Bytes))), "%x is not %s", part.Bytes, part.Text)
		}
	}
}

func TestConstantsScopesAndGlobals(t *testing.T) {
	m, k := oneKernel(t)
	src, i32 := m.File("k.cl", ""), m.Signed("int", 4)
	other := m.Kernel("other", src.Pos(30, 1), make([]byte, 0x40)) // so that units share types
	other.Var("elsewhere", i32).Always(dwarfgen.Constant(0))
	m.Global("limit", i32).Always(dwarfgen.Memory(target.Shared, 0))
	k.Param(1, "n", i32).Always(dwarfgen.Constant(-5))
	k.Var("wide", m.Signed("i128", 16)).Always(dwarfgen.Constant(-5))
	block, past := k.Block(src.Pos(2, 1)), k.Block(src.Pos(8, 1))
	block.Var("half", m.Float("float", 4)).Always(dwarfgen.ConstantFloat(0.5))
	past.Var("later", i32).Always(dwarfgen.Constant(0))
	call := block.Inline(m.Function("f", src.Pos(20, 1)), src.Pos(3, 1))
	call.Param(1, "arg", i32)
	call.At(0x10, src.Pos(21, 1))
	past.At(0x20, src.Pos(9, 1))

	f := readBack(t, m)
	at, err := f.In("k", 0x10)
	require.NoError(t, err)
	x := explainAt(t, f, inspect.Snapshot{Memory: []inspect.Region{{Space: target.Shared, Data: littleEndian(9, 4)}}}, at.Address)
	var got []string
	for _, frame := range append(x.Frames, inspect.EvaluatedFrame{Variables: x.Globals}) {
		for _, v := range frame.Variables {
			got = append(got, fmt.Sprintf("%s:%d %s=%v", frame.Function, frame.Line, v.Name, v.Values[0]))
		}
	}
	assert.Equal(t, []string{"f:21 arg=<optimised out>", "k:3 n=-5", "k:3 wide=-5", "k:3 half=0.5", ":0 limit=9"}, got)
}

func TestBitPiecesJoin(t *testing.T) {
	for _, g := range gpus {
		tryPlacement(t, g, 1, func(b *bench, m *dwarfgen.Module) (want [][]byte) {
			low, high := planted{element: 1, count: 1}, planted{element: 2, count: 1}
			b.kernel.Var("x", m.Unsigned("ushort", 2)).
				Live(0x20, 0x80, constant(b, &low).BitPiece(0, 3)).Live(0x20, 0x80, spill(true)(b, &high).BitPiece(3, 13))
			for lane := range b.lanes {
				want = append(want, littleEndian(uint64(low.lanes[lane][0]&7)|uint64(binary.LittleEndian.Uint16(high.lanes[lane]))<<3, 2))
			}
			return want
		})
	}
}

func TestASymbolMovesWithTheLoadBias(t *testing.T) {
	const bias, descriptor = 0x7f3a_0000_0000, 0x3c0
	original, err := os.ReadFile("../testdata/amdgpu/stops-gfx90a-dw5/stops.hsaco")
	require.NoError(t, err)
	m := dwarfgen.New(target.AMDGPU)
	m.Kernel("stops", m.File("k.cl", "").Pos(1, 1), nil)
	m.Global("scratch", m.Unsigned("uint", 4)).Always(dwarfgen.Symbol("stops.kd", 4))
	var out bytes.Buffer
	require.NoError(t, m.Attach(&out, bytes.NewReader(original)))
	f, err := inspect.Read(&out)
	require.NoError(t, err)
	s := inspect.Snapshot{LoadBias: bias, Memory: []inspect.Region{{Address: bias + descriptor + 4, Data: littleEndian(48, 4)}}}
	assert.Equal(t, "48", variableNamed(t, explainAt(t, f, s, f.Kernels()[0].Address), "scratch").Values[0].Text)
}

func TestEvaluationIsBounded(t *testing.T) {
	m, k := oneKernel(t)
	u8 := m.Unsigned("uchar", 1)
	k.Var("spin", u8).Always(dwarfgen.Raw([]byte{0x2f, 0xfd, 0xff}))
	k.Var("long", m.Array(u8, 1<<30)).Always(dwarfgen.Memory(target.Shared, 0))
	doubling := u8 // 2^40 scalars in one byte
	for range 40 {
		doubling = m.Union(dwarfgen.Composite{Size: 1, Members: []dwarfgen.Member{{Name: "a", Type: doubling}, {Name: "b", Type: doubling}}})
	}
	k.Var("bushy", doubling).Always(dwarfgen.Memory(target.Shared, 0))
	k.AddAttribute(dwarfgen.ExpressionAttribute(dwarf.AttrFrameBase, []byte{0x91, 0}))
	k.Var("circular", u8).Always(dwarfgen.Raw([]byte{0x91, 0}))
	x := explainStart(t, m, inspect.Snapshot{Memory: []inspect.Region{{Space: target.Shared, Data: make([]byte, 2000)}}})
	assert.ErrorContains(t, variableNamed(t, x, "spin").Values[0].Err, "more than 100000 operators")
	assert.ErrorContains(t, variableNamed(t, x, "circular").Values[0].Err, "depends on itself")
	assert.True(t, strings.HasSuffix(variableNamed(t, x, "long").Values[0].String(), "0, <1073740800 more>}"))
	assert.Contains(t, variableNamed(t, x, "bushy").Values[0].String(), "<1 more>")

	for i := range 700 {
		k.Var(strconv.Itoa(i), u8).Always(dwarfgen.Raw([]byte{0x2f, 0xfd, 0xff}))
	}
	f := readBack(t, m)
	at, err := f.In("k", 0)
	require.NoError(t, err)
	_, err = f.Evaluate(at, inspect.Wave{State: liveWave{}}, 0)
	assert.ErrorIs(t, err, inspect.ErrLimit)
}

func TestGlobalsInNamespacesAreShown(t *testing.T) {
	m, _ := oneKernel(t)
	outer := m.Namespace(dwarfgen.Namespace{}, "outer")
	for i, owner := range []dwarfgen.Entity{nil, outer, m.Namespace(outer, "inner")} {
		m.Global(fmt.Sprint("depth", i), m.Unsigned("uchar", 1)).Describe(dwarfgen.VariableInfo{Owner: owner}).Always(dwarfgen.Memory(target.Shared, uint64(i)))
	}
	var values []string
	for _, v := range explainStart(t, m, inspect.Snapshot{Memory: []inspect.Region{{Space: target.Shared, Data: []byte{10, 11, 12}}}}).Globals {
		values = append(values, v.Values[0].String())
	}
	assert.ElementsMatch(t, []string{"10", "11", "12"}, values)
}
