package dwarfgen_test

import (
	"debug/dwarf"
	"encoding/binary"
	"fmt"
	"math/big"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/internal/expr"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
	"github.com/dwarfgen/dwarfgen/target"
	"github.com/dwarfgen/dwarfgen/visamap"
)

// ptxDebug is the debug sections of our PTX, read with no assembler. A label in the code
// has the value 1000 plus its offset, and a symbol its index in symbols.
type ptxDebug struct {
	root     *entry
	sections map[string][]byte
	symbols  []string
}

const firstPTXAddress = 1000

var ptxLabel = regexp.MustCompile(`^\$L__dwarf\d+_\d+_(\d+)$`)

func readPTX(t *testing.T, text string) *ptxDebug {
	d, section := &ptxDebug{sections: map[string][]byte{}}, ""
	for line := range strings.Lines(text) {
		directive, operands, _ := strings.Cut(strings.TrimSpace(line), " ")
		size := map[string]int{".b8": 1, ".b16": 2, ".b32": 4, ".b64": 8}[directive]
		if directive == ".section" {
			section = operands
		}
		for operand := range strings.SplitSeq(operands, ",") {
			if size != 0 {
				data := d.sections[section]
				d.sections[section] = binary.LittleEndian.AppendUint64(data, d.valueOf(operand))[:len(data)+size]
			}
		}
	}
	data, err := dwarf.New(d.sections[".debug_abbrev"], nil, nil, d.sections[".debug_info"], nil, nil, nil, nil)
	require.NoError(t, err)
	d.root = readTree(t, data)
	return d
}

func (d *ptxDebug) valueOf(operand string) uint64 {
	if match := ptxLabel.FindStringSubmatch(operand); match != nil {
		return firstPTXAddress + d.valueOf(match[1])
	}
	if operand[0] == '.' {
		_, operand, _ = strings.Cut(operand+"+0", "+")
		operand = strings.TrimSuffix(operand, "+0")
	}
	n, err := strconv.ParseUint(operand, 10, 64)
	if err != nil {
		d.symbols = append(d.symbols, operand)
		return uint64(len(d.symbols) - 1)
	}
	return n
}

// location spells a variable's location with the names of its registers and symbols.
func (d *ptxDebug) location(t *testing.T, variable *entry) string {
	spell := func(code []byte) string {
		ops, err := expr.Decode(code, expr.Format{})
		require.NoError(t, err)
		var words []string
		for _, o := range ops {
			word := strings.TrimPrefix(o.String(), "DW_OP_")
			if number, isRegister := o.Register(); isRegister {
				word = string(new(big.Int).SetUint64(number).Bytes())
			}
			if o.Name == "DW_OP_bregx" {
				word += fmt.Sprintf("%+d", int64(o.Args[1]))
			}
			if o.Name == "DW_OP_addr" {
				word = d.symbols[o.Args[0]]
			}
			words = append(words, word)
		}
		return strings.Join(words, " ")
	}
	var ranges []string
	switch location := variable.Val(dwarf.AttrLocation).(type) {
	case []byte:
		return spell(location)
	case int64:
		for _, item := range readList(d.sections[".debug_loc"], location) {
			ranges = append(ranges, fmt.Sprintf("[%d,%d) %s", item.from-firstPTXAddress, item.to-firstPTXAddress, spell(unspaced(item.expression))))
		}
	}
	return strings.Join(ranges, "; ")
}

func unspaced(words string) (b []byte) {
	for word := range strings.FieldsSeq(words) {
		n, _ := strconv.ParseUint(word, 16, 8)
		b = append(b, byte(n))
	}
	return b
}

