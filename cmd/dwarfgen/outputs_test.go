package main

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/internal/testtool"
)

// copyOfSample returns a scratch copy of a file in testdata.
func copyOfSample(t *testing.T, name string) string {
	return testtool.WriteTemp(t, filepath.Base(name), bytesOf(t, filepath.Join("..", "..", "testdata", name)))
}

const linkedSample = "amdgpu/calls-gfx90a-O2-dw5/calls.hsaco"

func TestAnEmptyFlagIsAWrongCall(t *testing.T) {
	for _, args := range [][]string{
		{"list", "k", "--extract", ""}, {"view", "k", "-o", "k.html", "--listing="}, {"pack", "k", "-o", "k", "--debug", "a", "--debug", ""},
		{"emit", "k", "-o", "k.elf", "--type="}, {"spirv", "k", "-o", ""},
	} {
		got := invoke("", args...)
		assert.Equal(t, exitWrongCall, got.status, args)
		assert.Contains(t, got.stderr, "is empty", args)
	}
}

func TestSplittingWritesBothFilesOrNeither(t *testing.T) {
	binary := copyOfSample(t, linkedSample)
	debug := testtool.WriteTemp(t, "k.debug", []byte("old"))
	assert.Equal(t, exitFailed, invoke("", "pack", binary, "-o", filepath.Join(binary+".absent", "k"), "--split-debug", debug).status)
	assert.Contains(t, invoke("", "pack", binary, "-o", binary+".new", "--split-debug", binary).stderr, "would be lost")
	assert.Equal(t, "old", string(bytesOf(t, debug)))
}

func TestWhatIsTakenFromAPrivateBinaryIsPrivate(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("files have no permissions for others")
	}
	binary := copyOfSample(t, linkedSample)
	require.NoError(t, os.Chmod(binary, 0o600))
	dir := t.TempDir()
	succeed(t, "", "list", binary, "--extract", dir)
	require.Zero(t, invoke("", "view", binary, "-o", filepath.Join(dir, "k.html")).status)
	succeed(t, "", "pack", binary, "-o", filepath.Join(dir, "k"), "--split-debug", filepath.Join(dir, "k.debug"))
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Len(t, entries, 4)
	for _, entry := range entries {
		info, err := entry.Info()
		require.NoError(t, err)
		assert.EqualValues(t, 0o600, info.Mode(), entry.Name())
	}
}

func TestExtractingKeepsAnotherImage(t *testing.T) {
	first, dir := copyOfSample(t, linkedSample), t.TempDir()
	second := testtool.WriteTemp(t, filepath.Base(first), append(bytesOf(t, first), 0))
	succeed(t, "", "list", first, "--extract", dir)
	succeed(t, "", "list", first, "--extract", dir)
	assert.Contains(t, invoke("", "list", second, "--extract", dir).stderr, "is not replaced")
	assert.Equal(t, bytesOf(t, first), bytesOf(t, filepath.Join(dir, "calls.1.gfx90a.hsaco")))
}
