package dwarfgen_test

import (
	"debug/dwarf"
	"debug/elf"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	. "github.com/dwarfgen/dwarfgen/dwarfgen" //nolint:revive,staticcheck // the tables read better unqualified
	"github.com/dwarfgen/dwarfgen/elfpack"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
	"github.com/dwarfgen/dwarfgen/target"
)

type expressionCase struct {
	target      target.Target
	lanes       int
	size, count int // a vector if count is above 0
	location    Location
	want        string
}

func (c expressionCase) build() fixture {
	f := newFixture(c.target, Version(4))
	if c.lanes != 0 {
		f.k.SetLanes(c.lanes)
	}
	f.k.Var("v", c.typ(f.m)).Always(c.location)
	return f
}

func (c expressionCase) typ(m *Module) Type {
	if c.count > 0 {
		return m.Vector(m.Unsigned("u", c.size), c.count)
	}
	return m.Unsigned("u", c.size)
}

func (c expressionCase) check(t *testing.T) fixture {
	t.Helper()
	f := c.build()
	want := listed{expression: c.want}
	if strings.HasPrefix(c.want, "ed ") { // Intel's gdb takes a lane before any register only from a list
		want.to = 0x100
	}
	assert.Equal(t, []listed{want}, locationOf(t, f.m))
	return f
}

func TestAMDExpressionsHaveTheDocumentedBytesAndDecode(t *testing.T) {
	amd, frame := target.AMDGPU, Indirect(target.Private, Uniform(target.SGPR(33)), 16)
	for decoded, c := range map[string]expressionCase{
		"DW_OP_regx VGPR5, DW_OP_LLVM_user DW_OP_LLVM_push_lane, DW_OP_lit4, DW_OP_mul, DW_OP_LLVM_user DW_OP_LLVM_offset": {
			amd, 64, 4, 0, PerLane(target.VGPR(5)), "90 85 14 e9 03 34 1e e9 04"},
		"DW_OP_LLVM_push_lane":     {amd, 32, 4, 0, PerLane(target.VGPR(5)), "90 85 0c e9 03 34 1e e9 04"},
		"DW_OP_piece 0x4":          {amd, 64, 8, 0, PerLane(target.VGPR(4)), "90 84 14 e9 03 34 1e e9 04 93 04 90 85 14 e9 03 34 1e e9 04 93 04"},
		"DW_OP_regx SGPR4)":        {amd, 0, 4, 0, Uniform(target.SGPR(4)), "90 24"},
		"DW_OP_regx SGPR5":         {amd, 0, 8, 0, Uniform(target.SGPR(4)), "90 24 93 04 90 25 93 04"},
		"DW_OP_regx SGPR64":        {amd, 0, 8, 0, Uniform(target.SGPR(63)), "90 5f 93 04 90 c0 08 93 04"},
		"DW_OP_regx AGPR1":         {processor(amd, "gfx90a"), 64, 2, 0, PerLane(target.AGPR(1).Byte(2)), "90 81 18 e9 03 34 1e e9 04 e9 05 02"},
		"DW_OP_constu 0x100":       {amd, 0, 4, 0, Memory(target.Shared, 0x100), "10 80 02 33 e9 02"},
		"form_aspace_address":      {amd, 0, 4, 0, Memory(target.Private, 0x10), "10 10 35 e9 02"},
		"DW_OP_lit5":               {amd, 0, 4, 0, PerLaneSpill(0x10), "10 10 35 e9 02"},
		"DW_OP_LLVM_aspace_bregx":  {processor(amd, "gfx942"), 0, 4, 0, frame, "35 e9 09 41 10"},
		"DW_OP_lit6, DW_OP_shr":    {processor(amd, "gfx90a"), 0, 4, 0, frame, "90 41 94 04 36 25 23 10 35 e9 02"},
		"DW_OP_shl, DW_OP_or, DW_": {amd, 0, 4, 0, Indirect(target.Global, Uniform(target.SGPR(4)), 8), "90 24 94 04 90 25 94 04 08 20 24 21 23 08"},
	} {
		c.target = map[bool]target.Target{true: processor(amd, "gfx1100"), false: c.target}[c.target == amd] // LLVM names registers by processor
		dump := testtool.Run(t, "llvm-dwarfdump", "--debug-info", saveVerified(t, c.check(t).m))
		assert.Contains(t, dump, decoded)
	}
}