// namesPTX has kernel k, whose offsets are its line numbers less 21, and function callee.
const namesPTX = `.version 8.3
.target sm_90
.address_size 64
.global .u32 count;
.func (.param .b32 result) callee(.param .b32 argument, .param .align 8 .b8 both[16]) { .reg .b32 %r<3>; .reg .b64 %rd<2>; .local .b32 slot;
	ld.param.b32 %r1, [argument];
	ld.param.v2.b64 {%rd0, %rd1}, [both+0];
	add.s32 %r1, %r1, 1; st.local.b32 [slot], %r1;
	st.u64 [%rd0], %rd1; st.param.b32 [result], %r1;
	ret;
}
.entry other(.param .u64 out) { .local .b32 count; .reg .b32 %r1; st.local.b32 [count], 1; bra slot;
slot: ret; }
.visible .entry k(.param .u64 out) {
	.reg .b32 %index_u32_<11>, bare, add, %t, %A, %x;
	.reg .b64 %rd1; .reg .pred %is_a_long_name; .reg .b128 %q;
	.reg .v4 .f32 %v; .reg .v2 .f64 %d<2>;
	.local .b32 slot[2];
	.shared .b32 cta;

	ld.param.u64 %rd1, [out];
	mov.u32 %index_u32_10, %tid.x;
	mov.u32 %x, %ctaid.x;
	add.u32 add, %index_u32_10, %x; mov.u32 bare, add; mov.u32 %t, 3; mov.u32 %A, 4;
	setp.eq.u32 %is_a_long_name, bare, 1; st.shared::cta.u32 [cta], bare;
	{ .reg .b32 %t, %u; mov.u32 %t, bare; mov.u32 %u, %t;
	  @!%is_a_long_name st.u32 [%rd1+4], %u; }
	{ .reg .b32 %u; not.b32 %u, %t;
	  st.u32 [%rd1+8], %u; }
	ld.v4.f32 %v, [%rd1+16]; ld.v2.f64 %d1, [%rd1+32]; ld.b128 %q, [%rd1+48];
	add.f32 %v.x, %v.y, %v.a; add.u32 %x, %x, %A;
	st.v4.f32 [%rd1+64], %v; st.v2.f64 [%rd1+80], %d1; st.b128 [%rd1+96], %q;
	st.local.u32 [slot+4], %x; st.u32 [count], %t;
	{ .param .b32 a, r; .param .align 8 .b8 b[16]; st.param.b32 [a], %t; st.param.b64 [b], %rd1; call (r), callee, (a, b); }
	ret;
}
`

