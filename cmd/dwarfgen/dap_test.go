package main

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	protocol "github.com/google/go-dap"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/internal/testtool"
)

// debugSession launches, asks for the first thread's stack, and returns all that the adapter wrote.
func debugSession(t *testing.T, launch map[string]any) string {
	var requests strings.Builder
	for i, r := range []map[string]any{
		{"command": "launch", "arguments": launch},
		{"command": "configurationDone"},
		{"command": "stackTrace", "arguments": map[string]int{"threadId": 1}},
	} {
		r["seq"], r["type"] = i+1, "request"
		content, err := json.Marshal(r)
		require.NoError(t, err)
		require.NoError(t, protocol.WriteBaseMessage(&requests, content))
	}
	got := invoke(requests.String(), "dap")
	require.Equal(t, result{stdout: got.stdout}, got)
	return got.stdout
}

func TestDAPOpensWhatExplainOpens(t *testing.T) {
	const amd = "../../dump/testdata/amd/"
	blur := t.TempDir() + "/blur.elf"
	require.Zero(t, invoke("", "emit", "../../examples/explain/blur.json", "-o", blur).status)
	for _, c := range []struct{ program, dump string }{
		{"", "../../dump/testdata/cuda/types.nvcudmp.gz"},
		{amd + "d5.hsaco", amd + "gfx90a.core"},
		{amd + "d5.hsaco", amd + "agent-gfx90a.txt"},
		{blur, "../../examples/explain/wave.json"},
	} {
		var explained struct{ Frames []struct{ Line json.Number } }
		got := invoke("", strings.Fields("explain --json "+c.program+" "+c.dump)...)
		require.NoError(t, json.NewDecoder(strings.NewReader(got.stdout)).Decode(&explained), got.stderr)
		require.NotEmpty(t, explained.Frames)
		stack := `"reason":"exception"`
		for _, f := range explained.Frames {
			stack += `.*"line":` + f.Line.String() + ","
		}
		assert.Regexp(t, "(?s)"+stack, debugSession(t, map[string]any{"program": c.program, "dump": c.dump}), c.dump)
	}
	moved := map[string]any{"program": blur, "dump": "../../examples/explain/wave.json", "flags": []string{"--load-bias", "0"}}
	assert.Contains(t, debugSession(t, moved), `"name":"pc 0x7f3a0000002c"`)
}

func TestDAPSaysWhyALaunchFails(t *testing.T) {
	const crash = "../../dump/testdata/cuda/crash.nvcudmp.gz"
	for want, launch := range map[string]map[string]any{
		`needs \"dump\"`:        {},
		"bad arguments":         {"dump": 1},
		"carries the protocol":  {"dump": "-"},
		"stat nonesuch":         {"dump": crash, "hostCore": "nonesuch"},
		"dap.go is no binary":   {"dump": crash, "program": "dap.go"},
		"not the core files":    {"dump": crash, "hostCore": "dap.go"},
		"not a crash dump":      {"dump": "dap.go"},
		"unknown flag":          {"dump": crash, "flags": []string{"--nonesuch"}},
		"is no flag":            {"dump": crash, "flags": []string{"sm_90"}},
		"--json does not apply": {"dump": crash, "flags": []string{"--json"}},
	} {
		assert.Contains(t, debugSession(t, launch), want)
	}
}

func TestMicrosoftsClientReadsACUDADump(t *testing.T) {
	testtool.Find(t, "dap-node")
	adapter := filepath.Join(t.TempDir(), "dwarfgen")
	testtool.Run(t, "go", "build", "-o", adapter, ".")
	assert.Equal(t, "passed\n", testtool.Run(t, "dap-node", "../../dap/testdata/client/dump.js", adapter, "../../dump/testdata/cuda"))
}
