package project

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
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

func TestPackagesKeepToTheirLayers(t *testing.T) {
	allowed := map[string][]string{
		"linetable": nil,
		"visamap":   nil,
		"target":    nil,
		"elfpack":   {"target"},
		"dwarfgen":  {"linetable", "visamap", "target", "elfpack"},
		"spirv":     {"dwarfgen", "target"},
		"inspect":   {"elfpack", "target"},
	}
	walk(t, func(path, relative string) {
		layer, _, _ := strings.Cut(relative, "/")
		may, isLayer := allowed[layer]
		if !isLayer || filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") {
			return
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly)
		require.NoError(t, err)
		for _, spec := range file.Imports {
			own, isOwn := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), module+"/")
			other, _, _ := strings.Cut(own, "/")
			assert.True(t, !isOwn || other == "internal" || other == layer || slices.Contains(may, other), "%s imports %s", relative, own)
			assert.False(t, layer == "inspect" && (own == "internal/op" || own == "internal/leb"), "%s imports the writer's %s", relative, own)
		}
	})
}

func TestTheLibraryLinksNoOtherModule(t *testing.T) {
	modules := strings.Fields(run(t, root, nil, "go", "list", "-deps", "-f", "{{with .Module}}{{.Path}}{{end}}", "./dwarfgen", "./spirv"))
	assert.Equal(t, []string{module}, slices.Compact(modules))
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
