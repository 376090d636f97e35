package dwarfgen_test

import (
	"bytes"
	"crypto/md5"
	"debug/elf"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
	"github.com/dwarfgen/dwarfgen/target"
	"github.com/dwarfgen/dwarfgen/visamap"
)

type assembler struct {
	name, command string
	target        target.Target
}

var (
	gnuAs      = assembler{"as", "as --fatal-warnings", target.X86_64}
	llvmX86    = assembler{"llvm-mc", "llvm-mc -filetype=obj --fatal-warnings -triple=x86_64-linux", target.X86_64}
	llvmAMD    = assembler{"llvm-mc amdgpu", "llvm-mc -filetype=obj --fatal-warnings -triple=amdgcn-amd-amdhsa -mcpu=gfx90a", target.AMDGPU}
	assemblers = []assembler{
		gnuAs, llvmX86, llvmAMD,
		{"clang", "clang -c -Werror -target x86_64-linux", target.X86_64},
		{"clang amdgpu", "clang -c -g -Werror -target amdgcn-amd-amdhsa -mcpu=gfx90a", target.AMDGPU},
	}
)

// assemble returns the path of an object file.
func (a assembler) assemble(t *testing.T, text string, flags ...string) string {
	t.Helper()
	path, words := testtool.WriteTemp(t, "k.s", []byte(text)), strings.Fields(a.command)
	testtool.Run(t, words[0], slices.Concat(words[1:], flags, []string{path, "-o", path + ".o"})...)
	return path + ".o"
}

// link returns the path of a shared library, in whose DWARF llvm-dwarfdump finds no fault.
func (a assembler) link(t *testing.T, text string, flags ...string) string {
	t.Helper()
	object := a.assemble(t, text, flags...)
	testtool.Run(t, "ld.lld", "-shared", "-O2", object, "-o", object+".so")
	require.Contains(t, testtool.Run(t, "llvm-dwarfdump", "--verify", object+".so"), "No errors.")
	return object + ".so"
}

func attachAssembly(t testing.TB, m *dwarfgen.Module, text string) string {
	t.Helper()
	var out strings.Builder
	require.NoError(t, m.AttachText(&out, []byte(text)))
	return out.String()
}

func openPath(t *testing.T, path string) *elf.File {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return openELF(t, data)
}

func addressesOf(t *testing.T, path string) map[string]uint64 {
	symbols, err := openPath(t, path).Symbols()
	require.NoError(t, err)
	addresses := map[string]uint64{}
	for _, s := range symbols {
		addresses[s.Name] = s.Value
	}
	return addresses
}

// loadedBytes returns what a program would run and read of an object file.
func loadedBytes(t *testing.T, path string) map[string][]byte {
	loaded := map[string][]byte{}
	for _, s := range openPath(t, path).Sections {
		if s.Flags&elf.SHF_ALLOC != 0 && s.Type != elf.SHT_NOBITS && s.Size > 0 {
			data, err := s.Data()
			require.NoError(t, err)
			loaded[s.Name] = data
		}
	}
	return loaded
}

// randomAssembly is a text and what was recorded of it. The label beginN stands
// before instruction N, and endN after it.
type randomAssembly struct {
	*rand.Rand
	m     *dwarfgen.Module
	lines []string
	// By instruction: its frames as llvm-addr2line prints them, and its row.
	frames []string
	rows   []testtool.Row
	// Each function has a variable, and a frame, from after one instruction to after another.
	spans [][2]int
}

func (r *randomAssembly) printf(format string, args ...any) {
	r.lines = append(r.lines, fmt.Sprintf(format, args...))
}

func (r *randomAssembly) nextLine() visamap.Index { return visamap.Index(len(r.lines) + 1) }

// instruction returns one that may jump to any of the count from first. On x86-64
// the assembler must then choose its size.
func (r *randomAssembly) instruction(first, count int) string {
	to := fmt.Sprint("begin", first+r.IntN(count))
	choices := []string{"jmp " + to, "jne " + to + " # ; nop", "movabsq $1, %rax; nop", "cmpb $'#', %al; nop", ".byte 0x90", ".fill 40, 1, 0x90"}
	if r.m.Target().Machine() == elf.EM_AMDGPU {
		choices = []string{"s_branch " + to, "s_nop 0 ; /*", "v_mov_b32 v0, 0x1234 // \"", "/* ; */ s_nop 1", ".long 0xbf800000"}
	}
	return choices[r.IntN(len(choices))]
}

