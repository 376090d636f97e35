package project

import (
	"go/parser"
	"go/token"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	record  = "dwarfgen/internal/record"
	resolve = "dwarfgen/internal/resolve"
	encode  = "dwarfgen/internal/encode"
	crash   = "internal/crash"
	text    = "dwarfgen/internal/text"
)

// layers gives what each folder may import, beside its own packages and the
// ground in internal. A package belongs to the deepest folder here that holds it.
var layers = map[string][]string{
	"internal":    nil,
	"linetable":   nil,
	"visamap":     nil,
	"target":      nil,
	"elfpack":     {"target"},
	record:        {"linetable", "visamap", "target"},
	resolve:       {record, "linetable", "visamap", "target"},
	encode:        {record, resolve, "linetable", "elfpack"},
	text:          {record, resolve, encode, "linetable", "target"},
	"dwarfgen":    {record, resolve, encode, text, "linetable", "visamap", "target", "elfpack"},
	"spirv":       {"dwarfgen", "target"},
	"description": {"dwarfgen", "spirv", "linetable", "visamap", "target", "elfpack"},
	"inspect":     {"elfpack", "target"},
	crash:         {"inspect", "target"},
	"dump":        {crash, "inspect", "target"},
	"explain":     {crash, "dump", "inspect", "query", "target"},
	"query":       {crash, "dump", "inspect", "target"},
	"dap":         {crash, "explain", "dump", "inspect", "target"},
}

// programs are the folders that may import anything.
var programs = []string{"cmd", "examples", "bench"}

// layerOf returns the key of layers that a package belongs to, or "".
func layerOf(pkg string) string {
	for ; pkg != "."; pkg = path.Dir(pkg) {
		if _, ok := layers[pkg]; ok {
			return pkg
		}
	}
	return ""
}

func mayImport(from, pkg string) bool {
	layer, other := layerOf(from), layerOf(pkg)
	if layer == "inspect" && (pkg == "internal/op" || pkg == "internal/leb") {
		return false // the reader checks the writer, so it shares none of its encoding
	}
	return other == "internal" || other == layer || slices.Contains(layers[layer], other)
}

func TestPackagesKeepToTheirLayers(t *testing.T) {
	walk(t, func(name, relative string) {
		top, _, _ := strings.Cut(relative, "/")
		if path.Ext(relative) != ".go" || strings.HasSuffix(relative, "_test.go") || slices.Contains(programs, top) {
			return
		}
		from := path.Dir(relative)
		require.NotEmpty(t, layerOf(from), "%s is in no layer: add it here and to docs/architecture.md", from)
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ImportsOnly)
		require.NoError(t, err)
		for _, spec := range file.Imports {
			pkg, isOwn := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), module+"/")
			assert.True(t, !isOwn || mayImport(from, pkg), "%s imports %s", relative, pkg)
		}
	})
}

func TestImportsPointOneWay(t *testing.T) {
	for from, pkg := range map[string]string{
		"internal/expr": "target", record: resolve, resolve: encode, encode: "target",
		"description": "inspect", "inspect/internal/model": "internal/leb", "inspect": "dump", "dump": "dap",
	} {
		assert.False(t, mayImport(from, pkg), "%s may import %s", from, pkg)
	}
}

func TestTheLibraryLinksNoOtherModuleAndNoReader(t *testing.T) {
	linked := func(format string) []string {
		return strings.Fields(run(t, root, nil, "go", "list", "-deps", "-f", format, "./dwarfgen", "./spirv"))
	}
	assert.Equal(t, []string{module}, slices.Compact(linked("{{with .Module}}{{.Path}}{{end}}")))
	packages := linked("{{.ImportPath}}")
	for _, reader := range []string{"internal/eval", "internal/container", "internal/jsonin"} {
		assert.NotContains(t, packages, module+"/"+reader)
	}
}
