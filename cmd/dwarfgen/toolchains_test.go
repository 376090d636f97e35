package main

import (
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

func writeText(t *testing.T, name, format string, args ...any) {
	t.Helper()
	require.NoError(t, os.WriteFile(name, fmt.Appendf(nil, format, args...), 0o644))
}

func ran(t *testing.T, line string) result {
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
		"long 92 8014 00 9304 30 9f 9304":         "<unavailable>",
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
		ran(t, "emit d.json -o k.elf")
		assert.Contains(t, ran(t, "explain k.elf s.json").stdout, "x = "+want+" ", expression)
	}
}

// The simulator in examples/mgpusim runs gfx942. On gfx90a the stack pointer is scaled, and on gfx1100 only a kernel says how many lanes run.
func TestClang23sCallersOnOtherProcessors(t *testing.T) {
	testtool.InScratch(t, map[string]string{"k.cl": `__attribute__((noinline)) int leaf(int x) {
  if (x == 7) __builtin_trap();
  return x * x;
}
__attribute__((noinline)) int middle(int x) { return leaf(x + 1) + x; }
kernel void start(global int *p) { *p = middle(*p) + 1; }
`})
	const clang = "clang-23 --target=amdgcn-amd-amdhsa -nogpulib -O2 -c k.cl "
	testtool.RunLines(t, clang+"-mcpu=gfx90a -g -o k.o", "ld.lld -shared -Bsymbolic k.o -o k.co",
		clang+"-mcpu=gfx1100 -g -o wave32.o")
	ran(t, "pack k.co -o stripped.co --split-debug stripped.debug")
	for _, file := range []string{"k.co", "k.o", "stripped.co", "wave32.o"} {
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
		assert.Regexp(t, `(?s)#0 leaf.*#1 middle.*#\d start`, ran(t, "explain "+file+" s.json").stdout, file)
	}
}

func TestRelocatableCubinsOfManyFunctionsPass(t *testing.T) {
	source := "extern \"C\" __global__ void k(int *p) { *p = 1; }\n"
	for i := range 30 {
		source += fmt.Sprintf("__device__ int f%d(int x) { return x + %[1]d; }\n", i)
	}
	testtool.InScratch(t, map[string]string{"k.cu": source})
	testtool.RunLines(t, "nvcc -arch=sm_90 -rdc=true -G -cubin k.cu -o k.cubin", "nvlink -arch=sm_90 k.cubin -o linked.cubin")
	ran(t, "verify k.cubin linked.cubin")
}

func TestASnapshotTakesPredicates(t *testing.T) {
	testtool.InScratch(t, map[string]string{
		"d.json": `{"version": 1, "target": "nvidia", "processor": "sm_90", "types": {"int": {"kind": "signed", "size": 4}},
			"kernels": [{"name": "k", "file": "k.cu", "line": 1, "code": {"hex": "00000000000000000000000000000000"}, "lines": [{"offset": 0, "line": 1}],
			"variables": [{"name": "flag", "type": "int", "locations": [{"expression": "90 81808010"}]}]}]}`,
		"s.json": `{"version": 1, "registers": {"pc": 0, "exec": 3, "P1": [0, 1], "up0": 1}}`,
	})
	ran(t, "emit d.json -o k.elf")
	assert.Contains(t, ran(t, "explain k.elf s.json").stdout, "flag = {0, 1}")
}

const calleeAndKernel = `{"version": 1, "target": "amdgpu", "processor": %q,
	"types": {"int": {"kind": "signed", "size": 4}},
	"kernels": [
	{"name": "callee", "device_function": true, "file": "k.toy", "line": 1, "lanes": 64, "address": 0, "code": {"hex": "000080bf 000080bf 000080bf 000080bf 000080bf 1e1d80be"},
	 "lines": [{"offset": 0, "line": 1}],
	 "unwind": [{"offset": 0, "rule": "return-address-in", "register": "s30"}, {"offset": 0, "rule": "preserved", "register": "v7"},
		{"offset": 4, "rule": "cfa", "register": "s32", "displacement": -512}, {"offset": 8, "rule": "cfa", "register": "s33"},
		{"offset": 12, "rule": "saved-in", "register": "s32", "in": "s6"}, {"offset": 12, "rule": "cfa", "register": "s33"},
		{"offset": 16, "rule": "cfa", "register": "s32"}, {"offset": 16, "rule": "preserved", "register": "s32"}]},
	{"name": "k", "file": "k.toy", "line": 5, "lanes": 64, "address": 256, "code": {"hex": "041e9ebe 000081bf"}, "lines": [{"offset": 0, "line": 6}],
	 "variables": [{"name": "stack", "type": "int", "locations": [{"register": "s32"}]}, {"name": "lost", "type": "int", "locations": [{"register": "v6"}]},
		{"name": "said", "type": "int", "locations": [{"register": "v7"}]}, {"name": "kept", "type": "int", "locations": [{"register": "v40"}]}]}]}`