func TestEachKindOfNameInPTXGetsAReadableLocation(t *testing.T) {
	upper := func(name string, start int) dwarfgen.Location {
		return dwarfgen.PerLane(target.Virtual(name).Byte(start))
	}
	for _, c := range []struct {
		function    string
		size        int
		first, end  visamap.Index // 0 for always
		location    dwarfgen.Location
		want        string
		wantInText  string
		wantWarning string
	}{
		{size: 4, location: virtual("%x"), want: "%x"},
		{size: 4, location: virtual("%index_u32_10"), want: "%B10", wantInText: "add.u32 add, %B10, %x"},
		{size: 4, location: virtual("bare"), want: "%B", wantInText: ".reg .b32 %index_u32_<11>, %B, add"},
		{size: 4, location: virtual("add"), want: "%B", wantInText: "add.u32 %B, %index_u32_10, %x; mov.u32 bare, %B;"},
		{size: 1, location: virtual("%is_a_long_name"), want: "%B", wantInText: "@!%B st"},
		{size: 4, location: dwarfgen.Indirect(target.Shared, virtual("bare"), 8), want: "%B+8"},
		{size: 4, location: dwarfgen.Computed(virtual("bare"), dwarfgen.Formula{}), want: "%B+0 const4u 0xffffffff and stack_value"},

		// A name means the innermost declaration that holds all of the location's lines.
		{size: 4, location: virtual("%t"), want: "%B", wantInText: "mov.u32 %t, bare; mov.u32 %u, %t;"},
		{size: 4, first: 27, end: 28, location: virtual("%t"), want: "[6,7) %B", wantInText: "mov.u32 %B, bare; mov.u32 %u, %B;"},
		{size: 4, first: 27, end: 29, location: virtual("%t"), want: "[6,8) %B", wantInText: "not.b32 %u, %B"},
		{size: 4, location: virtual("%u"), want: "[5,7) %B; [7,9) %C", wantInText: "not.b32 %C, %t"},
		{size: 4, first: 21, end: 23, location: virtual("%u"), wantWarning: "only in blocks that lie outside"},

		{size: 2, location: upper("%x", 2), want: "%x+0 constu 16 shr stack_value"},
		{size: 4, location: upper("%rd1", 4), want: "%rd1+0 constu 32 shr stack_value"},
		{size: 16, location: virtual("%v"), want: "%B piece 4 %C piece 4 %D piece 4 %E piece 4", wantInText: "add.f32 %B, %C, %E;"},
		{size: 4, location: virtual("%v.z"), want: "%D", wantInText: "ld.v4.f32 {%B, %C, %D, %E}, [%rd1+16]; mov.b32 %D, %D; ld"},
		{size: 8, location: upper("%v", 4), want: "%C piece 4 %D piece 4"},
		{size: 8, location: virtual("%d1.g"), want: "%C1", wantInText: "%d<2>; .reg .f64 %B<2>, %C<2>;"},
		{size: 16, location: virtual("%q"), wantWarning: "cuda-gdb can read no part of such a register"},

		// A special register or a .func's parameter is read in its copy, until that is overwritten.
		{size: 4, location: virtual("%tid.x"), want: "[2,15) %B10"},
		{size: 4, location: virtual("%ctaid.x"), want: "[3,11) %x"},
		{size: 4, location: virtual("%tid.y"), wantWarning: "no register holds a copy"},
		{function: "callee", size: 4, location: dwarfgen.Symbol("argument", 0), want: "[1,3) %r1"},
		{function: "callee", size: 16, location: dwarfgen.Symbol("both", 0), want: "[2,5) %rd0 piece 8 %rd1 piece 8"},
		{function: "callee", size: 4, location: dwarfgen.Symbol("both", 12), want: "[2,5) %rd1+0 constu 32 shr stack_value"},

		// ptxas would give each of these the address of whatever else has its name.
		{size: 8, location: dwarfgen.Symbol("out", 0), want: "out_dwarf0_1_", wantInText: "ld.param.u64 %rd1, [out_dwarf0_1_]"},
		{size: 4, location: dwarfgen.Symbol("slot", 4), want: "slot_dwarf0_1_ plus_uconst 4", wantInText: "bra slot;"},
		{size: 4, location: dwarfgen.Symbol("count", 0), want: "count", wantInText: "st.local.b32 [count_dwarf0_1_], 1"},
		{size: 4, location: dwarfgen.Symbol("cta", 0), want: "cta", wantInText: "st.shared::cta.u32 [cta]"},
	} {
		t.Run(c.want+c.wantWarning, func(t *testing.T) {
			t.Parallel()
			m := dwarfgen.New(target.PTX)
			k := m.Kernel(map[bool]string{true: "k", false: c.function}[c.function == ""], m.File("k.toy", "").Pos(1, 0), nil)
			if v := k.Var("v", m.Unsigned("number", c.size)); c.end == 0 {
				v.Always(c.location)
			} else {
				v.LiveIndexes(c.first, c.end, c.location)
			}
			text := attachText(t, m, namesPTX)
			debug := readPTX(t, text)
			assert.Equal(t, c.want, debug.location(t, debug.root.all(dwarf.TagVariable)[0]))
			assert.Contains(t, text, c.wantInText)
			if c.wantWarning == "" {
				assert.Empty(t, m.Warnings())
			} else {
				assert.Contains(t, fmt.Sprint(m.Warnings()), c.wantWarning)
			}
		})
	}
}

func TestAValueMustFitItsPartOfARegister(t *testing.T) {
	for want, location := range map[string]dwarfgen.Location{
		"%x has 4 bytes, but the value has 4 from byte 2":   dwarfgen.PerLane(target.Virtual("%x").Byte(2)),
		"%v has 16 bytes, but the value has 4 from byte 14": dwarfgen.PerLane(target.Virtual("%v").Byte(14)),
		`no register "%d1.z"`:                               virtual("%d1.z"),
		`no register "%x.x"`:                                virtual("%x.x"),
		`no register "slot"`:                                virtual("slot"),
		`no symbol "bare"`:                                  dwarfgen.Symbol("bare", 0),
	} {
		f := newFixture(target.PTX)
		placing(location)(f)
		assert.ErrorContains(t, f.m.AttachText(new(strings.Builder), []byte(namesPTX)), want)
	}
}

