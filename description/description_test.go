package description

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

// emit returns the debug ELF of a description.
func emit(text string, readFile func(string) ([]byte, error)) ([]byte, error) {
	d, err := Read(strings.NewReader(text))
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = d.Emit(&out, Options{ReadFile: readFile})
	return out.Bytes(), err
}

const codeSize = 0x100

// blankCode has one file, "code".
func blankCode(name string) ([]byte, error) {
	if name != "code" {
		return nil, fs.ErrNotExist
	}
	return make([]byte, codeSize), nil
}

// withKeys returns a description of one kernel, with more keys at the top and in
// the kernel. Each must end with a comma.
func withKeys(target, top, kernel string) string {
	return fmt.Sprintf(`{"version": 1, "target": %q, %s "kernels": [{%s "name": "k", "file": "k.c", "line": 1, "code": "code"}]}`, target, top, kernel)
}

func TestEmitLeavesTheDescriptionAsItWas(t *testing.T) {
	for _, path := range []string{frozenPath, spirvSamplePath} {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		d, err := Read(bytes.NewReader(text))
		require.NoError(t, err)
		var outputs [3]bytes.Buffer
		var all sync.WaitGroup
		for i := range outputs {
			all.Go(func() { assert.NoError(t, d.Emit(&outputs[i], Options{ReadFile: FilesIn(filepath.Dir(path))})) })
		}
		all.Wait()
		assert.Equal(t, outputs[0].Bytes(), outputs[1].Bytes())
		assert.Equal(t, outputs[0].Bytes(), outputs[2].Bytes())
	}
}

func TestAFileCannotBeNamedWithoutReadFile(t *testing.T) {
	_, err := emit(withKeys("intel", "", ""), nil)
	assert.ErrorContains(t, err, `kernels["k"].code: code cannot be read: no files were given`)
}

func TestSavedFormsGiveTheSameBytes(t *testing.T) {
	data, err := os.ReadFile(frozenPath)
	require.NoError(t, err)
	clean := strings.ReplaceAll(strings.ReplaceAll(string(data), "\r", ""), "shade", "größe")
	files := FilesIn(filepath.Dir(frozenPath))
	want, err := emit(clean, files)
	require.NoError(t, err)

	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	var tree any
	require.NoError(t, json.Unmarshal([]byte(clean), &tree))
	sorted, err := json.Marshal(tree)
	require.NoError(t, err)
	fixedWords := regexp.MustCompile(`"(target|processor|language|statements|kind|rule|access|space|register|pointer)": "[^"]*"`)

	for name, text := range map[string]string{
		"byte-order mark": "\ufeff" + clean,
		"UTF-16":          utf16,
		"CRLF":            strings.ReplaceAll(clean, "\n", "\r\n"),
		"escapes":         strings.ReplaceAll(clean, "ö", `\u00f6`),
		"sorted keys":     string(sorted),
		"upper case":      fixedWords.ReplaceAllStringFunc(clean, strings.ToUpper),
		"points":          regexp.MustCompile(`(": -?\d+)([,}])`).ReplaceAllString(clean, "$1.0$2"),
		"nulls":           strings.ReplaceAll(clean, `{"kind"`, `{"artificial": null, "kind"`),
		"Windows paths": strings.NewReplacer(`"kernel.`, `"..\\format-v1\\kernel.`, "lib/geo", `.\\lib\\geo`,
			"/src/kernels", `\\src\\kernels`).Replace(clean),
	} {
		require.NotEqual(t, clean, text, name)
		got, err := emit(text, files)
		require.NoError(t, err, name)
		assert.True(t, bytes.Equal(want, got), name)
	}
}

func TestPathsWithADriveOrServerAreKept(t *testing.T) {
	out, err := emit(withKeys("x86-64", `"directory": "C:\\src", "dwarf": 4,`,
		`"lines": [{"offset": 1, "file": "inc\\a.h", "line": 1}, {"offset": 2, "file": "D:\\sdk\\b.h", "line": 1},
			{"offset": 3, "file": "\\\\host\\share\\c.h", "line": 1}],`), blankCode)
	require.NoError(t, err)
	for _, want := range []string{`C:\src`, `inc/a.h`, `D:\sdk`, `b.h`, `\\host\share`, `c.h`} {
		assert.Contains(t, string(out), want+"\x00")
	}
}

// chain returns n keys and their values, in which %[1]d counts up and %[2]d is one ahead.
func chain(n int, format string) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i, i+1)
	}
	return text.String()
}

