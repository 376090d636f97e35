package dwarfgen_test

import (
	"debug/dwarf"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
	"github.com/dwarfgen/dwarfgen/target"
)

// onlyAVariable describes nothing of k but a variable.
func onlyAVariable(t target.Target, where dwarfgen.Location, options ...dwarfgen.Option) *dwarfgen.Module {
	m := dwarfgen.New(t, append(options, dwarfgen.Keep())...)
	m.Kernel("k", dwarfgen.Pos{}, nil).Var("added", m.Signed("int", 4)).Always(where)
	return m
}

// chainsOf returns what llvm-addr2line says of each address of the functions k and other.
func chainsOf(t *testing.T, library string) string {
	symbols, err := openPath(t, library).Symbols()
	require.NoError(t, err)
	query := []string{"--functions=short", "-ie", library}
	for _, s := range symbols {
		for offset := uint64(0); (s.Name == "k" || s.Name == "other") && offset < s.Size; offset++ {
			query = append(query, fmt.Sprintf("%#x", s.Value+offset))
		}
	}
	return strings.ReplaceAll(testtool.Run(t, "llvm-addr2line", query...), "/./", "/")
}

func TestKeepInCompilersAssembly(t *testing.T) {
	const amd = "clang -target amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib -x cl "
	for command, a := range map[string]assembler{
		"gcc -O2 -g":            gnuAs,
		"gcc -O2 -gdwarf-4 -dA": gnuAs,
		"clang -target x86_64-linux -O2 -g -gdwarf64 -falign-loops=1 -fdebug-info-for-profiling":          llvmX86,
		"clang -target x86_64-linux -O2 -g -falign-loops=1":                                               llvmX86,
		"clang -target x86_64-linux -O1 -gdwarf-4 -gline-tables-only -falign-loops=1 -ffunction-sections": llvmX86,
		amd + "-O2 -gline-tables-only": llvmAMD,
	} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			words := strings.Fields(command)
			text := testtool.Run(t, words[0], append(words[1:], "-fPIC", "-S", "-o", "-", "testdata/inlined.c")...)
			m := onlyAVariable(a.target, dwarfgen.Constant(7))
			attached := attachAssembly(t, m, text)
			assert.Equal(t, loadedBytes(t, a.assemble(t, text)), loadedBytes(t, a.assemble(t, attached)))
			if strings.Contains(command, "line-tables-only") {
				assert.Empty(t, m.Warnings())
			} else {
				assert.Equal(t, "[the text's own variables and types are not kept: only its lines and inlined calls are]", fmt.Sprint(m.Warnings()))
			}
			before, after := a.assemble(t, text), a.link(t, attached)
			testtool.Run(t, "ld.lld", "-shared", "-O2", before, "-o", before+".so")
			want := chainsOf(t, before+".so")
			require.Regexp(t, `fetch\n.*:18\npair\n.*:22\nk\n.*:30\n`, want)
			assert.Equal(t, want, chainsOf(t, after))
			flags := func(library string) (all []string) {
				for _, row := range testtool.LLVMRows(t, library, "") {
					if row.Line != 0 && !row.EndSequence {
						all = append(all, fmt.Sprint(row.Line, row.Column, row.IsStmt, row.PrologueEnd, row.EpilogueBegin))
					}
				}
				return all
			}
			assert.Equal(t, flags(before+".so"), flags(after))
			assert.Contains(t, testtool.Run(t, "llvm-dwarfdump", "--name=added", after), "DW_AT_const_value")
		})
	}
}

func TestKeepReadsSplitEntries(t *testing.T) {
	source, err := filepath.Abs("testdata/inlined.c")
	require.NoError(t, err)
	t.Chdir(t.TempDir()) // where the compilers leave a .dwo file
	for command, a := range map[string]assembler{"gcc -gdwarf-4": gnuAs, "gcc -gdwarf-5": gnuAs, "clang -target x86_64-linux -gdwarf-5": llvmX86} {
		words := strings.Fields(command)
		path := filepath.Join(t.TempDir(), "k.s")
		testtool.Run(t, words[0], append(words[1:], "-O2", "-gsplit-dwarf", "-fPIC", "-S", "-o", path, source)...)
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		attached := attachAssembly(t, onlyAVariable(a.target, dwarfgen.Constant(7)), string(text))
		assert.Regexp(t, `fetch\n.*:18\npair\n.*:22\nk\n.*:30\n`, chainsOf(t, a.link(t, attached)), command)
	}
}