// machineCode returns the instructions of a cubin.
func machineCode(t *testing.T, cubin string) string {
	return testtool.Run(t, "readelf", "-x.text.k", "-x.text.other", cubin)
}

func TestRenamingChangesNoCode(t *testing.T) {
	f := newFixture(target.PTX)
	for _, name := range strings.Fields("%index_u32_10 bare add %t %u %v.y %d1.x %tid.x") {
		placing(virtual(name))(f)
	}
	for _, name := range strings.Fields("out slot count") {
		placing(dwarfgen.Symbol(name, 0))(f)
	}
	text := attachText(t, f.m, namesPTX)
	assert.Empty(t, f.m.Warnings())
	for _, ptxas := range []string{"ptxas", "ptxas-12"} {
		// Without "debug", ptxas drops the entries and optimises, as it does the original.
		optimised := assemblePTX(t, ptxas, strings.Replace(text, ", debug", "", 1))
		assert.Equal(t, machineCode(t, assemblePTX(t, ptxas, namesPTX)), machineCode(t, optimised))
		cubin := assemblePTX(t, ptxas, text)
		table, err := os.ReadFile(cubin) // only the table of registers has their names as strings
		require.NoError(t, err)
		for _, name := range strings.Fields("%B10 %C %D %E %F %G %I %L1") {
			assert.True(t, strings.Contains(string(table), "\x00"+name+"\x00"), name)
		}
		assert.Regexp(t, `OBJECT .* count\n`, testtool.Run(t, "readelf", "-sW", cubin))
	}
}

func TestLinesOnlyChangesNoCode(t *testing.T) {
	m := dwarfgen.New(target.PTX, dwarfgen.LinesOnly())
	file := m.File("k.toy", "")
	k := m.Kernel("k", file.Pos(1, 0), nil)
	scopes := []dwarfgen.Scope{k.Scope, k.Inline(m.Function("inlined", file.Pos(90, 0)), file.Pos(2, 0))}
	for line := range visamap.Index(15) {
		scopes[line%2].Begin(21+line, file.Pos(10+int(line), 0))
		k.End(22 + line)
	}
	text := attachText(t, m, namesPTX)
	assert.NotRegexp(t, `dwarf0_1_\d+:`, text)
	// A text that asks for no optimisation still gets none, and so needs entries.
	debug := attachText(t, m, strings.Replace(namesPTX, "sm_90", "sm_90, debug", 1))
	assert.Contains(t, debug, "sm_90, debug\n")
	assert.Len(t, readPTX(t, debug).root.all(dwarf.TagInlinedSubroutine), 7)
	assemblePTX(t, "ptxas", debug)
	assert.Equal(t, machineCode(t, assemblePTX(t, "ptxas", namesPTX)), machineCode(t, assemblePTX(t, "ptxas", text)))
}

// When it optimises, ptxas appends a .func to its kernel, where it would continue the last row.
func TestAFuncThatIsNotDescribedGetsNoLineOfItsKernel(t *testing.T) {
	m := dwarfgen.New(target.PTX, dwarfgen.LinesOnly())
	m.Kernel("k", m.File("k.toy", "").Pos(5, 0), nil)
	source := strings.Replace(namesPTX, "call (r), callee, (a, b);",
		"ld.u64 %rd1, [%rd1]; P: .callprototype (.param .b32 _) _ (.param .b32 _, .param .align 8 .b8 _[16]); call (r), %rd1, (a, b), P;", 1)
	source = strings.Replace(source, "ld.param.u64 %rd1, [out];", "ld.param.u64 %rd1, [out]; { .reg .b64 %f; mov.u64 %f, callee; st.u64 [%rd1+128], %f; }", 1)
	listing := testtool.Run(t, "nvdisasm", "-c", "-g", assemblePTX(t, "ptxas", attachText(t, m, source)))
	assert.Regexp(t, `\$k\$callee:\s+//## File "<unknown>"`, listing)
}

