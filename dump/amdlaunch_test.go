package dump_test

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/explain"
	"github.com/dwarfgen/dwarfgen/internal/crash"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
	"github.com/dwarfgen/dwarfgen/target"
)

// loadedCore returns a core for gfx90a in which a kernel of a code object is loaded, and no wave yet.
func loadedCore(t testing.TB, path, kernel string) *builtCore {
	t.Helper()
	file, err := elf.Open(path)
	require.NoError(t, err)
	defer file.Close() //nolint:errcheck // only read
	c := &builtCore{version: 90010, abi: 10, setUp: true, uri: "memory://1#offset=0x10&size=64", xccs: make([][]builtGroup, 1)}
	for _, segment := range file.Progs {
		if segment.Type == elf.PT_LOAD {
			data, err := io.ReadAll(segment.Open())
			require.NoError(t, err)
			c.code = append(append(c.code, make([]byte, int(segment.Vaddr)-len(c.code))...), data...)
		}
	}
	symbols, err := file.DynamicSymbols()
	require.NoError(t, err)
	for _, s := range symbols {
		if s.Name == kernel {
			c.entry = codeAt + s.Value
		}
	}
	return c
}

// addBlock adds a workgroup with a running wave at each PC. A PC of 0 is that of a wave that has ended.
func (c *builtCore) addBlock(x uint32, pcs ...uint64) *builtGroup {
	g := builtGroup{lanes: 64, vgprs: 8, sgprs: 32}
	for position, pc := range pcs {
		if pc != 0 {
			w := c.wave(&g, pc, math.MaxUint64)
			w.ttmps[6], w.ttmps[8], w.ttmps[11] = 1, x, uint32(position)
			g.waves = append(g.waves, w)
		}
	}
	c.xccs[0] = append(c.xccs[0], g)
	return &c.xccs[0][len(c.xccs[0])-1]
}

func TestAMDLaunchIsReadWithAndWithoutTheCodeObject(t *testing.T) {
	const object = "../testdata/amdgpu/scale-gfx90a-O0-dw5/scale.hsaco"
	c := loadedCore(t, object, "scale")
	c.arguments = pack(uint64(0x7f12_0000_1000), uint64(0x7f12_0000_2000), float32(0.5), uint32(3_000_000_000), make([]byte, 256))
	c.stop(&c.addBlock(2, c.entry+0x40).waves[0], 0, 1<<28)
	path := writeIn(t, t.TempDir(), "gpucore.1", c.bytes())

	alone := explainFiles(t, "", path)
	assert.Contains(t, alone.screen, "memory fault in scale+0x40\nscale launched <<<(63,100,100), (16,4,3)>>> with (0x7f1200001000, 0x7f1200002000, 0.5, 3000000000)\n")
	assert.Equal(t, `"scale"`, alone.key(t, 0, "kernel"))
	assert.Contains(t, alone.key(t, 0, "launch"), `{"hex":"0000003f","offset":16,"size":4,"text":"0.5","type":"float"}`)
	assert.Regexp(t, `with \(\w+ = 0x7f1200001000, \w+ = 0x7f1200002000, \w+ = 0.5, \w+ = 3000000000\)`, explainFiles(t, object, path).screen)

	c.code = nil
	c.arguments = c.arguments[:24]
	assert.Contains(t, explainFiles(t, "", writeIn(t, t.TempDir(), "gpucore.1", c.bytes())).screen, "words are {0x7f1200001000, 0x7f1200002000, 0xb2d05e003f000000}")
}

// compiledWaits returns the code object of the decoder's test kernels, and finds an instruction in a kernel's listing.
func compiledWaits(t *testing.T) (path string, find func(kernel, pattern string) (pc uint64, groups []string)) {
	folder := t.TempDir()
	object, path := filepath.Join(folder, "waits.o"), filepath.Join(folder, "waits.hsaco")
	testtool.Run(t, "clang", "-target", "amdgcn-amd-amdhsa", "-mcpu=gfx90a", "-nogpulib", "-w", "-O2", "-g", "-c", "../internal/isa/amdgpu/testdata/waits.cl", "-o", object)
	testtool.Run(t, "ld.lld", "-shared", object, "-o", path)
	listing := testtool.Run(t, "llvm-objdump", "-d", path)
	return path, func(kernel, pattern string) (uint64, []string) {
		_, own, _ := strings.Cut(listing, "<"+kernel+">:")
		match := regexp.MustCompile(pattern + `.*// ([0-9A-F]{12}):`).FindStringSubmatch(own)
		require.NotNil(t, match, pattern)
		address, _ := strconv.ParseUint(match[len(match)-1], 16, 64)
		return codeAt + address, match
	}
}

