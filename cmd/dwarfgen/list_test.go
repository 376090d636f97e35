package main

import (
	"encoding/json"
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
	"github.com/dwarfgen/dwarfgen/query"
)

func invokeLine(line string) result { return invoke("", strings.Fields(line)...) }

func listImages(t *testing.T, args string) (images []query.Listed) {
	t.Helper()
	got := invokeLine("list --json " + args)
	require.Zero(t, got.status, got.stderr)
	for line := range strings.Lines(got.stdout) {
		images = append(images, query.Listed{})
		require.NoError(t, json.Unmarshal([]byte(line), &images[len(images)-1]))
	}
	return images
}

// takeFiles returns the contents of the files that match, sorted, and removes them.
func takeFiles(t *testing.T, pattern string) (contents []string) {
	t.Helper()
	paths, _ := filepath.Glob(pattern)
	require.NotEmpty(t, paths, pattern)
	for _, path := range paths {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		require.NoError(t, os.Remove(path))
		contents = append(contents, string(data))
	}
	slices.Sort(contents)
	return contents
}

func kernelSource(name string) string {
	return "#include \"twice.h\"\nextern \"C\" __attribute__((global)) void " + name + "(int *p) {\n  int v = *p;\n  *p = twice(v);\n}\n"
}

const twiceHeader = "static __attribute__((device, noinline)) int twice(int x) {\n  return 2 * x;\n}\n"

func TestFatBinariesAgreeWithCuobjdump(t *testing.T) {
	testtool.InScratch(t, map[string]string{"a.cu": kernelSource("ka"), "b.cu": kernelSource("kb"), "twice.h": twiceHeader})
	testtool.RunLines(t, "nvcc -G -gencode arch=compute_80,code=sm_80 -gencode arch=compute_90a,code=[sm_90a,compute_90a] -Xcompiler -fPIC -c a.cu")
	testtool.RunLines(t, "nvcc -G -arch=sm_80 --compress-mode=speed -Xcompiler -fPIC -c b.cu")
	testtool.RunLines(t, "nvcc -G -arch=sm_80 -cubin b.cu")
	testtool.RunLines(t, "fatbinary-12 -64 --create=plain.fatbin --image3=kind=elf,sm=80,file=b.cubin")
	require.NoError(t, os.Remove("b.cubin"))
	testtool.RunLines(t, "gcc -shared a.o b.o -o ab.so")
	testtool.RunLines(t, "ar rc ab.a a.o b.o")
	for _, file := range []string{"plain.fatbin", "b.o", "ab.so", "ab.a"} {
		listImages(t, file+" --extract out")
		testtool.RunLines(t, "cuobjdump -xelf all "+file)
		assert.True(t, slices.Equal(takeFiles(t, "*.cubin"), takeFiles(t, "out/*.cubin")), file)
		assert.Zero(t, invokeLine("verify "+file).status, file)
	}
	images := listImages(t, "ab.a --arch SM_90")
	require.Len(t, images, 1)
	images[0].Size = 0
	assert.Equal(t, query.Listed{Image: 2, Arch: "sm_90a", Format: "elf", Name: "a.o(a.cu)", Kernels: []string{"ka"}, Lines: true, Variables: true}, images[0])

	got := invokeLine("lookup ab.so --arch sm_80 kb+0 twice.h:2 b.cu:3")
	assert.Zero(t, got.status, got.stderr)
	assert.Regexp(t, `(?s)^kb\+0 in kb\+0x0\n  kb at \S+b.cu:2:.*twice.h:2 .* of image 1\n.*twice.h:2 .* of image 4\n.*b.cu:3 0x\w+ in kb\+`, got.stdout)
	assert.Contains(t, invokeLine("lookup ab.so --arch sm_80 nonesuch").stderr, "not found in any image")
	assert.Contains(t, invokeLine("lookup ab.so --arch sm_75 ka").stderr, "for sm_80, sm_90a, compute_90a, compute_80")
	assert.Contains(t, invokeLine("lookup ab.so --arch compute_80 ka").stderr, "no machine code")
	assert.Contains(t, invokeLine("lookup ab.so 0").stderr, "reading the host code; it also holds 5 GPU images")
	assert.Contains(t, invokeLine("view ab.so --arch sm_80 -o -").stderr, "choose with --image")
	assert.Contains(t, invokeLine("view ab.so --image 4 -o -").stdout, "kb")
	assert.Zero(t, invokeLine("view b.o -o b.html").status, "the host has no lines, so there is no choice")
}

