package library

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

func emitting(description, attach []byte, options ...string) *request {
	q := &request{command: "emit", arguments: options, inputs: map[string][]byte{"description": description}}
	if attach != nil {
		q.inputs["attach"] = attach
	}
	return q
}

func TestASessionOutlivesTheCallersMemory(t *testing.T) {
	binary := emitting(kernelOf(2), nil).serve().data
	ask := func(command string, arguments ...string) result {
		return (&request{command: command, arguments: arguments, inputs: map[string][]byte{"k": binary}}).serve()
	}
	first := ask("lookup", "--session=s", "k", "k+16")
	assert.Contains(t, string(first.data), `"line": 11`)
	clear(binary)
	assert.Equal(t, first, ask("lookup", "--session=s", "k", "k+16"))
	require.NoError(t, ask("close", "s").err)
	require.Error(t, ask("lookup", "--session=s", "k", "k+16").err)
	require.NoError(t, ask("close", "s").err)

	for _, command := range []string{"explain", "list", "verify", "lookup", "view"} {
		require.Error(t, ask(command).err, command)
		require.Error(t, ask(command, "no-such-file").err, command)
	}
}

func TestWarningsFollowTheOptions(t *testing.T) {
	four := emitting(kernelOf(2), nil).serve()
	require.NoError(t, four.err)
	assert.True(t, bytes.HasPrefix(four.data, []byte("\x7fELF")))
	assert.Len(t, four.warnings, 1, "DWARF 4 holds no source text")

	five := emitting(kernelOf(2), nil, "--dwarf", "5").serve()
	require.NoError(t, five.err)
	assert.Empty(t, five.warnings)
	assert.Contains(t, string(five.data), "def k():")
}

func TestFilesAreFoundFromTheWorkingDirectoryOrAnother(t *testing.T) {
	text, err := os.ReadFile("../../../examples/saxpy/saxpy.json")
	require.NoError(t, err)
	assert.ErrorIs(t, emitting(text, nil).serve().err, os.ErrNotExist)
	elsewhere := emitting(text, nil, "--files-in=../../../examples/saxpy").serve()
	require.NoError(t, elsewhere.err)
	t.Chdir("../../../examples/saxpy")
	assert.Equal(t, elsewhere, emitting(text, nil).serve())
}

func TestAFaultGivesOnlyAnError(t *testing.T) {
	good := kernelOf(2)
	for want, q := range map[string]*request{
		`kernels["k"].lines[1].line`: emitting(bytes.Replace(good, []byte(":11"), []byte(":-1"), 1), nil),
		"attach: ":                   emitting(good, []byte("\x7fELF")),
		"--keep needs --attach":      emitting(good, nil, "--keep"),
		"unknown flag: --output":     emitting(good, nil, "--output=k.elf"),
		`"k.json" is not a flag`:     emitting(good, nil, "k.json"),
		"help requested":             emitting(good, nil, "--help"),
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
	text := kernelOf(80)
	b.ReportAllocs()
	for b.Loop() {
		if err := emitting(text, nil).serve().err; err != nil {
			b.Fatal(err)
		}
	}
}
