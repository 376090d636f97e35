package main

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/description"
	"github.com/dwarfgen/dwarfgen/elfpack"
	"github.com/dwarfgen/dwarfgen/examples/internal/gdbtest"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
)

const oldCubin = "../../testdata/nvidia/saxpy/full.cubin"

// instrumented does what the README's commands do, and returns the path of the result.
func instrumented(t *testing.T, old string) string {
	path := filepath.Join(t.TempDir(), "new"+filepath.Ext(old))
	require.NoError(t, instrument(old, "saxpy", path, path+".json"))
	read := func(path string) *bytes.Reader {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		return bytes.NewReader(data)
	}
	var files []*elfpack.File
	for _, r := range []*bytes.Reader{read(path), read(old)} {
		f, err := elfpack.Read(r, r.Size())
		require.NoError(t, err)
		files = append(files, f)
	}
	m, err := description.ReadMap(read(path + ".json"))
	require.NoError(t, err)
	require.NoError(t, m.Attach(files[0], files[1]))
	assert.Empty(t, files[0].Warnings())
	var out bytes.Buffer
	_, err = files[0].WriteTo(&out)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, out.Bytes(), 0o644))
	return path
}

func TestGDBFollowsTheInstrumentedKernel(t *testing.T) {
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		t.Skip("the kernel runs on x86-64 Linux")
	}
	gdb := testtool.Find(t, "gdb")
	testtool.Find(t, "objdump")
	for _, compiler := range []string{"gcc", "clang"} {
		t.Run(compiler, func(t *testing.T) {
			old, host := filepath.Join(t.TempDir(), "old.o"), filepath.Join(t.TempDir(), "host")
			testtool.Run(t, compiler, "-O1", "-g", "-fno-asynchronous-unwind-tables", "-c", "saxpy.c", "-o", old)
			testtool.Run(t, "gcc", "-g", "host.c", instrumented(t, old), "-o", host)
			gdbtest.Check(t, gdb, []string{host}, []gdbtest.Step{
				gdbtest.Do("break saxpy.c:17 if i == 5"),
				gdbtest.Match("run", `saxpy \(x=.*\) at saxpy.c:17\n17\s+total \+= t;`),
				gdbtest.Print("t", "11"),
				gdbtest.Print("total", "25"),
				gdbtest.Print("y[5]", "11"),
				gdbtest.Print("r", "{lo = -62, hi = 66}"),
				gdbtest.Do("delete"),
				gdbtest.Do("break clamp if v == 81"),
				gdbtest.Do("continue"),
				gdbtest.Match("backtrace", `(?s)^#0 +clamp \(.*v=81.* at saxpy.c:6\n#1 .*saxpy .* at saxpy.c:16\n#2 .*main .* at host.c:15$`),
				gdbtest.Do("up"),
				gdbtest.Print("i", "40"),
				gdbtest.Do("delete"),
				gdbtest.Match("continue", `y\[5\]=11 total=4096 reached\[0\]=1`),
			})
		})
	}
}

// The first stub has the load of r.lo in clampf, and the last the store to y[i].
const firstStub, lastStub = "0x1120", "0x11e0"

func TestStubsKeepTheLinesOfTheirInstructions(t *testing.T) {
	listing := testtool.Run(t, "nvdisasm", "-c", "-g", instrumented(t, oldCubin))
	assert.Equal(t, 5, strings.Count(listing, "PMTRIG"))
	for offset, line := range map[string]string{firstStub: "5", lastStub: "18"} {
		assert.Regexp(t, `line `+line+`\s+/\*`+offset[2:]+`\*/\s+(LD|ST)\.E`, listing)
	}
}

func TestCudaGDBFollowsTheInstrumentedKernelOnGPU(t *testing.T) {
	debugger, host := testtool.FindGPU(t, "cuda-gdb"), filepath.Join(t.TempDir(), "host")
	if device := testtool.Run(t, "nvidia-smi", "--id=0", "--query-gpu=compute_cap", "--format=csv,noheader"); strings.TrimSpace(device) != "9.0" {
		t.Skipf("the cubin is for sm_90, and the GPU is %s", device)
	}
	testtool.Run(t, "nvcc", "-o", host, "../cuda/host.c", "-lcuda")
	stop := func(where, resume, frame string) []gdbtest.Step {
		return []gdbtest.Step{
			gdbtest.Do("break " + where + " if threadIdx.x == 5"), gdbtest.Do(resume), gdbtest.Do("delete"), gdbtest.Do("cuda thread 5"),
			gdbtest.Match("backtrace", frame),
		}
	}
	var steps []gdbtest.Step
	steps = append(steps, stop("saxpy.cu:17", "run", `^#0 .*saxpy.* at .*saxpy.cu:17$`)...)
	steps = append(steps, gdbtest.Print("i", "5"), gdbtest.Print("a", "2"), gdbtest.Do("set $kernel = (unsigned long)$pc - 0x770"))
	steps = append(steps, stop("*($kernel + "+firstStub+")", "continue", `(?s)^#0 .*clampf.*saxpy.cu:5\n#1 .*saxpy.*saxpy.cu:18$`)...)
	steps = append(steps, gdbtest.Match("x/i $pc", regexp.QuoteMeta("LD.E")), gdbtest.Print("v", "11"), gdbtest.Do("up"), gdbtest.Print("i", "5"))
	steps = append(steps, stop("*($kernel + "+lastStub+")", "continue", `^#0 .*saxpy.* at .*saxpy.cu:18$`)...)
	steps = append(steps, gdbtest.Match("x/i $pc", regexp.QuoteMeta("ST.E")), gdbtest.Print("n", "64"), gdbtest.Print("r", "{lo = -80, hi = 80}"))
	gdbtest.Check(t, debugger, []string{host, instrumented(t, oldCubin)}, append(steps, gdbtest.Match("continue", `y\[5\]=11`)))
}