func (r *randomAssembly) function(name string) {
	type frame struct {
		scope         dwarfgen.Scope
		name, callers string
	}
	files := []string{"/src/a.k", "/src/b \"\\é.k"}
	first, count := len(r.rows), 4+r.IntN(60)
	k := r.m.Kernel(name, r.m.File(files[0], "").Pos(1, 0), nil)
	scopes := []frame{{k.Scope, name, ""}}
	var starts []visamap.Index
	r.printf(".p2align 4")
	r.printf("%s:", name)
	for i := first; i < first+count; i++ {
		in, file, line := scopes[r.IntN(len(scopes))], files[r.IntN(2)], 10+2*i
		where := fmt.Sprintf("%s\n%s:%%d\n%s", in.name, file, in.callers)
		if r.IntN(5) == 0 {
			callee := fmt.Sprint("inlined", i)
			call := in.scope.Inline(r.m.Function(callee, r.m.File(file, "").Pos(2, 0)), r.m.File(file, "").Pos(line+1, 0))
			in = frame{call, callee, fmt.Sprintf(where, line+1)}
			scopes = append(scopes, in)
		}
		row := testtool.Row{File: file, Line: line, Column: r.IntN(80), IsStmt: r.IntN(2) == 0, EpilogueBegin: r.IntN(9) == 0}
		flags := map[bool]dwarfgen.Flag{true: dwarfgen.Statement, false: dwarfgen.NotStatement}[row.IsStmt]
		if row.EpilogueBegin {
			flags |= dwarfgen.EpilogueBegin
		}
		if i > first && r.IntN(4) == 0 {
			r.printf(".p2align %d", 2+r.IntN(4))
		}
		starts = append(starts, r.nextLine())
		in.scope.Begin(r.nextLine(), r.m.File(file, "").Pos(line, row.Column), flags)
		r.printf("begin%d: %s", i, r.instruction(first, count))
		in.scope.End(r.nextLine())
		r.printf("end%d:", i)
		r.rows = append(r.rows, row)
		r.frames = append(r.frames, fmt.Sprintf("%s\n%s:%d\n%s", in.name, file, line, in.callers))
	}
	from := 1 + r.IntN(count-2)
	to := from + 1 + r.IntN(count-from-1)
	register, stack := target.RBX, target.RSP
	if r.m.Target().Machine() == elf.EM_AMDGPU {
		register, stack = target.SGPR(4), target.SGPR(32)
	}
	k.Var("v", r.m.Signed("int", 4)).LiveIndexes(starts[from], starts[to], dwarfgen.Uniform(register))
	k.UnwindIndex(starts[from], dwarfgen.CFA(stack, 64))
	r.spans = append(r.spans, [2]int{first + from - 1, first + to - 1})
}

func TestRandomAssembly(t *testing.T) {
	for _, a := range assemblers {
		t.Run(a.name, func(t *testing.T) {
			t.Parallel()
			for seed := range uint64(6) {
				r := &randomAssembly{Rand: rand.New(rand.NewPCG(seed, 0)), m: dwarfgen.New(a.target, dwarfgen.Version(4+int(seed%2)))}
				if a.target == target.AMDGPU {
					r.printf(`.amdgcn_target "amdgcn-amd-amdhsa--gfx90a"`)
				}
				for i := range 1 + r.IntN(3) {
					r.printf("%s", []string{".text", `.section .text.other,"ax",@progbits`}[r.IntN(2)])
					r.function(fmt.Sprint("f", i))
				}
				text := strings.Join(r.lines, []string{"\n", "\n", "\r\n"}[seed%3])
				library := a.link(t, attachAssembly(t, r.m, text))
				assert.Empty(t, r.m.Warnings())
				r.check(t, library)
			}
		})
	}
}

func (r *randomAssembly) check(t *testing.T, library string) {
	addresses, rows := addressesOf(t, library), testtool.LLVMRows(t, library, "")
	query := []string{"--functions=short", "-ie", library}
	for i, want := range r.rows {
		want.Address = addresses[fmt.Sprint("begin", i)]
		query = append(query, fmt.Sprintf("%#x", want.Address))
		assert.True(t, slices.ContainsFunc(rows, func(row testtool.Row) bool {
			row.PrologueEnd = false
			return row == want
		}), "instruction %d has no row %+v", i, want)
	}
	assert.Equal(t, strings.Join(r.frames, ""), testtool.Run(t, "llvm-addr2line", query...))
	dump := testtool.Run(t, "llvm-dwarfdump", "--debug-info", "--debug-frame", library)
	for _, span := range r.spans {
		from, to := addresses[fmt.Sprint("end", span[0])], addresses[fmt.Sprint("end", span[1])]
		assert.Contains(t, dump, fmt.Sprintf("[0x%016x, 0x%016x): DW_OP_reg", from, to))
		assert.Contains(t, dump, fmt.Sprintf("\n  %#x: CFA=", from))
	}
}

