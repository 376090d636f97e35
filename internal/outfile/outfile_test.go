package outfile_test

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/internal/outfile"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
)

func writeNew(w io.Writer) error {
	_, err := io.WriteString(w, "new")
	return err
}

// assertOnly checks that path holds want, and that nothing lies beside it.
func assertOnly(t *testing.T, path, want string) {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, want, string(data))
	entries, err := os.ReadDir(filepath.Dir(path))
	require.NoError(t, err)
	assert.Len(t, entries, 1)
}

func oldFile(t *testing.T) string { return testtool.WriteTemp(t, "out", []byte("old")) }

func TestReplaces(t *testing.T) {
	path := oldFile(t)
	require.NoError(t, outfile.Write(path, nil, 0, writeNew))
	assertOnly(t, path, "new")
}

func TestFailureKeepsTheOldFile(t *testing.T) {
	path, failure := oldFile(t), errors.New("failure")
	assert.ErrorIs(t, outfile.Write(path, nil, 0, func(w io.Writer) error { return errors.Join(writeNew(w), failure) }), failure)
	assertOnly(t, path, "old")
	assert.Panics(t, func() { _ = outfile.Write(path, nil, 0, func(io.Writer) error { panic(failure) }) })
	assertOnly(t, path, "old")
}

func TestDashIsStandardOutput(t *testing.T) {
	var stdout bytes.Buffer
	require.NoError(t, outfile.Write("-", &stdout, 0, writeNew))
	assert.Equal(t, "new", stdout.String())
}

func TestErrorsNameTheOutput(t *testing.T) {
	path := filepath.Join(t.TempDir(), "missing", "out")
	err := outfile.Write(path, nil, 0, writeNew)
	assert.ErrorIs(t, err, fs.ErrNotExist)
	assert.ErrorContains(t, err, path)
}