func TestIntelExpressions(t *testing.T) {
	intel, pvc, r12 := target.Intel, processor(target.Intel, "pvc"), target.GRF(12)
	element3, err := intel.ParseRegister("r12.3")
	require.NoError(t, err)
	for _, c := range []expressionCase{
		{intel, 16, 4, 0, PerLane(r12), "ed 33 25 23 1c ed 37 1a 08 20 1e fe 20 9f"},
		{pvc, 16, 4, 0, PerLane(r12), "ed 34 25 23 1c ed 3f 1a 08 20 1e fe 20 9f"},
		{intel, 16, 8, 0, PerLane(r12), "ed 32 25 23 1c ed 33 1a 08 40 1e fe 40 9f"},
		{intel, 16, 2, 0, PerLane(r12), "ed 33 25 23 1c ed 37 1a 08 20 1e fe 10 9f"},
		{intel, 16, 2, 0, PerLane(r12).Stride(2), "ed 34 25 23 1c ed 3f 1a 40 1e fe 10 9f"},
		{intel, 8, 2, 0, PerLane(r12.Byte(16)).Stride(2), "ed 23 08 34 25 23 1c ed 23 08 3f 1a 40 1e fe 10 9f"},
		{intel, 16, 4, 2, PerLane(r12), "ed 33 25 23 1c ed 37 1a 08 20 1e fe 20 9f 93 04 ed 33 25 23 1e ed 37 1a 08 20 1e fe 20 9f 93 04"},
		{intel, 0, 4, 0, PerLane(target.GRF(256)), "ed 33 25 23 de 02 ed 37 1a 08 20 1e fe 20 9f"},
		{intel, 0, 4, 0, Uniform(element3), "4c 08 60 fe 20 9f"},
		{intel, 0, 4, 4, Uniform(target.GRF(15).Byte(24)), "6f 9d 40 c0 01 90 20 9d 40 00"},
		{intel, 16, 4, 0, PerLaneSpill(0x40), "76 c0 00 ed 32 24 22 06 9f"},
		{intel, 16, 4, 0, UniformSpill(8), "76 08"},
		{intel, 16, 4, 0, Memory(target.Shared, 0x40), "03 40 00 00 10 00 00 00 00"},
	} {
		c.check(t)
	}
}

func TestNVIDIAExpressionsAndAddressClasses(t *testing.T) {
	nv := target.NVIDIA
	for class, cases := range map[int64][]expressionCase{
		0: {
			{nv, 0, 4, 0, Uniform(target.R(5)), "90 85 80 80 28"},
			{nv, 0, 4, 0, PerLane(target.R(5)), "90 85 80 80 28"},
			{nv, 0, 4, 0, Uniform(target.UR(4)), "90 84 80 80 58"},
			{nv, 0, 8, 0, PerLane(target.R(2)), "90 82 80 80 28 93 04 90 83 80 80 28 93 04"},
		},
		6: {{nv, 0, 4, 0, Frame(8), "91 08"}, {nv, 0, 4, 0, Indirect(target.Private, PerLane(target.R(1)), 8), "92 81 80 80 28 08"}},
		7: {{nv, 0, 4, 0, Memory(target.Param, 0x220), "03 20 02 00 00 00 00 00 00"}},
		8: {{nv, 0, 4, 0, Memory(target.Shared, 0x400), "03 00 04 00 00 00 00 00 00"}},
	} {
		for _, c := range cases {
			variable := readTree(t, openDWARF(t, writeELF(t, c.check(t).m))).all(dwarf.TagVariable)[0]
			got, _ := variable.Val(dwarf.AttrAddrClass).(int64)
			assert.Equal(t, class, got, c.want)
		}
	}
}

