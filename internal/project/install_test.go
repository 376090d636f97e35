package project

import (
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/internal/testtool"
)

func write(t *testing.T, path, content string) {
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o644))
}

// copyProject returns a copy of the project outside the checkout.
func copyProject(t *testing.T) string {
	dir := t.TempDir()
	walk(t, func(path, relative string) { write(t, filepath.Join(dir, relative), read(t, path)) })
	return dir
}

// publish returns a git repository that holds the project as it is now.
func publish(t *testing.T) (git, repository string) {
	git, repository = testtool.Find(t, "git"), copyProject(t)
	run(t, repository, nil, git, "init", "-q", "-b", "main")
	run(t, repository, nil, git, "add", ".")
	run(t, repository, nil, git, "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false", "commit", "-qm", "test")
	return git, repository
}

// rowsOf spells the rows of a debug ELF as "address:line".
func rowsOf(t *testing.T, image string) []string {
	file, err := elf.NewFile(strings.NewReader(image))
	require.NoError(t, err)
	data, err := file.DWARF()
	require.NoError(t, err)
	var rows []string
	for _, r := range testtool.GoRows(t, data) {
		rows = append(rows, fmt.Sprintf("%#x:%d", r.Address, r.Line))
	}
	return rows
}

func TestTheReadmesCommandsWorkInAClone(t *testing.T) {
	t.Parallel()
	git, repository := publish(t)
	clone, bin := filepath.Join(t.TempDir(), "clone"), t.TempDir()
	run(t, "", nil, git, "clone", "-q", repository, clone)
	// With paths trimmed, what was compiled for one clone serves the next.
	env := []string{"GOBIN=" + bin, "GOFLAGS=-trimpath"}
	outputs := map[string]string{}
	for line := range strings.Lines(strings.Join(blocks(t, "README.md", "sh"), "")) {
		command, _, _ := strings.Cut(line, "#")
		switch words := strings.Fields(command); {
		case words[1] == "test": // that is what is running
		case words[0] == "dwarfgen":
			outputs[words[1]] = run(t, clone, nil, filepath.Join(bin, "dwarfgen"), words[1:]...)
		default:
			run(t, clone, env, words[0], words[1:]...)
		}
	}
	assert.True(t, strings.HasPrefix(outputs["explain"], blocks(t, "README.md", "text")[0]), outputs["explain"])
	image := read(t, filepath.Join(clone, "saxpy.elf"))
	assert.Contains(t, rowsOf(t, image), "0x0:9")
	assert.Regexp(t, `(?s)limit.*saxpy.cl:6.*saxpy.*saxpy.cl:13`, outputs["lookup"])
	assert.Contains(t, read(t, filepath.Join(clone, "saxpy.html")), "get_global_id")

	installed := run(t, t.TempDir(), nil, filepath.Join(bin, "dwarfgen"), "emit", filepath.Join(clone, "examples/saxpy/saxpy.json"), "-o", "-")
	assert.True(t, installed == image, "the installed command gives the same bytes from another directory")
}

// consumer returns a module of its own that holds the README's program, and an
// environment in which other modules come only from what is already downloaded.
func consumer(t *testing.T) (dir string, env []string) {
	dir = t.TempDir()
	write(t, filepath.Join(dir, "main.go"), blocks(t, "README.md", "go")[0])
	run(t, dir, nil, "go", "mod", "init", "example.com/mycc")
	run(t, root, nil, "go", "mod", "download")
	downloads := filepath.Join(strings.TrimSpace(run(t, root, nil, "go", "env", "GOMODCACHE")), "cache", "download")
	return dir, []string{"GOMODCACHE=" + t.TempDir(), "GOFLAGS=-modcacherw -trimpath", "GOSUMDB=off", "GOPROXY=" + fileURL(downloads)}
}

func fileURL(path string) string { return "file:///" + strings.TrimPrefix(filepath.ToSlash(path), "/") }

var readmeRows = []string{"0x0:10", "0x20:12", "0xd8:13", "0x100:13"}

func TestTheReadmesProgramBuildsAgainstAClone(t *testing.T) {
	t.Parallel()
	dir, env := consumer(t)
	clone := copyProject(t)
	for line := range strings.Lines(blocks(t, "docs/integration.md", "text")[0]) {
		words := strings.Fields(line)
		words[len(words)-1] = strings.Replace(words[len(words)-1], "/path/to/clone", clone, 1)
		run(t, dir, env, words[0], words[1:]...)
	}
	assert.Equal(t, readmeRows, rowsOf(t, run(t, dir, env, "go", "run", ".")))
}

func TestAnotherModuleImportsTheLibraryThroughGit(t *testing.T) {
	t.Parallel()
	_, repository := publish(t)
	dir, env := consumer(t)
	env = append(env, "GOPRIVATE="+module, "GONOPROXY="+module, "GIT_ALLOW_PROTOCOL=file",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url."+fileURL(repository)+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module)
	run(t, dir, env, "go", "get", module+"@main")
	assert.Equal(t, readmeRows, rowsOf(t, run(t, dir, env, "go", "run", ".")))
}
