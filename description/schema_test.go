package description

import (
	"encoding/json"
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/internal/jsonin"
	"github.com/dwarfgen/dwarfgen/linetable"
	"github.com/dwarfgen/dwarfgen/target"
)

const (
	schemaPath    = "../docs/description.schema.json"
	mapSchemaPath = "../docs/map.schema.json"
)

var update = flag.Bool("update", false, "rewrite the schemas")

// TestSchemaIsCurrent makes the schema from the reader's own structs and tables.
func TestSchemaIsCurrent(t *testing.T) {
	checkSchema(t, schemaPath, "dwarfgen description, version 1", reflect.TypeFor[module]())
	checkSchema(t, mapSchemaPath, "dwarfgen map of rewritten code, version 1", reflect.TypeFor[codeMap]())
}

func checkSchema(t *testing.T, path, title string, root reflect.Type) {
	w := schemaWriter{defs: object{}, comments: formatComments(t)}
	schema := w.object(root)
	schema["$schema"] = "https://json-schema.org/draft/2020-12/schema"
	schema["title"] = title
	schema["$defs"] = w.defs

	want := layOut(t, schema, "") + "\n"
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(want), 0o644))
	}
	got, err := os.ReadFile(path)
	require.NoError(t, err)
	require.JSONEq(t, want, string(got), "run this test with -update")
}

// layOut is json.MarshalIndent, but keeps on one line what is short or deep.
func layOut(t *testing.T, value any, indent string) string {
	compact, err := json.Marshal(value)
	require.NoError(t, err)
	if len(compact) < 200 || len(indent) >= 8 {
		return string(compact)
	}
	var lines []string
	inner := indent + "  "
	switch value := value.(type) {
	case object:
		for _, key := range sortedKeys(value) {
			lines = append(lines, fmt.Sprintf("\n%s%q: %s", inner, key, layOut(t, value[key], inner)))
		}
	case []object:
		for _, item := range value {
			lines = append(lines, "\n"+inner+layOut(t, item, inner))
		}
	default:
		return string(compact)
	}
	return fmt.Sprintf("%c%s\n%s%c", compact[0], strings.Join(lines, ","), indent, compact[len(compact)-1])
}

type object = map[string]any

type schemaWriter struct {
	defs     object
	comments map[string]string // by type, or type.Field
}

func formatComments(t *testing.T) map[string]string {
	comments := map[string]string{}
	paths, err := filepath.Glob("format*.go")
	require.NoError(t, err)
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
		require.NoError(t, err)
		var typeName string
		for node := range ast.Preorder(file) {
			switch node := node.(type) {
			case *ast.TypeSpec:
				typeName = node.Name.Name
			case *ast.Field:
				if node.Tag != nil {
					comments[typeName+"."+node.Names[0].Name] = strings.TrimSpace(node.Comment.Text())
				}
			}
		}
	}
	return comments
}

// of returns the schema of a value that is not null.
func (w *schemaWriter) of(t reflect.Type) object {
	if t == reflect.TypeFor[jsonin.Ref]() {
		t = reflect.TypeFor[string]()
	}
	name := t.Name()
	if scalar := scalarSchema(t); scalar != nil {
		if t.Kind() == reflect.Int || t.Kind() == reflect.Int64 && t.PkgPath() == "" {
			name = "int64"
		}
		w.defs[name] = scalar
		return object{"$ref": "#/$defs/" + name}
	}
	switch {
	case t == reflect.TypeFor[contents]():
		return anyOf(w.of(reflect.TypeFor[string]()), w.of(reflect.TypeFor[inline]()))
	case t.Kind() == reflect.Bool:
		return object{"type": "boolean"}
	case t.Kind() == reflect.Pointer:
		return w.of(t.Elem())
	case t.Kind() == reflect.Slice:
		return object{"type": "array", "items": w.of(t.Elem())}
	case t.Kind() == reflect.Map:
		return object{"type": "object", "propertyNames": w.of(t.Key()), "additionalProperties": orNull(w.of(t.Elem()))}
	case strings.HasPrefix(name, "Opt["):
		return w.of(t.Field(0).Type)
	}
	if w.defs[name] == nil {
		w.defs[name] = true // ends the recursion of a type that holds itself
		w.defs[name] = w.object(t)
	}
	return object{"$ref": "#/$defs/" + name}
}

func (w *schemaWriter) object(t reflect.Type) object {
	properties, required := object{}, []string{}
	for _, f := range reflect.VisibleFields(t) {
		key, option, _ := strings.Cut(f.Tag.Get("json"), ",")
		if key == "" {
			continue
		}
		value := w.of(f.Type)
		if option == "required" {
			required = append(required, key)
		} else {
			value = orNull(value)
		}
		declarer := t
		if path := f.Index[:len(f.Index)-1]; len(path) > 0 {
			declarer = t.FieldByIndex(path).Type
		}
		if comment := w.comments[declarer.Name()+"."+f.Name]; comment != "" {
			value["description"] = comment
		}
		properties[key] = value
	}
	schema := object{"type": "object", "properties": properties, "required": required, "additionalProperties": false}
	if rules := crossKeyRules(t); rules != nil {
		schema["allOf"] = rules
	}
	return schema
}