func TestAMDHangSaysWhoHoldsTheOthersUp(t *testing.T) {
	object, find := compiledWaits(t)
	barrier, _ := find("lock", "s_barrier")
	swap, operands := find("lock", `global_atomic_cmpswap v\d+, v(\d+), v\[\d+:\d+\], s\[(\d+):`)
	c := loadedCore(t, object, "lock")
	c.arguments = pack(uint64(argumentsAt+16), uint64(0), uint32(41))
	for x := range uint32(5) {
		c.addBlock(x, barrier+4, barrier+4, 0)
	}
	spinner := &c.addBlock(5, swap+8, barrier+4, barrier).waves[0]
	base, _ := strconv.Atoi(operands[2])
	binary.LittleEndian.PutUint64(spinner.sgprs[4*base:], argumentsAt+16)
	e := explainFiles(t, object, writeIn(t, t.TempDir(), "gpucore.1", c.bytes()))

	for _, want := range []string{
		"waiting at a barrier in ", "waits.cl:19", "128 of 128 threads have arrived, in block (0,0,0)", "64 threads: exited",
		"5 of the 6 blocks in the dump are like block (0,0,0); these differ:\n    block (5,0,0):\n", "wave 10: polling memory in ", "cannot prove",
	} {
		assert.Contains(t, e.screen, want)
	}
	require.Len(t, e.groups, 2)
	assert.Equal(t, 18, e.reports[1].Frames[0].Line)
	assert.Equal(t, swap, e.reports[1].PC)
	assert.Regexp(t, fmt.Sprintf(`^{"address":"%#x","elsewhere":\[{"place":"waiting at a barrier in .*","threads":128,"wave_numbers":\[11,12\]}\],`+
		`"kind":"poll","size":4,"space":"global","value":41}$`, uint64(argumentsAt+16)), e.key(t, 1, "waiting"))
}

func TestAMDWaitsInALog(t *testing.T) {
	const header = "wave_1: pc=0x2008 (kernel_code_entry=0x2000 <k(int*)>) (running)\nDisassembly for function k(int*):\n"
	w := readLog(t, header+"    0x2004 <+4>:    s_barrier\n => 0x2008 <+8>:    s_endpgm\n").Waves[0]
	assert.Equal(t, []crash.Wait{{Kind: crash.Barrier, PC: 0x2004, Number: -1}}, w.Waits)
	assert.Empty(t, readLog(t, header+"    0x2000 <+0>:    s_barrier\n => 0x2008 <+8>:    s_endpgm\n").Waves[0].Waits)

	object, find := compiledWaits(t)
	read, operands := find("shared", `ds_read_b32 v\d+, v(\d+) offset:8`)
	entry := loadedCore(t, object, "shared").entry
	log := fmt.Sprintf("wave_1: pc=%#x (kernel_code_entry=%#x <shared>) (running)\nexec: 0000000000000002\nv%s: [0] 00000000 [1] 00000004\n"+
		"0x0000: 00000000 00000000 00000000 00000006\n", read+8, entry, operands[1])
	assert.Contains(t, explainFiles(t, object, writeIn(t, t.TempDir(), "job.log", []byte(log))).screen, "lane 1 polls 4 bytes at 0xc of shared memory, which holds 6\n")
}

func TestAGPUCoreGoesWithItsHostsCore(t *testing.T) {
	const object = "testdata/amd/d5.hsaco"
	gpu, host := blurCore(t, blurURI), blurCore(t, blurURI)
	gpu.omit, host.omit = []uint64{loaderAt, descriptorAt, ringAt, kernelAt, areaAt}, []uint64{codeAt, scratchAt}
	hostCore := host.bytes()
	hostCore[18] = byte(elf.EM_X86_64)
	hostCore[64] = byte(elf.PT_NULL) // its note
	folder := t.TempDir()
	gpuPath, hostPath := writeIn(t, folder, "gpucore.4711", gpu.bytes()), writeIn(t, folder, "core.python.4711.17", hostCore)
	writeIn(t, folder, "core.python.4712.17", hostCore[:200])

	_, err := explain.Open([]string{gpuPath}, explain.Options{})
	require.ErrorContains(t, err, "the host's core is needed too")
	_, err = explain.Open([]string{hostPath}, explain.Options{})
	require.ErrorContains(t, err, "name it together with the gpucore.PID")
	for _, paths := range [][]string{{gpuPath, hostPath}, {hostPath, gpuPath}, {folder}, {gpuPath, writeIn(t, t.TempDir(), "core.9", hostCore)}} {
		assert.Contains(t, explainFiles(t, object, paths...).screen, "memory fault in at, stencil.cl:5", paths)
	}
}

