package explain

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/dump"
	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/crash"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
	"github.com/dwarfgen/dwarfgen/query"
)

const cudaDumps = "../dump/testdata/cuda/"

func reportsOf(t *testing.T, options Options, choice Choice, paths ...string) (reports []*Report, others []summary) {
	t.Helper()
	c, err := Open(paths, options)
	require.NoError(t, err)
	t.Cleanup(c.Close)
	others, err = c.explain(choice, func(r *Report) error {
		reports = append(reports, r)
		return r.WriteJSON(io.Discard)
	})
	require.NoError(t, err)
	return reports, others
}

func withProgram(t *testing.T, path string) Options {
	program, err := query.Open(path, query.Options{})
	require.NoError(t, err)
	return Options{Program: program}
}

func read(t testing.TB, path string) []byte {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
}

func folderOf(t *testing.T, files map[string]string) string {
	folder := t.TempDir()
	for name, text := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(folder, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600))
	}
	return folder
}

func spellStack(e inspect.Evaluation) string {
	var frames []string
	for _, f := range e.Frames {
		name, _, _ := strings.Cut(strings.ReplaceAll(f.Qualified(), "(anonymous namespace)::", ""), "<")
		frames = append(frames, fmt.Sprintf("%s:%d", name, f.Line))
	}
	return strings.Join(frames, " ")
}

func TestSanitizerReportsAreFoundInTheirBinary(t *testing.T) {
	withLines := []string{"ops::fetch:5 ops::scaled:8 ops::tile:14", "ops::put:11 calls:20", "race:25", "ops::fetch:5 race:26"}
	for name, c := range map[string]struct {
		flags string
		want  []string
	}{
		"lines": {"-lineinfo", withLines}, "debug": {"-G", withLines}, "rdc": {"-lineinfo -rdc=true -dlink", withLines},
		"bare": {"", []string{"ops::tile:0", "ops::put:0 calls:0", "race:0", "race:0"}},
	} {
		t.Run(name, func(t *testing.T) {
			cubin := filepath.Join(t.TempDir(), "k.cubin")
			testtool.Run(t, "nvcc", append(strings.Fields(c.flags), "-arch=sm_90", "-cubin", "-o", cubin, "testdata/sanitized.cu")...)
			reports, _ := reportsOf(t, withProgram(t, cubin), Choice{All: true}, "testdata/"+name+".log")
			require.Len(t, reports, 3)
			race := reports[2]
			assert.Equal(t, c.want, []string{spellStack(reports[0].Evaluation), spellStack(reports[1].Evaluation), spellStack(race.Evaluation), spellStack(race.Others[0])})
			if name != "debug" {
				other, _ := reportsOf(t, withProgram(t, cubin), Choice{}, "testdata/debug.log")
				assert.Contains(t, other[0].Notes[0], "may not be the program that ran")
			}
		})
	}
}

func TestSanitizerReportsWithoutTheirBinary(t *testing.T) {
	log := strings.ReplaceAll(string(read(t, "testdata/lines.log")), "=========", "12:00:01 [rank3]: =========")
	stream := func(text string) Options {
		return Options{Streams: map[string]io.Reader{"-": strings.NewReader(text)}}
	}
	reports, others := reportsOf(t, stream(log), Choice{Thread: &dump.Index{31}}, "-")
	assert.Equal(t, "Invalid __global__ write of size 4 bytes in ops::put(unsigned int *, long, unsigned int), sanitized.cu:11", reports[0].Headline())
	assert.Equal(t, "by thread (31,0,0) of block (0,0,0)", reports[0].Findings()[0])
	assert.Equal(t, 2, reports[0].count)
	assert.Empty(t, others)
	var text strings.Builder
	require.NoError(t, reports[0].WriteJSON(&text))
	assert.Regexp(t, `"access":{"kind":"store","space":"global","size":4,"addresses":\[{"lane":null,"address":"0x7f\w+118"}\]`, text.String())

	const older = "========= Invalid __shared__ read of size 8 bytes\n=========     at 0x3b0 in /src/k.cu:12:void ns::k<int>(int *)\n" +
		"=========     Device Frame:/src/k.cu:40:outer(int *) [0x80]\n"
	reports, _ = reportsOf(t, stream(older), Choice{}, "-")
	assert.Equal(t, [][]crash.NamedPlace{{
		{Function: "void ns::k<int>(int *)", Offset: 0x3b0, File: "/src/k.cu", Line: 12}, {Function: "outer(int *)", Offset: 0x80, File: "/src/k.cu", Line: 40},
	}}, reports[0].reported.Errors[0].Stacks)
}

