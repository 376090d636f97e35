package main

import (
	"encoding/binary"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/internal/testtool"
)

const (
	explainExample = "../../examples/explain/"
	faultedWave    = explainExample + "wave.json"
)

// blurBinary emits the example, with the given text cut from its description.
func blurBinary(t *testing.T, without string) string {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(explainExample)))
	description, path := filepath.Join(dir, "blur.json"), filepath.Join(dir, "blur.elf")
	text, err := os.ReadFile(description)
	require.NoError(t, err)
	if without != "" {
		edited := strings.NewReplacer(without, "", `"code":`, `"lanes": 64, "code":`).Replace(string(text))
		require.NoError(t, os.WriteFile(description, []byte(edited), 0o644))
	}
	require.Equal(t, result{}, invoke("", "emit", description, "-o", path))
	return path
}

func TestExplainPrintsWhatTheDocsShow(t *testing.T) {
	got := invoke("", "explain", blurBinary(t, ""), faultedWave)
	require.Zero(t, got.status, got.stderr)
	for _, page := range []string{explainExample + "README.md", "../../docs/explain.md"} {
		text, err := os.ReadFile(page)
		require.NoError(t, err)
		assert.Contains(t, string(text), "```text\n"+got.stdout+"```\n", page)
	}
}

func TestExplainTakesTheDocumentedSnapshot(t *testing.T) {
	page, err := os.ReadFile("../../docs/explain.md")
	require.NoError(t, err)
	_, rest, _ := strings.Cut(string(page), "```json\n")
	snapshot, _, _ := strings.Cut(rest, "```")
	got := invoke(snapshot, "explain", "../../testdata/amdgpu/scale-gfx900-O0-dw4/scale.hsaco", "-")
	assert.Contains(t, got.stdout, "memory violation in scale, scale.cl:2\n", got.stderr)
	assert.Contains(t, got.stdout, "; lanes 0-7 active\n")
}

func TestExplainJSON(t *testing.T) {
	got := invoke("", "explain", blurBinary(t, ""), faultedWave, "--json", "--lane", "1")
	require.Zero(t, got.status, got.stderr)
	var x struct {
		Causes      []string
		Active      []int `json:"active_lanes"`
		Approximate bool
	}
	require.NoError(t, json.Unmarshal([]byte(got.stdout), &x))
	assert.Equal(t, []string{"memory fault"}, x.Causes)
	assert.Equal(t, []int{0, 1, 2, 3}, x.Active)
	assert.True(t, x.Approximate)
	for _, want := range []string{
		`"pc":"0x7f3a0000002c","kernel":"blur","offset":"0x2c"`,
		`{"function":"at","file":"stencil.cl","line":5,"column":12,"variables":[`,
		`{"name":"i","type":"uint","parameter":true,"values":[{"lane":1,"status":"ok","value":0,"text":"0"}]}`,
		`{"lane":1,"status":"unavailable","value":null,"text":"<unavailable>","reason":"register s2 is not known"}`,
		`{"lane":1,"status":"partial","value":[1.5,null],"text":"{1.5, <optimised out>}"}`,
	} {
		assert.Contains(t, got.stdout, want)
	}
}

func TestExplainWithNoProcessor(t *testing.T) {
	file := blurBinary(t, `"processor": "gfx90a",`)
	got := invoke("", "explain", file, faultedWave)
	assert.Contains(t, got.stdout, "memory fault in at, stencil.cl:5, inlined in blur\n")
	assert.Contains(t, got.stdout, "note: The file names no processor")

	const parked = `{"version": 1, "registers": {"pc": "0x7000", "ttmp6": "0x42000000", "ttmp7": "0x34", "ttmp11": 0}}`
	got = invoke(parked, "explain", file, "-")
	assert.Equal(t, exitFailed, got.status)
	assert.Contains(t, got.stderr, "name it with --processor")
	assert.Contains(t, invoke(parked, "explain", file, "-", "--processor", "gfx90a").stdout, "breakpoint (trap id 1) in blur, stencil.cl:12\n")
}

