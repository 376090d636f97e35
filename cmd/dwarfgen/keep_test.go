package main

import (
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/internal/testtool"
)

// threeKernels has kernel a on line 2, b on line 3 and c on line 4.
const threeKernels = `static inline DEVICE int twice(int x) { return 2 * x + 1; }
KERNEL void a(GLOBAL int *p) { int v = twice(p[1]); if (v > 3) { int w = p[v]; p[2] = twice(w); } }
KERNEL void b(GLOBAL int *p) { int u = twice(p[3]); if (u > 5) { int w = p[u]; p[4] = twice(w); } }
KERNEL void c(GLOBAL int *p) { p[6] = twice(p[5]); }
`

// compileThreeKernels gives each flag to nvcc if the first names an SM, and otherwise to clang.
func compileThreeKernels(t *testing.T, flags ...string) string {
	out := filepath.Join(t.TempDir(), "k.o")
	if strings.HasPrefix(flags[0], "-arch=sm_") {
		source := "#define DEVICE __device__\n#define GLOBAL\n#define KERNEL extern \"C\" __global__\n#line 1\n" + threeKernels
		testtool.Run(t, "nvcc", append(flags, "-cubin", "-o", out, testtool.WriteTemp(t, "k.cu", []byte(source)))...)
		return out
	}
	testtool.Run(t, "clang", append(flags, "-target", "amdgcn-amd-amdhsa", "-mcpu=gfx942", "-nogpulib", "-O2", "-DDEVICE=", "-DGLOBAL=global",
		"-DKERNEL=kernel", "-c", "-o", out, testtool.WriteTemp(t, "k.cl", []byte(threeKernels)))...)
	return out
}

func linkShared(t *testing.T, object string) string {
	testtool.Run(t, "ld.lld", "-shared", object, "-o", object+".so")
	return object + ".so"
}

// oneKernel is a description that puts a kernel on line 71 of new.toy.
func oneKernel(name, moduleKeys, kernelKeys string) string {
	return fmt.Sprintf(`{"version": 1, %s "kernels": [{"name": %q, %s "file": "new.toy", "line": 71, "lines": [{"offset": 0, "line": 71}]}]}`,
		moduleKeys, name, kernelKeys)
}

// clangsFrames is the warning for any code object from clang 22, whose call frames have no rules,
// or for a cubin that holds its code in a second form.
// no rules, or the one for the second line table of any cubin from sm_100.
var clangsFrames = regexp.MustCompile(`dwarfgen: warning: (there is no CFA in|the debug information for the second form) ?.*\n`)

// succeed runs a command that must neither fail nor warn of anything else.
func succeed(t *testing.T, stdin string, args ...string) string {
	t.Helper()
	got := invoke(stdin, args...)
	require.Zero(t, got.status, "%s%s", got.stdout, got.stderr)
	require.Empty(t, clangsFrames.ReplaceAllString(got.stderr, ""))
	return got.stdout
}

func symbolizeSymbol(t *testing.T, path, name string) string {
	file, err := elf.Open(path)
	require.NoError(t, err)
	defer func() { assert.NoError(t, file.Close()) }()
	symbols, err := file.Symbols()
	require.NoError(t, err)
	for _, s := range symbols {
		if s.Name == name {
			return testtool.Run(t, "llvm-symbolizer", "-e", path, fmt.Sprint(s.Value))
		}
	}
	return ""
}

func TestKeepLeavesOtherFunctionsTheirDWARF(t *testing.T) {
	for _, flags := range [][]string{
		{"-gdwarf-4"}, {"-gdwarf-5"}, {"-gdwarf-5", "-ffunction-sections"}, {"-arch=sm_75", "-lineinfo"}, {"-arch=sm_100", "-G"}, {"-arch=sm_90", "-G", "-rdc=true"},
	} {
		t.Run(strings.Join(flags, ""), func(t *testing.T) {
			binaries := []string{compileThreeKernels(t, flags...)}
			isCubin := strings.HasPrefix(flags[0], "-arch")
			if !isCubin {
				binaries = append(binaries, linkShared(t, binaries[0]))
			}
			for _, binary := range binaries {
				out := binary + ".out"
				dropped := invoke(oneKernel("b", "", ""), "emit", "-", "--attach", binary, "-o", out)
				assert.Regexp(t, `debug information for .*\bc\b.* is dropped; --keep`, dropped.stderr)
				assert.NotRegexp(t, `\bb\b`, dropped.stderr)

				succeed(t, oneKernel("b", "", ""), "emit", "-", "--attach", binary, "-o", out, "--keep")
				again := succeed(t, oneKernel("b", "", ""), "emit", "-", "--attach", out, "-o", "-", "--keep")
				assert.True(t, again == string(bytesOf(t, out)), "a second run gives the same bytes")
				assert.NotContains(t, succeed(t, "", "verify", out), "line-table-unused")
				assert.Contains(t, succeed(t, "", "lookup", out, "b+0x10"), "new.toy:71")
				for _, place := range []string{"a+0", "a+0x20", "c+0", "c+0x20"} {
					assert.Equal(t, succeed(t, "", "lookup", binary, place), succeed(t, "", "lookup", out, place))
				}
				if isCubin {
					assert.Regexp(t, `(?s)new\.toy", line 71.*k\.cu", line|k\.cu", line.*new\.toy", line 71`, testtool.Run(t, "nvdisasm", "-c", "-g", out))
				} else if strings.HasSuffix(binary, ".so") {
					assert.Contains(t, testtool.Run(t, "llvm-dwarfdump", "--verify", out), "No errors")
					assert.Contains(t, symbolizeSymbol(t, out, "b"), "new.toy:71")
					assert.Contains(t, symbolizeSymbol(t, out, "c"), "k.cl:4")
				}
			}
		})
	}
}