// logOf returns a log with a wave at each offset in a kernel, which was loaded at an address of the rank's own.
func logOf(rank int, reason string, offsets ...int) (log string) {
	entry := 0x7f00_0000_1000 + int64(rank)<<24
	for i, offset := range offsets {
		log += fmt.Sprintf("wave_%d: pc=%#x (kernel_code_entry=%#x <ring>) (%s)\nexec: ffffffffffffffff\n", i, entry+int64(offset), entry, reason)
	}
	return log
}

func TestAJobGivesFaultsAndThenTheRanksThatDiffer(t *testing.T) {
	files := map[string]string{
		"rank7.log": logOf(7, "running", 0x10, 0x80), "rank3.log": logOf(3, "stopped, reason: ASSERT_TRAP", 0x40),
		"notes.txt": "nothing", "cut.nvcudmp.gz": string(read(t, cudaDumps+"crash.nvcudmp.gz")[:100]), ".git/x": logOf(0, "running", 4),
	}
	for _, rank := range []int{0, 1, 2, 10} {
		files[fmt.Sprintf("rank%d.log", rank)] = logOf(rank, "running", 0x10, 0x10, 0x20)
	}
	folder := folderOf(t, files)
	var progress []int64
	options := Options{Progress: func(task string, done, _ int64) {
		if task == "reading dumps" {
			progress = append(progress, done)
		}
	}}
	reports, _ := reportsOf(t, options, Choice{All: true}, folder, filepath.Join(folder, "rank0.log"))
	assert.Equal(t, []int64{0, 1, 2, 3, 4, 5, 6, 7}, progress)

	var got []string
	for _, r := range reports {
		got = append(got, fmt.Sprintf("%s: %d in %d", r.Headline(), r.count, len(r.paths)))
	}
	assert.Equal(t, []string{
		"abort (trap id 2) in ring+0x40: 1 in 1", "stopped in ring+0x80: 1 in 1", "stopped in ring+0x20: 4 in 4", "stopped in ring+0x10: 9 in 5",
	}, got)
	job := reports[0].job
	assert.Equal(t, []int{6, 15}, []int{job.Ranks, job.Waves})
	assert.Equal(t, []string{"rank3.log"}, job.Faults[0].Ranks)
	require.Len(t, job.Classes, 2)
	assert.Equal(t, []string{"rank7.log"}, job.Classes[0].Ranks)
	assert.Equal(t, []string{"rank0.log", "rank1.log", "rank2.log", "rank10.log"}, job.Classes[1].Ranks)
	require.Len(t, job.Unread, 2)
	assert.ErrorContains(t, job.Unread[0], "cut.nvcudmp.gz: ")
	assert.ErrorIs(t, job.Unread[1], dump.ErrNotDump)
}

