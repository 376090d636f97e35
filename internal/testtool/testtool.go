// Package testtool finds and runs the outside programs that tests check our
// output with.
package testtool

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// llvmSuffix picks LLVM 22: older releases do not know AMD's operators.
const llvmSuffix = "-22"

// Find returns the path of a program. LLVM's tools are named without their
// version. A missing program skips the test, or fails it when CI is set.
func Find(t testing.TB, name string) string {
	t.Helper()
	if strings.HasPrefix(name, "llvm-") || name == "clang" || name == "ld.lld" {
		name += llvmSuffix
	}
	path, err := exec.LookPath(name)
	if err != nil {
		if os.Getenv("CI") != "" {
			t.Fatalf("%s is not installed, and CI is set", name)
		}
		t.Skipf("%s is not installed", name)
	}
	return path
}

// FindGPU is Find for a program that needs an NVIDIA GPU. It skips in CI too.
func FindGPU(t testing.TB, name string) string {
	t.Helper()
	if err := exec.Command("nvidia-smi", "-L").Run(); err != nil {
		t.Skipf("no NVIDIA GPU: %v", err)
	}
	path, err := exec.LookPath(name)
	if err != nil {
		t.Skipf("%s is not installed", name)
	}
	return path
}

// Run runs a program that must succeed and returns its standard output.
func Run(t testing.TB, name string, args ...string) string {
	t.Helper()
	stdout, stderr, err := Try(t, "", name, args...)
	if err != nil {
		t.Fatalf("%s %s: %v\n%s%s", name, strings.Join(args, " "), err, stdout, stderr)
	}
	return stdout
}

// Try runs a program that may fail, with the given standard input.
func Try(t testing.TB, stdin, name string, args ...string) (stdout, stderr string, err error) {
	t.Helper()
	var out, errOut bytes.Buffer
	cmd := exec.CommandContext(t.Context(), Find(t, name), args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &out, &errOut
	err = cmd.Run()
	return out.String(), errOut.String(), err
}

// WriteTemp saves data under name in a new temporary directory and returns its path.
func WriteTemp(t testing.TB, name string, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, data, 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

// RunLines runs command lines that need no quoting and must succeed.
func RunLines(t testing.TB, lines ...string) {
	t.Helper()
	for _, line := range lines {
		words := strings.Fields(line)
		Run(t, words[0], words[1:]...)
	}
}

// InScratch moves the test to a new directory that holds the given files.
func InScratch(t testing.TB, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range files {
		must(t, os.WriteFile(name, []byte(text), 0o644))
	}
}
