package inspect_test

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
	"github.com/dwarfgen/dwarfgen/target"
)

// sourceNamed returns what a frame finds of the source that a binary in dir names.
func sourceNamed(t *testing.T, dir, path string, sourceDirs ...string) inspect.Source {
	t.Helper()
	m := dwarfgen.New(target.X86_64)
	m.Kernel("blur", m.File(path, "").Pos(1, 1), []byte{0x90, 0xc3})
	binary := filepath.Join(dir, "k.elf")
	require.NoError(t, os.WriteFile(binary, emitted(t, m), 0o644))
	f, err := inspect.Open(binary)
	require.NoError(t, err)
	at, err := f.In("blur", 0)
	require.NoError(t, err)
	found := f.AppendFrameDetails(nil, at)[0].Source(sourceDirs...)
	assert.Equal(t, found.Text, drawn(t, f, inspect.ViewOptions{SourceDirs: sourceDirs}).Sources[0].Text, "the page agrees")
	return found
}

func plant(t *testing.T, path, text string, mode os.FileMode) string {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte(text), mode))
	require.NoError(t, os.Chmod(path, mode))
	return path
}

func TestOnlySourcesAreShown(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("it needs Unix's permissions and links")
	}
	const other, own = "some text\n", "def blur(x):\n"
	for _, c := range []struct {
		path, text string
		mode       os.FileMode
		shown      bool
	}{
		{"project/.venv/lib/ops/kernel.py", "class Ops:\n  def helper(x):\n", 0o644, true},
		{"home/.cache/inductor/ab/cab.py", own, 0o600, true},
		{"elsewhere/compute.py", "out = compute(shape, lambda i: a[i])\n", 0o644, true},
		{"usr/include/c++/12/vector", other, 0o644, true},
		{"elsewhere/K.CU", other, 0o640, true},
		{"work/k.toy", other, 0o644, true},
		{"elsewhere/k.toy", own, 0o644, true},
		{"elsewhere/k.cu", "\xff\xfea\x00", 0o644, true},

		{"home/.ssh/id", own, 0o600, false},
		{"home/.ssh/known_hosts", own, 0o644, false},
		{"home/.config/app/k.toy", own, 0o644, false},
		{"home/settings.py", other, 0o600, false},
		{"home/settings.py", "def blurred():\n", 0o600, false},
		{"home/settings.py", "blur = 1\n", 0o600, false},
		{"home/.app/settings.py", "blur = 'undef x'\n", 0o644, false},
		{"www/config.php", own, 0o644, false},
		{"log/syslog.1", own, 0o644, false},
		{"work/key.pem~", own, 0o644, false},
		{"work/prod.env.local", own, 0o644, false},
		{"home/infra.state", other, 0o644, false},
		{"etc/passwd", own, 0o644, false},
		{"work/key.pem", own, 0o644, false},
		{"work/secrets.yaml", own, 0o644, false},
		{"work/.git/k.toy", other, 0o644, false},
		{"work/k.toy", own, 0o600, false},
		{"work/k.cu", "a\x00b", 0o644, false},
	} {
		root := t.TempDir()
		work := filepath.Dir(plant(t, filepath.Join(root, "work/k.elf"), "", 0o644))
		path := plant(t, filepath.Join(root, c.path), c.text, c.mode)
		found := sourceNamed(t, work, path)
		assert.Equal(t, c.shown, found.Text != "", c.path)
		if !c.shown {
			assert.Empty(t, found.Path, c.path)
			assert.Regexp(t, `; --source-dir \S+/`+filepath.Dir(c.path)+" brings it in", found.Doubt)
			assert.Equal(t, c.text, sourceNamed(t, work, path, filepath.Dir(path)).Text, c.path)
		}
	}
}

