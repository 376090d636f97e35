package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// TestBeTheCommand is no test. It makes a copy of this program act as the command, since run takes over a process's signals.
func TestBeTheCommand(t *testing.T) {
	if os.Getenv("BE_THE_COMMAND") == "" {
		t.Skip("the tests of run start it")
	}
	os.Exit(run(os.Args[3:], os.Stdin, os.Stdout, os.Stderr))
}

// driver stands in for NVIDIA's. Its shell functions write a dump where the variables say,
// at once or when asked through the pipe.
const driver = `
expand() { echo "$1" | sed "s/%p/$$/; s/%h/host/; s/%t/1/"; }
dump() { gzip -dc "$SAMPLE" > "$(expand "$CUDA_COREDUMP_FILE")"; }
hang() {
	pipe=$(expand "$CUDA_COREDUMP_PIPE")
	mkfifo "$pipe"
	exec 3<> "$pipe"
	echo ready
	until head -c 1 <&3 > /dev/null; do :; done
	# A dump that takes a while must still be whole.
	{ gzip -dc "$SAMPLE" | head -c 1000; sleep 0.5; gzip -dc "$SAMPLE" | tail -c +1001; } > "$(expand "$CUDA_COREDUMP_FILE")"
	exec sleep 60
}
`

const sampleHeadline = "in put, crash.cu:4"

type standIn struct {
	*exec.Cmd
	t         *testing.T
	temporary string // its TMPDIR
	stdout    *bufio.Reader
	stderr    bytes.Buffer
}

// newStandIn readies "dwarfgen run FLAGS -- sh -c SCRIPT".
func newStandIn(t *testing.T, script string, flags ...string) *standIn {
	sample, err := filepath.Abs("../../dump/testdata/cuda/crash.nvcudmp.gz")
	require.NoError(t, err)
	self, err := os.Executable()
	require.NoError(t, err)
	args := append(append([]string{"-test.run=^TestBeTheCommand$", "--", "run"}, flags...), "--", "sh", "-c", driver+script)
	s := &standIn{Cmd: exec.CommandContext(t.Context(), self, args...), t: t, temporary: t.TempDir()}
	s.Dir, s.Stderr = t.TempDir(), &s.stderr
	s.Env = []string{"BE_THE_COMMAND=1", "PATH=" + os.Getenv("PATH"), "TMPDIR=" + s.temporary, "SAMPLE=" + sample, "DRIVER=" + driver}
	return s
}

func (s *standIn) start() *standIn {
	out, err := s.StdoutPipe()
	require.NoError(s.t, err)
	s.stdout = bufio.NewReader(out)
	require.NoError(s.t, s.Start())
	return s
}

func (s *standIn) expectLine(want string) {
	line, _ := s.stdout.ReadString('\n')
	require.Equal(s.t, want, strings.TrimSpace(line))
}

func (s *standIn) wait() result {
	rest, err := io.ReadAll(s.stdout)
	require.NoError(s.t, err)
	_ = s.Wait() // the status says more
	return result{s.ProcessState.ExitCode(), string(rest), s.stderr.String()}
}

func dumpsIn(stderr string) []string {
	return regexp.MustCompile(`(?m)/\S+\.(nvcudmp|gpucore)$`).FindAllString(stderr, -1)
}

func TestRunPassesStreamsAndStatusesThrough(t *testing.T) {
	for script, want := range map[string]int{"exit 0": 0, "exit 7": 7, "kill -SEGV $$": 139, "kill -KILL $$": 137} {
		s := newStandIn(t, "ulimit -c 0; tr a-z A-Z; echo problem >&2; "+script)
		s.Stdin = strings.NewReader("input")
		got := s.start().wait()
		assert.Equal(t, want, got.status)
		assert.Equal(t, "INPUT", got.stdout)
		assert.True(t, strings.HasPrefix(got.stderr, "problem\n"))
		assert.Equal(t, want != 0, strings.Contains(got.stderr, "left no GPU dump"))
		left, _ := os.ReadDir(s.temporary)
		assert.Empty(t, left)
	}
	assert.Equal(t, 127, invoke("", "run", "--", "no-such-program").status)
	assert.Equal(t, 126, invoke("", "run", "./run.go").status)
	assert.Equal(t, exitWrongCall, invoke("", "run", "--timeout", "soon", "true").status)
}