// crossKeyRules says in the schema's terms what the Check methods do.
func crossKeyRules(t reflect.Type) []object {
	switch reflect.Zero(t).Interface().(type) {
	case typeEntry:
		return typeForms.schemaByWord("kind")
	case unwindRule:
		return append(ruleForms.schemaByWord("rule"), object{"oneOf": []object{having("offset"), having("index")}})
	case attribute:
		return []object{attributeForms.schemaByKey()}
	case template:
		return []object{templateForms.schemaByKey()}
	case property:
		return []object{propertyForms.schemaByKey()}
	case piece:
		return []object{pieceForms.schemaByKey()}
	case location:
		return []object{locationForms.schemaByKey(), together("from", "to"), together("first", "count"), {"not": having("from", "first")}}
	case scope:
		return []object{together("inlined", "call")}
	}
	return nil
}

func (fs *forms) schemaByWord(selector string) []object {
	var rules []object
	for _, word := range sortedKeys(fs.each) {
		rules = append(rules, object{
			"if":   object{"properties": object{selector: object{"pattern": anyCase(word)}}},
			"then": fs.schemaOf(fs.each[word]),
		})
	}
	return rules
}

func (fs *forms) schemaByKey() object {
	var choices []object
	for _, key := range sortedKeys(fs.each) {
		f := fs.each[key]
		f.required = append(keys(key), f.required...)
		choices = append(choices, fs.schemaOf(f))
	}
	return object{"anyOf": choices}
}

func (fs *forms) schemaOf(f form) object {
	schema := having(f.required...)
	for _, key := range slices.Concat(fs.common, f.optional) {
		schema["properties"].(object)[key] = true
	}
	schema["additionalProperties"] = object{"type": "null"}
	return schema
}

// having matches an object in which none of the keys is absent or null.
func having(keys ...string) object {
	properties := object{}
	for _, key := range keys {
		properties[key] = object{"not": object{"type": "null"}}
	}
	return object{"required": append([]string{}, keys...), "properties": properties}
}

func together(a, b string) object {
	return object{"if": having(a), "then": having(b), "else": object{"not": having(b)}}
}

func anyOf(choices ...object) object { return object{"anyOf": choices} }

func orNull(schema object) object { return anyOf(schema, object{"type": "null"}) }

func matching(pattern string) object { return object{"type": "string", "pattern": pattern} }

func anyCase(words ...string) string {
	var pattern strings.Builder
	for _, r := range strings.Join(words, "|") {
		switch {
		case unicode.IsLetter(r):
			fmt.Fprintf(&pattern, "[%c%c]", r, unicode.ToUpper(r))
		case r == '|':
			pattern.WriteRune(r)
		default:
			pattern.WriteString(regexp.QuoteMeta(string(r)))
		}
	}
	return "^(" + pattern.String() + ")$"
}

// oneOfWords has an enum too, from which editors complete.
func oneOfWords(words ...string) object {
	return anyOf(object{"enum": words}, matching(anyCase(words...)))
}

func names[T fmt.Stringer](values ...T) (words []string) {
	for _, v := range values {
		words = append(words, v.String())
	}
	return words
}

func wholeNumber(least int64, most uint64) object {
	sign := ""
	if least < 0 {
		sign = "-?"
	}
	pattern := fmt.Sprintf("^%s(0[xX]0*[0-9a-fA-F]{1,%d}|(0|[1-9][0-9]*)(\\.0+)?)$", sign, len(fmt.Sprintf("%x", most)))
	return object{"type": []string{"integer", "string"}, "minimum": least, "maximum": most, "pattern": pattern}
}

func scalarSchema(t reflect.Type) object {
	zero := reflect.Zero(t)
	switch zero.Interface().(type) {
	case formatVersion:
		return anyOf(object{"const": 1}, matching("^(0[xX]0*)?1$"))
	case targetName:
		return oneOfWords(names(target.All()...)...)
	case policy:
		return oneOfWords(names(linetable.FirstVisit, linetable.FirstVisitStrict, linetable.EveryLine)...)
	case language:
		return anyOf(oneOfWords(sortedKeys(languages)...), wholeNumber(0, math.MaxUint16))
	case typeKind:
		return oneOfWords(sortedKeys(typeForms.each)...)
	case ruleKind:
		return oneOfWords(sortedKeys(ruleForms.each)...)
	case access:
		return oneOfWords(sortedKeys(accesses)...)
	case hexBytes:
		return matching("^([0-9a-fA-F]{2}| )*$")
	case constant:
		return anyOf(object{"type": []string{"number", "boolean"}}, matching("^-?(0[xX][0-9a-fA-F]+|(0|[1-9][0-9]*)(\\.[0-9]+)?)$"))
	case integer:
		return anyOf(object{"type": "boolean"}, wholeNumber(math.MinInt64, math.MaxUint64))
	case amount:
		return wholeNumber(0, math.MaxUint64)
	case string:
		return matching(`^[^\x00]*$`)
	}
	switch {
	case zero.CanInt():
		return wholeNumber(math.MinInt64, math.MaxInt64)
	case zero.CanUint():
		return wholeNumber(0, math.MaxUint64>>(64-t.Bits()))
	}
	return nil
}