func TestNoNameOrDirectoryReachesASecret(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("it needs Unix's permissions and links")
	}
	home := t.TempDir()
	t.Setenv("HOME", home)
	key := plant(t, filepath.Join(home, ".ssh/id"), "blur\n", 0o644)
	require.NoError(t, os.Symlink(key, filepath.Join(home, "k.cu")))
	plant(t, filepath.Join(home, ".env"), "blur\n", 0o644)
	plant(t, filepath.Join(home, "wallet.dat"), "coins\n", 0o644)
	for _, path := range []string{"k.cu", "/build/k.cu", ".ssh/id", "/x/.env"} {
		assert.Empty(t, sourceNamed(t, home, path).Text, path)
		assert.Empty(t, sourceNamed(t, home, path, home).Text, path)
	}
	assert.Empty(t, sourceNamed(t, home, "wallet.dat").Text, "a home directory is no project")
}

func TestAChecksumChoosesAndVouchesForASource(t *testing.T) {
	dir := t.TempDir()
	source, object := plant(t, filepath.Join(dir, "kernel"), "int f(int x) { return x; }\n", 0o600), filepath.Join(dir, "k.o")
	testtool.Run(t, "clang", "-x", "c", "-gdwarf-5", "-c", source, "-o", object)
	f, err := inspect.Open(object)
	require.NoError(t, err)
	at, err := f.In("f", 0)
	require.NoError(t, err)
	frame := f.AppendFrameDetails(nil, at)[0]
	assert.Equal(t, source, frame.Source().Path)

	kept := plant(t, filepath.Join(dir, "old/kernel"), "int f(int x) { return x; }\n", 0o600)
	plant(t, source, "int f(int y) { return y; }\n", 0o600)
	assert.Empty(t, frame.Source().Text)
	assert.Contains(t, frame.Source(dir).Doubt, "has changed")
	assert.Equal(t, kept, frame.Source(dir, filepath.Dir(kept)).Path)
}

func TestACubinsSourcesMayHaveAnyName(t *testing.T) {
	t.Parallel()
	for name, mode := range map[string]string{"größe.cu": "-lineinfo", "長さ/k.cu": "-lineinfo", "é/100%20é.cu": "-G"} {
		source := plant(t, filepath.Join(t.TempDir(), name), "__global__ void k(int *p) { *p = 1; }\n", 0o644)
		testtool.Run(t, "nvcc", "-arch=sm_90", mode, "-cubin", source, "-o", source+"bin")
		f, err := inspect.Open(source + "bin")
		require.NoError(t, err)
		assert.Equal(t, source, framesIn(t, f, "k", 0)[0].File)
	}
}

func TestAnEmbeddedSourceIsPreferredToOneThatHasChanged(t *testing.T) {
	const compiled = "kernel void blur() {}\n"
	for _, hasChecksums := range []bool{true, false} {
		path := plant(t, filepath.Join(t.TempDir(), "k.cl"), compiled, 0o644)
		m := dwarfgen.New(target.X86_64, dwarfgen.Version(5))
		k := m.Kernel("blur", m.File(path, compiled).Pos(1, 1), []byte{0x90, 0xc3})
		if !hasChecksums { // a line table has them for all its files or for none
			k.At(0, m.File(path, compiled).Pos(1, 1))
			k.At(1, m.File("unknown.h", "").Pos(1, 1))
		}
		f := loaded(t, emitted(t, m))
		at, err := f.In("blur", 0)
		require.NoError(t, err)
		frame := f.AppendFrameDetails(nil, at)[0]
		assert.Equal(t, inspect.Source{Text: compiled, Path: path}, frame.Source())
		plant(t, path, "// a new line\n"+compiled, 0o644)
		assert.Equal(t, inspect.Source{Text: compiled}, frame.Source(), "checksums: %v", hasChecksums)
	}
}

func TestAMovedSourceIsFoundByTheLongestTailOfItsPath(t *testing.T) {
	binaries, first, second := t.TempDir(), t.TempDir(), t.TempDir()
	for _, path := range []string{ // each is better than the one before
		filepath.Join(binaries, "k.cu"), filepath.Join(second, "k.cu"), filepath.Join(first, "k.cu"),
		filepath.Join(second, "ops/k.cu"), filepath.Join(binaries, "src/ops/k.cu"),
	} {
		plant(t, path, "\ufeffvoid blur();\n", 0o644)
		assert.Equal(t, inspect.Source{Text: "void blur();\n", Path: path}, sourceNamed(t, binaries, "/gone/src/ops/k.cu", first, second))
	}
}