func TestLanesThatPointIntoTheFaultingPage(t *testing.T) {
	const fault = "Memory access fault by GPU node-3 (Agent handle: 0x5500) on address %#x. Reason: Unknown.\n"
	text := string(amdFixture(t, "agent-gfx90a.txt"))
	explainLog := func(log string) explained {
		return explainFiles(t, "testdata/amd/d5.hsaco", writeIn(t, t.TempDir(), "job.log", []byte(log)))
	}
	// Lane 0 adds 0xffffffff to s[0:1]. So would lane 4, which is not active.
	e := explainLog(fmt.Sprintf(fault, uint64(0x7f13_0000_0000)) + strings.Replace(text, "[3] 00000002 [4] 00000000", "[3] 00000002 [4] ffffffff", 1))
	assert.Contains(t, e.screen, "the page that faulted is at 0x7f1300000000\ns[0:1] + v4 points into it in lane 0, at 0x7f1300000fff\n")
	assert.Contains(t, e.key(t, 0, "access"), `"suspects":[0]`)

	pairs := strings.NewReplacer("v6: [0] 00000000 [1] 00000000 [2] 00000000", "v6: [0] 00004000 [1] 00005010 [2] 00005ffc",
		"v7: [0] 00000000 [1] 00000000 [2] 00000000", "v7: [0] 00007e00 [1] 00007e00 [2] 00007e00").Replace(text)
	assert.Contains(t, explainLog(pairs+fmt.Sprintf(fault, uint64(0x7e00_0000_5000))).screen, "v[6:7] points into it in lanes 1-2, at 0x7e0000005010 to 0x7e0000005ffc\n")
	assert.Contains(t, explainLog(pairs+fmt.Sprintf(fault, uint64(0x7f12_0000_2000))).screen, "s[2:3] points into it for the whole wave")
	assert.Contains(t, explainLog(pairs+fmt.Sprintf(fault, uint64(0x7000_0000_0000))).screen, "no register of this wave points into it now")

	assert.NotContains(t, explainLog(pairs+"Faulting page: 0x7e000").screen, "the page that", "the address is cut short")

	// Another rank's fault is not this one's.
	label := func(rank, text string) string {
		return eachLine(text, func(_ int, line string) string { return rank + ": " + line }) + "\n"
	}
	ranks := explainLog(label("0", pairs) + label("1", fmt.Sprintf(fault, uint64(0x7e00_0000_5000))+pairs))
	assert.NotContains(t, ranks.screen, "the page")
}

func TestArgumentsInALog(t *testing.T) {
	const log = `wave_4: pc=0x7f0000002510 (kernel_code_entry=0x7f0000002500 <add(int, float const*, float)>, kernargs=0x774e04c00110) (stopped, reason: MEMORY_VIOLATION)

Local memory content (4 bytes):
    0x0000: 22222222

Global memory (kernarg segment, 24 bytes):
    0x774e04c00100:                                     ffffffff 00000000 00001000 00007f12
    0x774e04c00120: 3fc00000 00000000
`
	explainLog := func(log string) explained {
		return explainFiles(t, "", writeIn(t, t.TempDir(), "job.log", []byte(log)))
	}
	assert.Contains(t, explainLog(log).screen, "\nadd(int, float const*, float) launched with (-1, 0x7f1200001000, 1.5)\n")
	assert.Contains(t, explainLog(strings.Replace(log, "(int, ", "(Shape, ", 1)).screen, "whose words are {0xffffffff, 0x7f1200001000, 0x3fc00000}")
	assert.NotContains(t, explainLog(log[:len(log)-20]).screen, "launched with")
	assert.Equal(t, pack(uint32(0x22222222)), memoryBytes(readLog(t, log).Waves[0], target.Shared, 0, 0))
}
