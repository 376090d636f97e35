package main

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dwarfgen/dwarfgen/inspect"
	"github.com/dwarfgen/dwarfgen/internal/testtool"
)

func hostLibrary(t *testing.T, flags ...string) string {
	t.Helper()
	library := filepath.Join(t.TempDir(), "library.so")
	testtool.Run(t, "clang", append(flags, "-O2", "-shared", "-fPIC", "-nostdlib", "../../inspect/testdata/program.cc", "-o", library)...)
	return library
}

func TestAddr2lineHasTheTextOfGNUs(t *testing.T) {
	library := hostLibrary(t, "-gdwarf-4")
	f, err := inspect.Open(library)
	require.NoError(t, err)
	queries := "0\n,\n\nffffffffffffffff\n_ZN6shapes4growENS_3BoxE+0x8\n"
	for _, k := range f.Kernels() {
		for offset := range k.Size {
			if strings.Contains(k.Name, "shapes") {
				queries += fmt.Sprintf("%x\n0X%X\n", k.Address+offset, k.Address+offset)
			}
		}
	}
	for _, flags := range []string{"-e", "-fe", "-afie", "-afiCpe", "-ipse", "-Cfe"} {
		want, stderr, err := testtool.Try(t, queries, "addr2line", flags, library)
		require.NoError(t, err, stderr)
		var got, warnings strings.Builder
		require.Zero(t, run([]string{"addr2line", flags, library}, strings.NewReader(queries), &got, &warnings), &warnings)
		assert.Equal(t, want, got.String(), flags)
	}
}

func TestAddr2lineTakesTheRestOfGNUsFlags(t *testing.T) {
	testtool.InScratch(t, map[string]string{
		"s.cc": "int twice(int x) { return 2 * x; }\nint main(int count, char **) {\n  return count - 1;\n}\n", "options": "-f\r\n-e 'my s.o'\r\n",
	})
	testtool.Run(t, "g++", "-O2", "-g", "-ffunction-sections", "-c", "s.cc", "-o", "my s.o")
	testtool.RunLines(t, "g++ -O2 -g s.cc -o a.out")
	at := regexp.MustCompile(`(\w+) T _Z5twicei`).FindStringSubmatch(testtool.Run(t, "nm", "a.out"))[1]
	for _, line := range []string{
		"@options -a -j .text._Z5twicei 0 2", "@options --section=.text.startup.main 0", "-afj .text 0 3",
		"-f --demangle=gnu-v3 " + at, "-f --demangle=none " + at, "-fCr " + at, "-fC --recursion-limit " + at,
		"-f -b elf64-x86-64 " + at, "-af " + at + ": 0X" + at + ",",
	} {
		assert.Equal(t, testtool.Run(t, "addr2line", strings.Fields(line)...), ran(t, "addr2line "+line).stdout, line)
	}
	for _, line := range []string{"--demangle=pascal 0", "-b binary 0"} {
		assert.Equal(t, exitWrongCall, invokeLine("addr2line "+line).status, line)
	}
	assert.Contains(t, invokeLine("addr2line -j .none 0").stderr, `".none" not found`)
}

// A kernel lies at address 0, which is what GNU's tool makes of such text.
func TestAddr2lineRejectsWhatIsNoAddress(t *testing.T) {
	const cubin = "../../testdata/nvidia/saxpy/full.cubin"
	assert.Contains(t, ran(t, "addr2line -e "+cubin+" 0").stdout, "saxpy.cu")
	assert.Equal(t, "??:0\n", ran(t, "addr2line -e "+cubin+" ,").stdout)
	for _, text := range []string{"-1", "0x", "12zz", "#", "10+2", "1ffffffffffffffff"} {
		got := invoke(text+"\n", "addr2line", "-e", cubin)
		assert.Equal(t, "??:0\n", got.stdout, text)
		assert.Contains(t, got.stderr, "not a hexadecimal address", text)
		assert.Equal(t, exitFailed, got.status, text)
	}
}

func TestLookupDemangles(t *testing.T) {
	const query = "shapes::grow(shapes::Box)+0"
	var out, warnings strings.Builder
	require.Zero(t, run([]string{"lookup", hostLibrary(t, "-g"), "--json", "--demangle", query}, nil, &out, &warnings), &warnings)
	assert.Regexp(t, `"function": "shapes::grow\(shapes::Box\)", "file": ".*program.cc", .* "linkage_name": "_ZN6shapes4growENS_3BoxE"`, out.String())

	out.Reset()
	require.Zero(t, run([]string{"lookup", hostLibrary(t), "--demangle", query}, nil, &out, &warnings), &warnings)
	assert.Equal(t, query+" in "+query+"x0\n  shapes::grow(shapes::Box) at ??:0:0\n", out.String())
	assert.Contains(t, warnings.String(), "warning: there is no debug information")
}

func TestAddr2lineGivesDiscriminatorsAsGNUsDoes(t *testing.T) {
	testtool.InScratch(t, map[string]string{
		"s.s": ".file 1 \"s.c\"\n.type f, @function\nf:\n.loc 1 3 0 discriminator 2\nnop\n.loc 1 4 0\nret\n.size f, 2\n",
	})
	testtool.RunLines(t, "as --gdwarf-4 s.s -o s.o")
	want := testtool.Run(t, "addr2line", "-se", "s.o", "0", "1")
	require.Contains(t, want, "discriminator 2")
	assert.Equal(t, want, ran(t, "addr2line -se s.o 0 1").stdout)
}
