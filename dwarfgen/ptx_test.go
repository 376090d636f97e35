package dwarfgen_test

import (
	"bytes"
	"cmp"
	"debug/dwarf"
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
	"github.com/dwarfgen/dwarfgen/target"
	"github.com/dwarfgen/dwarfgen/visamap"
)

// smallPTX has kernel k on lines 9 to 22, with instructions from line 15 on.
const smallPTX = `.version 8.0
.target sm_90 // not debug
.address_size 64
.shared .align 4 .b8 tile[8], idle[4];
.global .u32 pair[2] = {1,
	2}, count;
.func (.param .b32 result) callee(.param .b32 argument) { ret; }
.extern .func declared();
.visible .entry k(.param .u64 .ptr .global .align 8 out) .maxntid 32, 1, 1
{
	.reg .b32 %r<4>, %far123456, bare;
	.reg .b64 %rd1;
	.local .b32 slot[2];
own:
	ld.param.u64 %rd1, [out];
	mov.u32 %r1, 7;
	st.shared.u32 [tile], %r1;
	{ .reg .b32 %t; mov.u32 %t, 1; } { .reg .b32 %t; mov.u32 %t, 2; }
	{ .param .b32 a, b; call (b), callee, (a); }
	mov.u32 %r2, 9;
	ret;
}
`

// newPTX returns a fixture whose kernel has one instruction, over lines 16 and 17.
func newPTX(options ...dwarfgen.Option) fixture {
	f := newFixture(target.PTX, options...)
	f.k.Begin(16, f.src.Pos(2, 0))
	f.k.End(18)
	return f
}

func virtual(name string) dwarfgen.Location { return dwarfgen.PerLane(target.Virtual(name)) }

func placing(l dwarfgen.Location) func(fixture) {
	return func(f fixture) { f.k.Var("v", f.i32).Always(l) }
}

func TestWhatPTXCannotHoldIsRefusedByName(t *testing.T) {
	for want, record := range map[string]func(fixture){
		`no register "%r4"`:                    placing(virtual("%r4")),
		`no register "%r01"`:                   placing(virtual("%r01")),
		`no symbol "tiles"`:                    placing(dwarfgen.Symbol("tiles", 0)),
		`no symbol "x\n.pragma"`:               placing(dwarfgen.Symbol("x\n.pragma", 0)),
		`no symbol "argument"`:                 placing(dwarfgen.Symbol("argument", 0)),
		`declares it in the shared space`:      placing(dwarfgen.SymbolIn(target.Param, "tile", 0)),
		`"slot" has 8 bytes`:                   placing(dwarfgen.Symbol("slot", 6)),
		`register R1: ptx has only virtual`:    placing(dwarfgen.PerLane(target.R(1))),
		`ptxas lays out this memory`:           placing(dwarfgen.Memory(target.Shared, 4)),
		`lays out the frames`:                  placing(dwarfgen.Frame(4)),
		`%r1 has 4 bytes, but the value has 8`: func(f fixture) { f.k.Var("v", f.m.Signed("long", 8)).Always(virtual("%r1")) },
		`"slot" outside its functions`:         func(f fixture) { f.m.Global("v", f.i32).Always(dwarfgen.Symbol("slot", 0)) },
		`line 29 of the text is outside`:       func(f fixture) { f.k.Var("v", f.i32).LiveIndexes(16, 30, virtual("%r1")) },
		`line 7 of the text is outside`:        func(f fixture) { f.k.Begin(7, f.src.Pos(3, 0)); f.k.End(8) },
		`line 17 of the text: it is given two `: func(f fixture) {
			f.k.Var("v", f.i32).LiveIndexes(16, 19, virtual("%r1")).LiveIndexes(17, 21, virtual("%r2"))
		},
		`attribute 0x2007 tells`: func(f fixture) { f.k.Var("v", f.i32).AddAttribute(dwarfgen.StringAttribute(0x2007, "k")) },
		`rows by offset`:         func(f fixture) { f.k.At(0, f.src.Pos(3, 0)) },
		`placed over offsets`:    func(f fixture) { f.k.Var("v", f.i32).Live(0, 4, virtual("%r1")) },
		`no subroutines`:         func(f fixture) { f.k.Subroutine("callee", f.src.Pos(3, 0)) },
		`it has "callee", "k"`:   func(f fixture) { f.m.Kernel("declared", f.src.Pos(3, 0), nil) },
	} {
		f := newPTX()
		record(f)
		var out bytes.Buffer
		assert.ErrorContains(t, f.m.AttachText(&out, []byte(smallPTX)), want)
		assert.Zero(t, out.Len(), want)
	}
	assert.ErrorIs(t, newPTX(dwarfgen.Version(5)).m.AttachText(io.Discard, []byte(smallPTX)), dwarfgen.ErrUnsupported)
	assert.ErrorIs(t, newPTX().m.WriteELF(io.Discard), dwarfgen.ErrUnsupported)
	assert.ErrorContains(t, newFixture(target.NVIDIA).m.AttachText(io.Discard, []byte(smallPTX)), "needs the target ptx")
}

