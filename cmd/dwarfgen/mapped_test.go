package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
	"github.com/dwarfgen/dwarfgen/target"
)

// thenChanging gives a query, changes a file, and gives another.
type thenChanging struct {
	change func()
	reads  int
}

func (r *thenChanging) Read(p []byte) (int, error) {
	r.reads++
	switch r.reads {
	case 2:
		r.change()
	case 3:
		return 0, io.EOF
	}
	return copy(p, "k+1\n"), nil
}

// largeBinary writes a binary that is large enough to be mapped.
func largeBinary(t *testing.T) (path string, contents []byte) {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("files are not mapped here")
	}
	m := dwarfgen.New(target.X86_64)
	m.Kernel("k", m.File("k.c", "").Pos(7, 1), make([]byte, minMappedBytes))
	var binary bytes.Buffer
	require.NoError(t, m.WriteELF(&binary))
	return testtool.WriteTemp(t, "k.elf", binary.Bytes()), binary.Bytes()
}

func TestLookupNoticesABinaryThatChangesUnderIt(t *testing.T) {
	path, contents := largeBinary(t)
	lookup := func(change func()) result {
		var stdout, stderr bytes.Buffer
		status := run([]string{"lookup", path}, &thenChanging{change: change}, &stdout, &stderr)
		return result{status, stdout.String(), stderr.String()}
	}
	got := lookup(func() { require.NoError(t, os.Rename(testtool.WriteTemp(t, "new", contents), path)) })
	assert.Equal(t, 2, strings.Count(got.stdout, "k.c:7"), "a file that is replaced by renaming still answers")
	got = lookup(func() { require.NoError(t, os.Truncate(path, 0)) })
	assert.Equal(t, 1, strings.Count(got.stdout, "k.c:7"))
	assert.Contains(t, got.stderr, "k.elf: the file was changed while it was being read")
	assert.Equal(t, exitFailed, got.status)
}

func TestReadingPastTheEndOfAMappedFileIsAnError(t *testing.T) {
	path, _ := largeBinary(t)
	read := func() (err error) {
		var files mappedFiles
		defer files.guard(&err, debug.SetPanicOnFault(true))
		data, err := files.read(path)
		require.NoError(t, err)
		require.NoError(t, os.Truncate(path, 0))
		return fmt.Errorf("read %d", data[len(data)/2])
	}
	assert.ErrorContains(t, read(), "was changed")
}

func TestViewWritesOverNoDebugFile(t *testing.T) {
	testtool.InScratch(t, map[string]string{"k.c": "int f(int x) { return x; }\n"})
	testtool.RunLines(t, "gcc -g -gsplit-dwarf -fPIC -c k.c", "gcc -shared k.o -o k.so",
		"objcopy --only-keep-debug k.so k.debug", "objcopy --strip-debug --add-gnu-debuglink k.debug k.so")
	for _, name := range []string{"k.debug", "k.dwo"} {
		assert.NotZero(t, invoke("", "view", "k.so", "-o", name).status, name)
		kept, err := os.ReadFile(name)
		require.NoError(t, err)
		assert.Equal(t, "\x7fELF", string(kept[:4]), name)
	}
}

func TestADebugFileOfAnotherBuildIsNotUsedThoughItsIDIsTheSame(t *testing.T) {
	testtool.InScratch(t, map[string]string{"a.c": "int f(int x) { return x; }\n", "b.c": "\n\nint f(int x) { return x; }\n"})
	for _, name := range []string{"a", "b"} {
		testtool.RunLines(t, strings.Split(strings.ReplaceAll("gcc -g -shared -Wl,--build-id=0xabcdef01 X.c -o X.so;"+
			"objcopy --only-keep-debug X.so X.debug;objcopy --strip-debug --add-gnu-debuglink X.debug X.so", "X", name), ";")...)
	}
	require.NoError(t, os.MkdirAll("store/.build-id/ab", 0o755))
	require.NoError(t, os.Rename("a.debug", "store/.build-id/ab/cdef01.debug"))
	assert.Contains(t, invoke("", "lookup", "a.so", "f+0", "--debug-dir", "store").stdout, "a.c:1")
	assert.Contains(t, invoke("", "lookup", "b.so", "f+0", "--debug-dir", "store").stdout, "b.c:3")
}