func TestLongChainsOfLinkedStructsAreFine(t *testing.T) {
	links := chain(5000, `"s%[1]d": {"kind": "struct", "size": 8, "members": [{"type": "p%[1]d", "offset": 0}]},
		"p%[1]d": {"kind": "pointer", "of": "s%[2]d"},`)
	out, err := emit(withKeys("x86-64", `"types": {`+links+`"s5000": {"kind": "typedef", "of": "s0"}},`, ""), blankCode)
	require.NoError(t, err)
	assert.Contains(t, string(out), "s4999\x00")
}

const someTypes = `"types": {"int": {"kind": "signed", "size": 4}, "float": {"kind": "float", "size": 4}, "ns": {"kind": "namespace"}},`

func inTypes(types string) string { return withKeys("x86-64", `"types": {`+types+`},`, "") }

func inKernel(keys string) string { return withKeys("x86-64", someTypes, keys+",") }

func inLocation(typ, keys string) string {
	return inKernel(`"variables": [{"name": "v", "type": "` + typ + `", "locations": [{` + keys + `}]}]`)
}

var faults = []struct{ text, want string }{
	{`{"version": 2, "novel": 1}`, `version: format version 2 is not supported`},
	{`{"version": 1, "kernels": []}`, `missing key "target"`},
	{`{"version": 1, "target": "intel", "kernels": []}`, `kernels: there is no kernel`},
	{`{"version": 1, "target": "intel", "kernels": [{"name": "k"}]}`, `kernels["k"]: missing key "code"`},
	{`{"version": 1, "target": "intel", "kernels": [{"name": "k", "code": "code", "line": 1}]}`, `kernels["k"].line: a line needs a "file"`},
	{withKeys("arm", "", ""), `target: unknown target "arm"`},
	{withKeys("intel", `"processor": "z80",`, ""), `processor: unknown`},
	{withKeys("intel", `"language": "opncl",`, ""), `language: unknown language "opncl": did you mean "opencl"?`},
	{withKeys("intel", `"dwarf": 3,`, ""), `DWARF version 3`},
	{withKeys("intel", `"files": {"k.c": {"md5": "00"}},`, ""), `files.k.c.md5: an MD5 sum has 16 bytes`},
	{withKeys("intel", `"files": {"k.c": {"text": "a", "path": "code"}},`, ""), `not both`},
	{withKeys("intel", "", `"visa_debug": "code",`), `kernels["k"].visa_debug: code: `},
	{withKeys("intel", "", `"visa_debug": "code", "index_map": [],`), `"index_map" or "visa_debug", not both`},
	{withKeys("intel", "", `"lanes": 7,`), `kernels["k"].lanes: `},
	{withKeys("intel", "", `"lanes": 8, "functions": [{"name": "f", "lanes": 16}],`), `functions["f"].lanes: `},

	{inTypes(`"a": {"kind": "strukt"}`), `types.a.kind: unknown kind "strukt": did you mean "struct"?`},
	{inTypes(`"a": {"kind": "float"}`), `types.a: kind "float" needs the key "size"`},
	{inTypes(`"a": {"kind": "pointer", "count": 2}`), `kind "pointer" takes no key "count"`},
	{inTypes(`"a": {"kind": "pointer", "of": "b"}`), `types.a.of: unknown type "b"`},
	{inTypes(`"a": {"kind": "pointer", "space": "moon"}`), `types.a.space: `},
	{inTypes(`"a": {"kind": "struct"}`), `a struct needs a "size"`},
	{inTypes(`"a": {"kind": "struct", "size": 8, "members": [{"name": "m", "type": "p"}]}, "p": {"kind": "pointer"}`), `members["m"]: missing key "offset"`},
	{inTypes(`"a": {"kind": "union", "size": 8, "members": [{"type": "b"}]}, "b": {"kind": "typedef", "of": "a"}`), `type "a" contains itself`},
	{inTypes(`"a": {"kind": "namespace", "owner": "a"}`), `namespace "a" lies within itself`},
	{inTypes(`"a": {"kind": "typedef", "owner": "b"}, "b": {"kind": "pointer"}`), `"b" is not a namespace, struct`},
	{inTypes(`"a": {"kind": "function", "parameters": ["void"]}`), `a parameter cannot be void`},
	{inTypes(chain(2000, `"t%d": {"kind": "const", "of": "t%d"},`) + `"t2000": {"kind": "const"}`), `over the limit of 1000`},
	{inTypes(chain(2000, `"t%d": {"kind": "pointer", "of": "t%d"},`) + `"t2000": {"kind": "const"}`), `over the limit of 1000`},

	{inKernel(`"name": "a\u0000"`), `NUL`},
	{inKernel(`"bindings": []`), `"bindings" needs a "spirv" module`},
	{inKernel(`"index_map": [{"offset": 0, "index": 0, "inlined_at": [9]}]`), `"inlined_at" needs a "spirv" module`},
	{inKernel(`"result": "ns"`), `result: "ns" is not a type`},
	{inKernel(`"declaration": "int"`), `"int" is not a declaration`},
	{inKernel(`"scopes": {"a": {"parent": "b"}, "b": {"parent": "a"}}`), `scopes.b.parent: scope "a" lies within itself`},
	{inKernel(`"scopes": {"a": {"parent": "zzz"}}`), `scopes.a.parent: unknown scope "zzz"`},
	{inKernel(`"scopes": {"a": {"inlined": "f"}}`), `needs both "inlined" and "call"`},
	{inKernel(`"scopes": {` + chain(2000, `"s%d": {"parent": "s%d"},`) + `"s2000": {}}`), `over the limit of 1000`},
	{inKernel(`"lines": [{"offset": 0, "column": 2}]`), `lines[0].column: a column needs a "line"`},
	{inKernel(`"lines": [{"offset": "0x100000000"}]`), `kernels["k"].lines[0].offset: 0x100000000 is out of range`},
	{inKernel(`"lines": [{"offset": 0}], "instructions": [{"first": 0}]`), `"lines" or "instructions", not both`},
	{inKernel(`"instructions": [{"first": "0xffffffff", "count": 2}]`), `instructions[0].count: `},
	{inKernel(`"instructions": [{"first": 1}], "index_map": [{"offset": 16, "index": 1}],
		"functions": [{"name": "f", "instructions": [{"first": 1}], "index_map": [{"offset": 0, "index": 1}]}]`), `its index map starts within that of "k"`},
	{inKernel(`"instructions": [{"first": 1, "count": 2, "line": 1}, {"first": 2, "line": 2}], "index_map": []`), `overlap`},
	{inKernel(`"instructions": [{"first": 1, "line": 1}]`), `kernel "k"`},
	{inKernel(`"functions": [{"name": "f", "lines": [{"offset": 8, "line": 1}, {"offset": 999, "line": 2}]}]`), `kernels["k"].functions["f"].lines[1]: `},
	{inKernel(`"unwind": [{"offset": 0, "rule": "saved-in", "register": "rbx"}]`), `rule "saved-in" needs the key "in"`},
	{inKernel(`"frame_base": {"register": "rbp"}`), `frame_base: `},
	{inKernel(`"variables": [{"name": "v", "argument": 0}]`), `variables["v"]: `},

	{inLocation("int", `"from": 0, "to": 4`), `a location needs one of the keys`},
	{inLocation("int", `"from": 0, "register": "rax"`), `needs both "from" and "to"`},
	{inLocation("int", `"register": "rax", "address": 4`), `a location with "register" takes no key "address"`},
	{inLocation("int", `"address": 4, "per_lane": true`), `per_lane: memory is per lane`},
	{inLocation("int", `"symbol": "s", "offset": -1`), `cannot be negative`},
	{inLocation("int", `"halves": []`), `expected two locations`},
	{inLocation("int", `"constant": 1.5`), `constant: 1.5 is not a whole number`},
	{inLocation("float", `"constant": "0x3f800000"`), `value or its bits`},
	{inLocation("int", `"bytes": "0x10"`), `pairs of hexadecimal digits`},
}