func TestWhatNoDebuggerCouldReadInPTXIsAWarning(t *testing.T) {
	for want, record := range map[string]func(fixture){
		`two different registers on line 18`: placing(virtual("%t")),
		`"%clock64" cannot be read`:          placing(virtual("%clock64")),
		`no register holds a copy of it`:     placing(virtual("%tid.x")),
		`"idle" is in shared memory`:         placing(dwarfgen.Symbol("idle", 0)),
		`"a" is a parameter of a cal`:        placing(dwarfgen.Symbol("a", 0)),
		`misread the expression 90`:          func(f fixture) { f.m.Global("v", f.i32).Always(dwarfgen.Raw([]byte{0x90})) },
		`%C3%A9%22%0A.x%5C"`:                 func(f fixture) { f.m.File("C:\\é\"\n.x\\", "") },
		`so shows "k"`:                       func(f fixture) { f.k.Describe(dwarfgen.FunctionInfo{SourceName: "fill"}) },
		`line 2 of "other.cl"`:               func(f fixture) { f.k.Begin(20, f.m.File("other.cl", "").Pos(2, 0)); f.k.End(21) },
	} {
		f := newPTX()
		record(f)
		text := attachText(t, f.m, smallPTX)
		require.Len(t, f.m.Warnings(), 1, want)
		assert.ErrorContains(t, f.m.Warnings()[0], want)
		t.Run(want, func(t *testing.T) { assemblePTX(t, "ptxas", text) })
	}
}

// In a list, ptxas forgets the 0x400 bytes that sm_90 reserves of shared memory, and a constant's relocation.
func TestSharedAndConstantSymbolsStayOutOfLists(t *testing.T) {
	const source = smallPTX + ".const .b32 limit;"
	for _, symbol := range []string{"tile", "limit"} {
		f := newPTX()
		f.k.Var("v", f.i32).LiveIndexes(16, 17, virtual("%r1")).LiveIndexes(17, 21, dwarfgen.Symbol(symbol, 0))
		f.k.Var("w", f.i32).Always(dwarfgen.Symbol(symbol, 0).Piece(0, 3))
		text := attachText(t, f.m, source)
		assert.NotContains(t, text, ".b64 "+symbol)
		assert.Equal(t, 2, strings.Count(fmt.Sprint(f.m.Warnings()), "a wrong address in a location list"))
		assert.Regexp(t, `\): DW_OP_regx 0x257231\)`, testtool.Run(t, "llvm-dwarfdump", assemblePTX(t, "ptxas", text)))
	}
	f := newPTX()
	f.k.Var("v", f.i32).LiveIndexes(15, 22, dwarfgen.Symbol("tile", 0))
	assert.Contains(t, testtool.Run(t, "llvm-dwarfdump", assemblePTX(t, "ptxas", attachText(t, f.m, source))), "(DW_OP_addr 0x400)")
	assert.Empty(t, f.m.Warnings())
}