// A clone, a cold part, a method and functions with no linkage name.
const keptCPlusPlus = `extern "C" [[noreturn]] __attribute__((cold)) void fail(int);
namespace n {
struct S { int m(int x) { return v[x] * 3; } volatile int v[4]; };
static __attribute__((noinline)) int cloned(volatile int *p, int unused, int c) { return *p + c; }
static inline int inner(volatile int *p) { return *p ^ 5; }
int outer(S *s, int x) { if (x > 99) fail(x); return s->m(x) + cloned(s->v, x, 7) + inner(s->v); }
}
extern "C" int k(n::S *s) { return n::outer(s, s->v[1]); }
`

func TestKeepLeavesFunctionsTheirSourceNames(t *testing.T) {
	source := testtool.WriteTemp(t, "k.cpp", []byte(keptCPlusPlus))
	for command, a := range map[string]assembler{"gcc": gnuAs, "clang -target x86_64-linux": llvmX86} {
		words := strings.Fields(command)
		text := testtool.Run(t, words[0], append(words[1:], "-O2", "-g", "-fPIC", "-S", "-o", "-", source)...)
		breakpoints := func(text string) []string {
			object := a.assemble(t, text)
			testtool.Run(t, "ld.lld", "-shared", object, "-o", object+".so")
			listed := testtool.Run(t, "gdb", "-q", "-nx", "-batch", object+".so",
				"-ex", "break n::outer", "-ex", "break n::cloned", "-ex", "break n::S::m", "-ex", "break n::inner", "-ex", "info breakpoints")
			return regexp.MustCompile(`0x[0-9a-f]+ in n::[\w:]+`).FindAllString(listed, -1)
		}
		want := breakpoints(text)
		require.GreaterOrEqual(t, len(want), 4)
		m := onlyAVariable(a.target, dwarfgen.Constant(7))
		attached := attachAssembly(t, m, text)
		assert.Equal(t, want, breakpoints(attached), command)
		assert.Equal(t, attached, attachAssembly(t, m, text), "the module is left as it was")
	}
}

func TestKeepTellsApartCallsAtOnePosition(t *testing.T) {
	source := testtool.WriteTemp(t, "k.c", []byte("static int f(volatile int *p) { return *p; }\n#define BOTH p[9] ? f(p) : 3 * f(p + 1) * f(p + 2)\nint k(int *p) { return BOTH; }\n"))
	text := testtool.Run(t, "clang", "-target", "x86_64-linux", "-O2", "-g", "-fdebug-info-for-profiling", "-S", "-o", "-", source)
	dump := testtool.Run(t, "llvm-dwarfdump", llvmX86.link(t, attachAssembly(t, onlyAVariable(target.X86_64, dwarfgen.Constant(7)), text)))
	assert.Equal(t, 2, strings.Count(dump, "DW_TAG_inlined_subroutine"))
	assert.Equal(t, 2, strings.Count(dump, "DW_AT_GNU_discriminator"))
}

func TestKeepServesCodeThatIsInNoFunction(t *testing.T) {
	const text = `.file 1 "/a.c"
.type k,@function
k: .loc 1 10
nop
.size k, .-k
.section .text.part,"ax",@progbits
k.part: .loc 1 20
nop
.section .text.bare,"ax",@progbits
.loc 1 30
nop
after:
`
	for _, a := range []assembler{gnuAs, llvmX86} {
		library := a.link(t, attachAssembly(t, onlyAVariable(a.target, dwarfgen.Constant(7)), text))
		at := addressesOf(t, library)
		assert.Equal(t, "/a.c:20\n/a.c:30\n", testtool.Run(t, "llvm-addr2line", "-e", library, fmt.Sprintf("%#x", at["k.part"]), fmt.Sprintf("%#x", at["after"]-1)))
	}
}

func TestALineTableThatIsDataDrawsAWarning(t *testing.T) {
	m := onlyAVariable(target.X86_64, dwarfgen.Constant(7))
	attachAssembly(t, m, testtool.Run(t, "gcc", "-O2", "-g1", "-gno-as-loc-support", "-S", "-o", "-", "testdata/inlined.c"))
	assert.Contains(t, fmt.Sprint(m.Warnings()), "line table is data")
}