// describeByLine says of the named functions that each line of the text came from the same line of k.s.
func describeByLine(m *dwarfgen.Module, text string, names ...string) map[string]dwarfgen.Kernel {
	file, lines, kernels := m.File("k.s", ""), strings.Split(text, "\n"), map[string]dwarfgen.Kernel{}
	for _, name := range names {
		first := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, name+":") })
		end := slices.IndexFunc(lines, regexp.MustCompile(`\.size\s+`+regexp.QuoteMeta(name)+`,`).MatchString)
		k := m.Kernel(strings.Trim(name, `"`), file.Pos(first+1, 0), nil)
		for line := first + 1; line <= end; line++ {
			k.Begin(visamap.Index(line), file.Pos(line, 0))
			k.End(visamap.Index(line + 1))
		}
		kernels[name] = k
	}
	return kernels
}

// lineAtEachRow returns the lines of a library's rows, by address.
func lineAtEachRow(t *testing.T, library string) map[uint64]int {
	lines := map[uint64]int{}
	for _, row := range testtool.LLVMRows(t, library, "") {
		if !row.EndSequence {
			lines[row.Address] = row.Line
		}
	}
	return lines
}

// An assembler can describe a text by itself, and so says where its instructions are.
func TestCompilersAssembly(t *testing.T) {
	const amd = "clang -target amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib -x cl "
	for command, a := range map[string]assembler{
		"gcc -O0":                 gnuAs,
		"gcc -O2 -g3 -masm=intel": gnuAs,
		"gcc -O2 -fverbose-asm":   gnuAs,
		"gcc -O2 -gdwarf-4 -fno-asynchronous-unwind-tables":                 gnuAs,
		"gcc -O1 -g -fno-dwarf2-cfi-asm -fno-asynchronous-unwind-tables":    gnuAs,
		"clang -target x86_64-linux -O2 -fno-semantic-interposition":        llvmX86,
		"clang -target x86_64-linux -O2 -g -masm=intel -ffunction-sections": llvmX86,
		amd + "-O2":    llvmAMD,
		amd + "-O0 -g": llvmAMD,
	} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			words := strings.Fields(command)
			text := testtool.Run(t, words[0], append(words[1:], "-fPIC", "-S", "-o", "-", "testdata/assembly.c")...)
			var names []string
			for _, match := range regexp.MustCompile(`\.type\s+([\w.]+), ?@function`).FindAllStringSubmatch(text, -1) {
				if !strings.HasSuffix(match[1], ".cold") {
					names = append(names, match[1])
				}
			}
			m := dwarfgen.New(a.target)
			describeByLine(m, text, names...)
			attached := attachAssembly(t, m, text)
			assert.Equal(t, loadedBytes(t, a.assemble(t, text)), loadedBytes(t, a.assemble(t, attached)))
			assert.Equal(t, strings.Contains(text, "apply.cold:"), strings.Contains(fmt.Sprint(m.Warnings()), `"apply.cold" interrupts "apply"`))
			library := a.link(t, attached)
			assert.NotContains(t, testtool.Run(t, "llvm-dwarfdump", "--all", library), "assembly.c")

			if !strings.Contains(command, " -g") {
				want, got := lineAtEachRow(t, a.link(t, text, "-g")), lineAtEachRow(t, library)
				require.Greater(t, len(got), 30)
				maps.DeleteFunc(got, func(_ uint64, line int) bool { return line == 0 }) // the padding after the last function
				assert.Subset(t, want, got)
			}
		})
	}
}

