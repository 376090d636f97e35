package main

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// kernelOf returns a description with that many rows, and its code inline.
func kernelOf(rows int) []byte {
	lines := make([]string, rows)
	for i := range lines {
		lines[i] = fmt.Sprintf(`{"offset":%d,"line":%d}`, 16*i, 10+i)
	}
	return fmt.Appendf(nil, `{"version":1,"target":"nvidia","files":{"k.toy":{"text":"def k():"}},
		"kernels":[{"name":"k","file":"k.toy","line":9,"code":{"hex":"%x"},"lines":[%s]}]}`, make([]byte, 16*rows), strings.Join(lines, ","))
}

func TestWarningsFollowTheOptions(t *testing.T) {
	four := request{description: kernelOf(2)}.serve()
	require.NoError(t, four.err)
	assert.True(t, bytes.HasPrefix(four.data, []byte("\x7fELF")))
	assert.Len(t, four.warnings, 1, "DWARF 4 holds no source text")

	five := request{description: kernelOf(2), options: []string{"--dwarf", "5"}}.serve()
	require.NoError(t, five.err)
	assert.Empty(t, five.warnings)
	assert.Contains(t, string(five.data), "def k():")
}

func TestFilesAreFoundFromTheWorkingDirectoryOrAnother(t *testing.T) {
	text, err := os.ReadFile("../../examples/saxpy/saxpy.json")
	require.NoError(t, err)
	assert.ErrorIs(t, request{description: text}.serve().err, os.ErrNotExist)
	elsewhere := request{description: text, options: []string{"--files-in=../../examples/saxpy"}}.serve()
	require.NoError(t, elsewhere.err)
	t.Chdir("../../examples/saxpy")
	assert.Equal(t, elsewhere, request{description: text}.serve())
}

func TestAFaultGivesOnlyAnError(t *testing.T) {
	good := kernelOf(2)
	for want, q := range map[string]request{
		`kernels["k"].lines[1].line`: {description: bytes.Replace(good, []byte(":11"), []byte(":-1"), 1)},
		"attach: ":                   {description: good, attach: []byte("\x7fELF")},
		"--keep needs --attach":      {description: good, options: []string{"--keep"}},
		"unknown flag: --output":     {description: good, options: []string{"--output=k.elf"}},
		`"k.json" is not a flag`:     {description: good, options: []string{"k.json"}},
		"help requested":             {description: good, options: []string{"--help"}},
	} {
		got := q.serve()
		assert.ErrorContains(t, got.err, want)
		assert.Equal(t, result{err: got.err}, got)
	}
}

func TestAPanicBecomesAnError(t *testing.T) {
	assert.EqualError(t, guarded(func() result { panic("broken") }).err, "internal error: broken")
}

func BenchmarkKernelOf80Rows(b *testing.B) {
	q := request{description: kernelOf(80)}
	b.ReportAllocs()
	for b.Loop() {
		if err := q.serve().err; err != nil {
			b.Fatal(err)
		}
	}
}