func TestKeepServesOnlyFunctionsWithNoInstructions(t *testing.T) {
	const text = `.file 3 "/old/dir" "a.c"
.type k,@function
k: .loc 3 10 is_stmt 0
nop
.type ours,@function
ours: .loc 3 20
nop
.type bare,@function
bare: nop
.type theirs,@function
theirs: .loc 3 30
nop
.type last,@function
last: nop
`
	for _, a := range []assembler{gnuAs, llvmX86} {
		m := onlyAVariable(a.target, dwarfgen.Constant(7), dwarfgen.PrefixMap("/old", "/new"))
		ours := m.Kernel("ours", m.File("/b.c", "").Pos(1, 0), nil)
		ours.Begin(7, m.File("/b.c", "").Pos(2, 0))
		ours.End(8)
		attached := attachAssembly(t, m, text)
		assert.Equal(t, attached, attachAssembly(t, m, text), "the module is left as it was")
		assert.Empty(t, m.Warnings())
		var got []string
		for _, row := range testtool.LLVMRows(t, a.assemble(t, attached), "") {
			if !row.EndSequence && row.Line != 1 {
				got = append(got, fmt.Sprint(row.Address, " ", row.File, ":", row.Line, row.IsStmt))
			}
		}
		assert.Equal(t, []string{"0 /new/dir/a.c:10 false", "1 /b.c:2 true", "2 /new/dir/a.c:0 false", "3 /new/dir/a.c:30 false", "4 /new/dir/a.c:0 false"}, got)
	}
}

func TestWithoutKeepLostLinesAreAWarning(t *testing.T) {
	m := dwarfgen.New(target.X86_64)
	m.Kernel("k", dwarfgen.Pos{}, nil)
	attachAssembly(t, m, ".file 1 \"a.c\"\nk: .loc 1 2\nret\n.type g,@function\ng: .loc 1 3\nret")
	assert.Regexp(t, `"k" is given no instructions.*"g" is given no instructions.*--keep`, fmt.Sprint(m.Warnings()))
}

// keptPTX has the calls outer and, in that, inner. The second call of inner is made at the position of the first.
const keptPTX = `.version 8.0
.target sm_90
.address_size 64
.entry k(.param .u64 p) { .reg .b32 %r1;
	.loc 2 4 0
	mov.u32 %r1, 1;
	.loc 2 5 2
	.loc 1 12 3, function_name $names, inlined_at 2 5 2
	.loc 1 21 1, function_name $names+6, inlined_at 1 12 3 // gr\303\266.h:21:1
	mov.u32 %r1, 2;
	.loc 1 13 3, function_name $names, inlined_at 2 5 2
	mov.u32 %r1, 3;
	.loc 2 6 2
	.loc 1 12 3, function_name $names, inlined_at 2 6 2
	.loc 1 21 1, function_name $names+6, inlined_at 1 12 3
	ret;
}
.file 1 "/src/gr\303\266.h"
.file 2 "/src/k.cu", 1, 2
.section .debug_str { $names: .b8 111,117,116,101,114,0
.b8 105,110,110,101,114,0 }
`

func rowsBeforeInstructions(ptx string) (rows []string) {
	for _, match := range regexp.MustCompile(`\.loc (\d+ \d+ \d+).*\n\t[a-z]`).FindAllStringSubmatch(ptx, -1) {
		rows = append(rows, match[1])
	}
	return rows
}

func TestKeepTakesCallsFromInlinedAt(t *testing.T) {
	m := dwarfgen.New(target.PTX, dwarfgen.Keep())
	k := m.Kernel("k", dwarfgen.Pos{}, nil)
	// The compiler's own scope for the second call gets its rows.
	k.Inline(m.Function("outer", dwarfgen.Pos{}), m.File("/src/k.cu", "").Pos(6, 0)).Var("v", m.Signed("int", 4)).Always(virtual("%r1"))
	text := attachText(t, m, keptPTX)
	assert.Equal(t, `[PTX cannot hold the file name "/src/grö.h", so it is written as "/src/gr%C3%B6.h"]`, fmt.Sprint(m.Warnings()))
	assert.Equal(t, []string{"1 4 0", "2 21 1", "2 13 3", "2 21 1"}, rowsBeforeInstructions(text))
	assert.NotContains(t, text, "inlined_at")
	root := readPTX(t, text).root
	nameAt := map[any]string{}
	for _, f := range root.all(dwarf.TagSubprogram) {
		nameAt[f.Offset] = f.name()
	}
	var got []string
	for _, call := range root.all(dwarf.TagInlinedSubroutine) {
		got = append(got, fmt.Sprintln(nameAt[call.Val(dwarf.AttrAbstractOrigin)], call.Val(dwarf.AttrCallLine), call.Val(dwarf.AttrLowpc), call.Val(dwarf.AttrHighpc), len(call.children)))
	}
	assert.Equal(t, []string{"outer 5 1001 1003 1\n", "inner 12 1001 1002 0\n", "outer 6 1003 1004 2\n", "inner 12 1003 1004 0\n"}, got)

	assert.ErrorContains(t, m.AttachText(new(strings.Builder), []byte(strings.Replace(keptPTX, ".loc 2 4", ".loc 9 4", 1))),
		"line 6 of the text: its .loc names file 9")
}