func TestRunKeepsAPrivateDumpForEachProcess(t *testing.T) {
	shared := t.TempDir()
	require.NoError(t, os.Chmod(shared, 0o755))
	var all []string
	for _, dir := range []string{shared, shared, filepath.Join(shared, "new"), filepath.Join(shared, "new")} {
		got := newStandIn(t, `cd /; for i in 1 2; do sh -c "$DRIVER dump" & done; wait; exit 3`, "--dump-dir", dir).start().wait()
		assert.Equal(t, 3, got.status)
		assert.Empty(t, got.stdout)
		assert.Contains(t, got.stderr, sampleHeadline)
		require.Len(t, dumpsIn(got.stderr), 2, got.stderr)
		all = append(all, dumpsIn(got.stderr)...)
	}
	for i, path := range all {
		assert.NotContains(t, all[:i], path)
		for _, private := range []string{path, filepath.Dir(path)} {
			info, err := os.Stat(private)
			require.NoError(t, err)
			assert.Zero(t, info.Mode().Perm()&0o077, private)
		}
	}
}

func TestRunSaysWhenAProgramPassesDespiteADump(t *testing.T) {
	got := newStandIn(t, "dump").start().wait()
	assert.Zero(t, got.status)
	assert.Contains(t, got.stderr, "do not take that for success")
}

func TestRunRespectsTheUsersVariables(t *testing.T) {
	const show = `echo "$CUDA_COREDUMP_GENERATION_FLAGS $HSA_ENABLE_LIGHTWEIGHT_COREDUMP"`
	assert.Regexp(t, `skip_global_memory,skip_constbank_memory 1\n`, newStandIn(t, show).start().wait().stdout)
	assert.Equal(t, "skip_nonrelocated_elf_images 0\n", newStandIn(t, show, "--all-memory").start().wait().stdout)

	dir := filepath.Join(t.TempDir(), "[a]")
	require.NoError(t, os.Mkdir(dir, 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "old.nvcudmp"), []byte("old"), 0o600))
	s := newStandIn(t, show+"; dump")
	s.Env = append(s.Env, "CUDA_COREDUMP_GENERATION_FLAGS=skip_global_memory", "CUDA_COREDUMP_FILE="+dir+"/%p.nvcudmp")
	got := s.start().wait()
	assert.Equal(t, "skip_global_memory 1\n", got.stdout)
	assert.Contains(t, got.stderr, "add skip_constbank_memory")
	require.Len(t, dumpsIn(got.stderr), 1)
	assert.Equal(t, dir, filepath.Dir(dumpsIn(got.stderr)[0]))

	s = newStandIn(t, "dump")
	s.Env = append(s.Env, "CUDA_COREDUMP_FILE="+dir+"/old.nvcudmp")
	assert.Contains(t, s.start().wait().stderr, "would replace")
	assert.Equal(t, "old", string(bytesOf(t, dir+"/old.nvcudmp")))
}

func TestRunFindsTheCoreOfAnOlderROCr(t *testing.T) {
	core, err := filepath.Abs("../../dump/testdata/amd/gfx90a.core")
	require.NoError(t, err)
	got := newStandIn(t, fmt.Sprintf("cp %q gpucore.$$; exit 134", core)).start().wait()
	assert.Contains(t, got.stderr, "memory fault")
	assert.Regexp(t, `\n  gpucore\.\d+\n`, got.stderr)
}

func TestRunTakesNoOtherFileForADump(t *testing.T) {
	s := newStandIn(t, "echo > gpucore.txt; echo > core.py; mkdir sub; cd sub; dump; exit 1")
	s.Env = append(s.Env, "CUDA_COREDUMP_FILE=core.%p", "HSA_COREDUMP_PATTERN=/dev/null/sub/%p")
	got := s.start().wait()
	assert.Contains(t, got.stderr, "left no GPU dump")
	assert.Contains(t, got.stderr, "your CUDA_COREDUMP_FILE is a relative path")
	assert.Contains(t, got.stderr, `"/dev/null/sub", which is missing`)
}

func TestRunStartsScriptsAsAShellDoes(t *testing.T) {
	for text, want := range map[string]result{
		"exit $1\n":     {status: 7, stderr: "status 7"},
		"#!/bin/sh\r\n": {status: 127, stderr: `the interpreter in its first line, "#!/bin/sh\r"`},
		"\x00":          {status: 126, stderr: "exec format error"},
	} {
		s := newStandIn(t, "")
		require.NoError(t, os.WriteFile(filepath.Join(s.Dir, "script"), []byte(text), 0o700))
		s.Args = append(s.Args[:len(s.Args)-3], "./script", "7")
		got := s.start().wait()
		assert.Equal(t, want.status, got.status)
		assert.Contains(t, got.stderr, want.stderr)
	}
	assert.Contains(t, invoke("", "run", "run.go").stderr, "name a script's interpreter too")
	assert.Contains(t, invoke("", "run", "A=1", "true").stderr, "set variables before dwarfgen")
}

