package dwarfgen_test

import (
	"debug/dwarf"
	"encoding/binary"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	. "github.com/dwarfgen/dwarfgen/dwarfgen" //nolint:revive,staticcheck // the tables read better unqualified
	"github.com/dwarfgen/dwarfgen/internal/testtool"
	"github.com/dwarfgen/dwarfgen/target"
)

func floats(values ...float32) Location { return ConstantBytes(floatBytes(values...)) }

func floatBytes(values ...float32) []byte {
	var b []byte
	for _, v := range values {
		b = binary.LittleEndian.AppendUint32(b, math.Float32bits(v))
	}
	return b
}

func listNode(m *Module) Type {
	node := m.Forward()
	m.Define(node, m.Struct(Composite{Name: "node", Size: 16, Members: []Member{
		{Name: "next", Type: m.Pointer(node, target.Global)},
		{Name: "value", Type: m.Signed("int", 4), Offset: 8},
	}}))
	return node
}

// Each type is given a constant global, which gdb prints with no process.
func TestGDBPrintsEveryKindOfType(t *testing.T) {
	for _, version := range []int{4, 5} {
		f := newFixture(target.X86_64, Version(version), SourceLanguage(CPlusPlus))
		m, i32, f32, u8 := f.m, f.i32, f.m.Float("float", 4), f.m.Unsigned("byte", 1)
		geo := m.Namespace(m.Namespace(Namespace{}, "lib"), "geo")
		shape := m.Class(Composite{Name: "shape", Owner: geo, Size: 4, Members: []Member{{Name: "id", Type: i32, Access: Protected}}})
		box := m.Struct(Composite{
			Name: "box<float, 2>", Size: 8, Bases: []Base{{Type: shape, Access: Public}},
			Members:   []Member{{Name: "side", Type: f32, Offset: 4}, {Name: "count", Type: i32, Static: true}},
			Templates: []TemplateParameter{{Name: "T", Type: f32}, {Name: "N", Type: i32, HasValue: true, Value: 2}},
		})
		area := m.Declare(Prototype{Name: "area", Owner: box, Result: f32, Parameters: []Type{m.Pointer(box, 0), i32}, HasThis: true})
		f.k.Describe(FunctionInfo{SourceName: "area", Declaration: area, Result: f32})
		m.Import(Namespace{}, geo, f.src.Pos(1, 1))
		m.Global("origin", i32).Describe(VariableInfo{Owner: geo}).Always(Constant(9))

		var commands, want []string
		ask := func(command, answer string) { commands, want = append(commands, command), append(want, answer) }
		value := func(name string, typ Type, loc Location, printed string) {
			m.Global(name, typ).Always(loc)
			ask("output "+name, printed)
		}
		value("vint", i32, Constant(-7), "-7")
		value("vwrap", i32, Constant(0xffffffff), "-1")
		value("vbig", m.Unsigned("ulong", 8), Constant(-1), "18446744073709551615")
		value("vchar", m.SignedChar("char", 1), Constant('a'), "97 'a'")
		value("vbool", m.Bool("bool", 1), Constant(1), "true")
		value("vdouble", m.Float("double", 8), ConstantFloat(0.1), "0.10000000000000001")
		value("vfloat", m.Const(m.Volatile(m.Typedef(Typedef{Name: "real", Type: f32}))), ConstantFloat(2.5), "2.5")
		value("vhalf", m.Float("half", 2), ConstantBytes([]byte{0, 0x3e}), "1.5")
		value("vbf", m.Float("__bf16", 2), ConstantBytes([]byte{0xc0, 0x3f}), "1.5")
		value("vcomplex", m.Complex("complex", 8), floats(1, 2), "1 + 2i")
		value("vfloat3", m.Vector(f32, 3, Layout{Size: 16}), floats(1, 2, 3, 0), "{1, 2, 3}")
		value("vgrid", m.Array(m.Array(f32, 3), 2), floats(1, 2, 3, 4, 5, 6), "{{1, 2, 3}, {4, 5, 6}}")
		value("vstrided", m.Array(f32, 2, Layout{Stride: 8}), floats(1, 0, 2, 0), "{1, 2}")
		value("vcolumns", m.Matrix(f32, 2, 3, Layout{Stride: 16}), floats(1, 2, 3, 0, 4, 5, 6, 0), "{{1, 2, 3}, {4, 5, 6}}")
		m.Global("vrows", m.Matrix(f32, 2, 3, Layout{RowMajor: true})).Always(Symbol("k", 0))
		f.k.SetCode(floatBytes(1, 4, 2, 5, 3, 6))
		ask("output vrows", "{{1, 4}, {2, 5}, {3, 6}}")
		m.Global("vpadded", m.Matrix(f32, 2, 2, Layout{Stride: 12})).Always(Symbol("k", 0))
		ask("output vpadded[1][1]", "3")
		m.Global("vapart", m.Array(f32, 3, Layout{Stride: 8})).Always(Symbol("k", 0))
		ask("output vapart[1]", "2")
		value("vbits", m.Struct(Composite{Name: "bits", Size: 4, Members: []Member{
			{Name: "low", Type: i32, Bits: 3}, {Name: "high", Type: i32, Offset: 1, BitOffset: 2, Bits: 5},
		}}), ConstantBytes([]byte{0x07, 0x24, 0, 0}), "{low = -1, high = 9}")
		value("vunion", m.Union(Composite{Size: 4, Members: []Member{{Name: "f", Type: f32}, {Name: "i", Type: i32}}}), floats(1), "{f = 1, i = 1065353216}")
		value("venum", m.Enum(Enum{Name: "mode", Type: u8, Scoped: true, Values: []Enumerator{{"off", 0}, {"all", 200}}}), Constant(200), "mode::all")
		value("vsigned", m.Enum(Enum{Name: "sign", Size: 4, Values: []Enumerator{{"minus", -1}}}), Constant(-1), "minus")
		value("vnode", listNode(m), ConstantBytes([]byte{7: 1, 8: 5, 15: 0}), "{next = 0x100000000000000, value = 5}")
		m.Global("vbox", box).Always(floats(0, 1.5))
		ask("output vbox.side + vbox.id", "1.5")
		ask("output lib::geo::origin", "9")
		ask("whatis vfloat", "type = const volatile real")
		ask("output sizeof(vfloat3)", "16")
		ask("ptype vbox", "type = struct box<float, 2> [with T = float] : public lib::geo::shape { T side; static int count; public: T area(int); }")
		for name, c := range map[string]struct {
			typ    Type
			spells string
		}{
			"pcall":   {m.Pointer(m.FunctionType(i32, f32, Type{}), 0), "int (*)(float, ...)"},
			"popaque": {m.Restrict(m.Pointer(m.Struct(Composite{Name: "image", DeclaredOnly: true}), 0)), "image * __restrict__"},
			"pref":    {m.Reference(i32, 0), "int &"},
			"pmove":   {m.RvalueReference(i32, 0), "int &&"},
			"pmember": {m.MemberPointer(i32, shape), "int lib::geo::shape::*"},
			"popen":   {m.Array(i32, UnknownCount), "int []"},
			"pvoid":   {m.Pointer(Type{}, 0), "void *"},
		} {
			m.Global(name, c.typ).Always(Memory(target.Global, 0x10))
			ask("whatis "+name, "type = "+c.spells)
		}
		script := []string{"set language c++"}
		for _, c := range commands {
			script = append(script, c, `echo |`)
		}
		got := strings.Split(gdb(t, saveVerified(t, m), script...), "|")
		require.Len(t, got, len(want)+1)
		for i := range want {
			assert.Equal(t, want[i], strings.Join(strings.Fields(got[i]), " "), commands[i])
		}
	}
}

