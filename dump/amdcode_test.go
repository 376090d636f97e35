package dump_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/dump"
	"github.com/dwarfgen/dwarfgen/inspect"
)

const (
	blurURI = "file:///src/kernels/recorded/d5.hsaco#offset=0&size=3256"
	blurAt  = codeAt + 0x1300
)

func withProgram(t testing.TB, path string) dump.Options {
	t.Helper()
	program, err := inspect.Open(path)
	require.NoError(t, err)
	return dump.Options{Program: program}
}

// firstLine returns the first wave's source line, or why it has none.
func firstLine(t *testing.T, d *dump.Dump) string {
	t.Helper()
	pc := d.Waves[0].PC
	file, bias, err := d.Waves[0].Stopped().Code(pc)
	if err != nil {
		return err.Error()
	}
	at, err := file.At(pc - bias)
	require.NoError(t, err)
	return fmt.Sprint("line ", file.Frames(at)[0].Line)
}

// blurCore returns a core with one wave that faults on line 5 of d5.hsaco.
func blurCore(t testing.TB, uri string) *builtCore {
	t.Helper()
	file := amdFixture(t, "d5.hsaco")
	c := &builtCore{version: 90010, abi: 10, setUp: true, uri: uri, entry: blurAt, code: make([]byte, 0x3000)}
	copy(c.code, file)
	copy(c.code[0x1000:], file)
	g := builtGroup{lanes: 64, vgprs: 8, sgprs: 16}
	w := c.wave(&g, blurAt+0x2c, 0xf)
	w.ttmps[6] = 1
	c.stop(&w, 0, 1<<28)
	g.waves = []builtWave{w}
	c.xccs = [][]builtGroup{{g}}
	return c
}

func TestCodeObjectURIs(t *testing.T) {
	folder := t.TempDir()
	host := filepath.Join(folder, "a program")
	require.NoError(t, os.WriteFile(host, pack(make([]byte, 100), amdFixture(t, "d5.hsaco"), make([]byte, 50)), 0o600))
	uriOf := func(path string) string { return "file://" + (&url.URL{Path: filepath.ToSlash(path)}).EscapedPath() }
	text := string(amdFixture(t, "agent-gfx90a.txt"))
	for uri, want := range map[string]string{
		uriOf(host) + "#offset=100&size=3256": "line 5",
		uriOf(host) + "#offset=0x64":          "line 5",
		uriOf(host) + "#offset=9999&size=8":   "has only 3406 bytes",
		uriOf(host) + ".gone":                 "give the code object",
		uriOf(folder):                         "not a regular file",
		"memory://12#offset=0x1000&size=3256": "--save-code-objects",
	} {
		assert.Contains(t, firstLine(t, readLog(t, strings.Replace(text, blurURI, uri, 1))), want, uri)
		core := readDump(t, blurCore(t, uri).bytes(), dump.Options{})
		assert.Contains(t, firstLine(t, core), want, uri)
		assert.Empty(t, core.Notes(), uri)
	}
	assert.Contains(t, firstLine(t, readDump(t, blurCore(t, "https://example.invalid/k").bytes(), dump.Options{})), "neither file:// nor memory://")
	assert.Equal(t, "line 5", firstLine(t, readDump(t, blurCore(t, fmt.Sprintf("memory://12#offset=%#x&size=3256", uint64(codeAt))).bytes(), dump.Options{})))

	rebuilt := blurCore(t, uriOf(host)+"#offset=100")
	rebuilt.code[0x1310]++
	d := readDump(t, rebuilt.bytes(), dump.Options{})
	assert.Contains(t, firstLine(t, d), "is not that in the core file")
}

func TestGivenProgramStandsIn(t *testing.T) {
	text := amdFixture(t, "agent-gfx90a.txt")
	withoutList := blurCore(t, blurURI)
	withoutList.omit = []uint64{loaderAt, descriptorAt, ringAt}
	withoutList.code[0x1000] = 0 // only the first page of a loaded object starts with its header
	for name, data := range map[string][]byte{
		"text": text, "core": amdFixture(t, "gfx90a.core"), "text before 2020": []byte(oldAgentText),
		"text with no listing":   text[:bytes.Index(text, []byte("Disassembly"))],
		"text with no entry":     bytes.Replace(text, []byte("(kernel_code_entry=0x7f3a00001300 <blur>) "), nil, 1),
		"core with no host data": withoutList.bytes(),
	} {
		assert.Equal(t, "line 5", firstLine(t, readDump(t, data, withProgram(t, "testdata/amd/d5.hsaco"))), name)
	}
	for _, name := range []string{"agent-gfx90a.txt", "gfx90a.core"} {
		d := readDump(t, amdFixture(t, name), withProgram(t, "../testdata/amdgpu/calls-gfx90a-O0-dw5/calls.hsaco"))
		assert.Contains(t, firstLine(t, d), "give the code object", name)
		assert.Contains(t, d.Notes()[0], "is not the code that ran", name)
	}
}