func TestRunOnAFullDisk(t *testing.T) {
	// The limit on a file's size stops the write as a full disk does.
	for _, blocks := range []string{"0", "2"} {
		got := newStandIn(t, "(trap '' XFSZ; ulimit -f "+blocks+"; dump 2> /dev/null); exit 134").start().wait()
		assert.Equal(t, 134, got.status)
		assert.Regexp(t, `dwarfgen: /.*nvcudmp: `, got.stderr, "why it cannot be explained")
		require.Len(t, dumpsIn(got.stderr), 1)
		assert.FileExists(t, dumpsIn(got.stderr)[0])
	}
	got := newStandIn(t, "echo started", "--dump-dir", "/dev/full/dumps").start().wait()
	assert.Equal(t, result{exitFailed, "", got.stderr}, got)
	assert.Contains(t, got.stderr, "folder for dumps")

	// In namespaces of its own, the program can put a tiny disk under the dumps.
	s := newStandIn(t, `mount -t tmpfs -o size=16k tmpfs "${CUDA_COREDUMP_FILE%/*}" || exit 77; dump; exit 134`)
	s.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	if err := s.Run(); s.ProcessState == nil || s.ProcessState.ExitCode() == 77 {
		t.Skipf("no disk can be mounted: %v", err)
	}
	assert.Equal(t, 134, s.ProcessState.ExitCode())
	assert.Contains(t, s.stderr.String(), "is full, so dumps may be missing or cut short")
}

func TestRunDumpsAHangAfterTheTimeout(t *testing.T) {
	t.Parallel()
	s := newStandIn(t, `sh -c "$DRIVER hang" & hang`, "--timeout", "3")
	got := s.start().wait() // which returns only once the worker has ended too
	assert.Equal(t, 124, got.status)
	assert.Contains(t, got.stderr, sampleHeadline)
	require.Len(t, dumpsIn(got.stderr), 2)
	assert.Equal(t, bytesOf(t, dumpsIn(got.stderr)[0]), bytesOf(t, dumpsIn(got.stderr)[1]))
	pipes, _ := filepath.Glob(s.temporary + "/*.pipe")
	assert.Empty(t, pipes)
}

func TestRunKillsAProgramThatOutstaysItsTimeout(t *testing.T) {
	t.Parallel()
	got := newStandIn(t, "trap '' TERM; sleep 60", "--timeout", "1s").start().wait()
	assert.Equal(t, 124, got.status)
	assert.Contains(t, got.stderr, "no process takes requests")
}

func TestRunPassesSignalsOn(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGUSR1} {
		s := newStandIn(t, fmt.Sprintf("ulimit -c 0; trap 'exit 9' %d; echo ready; while :; do sleep 0.1; done", signal)).start()
		s.expectLine("ready")
		require.NoError(t, s.Process.Signal(signal))
		assert.Equal(t, 9, s.wait().status, signal)
	}

	s := newStandIn(t, "hang").start()
	s.expectLine("ready")
	require.NoError(t, s.Process.Signal(syscall.SIGTERM))
	got := s.wait()
	assert.Equal(t, 143, got.status)
	assert.Contains(t, got.stderr, sampleHeadline)

	s = newStandIn(t, "echo ready; exec sleep 60").start()
	s.expectLine("ready")
	require.NoError(t, s.Process.Kill())
	s.wait() // it returns once the program has let go of its output
}

func TestRunLetsAProgramSaveItsStateBeforeItDumps(t *testing.T) {
	t.Parallel()
	s := newStandIn(t, "trap 'trap - TERM; echo saved' TERM; hang").start()
	s.expectLine("ready")
	require.NoError(t, s.Process.Signal(syscall.SIGTERM))
	s.expectLine("saved")
	dumps, _ := filepath.Glob(s.temporary + "/*/*")
	assert.Empty(t, dumps)
	require.NoError(t, s.Process.Signal(syscall.SIGTERM))
	assert.Contains(t, s.wait().stderr, sampleHeadline)
}

func TestRunOnATerminal(t *testing.T) {
	t.Parallel()
	open := func(s *standIn) (keyboard *os.File) {
		keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
		if err != nil {
			t.Skip(err)
		}
		require.NoError(t, unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
		number, err := unix.IoctlGetUint32(int(keyboard.Fd()), unix.TIOCGPTN)
		require.NoError(t, err)
		terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
		require.NoError(t, err)
		t.Cleanup(func() { _, _ = keyboard.Close(), terminal.Close() })
		s.Stdin, s.SysProcAttr = terminal, &syscall.SysProcAttr{Setsid: true, Setctty: true}
		s.start()
		return keyboard
	}

	s := newStandIn(t, "read name; echo hello $name")
	_, err := open(s).WriteString("you\n")
	require.NoError(t, err)
	assert.Equal(t, "hello you\n", s.wait().stdout)

	s = newStandIn(t, "hang")
	keyboard := open(s)
	s.expectLine("ready")
	_, err = keyboard.WriteString("\x03") // Ctrl-C
	require.NoError(t, err)
	got := s.wait()
	assert.Equal(t, 130, got.status)
	assert.Contains(t, got.stderr, sampleHeadline)
}