func TestFaultsSayWhereAndWhy(t *testing.T) {
	for _, fault := range faults {
		_, err := emit(fault.text, blankCode)
		assert.ErrorContains(t, err, fault.want)
		assert.ErrorAs(t, err, new(*Error), fault.want)
	}
}

// FuzzDescription goes from text to ELF. Whatever succeeds must do so twice,
// with the same bytes.
func FuzzDescription(f *testing.F) {
	for _, path := range samplePaths(f) {
		text, err := os.ReadFile(path)
		require.NoError(f, err)
		f.Add(string(text))
	}
	for _, fault := range faults {
		if len(fault.text) < 1000 {
			f.Add(fault.text)
		}
	}
	stream, err := os.ReadFile("../testdata/intel/subroutines/kernel.dbg")
	require.NoError(f, err)
	module, err := os.ReadFile("../testdata/spirv/glsl_particles_v16/module.spv")
	require.NoError(f, err)
	readFile := func(name string) ([]byte, error) {
		switch filepath.Ext(name) {
		case ".dbg":
			return stream, nil
		case ".spv":
			return module, nil
		}
		return make([]byte, 0x200), nil
	}
	f.Fuzz(func(t *testing.T, text string) {
		if first, err := emit(text, readFile); err == nil {
			second, err := emit(text, readFile)
			require.NoError(t, err)
			require.Equal(t, first, second)
		}
	})
}
