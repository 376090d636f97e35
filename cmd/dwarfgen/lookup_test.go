package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	lookupCodeObject = "../../testdata/amdgpu/calls-gfx90a-O2-dw4/calls.hsaco"
	lookupTwoKernels = "../../testdata/intel/v17537_two_kernels/module.zebin"
	blendAtEntry     = `"frames": [{"function": "blend", "file": "/src/kernels/calls.cl", "line": 10, "column": 12}]`
)

func TestLookupText(t *testing.T) {
	assert.Equal(t, result{stdout: `0x173c in calls+0x3c
  odd at /src/kernels/calls.cl:6:19
  calls at /src/kernels/calls.cl:14:11
  calls at /src/kernels/calls.cl:12:40
blend 0x1604 in blend+0x4
  blend at /src/kernels/calls.cl:10:12
16
  ??
`}, invoke("", "lookup", lookupCodeObject, "0x173c", "blend", "16"))
}

func TestLookupJSON(t *testing.T) {
	got := invoke("\ufeff0x1604\r\n\n  blend+4 \n05636\nblend", "lookup", "--json", lookupCodeObject)
	assert.Equal(t, result{stdout: `{"query": "0x1604", ` + blendAtEntry + `}
{"query": "blend+4", ` + blendAtEntry + `}
{"query": "05636", ` + blendAtEntry + `}
{"query": "blend", ` + blendAtEntry + `, "addresses": [{"address": "0x1604", "kernel": "blend", "offset": "0x4", ` + blendAtEntry + `}]}
`}, got)
}

func TestLookupBiasAndMask(t *testing.T) {
	got := invoke("", "lookup", lookupCodeObject, "--json", "--load-bias", "0x7f3a00000000", "--address-mask", "0x00ffffffffffffff",
		"0x7f3a00001604", "0x0300000000001604", "calls.cl:10")
	lines := strings.Split(got.stdout, "\n")
	require.Len(t, lines, 4, got.stderr)
	assert.Equal(t, `{"query": "0x7f3a00001604", "space": "global", "address": "0x7f3a00001604", `+blendAtEntry+`}`, lines[0])
	assert.Equal(t, `{"query": "0x0300000000001604", "space": "local", "address": "0x1604", "frames": []}`, lines[1])
	assert.Contains(t, lines[2], `"address": "0x7f3a00001604"`)
}

func TestLookupGoesOnAfterABadQuery(t *testing.T) {
	bad := []string{"0x100", "pair_sum+0x9000", "none\"\x1b", "kernel.cl:999", "other.cl:1", "0x10000000000000000"}
	got := invoke(strings.Join(bad, "\n")+"\npair_sum+0\n", "lookup", "--json", lookupTwoKernels)
	assert.Equal(t, exitFailed, got.status)
	assert.Contains(t, got.stderr, "ambiguous")
	assert.NotContains(t, got.stderr, "\x1b")
	answers := json.NewDecoder(strings.NewReader(got.stdout))
	for _, query := range append(bad, "pair_sum+0") {
		var a struct {
			Query, Error string
			Frames       []json.RawMessage
		}
		require.NoError(t, answers.Decode(&a))
		assert.Equal(t, query, a.Query)
		assert.Equal(t, query == "pair_sum+0", a.Error == "", query)
		assert.Equal(t, query == "pair_sum+0", len(a.Frames) > 0, query)
	}
}

func TestLookupAnswersBeforeItReadsOn(t *testing.T) {
	stdin, queries := io.Pipe()
	answers, stdout := io.Pipe()
	status := make(chan int)
	go func() { status <- run([]string{"lookup", "--json", lookupCodeObject}, stdin, stdout, io.Discard) }()
	lines := bufio.NewScanner(answers)
	for range 2 {
		fmt.Fprintln(queries, "0x1604")
		require.True(t, lines.Scan())
		assert.Contains(t, lines.Text(), blendAtEntry)
	}
	require.NoError(t, queries.Close())
	assert.Zero(t, <-status)
}

func TestLookupReadsTheBinaryFromStandardInput(t *testing.T) {
	binary, err := os.ReadFile(lookupCodeObject)
	require.NoError(t, err)
	assert.Contains(t, invoke(string(binary), "lookup", "-", "--json", "0x1604").stdout, blendAtEntry)
	assert.Equal(t, exitWrongCall, invoke(string(binary), "lookup", "-").status)
	assert.Contains(t, invoke("!<arch>\n", "lookup", "-", "0").stderr, "archive")
}
