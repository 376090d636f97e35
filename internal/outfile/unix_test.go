//go:build unix

package outfile_test

import (
	"bufio"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/internal/testtool"

	"github.com/dwarfgen/dwarfgen/internal/outfile"
)

// childOutput names the file that the test binary writes when it runs as a child.
const childOutput = "OUTFILE_TEST_OUTPUT"

func TestMain(m *testing.M) {
	path := os.Getenv(childOutput)
	if path == "" {
		os.Exit(m.Run())
	}
	err := write(path, func(w io.Writer) error {
		fmt.Println("writing")
		_, err := io.Copy(w, os.Stdin)
		return err
	})
	if err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

// startChild returns a process that is part of the way through copying its
// standard input to path. A shell runs setup first.
func startChild(t *testing.T, path, setup string) (child *exec.Cmd, stdin io.WriteCloser, stdout *bufio.Reader) {
	child = exec.CommandContext(t.Context(), testtool.Find(t, "sh"), "-c", setup+`; exec "$0"`, os.Args[0])
	child.Env = append(os.Environ(), childOutput+"="+path)
	stdin, err := child.StdinPipe()
	require.NoError(t, err)
	pipe, err := child.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, child.Start())
	stdout = bufio.NewReader(pipe)
	line, err := stdout.ReadString('\n')
	require.NoError(t, err)
	require.Equal(t, "writing\n", line)
	require.NoError(t, writeNew(stdin))
	return child, stdin, stdout
}

func TestSignalKeepsTheOldFile(t *testing.T) {
	for _, s := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		// A child inherits a signal that is ignored, but not one that is caught.
		caught := make(chan os.Signal, 1)
		signal.Notify(caught, s)
		path := oldFile(t)
		child, _, _ := startChild(t, path, ":")
		signal.Stop(caught)

		require.NoError(t, child.Process.Signal(s))
		require.Error(t, child.Wait())
		assert.Equal(t, s, child.ProcessState.Sys().(syscall.WaitStatus).Signal())
		assertOnly(t, path, "old")
	}
}

func TestIgnoredSignalStaysIgnored(t *testing.T) {
	path := oldFile(t)
	child, stdin, _ := startChild(t, path, "trap '' HUP")
	require.NoError(t, child.Process.Signal(syscall.SIGHUP))
	require.NoError(t, stdin.Close())
	require.NoError(t, child.Wait())
	assertOnly(t, path, "new")
}

// A limit on file size fails a write part of the way, as a full disk does.
func TestFullDiskKeepsTheOldFile(t *testing.T) {
	path := oldFile(t)
	child, stdin, stdout := startChild(t, path, "ulimit -f 1")
	_, err := stdin.Write(make([]byte, 4096))
	require.NoError(t, err)
	message, err := io.ReadAll(stdout)
	require.NoError(t, err)
	assert.Contains(t, string(message), path+": ")
	assert.Contains(t, string(message), "file too large")
	require.Error(t, child.Wait())
	assertOnly(t, path, "old")
}

func mode(t *testing.T, path string) fs.FileMode {
	info, err := os.Lstat(path)
	require.NoError(t, err)
	return info.Mode()
}

func TestModes(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o022))
	withMode := func(mode fs.FileMode) string {
		if mode == 0 {
			return filepath.Join(t.TempDir(), "absent")
		}
		path := oldFile(t)
		require.NoError(t, os.Chmod(path, mode))
		return path
	}
	for _, c := range []struct{ old, copyOf, partOf, want fs.FileMode }{
		{want: 0o644},
		{old: 0o775, want: 0o775},
		{old: 0o640, copyOf: 0o755, want: 0o640},
		{copyOf: 0o777, want: 0o755},
		{copyOf: 0o400, want: 0o600},
		{partOf: 0o750, want: 0o640},
		{old: 0o664, partOf: 0o600, want: 0o600},
	} {
		o := outfile.Output{Path: withMode(c.old), CopyOf: withMode(c.copyOf), PartOf: []string{withMode(c.partOf)}, Fill: writeNew}
		require.NoError(t, new(outfile.Writer).Write(o))
		assert.Equal(t, c.want, mode(t, o.Path), "%+v", c)
	}
}

func TestAnExclusiveOutputReplacesNothing(t *testing.T) {
	exclusive := func(path string) error {
		return new(outfile.Writer).Write(outfile.Output{Path: path, Fill: writeNew, Exclusive: true})
	}
	path := filepath.Join(t.TempDir(), "out")
	for range 2 {
		require.NoError(t, exclusive(path))
		assertOnly(t, path, "new")
	}
	other, link := oldFile(t), filepath.Join(t.TempDir(), "link")
	assert.ErrorContains(t, exclusive(other), "is not replaced")
	require.NoError(t, os.Symlink(other+".absent", link))
	assert.ErrorContains(t, exclusive(link), "is not replaced")
	assertOnly(t, other, "old")
}

func TestLinksAreFollowed(t *testing.T) {
	dir := t.TempDir()
	link := filepath.Join(dir, "link")
	require.NoError(t, os.Mkdir(filepath.Join(dir, "real"), 0o755))
	require.NoError(t, os.Symlink("real/out", link))
	for range 2 { // the link dangles at first
		require.NoError(t, write(link, writeNew))
		assert.Equal(t, fs.ModeSymlink, mode(t, link).Type())
		assertOnly(t, filepath.Join(dir, "real", "out"), "new")
	}
}

func TestPipeIsWrittenInPlace(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pipe")
	require.NoError(t, syscall.Mkfifo(path, 0o600))
	reader, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	require.NoError(t, err)
	require.NoError(t, write(path, writeNew))
	data, err := io.ReadAll(reader)
	require.NoError(t, err)
	assert.Equal(t, "new", string(data))

	err = write(path, func(w io.Writer) error {
		require.NoError(t, reader.Close())
		return writeNew(w)
	})
	assert.ErrorIs(t, err, syscall.EPIPE)
	assert.Equal(t, fs.ModeNamedPipe, mode(t, path).Type())
}

func TestAnOpenDescriptorIsWrittenWhereItStands(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	link := path + ".link"
	require.NoError(t, os.Symlink("/dev/fd/3", link))
	for _, output := range []string{"/dev/fd/3", link} {
		script := `{ echo before >&3; echo output | "$0" >/dev/null; echo after >&3; } 3>"$1"`
		shell := exec.CommandContext(t.Context(), testtool.Find(t, "sh"), "-c", script, os.Args[0], path)
		shell.Env = append(os.Environ(), childOutput+"="+output)
		require.NoError(t, shell.Run())
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Equal(t, "before\noutput\nafter\n", string(data))
	}
}

func TestAnInputIsKnownUnderAnyName(t *testing.T) {
	input := testtool.WriteTemp(t, "input", nil)
	require.NoError(t, os.Symlink(input, input+".soft"))
	require.NoError(t, os.Link(input, input+".hard"))
	w := outfile.Writer{Inputs: []string{"missing", os.DevNull, input}}
	for _, output := range []string{input, input + ".soft", input + ".hard"} {
		assert.ErrorContains(t, w.Write(outfile.Output{Path: output, Fill: writeNew}), "would be lost")
	}
	for _, output := range []string{input + ".new", os.DevNull} {
		assert.NoError(t, w.Write(outfile.Output{Path: output, Fill: writeNew}))
	}
}
