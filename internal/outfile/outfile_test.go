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

func write(path string, fill func(io.Writer) error) error {
	return new(outfile.Writer).Write(outfile.Output{Path: path, Fill: fill})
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
	require.NoError(t, write(path, writeNew))
	assertOnly(t, path, "new")
}

func TestFailureKeepsTheOldFile(t *testing.T) {
	path, failure := oldFile(t), errors.New("failure")
	assert.ErrorIs(t, write(path, func(w io.Writer) error { return errors.Join(writeNew(w), failure) }), failure)
	assertOnly(t, path, "old")
	assert.Panics(t, func() { _ = write(path, func(io.Writer) error { panic(failure) }) })
	assertOnly(t, path, "old")
}

func TestDashIsStandardOutput(t *testing.T) {
	var stdout bytes.Buffer
	require.NoError(t, (&outfile.Writer{Stdout: &stdout}).Write(outfile.Output{Path: "-", Fill: writeNew}))
	assert.Equal(t, "new", stdout.String())
}

func TestErrorsNameTheOutput(t *testing.T) {
	path := filepath.Join(t.TempDir(), "missing", "out")
	err := write(path, writeNew)
	assert.ErrorIs(t, err, fs.ErrNotExist)
	assert.ErrorContains(t, err, path)
}

func TestTwoOutputsAreReplacedTogether(t *testing.T) {
	first, second := oldFile(t), oldFile(t)
	both := func(first string, fillSecond func(io.Writer) error) error {
		return new(outfile.Writer).Write(outfile.Output{Path: first, Fill: writeNew}, outfile.Output{Path: second, Fill: fillSecond})
	}
	require.ErrorIs(t, both(first, func(io.Writer) error { return io.ErrShortWrite }), io.ErrShortWrite)
	assertOnly(t, first, "old")
	assertOnly(t, second, "old")

	// The second rename fails, after the first has succeeded.
	for _, path := range []string{first, first + ".new"} {
		require.Error(t, both(path, func(io.Writer) error { return errors.Join(os.Remove(second), os.Mkdir(second, 0o755)) }))
		assertOnly(t, first, "old")
		require.NoError(t, errors.Join(os.Remove(second), write(second, writeNew)))
	}

	require.NoError(t, both(first, writeNew))
	assertOnly(t, first, "new")
	assertOnly(t, second, "new")
}

func TestAFileThatIsReadWhileWritingIsKept(t *testing.T) {
	path := oldFile(t)
	var w outfile.Writer
	err := w.Write(outfile.Output{Path: path, Fill: func(out io.Writer) error {
		w.Inputs = append(w.Inputs, path)
		return writeNew(out)
	}})
	assert.ErrorContains(t, err, "would be lost")
	assertOnly(t, path, "old")
}

func TestAReadOnlyOutputIsRefused(t *testing.T) {
	path := oldFile(t)
	require.NoError(t, os.Chmod(path, 0o444))
	assert.ErrorContains(t, write(path, writeNew), "read-only")
	assertOnly(t, path, "old")
}
