package project

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/internal/testtool"
)

const (
	module = "github.com/dwarfgen/dwarfgen"
	root   = "../.."
)

// run returns the standard output of a program that must succeed.
func run(t *testing.T, dir string, env []string, program string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), env...), &stderr
	out, err := cmd.Output()
	require.NoError(t, err, "%s %s\n%s", program, strings.Join(args, " "), &stderr)
	return string(out)
}

func read(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

// blocks returns the fenced code of one language in a page.
func blocks(t *testing.T, page, language string) []string {
	var found []string
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(read(t, filepath.Join(root, page)), -1) {
		found = append(found, match[1])
	}
	require.NotEmpty(t, found)
	return found
}

// walk visits the project's files, leaving out hidden ones.
func walk(t *testing.T, visit func(path, relative string)) {
	require.NoError(t, filepath.WalkDir(root, func(path string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case path != root && d.IsDir() && strings.HasPrefix(d.Name(), "."):
			return fs.SkipDir
		case d.Type().IsRegular() && !strings.HasPrefix(d.Name(), "."):
			relative, err := filepath.Rel(root, path)
			visit(path, filepath.ToSlash(relative))
			return err
		}
		return nil
	}))
}

func TestLinksLeadSomewhere(t *testing.T) {
	link, code := regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]*))?\)`), regexp.MustCompile("(?s)```.*?```|`[^`\n]*`")
	punctuation := regexp.MustCompile(`[^a-z0-9 _#\n-]`)
	walk(t, func(path, relative string) {
		if filepath.Ext(path) != ".md" {
			return
		}
		for _, match := range link.FindAllStringSubmatch(code.ReplaceAllString(read(t, path), ""), -1) {
			to := path
			if match[1] != "" {
				to = filepath.Join(filepath.Dir(path), match[1])
			}
			_, err := os.Stat(to)
			if assert.NoError(t, err, relative) && match[2] != "" {
				anchors := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(read(t, to)), ""), " ", "-")
				assert.True(t, strings.Contains(anchors, "#-"+match[2]+"\n"), "%s: no heading for %s", relative, match[0])
			}
		}
	})
}

func TestTheDescriptionPagesCodeCompiles(t *testing.T) {
	path := filepath.Join(t.TempDir(), "page.go")
	write(t, path, `package page

import ("bytes"; "io"; "log"; "`+module+`/description")

func _(w io.Writer, text, cubin []byte) error {
`+strings.Join(blocks(t, "docs/description.md", "go"), "")+"}")
	run(t, root, nil, "go", "vet", path)
}

func TestTheIntegrationPagesCodeCompiles(t *testing.T) {
	path := filepath.Join(t.TempDir(), "page.go")
	write(t, path, `package page

import (
	"`+module+`/dwarfgen"
	"`+module+`/target"
	"`+module+`/visamap"
)

func _(text string, code []byte, scope dwarfgen.Scope, pos dwarfgen.Pos, next visamap.Index, entries []visamap.Entry) error {
`+strings.Join(blocks(t, "docs/integration.md", "go"), "")+`
	return nil
}`)
	run(t, root, nil, "go", "vet", path)
}

func TestTheTextPagesExampleAssembles(t *testing.T) {
	const page = "docs/text.md"
	description := testtool.WriteTemp(t, "k.json", []byte(blocks(t, page, "json")[0]))
	ptx := testtool.WriteTemp(t, "k.ptx", []byte(blocks(t, page, "ptx")[0]))
	run(t, root, nil, "go", "run", "./cmd/dwarfgen", "emit", description, "--attach", ptx, "-o", ptx)
	testtool.Run(t, "ptxas", "-arch=sm_90", "-o", ptx+".cubin", ptx)
	assert.Regexp(t, `(?s)"fill.toy", line 2.*SR_TID.*"fill.toy", line 3.*ST\.`, testtool.Run(t, "nvdisasm", "-g", "-c", ptx+".cubin"))
}
