package inspect_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
)

func TestFunctionsThatTheLinkerDiscardedAreIgnored(t *testing.T) {
	// From address 0, the unused function is long enough to cover the kernel.
	source := testtool.WriteTemp(t, "k.cl", []byte("kernel void k(global int *p) { *p = 1; }\n"+
		"void unused(volatile global int *p) {"+strings.Repeat("*p += 3;", 600)+"}\n"))
	for _, version := range []string{"-gdwarf-4", "-gdwarf-5"} {
		object, linked := filepath.Join(t.TempDir(), "k.o"), filepath.Join(t.TempDir(), "k.hsaco")
		testtool.Run(t, "clang", "-target", "amdgcn-amd-amdhsa", "-mcpu=gfx90a", "-nogpulib", "-cl-no-stdinc",
			"-O1", version, "-ffunction-sections", "-c", source, "-o", object)
		testtool.Run(t, "ld.lld", "-shared", "--gc-sections", object, "-o", linked)
		raw, err := os.ReadFile(linked)
		require.NoError(t, err)

		frames := framesIn(t, loaded(t, raw), "k", 0)
		require.NotEmpty(t, frames, version)
		assert.Equal(t, "k", frames[len(frames)-1].Function, version)
		assert.Equal(t, 1, frames[0].Line, version)
		assert.Empty(t, checksOf(verified(t, raw), inspect.SeverityError), version)
	}
}

// errorsIn returns the findings of a file that are errors.
func errorsIn(t *testing.T, path string) (found []inspect.Finding) {
	t.Helper()
	c, err := inspect.OpenContainer(path)
	require.NoError(t, err)
	report, err := inspect.VerifyImages(c.Images, inspect.VerifyOptions{})
	require.NoError(t, errors.Join(err, c.Close()))
	return slices.DeleteFunc(report.Findings, func(f inspect.Finding) bool { return f.Severity != inspect.SeverityError })
}

const sharedTemplate = "template <class T> __attribute__((noinline)) T sum(T n) { T s = 0; for (T i = 0; i < n; i++) s += i * n; return s; }\n"

func TestHostLinkersLeaveNoErrors(t *testing.T) {
	testtool.InScratch(t, map[string]string{
		"a.cpp": sharedTemplate + `int b(int);
thread_local int count;
int unused(int x) { int y = b(x); return y * sum(x); }
__attribute__((noinline)) int same1(int x) { int y = x * 7; return y + b(y); }
long double wide(long double x) { long double y = x * b(1); return y * y + x; }
int main(int n, char **) { return sum(n) + same1(count) + wide(n); }`,
		"b.cpp": sharedTemplate + `int b(int);
__attribute__((noinline)) int same2(int x) { int y = x * 7; return y + b(y); }
__attribute__((noinline)) int b(int n) { return n > 100 ? same2(n - 1) : sum(n); }`,
		"c.cpp": "void never() { __builtin_unreachable(); }\nint after(int x) { return x + 1; }",
	})
	lld := "ld.lld -e main --unresolved-symbols=ignore-all "
	for _, compiler := range []string{"g++", "clang"} {
		for _, version := range []int{4, 5} {
			testtool.RunLines(t, fmt.Sprintf("%s -O2 -gdwarf-%d -ffunction-sections -c a.cpp b.cpp c.cpp", compiler, version))
			assert.Empty(t, append(errorsIn(t, "a.o"), errorsIn(t, "c.o")...), compiler, version)
			for _, linker := range []string{
				"ld -e main c.o", "ld -e main --gc-sections c.o", "ld.gold -e main --gc-sections --icf=all", lld + "--gc-sections --icf=all c.o",
				lld + "--gc-sections -z dead-reloc-in-nonalloc=.debug_*=0xfffffffffffffffe",
			} {
				testtool.RunLines(t, linker+" a.o b.o -o out")
				assert.Empty(t, errorsIn(t, "out"), compiler, version, linker)
			}
		}
	}
	testtool.RunLines(t, "objcopy --only-keep-debug out out.debug", "objcopy -g --add-gnu-debuglink=out.debug out")
	assert.Empty(t, errorsIn(t, "out"))
	require.NoError(t, os.Remove("out.debug"))
	assert.Contains(t, errorsIn(t, "out")[0].Message, "out.debug")
}

func TestNvlinkLeavesNoErrors(t *testing.T) {
	const device = "template <class T> __device__ __noinline__ T twice(T x) { return 2 * x; }\n"
	testtool.InScratch(t, map[string]string{
		"a.cu": device + "__device__ int unused(int x) { int y = x * x; return y + 1; }\nextern \"C\" __global__ void a(int *p) { *p = twice(*p); }",
		"b.cu": device + "\n\nextern \"C\" __global__ void b(int *p) { *p = twice(*p) + 1; }",
	})
	for _, mode := range []string{"-G", "-lineinfo"} {
		testtool.RunLines(t, "nvcc -arch=sm_90 -rdc=true -cubin a.cu b.cu "+mode, "nvlink -arch=sm_90 a.cubin b.cubin -o ab.cubin")
		assert.Empty(t, append(errorsIn(t, "a.cubin"), errorsIn(t, "ab.cubin")...), mode)
		file, err := inspect.Open("ab.cubin")
		require.NoError(t, err, mode)
		for name, line := range map[string]int{"a": 3, "b": 4, "_Z5twiceIiET_S0_": 1} {
			assert.Equal(t, line, framesIn(t, file, name, 0)[0].Line, mode, name)
		}
		_, err = file.PrologueEnd("unused")
		assert.ErrorIs(t, err, inspect.ErrNotFound, mode)
	}
}

func TestManyInlinedCallsAreWithinTheLimits(t *testing.T) {
	const locals, calls = 100, 1500
	var source strings.Builder
	source.WriteString("static inline __attribute__((always_inline)) void f(volatile global int *p) {\n")
	for i := range locals {
		fmt.Fprintf(&source, "int t%d;\n", i)
	}
	source.WriteString("*p = 1; }\nkernel void k(volatile global int *p) {\n" + strings.Repeat("f(p);\n", calls) + "}")
	testtool.InScratch(t, map[string]string{"k.cl": source.String()})
	testtool.RunLines(t, "clang -target amdgcn-amd-amdhsa -mcpu=gfx942 -nogpulib -cl-no-stdinc -O1 -g -c k.cl")
	raw, err := os.ReadFile("k.o")
	require.NoError(t, err)
	report := verified(t, raw)
	assert.Zero(t, report.Errors)
	assert.GreaterOrEqual(t, len(report.Coverage.Variables), locals*calls)
}

func TestVariablesOfOriginsHaveALimit(t *testing.T) {
	const count, origin = 3000, 12
	abbreviations := []byte{
		2, 0x2e, 1, 0, 0, // an abstract function
		3, 0x34, 0, 0x03, 0x08, 0, 0, // a variable with a name
		4, 0x2e, 0, 0x31, 0x11, 0x11, 0x01, 0, 0, // a function with an origin and an address
	}
	instance := append([]byte{4, origin}, make([]byte, 8)...)
	entries := slices.Concat([]byte{2}, bytes.Repeat([]byte{3, 'v', 0}, count), []byte{0}, bytes.Repeat(instance, count))
	report := verified(t, withEntries(t, abbreviations, entries))
	i := slices.IndexFunc(report.Findings, func(f inspect.Finding) bool { return f.Check == "limit" })
	require.GreaterOrEqual(t, i, 0, checksOf(report))
	assert.Contains(t, report.Findings[i].Message, "inlined calls have more variables")
}