func TestExplainWithLittleToGoOn(t *testing.T) {
	file := blurBinary(t, "")
	got := invoke(`{"version": 1, "registers": {"pc": 8}}`, "explain", file, "-")
	assert.Contains(t, got.stdout, "stopped in blur, stencil.cl:10\npc 0x8 (blur+0x8); showing lanes 0-63\n")
	assert.Contains(t, got.stdout, "in = <optimised out>  (const float *)\n")
	assert.Contains(t, got.stdout, "id = <unavailable>  (uint; register v0 is not known)\n")

	got = invoke(`{"version": 1, "registers": {"pc": "0x9000", "exec": "0x8d", "trapsts": "0x800"}}`, "explain", file, "-")
	assert.Equal(t, result{stdout: "illegal instruction\npc 0x9000; lanes 0, 2-3, 7 active\n" +
		"note: The file describes no code at 0x9000, which is the PC less the load bias.\n"}, got)

	got = invoke(`{"version": 1, "registers": {"ttmp0": 8, "ttmp1": "0x10000"}}`, "explain", file, "-", "--traps", "2018")
	assert.Contains(t, got.stdout, "debug trap (trap id 1) in blur, stencil.cl:10\n")
}

func TestExplainAContextSaveRecord(t *testing.T) {
	const hardware = 8*256 + 16*4
	record := make([]byte, hardware+0x80)
	for offset, word := range map[int]uint32{
		4*256 + 4:    41,                                            // lane 1 of v4
		hardware + 4: 0x900, hardware + 12: 3, hardware + 24: 0x100, // a parked PC, EXEC and TRAPSTS
		hardware + 0x58: 1 << 30, hardware + 0x5c: 0x2c, hardware + 0x6c: 0x7f3a << 7, // ttmp6, 7 and 11
	} {
		binary.LittleEndian.PutUint32(record[offset:], word)
	}
	got := invoke(string(record), "explain", blurBinary(t, ""), "-", "--record", "vgprs=8,sgprs=16", "--load-bias", "0x7f3a00000000")
	assert.Contains(t, got.stdout, "memory violation in at, stencil.cl:5, inlined in blur\npc 0x7f3a0000002c (blur+0x2c); lanes 0-1 active\n", got.stderr)
	assert.Contains(t, got.stdout, "i = {0, 41}  (uint, per lane)\n")
}

func TestExplainRefusals(t *testing.T) {
	file := blurBinary(t, "")
	for _, c := range []struct {
		args   []string
		status int
		want   string
	}{
		{[]string{"-", "-"}, exitWrongCall, "both be standard input"},
		{[]string{file, faultedWave, "--processor", "pvc"}, exitWrongCall, "unknown amdgpu processor"},
		{[]string{file, faultedWave, "--traps", "2019"}, exitWrongCall, "2018, current"},
		{[]string{file, faultedWave, "--record", "vgpr=8"}, exitWrongCall, "takes only lanes, vgprs"},
		{[]string{file, faultedWave, "--record", "vgprs=8,sgprs=16"}, exitFailed, "counts imply 2240"},
		{[]string{file, faultedWave, "--lane", "64"}, exitFailed, "the wave has lanes 0 to 63"},
		{[]string{file, faultedWave, "--kernel", "sharpen"}, exitFailed, `"sharpen" not found`},
		{[]string{file, explainExample + "blur.json"}, exitFailed, "blur.json: invalid snapshot: line 3, column 3"},
		{[]string{faultedWave, file}, exitFailed, "ELF file"},
	} {
		got := invoke("", append([]string{"explain"}, c.args...)...)
		assert.Equal(t, c.status, got.status, c.args)
		assert.Contains(t, got.stderr, c.want)
		assert.Empty(t, got.stdout)
	}
}

func TestExplainNamesTheFlagForASourceThatItLeavesOut(t *testing.T) {
	private := filepath.Join(t.TempDir(), "key.pem")
	require.NoError(t, os.WriteFile(private, []byte("not for others\n"), 0o600))
	quoted, err := json.Marshal(private)
	require.NoError(t, err)
	testtool.InScratch(t, map[string]string{
		"k.json":    `{"version": 1, "target": "x86-64", "kernels": [{"name": "k", "code": {"hex": "c3"}, "line": 1, "file": ` + string(quoted) + `}]}`,
		"wave.json": `{"version": 1, "registers": {"rip": 0}}`,
	})
	ran(t, "emit k.json -o k.elf")
	got := ran(t, "explain k.elf wave.json --source-dir .").stdout
	assert.NotContains(t, got, "not for others")
	assert.Contains(t, got, "--source-dir")
	assert.Contains(t, invoke("", "explain", "k.elf", "wave.json", "--source-dir", filepath.Dir(private)).stdout, "1 | not for others")
}
