package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const cudaDumps = "../../dump/testdata/cuda/"

func explainCUDA(name string, flags ...string) result {
	return invoke("", append([]string{"explain", cudaDumps + name + ".nvcudmp.gz", "--source-dir", cudaDumps}, flags...)...)
}

func TestTheFirstDumpOfAJobMayComeThroughAPipe(t *testing.T) {
	got := invoke(string(bytesOf(t, cudaDumps+"planted/trap.nvcudmp.gz")), "explain", "-", cudaDumps+"planted/hang-spin.nvcudmp.gz")
	assert.Regexp(t, `(?s)^trap in checked.*the job has 2 ranks`, got.stdout)
}

func TestExplainAJob(t *testing.T) {
	folder := t.TempDir()
	for name, from := range map[string]string{"0": "planted/hang-barrier", "1": "planted/hang-barrier", "2": "planted/hang-spin"} {
		data, err := os.ReadFile(cudaDumps + from + ".nvcudmp.gz")
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(folder, "rank"+name), data, 0o600))
	}
	require.NoError(t, os.WriteFile(filepath.Join(folder, "readme\u202e"), []byte("text"), 0o600))
	assert.Regexp(t, `(?s)^polling memory in allreduce.*\nunlike the rest, rank2:\n.*\n2 ranks alike, rank0, rank1:\n +8 waiting at barrier 1 in pipeline, barrier.cu:6\n`+
		`.*not read: .*readme\\u202e: not a crash dump`, invoke("", "explain", folder).stdout)

	got := invoke("", "explain", "--json", folder)
	assert.Zero(t, got.status)
	assert.Regexp(t, `"waves":8,.*"dumps":\["[^"]*rank0","[^"]*rank1"\]`, got.stdout)
	assert.Contains(t, got.stderr, "not read: ")
	assert.Equal(t, exitWrongCall, invoke("", "explain", "--wave", "0", folder).status)
}

func TestExplainPrintsAnObjectForEachGroup(t *testing.T) {
	type group struct {
		Causes []string
		Waves  int
		Frames []struct {
			Function string
			Line     int
		}
	}
	var groups []group
	waves := 0
	for line := range strings.Lines(explainCUDA("busy", "--json").stdout) {
		var g group
		require.NoError(t, json.Unmarshal([]byte(line), &g))
		groups, waves = append(groups, g), waves+g.Waves
	}
	require.Equal(t, 96, waves)
	assert.Less(t, len(groups), waves)
	assert.Equal(t, []string{"warp illegal address"}, groups[0].Causes)
	assert.Equal(t, 98, groups[0].Frames[0].Line)
	assert.Empty(t, groups[1].Causes)

	text := explainCUDA("busy").stdout
	assert.Contains(t, text, "other waves, of 96 in the dump")
	assert.Less(t, strings.Count(text, " stopped in "), 15)
	assert.Equal(t, len(groups)-1, strings.Count(explainCUDA("busy", "--all").stdout, "\n-----"))
}

func TestExplainChoosesWavesAndNames(t *testing.T) {
	for _, c := range []struct {
		name  string
		flags []string
		want  string
	}{
		{"crash", nil, "crash.cu:4, inlined in store\n     4 | p[at] = v;\n"},
		{"crash", nil, "    far = 1099511627776  (long)\n"},
		{"planted/wrong-call", nil, "n = <unavailable>  (int; its value at the fault is not proved)"},
		{"crash", []string{"--wave", "0"}, "stopped in saxpy, crash.cu:20\n"},
		{"crash", []string{"--block", "(0,0,0)", "--thread", "5,0"}, "    t = 138  (float)\n"},
		{"busy", []string{"--block", "7", "--lane", "1"}, "    id = 15  (int)\n"},
		{"divergence", []string{"--thread", "5"}, "note: Other lanes of this wave have the exception: warp illegal address"},
		{"divergence", nil, "lanes 5, 7, 9, 11, 13, 15 diverged, at pc"},
		{"divergence-bare", nil, "note: The code has no line table."},
		{"assertion", nil, "warp assert in __assert_fail, called from check, faults.cu:71\n    71 | assert(twice != 74);\n"},
		{"types", nil, "#0 geometry::Box<float>::poke ("},
		{"types", []string{"--demangle"}, "#0 geometry::Box<float>::poke(float*, bool, short, double) const ("},
		{"types", []string{"--json"}, `"qualified_name":"geometry::Box<float>::poke"`},
	} {
		got := explainCUDA(c.name, c.flags...)
		assert.Contains(t, got.stdout, c.want, got.stderr)
	}
}

func TestExplainRefusesWhatADumpLacks(t *testing.T) {
	for want, c := range map[string]struct {
		flags  []string
		status int
	}{
		"wave 1 not found: the dump has 1": {[]string{"--wave", "1"}, exitFailed},
		"block (1,0,0) not found":          {[]string{"--block", "1"}, exitFailed},
		"thread (2,0,0) not found":         {[]string{"--thread", "2"}, exitFailed},
		"lane 2 not found: it has exited":  {[]string{"--lane", "2"}, exitFailed},
		"one to three whole numbers":       {[]string{"--block", "1,2,3,4"}, exitWrongCall},
		"both choose a lane":               {[]string{"--thread", "4", "--lane", "4"}, exitWrongCall},
		"--load-bias does not apply":       {[]string{"--load-bias", "4"}, exitWrongCall},
	} {
		got := explainCUDA("divergence", c.flags...)
		assert.Equal(t, c.status, got.status, want)
		assert.Contains(t, got.stderr, want)
		assert.Empty(t, got.stdout)
	}
	got := invoke("", "explain", faultedWave)
	assert.Equal(t, exitWrongCall, got.status)
	assert.Contains(t, got.stderr, "give FILE and then the snapshot")
	assert.Equal(t, exitFailed, invoke("an ordinary log\n", "explain", "-").status)
}

func TestExplainALogThatStartsAsJSON(t *testing.T) {
	text, err := os.ReadFile("../../dump/testdata/amd/agent-gfx90a.txt")
	require.NoError(t, err)
	got := invoke("{\"step\": 1}\n"+string(text), "explain", "../../dump/testdata/amd/d5.hsaco", "-")
	assert.Contains(t, got.stdout, "memory fault in at, stencil.cl:5, inlined in blur\n", got.stderr)
	assert.Contains(t, got.stdout, "note: AMD's tools call this MEMORY_VIOLATION.\n")
}

func TestProgressShowsOnlyLongWorkOnATerminal(t *testing.T) {
	var screen strings.Builder
	p := newProgress(&screen)
	assert.Nil(t, p.terminal)
	p.terminal, p.due = &screen, time.Now().Add(time.Hour)
	p.show("quick", 1, 2)
	p.due = time.Time{}
	p.show("slow", 1, 4)
	p.clear()
	assert.Equal(t, "\rslow: 25%\r         \r", screen.String())
}
