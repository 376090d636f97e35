package fault_test

import (
	"bufio"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/internal/testtool"
)

// The tests of this file make dumps on an NVIDIA GPU, and skip without one. They
// need sm_90 or later. With DWARFGEN_DUMPS=FOLDER the dumps are kept, and
// those that are there already are judged again, which needs no GPU.

// The values of CUDA_COREDUMP_GENERATION_FLAGS.
const (
	withMemory = "skip_nonrelocated_elf_images"
	noMemory   = withMemory + ",skip_global_memory,skip_shared_memory,skip_local_memory,skip_constbank_memory"
)

// workshop is a folder in which programs are built and dumps are made.
type workshop struct {
	folder string
	built  sync.Map // of the functions that build each program once
}

func newWorkshop(t *testing.T) *workshop {
	folder := os.Getenv("DWARFGEN_DUMPS")
	if folder == "" {
		testtool.FindGPU(t, "nvcc")
		folder = t.TempDir()
	}
	return &workshop{folder: folder}
}

func (w *workshop) path(name string) string { return filepath.Join(w.folder, name) }

var processor = sync.OnceValue(func() string {
	capability, _ := exec.Command("nvidia-smi", "--id=0", "--query-gpu=compute_cap", "--format=csv,noheader").Output()
	return "-arch=sm_" + strings.ReplaceAll(strings.TrimSpace(string(capability)), ".", "")
})

// build compiles a source once, and returns the path of the result.
func (w *workshop) build(t *testing.T, source string, options ...string) string {
	output := w.path(strings.TrimSuffix(filepath.Base(source), ".cu") + strings.Join(options, ""))
	once, _ := w.built.LoadOrStore(output, sync.OnceValues(func() ([]byte, error) {
		return exec.Command("nvcc", append([]string{"-w", processor(), "-o", output, source}, options...)...).CombinedOutput()
	}))
	messages, err := once.(func() ([]byte, error))()
	require.NoError(t, err, "%s", messages)
	return output
}

// dump returns the path of a dump, and decodes what its program printed as the
// truth. If there is none yet, it runs the command that prepare returns. A
// program that is still running two seconds after it has printed "launched" hangs,
// and the driver is told to dump it.
func (w *workshop) dump(t *testing.T, name, flags string, truth any, prepare func() []string) string {
	dump, log := w.path(name+".nvcudmp"), w.path(name+".log")
	if _, err := os.Stat(log); err != nil {
		testtool.FindGPU(t, "nvcc")
		require.NoError(t, os.WriteFile(log, []byte(run(t, dump, flags, prepare())), 0o644))
	}
	printed := readTruth(t, log, truth)
	if _, err := os.Stat(dump); err != nil { // as when a kernel ends just after a bad store
		t.Skipf("the driver made no dump:\n%s", printed)
	}
	return dump
}

// readTruth decodes the truth in what a program printed, and returns all of that.
func readTruth(t *testing.T, log string, truth any) []byte {
	printed, err := os.ReadFile(log)
	require.NoError(t, err)
	match := regexp.MustCompile(`(?m)^TRUTH (.*)$`).FindSubmatch(printed)
	require.NotNil(t, match, "%s", printed)
	require.NoError(t, json.Unmarshal(match[1], truth))
	return printed
}

func run(t *testing.T, dump, flags string, command []string) string {
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Second)
	defer cancel()
	pipe := dump + ".pipe"
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Env = append(os.Environ(), "CUDA_ENABLE_COREDUMP_ON_EXCEPTION=1", "CUDA_COREDUMP_FILE="+dump, "CUDA_COREDUMP_GENERATION_FLAGS="+flags,
		"CUDA_ENABLE_USER_TRIGGERED_COREDUMP=1", "CUDA_COREDUMP_PIPE="+pipe)
	output, err := cmd.StdoutPipe()
	require.NoError(t, err)
	cmd.Stderr = cmd.Stdout
	require.NoError(t, cmd.Start())
	var printed strings.Builder
	for lines := bufio.NewScanner(output); lines.Scan(); {
		printed.WriteString(lines.Text() + "\n")
		if lines.Text() == "launched" {
			defer time.AfterFunc(2*time.Second, func() {
				if trigger, err := os.OpenFile(pipe, os.O_WRONLY, 0); err == nil {
					_, _ = trigger.Write(make([]byte, 1<<20)) // the driver ends the program before it has read all
					_ = trigger.Close()
				}
			}).Stop()
		}
	}
	_ = cmd.Wait() // every one of them fails
	return printed.String()
}

// buffers are the addresses that a generated kernel was given.
type buffers map[string]uint64