func TestPlaceholdersAndOldVersions(t *testing.T) {
	for header, want := range map[string]string{
		".version VERSION\n.target TARGET":             ".version VERSION\n.target TARGET, debug\n",
		".version {major}.{minor}\n.target sm_{arch} ": ".version {major}.{minor}\n.target sm_{arch}, debug \n",
		".version 8.0 .target\nsm_90, texmode_unified": "sm_90, texmode_unified, debug\n",
	} {
		assert.Contains(t, attachText(t, newPTX().m, strings.Replace(smallPTX, ".version 8.0\n.target sm_90 // not debug", header, 1)), want)
	}
	for version, want := range map[string]int{"3.2": 1, "4.0": 0} {
		f := newPTX(dwarfgen.LinesOnly())
		attachText(t, f.m, strings.Replace(smallPTX, "8.0", version, 1))
		assert.Equal(t, want, strings.Count(fmt.Sprint(f.m.Warnings()), "-lineinfo"))
	}
}

// interleaved describes n lines that alternate between two scopes, with a variable for every tenth.
func interleaved(n int, scope func(f fixture, i int) dwarfgen.Scope, place func(v dwarfgen.Variable, line visamap.Index)) (*dwarfgen.Module, string) {
	f := newFixture(target.PTX)
	scopes := []dwarfgen.Scope{scope(f, 0), scope(f, 1)}
	for i := range n {
		line := visamap.Index(2 + i)
		scopes[i%2].Begin(line, f.src.Pos(2+i, 0))
		f.k.End(line + 1)
		if i < n/10 {
			place(scopes[i%2].Var(fmt.Sprint("v", i), f.i32), line)
		}
	}
	return f.m, ".version 8.0 .target sm_80 .entry k() { .reg .b32 %r<3>;\n" + strings.Repeat("add.u32 %r1, %r1, 1;\n", n) + "}"
}

func TestOutputGrowsInStepWithTheText(t *testing.T) {
	block := func(f fixture, i int) dwarfgen.Scope { return f.k.Block(f.src.Pos(2+i, 0)) }
	call := func(f fixture, i int) dwarfgen.Scope {
		return f.k.Inline(f.m.Function(fmt.Sprint("f", i), f.src.Pos(1, 0)), f.src.Pos(2+i, 0))
	}
	briefly := func(v dwarfgen.Variable, line visamap.Index) { v.LiveIndexes(line, line+1, virtual("%r1")) }
	always := func(v dwarfgen.Variable, _ visamap.Index) { v.Always(virtual("%r1")) }
	for _, c := range []struct {
		scope       func(fixture, int) dwarfgen.Scope
		place       func(dwarfgen.Variable, visamap.Index)
		wantFirst   string
		wantWarning string
	}{
		{block, briefly, "[0,1) %r1", "[]"},
		{call, briefly, "[0,1) %r1", "[]"},
		{block, always, "[0,3999) %r1", "[]"},
		{call, always, "%r1", "each of the 2000 pieces of its scope (and 399 more warnings of this kind)]"},
	} {
		m, source := interleaved(1000, c.scope, c.place)
		small := attachText(t, m, source)
		m, source = interleaved(4000, c.scope, c.place)
		large := attachText(t, m, source)
		assert.Less(t, len(large), 5*len(small))
		assert.Contains(t, fmt.Sprint(m.Warnings()), c.wantWarning)
		debug := readPTX(t, large)
		var located []*entry
		for _, v := range debug.root.all(dwarf.TagVariable) {
			if v.Val(dwarf.AttrLocation) != nil {
				located = append(located, v)
			}
		}
		require.GreaterOrEqual(t, len(located), 400)
		assert.Equal(t, c.wantFirst, debug.location(t, located[0]))
	}
}