const awkwardAssembly = `.macro twice what  # a: nop
1:	\what; \what
	.loc 1 1
.endm
	.file 1 "old.c"
	.data
	.globl table
"a b": .long 1
table: .ascii "k: /* ; \" #"
	.text
	.type "k 1",@function
"k 1":	nop; nop
	/* nop
	nop */ nop
	size = 4
	twice nop
loop:	.loc 1 2 3; pushq %rbx
	.pushsection .debug_info
	.long 1
	.popsection
	.section .rodata
	.long loop-.
	.previous
	.rept 2
	nop
	nop
	.endr
	.subsection 1
	ud2
	.subsection 0
	ret
	.size "k 1",.-"k 1"
	.type other,@function
other:	ret
	.end
	what follows is not read
`

func TestAwkwardAssembly(t *testing.T) {
	for _, a := range []assembler{gnuAs, llvmX86} {
		m := dwarfgen.New(a.target)
		describeByLine(m, awkwardAssembly, `"k 1"`)
		m.Global("g", m.Signed("int", 4)).Always(dwarfgen.Symbol("a b", 2))
		library := a.link(t, attachAssembly(t, m, awkwardAssembly))
		require.Len(t, m.Warnings(), 2)
		assert.ErrorContains(t, m.Warnings()[0], "line 13 of the text: no instruction of the function starts there")
		assert.ErrorContains(t, m.Warnings()[1], "line 29 of the text: no instruction of the function starts there")

		addresses := addressesOf(t, library)
		k := addresses["k 1"]
		want := map[uint64]int{k: 12, k + 2: 14, k + 3: 16, k + 5: 17, k + 6: 25, k + 7: 26, k + 8: 25, k + 9: 26, k + 10: 31, k + 11: 0, k + 12: 0}
		assert.Equal(t, want, lineAtEachRow(t, library), a.name)
		assert.Contains(t, testtool.Run(t, "llvm-dwarfdump", library), fmt.Sprintf("(DW_OP_addr %#x)", addresses["a b"]+2))
	}
}

func TestCodeInAnotherSectionOfTheSameNameIsNoPartOfAFunction(t *testing.T) {
	for _, section := range []string{`.text,"ax",@progbits,unique,1`, `.text,"axG",@progbits,other,comdat`, ".text, 1"} {
		text := "k: nop\n.pushsection " + section + "\nud2\n.popsection\nret\n.size k,2\n"
		for _, a := range []assembler{gnuAs, llvmX86} {
			m := dwarfgen.New(a.target)
			describeByLine(m, text, "k")
			library := a.link(t, attachAssembly(t, m, text))
			k := addressesOf(t, library)["k"]
			want := map[uint64]int{k: 1, k + 1: 5}
			if section == ".text, 1" {
				want[k+2] = 0
			}
			assert.Equal(t, want, lineAtEachRow(t, library), section)
		}
	}
}

func TestAThreadLocalSymbolIsLeftOut(t *testing.T) {
	for section, want := range map[string]int{".tbss": 1, ".tdata.g": 1, `own,"awT",@progbits`: 1, ".tdatabase": 0} {
		m := dwarfgen.New(target.X86_64)
		m.Kernel("k", m.File("k.c", "").Pos(1, 0), nil)
		m.Global("g", m.Signed("int", 4)).Always(dwarfgen.Symbol("g", 0))
		text := attachAssembly(t, m, "k: ret\n.section "+section+"\ng: .zero 4\n.globl g\n")
		assert.Equal(t, want, strings.Count(fmt.Sprint(m.Warnings()), `"g" is thread-local`), section)
		assert.Equal(t, 1-want, strings.Count(text, ".quad g\n"), section)
	}
}

func TestFaultsInAssembly(t *testing.T) {
	for text, want := range map[string]string{
		"k: nop\n/* nop":           "line 2 of the text: a comment is not closed",
		"k: nop\n.if 1":            "line 2 of the text: .if is not closed",
		"k: nop\n.amdgpu_metadata": "line 2 of the text: .amdgpu_metadata is not closed",
		".data\nk: .long 1":        "the text defines no function of this name",
		"k:\n.size k, 0\nnop":      "it has no instruction in the text",
		"k: nop # g:":              `the text declares no symbol "g"`,
	} {
		m := dwarfgen.New(target.X86_64)
		m.Kernel("k", m.File("k.c", "").Pos(1, 0), nil)
		m.Global("g", m.Signed("int", 4)).Always(dwarfgen.Symbol("g", 0))
		assert.ErrorContains(t, m.AttachText(new(bytes.Buffer), []byte(text)), want, text)
	}
}