func TestBundlesAgreeWithTheBundler(t *testing.T) {
	testtool.InScratch(t, map[string]string{
		"a.hip": kernelSource("ka") + "int host(int x) { return x + 1; }\n",
		"twice.h": twiceHeader + "struct dim3 { unsigned x, y, z; };\n" +
			"extern \"C\" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);\n",
	})
	tools, err := filepath.EvalSymlinks(testtool.Find(t, "clang"))
	require.NoError(t, err)
	hip := "clang -x hip -nogpulib -nogpuinc -O1 -B" + filepath.Dir(tools) + " --offload-arch=gfx90a:xnack- --offload-arch=gfx1100 -fPIC -c a.hip "
	testtool.RunLines(t, hip+"-g --offload-device-only -o plain.bundle")
	testtool.RunLines(t, hip+"-g --offload-device-only --offload-compress -o packed.bundle")
	testtool.RunLines(t, hip+"-Xarch_host -g --offload-compress -o host.o")
	for _, file := range []string{"plain.bundle", "packed.bundle"} {
		listImages(t, file+" --extract out")
		testtool.RunLines(t, "clang-offload-bundler-22 --unbundle --type=o --input="+file+" --output=1.co --output=2.co "+
			"--targets=hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-,hipv4-amdgcn-amd-amdhsa--gfx1100")
		assert.True(t, slices.Equal(takeFiles(t, "*.co"), takeFiles(t, "out/*.hsaco")), file)
		assert.Contains(t, invokeLine("lookup --arch gfx90a "+file+" twice.h:2").stdout, "twice at ")
		assert.Equal(t, exitWrongCall, invokeLine("lookup "+file+" ka").status)
		assert.Equal(t, exitFailed, invokeLine("lookup --arch gfx90a:xnack+ "+file+" ka").status)
	}
	assert.Contains(t, invokeLine("pack packed.bundle -o out.elf").stderr, "list --extract")

	var report inspect.Report
	got := invokeLine("verify --json host.o")
	require.NoError(t, json.Unmarshal([]byte(got.stdout), &report))
	assert.Equal(t, exitFailed, got.status, "only the host code has DWARF")
	assert.Equal(t, 2, report.Errors)
	assert.NotNil(t, report.Coverage)
	assert.Contains(t, invokeLine("verify host.o --arch gfx1100").stdout, "host.o: image 1 (gfx1100): error: ")
	assert.Contains(t, invokeLine("verify host.o --allow no-debug-info").stdout, "2 allowed")
}

func TestIntelsLegacyBinaries(t *testing.T) {
	testtool.InScratch(t, map[string]string{"k.cl": "kernel void add(global int *p) {\n  *p += 1;\n}\nkernel void mul(global int *p) {\n  *p *= 3;\n}\n"})
	const ocloc = "ocloc compile -q -file k.cl --format patchtokens -output_no_suffix "
	testtool.RunLines(t, ocloc+"-device tgllp -options -g -output one")
	testtool.RunLines(t, ocloc+"-device tgllp,dg1 -options -g -output fat")
	testtool.RunLines(t, ocloc+"-device tgllp -output plain")
	for _, file := range []string{"one", "one.dbg", "one --arch tgllp", "fat --arch dg1"} {
		assert.Regexp(t, `k.cl:5 0x\w+ in mul\+`, invokeLine("lookup "+file+" k.cl:5").stdout, file)
		assert.Zero(t, invokeLine("verify "+file).status, file)
	}
	assert.Contains(t, invokeLine("lookup one 0x20").stderr, "image 1 (intel, add), image 2 (intel, mul); choose with --image")
	assert.Regexp(t, `^1: intel isa, \d+ bytes, 1 kernel, no lines, no variables, from add\n    add\n2: `, invokeLine("list plain").stdout)
	assert.Contains(t, invokeLine("verify plain").stdout, "[no-debug-info]")
}

