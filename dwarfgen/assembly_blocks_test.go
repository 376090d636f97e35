package dwarfgen_test

import (
	"debug/elf"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
	"github.com/dwarfgen/dwarfgen/target"
	"github.com/dwarfgen/dwarfgen/visamap"
)

// In the texts here, each instruction of function k holds the number of its own line, so
// the code itself says which row it should have. Any other instruction holds 0.
//
//	I  stands for such an instruction, and
//	§  for the number of the line.

var (
	gccCPP   = assembler{"gcc", "gcc -c -x assembler-with-cpp", target.X86_64}
	clangCPP = assembler{"clang", "clang -c -x assembler-with-cpp -target x86_64-linux", target.X86_64}
)

// numbered returns the text, and the lines that are k's instructions.
func numbered(template string) (text string, lines []int) {
	for i, line := range strings.Split(template, "\n") {
		if line == "I" {
			line = "\tmovb $§, %al"
		}
		if strings.Contains(line, "§") {
			lines = append(lines, i+1)
		}
		text += strings.ReplaceAll(line, "§", strconv.Itoa(i+1)) + "\n"
	}
	return text, lines
}

// describeNumbered gives each line the source line of its own number, in the inlined call
// f1, f2 or f3 or in k itself, as scopeOf says.
func describeNumbered(lines []int, scopeOf func(line int) int) *dwarfgen.Module {
	m := dwarfgen.New(target.X86_64)
	file := m.File("k.toy", "")
	k := m.Kernel("k", file.Pos(1000, 0), nil)
	scopes := []dwarfgen.Scope{k.Scope}
	for i := 1; i <= 3; i++ {
		scopes = append(scopes, k.Inline(m.Function(fmt.Sprint("f", i), file.Pos(1, 0)), file.Pos(1000+i, 0)))
	}
	for _, line := range lines {
		scopes[scopeOf(line)].Begin(visamap.Index(line), file.Pos(line, 0))
		k.End(visamap.Index(line + 1))
	}
	return m
}

// checkNumbered checks that the code is unchanged, and each instruction's function and line.
func checkNumbered(t *testing.T, a assembler, text, attached string, scopeOf func(line int) int, flags ...string) {
	t.Helper()
	require.Equal(t, loadedBytes(t, a.assemble(t, text, flags...)), loadedBytes(t, a.assemble(t, attached, flags...)), attached)
	library := a.link(t, attached, flags...)
	query, want := []string{"--functions=short", "-se", library}, ""
	var others []uint64
	for _, section := range openPath(t, library).Sections {
		code, _ := section.Data()
		for i := 0; section.Flags&elf.SHF_EXECINSTR != 0 && i+1 < len(code); i++ {
			if code[i] != 0xb0 {
				continue
			}
			i++
			address, line := section.Addr+uint64(i-1), int(code[i])
			if line == 0 {
				others = append(others, address)
				continue
			}
			query = append(query, fmt.Sprintf("%#x", address))
			want += fmt.Sprintf("%s\nk.toy:%d\n", []string{"k", "f1", "f2", "f3"}[scopeOf(line)], line)
		}
	}
	if want != "" {
		assert.Equal(t, want, testtool.Run(t, "llvm-addr2line", query...), attached)
	}
	rows := testtool.LLVMRows(t, library, "")
	for _, address := range others {
		for i := 1; i < len(rows); i++ {
			if before := rows[i-1]; !before.EndSequence && before.Address <= address && address < rows[i].Address {
				assert.Zero(t, before.Line, "code at %#x, outside k, has a line\n%s", address, attached)
			}
		}
	}
}

const (
	headOfK = ".globl k\n.type k,@function\nk:\n"
	tailOfK = "\n.size k, .-k\n"
)