func TestChangedCodeIsNeverUsed(t *testing.T) {
	original, text := amdFixture(t, "d5.hsaco"), string(amdFixture(t, "agent-gfx90a.txt"))
	const loadAt = 0x324 // in the file, of the listed global_load_dword
	edited := func(edit func(file []byte)) []byte {
		file := bytes.Clone(original)
		edit(file)
		return file
	}
	for want, c := range map[string]struct {
		file []byte
		log  string
	}{
		`it has no "blur" at 0x1300`:          {bytes.ReplaceAll(original, []byte("blur"), []byte("blot")), text},
		`it has no "blur" at 0x1200`:          {original, strings.Replace(text, "entry=0x7f3a00001300", "entry=0x7f3a00001200", 1)},
		"lists global_load_dword at 0x1324":   {edited(func(file []byte) { copy(file[loadAt:], pack(uint32(0xbf800000))) }), text},
		"instructions under other source lin": {original, regexp.MustCompile(`(?m)^(5|11|12|13) `).ReplaceAllString(text, "7$1 ")},
	} {
		path := writeIn(t, t.TempDir(), "k.hsaco", c.file)
		byURI := readLog(t, strings.Replace(c.log, blurURI, "file://"+filepath.ToSlash(path), 1))
		assert.Contains(t, firstLine(t, byURI), want)
		given := readDump(t, []byte(c.log), withProgram(t, path))
		assert.Contains(t, firstLine(t, given), "give the code object", want)
		assert.Contains(t, strings.Join(given.Notes(), ""), want)
	}
	changed := writeIn(t, t.TempDir(), "k.hsaco", edited(func(file []byte) { file[loadAt+4]++ }))
	core := readDump(t, amdFixture(t, "gfx90a.core"), withProgram(t, changed))
	assert.Contains(t, firstLine(t, core), "give the code object")
	assert.Contains(t, core.Notes()[0], `the code of "blur" is not that in the core file`)
}

func TestADebugFileOfAnotherBuildIsNotUsed(t *testing.T) {
	const path = "../testdata/amdgpu/calls-gfx90a-O0-dw5/calls.hsaco"
	object, err := os.ReadFile(path)
	require.NoError(t, err)
	_, debug := splitDebug(t, object)
	for want, loaded := range map[string][]byte{
		"has no instructions to compare": object,
		"metadata is not that in":        bytes.Replace(object, []byte(".vgpr_count"), []byte(".vgpr_other"), 1),
	} {
		c := blurCore(t, blurURI)
		copy(c.code, loaded[:0x1000])
		kernels := withProgram(t, path).Program.Kernels()
		c.entry = codeAt + kernels[len(kernels)-1].Address
		d := readDump(t, c.bytes(), withProgram(t, writeIn(t, t.TempDir(), "k.debug", debug)))
		_, _, _ = d.Waves[0].Code(d.Waves[0].PC)
		assert.Contains(t, strings.Join(d.Notes(), " "), want)
	}
}

func TestTheCodeObjectOfADumpFindsItsDebugFile(t *testing.T) {
	stripped, debug := splitDebug(t, amdFixture(t, "d5.hsaco"))
	folder, elsewhere := t.TempDir(), t.TempDir()
	log := strings.Replace(string(amdFixture(t, "agent-gfx90a.txt")), blurURI, "file://"+filepath.ToSlash(writeIn(t, folder, "k.hsaco", stripped)), 1)
	writeIn(t, elsewhere, "k.debug", debug)
	assert.Equal(t, "line 0", firstLine(t, readLog(t, log)))
	assert.Equal(t, "line 5", firstLine(t, readDump(t, []byte(log), dump.Options{DebugDirs: []string{elsewhere}})))
	writeIn(t, folder, "k.debug", debug)
	assert.Equal(t, "line 5", firstLine(t, readLog(t, log)))
}

