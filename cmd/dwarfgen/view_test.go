package main

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/internal/testtool"
)

func TestViewOfADumpOpensAtItsFault(t *testing.T) {
	// The assert fails in a function of the driver's, which the user's line 71 called.
	page := invoke("", "view", "../../dump/testdata/cuda/assertion.nvcudmp.gz", "-o", "-").stdout
	assert.True(t, strings.Contains(page, "called from check, faults.cu:71</div>"), "the headline is missing")
	_, stop, _ := strings.Cut(page, `"stop":`)
	assert.Regexp(t, `^\{"kernel":\d+,"offset":\d+,"source":\d+,"line":71[,}]`, stop[:min(len(stop), 100)])
}

func TestViewDoesNotWriteOverTheCodeThatADumpNames(t *testing.T) {
	const amd = "../../dump/testdata/amd/"
	code, err := os.ReadFile(amd + "d5.hsaco")
	require.NoError(t, err)
	log, err := os.ReadFile(amd + "agent-gfx90a.txt")
	require.NoError(t, err)
	path := testtool.WriteTemp(t, "d5.hsaco", code)
	moved := testtool.WriteTemp(t, "agent.txt", []byte(strings.ReplaceAll(string(log), "/src/kernels/recorded/d5.hsaco", path)))
	assert.True(t, strings.Contains(invoke("", "view", moved, "-o", "-").stdout, `"stop":{`), "the page has no stop")
	assert.Contains(t, invoke("", "view", moved, "-o", path).stderr, "would be lost")
}

func TestAPageIsAsPrivateAsWhatItHolds(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("it needs Unix's permissions")
	}
	source := testtool.WriteTemp(t, "k.c", []byte("int f(int x) { return x; }\n"))
	t.Chdir(filepath.Dir(source))
	testtool.Run(t, "clang", "-g", "-c", "k.c")
	testtool.Run(t, "llvm-objcopy", "--only-keep-debug", "k.o", "k.debug")
	testtool.Run(t, "llvm-objcopy", "--strip-debug", "--add-gnu-debuglink=k.debug", "k.o")
	for private, want := range map[string]os.FileMode{"": 0o644, "k.o": 0o600, "k.debug": 0o600, "k.c": 0o600} {
		require.NoError(t, os.WriteFile("k.html", nil, 0o644))
		for _, name := range []string{"k.o", "k.debug", "k.c", "k.html"} {
			require.NoError(t, os.Chmod(name, 0o644))
		}
		if private != "" {
			require.NoError(t, os.Chmod(private, 0o600))
		}
		require.Contains(t, invoke("", "view", "k.o", "-o", "k.html").stderr, "holds a copy")
		page, err := os.Stat("k.html")
		require.NoError(t, err)
		assert.Equal(t, want, page.Mode().Perm(), private)
	}
}