func TestAssemblyAsGeneratorsWriteIt(t *testing.T) {
	plain, both, onlyLLVM := []assembler{gnuAs, llvmX86}, []assembler{gccCPP, clangCPP}, []assembler{llvmX86}
	included := filepath.Dir(testtool.WriteTemp(t, "macros.s", []byte(".macro CODE\n.text\n.endm\n.macro .last n\nmovb $\\n, %al\n.data\n.endm\n")))
	require.NoError(t, os.WriteFile(filepath.Join(included, "names.h"), []byte("#define C(x) x\n#define L(x) .L##x\n"), 0o600))
	for name, c := range map[string]struct {
		assemblers []assembler
		template   string
	}{
		"branches":            {plain, "yes = 1\n" + headOfK + ".if !yes\nI\n.elseif yes\nI\nI\n.else\nI\n.endif\nI\n.ifdef no\nI\n.endif" + tailOfK},
		"function in a block": {plain, ".ifndef no\n" + headOfK + "I\nI" + tailOfK + ".endif\nother: movb $0, %al"},
		"function not taken":  {plain, "movb $0, %al\n.ifdef no\n" + headOfK + "I\nI" + tailOfK + ".endif\nmovb $0, %al"},
		"two ends":            {plain, headOfK + "I\n.ifdef no\nI" + tailOfK + ".else\nI" + tailOfK + ".endif"},
		"undescribed":         {plain, headOfK + "I" + tailOfK + ".ifdef no\nnop\n.endif\nmovb $0, %al\n.type g,@function\ng: .byte 0xb0, 0"},
		"padding in a block":  {plain, headOfK + "I\n.ifdef no\n.p2align 4\n.else\n.p2align 3\n.endif\nI\nI" + tailOfK},
		"section not entered": {plain, headOfK + "I\n.if 0\n.data\n.endif\nI" + tailOfK},
		"section in doubt":    {plain, ".ifdef no\n.section .text.a\n.else\n.section .text.b\n.endif\n" + headOfK + "I\nI" + tailOfK},

		"macro":              {plain, ".macro two a\nmovb $\\a, %al\nmovb $\\a, %al\n.endm\n" + headOfK + "two §\nI\ntwo §" + tailOfK},
		"macro enters code":  {plain, ".macro enter name\n.section .text.\\name,\"ax\"\n.endm\n.data\nenter k\n" + headOfK + "I\n.data\n.long 1\nenter k\nI" + tailOfK},
		"macro leaves code":  {plain, ".macro last n\nmovb $\\n, %al\n.size k, .-k\n.data\n.long 1\n.endm\n" + headOfK + "I\nlast §"},
		"macro comes back":   {plain, ".macro back n\n.previous\nmovb $\\n, %al\n.endm\n" + headOfK + "I\n.data\n.long 1\nback §\nI" + tailOfK},
		"macro pushes":       {plain, ".macro note\n.pushsection .rodata\n.long 1\n.popsection\n.endm\n" + headOfK + "I\nnote\nI" + tailOfK},
		"macro pushes first": {plain, ".macro note n\n.pushsection .rodata\n.long 1\n.popsection\nmovb $\\n, %al\n.endm\n" + headOfK + "I\nnote §" + tailOfK},
		"macro names it": {plain, ".macro begin name, n\n.text\n.p2align 4\n.type \\name,@function\n\\name\\():\nmovb $\\n, %al\n.endm\n" +
			"nop\n.data\nbegin n=§, name=k\nI\nI" + tailOfK},
		"macro recurs": {plain, ".macro many c, n\n.if \\c\nmovb $\\n, %al\nmany \"(\\c-1)\", \\n\n.endif\n.endm\n" + headOfK + "many 3, §\nI" + tailOfK},
		"include":      {plain, ".include \"macros.s\"\n.data\nCODE\n" + headOfK + "I\n.last §"},

		"cpp branches": {both, headOfK + "#ifdef NO\nI\n#elif 1\nI\n# if 0\nI\n# endif\n#else\nI\n#endif\nI" + tailOfK},
		"cpp macros": {both, "#define ENTRY(n) .text; .type n,@function; \\\n  n:\n#define TWO(a, b) movb $a, %al; \\\n movb $a, %al\n" +
			".data\nENTRY(k)\nTWO(§,\n x)\nmovb $§, \\\n %al\nI" + tailOfK},
		"other formats": {both, "#if defined(__APPLE__) || defined _WIN32 && X\nk:\n#else\nk:\n#endif\nI\nI\n" +
			"#ifdef __APPLE__\n.static_data\n#elif !defined(__ELF__)\n.text\n#else\n.section .rodata\n#endif\n.long 1"},
		"wrapped labels":    {both, "#include \"names.h\"\n.globl C(k)\nC(k):\nI\nL(loop):\nI\n.type C(g),@function\nC(g): movb $0, %al"},
		"comments like cpp": {plain, headOfK + ".if 1\nI\n# if it is zero\n.endif\nI\n# else\nI" + tailOfK},

		"previous":       {plain, headOfK + "I\n.data\n.previous\nI\n.previous\n.long 1\n.previous" + tailOfK},
		"init":           {plain, ".section .init\nk:\nI\nI" + tailOfK},
		"ltext":          {onlyLLVM, ".section .ltext.k\nk:\nI\nI" + tailOfK},
		"numeric flags":  {plain, ".section code,\"6\"\nk:\nI\nI" + tailOfK},
		"quoted name":    {plain, ".section \"a,b\",\"ax\"\nk:\nI\n.section \"a,c\",\"ax\"\nmovb $0, %al\n.section \"a,b\"\nI" + tailOfK},
		"sect and endc":  {[]assembler{gnuAs}, ".data\n.sect .text.k\nk:\n.if 1\nI\n.endc\nI" + tailOfK},
		"group of last":  {plain, ".section .text.k,\"axG\",@progbits,k,comdat\nk:\nI\n.section .rodata.k,\"a?\",@progbits\n.long 1\n.section .text.k,\"ax?\",@progbits\nI" + tailOfK},
		"subsection 0x0": {plain, ".text 0x0\nk:\nI\n.text 1\nmovb $0, %al\n.text\nI" + tailOfK},
	} {
		for _, a := range c.assemblers {
			t.Run(name+"/"+a.name, func(t *testing.T) {
				t.Parallel()
				text, lines := numbered(c.template)
				scopeOf := func(line int) int { return line % 4 }
				m := describeNumbered(lines, scopeOf)
				checkNumbered(t, a, text, attachAssembly(t, m, text), scopeOf, "-I"+included)
				assert.Empty(t, m.Warnings())
			})
		}
	}
}

