package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/internal/testtool"
)

// namedAfterItsPlace has a lambda, whose type clang names after the file.
const namedAfterItsPlace = `#include "twice.h"
#define AFTER 7
template <class F> int call(F f, int x) { return f(x); }
extern "C" int a(int x) { return call([](int y) { return twice(y); }, x); }
extern "C" int b(int x) { return x + AFTER; }
`

func TestAPrefixMapReachesWhatIsKept(t *testing.T) {
	root := t.TempDir()
	hidden := filepath.Join(root, "home", "secret")
	require.NoError(t, os.MkdirAll(filepath.Join(hidden, "include"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(hidden, "include", "twice.h"), []byte("static int twice(int x) { return 2 * x; }\n"), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(hidden, "k.cc"), []byte(namedAfterItsPlace), 0o600))
	for _, command := range []string{
		"clang -gdwarf-5 -fdebug-macro -grecord-command-line", "clang -gdwarf-4 -fdebug-macro", "gcc -gdwarf-5 -g3", "gcc -gdwarf-3 -gstrict-dwarf -g3 -gz",
	} {
		// From the parent, the compilers split the hidden directory between two strings.
		for _, from := range []string{hidden, filepath.Dir(hidden)} {
			t.Run(command+" "+filepath.Base(from), func(t *testing.T) {
				t.Chdir(from)
				words, object := strings.Fields(command), filepath.Join(t.TempDir(), "k.o")
				source := filepath.Join(hidden, "k.cc")
				if words[0] == "gcc" { // clang makes it relative by itself
					source = strings.TrimPrefix(source, from+"/")
				}
				testtool.Run(t, words[0], append(words[1:], "-fPIC", "-I"+hidden+"/include", `-DDATA="`+hidden+`/data"`, "-c", source, "-o", object)...)
				for _, binary := range []string{object, linkShared(t, object)} {
					succeed(t, oneKernel("b", "", ""), "emit", "-", "--attach", binary, "-o", binary, "--keep", "--prefix-map", hidden+"=/shown")
					assert.False(t, strings.Contains(string(bytesOf(t, binary)), "secret"), binary)
					assert.Contains(t, symbolizeSymbol(t, binary, "a"), "\n/shown/k.cc:4")
					assert.Contains(t, symbolizeSymbol(t, binary, "_ZL5twicei"), "\n/shown/include/twice.h:1")
					macros := testtool.Run(t, "llvm-dwarfdump", "--debug-macro", binary)
					if words[0] == "gcc" { // each reads only some forms
						macros = testtool.Run(t, "readelf", "--debug-dump=macro", binary)
					}
					assert.True(t, strings.Contains(macros, `DATA "/shown/data"`) && strings.Contains(macros, "AFTER 7"), binary)
				}
			})
		}
	}
}

func TestAPrefixMapNamesWhatItCannotReach(t *testing.T) {
	source := testtool.WriteTemp(t, "k.c", []byte("const char *a(void) { return __FILE__; }\nint b(void) { return 1; }\n"))
	testtool.Run(t, "clang", "-g", "-c", source, "-o", source+".o")
	got := invoke(oneKernel("b", "", ""), "emit", "-", "--attach", source+".o", "-o", "-", "--keep", "--prefix-map", filepath.Dir(source)+"=/x")
	assert.Regexp(t, `prefix map stays in \.rodata\S*, as`, got.stderr)
}

func TestAPrefixMapShortensFileSymbols(t *testing.T) {
	source := testtool.WriteTemp(t, "k.s", []byte(".file \"/home/secret/k.s\"\n.type b,@function\nb: ret\n.size b,1\n"))
	testtool.Run(t, "clang", "-target", "x86_64-linux", "-c", source, "-o", source+".o")
	succeed(t, oneKernel("b", "", ""), "emit", "-", "--attach", source+".o", "-o", source+".o", "--keep", "--prefix-map", "/home/secret=/x")
	assert.Regexp(t, `FILE .* k\.s\n`, testtool.Run(t, "llvm-readelf", "-s", source+".o"))
}