func TestTheRanksOfOneLogAreAJobToo(t *testing.T) {
	var log strings.Builder
	for rank, offset := range []int{0x10, 0x10, 0x80, 0x10} {
		for line := range strings.Lines(logOf(rank, "running", offset, offset)) {
			fmt.Fprintf(&log, "%d: %s", rank, line)
		}
	}
	reports, others := reportsOf(t, Options{}, Choice{}, filepath.Join(folderOf(t, map[string]string{"log": log.String()}), "log"))
	assert.Equal(t, "stopped in ring+0x80", reports[0].Headline())
	assert.Equal(t, []string{"rank 2"}, reports[0].job.Classes[0].Ranks)
	assert.Equal(t, 6, reports[0].job.Classes[1].Places[0].Count)
	assert.Empty(t, others)
}

func TestAJobWithNothingSaysWhy(t *testing.T) {
	for want, folder := range map[string]string{"no files": t.TempDir(), "a.txt: not a crash dump": folderOf(t, map[string]string{"a.txt": "a"})} {
		c, err := Open([]string{folder}, Options{})
		require.NoError(t, err)
		_, err = c.explain(Choice{}, nil)
		assert.ErrorContains(t, err, want)
		c.Close()
	}
}

func TestLaunchesHaveTypesFromDWARFOrTheName(t *testing.T) {
	for name, want := range map[string]string{
		"crash":               "saxpy launched <<<1, 64>>> with (x = 0x7f59bda00000, y = 0x7f59bda00200, a = 2, n = 64)",
		"crash-lineinfo":      ", 0x40000000, 64)", // its name is not mangled
		"planted/halves":      "with (to = 0x7f3ae5e00000, also = 0x7f3ae5e00200, alpha = 1.5, beta = -2.25, in = 0x0)",
		"planted/gather-bare": "launched <<<2, 128>>> with (0x7f3f8fe00000, 0x7f3f8fe01400, 0x7f3f8fe01000, 250, 0.5)",
		"planted/cluster":     "exchange(int*, int, int) launched <<<4, 32>>> in clusters of 2 with (0x7ff405e00000, 40000, 0)",
	} {
		reports, _ := reportsOf(t, Options{}, Choice{}, cudaDumps+name+".nvcudmp.gz")
		findings := reports[0].Findings()
		assert.Contains(t, findings[len(findings)-1], want, name)
	}
}

func TestTheUsersOwnLineComesFirst(t *testing.T) {
	frames := func(paths ...string) (list []inspect.FrameDetail) {
		for _, path := range paths {
			list = append(list, inspect.FrameDetail{Frame: inspect.Frame{File: path, Line: min(len(path), 1)}})
		}
		return list
	}
	for _, vendor := range []string{
		"", "/usr/local/cuda/bin/../targets/x86_64-linux/include/cuda/std/atomic", "/usr/local/cuda-13.0/include/vector_functions.hpp",
		`C:\Program Files\NVIDIA GPU Computing Toolkit\CUDA\v12.4\include\texture_fetch_functions.h`, "/mapped/sm_32_intrinsics.hpp",
		"/opt/rocm-6.4.0/include/hip/amd_detail/amd_hip_atomic.h", "/usr/lib/llvm-22/lib/clang/22/include/amdgpuintrin.h",
		"/venv/lib/python3.12/site-packages/triton/language/standard.py", "/src/third_party/cutlass/include/cute/arch/copy_sm80.hpp",
	} {
		assert.Equal(t, 1, crash.OwnFrame(frames(vendor, "/src/k.cu", "/src/main.cu")), vendor)
	}
	for _, own := range []string{"/home/me/cuda/k.cu", "/src/include/my_mma.h", "/src/pytorch/aten/src/ATen/native/cuda/Loops.cuh", "/src/kernels/triton/softmax.py"} {
		assert.Zero(t, crash.OwnFrame(frames(own, "/src/k.cu")), own)
	}
	assert.Equal(t, 1, crash.OwnFrame(frames("", "/usr/include/a.h", "/usr/include/b.h")))
}