func TestRandomBlocks(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			r, a := rand.New(rand.NewPCG(seed, 1)), []assembler{gnuAs, llvmX86, gccCPP, clangCPP}[seed%4]
			lines := strings.Split("yes = 1\n.macro two n\nmovb $\\n, %al\nmovb $\\n, %al\n.endm\n"+headOfK+"I", "\n")
			scopes := map[int]int{}
			// A scope cannot change within a repeated block, so there it is fixed.
			var fill func(depth, fixedScope int)
			fill = func(depth, fixedScope int) {
				for n := r.IntN(4) + 4*(1-min(depth, 1)); n > 0 && len(lines) < 200; n-- {
					switch kind := r.IntN(7); {
					case kind < 2 && depth < 4:
						words := []string{".if " + []string{"yes", "!yes"}[kind], ".else", ".endif"}
						if seed%4 >= 2 && r.IntN(2) == 0 {
							words = []string{[]string{"#ifdef NO", "#ifndef NO"}[kind], "#else", "#endif"}
						}
						for _, word := range words[:2] {
							lines = append(lines, word)
							fill(depth+1, fixedScope)
						}
						lines = append(lines, words[2])
					case kind == 2 && depth < 4:
						lines = append(lines, fmt.Sprint(".rept ", r.IntN(3)))
						fill(depth+1, map[bool]int{true: r.IntN(4), false: fixedScope}[fixedScope < 0])
						lines = append(lines, ".endr")
					default:
						lines = append(lines, []string{"I", "two §", ".byte 0xb0, §"}[r.IntN(3)])
						scopes[len(lines)] = map[bool]int{true: r.IntN(4), false: fixedScope}[fixedScope < 0]
					}
				}
			}
			fill(0, -1)
			text, numbers := numbered(strings.Join(lines, "\n") + tailOfK + "movb $0, %al")
			scopeOf := func(line int) int { return scopes[line] }
			m := describeNumbered(numbers, scopeOf)
			checkNumbered(t, a, text, attachAssembly(t, m, text), scopeOf)
			assert.Empty(t, m.Warnings())
		})
	}
}

