package dump_test

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/dwarfgen/dwarfgen/dump"
	"github.com/dwarfgen/dwarfgen/target"
)

func amdFixture(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile("testdata/amd/" + name)
	require.NoError(t, err)
	return data
}

func readLog(t *testing.T, text string) *dump.Dump {
	t.Helper()
	return readDump(t, []byte(text), dump.Options{})
}

func TestAgentTextEqualsTheCoreThatItWasPrintedFrom(t *testing.T) {
	logged := readDump(t, amdFixture(t, "agent-gfx90a.txt"), dump.Options{}).Waves[0]
	saved := readDump(t, amdFixture(t, "gfx90a.core"), dump.Options{}).Waves[0]
	assert.Equal(t, target.Stop{PC: 0x7f3a0000132c, Causes: target.CauseMemoryFault}, logged.Stop)
	assert.Equal(t, saved.Stop, logged.Stop)
	assert.Equal(t, 64, logged.Lanes)
	for _, name := range []string{"pc", "exec", "vcc", "s1", "s15", "v0", "v4", "trapsts", "flat_scratch"} {
		assert.NotEmpty(t, registerBytes(logged, name), name)
		assert.Equal(t, registerBytes(saved, name), registerBytes(logged, name), name)
	}
	assert.Len(t, memoryBytes(logged, target.Shared, 0, 0), 512)
	assert.Equal(t, memoryBytes(saved, target.Shared, 0, 0), memoryBytes(logged, target.Shared, 0, 0))
}

func TestAgentTextOfGFX12(t *testing.T) {
	text := strings.Replace(string(amdFixture(t, "agent-gfx1200.txt")),
		"00000000excp_flag_priv: 00000000excp_flag_user: 00000000", "000000a1excp_flag_priv: 000000b2excp_flag_user: 000000c3", 1)
	w := readLog(t, text).Waves[0]
	assert.Equal(t, target.Stop{PC: 0x100}, w.Stop, "it is running, whatever its flags say")
	assert.Equal(t, 32, w.Lanes)
	for name, want := range map[string]uint32{"trap_ctrl": 0xa1, "excp_flag_priv": 0xb2, "excp_flag_user": 0xc3, "exec": 1} {
		assert.Equal(t, pack(want), registerBytes(w, name), name)
	}
	assert.Len(t, registerBytes(w, "scratch_base"), 8)
}

// eachLine rewrites the lines of a text, which it numbers from 0.
func eachLine(text string, rewrite func(n int, line string) string) string {
	lines := strings.Split(text, "\n")
	for n := range lines {
		lines[n] = rewrite(n, lines[n])
	}
	return strings.Join(lines, "\n")
}

func TestAgentTextInJobLogs(t *testing.T) {
	clean := string(amdFixture(t, "agent-gfx90a.txt"))
	prefixed := func(format string) string {
		return eachLine(clean, func(n int, line string) string { return fmt.Sprintf(format, n) + line })
	}
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	want := summary(readLog(t, clean).Waves[0], false)
	for name, log := range map[string]string{
		"CRLF":         strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":           strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16":       wide,
		"CI":           prefixed("2026-03-01T10:11:12.%07dZ "),
		"syslog":       prefixed("Mar  1 10:11:%02d node7 python[4711]: "),
		"line numbers": prefixed("%6d\t"),
		"MPI":          eachLine(clean, func(_ int, line string) string { return "[1,3]<stderr>:" + line }),
		"colours":      strings.ReplaceAll(prefixed("\x1b[3%dm"), ": ", "\x1b[0m: \x1b[1;32m"),
		"pasted":       regexp.MustCompile(" +").ReplaceAllString(clean, " "),
		"chatter": "\x00\xff" + strings.Repeat("#", 1<<17) + "\n 10%\r" +
			strings.ReplaceAll(clean, "\n", "\nstep 7: loss: 0.25, job status: 00000007\n"),
		"twice": eachLine(clean, func(n int, line string) string { return line + strings.Repeat("\n"+line, min(n/2, 1)) }),
	} {
		d := readLog(t, log)
		require.Len(t, d.Waves, 1, name)
		assert.Equal(t, want, summary(d.Waves[0], false), name)
		assert.Empty(t, d.Waves[0].Notes, name)
	}
}