// crash returns the dump of a generated kernel.
func (w *workshop) crash(t *testing.T, name string, p *program, option, flags string) (dump string, at buffers) {
	dump = w.dump(t, name, flags, &at, func() []string {
		data, _ := binary.Append(nil, binary.LittleEndian, p.input)
		scale, pointers, addend := int64(1), "none", int64(0)
		if p.way == byPointer {
			scale, pointers = int64(p.size), p.buffer
		}
		if p.way == byPointer || p.way == byIndex || p.way == byShortIndex {
			addend = p.far() * scale
		}
		for slot := range tableTurns * mostThreads {
			data = binary.LittleEndian.AppendUint64(data, uint64(tableIndex(slot)*scale))
		}
		require.NoError(t, os.WriteFile(w.path(name+".data"), data, 0o644))
		require.NoError(t, os.WriteFile(w.path(name+".cu"), []byte(strings.Join(p.lines, "\n")+"\n"), 0o644))
		numbers := fmt.Sprint(p.blocks, p.each, p.b(), p.victim, p.planted.turn, p.far(), tableSlot(p.planted.turn, p.victim), addend)
		command := []string{w.build(t, "testdata/launch.cu"), w.build(t, w.path(name+".cu"), "-cubin", option), w.path(name + ".data")}
		return append(append(command, strings.Fields(numbers)...), pointers)
	})
	return dump, at
}

// TestGeneratedFaults takes DWARFGEN_SEEDS=FIRST,COUNT. Of every four kernels,
// two are optimised and two built with -G, and one of each pair has no memory in its dump.
func TestGeneratedFaults(t *testing.T) {
	w := newWorkshop(t)
	first, count := uint64(1), uint64(240)
	if seeds := os.Getenv("DWARFGEN_SEEDS"); seeds != "" {
		_, err := fmt.Sscanf(seeds, "%d,%d", &first, &count)
		require.NoError(t, err)
	}
	var figures tally
	t.Cleanup(func() { figures.check(t) })
	for seed := first; seed < first+count; seed++ {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			t.Parallel()
			p, option, flags := generate(seed, seed%2 == 1), []string{"-lineinfo", "-G"}[seed%2], []string{withMemory, noMemory}[seed/2%2]
			dump, at := w.crash(t, fmt.Sprint("seed", seed), p, option, flags)
			figures.add(p.kind, option, flags, judge(t, p, at, dump))
		})
	}
}

var frameworkCrashes = strings.Fields(`add sum softmax norm cumsum cat transpose topk index fill half attention conv_half conv fft
	mm mm_half mm_double mm_large gemv bmm_half linear_half linear foreach index_add triton cupy numba pallas xla`)

// place is where a program says that an access must lie.
type place struct{ Address, Size uint64 }

func (w *workshop) framework(t *testing.T, name string) (dump string, at place) {
	flags := withMemory
	if name == "fft" { // driver 580 cuts this dump short if it has memory
		flags = noMemory
	}
	dump = w.dump(t, name, flags, &at, func() []string {
		if _, _, err := testtool.Try(t, "", "python3", "-c", "import importlib.util as u; exit(not u.find_spec('torch'))"); err != nil {
			t.Skip("PyTorch is not installed")
		}
		return []string{"python3", "testdata/frameworks.py", name}
	})
	return dump, at
}

func TestFrameworkCrashes(t *testing.T) {
	w := newWorkshop(t)
	var figures frameworkTally
	t.Cleanup(func() { figures.check(t) })
	for _, name := range frameworkCrashes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dump, at := w.framework(t, name)
			figures.add(judgeFramework(t, dump, at))
		})
	}
	for name, text := range map[string]string{"assert_embedding": "index", "assert_gather": "index out of bounds", "assert_loss": "n_classes"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dump, _ := w.framework(t, name)
			judgeAssertion(t, dump, text)
		})
	}
}

func TestHangs(t *testing.T) {
	w := newWorkshop(t)
	hang := func(t *testing.T, kernel, option string, more ...string) (dump string, at place) {
		dump = w.dump(t, kernel+option, withMemory, &at, func() []string {
			return append([]string{w.build(t, "testdata/hangs.cu", option), kernel}, more...)
		})
		return dump, at
	}
	for _, option := range []string{"-lineinfo", "-G"} {
		for _, kernel := range []string{"barrier", "pipeline", "library", "lock", "cluster", "busy"} {
			t.Run(kernel+option, func(t *testing.T) {
				t.Parallel()
				dump, at := hang(t, kernel, option)
				judgeHang(t, "testdata/hangs.cu", kernel, dump, at.Address)
			})
		}
	}
	t.Run("triton", func(t *testing.T) {
		t.Parallel()
		dump, at := w.framework(t, "triton_lock")
		judgeHang(t, "testdata/frameworks.py", "triton_lock", dump, at.Address)
	})
	t.Run("two processes", func(t *testing.T) {
		t.Parallel()
		shared := filepath.Join("/dev/shm", fmt.Sprint("dwarfgen-test-", os.Getpid())) // the driver pins no pages of a disk
		if err := os.WriteFile(shared, make([]byte, 4096), 0o600); err != nil {
			t.Skip(err)
		}
		defer func() { _ = os.Remove(shared) }()
		var waiting, crashed string
		var at place
		var both sync.WaitGroup
		both.Go(func() { t.Run("receive", func(t *testing.T) { waiting, at = hang(t, "receive", "-lineinfo", shared) }) })
		both.Go(func() { t.Run("send", func(t *testing.T) { crashed, _ = hang(t, "send", "-lineinfo", shared) }) })
		both.Wait()
		if waiting == "" || crashed == "" {
			t.Skip("there are no two dumps")
		}
		judgeHang(t, "testdata/hangs.cu", "receive", waiting, at.Address)
		judgeJob(t, waiting, crashed)
	})
}
