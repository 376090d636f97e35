package main

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/internal/testtool"
)

func writeText(t *testing.T, name, format string, args ...any) {
	t.Helper()
	require.NoError(t, os.WriteFile(name, fmt.Appendf(nil, format, args...), 0o644))
}

func succeed(t *testing.T, line string) result {
	t.Helper()
	got := invokeLine(line)
	require.Zero(t, got.status, "%s: %s%s", line, got.stdout, got.stderr)
	return got
}

func TestLocationsAsROCmAndClangWriteThem(t *testing.T) {
	testtool.InScratch(t, map[string]string{"s.json": `{"version": 1, "load_bias": "0x7000",
		"registers": {"pc": "0x7004", "exec": 3, "v0": [10, 11], "v1": [1, 65538]},
		"memory": [{"address": "0x7100", "hex": "2a000000"}, {"space": "local", "address": "0x100", "hex": "07000000"}]}`})
	const address = "03 0001000000000000 "
	for expression, want := range map[string]string{
		"int 90 8014":                             "{10, 11}",
		"long 90 8014 9304 90 8114 9304":          "{4294967306, 281483566645259}",
		"short 90 8114 9d 10 10":                  "{0, 1}",
		"int 90 8014 9404 33 1e 9f":               "{30, 33}",
		"int 92 8014 05 9f":                       "{15, 16}",
		"int 90 8014 e905 04":                     "11",
		"int 90 8014 9d 20 20":                    "11",
		"long 90 8014":                            "<unavailable>",
		"int 92 8014 00":                          "<unavailable>",
		"int 92 8014 00 31 16 18":                 "<unavailable>",
		"int " + address + "31 16 18":             "42",
		"int " + address + "33 16 18":             "<unavailable>",
		"int " + address + "30 e902":              "42",
		"int " + address + "9f 9408 30 e1":        "42",
		"int " + address + "33 e902":              "7",
		"int 0a 0001 9f 9404 30 22 9f 9404 33 e1": "7",
	} {
		typ, code, _ := strings.Cut(expression, " ")
		writeText(t, "d.json", `{"version": 1, "target": "amdgpu", "processor": "gfx942", "producer": "AMD clang version 20.0.0git (roc-7.0.2)",
			"types": {"short": {"kind": "signed", "size": 2}, "int": {"kind": "signed", "size": 4}, "long": {"kind": "signed", "size": 8}},
			"kernels": [{"name": "k", "file": "k.hip", "line": 1, "code": {"hex": "000080bf000081bf"}, "lanes": 64, "lines": [{"offset": 0, "line": 1}],
			"variables": [{"name": "x", "type": %q, "locations": [{"expression": %q}]}]}]}`, typ, code)
		succeed(t, "emit d.json -o k.elf")
		assert.Contains(t, succeed(t, "explain k.elf s.json").stdout, "x = "+want+" ", expression)
	}
}

// The simulator in examples/mgpusim runs gfx942. This is a processor whose stack pointer is scaled.
func TestClang23sCallersOnGFX90A(t *testing.T) {
	testtool.InScratch(t, map[string]string{"k.cl": `__attribute__((noinline)) int leaf(int x) {
  if (x == 7) __builtin_trap();
  return x * x;
}
__attribute__((noinline)) int middle(int x) { return leaf(x + 1) + x; }
kernel void start(global int *p) { *p = middle(*p) + 1; }
`})
	const clang = "clang-23 --target=amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib -O2 -c k.cl "
	testtool.RunLines(t, clang+"-g -o k.o", "ld.lld -shared -Bsymbolic k.o -o k.co")
	succeed(t, "pack k.co -o stripped.co --split-debug stripped.debug")
	for _, file := range []string{"k.co", "k.o", "stripped.co"} {
		listing := testtool.Run(t, "llvm-objdump", "-d", file)
		addressOf := func(pattern string) (address uint64) {
			_, err := fmt.Sscanf(regexp.MustCompile(pattern + `.*// (\w+):`).FindStringSubmatch(listing)[1], "%x", &address)
			require.NoError(t, err)
			return address
		}
		inMiddle, inStart := addressOf(`<middle>:(?s:.*?)s_swappc`)+4, addressOf(`<start>:(?s:.*?)s_swappc`)+4
		saved := regexp.MustCompile(`v_writelane_b32 (v\d+), s30, 0`).FindStringSubmatch(listing)[1]
		writeText(t, "s.json", `{"version": 1, "registers": {"pc": %d, "exec": 3, "s30": %d, "s31": 0, "s32": 1024, "s33": 0, %q: [%d, 0]}}`,
			addressOf(`s_trap`), inMiddle, saved, inStart)
		assert.Regexp(t, `(?s)#0 leaf.*#1 middle.*#\d start`, succeed(t, "explain "+file+" s.json").stdout, file)
	}
}

func TestRelocatableCubinsOfManyFunctionsPass(t *testing.T) {
	source := "extern \"C\" __global__ void k(int *p) { *p = 1; }\n"
	for i := range 30 {
		source += fmt.Sprintf("__device__ int f%d(int x) { return x + %[1]d; }\n", i)
	}
	testtool.InScratch(t, map[string]string{"k.cu": source})
	testtool.RunLines(t, "nvcc -arch=sm_90 -rdc=true -G -cubin k.cu -o k.cubin", "nvlink -arch=sm_90 k.cubin -o linked.cubin")
	succeed(t, "verify k.cubin linked.cubin")
}

func TestASnapshotTakesPredicates(t *testing.T) {
	testtool.InScratch(t, map[string]string{
		"d.json": `{"version": 1, "target": "nvidia", "processor": "sm_90", "types": {"int": {"kind": "signed", "size": 4}},
			"kernels": [{"name": "k", "file": "k.cu", "line": 1, "code": {"hex": "00000000000000000000000000000000"}, "lines": [{"offset": 0, "line": 1}],
			"variables": [{"name": "flag", "type": "int", "locations": [{"expression": "90 81808010"}]}]}]}`,
		"s.json": `{"version": 1, "registers": {"pc": 0, "exec": 3, "P1": [0, 1], "up0": 1}}`,
	})
	succeed(t, "emit d.json -o k.elf")
	assert.Contains(t, succeed(t, "explain k.elf s.json").stdout, "flag = {0, 1}")
}