func TestRanksThatShareALog(t *testing.T) {
	first := string(amdFixture(t, "agent-gfx90a.txt"))
	second := strings.Replace(first, "s1: 00007f12", "s1: 00007f99", 1)
	lines := strings.Split(second, "\n")
	interleaved := func(format string) *dump.Dump {
		return readLog(t, eachLine(first, func(n int, line string) string {
			return strings.ReplaceAll(format, "RANK", "0") + line + "\n" + strings.ReplaceAll(format, "RANK", "1") + lines[n]
		}))
	}
	for _, format := range []string{"RANK: ", "12:00:01.5 [rankRANK]: "} {
		d := interleaved(format)
		assert.Equal(t, pack(uint32(0x7f12)), registerBytes(d.Waves[0], "s1"), format)
		assert.Equal(t, pack(uint32(0x7f99)), registerBytes(d.Waves[1], "s1"), format)
	}
	unlabelled := interleaved("")
	for _, w := range unlabelled.Waves {
		assert.Equal(t, target.CauseMemoryFault, w.Causes)
		assert.Empty(t, registerBytes(w, "s0"))
	}
	assert.Contains(t, unlabelled.Waves[1].Notes[0], "Lines of several waves are mixed")
}

// loggers write line n of a rank as real jobs do. Each comes with the name of rank 1.
var loggers = map[string]func(rank, n int, line string) string{
	"rank1": func(rank, n int, line string) string {
		return fmt.Sprintf("%d rank%d: %s", 1772360000+n/10, rank, line)
	},
	"1": func(rank, n int, line string) string { return fmt.Sprintf("%6d\t%d: %s", 2*n+rank+1, rank, line) },
	"[r1]": func(rank, n int, line string) string {
		return fmt.Sprintf("[10:%02d] [+%dms] [r%d] %s", n/40, n/9, rank, line)
	},
	"#1": func(rank, n int, line string) string {
		return fmt.Sprintf("#%d %.4g %s", rank, 9.9+float64(n)/250, line)
	},
	"w-1": func(rank, n int, line string) string {
		return fmt.Sprintf("w-%d | 2026-03-01T10:11:12.%d+01:00 %s", rank, n, line)
	},
	"rank=1": func(rank, n int, line string) string {
		return fmt.Sprintf(` { "event": %q, "rank": %d, "processed_at": %d },`, line, rank, n)
	},
	"pod_name=w1": func(rank, _ int, line string) string {
		return fmt.Sprintf(`{"payload":{"message":%q},"labels":{"pod_name":"w%d"}}`, line, rank)
	},
	"id=1": func(rank, _ int, line string) string {
		return fmt.Sprintf(`{"text":%q,"record":{"process":{"id":%d}}}`, line, rank)
	},
	"r=1": func(rank, _ int, line string) string { return fmt.Sprintf(`msg=%q r=%d`, line, rank) },
	"_PID=1": func(rank, _ int, line string) string {
		return fmt.Sprintf(`{"_PID":"%d","MESSAGE":%s}`, rank, strings.ReplaceAll(fmt.Sprintf("%d", []byte("\x1b[1m"+line)), " ", ","))
	},
	"node p[1]": func(rank, n int, line string) string {
		return fmt.Sprintf("%s node p[%d]: #033[31m%s#033[0m", []string{"Mar 31 23:59:59", "Apr  1 00:00:00"}[min(n/30, 1)], rank, line)
	},
}

func TestRanksAreToldFromTimesAndCounters(t *testing.T) {
	first := string(amdFixture(t, "agent-gfx90a.txt"))
	second := strings.Replace(first, "s1: 00007f12", "s1: 00007f99", 1)
	lines := strings.Split(second, "\n")
	for name, logger := range loggers {
		for _, headless := range []bool{false, true} {
			d := readLog(t, eachLine(first, func(n int, line string) string {
				if headless && n == 1 { // the log starts within rank 1's wave
					return logger(0, n, line) + "\n" + logger(1, n, "")
				}
				return logger(0, n, line) + "\n" + logger(1, n, lines[n])
			}))
			assert.Equal(t, summary(readLog(t, first).Waves[0], false), summary(d.Waves[0], false), name)
			assert.Empty(t, d.Waves[0].Notes, name)
			if !headless && assert.Len(t, d.Waves, 2, name) {
				assert.Equal(t, summary(readLog(t, second).Waves[0], false), summary(d.Waves[1], false), name)
				assert.Equal(t, name, d.Waves[1].Process)
			}
		}
	}
}