func TestROCmURI(t *testing.T) {
	code, err := os.ReadFile(lookupCodeObject)
	require.NoError(t, err)
	path := testtool.WriteTemp(t, "my app", slices.Concat(make([]byte, 4096), code, []byte("more")))
	uri := fmt.Sprintf("file://%s#offset=0x1000&size=%d", strings.ReplaceAll(path, " ", "%20"), len(code))
	assert.Contains(t, invoke("", "lookup", "--json", uri, "0x1604").stdout, blendAtEntry)
	assert.Zero(t, invoke("", "verify", uri).status)
	assert.Regexp(t, `^1: gfx90a\S* elf, \d+ bytes, 1 kernel, lines, variables\n    calls\n$`, invoke("", "list", uri).stdout)
	assert.Contains(t, invoke("", "list", uri+"0").stderr, "the file has only")
	assert.Contains(t, invoke("", "list", "memory://1#offset=0x1000&size=8").stderr, "save it to a file")
}

func TestDamagedContainersFail(t *testing.T) {
	const cut = "\x50\xed\x55\xba\x01\x00\x10\x00\xff\x00\x00\x00\x00\x00\x00\x00"
	for _, args := range [][]string{{"list", "-"}, {"lookup", "-", "k"}, {"verify", "-"}} {
		got := invoke(cut, args...)
		assert.Equal(t, exitFailed, got.status, args)
		assert.Contains(t, got.stdout+got.stderr, "the fat binary at 0x0: 255 bytes at 0x10 run past the end", args)
	}
	assert.Equal(t, exitFailed, invoke("text", "list", "-").status)
}

// The objects of a library need not be built alike.
func TestNoObjectOfALibraryIsPassedOver(t *testing.T) {
	testtool.InScratch(t, map[string]string{
		"bare.cu": "namespace ns { template<class T> __global__ void fill(T *p) { *p = 1; }\ntemplate __global__ void fill<int>(int *); }\n" +
			"namespace { __global__ void hidden(int *p) { *p = 2; } }\nvoid *kept = (void *)hidden;\n__global__ void both(int *p) { *p = 3; }\n",
		"a.cu": "__global__ void both(float *p) { *p = 4; }\n", "b.cu": "__global__ void last(int *p) { *p = 5; }\n",
		"c.cu": "__device__ int one() { return 1; }\n", "d.cu": "__device__ int two() { return 2; }\n",
	})
	const plain, special = " -gencode arch=compute_90,code=sm_90", " -gencode arch=compute_90a,code=sm_90a"
	testtool.RunLines(t, "nvcc -c bare.cu"+plain, "nvcc -lineinfo -c a.cu"+plain+special, "nvcc -lineinfo -c b.cu"+special,
		"nvcc -lineinfo -dc c.cu"+plain, "nvcc -lineinfo -dc d.cu"+special, "ar rc lib.a bare.o a.o b.o c.o d.o")
	const fill = "_ZN2ns4fillIiEEvPT_"
	for _, arch := range []string{"sm_90", "sm_90a"} {
		for asked, want := range map[string][]string{
			"fill+0x10": {fill}, "ns::fill": {fill}, "fill<int>+0": {fill}, ".text." + fill + "+0": {fill}, "(anonymous namespace)::hidden": {"6hiddenEPi"},
			"both": {"_Z4bothPi", "_Z4bothPf"}, "a.cu:1": {"_Z4bothPf"}, "b.cu:1": {"_Z4lastPi"}, "last+0": {"_Z4lastPi"},
			"c.cu:1": {"_Z3onev"}, "d.cu:1": {"_Z3twov"},
		} {
			got := invoke("", "lookup", "lib.a", "--arch", arch, asked)
			assert.Regexp(t, `^[^\n]*`+strings.Join(want, `\+0x.*\n  .*\n.*`)+`\+0x.*\n  .*\n$`, got.stdout, "%s for %s: %s", asked, arch, got.stderr)
		}
		assert.Contains(t, invokeLine("lookup lib.a both+0 --arch "+arch).stderr, "choose with --image")
	}
}