func TestEqualTypesAreWrittenOnce(t *testing.T) {
	f := newFixture(target.Intel)
	m := f.m
	assert.Equal(t, f.i32, m.Signed("int", 4))
	assert.NotEqual(t, f.i32, m.Unsigned("int", 4))
	assert.NotEqual(t, m.Pointer(f.i32, target.Shared), m.Pointer(f.i32, target.Global))
	f.k.Var("a", listNode(m))
	m.Kernel("second", f.src.Pos(5, 1), make([]byte, 16)).Var("b", listNode(m))

	data := openDWARF(t, writeELF(t, m))
	root := readTree(t, data)
	require.Len(t, root.children, 2, "a unit for each kernel")
	assert.Equal(t, []string{"node"}, names(root.all(dwarf.TagStructType)))
	assert.Len(t, root.all(dwarf.TagPointerType), 3)
	for _, v := range root.all(dwarf.TagVariable) {
		typ, err := data.Type(v.Val(dwarf.AttrType).(dwarf.Offset))
		require.NoError(t, err)
		assert.Equal(t, "struct node {next *struct node@0; value int@8}", typ.(*dwarf.StructType).Defn())
	}
}

func TestPointersCarryTheirTargetsAddressSpace(t *testing.T) {
	for tgt, want := range map[target.Target]string{
		target.Intel:  "DW_AT_address_class\t(0x01)",
		target.NVIDIA: "DW_AT_address_class\t(0x08)",
		target.AMDGPU: "DW_AT_LLVM_address_space\t(0x03",
	} {
		f := newFixture(tgt)
		f.m.Pointer(f.i32, target.Shared)
		assert.Contains(t, testtool.Run(t, "llvm-dwarfdump", "--debug-info", saveVerified(t, f.m)), want)
	}
}

func TestLaneCountsAreWhereDebuggersLookForThem(t *testing.T) {
	const simdWidth, llvmLanes = 0x2400, 0x3e11
	f := newFixture(target.Intel)
	f.k.SetLanes(16)
	root := readTree(t, openDWARF(t, writeELF(t, f.m)))
	assert.Equal(t, int64(16), root.children[0].Val(simdWidth))
	assert.Equal(t, int64(16), root.all(dwarf.TagSubprogram)[0].Val(simdWidth))

	f = newFixture(processor(target.AMDGPU, "gfx942"))
	assert.Equal(t, int64(64), readTree(t, openDWARF(t, writeELF(t, f.m))).all(dwarf.TagSubprogram)[0].Val(llvmLanes))
}

func TestAGlobalIsDescribedBeforeOrAfterItsPosition(t *testing.T) {
	before, after := newFixture(target.X86_64, SourceLanguage(CPlusPlus)), newFixture(target.X86_64, SourceLanguage(CPlusPlus))
	info := func(f fixture) VariableInfo { return VariableInfo{Owner: f.m.Namespace(Namespace{}, "geo")} }
	before.m.Global("origin", before.i32).Describe(info(before)).DeclaredAt(before.src.Pos(7, 1)).Always(Symbol("k", 0))
	after.m.Global("origin", after.i32).DeclaredAt(after.src.Pos(7, 1)).Describe(info(after)).Always(Symbol("k", 0))
	assert.Equal(t, writeELF(t, before.m), writeELF(t, after.m))
	assert.Contains(t, gdb(t, saveVerified(t, before.m), "info variables origin"), "7:\tint geo::origin;")
}