func TestAFaultLineGetsItsOwnVendorsAdvice(t *testing.T) {
	for line, want := range map[string]string{
		"RuntimeError: HIP error: an illegal memory access was encountered":               "HSA_TOOLS_LIB",
		"Callback: Queue 0x10 Aborting with error : HSA_STATUS_ERROR_EXCEPTION":           "HSA_TOOLS_LIB",
		"RuntimeError: CUDA error: an illegal memory access was encountered":              "CUDA_COREDUMP_FILE",
		"k.cu:7: void k(): block: [1,0,0], thread: [5,0,0] Assertion `i < n` failed.":     "CUDA_COREDUMP_FILE",
		"========= Program hit cudaErrorLaunchFailure (error 719) on CUDA API call to f.": "CUDA_COREDUMP_FILE",
	} {
		notes := readLog(t, line).Notes()
		require.Len(t, notes, 2, line)
		assert.Contains(t, notes[1], want, line)
	}
}

func TestWhatIsNoDumpIsNamed(t *testing.T) {
	for data, want := range map[string]string{
		"": "it is empty", "\xfd7zXZ\x00": "xz data; decompress it first", "BZh91AY&SY": "bzip2 data", "PK\x03\x04": "a zip archive",
		strings.Repeat("\x00", 257) + "ustar": "a tar archive; unpack it first",
	} {
		_, err := dump.Read(strings.NewReader(data), dump.Options{})
		assert.ErrorIs(t, err, dump.ErrNotDump)
		assert.ErrorContains(t, err, want)
	}
}

func TestAgentTextCutAnywhereGivesNoWrongValue(t *testing.T) {
	text := amdFixture(t, "agent-gfx90a.txt")
	whole := readDump(t, text, dump.Options{}).Waves[0]
	for end := bytes.Index(text, []byte("scalar")); end < bytes.Index(text, []byte("0x0040")); end++ {
		if end > 1500 && end < bytes.Index(text, []byte("general")) {
			end += 50
		}
		w := readDump(t, text[:end], dump.Options{}).Waves[0]
		require.Equal(t, whole.Stop, w.Stop)
		require.Contains(t, []int{0, 64}, w.Lanes, end)
		require.Equal(t, registerBytes(w, "exec") == nil, len(w.Notes) == 1, end)
		for _, name := range []string{"s1", "v0", "exec", "vcc", "flat_scratch"} {
			require.True(t, bytes.HasPrefix(registerBytes(whole, name), registerBytes(w, name)), "%s at %d", name, end)
		}
	}
}

func TestAgentHeadersAndTraps(t *testing.T) {
	const abort, listing = " (stopped, reason: ASSERT_TRAP)\n", "Disassembly for function k:\n"
	for text, want := range map[string]target.Stop{
		// The header is trusted, not what an early handler left in the ttmps.
		abort + "ttmp6: e4c00040  ttmp7: 0000003b": {PC: 0x108, Causes: target.CauseAbort, TrapID: 2},
		" (kernel_code_entry=not available) (stopped, reason: FP_OVERFLOW|ADDRESS_ERROR|ECC_ERROR)": {
			PC: 0x108, Causes: target.CauseOverflow | target.CauseMemoryViolation | target.CauseECCError,
		},
		" (kernel_code_entry=0x100 <k<a<b> >(int*)>, kernargs=0x40) (stopped, reason: XNACK_ERROR)": {PC: 0x108, Causes: target.CauseMemoryFault},
		abort + listing + "    0x104 <+4>:    s_nop 0\n => 0x108 <+8>:    s_trap 2\n":               {PC: 0x108, Causes: target.CauseAbort, TrapID: 2},
		abort + listing + "    0x104 <+4>:    s_trap 2\n => 0x108 <+8>:    s_endpgm\n":              {PC: 0x104, Causes: target.CauseAbort, TrapID: 2},
		abort + listing + " => 0x108 <+8>:    s_endpgm\n":                                           {PC: 0x104, Causes: target.CauseAbort, TrapID: 2},
		" (stopped, reason: TRAP)\n    0x104:    s_trap 0x41\n => 0x108:    s_endpgm\n":             {PC: 0x104, Causes: target.CauseOtherTrap, TrapID: 0x41},
		" (stopped, reason: MEMORY_VIOLATION)\n    0x104:    s_trap 3\n => 0x108:    s_endpgm\n":    {PC: 0x108, Causes: target.CauseMemoryFault},
	} {
		assert.Equal(t, want, readLog(t, "wave_3: pc=0x108"+text).Waves[0].Stop, text)
	}
	assert.Contains(t, readLog(t, "wave_3: pc=0x108 (stopped, reason: NOVEL)").Waves[0].Notes, "The debug agent also gives the reason NOVEL.")
}