func TestACallThatPtxasMayPutInAnotherFileIsAWarning(t *testing.T) {
	f := newPTX(dwarfgen.LinesOnly())
	call := f.k.Inline(f.m.Function("callee", f.src.Pos(9, 0)), f.m.File("other.cl", "").Pos(3, 0))
	call.Begin(20, f.src.Pos(10, 0))
	call.End(21)
	attachText(t, f.m, smallPTX)
	require.Len(t, f.m.Warnings(), 1)
	assert.ErrorContains(t, f.m.Warnings()[0], "may give an inlined call the wrong one")
}

func TestWithLinesOnlyAFuncKeepsItsLinesButNotItsCalls(t *testing.T) {
	f := newPTX(dwarfgen.LinesOnly())
	inlined := f.m.Function("inlined", f.src.Pos(30, 0))
	for line, in := range map[visamap.Index]dwarfgen.Scope{7: f.m.DeviceFunction("callee", f.src.Pos(20, 0), nil).Scope, 20: f.k.Scope} {
		call := in.Inline(inlined, f.src.Pos(21, 0))
		call.Begin(line, f.src.Pos(100+int(line), 0))
		call.End(line + 1)
	}
	text := attachText(t, f.m, smallPTX)
	assert.Contains(t, text, ".loc 1 107 0\n")
	assert.Regexp(t, `\.loc 1 120 0, function_name \S+ inlined_at 1 21 0`, text)
	require.Len(t, f.m.Warnings(), 1)
	assert.ErrorContains(t, f.m.Warnings()[0], "left out of each .func")
}

func TestADirectoryThatPTXCannotSpellGoesInTheUnitsEntry(t *testing.T) {
	m := dwarfgen.New(target.PTX)
	m.Kernel("k", m.File("/home/jürgen/src/k.py", "").Pos(1, 0), nil)
	m.File("/usr/lib/a.py", "")
	text := attachText(t, m, smallPTX)
	assert.Empty(t, m.Warnings())
	assert.Contains(t, text, ".file 1 \"src/k.py\"\n\t.file 2 \"/usr/lib/a.py\"")
	assert.Equal(t, "/home/jürgen", readPTX(t, text).root.children[0].Val(dwarf.AttrCompDir))
}

func TestMalformedPTXIsAnError(t *testing.T) {
	for want, text := range map[string]string{
		"is not PTX":                                "\t.text\nk: ret\n",
		`it starts with "\ufeff.version`:            "\ufeff" + smallPTX,
		"line 2 of the text has a lone CR":          strings.Replace(smallPTX, "debug\n", "debug\r", 1),
		`line 9 of the text: function "k" is not`:   strings.TrimSuffix(smallPTX, "}\n"),
		`line 1 of the text: "0" cannot start an`:   ".version 7.0 .target sm_80 .entry k(){0;}",
		"line 23 of the text: a second module":      smallPTX + smallPTX,
		"line 23 of the text: a comment is not":     smallPTX + "/* ",
		"line 23 of the text: a string is not clos": smallPTX + ".file 1 \"a\n",
	} {
		assert.ErrorContains(t, newPTX().m.AttachText(io.Discard, []byte(text)), want)
	}
}

func TestTheRestOfPTXComesBackUnchanged(t *testing.T) {
	added := regexp.MustCompile(`(?m)^(\$L__dwarf\w+:\r?|\t\.loc .*)\n|\t\.file (?s:.*)\n`)
	for _, source := range []string{smallPTX, smallPTX + "\x00", strings.ReplaceAll(smallPTX, "\n", "\r\n")} {
		full := attachText(t, newPTX().m, strings.Replace(source, "\n}", "\n.loc 1 2 3, function_name x+1, inlined_at 1 1 1\n}", 1))
		assert.Equal(t, strings.Replace(source, "sm_90", "sm_90, debug", 1), added.ReplaceAllString(full, ""))
	}
	const old = ".file 1 \"old.cu\", 0, 0\n.section .debug_str { x: .b8 0 }\n"
	lines := attachText(t, newPTX(dwarfgen.LinesOnly()).m, smallPTX+old)
	assert.Equal(t, strings.Replace(smallPTX, "{ ret", "{ \nret", 1), added.ReplaceAllString(lines, "")) // callee has a row
	assert.NotContains(t, lines, ".section")
}

