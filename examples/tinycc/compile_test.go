package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/dwarfgen"
	"github.com/dwarfgen/dwarfgen/target"
)

const sampleSource = "sample/squares.tiny"

// doubling returns a program whose size doubles with each of its inline functions.
func doubling(levels int) string {
	source := "kernel k() { return f0(); }"
	for i := range levels {
		source += fmt.Sprintf(" inline f%d() { return f%d() + f%[2]d(); }", i, i+1)
	}
	return source + fmt.Sprintf(" inline f%d() { return 1; }", levels)
}

var badSources = []struct{ source, want string }{
	{"\n", "k.tiny:2:1: the file has no kernel"},
	{"var x = 1;", `k.tiny:1:1: expected a declaration, found "var"`},
	{"kernel k() { return 1 }", `k.tiny:1:23: expected ";", found "}"`},
	{"kernel k() { return 1;", `k.tiny:1:23: expected "}", found the end of the file`},
	{"kernel k(a b) { return 1; }", `k.tiny:1:12: expected ",", found "b"`},
	{"kernel k(if) { return 1; }", `k.tiny:1:10: expected a name, found "if"`},
	{"kernel k() { return 9223372036854775808; }", "k.tiny:1:21: expected a number that fits 64 bits"},
	{"kernel k() { /* return 1; }", "comment not terminated"},
	{"kernel k\x00() { return 1; }", "invalid character NUL"},
	{"kernel k() { }", "k.tiny:1:14: a function must end with return"},
	{"kernel k() { return x; }", "k.tiny:1:21: x is not declared"},
	{"kernel k() { if 1 { var x = 1; } x = 2; return 1; }", "k.tiny:1:34: x is not declared"},
	{"kernel k(a) { return f(); } inline f() { return a; }", "k.tiny:1:49: a is not declared"},
	{"kernel k(a) { var a = 1; return a; }", "k.tiny:1:19: a is already declared"},
	{"kernel k() { return 1; } func k() { return 1; }", "k.tiny:1:31: k is already declared"},
	{"kernel k() { return 1; } kernel j() { return 1; }", "k.tiny:1:33: a file holds only one kernel"},
	{"kernel k(a, b, c, d, e, f, g) { return 1; }", "k.tiny:1:8: k has more than 6 parameters"},
	{"kernel k(a) { return a[0]; }", "k.tiny:1:22: a is a scalar, not an array"},
	{"kernel k() { var a[2]; return a; }", "k.tiny:1:31: a is an array, not a scalar"},
	{"kernel k() { var a[0]; return 1; }", "k.tiny:1:18: an array has 1 to 1024 elements"},
	{"kernel k() { var s: k; return 1; }", "k.tiny:1:21: k is not a struct"},
	{"struct S { a } kernel k() { var s: S; return s.b; }", "k.tiny:1:48: s has no field b"},
	{"struct S { a, a } kernel k() { var s: S; return 1; }", "k.tiny:1:15: a is already declared"},
	{"kernel k() { return k(); }", "k.tiny:1:21: k is not a function"},
	{"kernel k() { return f(1); } func f(a, b) { return a; }", "k.tiny:1:21: f takes 2 arguments, not 1"},
	{"kernel k() { return f(); } inline f() { return f(); }", "k.tiny:1:48: f cannot be inlined into itself"},
	{"kernel k() { const c = 1; c = 2; return c; }", "k.tiny:1:27: c is constant"},
	{"global g[1] = {1, 2};", "k.tiny:1:8: g has more values than elements"},
	{"shared s[1];", "k.tiny:1:8: only PTX has shared memory"},
	{doubling(60), "the program needs more than 65536 instructions"},
	{"kernel k() { return " + strings.Repeat("(", 5000), "expected a name, found the end of the file"},
	{strings.Repeat(" ", maxSource+1), "k.tiny: the source is longer than 65536 bytes"},
}

func TestBadSourceIsExplained(t *testing.T) {
	for _, bad := range badSources {
		_, err := compile("k.tiny", bad.source, target.X86_64)
		assert.ErrorContains(t, err, bad.want)
	}
}

func TestUnknownDWARFVersionIsRefused(t *testing.T) {
	_, err := compile("k.tiny", "kernel k() { return 1; }", target.X86_64, dwarfgen.Version(3))
	assert.ErrorAs(t, err, new(*dwarfgen.Error))
}

// A program that the front end accepts must not be one that dwarfgen finds fault with.
func FuzzCompile(f *testing.F) {
	for _, name := range []string{sampleSource, gpuSource} {
		sample, err := os.ReadFile(name)
		require.NoError(f, err)
		f.Add(string(sample))
	}
	f.Add(doubling(3))
	for _, bad := range badSources {
		if len(bad.source) < 100 {
			f.Add(bad.source)
		}
	}
	f.Fuzz(func(t *testing.T, source string) {
		for _, machine := range []target.Target{target.X86_64, target.PTX} {
			_, err := compile("k.tiny", source, machine)
			if err != nil && !errors.Is(err, dwarfgen.ErrLimit) {
				require.Regexp(t, `^k\.tiny:`, err.Error())
			}
		}
	})
}