const oldAgentText = `Memory access fault at GPU Node: 2
Address: 0x7F120000Axxx (page not present;)

9 wavefront(s) found in @PC: 0x00007F3A0000132C
printing the first one:

   EXEC: 0x000000000000000A
 STATUS: 0x00012000
TRAPSTS: 0x10000100
     M0: 0x00000000

     s0: 0x0000100F    s1: 0x00007F12

Lane 0x0
     v0: 0x000000A0    v1: 0x000000B0
Lane 0x1
     v0: 0x000000A1    v1: 0x000000B1
ACC Lane 0x0
   acc0: 0x000000C0

LDS:

0x0000:  0x000000D0  0x000000D1

PC offset: 132C
`

func TestAgentTextBefore2020(t *testing.T) {
	w := readLog(t, oldAgentText).Waves[0]
	assert.Equal(t, "the first of 9 waves, at line 4", w.Name)
	assert.Equal(t, target.Stop{PC: 0x7f3a0000132c, Causes: target.CauseMemoryFault}, w.Stop)
	for name, want := range map[string][]uint32{"exec": {10, 0}, "s0": {0x100f}, "v1": {0xb0, 0xb1}, "a0": {0xc0}} {
		assert.Equal(t, pack(want), registerBytes(w, name), name)
	}
	assert.Equal(t, pack([]uint32{0xd0, 0xd1}), memoryBytes(w, target.Shared, 0, 0))
}

func TestFaultLineAlone(t *testing.T) {
	for _, line := range []string{
		"Memory access fault by GPU node-3 (Agent handle: 0x5500) on address 0x7f1200002000. Reason: Unknown.",
		"OFFLOAD ERROR: memory access fault by GPU 1 (agent 0x5500) at virtual address 0x7f1200002000. Reasons: Unknown",
		"[  12.5] amdgpu 0000:03:00.0: amdgpu: [gfxhub0] no-retry page fault (src_id:0 ring:24 vmid:8 pasid:32770)\n" +
			"[  12.6] amdgpu 0000:03:00.0: amdgpu:   in page starting at address 0x7f1200002000 from IH client 0x1b (UTCL2)",
		"Faulting page: 0x7f1200002000",
	} {
		d := readLog(t, "starting\n"+strings.Repeat(line+"\n", 100))
		assert.Empty(t, d.Waves)
		assert.Contains(t, strings.Join(d.Notes(), "\n"), "0x7f1200002000")
		assert.Regexp(t, "has no PC.*HSA_TOOLS_LIB", d.Notes()[len(d.Notes())-1])
		assert.Less(t, len(d.Notes()), 4)
	}
	_, err := dump.Read(strings.NewReader("Using GPU 0\nall is well\n"), dump.Options{})
	assert.ErrorIs(t, err, dump.ErrNotDump)
}

// zeros is a file of a given size that counts what is read of it.
type zeros struct{ read int64 }

func (z *zeros) ReadAt(into []byte, _ int64) (int, error) {
	clear(into)
	z.read += int64(len(into))
	return len(into), nil
}

func TestInputPastALimitIsRefusedEarly(t *testing.T) {
	var large, endless, core zeros
	header := bytes.Clone(cudaFixture(t, "crash")[:64])
	copy(header[0x28:], pack(uint64(513<<30))) // where the section table is
	for _, r := range []io.Reader{
		io.NewSectionReader(&large, 0, 17<<30),
		io.MultiReader(io.NewSectionReader(&endless, 0, 1<<50)),
		io.MultiReader(bytes.NewReader(header), io.NewSectionReader(&core, 0, 1<<50)),
	} {
		_, err := dump.Read(r, dump.Options{})
		assert.ErrorIs(t, err, dump.ErrLimit)
	}
	assert.Less(t, large.read+core.read, int64(1<<20))
	assert.Less(t, endless.read, int64(300<<20))
}