// A row that the instruction before it has too must be said again where that one may not come before it.
func TestARowIsRepeatedAtTheBordersOfBlocks(t *testing.T) {
	const text = "k: nop\n.ifdef no\nnop\n.else\nnop\n.endif\n.rept 2\nnop\nnop\n.endr\n"
	m := dwarfgen.New(target.X86_64)
	file := m.File("k.toy", "")
	k := m.Kernel("k", file.Pos(1, 0), nil)
	for _, row := range [][2]int{{3, 20}, {5, 20}, {8, 20}, {9, 30}} {
		k.Begin(visamap.Index(row[0]), file.Pos(row[1], 0))
		k.End(visamap.Index(row[0] + 1))
	}
	library := llvmX86.link(t, attachAssembly(t, m, text))
	at := addressesOf(t, library)["k"]
	assert.Equal(t, map[uint64]int{at: 1, at + 1: 20, at + 2: 20, at + 3: 30, at + 4: 20, at + 5: 30}, lineAtEachRow(t, library))
}

func TestWhatNeedsALabelInARepeatedBlockIsLeftOut(t *testing.T) {
	text, lines := numbered("k:\nI\n.rept 2\nI\nI\n.endr\nnop\nI")
	m := describeNumbered(lines, func(line int) int { return map[int]int{5: 2}[line] })
	library := llvmX86.link(t, attachAssembly(t, m, text))
	assert.Contains(t, fmt.Sprint(m.Warnings()), "line 4 of the text: the scope changes within a repeated block")
	at := addressesOf(t, library)["k"]
	// The inlined code has the line of its call, and the call starts after the block.
	assert.Equal(t, map[uint64]int{at: 2, at + 2: 4, at + 4: 1002, at + 6: 4, at + 8: 1002, at + 10: 5, at + 11: 8}, lineAtEachRow(t, library))

	m = dwarfgen.New(target.X86_64)
	k := m.Kernel("k", m.File("k.toy", "").Pos(1, 0), nil)
	k.Var("v", m.Signed("int", 4)).LiveIndexes(2, 5, dwarfgen.Uniform(target.RBX)).LiveIndexes(5, 9, dwarfgen.Uniform(target.RCX))
	dump := testtool.Run(t, "llvm-dwarfdump", llvmX86.assemble(t, attachAssembly(t, m, text)))
	assert.Regexp(t, `\[0x0+, 0x0+2\): DW_OP_reg3 RBX\s+\[0x0+a, 0x0+d\): DW_OP_reg2`, dump)
	assert.Contains(t, fmt.Sprint(m.Warnings()), "left out within a repeated block")

	k.UnwindIndex(5, dwarfgen.CFA(target.RSP, 16))
	assert.ErrorContains(t, m.AttachText(new(strings.Builder), []byte(text)), "line 5 of the text: a call-frame rule starts within a repeated block")
}