func TestRanksHaveTheirOwnCodeAndShareOneFile(t *testing.T) {
	folder := t.TempDir()
	blur := writeIn(t, folder, "blur.hsaco", amdFixture(t, "d5.hsaco"))
	blot := writeIn(t, folder, "blot.hsaco", bytes.ReplaceAll(amdFixture(t, "d5.hsaco"), []byte("blur"), []byte("blot")))
	rank := func(path, base string) string {
		name := strings.TrimSuffix(filepath.Base(path), ".hsaco")
		return strings.NewReplacer(blurURI, "file://"+filepath.ToSlash(path), "blur", name, "7f3a0000", base).Replace(string(amdFixture(t, "agent-gfx90a.txt")))
	}
	ranks := []string{rank(blur, "7f3a0000"), rank(blot, "7f3a0000"), rank(blur, "7f550000")}
	for name, c := range map[string]struct {
		line func(rank, n int, text string) string
		last string // the name of the last process
	}{
		"srun": {func(rank, _ int, text string) string { return fmt.Sprintf("%d: %s", rank, text) }, "2"},
		"address": {func(rank, n int, text string) string {
			return fmt.Sprintf("10.0.0.%d: 12:00:%02d.5 %s", rank, n%60, text)
		}, "10.0.0.2"},
		"step":    {func(rank, n int, text string) string { return fmt.Sprintf("[%d.123456] 4711.%d: %s", n, rank, text) }, "4711.2"},
		"seconds": {func(rank, n int, text string) string { return fmt.Sprintf("%d.%d [rank%d]: %s", n, rank, rank, text) }, "[rank2]"},
		"tput": {func(rank, _ int, text string) string {
			return fmt.Sprintf("\x1b[3%dm%d\x1b(B\x1b[m: %s\x1b(B", rank, rank, text)
		}, "2"},
		"JSON": {func(rank, n int, text string) string {
			line, _ := json.Marshal(map[string]any{"time": n, "where": map[string]int{"rank": rank}, "msg": text + "\n"})
			return string(line)
		}, "rank=2"},
	} {
		var log strings.Builder
		for n := range strings.Count(ranks[0], "\n") {
			for i, text := range ranks {
				log.WriteString(c.line(i, n, strings.Split(text, "\n")[n]) + "\n")
			}
		}
		waves := readLog(t, log.String()).Waves
		require.Len(t, waves, 3, name)
		assert.Equal(t, c.last, waves[2].Process, name)
		checkRanks(t, name, waves)
	}
	checkRanks(t, "one after another", readLog(t, strings.Join(ranks, "")).Waves)
}

func checkRanks(t *testing.T, name string, waves []*dump.Wave) {
	var files []*inspect.File
	for i, want := range []string{"blur", "blot", "blur"} {
		file, _, err := waves[i].Code(waves[i].PC)
		require.NoError(t, err, name)
		assert.Equal(t, want, file.Kernels()[0].Name, name)
		assert.Empty(t, waves[i].Notes, name)
		files = append(files, file)
	}
	assert.Same(t, files[0], files[2], name)
	assert.Equal(t, [][]*dump.Wave{{waves[0], waves[2]}, {waves[1]}}, dump.Group(waves), name)
}

func TestALogNamesItsKernelsWithNoCode(t *testing.T) {
	const log = `wave_7: pc=0x7f00000027bc (kernel_code_entry=0x7f0000002900 <void run<64u>(float*)>) (stopped, reason: MEMORY_VIOLATION)
Disassembly for function pick(int):
 => 0x7f00000027bc <+700>:    s_waitcnt vmcnt(0)
wave_8: pc=0x7f0000005040 (kernel_code_entry=0x7f0000005000 <reduce(float*)>) (running)
wave_9: pc=0x7f0000004040 (kernel_code_entry=0x7f0000005000 <reduce(float*)>) (running)
`
	e := explainFiles(t, "", writeIn(t, t.TempDir(), "job.log", []byte(log)))
	assert.Contains(t, e.screen, "memory fault in pick(int)+0x2bc\nthe kernel is void run<64u>(float*)\n")
	assert.Equal(t, `"0x2bc"`, e.key(t, 0, "offset"))
	assert.Equal(t, "stopped in reduce(float*)+0x40", e.reports[1].Headline())
	assert.Equal(t, "stopped in a function that reduce(float*) called", e.reports[2].Headline())
}
