package main

import (
	"fmt"
	"path/filepath"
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