// FuzzLog explains any text as a log, with a program for its waves and errors to be looked up in.
func FuzzLog(f *testing.F) {
	f.Add(read(f, "testdata/lines.log")[:1500])
	f.Add([]byte(`{"rank":1,"log":"Memory access fault by GPU node-1 on address 0x7f0000001000\n"}` + "\n" +
		"10.0.0.1: wave_1: pc=0x132c (kernel_code_entry=0x1300 <blur>) (stopped, reason: MEMORY_VIOLATION)\n10.0.0.1: exec: 0000000000000001\n" +
		"10.0.0.2: wave_1: pc=0x132c (running)\n10.0.0.2: loaded at: [0x0-0x3000]\n10.0.0.2: 5 x\n10.0.0.2: => 0x132c <+44>: s_barrier\n"))
	program := read(f, "../dump/testdata/amd/d5.hsaco")
	f.Fuzz(func(t *testing.T, log []byte) {
		if _, err := gzip.NewReader(bytes.NewReader(log)); err == nil || bytes.Contains(log, []byte("file:")) {
			t.Skip("it could expand without end, or name any file")
		}
		binary, err := query.Read(bytes.NewReader(program), "program", query.Options{})
		require.NoError(t, err)
		c, err := Open([]string{"-"}, Options{Program: binary, Streams: map[string]io.Reader{"-": bytes.NewReader(log)}})
		if err != nil {
			return
		}
		defer c.Close()
		var text strings.Builder
		if c.WriteText(&text, Choice{All: len(log)%2 == 0}) == nil {
			assert.NotEmpty(t, text.String())
		}
		_ = c.WriteJSON(io.Discard, Choice{})
	})
}

func TestTheSanitizerLogsOfAJobAreJoined(t *testing.T) {
	errorsOf := func(function string, threads ...int) (log string) {
		for _, thread := range threads {
			log += fmt.Sprintf("========= Invalid __global__ read of size 4 bytes\n=========     at %s+0x10 in k.cu:3\n"+
				"=========     by thread (%d,0,0) in block (0,0,0)\n", function, thread)
		}
		return log
	}
	folder := folderOf(t, map[string]string{"0.log": errorsOf("rare", 9) + errorsOf("common", 1), "1.log": errorsOf("common", 2, 3)})
	for want, choice := range map[string]Choice{
		"common: 3 in 2, by (1,0,0); rare: 1 in 1, by (9,0,0); ": {All: true},
		"common: 3 in 2, by (1,0,0); ":                           {},
		"common: 1 in 1, by (3,0,0); ":                           {Thread: &dump.Index{3}},
	} {
		reports, _ := reportsOf(t, Options{}, choice, folder)
		got := ""
		for _, r := range reports {
			got += fmt.Sprintf("%s: %d in %d, by %v; ", r.OwnFrame().Function, r.count, len(r.paths), r.reported.Errors[0].Thread)
		}
		assert.Equal(t, want, got)
	}
	for want, choice := range map[string]Choice{"no dump has that block or thread": {Thread: &dump.Index{4}}, "name only that one": {Wave: new(int)}} {
		c, err := Open([]string{folder}, Options{})
		require.NoError(t, err)
		_, err = c.explain(choice, nil)
		assert.ErrorContains(t, err, want)
		c.Close()
	}
}

func TestProcessesOfAJSONLogAreToldApartByName(t *testing.T) {
	var log strings.Builder
	for i, host := range []string{"north", "south", "east"} {
		for line := range strings.Lines(logOf(i, "running", 0x10+0x70*(i%2))) {
			fmt.Fprintf(&log, `{"level":"info","host":%q,"msg":%q}`+"\n", host, line)
		}
	}
	reports, _ := reportsOf(t, streamOf([]byte(log.String())), Choice{}, "-")
	assert.Equal(t, "stopped in ring+0x80", reports[0].Headline())
	require.NotNil(t, reports[0].job)
	require.Len(t, reports[0].job.Classes, 2)
	assert.Equal(t, []string{"host=south"}, reports[0].job.Classes[0].Ranks)
	assert.Equal(t, []string{"host=north", "host=east"}, reports[0].job.Classes[1].Ranks)
}