func TestLiveRangesAreSortedJoinedAndCut(t *testing.T) {
	rax, rdx := Uniform(target.RAX), Uniform(target.RDX)
	for name, c := range map[string]struct {
		place func(Variable)
		want  []listed
	}{
		"any order, with a gap": {
			func(v Variable) { v.Live(0x20, 0x30, rdx).Live(0, 0x10, rax).Live(8, 8, rdx) },
			[]listed{{0, 0x10, "50"}, {0x20, 0x30, "51"}},
		},
		"neighbours that agree": {func(v Variable) { v.Live(0, 8, rax).Live(8, 0x10, rax) }, []listed{{0, 0x10, "50"}}},
		"overlaps that agree":   {func(v Variable) { v.Live(4, 0x10, rax).Live(0, 8, rax) }, []listed{{0, 0x10, "50"}}},
		"only empty ranges":     {func(v Variable) { v.Live(0, 0, rax) }, nil},
		"pieces that come and go": {
			func(v Variable) { v.Live(8, 0x18, rdx.Piece(4, 4)).Live(0, 0x10, rax.Piece(0, 2)) },
			[]listed{{0, 8, "50 93 02 93 06"}, {8, 0x10, "50 93 02 93 02 51 93 04"}, {0x10, 0x18, "93 04 51 93 04"}},
		},
		"pieces that hold always": {
			func(v Variable) { v.Always(Constant(-2).Piece(4, 4)).Always(rax.BitPiece(3, 5)) },
			[]listed{{0, 0, "9d 03 00 50 9d 05 00 93 03 9e 04 fe ff ff ff 93 04"}},
		},
		"one piece always": {
			func(v Variable) { v.Always(rax.Piece(0, 4)).Live(8, codeSize, rdx.Piece(4, 4)) },
			[]listed{{0, 8, "50 93 04 93 04"}, {8, codeSize, "50 93 04 51 93 04"}},
		},
		"a piece of a piece": {func(v Variable) { v.Always(rax.Piece(1, 1).Piece(4, 4)) }, []listed{{0, 0, "93 05 50 93 01 93 02"}}},
		"a raw expression":   {func(v Variable) { v.Live(0, 4, Raw([]byte{0x30, 0x9f})) }, []listed{{0, 4, "30 9f"}}},
	} {
		f := newFixture(target.X86_64, Version(4))
		c.place(f.k.Var("v", f.m.Signed("long", 8)))
		assert.Equal(t, c.want, locationOf(t, f.m), name)
	}
}

func TestLocationListsReadAlikeInBothVersions(t *testing.T) {
	for _, version := range []int{4, 5} {
		f := newFixture(target.X86_64, Version(version))
		second := f.m.Kernel("second", f.src.Pos(9, 1), make([]byte, 0x40))
		second.Var("v", f.i32).Live(0, 0x10, Uniform(target.RDI)).Live(0x20, 0x40, Frame(-20))
		dump := testtool.Run(t, "llvm-dwarfdump", "--debug-info", saveVerified(t, f.m, elfpack.Options{Base: 0x1000}))
		assert.Contains(t, dump, "[0x0000000000001100, 0x0000000000001110): DW_OP_reg5 RDI")
		assert.Contains(t, dump, "[0x0000000000001120, 0x0000000000001140): DW_OP_fbreg -20")
		assert.Contains(t, dump, "DW_AT_frame_base\t(DW_OP_call_frame_cfa)")
	}
}

func TestGlobalsAreRelocatedAgainstTheirSymbols(t *testing.T) {
	for _, version := range []int{4, 5} {
		f := newFixture(target.X86_64, Version(version))
		f.m.Global("second", f.i32).Always(Symbol("table", 4))
		f.k.Var("third", f.i32).Live(0, 8, Symbol("table", 8))
		object := saveVerified(t, f.m, elfpack.Options{Type: elf.ET_REL})
		data, linked := object+".data.o", object+".linked"
		testtool.Run(t, "llvm-mc", "-triple=x86_64", "-filetype=obj", "-o", data,
			testtool.WriteTemp(t, "data.s", []byte(".data\n.globl table\ntable: .long 11, 22, 33\n")))
		testtool.Run(t, "ld.lld", "-e", "k", "--section-start=.data=0x500000", "-o", linked, object, data)
		assert.Equal(t, "$1 = 22\n", gdb(t, linked, "print second"))
		assert.Contains(t, testtool.Run(t, "llvm-dwarfdump", "--name=third", linked), "DW_OP_addr 0x500008")
	}
}

func TestASymbolLiesInItsSpace(t *testing.T) {
	for space, want := range map[target.Space]string{
		target.Shared:   "(DW_OP_const8u 0x104, DW_OP_lit3, DW_OP_LLVM_user DW_OP_LLVM_form_aspace_address)",
		target.Constant: "(DW_OP_addr 0x104)",
	} {
		f := newFixture(processor(target.AMDGPU, "gfx942"))
		f.k.Var("tile", f.i32).Always(SymbolIn(space, "tile", 4))
		object := saveVerified(t, f.m, elfpack.Options{Type: elf.ET_REL})
		testtool.Run(t, "ld.lld", "-shared", "-Bsymbolic", "--defsym=tile=0x100", "-o", object+".linked", object)
		assert.Contains(t, testtool.Run(t, "llvm-dwarfdump", "--name=tile", object+".linked"), want)
	}

	f := newFixture(target.NVIDIA)
	f.k.Var("tile", f.i32).Always(SymbolIn(target.Shared, "k", 0))
	assert.EqualValues(t, 8, readTree(t, openDWARF(t, writeELF(t, f.m))).all(dwarf.TagVariable)[0].Val(dwarf.AttrAddrClass))

	f = newFixture(target.Intel)
	f.k.Var("tile", f.i32).Always(SymbolIn(target.Shared, "k", 0))
	assert.ErrorContains(t, f.m.WriteELF(io.Discard, elfpack.Options{}), "intel has no symbols in a shared space")
}