func TestAssemblyThatCannotBeFollowedIsRefusedByLine(t *testing.T) {
	bomb := ".macro m a\n.byte " + strings.Repeat(`\a`, 1000) + "\n.endm\n"
	for text, want := range map[string]string{
		"k: nop\n.ifdef a\n.data\n.endif\nnop":                       "line 5 of the text: the section that this lies in depends on the condition on line 2",
		"k: nop\n.ifdef a\n.section .debug_info\n.endif\n.long 1":    "line 5 of the text: the section that this lies in depends",
		".ifdef a\nk: nop\n.else\nk: ret\n.endif":                    `line 4 of the text: function "k" is defined on line 2 too`,
		".rept 1\nk: nop\n.endr":                                     "line 2 of the text: function \"k\" starts in a repeated block",
		".macro m\nret\n.type g,@function\ng: nop\n.endm\nk: nop\nm": `line 7 of the text: one macro holds code of "k" and starts "g"`,
		"k: nop\n.section .debug_info\n.include \"more.s\"":          "line 3 of the text: \".include \\\"more.s\\\"\" stands in the debug section",
		"#define L .loc 1 2\nk: nop\nL":                              "line 3 of the text: a macro of the preprocessor holds .loc",
		"#if A\n.if 1\n#endif\nk: nop\n.endif":                       "line 3 of the text: #endif crosses the .if of line 2",
		"k: nop\n.macro m":                                           "line 2 of the text: .macro is not closed",
		bomb + "k: m " + strings.Repeat("1", 100_000):                "line 4 of the text: what the macros expand to is over the limit",
	} {
		m := dwarfgen.New(target.X86_64)
		m.Kernel("k", m.File("k.c", "").Pos(1, 0), nil)
		assert.ErrorContains(t, m.AttachText(new(strings.Builder), []byte(text)), want)
	}
}

func TestOldDebugInformationGoesWholeAndTheCodeStays(t *testing.T) {
	const start = ".macro word v\n.long \\v\n.endm\n.macro note\n.pushsection .debug_str\n.asciz \"secret\"\n.popsection\nnop\n.endm\n" + headOfK + "I\n"
	for _, rest := range []string{
		".section .debug_str\n.dc.l 7\n.dcb.b 3, 1\n.ds.b 2\nword 7\nnop\n.rept 2\n.ascii \"secret\"\n.endr\n.text\nI",
		".section .debug_str\n.base64 \"secret==\"\n.text\nI",
		"note\nI",
		".file 1 \"secret.c\"\n.loc 1 2 3 # secret.c:2:3\n#DEBUG_VALUE: k:secret <- $edi\nI",
		".section .debug_info\n# DW_AT_name secret\nsecret: .long 1 # secret\n.globl secret\n.set alias, secret+1\n.text\nI",
		".section .debug_macro,\"G\",@progbits,wm4.secret.h,comdat\n.byte 1\n.previous\nI",
		".section .zdebug_info\n.ascii \"secret\"\n.section .gnu.debuglto_.debug_info\n.ascii \"secret\"\n.text\nI",
		".pushsection .debug_info\n.ascii \"secret\"\n.section .rodata\n.long 1\n.popsection\nI",
		".section .debug_info\n.pushsection .data\n.long 1\n.popsection\n.ascii \"secret\"\n.ident \"stays\"\n.text\nI",
		".data\n.section .debug_info\n.section .rodata\n.previous\n.ascii \"secret\"\n.previous\n.long 2\n.text\nI",
	} {
		text, lines := numbered(start + rest + tailOfK)
		scopeOf := func(int) int { return 0 }
		attached := attachAssembly(t, describeNumbered(lines, scopeOf), text)
		if !strings.HasPrefix(rest, "note") { // a macro that is not used is left as it is
			attached = strings.Replace(attached, ".asciz \"secret\"\n", "", 1)
		}
		assert.NotContains(t, attached, "secret", rest)
		assert.Equal(t, strings.Contains(rest, "stays"), strings.Contains(attached, "stays"))
		t.Run("", func(t *testing.T) { checkNumbered(t, llvmX86, text, attached, scopeOf) })
	}
}

func TestOurOwnOutputIsRefused(t *testing.T) {
	for _, options := range [][]dwarfgen.Option{nil, {dwarfgen.LinesOnly()}, {dwarfgen.Keep()}} {
		assembly := dwarfgen.New(target.X86_64, options...)
		assembly.Kernel("k", assembly.File("k.c", "").Pos(1, 0), nil)
		for m, source := range map[*dwarfgen.Module]string{newPTX(options...).m: smallPTX, assembly: "k: ret\n"} {
			once := attachText(t, m, source)
			assert.Equal(t, once, attachText(t, m, source))
			assert.ErrorContains(t, m.AttachText(new(strings.Builder), []byte(once)), "already dwarfgen's output")
		}
	}
}