func textOf(t *testing.T, options Options, choice Choice, paths ...string) string {
	t.Helper()
	c, err := Open(paths, options)
	require.NoError(t, err)
	defer c.Close()
	var text strings.Builder
	require.NoError(t, c.WriteText(&text, choice))
	return text.String()
}

func TestSanitizerReportsOfOtherVersions(t *testing.T) {
	for log, want := range map[string]string{
		"Invalid __shared__ read of size 8 bytes\nat fetch in io.h:36\nDevice Frame: scan(int *)+0x40 in k.cu:9\n": "#0 fetch (io.h:36)\n\n#1 scan(int *) (k.cu:9)\n",
		"Invalid __global__ read of size 4\nat 0x00000030 in /k.cu:3:in(int)\nDevice Frame:/k.cu:3:in(int) (in(int) : 0x30)\n" +
			"Device Frame:/k.cu:8:out(int) (out(int) : 0x100)\n": "#0 in(int) (/k.cu:3)\n\n#1 out(int) (/k.cu:8)\n",
		"WARN: Potential WAR hazard detected at __shared__ 0x3 in block (2, 0, 0) :\nRead Thread (9, 0, 0) at 0x00000170 in k.cu:4:f(int*)\n" +
			"Write Thread (0, 0, 0) at 0x000001a8 in k.cu:5:f(int*)\n": "  Write Thread (0, 0, 0) in f(int*), k.cu:5\n  at __shared__ 0x3 in block (2, 0, 0)\n",
		// The log is cut within a line's number.
		"COMPUTE-SANITIZER\nInvalid __global__ read of size 4 bytes\nat f()+0x10 in k.cu:3\nDevice Frame: g()+0x20 in k.cu:1": "#0 f() (k.cu:3)\n",
	} {
		marked := "========= " + strings.ReplaceAll(log, "\n", "\n========= ")
		text := textOf(t, streamOf([]byte(marked)), Choice{}, "-")
		assert.Contains(t, text, want)
		assert.NotContains(t, text, "g()")
	}
}

func TestSanitizerErrorsNameTheirRanks(t *testing.T) {
	var log strings.Builder
	for rank, function := range []string{"common", "rare", "common"} {
		fmt.Fprintf(&log, "%[1]d: ========= Invalid __global__ read of size 4 bytes\n%[1]d: =========     at %[2]s+0x10 in k.cu:3\n", rank, function)
	}
	text := textOf(t, streamOf([]byte(log.String())), Choice{}, "-")
	assert.Contains(t, text, "1 more alike; in rank 0, rank 2\n")
	assert.Contains(t, text, "in rare, k.cu:3; in rank 1\n")

	folder := folderOf(t, map[string]string{"a.log": log.String(), "b.log": logOf(0, "running", 4), "k.hsaco": string(read(t, "../dump/testdata/amd/d5.hsaco"))})
	_ = os.Symlink("b.log", filepath.Join(folder, "latest")) // where links can be made, it is no further rank
	text = textOf(t, Options{}, Choice{}, folder)
	assert.Contains(t, text, "the job has 2 ranks, 1 wave and 3 reported errors\n")
	assert.Contains(t, text, "to use its code, name it before the dumps")
}

func TestAReportMayStartWithinALineOfTheProgram(t *testing.T) {
	const log = "L========= COMPUTE-SANITIZER\nLtest_k.py .. 40%========= Invalid __global__ read of size 4 bytes\nL=========     at f()+0x10 in k.cu:3\n"
	for _, label := range []string{"", "3: "} {
		text := textOf(t, streamOf([]byte(strings.ReplaceAll("\n"+log, "\nL", "\n"+label))), Choice{}, "-")
		assert.Contains(t, text, "Invalid __global__ read of size 4 bytes in f(), k.cu:3\n")
	}
}