func TestEachInlinedCallPlacesTheSameVariables(t *testing.T) {
	f := newFixture(target.X86_64, Version(4))
	callee := f.m.Function("callee", f.src.Pos(20, 1))
	for i, r := range []target.Register{target.RAX, target.RDX} {
		call := f.k.Inline(callee, f.src.Pos(2, 1))
		block := call.Block(f.src.Pos(21, 1))
		block.At(Offset(0x10+0x10*i), f.src.Pos(22, 1))
		block.Var("inner", f.i32).DeclaredAt(f.src.Pos(22, 5)).Always(Uniform(r))
		call.Param(2, "b", f.i32).Always(Constant(int64(i)))
		if i == 1 {
			call.Param(1, "a", f.i32).Always(Uniform(target.RSI))
		}
	}
	root := readTree(t, openDWARF(t, writeELF(t, f.m)))
	abstract := root.all(dwarf.TagSubprogram)[0]
	assert.Equal(t, []string{"a", "b"}, names(abstract.all(dwarf.TagFormalParameter)))
	require.Equal(t, []string{"inner"}, names(abstract.all(dwarf.TagVariable)))
	for i, call := range root.all(dwarf.TagInlinedSubroutine) {
		inner := call.all(dwarf.TagVariable)[0]
		assert.Equal(t, abstract.all(dwarf.TagVariable)[0].Offset, inner.Val(dwarf.AttrAbstractOrigin))
		assert.Equal(t, []byte{0x50 + byte(i)}, inner.Val(dwarf.AttrLocation))
	}
	out := gdb(t, saveVerified(t, f.m), "info scope *0x10")
	assert.Regexp(t, `inner is a variable in \$rax`, out)
	assert.Regexp(t, `a is optimized out`, out)
	assert.Regexp(t, `b is a constant with value 0`, out)
}

func TestWhatIsLeftOutIsReported(t *testing.T) {
	f := newFixture(target.X86_64)
	f.k.Block(f.src.Pos(2, 1)).Var("lost", f.i32).Always(Uniform(target.RAX))
	f.k.Subroutine("gone", f.src.Pos(9, 1))
	writeELF(t, f.m)
	require.Len(t, f.m.Warnings(), 2)
	assert.EqualError(t, f.m.Warnings()[0], `kernel "k": variable "lost": no row is in its scope, so its locations are left out`)
	assert.EqualError(t, f.m.Warnings()[1], `kernel "k": function "gone": it has no code, so it is left out`)
}

// A large module takes expressions from a cache, which must tell apart all that they depend on.
func TestALargeModuleGetsTheExpressionsOfSmallOnes(t *testing.T) {
	var cases []expressionCase
	for _, lanes := range []int{8, 16} {
		for _, shape := range [][2]int{{2, 0}, {4, 0}, {8, 0}, {4, 2}, {2, 4}} {
			for _, loc := range []Location{Uniform(target.GRF(3)), PerLane(target.GRF(3)), PerLane(target.GRF(3)).Stride(8), PerLane(target.GRF(4))} {
				c := expressionCase{target: target.Intel, lanes: lanes, size: shape[0], count: shape[1], location: loc}
				c.want = locationOf(t, c.build().m)[0].expression
				cases = append(cases, c)
			}
		}
	}
	m := New(target.Intel)
	for i, c := range cases {
		k := m.Kernel(fmt.Sprint("k", i), Pos{}, make([]byte, 1000))
		k.SetLanes(c.lanes)
		v := k.Var("v", c.typ(m))
		for at := Offset(0); at < 1000; at += 2 {
			v.Live(at, at+1, c.location)
		}
	}
	image := writeELF(t, m)
	lists := sectionData(t, image, ".debug_loc")
	for i, v := range readTree(t, openDWARF(t, image)).all(dwarf.TagVariable) {
		list := readList(lists, v.Val(dwarf.AttrLocation).(int64))
		assert.Equal(t, []listed{{0, 1, cases[i].want}, {998, 999, cases[i].want}}, []listed{list[0], list[499]})
	}
}