// ROCgdb keeps every register with no rule, so the rules alone must give what explain shows.
func TestAMDCalleesSayWhatTheConventionImplies(t *testing.T) {
	testtool.InScratch(t, nil)
	for processor, moved := range map[string]int{"gfx90a": 512, "gfx942": 8} {
		writeText(t, "d.json", calleeAndKernel, processor)
		ran(t, "emit d.json -o k.elf")
		ran(t, "verify --strict k.elf")
		rows := regexp.MustCompile(`(?m)^ +0x\w{1,2}: CFA=.*`).FindAllString(testtool.Run(t, "llvm-dwarfdump", "--debug-frame", "k.elf"), -1)
		require.Len(t, rows, 5)
		for i, want := range []struct {
			rule  string
			stack int
		}{{"", 1024}, {"DW_OP_regx SGPR32, DW_OP_deref_size 0x4, ", 1024 - moved}, {"SGPR33", 2048}, {"SGPR6", 77}, {"same", 1024}} {
			assert.Equal(t, want.rule != "", strings.Contains(rows[i], " SGPR32="+want.rule), "%s: %.300s", processor, rows[i])
			assert.Contains(t, rows[i], " VGPR6=undefined, VGPR7=same,")
			assert.NotContains(t, rows[i], " VGPR40=")
			writeText(t, "s.json", `{"version": 1, "registers": {"pc": %d, "exec": 1, "s30": 260, "s31": 0, "s32": 1024, "s33": 2048, "s6": 77, "v6": 6, "v7": 7, "v40": 40}}`, 4*i)
			assert.Regexp(t, fmt.Sprintf(`(?s)stack = %d .*lost = <unavailable>.*said = 7 .*kept = 40 `, want.stack), ran(t, "explain k.elf s.json").stdout, "%s, row %d", processor, i)
		}
	}
}

func TestAMDPointersOfFourBytesLeaveOthersAlone(t *testing.T) {
	testtool.InScratch(t, map[string]string{"d.json": `{"version": 1, "target": "amdgpu", "processor": "gfx90a", "language": "c++",
		"types": {"int": {"kind": "signed", "size": 4}, "wide": {"kind": "pointer", "of": "int"}, "alias": {"kind": "reference", "of": "int"},
			"a": {"kind": "pointer", "of": "int", "space": "shared"}, "b": {"kind": "reference", "of": "int", "space": "private"},
			"c": {"kind": "pointer", "of": "int", "space": "region"}, "d": {"kind": "reference", "of": "int", "space": "private_wave"}},
		"kernels": [{"name": "k", "file": "k.cl", "line": 1, "code": {"hex": "000081bf"}, "lanes": 64, "lines": [{"offset": 0, "line": 2}], "variables": [
			{"name": "counter", "type": "int", "locations": [{"space": "region", "address": 4}]},
			{"name": "w", "type": "wide"}, {"name": "r", "type": "alias"}, {"name": "a", "type": "a"}, {"name": "b", "type": "b"}, {"name": "c", "type": "c"}, {"name": "d", "type": "d"}]}]}`})
	assert.Regexp(t, `counter.*left out: AMD's debugger library has no region`, ran(t, "emit d.json -o k.elf").stderr)
	ran(t, "verify --strict k.elf")
	var narrow []string
	for entry := range strings.SplitSeq(testtool.Run(t, "llvm-dwarfdump", "--debug-info", "k.elf"), "\n\n") {
		if regexp.MustCompile(`(?s)DW_TAG_(pointer|reference)_type.*DW_AT_byte_size`).MatchString(entry) {
			narrow = append(narrow, regexp.MustCompile(`(?s).*DW_TAG_(\w+).*DW_AT_address_class\s+\(0x0*(\d)\).*`).ReplaceAllString(entry, "$1 $2"))
		}
	}
	assert.ElementsMatch(t, []string{"pointer_type 3", "pointer_type 5"}, narrow)
}

func TestGDBListsEveryConstant(t *testing.T) {
	testtool.InScratch(t, map[string]string{"host.c": "void k(void); int main(void) { k(); return 0; }\n", "d.json": `{"version": 1, "target": "x86-64",
		"types": {"float": {"kind": "float", "size": 4}, "wide": {"kind": "signed", "size": 16}},
		"kernels": [{"name": "k", "file": "k.c", "line": 1, "code": {"hex": "9090c3"}, "lines": [{"offset": 0, "line": 1}, {"offset": 1, "line": 2}],
		"variables": [{"name": "alpha", "type": "float", "locations": [{"constant": 1.5}]}, {"name": "big", "type": "wide", "locations": [{"constant": -3}]}]}]}`})
	ran(t, "emit d.json --type rel -o k.o")
	testtool.RunLines(t, "gcc host.c k.o -o program")
	assert.Contains(t, testtool.Run(t, "gdb", "-nx", "-batch", "-ex", "break k", "-ex", "run", "-ex", "info locals", "program"), "alpha = 1.5\nbig = -3\n")
}

func TestVerifyFindsWhatROCgdbMisreads(t *testing.T) {
	got := ran(t, "verify testdata/rocgdb/faults.elf").stdout
	for check, count := range map[string]int{
		"amd-pointer-size": 2, "amd-address-space": 1, "amd-register-without-lane": 1, "amd-stack-pointer": 1, "amd-overwritten-register": 1, "constant-block": 1,
	} {
		assert.Equal(t, count, strings.Count(got, "["+check+"]"), check)
	}
	output := filepath.Join(t.TempDir(), "k.elf")
	ran(t, "emit testdata/rocgdb/faults.json -o "+output)
	ran(t, "verify --strict --allow amd-register-without-lane "+output)
}

func TestDeviceCodeOfARelocatableLink(t *testing.T) {
	testtool.InScratch(t, map[string]string{"k.c": "#pragma omp declare target\nint twice(int x) { return 2 * x; }\n#pragma omp end declare target\n"})
	tools, err := filepath.EvalSymlinks(testtool.Find(t, "clang"))
	require.NoError(t, err)
	clang := "clang -fopenmp --offload-arch=gfx90a -nogpulib -B" + filepath.Dir(tools)
	testtool.RunLines(t, clang+" -c k.c -o k.o", clang+" -r k.o -o linked.o")
	assert.Regexp(t, `^1: gfx90a elf, `, ran(t, "list linked.o").stdout)
}