func TestKeepTakesOutAColdPartThatOnlyItsNameTiesToTheFunction(t *testing.T) {
	text := ".file 1 \"old.c\"\n"
	for i, name := range []string{"a", "b", "b.cold"} {
		text += fmt.Sprintf(".type %s,@function\n%[1]s:\n.loc 1 %d\nret\n.size %[1]s,1\n", name, i+1)
	}
	source := testtool.WriteTemp(t, "k.s", []byte(text))
	testtool.Run(t, "clang", "-target", "x86_64-linux", "-c", source, "-o", source+".o")
	binary := linkShared(t, source+".o")
	succeed(t, oneKernel("b", "", ""), "emit", "-", "--attach", binary, "-o", binary, "--keep")
	assert.Contains(t, symbolizeSymbol(t, binary, "a"), "old.c:1")
	assert.NotContains(t, symbolizeSymbol(t, binary, "b.cold"), "old.c")
}

func TestASecondRunKeepsTheIDOfTheDebugInformation(t *testing.T) {
	source := testtool.WriteTemp(t, "k.c", []byte("int a(int x) { return x; }\nint b(int x) { return x * x; }\nint c(int x) { x *= x; x += a(x); return x * 7; }\n"))
	testtool.Run(t, "clang", "-target", "x86_64-linux", "-g", "-O2", "-c", source, "-o", source+".o")
	testtool.Run(t, "ld.lld", "-shared", "--build-id", source+".o", "-o", source+".so")
	const twoKernels = `{"version": 1, "kernels": [{"name": "b", "file": "new.toy", "line": 1, "lines": [{"offset": 0, "line": 1}]},
		{"name": "c", "file": "new.toy", "line": 2, "lines": [{"offset": 0, "line": 2}]}]}`
	attach := func(path string) string {
		return succeed(t, twoKernels, "emit", "-", "--attach", path, "-o", "-", "--keep")
	}
	first := attach(source + ".so")
	assert.True(t, first == attach(testtool.WriteTemp(t, "first", []byte(first))))
}

func TestSeveralDebugFilesAreMerged(t *testing.T) {
	for _, flags := range [][]string{{"-g0"}, {"-arch=sm_90"}} {
		binary := compileThreeKernels(t, flags...)
		for _, name := range []string{"a", "c"} {
			succeed(t, strings.ReplaceAll(oneKernel(name, "", ""), "new", name), "emit", "-", "--attach", binary, "-o", binary+name)
		}
		out := binary + ".out"
		succeed(t, "", "pack", binary, "--debug", binary+"a", "--debug", binary+"c", "-o", out)
		succeed(t, "", "verify", out)
		assert.Regexp(t, `(?s)a\.toy:71.*c\.toy:71`, succeed(t, "", "lookup", out, "a+0x10", "c+0x10"))
		assert.Contains(t, invoke("", "pack", binary, "--debug", binary+"a", "--debug", binary+"a", "-o", out).stderr, `two of the debug files describe "a"`)
		assert.Contains(t, invoke("", "pack", binary, "--debug", binary+"a", "-o", binary+"a").stderr, "would be lost")
	}
}

func TestCodeOfAnotherSizeDrawsAWarning(t *testing.T) {
	binary := compileThreeKernels(t, "-g0")
	got := invoke(oneKernel("a", "", `"size": 8,`), "emit", "-", "--attach", binary, "-o", binary+".out")
	assert.Zero(t, got.status)
	assert.Contains(t, got.stderr, "its debug information is for 0x8")

	succeed(t, oneKernel("a", `"target": "amdgpu",`, `"code": "`+filepath.ToSlash(testtool.WriteTemp(t, "a.bin", make([]byte, 8)))+`",`), "emit", "-", "-o", binary+".dbg")
	assert.Contains(t, invoke("", "pack", binary, "--debug", binary+".dbg", "-o", binary+".out").stderr, "its debug information is for 0x8")
}

func TestEmitSparesItsInputs(t *testing.T) {
	text := oneKernel("k", `"target": "x86-64",`, `"code": "k.bin",`)
	path := testtool.WriteTemp(t, "k.json", []byte(text))
	code := filepath.Join(filepath.Dir(path), "k.bin")
	require.NoError(t, os.WriteFile(code, []byte("code"), 0o600))
	for _, output := range []string{path, code} {
		got := invoke("", "emit", path, "-o", output)
		assert.Equal(t, exitFailed, got.status)
		assert.Contains(t, got.stderr, "would be lost")
	}
}