func TestOurFramesReplaceAFunctionsOwn(t *testing.T) {
	const function = "%s:\n.cfi_startproc\npushq %%rbx\n.cfi_def_cfa_offset 24\nret\n.size %[1]s,2\n.cfi_endproc\n"
	for sections, want := range map[string]int{".debug_frame": 2, ".eh_frame, .debug_frame": 1, ".eh_frame": 1} {
		for _, a := range []assembler{gnuAs, llvmX86} {
			text := ".cfi_sections " + sections + "\n" + fmt.Sprintf(function, "k") + fmt.Sprintf(function, "other")
			m := dwarfgen.New(a.target)
			describeByLine(m, text, "k")["k"].UnwindIndex(5, dwarfgen.CFA(target.RSP, 16))
			attached := attachAssembly(t, m, text)
			assert.Equal(t, loadedBytes(t, a.assemble(t, text)), loadedBytes(t, a.assemble(t, attached)))
			dump, _, _ := strings.Cut(testtool.Run(t, "llvm-dwarfdump", "--debug-frame", a.link(t, attached)), ".eh_frame contents")
			assert.Equal(t, want, strings.Count(dump, " FDE "), sections)
			assert.Equal(t, 1, strings.Count(dump, "CFA=RSP+16"), sections)
		}
	}
}

func TestAssemblyNamesItsProcessor(t *testing.T) {
	const text = `.amdgcn_target "amdgcn-amd-amdhsa--gfx1100"
k: s_endpgm
.amdhsa_wavefront_size32 0`
	for name, want := range map[string]string{"gfx900": "the module is for gfx900, but the text is for gfx1100", "": "given 32 lanes, but"} {
		m := dwarfgen.New(processor(target.AMDGPU, name))
		m.Kernel("k", m.File("k.c", "").Pos(1, 0), nil).SetLanes(32)
		assert.ErrorContains(t, m.AttachText(new(bytes.Buffer), []byte(text)), want)
	}
}

func TestSourceTextInAssembly(t *testing.T) {
	for _, a := range []assembler{llvmAMD, gnuAs} {
		m := dwarfgen.New(a.target)
		m.Kernel("k", m.File("k.c", "\"\n.abort\n").Pos(1, 0), nil)
		dump := testtool.Run(t, "llvm-dwarfdump", "--debug-line", a.link(t, attachAssembly(t, m, "k: .long 0")))
		if a == llvmAMD {
			assert.Contains(t, dump, `source: "\"\n.abort\n"`)
			assert.Contains(t, dump, fmt.Sprintf("md5_checksum: %x", md5.Sum([]byte("\"\n.abort\n"))))
		} else {
			require.Len(t, m.Warnings(), 1)
			assert.ErrorContains(t, m.Warnings()[0], `such as those of "k.c", are left out`)
		}
	}
}

// Whatever is accepted gives a text that is known for our own.
func FuzzAssembly(f *testing.F) {
	f.Add(awkwardAssembly, true)
	f.Add("k: ; nop\n.amdgpu_metadata\n'\n.end_amdgpu_metadata\n.if 1\ns_nop 0\n.endif\r\n.section .debug_frame\n.long 0", false)
	f.Fuzz(func(t *testing.T, text string, isX86 bool) {
		m := dwarfgen.New(map[bool]target.Target{true: target.X86_64, false: target.AMDGPU}[isX86])
		name := map[bool]string{true: "k 1", false: "k"}[isX86]
		m.Kernel(name, m.File("k.c", "").Pos(1, 0), nil)
		var once strings.Builder
		if err := m.AttachText(&once, []byte(text)); err != nil {
			require.ErrorAs(t, err, new(*dwarfgen.Error))
			return
		}
		require.ErrorContains(t, m.AttachText(new(bytes.Buffer), []byte(once.String())), "already dwarfgen's output")
	})
}

func TestRelativeNamesStayInTheModulesDirectory(t *testing.T) {
	for _, a := range assemblers {
		for _, version := range []int{4, 5} {
			m := dwarfgen.New(a.target, dwarfgen.Version(version), dwarfgen.Directory("/src"))
			m.Kernel("k", m.File("k.toy", "").Pos(3, 0), nil)
			library := a.link(t, attachAssembly(t, m, ".type k,@function\nk: .long 0\n"))
			got := testtool.Run(t, "llvm-addr2line", "-e", library, fmt.Sprintf("%#x", addressesOf(t, library)["k"]))
			assert.Equal(t, "/src/k.toy:3\n", got, "%s, DWARF %d", a.name, version)
		}
	}
}