func TestKeepGivesThePrologueTheTextsFirstRow(t *testing.T) {
	text := attachText(t, onlyAVariable(target.PTX, virtual("%r1")), strings.Replace(keptPTX, "\t.loc 2 4 0", "\t.loc 2 3 0\n\t.loc 2 4 0", 1))
	assert.Equal(t, ".loc 1 3 0", regexp.MustCompile(`\.loc.*`).FindString(text))
}

// chainsOfCubin returns the functions and lines of each instruction of k and other.
func chainsOfCubin(t *testing.T, cubin string) (chains []string) {
	file, err := inspect.Open(cubin)
	require.NoError(t, err)
	for _, name := range []string{"k", "other"} {
		for offset := uint64(0); offset < openPath(t, cubin).Section(".text."+name).Size; offset += 16 {
			at, err := file.In(name, offset)
			require.NoError(t, err)
			chain := ""
			for _, frame := range file.Frames(at) {
				chain += fmt.Sprint(filepath.Base(frame.File), ":", frame.Line, " ")
			}
			chains = append(chains, chain)
		}
	}
	return chains
}

func TestKeepInCompilersPTX(t *testing.T) {
	const clang = "clang -x cuda --cuda-device-only --cuda-gpu-arch=sm_90 --cuda-feature=+ptx80 -nocudainc -nocudalib -S -O2 " +
		"-D__CUDACC__ -D__forceinline__=inline -D__device__=__attribute__((device)) -D__global__=__attribute__((global)) "
	for _, command := range []string{"nvcc -x cu -arch=sm_90 -ptx -lineinfo", "nvcc -x cu -arch=sm_90 -ptx -G", clang + "-g --cuda-noopt-device-debug"} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			words := strings.Fields(command)
			path := filepath.Join(t.TempDir(), "k.ptx")
			testtool.Run(t, words[0], append(words[1:], "-o", path, "testdata/inlined.c")...)
			data, err := os.ReadFile(path)
			require.NoError(t, err)
			text := string(data)
			original := assemblePTX(t, "ptxas", text)
			want := chainsOfCubin(t, original)

			m := onlyAVariable(target.PTX, virtual("%r1"))
			cubin := assemblePTX(t, "ptxas", attachText(t, m, text))
			assert.Contains(t, testtool.Run(t, "llvm-dwarfdump", "--name=added", cubin), "DW_OP_regx 0x257231")
			assert.Equal(t, strings.HasSuffix(command, "-lineinfo"), len(m.Warnings()) == 0, m.Warnings())
			got := chainsOfCubin(t, cubin)
			assert.Contains(t, got, "inlined.c:18 inlined.c:22 inlined.c:30 ")
			assert.Contains(t, got, "inlined.c:18 inlined.c:24 inlined.c:35 ")

			if strings.HasSuffix(command, "-lineinfo") {
				m = onlyAVariable(target.PTX, virtual("%r1"), dwarfgen.LinesOnly())
				cubin = assemblePTX(t, "ptxas", attachText(t, m, text))
				assert.Empty(t, m.Warnings())
				assert.Equal(t, machineCode(t, original), machineCode(t, cubin))
				// The callers are not compared. Where two calls of one function meet, nvcc's own
				// directives make ptxas give both the same caller, and ours do not.
				got = chainsOfCubin(t, cubin)
				require.Len(t, got, len(want))
				for i := range want {
					assert.Equal(t, strings.Fields(want[i])[0], strings.Fields(got[i])[0])
					assert.Len(t, strings.Fields(got[i]), len(strings.Fields(want[i])))
				}
				assert.Contains(t, got, "inlined.c:18 inlined.c:22 inlined.c:30 ")
				assert.Contains(t, got, "inlined.c:18 inlined.c:24 inlined.c:30 ")
			}
		})
	}
}

// FuzzKeep checks that the text's own directives and entries cannot make Keep panic.
func FuzzKeep(f *testing.F) {
	f.Add(keptPTX, true)
	f.Add(".file 1 \"a\" \"b\" md5 0x1\nk: .loc 1 2\n.La: nop\n.Lb:\n.section .debug_abbrev\n.byte 1,0x1d,0,0x11,1,0x12,6,0,0,0\n"+
		".section .debug_info\n.long .Le-.Ls\n.Ls: .short 4\n.long .debug_abbrev\n.byte 8\n.uleb128 1\n.quad .La\n.long .Lb-.La\n.Le:", false)
	f.Fuzz(func(t *testing.T, text string, isPTX bool) {
		m := onlyAVariable(map[bool]target.Target{true: target.PTX, false: target.X86_64}[isPTX], dwarfgen.Constant(1))
		if err := m.AttachText(new(strings.Builder), []byte(text)); err != nil {
			require.ErrorAs(t, err, new(*dwarfgen.Error))
		}
	})
}