func TestPtxasPlacesEachKindOfVariable(t *testing.T) {
	f := newPTX()
	f.k.Describe(dwarfgen.FunctionInfo{SourceName: "renamed"})
	for _, l := range []dwarfgen.Location{virtual("%r2"), dwarfgen.Symbol("slot", 4), dwarfgen.Symbol("tile", 4), dwarfgen.Symbol("out", 0)} {
		placing(l)(f)
	}
	// As a single location, a piece of 3 bytes kills ptxas.
	f.k.Var("v", f.i32).Always(virtual("%r1").Piece(0, 3))
	text := attachText(t, f.m, smallPTX)
	for _, ptxas := range []string{"ptxas", "ptxas-12"} {
		cubin := assemblePTX(t, ptxas, text)
		assert.Regexp(t, `(?s)DW_TAG_subprogram.*MIPS_linkage_name\s+\("k"\)\s+DW_AT_name\s+\("renamed"\).*low_pc\s+\(0x0+\).*DW_OP_call_frame_cfa`+
			`.*regx 0x257232\)\s+DW_AT_address_class\s+\(0x02\)`+
			`.*DW_OP_fbreg[^\n]*plus_uconst 0x4\)\s+DW_AT_address_class\s+\(0x06\)`+
			`.*addr 0x400, DW_OP_plus_uconst 0x4\)\s+DW_AT_address_class\s+\(0x08\)`+
			`.*addr 0x210\)\s+DW_AT_address_class\s+\(0x07\)`+
			`.*regx 0x257231, DW_OP_piece 0x3`, testtool.Run(t, "llvm-dwarfdump", cubin))
	}
}

// ptxas keeps a function's registers alive only if it can tell which function an entry is of.
func TestASourceNameChangesNoCode(t *testing.T) {
	code := func(info dwarfgen.FunctionInfo) string {
		f := newPTX()
		f.k.Describe(info)
		placing(virtual("%r1"))(f)
		placing(dwarfgen.Symbol("slot", 0))(f)
		cubin := assemblePTX(t, "ptxas", attachText(t, f.m, smallPTX))
		file, err := inspect.Open(cubin)
		require.NoError(t, err)
		at, err := file.In("k", 0)
		require.NoError(t, err)
		assert.Equal(t, cmp.Or(info.SourceName, "k"), file.Frames(at)[0].Function)
		return testtool.Run(t, "readelf", "-x.text.k", "-x.nv_debug_info_reg_sass", cubin)
	}
	assert.Equal(t, code(dwarfgen.FunctionInfo{}), code(dwarfgen.FunctionInfo{SourceName: "renamed"}))
}

// FuzzAttachPTX checks that whatever is accepted gives a text that is known for our own.
func FuzzAttachPTX(f *testing.F) {
	f.Add(smallPTX, "tile", false)
	f.Add(".version 7.0 .target sm_80,debug .entry k(){.loc 1 2 3 a: ret;}@@DWARF .byte 1\n.section .debug_info{}", "%r1", true)
	f.Fuzz(func(t *testing.T, source, name string, linesOnly bool) {
		var options []dwarfgen.Option
		if linesOnly {
			options = append(options, dwarfgen.LinesOnly())
		}
		m := dwarfgen.New(target.PTX, options...)
		k := m.Kernel("k", m.File(name, "").Pos(1, 0), nil)
		k.Var(name, m.Signed("int", 4)).Always(dwarfgen.Symbol(name, 0))
		var out bytes.Buffer
		if m.AttachText(&out, []byte(source)) == nil {
			require.ErrorContains(t, m.AttachText(io.Discard, out.Bytes()), "already dwarfgen's output")
		}
	})
}