func TestEachPieceOfAScopeHasTheLocationsThatMeetIt(t *testing.T) {
	f := newFixture(target.PTX)
	block := f.k.Block(f.src.Pos(2, 0))
	for i, s := range []dwarfgen.Scope{block, f.k.Scope, block, f.k.Scope, block} {
		s.Begin(visamap.Index(2+i), f.src.Pos(2+i, 0))
		s.End(visamap.Index(3 + i))
	}
	block.Var("v", f.i32).LiveIndexes(2, 4, virtual("%r1")).LiveIndexes(4, 6, virtual("%r2"))
	debug := readPTX(t, attachText(t, f.m, ".version 8.0 .target sm_80 .entry k() { .reg .b32 %r<3>;\n"+strings.Repeat("ret;\n", 5)+"}"))
	var got []string
	for _, piece := range debug.root.all(dwarf.TagLexDwarfBlock) {
		got = append(got, fmt.Sprint(piece.Val(dwarf.AttrLowpc), piece.Val(dwarf.AttrHighpc), " ", debug.location(t, piece.children[0])))
	}
	assert.Equal(t, []string{"1000 1001 [0,2) %r1", "1002 1003 [2,4) %r2", "1004 1005 "}, got)
	// compute-sanitizer needs the function to end after all that is in it.
	assert.EqualValues(t, 1006, debug.root.all(dwarf.TagSubprogram)[0].Val(dwarf.AttrHighpc))
}

func TestFaultsInTextNameTheirLine(t *testing.T) {
	for want, record := range map[int]func(fixture) string{
		17: func(f fixture) string { f.k.Begin(17, f.src.Pos(3, 0)); f.k.End(19); return smallPTX },
		7:  func(f fixture) string { f.k.Begin(7, f.src.Pos(3, 0)); f.k.End(8); return smallPTX },
		23: func(fixture) string { return smallPTX + "/*" },
		20: func(f fixture) string { f.k.Var("v", f.i32).LiveIndexes(20, 21, virtual("%none")); return smallPTX },
	} {
		f := newPTX()
		var fault *dwarfgen.Error
		require.ErrorAs(t, f.m.AttachText(new(strings.Builder), []byte(record(f))), &fault)
		assert.Equal(t, want, fault.TextLine)
		assert.Equal(t, 1, strings.Count(fault.Error(), fmt.Sprintf("line %d of the text", want)), fault.Error())
	}
}

func TestARowForALineWithNoStatementIsAWarning(t *testing.T) {
	const source = ".version 8.0 .target sm_80 .entry k() {\n.reg .b32 %r1;\nlabel:\nmov.u32\n%r1, 1;\n// comment\nret;\n}"
	for line, want := range map[visamap.Index]int{2: 0, 3: 0, 4: 0, 5: 1, 6: 1, 8: 0} {
		f := newFixture(target.PTX)
		f.k.Begin(line, f.src.Pos(2, 0))
		f.k.End(line + 1)
		attachText(t, f.m, source)
		assert.Equal(t, want, strings.Count(fmt.Sprint(f.m.Warnings()), fmt.Sprintf("line %d of the text: no instruction", line)), line)
	}
}

func TestAFunctionsInitializedVariablesMoveOutOfIt(t *testing.T) {
	const text = `.version 8.0
.target sm_90
.address_size 64
.visible .entry k(.param .u64 p) { .reg .b32 %r1; .reg .b64 %rd1;
	.align 4 .global .b32 plain, table[2] = {0x11223344, 2};
	ld.param.u64 %rd1, [p]; ld.global.u32 %r1, [table]; st.u32 [%rd1], %r1; st.global.u32 [plain], %r1;
}
.visible .entry other(.param .u64 p) { .reg .b32 %r1; .reg .b64 %rd1;
	.global .b32 table = 0x55667788; .const .b32 fixed = 3;
	ld.param.u64 %rd1, [p]; ld.global.u32 %r1, [table]; st.u32 [%rd1], %r1; ld.const.u32 %r1, [fixed]; st.u32 [%rd1+4], %r1;
}
`
	m := dwarfgen.New(target.PTX)
	m.Kernel("k", m.File("k.toy", "").Pos(1, 0), nil).Var("v", m.Signed("int", 4)).Always(dwarfgen.Symbol("table", 0))
	data, err := openPath(t, assemblePTX(t, "ptxas", attachText(t, m, text))).Section(".nv.global.init").Data()
	require.NoError(t, err)
	assert.Contains(t, string(data), "\x44\x33\x22\x11\x02")
	assert.Contains(t, string(data), "\x88\x77\x66\x55")
	assert.Empty(t, m.Warnings())
}
