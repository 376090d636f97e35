package description

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/internal/jsonin"
)

const (
	frozenPath      = "../testdata/format-v1/description.json"
	spirvSamplePath = "testdata/particles.json"
)

// samplePaths lists the descriptions in the repository.
func samplePaths(t testing.TB) []string {
	var paths []string
	for _, pattern := range []string{frozenPath, spirvSamplePath, "../testdata/intel/*/description.json", "../testdata/intel/*/*/description.json", "../examples/saxpy/*.json", "../examples/spirv/*.json", "../examples/cuda/*.json"} {
		found, err := filepath.Glob(pattern)
		require.NoError(t, err)
		require.NotEmpty(t, found, pattern)
		paths = append(paths, found...)
	}
	return paths
}

func loadJSON(t *testing.T, path string) any {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	require.NoError(t, err)
	return value
}

func TestSchemaAcceptsEverySample(t *testing.T) {
	schema, err := jsonschema.NewCompiler().Compile(schemaPath)
	require.NoError(t, err)
	for _, path := range samplePaths(t) {
		assert.NoError(t, schema.Validate(loadJSON(t, path)), path)
	}
}

// TestSchemaAgreesWithReader gives every key of every object in two rich
// descriptions a range of values, and asks the reader and a validator about each.
func TestSchemaAgreesWithReader(t *testing.T) {
	a := agreement{t: t, compiler: jsonschema.NewCompiler(), tried: map[string]bool{}, verdicts: map[bool]int{}}
	a.visit(reflect.TypeFor[module](), loadJSON(t, frozenPath))
	a.visit(reflect.TypeFor[module](), loadJSON(t, spirvSamplePath))
	assert.Greater(t, a.verdicts[true], 1000)
	assert.Greater(t, a.verdicts[false], 1000)
}

type agreement struct {
	t        *testing.T
	compiler *jsonschema.Compiler
	tried    map[string]bool
	verdicts map[bool]int
}

// Most keys accept one of the plainValues, which is enough to try the rules
// across keys. The others show only what the key's own type allows.
var plainValues = []any{true, "10", []any{}}

var oddValues = []any{
	nil, json.Number("1"), json.Number("16.0"), json.Number("-1"), json.Number("0.5"), json.Number("4294967296000000000000"),
	"0x1", "0.5", "PUBLIC", "a\x00", []any{nil}, object{},
}

func (a *agreement) visit(t reflect.Type, value any) {
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		a.visit(t.Elem(), value)
	case kind == reflect.Slice && t != reflect.TypeFor[hexBytes]():
		for _, item := range value.([]any) {
			a.visit(t.Elem(), item)
		}
	case kind == reflect.Map:
		for _, key := range sortedKeys(value.(object)) {
			a.visit(t.Elem(), value.(object)[key])
		}
	case kind == reflect.Struct:
		if fields, ok := value.(object); ok {
			a.visitObject(t, fields)
		}
	}
}

func (a *agreement) visitObject(t reflect.Type, fields object) {
	allKeys, small := []string{"nonesuch"}, maps.Clone(fields)
	for _, f := range reflect.VisibleFields(t) {
		key, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		if key == "" {
			continue
		}
		allKeys = append(allKeys, key)
		if value, ok := fields[key]; ok {
			a.visit(f.Type, value)
			// What lies within has had its turn; leaving it out keeps the test quick.
			if _, isList := value.([]any); isList {
				small[key] = []any{}
			} else if f.Type.Kind() == reflect.Map {
				small[key] = object{}
			}
		}
	}
	shape := fmt.Sprint(t, fields["kind"], fields["rule"], slices.Sorted(maps.Keys(fields)))
	if a.tried[shape] {
		return
	}
	a.tried[shape] = true
	for _, key := range allKeys {
		changed := maps.Clone(small)
		delete(changed, key)
		a.compare(t, changed)
		values := plainValues
		if _, present := fields[key]; present || !a.tried[t.Name()] {
			values = slices.Concat(plainValues, oddValues)
		}
		for _, changed[key] = range values {
			a.compare(t, changed)
		}
	}
	a.tried[t.Name()] = true
}

func (a *agreement) compare(t reflect.Type, value object) {
	location := schemaPath
	if t != reflect.TypeFor[module]() {
		location += "#/$defs/" + t.Name()
	}
	schema, err := a.compiler.Compile(location)
	require.NoError(a.t, err)
	text, err := json.Marshal(value)
	require.NoError(a.t, err)

	_, readErr := jsonin.Read(bytes.NewReader(text), reflect.New(t).Interface())
	if schemaErr := schema.Validate(value); (readErr == nil) != (schemaErr == nil) {
		a.t.Errorf("%s %s\nreader: %v\nschema: %v", t.Name(), text, readErr, schemaErr)
	}
	a.verdicts[readErr == nil]++
}
